/**
 * Counts a session from its logs. The last `cost-state` record gives the total. The assistant lines
 * divide that total into calls, and are checked against it.
 */
import { sameCounts, totalOf, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { forwardInterval, instant, intervalOver } from '../../accounting/intervals.js';
import { groupBy, sumBy } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { claudeGaps } from './gaps.js';
import type { Session } from './link.js';
import {
  callsOf,
  checkFinal,
  checkReplies,
  unsetZeroThinking,
  wholeInput,
  type Reply,
} from './replies.js';
import type { Child, CostState, Log } from './scan-log.js';
import type { SideCall } from './scan-segment.js';
import {
  excessOver,
  isExplainedBy,
  isShort,
  remaindersOf,
  sideCallBlindSpots,
  sideCallGap,
  summaryBeyond,
  type Account,
  type Summary,
} from './summaries.js';

/** What one session may need to know of the logs of others. */
export interface LogIndex {
  /**
   * The `cost-state` records of all sessions, by the id of the reply that they follow. A fork that
   * was made at that reply starts its own counts from one of them.
   */
  baselines: ReadonlyMap<string | undefined, { sessionId: string; state: CostState }[]>;
  /** The same records by when their counting began, which a fork shares with its parent. */
  origins: ReadonlyMap<number | undefined, { sessionId: string }[]>;
  agentIds: ReadonlySet<string | undefined>;
  /** The files that have a damaged line before their last. */
  tornFiles: ReadonlySet<string>;
}

export function indexLogs(
  sessions: readonly Session[],
  files: readonly ScannedFile<unknown>[],
): LogIndex {
  const torn = files.filter(({ damage }) => damage.some(({ code }) => code === 'torn_line'));
  const states = sessions.flatMap(({ id, main }) =>
    (main?.costStates ?? []).map((state) => ({ sessionId: id, state })),
  );
  return {
    baselines: groupBy(states, ({ state }) => state.after),
    origins: groupBy(states, ({ state }) => state.countsSince),
    tornFiles: new Set(torn.map(({ path }) => path)),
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
  const mayRepeat = stated && mayHaveLostForkPoint(stated, session, index);
  const summary = stated && !mayRepeat ? ownSummary(stated, session, listed, index) : undefined;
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
    stated && !summary
      ? claudeGaps.at(mayRepeat ? 'fork_point_lost' : 'fork_without_parent', stated)
      : [],
    main && summary && isShort(summary.counts, listed) ? shortfall(summary, main, replies) : [],
    main ? blindSpots(session, main, sideCalls, absentLogs[0] ? undefined : summary, listed) : [],
  );
  if (summary && !isExplainedBy(summary, listed)) {
    const remainders = remaindersOf(summary, calls, {
      interval: intervalOver([...replies, ...sideCalls]) ?? instant(main?.startedAt),
      sideCalls,
      unfinished: new Set(replies.filter(({ stopped }) => !stopped)),
      lacksReplies: absentLogs.length > 0 || shown.some((it) => it.reason !== 'unfinished_work'),
    });
    calls.push(...remainders);
  }
  if (isCustomEndpoint || main?.route === undefined) unsetZeroThinking(calls);
  return { entries: calls, gaps, summary };
}

/**
 * A fork's log begins with a copy of its parent's history. Gaps, side calls and subagents in that
 * part belong to the parent's run, so this is false for them.
 */
function isOwn(place: Place, { main, forkPoint }: Session): boolean {
  return !forkPoint || place.file !== main?.file || place.line > forkPoint.line;
}

/** Older subagent logs do not name their subagent, but the parent's tool call does. */
function nameSubagents(replies: readonly Reply[], children: readonly Child[]): void {
  if (children.length === 0) return;
  const names = new Map(children.map(({ id, name }) => [id, name]));
  for (const reply of replies) reply.subagent ??= names.get(reply.thread);
}

/**
 * Only the replies that a fork copied show how much of its summary is its parent's. If either log
 * has lost one of them, that reply would count in both sessions.
 */
function mayHaveLostForkPoint(
  { countsSince, file }: CostState,
  { id, main }: Session,
  { origins, tornFiles }: LogIndex,
): boolean {
  const lacksLines =
    tornFiles.has(file) || main?.gaps.some((gap) => claudeGaps.is('records_missing', gap));
  if (!lacksLines || countsSince === undefined) return false;
  return (origins.get(countsSince) ?? []).some(({ sessionId }) => sessionId !== id);
}

/**
 * A fork's `cost-state` can include all that its parent had used before the fork. This subtracts
 * that part. Undefined if the parent's log is absent, or does not show how much it was.
 */
function ownSummary(
  state: CostState,
  { id, forkPoint }: Session,
  listed: Counts,
  { baselines }: LogIndex,
): Summary | undefined {
  // `--fork-session` restores the parent's counts, but `/branch` starts again from zero.
  if (!forkPoint || (state.countsSince ?? 0) > (forkPoint.time ?? Infinity)) return state;
  const candidates = (baselines.get(forkPoint.responseId ?? '') ?? [])
    .filter(({ sessionId }) => sessionId !== id)
    .flatMap((baseline) => summaryBeyond(state, baseline.state) ?? []);
  // The parent can have several summaries after the same reply, if it was reopened only for a side
  // call. A baseline is impossible if subtracting it leaves less than the fork's own lines add up
  // to. One that leaves exactly that much is the right one.
  const possible = candidates.filter(({ counts }) => !isShort(counts, listed));
  const exact = possible.find(({ counts }) => !isShort(listed, counts));
  const [first, ...others] = exact ? [exact] : possible.length > 0 ? possible : candidates;
  return first && others.every(({ counts }) => sameCounts(counts, first.counts))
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
  const absent = children.filter((it) => !(it.isWorkflow ? hasFolder(it.id) : agentIds.has(it.id)));
  const byThread = groupBy(absent.length > 0 ? replies : [], ({ thread }) => thread);
  const gaps = absent.map((child) => absentChild(child, byThread.get(child.id) ?? []));
  const detail = printable(id, `${id}.jsonl`);
  if (!main && logs[0]) gaps.push(claudeGaps.at('main_log_missing', logs[0], { detail }));
  return gaps;
}

/** The gap for a subagent whose log is absent. `seen` are its replies that its parent repeats. */
function absentChild(child: Child, seen: readonly Reply[]): Gap {
  const { id, name, startedAt: from, endedAt: until, lastContext, toolUses } = child;
  const detail = printable(id, child.isWorkflow ? `workflows/${id}/` : `agent-${id}.jsonl`);
  if (child.isWorkflow) return claudeGaps.at('child_log_missing', child, { detail });
  const seenUses = sumBy(seen, ({ tools }) => tools?.length ?? 0);
  return claudeGaps.at('child_log_missing', child, {
    detail,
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

/**
 * Two logs of one session that each have lines which the other lacks. Old versions write such logs
 * on resume, and their replies simply merge. With summaries, it is unclear which total holds.
 */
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
      // Nearly every session has a title, so that is reported as a blind spot and not as a loss.
      if (purpose === 'title') return false;
      return file === main?.file ? line > (last?.line ?? 0) : !isClosed && time > countedUntil;
    })
    .map((call) => sideCallGap('side_call_uncounted', call));
}

/** The gap for a summary that counts less than the lines do. */
function shortfall(summary: Summary, main: Log, replies: readonly Reply[]): Gap[] {
  if (!main.activeSinceSummary) return [claudeGaps.at('summary_short', summary)];
  // The session went on after its last summary, so the lines give the total and the summary is not
  // used. If that summary counts more than the lines before it, the difference was side calls,
  // which are now missing from the total.
  const resumedAt = main.replies[main.costStates.at(-1)?.replies ?? 0]?.time ?? Infinity;
  const earlier = totalOf(callsOf(replies.filter(({ time = 0 }) => time < resumedAt)));
  if (!isShort(earlier, summary.counts)) return [];
  const excess = excessOver(summary, earlier);
  const clues = { inputTokens: excess && wholeInput(excess) };
  return [claudeGaps.at('side_call_uncounted', summary, { hides: 'request', clues })];
}

/** `summary` is given only if every subagent has its lines, so that any excess is a side call's. */
function blindSpots(
  { logs, replies }: Session,
  main: Log,
  sideCalls: readonly SideCall[],
  summary: Summary | undefined,
  listed: Counts,
): Gap[] {
  if (!logs.some((log) => log.hasRequests)) {
    // This one blind spot stands for all that an old log cannot show, such as a last request in flight.
    const inFlight = logs.flatMap(({ file, endsUnanswered: line, agentId }) => {
      const scope = { hides: 'request', thread: agentId ?? MAIN_THREAD } as const;
      return line ? claudeGaps.at('claude_no_request_records', { file, line }, scope) : [];
    });
    return [claudeGaps.at('claude_no_request_records', main), ...inFlight];
  }

  const gaps = sideCallBlindSpots(sideCalls, summary, listed);
  const unrequested = replies.filter(({ requested }) => !requested);
  if (unrequested[0]) {
    const interval = intervalOver(unrequested);
    gaps.push(claudeGaps.at('claude_no_request_records', unrequested[0], { interval }));
  }
  if (main.activeSinceSummary || main.costStates.length === 0) {
    gaps.push(claudeGaps.at('claude_session_open', main.replies.at(-1) ?? main));
  }
  // Every way to start Claude Code asks a model for a title, except `claude -p` (`sdk-cli`).
  const asksForTitle = main.entrypoints.some((it) => it !== 'sdk-cli');
  if (asksForTitle && !sideCalls.some(({ purpose }) => purpose === 'title')) {
    gaps.push(claudeGaps.at('claude_title_in_flight', main, { purpose: 'title' }));
  }
  if (main.onLogin && main.entrypoints.includes('cli'))
    gaps.push(claudeGaps.at('quota_check', main, { purpose: 'other' }));
  return gaps;
}
