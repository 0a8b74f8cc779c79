/**
 * Counts a session from its streams. The `result` records give the total. The assistant lines
 * divide that total into calls, and are checked against it.
 */
import {
  addCounts,
  beyond,
  cacheOf,
  totalOf,
  ZERO_COUNTS,
  type Counts,
} from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant, intervalAround, intervalOver } from '../../accounting/intervals.js';
import { partition, sumBy } from '../../collections.js';
import { release } from '../versions.js';
import { claudeGaps } from './gaps.js';
import {
  callsOf,
  checkFinal,
  checkReplies,
  distinctReplies,
  isMain,
  unsetZeroThinking,
  wholeInput,
  type Reply,
} from './replies.js';
import type { Result, Stream } from './scan-stream.js';
import {
  addSummaries,
  excessOver,
  isShort,
  remainder,
  remaindersOf,
  sideCallBlindSpots,
  summaryOf,
  unlistedOutput,
  type Account,
  type Rest,
  type Summary,
} from './summaries.js';

/** From here on, a resumed process restores the session's earlier `modelUsage`. */
const RESUME_RESTORES_USAGE = release('2.1.277');
/** These versions ask for a title even with `-p`, and exit without waiting for it. */
const TITLING = { from: release('2.1.101'), until: release('2.1.293') };

/** `logged` are the replies in the session's log, if that is here too and holds no other turns. */
export function accountForStreams(streams: readonly Stream[], logged: readonly Reply[]): Account {
  const printed = distinctReplies(streams);
  const results = resultsOf(streams);
  const isCustomEndpoint = streams.some((it) => it.servedByAnthropic === false);
  const shown = [
    ...streams.flatMap((it) => it.gaps),
    ...checkReplies(printed, { isCustomEndpoint, writesZeros: false }),
  ];
  const increments = results.map(({ sinceLast }) => sinceLast).filter((it) => it !== undefined);
  const fromTotals = increments.length < results.length ? fromRunningTotals(streams, shown) : [];
  const summary = addSummaries(increments.concat(fromTotals));

  const total = summary?.counts;
  const printedCalls = callsOf(printed);
  const listed = totalOf(printedCalls);
  const turnUsage = totalOf(results);
  const coversLines = total !== undefined && !isShort(total, listed) && !isShort(total, turnUsage);
  if (summary && !coversLines && !shown.some(({ kind }) => kind === 'loss'))
    shown.push(claudeGaps.at('summary_short', summary));

  const withLog = withLogged(printed, logged);
  const usesLog = withLog !== printed && !(total && isShort(total, totalOf(callsOf(withLog))));
  const replies = usesLog ? withLog : printed;
  const calls = usesLog ? callsOf(withLog) : printedCalls;
  addSignalsOf(results, replies.filter(isMain));
  const lostAttempt = shown.some(({ code }) => code === 'attempt_lost');
  const blind = blindSpots(streams, summary, plusUnprinted(listed, streams), lostAttempt);
  const gaps = shown.concat(blind, checkFinal(uncounted(streams, replies)));
  if (!summary) return { entries: calls, gaps, summary };

  // A stream prints a reply's usage when the reply begins, so its output count is a placeholder.
  // The true output is only in the summary, and goes into a remainder.
  const unfinished = coversLines ? replies.filter(({ stopped }) => !stopped) : [];
  for (const reply of unfinished) {
    reply.counts = { ...reply.counts, output_tokens: 0, reasoning_tokens: 0 };
    reply.outputInRemainder = true;
  }
  const ends = streams.flatMap(({ startedAt, endedAt }) => [startedAt, endedAt]);
  const interval = intervalAround(ends) ?? intervalOver(replies);
  const output = coversLines ? mainThreadOutput(replies, turnUsage, summary) : undefined;
  const firstRemainder = calls.length;
  if (output) calls.push(remainder(output, summary, interval));
  const remainders = remaindersOf(summary, calls, {
    interval,
    sideCalls: streams.flatMap((it) => it.sideCalls),
    unfinished: new Set(output ? unfinished.filter((it) => !isMain(it)) : unfinished),
    lacksReplies: lostAttempt || streams.some((it) => it.inits === 0 || it.unprinted.length > 0),
  });
  calls.push(...remainders);
  if (!streams.every((it) => it.servedByAnthropic)) unsetZeroThinking(calls.slice(firstRemainder));
  if (replies.length === 0) {
    addSignalsOf(results, remainders);
    addLifetimes(results, remainders);
  }
  return { entries: calls, gaps, summary };
}

/**
 * A result can state a speed or region that its lines lack, and a lone result has no lines. It does
 * not say which turn or model it means, so unless there is only one choice, the price is unknown.
 */
