import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NO_COUNTS } from '../../src/accounting/counts.js';
import type { Entry, RunEvidence } from '../../src/accounting/evidence.js';
import { Copies } from '../../src/extractors/copies.js';
import { attemptLog } from '../../src/extractors/attempt-log/index.js';
import { line } from '../../src/extractors/attempt-log/records.js';
import { attemptLogSchema } from '../../src/extractors/attempt-log/schema.js';
import { unify } from '../../src/unify/unify.js';
import { auditFiles, cases, codesOf, filesOf } from '../support/fixtures.js';
import { jsonl } from '../support/scratch.js';

const MINUTE = 60_000;
const NOON = Date.UTC(2027, 0, 1, 12);

type Call = [id: string | undefined, input: number, output: number, model?: string];

/** A log that lasts a minute. */
function log(
  run: string,
  calls: Call[],
  { at = NOON, recorder = 'meter', links = [] as object[] } = {},
) {
  const attempts = calls.flatMap(
    ([id, input_tokens, output_tokens, model = 'large-0101'], index) => {
      const flags = { input_includes_cache: true, output_includes_reasoning: true };
      const usage = [{ ...NO_COUNTS, input_tokens, output_tokens, ...flags }];
      const reply = { id, model, usage_status: 'final', usage };
      return [
        { record: 'attempt_start', attempt: index + 1, model_api: true },
        { record: 'attempt_end', attempt: index + 1, status: 200, ending: 'complete', reply },
      ];
    },
  );
  return [
    { record: 'start', recorder },
    ...attempts,
    ...links.map((link) => ({ record: 'trace', harness: 'other', id: 'trace', ...link })),
    { record: 'end', outcome: 'succeeded' },
  ].map((event, seq): any => {
    const time = new Date(event.record === 'end' ? at + MINUTE : at).toISOString();
    return { schema: 'fabric-usage.attempts', version: 1, run, seq, time, ...event };
  });
}

const A: Call = ['a', 1000, 10];
const B: Call = ['b', 2000, 20];
const TITLE: Call = ['t', 300, 3, 'small'];

describe('one log', () => {
  const records = log('run', [A, B]);
  const auditLog = (changed: unknown[]) => auditFiles({ 'run.jsonl': jsonl(changed) });

  test('every recorded line fits the schema', () => {
    const lines = cases
      .filter(({ name }) => name.startsWith('attempt-log/'))
      .flatMap(({ name }) => String(filesOf(name)['meter.jsonl']).trimEnd().split('\n'))
      .map((line) => JSON.parse(line));
    expect(lines.map((line) => attemptLogSchema.parse(line))).toEqual(lines);
  });

  test('the loss of any lines is a gap', async () => {
    const some = fc.subarray(records, { minLength: 1, maxLength: records.length - 1 });
    const isNull = async (kept: unknown[]) => (await auditLog(kept)).totals.total_tokens === null;
    await expect(
      fc.assert(fc.asyncProperty(some, isNull), { seed: 7, numRuns: 40 }),
    ).resolves.toBeUndefined();
  });

  test('copies, stale copies, pieces and joined runs count once', async () => {
    const { totals, runs } = await auditFiles({
      'stale.jsonl': jsonl(records).slice(0, 500),
      'head.jsonl': jsonl(records.slice(0, 3)),
      'joined.jsonl': jsonl([...records.slice(2), ...log('next', [A], { at: NOON + MINUTE })]),
    });
    expect(runs.map((run) => run.model_usage.total_tokens)).toEqual([3030, 1010]);
    expect(totals.total_tokens).toBe(4040);
  });

  test.each([
    ['format_unsupported', { version: 3 }],
    ['records_missing', { seq: 'two' }],
    ['attempt_lost', { status: 307 }],
    ['attempt_lost', { status: null, ending: 7 }],
    ['reply_without_usage', { reply: [] }],
    ['count_invalid', { reply: { usage_status: 'final', usage: [{ input_tokens: -1 }] } }],
    ['records_missing', { record: 'notice', notice: 'from_the_future' }],
  ])('%s, for %j', async (code, change) => {
    expect(codesOf(await auditLog(records.with(2, { ...records[2], ...change })))).toContain(code);
  });

  describe('a lost reply is sized', () => {
    const lost = async (change: object) => {
      const end = { ...records[4], ending: 'broken', reply: undefined, ...change };
      return (await auditLog(records.with(4, end))).totals.range!;
    };

    test('by its request, if that was larger than the call before it', async () => {
      expect((await lost({ request: { bytes: 90_000 } })).input_tokens).toEqual({
        at_least: 1000,
        allowance: 30_000,
      });
      expect((await lost({ request: { bytes: 90 } })).input_tokens!.allowance).toBeGreaterThan(
        1000,
      );
    });

    test('by its text alone, if it had stated its input', async () => {
      const reply = { ...records[4].reply, usage_status: 'open', characters: 2200 };
      // 2,200 characters over 2.2, plus 80, less the 20 that it had stated.
      expect((await lost({ reply })).total_tokens).toEqual({ at_least: 3030, allowance: 1060 });
    });
  });

  test('two copies that differ are a gap', async () => {
    const report = await auditLog([...records, ...log('run', [A, TITLE])]);
    expect(codesOf(report)).toEqual(['records_missing']);
  });

  test('a Hermes session that the log does not name is never added to it', async () => {
    const files = filesOf('attempt-log/hermes-cut-tool-call-with-trace');
    const unlinked = String(files['meter.jsonl']).replace(
      '"harness":"hermes","id":"',
      '"harness":"hermes","id":"other-',
    );
    const report = await auditFiles({ ...files, 'meter.jsonl': unlinked }, { assume: ['all'] });
    expect(codesOf(report)).toEqual(['calls_may_overlap']);
  });
});

