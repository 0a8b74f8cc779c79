/** Says where the difference between two arms comes from, on the usage that their files show. */
import type { CostByClass } from '../accounting/model-usage-schema.js';
import { sumBy } from '../collections.js';
import { METRIC_FIELDS, neverWorked, type Metric } from './arm.js';
import { ratioOf } from './bootstrap.js';
import { valuesOf } from './figure.js';
import { isShared, pairByTask, taskOf, type TwoArms } from './pairing.js';
import type { RunReport } from './report-schema.js';

/** Each is the candidate's over the baseline's, and their product is the ratio of the means. */
export interface Factors {
  calls: number;
  tokens_per_call: number;
  /** 1 if the metric is tokens, in which price plays no part. */
  price_per_token: number;
}

/** What was seen in an arm, as a mean per run. Null if some run does not show it. */
export interface Means {
  runs: number;
  calls: number | null;
  tokens: number | null;
  cost_nano_usd: number | null;
  cost_by_class_nano_usd: CostByClass | null;
}

/** The metric as it was seen, as a mean per run of one task. */
export interface TaskChange {
  task: string;
  baseline: number;
  candidate: number;
}

export const COST_CLASSES = [
  'fresh_input',
  'cache_reads',
  'cache_writes',
  'output',
  'tools',
] as const satisfies (keyof CostByClass)[];

function seenIn({ model_usage }: RunReport, metric: Metric): number | null {
  return valuesOf(model_usage, METRIC_FIELDS[metric]).observed;
}

/**
 * Sets aside each run that shows nothing of the metric, since as a zero it would make its arm look
 * cheap. The other runs of its task go too, in both arms, so that the mix of tasks stays alike;
 * but if no other task is left, only the run itself goes.
 */
export function withUsage(arms: TwoArms, metric: Metric): TwoArms {
  const isBlank = (run: RunReport): boolean => neverWorked(run) || seenIn(run, metric) === null;
  const tasks = new Set([...arms.baseline, ...arms.candidate].filter(isBlank).map(taskOf));
  tasks.delete(undefined);
  const without = (isOut: (run: RunReport) => boolean): TwoArms => ({
    baseline: arms.baseline.filter((run) => !isOut(run)),
    candidate: arms.candidate.filter((run) => !isOut(run)),
  });
  const rest = without((run) => isBlank(run) || tasks.has(taskOf(run)));
  return rest.baseline.length > 0 && rest.candidate.length > 0 ? rest : without(isBlank);
}

export function meansOf(runs: readonly RunReport[]): Means {
  const mean = (valueOf: (run: RunReport) => number | null | undefined): number | null => {
    const sum = sumBy(runs, (run) => valueOf(run) ?? NaN);
    return Number.isNaN(sum / runs.length) ? null : sum / runs.length;
  };
  const classes = COST_CLASSES.map((name) => [
    name,
    mean((run) => run.model_usage.cost.by_class_nano_usd?.[name]),
  ]);
  return {
    runs: runs.length,
    calls: mean(({ model_usage: usage }) => usage.observed.requests ?? usage.itemised_calls),
    tokens: mean((run) => seenIn(run, 'tokens')),
    cost_nano_usd: mean((run) => seenIn(run, 'cost')),
    cost_by_class_nano_usd: classes.some(([, amount]) => amount === null)
      ? null
      : (Object.fromEntries(classes) as CostByClass),
  };
}

/** Null if a count is unknown, or zero so that nothing can be divided by it. */
export function factorsOf(from: Means, to: Means, metric: Metric): Factors | null {
  const [calls, tokens, cost] = (['calls', 'tokens', 'cost_nano_usd'] as const).map((name) =>
    from[name] && to[name] ? ratioOf(to[name], from[name]) : undefined,
  );
  const whole = metric === 'cost' ? cost : tokens;
  if (!calls || !tokens || !whole) return null;
  return { calls, tokens_per_call: tokens / calls, price_per_token: whole / tokens };
}

/** The tasks that both arms ran, with the largest change first. */
export function taskChangesOf(arms: TwoArms, metric: Metric): TaskChange[] {
  const { pairs = [] } = pairByTask(arms, (run) => seenIn(run, metric) ?? 0) ?? {};
  const size = ({ baseline, candidate }: TaskChange): number => Math.abs(candidate - baseline);
  return pairs
    .filter(isShared)
    .map(({ task, baseline, candidate }) => ({
      task,
      baseline: baseline.sum / baseline.runs,
      candidate: candidate.sum / candidate.runs,
    }))
    .sort((a, b) => size(b) - size(a));
}
