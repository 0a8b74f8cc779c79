/** Decides what a finished model call counts for. */
import { NO_COUNTS } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { messageParts, withEmptyReply, type StatedCounts } from '../../providers/langchain.js';
import { entriesOf } from '../../providers/reply.js';
import { release, versionRank } from '../versions.js';
import type { Call } from './call.js';
import { disagree } from './merge.js';
import type { GapCode } from './gaps.js';

interface Settled {
  entries: Entry[];
  faults: GapCode[];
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

export function settleCall(call: Call, place: Place, time: number | undefined): Settled {
  const { counts, fault } = trueCounts(call);
  const { responseId: id, tools } = call;
  const model = modelOf(call);
  // Counts that are at fault already are kept as they are, so that they are still observed.
  const parts = messageParts(call, fault ? { ...counts, total: null } : counts, model);
  const faults = fault ? [fault] : [];
  if (!parts) faults.push('total_mismatch');
  if (call.copiesDiffer) faults.push('copies_differ');
  const reply = { id, model, time, tools, status: 'final' as const, parts: parts ?? [] };
  return { entries: entriesOf(reply, place), faults };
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
  // A message outside its run names no release, and is no proof of anything in any case.
  if (call.anthropicVersion === undefined) return call.requestedModel !== undefined;
  return (versionRank(call.anthropicVersion) ?? 0) < ANTHROPIC_FIXED && mayBeStream(call);
}

/** The first frame has the input, unless a server tool adds to it later. The second has the output. */
function rebuildAnthropic({
  frames = [],
  anthropicVersion,
  usedServerTool,
}: Call): StatedCounts | undefined {
  const [start, delta, further] = frames;
  if (!anthropicVersion || usedServerTool || !start || !delta || further) return undefined;
  return { ...start, output_tokens: delta.output_tokens, total: null };
}

/** OpenAI itself names a service tier, and sends usage once. Other servers may do neither. */
function mayHideChunks(call: Call): boolean {
  const isPythonOpenAi = !call.javaScript && call.provider === 'openai';
  return isPythonOpenAi && mayBeStream(call) && !call.frames && call.serviceTier === undefined;
}

/** Without the message, the absence of a sign says nothing. */
function mayBeStream({ streamed, messageId }: Call): boolean {
  return streamed ?? messageId === undefined;
}
