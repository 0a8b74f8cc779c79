/** Picks the runs, and the calls within them, that the user asked about. */
import { placeOfRun, type RunEvidence, type Window } from '../accounting/evidence.js';
import { InputError } from '../errors.js';
import type { Calendar } from './calendar.js';
import { isNamed } from './projects.js';
import { runOf, type Run } from './run.js';
import { splitGaps, splitRun, timeAxis, timeOfRun } from './split.js';

export interface Filters {
  /** A date, a month, an ISO 8601 time or an age such as `7d`. Each call goes by its own time. */
  since?: string;
  /** Inclusive: a date takes in that whole day. */
  until?: string;
  harnesses?: readonly string[];
  /** Repositories, each by its folder's name or its path. */
  projects?: readonly string[];
  /** An IANA zone or `local`, for dates and periods. The default is UTC. */
  timeZone?: string;
}

export interface Selection extends Window, Pick<Filters, 'harnesses' | 'projects'> {}

/** Keys that sort in the order of time, as `timeAxis` needs. */
const [EARLIER, WITHIN, LATER] = ['0', '1', '2'];

export function selectionFrom(filters: Filters, calendar: Calendar): Selection | undefined {
  const { since, until, harnesses, projects } = filters;
  const selection = {
    since: since === undefined ? undefined : calendar.spanOf(since, '--since').start,
    before: until === undefined ? undefined : calendar.spanOf(until, '--until').end,
    harnesses: harnesses?.length ? harnesses : undefined,
    projects: projects?.length ? projects : undefined,
  };
  if ((selection.since ?? -Infinity) >= (selection.before ?? Infinity)) {
    throw new InputError(`--since ${since} is after --until ${until}`);
  }
  return Object.values(selection).some((it) => it !== undefined) ? selection : undefined;
}

export function hasDates({ since, before }: Window = {}): boolean {
  return since !== undefined || before !== undefined;
}

/**
 * Leaves out the runs of which nothing can be meant. A run with no time stays in, with a gap: to
 * drop it could hide one that died early.
 */
export function selectRuns(
  runs: readonly RunEvidence[],
  selection: Selection,
  projectOf: (run: RunEvidence) => string | undefined,
): RunEvidence[] {
  const { since = -Infinity, before = Infinity, harnesses, projects } = selection;
  return runs.flatMap((run) => {
    if (harnesses && !harnesses.includes(run.harness)) return [];
    if (projects && !projects.some((name) => isNamed(projectOf(run) ?? '', name))) return [];
    if (!hasDates(selection)) return run;
    const time = timeOfRun(run);
    if (time) return time.until >= since && time.from < before ? run : [];
    return { ...run, gaps: [...run.gaps, splitGaps.at('start_unknown', placeOfRun(run))] };
  });
}

/** The part of a run that lies within the dates, or undefined if nothing of it can. */
export function cutRun(run: Run, window: Window): Run | undefined {
  const { since = -Infinity, before = Infinity } = window;
  const time = timeOfRun(run.evidence);
  if (!time || (time.from >= since && time.until < before)) return run;
  const sideOf = (at: number): string => (at < since ? EARLIER : at < before ? WITHIN : LATER);
  const whole = run.account();
  const { parts } = splitRun(run.evidence, whole, [timeAxis(run.evidence, sideOf)], [WITHIN]);
  const part = parts.find(({ keys }) => keys[0] === WITHIN);
  if (!part || part.items.length + part.gaps.length + part.sums.length === 0) return undefined;

  const hasSums = part.sums.length > 0;
  const { cutTo: earlier, saved } = run.evidence;
  const evidence: RunEvidence = {
    ...run.evidence,
    entries: part.items.map(({ entry }) => entry),
    gaps: part.gaps.map(({ gap }) => gap),
    reduced: hasSums ? run.evidence.reduced : undefined,
    // These are figures for the whole run, and nothing says how much of them lies within.
    harnessEstimates: undefined,
    claimed: undefined,
    saved: saved && { ...saved, sizes: undefined },
    span: { from: Math.max(time.from, since), until: Math.min(time.until, before - 1) },
    cutTo: {
      since: time.from < since ? since : earlier?.since,
      before: time.until >= before && before < Infinity ? before : earlier?.before,
    },
  };
  const gapsOfSums = hasSums ? run.gapsOfSums : [];
  return runOf({ ...run, evidence, gapsOfSums, account: () => part }, run.usage.priceList ?? '');
}
