/** Sorts a file's records by session and subagent, since files get joined and forks mix sessions. */
import { wholeOf } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { asStreamRecord } from './python-sdk.js';
import { isReplyLine, type Line } from './records.js';
import { isConversation, LogScanner, type Log } from './scan-log.js';
import { StreamScanner, type Stream } from './scan-stream.js';

export interface ClaudeFacts {
  logs: Log[];
  streams: Stream[];
}

export class ClaudeScanner implements Scanner<ClaudeFacts, Line> {
  readonly #file: string;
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

  constructor(file: string) {
    this.#file = file;
  }

  read(record: Line, line: number): void {
    const { sessionId } = record;
    if (sessionId !== undefined) return this.#logFor(sessionId, record, line).read(record, line);
    this.#readUnlogged(asStreamRecord(record), line);
  }

  #readUnlogged(record: Line, line: number): void {
    const { session_id: streamed } = record;
    if (streamed !== undefined) this.#streamFor(streamed, record, line).read(record, line);
    else if (this.#stream) this.#stream.read(record, line);
    else if (isReplyLine(record)) {
      // Only a log that was made by hand has replies with no session.
      const id = this.#log?.log.sessionId ?? `claude-log-${digest(wholeOf(record))}`;
      this.#logFor(id, record, line).read(record, line);
    }
  }

  finish(): ClaudeFacts | undefined {
    const logs = this.#logs.map((it) => it.finish());
    // A hook can run under an id of its own before the session starts. That is no run.
    const working = this.#streams.filter(
      ({ stream }) => stream.marks.length + stream.replies.length > 0,
    );
    const streams = (working.length > 0 ? working : this.#streams).map((it) => it.finish());
    return logs.length + streams.length > 0 ? { logs, streams } : undefined;
  }

  #logFor(sessionId: string, record: Line, line: number): LogScanner {
    const { agentId } = record;
    const isRoot = record.parentUuid === 'null';
    let scanner = this.#log;
    if (scanner?.log.sessionId !== sessionId || scanner.log.agentId !== agentId) {
      scanner = this.#logsByThread.get(`${sessionId} ${agentId}`);
    }
    // A log's first record comes again where a copy of the log was joined to it.
    if (!scanner || (isRoot && scanner.root !== undefined && scanner.root === record.uuid.text)) {
      scanner = new LogScanner(sessionId, agentId, { file: this.#file, line });
      this.#logs.push(scanner);
      this.#logsByThread.set(`${sessionId} ${agentId}`, scanner);
    }
    if (scanner !== this.#lastInConversation && isConversation(record)) {
      if (!scanner.hasConversation && !isRoot) this.#noteTakeOver(scanner.log);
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
    if (!scanner || scanner.log.agentId !== next.agentId) return;
    const { costStates, replies } = scanner.log;
    if (costStates.length > 0 || replies.some(({ requested }) => requested)) return;
    next.continuesAnother = true;
    if (replies.length === 0) this.#logs.splice(this.#logs.lastIndexOf(scanner), 1);
  }

  #streamFor(sessionId: string, record: Line, line: number): StreamScanner {
    let scanner =
      this.#stream?.stream.sessionId === sessionId
        ? this.#stream
        : this.#streamsBySession.get(sessionId);
    // A stream's first record comes again where a copy of the stream was joined to it.
    if (
      !scanner ||
      (record.subtype === 'init' &&
        scanner.firstInit !== undefined &&
        scanner.firstInit === record.uuid.text)
    ) {
      scanner = new StreamScanner(sessionId, { file: this.#file, line });
      if (this.#afterClear) scanner.nextResultIndex = this.#stream?.nextResultIndex ?? 0;
      this.#afterClear = false;
      this.#streams.push(scanner);
      this.#streamsBySession.set(sessionId, scanner);
    }
    this.#afterClear ||= record.type === 'conversation_reset';
    return (this.#stream = scanner);
  }
}
