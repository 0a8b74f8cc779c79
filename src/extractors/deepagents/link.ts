/** Makes a run of each trace, and of each conversation whose replies no trace accounts for. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { connected, earliest, groupBy, unique } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { digest, newRun, sessionAliases } from '../runs.js';
import { addCall, fillIn, gapOfCall, hasUsage, isReplay, mergeCalls } from './calls.js';
import { contextOf, runIdIn, subagentOf, timeIn, type Call } from './calls.js';
import { gaps } from './gaps.js';
import { linkTraces, type Trace } from './link-traces.js';
import { delegationOf } from './records.js';
import type { Conversation, Reply } from './scan-graph.js';
import type { Facts } from './scan.js';

/** One file's record of a conversation. */
type Part = Conversation;
type Parts = [Part, ...Part[]];

export function link(files: readonly ScannedFile<Facts>[], copies: Copies): RunEvidence[] {
  const traces = linkTraces(
    files.flatMap(({ facts }) => facts.spans),
    copies,
  );
  const groups = groupParts(files.flatMap(({ facts }) => facts.conversations));
  const traced = tracedCalls(groups.length > 0 ? traces : []);
  const runs = traces.map((trace) => trace.run);
  for (const group of groups) {
    const paths = { files: [], copies: [] };
    const parts = unique([...copies.settle(paths, group, marksOf), ...group]) as Parts;
    const replies = mergeReplies(parts);
    const owners = replies.map((reply) => ownerOf(reply, traced));
    const untraced = replies.filter((_, index) => !owners[index]);
    const isCovered = replies.length > 0 && untraced.length === 0 && unreadable(parts).length === 0;
    if (!isCovered) runs.push({ ...runOf(parts, untraced), ...paths });
    else for (const run of unique(owners)) if (run) absorb(run, parts);
  }
  return runs;
}

