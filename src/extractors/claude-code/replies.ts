/**
 * Replies, in a log or a stream. Claude Code writes one line for each content block of a reply, and
 * each line repeats the usage of the whole reply, so lines must be merged and never added.
 */
import { cacheOf, largerCounts, plus, ZERO_COUNTS, type Counts } from '../../accounting/counts.js';
import { CACHE_APART, MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Gap, Scope } from '../../accounting/gaps.js';
import { instant, intervalOver } from '../../accounting/intervals.js';
import { CACHE_COUNTS, EVERYTHING, INPUT_SIDE, ONLY, TOTAL } from '../../accounting/measures.js';
import type { MeasureSet } from '../../accounting/measures.js';
import { copySignals, mergeSignals } from '../../accounting/price-signals.js';
import { groupBy, sumBy } from '../../collections.js';
import { isObjectAt } from '../../input/fields.js';
import { readAnthropicUsage, refusalCategory } from '../../providers/anthropic.js';
import type { UsagePart } from '../../providers/reply.js';
import { claudeGaps } from './gaps.js';
import type { Message } from './records.js';

/** One response, merged from all its lines. To save an object, it is also the call's entry. */
export interface Reply extends Entry {
  thread: string;
  tools: string[] | undefined;
  /** What is billed on top of the answer, such as an advisor's call. */
  passes: UsagePart[] | undefined;
  /** Some line has a `stop_reason`. Until then, the output count is a placeholder. */
  stopped: boolean;
  usedServerTool: boolean;
  /** The counts that no line states, although `counts` may hold a zero for them. */
  omitted: MeasureSet;
  /** Its log has the `api-request` for it, which proves that it is no copy from a parent session. */
  requested: boolean;
  /** The length of what it wrote. Measured only in log lines whose output count is not final. */
  characters: number;
  /** Its id with its input. Set only if an earlier reply has the same id. */
  key: string | undefined;
}

/** `callsOf` sets `convention` later, so that worker threads need not send it with every reply. */
export function readReply(
  message: Message,
  id: string | undefined,
  file: string,
  line: number,
  thread: string,
): Reply {
  const parts = readAnthropicUsage(message.usage, message.model, refusalCategory(message));
  const [answer] = parts;
  const omitted = omittedFrom(answer.counts);
  for (const part of parts) part.counts = withZeros(part.counts);
  // Usage with no split by lifetime is from before there was a choice, or from an endpoint with none.
  const hourWrites =
    answer.cacheWrite1hTokens ?? (isObjectAt(message.usage.cache_creation) ? undefined : 0);
  return {
    kind: 'call',
    counts: answer.counts,
    convention: undefined,
    model: answer.model,
    responseId: id,
    time: undefined,
    thread,
    subagent: undefined,
    purpose: 'conversation',
    tools: undefined,
    file,
    line,
    passes: parts.length > 1 ? parts.slice(1) : undefined,
    stopped: message.stop_reason !== undefined,
    usedServerTool: false,
    omitted,
    requested: false,
    characters: 0,
    key: undefined,
    outputInRemainder: undefined,
    cacheWrite1hTokens: hourWrites,
    tier: answer.tier,
    region: answer.region,
    webSearches: answer.webSearches,
    earlyRefusal: answer.earlyRefusal,
    // `mergeSignals` sets these too. Adding them then would give the reply another shape.
    fileSearches: undefined,
    audioInputTokens: undefined,
    reportedCost: undefined,
  };
}

function omittedFrom(counts: Counts): MeasureSet {
  return (
    (counts.input_tokens === null ? ONLY.input_tokens : 0) |
    (counts.cached_input_tokens === null ? ONLY.cached_input_tokens : 0) |
    (counts.cache_write_input_tokens === null ? ONLY.cache_write_input_tokens : 0) |
    (counts.output_tokens === null ? ONLY.output_tokens : 0)
  );
}

/**
 * Turns unstated counts into zeros. Claude Code's summaries do the same, and the lines have to add
 * up to them. `Reply.omitted` remembers the omission, which `checkReplies` reports as a gap.
 */
