import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditFiles, cases, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { joinLines, linesOf } from '../support/mutations.js';
import { jsonl, scratch } from '../support/scratch.js';
import {
  answer,
  auditRollout,
  call,
  CALL,
  complete,
  count,
  event,
  header,
  item,
  line,
  prompt,
  record,
  result,
  start,
  turn,
  usage,
} from './codex-records.js';

describe('a rollout', () => {
  const response = (n: number) =>
    item({ type: 'reasoning' }, { metadata: { sampled_through_sequence: n } });

  test.each<[string, unknown[], string, string]>([
    [
      'a second opening of one request',
      [header('0.118.0'), start, count(0, 0), count(0, 0), answer, count(1), complete],
      'attempt_lost',
      'cut off',
    ],
    [
      'a tool call with no usage',
      [header('0.118.0'), start, call, result, answer, count(1), complete],
      'attempt_lost',
      'cut off',
    ],
    [
      'a response that the next one replaces',
      [header('0.177.0'), start, response(1), response(2), record('r'), count(1), complete],
      'attempt_lost',
      'cut off',
    ],
    [
      'a total that jumps',
      [header('0.142.0'), start, answer, count(3), complete],
      'records_missing',
      'lines are missing',
    ],
    [
      'a skipped ordinal',
      [header('0.160.0'), ...turn].map((it, n) => ({ ...it, ordinal: n * 2 })),
      'records_missing',
      'lines are missing',
    ],
    [
      'a compaction whose record is gone',
      [
        header('0.160.0'),
        start,
        line('compacted', { message: 'x', compaction_response_id: 'r' }),
        complete,
      ],
      'side_call_lost',
      'compacted',
    ],
    [
      'a record of unknown shape',
      [header('0.177.0'), start, line('token_usage_record', { tokens: 5 }), complete],
      'format_unsupported',
      'shape',
    ],
    [
      'an old turn that ends on a tool',
      [header('0.58.0'), prompt, count(1), call, result],
      'run_unfinished',
      'never ends',
    ],
    ['a header alone', [header('0.177.0')], 'records_missing', 'no turn of its own'],
    [
      'a fork with only replayed turns',
      [header('0.130.0', { id: 'c', forked_from_id: 'a' }), header('0.130.0'), ...turn],
      'records_missing',
      'no turn of its own',
    ],
    ['no version', [header(undefined), ...turn], 'records_missing', 'no Codex version'],
    [
      'a child without its parent',
      [header('0.160.0', { parent_thread_id: 'p' }), ...turn],
      'related_file_missing',
      'the parent p',
    ],
    [
      'a rewind without its first file',
      [header('0.177.0', { history_base: { thread_id: 'a' } }), ...turn],
      'related_file_missing',
      'before the rewind',
    ],
    [
      'version 0.29',
      [
        { id: 'a', timestamp: '2025-09-01T00:00:00Z', instructions: null },
        { record_type: 'state' },
      ],
      'run_without_usage',
      'so old',
    ],
  ])('%s is a loss that no assumption lifts', async (_name, records, code, detail) => {
    const { runs } = await auditRollout(records, ['all']);
    expect(runs.flatMap((run) => run.findings)).toContainEqual(
      expect.objectContaining({ code, detail: expect.stringContaining(detail) }),
    );
  });

  const developer = item({
    type: 'message',
    role: 'developer',
    content: [{ text: '`approvals_reviewer` is `auto_review`' }],
  });
  test.each<[string, unknown[], string[]]>([
    ["OpenAI's provider in 0.100", [header('0.100.0', { model_provider: 'openai' }), ...turn], []],
    ['the terminal in 0.147', [header('0.147.0', { source: 'cli' }), ...turn], []],
    ['the terminal in 0.150', [header('0.150.0', { source: 'cli' }), ...turn], ['codex_title']],
    ['an app', [header('0.130.0', { source: 'vscode' }), ...turn], ['codex_title']],
    [
      'the reviewer in 0.160',
      [header('0.160.0'), line('turn_context', { approvals_reviewer: 'auto_review' }), ...turn],
      ['codex_auto_review'],
    ],
    ['the reviewer in 0.142', [header('0.142.0'), developer, ...turn], ['codex_auto_review']],
    ['version 0.34', [header('0.34.0'), prompt, count(1), answer], ['codex_old_version']],
    [
      'an exec thread that is resumed in the terminal',
      [
        header('0.177.0'),
        event('task_started', { turn_id: 'b', turn_attribution: { turn_trigger: 'user' } }),
        ...turn.slice(1),
      ],
      ['codex_title'],
    ],
    [
      "a custom provider's WebSocket",
      [
        header('0.142.0'),
        start,
        answer,
        event('token_count', { ...count(1).payload, rate_limits: null }),
        complete,
      ],
      ['codex_prewarm'],
    ],
    [
      'a turn that a usage limit refused',
      [
        header('0.142.0'),
        start,
        call,
        result,
        count(1),
        count(1),
        event('task_complete', { error: { codex_error_info: 'usage_limit_exceeded' } }),
      ],
      [],
    ],
    ["a user's shell command", [header('0.142.0'), ...turn, start, prompt, complete], []],
    [
      'a header that is updated',
      [header('0.142.0'), ...turn, { ...header('0.142.0'), timestamp: 'later' }],
      [],
    ],
  ])('%s has the blind spots it should', async (_name, records, codes) => {
    expect(codesOf(await auditRollout(records))).toEqual(codes);
    expect((await auditRollout(records, codes)).totals.total_tokens).toBe(CALL);
  });

  test('the tail of a broken line is missing usage', async () => {
    const text = `${jsonl([header('0.142.0'), start])}tokens":5}}\n${jsonl(turn.slice(1))}`;
    expect(codesOf(await auditFiles({ 'rollout.jsonl': text }))).toEqual(['torn_line']);
  });

  test('500 subagents are one run', async () => {
    const ids = Array.from({ length: 500 }, (_, n) => `a${n}`);
    const source = { subagent: { thread_spawn: { parent_thread_id: 'a' } } };
    const spawns = ids.map((agent_thread_id) => event('sub_agent_activity', { agent_thread_id }));
    const children = ids.flatMap((id) => [header('0.147.0', { id, source }), ...turn]);
    const { runs, totals } = await auditRollout([
      header('0.147.0'),
      ...spawns,
      ...turn,
      ...children,
    ]);
    expect([runs.length, totals.total_tokens]).toEqual([1, 501 * CALL]);
  });
});

