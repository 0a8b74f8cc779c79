/**
 * Sizes a gap: turns the kind of work that it hides into tokens, and prices them. The figures here
 * come from `bench/knock-out.mjs`; docs/reference/floor-and-allowance.md has the method.
 */
import { groupBy, putInOrder } from '../collections.js';
import type { Item } from './account.js';
import type { Counts } from './counts.js';
import type { Pricer } from './estimate.js';
import type { Entry } from './evidence.js';
import { byPlace, type Gap } from './gaps.js';
import type { Clues, Hidden } from './hidden.js';
import { ONLY } from './measures.js';
import { RANGED, type Size } from './range.js';

/** What `occasional_calls` adds to each call that was seen. */
export const OCCASIONAL_SHARE = 0.02;

const MINUTE = 60_000;
const CHARACTERS_PER_TOKEN = 2.2;
/** The tokens of a reply that its text does not show, such as the framing of a tool call. */
const REPLY_OVERHEAD = 80;
/** The output of a reply whose text is not known. */
const REPLY_OUTPUT = 1500;
/** How much a context grows from one request to the next, when the next was not seen. */
const GROWTH = { share: 0.05, tokens: 4000 };
const SMALL_CALL = { input: 2000, output: 200 };
const SUMMARY_OUTPUT = 8000;
const SUBAGENT_OUTPUT_PER_CALL = 500;

/** Requests that are alike. Whatever input they do not read from a cache is new to the provider. */
interface Requests {
  count: number;
  input: number;
  cached: number;
  output: number;
}

/** The calls that a gap is sized by. */
interface Neighbours {
  /** The last call before the gap, or failing that the closest thing to it. */
  near: Item;
  /** The first call after it. */
  next: Item | undefined;
  /** The first call of its file and thread. */
  first: Item;
}

type Sizer = (clues: Clues, neighbours: Neighbours | undefined, gap: Gap) => Requests | undefined;

const inputOf = (item: Item | undefined): number => item?.input_tokens ?? 0;

function outputFor(characters: number, replies: number): number {
  return characters / replies / CHARACTERS_PER_TOKEN + REPLY_OVERHEAD;
}

/** A request repeats the context of the call before it, and is no larger than the call after it. */
function contextAt({ inputTokens }: Clues, neighbours?: Neighbours): number | undefined {
  if (inputTokens !== undefined || !neighbours) return inputTokens;
  const before = inputOf(neighbours.near);
  const after = inputOf(neighbours.next);
  if (before === 0 && after === 0) return undefined;
  if (after >= before) return after;
  return before * (1 + GROWTH.share) + (neighbours.near.output_tokens ?? 0) + GROWTH.tokens;
}

/** What the call before the gap left in the cache, unless the cache may have expired since. */
function cachedAt({ interval }: Gap, neighbours: Neighbours | undefined): number {
  const { near, next } = neighbours ?? {};
  if (!near || near === next) return 0;
  const { time, cacheWrite1hTokens } = near.entry;
  const idle = (interval?.until ?? next?.entry.time ?? NaN) - (time ?? NaN);
  if (idle > (cacheWrite1hTokens ? 60 : 5) * MINUTE) return 0;
  return (near.cached_input_tokens ?? 0) + (near.cache_write_input_tokens ?? 0);
}

const SIZERS: Partial<Record<Hidden, Sizer>> = {
  request(clues, neighbours, gap) {
    const { count = 1, characters = 0 } = clues;
    const input = contextAt(clues, neighbours);
    if (input === undefined) return undefined;
    const output = Math.max(REPLY_OUTPUT, outputFor(characters, count));
    return { count, input, cached: cachedAt(gap, neighbours), output };
  },
  output({ count = 1, characters, countedOutput = 0 }) {
    const whole = characters === undefined ? REPLY_OUTPUT : outputFor(characters, count);
    const output = Math.max(whole - countedOutput / count, REPLY_OVERHEAD);
    return { count, input: 0, cached: 0, output };
  },
  warm_up({ count = 1, inputTokens }, neighbours) {
    const input = inputTokens ?? inputOf(neighbours?.first);
    return input > 0 ? { count, input, cached: 0, output: 0 } : undefined;
  },
  small_call({ count = 1, inputTokens = SMALL_CALL.input }) {
    return { count, input: inputTokens, cached: 0, output: SMALL_CALL.output };
  },
  // The rest of it is a share of each call that was seen, which `account.ts` adds to that call.
  occasional_calls({ count = 1 }) {
    return { count, ...SMALL_CALL, cached: 0 };
  },
  compaction(clues, neighbours) {
    const input = contextAt(clues, neighbours && { ...neighbours, next: undefined });
    if (input === undefined) return undefined;
    return { count: clues.count ?? 1, input, cached: 0, output: SUMMARY_OUTPUT };
  },
  // It makes at most one call for each tool use and one to answer, and its last call is its largest.
  subagent({ count = 1, inputTokens: last, toolUses }) {
    if (last === undefined || toolUses === undefined) return undefined;
    const calls = toolUses + count;
    const cached = last - (last * count) / calls;
    return { count: calls, input: last, cached, output: SUBAGENT_OUTPUT_PER_CALL };
  },
};

