/** Sorts a file's records by session and subagent, since files get joined and forks mix sessions. */
import { wholeOf } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { asStreamRecord } from './python-sdk.js';
import { isReplyLine, type Line } from './records.js';
import { isConversation, Log, LogScanner } from './scan-log.js';
import { Stream, StreamScanner } from './scan-stream.js';

export interface ClaudeFacts {
  logs: Log[];
  streams: Stream[];
}

export class ClaudeScanner implements Scanner<ClaudeFacts, Line> {
  readonly #logs: LogScanner[] = [];
  readonly #streams: StreamScanner[] = [];
  readonly #logsByThread = new Map<string, LogScanner>();
  readonly #streamsBySession = new Map<string, StreamScanner>();
  #log: LogScanner | undefined;
  /** Set while the records are a stream's. */
  #stream: StreamScanner | undefined;
  /** The scanner that was given the latest message, as against a bookkeeping record. */
  #lastInConversation: LogScanner | undefined;
  /** `/clear` was just used, so the next session is in the same process. */
  #afterClear = false;

  constructor(readonly file: string) {}

  read(stated: Line, line: number): void {
    const { sessionId } = stated;
    if (sessionId !== undefined) return this.#logFor(sessionId, stated, line).read(stated, line);
    const record = asStreamRecord(stated);
    const { session_id: streamed } = record;
    if (streamed !== undefined) this.#streamFor(streamed, record, line).read(record, line);
    else if (this.#stream) this.#stream.read(record, line);
    else if (isReplyLine(record)) {
      // Only a log that was made by hand has replies with no session.
      const id = this.#log?.segment.sessionId ?? `claude-log-${digest(wholeOf(record))}`;
      this.#logFor(id, record, line).read(record, line);
    }
  }

  finish(): ClaudeFacts | undefined {
    const logs = this.#logs.map((it) => it.finish());
    // A hook can run under an id of its own before the session starts. That is no run.
    const working = this.#streams.filter(({ segment }) => segment.marks[0] ?? segment.replies[0]);
    const streams = (working.length > 0 ? working : this.#streams).map((it) => it.finish());
    return logs.length + streams.length > 0 ? { logs, streams } : undefined;
  }

  #logFor(sessionId: string, record: Line, line: number): LogScanner {
    const { agentId } = record;
    const isRoot = record.parentUuid === 'null';
    let scanner = this.#log;
    if (scanner?.segment.sessionId !== sessionId || scanner.segment.agentId !== agentId) {
      scanner = this.#logsByThread.get(`${sessionId} ${agentId}`);
    }
    if (!scanner || (isRoot && scanner.isOpenedBy(record))) {
      scanner = new LogScanner(new Log(sessionId, this.file, line));
      scanner.segment.agentId = agentId;
      this.#logs.push(scanner);
      this.#logsByThread.set(`${sessionId} ${agentId}`, scanner);
    }
    if (scanner !== this.#lastInConversation && isConversation(record)) {
      if (!scanner.hasConversation && !isRoot) this.#noteTakeOver(scanner.segment);
      this.#lastInConversation = scanner;
    }
    this.#stream = undefined;
    return (this.#log = scanner);
  }

  /**
   * In old versions, a fork or a resumed session opens with lines that keep the id of the session
   * that they came from. Its own first line then has a parent, although nothing is missing.
   */
  #noteTakeOver(next: Log): void {
    const scanner = this.#lastInConversation;
    if (!scanner || scanner.segment.agentId !== next.agentId) return;
    const { costStates, replies } = scanner.segment;
    if (costStates.length > 0 || replies.some(({ requested }) => requested)) return;
    next.continuesAnother = true;
    if (replies.length === 0) this.#logs.splice(this.#logs.lastIndexOf(scanner), 1);
  }

  #streamFor(sessionId: string, record: Line, line: number): StreamScanner {
    let scanner = this.#stream;
    if (scanner?.segment.sessionId !== sessionId) scanner = this.#streamsBySession.get(sessionId);
    if (!scanner || (record.subtype === 'init' && scanner.isOpenedBy(record))) {
      scanner = new StreamScanner(new Stream(sessionId, this.file, line));
      if (this.#afterClear) scanner.nextResultIndex = this.#stream?.nextResultIndex ?? 0;
      this.#afterClear = false;
      this.#streams.push(scanner);
      this.#streamsBySession.set(sessionId, scanner);
    }
    this.#afterClear ||= record.type === 'conversation_reset';
    return (this.#stream = scanner);
  }
}
