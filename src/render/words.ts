/** The words and marks that all views share. */
import type { CostByClass } from '../accounting/model-usage-schema.js';
import type { State } from '../accounting/tally.js';
import type { GapSummary, Subtotal } from '../analysis/report-schema.js';
import { rankedBy } from '../collections.js';
import { counted, digits, moneyUpTo, roughly, type Money } from '../numbers.js';

export type Absent = false | null | undefined | '' | 0;
/** One thing, none, or a list of such. */
export type Some<Item> = Item | Absent | readonly (Item | Absent)[];

/** What applies, from a list written as `condition && sentence`. */
export function present<Item = string>(...all: Some<NoInfer<Item>>[]): Item[] {
  return all.flat().filter(Boolean) as Item[];
}

/** A table's text. With two forms, a narrow terminal gets the short one. */
export type Cell = string | { full: string; short: string };

export function inFull(cell: Cell): string {
  return typeof cell === 'string' ? cell : cell.full;
}

export function inShort(cell: Cell): string {
  return typeof cell === 'string' ? cell : cell.short;
}

export const COST_TITLE: Cell = { full: 'Est. cost', short: 'Cost' };
export const MISSING_TITLE: Cell = { full: 'May be missing', short: 'Missing' };

/** Tells the states apart without colour. */
export const MARKS: Record<State, string> = { exact: '', unverified: '~', incomplete: '?' };

/** Follows an allowance that leaves out a gap which cannot be sized. */
export const UNSIZED_MARK = '*';
/** The same, where no note explains the mark. */
export const OR_MORE = ' or more';

export const CLASS_NAMES: Record<keyof CostByClass, string> = {
  fresh_input: 'fresh input',
  cache_reads: 'cache reads',
  cache_writes: 'cache writes',
  output: 'output',
  tools: 'hosted tools',
};

export const KIND_NAMES: Record<GapSummary['kind'], string> = {
  loss: 'loss',
  blind_spot: 'blind spot',
  unreported: 'unreported',
};

export const KIND_MEANINGS: Record<GapSummary['kind'], string> = {
  loss: 'The files show that usage is missing, cut off or contradictory. It cannot be assumed away.',
  blind_spot:
    'The files show no loss, but this harness or form is known to leave work out. --assume lifts it.',
  unreported: "The source never states this figure. It does not touch the run's input or output.",
};

/** Every digit where there is room. */
export function tokens(count: number | null): Cell {
  return count === null ? 'n/a' : { full: digits(count), short: roughly(count) };
}

export function firstNames(names: readonly string[], max: number): string {
  const more = names.length > max ? ` and ${digits(names.length - max)} more` : '';
  return names.slice(0, max).join(', ') + more;
}

/** Such as `a, b and c`. */
export function listed(names: readonly string[], conjunction = 'and'): string {
  return present(names.slice(0, -1).join(', '), names.at(-1)).join(` ${conjunction} `);
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

type Sized = Pick<GapSummary, 'kind' | 'runs' | 'allowance'>;

/** What a cause adds to the allowance, in nano-USD. */
export function hiddenCost({ allowance }: Sized): number {
  return allowance?.estimated_cost_nano_usd ?? 0;
}

/** Causes that null a total come first, and among those the costliest. Unsized ones come last. */
export function largestCausesFirst<Gap extends GapSummary>(gaps: readonly Gap[]): Gap[] {
  return rankedBy(gaps, (gap) => [
    ['detail', 'cost', 'total'].indexOf(gap.affects),
    hiddenCost(gap),
    gap.allowance?.total_tokens ?? 0,
    gap.allowance?.unsized_runs ?? 0,
  ]);
}

/** In dollars, or in tokens where the cause has no price. */
export function causeSize({ allowance }: Sized, money: Money, unsizedMark = UNSIZED_MARK): string {
  if (!allowance) return '';
  const { estimated_cost_nano_usd: cost, total_tokens: count, unsized_runs: unsized } = allowance;
  const mark = unsized ? unsizedMark : '';
  if (cost > 0) return `+${money(cost)}${mark}`.replace('+<', '<');
  if (count > 0) return `+${roughly(count)} tokens${mark}`;
  return unsized || allowance.unpriced_runs ? 'unsized' : 'nothing';
}

/** Such as `loss, 2 runs, up to $0.31 and 9.1k tokens`. A gap that only a sum has touches no run. */
export function gapTag(gap: Sized): string {
  const { total_tokens: count, unsized_runs: unsized } = gap.allowance ?? {};
  const cost = hiddenCost(gap);
  const size = listed(present(cost && moneyUpTo(cost)(cost), count && `${roughly(count)} tokens`));
  return present(
    KIND_NAMES[gap.kind],
    gap.runs > 0 && counted(gap.runs, 'run'),
    size && `up to ${size}`,
    unsized && (size ? `unsized in ${digits(unsized)}` : 'unsized'),
  ).join(', ');
}

/** A command in backticks, or an option to copy. Neither can hold markup. */
const CODE = /(`[\w $/.-]+`|--assume \w+_[\w,]*\w|--metric tokens|(?<![\w-])--[a-z][a-z-]*)/;

/** Sets the code in one of our own sentences apart from its words. */
export function codeSpans(
  sentence: string,
  words: (text: string) => string,
  code: (text: string) => string,
): string {
  return sentence
    .split(CODE)
    .map((part, index) => (index % 2 === 0 ? words(part) : code(part.replaceAll('`', ''))))
    .join('');
}

export function placeOf({ file, line }: { file: string; line: number }): string {
  return `${file}:${line}`;
}

/** A run that is exact only because `--assume` lifted some of its codes is `assumed`. */
export function stateWord(state: State, lifted: { length: number }): string {
  return state === 'exact' && lifted.length > 0 ? 'assumed' : state;
}

type StateCount = { state: State | 'assumed'; runs: number };

/** How many runs are in each state that has any. */
export function runsByState(subtotals: readonly Subtotal[], assumed: number): StateCount[] {
  const exact = subtotals.find(({ state }) => state === 'exact')?.runs ?? 0;
  const counts: StateCount[] = [
    { state: 'exact', runs: exact - assumed },
    { state: 'assumed', runs: assumed },
    ...subtotals.filter(({ state }) => state !== 'exact'),
  ];
  return counts.filter(({ runs }) => runs > 0);
}
