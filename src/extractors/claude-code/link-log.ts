/** Counts a session from its logs. The total is the last `cost-state`; the lines itemise and check it. */
import { sameCounts, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { forwardInterval, instant } from '../../accounting/intervals.js';
import { groupBy, sumBy } from '../../collections.js';
import type { SideCall } from './conversation.js';
import { claudeGaps } from './gaps.js';
import type { Session } from './link.js';
import {
  callsOf,
  checkFinal,
  checkReplies,
  doubtZeroThinking,
  spanOf,
  wholeInput,
  type Reply,
} from './replies.js';
import type { Child, CostState, Log } from './scan-log.js';
import {
  excessOver,
  isExplainedBy,
  isShort,
  remaindersOf,
  sideCallBlindSpots,
  sideCallGap,
  summaryBeyond,
  totalOf,
  type Account,
  type Excess,
  type Summary,
} from './summaries.js';

/** What one session may need to know of the logs of others. */
export interface LogIndex {
  /** For a reply's id, the summaries that a fork made at that reply may have started from. */
  baselines: ReadonlyMap<string | undefined, { sessionId: string; state: CostState }[]>;
  agentIds: ReadonlySet<string | undefined>;
}

export function indexLogs(sessions: readonly Session[]): LogIndex {
  const states = sessions.flatMap(({ id, main }) =>
    (main?.costStates ?? []).map((state) => ({ sessionId: id, state })),
  );
  return {
    baselines: groupBy(states, ({ state }) => state.after),
    agentIds: new Set(sessions.flatMap(({ logs }) => logs.map(({ agentId }) => agentId))),
  };
}

export function accountForLogs(session: Session, index: LogIndex): Account {
  const { logs, replies, main } = session;
  const children = logs.flatMap((log) => log.children).filter((it) => isOwn(it, session));
  const sideCalls = logs
    .flatMap((log) => log.sideCalls)
    .filter((it) => it.purpose === 'title' || isOwn(it, session));
  nameSubagents(replies, children);

  const calls = callsOf(replies);
  const stated = main?.costStates.at(-1);
  const listed = totalOf(calls);
  const summary = stated && ownSummary(stated, session, listed, index);
  const isCustomEndpoint = main?.route === 'customEndpoint';
  const absentLogs = absentLogsOf(session, children, index);
  const shown = logs
    .flatMap((log) => log.gaps)
    .filter((gap) => claudeGaps.is('records_missing', gap) || isOwn(gap, session));
  const gaps = shown.concat(
    checkReplies(replies, { isCustomEndpoint, writesZeros: true }),
    checkFinal(replies),
    absentLogs,
    divergedCopies(session),
    uncountedSideCalls(session, sideCalls),
    stated && !summary ? claudeGaps.at('fork_without_parent', stated) : [],
    main && summary ? checkSummary(summary, main, replies, listed) : [],
    main
      ? blindSpots(
          session,
          main,
          sideCalls,
          absentLogs.length > 0 ? undefined : excessOver(summary, listed),
        )
      : [],
  );
  const remainders =
    summary && !isExplainedBy(summary, listed)
      ? remaindersOf(summary, calls, {
          interval: spanOf(replies, sideCalls) ?? instant(main?.startedAt),
          sideCalls,
          unfinished: new Set(replies.filter(({ stopped }) => !stopped)),
          lacksReplies:
            absentLogs.length > 0 || shown.some(({ reason }) => reason !== 'unfinished_work'),
        })
      : [];
  const entries = remainders.length > 0 ? calls.concat(remainders) : calls;
  if (isCustomEndpoint || main?.route === undefined) doubtZeroThinking(entries);
  return { entries, gaps, summary };
}

/** What a fork's copied history shows is its parent's affair. */
function isOwn(place: Place, { main, forkPoint }: Session): boolean {
  return !forkPoint || place.file !== main?.file || place.line > forkPoint.line;
}

/** Older subagent logs do not name their subagent, but the parent's tool call does. */
function nameSubagents(replies: readonly Reply[], children: readonly Child[]): void {
  if (children.length === 0) return;
  const names = new Map(children.map(({ id, name }) => [id, name]));
  for (const reply of replies) reply.subagent ??= names.get(reply.thread);
}

/** A `cost-state` less what a fork inherited in it. Undefined if that is not established. */
function ownSummary(
  state: CostState,
  { id, forkPoint }: Session,
  listed: Counts,
  { baselines }: LogIndex,
): Summary | undefined {
  // `--fork-session` restores the parent's counts, but `/branch` starts again from zero.
  if (!forkPoint || (state.countsSince ?? 0) > (forkPoint.time ?? Infinity)) return state;
  const candidates = (baselines.get(forkPoint.id ?? '') ?? [])
    .filter(({ sessionId }) => sessionId !== id)
    .flatMap((baseline) => summaryBeyond(state, baseline.state) ?? []);
  // Side calls can leave the parent with several summaries after one reply. The fork's own lines
  // rule out those that would leave it too little, and settle it if one leaves exactly enough.
  const possible = candidates.filter(({ models }) => !isShort(totalOf(models), listed));
  const exact = possible.find(({ models }) => !isShort(listed, totalOf(models)));
  const [first, ...others] = exact ? [exact] : possible.length > 0 ? possible : candidates;
  return first && others.every(({ models }) => sameCounts(totalOf(models), totalOf(first.models)))
    ? first
    : undefined;
}

function absentLogsOf(
  { id, logs, main, replies }: Session,
  children: readonly Child[],
  { agentIds }: LogIndex,
): Gap[] {
  if (main && children.length === 0) return [];
  const hasFolder = (name: string): boolean =>
    logs.some(({ file }) => file.split(/[\\/]/).includes(name));
  const absent = children.filter((it) =>
    it.isWorkflow ? !hasFolder(it.id) : !agentIds.has(it.id),
  );
  const byThread = groupBy(absent.length > 0 ? replies : [], ({ thread }) => thread);
  const gaps = absent.map((child) => absentChild(child, byThread.get(child.id) ?? []));
  const [first] = logs;
  if (!main && first)
    gaps.push(claudeGaps.at('main_log_missing', first, { detail: printable(id, `${id}.jsonl`) }));
  return gaps;
}

/** `seen` are those of its replies that the parent's log repeats. */
function absentChild(child: Child, seen: readonly Reply[]): Gap {
  const { id, name, startedAt: from, endedAt: until, lastContext, toolUses } = child;
  if (child.isWorkflow)
    return claudeGaps.at('child_log_missing', child, { detail: printable(id, `workflows/${id}/`) });
  const seenUses = sumBy(seen, ({ tools }) => tools?.length ?? 0);
  return claudeGaps.at('child_log_missing', child, {
    detail: printable(id, `agent-${id}.jsonl`),
    thread: id,
    subagent: name,
    model: seen.at(-1)?.model,
    interval: forwardInterval(from, until),
    clues: { inputTokens: lastContext, toolUses: toolUses && Math.max(0, toolUses - seenUses) },
  });
}

/** An id comes from a trace, and goes into a message only if it looks like one. */
function printable(id: string, path: string): string | undefined {
  return /^[\w-]{1,64}$/.test(id) ? path : undefined;
}

/** Old versions copy parts of a log by design. Where there are summaries, copies must agree. */
function divergedCopies({ logs, main }: Session): Gap[] {
  const other = logs.find((log) => log.agentId === undefined && log !== main);
  if (!main || !other || main.costStates.length + other.costStates.length === 0) return [];
  return [claudeGaps.at('log_stale', main, { detail: `the copy in ${other.file} differs` })];
}

/** The compactions and web tools that came after the last summary, if there is one at all. */
function uncountedSideCalls({ main }: Session, sideCalls: readonly SideCall[]): Gap[] {
  const last = main?.costStates.at(-1);
  const countedUntil = (last && main?.replies[last.replies - 1]?.time) ?? -Infinity;
  const isClosed = last !== undefined && !main?.activeSinceSummary;
  return sideCalls
    .filter(({ purpose, file, line, time = Infinity }) => {
      // A title is left to the blind spots, since nearly every session has one.
      if (purpose === 'title') return false;
      return file === main?.file ? line > (last?.line ?? 0) : !isClosed && time > countedUntil;
    })
    .map((call) => sideCallGap('side_call_uncounted', call));
}

function checkSummary(
  summary: Summary,
  main: Log,
  replies: readonly Reply[],
  listed: Counts,
): Gap[] {
  const total = totalOf(summary.models);
  if (!isShort(total, listed)) return [];
  if (!main.activeSinceSummary) return [claudeGaps.at('summary_short', summary)];
  // The session went on after its summary, so the lines decide the total. That loses the side calls
  // which the summary shows, if it exceeds the lines that came before it.
  const resumedAt = main.replies[main.costStates.at(-1)?.replies ?? 0]?.time ?? Infinity;
  const earlier = totalOf(callsOf(replies.filter(({ time = 0 }) => time < resumedAt)));
  if (!isShort(earlier, total)) return [];
  const excess = excessOver(summary, earlier)?.counts;
  return [
    claudeGaps.at('side_call_uncounted', summary, {
      hides: 'request',
      clues: { inputTokens: excess && wholeInput(excess) },
    }),
  ];
}

function blindSpots(
  { logs, replies }: Session,
  main: Log,
  sideCalls: readonly SideCall[],
  excess: Excess | undefined,
): Gap[] {
  if (!logs.some((log) => log.hasRequests)) {
    // This one blind spot stands for all that an old log cannot show, such as a last request in flight.
    const inFlight = logs.flatMap(
      ({ file, endsUnanswered: line, agentId: thread = MAIN_THREAD }) =>
        line
          ? claudeGaps.at('claude_no_request_records', { file, line }, { hides: 'request', thread })
          : [],
    );
    return [claudeGaps.at('claude_no_request_records', main), ...inFlight];
  }

  const gaps = sideCallBlindSpots(sideCalls, excess);
  const unrequested = replies.filter(({ requested }) => !requested);
  if (unrequested[0])
    gaps.push(
      claudeGaps.at('claude_no_request_records', unrequested[0], { interval: spanOf(unrequested) }),
    );
  if (main.activeSinceSummary || main.costStates.length === 0) {
    gaps.push(claudeGaps.at('claude_session_open', main.replies.at(-1) ?? main));
  }
  // Every entrypoint asks for a title, but for `claude -p`.
  const asksForTitle = main.entrypoints.some((it) => it !== 'sdk-cli');
  if (asksForTitle && !sideCalls.some(({ purpose }) => purpose === 'title')) {
    gaps.push(claudeGaps.at('claude_title_in_flight', main, { purpose: 'title' }));
  }
  if (main.onLogin && main.entrypoints.includes('cli'))
    gaps.push(claudeGaps.at('quota_check', main, { purpose: 'other' }));
  return gaps;
}
