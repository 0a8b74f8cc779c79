import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { RunEvidence } from '../../src/accounting/evidence.js';
import { pairedInterval, unpairedInterval, type Interval } from '../../src/analysis/bootstrap.js';
import { compare, compareGroups, exitStatus, type CompareOptions } from '../../src/index.js';
import { call, evidence } from '../support/evidence.js';
import { auditFiles, auditFixture } from '../support/fixtures.js';
import { KILLED, onOldPrices, PREWARM, reportOf, run } from '../support/reports.js';

type Runs = (number | RunEvidence)[];
const arm = (name: string, runs: Runs) => ({
  name,
  report: reportOf(runs.map((it) => (typeof it === 'number' ? run(it) : it))),
});
const versus = (a: Runs, b: Runs, options?: CompareOptions) =>
  compare([arm('a', a), arm('b', b)], options);
const only = (a: Runs, b: Runs, options?: CompareOptions) => versus(a, b, options).comparisons[0];
const tasks = (sizes: Record<string, number>) =>
  Object.entries(sizes).map(([task, tokens]) => run(tokens, { labels: { task } }));

describe('verdicts', () => {
  test.each([
    [[200], [100], 'lower', 0.5],
    [[100], [150], 'higher', 1.5],
    [[100], [50, 150], 'equal', 1],
    [[100], [60, 60, 60], 'lower', 0.6],
    [[99, 100, 101], [199, 200, 201], 'higher', 2],
    [[199, 200, 201], [99, 100, 101], 'lower', 0.5],
    [[50, 100, 150], [60, 110, 160], 'inconclusive', 1.1],
    [[0], [0], 'equal', 1],
    [[0, 0], [5, 5], 'higher', null],
    [[5, 5], [0, 0], 'lower', 0],
  ])('%j against %j is %s', (a, b, verdict, ratio) => {
    for (const metric of ['cost', 'tokens'] as const) {
      expect(only(a, b, { metric })).toMatchObject({
        baseline: 'a',
        candidate: 'b',
        metric,
        verdict,
        ratio,
      });
    }
  });

  test('an arm with an unknown value neither wins nor loses', () => {
    const killed = run(10, { id: 'dead', gaps: [KILLED] });
    const result = versus([100], [90, killed]);
    expect(result.comparisons).toMatchObject([
      {
        verdict: 'unknown',
        ratio: null,
        interval: null,
        observed: { ratio: 0.5, state: 'incomplete' },
      },
    ]);
    expect(result).toMatchObject({ blamed_runs: [{ id: 'dead', arm: 'b' }], assume: [] });
    expect(exitStatus(result)).toBe(0);
    expect(only([killed], [100])).toMatchObject({ verdict: 'unknown', ratio: null });
  });

  test('one unknown arm leaves the other verdicts standing', () => {
    const result = compare([arm('a', [2]), arm('b', [run(1, { gaps: [PREWARM] })]), arm('c', [1])]);
    expect(result.comparisons.map(({ verdict }) => verdict)).toEqual(['unknown', 'lower']);
    expect(result).toMatchObject({ assume: ['codex_prewarm'], tokens_would_decide: false });
  });

  test('a model with no price leaves tokens to decide', () => {
    const b = [run(50, { model: 'in-house' })];
    expect(versus([100], b)).toMatchObject({
      comparisons: [{ verdict: 'unknown' }],
      tokens_would_decide: true,
    });
    expect(only([100], b, { metric: 'tokens' })?.verdict).toBe('lower');
  });

  test('estimates on different price lists are not compared, even as observed', () => {
    const arms = [{ name: 'old', report: onOldPrices(reportOf([run(100)])) }, arm('new', [50])];
    expect(compare(arms)).toMatchObject({
      same_price_list: false,
      comparisons: [{ verdict: 'unknown', ratio: null, observed: null }],
      gaps: [{ code: 'price_lists_differ' }],
      tokens_would_decide: true,
    });
    expect(compare(arms, { metric: 'tokens' }).comparisons[0]?.verdict).toBe('lower');
  });

  test('a run in two arms counts in each, and is pointed out', () => {
    const shared = run(100);
    expect(only([shared], [shared, 300])).toMatchObject({ ratio: 2, runs_in_both: 1 });
  });

  test('needs two arms with runs and names of their own', () => {
    const a = arm('a', [1]);
    expect(() => compare([a])).toThrow('needs two arms');
    expect(() => compare([a, a])).toThrow('same name');
    expect(() => compare([a, arm('b', [])])).toThrow('arm "b" has no runs');
    expect(() => compare([a, arm('b', [1])], { baseline: 'c' })).toThrow('not "c"');
  });
});

test.each([
  [[100], [110], 10, 0],
  [[100_000], [110_001], 10, 1],
  [[1000], [1001], 0.1, 0],
  [[100], [100], 0, 0],
  [[0], [1], 1000, 1],
  [[50, 100, 150], [70, 120, 170], 10, 1],
  [[100], [run(1, { gaps: [KILLED] })], 10, 1],
  [[run(900, { gaps: [PREWARM] })], [1], 10, 1],
])('a limit on the rise, case %#', (a, b, maxIncreasePercent, status) => {
  expect(exitStatus(versus(a, b, { maxIncreasePercent }))).toBe(status);
});

