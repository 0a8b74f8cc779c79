/** Gathers the logs and streams of each session into a run, and gives each reply to one session. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { compareText, earliest, groupBy, rankedBy } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { sessionAliases } from '../runs.js';
import { claudeGaps } from './gaps.js';
import { accountForLogs, indexLogs, type LogIndex } from './link-log.js';
import { accountForStreams } from './link-stream.js';
import {
  checkProxyInput,
  distinctReplies,
  isMain,
  mergeReply,
  ReplySet,
  type Reply,
} from './replies.js';
import type { ForkPoint, Log } from './scan-log.js';
import type { Segment } from './scan-segment.js';
import type { Stream } from './scan-stream.js';
import type { ClaudeFacts } from './scan.js';
import type { Account } from './summaries.js';

/** All that the files hold of one session. */
export interface Session {
  id: string;
  /** A thread has two logs here only if its copies disagree. The fuller comes first. */
  logs: Log[];
  main: Log | undefined;
  streams: Stream[];
  files: string[];
  copies: string[];
  /** The replies in its logs that no other session made. */
  replies: Reply[];
  /** For a fork, the last reply that it copied from its parent. */
  forkPoint: ForkPoint | undefined;
}

export function linkClaude(
  files: readonly ScannedFile<ClaudeFacts>[],
  copies: Copies,
): RunEvidence[] {
  const found = [
    ...files.flatMap(({ facts }) => facts.logs),
    ...files.flatMap(({ facts }) => facts.streams),
  ];
  const byId = groupBy(found, ({ sessionId }) => sessionId);
  const sessions = Array.from(byId, ([id, segments]) => sessionOf(id, segments, copies));
  assignReplies(sessions);
  const index = indexLogs(sessions, files);
  return sessions.map((session): RunEvidence => {
    const { logs, streams, main } = session;
    const { entries, gaps, summary } = accountFor(session, index);
    // A lone result has no replies, so only its sums can give a proxy away.
    if (entries.every(({ kind }) => kind === 'remainder'))
      gaps.push(...checkProxyInput(entries, false));
    const segments = [...logs, ...streams];
    const project = main?.project ?? segments.find((it) => it.project)?.project;
    // A fork copies the times of its history too, so it begins with its own first reply.
    const forkedAt = session.forkPoint && session.replies[0]?.time;
    const otherIds = logs.flatMap((log) => log.otherIds).filter((id) => !byId.has(id));
    return {
      id: session.id,
      harness: 'claude-code',
      outcome: streams.at(-1)?.outcome ?? 'unknown',
      startedAt: forkedAt ?? earliest(segments.map((it) => it.startedAt)),
      aliases: sessionAliases(otherIds),
      files: session.files,
      copies: session.copies,
      labels: project === undefined ? {} : { project },
      entries,
      gaps,
      harnessEstimates: summary?.costUsd === undefined ? undefined : { USD: summary.costUsd },
    };
  });
}

function sessionOf(id: string, segments: readonly (Log | Stream)[], copies: Copies): Session {
  const paths = { files: [], copies: [] };
  const allLogs = segments.filter((it) => 'costStates' in it);
  const allStreams = segments.filter((it) => 'results' in it);
  const byThread = groupBy(allLogs, ({ agentId }) => agentId);
  const logs = [...byThread.values()].flatMap((alike) => copies.settle(paths, alike, marksOf));
  const main = logs.find(({ agentId }) => agentId === undefined);
  const streams = copies.settle(paths, allStreams, marksOf);
  // The last one tells the outcome.
  streams.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0));
  const replies = distinctReplies(logs);
  return { id, logs, main, streams, replies, forkPoint: main?.lastCopy, ...paths };
}

function marksOf({ marks, replies }: Segment): string[] {
  return marks.concat(replies.map(({ key, responseId }) => key ?? responseId ?? ''));
}

/**
 * In older versions a fork copies its parent's replies with nothing to say that they are copies. So
 * that each counts once, it goes to the session that most likely made it, and for any other session
 * it moves the fork point.
 */
