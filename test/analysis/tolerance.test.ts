/** Decisions on figures that are not exact. Ranges are set by hand, so no calibration matters. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { RunEvidence } from '../../src/accounting/evidence.js';
import { leastTolerance } from '../../src/analysis/figure.js';
import { check, compare, type CompareOptions, type ModelUsage } from '../../src/index.js';
import { KILLED, PREWARM, reportOf, run } from '../support/reports.js';

const NANO_USD_PER_TOKEN = 1250;

/** A run's floor in tokens, and its allowance: 0 makes it exact, and null unsized. */
type Ranged = [floor: number, allowance: number | null, more?: Partial<RunEvidence>];

function setRange(usage: ModelUsage, at_least: number, allowance: number | null) {
  if (allowance === 0) return;
  const cost = {
    at_least: at_least * NANO_USD_PER_TOKEN,
    allowance: allowance && allowance * NANO_USD_PER_TOKEN,
  };
  usage.range = {
    input_tokens: { at_least, allowance },
    output_tokens: { at_least: 0, allowance: 1 },
    total_tokens: { at_least, allowance },
    estimated_cost_nano_usd: cost,
  };
}

function ranged(...runs: Ranged[]) {
  const report = reportOf(
    runs.map(([floor, allowance, more], index) =>
      run(floor, { id: `r${index}`, gaps: allowance === 0 ? [] : [KILLED], ...more }),
    ),
  );
  for (const { id, model_usage } of report.runs) {
    const [floor, allowance] = runs[Number(id.slice(1))];
    setRange(model_usage, floor, allowance);
  }
  const sum = (at: 0 | 1) => runs.reduce((total, it) => total + (it[at] ?? NaN), 0);
  setRange(report.totals, sum(0), Number.isNaN(sum(1)) ? null : sum(1));
  return report;
}

const anyRanged = fc.record({
  floor: fc.integer({ min: 1, max: 2000 }),
  allowance: fc.oneof(fc.constant(0), fc.integer({ min: 1, max: 150 })),
  share: fc.oneof(fc.constantFrom(0, 1), fc.double({ min: 0, max: 1, noNaN: true })),
  task: fc.constantFrom('p', 'q', 'r'),
});
/** Runs as a report gives them, and the same runs with some true values within their ranges. */
const anyArm = fc.array(anyRanged, { minLength: 1, maxLength: 4 }).map((runs) => ({
  report: ranged(
    ...runs.map((it): Ranged => [it.floor, it.allowance, { labels: { task: it.task } }]),
  ),
  truth: reportOf(
    runs.map((it) =>
      run(it.floor + Math.round(it.share * it.allowance), { labels: { task: it.task } }),
    ),
  ),
}));

