/** Joins threads into runs. A run is a family: a root thread, with all the threads that it started. */
import { countsAgree, countsKey, sameCounts, type Counts } from '../../accounting/counts.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { earliest, groupBy, maxOf, rankedBy, sumBy, topFinder } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { twinsOf } from '../forms.js';
import { statedLabels } from '../runs.js';
import { gatherThreads, type Thread } from './copies.js';
import { codexGaps, type CodexCode } from './gaps.js';
import { inheritsTotal } from './records.js';
import type { Rollout } from './scan-rollout.js';
import type { Stream } from './scan-stream.js';
import type { CodexFacts } from './scan.js';

type Threads = ReadonlyMap<string, Thread>;

/** How long after a review begins its thread may be made. */
const REVIEW_START_MS = 2000;

export function link(files: readonly ScannedFile<CodexFacts>[], copies: Copies): RunEvidence[] {
  const threads = gatherThreads(files, copies);
  doubtUnmatchedStreams([...threads.values()]);
  const parents = parentsOf(threads);
  const rootOf = topFinder((id: string) => parents.get(id));
  const families = groupBy(threads.values(), ({ id }) => rootOf(id));
  return Array.from(families, ([rootId, family]) => runOf(rootId, family, threads));
}

/** An old stream is matched to its rollout by their calls, which fails if either has lost some. */
function doubtUnmatchedStreams(threads: readonly Thread[]): void {
  const unmatched = threads
    .flatMap(({ rollouts, streams }) => (rollouts.length === 0 ? streams : []))
    .filter(({ form }) => form === 'old-exec');
  if (unmatched.length === 0) return;
  const calls = threads.flatMap(({ rollouts }) => rollouts.flatMap((it) => it.calls));
  const logged = new Set(calls.map(({ counts }) => countsKey(counts)));
  for (const stream of unmatched) {
    if (stream.entries.some(({ counts }) => logged.has(countsKey(counts))))
      stream.gaps.push(codexGaps.at('stream_of_a_rollout', stream));
  }
}

function parentsOf(threads: Threads): Map<string, string> {
  const rollouts = [...threads.values()].flatMap((thread) => thread.rollouts);
  const reviews = rollouts.flatMap(({ header, reviews }) =>
    reviews.map((it) => ({ ...it, root: header })),
  );
  const reviewsByTurn = groupBy(reviews, (review) => review.turnId);
  // In older versions a review's thread does not name its parent. The parent is then the thread that
  // logs the same turn id, or else the only one in that folder that began a review at that time.
  const reviewRootOf = ({ header, closedTurns }: Rollout): string | undefined => {
    const { project, startedAt = NaN } = header;
    const [logged] = closedTurns.flatMap((turn) => reviewsByTurn.get(turn) ?? []);
    if (logged) return logged.root.id;
    const [timely, rival] = (reviewsByTurn.get(undefined) ?? []).filter(
      ({ root, time = NaN }) =>
        root.project === project && Math.abs(startedAt - time) <= REVIEW_START_MS,
    );
    return rival ? undefined : timely?.root.id;
  };
  const parents = new Map<string, string>();
  for (const { id, streams } of threads.values()) {
    for (const { parentId } of streams) if (parentId !== undefined) parents.set(id, parentId);
  }
  for (const child of rollouts) {
    const { id, role, parentId } = child.header;
    const parent = parentId ?? (role === 'review' ? reviewRootOf(child) : undefined);
    if (parent !== undefined) parents.set(id, parent);
  }
  return parents;
}

