import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ONLY } from '../../src/accounting/measures.js';
import { check, exitStatus } from '../../src/index.js';
import { CHECK } from '../../src/render/formats.js';
import { styleFor } from '../../src/render/terminal.js';
import { anyRuns } from '../support/evidence.js';
import { auditFiles } from '../support/fixtures.js';
import { KILLED, onOldPrices, PREWARM, reportOf, run } from '../support/reports.js';

test('passes when every run is known', () => {
  const result = check(reportOf([run(10), run(0)]));
  expect(result).toMatchObject({ passed: true, unknown: [], failed_runs: [], gaps: [] });
  expect(exitStatus(result)).toBe(0);
});

test('names each unknown run with its reason and place', () => {
  const result = check(reportOf([run(10), run(5, { id: 'dead', gaps: [KILLED] })]));
  expect(exitStatus(result)).toBe(1);
  expect(result.failed_runs).toMatchObject([
    {
      id: 'dead',
      harness: 'test',
      state: 'incomplete',
      unknown: ['input_tokens', 'output_tokens'],
      findings: [
        { code: 'killed', reason: 'unfinished_work', kind: 'loss', file: 'trace.jsonl', line: 7 },
      ],
    },
  ]);
  expect(result.passed_runs).toHaveLength(1);
});

test('lists one run for each cause before the rest', () => {
  const runs = [PREWARM, KILLED, KILLED].map((gap, id) => run(1, { id: `${id}`, gaps: [gap] }));
  expect(check(reportOf(runs)).failed_runs.map(({ id }) => id)).toEqual(['1', '0', '2']);
});

test('offers --assume only where that is enough', () => {
  const blind = run(10, { gaps: [PREWARM] });
  expect(check(reportOf([blind]))).toMatchObject({ passed: false, assume: ['codex_prewarm'] });
  expect(check(reportOf([blind, run(1, { gaps: [KILLED] })])).assume).toEqual([]);
  expect(check(reportOf([blind], { assume: ['codex_prewarm'] }))).toMatchObject({
    passed: true,
    assumed: ['codex_prewarm'],
  });
});

test.each([
  [{ maxTokens: 300 }, 'within'],
  [{ maxTokens: 299 }, 'over'],
  [{ maxTokens: 0 }, 'over'],
  [{ maxCostNanoUsd: 375_000 }, 'within'],
  [{ maxCostNanoUsd: 374_999 }, 'over'],
])('%o is an inclusive limit on the sum', (rules, status) => {
  expect(check(reportOf([run(100), run(200)], { by: 'run' }), rules)).toMatchObject({
    passed: status === 'within',
    limits: [{ status }],
  });
});

test('an unknown value passes no limit, whatever is required', () => {
  const report = reportOf([run(1, { gaps: [KILLED] })]);
  expect(check(report, { require: [], maxTokens: 1e9, maxCostNanoUsd: 1e12 })).toMatchObject({
    passed: false,
    limits: [
      { status: 'unknown', known: null, observed: 1 },
      { status: 'unknown', known: null, observed: 1250 },
    ],
  });
});

test('`require` picks the fields', () => {
  const lacksOutput = reportOf([run(1, { gaps: [{ ...KILLED, measures: ONLY.output_tokens }] })]);
  expect(check(lacksOutput, { require: ['input_tokens'] }).passed).toBe(true);
  expect(check(lacksOutput, { require: ['total_tokens'] }).passed).toBe(false);

  const unpriced = reportOf([run(1, { model: 'in-house' })]);
  expect(check(unpriced).passed).toBe(true);
  expect(check(unpriced, { require: ['estimated_cost'] }).gaps).toMatchObject([
    { code: 'model_not_in_catalog', runs: 1 },
  ]);
  expect(check(unpriced, { require: ['reported_cost'] }).gaps).toMatchObject([
    { code: 'cost_not_reported', runs: 1, summary: expect.stringContaining('did not state') },
  ]);
  expect(() => check(unpriced, { require: ['cost' as never] })).toThrow('"cost" is not a field');
});

test('runs on different price lists have no sum to pass a limit', async () => {
  const report = await auditFiles({
    'new.json': JSON.stringify(reportOf([run(1)])),
    'old.json': JSON.stringify(onOldPrices(reportOf([run(1)]))),
  });
  expect(check(report, { maxCostNanoUsd: 1e12 })).toMatchObject({
    passed: false,
    failed_runs: [],
    gaps: [{ code: 'price_lists_differ' }],
  });
});

test('passes exactly when all runs are exact, and explains each run that fails', () => {
  const holds = fc.property(anyRuns, (runs) => {
    const report = reportOf(runs);
    const { passed, failed_runs: failed } = check(report);
    expect(passed).toBe(report.runs.every(({ state }) => state === 'exact'));
    expect(failed.filter(({ findings }) => findings.length === 0)).toEqual([]);
  });
  fc.assert(holds, { seed: 5 });
});

test('says what a pass rests on: assumed runs, refused runs and skipped files', () => {
  const refused = run(0, { id: 'keyless', labels: { note: 'every request was refused' } });
  const report = reportOf([run(10, { gaps: [PREWARM] }), refused], { assume: ['codex_prewarm'] });
  const result = check({ ...report, skipped: ['notes.txt'] });
  const { text, markdown, github, junit } = CHECK;
  for (const render of [text, markdown, github, junit]) {
    expect([...render(result, styleFor(false))].join('')).toMatch(
      /known or assumed[^]*1 exact, 1 assumed[^]*keyless: every request was refused[^]*notes\.txt/,
    );
  }
});