describe('check', () => {
  test.each([
    [{ maxTokens: 999 }, false, 'over'],
    [{ maxTokens: 999, toleratePercent: 50 }, false, 'over'],
    [{ maxTokens: 1000 }, false, 'unknown'],
    [{ maxTokens: 1019, toleratePercent: 2 }, false, 'unknown'],
    [{ maxTokens: 1020, toleratePercent: 2 }, true, 'within'],
    [{ maxTokens: 1020, toleratePercent: 1.999999 }, false, 'unknown'],
    [{ maxCostNanoUsd: 1_249_999 }, false, 'over'],
    [{ maxCostNanoUsd: 1_275_000, toleratePercent: 2 }, true, 'within'],
    [{ maxRunTokens: 599 }, false, 'over'],
    [{ maxRunTokens: 619, toleratePercent: 2 }, false, 'unknown'],
    [{ maxRunTokens: 620, toleratePercent: 2 }, true, 'within'],
    [{ maxRunTokens: 620 }, false, 'unknown'],
    [{ maxRunCostNanoUsd: 749_999 }, false, 'over'],
    [{ maxRunCostNanoUsd: 775_000, toleratePercent: 2 }, true, 'within'],
  ])('400 tokens and 600 to 620 under %o', (rules, passed, status) => {
    expect(check(ranged([400, 0], [600, 20]), rules)).toMatchObject({
      passed,
      limits: [{ status }],
    });
  });

  test('a tolerated total stays null, and no run fails', () => {
    expect(check(ranged([1000, 10]), { toleratePercent: 1 })).toMatchObject({
      passed: true,
      tolerated: ['input_tokens', 'output_tokens'],
      totals: { total_tokens: null },
      failed_runs: [],
    });
  });

  test('a field that is asked for by name is tolerated on its own share', () => {
    const passes = (field) =>
      check(ranged([1000, 10]), { require: [field], toleratePercent: 1 }).passed;
    expect(['input_tokens', 'output_tokens', 'requests'].map(passes)).toEqual([true, false, false]);
  });

  test('no tolerance accepts a run with no size, and that run alone is blamed', () => {
    const result = check(ranged([1e6, 1], [5, null]), { toleratePercent: 1e6 });
    expect(result).toMatchObject({ passed: false, unsized_runs: 1, would_pass: [] });
    expect(result.failed_runs.map(({ id }) => id)).toEqual(['r1']);
  });

  test('names the runs that are over a limit on each, largest first', () => {
    const result = check(ranged([300, 0], [100, 0], [500, 0], [99, 2]), { maxRunTokens: 100 });
    expect(result.limits[0].runs_in_doubt).toBe(1);
    expect(result.limits[0]).toMatchObject({ known: 500, runs_over: [{ id: 'r2' }, { id: 'r0' }] });
    expect(result.passed_runs).toMatchObject([{ id: 'r1' }]);
  });

  test('offers only what would pass', () => {
    const report = ranged([1000, 31, { gaps: [PREWARM] }]);
    const ways = (maxTokens: number) => check(report, { maxTokens }).would_pass;
    expect(ways(1031)).toEqual([{ tolerate_percent: 3.1 }, { assume: ['codex_prewarm'] }]);
    expect(ways(1030)).toEqual([{ assume: ['codex_prewarm'] }]);
    expect(ways(999)).toEqual([]);
  });

  test('offers both options where only a blind spot has no size', () => {
    const runs = [
      run(1000, { gaps: [{ ...PREWARM, hides: 'anything' }] }),
      run(1000, { gaps: [{ ...KILLED, hides: 'request' }] }),
    ];
    const [way] = check(reportOf(runs)).would_pass;
    expect(way.assume).toEqual(['codex_prewarm']);
    const rules = { toleratePercent: way.tolerate_percent };
    expect(check(reportOf(runs, { assume: way.assume }), rules).passed).toBe(true);
  });

  test('a pass, an "over" and an offered tolerance hold for any true values', () => {
    const anyLimits = fc.record(
      { maxTokens: fc.nat(6000), maxRunTokens: fc.nat(2500) },
      { requiredKeys: [] },
    );
    const holds = fc.property(anyArm, anyLimits, fc.nat(20), (arm, limits, toleratePercent) => {
      const result = check(arm.report, { ...limits, toleratePercent });
      const truly = check(arm.truth, limits);
      result.limits.forEach(({ status }, index) => {
        expect([truly.limits[index].status, 'unknown']).toContain(status);
      });
      expect(truly.passed || !result.passed).toBe(true);
      for (const way of result.would_pass) {
        const rules = { ...limits, toleratePercent: way.tolerate_percent };
        expect(check(arm.report, rules).passed).toBe(true);
      }
    });
    fc.assert(holds, { seed: 16 });
  });

  test('refuses a limit that is no amount', () => {
    expect(() => check(ranged([1, 0]), { toleratePercent: NaN })).toThrow('toleratePercent takes');
  });
});

test.each([
  [1000, 1020, 2],
  [1000, 1021, 2.1],
  [3000, 3001, 0.04],
  [1000, 1391, 40],
  [10, 500, 4900],
  [0, 5, null],
  [5, Infinity, null],
])('%i to %d needs a tolerance of %s', (low, high, percent) => {
  expect(leastTolerance([{ low, high }])).toBe(percent);
});