/** The root itself may have no file. */
function runOf(rootId: string, family: readonly Thread[], threads: Threads): RunEvidence {
  const root = threads.get(rootId);
  const rollouts = family.flatMap((thread) => thread.rollouts);
  const { outcome = 'unknown', failure } = (root && endOf(root)) ?? {};
  const streamed = family.filter((thread) => thread.rollouts.length === 0);
  const firstStream = root?.streams[0];
  const project = (root?.rollouts[0] ?? rollouts[0])?.header.project ?? firstStream?.project;
  const otherIds = family.flatMap((it) => (it === root ? it.madeUpIds : [it.id, ...it.madeUpIds]));
  const gaps = family.flatMap((it) => (it.rollouts[0] ? gapsOfRollouts(it) : gapsOfStreams(it)));
  return {
    id: rootId,
    harness: 'codex',
    aliases: otherIds.map((id) => `session:${id}`),
    outcome,
    startedAt: earliest(rollouts.map(({ header }) => header.startedAt)) ?? firstStream?.startedAt,
    files: family.flatMap((thread) => thread.files),
    copies: family.flatMap((thread) => thread.copies),
    labels: statedLabels({ project, note: failure && `the last turn failed: ${failure}` }),
    entries: distinctCalls(rollouts, threads).concat(streamed.flatMap(entriesOfStreams)),
    gaps: gaps.concat(
      rollouts.flatMap((rollout) => firstCountGaps(rollout, threads)),
      absentChildren(family, threads),
      absentParents(rootId, rollouts, threads),
      absentReviewers(rollouts),
      root || rollouts[0] ? [] : missing(family[0]?.streams[0] as Stream, `the parent ${rootId}`),
    ),
  };
}

/** Some local servers give every response one id, so a repeat must also have the same counts. */
function distinctCalls(rollouts: readonly Rollout[], threads: Threads): Entry[] {
  const seen = new Map<string, Counts>();
  const distinct: Entry[] = [];
  const add = (call: Entry): void => {
    const { responseId, counts } = call;
    const earlier = responseId && seen.get(responseId);
    if (responseId) seen.set(responseId, counts);
    if (!earlier || !countsAgree(earlier, counts)) distinct.push(call);
  };
  for (const it of rollouts)
    (repeatsSource(it, threads) ? it.calls.slice(1) : it.calls).forEach(add);
  const copies = rollouts.flatMap(({ reviewerCalls }) => reviewerCalls);
  if (copies.length === 0) return distinct;
  // A reviewer's own call has no id if the line with that is lost.
  const twins = twinsOf(
    copies,
    distinct.filter(({ responseId }) => !responseId),
  );
  copies.filter((_, at) => !twins[at]).forEach(add);
  return distinct;
}

// A thread that has only streams

/**
 * Each `codex exec` prints the running total of the whole thread, so the largest total includes the
 * others. Calls that the app server printed after that total are added. Two connections can print
 * the same call, so those are told apart by the running total after them.
 */
function entriesOfStreams({ streams }: Thread): Entry[] {
  const totals = streams.flatMap(({ total }) => total ?? []);
  const [largest] = rankedBy(totals, ({ counts }) => [inputTotalOf(counts)]);
  const later = new Map<unknown, Entry>();
  for (const { entries, totalsAfter } of streams) {
    for (const [at, call] of entries.entries()) {
      const total = totalsAfter?.[at];
      const isHeld = largest && (!total || inputTotalOf(total) <= inputTotalOf(largest.counts));
      if (!isHeld) later.set(total ? countsKey(total) : at, call);
    }
  }
  const webSearches = sumBy(totals, (total) => total.webSearches ?? 0) || undefined;
  return largest ? [{ ...largest, webSearches }, ...later.values()] : [...later.values()];
}

/** A total that cannot be read may be the largest. */
function inputTotalOf({ input_tokens: input }: Counts): number {
  return input === null || Number.isNaN(input) ? Infinity : input;
}

function gapsOfStreams({ streams }: Thread): Gap[] {
  const gaps = streams.flatMap(({ gaps, gapsIfAlone = [], form }) => [
    // Usage comes only at the end of a turn, so a stream that stops early lacks all of it.
    ...gaps.map((gap): Gap =>
      form === 'exec' && codexGaps.is('turn_unfinished', gap) ? { ...gap, hides: 'anything' } : gap,
    ),
    ...gapsIfAlone,
  ]);
  // A running total can hold the work of earlier invocations, or of the thread that this one forks.
  const doubts = streams.some(({ total }) => total) ? 'everything' : 'nothing';
  return [...gaps, codexGaps.at('codex_stream_only', streams[0] as Stream, { doubts })];
}

// A thread that has a rollout. Its streams add no tokens, but can show what the rollout does not.

