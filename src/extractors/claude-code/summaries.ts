/**
 * Claude Code's own totals: a log's `cost-state`, and the `modelUsage` of a stream's results. They
 * include the calls that have no line, so what they hold beyond the lines becomes a remainder.
 */
import {
  addCounts,
  beyond,
  countsBeyond,
  fallsShort,
  NO_COUNTS,
  totalOf,
  type CountField,
  type Counts,
} from '../../accounting/counts.js';
import {
  CACHE_APART,
  INCLUSIVE,
  MAIN_THREAD,
  type Entry,
  type Purpose,
} from '../../accounting/evidence.js';
import type { Gap, Interval, Place } from '../../accounting/gaps.js';
import { getOrCreate, groupBy, sumBy } from '../../collections.js';
import type { SideCall } from './conversation.js';
import type { StatedSummary } from './records.js';
import { isMain, wholeInput } from './replies.js';

export interface Summary extends Place {
  models: ModelSum[];
  costUsd: number | undefined;
}

/** What a summary counts under one model's name, as that name was requested. */
interface ModelSum {
  model: string | undefined;
  counts: Counts;
  /** Undefined in versions that do not state it. */
  cacheWrite1hTokens: number | undefined;
  webSearches: number;
}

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

/** Undefined if the summary is absent, or in an unknown shape. */
export function readSummary(stated: StatedSummary, { file, line }: Place): Summary | undefined {
  if (stated.kind !== 'object') return undefined;
  const summary: Summary = { file, line, models: [], costUsd: undefined };
  for (const [model, usage] of stated.models) {
    const counts = {
      input_tokens: usage.inputTokens,
      cached_input_tokens: usage.cacheReadInputTokens,
      cache_write_input_tokens: usage.cacheCreationInputTokens,
      output_tokens: usage.outputTokens,
      reasoning_tokens: usage.thinkingTokens,
    };
    if (BILLED_FIELDS.some((field) => counts[field] === null)) return undefined;
    summary.costUsd = plusCost(summary.costUsd, usage.costUSD);
    summary.models.push({
      model,
      counts,
      cacheWrite1hTokens: usage.cacheCreationEphemeral1hInputTokens ?? undefined,
      webSearches: usage.webSearchRequests ?? 0,
    });
  }
  return summary;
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
  const counting = summaries.filter(({ models }) => models.length > 0);
  const last = counting.at(-1) ?? summaries.at(-1);
  if (!last || counting.length < 2) return last;
  const byModel = groupBy(
    counting.flatMap(({ models }) => models),
    ({ model }) => model,
  );
  const models = Array.from(byModel, ([model, sums]) => ({
    model,
    counts: sums.map(({ counts }) => counts).reduce(addCounts),
    cacheWrite1hTokens: hourWritesOf(sums),
    webSearches: searchesOf(sums),
  }));
  return { ...last, models, costUsd: summaries.map(({ costUsd }) => costUsd).reduce(plusCost) };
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
      webSearches: after.webSearches - before.webSearches,
    });
  }
  const costUsd = summary.costUsd && summary.costUsd - (baseline.costUsd ?? 0);
  return { ...summary, models: [...current.values()], costUsd };
}

type Sum = Pick<Entry, 'counts' | 'cacheWrite1hTokens' | 'webSearches'>;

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

/**
 * What else is known of a session, from which its remainders get their time, thread and purpose.
 */
export interface RemainderContext {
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
  sums: readonly ModelSum[];
  listed: Counts;
  summed: Counts;
}

/** What a summary holds beyond the calls that have lines: for each model, where the names allow. */
export function remaindersOf(
  summary: Summary,
  calls: readonly Entry[],
  known: RemainderContext,
): Entry[] {
  let pools = poolByModel(calls, summary.models);
  if (pools.some(isPoolShort)) pools = [poolOf(calls, summary.models)];

  const remainders: Entry[] = [];
  for (const pool of pools) {
    const rest = isPoolShort(pool) ? restOfShortSummary(pool) : restOf(pool);
    if (!rest) continue;
    const origin = originOf(pool, rest.counts, known, pools.length === 1);
    const entry = remainder(rest.counts, modelOf(pool), summary, known.interval);
    remainders.push(Object.assign(entry, origin, rest));
  }
  return remainders;
}

