import { describe, expect, test } from 'vitest';
import { audit } from '../../src/index.js';
import { auditFiles, codesOf, filesOf, fixture, totalsOf } from '../support/fixtures.js';
import { linesOf } from '../support/mutations.js';
import { jsonl } from '../support/scratch.js';
import { CALL, MODEL, sum, USAGE } from './claude-code-records.js';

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
    ['a request with no answer', [...turn, request(2), costState(1)], ['run_unfinished']],
    [
      'a 529',
      [opening, request(1), error(529), request(2), reply(2), costState(1)],
      ['attempt_lost'],
    ],
    [
      'an error with no status',
      [opening, request(1), error(), request(2), reply(2), costState(1)],
      ['attempt_lost'],
    ],
    [
      'an interrupt before any reply',
      [...turn, request(2), user('[Request interrupted by user]'), costState(1)],
      ['attempt_lost'],
    ],
    ['a reply whose request is gone', [...turn, reply(2), costState(2)], ['records_missing']],
    [
      'a compaction after the last summary',
      [...turn, costState(1), compaction],
      ['side_call_lost'],
    ],
    ['a lost head', [request(1), reply(1), costState(1)], ['records_missing']],
    [
      'a head lost up to a compaction',
      [compaction, request(1), reply(1), costState(1)],
      ['records_missing'],
    ],
    [
      "a workflow's absent logs",
      [...turn, user('', { toolUseResult: { runId: 'w' } }), costState(1)],
      ['related_file_missing'],
    ],
    [
      'a summary of unknown shape',
      [...turn, { ...costState(1), modelUsage: { [MODEL]: { in: 1 } } }],
      ['format_unsupported'],
    ],
    [
      'side calls of an earlier process, in an open session',
      [...turn, costState(2), request(2), reply(2), request(3), reply(3)],
      ['side_call_lost'],
    ],
    ['a web tool in an old log', [opening, oldReply(1, webFetch)], ['side_call_lost']],
    [
      'an interrupt in an old log',
      [opening, oldReply(1), user('[Request interrupted by user]')],
      ['attempt_lost'],
    ],
    ['a reply with no id', [opening, oldReply(1, { id: undefined })], ['records_missing']],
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

  test('a time that is no text does not stop the audit', async () => {
    const odd = { ...oldReply(1, { id: undefined }), timestamp: { toString: 1 } };
    const { totals } = await auditFiles({ 's.jsonl': jsonl([opening, odd]) });
    expect([totals.total_tokens, totals.observed.total_tokens]).toEqual([null, CALL]);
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

test.each([
  [['input_tokens']],
  [['output_tokens']],
  [['output_tokens', 'cache_read_input_tokens']],
])('a reply without %j does not count as zero', async (fields) => {
  const [log] = Object.values(filesOf('claude-code/plain-log'));
  const without = (key: string, value: unknown) => (fields.includes(key) ? undefined : value);
  const records = linesOf(log).map((line) => JSON.parse(line, without));
  const report = await auditFiles({ 'a.jsonl': jsonl(records) }, { assume: ['all'] });
  expect([report.totals.input_tokens, report.totals.output_tokens]).toEqual([null, null]);
  expect(codesOf(report)).toContain('reply_without_usage');
});

test('a fork without its parent has no baseline', async () => {
  const fork = Object.entries(filesOf('claude-code/fork-log')).filter(
    ([name]) => !name.startsWith('1111'),
  );
  const report = await auditFiles(Object.fromEntries(fork));
  expect(codesOf(report)).toEqual(['related_file_missing']);
  expect(report.totals.observed.input_tokens).toBe(409 + 1123 + 5618);
});

test('a log that lacks a streamed reply is stale', async () => {
  const files = filesOf('claude-code/blocks-both');
  const newer = linesOf(files['stdout.jsonl']!)
    .join('\n')
    .replaceAll(/"id":"msg_/g, '"id":"msg_later');
  expect(codesOf(await auditFiles({ ...files, 'stdout.jsonl': newer }))).toEqual([
    'file_out_of_date',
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
