/**
 * An archived run beside its traces, or beside another state of itself. Since it was archived, the
 * session may have grown, some of its files may have been deleted, or both. An archive has the
 * calls themselves, so unlike a report it can be merged with what is left.
 */
import { resolve } from 'node:path';
import { countsBeyond, isBlank, sumCounts, type Counts } from '../accounting/counts.js';
import { namesOf, pathsOf, type Entry, type RunEvidence } from '../accounting/evidence.js';
import { callKey, spanOf } from '../accounting/fingerprint.js';
import { normalize } from '../accounting/normalize.js';
import { compareText, earliest, unique } from '../collections.js';
import { joinRuns } from '../extractors/runs.js';
import { gapBecauseOf, withGaps } from './gaps.js';
import {
  families,
  fileNameOf,
  fitsIn,
  formOf,
  hasUnnamedUsage,
  partition,
  responseIdsOf,
  sizeKey,
  sizeOf,
  sizeOfRuns,
} from './work.js';

export type RecordsIn = (path: string) => number;

/** A run, with how many records it has seen in each of its traces. */
interface State {
  run: RunEvidence;
  records: ReadonlyMap<string, number>;
  /** Whether it rests on raw traces. Those are already known to overlap no other raw run. */
  isRaw: boolean;
}

export function settleArchived(
  raw: RunEvidence[],
  archived: RunEvidence[],
  recordsIn: RecordsIn,
): RunEvidence[] {
  const stored = archived.map(withItsTraces).sort(fullestFirst);
  const all = withoutOutdatedPlaceholders(stored, raw);
  const states = families(
    all,
    (run) => run.archived,
    (run) => [...namesOf(run), ...responseIdsOf([run])],
  ).flatMap((family) => {
    const held: State[] = [];
    for (const run of family) {
      const records =
        run.archived?.records ?? new Map(pathsOf(run).map((path) => [path, recordsIn(path)]));
      take({ run, records, isRaw: !run.archived }, held);
    }
    return held;
  });
  return states.map(({ run, records }) => ({ ...run, archived: { files: run.files, records } }));
}

/** From here on a run names its traces, and not the archive's file that it was read from. */
function withItsTraces(run: RunEvidence): RunEvidence {
  const { files = [], records = new Map() } = run.archived ?? {};
  return { ...run, files, copies: [...records.keys()].filter((path) => !files.includes(path)) };
}

function fullestFirst(a: RunEvidence, b: RunEvidence): number {
  // A fork holds copies of its parent's calls, so the one that began first keeps them.
  return (
    (a.startedAt ?? 0) - (b.startedAt ?? 0) ||
    b.entries.length - a.entries.length ||
    compareText(a.id, b.id)
  );
}

/** A file that made no run at one time, such as a log just begun, can belong to a run at another. */
function withoutOutdatedPlaceholders(stored: RunEvidence[], raw: RunEvidence[]): RunEvidence[] {
  const all = stored.concat(raw);
  const read = new Set(
    all.flatMap((run) => (run.isUnreadable ? [] : pathsOf(run))).map((it) => resolve(it)),
  );
  const rawPaths = new Set(raw.flatMap(pathsOf).map((it) => resolve(it)));
  return all.filter(
    ({ id, isUnreadable, archived }) =>
      !isUnreadable || !(read.has(resolve(id)) || (archived && rawPaths.has(resolve(id)))),
  );
}

/** Adds one more state to those that are held, which share no call. */
function take(next: State, held: State[]): void {
  const rivals = held.filter((it) => !(it.isRaw && next.isRaw));
  const [same, others] = partition(rivals, (it) => isSameRun(it, next));
  const own = withoutCallsOf(
    others.filter(({ run }) => formOf(run) === formOf(next.run)),
    next,
  );
  const [first] = same;
  if (!first) return void held.push(own);
  const earlier = {
    run: joinRuns(same.map(({ run }) => run)),
    records: new Map(same.flatMap(({ records }) => [...records])),
    isRaw: false,
  };
  const later = laterOf(earlier, own, own !== next);
  if (later === earlier) return;
  held.splice(0, held.length, ...held.filter((it) => !same.includes(it)), later);
}

/** A run's id changes when a file of another form joins it, as a meter's log does. */
function isSameRun(a: State, b: State): boolean {
  if (a.run.id === b.run.id) return true;
  const [ofA, ofB] = [namesOf(a.run), namesOf(b.run)];
  const isLinked =
    formOf(a.run) === formOf(b.run)
      ? ofA.includes(`session:${b.run.id}`) || ofB.includes(`session:${a.run.id}`)
      : ofA.some((name) => ofB.includes(name));
  if (!hasFilesOf(a, b, 'names') && !hasFilesOf(b, a, 'names')) return false;
  const ids = responseIdsOf([a.run]);
  return isLinked || b.run.entries.some(({ responseId = '' }) => ids.has(responseId));
}

/** Once its parent's log is deleted, a fork looks as if it had made the calls that it copied. */
function withoutCallsOf(owners: readonly State[], state: State): State {
  const taken = new Set(owners.flatMap(({ run }) => run.entries.filter(isNamed).map(callKey)));
  const { entries } = state.run;
  const own = taken.size > 0 ? entries.filter((entry) => !taken.has(callKey(entry))) : entries;
  return own.length === entries.length ? state : { ...state, run: { ...state.run, entries: own } };
}

