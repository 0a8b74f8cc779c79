/** Joins trajectories with their subagents and continuations, and makes a run of each family. */
import { basename, dirname, resolve } from 'node:path';
import {
  countsBeyond,
  fallsShort,
  isBlank,
  mapCounts,
  plusStated,
  type Counts,
} from '../../accounting/counts.js';
import { MAIN_THREAD, namesOf, type Entry, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Interval } from '../../accounting/gaps.js';
import { instant, intervalAround } from '../../accounting/intervals.js';
import { normalize } from '../../accounting/normalize.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { earliest, getOrCreate, groupBy, unique } from '../../collections.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, repeatFilter, type Reply } from '../../providers/reply.js';
import { linkEvents } from '../atof/link.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, joinRuns } from '../runs.js';
import { atifGaps } from './gaps.js';
import type { AtifFacts, Reference, Trajectory } from './scan.js';

/** One trajectory in its newest form, wherever copies of it lie. */
interface Member {
  newest: Trajectory;
  /** Every form of it, the newest too. */
  copies: Trajectory[];
  /** The files whose damage is a loss for it. */
  files: string[];
  children: Set<Member>;
  continuation?: Member;
  absent: Reference[];
}

/** A trajectory that nothing refers to, then its subagents and continuations. */
type Family = [Member, ...Member[]];

const SIDES = ['input_tokens', 'output_tokens'] as const;

export function linkTrajectories(files: readonly ScannedFile<AtifFacts>[]): RunEvidence[] {
  const eventLogs = files.map((file) => ({ ...file, facts: file.facts.events }));
  const isNewReply = repeatFilter();
  const parts = findFamilies(files).map((family) => describeFamily(family, isNewReply));
  // Trajectories that lie together and share a session are one run, even with no reference.
  const runs = [
    ...groupBy(parts, (run) => `${run.id} ${dirname(run.files[0] ?? '')}`).values(),
  ].map(joinRuns);
  return [...linkEvents(eventLogs, 'atif'), ...withDistinctIds(runs)];
}

/** Some converters give every run the same session id. */
function withDistinctIds(runs: readonly RunEvidence[]): RunEvidence[] {
  return [...groupBy(runs, (run) => run.id).values()].flatMap((namesakes) => {
    if (namesakes.length === 1) return namesakes;
    return namesakes.map((run) => {
      const content = [run.startedAt, run.entries.map((entry) => entry.counts)];
      return { ...run, id: `${run.id}#${digest(content)}`, aliases: namesOf(run) };
    });
  });
}

/** Follows the references between trajectories, across files and their copies. */
function findFamilies(files: readonly ScannedFile<AtifFacts>[]): Family[] {
  const memberOf = mergeCopies(files);
  const members = unique(memberOf.values());
  for (const { facts } of files) {
    for (const trajectory of facts.trajectories) {
      const host = facts.trajectories[trajectory.host ?? -1];
      const child = memberOf.get(trajectory);
      if (host && child) memberOf.get(host)?.children.add(child);
    }
  }
  const lookUp = referenceFinder(memberOf);
  for (const member of members) {
    for (const reference of member.newest.references) {
      const target = lookUp(member, reference);
      if (!target) member.absent.push(reference);
      else member.children.add(target);
      if (reference.isContinuation) member.continuation = target;
    }
  }

  // Trajectories that refer to each other in a cycle have no root. So after the true roots, any
  // trajectory that is still left starts a family.
  const referred = new Set(members.flatMap((member) => [...member.children]));
  const taken = new Set<Member>();
  return [...members.filter((member) => !referred.has(member)), ...referred].flatMap((root) =>
    taken.has(root) ? [] : [gather(root, taken)],
  );
}

function gather(root: Member, taken: Set<Member>): Family {
  const family: Family = [root];
  taken.add(root);
  for (const { children } of family) {
    for (const child of children) {
      if (!taken.has(child)) family.push(child);
      taken.add(child);
    }
  }
  return family;
}