describe('compare', () => {
  const versus = (a: Ranged[], b: Ranged[], options?: CompareOptions) =>
    compare(
      [
        { name: 'a', report: ranged(...a) },
        { name: 'b', report: ranged(...b) },
      ],
      options,
    );
  const on = (task: string) => ({ labels: { task } });

  test('with no tolerance the verdict is unknown, beside the range and the way to one', () => {
    expect(versus([[1000, 250]], [[2000, 100]])).toMatchObject({
      comparisons: [{ verdict: 'unknown', ratio: null, ratio_range: { low: 1.6, high: 2.1 } }],
      tolerate_would_decide: 25,
    });
  });

  test.each([
    [[1000, 100], [1101, 0], 10, 'higher'],
    [[1000, 100], [1100, 0], 10, 'unknown'],
    [[1000, 100], [2000, 0], 9.9, 'unknown'],
    [[1000, 0], [900, 99], 11, 'lower'],
    [[1000, 0], [900, 100], 12, 'unknown'],
    [[1000, 0], [9000, null], 1000, 'unknown'],
  ])('%j against %j, tolerating %d, is %s', (a, b, toleratePercent, verdict) => {
    expect(versus([a], [b], { toleratePercent }).comparisons).toMatchObject([
      { verdict, ratio: null },
    ]);
  });

  test('a limit on the rise is held against the worst end', () => {
    const passes = (maxIncreasePercent: number) =>
      versus([[1000, 50]], [[1000, 50]], { toleratePercent: 5, maxIncreasePercent }).passed;
    expect([passes(5), passes(4.9)]).toEqual([true, false]);
  });

  test('a tolerated verdict, pass and range hold for any true values', () => {
    const verdicts = new Set<string>();
    const holds = fc.property(anyArm, anyArm, fc.nat(100), (a, b, maxIncreasePercent) => {
      const of = (key: 'report' | 'truth') =>
        compare(
          [
            { name: 'a', report: a[key] },
            { name: 'b', report: b[key] },
          ],
          {
            toleratePercent: 30,
            maxIncreasePercent,
          },
        ).comparisons[0];
      const [judged, truly] = [of('report'), of('truth')];
      const direction = { lower: -1, equal: 0, higher: 1 }[judged.verdict];
      for (const ratio of [truly.ratio, truly.like_for_like_ratio ?? truly.ratio]) {
        expect(Math.sign(ratio - 1)).toBe(direction ?? Math.sign(ratio - 1));
      }
      expect(truly.passed || !judged.passed).toBe(true);
      expect(truly.ratio).toBeGreaterThanOrEqual(judged.ratio_range?.low ?? 0);
      expect(truly.ratio).toBeLessThanOrEqual(judged.ratio_range?.high ?? Infinity);
      if (judged.tolerated) verdicts.add(judged.verdict);
    });
    fc.assert(holds, { seed: 16, numRuns: 150 });
    expect([...verdicts].sort()).toEqual(['higher', 'inconclusive', 'lower', 'unknown']);
  });

  describe('complete pairs', () => {
    const a: Ranged[] = [
      [100, 0, on('p')],
      [900, 90, on('q')],
      [50, 0, on('r')],
    ];
    const b: Ranged[] = [
      [150, 0, on('p')],
      [450, 0, on('q')],
    ];

    test('drop each task that an arm lacks or leaves unknown, and say why', () => {
      expect(versus(a, b).complete_pairs_would_decide).toBe(true);
      expect(versus(a, b, { completePairs: true, metric: 'tokens' })).toMatchObject({
        comparisons: [{ verdict: 'higher', ratio: 1.5 }],
        arms: [{ runs: 1, tokens: { known: 100 } }, { runs: 1 }],
        dropped_tasks: [
          {
            task: 'q',
            causes: [{ arm: 'a', reason: 'not_exact', runs: ['r1'], codes: ['killed'] }],
            observed: [{ per_run: 900 }, { per_run: 450 }],
            tolerate_would_keep: 10,
          },
          { task: 'r', causes: [{ arm: 'b', reason: 'not_run' }], tolerate_would_keep: null },
        ],
      });
    });

    test('keep the note that says why a dropped task broke', () => {
      const broken: Ranged = [0, null, { labels: { task: 'q', note: 'out of quota' } }];
      const { notes } = versus([a[0], broken], b, { completePairs: true });
      expect(notes).toEqual([{ run: 'r1', note: 'out of quota' }]);
    });

    test('keep a task that is tolerated', () => {
      const { dropped_tasks } = versus(a, b, { completePairs: true, toleratePercent: 10 });
      expect(dropped_tasks).toMatchObject([{ task: 'r' }]);
    });

    test('are refused, with the cause, if there are none', () => {
      const options = { completePairs: true };
      expect(() => versus([a[1]], [b[1]], options)).toThrow('q in a (killed); --tolerate 10%');
      expect(() => versus([[1, 0]], [[1, 0]], options)).toThrow('none of these states one');
    });
  });
});
