/** The verdict on one candidate against the baseline. */
import type { Side } from './arm.js';
import {
  pairedInterval,
  ratioOf,
  unpairedInterval,
  type Cluster,
  type Interval,
} from './bootstrap.js';
import { divided, readingOf, valuesOf, type Field, type Reading } from './figure.js';
import { likeForLikeRatio, pairByTask, type Pairing, type TaskOverlap } from './pairing.js';
import type { RunReport } from './report-schema.js';

export const METRIC_FIELDS = {
  cost: 'estimated_cost',
  tokens: 'total_tokens',
} as const satisfies Record<string, Field>;

export type Metric = keyof typeof METRIC_FIELDS;
export type Verdict = 'lower' | 'higher' | 'equal' | 'inconclusive' | 'unknown';

export interface Comparison {
  baseline: string;
  candidate: string;
  metric: Metric;
  verdict: Verdict;
  /** The candidate's mean per run over the baseline's. Null if unknown, or for a rise from zero. */
  ratio: number | null;
  /** A 95% interval for the ratio. Null unless both arms have several runs. */
  interval: (Interval & { paired: boolean }) | null;
  /** The ratio on shared tasks, each counted once. Null unless the arms' mix of tasks differs. */
  like_for_like_ratio: number | null;
  /** For an unknown verdict: the ratio of what was seen, which decides nothing. */
  observed: { ratio: number | null; state: Reading['state'] } | null;
  /** Null if no run states a task. */
  tasks: TaskOverlap | null;
  /** How many runs are in both arms. They count in each. */
  runs_in_both: number;
  /** False if there is a limit, and the rise is above it or unknown. */
  passed: boolean;
}

export interface Terms {
  metric: Metric;
  maxIncreasePercent?: number;
  /** True if some incomplete run could belong to any arm. */
  hasStrays: boolean;
}

type Decision = Omit<Comparison, 'baseline' | 'candidate' | 'metric' | 'tasks' | 'runs_in_both'>;

const PERCENT_STEPS = 1e6;

export function compareSides(baseline: Side, candidate: Side, terms: Terms): Comparison {
  const field = METRIC_FIELDS[terms.metric];
  const pairing = pairByTask({ baseline: baseline.runs, candidate: candidate.runs }, (run) =>
    valueIn(run, field),
  );
  const ids = new Set(baseline.runs.map(({ id }) => id));
  return {
    baseline: baseline.name,
    candidate: candidate.name,
    metric: terms.metric,
    ...(isDecidable(baseline, candidate, terms)
      ? decide(baseline, candidate, pairing, terms)
      : undecided(baseline, candidate, terms)),
    tasks: pairing?.overlap ?? null,
    runs_in_both: candidate.runs.filter(({ id }) => ids.has(id)).length,
  };
}

export function isDecidable(baseline: Side, candidate: Side, terms: Terms): boolean {
  const isKnown = ({ sum }: Side): boolean =>
    valuesOf(sum.model_usage, METRIC_FIELDS[terms.metric]).known !== null;
  return (
    !terms.hasStrays &&
    isKnown(baseline) &&
    isKnown(candidate) &&
    !(terms.metric === 'cost' && differInPriceList([baseline, candidate]))
  );
}

export function differInPriceList(sides: readonly Side[]): boolean {
  return new Set(sides.map(({ sum }) => sum.model_usage.cost.price_list)).size > 1;
}

function undecided(baseline: Side, candidate: Side, terms: Terms): Decision {
  const meanOf = ({ sum, runs }: Side): Reading =>
    divided(readingOf(sum.model_usage, METRIC_FIELDS[terms.metric]), runs.length);
  const seen = divided(meanOf(candidate), meanOf(baseline));
  const isComparable = terms.metric === 'tokens' || !differInPriceList([baseline, candidate]);
  const state = terms.hasStrays ? 'incomplete' : seen.state;
  return {
    verdict: 'unknown',
    ratio: null,
    interval: null,
    like_for_like_ratio: null,
    observed: isComparable ? { ratio: seen.observed, state } : null,
    passed: terms.maxIncreasePercent === undefined,
  };
}

function decide(
  baseline: Side,
  candidate: Side,
  pairing: Pairing | undefined,
  { metric, maxIncreasePercent: limit }: Terms,
): Decision {
  const [before = [], after = []] = [baseline, candidate].map(({ runs }) =>
    runs.map((run) => valueIn(run, METRIC_FIELDS[metric])),
  );
  const [from, to] = [clusterOf(before), clusterOf(after)];
  const ratio = ratioOf(to.sum * from.runs, from.sum * to.runs);
  const interval = from.sum > 0 ? intervalFor(before, after, pairing, ratio) : null;
  const likeForLike = pairing && likeForLikeRatio(pairing);
  const isWithin = (percent: number): boolean =>
    excess(from, to, percent) <= 0 && (likeForLike ?? 0) <= (100 + percent) / 100;
  return {
    verdict: verdictOf(excess(from, to, 0), interval, likeForLike),
    ratio: finite(ratio),
    interval,
    like_for_like_ratio: finite(likeForLike),
    observed: null,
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

/** Whether the mean rose by more than a percentage, as a sign. Rounding never decides a tie. */
function excess(from: Cluster, to: Cluster, percent: number): number {
  const whole = BigInt(100 * PERCENT_STEPS);
  const raised = whole + BigInt(Math.round(percent * PERCENT_STEPS));
  const difference =
    BigInt(to.sum) * BigInt(from.runs) * whole - BigInt(from.sum) * BigInt(to.runs) * raised;
  return Math.sign(Number(difference));
}

function clusterOf(values: readonly number[]): Cluster {
  return { sum: values.reduce((sum, value) => sum + value, 0), runs: values.length };
}

function valueIn({ model_usage }: RunReport, field: Field): number {
  return valuesOf(model_usage, field).known ?? NaN;
}

function finite(ratio: number | undefined): number | null {
  return ratio === undefined || ratio === Infinity ? null : ratio;
}
