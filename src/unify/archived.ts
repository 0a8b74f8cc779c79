/**
 * An archived run beside its traces, or beside another state of itself. Since it was archived, the
 * session may have grown, some of its files may have been deleted, or both. An archive has the
 * calls themselves, so unlike a report it can be merged with what is left.
 */
import { resolve } from 'node:path';
import { countsBeyond, isBlank, type Counts } from '../accounting/counts.js';
import { MAIN_THREAD, namesOf, pathsOf, sourceOf } from '../accounting/evidence.js';
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { callKey, spanOf } from '../accounting/fingerprint.js';
import type { Gap } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import { compareText, earliest, groupBy, partition, rankedBy } from '../collections.js';
import { joinRuns } from '../extractors/runs.js';
import { gapBecauseOf } from './gaps.js';
import { isTelemetry } from './telemetry.js';
import { areApartInTime, couldBeOneModel, fileNameOf, fitsIn, formOf } from './work.js';
import { hasUnnamedUsage, isCall, isRecording, pairCalls, responseIdsOf } from './work.js';
import { settleFamilies, sizeKey, sizeOf, sizeOfRuns, supersede, tokensIn } from './work.js';

export type RecordsIn = (path: string) => number;

/** A run at one time, with how many records it had seen in each of its traces. */
interface State extends RunEvidence {
  archived: { records: ReadonlyMap<string, number> };
  /** Whether it rests on raw traces. Those are already known to overlap no other raw run. */
  isRaw: boolean;
}

export function settleArchived(
  runs: RunEvidence[],
  archived: RunEvidence[],
  recordsIn: RecordsIn,
): RunEvidence[] {
  const raw = runs.map((run): State => {
    const records = new Map(pathsOf(run).map((path) => [path, recordsIn(path)]));
    return { ...run, archived: { records }, isRaw: true };
  });
  // A fork holds copies of its parent's calls, so the one that began first keeps them.
  const byId = archived.map(withItsTraces).sort((a, b) => compareText(a.id, b.id));
  const stored = rankedBy(byId, ({ startedAt = 0, entries }) => [-startedAt, entries.length]);
  // Telemetry is no earlier or later state of a log, so the two are settled apart.
  const [sent, others] = partition(stored.concat(raw), isTelemetry);
  return settleStates(others).concat(settleStates(sent));
}

/** From here on a run names its traces, and not the archive's file that it was read from. */
function withItsTraces(run: RunEvidence): State {
  const { files = [], records = new Map() } = run.archived ?? {};
  const copies = [...records.keys()].filter((path) => !files.includes(path));
  return { ...run, files, copies, archived: { records }, isRaw: false };
}

function settleStates(given: State[]): State[] {
  const states = withoutDividedLogs(withoutPlaceholders(given));
  const ownNames = new Set(states.map(({ id }) => `session:${id}`));
  // All the runs of one meter's log have its name, which alone is no reason to compare them.
  const keysOf = (run: State): string[] => [
    ...namesOf(run).filter((name) => !isRecording(run) || ownNames.has(name)),
    ...responseIdsOf([run]),
  ];
  const sideOf = (state: State): unknown => state.isRaw || state;
  return settleFamilies(states, sideOf, keysOf, (family) => family.reduce(withState, []));
}

/**
 * A file that has just begun makes no run, or an empty one under a made-up id if it is a stream that
 * states its id only at its end. Such a run goes once the file is read as another.
 */
function withoutPlaceholders(states: State[]): State[] {
  const readings = states.flatMap((state) =>
    Array.from(state.archived.records, ([path, records]) => ({ state, path, records })),
  );
  const byPath = groupBy(readings, ({ path }) => resolve(path));
  return states.filter((old) => {
    if (old.isUnreadable) {
      const readers = byPath.get(resolve(old.id)) ?? [];
      return readers.every(({ state }) => state.isUnreadable && (old.isRaw || !state.isRaw));
    }
    const [[path, records] = ['', Infinity], second] = old.archived.records;
    if (old.isRaw || second || old.reduced?.length || totalOf(old) > 0) return true;
    const [now, rival] = (byPath.get(resolve(path)) ?? []).filter(({ state }) => state.isRaw);
    if (!now || rival || now.state.id === old.id || now.records <= records) return true;
    return !spanOf(old) || !spanOf(now.state) || areApartInTime(old, now.state);
  });
}

