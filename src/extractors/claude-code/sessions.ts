import { compareText, concatAll, earliest, getOrCreate, groupBy } from '../../collections.js';
import { damagedFiles, dropStaleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import type {
  ClaudeFacts,
  ForkPoint,
  LogThread,
  Message,
  Segment,
  StreamSession,
} from './facts.js';
import { distinctMessages, mergeMessage } from './messages.js';

/** All that the files hold of one session. */
export interface Session {
  id: string;
  /** Fullest first. A thread is here twice only if its copies disagree. */
  threads: LogThread[];
  main: LogThread | undefined;
  streams: StreamSession[];
  stale: Segment[];
  /** The replies in its logs that no other session made. */
  messages: Message[];
  /** Found also where copies have no mark. */
  forkPoint: ForkPoint | undefined;
  startedAt: number | undefined;
}

export function gatherSessions(files: readonly ScannedFile<ClaudeFacts>[]): Session[] {
  const isDamaged = damagedFiles(files);
  const sessions = new Map<string, Session>();
  const keepFullest = <Kind extends Segment>(
    copies: Kind[],
    into: (session: Session) => Kind[],
  ): void => {
    const { kept, stale } = dropStaleCopies(copies, holds, isDamaged);
    const id = copies[0]?.sessionId ?? '';
    const session = getOrCreate(sessions, id, () => newSession(id));
    into(session).push(...kept);
    session.stale.push(...stale);
  };
  const threads = concatAll(files, ({ facts }) => facts.threads);
  for (const copies of groupBy(threads, (it) => `${it.sessionId} ${it.agentId}`).values()) {
    keepFullest(copies, (session) => session.threads);
  }
  const streams = concatAll(files, ({ facts }) => facts.streams);
  for (const copies of groupBy(streams, (it) => it.sessionId).values()) {
    keepFullest(copies, (session) => session.streams);
  }

  for (const session of sessions.values()) {
    session.main = session.threads.find((thread) => thread.agentId === undefined);
    session.startedAt = earliest(
      [...session.threads, ...session.streams].map((it) => it.startedAt),
    );
  }
  assignMessages([...sessions.values()].sort(originalsFirst));
  return [...sessions.values()];
}

function newSession(id: string): Session {
  return {
    id,
    threads: [],
    main: undefined,
    streams: [],
    stale: [],
    messages: [],
    forkPoint: undefined,
    startedAt: undefined,
  };
}

function holds(fuller: Segment, other: Segment): boolean {
  const keysOf = ({ keys, messages }: Segment): unknown[] => [
    ...keys,
    ...messages.map(({ id }) => id),
  ];
  const keys = new Set(keysOf(fuller));
  return keysOf(other).every((key) => keys.has(key));
}

/** Older forks copy replies with no mark, so each id goes to one session, the likeliest maker. */
function assignMessages(sessions: readonly Session[]): void {
  if (sessions.every(({ threads }) => threads.length === 0)) return;
  const makers = new Map<string | undefined, { session: Session; message?: Message }>();
  for (const session of sessions) {
    for (const { id } of concatAll(session.streams, (it) => it.messages))
      makers.set(id, { session });
  }
  for (const session of sessions) {
    session.forkPoint = session.main?.lastCopy;
    session.messages = distinctMessages(session.threads).filter((message) => {
      const maker = message.id === undefined ? undefined : makers.get(message.id);
      if (!maker || maker.session === session || message.requested) {
        makers.set(message.id, { session, message });
        return true;
      }
      if (maker.message) mergeMessage(maker.message, message);
      const [{ line, time }] = message.calls;
      if (!message.inSubagent) session.forkPoint = { id: message.id ?? '', line, time };
      return false;
    });
  }
  // A fork that copies its history copies the times too; it begins with its own first reply.
  for (const session of sessions) {
    if (session.forkPoint)
      session.startedAt = session.messages[0]?.calls[0].time ?? session.startedAt;
  }
}

/**
 * A headless fork notes its own start ahead of the history that it copies. Failing that, a parent
 * closes with fewer replies than its fork, and has usually stopped earlier.
 */
function originalsFirst(a: Session, b: Session): number {
  const isCopy = ({ main }: Session): number => Number(main?.continuesAnother ?? false);
  const start = ({ main }: Session): number => main?.startedAt ?? 0;
  const firstClose = ({ main }: Session): number => main?.summaries[0]?.replies ?? 0;
  const lastReply = ({ main }: Session): number => main?.messages.at(-1)?.calls[0].time ?? 0;
  return (
    isCopy(a) - isCopy(b) ||
    start(a) - start(b) ||
    firstClose(a) - firstClose(b) ||
    lastReply(a) - lastReply(b) ||
    compareText(a.id, b.id)
  );
}