describe('tasks', () => {
  test('pairing finds a steady saving among tasks of very different size', () => {
    const [a, b] = [
      { p: 100, q: 1000, r: 10_000, s: 500 },
      { p: 80, q: 810, r: 7900, s: 400 },
    ];
    expect(only(tasks(a), tasks(b))).toMatchObject({
      verdict: 'lower',
      interval: { paired: true },
      like_for_like_ratio: null,
    });
    expect(only(Object.values(a), Object.values(b))).toMatchObject({
      verdict: 'inconclusive',
      interval: { paired: false },
    });
  });

  test('an arm does not win, or pass, by lacking the expensive task', () => {
    expect(
      only(tasks({ easy: 100, hard: 900 }), tasks({ easy: 150 }), { maxIncreasePercent: 10 }),
    ).toMatchObject({
      verdict: 'inconclusive',
      ratio: 0.3,
      like_for_like_ratio: 1.5,
      tasks: { shared: 1, only_in_baseline: ['hard'], only_in_candidate: [] },
      passed: false,
    });
  });

  test('the cost per solved task includes the runs that failed or have no reward', () => {
    const runs = [{ reward: 1 }, { reward: 0.5 }, { reward: 0 }, {}].map((labels) =>
      run(100, { labels: { task: 't', ...labels } as RunEvidence['labels'] }),
    );
    const [a, b] = versus(runs, [run(1, { labels: { reward: 0 } })]).arms;
    expect(a?.rewards).toMatchObject({
      attempts: 4,
      solved: 1,
      solve_rate: 0.25,
      cost_per_solved: { known: 500_000 },
    });
    expect(b?.rewards).toMatchObject({ solved: 0, cost_per_solved: null });
  });
});

describe('groups as arms', () => {
  const by = (agent: string, tokens: number) => run(tokens, { labels: { agent } });

  test('a Harbor job is compared by agent, on the tokens that its ledger has', async () => {
    const result = compareGroups(await auditFixture('harbor/two-agents'), 'agent', {
      metric: 'tokens',
    });
    const [claude, all] = [286_407 + 10_700, 436_824];
    expect(result.comparisons).toMatchObject([
      {
        baseline: 'claude-code',
        verdict: 'lower',
        ratio: (all - claude) / claude,
        tasks: { shared: 4 },
      },
    ]);
    expect(result.arms[0]?.cache_hit_rate.known).toBe(189_122 / 286_407);
  });

  test('the baseline is the first name, never the runs with none, unless one is chosen', () => {
    const report = reportOf([run(1), by('y', 1), by('x', 2)]);
    const names = (baseline?: string) =>
      compareGroups(report, 'agent', { baseline }).arms.map(({ name }) => name);
    expect(names()).toEqual(['x', 'y', '(unknown)']);
    expect(names('y')).toEqual(['y', 'x', '(unknown)']);
    expect(() => compareGroups(report, 'harness')).toThrow('gives only "test"');
  });

  test.each(['agent', 'model'] as const)(
    'a report that is grouped by %s already gives the same',
    (key) => {
      const calls = [call('o3', { input_tokens: 90 }), call('gpt-5', { input_tokens: 10 })];
      const runs = [by('x', 2), by('x', 5), evidence(calls, { labels: { agent: 'y' } })];
      expect(compareGroups(reportOf(runs, { by: key }), key)).toEqual(
        compareGroups(reportOf(runs), key),
      );
    },
  );

  test('two keys make an arm of each pair of values', () => {
    const mini = run(1, { model: 'gpt-5-mini', labels: { agent: 'x' } });
    const { arms } = compareGroups(reportOf([by('x', 2), by('y', 1), mini]), 'agent,model');
    expect(arms.map(({ name }) => name)).toEqual(['x,gpt-5', 'x,gpt-5-mini', 'y,gpt-5']);
  });

  test('a run that died before it named its agent could belong to any', () => {
    const report = reportOf([by('x', 2), by('y', 1), evidence([], { gaps: [KILLED] })]);
    expect(compareGroups(report, 'agent')).toMatchObject({
      stray_runs: 1,
      comparisons: [{ verdict: 'unknown' }, { verdict: 'unknown' }],
    });
  });

  test('by model, a run counts whole under its main model, which a killed run may not show', () => {
    const withHelper = evidence([
      call('o3', { input_tokens: 90 }),
      call('gpt-5-nano', { input_tokens: 10 }),
    ]);
    const verdicts = (...runs: RunEvidence[]) =>
      compareGroups(reportOf([run(50), withHelper, ...runs]), 'model', { metric: 'tokens' })
        .comparisons;
    expect(verdicts()).toMatchObject([{ baseline: 'gpt-5', candidate: 'o3', ratio: 2 }]);
    expect(verdicts(run(1, { model: 'gpt-5-nano', gaps: [KILLED] }))).toMatchObject([
      { verdict: 'unknown' },
      { verdict: 'unknown' },
    ]);
  });
});