/** A meter's log is one run, unless the traces of its sessions lie beside it and divide it. */
function withoutDividedLogs(states: State[]): State[] {
  const names = states
    .filter(isRecording)
    .flatMap((run) => (run.aliases ?? []).map((alias) => ({ run, alias })));
  const byAlias = groupBy(names, ({ alias }) => alias);
  return states.filter((log) => {
    if (!isRecording(log)) return true;
    const parts = (byAlias.get(`session:${log.id}`) ?? []).flatMap(({ run }) =>
      run.id === log.id ? [] : run,
    );
    return parts.length < 2 || callsBeyond(log, joinRuns(parts)).length > 0;
  });
}

/** Adds one more state to those that are held, which share no call. */
function withState(held: State[], next: State): State[] {
  const rivals = held.filter((it) => !(it.isRaw && next.isRaw));
  const [same, others] = partition(rivals, (it) => isSameRun(it, next));
  const own = withoutCallsOf(others, next);
  if (same.length === 0) return [...held, own];
  const records = new Map(same.flatMap(({ archived }) => [...archived.records]));
  const earlier = { ...joinRuns(same), archived: { records }, isRaw: false };
  const settled = settle(earlier, own, own !== next);
  return settled[0] === earlier ? held : held.filter((it) => !same.includes(it)).concat(settled);
}

/** A run's id changes when a file of another form joins it, as a meter's log does. */
function isSameRun(a: State, b: State): boolean {
  if (a.id === b.id) return true;
  const [ofA, ofB] = [namesOf(a), namesOf(b)];
  // A subagent's log alone is a run under its own id. Some servers give many sessions one id.
  const isPart = ofA.includes(`session:${b.id}`) || ofB.includes(`session:${a.id}`);
  if (isPart && sourceOf(a) === sourceOf(b) && !areApartInTime(a, b)) return true;
  if (!hasFilesOf(a, b, 'names') && !hasFilesOf(b, a, 'names')) return false;
  if (formOf(a) !== formOf(b) && ofA.some((name) => ofB.includes(name))) return true;
  const ids = responseIdsOf([a]);
  if (!b.entries.some(({ responseId = '' }) => ids.has(responseId))) return false;
  // Trials have files of one name, and some servers reuse ids. A state has all an earlier one's calls.
  return formOf(a) !== formOf(b) || hasNamedCallsOf(a, b) || hasNamedCallsOf(b, a);
}

function hasNamedCallsOf(whole: State, part: State): boolean {
  const keys = new Set(whole.entries.map(callKey));
  return part.entries.filter(isNamed).every((call) => keys.has(callKey(call)));
}

/** Once its parent's log is deleted, a fork looks as if it had made the calls that it copied. */
function withoutCallsOf(others: readonly State[], state: State): State {
  const owners = others.filter((it) => formOf(it) === formOf(state));
  const keyOf = (call: Entry): string => `${call.responseId} ${sizeKey(call)}`;
  const taken = new Set(owners.flatMap(({ entries }) => entries.filter(isNamed).map(keyOf)));
  const entries = state.entries.filter((entry) => taken.size === 0 || !taken.has(keyOf(entry)));
  return entries.length === state.entries.length ? state : { ...state, entries };
}

function settle(old: State, next: State, hasLostParent: boolean): State[] {
  const [holdsOld, holdsNext] = [hasReread(next, old), hasReread(old, next)];
  // With nothing new in them, traces are read afresh unless they now prove less than they did.
  if (holdsOld && holdsNext) return [!hasLostParent && hasGapsOf(old, next) ? next : old];
  if (holdsOld || holdsNext) return [holdsOld ? next : old];
  // The same work can lie in files of other names.
  if (hasUsageOf(old, next) && hasGapsOf(old, next)) return [old];
  if (hasUsageOf(next, old) && hasGapsOf(next, old)) return [next];
  // The steps for raw traces settle these, such as a meter's log and a session that went on after it.
  if (sourceOf(old) !== sourceOf(next)) return [updatedBy(next, old), updatedBy(old, next)];
  const endOf = (state: State): number => spanOf(state)?.until ?? 0;
  const isOldLater = (endOf(old) - endOf(next) || totalOf(old) - totalOf(next)) > 0;
  return [isOldLater ? merged(old, next) : merged(next, old)];
}

