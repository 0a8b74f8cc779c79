/** One model call: what its records say, how their copies merge, and what it then counts for. */
import { NO_COUNTS, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Purpose, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { isObjectAt, type Read } from '../../input/fields.js';
import {
  messageParts,
  readCounts,
  readMessageUsage,
  wasZeroed,
  withEmptyReply,
  type generationInfo,
  type MessageUsage,
  type StatedCounts,
} from '../../providers/langchain.js';
import { entriesOf, type Caller, type Reply } from '../../providers/reply.js';
import { release, versionRank } from '../versions.js';
import { gaps, type GapCode } from './gaps.js';
import type { Message, Metadata } from './records.js';

/** Each form states only part of this. What it does not state is undefined, so copies can merge. */
export interface Call extends MessageUsage {
  /** The usage of each streamed chunk that has any. */
  frames?: Counts[];
  messageId?: string;
  requestedModel?: string;
  /** The namespace of the graph step that made the call. */
  step?: string;
  agent?: string;
  isSummary?: true;
  streamed?: true;
  javaScript?: true;
  /** Of `@langchain/anthropic`. */
  anthropicVersion?: string;
  copiesDiffer?: true;
}

/** Where a call is recorded, and when and by whom it was made. */
export type Context = Place & Caller & { time: number | undefined };

export function readSetup(metadata: Metadata): Call {
  const { versions } = metadata;
  return {
    provider: metadata.ls_provider,
    requestedModel: metadata.ls_model_name,
    step: metadata.langgraph_checkpoint_ns,
    agent: metadata.lc_agent_name,
    isSummary: metadata.lc_source === 'summarization' || undefined,
    javaScript:
      versions['@langchain/core'] || metadata.langgraph_node === 'model_request' || undefined,
    anthropicVersion: versions['@langchain/anthropic'],
  };
}

export function readReply(
  { body, isChunk, isJavaScript }: Message,
  info?: Read<typeof generationInfo>,
): Call {
  const call: Call = readMessageUsage(body, info);
  // A reply of the Responses API has the same id either way, but a stream numbers its blocks.
  const isNumbered =
    body.response_metadata.object === 'response' && body.content.some((block) => block.index);
  call.messageId = body.id;
  call.agent = body.name;
  call.streamed = (isJavaScript && isChunk) || isNumbered || undefined;
  call.javaScript = isJavaScript || undefined;
  if (isJavaScript && wasZeroed(body)) call.cached = 'javascript';
  return call;
}

/** A chunk's usage, unless it has none that could change a sum. */
export function readFrame({ body: { usage_metadata: usage } }: Message): Counts | undefined {
  if (!isObjectAt(usage)) return undefined;
  const counts = readCounts(usage);
  return (counts.input_tokens ?? 0) === 0 && (counts.output_tokens ?? 0) === 0 ? undefined : counts;
}

const GENERATED = /^(?:lc_run--|run--?)([\da-f-]{36})/;
const UUID_V7 = /^([\da-f]{8})-([\da-f]{4})-7[\da-f]{3}-[89ab]/;

/** LangChain names a message after its model run, unless the provider gave it an id. */
export function runIdIn(messageId: string): string | undefined {
  return GENERATED.exec(messageId)?.[1];
}

/** Events have no timestamps, but a version 7 UUID begins with one. */
export function timeIn(runId: string | undefined): number | undefined {
  const match = UUID_V7.exec(runId ?? '');
  return match ? Number.parseInt(`${match[1]}${match[2]}`, 16) : undefined;
}

/** The namespace of the tool call that a subagent works in, or '' for the main agent. */
export function subagentOf(namespace: string): string {
  return /^(?:.*\|)?tools:[^|]*(?:\|\d+(?=\||$))?/s.exec(namespace)?.[0] ?? '';
}

/** `namespace` is that of the graph that made the call, if it is known. */
export function contextOf(
  { file, line, time }: Place & { time?: number },
  { agent, isSummary }: Call,
  namespace: string | undefined,
  purpose: Purpose | undefined,
): Context {
  const thread = namespace === undefined ? undefined : subagentOf(namespace) || MAIN_THREAD;
  const subagent = thread && thread !== MAIN_THREAD ? agent : undefined;
  return { file, line, time, thread, subagent, purpose: isSummary ? 'compaction' : purpose };
}

/** Fills in each member that `into` lacks, from the first copy that states it. */
export function fillIn<Copy extends object>(into: Copy, copies: readonly Copy[]): Copy {
  for (const copy of copies) {
    for (const key in copy) if (copy[key] !== undefined) into[key] ??= copy[key];
  }
  return into;
}

/** Give the best copy first. */
export function mergeCalls(copies: readonly Call[]): Call {
  const call = fillIn<Call>({}, copies);
  for (const { counts, frames } of copies) {
    if ((frames?.length ?? 0) > (call.frames?.length ?? 0)) call.frames = frames;
    if (counts && call.counts && disagree(counts, call.counts)) call.copiesDiffer = true;
  }
  return call;
}

function disagree(a: Counts, b: Counts): boolean {
  return (['input_tokens', 'output_tokens'] as const).some(
    (field) => a[field] !== null && b[field] !== null && !Object.is(a[field], b[field]),
  );
}

/** Earlier releases of `@langchain/anthropic` add up a stream's running totals. */
const ANTHROPIC_FIXED = release('1.6.2');

/** The local cache answered, so no request was made. */
export function isReplay({ cached, streamed }: Call): boolean {
  return cached === 'javascript' || (cached === 'python' && !streamed);
}

export function hasUsage(call: Call): boolean {
  if (call.ownParts) return true;
  const counts = withEmptyReply(call.counts ?? NO_COUNTS, modelOf(call));
  return counts.input_tokens !== null && counts.output_tokens !== null;
}

function modelOf(call: Call): string | undefined {
  return call.servedModel ?? call.requestedModel;
}

/** Adds a finished call to its run, with a gap for each fault in its counts. */
export function addCall(run: RunEvidence, call: Call, context: Context): void {
  const { counts, fault } = trueCounts(call);
  const { responseId: id, tools } = call;
  const model = modelOf(call);
  // Counts that are at fault already are kept as they are, so that they are still observed.
  const parts = messageParts(call, fault ? { ...counts, total: null } : counts, model);
  const reply: Reply = {
    id,
    model,
    time: context.time,
    tools,
    status: 'final',
    parts: parts ?? [],
  };
  run.entries.push(...entriesOf(reply, context, context));
  if (fault) run.gaps.push(gapOfCall(fault, call, context));
  if (!parts) run.gaps.push(gapOfCall('total_mismatch', call, context));
  if (call.copiesDiffer) run.gaps.push(gapOfCall('copies_differ', call, context));
}

/** A gap that marks only the call's own thread, purpose and moment. */
export function gapOfCall(code: GapCode, call: Call, context: Context): Gap {
  const interval = instant(context.time);
  return gaps.at(code, context, { interval, clues: { model: modelOf(call) }, ...context });
}

/** What could be wrong with a traced call whose usage looks sound. */
export function blindSpotsOf(call: Call): GapCode[] {
  if (!hasUsage(call)) return [];
  const codes: GapCode[] = call.streamed ? [] : ['deepagents_not_streamed'];
  if (mayHideChunks(call)) codes.push('deepagents_chunks_unseen');
  return codes;
}

function trueCounts(call: Call): { counts: StatedCounts; fault?: GapCode } {
  const { counts = NO_COUNTS, frames = [] } = call;
  if (!hasUsage(call)) return { counts, fault: 'usage_absent' };
  if (overcountsAnthropic(call)) {
    const rebuilt = rebuildAnthropic(call);
    return rebuilt ? { counts: rebuilt } : { counts, fault: 'anthropic_overcount' };
  }
  const last = frames.at(-1);
  const isSum = last && (frames.length > 1 || disagree(last, counts));
  return isSum ? { counts: last, fault: 'chunks_summed' } : { counts };
}

function overcountsAnthropic(call: Call): boolean {
  if (!call.javaScript || call.provider !== 'anthropic') return false;
  // A run that names no release is an old one. A message without its run never names one, and
  // its total is unverified anyway.
  if (call.anthropicVersion === undefined) return call.requestedModel !== undefined;
  return (versionRank(call.anthropicVersion) ?? 0) < ANTHROPIC_FIXED && mayBeStream(call);
}

/** The first frame has the input, unless a server tool adds to it later. The second has the output. */
function rebuildAnthropic(call: Call): StatedCounts | undefined {
  const { frames = [], anthropicVersion, usedServerTool } = call;
  const [start, delta, further] = frames;
  if (!anthropicVersion || usedServerTool || !start || !delta || further) return undefined;
  return { ...start, output_tokens: delta.output_tokens, total: null };
}

/** OpenAI itself names a service tier, and sends usage once. Other servers may do neither. */
function mayHideChunks(call: Call): boolean {
  const isPythonOpenAi = !call.javaScript && call.provider === 'openai';
  return isPythonOpenAi && mayBeStream(call) && !call.frames && call.serviceTier === undefined;
}

/** The signs of streaming are in the message, so a record without it may have been a stream. */
function mayBeStream({ streamed, messageId }: Call): boolean {
  return streamed ?? messageId === undefined;
}
