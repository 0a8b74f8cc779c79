/** Turns graph messages into runs, leaving out those that a traced run accounts for. */
import type { Outcome, RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { compareText, concatAll, connected, earliest, sorted, unique } from '../../collections.js';
import { digest } from '../runs.js';
import type { Call } from './call.js';
import { subagentOf, type Conversation, type Reply } from './conversation.js';
import { fillIn, mergeCalls } from './merge.js';
import { HARNESS, type DeepAgentsFile } from './facts.js';
import { gaps } from './gaps.js';
import { runIdIn, timeIn } from './ids.js';
import { hasUsage, isReplay, settleCall } from './settle.js';
import type { Trace } from './link-traces.js';

type Part = Conversation & Place;
type Parts = [Part, ...Part[]];
type PlacedReply = Reply & Place;

/** Give the most trusted file first. A file that adds nothing to a trace joins it as a copy. */
export function linkConversations(
  files: readonly DeepAgentsFile[],
  traces: readonly Trace[],
): RunEvidence[] {
  const traced = tracedCalls(traces);
  return groupParts(files).flatMap((parts) => {
    const replies = mergeReplies(parts);
    const owners = replies.map((reply) => ownerOf(reply, traced));
    const loose = replies.filter((_, index) => !owners[index]);
    const isCovered = replies.length > 0 && loose.length === 0 && unreadable(parts).length === 0;
    if (!isCovered) return [runOf(parts, loose)];
    for (const run of unique(owners)) if (run) addCopies(run, parts);
    return [];
  });
}

/** Each traced call, under every name by which a message could repeat it. */
function tracedCalls(traces: readonly Trace[]): Map<string, RunEvidence> {
  const runs = new Map<string, RunEvidence>();
  for (const { run, modelRuns } of traces) {
    for (const { id, call = {} } of modelRuns) {
      if (call.messageId === undefined && !hasUsage(call)) continue;
      runs.set(id, run).set(call.messageId ?? countsKey(call), run);
    }
  }
  return runs;
}

function ownerOf(reply: Reply, traced: Map<string, RunEvidence>): RunEvidence | undefined {
  if (traced.size === 0) return undefined;
  const names = [...idsOf(reply), runIdIn(reply.id) ?? reply.id];
  if (hasUsage(reply.call)) names.push(countsKey(reply.call));
  return names.map((name) => traced.get(name)).find(Boolean);
}

function addCopies(run: RunEvidence, parts: Parts): void {
  const own = new Set(run.files);
  const copies = [...(run.copies ?? []), ...parts.map((part) => part.file)];
  run.copies = unique(copies).filter((file) => !own.has(file));
}

/** An export without outputs has no message ids, and can be matched only by its counts. */
function countsKey({ counts }: Call): string {
  return `${counts?.input_tokens} ${counts?.output_tokens}`;
}

function idsOf({ id, call }: Reply): string[] {
  return call.messageId === undefined || call.messageId === id ? [id] : [id, call.messageId];
}

/** Records that share a message are one thread. A stream cut before its first joins its whole copy. */
function groupParts(files: readonly DeepAgentsFile[]): Parts[] {
  const parts = concatAll(files, ({ path, facts }) =>
    facts.conversations.map((conversation) => ({ file: path, ...conversation })),
  );
  const wholes = new Map<string | undefined, Part>();
  for (const part of parts.toReversed()) {
    if (part.opening && firstIdOf(part)) wholes.set(part.opening, part);
  }
  return connected(parts, (part) =>
    firstIdOf(part)
      ? [nameOf(part), ...concatAll(part.replies, idsOf)]
      : [nameOf(wholes.get(part.opening) ?? part)],
  );
}

function firstIdOf({ anchor, replies }: Conversation): string | undefined {
  return anchor ?? replies[0]?.id;
}

function nameOf(conversation: Conversation): string {
  return firstIdOf(conversation) ?? digest(conversation.opening ?? null);
}

function mergeReplies(parts: Parts): PlacedReply[] {
  const records = concatAll(parts, ({ replies, file }) => replies.map((it) => ({ file, ...it })));
  return connected(records, idsOf).map((copies) => {
    const [best, ...rest] = sorted(copies, (a, b) => worth(b) - worth(a));
    const originals = copies.map((it) => it.call).filter((call) => !isReplay(call));
    const call = mergeCalls(originals.length > 0 ? originals : [best.call]);
    call.counts ??= call.frames?.at(-1);
    const settled = {
      call,
      // A subagent can inherit its parent's messages.
      namespace: copies.find((it) => !subagentOf(it))?.namespace ?? best.namespace,
      tasks: unique(concatAll(copies, (it) => it.tasks ?? [])),
      open: copies.every((it) => it.open),
    };
    return Object.assign(fillIn(best, rest), settled);
  });
}

function worth({ call }: Reply): number {
  return call.counts ? 2 : Number(call.frames !== undefined);
}

function runOf(parts: Parts, replies: PlacedReply[]): RunEvidence {
  const [lead] = parts;
  const estimates = parts.flatMap((part) => part.estimatedUsd ?? []).sort((a, b) => b - a);
  const run: RunEvidence = {
    id: `messages-${runNameOf(parts)}`,
    harness: HARNESS,
    outcome: outcomeOf(parts),
    files: unique([lead.file, ...replies.map((reply) => reply.file)]),
    labels: fillIn(
      {},
      parts.map((part) => part.labels),
    ),
    entries: [],
    gaps: [
      gaps.at('deepagents_messages_only', lead),
      ...(replies.length === 0 ? [gaps.at('no_calls', lead)] : []),
      ...unfinished(parts),
      ...unreadable(parts),
      ...delegationGaps(replies),
      ...summaryMissing(parts, replies),
    ],
    harnessEstimates: estimates[0] === undefined ? undefined : { USD: estimates[0] },
  };
  addCopies(run, parts);
  for (const reply of replies) addReply(run, reply);
  run.startedAt = earliest([
    ...parts.map((it) => it.startedAt),
    ...run.entries.map((it) => it.time),
  ]);
  return run;
}

/** The first reply stays the same as the run grows. */
function runNameOf(parts: Parts): string {
  const first = parts.find((part) => part.replies.length > 0)?.replies[0];
  return first?.id ?? nameOf(parts[0]);
}

function addReply(run: RunEvidence, reply: PlacedReply): void {
  if (reply.open) run.gaps.push(gaps.at('call_open', reply));
  if (reply.open || isReplay(reply.call)) return;
  const time = timeIn(reply.runId ?? runIdIn(reply.id)) ?? reply.time;
  const { entries, faults } = settleCall(reply.call, reply, time);
  run.entries.push(...entries);
  for (const code of faults) run.gaps.push(gaps.at(code, reply));
}

function outcomeOf(parts: Parts): Outcome {
  const outcomes = parts.flatMap(({ status }) => (!status || status === 'running' ? [] : [status]));
  return outcomes.sort(compareText)[0] ?? 'unknown';
}

function unfinished(parts: Parts): Gap[] {
  const ended = new Set(parts.filter((it) => it.status !== 'running').map((it) => it.opening));
  const open = parts.find((part) => part.status === 'running' && !ended.has(part.opening));
  return open ? [gaps.at('run_open', open)] : [];
}

function unreadable(parts: Parts): Gap[] {
  return parts.flatMap(({ file, unreadableLine: line }) =>
    line === undefined ? [] : [gaps.at('unreadable_checkpoint', { file, line })],
  );
}

function delegationGaps(replies: PlacedReply[]): Gap[] {
  const remote = replies.filter((reply) => reply.startsRemoteWork);
  const found = remote.map((reply) => gaps.at('remote_subagent', reply));
  const tasks = concatAll(replies, (reply) => reply.tasks?.map(() => reply) ?? []);
  const subagents = unique(replies.map(subagentOf)).filter(Boolean);
  if (!tasks[0] || tasks.length <= subagents.length) return found;
  const detail = `${subagents.length} of ${tasks.length} subagents are on record`;
  return [...found, gaps.at('subagent_missing', tasks[0], { detail })];
}

/** JavaScript does not mark a summary call, but streams it in the step of the reply that follows. */
function summaryMissing(parts: Parts, replies: PlacedReply[]): Gap[] {
  const places = new Map<string, Place>();
  for (const { summaries, file } of parts.toReversed()) {
    for (const [key, line] of summaries) places.set(key, { file, line });
  }
  const steps = new Set(replies.filter((it) => it.inState && it.step).map((it) => it.step));
  const seen = replies.filter((it) => it.isSummary || (!it.inState && steps.has(it.step)));
  const place = [...places.values()][seen.length];
  return place ? [gaps.at('summary_missing', place)] : [];
}