describe('the interval', () => {
  test('does not depend on the order of the runs', () => {
    expect(only([5, 9, 7, 30], [8, 2, 6])?.interval).toEqual(
      only([30, 7, 5, 9], [6, 8, 2])?.interval,
    );
  });

  test('agrees with the normal approximation on a large sample', () => {
    const values = Array.from({ length: 400 }, (_, index) => (index % 2 ? 50 : 150));
    const { low, high } = unpairedInterval(values, values, 1);
    const halfWidth = (1.96 * Math.SQRT2 * 0.5) / Math.sqrt(400);
    expect(Math.log(low)).toBeCloseTo(-halfWidth, 2);
    expect(Math.log(high ?? NaN)).toBeCloseTo(halfWidth, 2);
  });

  test.each([2, 3, 10])('seldom tells apart two samples of %i from the same source', (size) => {
    const trials = 300;
    const draws = fc.sample(fc.noBias(fc.integer({ min: 100, max: 400 })), {
      numRuns: 2 * size * trials,
      seed: 5,
    });
    const excludesOne = ({ low, high }: Interval) => Number(low > 1 || (high ?? Infinity) < 1);
    const wrong = { unpaired: 0, paired: 0 };
    while (draws.length > 0) {
      const [a, b] = [draws.splice(0, size), draws.splice(0, size)];
      const ratio = b.reduce((x, y) => x + y) / a.reduce((x, y) => x + y);
      const pairs = a.map((sum, i) => ({
        baseline: { sum, runs: 1 },
        candidate: { sum: b[i] as number, runs: 1 },
      }));
      wrong.unpaired += excludesOne(unpairedInterval(a, b, ratio));
      wrong.paired += excludesOne(pairedInterval(pairs, ratio));
    }
    expect(Math.max(wrong.unpaired, wrong.paired) / trials).toBeLessThan(0.1);
  });
});

describe('a run that never worked', () => {
  const labels = { task: 'q' };
  const baseline = tasks({ p: 100, q: 900 });

  test.each([
    ['was killed', { gaps: [KILLED] }],
    ['was refused, and is exact', { outcome: 'failed' as const }],
    ['is a trial with no call', {}],
  ])('and %s does not make its arm look cheap', (_, more) => {
    const candidate = [...tasks({ p: 200 }), evidence([], { id: 'idle', labels, ...more })];
    const result = versus(baseline, candidate, { toleratePercent: 1000, maxIncreasePercent: 10 });
    expect(result).toMatchObject({
      passed: false,
      comparisons: [{ verdict: 'unknown', observed: { ratio: 2 }, left_out: { tasks: ['q'] } }],
      arms: [{}, { runs_never_worked: 1, tokens_per_run: { known: null, observed: 200 } }],
      blamed_runs: [{ id: 'idle', never_worked: true }],
    });
    expect(only(baseline, candidate, { completePairs: true })).toMatchObject({ ratio: 2 });
  });

  test('is left out alone where its task is the only one', () => {
    const candidate = [...tasks({ q: 450 }), evidence([], { labels, gaps: [KILLED] })];
    expect(only(tasks({ q: 900 }), candidate)?.observed?.ratio).toBe(0.5);
  });
});

describe('where a difference comes from', () => {
  const calls = (count: number, model: string, input_tokens: number) =>
    evidence(Array.from({ length: count }, () => call(model, { input_tokens })));

  // A token of input costs 1,250 nano-USD on gpt-5, and 250 on gpt-5-mini.
  test.each([
    ['cost', 0.2, 1.2],
    ['tokens', 1, 6],
  ] as const)('the factors of %s multiply to its ratio', (metric, price, ratio) => {
    const found = only([calls(2, 'gpt-5', 100)], [calls(6, 'gpt-5-mini', 200)], { metric });
    expect(found).toMatchObject({
      ratio,
      factors: { calls: 3, tokens_per_call: 2, price_per_token: expect.closeTo(price, 9) },
    });
    expect(found?.observed_means.candidate.cost_by_class_nano_usd?.fresh_input).toBe(300_000);
  });

  test('beside a summary, the calls are those that are shown, also once saved', async () => {
    const summed = calls(4, 'gpt-5', 100);
    summed.entries.push(call('gpt-5', { input_tokens: 400 }, { kind: 'remainder' }));
    const report = await auditFiles({ 'saved.json': JSON.stringify(reportOf([summed])) });
    const { comparisons } = compare([arm('a', [100]), { name: 'b', report }]);
    expect(comparisons[0].factors).toEqual({ calls: 4, tokens_per_call: 2, price_per_token: 1 });
  });

  test('tasks are ranked by how far they moved, up or down', () => {
    const [a, b] = [tasks({ p: 10, q: 500, r: 100, s: 1 }), tasks({ p: 50, q: 200, r: 200 })];
    expect(only(a, b, { metric: 'tokens' })?.observed_task_changes).toEqual([
      { task: 'q', baseline: 500, candidate: 200 },
      { task: 'r', baseline: 100, candidate: 200 },
      { task: 'p', baseline: 10, candidate: 50 },
    ]);
  });
});
