/** The wording of numbers and states that all views share. */
import type { State } from '../accounting/tally.js';
import type { Basis } from '../analysis/basis.js';
import { Calendar } from '../analysis/calendar.js';
import type { Exclusion, GapSize, GapSummary } from '../analysis/report-schema.js';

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

/** Such as 950, 79.5k, 535k or 412.3M. */
export function roughly(count: number): string {
  if (count < 1000) return digits(count);
  if (count < 99_950) return `${(count / 1e3).toFixed(1)}k`;
  if (count < 999_500) return `${Math.round(count / 1e3)}k`;
  return count < 999_950_000 ? `${(count / 1e6).toFixed(1)}M` : `${(count / 1e9).toFixed(1)}B`;
}

/** Every digit where there is room. */
export function tokens(count: number): Cell {
  return { full: digits(count), short: roughly(count) };
}

/** Words an amount of nano-USD. `isFloor` writes it as a lower bound, and so rounds it down. */
export type Money = (nanoUsd: number, isFloor?: boolean) => string;

/** For a column of amounts, which line up only if all have the same number of places. */
export function moneyUpTo(largestNanoUsd: number): Money {
  const places = largestNanoUsd < 1e9 ? 4 : 2;
  const unit = 10 ** (9 - places);
  const units = (count: number): string =>
    `$${digits(Math.floor(count / 10 ** places))}.${String(count % 10 ** places).padStart(places, '0')}`;
  return (nanoUsd, isFloor = false) => {
    if (isFloor) return `≥${units(Math.floor(nanoUsd / unit))}`;
    return nanoUsd > 0 && nanoUsd < unit / 2 ? `<${units(1)}` : units(Math.round(nanoUsd / unit));
  };
}

/** What may be missing, as a share of the floor. It is rounded up, as --tolerate would need it. */
export function shareMissing(allowance: number, floor: number): string {
  const tenths = Math.ceil((allowance * 1000) / floor);
  return `+${tenths < 100 ? (tenths / 10).toFixed(1) : digits(Math.ceil(tenths / 10))}%`;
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

/** Such as `a, b and c`. */
export function listed(names: readonly string[]): string {
  return [names.slice(0, -1).join(', '), names.at(-1)].filter(Boolean).join(' and ');
}

export function percent(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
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

/** What a reader must know before trusting a report's figures. One sentence each. */
export function caveatsOf(basis: Basis & { config?: string; time_zone?: string }): string[] {
  const { assumed, selection, covers, config, time_zone: zone } = basis;
  const caveats = assumed.length > 0 ? [assumption(assumed)] : [];
  if (selection) {
    const { since, before, harnesses, projects, runs_left_out: leftOut } = selection;
    const filters = [
      harnesses && `of ${harnesses.join(', ')}`,
      projects && `in ${projects.join(', ')}`,
      since && `from ${moment(since, zone)}`,
      before && `before ${moment(before, zone)}`,
    ];
    const which = `${since || before ? 'calls' : 'runs'} ${filters.filter(Boolean).join(', ')}`;
    caveats.push(`Only ${which}; ${counted(leftOut, 'run')} left out.`);
  }
  if (zone) caveats.push(`Dates are in ${zone}.`);
  caveats.push(...(basis.excluded ?? []).map(exclusionLine));
  for (const scope of covers) caveats.push(`Some totals cover only ${scope}.`);
  if (config) caveats.push(`Options were taken from ${config}.`);
  return caveats;
}

function exclusionLine({ pattern, files, paths, tasks, runs }: Exclusion): string {
  const parts = [
    paths.length > 0 && counted(files, 'file'),
    runs > 0 &&
      (tasks.join() === pattern
        ? counted(runs, 'run')
        : `${counted(runs, 'run')} of ${firstNames(tasks, 3)}`),
  ].filter(Boolean);
  return `--exclude ${pattern} ${parts.length > 0 ? `left out ${parts.join(' and ')}` : 'matched nothing'}.`;
}

function assumption(codes: readonly string[]): string {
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

function moment(time: string, zone: string | undefined): string {
  const clock = new Calendar(zone).clockAt(Date.parse(time));
  return clock.replace(/ 00:00:00$|:00$/, '') + (zone ? '' : ' UTC');
}
