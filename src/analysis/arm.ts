/** One arm of a comparison: what its runs used, and whether a verdict can rest on that. */
import type { CostByClass } from '../accounting/model-usage-schema.js';
import { fromModelUsage } from '../accounting/model-usage.js';
import { sumBy } from '../collections.js';
import { isAssumed } from './basis.js';
import {
  COST_CLASSES,
  divided,
  endsOf,
  isTolerated,
  measured,
  readingOf,
  valuesOf,
} from './figure.js';
import type { Ends, Field, Measured, Reading } from './figure.js';
import { summarize } from './group.js';
import type { Group, Report, RunReport } from './report-schema.js';

export const METRIC_FIELDS = {
  cost: 'estimated_cost',
  tokens: 'total_tokens',
} as const satisfies Record<string, Field>;

export type Metric = keyof typeof METRIC_FIELDS;

export type Runs = readonly RunReport[];

/** One side of a comparison: its runs, and their sum. */
export interface Side extends Pick<Report, 'runs' | 'totals' | 'by_state' | 'groups'> {
  name: string;
}

/** What is compared, and how much of it may be missing. */
export interface Rules {
  metric: Metric;
  toleratePercent?: number;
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

/** What was seen in an arm, as a mean per run. Null if some run does not show it. */
export interface Means {
  runs: number;
  calls: number | null;
  tokens: number | null;
  cost_nano_usd: number | null;
  cost_by_class_nano_usd: CostByClass | null;
}

export function sideOf(name: string, runs: RunReport[]): Side {
  const { model_usage, by_state } = summarize(runs.map((run) => fromModelUsage(run.model_usage)));
  return { name, runs, totals: model_usage, by_state, groups: [] };
}

export function summarizeArm({
  name,
  runs,
  totals: model_usage,
  by_state,
  groups,
}: Side): ArmSummary {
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

export function metricOf({ model_usage }: RunReport, metric: Metric): Omit<Reading, 'state'> {
  return valuesOf(model_usage, METRIC_FIELDS[metric]);
}

/** What the work of these runs took in all. A run that never worked leaves it with no upper end. */
export function endsOfRuns(runs: Runs, metric: Metric): Ends {
  const all = runs.map((run) =>
    neverWorked(run) ? { low: 0, high: Infinity } : endsOf(run.model_usage, METRIC_FIELDS[metric]),
  );
  return { low: sumBy(all, ({ low }) => low), high: sumBy(all, ({ high }) => high) };
}

/** Whether a verdict may rest on these runs: they are exact, or within the tolerance. */
export function isAccepted(runs: Runs, { metric, toleratePercent }: Rules): boolean {
  const isExact = runs.every((run) => !neverWorked(run) && metricOf(run, metric).known !== null);
  return isExact || isTolerated(endsOfRuns(runs, metric), toleratePercent);
}

/** The runs that keep a verdict from resting on these. With a tolerance, only those beyond it. */
export function runsToBlame(runs: Runs, rules: Rules): Runs {
  return runs.filter((run) => !isAccepted([run], rules));
}

/** Null if there are no runs, or if one does not show the figure. */
function meanOf(runs: Runs, valueOf: (run: RunReport) => number | null | undefined): number | null {
  const mean = sumBy(runs, (run) => valueOf(run) ?? NaN) / runs.length;
  return Number.isNaN(mean) ? null : mean;
}

export function meanSeen(runs: Runs, metric: Metric): number | null {
  return meanOf(runs, (run) => metricOf(run, metric).observed);
}

export function meansOf(runs: Runs): Means {
  const classes = COST_CLASSES.map((name) => [
    name,
    meanOf(runs, (run) => run.model_usage.cost.by_class_nano_usd?.[name]),
  ]);
  const hasClasses = classes.every(([, amount]) => amount !== null);
  return {
    runs: runs.length,
    calls: meanOf(runs, ({ model_usage: it }) => it.observed.requests ?? it.itemised_calls),
    tokens: meanSeen(runs, 'tokens'),
    cost_nano_usd: meanSeen(runs, 'cost'),
    cost_by_class_nano_usd: hasClasses ? Object.fromEntries(classes) : null,
  };
}

function rewardsOf(runs: Runs, cost: Reading): Rewards | null {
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
