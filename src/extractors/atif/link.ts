/** Joins trajectories with their subagents and continuations, and makes a run of each family. */
import { basename, dirname, resolve } from 'node:path';
import { countsBeyond, fallsShort, isBlank } from '../../accounting/counts.js';
import { MAIN_THREAD, namesOf, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Interval } from '../../accounting/gaps.js';
import { instant, intervalAround } from '../../accounting/intervals.js';
import { statedTotalOf } from '../../accounting/normalize.js';
import { getOrCreate, groupBy, unique } from '../../collections.js';
import { addReply } from '../../providers/gaps.js';
import { entriesOf, repeatFilter, type Caller, type Reply } from '../../providers/reply.js';
import { linkEvents } from '../atof/link.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, joinRuns, newRun, totalInUsd } from '../runs.js';
import { atifGaps } from './gaps.js';
import type { AtifFacts, Reference, Trajectory } from './scan.js';

/** One trajectory in its newest form, wherever copies of it lie. */
interface Member extends Trajectory {
  /** The file of every form of it, the newest too. */
  copies: string[];
  /** The files whose damage is a loss for it. */
  files: string[];
  children: Set<Member>;
  continuation?: Member;
  /** Its references that lead to none of the trajectories. */
  absent: Reference[];
}

/** A trajectory that nothing refers to, then its subagents and continuations. */
type Family = [Member, ...Member[]];

const SIDES = ['input_tokens', 'output_tokens'] as const;
const SIDECHAIN: Caller = { thread: 'sidechain', purpose: 'conversation' };

