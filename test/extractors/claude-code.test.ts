import { describe, expect, test } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditFiles, codesOf, filesOf, fixture, totalsOf } from '../support/fixtures.js';
import { linesOf } from '../support/mutations.js';
import { jsonl, scratch } from '../support/scratch.js';

const MODEL = 'claude-sonnet-4-5';
const USAGE = {
  input_tokens: 10,
  cache_read_input_tokens: 100,
  cache_creation_input_tokens: 20,
  output_tokens: 5,
};
/** 10 + 100 + 20 + 5 */
const CALL = 135;

const sum = (calls: number, more = {}) => ({
  inputTokens: 10 * calls,
  cacheReadInputTokens: 100 * calls,
  cacheCreationInputTokens: 20 * calls,
  outputTokens: 5 * calls,
  ...more,
});

describe('a session log', () => {
  const say = (type: string, more: object) => ({
    parentUuid: 'earlier',
    sessionId: 's',
    type,
    ...more,
  });
  const user = (content: string, more = {}) =>
    say('user', { message: { role: 'user', content }, ...more });
  const opening = user('Hello.', { parentUuid: null });
  const request = (n: number) => ({
    type: 'api-request',
    sessionId: 's',
    id: `r${n}`,
    base: n > 1 ? `r${n - 1}` : undefined,
  });
  const reply = (n: number, message = {}, more = {}) =>
    say('assistant', {
      message: {
        id: `m${n}`,
        model: MODEL,
        content: [],
        stop_reason: 'end_turn',
        usage: USAGE,
        ...message,
      },
      requestRef: `r${n}`,
      timestamp: `2027-01-01T00:00:0${n}.000Z`,
      ...more,
    });
  const oldReply = (n: number, message = {}) => reply(n, message, { requestRef: undefined });
  const costState = (calls: number, model = MODEL) => ({
    type: 'cost-state',
    sessionId: 's',
    modelUsage: { [model]: sum(calls) },
  });
  const error = (status?: number) => say('system', { subtype: 'api_error', error: { status } });
  const compaction = say('system', { subtype: 'compact_boundary', parentUuid: null });
  const turn = [opening, request(1), reply(1)];
  const webFetch = { content: [{ type: 'tool_use', id: 't', name: 'WebFetch' }] };

  test.each<[string, unknown[], string[]]>([
    [
      'a request with no answer',
      [...turn, request(2), costState(1)],
      ['claude_request_unfinished'],
    ],
    [
      'a 529',
      [opening, request(1), error(529), request(2), reply(2), costState(1)],
      ['claude_attempt_lost'],
    ],
    [
      'an error with no status',
      [opening, request(1), error(), request(2), reply(2), costState(1)],
      ['claude_attempt_lost'],
    ],
    [
      'an interrupt before any reply',
      [...turn, request(2), user('[Request interrupted by user]'), costState(1)],
      ['claude_interrupted'],
    ],
    ['a reply whose request is gone', [...turn, reply(2), costState(2)], ['claude_lines_missing']],
    [
      'a compaction after the last summary',
      [...turn, costState(1), compaction],
      ['claude_side_call_lost'],
    ],
    ['a lost head', [request(1), reply(1), costState(1)], ['claude_lines_missing']],
    [
      'a head lost up to a compaction',
      [compaction, request(1), reply(1), costState(1)],
      ['claude_lines_missing'],
    ],
    [
      "a workflow's absent logs",
      [...turn, user('', { toolUseResult: { runId: 'w' } }), costState(1)],
      ['claude_file_missing'],
    ],
    [
      'a summary of unknown shape',
      [...turn, { ...costState(1), modelUsage: { [MODEL]: { in: 1 } } }],
      ['claude_summary_unreadable'],
    ],
    [
      'side calls of an earlier process, in an open session',
      [...turn, costState(2), request(2), reply(2), request(3), reply(3)],
      ['claude_side_call_lost'],
    ],
    ['a web tool in an old log', [opening, oldReply(1, webFetch)], ['claude_side_call_lost']],
    [
      'an interrupt in an old log',
      [opening, oldReply(1), user('[Request interrupted by user]')],
      ['claude_interrupted'],
    ],
    ['a reply with no id', [opening, oldReply(1, { id: undefined })], ['claude_lines_missing']],
    [
      'a negative count',
      [opening, oldReply(1, { usage: { ...USAGE, output_tokens: -5 } })],
      ['count_invalid'],
    ],
  ])('%s is a loss that no assumption lifts', async (_name, records, codes) => {
    expect(codesOf(await auditFiles({ 's.jsonl': jsonl(records) }, { assume: ['all'] }))).toEqual(
      codes,
    );
  });

  test.each<[string, unknown[], number]>([
    [
      'a declined tool',
      [opening, oldReply(1), user('[Request interrupted by user for tool use]')],
      CALL,
    ],
    [
      'a resumed session that is still open',
      [...turn, costState(1), request(2), reply(2)],
      2 * CALL,
    ],
    [
      'an unknown record',
      [...turn, { type: 'novelty', sessionId: 's', usage: USAGE }, costState(1)],
      CALL,
    ],
  ])('%s is no loss', async (_name, records, total) => {
    const { totals } = await auditFiles({ 's.jsonl': jsonl(records) }, { assume: ['all'] });
    expect(totals.total_tokens).toBe(total);
  });

  test('side calls under an alias belong to the model that served it', async () => {
    const { totals } = await auditFiles({
      's.jsonl': jsonl([...turn, costState(3, 'house-alias')]),
    });
    expect(totals.models?.map((it) => [it.model, it.total_tokens])).toEqual([[MODEL, 3 * CALL]]);
  });

  test('an alias that two models served leaves the total known and the split unknown', async () => {
    const records = [
      ...turn,
      request(2),
      reply(2, { model: 'other' }),
      costState(3, 'house-alias'),
    ];
    const { totals } = await auditFiles({ 's.jsonl': jsonl(records) });
    expect(totals.total_tokens).toBe(3 * CALL);
    expect(totals.models?.map((it) => [it.total_tokens, it.observed.total_tokens])).toEqual([
      [null, CALL],
      [null, CALL],
    ]);
  });

  test("a fork's lines choose between the summaries that follow one reply", async () => {
    const copy = reply(1, {}, { requestSessionId: 's' });
    const fork = [opening, copy, request(2), reply(2), costState(3)];
    const { runs } = await auditFiles({
      's.jsonl': jsonl([...turn, costState(1), compaction, costState(2)]),
      'f.jsonl': jsonl(fork.map((record) => ({ ...record, sessionId: 'f' }))),
    });
    expect(runs.map((run) => run.model_usage.total_tokens).sort()).toEqual([CALL, 2 * CALL]);
  });

  test('a chain of 1,000 forks counts each call once', async () => {
    const forks = Array.from({ length: 1000 }, (_, n) => {
      const copy = reply(1, { id: `m${n - 1}` }, { requestSessionId: `s${n - 1}` });
      const records = [
        opening,
        ...(n > 0 ? [copy] : []),
        request(1),
        reply(1, { id: `m${n}` }),
        costState(n + 1),
      ];
      return jsonl(records.map((record) => ({ ...record, sessionId: `s${n}` })));
    });
    const { totals, runs } = await auditFiles({ 'all.jsonl': forks.join('') });
    expect([runs.length, totals.total_tokens]).toEqual([1000, 1000 * CALL]);
  });
});

