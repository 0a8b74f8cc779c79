import { fromModelUsage } from '../accounting/model-usage.js';
import { isAssumed } from './basis.js';
import { divided, measured, readingOf, valuesOf } from './figure.js';
import type { Field, Measured, Reading } from './figure.js';
import { summarize } from './group.js';
import type { Group, RunReport } from './report-schema.js';
import { endsOf, isTolerated, sumOfEnds, type Ends } from './tolerance.js';

export const METRIC_FIELDS = {
  cost: 'estimated_cost',
  tokens: 'total_tokens',
} as const satisfies Record<string, Field>;

export type Metric = keyof typeof METRIC_FIELDS;

/** One side of a comparison: its runs, and their sum. */
export interface Side {
  name: string;
  runs: readonly RunReport[];
  sum: Pick<Group, 'model_usage' | 'by_state'>;
  groups: Group[];
}

export interface Rewards {
  /** The runs that had a task or a reward. One that has no reward did not solve its task. */
  attempts: number;
  /** The runs with a reward of 1 or more. */
  solved: number;
  solve_rate: number;
  /** The cost of all runs, failed ones too, in nano-USD. Null if none solved its task. */
  cost_per_solved: Reading | null;
}

/** Costs are estimates, in nano-USD. */
export interface ArmSummary extends Omit<Group, 'key'> {
  name: string;
  /** How many of the exact runs are so only because of `--assume`. */
  runs_assumed: number;
  /** How many runs broke before they used any tokens. They leave the means per run unknown. */
  runs_never_worked: number;
  tokens: Measured;
  cost: Measured;
  tokens_per_run: Reading;
  cost_per_run: Reading;
  /** The share of input that was read from a cache. */
  cache_hit_rate: Reading;
  /** Null if no run has a reward. */
  rewards: Rewards | null;
  groups: Group[];
}

export function sideOf(name: string, runs: readonly RunReport[]): Side {
  const sum = summarize(runs.map((run) => fromModelUsage(run.model_usage)));
  return { name, runs, sum, groups: [] };
}

export function summarizeArm({ name, runs, sum, groups }: Side): ArmSummary {
  const { model_usage, by_state } = sum;
  const tokens = measured(model_usage, 'total_tokens');
  const cost = measured(model_usage, 'estimated_cost');
  const working = runs.filter((run) => !neverWorked(run)).length;
  const perRun = (sum: Reading): Reading =>
    working === runs.length
      ? divided(sum, working)
      : { ...divided(sum, working), known: null, state: 'incomplete' };
  return {
    name,
    runs: runs.length,
    runs_known: runs.filter(({ state }) => state === 'exact').length,
    runs_assumed: runs.filter(isAssumed).length,
    runs_never_worked: runs.length - working,
    tokens,
    cost,
    tokens_per_run: perRun(tokens),
    cost_per_run: perRun(cost),
    cache_hit_rate: divided(
      readingOf(model_usage, 'cached_input_tokens'),
      readingOf(model_usage, 'input_tokens'),
    ),
    rewards: rewardsOf(runs, cost),
    model_usage,
    by_state,
    groups,
  };
}

/**
 * True for a run that broke before it used anything, as on a quota or a bad key. Its zero can be
 * exact, but it does not say what the work costs, and it would make its arm look cheap.
 */
export function neverWorked({ model_usage, state, outcome, labels }: RunReport): boolean {
  const { input_tokens, output_tokens, requests } = model_usage.observed;
  if (input_tokens || output_tokens) return false;
  const hasFailed = outcome === 'failed' || outcome === 'cancelled' || labels.note !== undefined;
  return state !== 'exact' || hasFailed || (labels.task !== undefined && !requests);
}

/** What the work of these runs took in all. A run that never worked leaves it with no upper end. */
export function endsOfRuns(runs: readonly RunReport[], metric: Metric): Ends {
  return sumOfEnds(
    runs.map((run) =>
      neverWorked(run)
        ? { low: 0, high: Infinity }
        : endsOf(run.model_usage, METRIC_FIELDS[metric]),
    ),
  );
}

export function isExact(runs: readonly RunReport[], metric: Metric): boolean {
  return runs.every(
    (run) => !neverWorked(run) && valuesOf(run.model_usage, METRIC_FIELDS[metric]).known !== null,
  );
}

/** Whether a verdict may rest on these runs. */
export function isAccepted(
  runs: readonly RunReport[],
  { metric, toleratePercent }: { metric: Metric; toleratePercent?: number },
): boolean {
  return isExact(runs, metric) || isTolerated(endsOfRuns(runs, metric), toleratePercent);
}

function rewardsOf(runs: readonly RunReport[], cost: Reading): Rewards | null {
  const rewards = runs.map(({ labels }) => labels.reward).filter((it) => typeof it === 'number');
  if (rewards.length === 0) return null;
  const attempts = runs.filter(({ labels }) => (labels.task ?? labels.reward) !== undefined).length;
  const solved = rewards.filter((reward) => reward >= 1).length;
  return {
    attempts,
    solved,
    solve_rate: solved / attempts,
    cost_per_solved: solved === 0 ? null : divided(cost, solved),
  };
}