/** Some converters give every run the same ids, so a copy must also repeat the steps. */
function mergeCopies(files: readonly ScannedFile<AtifFacts>[]): Map<Trajectory, Member> {
  const all = files.flatMap((file) => file.facts.trajectories.map((it) => ({ file, it })));
  const memberOf = new Map<Trajectory, Member>();
  for (const namesakes of groupBy(all, ({ it }) => idsOf(it)).values()) {
    const candidates = namesakes.map(({ file, it }) => ({
      it,
      file,
      marks: namesakes.length > 1 ? runningDigests(it.stepKeys) : [''],
      // Between two copies with the same steps, the later one has larger totals, or names its
      // continuation.
      records: (it.totals?.counts.input_tokens || 0) + it.references.length,
    }));
    const settled = settleCopies(candidates, (candidate) => candidate);
    const counted = new Set(settled.files);
    const holders = new Map<string | undefined, Member>();
    for (const { it: newest, marks } of settled.kept) {
      const member: Member = { newest, copies: [], files: [], children: new Set(), absent: [] };
      for (const mark of marks) getOrCreate(holders, mark, () => member);
    }
    for (const { it, marks } of candidates) {
      const member = holders.get(marks.at(-1)) as Member;
      member.copies.push(it);
      if (counted.has(it.file)) member.files.push(it.file);
      memberOf.set(it, member);
    }
  }
  return memberOf;
}

function idsOf({ sessionId, trajectoryId, agent }: Trajectory): string {
  return [sessionId, trajectoryId, agent].join();
}

/** One value for each number of leading steps, from none to all. */
function runningDigests(stepKeys: readonly string[]): string[] {
  let last = '';
  return [last, ...stepKeys.map((stepKey) => (last = digest(last + stepKey)))];
}

/** Ids are not always unique, so they are looked up only in the folder of the one that refers. */
function referenceFinder(
  memberOf: ReadonlyMap<Trajectory, Member>,
): (from: Member, reference: Reference) => Member | undefined {
  const byName = new Map<string, Set<Member>>();
  for (const [folder, neighbours] of groupBy(memberOf, ([{ file }]) => resolve(dirname(file)))) {
    for (const [{ file, host, trajectoryId, sessionId }, member] of neighbours) {
      const path = host === undefined ? resolve(file).replace(/\.(?:gz|zst)$/, '') : undefined;
      for (const name of lookupKeys(folder, { path, trajectoryId, sessionId })) {
        getOrCreate(byName, name, () => new Set()).add(member);
      }
    }
  }
  return (from, reference) => {
    // Many trajectories can have the same session id. So it is used only if the reference has no
    // trajectory id, and it is not the referrer's own.
    const isShared =
      reference.trajectoryId !== undefined || reference.sessionId === from.newest.sessionId;
    const usable = isShared ? { ...reference, sessionId: undefined } : reference;
    return from.copies
      .flatMap(({ file }) => lookupKeys(resolve(dirname(file)), usable))
      .flatMap((name) => [...(byName.get(name) ?? [])])
      .find((member) => member !== from);
  };
}

function lookupKeys(folder: string, names: Omit<Reference, 'isContinuation'>): string[] {
  const { path, trajectoryId, sessionId } = names;
  return [
    path && `path ${resolve(folder, path)}`,
    trajectoryId && `trajectory ${trajectoryId} ${folder}`,
    sessionId && `session ${sessionId} ${folder}`,
  ].flatMap((name) => name ?? []);
}