function addSignalsOf(results: readonly Result[], entries: readonly Entry[]): void {
  for (const signal of ['tier', 'region'] as const) {
    const stated = results.find((it) => it[signal] !== undefined)?.[signal];
    if (stated === undefined || entries.some((it) => it[signal] !== undefined)) continue;
    const isCertain =
      results.every((it) => it[signal] === stated) &&
      entries.every(({ model }) => model === entries[0]?.model);
    for (const entry of entries) entry[signal] = isCertain ? stated : 'mixed';
  }
}

/**
 * Cache writes cost more if they are kept for an hour. An older summary does not say how many were,
 * but `result.usage` does for the main thread. That gives the answer for a remainder whose writes
 * are exactly the main thread's, and for every remainder if the answer there is zero.
 */
function addLifetimes(results: readonly Result[], remainders: readonly Entry[]): void {
  if (results.some(({ cacheWrite1hTokens }) => cacheWrite1hTokens === undefined)) return;
  const forAnHour = sumBy(results, (it) => it.cacheWrite1hTokens ?? 0);
  const writes = totalOf(results).cache_write_input_tokens;
  for (const entry of remainders) {
    if (forAnHour === 0 || entry.counts.cache_write_input_tokens === writes)
      entry.cacheWrite1hTokens ??= forAnHour;
  }
}

/** A log's lines have times and final counts, and include replies that the stream does not print. */
function withLogged(printed: Reply[], logged: readonly Reply[]): Reply[] {
  if (logged.length === 0 || printed.some(({ key, responseId }) => key || !responseId))
    return printed;
  const unmatched = new Map(printed.map((reply) => [reply.responseId, reply]));
  const names = new Map<string, string | undefined>();
  for (const { responseId, thread } of logged) {
    names.set(thread, names.get(thread) ?? unmatched.get(responseId)?.subagent);
    unmatched.delete(responseId);
  }
  for (const reply of logged) reply.subagent ??= names.get(reply.thread);
  return [...logged, ...unmatched.values()];
}

/** The replies after the last `result`. No summary counts their output. */
function uncounted(streams: readonly Stream[], replies: readonly Reply[]): Reply[] {
  const ids = new Set<unknown>();
  for (const stream of streams) {
    const lastResult = stream.results.at(-1)?.line ?? 0;
    for (const { line, responseId } of stream.replies) if (line > lastResult) ids.add(responseId);
  }
  return ids.size === 0 ? [] : replies.filter(({ responseId }) => ids.has(responseId));
}

/**
 * The rest of the main thread's output, which `result.usage` states apart from that of subagents
 * and side calls. Undefined unless all the main thread's replies have the same price.
 */
function mainThreadOutput(
  replies: readonly Reply[],
  stated: Counts,
  summary: Summary,
): Rest | undefined {
  const main = replies.filter(isMain);
  const [first] = main;
  const isLikeFirst = ({ model, tier, region, passes }: Reply): boolean =>
    model === first?.model && tier === first?.tier && region === first?.region && !passes;
  if (!first || !main.every(isLikeFirst)) return undefined;
  const listed = totalOf(main);
  const output = beyond(stated.output_tokens, listed.output_tokens);
  const reasoning = beyond(stated.reasoning_tokens, listed.reasoning_tokens);
  const statesReasoning = summary.counts.reasoning_tokens !== null;
  if (!output || statesReasoning !== (reasoning !== null)) return undefined;
  if (output > unlistedOutput(summary, callsOf(replies), first)) return undefined;
  const counts = { ...ZERO_COUNTS, output_tokens: output, reasoning_tokens: reasoning };
  const { model, thread, purpose, tier, region } = first;
  return { counts, model, thread, purpose, tier, region };
}

function blindSpots(
  streams: readonly Stream[],
  summary: Summary | undefined,
  shown: Counts,
  lostAttempt: boolean,
): Gap[] {
  // A summary that exceeds the lines usually shows a side call. That does not follow if an attempt
  // was lost, since the summary counts its input too, or for a lone result, which has no lines.
  const showsSideCalls = !lostAttempt && streams.some(({ inits }) => inits > 0);
  const signs = streams.flatMap((it) => it.sideCalls);
  const gaps = sideCallBlindSpots(signs, showsSideCalls ? summary : undefined, shown);
  for (const stream of streams) {
    const { inits, version = 0, unprinted } = stream;
    if (inits === 0) gaps.push(claudeGaps.at('claude_result_only', stream));
    if (version >= TITLING.from && version <= TITLING.until && !excessOver(summary, shown))
      gaps.push(claudeGaps.at('claude_title_in_flight', stream, { purpose: 'title' }));
    for (const reply of unprinted) {
      const scope = { thread: reply.thread, interval: instant(reply.time) };
      const clues = { inputTokens: wholeInput(reply.counts) };
      gaps.push(claudeGaps.at('subagent_unprinted', reply, { clues, ...scope }));
    }
  }
  return gaps;
}

