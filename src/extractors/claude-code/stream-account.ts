import { addCounts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { concatAll } from '../../collections.js';
import { release } from '../versions.js';
import { checkReply, doubtZeroThinking, firstOfEach, type Account } from './account.js';
import type { StreamResult, StreamSession, Summary } from './facts.js';
import { claudeGaps } from './gaps.js';
import { callsOf, distinctMessages, wholeInput } from './messages.js';
import { remaindersOf } from './remainder.js';
import { addSummaries, isShort, totalOf, turnUsageOf } from './summary.js';

/** From here on, a resumed process restores the session's earlier `modelUsage`. */
const RESUME_RESTORES_USAGE = release('2.1.277');

/** The total is in the results; the lines state each call's input, and show broken attempts. */
export function accountForStreams(streams: readonly StreamSession[]): Account {
  const messages = distinctMessages(streams);
  const gaps = concatAll(streams, (stream) => stream.gaps).concat(
    firstOfEach(messages.map((message) => checkReply(message, false))),
    streams.filter((it) => !it.hasInit).map((it) => claudeGaps.at('claude_result_only', it)),
  );
  const results = resultsOf(streams);
  const gains = results.map((result) => result.sinceLastResult).filter((it) => it !== undefined);
  const summary = addSummaries(gains.concat(summariesWithoutGains(streams, gaps)));
  let entries = callsOf(messages);
  if (summary) {
    const total = totalOf(summary.models);
    const isBelow = isShort(total, totalOf(entries)) || isShort(total, turnUsageOf(results));
    if (isBelow && !gaps.some((gap) => gap.kind === 'loss')) {
      gaps.push(claudeGaps.at('summary_short', summary));
    }
    if (!isBelow) entries = entries.map(withoutPlaceholderOutput);
    const remainders = remaindersOf(summary, entries);
    if (!streams.every((stream) => stream.servedByAnthropic)) doubtZeroThinking(remainders);
    entries = entries.concat(remainders);
  }
  return { entries, gaps, summary };
}

/** Older results state only the total so far, which some versions carry over into a resumed process. */
function summariesWithoutGains(streams: readonly StreamSession[], gaps: Gap[]): Summary[] {
  const older = streams
    .filter(({ results }) => results.some(lacksGain))
    .map((it) => ({ ...it, results: it.results.filter(lacksGain) }));
  if (older.length === 0) return [];
  const restoring = older.filter(({ version = 0 }) => version >= RESUME_RESTORES_USAGE);
  const plain = older.filter((stream) => !restoring.includes(stream));
  const lone = resultsOf(plain.filter((stream) => !stream.hasInit)).sort(smallestFirst);
  return [
    ...restoredTotal(resultsOf(restoring), gaps),
    ...plain.flatMap(({ hasInit, results }) => (hasInit ? lastOfEachProcess(results, true) : [])),
    ...lastOfEachProcess(lone, false),
  ];
}

function lacksGain(result: StreamResult): boolean {
  return !result.sinceLastResult;
}

/** Anything beyond the turns' own usage may be side calls, or may be earlier invocations. */
function restoredTotal(results: readonly StreamResult[], gaps: Gap[]): Summary[] {
  const last = results.toSorted(smallestFirst).at(-1);
  if (!last) return [];
  const { sessionSoFar } = last;
  if (sessionSoFar && !isShort(turnUsageOf(results), totalOf(sessionSoFar.models)))
    return [sessionSoFar];
  if (sessionSoFar) gaps.push(claudeGaps.at('summary_inherited', last));
  return results.map(summaryOfTurn);
}

/** Within a process, each `modelUsage` holds the one before it and its own turn. */
function lastOfEachProcess(results: readonly StreamResult[], trustsIndex: boolean): Summary[] {
  return results.flatMap((result, index) => {
    const next = results[index + 1];
    if (!result.sessionSoFar) return summaryOfTurn(result);
    if (!next?.sessionSoFar || (trustsIndex && next.startsProcess)) return result.sessionSoFar;
    const atLeast = addCounts(totalOf(result.sessionSoFar.models), next.turnUsage);
    return isShort(totalOf(next.sessionSoFar.models), atLeast) ? result.sessionSoFar : [];
  });
}

function summaryOfTurn({ file, line, turnUsage: counts }: StreamResult): Summary {
  const models = [{ model: undefined, counts, cacheWrite1hTokens: 0, webSearches: 0 }];
  return { file, line, models, costUsd: undefined };
}

function resultsOf(streams: readonly StreamSession[]): StreamResult[] {
  const results = concatAll(streams, (stream) => stream.results);
  return [...new Map(results.map((result) => [result.key, result])).values()];
}

function smallestFirst(a: StreamResult, b: StreamResult): number {
  const size = ({ sessionSoFar }: StreamResult): number =>
    wholeInput(totalOf(sessionSoFar?.models ?? []));
  return size(a) - size(b);
}

/** A stream prints each reply as it opens. Its output is only in the summary. */
function withoutPlaceholderOutput(call: Entry): Entry {
  const counts = { ...call.counts, output_tokens: 0, reasoning_tokens: 0 };
  return { outputInRemainder: true, ...call, counts };
}
