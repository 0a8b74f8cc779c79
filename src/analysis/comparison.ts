/** The verdict on one candidate against the baseline, and where their difference comes from. */
import { rankedBy, sumBy } from '../collections.js';
import {
  endsOfRuns,
  isAccepted,
  meanSeen,
  meansOf,
  METRIC_FIELDS,
  metricOf,
  neverWorked,
} from './arm.js';
import type { Means, Metric, Rules, Runs, Side } from './arm.js';
import { pairedInterval, ratioOf, unpairedInterval } from './bootstrap.js';
import type { Interval, Pair } from './bootstrap.js';
import { quotient, readingOf, signOfExcess, worstOf, type Ends, type Reading } from './figure.js';
import type { RunReport } from './report-schema.js';
import { byTask, taskOf, tasksOf } from './tasks.js';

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

/** Each is the candidate's over the baseline's, and their product is the ratio of the means. */
export interface Factors {
  calls: number;
  tokens_per_call: number;
  /** 1 if the metric is tokens, in which price plays no part. */
  price_per_token: number;
}

/** The metric as it was seen, as a mean per run of one task. */
interface TaskChange {
  task: string;
  baseline: number;
  candidate: number;
}

interface TaskOverlap {
  shared: number;
  only_in_baseline: string[];
  only_in_candidate: string[];
}

export interface Terms extends Rules {
  maxIncreasePercent?: number;
  /** How many incomplete runs could belong to any arm. */
  strayRuns: number;
}

type TwoArms = [baseline: Runs, candidate: Runs];

export function compareSides(baseline: Side, candidate: Side, terms: Terms): Comparison {
  const { metric, strayRuns } = terms;
  const arms: TwoArms = [baseline.runs, candidate.runs];
  const isKnown = isDecidable(arms, { ...terms, toleratePercent: undefined });
  const isComparable = metric === 'tokens' || !differInPriceList(arms);
  const seen = withUsage(arms, metric);
  const means = { baseline: meansOf(seen[0]), candidate: meansOf(seen[1]) };
  const hasSeenRatio = !isKnown && isComparable;
  const stateOf = ({ totals }: Side): Reading['state'] =>
    readingOf(totals, METRIC_FIELDS[metric]).state;
  // Exact arms have no known ratio only if a run never worked, which leaves them incomplete.
  const isUnverified =
    worstOf(stateOf(baseline), stateOf(candidate)) === 'unverified' && !strayRuns;
  const ratio = quotient(meanSeen(seen[1], metric), meanSeen(seen[0], metric));
  const ids = new Set(baseline.runs.map(({ id }) => id));
  return {
    baseline: baseline.name,
    candidate: candidate.name,
    metric,
    ...decisionOn(arms, terms),
    tolerated: !isKnown && isDecidable(arms, terms),
    observed: hasSeenRatio ? { ratio, state: isUnverified ? 'unverified' : 'incomplete' } : null,
    ratio_range: hasSeenRatio && !strayRuns ? ratioRange(seen, metric) : null,
    left_out: leftOut(arms.flat(), seen.flat()),
    factors: isComparable ? factorsOf(means.baseline, means.candidate, metric) : null,
    observed_means: means,
    observed_task_changes: isComparable ? taskChangesOf(seen, metric) : [],
    tasks: overlapOf(arms),
    runs_in_both: candidate.runs.filter(({ id }) => ids.has(id)).length,
  };
}

export function isDecidable(arms: TwoArms, terms: Terms): boolean {
  const isComparable = terms.metric === 'tokens' || !differInPriceList(arms);
  return isComparable && !terms.strayRuns && arms.every((runs) => isAccepted(runs, terms));
}

export function differInPriceList(arms: readonly Runs[]): boolean {
  return new Set(arms.flat().map((run) => run.model_usage.cost.price_list)).size > 1;
}

/**
 * Arms that are tolerated are judged twice: with the candidate at its floor and the baseline at
 * its floor plus allowance, and then the other way round. The true ratio lies between the two.
 */
export function decisionOn(arms: TwoArms, terms: Terms): Decision {
  const unknown: Decision = {
    verdict: 'unknown',
    ratio: null,
    interval: null,
    like_for_like_ratio: null,
    passed: terms.maxIncreasePercent === undefined,
  };
  if (!isDecidable(arms, terms)) return unknown;
  const least = decideAt(arms, ['high', 'low'], terms);
  if (isAccepted(arms.flat(), { metric: terms.metric })) return least;
  const most = decideAt(arms, ['low', 'high'], terms);
  // A limit can hold at both ends even where the direction does not, as when nothing has changed.
  const passed = least.passed && most.passed;
  if (least.verdict !== most.verdict) return { ...unknown, passed };
  const interval = least.interval && { ...least.interval, high: most.interval?.high ?? null };
  return { ...unknown, verdict: least.verdict, interval, passed };
}

