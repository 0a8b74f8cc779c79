/** Prepares a run for the reducer: converts and prices each entry, and sizes each gap. */
import { putInOrder } from '../collections.js';
import { countWhile, gapSizer, type SizedGap } from './allowance.js';
import { readCount, type Counts } from './counts.js';
import type { Estimate, Pricer } from './estimate.js';
import type { Entry } from './evidence.js';
import { nullsTotal, type Cause, type Gap, type Scope } from './gaps.js';
import { has, ONLY, type Observed } from './measures.js';
import { normalize } from './normalize.js';
import { noAmounts, type Amounts } from './range.js';
import { toNano, type Usage } from './usage.js';

export type Fault = Cause & Pick<Gap, 'detail'>;

/** One entry in the terms of a report, where input includes the cache and output reasoning. */
export interface Item extends Observed {
  entry: Entry;
  estimate: Estimate;
  /** Why a count could not be converted, or the entry not priced. */
  faults: Fault[];
  /** Set if gaps show that the entry may be too high: those gaps, and what is still proved. */
  doubt: { gaps: [Gap, ...Gap[]]; floor: Amounts } | undefined;
  /** A gap that hides occasional calls among the calls like this one. */
  occasional: Gap | undefined;
}

/** A run, or any part of one. A part keeps the sizes that its gaps have in the whole run. */
export interface Account {
  items: Item[];
  gaps: SizedGap[];
  /** Usage that its source had already reduced, and that cannot be divided but by model. */
  sums: Usage[];
}

export function accountOf(
  entries: readonly Entry[],
  given: readonly Gap[],
  price: Pricer,
  sums: Usage[] = [],
): Account {
  const items = entries.map((entry) => measureEntry(entry, price));
  if (given.length === 0) return { items, gaps: [], sums };
  const gaps = given.map(reachingEstimate);
  const itemsIn = scopeFinder(items);
  // What two gaps share is put down to the first. Losses go first, since they cannot be assumed away.
  const isBlindSpot = ({ kind }: Gap): number => Number(kind === 'blind_spot');
  for (const gap of putInOrder(gaps.slice(), (a, b) => isBlindSpot(a) - isBlindSpot(b))) {
    const { hides, doubts = 'nothing' } = gap;
    if (hides === 'occasional_calls') for (const item of itemsIn(gap)) item.occasional ??= gap;
    if (doubts === 'nothing') continue;
    for (const item of itemsIn(gap)) {
      if (!item.doubt) item.doubt = { gaps: [gap], floor: provedPart(item, gap, price) };
      else if (item.doubt.gaps.every((it) => it.doubts !== doubts)) {
        // Two kinds of doubt about one call leave nothing of it proved.
        item.doubt = { gaps: [...item.doubt.gaps, gap], floor: noAmounts() };
      }
    }
  }
  return { items, gaps: gaps.map(gapSizer(items, price)), sums };
}

export function measureEntry(entry: Entry, price: Pricer): Item {
  const { counts, faults } = normalize(entry.counts, entry.convention);
  const estimate = price(entry, counts);
  if (estimate.gap) faults.push(estimate.gap);
  const cost = entry.reportedCost;
  const requests = readCount(entry.requests ?? (entry.kind === 'call' ? 1 : null));
  return {
    input_tokens: counts.input_tokens,
    cached_input_tokens: counts.cached_input_tokens,
    cache_write_input_tokens: counts.cache_write_input_tokens,
    output_tokens: counts.output_tokens,
    reasoning_tokens: counts.reasoning_tokens,
    requests: Number.isNaN(requests) ? null : requests,
    reported_cost: cost?.currency === 'USD' && cost.amount >= 0 ? toNano(cost.amount) : null,
    estimated_cost: estimate.gap ? null : estimate.amount,
    entry,
    estimate,
    faults,
    doubt: undefined,
    occasional: undefined,
  };
}

/** Whatever leaves input or output unknown leaves the estimate unknown, so no run looks cheap. */
export function reachingEstimate<Kind extends Cause>(cause: Kind): Kind {
  if (!nullsTotal(cause) || has(cause.measures, 'estimated_cost')) return cause;
  return { ...cause, measures: cause.measures | ONLY.estimated_cost };
}

function provedPart(item: Item, { doubts, measures }: Gap, price: Pricer): Amounts {
  const input = item.input_tokens ?? 0;
  const output = item.output_tokens ?? 0;
  const { amount, output: outputCost } = item.estimate;
  if (doubts === 'output') return { input, output: 0, cost: amount - outputCost };
  // The price of output can depend on the size of the input, so none of the cost is proved.
  if (doubts === 'input') return { input: 0, output, cost: 0 };
  if (doubts !== 'cache') {
    // A side that the gap leaves known is not in doubt.
    return {
      input: has(measures, 'input_tokens') ? 0 : input,
      output: has(measures, 'output_tokens') ? 0 : output,
      cost: 0,
    };
  }
  const cache = (item.cached_input_tokens ?? 0) + (item.cache_write_input_tokens ?? 0);
  const least = Math.min(input, Math.max(input - cache, cache));
  const counts: Counts = { ...item, input_tokens: least };
  return { input: least, output, cost: Math.min(amount, price(item.entry, counts).amount) };
}

/** Finds the items that a scope could hold. An item that does not say where it lies could be in any. */
function scopeFinder(items: readonly Item[]): (scope: Scope) => Item[] {
  const isTimed = ({ entry }: Item): boolean => entry.kind === 'call' && entry.time !== undefined;
  const timeOf = ({ entry }: Item): number => entry.time ?? 0;
  const differs = (a?: string, b?: string): boolean =>
    a !== undefined && b !== undefined && a !== b;
  let timed: Item[] | undefined;
  let untimed: Item[] | undefined;
  return ({ model, thread, subagent, purpose, interval }) => {
    let candidates = items;
    if (interval) {
      timed ??= items.filter(isTimed).sort((a, b) => timeOf(a) - timeOf(b));
      untimed ??= items.filter((item) => !isTimed(item));
      const from = countWhile(timed, (item) => timeOf(item) < interval.from);
      const until = countWhile(timed, (item) => timeOf(item) <= interval.until);
      const meets = ({ entry: { interval: own } }: Item): boolean =>
        !own || (own.from <= interval.until && own.until >= interval.from);
      candidates = timed.slice(from, until).concat(untimed.filter(meets));
    }
    return candidates.filter(
      ({ entry }) =>
        !differs(model, entry.model) &&
        !differs(thread, entry.thread) &&
        !differs(subagent, entry.subagent) &&
        !differs(purpose, entry.purpose),
    );
  };
}