function describeFamily(family: Family, isNewReply: (reply: Reply) => boolean): RunEvidence {
  const root = family[0].newest;
  const trajectories = family.map((member) => member.newest);
  const { entries, gaps, costs } = readCalls(family, isNewReply);
  const counter = wholeRunTotalsIn(family, entries);
  const steps = sumOf(entries);
  const remainder = counter ? remainderOf(counter, steps, entries, spanOf(trajectories)) : [];
  const isEmpty = entries.length + remainder.length === 0 && !trajectories.some(hasCalls);
  const cost = (costs.length > 0 ? counter : (counter ?? root))?.totals?.costUsd;
  const files = unique(family.flatMap((member) => [member.newest.file, ...member.files]));
  return {
    id:
      root.sessionId ?? root.trajectoryId ?? digest([idsOf(root), ...root.stepKeys, ''].join(';')),
    harness: 'atif',
    source: 'export',
    aliases: unique(
      [...trajectories, ...family.flatMap(({ absent }) => absent)].flatMap(({ sessionId }) =>
        // Terminus-2 names the later segments of a session by adding to its id.
        sessionId ? [`session:${sessionId}`, `session:${sessionId.replace(/-cont-\d+$/, '')}`] : [],
      ),
    ),
    outcome: 'unknown',
    startedAt: earliest(trajectories.map(({ span }) => span?.from)),
    files,
    copies: unique(family.flatMap(({ copies }) => copies.map(({ file }) => file))),
    labels: root.agent === undefined ? {} : { agent: root.agent },
    entries: entries.concat(remainder),
    gaps: [
      formGap(root, trajectories),
      ...gaps,
      ...(isEmpty && !root.unsupportedVersion ? [atifGaps.at('step_without_usage', root)] : []),
      ...family.flatMap((member) => absentFiles(member, counter !== undefined && isTerminus(root))),
      ...trajectories.flatMap(unansweredRequests),
      ...disagreement(root, counter, steps),
    ],
    harnessEstimates: sumByCurrency((cost === undefined ? costs : [cost]).map((USD) => ({ USD }))),
  };
}

function readCalls(
  family: Family,
  isNewReply: (reply: Reply) => boolean,
): { entries: Entry[]; gaps: Gap[]; costs: number[] } {
  const main = segmentsOf(family[0]);
  const calls = family.flatMap((member) => {
    const place = member.newest;
    const ofAll = originOfCalls(place, main.has(member), family[0].newest);
    return place.calls
      .filter(({ reply }) => isNewReply(reply))
      .map((call) => ({ ...call, place, origin: call.isSidechain ? SIDECHAIN : ofAll }));
  });
  return {
    entries: calls.flatMap(({ reply, place, origin }) =>
      entriesOf(reply, place).map((it) => ({
        ...it,
        ...origin,
        purpose: it.purpose ?? origin.purpose,
      })),
    ),
    gaps: calls.flatMap(({ reply, place, origin }) => {
      if (reply.status !== 'absent') return gapsOf(reply, place, origin);
      const { time } = reply;
      const interval = instant(time);
      return atifGaps.at('step_without_usage', place, { ...origin, interval });
    }),
    costs: calls.flatMap(({ costUsd }) => costUsd ?? []),
  };
}

type CallOrigin = Pick<Entry, 'thread' | 'subagent' | 'purpose'>;

const SIDECHAIN: CallOrigin = { thread: 'sidechain', purpose: 'conversation' };

function originOfCalls(trajectory: Trajectory, isMain: boolean, root: Trajectory): CallOrigin {
  const { agent, trajectoryId, sessionId, file, isFromRelay } = trajectory;
  // Terminus-2 writes the calls that compact its context as trajectories of their own.
  if (agent?.startsWith('terminus-2-summarization')) {
    return { thread: MAIN_THREAD, purpose: 'compaction' };
  }
  // Relay makes a step of every call that passes through it, whatever that was for.
  const purpose = isFromRelay ? undefined : 'conversation';
  if (isMain) return { thread: MAIN_THREAD, purpose };
  const subagent = agent === root.agent ? undefined : agent;
  return { thread: trajectoryId ?? sessionId ?? basename(file), subagent, purpose };
}

