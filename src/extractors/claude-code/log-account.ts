import type { Gap } from '../../accounting/gaps.js';
import { concatAll } from '../../collections.js';
import {
  checkFinal,
  checkProxyInput,
  checkReply,
  doubtZeroThinking,
  firstOfEach,
  type Account,
} from './account.js';
import type { LogThread, Message, Summary } from './facts.js';
import { baselinesOf, isOwn, ownSummary, type Baselines } from './forks.js';
import { claudeGaps } from './gaps.js';
import { callsOf, wholeInput } from './messages.js';
import { remaindersOf } from './remainder.js';
import type { Session } from './sessions.js';
import { isShort, totalOf } from './summary.js';

/** What one session's log may need to know of the others. */
export interface LogIndex {
  baselines: Baselines;
  agentIds: ReadonlySet<string | undefined>;
}

export function indexLogs(sessions: readonly Session[]): LogIndex {
  const agentIds = new Set(concatAll(sessions, ({ threads }) => threads.map((it) => it.agentId)));
  return { baselines: baselinesOf(sessions), agentIds };
}

/** The total is the last `cost-state`; the lines itemise it and show whether it can be trusted. */
export function accountForLog(session: Session, index: LogIndex): Account {
  const { threads, messages, main } = session;
  const route = main?.route;
  const calls = callsOf(messages);
  const stated = main?.summaries.at(-1);
  const summary = stated && ownSummary(stated, session, index.baselines);
  const entries = summary ? calls.concat(remaindersOf(summary, calls)) : calls;
  const gaps = [
    ...concatAll(threads, (thread) => thread.gaps).filter(
      (gap) => claudeGaps.is('lines_missing', gap) || isOwn(gap, session),
    ),
    ...firstOfEach(messages.map((message) => checkReply(message, route === 'customEndpoint'))),
    ...firstOfEach(messages.map(checkFinal)),
    ...firstOfEach([checkProxyInput(messages, route === 'customEndpoint')]),
    ...absentFiles(session, index),
    ...divergedCopies(session),
    ...uncountedSideCalls(session),
    ...(stated && !summary ? [claudeGaps.at('summary_inherited', stated.summary)] : []),
    ...(main && summary ? checkSummary(summary, main, messages) : []),
    ...(main ? blindSpots(main, session, summary) : []),
  ];
  if (route === undefined || route === 'customEndpoint') doubtZeroThinking(entries);
  return { entries, gaps, summary };
}

function absentFiles(session: Session, { agentIds }: LogIndex): Gap[] {
  const { threads, main } = session;
  const hasFolder = (name: string): boolean =>
    threads.some(({ file }) => file.split(/[\\/]/).includes(name));
  const absent = concatAll(threads, (thread) => thread.children)
    .filter((child) => isOwn(child, session))
    .filter(({ agentId, workflowId = '' }) =>
      agentId ? !agentIds.has(agentId) : !hasFolder(workflowId),
    )
    .map((child) => {
      const detail = child.agentId
        ? `agent-${child.agentId}.jsonl`
        : `workflows/${child.workflowId}/`;
      return claudeGaps.at('file_missing', child, { detail });
    });
  const [first] = threads;
  if (main || !first) return absent;
  return [...absent, claudeGaps.at('file_missing', first, { detail: `${session.id}.jsonl` })];
}

/** Older logs are copied in part by design; with request records, copies must agree. */
function divergedCopies({ threads, main }: Session): Gap[] {
  const other = threads.find((thread) => thread.agentId === undefined && thread !== main);
  if (!main || !other || main.summaries.length + other.summaries.length === 0) return [];
  return [claudeGaps.at('log_stale', main, { detail: `the copy in ${other.file} differs` })];
}

function uncountedSideCalls(session: Session): Gap[] {
  const { threads, main } = session;
  const last = main?.summaries.at(-1);
  const summarisedUpTo = (last && main?.messages[last.replies - 1]?.calls[0].time) ?? -Infinity;
  const isClosed = last !== undefined && !main?.activeSinceSummary;
  const uncounted = concatAll(threads, ({ sideCalls, agentId }) =>
    agentId === undefined
      ? sideCalls.filter((call) => isOwn(call, session))
      : sideCalls.filter(({ time = Infinity }) => !isClosed && time > summarisedUpTo),
  );
  return firstOfEach(uncounted.map((call) => claudeGaps.at('side_call_lost', call)));
}

function checkSummary(summary: Summary, main: LogThread, messages: readonly Message[]): Gap[] {
  const total = totalOf(summary.models);
  const listed = (some: readonly Message[]): typeof total => totalOf(callsOf(some));
  if (!isShort(total, listed(messages))) return [];
  if (!main.activeSinceSummary) return [claudeGaps.at('summary_short', summary)];
  // The session went on, so only its lines are added. That must not drop a side call we know of.
  const resumedAt = main.messages[main.summaries.at(-1)?.replies ?? 0]?.calls[0].time ?? Infinity;
  const earlier = listed(messages.filter(({ calls }) => (calls[0].time ?? 0) < resumedAt));
  return isShort(earlier, total) ? [claudeGaps.at('side_call_lost', summary)] : [];
}

function blindSpots(
  main: LogThread,
  { threads, messages }: Session,
  summary: Summary | undefined,
): Gap[] {
  if (!threads.some((thread) => thread.hasRequests)) {
    return [claudeGaps.at('claude_no_request_records', main)];
  }
  const gaps: Gap[] = [];
  const unrequested = messages.find((message) => !message.requested);
  if (unrequested) gaps.push(claudeGaps.at('claude_no_request_records', unrequested.calls[0]));
  if (main.activeSinceSummary || main.summaries.length === 0) {
    gaps.push(claudeGaps.at('claude_session_open', main.messages.at(-1)?.calls[0] ?? main));
  }
  if (main.asksForTitle && !main.titled) gaps.push(claudeGaps.at('claude_title_in_flight', main));
  if (main.interactive && main.onLogin) gaps.push(claudeGaps.at('quota_check', main));
  const exceedsLines =
    summary && wholeInput(totalOf(summary.models)) > wholeInput(totalOf(callsOf(messages)));
  const sign = threads.find((it) => it.sideCallSign)?.sideCallSign ?? (exceedsLines && summary);
  if (sign) gaps.push(claudeGaps.at('claude_side_calls', sign));
  return gaps;
}