function endOf(thread: Thread): Pick<Stream, 'outcome' | 'failure'> | undefined {
  const rollout = thread.rollouts.at(-1);
  if (!rollout) return thread.streams.at(-1);
  return rollout.outcome === 'unknown' ? failedStreamOf(thread) : rollout;
}

/**
 * Before 0.100 a rollout does not mark the end of a turn, so a turn that failed looks like one that
 * was killed. Returns a failed stream if the streams rule out a kill: every turn has its stream,
 * and there are as many failed streams as open turns.
 */
function failedStreamOf({ rollouts, streams }: Thread): Stream | undefined {
  const failed = streams.filter(({ outcome }) => outcome === 'failed');
  if (failed.length === 0 || streams.length < turnsOf(rollouts)) return undefined;
  const open = rollouts.flatMap(({ gaps }) => gaps.filter(isNamed('turn_unfinished')));
  return failed.length >= open.length ? failed[0] : undefined;
}

function gapsOfRollouts(thread: Thread): Gap[] {
  const { rollouts, streams } = thread;
  const detail = failedStreamOf(thread)?.failure;
  const own = rollouts.flatMap(({ gaps, calls }) =>
    gaps.map((gap) => {
      if (!detail || !codexGaps.is('turn_unfinished', gap)) return gap;
      const name = calls.length > 0 ? 'turn_failed' : 'failed_at_once';
      return codexGaps.at(name, gap, { detail, thread: gap.thread, interval: gap.interval });
    }),
  );
  const hasEveryStream = streams.length >= turnsOf(rollouts);
  return own.concat(
    notShownBy(own, streams),
    hasEveryStream ? [] : rollouts.flatMap((it) => it.gapsWithoutStreams),
    rolloutsOutOfDate(thread),
  );
}

/** A lost request that both a rollout and its stream show must be allowed for only once. */
function notShownBy(inRollouts: readonly Gap[], streams: readonly Stream[]): Gap[] {
  const inStreams = streams.flatMap(({ gaps }) => gaps);
  if (inStreams.length === 0) return [];
  let attempts = inRollouts.filter(isNamed('attempt_without_usage', 'turn_failed')).length;
  let breaks = inRollouts.filter(isNamed('turn_unfinished', 'turn_aborted')).length;
  return inStreams.filter((gap) => {
    if (codexGaps.is('attempt_without_usage', gap)) return attempts-- <= 0;
    return !codexGaps.is('turn_unfinished', gap) || breaks-- <= 0;
  });
}

function rolloutsOutOfDate({ rollouts, streams, diverged }: Thread): Gap[] {
  const first = rollouts[0] as Rollout;
  const isOnlyRewinds = rollouts.every(({ header }) => header.isRewind);
  const gaps = isOnlyRewinds ? [missing(first, 'the file from before the rewind')] : [];
  if (diverged) return [...gaps, stale(first, `the copy in ${diverged.file} differs`)];
  const reach = maxOf(rollouts, (rollout) => rollout.peakInput);
  const goesFurther = ({ total, totalsAfter }: Stream): boolean =>
    ((total?.counts ?? totalsAfter?.at(-1))?.input_tokens ?? 0) > reach;
  const ahead = streams.find(goesFurther) ?? streams[turnsOf(rollouts)];
  return ahead ? [...gaps, stale(first, `${ahead.file} goes further`)] : gaps;
}

// A fork from before 0.153. If its first response has no usage, Codex repeats the count that the
// fork inherited. That looks like a request, and only the source's totals show that it is none.

function repeatsSource(fork: Rollout, threads: Threads): boolean {
  const total = fork.possiblyInheritedTotal;
  if (!total) return false;
  return sourcesOf(fork, threads).some((it) => it.totals.some((own) => sameCounts(own, total)));
}

function firstCountGaps(fork: Rollout, threads: Threads): Gap[] {
  const [first] = fork.calls;
  if (!fork.possiblyInheritedTotal || !first) return [];
  const { model, thread, subagent, time } = first;
  const scope = { model, thread, subagent, interval: instant(time) };
  if (repeatsSource(fork, threads)) return [codexGaps.at('attempt_without_usage', first, scope)];
  if (sourcesOf(fork, threads).some((source) => showsInheritedTotal(source, fork))) return [];
  const detail = `thread ${fork.header.forkedFrom ?? fork.header.id}`;
  return [codexGaps.at('codex_fork_source_absent', first, { ...scope, detail })];
}

