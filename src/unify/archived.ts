/**
 * An archived run beside its traces, or beside another state of itself. Since it was archived, the
 * session may have grown, some of its files may have been deleted, or both. An archive has the
 * calls themselves, so unlike a report it can be merged with what is left.
 */
import { resolve } from 'node:path';
import { countsBeyond, isBlank, type Counts } from '../accounting/counts.js';
import {
  MAIN_THREAD,
  namesOf,
  pathsOf,
  sourceOf,
  type Entry,
  type RunEvidence,
} from '../accounting/evidence.js';
import { callKey, spanOf } from '../accounting/fingerprint.js';
import type { Gap } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import { compareText, earliest, getOrCreate, groupBy, partition } from '../collections.js';
import { joinRuns } from '../extractors/runs.js';
import { gapBecauseOf } from './gaps.js';
import {
  areApartInTime,
  couldBeOneModel,
  families,
  fileNameOf,
  fitsIn,
  formOf,
  hasUnnamedUsage,
  isRecording,
  responseIdsOf,
  sizeKey,
  sizeOf,
  sizeOfRuns,
  supersede,
  type Size,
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
  const hasGainedId = gainedIdTest(raw, recordsIn);
  const stored = archived
    .map(withItsTraces)
    .filter((run) => !hasGainedId(run))
    .sort(fullestFirst);
  const all = withoutDividedLogs(withoutOutdatedPlaceholders(stored, raw));
  const ownNames = new Set(all.map(({ id }) => `session:${id}`));
  // All the runs of one meter's log have its name, which alone is no reason to compare them.
  const keysOf = (run: RunEvidence): string[] => [
    ...namesOf(run).filter((name) => !isRecording(run) || ownNames.has(name)),
    ...responseIdsOf([run]),
  ];
  const states = families(all, (run) => run.archived, keysOf).flatMap((family) => {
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

/** A stream may state its id only at its end. Until then it was an empty run under a made-up one. */
function gainedIdTest(raw: RunEvidence[], recordsIn: RecordsIn): (stored: RunEvidence) => boolean {
  const readings = raw.flatMap((run) => pathsOf(run).map((path) => ({ run, path })));
  const byPath = groupBy(readings, ({ path }) => resolve(path));
  return (stored) => {
    const [[path, records] = ['', Infinity], second] = stored.archived?.records ?? [];
    const [now, rival] = byPath.get(resolve(path)) ?? [];
    if (!now || second || rival || now.run.id === stored.id || recordsIn(now.path) <= records)
      return false;
    const isEmpty = !stored.reduced?.length && totalOf(stored.entries) === 0;
    return isEmpty && !!spanOf(stored) && !!spanOf(now.run) && !areApartInTime(stored, now.run);
  };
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

/** A meter's log is one run, unless the traces of its sessions lie beside it and divide it. */
function withoutDividedLogs(runs: RunEvidence[]): RunEvidence[] {
  const parts = new Map<string, RunEvidence[]>();
  for (const run of runs.filter(isRecording)) {
    for (const alias of run.aliases ?? []) getOrCreate(parts, alias, () => []).push(run);
  }
  return runs.filter((run) => {
    const own = parts.get(`session:${run.id}`)?.filter(({ id }) => id !== run.id) ?? [];
    return !isRecording(run) || own.length < 2 || callsBeyond(run, joinRuns(own)).length > 0;
  });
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
  const settled = settle(earlier, own, own !== next);
  if (settled[0] === earlier) return;
  held.splice(0, held.length, ...held.filter((it) => !same.includes(it)), ...settled);
}

/** A run's id changes when a file of another form joins it, as a meter's log does. */
function isSameRun(a: State, b: State): boolean {
  if (a.run.id === b.run.id) return true;
  const [ofA, ofB] = [namesOf(a.run), namesOf(b.run)];
  const isOneSource = sourceOf(a.run) === sourceOf(b.run);
  // A subagent's log alone is a run under its own id. Some servers give many sessions one id.
  const isPart = ofA.includes(`session:${b.run.id}`) || ofB.includes(`session:${a.run.id}`);
  if (isOneSource && isPart && !areApartInTime(a.run, b.run)) return true;
  if (!hasFilesOf(a, b, 'names') && !hasFilesOf(b, a, 'names')) return false;
  if (formOf(a.run) !== formOf(b.run) && ofA.some((name) => ofB.includes(name))) return true;
  const ids = responseIdsOf([a.run]);
  return b.run.entries.some(({ responseId = '' }) => ids.has(responseId));
}

/** Once its parent's log is deleted, a fork looks as if it had made the calls that it copied. */
function withoutCallsOf(owners: readonly State[], state: State): State {
  const taken = new Set(owners.flatMap(({ run }) => run.entries.filter(isNamed).map(callKey)));
  const { entries } = state.run;
  const own = taken.size > 0 ? entries.filter((entry) => !taken.has(callKey(entry))) : entries;
  return own.length === entries.length ? state : { ...state, run: { ...state.run, entries: own } };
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
  if (sourceOf(old.run) !== sourceOf(next.run)) return [updatedBy(next, old), updatedBy(old, next)];
  const endOf = ({ run }: State): number => spanOf(run)?.until ?? 0;
  const isOldLater =
    (endOf(old) - endOf(next) || totalOf(old.run.entries) - totalOf(next.run.entries)) > 0;
  return [isOldLater ? merged(old, next) : merged(next, old)];
}

/** Whether one state was made from all of another's files, as they were or grown since. */
function hasReread(whole: State, part: State): boolean {
  if (!hasFilesOf(whole, part, 'records')) return false;
  // The whole has read these very files, and found that another form decides.
  if (formOf(whole.run) !== formOf(part.run)) return true;
  // A file of the same name and length can still be another one, such as a stream written over.
  if (part.run.entries.some(isCall))
    return areHeldElsewhere(callsBeyond(part.run, whole.run), whole.run);
  const isGrown = !hasFilesOf(part, whole, 'records') && !areApartInTime(whole.run, part.run);
  return hasUsageOf(whole, part) || (isGrown && fitsIn(sizeOfState(part), sizeOfState(whole)));
}

/** One extractor can read a call in two files, such as a log and telemetry, and keep the other's. */
function areHeldElsewhere(calls: Entry[], { entries }: RunEvidence): boolean {
  if (calls.length === 0) return true;
  const names = new Set(calls.map(({ file }) => fileNameOf(file)));
  const elsewhere = entries.filter(({ file }) => !names.has(fileNameOf(file)));
  if (elsewhere.length === entries.length) return fitsIn(sizeOf(calls), sizeOf(elsewhere));
  const sizes = new Set(elsewhere.map(sizeKey));
  return calls.every((call) => sizes.has(sizeKey(call)));
}

/** A smaller sum could as well be of another invocation, unless the two were at work together. */
function hasUsageOf(whole: State, part: State): boolean {
  const [all, some] = [sizeOfState(whole), sizeOfState(part)];
  if (!fitsIn(some, all) || callsBeyond(part.run, whole.run).length > 0) return false;
  if (part.run.entries.some(isCall) || some.input + some.output === 0) return true;
  if (areApartInTime(whole.run, part.run)) return false;
  return fitsIn(all, some) || Boolean(spanOf(whole.run) && spanOf(part.run));
}

function hasGapsOf(whole: State, part: State): boolean {
  const codes = new Set(whole.run.gaps.map(({ code }) => code));
  return part.run.gaps.every(({ code }) => codes.has(code));
}

/** Files are told by their names, since a history may be moved or copied to another machine. */
function hasFilesOf(whole: State, part: State, by: 'names' | 'records'): boolean {
  const recordsIn = recordsByName(whole);
  return [...part.records].every(([path, records]) => {
    const known = recordsIn(path);
    return known !== undefined && (by === 'names' || known >= records);
  });
}

/** Gives how many records a state has read of the file with this name, if it has read it. */
function recordsByName({ records }: State): (path: string) => number | undefined {
  const longest = new Map<string, number>();
  for (const [path, count] of records) {
    const name = fileNameOf(path);
    longest.set(name, Math.max(count, longest.get(name) ?? count));
  }
  return (path) => longest.get(fileNameOf(path));
}

/** A state without its gaps in the files that another has read further, and with their new lengths. */
function updatedBy(other: State, state: State): State {
  const [own, theirs] = [recordsByName(state), recordsByName(other)];
  const isStale = (path: string): boolean => (theirs(path) ?? -1) > (own(path) ?? Infinity);
  const gaps = state.run.gaps.filter(({ file }) => !isStale(file));
  const records = new Map(state.records);
  for (const path of records.keys()) if (isStale(path)) records.set(path, theirs(path) ?? 0);
  return { ...state, run: { ...state.run, gaps }, records };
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
  const isGone = (file: string): boolean => inLater(file) === undefined;
  const lost = callsBeyond(earlier.run, later.run);
  const sums = earlier.run.entries.filter((entry) => !isCall(entry));
  const isOneLog =
    earlier.run.files.some((file) => (inLater(file) ?? -1) > (inEarlier(file) ?? -1)) &&
    [...lost, ...sums].every((entry) => isCall(entry) === isGone(entry.file)) &&
    !areApartInTime(later.run, earlier.run);
  const keepsLater = isOneLog || totalOf(later.run.entries) >= totalOf(earlier.run.entries);
  const [base, added] = keepsLater ? [later, lost] : [earlier, callsBeyond(later.run, earlier.run)];

  const [next, old] = [updatedBy(earlier, later), updatedBy(later, earlier)];
  const threads = new Set(lost.map(({ thread }) => thread).filter((it) => it !== MAIN_THREAD));
  const isRestored = ({ code, thread }: Gap): boolean =>
    code === 'related_file_missing' && thread !== undefined && threads.has(thread);
  const keyOf = ({ code, file, line }: Gap): string => `${code} ${fileNameOf(file)} ${line}`;
  const gaps = next.run.gaps.filter((gap) => !isRestored(gap));
  const known = new Set(gaps.map(keyOf));
  const both = [later.run, earlier.run];
  if (!isOneLog && both.some(hasUnnamedUsage)) {
    // Calls with no ids in two different files could still be the same ones.
    const gained = callsBeyond(later.run, earlier.run);
    const mayOverlap = lost.length > 0 && gained.length > 0 && !lost.concat(gained).every(isNamed);
    gaps.push(gapBecauseOf(mayOverlap ? 'lookalike' : 'saved_not_covered', earlier.run));
  }
  const run = {
    ...supersede(base.run, both),
    startedAt: earliest(both.map(({ startedAt }) => startedAt)),
    files: later.run.files.concat(earlier.run.files.filter(isGone)),
    copies: (later.run.copies ?? []).concat((earlier.run.copies ?? []).filter(isGone)),
    entries: withSumsLess(base.run.entries, added, isOneLog).concat(added),
    gaps: gaps.concat(old.run.gaps.filter((gap) => !known.has(keyOf(gap)))),
  };
  return {
    run,
    records: new Map([...[...earlier.records].filter(([path]) => isGone(path)), ...next.records]),
    isRaw: later.isRaw || earlier.isRaw,
  };
}

/** The calls of one state that the other lacks. */
function callsBeyond(run: RunEvidence, other: RunEvidence): Entry[] {
  const known = groupBy(other.entries.filter(isCall), callKey);
  const unmatched = run.entries.filter((it) => isCall(it) && !known.get(callKey(it))?.pop());
  if (unmatched.length === 0) return [];
  const spare = [...known.values()].flat();
  const [byId, bySize] = [groupBy(spare, (it) => it.responseId), groupBy(spare, sizeKey)];
  const ours = groupBy(run.entries, (it) => it.responseId);
  const isInOneFile = (a: Entry, b: Entry): boolean => fileNameOf(a.file) === fileNameOf(b.file);
  return unmatched.filter((call) => {
    const { responseId: id } = call;
    // A reply that was still arriving can change its input too. An id that is not reused is enough.
    const [twin, second] = (id && ours.get(id)?.length === 1 && byId.get(id)) || [];
    if (twin && !second && isInOneFile(twin, call)) return false;
    // Two records of a call, such as in a session's export and its stream, can differ in id and time.
    const alike = bySize.get(sizeKey(call)) ?? [];
    const at = alike.findIndex((it) => (it.responseId ? !id : id || !isInOneFile(it, call)));
    if (at >= 0) alike.splice(at, 1);
    return at < 0;
  });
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

function sizeOfState({ run }: State): Size {
  return sizeOfRuns([run]);
}

function totalOf(entries: Entry[]): number {
  const { input, output } = sizeOfRuns([{ entries }]);
  return input + output;
}

function isCall({ kind }: Entry): boolean {
  return kind === 'call';
}

function isNamed({ responseId }: Entry): boolean {
  return responseId !== undefined;
}
