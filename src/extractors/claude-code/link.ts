/** Gathers the logs and streams of each session into a run, and gives each reply to one session. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { compareText, earliest, getOrCreate, groupBy, unique } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import type { Segment } from './conversation.js';
import { claudeGaps } from './gaps.js';
import { accountForLogs, indexLogs, type LogIndex } from './link-log.js';
import { accountForStreams } from './link-stream.js';
import { distinctReplies, isMain, mergeReply, ReplySet, type Reply } from './replies.js';
import type { ForkPoint, Log } from './scan-log.js';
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

export function linkClaude(files: readonly ScannedFile<ClaudeFacts>[]): RunEvidence[] {
  const byId = gatherSessions(files);
  const sessions = [...byId.values()];
  assignReplies(sessions);
  const index = indexLogs(sessions);
  return sessions.map((session): RunEvidence => {
    const { logs, streams, main } = session;
    const { entries, gaps, summary } = accountFor(session, index);
    const segments = [...logs, ...streams];
    const project = main?.project ?? segments.find((it) => it.project)?.project;
    // A fork copies the times of its history too, so it begins with its own first reply.
    const forkedAt = session.forkPoint && session.replies[0]?.time;
    const otherIds = unique(logs.flatMap((log) => log.otherIds)).filter((id) => !byId.has(id));
    return {
      id: session.id,
      harness: 'claude-code',
      outcome: streams.at(-1)?.outcome ?? 'unknown',
      startedAt: forkedAt ?? earliest(segments.map((it) => it.startedAt)),
      aliases: otherIds.map((id) => `session:${id}`),
      files: unique(session.files),
      copies: unique(session.copies),
      labels: project === undefined ? {} : { project },
      entries,
      gaps,
      harnessEstimates: summary?.costUsd === undefined ? undefined : { USD: summary.costUsd },
    };
  });
}

function gatherSessions(files: readonly ScannedFile<ClaudeFacts>[]): Map<string, Session> {
  const sessions = new Map<string, Session>();
  /** Returns the session of these copies of one log or stream, and those of them that count. */
  const settle = <Form extends Segment>(
    copies: { file: ScannedFile<ClaudeFacts>; segment: Form }[],
  ): [Session, Form[]] => {
    const settled = settleCopies(copies, ({ file, segment }) => ({
      file,
      marks: copies.length > 1 ? marksOf(segment) : [],
      records: segment.records,
    }));
    const id = copies[0]?.segment.sessionId ?? '';
    const session = getOrCreate(sessions, id, () => ({
      id,
      logs: [],
      main: undefined,
      streams: [],
      files: [],
      copies: [],
      replies: [],
      forkPoint: undefined,
    }));
    for (const path of settled.files) session.files.push(path);
    for (const path of settled.copies) session.copies.push(path);
    return [session, settled.kept.map(({ segment }) => segment)];
  };

  const logs = files.flatMap((file) => file.facts.logs.map((segment) => ({ file, segment })));
  for (const copies of groupBy(
    logs,
    ({ segment }) => `${segment.sessionId} ${segment.agentId}`,
  ).values()) {
    const [session, kept] = settle(copies);
    for (const log of kept) session.logs.push(log);
    if (kept[0]?.agentId === undefined) session.main = kept[0];
  }
  const streams = files.flatMap((file) => file.facts.streams.map((segment) => ({ file, segment })));
  for (const copies of groupBy(streams, ({ segment }) => segment.sessionId).values()) {
    const [session, kept] = settle(copies);
    // The last one tells the outcome.
    session.streams = kept.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0));
  }
  return sessions;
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
  for (const session of sessions) {
    session.forkPoint = session.main?.lastCopy;
    session.replies = distinctReplies(session.logs);
  }
  if (sessions.every(({ replies }) => replies.every(({ requested }) => requested))) return;

  const claimed = new ReplySet();
  const makers = new Map<Reply, Session>();
  const claim = (reply: Reply, session: Session): void => {
    // `insert` gives a reply a `key` if its id is taken, to record that the provider reuses ids.
    // Here the id is often taken by the same reply in the session's own stream, so that is undone.
    const { key } = reply;
    claimed.insert(reply);
    reply.key = key;
    makers.set(reply, session);
  };
  // A stream never repeats a parent's history, so its replies are certainly its session's own.
  for (const session of sessions) {
    for (const { replies } of session.streams) for (const reply of replies) claim(reply, session);
  }
  for (const session of sessions.toSorted(originalsFirst)) {
    session.replies = session.replies.filter((reply) => {
      const original = claimed.find(reply);
      const maker = original && makers.get(original);
      if (!original || maker === session || reply.requested || endDifferently(original, reply)) {
        claim(reply, session);
        return true;
      }
      if (maker?.streams.length === 0) mergeReply(original, reply);
      if (isMain(reply))
        session.forkPoint = { id: reply.responseId, line: reply.line, time: reply.time };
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
 * Sorts a session before its forks. The best sign is that a log continues another session's lines.
 * Next is the start: a fork made with `-p` writes its own, later, start time before the copied
 * history. Failing those, a parent has fewer replies at its first exit, and an earlier last reply.
 */
function originalsFirst(a: Session, b: Session): number {
  const isCopy = ({ main }: Session): number => Number(main?.continuesAnother ?? false);
  const start = ({ main }: Session): number => main?.startedAt ?? 0;
  const firstExit = ({ main }: Session): number => main?.costStates[0]?.replies ?? 0;
  const lastReply = ({ main }: Session): number => main?.replies.at(-1)?.time ?? 0;
  return (
    isCopy(a) - isCopy(b) ||
    start(a) - start(b) ||
    firstExit(a) - firstExit(b) ||
    lastReply(a) - lastReply(b) ||
    compareText(a.id, b.id)
  );
}

/** A session that is here as a log and as a stream is counted from the form that proves more. */
function accountFor(session: Session, index: LogIndex): Account {
  const { logs, streams, replies, main } = session;
  if (logs.length === 0) return accountForStreams(streams, []);
  if (streams.length === 0) return accountForLogs(session, index);

  const streamed = distinctReplies(streams);
  const hasRequests = main?.hasRequests ?? false;
  if (!hasRequests && !firstAbsent(replies.filter(isMain), streamed.filter(isMain))) {
    const account = accountForStreams(streams, replies);
    // A stream does not print a subagent's text, so only its log shows that a reply broke off.
    const subagentGaps = logs.flatMap(({ agentId, gaps }) => (agentId === undefined ? [] : gaps));
    account.gaps = account.gaps.concat(
      subagentGaps.filter((gap) => claudeGaps.is('reply_cut_off', gap)),
    );
    return account;
  }

  const account = accountForLogs(session, index);
  const unlogged = firstAbsent(
    streamed,
    logs.flatMap((log) => log.replies),
  );
  if (unlogged) account.gaps.push(claudeGaps.at('log_stale', unlogged));
  // A log hides a failed automatic compaction, and without request records any broken attempt.
  const isHidden = (gap: Gap): boolean =>
    hasRequests ? claudeGaps.is('compaction_failed', gap) : gap.reason === 'missing_usage';
  account.gaps = account.gaps.concat(streams.flatMap(({ gaps }) => gaps.filter(isHidden)));
  return account;
}

function firstAbsent(wanted: readonly Reply[], among: readonly Reply[]): Reply | undefined {
  const ids = new Set(among.map(({ responseId }) => responseId));
  const absent = wanted.find(({ responseId }) => !ids.has(responseId));
  // Where replies share an id, only their number shows that one is absent.
  return absent ?? (wanted.some(({ key }) => key) ? wanted[among.length] : undefined);
}