/** Its `time` is the end of its interval, so that is the day on which it counts. */
export function remainder(
  counts: Counts,
  model: string | undefined,
  { file, line }: Place,
  interval: Interval | undefined,
): Entry {
  return {
    kind: 'remainder',
    counts,
    convention: CACHE_APART,
    model,
    time: interval?.until,
    interval,
    thread: undefined,
    subagent: undefined,
    purpose: undefined,
    tier: undefined,
    region: undefined,
    cacheWrite1hTokens: undefined,
    webSearches: undefined,
    file,
    line,
  };
}

/** Whether a summary counts just these calls, as it does in most logs. It then leaves no remainder. */
export function isExplainedBy(summary: Summary, listed: Counts): boolean {
  const total = totalOf(summary.models);
  return (
    searchesOf(summary.models) === 0 &&
    BILLED_FIELDS.every((field) => total[field] === listed[field])
  );
}

/** The output that a summary counts for this call's model, beyond that of all the calls. */
export function unlistedOutput(summary: Summary, calls: readonly Entry[], like: Entry): number {
  const family = familyOf(like);
  const outputOf = (items: readonly (Entry | ModelSum)[]): number =>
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

type Rest = Pick<Entry, 'counts'> & Partial<Entry>;

function restOf({ calls, sums, listed, summed }: Pool): Rest | undefined {
  const counts = countsBeyond(summed, listed);
  const webSearches = Math.max(0, searchesOf(sums) - searchesOf(calls)) || undefined;
  if (!webSearches && BILLED_FIELDS.every((field) => counts[field] === 0)) return undefined;
  const shared = (signal: 'tier' | 'region'): string | undefined =>
    areAllSame(calls.map((call) => call[signal])) ? calls[0]?.[signal] : 'mixed';
  return {
    counts,
    tier: shared('tier'),
    region: shared('region'),
    cacheWrite1hTokens: hourWritesBeyond(sums, calls),
    webSearches,
  };
}

/** A summary that lacks some of the calls can still exceed them in input as a whole, or in output. */
function restOfShortSummary({ summed, listed }: Pool): Rest | undefined {
  const input = beyond(wholeInput(summed), wholeInput(listed));
  const output = beyond(summed.output_tokens, listed.output_tokens);
  if (input === 0 && output === 0) return undefined;
  return {
    counts: { ...NO_COUNTS, input_tokens: input, output_tokens: output },
    convention: INCLUSIVE,
  };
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
    const shared = (key: 'thread' | 'subagent'): string | undefined =>
      areAllSame(unfinished.map((call) => call[key])) ? unfinished[0]?.[key] : undefined;
    return { thread: shared('thread'), subagent: shared('subagent'), purpose: 'conversation' };
  }
  if (unfinished.length > 0 || known.lacksReplies) return {};
  // A compaction uses the conversation's own model, and a title a small one. So the main model's
  // remainder is not a title, and another model's is not a compaction.
  const unlikely: Purpose = calls.some(isMain) ? 'title' : 'compaction';
  const signs = known.sideCalls.filter(
    (it) => isOnlyPool || it.purpose !== unlikely || it.thread !== MAIN_THREAD,
  );
  const { thread = MAIN_THREAD, purpose = 'other' } = signs[0] ?? {};
  return {
    thread: signs.every((it) => it.thread === MAIN_THREAD) ? thread : undefined,
    purpose: signs.every((it) => it.purpose === purpose) ? purpose : undefined,
  };
}

const CONTEXT_SUFFIX = /\[\w+\]$/;
const DATE_SUFFIX = /[-@]\d{8}$/;
const families = new Map<string, string>();

/** A model's name without a suffix such as `[1m]`, and without its date. */
function familyOf({ model }: { model?: string }): string | undefined {
  if (model === undefined) return undefined;
  return (
    families.get(model) ??
    getOrCreate(families, model, () => model.replace(CONTEXT_SUFFIX, '').replace(DATE_SUFFIX, ''))
  );
}

function modelOf({ calls, sums }: Pool): string | undefined {
  const names =
    calls.length > 0
      ? calls.map(({ model }) => model)
      : sums.map(({ model }) => model?.replace(CONTEXT_SUFFIX, ''));
  return areAllSame(names) && areAllSame(sums.map(familyOf)) ? names[0] : undefined;
}

function areAllSame(names: readonly (string | undefined)[]): boolean {
  return names.every((name) => name === names[0]);
}