/** Whether the source is whole enough that the total which the fork inherited would be in it. */
function showsInheritedTotal(source: Rollout, fork: Rollout): boolean {
  const { header, gaps, totals, endOrdinal = 0 } = source;
  if (endOrdinal < (fork.header.branchesAt ?? 0)) return false;
  if (gaps.some(isNamed('lines_missing', 'usage_unreadable'))) return false;
  // A source that is itself a fork has inherited its first total, which is then not among its own.
  const ownFrom = inheritsTotal(header) ? (totals[0]?.input_tokens ?? Infinity) : 0;
  return ownFrom <= (fork.possiblyInheritedTotal?.input_tokens ?? 0);
}

function sourcesOf(fork: Rollout, threads: Threads): Rollout[] {
  const { forkedFrom, id } = fork.header;
  return (threads.get(forkedFrom ?? id)?.rollouts ?? []).filter((source) => source !== fork);
}

// Whether a family's files are all there, and were copied at the same moment

function absentChildren(family: readonly Thread[], threads: Threads): Gap[] {
  const gaps = new Map<string, Gap>();
  for (const { file, mentions = [] } of family.flatMap((it) => [...it.rollouts, ...it.streams])) {
    for (const { threadId, line, completedTurn } of mentions) {
      if (gaps.has(threadId)) continue;
      const { rollouts = [], streams = [] } = threads.get(threadId) ?? {};
      if (!rollouts[0] && streams.some((it) => it.parentId !== undefined)) continue;
      if (!rollouts[0]) gaps.set(threadId, missing({ file, line }, `thread ${threadId}`));
      else if (completedTurn && !rollouts.some((it) => it.closedTurns.includes(completedTurn))) {
        gaps.set(threadId, stale(rollouts[0], `turn ${completedTurn} is not closed`));
      }
    }
  }
  return [...gaps.values()];
}

/** A parent must be there, and must name each child that it spawned. */
function absentParents(rootId: string, rollouts: readonly Rollout[], threads: Threads): Gap[] {
  const children = rollouts.filter(({ header }) => header.role !== 'root' || header.parentId);
  if (children.length === 0) return [];
  const named = new Set(rollouts.flatMap(({ mentions }) => mentions.map((it) => it.threadId)));
  return children.flatMap((child) => {
    const { role, parentId, id } = child.header;
    if (parentId === undefined) return id === rootId ? missing(child, 'the parent thread') : [];
    const parent = threads.get(parentId)?.rollouts[0];
    if (!parent) return missing(child, `the parent ${parentId}`);
    const isUnknownToParent = role === 'spawned' && !named.has(id);
    return isUnknownToParent ? stale(parent, `its child ${id} is not named`) : [];
  });
}

function absentReviewers(rollouts: readonly Rollout[]): Gap[] {
  const reviews = rollouts.flatMap(({ file, reviews }) => reviews.map((it) => ({ file, ...it })));
  const found = rollouts.filter(({ header }) => header.role === 'review').length;
  const gaps = reviews.slice(found).map((place) => missing(place, 'the thread of a review'));
  const copies = rollouts.flatMap((rollout) => rollout.reviewerCalls);
  if (copies.length === 0) return gaps;
  const recorded = new Set(rollouts.flatMap(({ calls }) => calls.map((call) => call.responseId)));
  const copy = copies.find(({ responseId }) => !recorded.has(responseId));
  // The parent's copies are counted, so only an attempt that was lost can be missing.
  if (copy) gaps.push({ ...missing(copy, "the automatic reviewer's thread"), hides: 'request' });
  return gaps;
}

function missing(place: Place, detail: string): Gap {
  return codexGaps.at('rollout_missing', place, { detail });
}

function stale(place: Place, detail: string): Gap {
  return codexGaps.at('rollout_stale', place, { detail });
}

function isNamed(...names: CodexCode[]): (gap: Gap) => boolean {
  return (gap) => names.some((name) => codexGaps.is(name, gap));
}

function turnsOf(rollouts: readonly Rollout[]): number {
  return sumBy(rollouts, (rollout) => rollout.turns);
}
