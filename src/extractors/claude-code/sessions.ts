import { compareText, concatAll, earliest, getOrCreate, groupBy } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import type {
  ClaudeFacts,
  ForkPoint,
  LogThread,
  Message,
  Segment,
  StreamSession,
} from './facts.js';
import { distinctMessages, mergeMessage, MessageList } from './messages.js';

/** All that the files hold of one session. */
export interface Session {
  id: string;
  /** Fullest first. A thread is here twice only if its copies disagree. */
  threads: LogThread[];
  main: LogThread | undefined;
  streams: StreamSession[];
  files: string[];
  copies: string[];
  /** The replies in its logs that no other session made. */
  messages: Message[];
  /** Found also where copies have no mark. */
  forkPoint: ForkPoint | undefined;
  startedAt: number | undefined;
}

export function gatherSessions(files: readonly ScannedFile<ClaudeFacts>[]): Session[] {
  const sessions = new Map<string, Session>();
  const keepFullest = <Kind extends Segment>(
    segmentsOf: (facts: ClaudeFacts) => Kind[],
    keyOf: (segment: Kind) => string,
    into: (session: Session) => Kind[],
  ): void => {
    const found = concatAll(files, (file) =>
      segmentsOf(file.facts).map((segment) => ({ file, segment })),
    );
    for (const copies of groupBy(found, ({ segment }) => keyOf(segment)).values()) {
      const settled = settleCopies(copies, ({ file, segment }) => ({
        file,
        marks: copies.length > 1 ? marksOf(segment) : [],
        records: segment.size,
      }));
      const id = copies[0]?.segment.sessionId ?? '';
      const session = getOrCreate(sessions, id, () => newSession(id));
      for (const { segment } of settled.kept) into(session).push(segment);
      for (const path of settled.files) session.files.push(path);
      for (const path of settled.copies) session.copies.push(path);
    }
  };
  keepFullest(
    (it) => it.threads,
    (it) => `${it.sessionId} ${it.agentId}`,
    (it) => it.threads,
  );
  keepFullest(
    (it) => it.streams,
    (it) => it.sessionId,
    (it) => it.streams,
  );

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
    files: [],
    copies: [],
    messages: [],
    forkPoint: undefined,
    startedAt: undefined,
  };
}

function marksOf({ keys, messages }: Segment): string[] {
  return keys.concat(messages.map(({ key, id }) => key ?? id ?? ''));
}

/** Older forks copy replies with no mark, so each reply goes to one session, the likeliest maker. */
function assignMessages(sessions: readonly Session[]): void {
  if (sessions.every(({ threads }) => threads.length === 0)) return;
  const known = new MessageList();
  const makers = new Map<Message, Session>();
  const claim = (message: Message, session: Session): void => {
    known.insert(message);
    makers.set(message, session);
  };
  for (const session of sessions) {
    for (const message of concatAll(session.streams, (it) => it.messages)) claim(message, session);
  }
  for (const session of sessions) {
    session.forkPoint = session.main?.lastCopy;
    session.messages = distinctMessages(session.threads).filter((message) => {
      const original = known.find(message);
      if (
        !original ||
        makers.get(original) === session ||
        message.requested ||
        endsDifferently(original, message)
      ) {
        claim(message, session);
        return true;
      }
      if (makers.get(original)?.streams.length === 0) mergeMessage(original, message);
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

/** Behind a relay that repeats one id, two trials of one prompt differ only in their output. */
function endsDifferently(a: Message, b: Message): boolean {
  const [first, second] = [a.calls[0].counts.output_tokens, b.calls[0].counts.output_tokens];
  return a.stopped && b.stopped && Boolean(first && second) && first !== second;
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
