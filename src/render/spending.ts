/** A `model_usage` boiled down to what the screens show: floors, and what may lie above them. */
import { plusStated } from '../accounting/counts.js';
import type { Figures } from '../accounting/model-usage-schema.js';
import type { State } from '../accounting/tally.js';
import { gapsOn, measured, readingOf, worstOf, type Field } from '../analysis/figure.js';
import { digits, moneyUpTo, shareMissing, type Money } from '../numbers.js';
import { OR_MORE, tokens, UNSIZED_MARK, type Cell } from './words.js';

interface Amount {
  /** The exact figure, or else its floor. */
  least: number;
  isExact: boolean;
  /** What was seen. Null if no call states it. */
  seen: number | null;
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
  cacheReads: number | null;
  cacheWrites: number | null;
  input: Amount;
  output: Amount;
  total: Amount;
  /** The estimate, in nano-USD. */
  cost: Amount;
  /** True if the runs were priced on different lists, so that their costs have no sum. */
  hasMixedPrices: boolean;
}

export function spendingOf(figures: Figures): Spending {
  const { observed } = figures;
  const amount = (field: Field): Amount => {
    const figure = measured(figures, field);
    return {
      least: figure.at_least,
      isExact: figure.known !== null,
      seen: figure.observed,
      allowance: figure.allowance ?? figure.sized_allowance ?? 0,
      unsizedRuns: figure.allowance === null ? (figure.unsized_runs ?? 1) : 0,
    };
  };
  const costGaps = gapsOn(figures, ['estimated_cost']);
  return {
    state: readingOf(figures, 'total_tokens').state,
    calls: observed.requests ?? figures.itemised_calls ?? null,
    areCallsCounted: observed.requests !== null,
    cacheReads: observed.cached_input_tokens,
    cacheWrites: observed.cache_write_input_tokens,
    input: amount('input_tokens'),
    output: amount('output_tokens'),
    total: amount('total_tokens'),
    cost: amount('estimated_cost'),
    hasMixedPrices: costGaps.some(({ code }) => code === 'price_lists_differ'),
  };
}

/** For a row that stands for all those that a table has no room for. */
export function addSpending(a: Spending, b: Spending): Spending {
  const amount = (x: Amount, y: Amount): Amount => ({
    least: x.least + y.least,
    isExact: x.isExact && y.isExact,
    seen: plusStated(x.seen, y.seen),
    allowance: x.allowance + y.allowance,
    // One run can be unsized in both.
    unsizedRuns: Math.max(x.unsizedRuns, y.unsizedRuns),
  });
  return {
    state: worstOf(a.state, b.state),
    calls: plusStated(a.calls, b.calls),
    areCallsCounted: a.areCallsCounted && b.areCallsCounted,
    cacheReads: plusStated(a.cacheReads, b.cacheReads),
    cacheWrites: plusStated(a.cacheWrites, b.cacheWrites),
    input: amount(a.input, b.input),
    output: amount(a.output, b.output),
    total: amount(a.total, b.total),
    cost: amount(a.cost, b.cost),
    hasMixedPrices: a.hasMixedPrices || b.hasMixedPrices,
  };
}

/** The figures in words. */
export interface Words
  extends Record<'calls' | 'cached' | 'cost', string>, Record<'input' | 'output' | 'total', Cell> {
  /** Such as `+9%`, or `+9%*` if a gap has no size. */
  missing: string;
  /** The same for a view that has no note to explain the mark. */
  missingInWords: string;
  /** How many runs leave `missing` short. */
  unsizedRuns: number;
}

/** A column of amounts gives its own `money`, so that they line up. */
export function wordsFor(spending: Spending, money = moneyUpTo(spending.cost.least)): Words {
  const { calls, cacheReads, input, output, total, cost } = spending;
  const isUnpriced = isBlank(cost) && cost.seen === null && total.least > 0;
  const noPrice = spending.hasMixedPrices ? 'mixed prices' : 'no price';
  const count = (amount: Amount): Cell => (isBlank(amount) ? '–' : tokens(amount.least));
  // Where there is no price, the doubt that is shown is that of the tokens.
  const inDoubt = isUnpriced ? total : cost;
  const missing = missingText(inDoubt, isUnpriced ? undefined : money);
  return {
    calls: calls === null ? 'n/a' : (spending.areCallsCounted ? '' : '≥') + digits(calls),
    cached:
      cacheReads === null || !input.seen
        ? 'n/a'
        : `${Math.floor((cacheReads / input.seen) * 100)}%`,
    cost: isUnpriced ? noPrice : isBlank(cost) ? 'unknown' : money(cost.least, !cost.isExact),
    input: count(input),
    output: count(output),
    total: count(total),
    missing,
    missingInWords: missing.replace(UNSIZED_MARK, OR_MORE),
    unsizedRuns: inDoubt.unsizedRuns,
  };
}

/** A floor of nothing is never written as 0, which would pass for a count. */
function isBlank({ least, isExact }: Amount): boolean {
  return least === 0 && !isExact;
}

function missingText({ least, isExact, allowance, unsizedRuns }: Amount, money?: Money): string {
  const mark = unsizedRuns > 0 ? UNSIZED_MARK : '';
  if (isExact) return 'none';
  if (allowance === 0) return mark ? 'unsized' : '+0%';
  // Above a tiny floor, a percentage such as +4,000% says less than the amount itself.
  const isAmount = money && allowance >= least * 10;
  return (isAmount ? `+${money(allowance)}` : shareMissing(allowance, least)) + mark;
}
