import type { CompareResult } from '../analysis/compare.js';
import { COST_CLASSES } from '../analysis/difference.js';
import { droppedItem } from './compare-words.js';
import { csvTable, figureColumns, readingColumns } from './csv.js';

const MAX_TASKS = 3;

/** A row for each arm. The baseline's has no verdict. */
export function compareCsv(result: CompareResult): Iterable<string> {
  const comparisons = new Map(result.comparisons.map((it) => [it.candidate, it]));
  const dropped = result.dropped_tasks.map((it) => droppedItem(it, result.metric));
  const rows = result.arms.map((arm) => {
    const comparison = comparisons.get(arm.name);
    return {
      arm: arm.name,
      baseline: comparison?.baseline,
      metric: result.metric,
      verdict: comparison?.verdict,
      ratio: comparison?.ratio,
      ratio_low: comparison?.interval?.low,
      ratio_high: comparison?.interval?.high,
      like_for_like_ratio: comparison?.like_for_like_ratio,
      observed_ratio: comparison?.observed?.ratio,
      passed: comparison?.passed.toString(),
      tasks_only_in_baseline: comparison?.tasks?.only_in_baseline.length,
      tasks_only_in_arm: comparison?.tasks?.only_in_candidate.length,
      runs_in_both: comparison?.runs_in_both,
      runs: arm.runs,
      runs_known: arm.runs_known,
      solved: arm.rewards?.solved,
      solve_rate: arm.rewards?.solve_rate,
      ...readingColumns({
        tokens_per_run: arm.tokens_per_run,
        cost_per_run_nano_usd: arm.cost_per_run,
        cost_per_solved_nano_usd: arm.rewards?.cost_per_solved ?? null,
        cache_hit_rate: arm.cache_hit_rate,
      }),
      ...figureColumns(arm.model_usage),
      price_list: arm.model_usage.cost.price_list,
      tolerate_percent: result.tolerate_percent,
      observed_ratio_range_low: comparison?.ratio_range?.low,
      observed_ratio_range_high: comparison?.ratio_range?.high,
      observed_factor_calls: comparison?.factors?.calls,
      observed_factor_tokens_per_call: comparison?.factors?.tokens_per_call,
      observed_factor_price_per_token: comparison?.factors?.price_per_token,
      ...Object.fromEntries(
        COST_CLASSES.map((name) => [
          `observed_${name}_cost_nano_usd`,
          arm.model_usage.cost.by_class_nano_usd?.[name],
        ]),
      ),
      tasks_that_moved_most: comparison?.observed_task_changes
        .slice(0, MAX_TASKS)
        .map(({ task }) => task)
        .join('; '),
      runs_assumed: arm.runs_assumed,
      runs_never_worked: arm.runs_never_worked,
      runs_left_out_of_observed: comparison?.left_out.runs.join('; '),
      dropped_tasks: dropped
        .map(({ text, details }) => `${text}: ${details?.join(' ')}`)
        .join('; '),
    };
  });
  return csvTable(rows, result);
}
