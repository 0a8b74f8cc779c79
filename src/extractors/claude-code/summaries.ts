/**
 * Claude Code's own totals: a log's `cost-state`, and the `modelUsage` of a stream's results. They
 * include the calls that have no line, so what they hold beyond the lines becomes a remainder.
 */
import {
  beyond,
  cacheOf,
  countsBeyond,
  fallsShort,
  NO_COUNTS,
  totalOf,
} from '../../accounting/counts.js';
import type { CountField, Counts } from '../../accounting/counts.js';
import { CACHE_APART, INCLUSIVE, MAIN_THREAD } from '../../accounting/evidence.js';
import type { Entry, Purpose } from '../../accounting/evidence.js';
import type { Gap, Interval, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { groupBy, sumBy } from '../../collections.js';
import { claudeGaps } from './gaps.js';
import type { StatedSummary } from './records.js';
import { isMain, wholeInput } from './replies.js';
import type { SideCall } from './scan-segment.js';

export interface Summary extends Place {
  /** Under each model's name as it was requested. A sum of summaries can have a name twice. */
  models: Sum[];
  /** Over all models. */
  counts: Counts;
  costUsd: number | undefined;
}

type Sum = Pick<Entry, 'model' | 'counts' | 'cacheWrite1hTokens' | 'webSearches'>;

/** What one form of a session, its log or its stream, says that the session used. */
export interface Account {
  entries: Entry[];
  gaps: Gap[];
  summary: Summary | undefined;
}

/** The counts that every version writes. */
const BILLED_FIELDS: readonly CountField[] = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
];

export function summaryOf(models: Sum[], { file, line }: Place, costUsd?: number): Summary {
  return { file, line, models, counts: totalOf(models), costUsd };
}

/** Undefined if the summary is absent, or in an unknown shape. */
export function readSummary(stated: StatedSummary, place: Place): Summary | undefined {
  if (stated.kind !== 'object') return undefined;
  const models: Sum[] = [];
  let costUsd: number | undefined;
  for (const [model, usage] of stated.models) {
    const counts = {
      input_tokens: usage.inputTokens,
      cached_input_tokens: usage.cacheReadInputTokens,
      cache_write_input_tokens: usage.cacheCreationInputTokens,
      output_tokens: usage.outputTokens,
      reasoning_tokens: usage.thinkingTokens,
    };
    if (BILLED_FIELDS.some((field) => counts[field] === null)) return undefined;
    const cacheWrite1hTokens = usage.cacheCreationEphemeral1hInputTokens ?? undefined;
    models.push({ model, counts, cacheWrite1hTokens, webSearches: usage.webSearchRequests ?? 0 });
    costUsd = plusCost(costUsd, usage.costUSD);
  }
  return summaryOf(models, place, costUsd);
}

function plusCost(a: number | undefined, b: number | undefined): number | undefined {
  return a === undefined ? b : a + (b ?? 0);
}

/** Whether `whole` is below `part` in any count that is billed. */
export function isShort(whole: Counts, part: Counts): boolean {
  return fallsShort(whole, part, BILLED_FIELDS);
}

/** One summary for parts that do not overlap, placed at the last. */
export function addSummaries(summaries: readonly Summary[]): Summary | undefined {
  const last = summaries.findLast(({ models }) => models.length > 0) ?? summaries.at(-1);
  if (!last || summaries.length === 1) return last;
  const models = summaries.flatMap((it) => it.models);
  return summaryOf(models, last, summaries.map(({ costUsd }) => costUsd).reduce(plusCost));
}

/** What a fork added to the summary that it started from; undefined if it did not start there. */
export function summaryBeyond(summary: Summary, baseline: Summary): Summary | undefined {
  const current = new Map(summary.models.map((sum) => [sum.model, sum]));
  for (const before of baseline.models) {
    const after = current.get(before.model);
    if (!after || isShort(after.counts, before.counts)) return undefined;
    current.set(before.model, {
      model: before.model,
      counts: countsBeyond(after.counts, before.counts),
      cacheWrite1hTokens: hourWritesBeyond([after], [before]),
      webSearches: searchesOf([after]) - searchesOf([before]),
    });
  }
  const costUsd = summary.costUsd && summary.costUsd - (baseline.costUsd ?? 0);
  return summaryOf([...current.values()], summary, costUsd);
}

function searchesOf(sums: readonly Sum[]): number {
  return sumBy(sums, ({ webSearches = 0 }) => webSearches);
}

/** Undefined if any of them has cache writes of unknown lifetime. */
function hourWritesOf(sums: readonly Sum[]): number | undefined {
  let total = 0;
  for (const { counts, cacheWrite1hTokens } of sums) {
    if (cacheWrite1hTokens === undefined && counts.cache_write_input_tokens) return undefined;
    total += cacheWrite1hTokens ?? 0;
  }
  return total;
}