/** Adds to the lines' counts those of the replies that only a tool's result shows. */
function plusUnprinted(listed: Counts, streams: readonly Stream[]): Counts {
  return addCounts(listed, totalOf(streams.flatMap((it) => it.unprinted)));
}

/** Older results state only a running total, which some versions carry over into a resumed process. */
function fromRunningTotals(streams: readonly Stream[], gaps: Gap[]): Summary[] {
  const older = streams
    .filter(({ results }) => results.some(({ sinceLast }) => !sinceLast))
    .map((it) => ({ ...it, results: it.results.filter(({ sinceLast }) => !sinceLast) }));
  const [restoring, plain] = partition(
    older,
    ({ version = 0 }) => version >= RESUME_RESTORES_USAGE,
  );
  const [whole, lone] = partition(plain, ({ inits }) => inits > 0);
  return [
    ...totalOfResumable(restoring, gaps),
    ...whole.flatMap(({ results }) => lastOfEachProcess(results, true)),
    ...lastOfEachProcess(resultsOf(lone).toSorted(smallestFirst), false),
  ];
}

/**
 * From 2.1.277, a resumed process reports a total that includes the session's earlier invocations.
 * So when the total exceeds the lines, the excess may be side calls of this invocation, which
 * count, or earlier invocations, which do not.
 *
 * Earlier invocations would have used the cache, as this one did. An excess with no cache use is
 * therefore taken for a side call, such as a title, and the total is kept. Otherwise the total is
 * dropped, and each turn counts with its own `result.usage`.
 */
function totalOfResumable(streams: readonly Stream[], gaps: Gap[]): Summary[] {
  const results = resultsOf(streams);
  const total = results.toSorted(smallestFirst).at(-1)?.runningTotal;
  if (!total) return results.map(summaryOfTurn);
  const shown = plusUnprinted(totalOf(callsOf(distinctReplies(streams))), streams);
  const excess = excessOver(total, shown);
  if (!excess || startsFromZero(streams)) return [total];
  if (cacheOf(excess) === 0 && cacheOf(shown) > 0) {
    const doubt = { hides: 'nothing', doubts: 'everything', purpose: 'other' } as const;
    gaps.push(claudeGaps.at('claude_may_be_resumed', total, doubt));
    return [total];
  }
  const clues = { inputTokens: wholeInput(excess) };
  gaps.push(claudeGaps.at('claude_may_be_resumed', total, { clues }));
  // Only the total that is set aside counts the output of subagents, and any side call.
  for (const { replies, unprinted, sideCalls } of streams) {
    const dropped = replies.find((reply) => !isMain(reply)) ?? unprinted[0] ?? sideCalls[0];
    if (dropped) gaps.push(claudeGaps.at('resumed_without_log', dropped));
  }
  return results.map(summaryOfTurn);
}

/**
 * True if these streams are one process that began a new session: its first result counts no more
 * than the lines before it.
 */
function startsFromZero([stream, ...others]: readonly Stream[]): boolean {
  const [first, ...later] = stream?.results ?? [];
  if (!stream || !first?.runningTotal || others.length > 0 || later.some((it) => it.startsProcess))
    return false;
  const isBefore = ({ line }: Place): boolean => line < first.line;
  const calls = callsOf(stream.replies.filter(isBefore));
  const shown = totalOf([...calls, ...stream.unprinted.filter(isBefore)]);
  return !excessOver(first.runningTotal, shown);
}

/**
 * Picks the final running total of each process. Within a process, a result's total is at least the
 * previous total plus its own turn. Where it is less, a new process has begun.
 */
function lastOfEachProcess(results: readonly Result[], trustsIndex: boolean): Summary[] {
  return results.flatMap((result, index) => {
    const next = results[index + 1];
    if (!result.runningTotal) return summaryOfTurn(result);
    if (!next?.runningTotal || (trustsIndex && next.startsProcess)) return result.runningTotal;
    const ifSameProcess = addCounts(result.runningTotal.counts, next.counts);
    return isShort(next.runningTotal.counts, ifSameProcess) ? result.runningTotal : [];
  });
}

function summaryOfTurn(result: Result): Summary {
  return summaryOf([result], result);
}

function resultsOf(streams: readonly Stream[]): Result[] {
  if (streams.length === 1) return streams[0]?.results ?? [];
  const results = streams.flatMap((stream) => stream.results);
  return [...new Map(results.map((result) => [result.key, result])).values()];
}

function smallestFirst(a: Result, b: Result): number {
  const size = (it: Result): number => wholeInput(it.runningTotal?.counts ?? ZERO_COUNTS);
  return size(a) - size(b);
}
