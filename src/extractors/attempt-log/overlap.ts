/** Finds runs that are not linked to a log, and still could hold its calls. Their sum is unknown. */
import { placeOfRun, type Entry, type RunEvidence } from '../../accounting/evidence.js';
import { groupBy } from '../../collections.js';
import { HARNESS as HERMES } from '../hermes/evidence.js';
import { fitsIn, responseIdsOf, sizeOf, sizeOfRun, type Size } from './coverage.js';
import { attemptGaps } from './gaps.js';
import type { Recording } from './recordings.js';

/** A log's run, after its traces have joined it. */
export interface Witness {
  run: RunEvidence;
  endedAt: number;
  /** The attempts that no call of those traces names. */
  unexplained: readonly Entry[];
  hasTrace?: boolean;
}

interface Stranger {
  run: RunEvidence;
  hasIds: boolean;
  /** The size of its work that has no response id. */
  nameless: Size;
  /** When that work began and ended, as far as the trace says. */
  from: number;
  until: number;
}

/** A harness notes a call a little before or after the wire does, and some round the time. */
const CLOCK_SLACK_MS = 2000;

export function flagOverlaps(witnesses: readonly Witness[], others: readonly RunEvidence[]): void {
  const strangers = others.map(toStranger).filter(({ nameless }) => nameless.input > 0);
  if (strangers.length === 0) return;
  for (const witness of witnesses) {
    const stranger = witness.unexplained.length > 0 && strangers.find(couldOverlap(witness));
    if (stranger) flag(witness.run, stranger.run);
  }
}

function couldOverlap({
  run,
  endedAt,
  unexplained,
  hasTrace,
}: Witness): (stranger: Stranger) => boolean {
  const sizes = unexplained.map((entry) => sizeOf([entry]));
  const whole = sizeOf(unexplained);
  return ({ hasIds, nameless, from, until }) => {
    if (from > endedAt + CLOCK_SLACK_MS) return false;
    if (until < (run.startedAt ?? 0) - CLOCK_SLACK_MS) return false;
    // A trace that names its calls, and none of the log's, can share only a log of side calls.
    if (hasIds) return !hasTrace && fitsIn(whole, nameless);
    return sizes.some((size) => fitsIn(size, nameless));
  };
}

function toStranger(run: RunEvidence): Stranger {
  const entries = run.entries.filter(({ responseId }) => responseId === undefined);
  // Hermes dates a sum by the session's last message. Other summaries can cover any later time.
  const lastTime = (last: number, { kind, time }: Entry): number =>
    Math.max(last, (kind === 'call' || run.harness === HERMES ? time : undefined) ?? Infinity);
  return {
    run,
    hasIds: responseIdsOf([run]).size > 0,
    nameless: sizeOfRun({ ...run, entries }),
    from: run.startedAt ?? -Infinity,
    until: run.reduced?.length ? Infinity : entries.reduce(lastTime, -Infinity),
  };
}

/** A recorder inside another of its kind logs the same responses at the same time. Earliest first. */
export function flagNestedLogs(logs: readonly Recording[]): void {
  const repeated = repeatedIds(logs);
  if (repeated.size === 0) return;
  const sightings = logs.flatMap((log) =>
    log.run.entries
      .filter((entry) => repeated.has(entry.responseId))
      .map((entry) => ({ log, entry })),
  );
  const responses = groupBy(sightings, ({ entry }) =>
    JSON.stringify([entry.responseId, sizeOf([entry])]),
  );
  const outerOf = new Map<Recording, Recording>();
  for (const same of responses.values()) {
    let outer: Recording | undefined;
    for (const { log } of same) {
      if (outer && outer !== log && (log.run.startedAt ?? 0) < outer.endedAt) {
        outerOf.set(log, outer);
      } else outer = log;
    }
  }
  for (const [inner, outer] of outerOf) flag(inner.run, outer.run);
}

function repeatedIds(logs: readonly Recording[]): Set<string | undefined> {
  const [seen, repeated] = [new Set<string>(), new Set<string>()];
  for (const { run } of logs) {
    for (const { responseId: id } of run.entries) {
      if (id !== undefined) (seen.has(id) ? repeated : seen).add(id);
    }
  }
  return repeated;
}

function flag(log: RunEvidence, other: RunEvidence): void {
  const detail = `${other.harness} run ${other.id}`;
  log.gaps.push(attemptGaps.at('may_overlap', placeOfRun(log), { detail }));
}
