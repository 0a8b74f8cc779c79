import { placeOfRun, type RunEvidence } from '../accounting/evidence.js';
import { defineGaps } from '../accounting/gaps.js';
import { InputError } from '../errors.js';

export interface Filters {
  /** A UTC date or an ISO 8601 time. Runs are taken whole, by their start. */
  since?: string;
  /** Inclusive: a date takes in that whole day. */
  until?: string;
  harnesses?: readonly string[];
  /** Repositories, each by its folder's name or its path. */
  projects?: readonly string[];
  /** An IANA zone or `local`, for dates and periods. The default is UTC. */
  timeZone?: string;
}

export interface Selection {
  since?: number;
  before?: number;
  harnesses?: readonly string[];
}

export const selectionGaps = defineGaps({
  start_unknown: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    hides: 'nothing',
    doubts: 'everything',
    summary: 'A run states no start time, so it may lie outside the dates asked for.',
    remedy: 'Leave it out with --exclude, or count it in with --assume start_unknown.',
  },
});

const DAY_MS = 86_400_000;
const MOMENT = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

export function selectionFrom({ since, until, harnesses }: Filters): Selection | undefined {
  if (since === undefined && until === undefined && !harnesses?.length) return undefined;
  const selection = {
    since: since === undefined ? undefined : spanOf(since, '--since').start,
    before: until === undefined ? undefined : spanOf(until, '--until').end,
    harnesses: harnesses?.length ? harnesses : undefined,
  };
  if ((selection.since ?? -Infinity) >= (selection.before ?? Infinity)) {
    throw new InputError(`--since ${since} is after --until ${until}`);
  }
  return selection;
}

/** A run with no start stays in, with a gap: to drop it could hide one that died early. */
export function selectRuns(runs: RunEvidence[], selection: Selection): RunEvidence[] {
  const { since = -Infinity, before = Infinity, harnesses } = selection;
  const ofHarness = harnesses ? runs.filter((run) => harnesses.includes(run.harness)) : runs;
  if (since === -Infinity && before === Infinity) return ofHarness;
  return ofHarness.flatMap((run) => {
    const { startedAt } = run;
    if (startedAt !== undefined) return startedAt >= since && startedAt < before ? run : [];
    const gap = selectionGaps.at('start_unknown', placeOfRun(run));
    return { ...run, gaps: [...run.gaps, gap] };
  });
}

function spanOf(text: string, option: string): { start: number; end: number } {
  const [, date, time, zone = 'Z'] = MOMENT.exec(text) ?? [];
  const start = Date.parse(`${date}T${time ?? '00:00'}${zone}`);
  // Date.parse rolls 30 February over into March.
  if (Number.isNaN(start) || !new Date(`${date}`).toISOString().startsWith(`${date}`)) {
    throw new InputError(
      `${option} takes a date like 2027-01-31 or an ISO 8601 time, not "${text}"`,
    );
  }
  return { start, end: start + (time === undefined ? DAY_MS : 1) };
}
