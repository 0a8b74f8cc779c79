import { mergeCauses } from './causes.js';
import { countGaps } from './count-gaps.js';
import { plus, plusStated, type Count } from './counts.js';
import { defineGaps, measuresOf, nullsTotal, type Cause } from './gaps.js';
import { absentIn, EVERYTHING, masked, MEASURES, ONLY, setOf, TOTAL } from './measures.js';
import type { Observed } from './measures.js';
import { addClassCosts, addRange, emptyRange, markUnsized, noClassCosts } from './range.js';
import { keepAmounts, ZERO, unsizedIn, type ClassCosts, type Range } from './range.js';

/** What was seen, and why it may not be all. A measure is known exactly when no cause names it. */
export interface Tally {
  observed: Observed;
  causes: readonly Cause[];
  /** The price list of the estimate. Absent before pricing, and in a sum over several lists. */
  priceList?: string;
  /** Absent until the usage is a part of a settled run. */
  range?: Range;
  /** The parts of the observed estimate. Absent if some of it came with no such split. */
  classCosts?: ClassCosts;
}

/** The gaps that only a sum can have. */
export const sumGaps = defineGaps({
  price_lists_differ: {
    reason: 'scope_unverified',
    kind: 'unreported',
    measures: ONLY.estimated_cost,
    title: 'Runs are on different price lists',
    summary: 'Runs were priced on different price lists, so their estimates are not added.',
    remedy: 'Audit the raw traces again, or use the release and --prices that made the report.',
  },
});

export const STATES = ['exact', 'unverified', 'incomplete'] as const;
export type State = (typeof STATES)[number];

export function nothingObserved(): Observed {
  return {
    input_tokens: null,
    cached_input_tokens: null,
    cache_write_input_tokens: null,
    output_tokens: null,
    reasoning_tokens: null,
    requests: null,
    reported_cost: null,
    estimated_cost: null,
  };
}

/** Written out, since a loop over the names was the dearest function of a large audit's sums. */
export function addObserved(into: Observed, more: Observed): void {
  into.input_tokens = plusStated(into.input_tokens, more.input_tokens);
  into.cached_input_tokens = plusStated(into.cached_input_tokens, more.cached_input_tokens);
  into.cache_write_input_tokens = plusStated(
    into.cache_write_input_tokens,
    more.cache_write_input_tokens,
  );
  into.output_tokens = plusStated(into.output_tokens, more.output_tokens);
  into.reasoning_tokens = plusStated(into.reasoning_tokens, more.reasoning_tokens);
  into.requests = plusStated(into.requests, more.requests);
  into.reported_cost = plusStated(into.reported_cost, more.reported_cost);
  into.estimated_cost = plusStated(into.estimated_cost, more.estimated_cost);
}

export function stateOf(causes: readonly Cause[]): State {
  if (!causes.some(nullsTotal)) return 'exact';
  return causes.some((it) => it.kind === 'loss' && nullsTotal(it)) ? 'incomplete' : 'unverified';
}

/** Builds a tally, and gives up any sum that has grown past exact arithmetic. */
export function tallyOf(observed: Observed, ...lists: readonly (readonly Cause[])[]): Tally {
  const { input_tokens: input, output_tokens: output } = observed;
  const largest = Math.max(
    (input ?? 0) + (output ?? 0),
    observed.cached_input_tokens ?? 0,
    observed.cache_write_input_tokens ?? 0,
    observed.reasoning_tokens ?? 0,
    observed.requests ?? 0,
    observed.reported_cost ?? 0,
    observed.estimated_cost ?? 0,
  );
  const causes = mergeCauses(...lists);
  if (largest <= Number.MAX_SAFE_INTEGER) return { observed, causes };
  let unsafe = setOf(MEASURES.filter((measure) => isUnsafe(observed[measure])));
  if ((unsafe & TOTAL) === 0 && isUnsafe(plus(input, output))) unsafe |= TOTAL;
  const outOfRange = unsafe === 0 ? [] : [countGaps.cause('token_count_out_of_range', unsafe)];
  return { observed: masked(observed, unsafe, 0), causes: mergeCauses(causes, outOfRange) };
}