function hourWritesBeyond(whole: readonly Sum[], part: readonly Sum[]): number | undefined {
  const [all, some] = [hourWritesOf(whole), hourWritesOf(part)];
  if (all === 0) return 0;
  return all === undefined || some === undefined ? undefined : Math.max(0, all - some);
}

/** What else is known of a session, from which its remainders get their time, thread and purpose. */
interface RemainderContext {
  interval: Interval | undefined;
  sideCalls: readonly SideCall[];
  /** The calls whose output is not, or not wholly, in their own entries. */
  unfinished: ReadonlySet<Entry>;
  /** Some replies have no line, so input beyond the lines need not be a side call's. */
  lacksReplies: boolean;
}

/** The calls of one model, and the part of a summary that counts them. */
interface Pool {
  calls: readonly Entry[];
  sums: readonly Sum[];
  listed: Counts;
  summed: Counts;
}

/** What a summary holds beyond the calls that have lines: for each model, where the names allow. */
export function remaindersOf(
  summary: Omit<Summary, 'counts'>,
  calls: readonly Entry[],
  known: RemainderContext,
): Entry[] {
  let pools = poolByModel(calls, summary.models);
  if (pools.some(isPoolShort)) pools = [poolOf(calls, summary.models)];

  return pools.flatMap((pool) => {
    const rest = isPoolShort(pool) ? restOfShortSummary(pool) : restOf(pool);
    if (!rest) return [];
    const origin = originOf(pool, rest.counts, known, pools.length === 1);
    return remainder({ model: modelOf(pool), ...origin, ...rest }, summary, known.interval);
  });
}

export type Rest = Pick<Entry, 'counts'> & Partial<Entry>;

/** Its `time` is the end of its interval, so that is the day on which it counts. */
export function remainder(rest: Rest, { file, line }: Place, interval?: Interval): Entry {
  return {
    kind: 'remainder',
    counts: rest.counts,
    convention: rest.convention ?? CACHE_APART,
    model: rest.model,
    time: interval?.until,
    interval,
    thread: rest.thread,
    subagent: rest.subagent,
    purpose: rest.purpose,
    tier: rest.tier,
    region: rest.region,
    cacheWrite1hTokens: rest.cacheWrite1hTokens,
    webSearches: rest.webSearches,
    file,
    line,
  };
}

/** Whether a summary counts just these calls, as it does in most logs. It then leaves no remainder. */
export function isExplainedBy({ models, counts }: Summary, listed: Counts): boolean {
  return searchesOf(models) === 0 && BILLED_FIELDS.every((it) => counts[it] === listed[it]);
}

/** The output that a summary counts for this call's model, beyond that of all the calls. */
export function unlistedOutput(summary: Summary, calls: readonly Entry[], like: Entry): number {
  const family = familyOf(like);
  const outputOf = (items: readonly Sum[]): number =>
    sumBy(items, (it) => (familyOf(it) === family ? (it.counts.output_tokens ?? 0) : 0));
  return outputOf(summary.models) - outputOf(calls);
}

/** Lines name the model that served a request, and a summary the one that was asked for. */
function poolByModel(calls: Pool['calls'], sums: Pool['sums']): Pool[] {
  const served = groupBy(calls, familyOf);
  const asked = groupBy(sums, familyOf);
  const pools = Array.from(asked, ([family, own]) => poolOf(served.get(family) ?? [], own));
  const unasked = [...served].flatMap(([family, own]) => (asked.has(family) ? [] : own));
  if (unasked.length === 0) return pools;
  // Calls whose model is in no summary were requested by an alias, such as `sonnet`. They are
  // pooled with the summary's names that no call has.
  const unserved = pools.flatMap((pool) => (pool.calls.length === 0 ? pool.sums : []));
  return [...pools.filter((pool) => pool.calls.length > 0), poolOf(unasked, unserved)];
}

function poolOf(calls: Pool['calls'], sums: Pool['sums']): Pool {
  return { calls, sums, listed: totalOf(calls), summed: totalOf(sums) };
}

function isPoolShort({ listed, summed }: Pool): boolean {
  return isShort(summed, listed);
}

function restOf({ calls, sums, listed, summed }: Pool): Rest | undefined {
  const counts = countsBeyond(summed, listed);
  const webSearches = Math.max(0, searchesOf(sums) - searchesOf(calls)) || undefined;
  if (!webSearches && BILLED_FIELDS.every((field) => counts[field] === 0)) return undefined;
  return {
    counts,
    tier: sharedBy(calls, 'tier', 'mixed'),
    region: sharedBy(calls, 'region', 'mixed'),
    cacheWrite1hTokens: hourWritesBeyond(sums, calls),
    webSearches,
  };
}