describe('a stream', () => {
  let serial = 0;
  const record = (type: string, more: object) => ({
    type,
    session_id: 's',
    uuid: `u${serial++}`,
    ...more,
  });
  const init = (version = '2.1.358') =>
    record('system', { subtype: 'init', claude_code_version: version });
  const reply = (n: number, more = {}, usage = USAGE) =>
    record('assistant', {
      message: {
        id: `m${n}`,
        model: MODEL,
        stop_reason: null,
        usage: { ...usage, output_tokens: 1 },
      },
      timestamp: '2026-01-01T00:00:00Z',
      ...more,
    });
  const oldResult = (calls: number) =>
    record('result', { subtype: 'success', usage: USAGE, modelUsage: { [MODEL]: sum(calls) } });
  const result = (more = {}) => ({
    ...oldResult(1),
    model_usage_since_last_result: { [MODEL]: sum(1) },
    ...more,
  });
  const task = (subtype: string, more = {}) => record('system', { subtype, task_id: 't', ...more });
  const interrupt = record('user', { message: { content: '[Request interrupted by user]' } });

  test.each<[string, unknown[], string[]]>([
    [
      'a task that never ends',
      [init(), reply(1), task('task_started'), result()],
      ['claude_stream_unfinished'],
    ],
    [
      'a task that is stopped',
      [
        init(),
        reply(1),
        task('task_started'),
        task('task_notification', { status: 'stopped' }),
        result(),
      ],
      ['claude_interrupted'],
    ],
    [
      'a kill and then a resume',
      [init(), init(), reply(1), result()],
      ['claude_process_killed', 'claude_stream_unfinished'],
    ],
    [
      'a lost first turn',
      [init(), reply(1), result({ result_index: 1 })],
      ['claude_lines_missing'],
    ],
    [
      "a subagent's dropped response",
      [
        init(),
        reply(1),
        record('tool_progress', { subagent_retry: { error_status: null } }),
        result(),
      ],
      ['claude_attempt_lost'],
    ],
    [
      'a 529 before 2.1.294',
      [
        init('2.1.200'),
        record('system', { subtype: 'api_retry', error_status: 529 }),
        reply(1),
        oldResult(1),
      ],
      ['claude_attempt_lost'],
    ],
    [
      'an aborted reply',
      [init(), reply(1, { aborted: true }), interrupt, result()],
      ['claude_output_not_final'],
    ],
    [
      'a summary below the replies',
      [init(), reply(1), reply(2), result()],
      ['claude_summary_short'],
    ],
  ])('%s is a loss', async (_name, records, codes) => {
    expect(codesOf(await auditFiles({ 'out.jsonl': jsonl(records) }, { assume: ['all'] }))).toEqual(
      codes,
    );
  });

  test.each<[string, Record<string, unknown[]>]>([
    [
      'two turns of one process',
      { a: [init('2.1.100'), reply(1), oldResult(1), init('2.1.100'), reply(2), oldResult(2)] },
    ],
    [
      'two processes in one file',
      { a: [init('2.1.100'), reply(1), oldResult(1), init('2.1.100'), reply(2), oldResult(1)] },
    ],
    [
      'two processes in two files',
      {
        a: [init('2.1.100'), reply(1), oldResult(1)],
        b: [init('2.1.100'), reply(2), oldResult(1)],
      },
    ],
    [
      'a resume that restores its summary',
      {
        a: [init('2.1.294'), reply(1), oldResult(1)],
        b: [init('2.1.294'), reply(2), oldResult(2)],
      },
    ],
  ])('%s count each call once', async (_name, streams) => {
    const files = Object.entries(streams).map(([name, records]) => [
      `${name}.jsonl`,
      jsonl(records),
    ]);
    expect((await auditFiles(Object.fromEntries(files))).totals.total_tokens).toBe(2 * CALL);
  });

  test("a subagent's log shows the reply that broke off unseen", async () => {
    const notice = {
      type: 'user',
      sessionId: 's',
      agentId: 'a',
      parentUuid: null,
      message: { content: 'Your response above was cut off' },
    };
    const { totals } = await auditFiles({
      'out.jsonl': jsonl([init('2.1.222'), reply(1), oldResult(2)]),
      'agent-a.jsonl': jsonl([notice]),
    });
    expect([totals.input_tokens, totals.output_tokens]).toEqual([2 * 130, null]);
  });

  test('warnings on stderr between its lines change nothing', async () => {
    const [first, ...rest] = [init(), reply(1), result()].map((it) => JSON.stringify(it));
    const text = [
      '[WARN] slow disk',
      `no newline here: ${first}`,
      '\u001B[33mwarning\u001B[0m',
      ...rest,
    ].join('\n');
    expect((await auditFiles({ 'out.txt': text })).totals.total_tokens).toBe(CALL);
  });

  test("a call's placeholder output is not listed as its output", async () => {
    const { calls } = await listCalls({
      paths: [scratch({ 'out.jsonl': jsonl([init(), reply(1), result()]) })],
    });
    expect([...calls].map((it) => [it.kind, it.input_tokens, it.output_tokens])).toEqual([
      ['call', 130, null],
      ['remainder', 0, 5],
    ]);
  });

  test('output that may belong to a long-context call is not priced at the short rate', async () => {
    const usage = { ...USAGE, cache_read_input_tokens: 300_000 };
    const gained = { [MODEL]: sum(2, { cacheReadInputTokens: 300_100 }) };
    const records = [
      init(),
      reply(1, {}, usage),
      result({ usage, model_usage_since_last_result: gained }),
    ];
    const { totals, gaps } = await auditFiles({ 'out.jsonl': jsonl(records) });
    expect([totals.input_tokens, totals.cost.estimated.amount_nano_usd]).toEqual([300_160, null]);
    expect(gaps.map((gap) => gap.code)).toEqual(['tiered_price_unresolvable']);
  });
});

