import { largerCounts, plus, ZERO_COUNTS, type Counts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { INPUT_SIDE, ONLY, type MeasureSet } from '../../accounting/measures.js';
import { concatAll } from '../../collections.js';
import { asArray, asObject, asString, type JsonObject } from '../../json.js';
import { anthropicParts, isServerBlock } from '../../providers/anthropic.js';
import { isRefusal } from '../../providers/refusal.js';
import type { Message } from './facts.js';

/** The kinds of error with which the API turns a request away. */
const REFUSALS: readonly unknown[] = [
  'invalid_request',
  'rate_limit',
  'authentication_failed',
  'billing_error',
];

/** A local notice with zero usage, not a call. */
export function isSynthetic(message: JsonObject): boolean {
  return message.model === '<synthetic>';
}

/** Without a status, the one in the error's text tells, and failing that the error's kind. */
export function wasRefused(status: unknown, text?: string, kind?: unknown): boolean {
  const stated =
    typeof status === 'number' ? status : /^API Error: (\d{3})\b/.exec(text ?? '')?.[1];
  return stated === undefined ? REFUSALS.includes(kind) : isRefusal(Number(stated), text);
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

/**
 * Collects replies, each once. A relay can give every reply the same id, so two lines are one reply
 * only if they also agree on input.
 */
export class MessageList {
  readonly messages: Message[] = [];
  /** The first reply with an id is under that id, and any other under its `key`. */
  readonly #byKey = new Map<string, Message>();

  /** True if the reply is new. `continues` says that no user record came since the last line. */
  add(message: Message, continues = false): boolean {
    const last = this.messages.at(-1);
    // Some gateways open a reply with an estimate of its input, and correct that at the end.
    const isGrowing = continues && last?.stopped === false && message.id && last.id === message.id;
    const known = isGrowing ? last : this.find(message);
    if (known) mergeMessage(known, message);
    else this.insert(message);
    return !known;
  }

  find(message: Message): Message | undefined {
    const first = message.id === undefined ? undefined : this.#byKey.get(message.id);
    return !first || couldBeSame(first, message) ? first : this.#byKey.get(keyOf(message));
  }

  insert(message: Message): void {
    this.messages.push(message);
    if (message.id === undefined) return;
    if (this.#byKey.has(message.id)) this.#byKey.set((message.key = keyOf(message)), message);
    else this.#byKey.set(message.id, message);
  }
}

function keyOf({ id, calls }: Message): string {
  return `${id} ${inputKey(calls[0].counts)}`;
}

export function inputKey(counts: Counts): string {
  return `${counts.input_tokens} ${counts.cached_input_tokens} ${counts.cache_write_input_tokens}`;
}

function couldBeSame(a: Message, b: Message): boolean {
  const [first, second] = [a.calls[0].counts, b.calls[0].counts];
  return inputKey(first) === inputKey(second) || inputCanChange(a) || inputCanChange(b);
}

/** A fork's copy can have its usage zeroed, and a server tool or a fallback raises the input. */
function inputCanChange({ calls, usedServerTool }: Message): boolean {
  return usedServerTool || calls.length > 1 || !(wholeInput(calls[0].counts) > 0);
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
