/** The sentences on what a result rests on: filters, assumptions, prices and skipped files. */
import type { Basis, Provenance } from '../analysis/basis.js';
import { Calendar } from '../analysis/calendar.js';
import type { Disagreement } from '../analysis/disagreements.js';
import type { Exclusion } from '../analysis/report-schema.js';
import { counted, digits, dollars } from '../numbers.js';
import { firstNames, present, type Cell } from './words.js';

const LONGEST_PATHS = 30;
const MAX_SKIPPED = 10;

/** Returns a function that writes an ISO time as `2027-01-31 14:05`, in the report's zone. */
export function clockIn(timeZone: string | undefined): (time: string) => string {
  const calendar = new Calendar(timeZone);
  return (time) => calendar.clockAt(Date.parse(time)).slice(0, 16);
}

export function dateIn(timeZone: string | undefined): (time: string) => string {
  const clock = clockIn(timeZone);
  return (time) => clock(time).slice(0, 10);
}

/** A narrow screen does without the year. */
export function timeCellIn(timeZone: string | undefined): (time: string | null) => Cell {
  const clock = clockIn(timeZone);
  return (time) => (time ? { full: clock(time), short: clock(time).slice(5) } : '');
}

export function priceLines({ price_lists: lists, catalog }: Provenance): string[] {
  const later = catalog?.later_runs ?? 0;
  const date = catalog && lists.length === 1 ? ` of ${catalog.date}` : '';
  return present(
    `Costs are estimates at list prices${date} (${priceListNames(lists)}).`,
    later > 0 &&
      `${counted(later, 'run')} came over 30 days after those prices: --prices takes newer ones.`,
  );
}

/** What was assumed, left out or skipped, for a format that has one cell to say it in. */
export function sourceCaveats(provenance: Provenance): string[] {
  const { length } = provenance.skipped;
  return present(caveatsOf(provenance), length > 0 && `Skipped ${counted(length, 'other file')}.`);
}

/** A screen names one file, and without its folder, unless it has room for a list. */
export function skippedLine(skipped: readonly string[], hasRoom = false): string | false {
  const [first] = skipped;
  if (first === undefined) return false;
  const count = `Skipped ${counted(skipped.length, 'other file')}`;
  if (hasRoom) return `${count}: ${firstNames(skipped, MAX_SKIPPED)}`;
  return `${count}${skipped.length > 1 ? ', such as' : ':'} ${fileName(first)}`;
}

/** What a shell takes as one word, and no program as an option. */
const PLAIN_WORD = /^(?:[a-z\d./][\w./-]*)$/i;

/** A command to copy, which reads the same paths. Anything long or odd is left for the reader to fill in. */
export function commandOn(paths: readonly string[], name: 'runs' | 'show', id?: string): string {
  const isShown =
    paths.join(' ').length <= LONGEST_PATHS && paths.every((it) => PLAIN_WORD.test(it));
  const words = present(name, id && (PLAIN_WORD.test(id) ? id : 'ID'), isShown ? paths : 'PATH');
  return `\`fabric-usage ${words.join(' ')}\``;
}

export function fileName(path: string): string {
  return path.split(/[\\/]/).at(-1) ?? path;
}

export function disagreementLine({ field, stated, observed }: Disagreement, run: string): string {
  if (field === 'estimated_cost_nano_usd') {
    return `The harness states ${dollars(stated)} for ${run}; its calls come to ${dollars(observed)}.`;
  }
  return `Harbor states ${digits(stated)} ${field.replace('_', ' ')} for ${run}; its calls have ${digits(observed)}.`;
}

/** What a reader must know before trusting a report's figures. One sentence each. */
export function caveatsOf(basis: Basis & { config?: string; time_zone?: string }): string[] {
  const { assumed, selection, excluded = [], covers, config, time_zone: zone } = basis;
  return present(
    assumed.length > 0 && `Assumed to hide no usage: ${assumed.join(', ')}.`,
    selection && selectionLine(selection, zone),
    zone && `Dates are in ${zone}.`,
    excluded.map(exclusionLine),
    covers.map((scope) => `Some totals cover only ${scope}.`),
    config && `Options were taken from ${config}.`,
  );
}

function selectionLine(selection: NonNullable<Basis['selection']>, zone?: string): string {
  const { since, before, harnesses, projects, runs_left_out: leftOut } = selection;
  const filters = present(
    harnesses && `of ${harnesses.join(', ')}`,
    projects && `in ${projects.join(', ')}`,
    since && `from ${moment(since, zone)}`,
    before && `before ${moment(before, zone)}`,
  );
  return `Only ${since || before ? 'calls' : 'runs'} ${filters.join(', ')}; ${counted(leftOut, 'run')} left out.`;
}

function exclusionLine({ pattern, files, paths, tasks, runs }: Exclusion): string {
  const ofTasks = tasks.join() === pattern ? '' : ` of ${firstNames(tasks, 3)}`;
  const parts = present(
    paths.length > 0 && counted(files, 'file'),
    runs > 0 && counted(runs, 'run') + ofTasks,
  );
  return `--exclude ${pattern} ${parts.length > 0 ? `left out ${parts.join(' and ')}` : 'matched nothing'}.`;
}

function moment(time: string, zone: string | undefined): string {
  const clock = new Calendar(zone).clockAt(Date.parse(time));
  return clock.replace(/ 00:00:00$|:00$/, '') + (zone ? '' : ' UTC');
}

/** The start of a --prices file's hash is enough to tell two apart. JSON has all of it. */
export function priceListNames(lists: readonly string[]): string {
  return lists.join('; ').replaceAll(/(?<=sha256:\w{12})\w+/g, '');
}
