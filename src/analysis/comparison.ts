/** The verdict on one candidate against the baseline. */
import { sortedUnique, sumBy } from '../collections.js';
import { endsOfRuns, isAccepted, isExact, METRIC_FIELDS, type Metric, type Side } from './arm.js';
import {
  pairedInterval,
  ratioOf,
  unpairedInterval,
  type Cluster,
  type Interval,
  type Pair,
} from './bootstrap.js';
import {
  factorsOf,
  meansOf,
  taskChangesOf,
  withUsage,
  type Factors,
  type Means,
  type TaskChange,
} from './difference.js';
import { readingOf, worstOf, type Reading } from './figure.js';
import {
  likeForLikeRatio,
  pairByTask,
  taskOf,
  type Pairing,
  type TaskOverlap,
  type TwoArms,
} from './pairing.js';
import type { RunReport } from './report-schema.js';
import { endsOf, signOfExcess, type Ends } from './tolerance.js';

export type Verdict = 'lower' | 'higher' | 'equal' | 'inconclusive' | 'unknown';

interface Decision {
  verdict: Verdict;
  /** The candidate's mean per run over the baseline's. Null if not exact, or for a rise from zero. */
  ratio: number | null;
  /** A 95% interval for the ratio. Null unless both arms have several runs. */
  interval: (Interval & { paired: boolean }) | null;
  /** The ratio on shared tasks, each counted once. Null unless the arms' mix of tasks differs. */
  like_for_like_ratio: number | null;
  /** False if there is a limit, and the rise is not shown to be within it. */
  passed: boolean;
}

export interface Comparison extends Decision {
  baseline: string;
  candidate: string;
  metric: Metric;
  /** True if the arms are not exact, and were judged at both ends of their ranges. */
  tolerated: boolean;
  /** Where there is no exact ratio: the ratio of what was seen, which decides nothing. */
  observed: { ratio: number | null; state: Reading['state'] } | null;
  /** Beside `observed`: what the arms' floors and allowances let the ratio be. */
  ratio_range: Interval | null;
  /** What `observed`, `ratio_range` and the next three leave out, because a run shows no usage. */
  left_out: { tasks: string[]; runs: string[] };
  factors: Factors | null;
  observed_means: Record<keyof Pair, Means>;
  observed_task_changes: TaskChange[];
  /** Null if no run states a task. */
  tasks: TaskOverlap | null;
  /** How many runs are in both arms. They count in each. */
  runs_in_both: number;
}

export interface Terms {
  metric: Metric;
  maxIncreasePercent?: number;
  toleratePercent?: number;
  /** True if some incomplete run could belong to any arm. */
  hasMisplacedRuns: boolean;
}

export function compareSides(baseline: Side, candidate: Side, terms: Terms): Comparison {
  const { metric } = terms;
  const arms = { baseline: baseline.runs, candidate: candidate.runs };
  const isKnown = isDecidable(baseline, candidate, { ...terms, toleratePercent: undefined });
  const isComparable = metric === 'tokens' || !differInPriceList([baseline, candidate]);
  const seen = withUsage(arms, metric);
  const means = { baseline: meansOf(seen.baseline), candidate: meansOf(seen.candidate) };
  const hasSeenRatio = !isKnown && isComparable;
  const ids = new Set(baseline.runs.map(({ id }) => id));
  return {
    baseline: baseline.name,
    candidate: candidate.name,
    metric,
    ...decisionOn(baseline, candidate, terms),
    tolerated: !isKnown && isDecidable(baseline, candidate, terms),
    observed: hasSeenRatio ? observedRatio([baseline, candidate], means, terms) : null,
    ratio_range: hasSeenRatio && !terms.hasMisplacedRuns ? ratioRange(seen, metric) : null,
    left_out: leftOut(arms, seen),
    factors: isComparable ? factorsOf(means.baseline, means.candidate, metric) : null,
    observed_means: means,
    observed_task_changes: isComparable ? taskChangesOf(seen, metric) : [],
    tasks: pairByTask(arms, () => 0)?.overlap ?? null,
    runs_in_both: candidate.runs.filter(({ id }) => ids.has(id)).length,
  };
}

export function isDecidable(baseline: Side, candidate: Side, terms: Terms): boolean {
  return (
    !terms.hasMisplacedRuns &&
    isAccepted(baseline.runs, terms) &&
    isAccepted(candidate.runs, terms) &&
    !(terms.metric === 'cost' && differInPriceList([baseline, candidate]))
  );
}

export function differInPriceList(sides: readonly Side[]): boolean {
  const lists = sides.flatMap(({ runs }) => runs.map((run) => run.model_usage.cost.price_list));
  return new Set(lists).size > 1;
}

/**
 * Arms that are tolerated are judged twice: with the candidate at its floor and the baseline at
 * its floor plus allowance, and then the other way round. The true ratio lies between the two.
 */