function marksOf({ opening, replies, summaries, status = 'running' }: Part): string[] {
  const marks = replies.flatMap(({ id, inState, open, call, toolCalls }) => {
    const shown = ['seen', inState && 'stored', !open && 'closed', call.counts && 'counts'];
    const details = [...(call.frames?.keys() ?? []), ...toolCalls.map((it) => it.id)];
    return [...shown.filter(Boolean), ...details].map((what) => `${id} ${what}`);
  });
  const form = opening === undefined ? 'state' : 'stream';
  return [form, ...marks, ...summaries.keys(), ...(status === 'running' ? [] : [status])];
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

/** The conversation's own ids become aliases, so that a saved copy of it is known again. */
function absorb(run: RunEvidence, parts: Parts): void {
  run.copies = parts.map((part) => part.file).concat(run.copies ?? []);
  run.aliases = unique([...(run.aliases ?? []), ...parts.map((it) => `session:${runIdOf(it)}`)]);
}

/** An export without outputs has no message ids, and can be matched only by its counts. */
function countsKey({ counts }: Call): string {
  return `${counts?.input_tokens} ${counts?.output_tokens}`;
}

function idsOf({ id, call }: Reply): string[] {
  return call.messageId === undefined || call.messageId === id ? [id] : [id, call.messageId];
}

/**
 * Records that share a message are one conversation. A stream that was cut before its first message
 * joins the longer stream that opens with the same record.
 */
function groupParts(parts: Part[]): Parts[] {
  const wholes = new Map<string | undefined, Part>();
  for (const part of parts.toReversed()) {
    if (part.opening && firstIdOf(part)) wholes.set(part.opening, part);
  }
  return connected(parts, (part) =>
    firstIdOf(part)
      ? [nameOf(part), ...part.replies.flatMap(idsOf)]
      : [nameOf(wholes.get(part.opening) ?? part)],
  );
}

function firstIdOf({ anchor, replies }: Conversation): string | undefined {
  return anchor ?? replies[0]?.id;
}

function nameOf(conversation: Conversation): string {
  return firstIdOf(conversation) ?? digest(conversation.opening ?? null);
}

function mergeReplies(parts: Parts): Reply[] {
  const records = parts.flatMap(({ replies }) => replies);
  return withStoredTwins(connected(records, idsOf)).map((copies) => {
    const [best] = copies.sort((a, b) => worth(b) - worth(a));
    const originals = copies.map((it) => it.call).filter((call) => !isReplay(call));
    const call = mergeCalls(originals.length > 0 ? originals : [best.call]);
    call.counts ??= call.frames?.at(-1);
    const toolsById = new Map(copies.flatMap((it) => it.toolCalls).map((it) => [it.id, it]));
    const toolCalls = [...toolsById.values()];
    if (toolCalls.length > 0) call.tools = toolCalls.map((it) => it.name);
    const runId = copies.find((it) => it.runId)?.runId ?? runIdIn(best.id);
    return {
      id: best.id,
      file: best.file,
      line: best.line,
      time: timeIn(runId) ?? copies.find((it) => it.time !== undefined)?.time,
      // A subagent can inherit its parent's messages.
      namespace: copies.find((it) => !subagentOf(it.namespace))?.namespace ?? best.namespace,
      call,
      toolCalls,
      inState: copies.some((it) => it.inState) || undefined,
      open: copies.every((it) => it.open),
    };
  });
}

/**
 * In a v3 stream only a reply's first event has its message id. If that line is lost, the reply is
 * matched by its counts to a message in the state that no streamed reply accounts for.
 */
function withStoredTwins<Group extends Reply[]>(groups: Group[]): Group[] {
  const isUnnamed = ({ runId, call }: Reply): boolean =>
    runId !== undefined && call.messageId === undefined && hasUsage(call);
  const unnamed = new Set(groups.filter((group) => group.every(isUnnamed)));
  if (unnamed.size === 0) return groups;
  const keyOf = ([first]: Group): string => countsKey(first?.call ?? {});
  const stored = groupBy(
    groups.filter((group) => group.every(({ inState }) => inState)),
    keyOf,
  );
  return groups.filter((group) => {
    const twin = unnamed.has(group) ? stored.get(keyOf(group))?.shift() : undefined;
    twin?.push(...group);
    return !twin;
  });
}

function worth({ call }: Reply): number {
  return call.counts ? 2 : Number(call.frames !== undefined);
}

function runOf(parts: Parts, replies: Reply[]): RunEvidence {
  const [lead] = parts;
  const id = runIdOf(parts.find((part) => part.replies.length > 0) ?? lead);
  const estimates = parts.flatMap((part) => part.estimatedUsd ?? []).sort((a, b) => b - a);
  const hasStatus = (status: Part['status']): boolean => parts.some((it) => it.status === status);
  const labels = parts.map((part) => part.labels);
  const run = newRun({
    id,
    harness: 'deepagents',
    outcome: (['failed', 'succeeded'] as const).find(hasStatus) ?? 'unknown',
    aliases: sessionAliases(parts.map(runIdOf), id),
    labels: fillIn({}, labels),
    gaps: [
      gaps.at('deepagents_messages_only', lead),
      ...(replies.length === 0 ? [gaps.at('no_calls', lead)] : []),
      ...unfinished(parts),
      ...unreadable(parts),
      ...delegationGaps(replies),
      ...summaryMissing(parts, replies),
    ],
    harnessEstimates: estimates[0] === undefined ? undefined : { USD: estimates[0] },
  });
  for (const reply of replies) {
    const { call, namespace, inState } = reply;
    const context = contextOf(reply, call, namespace, inState && 'conversation');
    if (reply.open) run.gaps.push(gapOfCall('call_open', call, context));
    else if (!isReplay(call)) addCall(run, call, context);
  }
  const times = parts.map((it) => it.startedAt).concat(run.entries.map((it) => it.time));
  run.startedAt = earliest(times);
  return run;
}

/** A run is named after its first reply, which stays the same as the run grows. */
function runIdOf(conversation: Conversation): string {
  return `messages-${conversation.replies[0]?.id ?? nameOf(conversation)}`;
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

function delegationGaps(replies: Reply[]): Gap[] {
  const asking = (delegation: string): Reply[] =>
    replies.flatMap((reply) =>
      reply.toolCalls.filter((it) => delegationOf(it.name) === delegation).map(() => reply),
    );
  const found = unique(asking('remote')).map((reply) => gaps.at('remote_subagent', reply));
  const tasks = asking('task');
  const subagents = unique(replies.map((it) => subagentOf(it.namespace))).filter(Boolean);
  if (!tasks[0] || tasks.length <= subagents.length) return found;
  const detail = `${subagents.length} of ${tasks.length} subagents are on record`;
  return [...found, gaps.at('subagent_missing', tasks[0], { detail })];
}

/** JavaScript does not mark a summary call, but streams it in the step of the reply that follows. */
function summaryMissing(parts: Parts, replies: Reply[]): Gap[] {
  const places = new Map<string, Place>();
  for (const { summaries, file } of parts.toReversed()) {
    for (const [key, line] of summaries) places.set(key, { file, line });
  }
  const steps = new Set(
    replies.filter((it) => it.inState && it.call.step).map((it) => it.call.step),
  );
  const seen = replies.filter(
    (it) => it.call.isSummary || (!it.inState && steps.has(it.call.step)),
  );
  const place = [...places.values()][seen.length];
  return place ? [gaps.at('summary_missing', place, { purpose: 'compaction' })] : [];
}
