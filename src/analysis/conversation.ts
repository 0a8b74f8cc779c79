/**
 * Reads a run's conversations from its token counts alone. Each call sends the whole conversation
 * again, so its input is the size of the context. The step from one call to the next then shows
 * what was added, whether the context was compacted, and whether the cache held.
 */
import type { Account, Item } from '../accounting/account.js';
import type { Pricer } from '../accounting/estimate.js';
import { MAIN_THREAD, type Entry } from '../accounting/evidence.js';
import { getOrCreate, groupBy, rankedBy } from '../collections.js';
import { isoTime } from './calendar.js';

/** Where a call stands. `call` counts from 1 within its thread. */
interface CallPlace {
  call: number;
  time: string | null;
  file: string;
  line: number;
}

export interface ContextPoint extends CallPlace {
  input_tokens: number;
}

/** The first call after the context became much smaller. */
export interface Compaction extends CallPlace {
  tokens_before: number;
  tokens_after: number;
  /** False if the files show no compaction there: it may also be a rewind, or cleared results. */
  recorded: boolean;
}

export interface ContextSource {
  /** `start` is the first call's input, and `prompts` what followed replies that used no tool. */
  kind: 'start' | 'tool' | 'replies' | 'prompts';
  tool: string | null;
  uses: number | null;
  tokens: number;
}

export interface CacheMiss extends CallPlace {
  thread: string | null;
  subagent: string | null;
  model: string | null;
  /** What the call before it had cached, and this one sent again. */
  tokens: number;
  /** Beyond the cost of reading them from the cache. Null if the call has no known price. */
  extra_cost_nano_usd: number | null;
  likely_cause: 'cold_start' | 'model_switch' | 'tier_switch' | 'idle' | 'prompt_changed';
  idle_seconds: number | null;
  cache_life_seconds: number;
  previous_model: string | null;
}

/** One thread's calls, in order. */
export type Conversation = readonly Item[];

/** A context that keeps less than this share has been cut, and has not merely lost some thinking. */
const SHRUNK_SHARE = 0.7;
/** Providers cache in blocks and stop short of the end, so a small shortfall is no miss. */
const LEAST_MISS = { tokens: 2048, share: 0.1 };
/** No system prompt is this long, so a first call that writes this much resumes a conversation. */
const RESUMED_TOKENS = 100_000;
const CACHE_LIFE_SECONDS = { usual: 300, extended: 3600 };

const inputOf = (item: Item): number => item.input_tokens ?? 0;

/** The main conversation comes first. Side calls, such as titles, belong to none. */
export function conversationsOf(items: readonly Item[]): Conversation[] {
  const calls = items.filter(
    (item) =>
      item.entry.kind === 'call' &&
      (item.entry.purpose ?? 'conversation') === 'conversation' &&
      inputOf(item) > 0,
  );
  if (calls.every(({ entry }) => entry.time !== undefined)) {
    calls.sort((a, b) => (a.entry.time ?? 0) - (b.entry.time ?? 0));
  }
  // Where a format names no threads, calls to different models are most likely different ones.
  const threads = groupBy(calls, ({ entry }) => entry.thread ?? `model ${entry.model}`);
  return rankedBy(threads.values(), (own) => [own[0]?.entry.thread === MAIN_THREAD, own.length]);
}

export function pointsOf(calls: Conversation): ContextPoint[] {
  return calls.map((item, index) => ({ ...placeOf(item, index), input_tokens: inputOf(item) }));
}

export function compactionsOf(calls: Conversation, { items, gaps }: Account): Compaction[] {
  const signs = [
    ...items.flatMap(({ entry }) => (entry.purpose === 'compaction' ? entry : [])),
    ...gaps.flatMap(({ gap }) => ([gap.hides, gap.purpose].includes('compaction') ? gap : [])),
  ];
  return calls.flatMap((item, index) => {
    const before = calls[index - 1];
    if (!before) return [];
    const { file, line } = item.entry;
    const recorded = signs.some(
      (sign) => sign.file === file && sign.line > before.entry.line && sign.line <= line,
    );
    if (!hasShrunk(before, item) && !(recorded && inputOf(item) < inputOf(before))) return [];
    const sizes = { tokens_before: inputOf(before), tokens_after: inputOf(item) };
    return { ...placeOf(item, index), ...sizes, recorded };
  });
}

/**
 * What the context grew by, largest first. A step's growth is the reply, and then the results of
 * the tools that it asked for. Tools that were asked for together share their step evenly.
 */
