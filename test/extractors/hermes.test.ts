import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hermes } from '../../src/extractors/hermes/index.js';
import { listCalls } from '../../src/index.js';
import { cli, inProcess } from '../support/cli.js';
import { auditFiles, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';
import {
  answer,
  assuming,
  call,
  COUNTERS,
  filesFor,
  lossesOf,
  session,
  stream,
  subagent,
  TOTAL,
  totalOf,
  usageFile,
  user,
  usingTool,
} from './hermes-records.js';

describe('a session row', () => {
  test('is one remainder of several requests, under no model', async () => {
    const { totals, runs } = await assuming([usingTool('terminal')]);
    expect(totals).toMatchObject({ input_tokens: 123, output_tokens: 50, requests: 2 });
    expect(totals.models ?? []).toEqual([]);
    expect(runs).toMatchObject([{ outcome: 'succeeded', labels: { session_model: 'first' } }]);
  });

  test.each([
    ['audit', /^gpt-5\.4 \(likely\) /m],
    ['calls', / gpt-5\.4 \(likely\) \(rest\) /],
    ['show', /^Model: gpt-5\.4 \(likely\)\./m],
  ])('shows its likely model in %s', async (command, line) => {
    const { stdout } = await inProcess([command, fixture('hermes/length-export/sessions.jsonl')]);
    expect(stdout).toMatch(line);
  });

  test('has no likely model once something shows a switch', async () => {
    const note = { ...user(), content: '[Note: model was just switched to second]' };
    const row = usingTool('terminal');
    const switched = { ...row, messages: [note, ...row.messages] };
    const likelyModelOf = async (record: object) => {
      const { runs } = await listCalls({ paths: [scratch({ 'a.jsonl': jsonl([record]) })] });
      return [...runs][0].likely_model;
    };
    expect([await likelyModelOf(row), await likelyModelOf(switched)]).toEqual(['first', undefined]);
  });

  test.each([
    ['nothing shows a switch', [session()], ['first']],
    [
      'a message notes a switch',
      [
        session({
          messages: [
            { ...user(), api_content: '[Note: model was just switched from a to b.]' },
            answer(),
          ],
        }),
      ],
      [],
    ],
    ['the usage file names another', [session(), usageFile()], []],
  ])("of one call is its model's unless there was a switch: %s", async (_, records, models) => {
    const { totals } = await assuming(records);
    expect((totals.models ?? []).map(({ model }) => model)).toEqual(models);
  });

  test("of several calls has no estimate, but its model's price is a floor", async () => {
    const counters = { ...blank, input_tokens: 1000, output_tokens: 100 };
    const started = { started_at: Date.UTC(2026, 0, 1) / 1000, model: 'gpt-5' };
    const messages = [user(), answer(), answer({ timestamp: started.started_at })];
    const { totals } = await assuming([
      session({ ...counters, ...started, api_call_count: 2, messages }),
    ]);
    expect(totals.cost.estimated.amount_nano_usd).toBeNull();
    // At most $1.25 and $10 for a million tokens. Hermes does not say that no input was cached.
    const floor = totals.range?.estimated_cost_nano_usd?.at_least;
    expect(floor).toBeGreaterThanOrEqual(100 * 10_000);
    expect(floor).toBeLessThanOrEqual(1000 * 1250 + 100 * 10_000);
  });

  test('that was imported from another agent counts zero', async () => {
    const messages = [user(), answer({ finish_reason: null })];
    const row = session({ ...blank, source: 'claude-code', api_call_count: 0, messages });
    expect((await auditFiles(filesFor([[row]]))).totals.total_tokens).toBe(0);
  });

  test('has no reported zeros', async () => {
    const { totals } = await assuming([session({ cache_write_tokens: 0, reasoning_tokens: 0 })]);
    expect(totals).toMatchObject({
      total_tokens: 170,
      cached_input_tokens: 20,
      cache_write_input_tokens: null,
      reasoning_tokens: null,
    });
  });

  test('of 0.3 has the whole prompt as its input, and no call count to check', async () => {
    const old = { cache_read_tokens: undefined, cache_write_tokens: undefined };
    const report = await assuming([session({ ...old, api_call_count: undefined })]);
    expect(report.totals.observed.input_tokens).toBe(100);
    expect(codesOf(report)).toEqual(['inconsistent_usage']);
  });

  test.each([
    [{ estimated_cost_usd: 0.25, cost_status: 'actual' }, { USD: 0.25 }],
    [{ estimated_cost_usd: 0, cost_status: 'included' }, { USD: 0 }],
    [{ estimated_cost_usd: 0, cost_status: 'unknown' }, {}],
  ])("has Hermes's own cost %o as an estimate", async (cost, expected) => {
    const { totals } = await assuming([session(cost)], [usageFile(cost)]);
    expect(totals.cost.harness_estimates ?? {}).toEqual(expected);
  });

  const blank = Object.fromEntries(Object.keys(COUNTERS).map((key) => [key, 0]));
  const summary = user([{ type: 'text', text: 'So far [CONTEXT SUMMARY]: nothing' }]);

  test.each([
    [
      'attempt_lost',
      'output limit or a filter',
      { messages: [user(), answer({ finish_reason: 'content_filter' })] },
    ],
    ['side_call_lost', 'compacted more often', { messages: [summary, answer()] }],
    ['run_without_usage', 'zero or null', blank],
    [
      'run_without_usage',
      'zero or null',
      { ...blank, api_call_count: 0, messages: [answer({ finish_reason: null })] },
    ],
    ['run_unfinished', 'killed', { ended_at: null, messages: [user(), answer(), user()] }],
    ['related_file_missing', 'parent gone', { parent_session_id: 'gone' }],
    ['related_file_missing', 'end reason branched', { end_reason: 'branched' }],
    ['counts_unreliable', 'thinking tokens', { billing_provider: 'gemini', reasoning_tokens: 0 }],
    [
      'counts_unreliable',
      'cached input',
      { ...blank, input_tokens: 9, billing_provider: 'bedrock' },
    ],
    ['counts_unreliable', 'moa', { billing_provider: 'moa' }],
    ['counts_unreliable', 'copilot-acp', { billing_provider: 'copilot-acp' }],
    ['count_invalid', '', { output_tokens: '50' }],
    ['cache_components_unreported', '', { cache_read_tokens: undefined }],
  ])('shows the loss %s (%#)', async (code, detail, change) => {
    const report = await assuming([session(change)]);
    expect(codesOf(report)).toEqual([code]);
    expect(report.runs[0]?.findings.find((it) => it.code === code)?.detail ?? '').toContain(detail);
  });

  test.each([
    [['hermes_tool_may_call_model'], usingTool('vision_analyze')],
    [['hermes_title_call'], session({ title: 'Counting' })],
    [[], session({ source: 'cron', title: 'Nightly', end_reason: 'cron_complete' })],
    [[], session({ messages: [user(), answer(), { role: 'session_meta' }] })],
    [[], session({ api_call_count: 9, messages: Array(9).fill(answer()) })],
    [
      ['hermes_background_review'],
      session({ api_call_count: 10, messages: Array(10).fill(answer()) }),
    ],
  ])('has the further blind spots %j (%#)', async (codes, row) => {
    const report = await auditFiles(filesFor([[row]]), { assume: ['hermes_discarded_replies'] });
    expect(codesOf(report)).toEqual(codes);
    expect(await totalOf([row])).toBe(TOTAL);
  });

  test('may be many megabytes long', async () => {
    const row = session({ messages: [user('é"\\'.repeat(2 ** 20)), answer()] });
    expect(await totalOf([row, { ...row, id: 'b' }])).toBe(2 * TOTAL);
  });

  test('in an unknown shape is a loss', async () => {
    const unknown = { session_id: 'b', usage: { input_tokens: 5 } };
    expect(await lossesOf([session(), unknown])).toEqual(['format_unsupported']);
  });
});

describe('relatives', () => {
  test('make one run, in any order and across files', async () => {
    const parent = usingTool('delegate_task', { goal: 'Count.' });
    const child = usingTool('delegate_task', { tasks: '[{}]' }, subagent('b', 'a'));
    const { runs } = await assuming(
      [session(subagent('c', 'b')), session({ id: 'z' })],
      [child, parent],
    );
    expect(runs.map((run) => [run.id, run.model_usage.total_tokens])).toEqual([
      ['a', 3 * TOTAL],
      ['z', TOTAL],
    ]);
  });

  test('must include a subagent for each task, and a branch is none', async () => {
    const parent = usingTool('delegate_task', { tasks: [{}, {}] });
    const branch = session({ id: 'c', parent_session_id: 'a' });
    expect(await lossesOf([parent, session(subagent('b', 'a')), branch])).toEqual([
      'related_file_missing',
    ]);
  });

  test('that name each other are still counted once', async () => {
    const ring = [
      session({ parent_session_id: 'b' }),
      session({ id: 'b', parent_session_id: 'a' }),
    ];
    expect(await totalOf(ring)).toBe(2 * TOTAL);
  });
});

describe('copies', () => {
  test('with equal sums yield to the one with the later message', async () => {
    const killed = session({
      ended_at: null,
      messages: [user(), answer(), { ...user(), timestamp: 2000 }],
    });
    expect(await lossesOf([session()], [killed])).toEqual(['run_unfinished']);
    expect(await lossesOf([killed], [session()])).toEqual(['run_unfinished']);
  });

  test('do not hide a torn line, which may have been another session', async () => {
    const files = { 'a.jsonl': jsonl([session()]), 'b.jsonl': `${jsonl([session()])}{"id": "b` };
    expect(codesOf(await auditFiles(files, { assume: ['all'] }))).toEqual(['torn_last_line']);
  });

  test.each([
    ['an export', [session(), session({ id: 'b' })]],
    ['a stream', stream()],
  ])('of %s with a torn line change nothing beside the intact file', async (_, records) => {
    const lines = jsonl(records).split('\n');
    const expected = await assuming(records);
    for (const at of records.keys()) {
      const torn = lines.with(at, lines[at]!.slice(0, 20)).join('\n');
      const files = { 'a.jsonl': torn, 'b.jsonl': jsonl(records) };
      expect((await auditFiles(files, { assume: ['all'] })).totals).toEqual(expected.totals);
    }
  });

  test('must agree on their start: an id alone does not make one', async () => {
    const [early, late] = [session(), usingTool('delegate_task', {}, { started_at: 2000 })];
    const child = session({ ...subagent('b', 'a'), started_at: 2001 });
    const { runs } = await assuming([early], [late, child], [early]);
    expect(runs.map((run) => run.model_usage.total_tokens)).toEqual([TOTAL, 2 * TOTAL]);
  });

  const snapshot = (replies: number) => ({
    session_id: 'a',
    session_start: '2027-01-02T00:00:00',
    messages: Array(replies).fill(answer()),
  });

  test('in other forms add nothing to a row', async () => {
    const report = await assuming([session()], [usageFile()], stream(), [snapshot(1)]);
    expect(report.totals.total_tokens).toBe(TOTAL);
    expect(report.runs).toHaveLength(1);
  });

  test.each([
    ['more tokens', [usageFile({ output_tokens: 51 })]],
    ['side calls', [usageFile({ auxiliary: { by_task: { vision: COUNTERS } } })]],
    ['a later start', stream(2_000_000).slice(0, 2)],
    ['more replies', [snapshot(2)]],
  ])('in other forms show with %s that a row is out of date', async (_, other) => {
    expect(await lossesOf([session()], other)).toEqual(['file_out_of_date']);
  });
});

describe('a usage file', () => {
  test('names a model only for a single call', async () => {
    const modelsFor = async (api_calls: number) =>
      (await assuming([usageFile({ api_calls })])).totals.models ?? [];
    expect(await modelsFor(1)).toMatchObject([{ model: 'last', total_tokens: TOTAL }]);
    expect(await modelsFor(2)).toEqual([]);
  });

  test('adds its side calls once, with their cache', async () => {
    const auxiliary = { ...COUNTERS, by_task: { vision: COUNTERS, compression: COUNTERS } };
    const file = usageFile({ auxiliary, total_including_auxiliary: { total_tokens: 473 } });
    expect(await totalOf([file], [file])).toBe(3 * TOTAL);
  });

  test.each([
    ['attempt_lost', { completed: false }],
    ['inconsistent_usage', { total_tokens: TOTAL + 1 }],
  ])('shows the loss %s', async (code, change) => {
    expect(await lossesOf([usageFile(change)])).toEqual([code]);
  });
});

describe('a stream', () => {
  test('counts once beside a copy that was cut at either end', async () => {
    expect(await totalOf(stream().slice(1), stream().slice(0, 2), stream())).toBe(TOTAL);
  });

  test('may have stderr between its lines', async () => {
    const files = { 'a.jsonl': `${jsonl(stream())}\nsession_id: a\n` };
    expect((await auditFiles(files, { assume: ['all'] })).totals.total_tokens).toBe(TOTAL);
  });

  test.each([
    ['run_unfinished', stream().slice(0, 2)],
    ['run_unfinished', [...stream(1).slice(0, 2), ...stream(2)]],
    ['records_missing', stream().slice(1)],
    ['attempt_lost', stream(1, { exit_code: 130 })],
    ['run_without_usage', stream(1, { tokens: { input: 0, output: 0, total: 0 } })],
  ])('shows the loss %s (%#)', async (code, events) => {
    expect(await lossesOf(events)).toContain(code);
  });

  test('of a resumed session is not added to the first on trust', async () => {
    const tokens = { input: 1, cache_read: 0, cache_write: 0, output: 1 };
    expect(await lossesOf(stream(1), stream(2, { tokens }))).toEqual(['calls_may_overlap']);
  });
});

describe('recognition', () => {
  test.each([
    { type: 'system', subtype: 'init', session_id: 'a', uuid: 'u', tools: [] },
    { type: 'result', subtype: 'success', session_id: 'a', usage: { input_tokens: 1 } },
    { type: 'assistant', version: '2.1.0', sessionId: 'a', message: {} },
    { conversations: [{ from: 'human', value: 'Hello.' }] },
    user(),
  ])('leaves %j to others', (record) => {
    expect(hermes.recognises(hermes.fields!.from(record), '')).toBe(false);
  });

  test('matches a gateway log to its row by its name', async () => {
    const id = '20270102_144520_8f74be';
    const log = { [`${id}.jsonl`]: jsonl([{ role: 'session_meta' }, user(), answer()]) };
    expect(codesOf(await auditFiles(log))).toEqual(['run_without_usage']);
    const both = { ...log, 'all.jsonl': jsonl([session({ id })]) };
    expect(codesOf(await auditFiles(both))).toEqual(['hermes_discarded_replies']);
  });

  test('reports an export of prompts alone as a form without usage', async () => {
    const prompt = {
      session_id: 'a',
      index: 1,
      created_at: '',
      role: 'user',
      text: '',
      message_id: 1,
    };
    expect(await lossesOf([prompt])).toEqual(['run_without_usage']);
  });

  test('passes over side files', async () => {
    const report = await auditFiles({
      '.hermes/all.jsonl': jsonl([session()]),
      '.hermes/sessions/sessions.json': '{}',
      '.hermes/sessions/request_dump_a_1.json': jsonl([session({ id: 'b' })]),
      '.hermes/logs/agent.log': 'API call #1',
    });
    expect(report).toMatchObject({ runs: [{ id: 'a' }], skipped: [] });
  });

  test.each(['HOME', 'HERMES_HOME'])('finds the home and its profiles from %s', (variable) => {
    const folder = scratch({
      '.hermes/state.db': filesOf('hermes/compaction-db')['state.db']!,
      '.hermes/profiles/work/state.db': filesOf('hermes/review-db')['state.db']!,
      '.hermes/skills/data.jsonl': jsonl([session()]),
    });
    const env = { [variable]: variable === 'HOME' ? folder : join(folder, '.hermes') };
    const { runs, totals } = JSON.parse(cli(['audit', '--json'], { env }).stdout);
    expect(runs).toHaveLength(2);
    expect(totals.observed.output_tokens).toBe(5171 + 6341);
  });
});

test('any value in any place gives a report, in which an absent subagent is still a loss', async () => {
  const records = [usingTool('delegate_task'), usageFile({ auxiliary: {} }), ...stream()];
  const keys = [...new Set([...records, ...call('x')].flatMap(Object.keys))];
  const oddity = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom(1e300, { toString: 1 }));
  const changes = fc.array(fc.tuple(fc.constantFrom(...keys), oddity), { maxLength: 4 });
  await fc.assert(
    fc.asyncProperty(changes, async (pairs) => {
      const change = Object.fromEntries(pairs);
      const messages = [user(), ...call('delegate_task'), answer()].map((it) => ({
        ...it,
        ...change,
      }));
      const changed = [
        ...records.map((it) => ({ ...it, ...change })),
        session({ id: 'm', messages }),
      ];
      const { totals } = await assuming(changed);
      expect(totals.total_tokens).toBeNull();
    }),
    { seed: 3, numRuns: 100 },
  );
});

describe('each sum', () => {
  const callsOf = async (name: string) => [
    ...(await listCalls({ paths: [fixture(`hermes/${name}`)] })).calls,
  ];

  test('has the purpose of its task', async () => {
    const purposes = (await callsOf('compaction-db')).map(({ purpose }) => purpose);
    expect(purposes.sort()).toEqual(['compaction', 'conversation']);
  });

  test("has its session's thread and tools", async () => {
    const calls = await callsOf('subagents-export');
    expect(calls.filter(({ thread }) => thread === 'main')).toMatchObject([
      { tools: ['delegate_task'] },
    ]);
    expect(new Set(calls.map(({ thread }) => thread)).size).toBe(3);
  });

  test('that runs past midnight makes neither day exact', async () => {
    const late = session({ messages: [user(), answer({ timestamp: 90_000 })] });
    const { groups } = await auditFiles(filesFor([[late]]), { assume: ['all'], by: 'day' });
    expect(groups.at(-1)).toMatchObject({ key: '1970-01-02', model_usage: { total_tokens: null } });
  });
});