export function withZeros(counts: Counts): Counts {
  if ((omittedFrom(counts) & INPUT_SIDE) === 0) return counts;
  return { ...largerCounts(counts, ZERO_COUNTS), reasoning_tokens: counts.reasoning_tokens };
}

/** Adds what another line says of the same reply. The earlier line can hold placeholders. */
export function mergeReply(into: Reply, other: Reply): void {
  into.stopped ||= other.stopped;
  into.usedServerTool ||= other.usedServerTool;
  into.omitted &= other.omitted;
  into.requested ||= other.requested;
  into.time ??= other.time;
  into.subagent ??= other.subagent;
  into.characters = Math.max(into.characters, other.characters);
  if ((other.tools?.length ?? 0) > (into.tools?.length ?? 0)) into.tools = other.tools;

  const morePasses = (other.passes?.length ?? 0) - (into.passes?.length ?? 0);
  if (morePasses === 0) {
    mergeUsage(into, other);
    into.passes?.forEach((pass, index) => mergeUsage(pass, other.passes?.[index] ?? pass));
  } else if (morePasses > 0) {
    // After a fallback to another model, the earlier line described what is now one of the passes.
    const { counts, model, passes } = other;
    Object.assign(copySignals(into, other), { counts, model, passes });
  }
}

function mergeUsage(into: UsagePart, other: UsagePart): void {
  into.counts = largerCounts(into.counts, other.counts);
  mergeSignals(into, other);
}

/**
 * Holds each reply once. A relay can give every reply the same id, so two lines with one id are the
 * same reply only if they also agree on input.
 */
export class ReplySet {
  /** The first reply with an id is found by that id, and any other by its `key`. */
  readonly #byKey = new Map<string, Reply>();

  constructor(readonly all: Reply[] = []) {}

  find(reply: Reply): Reply | undefined {
    const first = reply.responseId === undefined ? undefined : this.#byKey.get(reply.responseId);
    if (!first || sameInput(first.counts, reply.counts)) return first;
    return inputCanDiffer(first) || inputCanDiffer(reply) ? first : this.#byKey.get(keyOf(reply));
  }

  /** Returns the reply's `key`, if its id was taken. */
  insert(reply: Reply): string | undefined {
    const id = reply.responseId;
    const key = id !== undefined && this.#byKey.has(id) ? keyOf(reply) : undefined;
    if (id !== undefined) this.#byKey.set(key ?? id, reply);
    this.all.push(reply);
    return key;
  }
}

function keyOf({ responseId, counts }: Reply): string {
  return `${responseId} ${inputKey(counts)}`;
}

/** A fork's copy can have its usage zeroed, and a server tool or a fallback changes the input. */
function inputCanDiffer({ counts, passes, usedServerTool }: Reply): boolean {
  return usedServerTool || passes !== undefined || !(wholeInput(counts) > 0);
}

export function distinctReplies(segments: readonly { replies: Reply[] }[]): Reply[] {
  if (segments.length === 1) return segments[0]?.replies ?? [];
  const set = new ReplySet();
  for (const { replies } of segments) {
    for (const reply of replies) {
      const known = set.find(reply);
      if (known) mergeReply(known, reply);
      else reply.key = set.insert(reply) ?? reply.key;
    }
  }
  return set.all;
}

/** The entries of these replies: each answer, and after it the passes on top of it. */
export function callsOf(replies: readonly Reply[]): Entry[] {
  const calls: Entry[] = [];
  for (const reply of replies) {
    reply.convention = CACHE_APART;
    calls.push(reply);
    if (!reply.passes) continue;
    const { responseId, file, line, time, thread, subagent, purpose } = reply;
    const origin = { responseId, file, line, time, thread, subagent, purpose };
    for (const pass of reply.passes) calls.push({ ...pass, ...origin });
  }
  return calls;
}

export function isMain({ thread }: Entry): boolean {
  return thread === MAIN_THREAD;
}