export function linkTrajectories(
  files: readonly ScannedFile<AtifFacts>[],
  copies: Copies,
): RunEvidence[] {
  const events = files.flatMap(({ facts }) => facts.events);
  const isNewReply = repeatFilter();
  const parts = familiesIn(linkedMembers(files, copies)).map((family) => runOf(family, isNewReply));
  // Trajectories that lie together and share a session are one run, even with no reference.
  const together = groupBy(parts, (run) => `${run.id} ${dirname(run.files[0] ?? '')}`);
  const runs = [...together.values()].map(joinRuns);
  return [...linkEvents(events, copies, 'atif'), ...withDistinctIds(runs)];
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
function linkedMembers(files: readonly ScannedFile<AtifFacts>[], copies: Copies): Member[] {
  const memberOf = mergeCopies(
    files.flatMap(({ facts }) => facts.trajectories),
    copies,
  );
  for (const { facts } of files) {
    for (const trajectory of facts.trajectories) {
      const host = facts.trajectories[trajectory.host ?? -1];
      const child = memberOf.get(trajectory);
      if (host && child) memberOf.get(host)?.children.add(child);
    }
  }
  const lookUp = referenceFinder(memberOf);
  const members = unique(memberOf.values());
  for (const member of members) {
    for (const reference of member.references) {
      const target = lookUp(member, reference);
      if (!target) member.absent.push(reference);
      else member.children.add(target);
      if (reference.isContinuation) member.continuation = target;
    }
  }
  return members;
}

/**
 * Trajectories that refer to each other in a cycle have no root. So after the true roots, any
 * trajectory that is still left starts a family.
 */
function familiesIn(members: readonly Member[]): Family[] {
  const referred = new Set(members.flatMap((member) => [...member.children]));
  const left = new Set([...members.filter((member) => !referred.has(member)), ...referred]);
  return Array.from(left, (root) => {
    const family: Family = [root];
    left.delete(root);
    for (const { children } of family) {
      for (const child of children) if (left.delete(child)) family.push(child);
    }
    return family;
  });
}

/** Some converters give every run the same ids, so a copy must also repeat the steps. */
function mergeCopies(all: Trajectory[], copies: Copies): Map<Trajectory, Member> {
  const memberOf = new Map<Trajectory, Member>();
  for (const namesakes of groupBy(all, idsOf).values()) {
    const candidates = namesakes.map((it) => ({
      it,
      file: it.file,
      marks: namesakes.length > 1 ? runningDigests(it.stepKeys) : [''],
      // Between two copies with the same steps, the later one has larger totals, or names its
      // continuation.
      records: (it.totals?.counts.input_tokens || 0) + it.references.length,
    }));
    const paths = { files: [], copies: [] };
    const kept = copies.settle(paths, candidates, ({ marks }) => marks);
    const counted = new Set<string>(paths.files);
    const holders = new Map<string | undefined, Member>();
    for (const { it, marks } of kept) {
      const member: Member = {
        copies: [],
        files: [it.file],
        children: new Set(),
        absent: [],
        ...it,
      };
      for (const mark of marks) getOrCreate(holders, mark, () => member);
    }
    for (const { it, marks } of candidates) {
      const member = holders.get(marks.at(-1)) as Member;
      member.copies.push(it.file);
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

function referenceFinder(
  memberOf: ReadonlyMap<Trajectory, Member>,
): (from: Member, reference: Reference) => Member | undefined {
  const byName = new Map<string, Set<Member>>();
  for (const [{ file, host, trajectoryId, sessionId }, member] of memberOf) {
    const path = host === undefined ? basename(file).replace(/\.(?:gz|zst)$/, '') : undefined;
    for (const name of namesBeside(file, { path, trajectoryId, sessionId })) {
      getOrCreate(byName, name, () => new Set()).add(member);
    }
  }
  return (from, reference) => {
    // Many trajectories can have the same session id. So it is used only if the reference has no
    // trajectory id, and it is not the referrer's own.
    const isShared = reference.trajectoryId !== undefined || reference.sessionId === from.sessionId;
    const usable = isShared ? { ...reference, sessionId: undefined } : reference;
    return from.copies
      .flatMap((file) => namesBeside(file, usable))
      .flatMap((name) => [...(byName.get(name) ?? [])])
      .find((member) => member !== from);
  };
}

/** Ids are not always unique, so they hold only within the folder of the file that uses them. */
function namesBeside(file: string, names: Omit<Reference, 'isContinuation'>): string[] {
  const { path, trajectoryId, sessionId } = names;
  const folder = resolve(dirname(file));
  return [
    path && `path ${resolve(folder, path)}`,
    trajectoryId && `trajectory ${trajectoryId} ${folder}`,
    sessionId && `session ${sessionId} ${folder}`,
  ].flatMap((name) => name ?? []);
}

function runOf(family: Family, isNewReply: (reply: Reply) => boolean): RunEvidence {
  const [root] = family;
  const span = intervalAround(family.flatMap((it) => [it.span?.from, it.span?.until]));
  const run = newRun({
    id:
      root.sessionId ?? root.trajectoryId ?? digest([idsOf(root), ...root.stepKeys, ''].join(';')),
    harness: 'atif',
    source: 'export',
    aliases: unique(
      [...family, ...family.flatMap(({ absent }) => absent)].flatMap(({ sessionId }) =>
        // Terminus-2 names the later segments of a session by adding to its id.
        sessionId ? [`session:${sessionId}`, `session:${sessionId.replace(/-cont-\d+$/, '')}`] : [],
      ),
    ),
    startedAt: span?.from,
    files: unique(family.flatMap(({ files }) => files)),
    copies: unique(family.flatMap(({ copies }) => copies)),
    labels: { agent: root.agent },
    gaps: [formGap(family)],
  });

  // The root and its continuations, in order.
  const segments = new Set([root]);
  for (const { continuation } of segments) if (continuation) segments.add(continuation);
  const costs: number[] = [];
  for (const member of family) {
    const caller = callerOf(member, segments.has(member), root);
    for (const { reply, isSidechain, costUsd } of member.calls) {
      if (!isNewReply(reply)) continue;
      addStep(run, reply, member, isSidechain ? SIDECHAIN : caller);
      if (costUsd !== undefined) costs.push(costUsd);
    }
  }

  // Terminus-2 keeps one counter through its subagents and segments, so its last `final_metrics`
  // cover the whole run. Other agents' stand for the run only if no step has any counts.
  const last = [...segments].at(-1);
  const isWhole = isTerminus(root) || run.entries.every((entry) => isBlank(entry.counts));
  const counter = isWhole && last?.totals ? last : undefined;
  addTotals(run, counter ?? root, counter !== undefined, span);
  const cost = (costs.length > 0 ? counter : (counter ?? root))?.totals?.costUsd;
  run.harnessEstimates = totalInUsd(cost === undefined ? costs : [cost]);

  const isEmpty = run.entries.length === 0 && family.every(({ calls }) => calls.length === 0);
  if (isEmpty && !root.unsupportedVersion) run.gaps.push(atifGaps.at('step_without_usage', root));
  const coversSubagents = counter !== undefined && isTerminus(root);
  run.gaps = run.gaps.concat(family.flatMap((member) => lossesOf(member, coversSubagents)));
  return run;
}

function addStep(run: RunEvidence, reply: Reply, member: Member, caller: Caller): void {
  if (reply.status !== 'absent') return addReply(run, reply, member, caller);
  run.entries.push(...entriesOf(reply, member, caller));
  const interval = instant(reply.time);
  run.gaps.push(atifGaps.at('step_without_usage', member, { interval, ...caller }));
}

function callerOf(trajectory: Trajectory, isMain: boolean, root: Trajectory): Caller {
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

/**
 * `final_metrics` that count the whole run must be at least the sum of the steps, and what they hold
 * beyond it is a remainder. Any others cover only the root's steps, and so must be at most that sum.
 */
function addTotals(run: RunEvidence, member: Member, isWhole: boolean, interval?: Interval): void {
  const { totals, file, line } = member;
  if (!totals) return;
  const steps = statedTotalOf(run.entries);
  const [more, less] = isWhole ? [totals.counts, steps] : [steps, totals.counts];
  if (fallsShort(more, less, SIDES)) run.gaps.push(atifGaps.at('totals_disagree', member));
  const counts = countsBeyond(totals.counts, steps);
  if (!isWhole || SIDES.every((side) => counts[side] === 0)) return;
  const models = unique(run.entries.map((entry) => entry.model));
  const model = models.length === 1 ? models[0] : undefined;
  run.entries.push({ kind: 'remainder', counts, model, interval, file, line });
}

/**
 * Relay's steps and Terminus-2's counter miss only the odd call. Other converters are known to leave
 * out whole subagents, with no sign, so nothing bounds what their trajectories lack.
 */
function formGap(family: Family): Gap {
  const [root] = family;
  if (root.unsupportedVersion !== undefined) {
    return atifGaps.at('version_unsupported', root, { detail: root.unsupportedVersion });
  }
  const isNearlyWhole = root.isFromRelay || (isTerminus(root) && root.totals !== undefined);
  const mayBeHigh = family.some(({ calls }) => calls.some((it) => it.origin === 'relay_metrics'));
  return atifGaps.at('atif_scope', root, {
    hides: isNearlyWhole && !mayBeHigh ? 'occasional_calls' : 'anything',
    doubts: mayBeHigh ? 'everything' : 'nothing',
  });
}

function lossesOf(member: Member, counterCoversSubagents: boolean): Gap[] {
  const gaps = member.absent
    .filter((reference) => reference.isContinuation || !counterCoversSubagents)
    .map(({ path, trajectoryId, sessionId }) =>
      atifGaps.at('file_absent', member, { detail: path ?? trajectoryId ?? sessionId }),
    );
  const count = member.unansweredRequests;
  if (count > 0) gaps.push(atifGaps.at('request_unanswered', member, { clues: { count } }));
  return gaps;
}

function isTerminus({ agent }: Trajectory): boolean {
  return agent?.startsWith('terminus') ?? false;
}