/** A gap with its size, and with the call whose model, day and thread that size counts under. */
export interface SizedGap extends Size {
  gap: Gap;
  near: Entry | undefined;
}

/** Returns the function that sizes the gaps of a run with these items. */
export function gapSizer(items: readonly Item[], price: Pricer): (gap: Gap) => SizedGap {
  const neighboursOf = neighbourFinder(items);
  return (gap) => {
    const { hides = 'anything', clues = {}, measures } = gap;
    const sizer = SIZERS[hides];
    const neighbours = neighboursOf(gap);
    const near = neighbours?.near.entry;
    const requests = sizer?.(clues, neighbours, gap);
    if (!requests || !isPlausible(requests)) {
      const unsized = hides === 'nothing' ? 0 : measures & RANGED;
      return { input: 0, output: 0, cost: 0, unsized, gap, near };
    }
    const counts = countsOf(requests, neighbours?.near);
    const estimate = price(entryLike(near, gap, counts), counts);
    const times = (amount: number | null, measure: number): number =>
      measures & measure ? Math.ceil((amount ?? 0) * requests.count) : 0;
    return {
      input: times(counts.input_tokens, ONLY.input_tokens),
      output: times(counts.output_tokens, ONLY.output_tokens),
      cost: times(estimate.amount, ONLY.estimated_cost),
      unsized: estimate.gap ? measures & ONLY.estimated_cost : 0,
      gap,
      near,
    };
  };
}

/** Clues come from traces, and a damaged trace can hold any number. */
function isPlausible({ count, input, output }: Requests): boolean {
  return count >= 0 && input >= 0 && output >= 0 && count * (input + output) < 1e13;
}

/** New input is written to the cache if the neighbouring call wrote any, since that costs more. */
function countsOf(requests: Requests, near: Item | undefined): Counts {
  const input = Math.ceil(requests.input);
  const cached = Math.floor(Math.max(0, Math.min(requests.cached, input)));
  return {
    input_tokens: input,
    cached_input_tokens: cached,
    cache_write_input_tokens: near?.cache_write_input_tokens ? input - cached : 0,
    output_tokens: Math.ceil(requests.output),
    reasoning_tokens: null,
  };
}

function entryLike(near: Entry | undefined, gap: Gap, counts: Counts): Entry {
  return {
    kind: 'call',
    counts,
    model: gap.model ?? gap.clues?.model ?? near?.model,
    provider: near?.provider,
    time: near?.time ?? gap.interval?.from,
    tier: near?.tier,
    region: near?.region,
    cacheWrite1hTokens: near?.cacheWrite1hTokens ? (counts.cache_write_input_tokens ?? 0) : 0,
    file: gap.file,
    line: gap.line,
  };
}

/** A thread's calls, by file and line, and its largest call. */
interface Thread {
  calls: Item[];
  largest: Item | undefined;
}

function threadOf(members: readonly Item[]): Thread {
  const calls = members.filter((it) => it.entry.kind === 'call' && inputOf(it) > 0);
  let largest: Item | undefined;
  for (const item of calls.length > 0 ? calls : members) {
    if (!largest || inputOf(item) > inputOf(largest)) largest = item;
  }
  return { calls: putInOrder(calls, (a, b) => byPlace(a.entry, b.entry)), largest };
}

/**
 * Finds the calls around a gap, by its file and line. A gap in a file with no calls takes the
 * largest call of its thread or run. Where there are only remainders, one of those stands in.
 */
function neighbourFinder(items: readonly Item[]): (gap: Gap) => Neighbours | undefined {
  let whole: Thread | undefined;
  let threads: Map<string | undefined, Thread> | undefined;
  const byThread = (): Map<string | undefined, Thread> => {
    const groups = groupBy(items, (it) => it.entry.thread);
    return new Map(Array.from(groups, ([name, members]) => [name, threadOf(members)]));
  };
  return (gap) => {
    const own = gap.thread === undefined ? undefined : (threads ??= byThread()).get(gap.thread);
    const { calls, largest } = own ?? (whole ??= threadOf(items));
    const inFile = (item?: Item): Item | undefined =>
      item?.entry.file === gap.file ? item : undefined;
    const after = countWhile(calls, (it) => byPlace(it.entry, gap) <= 0);
    const first = inFile(calls[countWhile(calls, (it) => it.entry.file < gap.file)]);
    const near = inFile(calls[after - 1]) ?? first ?? largest;
    return near && { near, next: inFile(calls[after]), first: first ?? near };
  };
}

/** How many items at the head of a sorted list pass the test, by binary search. */
export function countWhile<Member>(list: readonly Member[], test: (it: Member) => boolean): number {
  let low = 0;
  for (let high = list.length; low < high;) {
    const middle = (low + high) >> 1;
    if (test(list[middle] as Member)) low = middle + 1;
    else high = middle;
  }
  return low;
}