function laterOf(old: State, next: State, hasLostParent: boolean): State {
  const [holdsOld, holdsNext] = [holds(next, old), holds(old, next)];
  // With nothing new in them, traces are read afresh unless they now prove less than they did.
  if (holdsOld && holdsNext) {
    const codes = new Set(old.run.gaps.map(({ code }) => code));
    return !hasLostParent && next.run.gaps.every(({ code }) => codes.has(code)) ? next : old;
  }
  if (holdsNext) return old;
  if (holdsOld) return next;
  const endOf = ({ run }: State): number => spanOf(run)?.until ?? 0;
  return endOf(old) > endOf(next) ? merged(old, next) : merged(next, old);
}

function holds(whole: State, part: State): boolean {
  if (!hasFilesOf(whole, part, 'records')) return false;
  // The whole has read these very files, and found that another form decides.
  if (formOf(whole.run) !== formOf(part.run)) return true;
  // A file of the same name and length can still be another one, such as a stream written over.
  const calls = part.run.entries.filter(isCall);
  if (calls.length === 0) return fitsIn(sizeOfRuns([part.run]), sizeOfRuns([whole.run]));
  const keys = new Set(whole.run.entries.map(callKey));
  const others = calls.filter((call) => !keys.has(callKey(call)));
  if (others.length === 0) return true;
  // One extractor can read a call in two files, such as a log and telemetry, and keep the other's.
  const names = new Set(others.map(({ file }) => fileNameOf(file)));
  const elsewhere = whole.run.entries.filter(({ file }) => !names.has(fileNameOf(file)));
  if (elsewhere.length === whole.run.entries.length)
    return fitsIn(sizeOf(others), sizeOf(elsewhere));
  const sizes = new Set(elsewhere.map(sizeKey));
  return others.every((call) => sizes.has(sizeKey(call)));
}

/** Files are told by their names, since a history may be moved or copied to another machine. */
function hasFilesOf(whole: State, part: State, by: 'names' | 'records'): boolean {
  const longest = new Map<string, number>();
  for (const [path, records] of whole.records) {
    const name = fileNameOf(path);
    longest.set(name, Math.max(records, longest.get(name) ?? records));
  }
  return [...part.records].every(([path, records]) => {
    const known = longest.get(fileNameOf(path));
    return known !== undefined && (by === 'names' || known >= records);
  });
}

/** The later state, with the calls and gaps of the files that only the earlier one has read. */
function merged(later: State, earlier: State): State {
  const names = new Set([...later.records.keys()].map(fileNameOf));
  const isGone = (file: string): boolean => !names.has(fileNameOf(file));
  const keys = new Set(later.run.entries.map(callKey));
  const restored = earlier.run.entries.filter((entry) =>
    isCall(entry) ? !keys.has(callKey(entry)) : isGone(entry.file),
  );
  const threads = new Set(restored.map(({ thread }) => thread).filter(Boolean));
  // A sum can be set against the restored calls only if it is a later reading of the same log.
  const isOneLog =
    formOf(later.run) === formOf(earlier.run) &&
    restored.every(({ file }) => isGone(file)) &&
    earlier.run.files.some((file) => !isGone(file));
  const mayOverlap = !isOneLog && [later.run, earlier.run].some(hasUnnamedUsage);
  const run = {
    ...later.run,
    startedAt: earliest([later.run.startedAt, earlier.run.startedAt]),
    aliases: unique([...(later.run.aliases ?? []), ...(earlier.run.aliases ?? [])]),
    files: later.run.files.concat(earlier.run.files.filter(isGone)),
    copies: (later.run.copies ?? []).concat((earlier.run.copies ?? []).filter(isGone)),
    entries: (isOneLog ? withSumsLess(later.run.entries, restored) : later.run.entries).concat(
      isOneLog || !mayOverlap ? restored : restored.concat(replacedSums(earlier, isGone)),
    ),
    gaps: [
      ...later.run.gaps.filter(
        (it) => !(it.code === 'related_file_missing' && threads.has(it.thread)),
      ),
      ...earlier.run.gaps.filter(({ file }) => isGone(file)),
    ],
  };
  return {
    run: withGaps(run, mayOverlap ? [gapBecauseOf('lookalike', earlier.run)] : []),
    records: new Map([...[...earlier.records].filter(([path]) => isGone(path)), ...later.records]),
    isRaw: later.isRaw || earlier.isRaw,
  };
}

/** The sums of a file that was since written over. They are kept, so that nothing is ever lost. */
function replacedSums({ run }: State, isGone: (file: string) => boolean): Entry[] {
  return run.entries.filter((entry) => !isCall(entry) && !isGone(entry.file));
}

/** A summary holds the calls of a deleted log as a sum. With the calls back, that sum shrinks. */
function withSumsLess(entries: readonly Entry[], restored: readonly Entry[]): Entry[] {
  const inclusive = (it: Entry): Counts => normalize(it.counts, it.convention).counts;
  let pending = restored.filter(isCall);
  return entries.flatMap((entry) => {
    if (isCall(entry)) return entry;
    const { from = -Infinity, until = Infinity } = entry.interval ?? {};
    const [inside, rest] = partition(
      pending,
      ({ model, time = from }) => model === entry.model && time >= from && time <= until,
    );
    if (inside.length === 0) return entry;
    pending = rest;
    const counts = countsBeyond(inclusive(entry), sumCounts(inside.map(inclusive)));
    return isBlank(counts) ? [] : { ...entry, counts, convention: undefined };
  });
}

function isCall({ kind }: Entry): boolean {
  return kind === 'call';
}

function isNamed({ responseId }: Entry): boolean {
  return responseId !== undefined;
}