/** A trajectory and its continuations, in order. */
function segmentsOf(first: Member): Set<Member> {
  const segments = new Set([first]);
  for (const { continuation } of segments) if (continuation) segments.add(continuation);
  return segments;
}

function spanOf(trajectories: readonly Trajectory[]): Interval | undefined {
  return intervalAround(trajectories.flatMap(({ span }) => (span ? [span.from, span.until] : [])));
}

/**
 * The trajectory whose `final_metrics` cover the whole run. Terminus-2 keeps one counter through
 * its subagents and segments. Other agents' totals are used only if no step has any counts.
 */
function wholeRunTotalsIn([root]: Family, entries: readonly Entry[]): Trajectory | undefined {
  if (!isTerminus(root.newest) && !entries.every((entry) => isBlank(entry.counts)))
    return undefined;
  const last = [...segmentsOf(root)].at(-1)?.newest;
  return last?.totals && last;
}

function remainderOf(
  counter: Trajectory,
  steps: Counts,
  entries: readonly Entry[],
  interval: Interval | undefined,
): Entry[] {
  const counts = counter.totals && countsBeyond(counter.totals.counts, steps);
  if (!counts || SIDES.every((side) => counts[side] === 0)) return [];
  const models = unique(entries.map((entry) => entry.model));
  const model = models.length === 1 ? models[0] : undefined;
  return [{ kind: 'remainder', counts, model, interval, file: counter.file, line: counter.line }];
}

function sumOf(entries: readonly Entry[]): Counts {
  const all = entries.map(({ counts, convention }) => normalize(counts, convention).counts);
  return mapCounts((field) => all.map((counts) => counts[field]).reduce(plusStated, 0));
}

/**
 * Relay's steps and Terminus-2's counter miss only the odd call. Other converters are known to leave
 * out whole subagents, with no sign, so nothing bounds what their trajectories lack.
 */
function formGap(root: Trajectory, trajectories: readonly Trajectory[]): Gap {
  if (root.unsupportedVersion !== undefined) {
    return atifGaps.at('version_unsupported', root, { detail: root.unsupportedVersion });
  }
  const isNearlyWhole = root.isFromRelay || (isTerminus(root) && root.totals !== undefined);
  const mayBeHigh = trajectories.some(({ calls }) =>
    calls.some((it) => it.origin === 'relay_metrics'),
  );
  return atifGaps.at('atif_scope', root, {
    hides: isNearlyWhole && !mayBeHigh ? 'occasional_calls' : 'anything',
    doubts: mayBeHigh ? 'everything' : 'nothing',
  });
}

function absentFiles({ newest, absent }: Member, counterCoversSubagents: boolean): Gap[] {
  return absent
    .filter((reference) => reference.isContinuation || !counterCoversSubagents)
    .map(({ path, trajectoryId, sessionId }) =>
      atifGaps.at('file_absent', newest, { detail: path ?? trajectoryId ?? sessionId }),
    );
}

function unansweredRequests(trajectory: Trajectory): Gap[] {
  const count = trajectory.unansweredRequests;
  return count > 0 ? [atifGaps.at('request_unanswered', trajectory, { clues: { count } })] : [];
}

/**
 * `final_metrics` that count the whole run must be at least the sum of the steps. Any others cover
 * only the root's steps, and so must be at most that sum.
 */
function disagreement(root: Trajectory, counter: Trajectory | undefined, steps: Counts): Gap[] {
  const totals = (counter ?? root).totals?.counts;
  const disagrees =
    totals && (counter ? fallsShort(totals, steps, SIDES) : fallsShort(steps, totals, SIDES));
  return disagrees ? [atifGaps.at('totals_disagree', counter ?? root)] : [];
}

function isTerminus({ agent }: Trajectory): boolean {
  return agent?.startsWith('terminus') ?? false;
}

function hasCalls({ calls }: Trajectory): boolean {
  return calls.length > 0;
}
