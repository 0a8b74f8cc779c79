import { describe, expect, test } from 'vitest';
import { readAudit } from '../../src/pipeline/audit.js';
import { auditFiles, auditFixture, codesOf, filesOf } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';
import { auditRecords, IDS, result, RUNTIME, saved, START } from './fabric-support.js';

function journal(...lines: [kind: string, data?: object][]) {
  return lines.map(([kind, data = {}], sequence) => ({
    schema: 'nemo.fabric.run',
    recording_id: 'recording-1',
    sequence,
    ...(sequence > 0 && IDS),
    kind,
    data,
  }));
}

const EXACT = result({ model_usage: saved(90, 10) });
const STARTED: [string][] = [['request_started'], ['invocation_started']];
const FINISHED: [string, object] = ['invocation_finished', EXACT];
const WHOLE = journal(...STARTED, FINISHED, ['summary', { result: EXACT }]);
const RECORD = { schema: 'nemo.fabric.run_record', ...IDS };

describe('forms', () => {
  test.each<[string, object[], number | null, string[]]>([
    ['a journal that stops after its invocation', journal(...STARTED, FINISHED), 100, []],
    [
      'a summary with no result keeps the usage before it',
      journal(...STARTED, FINISHED, ['summary', { result: null }]),
      100,
      [],
    ],
    [
      "a summary's result overrules the line before it",
      journal(...STARTED, FINISHED, ['summary', { result: result() }]),
      null,
      ['run_without_usage'],
    ],
    [
      'a journal that failed to start',
      journal(['request_started'], ['summary', { result: null }]),
      null,
      ['run_without_usage'],
    ],
    ['a journal with no run ids yet', WHOLE.slice(0, 1), null, ['run_unfinished']],
    ['an early copy joined to the whole', [...WHOLE.slice(0, 1), ...WHOLE], 100, []],
    ['a hole', WHOLE.toSpliced(1, 1), null, ['records_missing']],
    ['a hole, beside the result', [...WHOLE.toSpliced(1, 1), EXACT], 100, []],
    [
      'a line after the summary',
      [...WHOLE, { ...WHOLE[1], sequence: 4 }],
      null,
      ['records_missing'],
    ],
    [
      'changing ids',
      [...WHOLE.slice(0, 2), { ...WHOLE[2], invocation_id: 'other' }],
      null,
      ['records_missing'],
    ],
    ['a record with no end', [{ ...RECORD, kind: 'start' }], null, ['run_unfinished']],
    ['the end of a record', [{ ...EXACT, ...RECORD, kind: 'end' }], 100, []],
    [
      'the failure stub',
      [{ status: 'failed', error: { code: 'runtime_error' } }],
      null,
      ['run_without_usage'],
    ],
    [
      'counts under output alone',
      [result({ output: { usage: { total: { inputTokens: 5 } } } })],
      null,
      ['run_without_usage'],
    ],
    [
      'two results that disagree',
      [EXACT, result({ model_usage: saved(91, 10) })],
      null,
      ['inconsistent_usage'],
    ],
  ])('%s', async (_, records, total, codes) => {
    const report = await auditRecords(...records);
    expect(report.runs).toHaveLength(1);
    expect([report.totals.total_tokens, codesOf(report)]).toEqual([total, codes]);
  });

  test('invocations count apart, even under one request id', async () => {
    const { totals } = await auditRecords(
      { ...EXACT, request_id: 'r' },
      { ...EXACT, request_id: 'r', invocation_id: 'second' },
    );
    expect(totals.total_tokens).toBe(200);
  });

  test("the harness's output and the request are never read", async () => {
    const other = JSON.stringify({ ...EXACT, invocation_id: 'quoted' });
    const folder = `.fabric/${RUNTIME}/${IDS.invocation_id}`;
    const report = await auditFiles({
      'result.json': JSON.stringify(EXACT),
      [`${folder}/stdout.txt`]: other,
      [`${folder}/requests/1.json`]: other,
      [`${folder}/adapter-invocation.json`]: JSON.stringify(IDS),
    });
    expect(report).toMatchObject({ totals: { total_tokens: 100 }, skipped: [] });
  });

  test("Claude's running cost counts once", async () => {
    const { runs, totals } = await auditFixture('fabric/claude-two-turns');
    expect(totals.cost.harness_estimates).toEqual({ USD: 0.0457044 });
    const short = runs.map((run) => run.findings.some((it) => it.code === 'calls_unrecorded'));
    expect(short).toEqual([true, false]);
  });
});