function assignReplies(sessions: readonly Session[]): void {
  if (sessions.every(({ replies }) => replies.every(({ requested }) => requested))) return;

  const claimed = new ReplySet();
  const makers = new Map<Reply, Session>();
  const claim = (reply: Reply, session: Session): void => {
    claimed.insert(reply);
    makers.set(reply, session);
  };
  // A stream never repeats a parent's history, so its replies are certainly its session's own.
  for (const session of sessions) {
    for (const { replies } of session.streams) for (const reply of replies) claim(reply, session);
  }
  for (const session of originalsFirst(sessions)) {
    session.replies = session.replies.filter((reply) => {
      const original = claimed.find(reply);
      const maker = original && makers.get(original);
      if (!original || maker === session || reply.requested || endDifferently(original, reply)) {
        claim(reply, session);
        return true;
      }
      if (maker?.streams.length === 0) mergeReply(original, reply);
      if (isMain(reply)) session.forkPoint = reply;
      return false;
    });
  }
}

/** Behind a relay that repeats one id, two trials of one prompt differ only in their output. */
function endDifferently(a: Reply, b: Reply): boolean {
  const [first, second] = [a.counts.output_tokens, b.counts.output_tokens];
  return a.stopped && b.stopped && Boolean(first && second) && first !== second;
}

/**
 * Puts a session before its forks. The best sign is that a log continues another session's lines.
 * Next is the start: a fork made with `-p` writes its own, later, start time before the copied
 * history. Failing those, a parent has fewer replies at its first exit, and an earlier last reply.
 */
function originalsFirst(sessions: readonly Session[]): Session[] {
  const byId = sessions.toSorted((a, b) => compareText(a.id, b.id));
  return rankedBy(byId, ({ main }) => [
    !main?.continuesAnother,
    -(main?.startedAt ?? 0),
    -(main?.costStates[0]?.replies ?? 0),
    -(main?.replies.at(-1)?.time ?? 0),
  ]);
}

/** A session that is here as a log and as a stream is counted from the form that proves more. */
function accountFor(session: Session, index: LogIndex): Account {
  const { logs, streams, replies, main } = session;
  if (logs.length === 0) return accountForStreams(streams, []);
  if (streams.length === 0) return accountForLogs(session, index);

  const streamed = distinctReplies(streams);
  const hasRequests = main?.hasRequests ?? false;
  if (!hasRequests && !firstAbsent(replies.filter(isMain), streamed.filter(isMain))) {
    // A stream does not print a subagent's text, so only its log shows that a reply broke off.
    const subagentGaps = logs.flatMap(({ agentId, gaps }) => (agentId === undefined ? [] : gaps));
    const cutOff = subagentGaps.filter((gap) => claudeGaps.is('reply_cut_off', gap));
    return withGaps(accountForStreams(streams, replies), cutOff);
  }

  const logged = logs.flatMap((log) => log.replies);
  const unlogged = firstAbsent(streamed, logged);
  // A log hides a failed automatic compaction, and without request records any broken attempt.
  const isHidden = (gap: Gap): boolean =>
    hasRequests ? claudeGaps.is('compaction_failed', gap) : gap.reason === 'missing_usage';
  const hidden = streams.flatMap(({ gaps }) => gaps.filter(isHidden));
  const stale = unlogged ? [claudeGaps.at('log_stale', unlogged)] : [];
  return withGaps(accountForLogs(session, index), stale.concat(hidden));
}

function withGaps(account: Account, gaps: Gap[]): Account {
  return { ...account, gaps: account.gaps.concat(gaps) };
}

function firstAbsent(wanted: readonly Reply[], among: readonly Reply[]): Reply | undefined {
  const ids = new Set(among.map(({ responseId }) => responseId));
  const absent = wanted.find(({ responseId }) => !ids.has(responseId));
  // Where replies share an id, only their number shows that one is absent.
  return absent ?? (wanted.some(({ key }) => key) ? wanted[among.length] : undefined);
}
