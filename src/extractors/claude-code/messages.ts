import { largerCounts, plus, ZERO_COUNTS, type Counts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { INPUT_SIDE, ONLY, type MeasureSet } from '../../accounting/measures.js';
import { concatAll } from '../../collections.js';
import { asArray, asObject, asString, type JsonObject } from '../../json.js';
import { anthropicParts, isServerBlock } from '../../providers/anthropic.js';
import { isRefusal } from '../../providers/refusal.js';
import type { Message } from './facts.js';

const API_ERROR_4XX = 'API Error: 4';

/** A local notice with zero usage, not a call. */
export function isSynthetic(message: JsonObject): boolean {
  return message.model === '<synthetic>';
}

/** Without a status, the error's text tells. */
export function wasRefused(status: unknown, text?: string): boolean {
  if (typeof status === 'number') return isRefusal(status);
  return text?.startsWith(API_ERROR_4XX) ?? false;
}

export function firstText({ content }: JsonObject): string | undefined {
  return asString(content) ?? asString(asObject(asArray(content)[0]).text);
}

export function readMessage(message: JsonObject, place: Place, time: number | undefined): Message {
  const id = asString(message.id);
  const parts = anthropicParts(asObject(message.usage), asString(message.model));
  const calls = parts.map((part): Entry => ({
    kind: part.kind,
    counts: withZeros(part.counts),
    convention: part.convention,
    model: part.model,
    responseId: id,
    time,
    requests: part.requests,
    cacheWrite1hTokens: part.cacheWrite1hTokens,
    tier: part.tier,
    webSearches: part.webSearches,
    file: place.file,
    line: place.line,
  }));
  return {
    id,
    calls: calls as Message['calls'],
    stopped: message.stop_reason != null,
    usedServerTool: asArray(message.content).some(isServerBlock),
    omitted: omittedFrom(parts[0].counts),
    requested: false,
    inSubagent: false,
  };
}

/** Adds what another line says of the same response. Earlier lines can hold placeholders. */
export function mergeMessage(into: Message, other: Message): void {
  into.stopped ||= other.stopped;
  into.usedServerTool ||= other.usedServerTool;
  into.omitted &= other.omitted;
  into.requested ||= other.requested;
  // After a fallback, the passes of a later line no longer line up with those of an earlier one.
  if (other.calls.length > into.calls.length) into.calls = other.calls;
  if (other.calls.length < into.calls.length) return;
  into.calls.forEach((call, index) => {
    const { counts, cacheWrite1hTokens, webSearches, tier } = other.calls[index] ?? call;
    call.counts = largerCounts(call.counts, counts);
    call.tier ??= tier;
    if ((cacheWrite1hTokens ?? 0) > (call.cacheWrite1hTokens ?? 0))
      call.cacheWrite1hTokens = cacheWrite1hTokens;
    if ((webSearches ?? 0) > (call.webSearches ?? 0)) call.webSearches = webSearches;
  });
}

/** Collects messages, each id once. */
export class MessageList {
  readonly messages: Message[] = [];
  readonly #byId = new Map<string, Message>();

  /** True if the message is new. */
  add(message: Message): boolean {
    const known = this.#find(message.id);
    if (known) {
      mergeMessage(known, message);
      return false;
    }
    this.messages.push(message);
    if (message.id !== undefined) this.#byId.set(message.id, message);
    return true;
  }

  /** The lines of one message usually follow each other. */
  #find(id: string | undefined): Message | undefined {
    if (id === undefined) return undefined;
    const last = this.messages.at(-1);
    return last?.id === id ? last : this.#byId.get(id);
  }
}

export function distinctMessages(segments: readonly { messages: Message[] }[]): Message[] {
  if (segments.length === 1) return segments[0]?.messages ?? [];
  const list = new MessageList();
  for (const { messages } of segments) for (const message of messages) list.add(message);
  return list.messages;
}

export function callsOf(messages: readonly Message[]): Entry[] {
  return concatAll(messages, ({ calls }) => calls);
}

export function wholeInput(counts: Counts): number {
  const cache = (counts.cached_input_tokens ?? 0) + (counts.cache_write_input_tokens ?? 0);
  return plus(counts.input_tokens, cache) ?? 0;
}

function omittedFrom(counts: Counts): MeasureSet {
  return (
    (counts.input_tokens === null ? ONLY.input_tokens : 0) |
    (counts.cached_input_tokens === null ? ONLY.cached_input_tokens : 0) |
    (counts.cache_write_input_tokens === null ? ONLY.cache_write_input_tokens : 0) |
    (counts.output_tokens === null ? ONLY.output_tokens : 0)
  );
}

/** Summaries write 0 for what a provider omits. Lines must match them; the omission is a gap. */
function withZeros(counts: Counts): Counts {
  if ((omittedFrom(counts) & INPUT_SIDE) === 0) return counts;
  return { ...largerCounts(counts, ZERO_COUNTS), reasoning_tokens: counts.reasoning_tokens };
}
