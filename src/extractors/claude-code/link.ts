import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { concatAll, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import type { Account } from './account.js';
import type { ClaudeFacts, Message } from './facts.js';
import { claudeGaps } from './gaps.js';
import { accountForLog, indexLogs, type LogIndex } from './log-account.js';
import { gatherSessions, type Session } from './sessions.js';
import { accountForStreams } from './stream-account.js';

export function linkClaude(files: readonly ScannedFile<ClaudeFacts>[]): RunEvidence[] {
  const sessions = gatherSessions(files);
  const index = indexLogs(sessions);
  const ids = new Set(sessions.map(({ id }) => id));
  return sessions.map((session): RunEvidence => {
    const otherIds = concatAll(session.threads, (it) => it.otherIds).filter((id) => !ids.has(id));
    const { entries, gaps, summary } = accountFor(session, index);
    const segments = [...session.threads, ...session.streams];
    const project = session.main?.project ?? segments.find((it) => it.project)?.project;
    return {
      id: session.id,
      harness: 'claude-code',
      outcome: session.streams.at(-1)?.outcome ?? 'unknown',
      startedAt: session.startedAt,
      aliases: unique(otherIds).map((id) => `session:${id}`),
      files: unique(session.files),
      copies: unique(session.copies),
      labels: project === undefined ? {} : { project },
      entries,
      gaps,
      harnessEstimates: summary?.costUsd === undefined ? undefined : { USD: summary.costUsd },
    };
  });
}

/** A session that is here as a log and as a stream is counted from the form that proves more. */
function accountFor(session: Session, index: LogIndex): Account {
  const { threads, streams, messages, main } = session;
  if (threads.length === 0) return accountForStreams(streams);
  if (streams.length === 0) return accountForLog(session, index);
  const streamed = concatAll(streams, (stream) => stream.messages);
  const hasRequests = main?.hasRequests ?? false;
  const mainThread = messages.filter((message) => !message.inSubagent);
  if (!hasRequests && !firstAbsent(mainThread, streamed)) {
    const account = accountForStreams(streams);
    return { ...account, gaps: account.gaps.concat(cutOffSubagents(session)) };
  }

  const account = accountForLog(session, index);
  const unlogged = firstAbsent(
    streamed,
    threads.flatMap((thread) => thread.messages),
  );
  if (unlogged) account.gaps.push(claudeGaps.at('log_stale', unlogged.calls[0]));
  // A log hides a failed automatic compaction, and without request records any broken attempt.
  const isHidden = (gap: Gap): boolean =>
    hasRequests ? claudeGaps.is('side_call_failed', gap) : gap.reason === 'missing_usage';
  account.gaps = account.gaps.concat(concatAll(streams, (stream) => stream.gaps.filter(isHidden)));
  return account;
}

/** A stream does not print a subagent's text, so only its log shows that a reply broke off. */
function cutOffSubagents({ threads }: Session): Gap[] {
  return threads
    .flatMap((thread) => (thread.agentId === undefined ? [] : thread.gaps))
    .filter((gap) => claudeGaps.is('output_not_final', gap));
}

function firstAbsent(wanted: readonly Message[], among: readonly Message[]): Message | undefined {
  const ids = new Set(among.map(({ id }) => id));
  const absent = wanted.find(({ id }) => !ids.has(id));
  // Where replies share an id, only their number shows that one is absent.
  const isShared = wanted.some(({ key }) => key !== undefined);
  return absent ?? (isShared ? wanted[among.length] : undefined);
}
