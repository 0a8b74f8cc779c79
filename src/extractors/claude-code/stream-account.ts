import { addCounts, countsBeyond, type Counts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { concatAll } from '../../collections.js';
import { release } from '../versions.js';
import {
  checkProxyInput,
  checkReply,
  doubtZeroThinking,
  firstOfEach,
  type Account,
} from './account.js';
import type { Message, StreamResult, StreamSession, Summary } from './facts.js';
import { claudeGaps } from './gaps.js';
import { callsOf, distinctMessages, wholeInput } from './messages.js';
import { remaindersOf } from './remainder.js';
import { addSummaries, isShort, totalOf, turnUsageOf } from './summary.js';

/** From here on, a resumed process restores the session's earlier `modelUsage`. */
const RESUME_RESTORES_USAGE = release('2.1.277');
/** These versions ask for a title even with `-p`, and exit without waiting for it. */
const TITLES = { from: release('2.1.101'), until: release('2.1.293') };

/** The total is in the results; the lines state each call's input, and show broken attempts. */
export function accountForStreams(streams: readonly StreamSession[]): Account {
  const messages = distinctMessages(streams);
  const gaps = concatAll(streams, (stream) => stream.gaps).concat(
    firstOfEach(messages.map((message) => checkReply(message, false))),
    firstOfEach([
      checkProxyInput(
        messages,
        streams.some((it) => it.servedByAnthropic === false),
      ),
    ]),
    streams.filter((it) => !it.hasInit).map((it) => claudeGaps.at('claude_result_only', it)),
  );
  const results = resultsOf(streams);
  const gains = results.map((result) => result.sinceLastResult).filter((it) => it !== undefined);
  const summary = addSummaries(gains.concat(summariesWithoutGains(streams, gaps)));
  if (streams.some((it) => it.hasInit)) gaps.push(...blindSpots(streams, messages, summary));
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

function blindSpots(
  streams: readonly StreamSession[],
  messages: readonly Message[],
  summary: Summary | undefined,
): Gap[] {
  const hasSideCalls =
    summary && wholeInput(totalOf(summary.models)) > wholeInput(shownBy(streams, messages));
  // A summary counts the input of a dropped attempt, which explains the excess too.
  const lostAttempt = streams.some(({ gaps }) => gaps.some((it) => it.code === 'attempt_lost'));
  const sign =
    streams.find((it) => it.sideCallSign)?.sideCallSign ??
    (hasSideCalls && !lostAttempt && summary);
  const titling = streams.find(
    ({ version = 0 }) => version >= TITLES.from && version <= TITLES.until,
  );
  return [
    ...concatAll(streams, (it) => it.unprinted).map((it) =>
      claudeGaps.at('subagent_unprinted', it),
    ),
    ...(sign ? [claudeGaps.at('claude_side_calls', sign)] : []),
    ...(titling && !hasSideCalls ? [claudeGaps.at('claude_title_in_flight', titling)] : []),
  ];
}

function shownBy(
  streams: readonly StreamSession[],
  messages: readonly Message[] = distinctMessages(streams),
): Counts {
  return totalOf([...callsOf(messages), ...concatAll(streams, (it) => it.unprinted)]);
}

/** Older results state only the total so far, which some versions carry over into a resumed process. */
function summariesWithoutGains(streams: readonly StreamSession[], gaps: Gap[]): Summary[] {
  const older = streams
    .filter(({ results }) => results.some(lacksGain))
    .map((it) => ({ ...it, results: it.results.filter(lacksGain) }));
  if (older.length === 0) return [];
  const restoring = older.filter(({ version = 0 }) => version >= RESUME_RESTORES_USAGE);
  const plain = older.filter(({ version = 0 }) => version < RESUME_RESTORES_USAGE);
  const lone = resultsOf(plain.filter((stream) => !stream.hasInit)).sort(smallestFirst);
  return [
    ...restoredTotal(restoring, gaps),
    ...plain.flatMap(({ hasInit, results }) => (hasInit ? lastOfEachProcess(results, true) : [])),
    ...lastOfEachProcess(lone, false),
  ];
}

function lacksGain(result: StreamResult): boolean {
  return !result.sinceLastResult;
}

/**
 * What a summary holds beyond the lines may be side calls, or may be earlier invocations. A
 * conversation uses the cache, so an excess that does not, such as a title's, is counted.
 */
function restoredTotal(streams: readonly StreamSession[], gaps: Gap[]): Summary[] {
  const results = resultsOf(streams);
  const last = results.toSorted(smallestFirst).at(-1);
  if (!last?.sessionSoFar) return results.map(summaryOfTurn);
  const excess = countsBeyond(totalOf(last.sessionSoFar.models), shownBy(streams));
  if (wholeInput(excess) > 0) gaps.push(claudeGaps.at('claude_may_be_resumed', last));
  if (wholeInput(excess) === excess.input_tokens) return [last.sessionSoFar];
  // Only the summary that is set aside here counts the output of subagents, and any side call.
  for (const { messages, unprinted, sideCallSign } of streams) {
    const uncounted =
      messages.find((it) => it.inSubagent)?.calls[0] ?? unprinted[0] ?? sideCallSign;
    if (uncounted) gaps.push(claudeGaps.at('summary_inherited', uncounted));
  }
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