describe('logs and a trace', () => {
  const entry = (
    kind: Entry['kind'],
    [responseId, input_tokens, output_tokens, model]: Call,
  ): Entry => {
    const counts = { ...NO_COUNTS, input_tokens, output_tokens };
    return { kind, responseId, model, counts, file: 'trace', line: 1 };
  };
  const call = (of: Call) => entry('call', of);
  const rest = (input: number, output: number, model?: string) =>
    entry('remainder', [undefined, input, output, model]);
  const nameless = ([, input, output]: Call, time?: number) => ({
    ...call([undefined, input, output]),
    time,
  });

  /** Each run as its sum of tokens and its gap codes. */
  async function combine(logs: any[][], entries?: Entry[], more: Partial<RunEvidence> = {}) {
    const scanner = attemptLog.scanner('logs');
    logs.flat().forEach((record, index) => scanner.read(line.from(record), index + 1));
    const files = [{ path: 'logs', facts: scanner.finish()!, damage: [], records: 0 }];
    const trace = {
      id: 'trace',
      harness: 'other',
      files: ['trace'],
      labels: {},
      gaps: [],
      ...more,
    };
    const traces = entries ? [{ ...trace, outcome: 'unknown' as const, entries }] : [];
    const runs = unify([...traces, ...(await attemptLog.link(files, new Copies(files)))]);
    return runs
      .sort((a, b) => Number(!a.recording) - Number(!b.recording))
      .map((run) => [
        run.entries.reduce(
          (sum, { counts }) => sum + counts.input_tokens! + counts.output_tokens!,
          0,
        ),
        ...run.gaps.map((gap) => gap.code),
      ]);
  }

  const MISSED = 'calls_unrecorded';
  const OVERLAP = 'calls_may_overlap';
  const plain = [log('run', [A, B, TITLE])];
  const linked = [log('run', [A, B, TITLE], { links: [{ resumed: false }] })];

  test.each([
    ['shared ids make one run', plain, [call(A), rest(300, 3, 'small')], [[3333]]],
    ['a call that the log lacks', plain, [call(A), call(['c', 5, 1])], [[3339, MISSED]]],
    ['a larger call under a reused id', plain, [call(['a', 1001, 10])], [[3333, MISSED]]],
    ['a remainder beyond the log', plain, [call(A), call(B), rest(301, 3)], [[3333, MISSED]]],
    ['other ids make another run', plain, [call(['c', 5, 1]), rest(400, 4)], [[3333], [410]]],
    [
      'a log of side calls only',
      [log('run', [TITLE])],
      [call(A), rest(300, 3)],
      [[303, OVERLAP], [1313]],
    ],
    ['a link makes one run', linked, [rest(3000, 30, 'vendor/Large[1m]')], [[3333]]],
    ['a model that the log lacks', linked, [rest(50, 1, 'side')], [[3333, MISSED]]],
    ['calls with no ids, all seen', linked, [nameless(A), nameless(B)], [[3333]]],
    ['calls with no ids, one unseen', linked, [nameless(A), nameless(A)], [[3333, MISSED]]],
    ['no ids and no link', plain, [rest(3000, 30)], [[3333, OVERLAP], [3030]]],
    ['no link, and too small to overlap', plain, [rest(200, 2)], [[3333], [202]]],
    ['no link, and over before the log', plain, [nameless(A, NOON - MINUTE)], [[3333], [1010]]],
  ])('%s', async (_, logs, entries, runs) => {
    expect(await combine(logs, entries)).toEqual(runs);
  });

  test('a trace that began after the log is another run', async () => {
    const later = { startedAt: NOON + 2 * MINUTE };
    expect(await combine(plain, [rest(3000, 30)], later)).toEqual([[3333], [3030]]);
  });

  test('a sum ends only where its run says that it does', async () => {
    const sum = [{ ...rest(3000, 30), time: NOON - MINUTE }];
    const endingAt = (until: number) => ({ span: { from: 0, until } });
    expect(await combine(plain, sum, endingAt(NOON - MINUTE))).toEqual([[3333], [3030]]);
    expect(await combine(plain, sum, endingAt(NOON))).toEqual([[3333, OVERLAP], [3030]]);
    expect(await combine(plain, sum)).toEqual([[3333, OVERLAP], [3030]]);
  });

  test('a response id that two logs share does not join them without a trace of it', async () => {
    const later = log('later', [TITLE], { at: NOON + 60 * MINUTE });
    expect(await combine([later, ...plain], [call(A), call(B)])).toEqual([[3333], [303]]);
  });

  test("the trace's blind spots are lifted, and its losses stay", async () => {
    const gaps = ['blind_spot', 'loss'].map((kind): any => ({ kind, code: kind }));
    expect(await combine(plain, [call(A)], { gaps })).toEqual([[3333, 'loss']]);
  });

  test('a resumed session needs the log of each invocation', async () => {
    const first = log('first', [A], { links: [{ resumed: false }] });
    const second = log('second', [B, TITLE], { at: NOON + MINUTE, links: [{ resumed: true }] });
    expect(await combine([second, first], [rest(3000, 30)])).toEqual([[3333]]);
    expect(await combine([second], [rest(1300, 13)])).toEqual([[2323, MISSED]]);
  });

  test('a collector inside a meter is one run with it, and with its trace', async () => {
    const inner = log('inner', [A, B], { recorder: 'deepagents' });
    expect(await combine([inner, ...plain], [call(A), call(B)])).toEqual([[3333]]);
  });

  test('a meter inside a meter is a gap', async () => {
    const inner = log('inner', [A], { at: NOON + 1 });
    expect(await combine([...plain, inner])).toEqual([[3333], [1010, OVERLAP]]);
  });
});
