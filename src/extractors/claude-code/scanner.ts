import { asObject, asString, isObject, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import type { ClaudeFacts } from './facts.js';
import { isConversation, LogReader } from './log-reader.js';
import { StreamReader } from './stream-reader.js';

const STREAM_TYPES = new Set<unknown>(['system', 'assistant', 'user', 'result', 'stream_event']);
const LOG_BOOKKEEPING = new Set<unknown>([
  'api-request',
  'api-request-route',
  'queue-operation',
  'cost-state',
  'ai-title',
  'last-prompt',
  'permission-mode',
]);

export function isClaudeRecord(record: JsonObject): boolean {
  // Interactive logs have `session_id` too, so `sessionId` is tested first.
  if (typeof record.sessionId === 'string') {
    if (record.version === 'hermes-agent') return false;
    return record.parentUuid !== undefined || LOG_BOOKKEEPING.has(record.type) || isReply(record);
  }
  if (typeof record.session_id === 'string' && STREAM_TYPES.has(record.type)) {
    const { uuid, message, claude_code_version, total_cost_usd, modelUsage } = record;
    return (
      isObject(message) ||
      (uuid ?? claude_code_version ?? total_cost_usd ?? modelUsage) !== undefined
    );
  }
  if (record.type === 'summary') return record.leafUuid !== undefined;
  return record.type === 'file-history-snapshot' || isReply(record);
}

function isReply(record: JsonObject): boolean {
  return record.type === 'assistant' && isObject(asObject(record.message).usage);
}

/** Sorts a file's records by session and subagent, since files get joined and forks mix them. */
export class ClaudeScanner implements Scanner<ClaudeFacts> {
  readonly #file: string;
  readonly #logs: LogReader[] = [];
  readonly #streams: StreamReader[] = [];
  readonly #openLogs = new Map<string, LogReader>();
  readonly #openStreams = new Map<string, StreamReader>();
  #log: LogReader | undefined;
  #stream: StreamReader | undefined;
  #conversation: LogReader | undefined;
  #afterReset = false;

  constructor(file: string) {
    this.#file = file;
  }

  read(record: JsonObject, line: number): void {
    const logged = asString(record.sessionId);
    const streamed = asString(record.session_id);
    if (logged !== undefined) this.#logFor(logged, record, line).read(record, line);
    else if (streamed !== undefined) this.#streamFor(streamed, record, line).read(record, line);
    else if (this.#stream) this.#stream.read(record, line);
    else if (isReply(record)) {
      const sessionId = this.#log?.thread.sessionId ?? `claude-log-${digest(record)}`;
      this.#logFor(sessionId, record, line).read(record, line);
    }
  }

  finish(): ClaudeFacts | undefined {
    const threads = this.#logs.map((log) => log.finish());
    // A hook can run under an id of its own before the session starts.
    const working = this.#streams.filter(
      ({ session }) => session.keys.length + session.messages.length > 0,
    );
    const streams = (working.length > 0 ? working : this.#streams).map((stream) => stream.finish());
    return threads.length + streams.length > 0 ? { threads, streams } : undefined;
  }

  #logFor(sessionId: string, record: JsonObject, line: number): LogReader {
    const agentId = asString(record.agentId);
    let log = this.#log;
    if (log?.thread.sessionId !== sessionId || log.thread.agentId !== agentId) {
      log = this.#openLogs.get(`${sessionId} ${agentId}`);
    }
    const startsOver =
      record.parentUuid === null && record.uuid !== undefined && record.uuid === log?.root;
    if (!log || startsOver) {
      log = new LogReader(sessionId, agentId, { file: this.#file, line });
      this.#logs.push(log);
      this.#openLogs.set(`${sessionId} ${agentId}`, log);
    }
    if (isConversation(record)) {
      if (!log.hasConversation && record.parentUuid !== null) this.#handOver(log);
      this.#conversation = log;
    }
    this.#stream = undefined;
    return (this.#log = log);
  }

  /** An old fork or resume opens with lines that keep the id of the session they came from. */
  #handOver(next: LogReader): void {
    const previous = this.#conversation;
    if (!previous || previous.thread.agentId !== next.thread.agentId) return;
    if (previous.thread.summaries.length > 0 || previous.thread.messages.some((it) => it.requested))
      return;
    next.thread.continuesAnother = true;
    if (previous.thread.messages.length === 0)
      this.#logs.splice(this.#logs.lastIndexOf(previous), 1);
  }

  #streamFor(sessionId: string, record: JsonObject, line: number): StreamReader {
    let stream = this.#openStreams.get(sessionId);
    const startsOver =
      record.subtype === 'init' && record.uuid !== undefined && record.uuid === stream?.firstInit;
    if (!stream || startsOver) {
      stream = new StreamReader(sessionId, { file: this.#file, line });
      if (this.#afterReset) stream.nextResultIndex = this.#stream?.nextResultIndex ?? 0;
      this.#afterReset = false;
      this.#streams.push(stream);
      this.#openStreams.set(sessionId, stream);
    }
    this.#afterReset ||= record.type === 'conversation_reset';
    return (this.#stream = stream);
  }
}
