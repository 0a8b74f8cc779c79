/** The wording of numbers and states that all views share. */
import type { Dimension, Figures } from '../accounting/model-usage-schema.js';
import type { State } from '../accounting/tally.js';
import type { Basis } from '../analysis/basis.js';
import { figureOf, isNeverStated, type Figure } from '../analysis/figure.js';
import type { GapSummary, Subtotal } from '../analysis/report-schema.js';

/** Tells the states apart without colour. */
export const MARKS: Record<State, string> = { exact: '', unverified: '~', incomplete: '?' };

export const LEGEND: Record<Exclude<State, 'exact'>, string> = {
  unverified: '~ unverified: all that the files show, but such files can leave work out',
  incomplete: '? incomplete: only what was seen; part of the figure is missing',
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

/** `toLocaleString` would load the locale data, which takes longer than a small audit. */
export function digits(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(?:\d{3})+$)/g, ',');
}

/** Cents, or four places for amounts under ten dollars. Only zero is shown as zero. */
export function dollars(nanoUsd: number): string {
  if (nanoUsd > 0 && nanoUsd < 50_000) return '<$0.0001';
  const amount = nanoUsd / 1e9;
  const [whole, fraction] = amount.toFixed(amount < 10 ? 4 : 2).split('.');
  return `$${digits(Number(whole))}.${fraction}`;
}

/** The start of a --prices file's hash is enough to tell two apart. JSON has all of it. */
export function priceListNames(lists: readonly string[]): string {
  return lists.join('; ').replaceAll(/(?<=sha256:\w{12})\w+/g, '');
}

export function counted(count: number, noun: string): string {
  return `${digits(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function firstNames(names: readonly string[], max: number): string {
  const more = names.length > max ? ` and ${digits(names.length - max)} more` : '';
  return names.slice(0, max).join(', ') + more;
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A gap that only a sum has touches no run. */
export function gapTag({ kind, runs }: Pick<GapSummary, 'kind' | 'runs'>): string {
  return runs === 0 ? KIND_NAMES[kind] : `${KIND_NAMES[kind]}, ${counted(runs, 'run')}`;
}

export function marked({ value, state }: Figure, show: (value: number) => string = digits): string {
  return MARKS[state] + (value === null ? '' : show(value));
}

export function markedFigure(figures: Figures, dimension: Dimension): string {
  if (isNeverStated(figures, dimension)) return 'n/a';
  return marked(figureOf(figures, dimension), dimension.endsWith('_cost') ? dollars : digits);
}

export function runsByState(subtotals: readonly Subtotal[]): string {
  const all = counted(
    subtotals.reduce((sum, { runs }) => sum + runs, 0),
    'run',
  );
  const [only, second] = subtotals;
  if (only && !second) return `${all}, ${only.runs === 1 ? '' : 'all '}${only.state}`;
  return `${all}: ${subtotals.map(({ runs, state }) => `${digits(runs)} ${state}`).join(', ')}`;
}

/** What a reader must know before trusting a report's figures. One sentence each. */
export function caveatsOf({ assumed, selection, grouped_by, covers }: Basis): string[] {
  const caveats = assumed.length > 0 ? [assumption(assumed)] : [];
  if (selection) {
    const { since, before, harnesses, runs_left_out: leftOut } = selection;
    const filters = [
      harnesses && `of ${harnesses.join(', ')}`,
      since && `started from ${moment(since)}`,
      before && `started before ${moment(before)}`,
    ];
    caveats.push(`Whole runs ${filters.filter(Boolean).join(', ')}; ${digits(leftOut)} left out.`);
  }
  if (grouped_by === 'day' || grouped_by === 'week' || grouped_by === 'month') {
    caveats.push(`Each run counts whole, in the ${grouped_by} of its start (UTC).`);
  }
  for (const scope of covers) caveats.push(`Some totals cover only ${scope}.`);
  return caveats;
}

export function assumption(codes: readonly string[]): string {
  return `Assumed to hide no usage: ${codes.join(', ')}.`;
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

function moment(time: string): string {
  return `${time.replace('T00:00:00.000Z', '').replace(/T(.*?)(?:\.000)?Z/, ' $1')} UTC`;
}
