import { divided, readingOf, type Reading } from './figure.js';
import type { Group, RunReport } from './report-schema.js';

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
  tokens: Reading;
  cost: Reading;
  tokens_per_run: Reading;
  cost_per_run: Reading;
  /** The share of input that was read from a cache. */
  cache_hit_rate: Reading;
  /** Null if no run has a reward. */
  rewards: Rewards | null;
  groups: Group[];
}

export function summarizeArm({ name, runs, sum, groups }: Side): ArmSummary {
  const { model_usage, by_state } = sum;
  const tokens = readingOf(model_usage, 'total_tokens');
  const cost = readingOf(model_usage, 'estimated_cost');
  return {
    name,
    runs: runs.length,
    runs_known: runs.filter(({ state }) => state === 'exact').length,
    tokens,
    cost,
    tokens_per_run: divided(tokens, runs.length),
    cost_per_run: divided(cost, runs.length),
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