/** `ends` says at which end of its range to take each arm. */
function decideAt(arms: TwoArms, ends: [keyof Ends, keyof Ends], terms: Terms): Decision {
  const { metric, maxIncreasePercent: limit } = terms;
  const pairOf = ([baseline = [], candidate = []]: readonly Runs[]): Pair => ({
    baseline: { sum: endsOfRuns(baseline, metric)[ends[0]], runs: baseline.length },
    candidate: { sum: endsOfRuns(candidate, metric)[ends[1]], runs: candidate.length },
  });
  const { baseline: from, candidate: to } = pairOf(arms);
  const ratio = ratioOf(to.sum * from.runs, from.sum * to.runs);
  const pairs = byTask(arms).map(([, own]) => pairOf(own));
  const isPaired =
    pairs.filter(isShared).length > 1 && arms.flat().every((run) => taskOf(run) !== undefined);
  const valuesOf = (arm: 0 | 1): number[] =>
    arms[arm].map((run) => endsOfRuns([run], metric)[ends[arm]]);
  const resampled = (): Interval =>
    isPaired ? pairedInterval(pairs, ratio) : unpairedInterval(valuesOf(0), valuesOf(1), ratio);
  const canResample = from.sum > 0 && from.runs > 1 && to.runs > 1;
  const interval = canResample ? { ...resampled(), paired: isPaired } : null;
  const likeForLike = likeForLikeRatio(pairs);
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

/**
 * The ratio on the tasks that both arms have, each counted once. Undefined where the arms have the
 * same mix of tasks, since their means are then like for like already.
 */
function likeForLikeRatio(pairs: readonly Pair[]): number | undefined {
  const shared = pairs.filter(isShared);
  const [first] = shared;
  const isInProportion = ({ baseline, candidate }: Pair): boolean =>
    !first || baseline.runs * first.candidate.runs === candidate.runs * first.baseline.runs;
  if (pairs.every(isInProportion)) return undefined;
  const sumOfMeans = (side: keyof Pair): number =>
    sumBy(shared, (pair) => pair[side].sum / pair[side].runs);
  return ratioOf(sumOfMeans('candidate'), sumOfMeans('baseline'));
}

function isShared({ baseline, candidate }: Pair): boolean {
  return baseline.runs > 0 && candidate.runs > 0;
}

function overlapOf(arms: TwoArms): TaskOverlap | null {
  const tasks = byTask(arms);
  if (tasks.length === 0) return null;
  const lackedBy = (arm: 0 | 1): string[] =>
    tasks.flatMap(([task, own]) => (own[arm]?.length ? [] : task));
  const shared = tasks.length - lackedBy(0).length - lackedBy(1).length;
  return { shared, only_in_baseline: lackedBy(1), only_in_candidate: lackedBy(0) };
}

/**
 * Sets aside each run that shows nothing of the metric, since as a zero it would make its arm look
 * cheap. The other runs of its task go too, in both arms, so that the mix of tasks stays alike;
 * but if no other task is left, only the run itself goes.
 */
function withUsage(arms: TwoArms, metric: Metric): TwoArms {
  const isBlank = (run: RunReport): boolean =>
    neverWorked(run) || metricOf(run, metric).observed === null;
  const tasks = new Set<string | undefined>(tasksOf(arms.flat().filter(isBlank)));
  const without = (isOut: typeof isBlank): TwoArms => [
    arms[0].filter((run) => !isOut(run)),
    arms[1].filter((run) => !isOut(run)),
  ];
  const rest = without((run) => isBlank(run) || tasks.has(taskOf(run)));
  return rest.every((runs) => runs.length > 0) ? rest : without(isBlank);
}

function leftOut(all: Runs, seen: Runs): Comparison['left_out'] {
  const [kept, keptTasks] = [new Set(seen), new Set(tasksOf(seen))];
  const runs = all.filter((run) => !kept.has(run));
  const tasks = tasksOf(runs).filter((task) => !keptTasks.has(task));
  return { tasks, runs: runs.map(({ id }) => id) };
}

function ratioRange([baseline, candidate]: TwoArms, metric: Metric): Interval | null {
  if (baseline.length === 0 || candidate.length === 0) return null;
  const [from, to] = [endsOfRuns(baseline, metric), endsOfRuns(candidate, metric)];
  const ratio = (after: number, before: number): number | null =>
    finite(ratioOf(after * baseline.length, before * candidate.length));
  return { low: ratio(to.low, from.high) ?? 0, high: ratio(to.high, from.low) };
}

/** Null if a count is unknown, or zero so that nothing can be divided by it. */
function factorsOf(from: Means, to: Means, metric: Metric): Factors | null {
  const [calls, tokens, cost] = (['calls', 'tokens', 'cost_nano_usd'] as const).map((name) =>
    from[name] && to[name] ? ratioOf(to[name], from[name]) : undefined,
  );
  const whole = metric === 'cost' ? cost : tokens;
  if (!calls || !tokens || !whole) return null;
  return { calls, tokens_per_call: tokens / calls, price_per_token: whole / tokens };
}

/** The tasks that both arms ran, with the largest change first. */
function taskChangesOf(arms: TwoArms, metric: Metric): TaskChange[] {
  const changes = byTask(arms).flatMap(([task, own]) => {
    const [baseline, candidate] = own.map((runs) => meanSeen(runs, metric));
    return baseline == null || candidate == null ? [] : { task, baseline, candidate };
  });
  return rankedBy(changes, ({ baseline, candidate }) => [Math.abs(candidate - baseline)]);
}

function finite(ratio: number | undefined): number | null {
  return ratio === undefined || ratio === Infinity ? null : ratio;
}
