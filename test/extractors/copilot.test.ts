import { join } from 'node:path';
import { expect, test } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditFiles, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { joinLines, linesOf } from '../support/mutations.js';
import { jsonl } from '../support/scratch.js';

const START = '2027-01-04T12:00:00.000Z';
let ids = 0;
const event = (type: string, data = {}, more = {}) => ({
  type,
  data,
  id: `e${ids++}`,
  timestamp: START,
  parentId: null,
  ...more,
});
const HEADER = event('session.start', {
  sessionId: 's',
  producer: 'copilot-agent',
  copilotVersion: '1.0.102',
  startTime: START,
});
const tokens = (calls: number) => ({ inputTokens: 100 * calls, outputTokens: 10 * calls });
const record = (apiCallId: string, isByok = true) =>
  event('session.usage_record', { usage: { model: 'm', ...tokens(1), apiCallId, isByok } });
const turn = (...inside: unknown[]) => [
  event('assistant.turn_start'),
  ...inside,
  event('assistant.turn_end'),
];
const message = (apiCallId: string) => event('assistant.message', { apiCallId });
const metrics = (calls: number) => ({ m: { requests: { count: calls }, usage: tokens(calls) } });
const shutdown = (calls: number, more = {}) =>
  event('session.shutdown', { modelMetrics: metrics(calls), ...more });
const stream = (...inside: unknown[]) => [
  ...inside,
  { type: 'result', sessionId: 's', exitCode: 0 },
];
const ANSWERED = [HEADER, ...turn(record('a'), message('a'))];
const LOG = [...ANSWERED, shutdown(1)];

async function outcomeOf(...files: unknown[][]) {
  const report = await auditFiles(
    Object.fromEntries(files.map((it, index) => [`${index}.jsonl`, jsonl(it)])),
  );
  return [report.totals.observed.total_tokens, ...codesOf(report)];
}
const UNPROVED = 'copilot_attempts_unlogged';

test("only a whole stream beside a log of the user's own provider is exact", async () => {
  const printed = stream(...turn(message('a')));
  expect(await outcomeOf(LOG, printed)).toEqual([110]);
  expect(await outcomeOf(LOG, printed.slice(1))).toEqual([110, UNPROVED]);
  expect(await outcomeOf(ANSWERED, printed)).toEqual([110, UNPROVED]);
  expect(
    await outcomeOf([HEADER, ...turn(record('a', false), message('a')), shutdown(1)], printed),
  ).toEqual([110, UNPROVED]);
  expect(await outcomeOf(LOG, printed, stream(...turn(message('b'))))).toEqual([
    110,
    'file_out_of_date',
  ]);
});

test('a stream with no result joins its log by their replies', async () => {
  const killed = [event('session.tools_updated', {}, { ephemeral: true }), ...turn(message('a'))];
  expect(await outcomeOf(LOG, killed)).toEqual([110, 'run_unfinished']);
});

test.each([
  [400, []],
  [408, ['call_unfinished']],
  [500, ['call_unfinished']],
])('a turn that ends in HTTP %d gives %j', async (statusCode, codes) => {
  const log = [...ANSWERED, ...turn(), event('session.error', { statusCode }), shutdown(1)];
  expect(await outcomeOf(log)).toEqual([110, ...codes, UNPROVED]);
});

test.each([
  ['subagent.started', ['call_unfinished', UNPROVED]],
  ['session.compaction_start', [UNPROVED, 'side_call_lost']],
  ['model.model_call_started', [UNPROVED, 'side_call_lost']],
])('%s with no end is a loss', async (type, codes) => {
  expect(await outcomeOf([...ANSWERED, event(type), shutdown(1)])).toEqual([110, ...codes]);
});

test('the watermarks show a deleted record', async () => {
  const log = [...ANSWERED, shutdown(2, { usageAccountingWatermarks: { s: 2 } })];
  expect(await outcomeOf(log)).toEqual([110, UNPROVED, 'records_missing']);
});

test.each([
  ['its own sums', 2],
  ['a running total', 3],
])('a second shutdown can hold %s', async (_, stated) => {
  const resumed = [event('session.resume'), ...turn(message('b')), ...turn(message('c'))];
  const log = [HEADER, ...turn(message('a')), shutdown(1), ...resumed];
  expect(await outcomeOf([...log, shutdown(stated)])).toEqual([330, UNPROVED]);
  expect(await outcomeOf(log)).toEqual([110, UNPROVED, 'run_unfinished']);
});

test('usage files count once, and show that a log is out of date', async () => {
  const usage = (calls: number) => [{ sessionStartTime: START, modelMetrics: metrics(calls) }];
  expect(await outcomeOf(usage(1), usage(3), usage(2))).toEqual([
    330,
    'copilot_side_calls_unlogged',
  ]);
  expect(await outcomeOf(LOG, usage(2))).toEqual([110, UNPROVED, 'file_out_of_date']);
});

test('spans beside their log add nothing', async () => {
  const { runs } = await auditFiles({
    ...filesOf('copilot/subagent-log-and-stream'),
    ...filesOf('copilot/subagent-otel'),
  });
  expect(runs.map((run) => run.model_usage.total_tokens)).toEqual([60_600]);
});

test.each(['subagent-log-and-stream', 'subagent-otel'])(
  '%s names the subagent of its calls',
  async (name) => {
    const { calls } = await listCalls({ paths: [fixture(`copilot/${name}`)] });
    expect([...calls].flatMap(({ subagent }) => subagent ?? [])).toEqual([
      'general-purpose',
      'general-purpose',
    ]);
  },
);

test('a named database brings its logs', async () => {
  const report = await audit({
    paths: [join(fixture('copilot/rewind-log-and-store'), 'session-store.db')],
  });
  expect([report.totals.observed.total_tokens, ...codesOf(report)]).toEqual([59_575, UNPROVED]);
});

test.each([
  ['usage records', LOG],
  ["a shutdown's sums", [HEADER, event('session.resume'), ...turn(message('a')), shutdown(1)]],
])('events that were appended twice count once: %s', async (_, log) => {
  expect(await outcomeOf([...log, ...log.slice(1)])).toEqual([110, UNPROVED]);
});

test('spans that were appended twice count once', async () => {
  const lines = linesOf(Object.values(filesOf('copilot/subagent-otel'))[0]!);
  const { totals } = await auditFiles({ 'otel.jsonl': joinLines([...lines, ...lines]) });
  expect(totals.observed.total_tokens).toBe(55_753 + 4847);
});

test('a header with a bad escape in a value is a torn line', async () => {
  const log = jsonl(LOG).replace('"sessionId":"s"', String.raw`"sessionId":"\x"`);
  const report = await auditFiles({ 'events.jsonl': log });
  expect(report.totals.observed.total_tokens).toBe(110);
  expect(codesOf(report)).toContain('torn_line');
});
