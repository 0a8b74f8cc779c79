/**
 * Replies, in a log or a stream. Claude Code writes one line for each content block of a reply, and
 * each line repeats the usage of the whole reply, so lines must be merged and never added.
 */
import { largerCounts, plus, ZERO_COUNTS, type Counts } from '../../accounting/counts.js';
import { CACHE_APART, MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Gap, Interval, Place, Scope } from '../../accounting/gaps.js';
import { instant, intervalAround } from '../../accounting/intervals.js';
import {
  CACHE_COUNTS,
  EVERYTHING,
  INPUT_SIDE,
  ONLY,
  TOTAL,
  type MeasureSet,
} from '../../accounting/measures.js';
import { copySignals, mergeSignals } from '../../accounting/price-signals.js';
import { getOrCreate, sumBy } from '../../collections.js';
import { isObjectAt } from '../../input/fields.js';
import { readAnthropicUsage, refusalCategory } from '../../providers/anthropic.js';
import { claudeGaps } from './gaps.js';
import type { Message } from './records.js';

/**
 * One response, merged from all its lines. It is also the run's `Entry`, which saves an object for
 * each call.
 */
export interface Reply extends Entry {
  thread: string;
  tools: string[] | undefined;
  /** What is billed on top of the answer, such as an advisor's call. */
  passes: Entry[] | undefined;
  /** Some line has a `stop_reason`. Until then, the output count is a placeholder. */
  stopped: boolean;
  usedServerTool: boolean;
  /** The counts that no line states, although `counts` may hold a zero for them. */
  omitted: MeasureSet;
  /**
   * Its log has the `api-request` record for it, which proves that it is not a copy from a parent
   * session.
   */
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

  const reply: Reply = {
    kind: 'call',
    counts: withZeros(answer.counts),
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
    passes: undefined,
    stopped: message.stop_reason !== undefined,
    usedServerTool: false,
    omitted: omittedFrom(answer.counts),
    requested: false,
    characters: 0,
    key: undefined,
    outputInRemainder: undefined,
    // `copySignals` fills these. Adding them later would give each reply a second allocation.
    cacheWrite1hTokens: undefined,
    tier: undefined,
    region: undefined,
    webSearches: undefined,
    fileSearches: undefined,
    audioInputTokens: undefined,
    earlyRefusal: undefined,
    reportedCost: undefined,
  };
  if (parts.length > 1) {
    reply.passes = parts
      .slice(1)
      .map((pass) => ({ ...pass, counts: withZeros(pass.counts), responseId: id, file, line }));
  }
  copySignals(reply, answer);
  // Usage with no split by lifetime is from before there was a choice, or from an endpoint with none.
  if (reply.cacheWrite1hTokens === undefined && !isObjectAt(message.usage.cache_creation))
    reply.cacheWrite1hTokens = 0;
  return reply;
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
    Object.assign(copySignals(into, other), {
      counts: other.counts,
      model: other.model,
      passes: other.passes,
    });
  }
}

function mergeUsage(into: Entry, other: Entry): void {
  into.counts = largerCounts(into.counts, other.counts);
  mergeSignals(into, other);
}

/**
 * Holds each reply once. A relay can give every reply the same id, so two lines with one id are the
 * same reply only if they also agree on input.
 */
export class ReplySet {
  readonly all: Reply[] = [];
  /** The first reply with an id is found by that id, and any other by its `key`. */
  readonly #byKey = new Map<string, Reply>();

  find(reply: Reply): Reply | undefined {
    const first = reply.responseId === undefined ? undefined : this.#byKey.get(reply.responseId);
    if (
      !first ||
      sameInput(first.counts, reply.counts) ||
      inputCanDiffer(first) ||
      inputCanDiffer(reply)
    )
      return first;
    return this.#byKey.get(keyOf(reply));
  }

  insert(reply: Reply): void {
    this.all.push(reply);
    const id = reply.responseId;
    if (id === undefined) return;
    if (this.#byKey.has(id)) this.#byKey.set((reply.key = keyOf(reply)), reply);
    else this.#byKey.set(id, reply);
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
      else set.insert(reply);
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
    const { time, thread, subagent, purpose } = reply;
    for (const pass of reply.passes) calls.push({ ...pass, time, thread, subagent, purpose });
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

export function cacheOf(counts: Counts): number {
  return (counts.cached_input_tokens ?? 0) + (counts.cache_write_input_tokens ?? 0);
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

function scopeOf({ model, thread, time }: Entry): Scope {
  return { model, thread, purpose: 'conversation', interval: instant(time) };
}

/** The gaps that replies show in their own counts, in either form. */
export function checkReplies(
  replies: readonly Reply[],
  form: { isCustomEndpoint: boolean; writesZeros: boolean },
): Gap[] {
  const gaps: Gap[] = [];
  let unidentified: Place | undefined;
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
  const doubled = withCacheInInput(replies, form.isCustomEndpoint);
  return doubled ? [...gaps, claudeGaps.at('claude_proxy_input', doubled)] : gaps;
}

/**
 * Anthropic's input leaves the cache out, and is mostly far smaller. A proxy that states the whole
 * prompt as input gives itself away: on every reply, its input is at least as large as the cache.
 */
function withCacheInInput(replies: readonly Reply[], isCustomEndpoint: boolean): Reply | undefined {
  let first: Reply | undefined;
  for (const reply of replies) {
    const cache = cacheOf(reply.counts);
    if (cache === 0) continue;
    if (!((reply.counts.input_tokens ?? 0) >= cache)) return undefined;
    if (isCustomEndpoint || reply.model?.includes('claude') === false) first ??= reply;
  }
  return first;
}

/**
 * Every time zone begins its day on a quarter of an hour, so such a span never lies in two days.
 */
const QUARTER_HOUR = 15 * 60_000;

/**
 * Gaps for the replies whose output count is a placeholder. In some versions that is every reply,
 * so those of one thread, model and quarter of an hour share a gap.
 */
export function checkFinal(replies: readonly Reply[]): Gap[] {
  const groups = new Map<string, Reply[]>();
  for (const reply of replies) {
    if (reply.stopped) continue;
    const { thread, model, usedServerTool, time = NaN } = reply;
    const key = `${thread} ${model} ${usedServerTool} ${Math.floor(time / QUARTER_HOUR)}`;
    getOrCreate(groups, key, () => []).push(reply);
  }
  return Array.from(groups.values(), (group) => {
    const first = group[0] as Reply;

    const count = group.length;
    const scope = { ...scopeOf(first), interval: spanOf(group) };
    // A server tool makes the provider sample again, so the input is not final either.
    if (first.usedServerTool) {
      return claudeGaps.at('output_not_final', first, {
        ...scope,
        measures: EVERYTHING,
        hides: 'request',
        clues: { count },
      });
    }
    const characters = sumBy(group, (it) => it.characters) || undefined;
    const countedOutput = sumBy(group, (it) => it.counts.output_tokens || 0);
    return claudeGaps.at('output_not_final', first, {
      ...scope,
      clues: { count, characters, countedOutput },
    });
  });
}

/** From the earliest of these times to the latest. */
export function spanOf(...lists: (readonly { time?: number }[])[]): Interval | undefined {
  return intervalAround(lists.flatMap((list) => list.map(({ time }) => time)));
}

/** Claude Code writes 0 for thinking that a provider did not report. */
export function unsetZeroThinking(entries: readonly Entry[]): void {
  for (const entry of entries) {
    if (entry.counts.reasoning_tokens === 0)
      entry.counts = { ...entry.counts, reasoning_tokens: null };
  }
}
