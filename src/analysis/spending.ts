/** A `model_usage` boiled down to what the screens show: floors, and what may lie above them. */
import { plusStated } from '../accounting/counts.js';
import type { Figures } from '../accounting/model-usage-schema.js';
import type { State } from '../accounting/tally.js';
import { gapsOn, readingOf, valuesOf, worstFirst } from './figure.js';

export interface Amount {
  /** The exact figure, or else its floor. */
  least: number;
  isExact: boolean;
  /** What may be missing, for the gaps that can be sized. */
  allowance: number;
  /** How many runs have a gap that cannot be. */
  unsizedRuns: number;
}

/** The plain numbers are what was seen, and are null if no call states them. */
export interface Spending {
  state: State;
  calls: number | null;
  /** False if a summary stands for an unknown number of calls. */
  areCallsCounted: boolean;
  seenInput: number | null;
  cacheReads: number | null;
  cacheWrites: number | null;
  input: Amount;
  output: Amount;
  total: Amount;
  /** The estimate, in nano-USD. */
  cost: Amount;
  seenCost: number | null;
  /** True if the runs were priced on different lists, so that their costs have no sum. */
  hasMixedPrices: boolean;
}

export function spendingOf(figures: Figures): Spending {
  const { observed, range } = figures;
  const cost = valuesOf(figures, 'estimated_cost');
  const amount = (known: number | null, name: keyof NonNullable<typeof range>): Amount => {
    if (known !== null) return { least: known, isExact: true, allowance: 0, unsizedRuns: 0 };
    const {
      at_least = 0,
      allowance = null,
      sized_allowance = 0,
      unsized_runs = 1,
    } = range?.[name] ?? {};
    return {
      least: at_least,
      isExact: false,
      allowance: allowance ?? sized_allowance,
      unsizedRuns: allowance === null ? unsized_runs : 0,
    };
  };
  return {
    state: readingOf(figures, 'total_tokens').state,
    calls: observed.requests ?? figures.itemised_calls ?? null,
    areCallsCounted: observed.requests !== null,
    seenInput: observed.input_tokens,
    cacheReads: observed.cached_input_tokens,
    cacheWrites: observed.cache_write_input_tokens,
    input: amount(figures.input_tokens, 'input_tokens'),
    output: amount(figures.output_tokens, 'output_tokens'),
    total: amount(figures.total_tokens, 'total_tokens'),
    cost: amount(cost.known, 'estimated_cost_nano_usd'),
    seenCost: cost.observed,
    hasMixedPrices: gapsOn(figures, ['estimated_cost']).some(
      ({ code }) => code === 'price_lists_differ',
    ),
  };
}

/** For a row that stands for all those that a table has no room for. */
export function addSpending(a: Spending, b: Spending): Spending {
  const amount = (x: Amount, y: Amount): Amount => ({
    least: x.least + y.least,
    isExact: x.isExact && y.isExact,
    allowance: x.allowance + y.allowance,
    // One run can be unsized in both.
    unsizedRuns: Math.max(x.unsizedRuns, y.unsizedRuns),
  });
  return {
    state: worstFirst(a.state, b.state) <= 0 ? a.state : b.state,
    calls: plusStated(a.calls, b.calls),
    areCallsCounted: a.areCallsCounted && b.areCallsCounted,
    seenInput: plusStated(a.seenInput, b.seenInput),
    cacheReads: plusStated(a.cacheReads, b.cacheReads),
    cacheWrites: plusStated(a.cacheWrites, b.cacheWrites),
    input: amount(a.input, b.input),
    output: amount(a.output, b.output),
    total: amount(a.total, b.total),
    cost: amount(a.cost, b.cost),
    seenCost: plusStated(a.seenCost, b.seenCost),
    hasMixedPrices: a.hasMixedPrices || b.hasMixedPrices,
  };
}

/**
 * Ranks by what was seen, if that is more. By its floor, a row that is in doubt would rank as
 * cheap.
 */
export function costliestFirst(a: Spending, b: Spending): number {
  const costOf = (it: Spending): number => Math.max(it.cost.least, it.seenCost ?? 0);
  return costOf(b) - costOf(a) || (b.seenInput ?? 0) - (a.seenInput ?? 0);
}