export function decisionOn(baseline: Side, candidate: Side, terms: Terms): Decision {
  const unknown: Decision = {
    verdict: 'unknown',
    ratio: null,
    interval: null,
    like_for_like_ratio: null,
    passed: terms.maxIncreasePercent === undefined,
  };
  if (!isDecidable(baseline, candidate, terms)) return unknown;
  const arms = { baseline: baseline.runs, candidate: candidate.runs };
  const least = decideAt(arms, { baseline: 'high', candidate: 'low' }, terms);
  if (isExact([...baseline.runs, ...candidate.runs], terms.metric)) return least;
  const most = decideAt(arms, { baseline: 'low', candidate: 'high' }, terms);
  // A limit can hold at both ends even where the direction does not, as when nothing has changed.
  const passed = least.passed && most.passed;
  if (least.verdict !== most.verdict) return { ...unknown, passed };
  const interval = least.interval && { ...least.interval, high: most.interval?.high ?? null };
  return { ...unknown, verdict: least.verdict, interval, passed };
}

function decideAt(arms: TwoArms, ends: Record<keyof Pair, keyof Ends>, terms: Terms): Decision {
  const { metric, maxIncreasePercent: limit } = terms;
  const valueOf = (run: RunReport, side: keyof Pair): number =>
    endsOf(run.model_usage, METRIC_FIELDS[metric])[ends[side]];
  const before = arms.baseline.map((run) => valueOf(run, 'baseline'));
  const after = arms.candidate.map((run) => valueOf(run, 'candidate'));
  const pairing = pairByTask(arms, valueOf);
  const [from, to] = [clusterOf(before), clusterOf(after)];
  const ratio = ratioOf(to.sum * from.runs, from.sum * to.runs);
  const interval = from.sum > 0 ? intervalFor(before, after, pairing, ratio) : null;
  const likeForLike = pairing && likeForLikeRatio(pairing);
  const excess = (percent: number): number =>
    signOfExcess(BigInt(to.sum) * BigInt(from.runs), BigInt(from.sum) * BigInt(to.runs), percent);
  const isWithin = (percent: number): boolean =>
    excess(percent) <= 0 && (likeForLike ?? 0) <= (100 + percent) / 100;
  return {
    verdict: verdictOf(excess(0), interval, likeForLike),
    ratio: finite(ratio),
    interval,
    like_for_like_ratio: finite(likeForLike),
    passed: limit === undefined || isWithin(limit),
  };
}

function verdictOf(direction: number, interval: Interval | null, likeForLike?: number): Verdict {
  // An arm must not win by having skipped the expensive tasks.
  if (likeForLike !== undefined && Math.sign(likeForLike - 1) !== direction) return 'inconclusive';
  if (direction === 0) return 'equal';
  if (direction > 0) return !interval || interval.low > 1 ? 'higher' : 'inconclusive';
  return !interval || (interval.high ?? Infinity) < 1 ? 'lower' : 'inconclusive';
}

function intervalFor(
  before: readonly number[],
  after: readonly number[],
  pairing: Pairing | undefined,
  ratio: number,
): Comparison['interval'] {
  if (before.length < 2 || after.length < 2) return null;
  return pairing?.isWhole && pairing.overlap.shared > 1
    ? { ...pairedInterval(pairing.pairs, ratio), paired: true }
    : { ...unpairedInterval(before, after, ratio), paired: false };
}

function observedRatio(
  sides: readonly Side[],
  means: Comparison['observed_means'],
  { metric, hasMisplacedRuns }: Terms,
): Comparison['observed'] {
  const key = metric === 'cost' ? 'cost_nano_usd' : 'tokens';
  const [from, to] = [means.baseline[key], means.candidate[key]];
  const worst = sides
    .map(({ sum }) => readingOf(sum.model_usage, METRIC_FIELDS[metric]).state)
    .reduce(worstOf);
  // Exact arms come here only if a run never worked, which leaves the comparison incomplete.
  const state = worst === 'unverified' && !hasMisplacedRuns ? worst : 'incomplete';
  return { ratio: from && to !== null ? to / from : null, state };
}

function ratioRange({ baseline, candidate }: TwoArms, metric: Metric): Interval | null {
  if (baseline.length === 0 || candidate.length === 0) return null;
  const [from, to] = [endsOfRuns(baseline, metric), endsOfRuns(candidate, metric)];
  const ratio = (after: number, before: number): number | null =>
    finite(ratioOf(after * baseline.length, before * candidate.length));
  return { low: ratio(to.low, from.high) ?? 0, high: ratio(to.high, from.low) };
}

function leftOut(all: TwoArms, seen: TwoArms): Comparison['left_out'] {
  const kept = new Set([...seen.baseline, ...seen.candidate]);
  const keptTasks = new Set([...kept].map(taskOf));
  const runs = [...all.baseline, ...all.candidate].filter((run) => !kept.has(run));
  return {
    tasks: sortedUnique(runs.flatMap((run) => taskOf(run) ?? [])).filter(
      (it) => !keptTasks.has(it),
    ),
    runs: runs.map(({ id }) => id),
  };
}

function clusterOf(values: readonly number[]): Cluster {
  return { sum: sumBy(values, (value) => value), runs: values.length };
}

function finite(ratio: number | undefined): number | null {
  return ratio === undefined || ratio === Infinity ? null : ratio;
}