describe('torn files', () => {
  const results = jsonl([EXACT, { ...EXACT, invocation_id: 'second' }]);
  const tornSummary = jsonl(WHOLE).slice(0, -30);
  const tornInside = jsonl(WHOLE).replace('invocation_started"', '');
  test.each<[string, Record<string, string>, number | null]>([
    ["a journal's torn summary", { 'run.jsonl': tornSummary }, 100],
    ['a result glued to a torn summary', { 'all.jsonl': tornSummary + jsonl([EXACT]) }, null],
    ['a torn line inside a journal', { 'run.jsonl': tornInside }, null],
    ['the same, beside its result', { 'run.jsonl': tornInside, 'r.json': jsonl([EXACT]) }, 100],
    [
      'a torn result, beside the journal of the one before it',
      { 'a.jsonl': results.slice(0, -30), 'run.jsonl': jsonl(WHOLE) },
      null,
    ],
    [
      'a torn result, beside another list that ends with the one before it',
      {
        'a.jsonl': results.slice(0, -30),
        'b.jsonl': jsonl([{ ...EXACT, invocation_id: 'earlier' }, EXACT]),
      },
      null,
    ],
    ['a torn result', { 'a.jsonl': results.slice(0, -30) }, null],
    [
      'the same, beside a whole copy',
      { 'a.jsonl': results.slice(0, -30), 'b.jsonl': results },
      200,
    ],
  ])('%s', async (_, files, total) => {
    expect((await auditFiles(files)).totals.total_tokens).toBe(total);
  });
});

describe("another harness's trace of the same work", () => {
  const [, rollout] = Object.entries(filesOf('fabric/codex-with-rollout')).find(([path]) =>
    path.includes('rollout-'),
  )!;
  const { id: thread, timestamp } = JSON.parse(rollout.toString().split('\n')[0]!).payload;
  const [INPUT, OUTPUT] = [39_293, 1385];
  const beside = (record: object, path = 'rollout.jsonl') =>
    auditFiles({ 'result.json': JSON.stringify(record), [path]: rollout }, { assume: ['all'] });

  test('yields to a result that accounts for as much', async () => {
    const usage = saved(INPUT, OUTPUT);
    const { runs } = await beside(result({ output: { thread_id: thread }, model_usage: usage }));
    expect(runs).toMatchObject([
      { harness: 'fabric', assumed: [], model_usage: { total_tokens: INPUT + OUTPUT } },
    ]);
    expect(runs[0]?.files).toHaveLength(2);
  });

  test("decides if it holds more, and is linked by the runtime's folder", async () => {
    const { runs } = await beside({ ...EXACT, status: 'failed' }, `${RUNTIME}/rollout.jsonl`);
    expect(runs).toMatchObject([
      { harness: 'codex', outcome: 'failed', model_usage: { total_tokens: INPUT + OUTPUT } },
    ]);
  });

  test('does not finish a killed run', async () => {
    const report = await beside(journal(...STARTED)[1]!, `${RUNTIME}/rollout.jsonl`);
    expect(report.runs).toHaveLength(1);
    expect(codesOf(report)).toContain('run_unfinished');
  });

  test("does not make up for what the harness's own counter shows", async () => {
    const output = { session_id: thread, model_usage: { m: { outputTokens: OUTPUT + 1 } } };
    const report = await beside(result({ output, usage: { output_tokens: 5 } }));
    expect(codesOf(report)).toEqual(['calls_unrecorded']);
  });

  test('is a gap if nothing links it, but only if it could be the same work', async () => {
    const during = (harness: string, start: number) => ({
      ...EXACT,
      harness,
      invocation_id: `invocation-${start}-7-2`,
      events: [{ timestamp_millis: start + 60_000 }],
    });
    const start = Date.parse(timestamp);
    const overlapping = await beside(during('nvidia.fabric.codex', start));
    expect(codesOf(overlapping)).toEqual(['calls_may_overlap']);
    for (const apart of [during('nvidia.fabric.codex', START), during('acme.agent', start)]) {
      expect((await beside(apart)).totals.total_tokens).toBe(INPUT + OUTPUT + 100);
    }
  });
});

test('a cost too large for arithmetic is no estimate', async () => {
  const usage = { output_tokens: 5, cost_usd: 1e308 };
  const record = { runtime_id: 'r', invocation_id: 'i', status: 'succeeded', usage };
  const { runs } = await auditFiles({ 'result.json': JSON.stringify(record) });
  expect(runs[0].model_usage.observed.output_tokens).toBe(5);
  expect(runs[0].model_usage.cost.harness_estimates).toBeUndefined();
});

test("a result's flat usage spans its invocation", async () => {
  const record = result({
    usage: { output_tokens: 5 },
    events: [{ timestamp_millis: START + 900 }],
  });
  const runs = [...(await readAudit({ paths: [scratch({ 'a.jsonl': jsonl([record]) })] })).runs];
  expect(runs[0]?.evidence.entries).toMatchObject([
    { interval: { from: START, until: START + 900 } },
  ]);
});
