/** Finds the totals and costs that a harness states for a run, and that its calls contradict. */
import { ONLY } from '../accounting/measures.js';
import { toNano } from '../accounting/usage.js';
import type { Run } from './run.js';

/** A figure that a harness or Harbor states for a run, and that its calls do not bear out. */
export interface Disagreement {
  run: string;
  field: 'input_tokens' | 'output_tokens' | 'estimated_cost_nano_usd';
  stated: number;
  /** What the run's calls add up to. */
  observed: number;
}

/** Harnesses round their costs, so only a difference of this share and this amount counts. */
const COST_SLACK = { share: 0.01, nanoUsd: 100_000 };

export function disagreementsOf({ evidence, usage }: Run): Disagreement[] {
  const { claimed, id: run } = evidence;
  const { USD: dollars } = usage.harnessEstimates;
  if (!claimed && dollars === undefined) return [];
  const { observed: seen } = usage;
  const hasUnpricedCall = usage.causes.some((it) => it.measures === ONLY.estimated_cost);
  const cost = dollars === undefined ? undefined : toNano(dollars);
  const pairs = [
    ['input_tokens', claimed?.input_tokens, seen.input_tokens],
    ['output_tokens', claimed?.output_tokens, seen.output_tokens],
    ['estimated_cost_nano_usd', cost, seen.estimated_cost],
  ] as const;
  return pairs.flatMap(([field, stated, observed]) => {
    if (stated === undefined || observed === null) return [];
    const isCost = field === 'estimated_cost_nano_usd';
    // A harness that priced a call which has no estimate here states more, and rightly so.
    if (isCost && hasUnpricedCall && stated > observed) return [];
    const slack = isCost ? Math.max(observed * COST_SLACK.share, COST_SLACK.nanoUsd) : 0;
    return Math.abs(stated - observed) > slack ? { run, field, stated, observed } : [];
  });
}