function isUnsafe(count: Count): boolean {
  return (count ?? 0) > Number.MAX_SAFE_INTEGER;
}

/** Adds tallies as they come, so that none has to be kept. */
export class TallySum {
  readonly #observed = nothingObserved();
  readonly #causeLists = new Set<readonly Cause[]>();
  readonly #pricedLists = new Set<string | undefined>();
  readonly #otherLists = new Set<string | undefined>();
  #range: Range | undefined = emptyRange();
  #classCosts: ClassCosts | undefined = noClassCosts();

  add(tally: Tally): void {
    const { observed, range, classCosts } = tally;
    // A run with no calls must not make a cache count look stated when no other run states it.
    const isIdle = observed.requests === 0 && knownValues(tally).requests === 0;
    addObserved(this.#observed, isIdle ? withoutEmptyCache(observed) : observed);
    this.#causeLists.add(tally.causes);
    (observed.estimated_cost === null ? this.#otherLists : this.#pricedLists).add(tally.priceList);
    if (this.#range && range) addRange(this.#range, range);
    else this.#range = undefined;
    if (this.#classCosts && classCosts) addClassCosts(this.#classCosts, classCosts);
    else if (observed.estimated_cost) this.#classCosts = undefined;
  }

  finish(moreCauses: readonly Cause[] = []): Tally {
    const causes = moreCauses.concat([...this.#causeLists].flat());
    const range = this.#range;
    if (this.#pricedLists.size > 1 || causes.some(({ code }) => code === 'price_lists_differ')) {
      causes.push(sumGaps.cause('price_lists_differ'));
      if (range) {
        range.floor.cost = range.allowance.cost = 0;
        range.unsizedRuns.cost ||= 1;
      }
      return { ...tallyOf({ ...this.#observed, estimated_cost: null }, causes), range };
    }
    const [first, ...others] = this.#pricedLists.size > 0 ? this.#pricedLists : this.#otherLists;
    const sum = tallyOf(this.#observed, causes);
    const priceList = others.length === 0 ? first : undefined;
    return {
      observed: sum.observed,
      causes: sum.causes,
      priceList,
      range,
      classCosts: this.#classCosts,
    };
  }
}

export function sumTallies(tallies: readonly Tally[]): Tally {
  const sum = new TallySum();
  for (const tally of tallies) sum.add(tally);
  return sum.finish();
}

/**
 * Finishes a tally of one run, in place. A known zero counts as seen, a known figure is its own
 * floor, and the run counts once among the unsized, however many of its parts are.
 */
export function settleTally(tally: Tally): void {
  tally.observed = withKnownZeros(tally);
  const { observed, causes, range = emptyRange() } = tally;
  const nulls = measuresOf(causes);
  const unsized = unsizedIn(range) & nulls;
  const { floor, allowance, unsizedRuns } = range;
  unsizedRuns.input = unsizedRuns.output = unsizedRuns.total = unsizedRuns.cost = 0;
  markUnsized(range, unsized);
  const seen = {
    input: observed.input_tokens ?? 0,
    output: observed.output_tokens ?? 0,
    cost: observed.estimated_cost ?? 0,
  };
  keepAmounts(allowance, nulls, ZERO.amounts);
  keepAmounts(floor, nulls, seen);
  tally.range = range;
}

function withoutEmptyCache(observed: Observed): Observed {
  const { cached_input_tokens: reads, cache_write_input_tokens: writes } = observed;
  return {
    ...observed,
    cached_input_tokens: reads || null,
    cache_write_input_tokens: writes || null,
  };
}

/** Each measure that no cause names. What is known although nothing was seen is zero. */
export function knownValues({ observed, causes }: Tally): Observed {
  return masked(observed, measuresOf(causes), EVERYTHING);
}

/** What was seen, with the zeros that are known, so that they count in a later sum. */
export function withKnownZeros({ observed, causes }: Tally): Observed {
  const zeros = absentIn(observed) & ~measuresOf(causes);
  return zeros === 0 ? observed : masked(observed, 0, zeros);
}