export function sourcesOf(calls: Conversation): ContextSource[] {
  const sources = new Map<string, ContextSource>();
  const add = (kind: ContextSource['kind'], tokens: number, tool: string | null = null): void => {
    const unused = { kind, tool, uses: null, tokens: 0 };
    const source = getOrCreate(sources, `${kind} ${tool}`, () => unused);
    source.tokens += tokens;
    if (tool !== null) source.uses = (source.uses ?? 0) + 1;
  };
  if (calls[0]) add('start', inputOf(calls[0]));
  for (const [index, item] of calls.entries()) {
    const before = calls[index - 1];
    if (!before) continue;
    const growth = Math.max(0, inputOf(item) - inputOf(before));
    const reply = Math.min(growth, before.output_tokens ?? 0);
    const { tools = [] } = before.entry;
    add('replies', reply);
    if (tools.length === 0) add('prompts', growth - reply);
    for (const tool of tools) add('tool', (growth - reply) / tools.length, tool);
  }
  return [...sources.values()]
    .map((source) => ({ ...source, tokens: Math.round(source.tokens) }))
    .filter(({ tokens }) => tokens > 0)
    .sort((a, b) => b.tokens - a.tokens);
}

export function cacheMissesOf(calls: Conversation, price: Pricer): CacheMiss[] {
  // A conversation that never uses a cache has none to miss.
  if (!calls.some((it) => it.cached_input_tokens || it.cache_write_input_tokens)) return [];
  let life = CACHE_LIFE_SECONDS.usual;
  return calls.flatMap((item, index) => {
    const [before, { entry }] = [calls[index - 1], item];
    if (before?.cache_write_input_tokens) {
      life = CACHE_LIFE_SECONDS[before.entry.cacheWrite1hTokens ? 'extended' : 'usual'];
    }
    const tokens = tokensMissed(before, item);
    if (tokens === 0) return [];
    const [from, until] = [before?.entry.time, entry.time];
    const idle =
      from === undefined || until === undefined ? null : Math.round((until - from) / 1000);
    return {
      ...placeOf(item, index),
      thread: entry.thread ?? null,
      subagent: entry.subagent ?? null,
      model: entry.model ?? null,
      tokens,
      extra_cost_nano_usd: extraCostOf(item, tokens, price),
      likely_cause: before ? causeOf(before.entry, entry, (idle ?? 0) > life) : 'cold_start',
      idle_seconds: idle,
      cache_life_seconds: life,
      previous_model: before?.entry.model ?? null,
    };
  });
}

function tokensMissed(before: Item | undefined, item: Item): number {
  const { cached_input_tokens: read, cache_write_input_tokens: written } = item;
  if (!before) return written !== null && written >= RESUMED_TOKENS ? written : 0;
  if (read === null || hasShrunk(before, item)) return 0;
  // A provider that bills no cache writes keeps all of the input.
  const writes = before.cache_write_input_tokens;
  const held = writes ? (before.cached_input_tokens ?? 0) + writes : inputOf(before);
  const expected = Math.min(held, inputOf(item));
  const missed = expected - read;
  return missed < Math.max(LEAST_MISS.tokens, expected * LEAST_MISS.share) ? 0 : missed;
}

function causeOf(before: Entry, entry: Entry, isExpired: boolean): CacheMiss['likely_cause'] {
  if (before.model !== entry.model) return 'model_switch';
  if (isExpired) return 'idle';
  return before.tier === entry.tier ? 'prompt_changed' : 'tier_switch';
}

/** Prices the same call again, as if the missed tokens had been read from the cache. */
function extraCostOf(item: Item, missed: number, price: Pricer): number | null {
  const { entry, cache_write_input_tokens: writes, estimated_cost: cost } = item;
  const fewerWrites = writes === null ? null : Math.max(0, writes - missed);
  const hourly = entry.cacheWrite1hTokens;
  const withHit = price(
    { ...entry, cacheWrite1hTokens: hourly && Math.min(hourly, fewerWrites ?? 0) },
    {
      ...item,
      cached_input_tokens: (item.cached_input_tokens ?? 0) + missed,
      cache_write_input_tokens: fewerWrites,
    },
  );
  return cost === null || withHit.gap ? null : Math.max(0, cost - withHit.amount);
}

function hasShrunk(before: Item, item: Item): boolean {
  return inputOf(item) < inputOf(before) * SHRUNK_SHARE;
}

function placeOf({ entry: { time, file, line } }: Item, index: number): CallPlace {
  return { call: index + 1, time: isoTime(time) ?? null, file, line };
}
