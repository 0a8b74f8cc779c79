import type { CompareResult } from '../analysis/compare.js';
import { csvTable, figureColumns, readingColumns } from './figures-csv.js';

/** A row for each arm. The baseline's has no verdict. */
export function compareCsv(result: CompareResult): Iterable<string> {
  const comparisons = new Map(result.comparisons.map((it) => [it.candidate, it]));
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
    };
  });
  return csvTable(rows, result);
}