test('a fork without its parent has no baseline', async () => {
  const fork = Object.entries(filesOf('claude-code/fork-log')).filter(
    ([name]) => !name.startsWith('1111'),
  );
  const report = await auditFiles(Object.fromEntries(fork));
  expect(codesOf(report)).toEqual(['claude_summary_inherited']);
  expect(report.totals.observed.input_tokens).toBe(409 + 1123 + 5618);
});

test('a log that lacks a streamed reply is stale', async () => {
  const files = filesOf('claude-code/blocks-both');
  const newer = linesOf(files['stdout.jsonl']!)
    .join('\n')
    .replaceAll(/"id":"msg_/g, '"id":"msg_later');
  expect(codesOf(await auditFiles({ ...files, 'stdout.jsonl': newer }))).toEqual([
    'claude_log_stale',
  ]);
});

test.each([
  ['subagents-log', '*.jsonl'],
  ['subagents-log', '*/subagents/agent-a6*.jsonl'],
  ['v2.0-interactive-log', 'b9*.jsonl'],
])('naming %s/%s brings the rest of the run', async (name, glob) => {
  const folder = fixture(`claude-code/${name}`);
  const [named, whole] = [
    await audit({ paths: [`${folder}/${glob}`] }),
    await audit({ paths: [folder] }),
  ];
  expect(named.runs.map((run) => run.files)).toEqual(whole.runs.map((run) => run.files));
  expect(totalsOf(named.totals.observed)).toEqual(totalsOf(whole.totals.observed));
});