/** A summary that lacks some of the calls can still exceed them in input as a whole, or in output. */
function restOfShortSummary({ summed, listed }: Pool): Rest | undefined {
  const input = beyond(wholeInput(summed), wholeInput(listed));
  const output = beyond(summed.output_tokens, listed.output_tokens);
  if (input === 0 && output === 0) return undefined;
  const counts = { ...NO_COUNTS, input_tokens: input, output_tokens: output };
  return { counts, convention: INCLUSIVE };
}

/** Whose tokens a remainder holds. It says nothing where they may be of several kinds. */
function originOf(
  { calls }: Pool,
  excess: Counts,
  known: RemainderContext,
  isOnlyPool: boolean,
): Pick<Entry, 'thread' | 'subagent' | 'purpose'> {
  const unfinished = calls.filter((call) => known.unfinished.has(call));
  if (wholeInput(excess) === 0 && unfinished.length > 0) {
    const thread = sharedBy(unfinished, 'thread');
    return { thread, subagent: sharedBy(unfinished, 'subagent'), purpose: 'conversation' };
  }
  if (unfinished.length > 0 || known.lacksReplies) return {};
  // A compaction uses the conversation's own model, and a title a small one. So the main model's
  // remainder is not a title, and another model's is not a compaction.
  const unlikely: Purpose = calls.some(isMain) ? 'title' : 'compaction';
  const signs = known.sideCalls.filter(
    (it) => isOnlyPool || it.purpose !== unlikely || it.thread !== MAIN_THREAD,
  );
  return {
    thread: signs.every((it) => it.thread === MAIN_THREAD) ? MAIN_THREAD : undefined,
    purpose: signs.length > 0 ? sharedBy(signs, 'purpose') : 'other',
  };
}

const CONTEXT_SUFFIX = /\[\w+\]$/;
const SUFFIXES = /(?:[-@]\d{8})?(?:\[\w+\])?$/;
const families = new Map<string, string>();

/** A model's name without a suffix such as `[1m]`, and without its date. */
function familyOf({ model }: { model?: string }): string | undefined {
  if (model === undefined) return undefined;
  let family = families.get(model);
  if (family === undefined) families.set(model, (family = model.replace(SUFFIXES, '')));
  return family;
}

function modelOf({ calls, sums }: Pool): string | undefined {
  if (new Set(sums.map(familyOf)).size > 1) return undefined;
  const asked = sums.map(({ model }) => ({ model: model?.replace(CONTEXT_SUFFIX, '') }));
  return calls.length > 0 ? sharedBy(calls, 'model') : sharedBy(asked, 'model');
}

/** The value that all the items have under a key. */
function sharedBy<Item, Key extends keyof Item>(
  items: readonly Item[],
  key: Key,
  otherwise?: Item[Key],
): Item[Key] | undefined {
  const first = items[0]?.[key];
  return items.every((it) => it[key] === first) ? first : otherwise;
}

/** What a summary holds beyond the lines, over all models. Undefined unless it has more input. */
export function excessOver(summary: Summary | undefined, shown: Counts): Counts | undefined {
  const hasMore = summary && wholeInput(summary.counts) > wholeInput(shown);
  return hasMore ? countsBeyond(summary.counts, shown) : undefined;
}

/** The gap for a side call, with the thread, time and size that its record shows. */
export function sideCallGap(
  name: 'claude_side_calls' | 'side_call_uncounted',
  call: SideCall,
): Gap {
  const { purpose, thread, time } = call;
  // An uncounted call of this kind is a web tool's, which reads a whole page or a list of results.
  const isWebPage = name === 'side_call_uncounted' && purpose === 'other';
  const clues = { inputTokens: isWebPage ? 25_000 : call.inputTokens };
  const hides = purpose === 'compaction' ? purpose : undefined;
  return claudeGaps.at(name, call, { purpose, thread, interval: instant(time), hides, clues });
}

/**
 * A summary counts a side call that succeeded, but one that broke and was sent again leaves no
 * sign. So each side call is a blind spot, whether a record shows it or only the summary's excess.
 */
export function sideCallBlindSpots(
  signs: readonly SideCall[],
  summary: Summary | undefined,
  shown: Counts,
): Gap[] {
  const gaps = signs.map((sign) => sideCallGap('claude_side_calls', sign));
  const excess = excessOver(summary, shown);
  if (!summary || !excess) return gaps;
  // A call that used the cache repeated the conversation, as `/btw` and a suggestion do.
  if (cacheOf(excess) > 0 && !signs.some(({ purpose }) => purpose === 'compaction')) {
    return [...gaps, claudeGaps.at('claude_side_calls', summary, { hides: 'request' })];
  }
  return signs.length > 0 ? gaps : [claudeGaps.at('claude_side_calls', summary)];
}