describe('a stream that stops after a message', () => {
  const upTo = (text: string) => [
    { type: 'thread.started', thread_id: 'a' },
    { type: 'turn.started' },
    { type: 'item.completed', item: { id: 'item_0', type: 'reasoning', text } },
  ];
  const whole = (text: string) =>
    jsonl([...upTo(text), { type: 'turn.completed', usage: usage(1) }]);
  const totalOf = async (a: string, b: string) =>
    (await auditFiles({ 'a.jsonl': a, 'b.jsonl': b }, { assume: ['all'] })).totals.total_tokens;

  test('is a stale copy if the message is the same, however it is spaced', () => {
    const unit = fc.constantFrom('a', '"', '\\', '\n', '\x01', 'é', '设', '😀', '{"type":"');
    const text = fc.string({ unit, minLength: 40, maxLength: 120 });
    return fc.assert(
      fc.asyncProperty(text, async (it) => {
        const spaced = jsonl(upTo(it)).replaceAll(/^\{/gm, '{ ');
        expect(await totalOf(whole(it), spaced)).toBe(CALL);
      }),
      { seed: 2027, numRuns: 40 },
    );
  });

  test('is torn wherever another stream is glued into the message', async () => {
    const text = jsonl(upTo('x'.repeat(80)));
    const old = jsonl([{ id: '0', msg: { type: 'task_started' } }]);
    for (let cut = text.indexOf('xx') + 60; cut < text.indexOf('xx') + 70; cut++) {
      for (const next of [whole('Next.'), old + whole('Next.')]) {
        const report = await auditFiles({ 'a.jsonl': text.slice(0, cut) + next });
        expect(codesOf(report)).toContain('torn_line');
      }
    }
  });

  test('is a killed invocation if the message differs', async () => {
    const [first, second] = ['Plan A', 'Plan B'].map((it) => it.padEnd(200, '.'));
    expect(await totalOf(whole(first), jsonl(upTo(second)))).toBeNull();
  });
});

test('a stream from before 0.45 counts each request, and once beside its rollout', async () => {
  const messages = [{ type: 'task_started' }, { type: 'agent_message' }, count(1).payload];
  const stream = jsonl([
    { model: 'gpt-5', workdir: '/w', sandbox: 'read-only' },
    ...messages.map((msg) => ({ id: '0', msg })),
  ]);
  const rollout = jsonl([header('0.34.0'), prompt, count(1), answer]);
  for (const files of [{ 'a.jsonl': stream }, { 'a.jsonl': stream, 'b.jsonl': rollout }]) {
    expect(
      (await auditFiles(files as Record<string, string>, { assume: ['all'] })).totals.total_tokens,
    ).toBe(CALL);
  }
});

test.each([
  ['auto-review-log', 1],
  ['review-log', 1],
  ['subagents-log', 2],
])('%s is unknown without a child', async (name, child) => {
  const files = Object.entries(filesOf(`codex/${name}`))
    .sort()
    .toSpliced(child, 1);
  expect(codesOf(await auditFiles(Object.fromEntries(files)))).toEqual(['related_file_missing']);
});

describe.each(['v150-fork-log', 'v150-fork-without-usage-log'])('the fork in %s', (name) => {
  const [[sourceName, source], [forkName, fork]] = Object.entries(filesOf(`codex/${name}`)).sort();
  const forkOf = async (files: Record<string, Uint8Array | string>) =>
    (await auditFiles(files)).runs.find((run) => forkName.includes(run.id));

  test.each([
    ['without its source', {}],
    ['with only the start of its source', { [sourceName]: joinLines(linesOf(source).slice(0, 3)) }],
    [
      'if its source has a torn count',
      { [sourceName]: String(source).replaceAll(/"last_token_usage.*/g, '') },
    ],
  ])('is unverified %s', async (_, others) => {
    const run = await forkOf({ ...others, [forkName]: fork });
    expect([run?.state, run?.model_usage.total_tokens]).toEqual(['unverified', null]);
    expect(run?.findings[0].code).toBe('codex_fork_source_absent');
  });
});

test('an old fork of an idle fork is not exact on a count from further up', async () => {
  const fork = (id: string, from: string) =>
    header('0.150.0', { id, forked_from_id: from, history_base: { thread_id: from } });
  const records = [header('0.150.0'), ...turn, fork('b', 'a'), fork('c', 'b'), ...turn];
  const { runs } = await auditRollout(records);
  expect(runs.find((run) => run.id === 'c')?.findings[0].code).toBe('codex_fork_source_absent');
});

test('a response with no counts is no repeat of an earlier one with its id', async () => {
  const empty = line('token_usage_record', { response_id: 'r', usage: {} });
  const records = [header('0.177.0'), start, answer, record('r'), answer, empty, complete];
  expect(codesOf(await auditRollout(records))).toEqual(['count_missing']);
});

test('a copy of a response that omits a count is still the same response', async () => {
  const files = Object.entries(filesOf('codex/auto-review-log')).sort();
  const [[name, parent], child] = files;
  const edited = String(parent).replaceAll(/"reasoning_output_tokens":\d+,/g, '');
  const { totals } = await auditFiles(Object.fromEntries([[name, edited], child]));
  const { truth } = cases.find((it) => it.name === 'codex/auto-review-log')!;
  expect(totals.total_tokens).toBe(truth.billed?.total_tokens);
});

test('an earlier stream does not stand in for one whose total cannot be read', async () => {
  const stream = (counts: object) =>
    jsonl([
      { type: 'thread.started', thread_id: 'a' },
      { type: 'turn.completed', usage: counts },
    ]);
  const files = { 'a.jsonl': stream(usage(1)), 'b.jsonl': stream({ output_tokens: 20 }) };
  expect(codesOf(await auditFiles(files, { assume: ['all'] }))).toEqual(['count_missing']);
});

test('a rollout that is behind its streams is stale', async () => {
  const [[name, rollout]] = Object.entries(filesOf('codex/resume-model-switch-log'));
  const lines = linesOf(rollout);
  const firstTurn = joinLines(
    lines.slice(0, lines.findIndex((it) => it.includes('"task_complete"')) + 1),
  );
  const report = await auditFiles({ ...filesOf('codex/resume-all-stream'), [name]: firstTurn });
  expect(codesOf(report)).toEqual(['file_out_of_date']);
});

test.each([
  ['subagents-log', '**/*-d193-*'],
  ['subagents-log', '**/*-d407-*'],
  ['auto-review-log', '**/*-e322-*'],
])('naming %s/%s brings the rest of the run', async (name, glob) => {
  const { runs } = await audit({ paths: [fixture(`codex/${name}/${glob}`)] });
  expect(runs.map((run) => [run.state, run.files.length])).toEqual([
    ['exact', Object.keys(filesOf(`codex/${name}`)).length],
  ]);
});

test('each call keeps the tier that was asked for', async () => {
  const { calls } = await listCalls({ paths: [fixture('codex/service-tiers-log')] });
  expect([...calls].map((it) => it.service_tier)).toEqual(['priority', 'priority', 'flex']);
});

describe('a count', () => {
  const turnWith = (it: object, timestamp: string) => [
    start,
    answer,
    { ...it, timestamp },
    complete,
  ];
  const totalOf = async (...records: unknown[]) =>
    (await auditRollout([header('0.145.0'), ...records])).totals.total_tokens;
  const at = (second: number) => `2027-01-01T00:00:0${second}.000Z`;
  const [first, second] = [turnWith(count(1), at(1)), turnWith(count(3, 2), at(2))];

  test('may follow any earlier total, as when two processes hold one thread', async () => {
    const others = [...turnWith(count(5, 4), at(3)), ...turnWith(count(11, 8), at(4))];
    expect(await totalOf(...first, ...second, ...others)).toBe((1 + 2 + 4 + 8) * CALL);
  });

  test('adds nothing when lines are appended again', async () => {
    expect(await totalOf(...first, ...second, ...first, ...second)).toBe(3 * CALL);
  });

  test('that is written later with an earlier total does not pay for a reply', async () => {
    expect(await totalOf(...first, ...second, ...turnWith(count(1), at(3)))).toBeNull();
  });

  test('of a resumed old Codex is a request, even if its total was seen before', async () => {
    const opened = (it: object, time: number) => [
      prompt,
      event('token_count', { info: null }),
      { ...it, timestamp: at(time) },
      answer,
    ];
    const records = [
      header('0.45.0'),
      ...opened(count(1), 1),
      ...opened(count(2), 2),
      ...opened(count(1), 3),
    ];
    expect((await auditRollout(records)).totals.total_tokens).toBe(3 * CALL);
  });
});

test('imported turns count zero, alone or before a real turn', async () => {
  const id = { turn_id: 'external-import-turn-1' };
  const imported = [
    event('task_started', id),
    prompt,
    answer,
    count(0, 0),
    event('task_complete', id),
  ];
  const alone = await auditRollout([header('0.153.0', { source: 'vscode' }), ...imported]);
  const continued = await auditRollout([header('0.147.0'), ...imported, ...turn]);
  expect([alone.totals.total_tokens, continued.totals.total_tokens]).toEqual([0, CALL]);
});

test.each([
  ['exec_command', []],
  ['spawn_agent', ['related_file_missing']],
])('an agent_id in the result of %s gives %j', async (name, codes) => {
  const used = [
    item({ type: 'function_call', name, call_id: 'c' }),
    item({ type: 'function_call_output', call_id: 'c', output: '{"agent_id":"child"}' }),
  ];
  const report = await auditRollout([header('0.142.0'), start, ...used, count(1), complete]);
  expect(codesOf(report)).toEqual(codes);
});

test('a rewind to the first turn is a second file of the thread, and needs the first', async () => {
  const begunAt = (timestamp: string) =>
    jsonl([header('0.177.0', { timestamp }), start, answer, record(timestamp), count(1), complete]);
  const rewound = { 'rollout-t-a_01.jsonl': begunAt('2027-01-01T00:00:09Z') };
  const both = await auditFiles({
    ...rewound,
    'rollout-t-a.jsonl': begunAt('2027-01-01T00:00:00Z'),
  });
  expect([both.runs.length, both.totals.total_tokens]).toEqual([1, 2 * CALL]);
  expect(codesOf(await auditFiles(rewound))).toEqual(['related_file_missing']);
});

test('a turn that its stream shows to have failed was not killed', async () => {
  const stream = [
    { type: 'thread.started', thread_id: 'a' },
    { type: 'turn.failed', error: { message: 'Quota exceeded. Private words.' } },
  ];
  const rollout = [header('0.87.0'), prompt, line('turn_context', {}), event('token_count')];
  const report = await auditFiles({ 'a.jsonl': jsonl(stream), 'b.jsonl': jsonl(rollout) });
  expect(report.runs).toMatchObject([
    { outcome: 'failed', labels: { note: expect.stringContaining('quota') } },
  ]);
  expect(codesOf(report)).toEqual(['run_without_usage']);
  expect(JSON.stringify(report)).not.toContain('Private');
});

describe.each(['tool-loop-both', 'dropped-stream-log', 'v34-both', 'resume-all-stream'])(
  '%s',
  (name) => {
    const files = filesOf(`codex/${name}`);
    const answerOf = async (more = {}) => {
      const { runs } = await auditFiles({ ...files, ...more });
      return runs.map(({ id, state, outcome, model_usage }) => [id, state, outcome, model_usage]);
    };

    test('is the same beside a copy that is cut at any line end', async () => {
      const expected = await answerOf();
      for (const content of Object.values(files)) {
        const lines = linesOf(content);
        for (let end = 1; end < lines.length; end++) {
          expect(await answerOf({ '0.jsonl': joinLines(lines.slice(0, end)) }), `${end}`).toEqual(
            expected,
          );
        }
      }
    });

    test('is the same beside a copy with any one line torn', async () => {
      const expected = await answerOf();
      for (const content of Object.values(files)) {
        const lines = linesOf(content);
        for (const [at, text] of lines.entries()) {
          const torn = joinLines(lines.with(at, text.slice(0, 12)));
          expect(await answerOf({ '0.jsonl': torn }), `${at}`).toEqual(expected);
        }
      }
    });
  },
);

describe('each call', () => {
  const callsOf = async (name: string) => [
    ...(await listCalls({ paths: [fixture(`codex/${name}`)] })).calls,
  ];

  test.each([
    ['remote-compaction-both', ['conversation', 'compaction', 'conversation']],
    ['overflow-then-compaction-log', ['conversation', 'compaction', 'conversation']],
  ])('of %s has its purpose', async (name, purposes) => {
    expect((await callsOf(name)).map((it) => it.purpose)).toEqual(purposes);
  });

  test.each([
    ['subagents-log', 'default', 'conversation'],
    ['review-log', 'review', 'review'],
    ['auto-review-log', 'guardian', 'review'],
  ])('of a child in %s has its thread, and the name %s', async (name, subagent, purpose) => {
    const children = (await callsOf(name)).filter((it) => it.thread !== 'main');
    expect(children.length).toBeGreaterThan(0);
    for (const it of children) {
      expect(it).toMatchObject({ subagent, purpose, file: expect.stringContaining(it.thread!) });
    }
  });

  const shell = item({ type: 'function_call', name: 'shell' });
  test.each([
    [
      'before',
      [header('0.142.0'), start, shell, shell, result, count(1), answer, count(2), complete],
    ],
    ['after', [header('0.58.0'), prompt, count(1), shell, shell, result, count(2), answer]],
  ])('has the tools that are written %s its count', async (_, records) => {
    const { calls } = await listCalls({ paths: [scratch({ 'a.jsonl': jsonl(records) })] });
    expect([...calls].map((it) => it.tools ?? [])).toEqual([['shell', 'shell'], []]);
  });

  test('pays for its web searches, but not for the pages that it opens', async () => {
    const costWith = async (...actions: string[]) => {
      const searches = actions.map((type) => item({ type: 'web_search_call', action: { type } }));
      const context = line('turn_context', { model: 'gpt-5' });
      const opening = header('0.142.0', { model_provider: 'openai' });
      const { totals } = await auditRollout(
        [opening, start, context, ...searches, ...turn.slice(1)],
        ['all'],
      );
      return totals.cost.estimated.amount_nano_usd!;
    };
    // $10 for a thousand searches.
    expect((await costWith('search', 'open_page', 'search')) - (await costWith())).toBe(20_000_000);
  });
});

test('each lost attempt is allowed for once, though its rollout and its stream both show it', async () => {
  const opened = event('token_count', { info: null, rate_limits: {} });
  const error = { type: 'error', message: 'Reconnecting... stream disconnected before completion' };
  const allowanceFor = async (lost: number, withStream: boolean) => {
    const rollout = [header('0.87.0'), prompt, ...Array(lost + 1).fill(opened), answer, count(1)];
    const stream = [
      { type: 'thread.started', thread_id: 'a' },
      ...Array(lost).fill(error),
      { type: 'turn.completed', usage: usage(1) },
    ];
    const { totals } = await auditFiles({
      'a.jsonl': jsonl(withStream ? [...rollout, ...stream] : rollout),
    });
    return totals.range!.input_tokens!.allowance!;
  };
  const one = await allowanceFor(1, false);
  expect(one).toBeGreaterThanOrEqual(100);
  expect([await allowanceFor(3, false), await allowanceFor(3, true)]).toEqual([3 * one, 3 * one]);
});