/** Whether one state was made from all of another's files, as they were or grown since. */
function hasReread(whole: State, part: State): boolean {
  if (!hasFilesOf(whole, part, 'records')) return false;
  // The whole has read these very files, and found that another form decides.
  if (formOf(whole) !== formOf(part)) return true;
  // A file of the same name and length can still be another one, such as a stream written over.
  if (part.entries.some(isCall)) return areHeldElsewhere(callsBeyond(part, whole), whole);
  const isGrown = !hasFilesOf(part, whole, 'records') && !areApartInTime(whole, part);
  return hasUsageOf(whole, part) || (isGrown && fitsIn(sizeOfRuns([part]), sizeOfRuns([whole])));
}

/** One extractor can read a call in two files, such as a log and telemetry, and keep the other's. */
function areHeldElsewhere(calls: Entry[], { entries }: State): boolean {
  if (calls.length === 0) return true;
  const names = new Set(calls.map(({ file }) => fileNameOf(file)));
  const elsewhere = entries.filter(({ file }) => !names.has(fileNameOf(file)));
  if (elsewhere.length === entries.length) return fitsIn(sizeOf(calls), sizeOf(elsewhere));
  const sizes = new Set(elsewhere.map(sizeKey));
  return calls.every((call) => sizes.has(sizeKey(call)));
}

/** A smaller sum could as well be of another invocation, unless the two were at work together. */
function hasUsageOf(whole: State, part: State): boolean {
  const [all, some] = [sizeOfRuns([whole]), sizeOfRuns([part])];
  if (!fitsIn(some, all) || callsBeyond(part, whole).length > 0) return false;
  if (part.entries.some(isCall) || tokensIn(some) === 0) return true;
  if (areApartInTime(whole, part)) return false;
  return fitsIn(all, some) || Boolean(spanOf(whole) && spanOf(part));
}

function hasGapsOf(whole: State, part: State): boolean {
  const codes = new Set(whole.gaps.map(({ code }) => code));
  return part.gaps.every(({ code }) => codes.has(code));
}

function hasFilesOf(whole: State, part: State, by: 'names' | 'records'): boolean {
  const recordsIn = recordsByName(whole);
  return [...part.archived.records].every(
    ([path, records]) => recordsIn(path) >= (by === 'names' ? -Infinity : records),
  );
}

/**
 * Gives how many records a state has read of a file, or NaN if it has not read it. Files are told by
 * their names, since a history may be moved or copied to another machine.
 */
function recordsByName({ archived }: State): (path: string) => number {
  const shortestFirst = [...archived.records].sort(([, a], [, b]) => a - b);
  const longest = new Map(shortestFirst.map(([path, count]) => [fileNameOf(path), count]));
  return (path) => longest.get(fileNameOf(path)) ?? NaN;
}

/** A state without its gaps in the files that another has read further, and with their new lengths. */
function updatedBy(other: State, state: State): State {
  const [own, theirs] = [recordsByName(state), recordsByName(other)];
  const isStale = (path: string): boolean => theirs(path) > own(path);
  const gaps = state.gaps.filter(({ file }) => !isStale(file));
  const records = new Map(state.archived.records);
  for (const path of records.keys()) if (isStale(path)) records.set(path, theirs(path));
  return { ...state, gaps, archived: { records } };
}

/**
 * Two states that each hold something that the other lacks. Each call is kept once.
 *
 * The usual case is a log that has grown while a subagent's was deleted, and then the result is
 * what all the files would give. Otherwise nothing says how much of one state's sums the other
 * holds. Only the larger state's sums are kept then, and the total is a floor.
 */