/** Input with both cache counts, which Anthropic states apart from it. */
export function wholeInput(counts: Counts): number {
  return plus(counts.input_tokens, cacheOf(counts)) ?? 0;
}

export function sameInput(a: Counts, b: Counts): boolean {
  return (
    a.input_tokens === b.input_tokens &&
    a.cached_input_tokens === b.cached_input_tokens &&
    a.cache_write_input_tokens === b.cache_write_input_tokens
  );
}

export function inputKey(counts: Counts): string {
  return `${counts.input_tokens} ${counts.cached_input_tokens} ${counts.cache_write_input_tokens}`;
}

function scopeOf({ model, thread, time }: Entry, interval = instant(time)): Scope {
  return { model, thread, purpose: 'conversation', interval };
}

/** The gaps that replies show in their own counts, in either form. */
export function checkReplies(
  replies: readonly Reply[],
  form: { isCustomEndpoint: boolean; writesZeros: boolean },
): Gap[] {
  const gaps: Gap[] = [];
  let unidentified: Reply | undefined;
  for (const reply of replies) {
    const { counts, omitted } = reply;
    const hidesOmission = form.isCustomEndpoint && form.writesZeros && cacheOf(counts) === 0;
    if (reply.responseId === undefined) unidentified ??= reply;
    else if (omitted & TOTAL || wholeInput(counts) === 0) {
      gaps.push(claudeGaps.at('reply_without_usage', reply, scopeOf(reply)));
    } else if (omitted & CACHE_COUNTS || hidesOmission) {
      gaps.push(claudeGaps.at('cache_not_reported', reply, scopeOf(reply)));
    }
  }
  if (unidentified) gaps.push(claudeGaps.at('records_missing', unidentified));
  return gaps.concat(checkProxyInput(replies, form.isCustomEndpoint));
}

/**
 * Anthropic's input leaves the cache out, and is mostly far smaller. A proxy that states the whole
 * prompt as input gives itself away: on every reply, its input is at least as large as the cache.
 */
export function checkProxyInput(replies: readonly Entry[], isCustomEndpoint: boolean): Gap[] {
  let first: Entry | undefined;
  for (const reply of replies) {
    const cache = cacheOf(reply.counts);
    if (cache === 0) continue;
    if (!((reply.counts.input_tokens ?? 0) >= cache)) return [];
    if (isCustomEndpoint || reply.model?.includes('claude') === false) first ??= reply;
  }
  return first ? [claudeGaps.at('claude_proxy_input', first)] : [];
}

/** Every time zone begins its day on a quarter of an hour, so such a span never lies in two days. */
const QUARTER_HOUR = 15 * 60_000;

/**
 * Gaps for the replies whose output count is a placeholder. In some versions that is every reply,
 * so those of one thread, model and quarter of an hour share a gap.
 */
export function checkFinal(replies: readonly Reply[]): Gap[] {
  const groups = groupBy(
    replies.filter(({ stopped }) => !stopped),
    ({ thread, model, usedServerTool, time = NaN }) =>
      `${thread} ${model} ${usedServerTool} ${Math.floor(time / QUARTER_HOUR)}`,
  );
  return Array.from(groups.values(), (group) => {
    const first = group[0] as Reply;
    const count = group.length;
    const characters = sumBy(group, (it) => it.characters) || undefined;
    const countedOutput = sumBy(group, (it) => it.counts.output_tokens || 0);
    // A server tool makes the provider sample again, so the input is not final either.
    const size = first.usedServerTool
      ? ({ measures: EVERYTHING, hides: 'request', clues: { count } } as const)
      : { clues: { count, characters, countedOutput } };
    const scope = scopeOf(first, intervalOver(group));
    return claudeGaps.at('output_not_final', first, { ...scope, ...size });
  });
}

/** Claude Code writes 0 for thinking that a provider did not report. */
export function unsetZeroThinking(entries: readonly Entry[]): void {
  for (const entry of entries) {
    if (entry.counts.reasoning_tokens === 0)
      entry.counts = { ...entry.counts, reasoning_tokens: null };
  }
}
