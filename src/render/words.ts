/** The words and marks that all views share. */
import type { CostByClass } from '../accounting/model-usage-schema.js';
import type { State } from '../accounting/tally.js';
import type { GapSize, GapSummary, Subtotal } from '../analysis/report-schema.js';
import { counted, digits, moneyUpTo, roughly } from '../numbers.js';

/** A table's text. With two forms, a narrow terminal gets the short one. */
export type Cell = string | { full: string; short: string };

export function inFull(cell: Cell): string {
  return typeof cell === 'string' ? cell : cell.full;
}

export function inShort(cell: Cell): string {
  return typeof cell === 'string' ? cell : cell.short;
}

/** Tells the states apart without colour. */
export const MARKS: Record<State, string> = { exact: '', unverified: '~', incomplete: '?' };

/** Follows an allowance that leaves out a gap which cannot be sized. */
export const UNSIZED_MARK = '*';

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
export function tokens(count: number): Cell {
  return { full: digits(count), short: roughly(count) };
}

export function firstNames(names: readonly string[], max: number): string {
  const more = names.length > max ? ` and ${digits(names.length - max)} more` : '';
  return names.slice(0, max).join(', ') + more;
}

/** Such as `a, b and c`. */
export function listed(names: readonly string[], conjunction = 'and'): string {
  return [names.slice(0, -1).join(', '), names.at(-1)].filter(Boolean).join(` ${conjunction} `);
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A gap that only a sum has touches no run. */
export function gapTag(gap: Pick<GapSummary, 'kind' | 'runs' | 'allowance'>): string {
  const { kind, runs, allowance } = gap;
  const tag = [KIND_NAMES[kind], runs > 0 && counted(runs, 'run'), allowance && gapSize(allowance)];
  return tag.filter(Boolean).join(', ');
}

function gapSize(size: GapSize): string {
  const { total_tokens: count, estimated_cost_nano_usd: cost, unsized_runs: unsized } = size;
  const amounts = [cost > 0 && moneyUpTo(cost)(cost), count > 0 && `${roughly(count)} tokens`];
  return [
    cost + count > 0 && `up to ${amounts.filter(Boolean).join(' and ')}`,
    unsized && (cost + count > 0 ? `unsized in ${digits(unsized)}` : 'unsized'),
  ]
    .filter(Boolean)
    .join(', ');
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

type StateCount = { state: State | 'assumed'; runs: number };

/** How many runs are in each state that has any. Runs that `--assume` made exact are `assumed`. */
export function runsByState(subtotals: readonly Subtotal[], assumed: number): StateCount[] {
  const counts = subtotals.flatMap(({ state, runs }): StateCount[] =>
    state === 'exact'
      ? [
          { state, runs: runs - assumed },
          { state: 'assumed', runs: assumed },
        ]
      : [{ state, runs }],
  );
  return counts.filter(({ runs }) => runs > 0);
}