function merged(later: State, earlier: State): State {
  const [inLater, inEarlier] = [recordsByName(later), recordsByName(earlier)];
  const isGone = (file: string): boolean => Number.isNaN(inLater(file));
  const [lost, gained] = [callsBeyond(earlier, later), callsBeyond(later, earlier)];
  const isOneLog =
    earlier.files.some((file) => inLater(file) > inEarlier(file)) &&
    lost.every(({ file }) => isGone(file)) &&
    earlier.entries.every((entry) => isCall(entry) || !isGone(entry.file)) &&
    !areApartInTime(later, earlier);
  const keepsLater = isOneLog || totalOf(later) >= totalOf(earlier);
  const [base, added] = keepsLater ? [later, lost] : [earlier, gained];

  const [next, old] = [updatedBy(earlier, later), updatedBy(later, earlier)];
  const threads = new Set(lost.map(({ thread }) => thread).filter((it) => it !== MAIN_THREAD));
  const isRestored = ({ code, thread }: Gap): boolean =>
    code === 'related_file_missing' && thread !== undefined && threads.has(thread);
  const keyOf = ({ code, file, line }: Gap): string => `${code} ${fileNameOf(file)} ${line}`;
  const gaps = next.gaps.filter((gap) => !isRestored(gap));
  const known = new Set(gaps.map(keyOf));
  if (!isOneLog && [later, earlier].some(hasUnnamedUsage)) {
    // Calls with no ids in two different files could still be the same ones.
    const mayOverlap = lost.length > 0 && gained.length > 0 && !lost.concat(gained).every(isNamed);
    gaps.push(gapBecauseOf(mayOverlap ? 'lookalike' : 'saved_not_covered', earlier));
  }
  const recordsOfGone = [...earlier.archived.records].filter(([path]) => isGone(path));
  return {
    ...supersede(base, [later, earlier]),
    startedAt: earliest([later.startedAt, earlier.startedAt]),
    files: later.files.concat(earlier.files.filter(isGone)),
    copies: (later.copies ?? []).concat((earlier.copies ?? []).filter(isGone)),
    entries: withSumsLess(base.entries, added, isOneLog).concat(added),
    gaps: gaps.concat(old.gaps.filter((gap) => !known.has(keyOf(gap)))),
    archived: { records: new Map([...recordsOfGone, ...next.archived.records]) },
    isRaw: later.isRaw || earlier.isRaw,
  };
}

/** The calls of one state that the other lacks. */
function callsBeyond({ entries }: RunEvidence, other: RunEvidence): Entry[] {
  const isInOneFile = (a: Entry, b: Entry): boolean => fileNameOf(a.file) === fileNameOf(b.file);
  const byId = groupBy(entries.concat(other.entries), (it) => it.responseId);
  const isIdOfOneCall = (it: Entry): boolean =>
    isNamed(it) && byId.get(it.responseId)?.length === 2;
  const twins = pairCalls(entries, other.entries, [
    [callKey],
    // A reply that was still arriving can change its input too. An id that is not reused is enough.
    [(it) => (isIdOfOneCall(it) ? it.responseId : it), isInOneFile],
    // Two records of a call, such as in a session's export and its stream, can differ in id and time.
    [sizeKey, (a, b) => (isNamed(a) ? !isNamed(b) : isNamed(b) || !isInOneFile(a, b))],
  ]);
  return entries.filter((it) => isCall(it) && !twins.has(it));
}

/** A summary holds the calls of a deleted log as a sum. With the calls back, that sum shrinks. */
function withSumsLess(entries: Entry[], calls: readonly Entry[], goesByTime: boolean): Entry[] {
  const inclusive = (it: Entry): Counts => normalize(it.counts, it.convention).counts;
  const pending = calls.map((call) => ({ call, counts: inclusive(call) }));
  return entries.flatMap((entry) => {
    if (isCall(entry)) return entry;
    const { from = -Infinity, until = Infinity } = (goesByTime && entry.interval) || {};
    const inside = pending.filter(
      ({ call: { model, time = from } }) =>
        couldBeOneModel(model, entry.model) && time >= from && time <= until,
    );
    if (inside.length === 0) return entry;
    let counts = inclusive(entry);
    for (const it of inside) {
      [counts, it.counts] = [countsBeyond(counts, it.counts), countsBeyond(it.counts, counts)];
    }
    return isBlank(counts) ? [] : { ...entry, counts, convention: undefined };
  });
}

function totalOf({ entries }: State): number {
  return tokensIn(sizeOf(entries));
}

function isNamed({ responseId }: Entry): boolean {
  return responseId !== undefined;
}
