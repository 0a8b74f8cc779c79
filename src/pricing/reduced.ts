/** Estimates the cost of usage that its source had already reduced. */
import { countsBeyond, mapCounts, type Counts } from '../accounting/counts.js';
import type { Entry } from '../accounting/evidence.js';
import { measuresOf, nullsTotal, type Cause, type Gap, type Place } from '../accounting/gaps.js';
import { has, ONLY } from '../accounting/measures.js';
import type { Pricer } from '../accounting/estimate.js';
import { reachingEstimate } from '../accounting/account.js';
import { sumTallies, tallyOf, type Tally } from '../accounting/tally.js';
import type { Reduction } from '../accounting/usage.js';

/**
 * Prices each model's sum as one remainder. Any estimate that the source made is dropped, since it
 * rests on another price list.
 */
export function estimateReduced({ usage, gaps }: Reduction, price: Pricer, at: Place): Reduction {
  const unpriced: Gap[] = [];
  const estimate = (counts: Counts, about: Partial<Entry>): number | null => {
    const result = price({ kind: 'remainder', counts, ...at, ...about }, counts);
    if (!result.gap) return result.amount;
    unpriced.push(result.gap);
    return null;
  };

  const models = usage.models.map((tally) => {
    const { model, provider } = tally;
    const before = unpriced.length;
    const requests = tally.observed.requests ?? undefined;
    const amount = estimate(countsOf(tally), { model, provider, requests });
    return { model, provider, ...withEstimate(tally, amount, unpriced.slice(before)) };
  });
  const named = sumTallies(models).observed;
  const rest = countsBeyond(usage.observed, named);
  if (rest.input_tokens || rest.output_tokens) estimate(rest, {});

  return {
    usage: {
      ...usage,
      ...withEstimate(usage, named.estimated_cost, unpriced),
      models,
      strayCauses: onCountsAlone(usage.strayCauses),
    },
    gaps: onCountsAlone(gaps).concat(unpriced),
  };
}

/**
 * A count that only some of the calls stated is a partial sum, and would give a wrong price for the
 * whole input. So it is taken as unknown.
 */
function countsOf({ observed, causes }: Tally): Counts {
  const partial = measuresOf(causes.filter((cause) => !nullsTotal(cause)));
  return mapCounts((field) => (has(partial, field) ? null : observed[field]));
}

function withEstimate(tally: Tally, amount: number | null, unpriced: readonly Gap[]): Tally {
  const causes = [...onCountsAlone(tally.causes), ...unpriced];
  return tallyOf({ ...tally.observed, estimated_cost: amount }, causes);
}

/** Drops what the source said of its own estimate. Ours is unknown wherever the total is. */
function onCountsAlone<Item extends Cause>(causes: readonly Item[]): Item[] {
  return causes.flatMap((cause) => {
    const measures = cause.measures & ~ONLY.estimated_cost;
    return measures === 0 ? [] : reachingEstimate({ ...cause, measures });
  });
}
