import { asObject, asString, asTime, isObject, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import type { CodexFacts } from './facts.js';
import { readHeader, rolloutKey, type Header } from './header.js';
import { RolloutReader } from './rollout-reader.js';
import { StreamReader } from './stream-reader.js';

const ROLLOUT_TYPES = new Set<unknown>([
  'event_msg',
  'response_item',
  'token_usage_record',
  'turn_context',
  'session_meta',
  'compacted',
  'world_state',
]);
const STREAM_TYPE =
  /^(?:thread\.started|turn\.(?:started|completed|failed)|item\.(?:started|updated|completed))$/;

export function isCodexRecord(record: JsonObject): boolean {
  if (record.type === undefined) {
    return isOldRolloutHeader(record) || isOldStreamHeader(record) || isOldStreamEvent(record);
  }
  if (ROLLOUT_TYPES.has(record.type)) return isObject(record.payload);
  return typeof record.type === 'string' && STREAM_TYPE.test(record.type);
}

/** Splits a file at each thread's header, since files get joined. */
export class CodexScanner implements Scanner<CodexFacts> {
  readonly #file: string;
  readonly #facts: CodexFacts = { rollouts: [], streams: [] };
  #rollout: RolloutReader | undefined;
  #stream: StreamReader | undefined;
  #headerTime: unknown;
  /** The threads whose headers the current fork replays. */
  #ancestors = new Set<string | undefined>();

  constructor(file: string) {
    this.#file = file;
  }

  skip(): void {
    this.#rollout?.skip();
  }

  read(record: JsonObject, line: number): void {
    if (record.type === 'session_meta') this.#readHeader(record, line);
    else if (record.payload !== undefined) {
      if (!this.#rollout) this.#startRollout(headerless(record), record, line);
    } else if (record.type === 'thread.started' || isOldStreamHeader(record)) {
      this.#startStream(asString(record.thread_id), line);
    } else if (isOldRolloutHeader(record)) {
      const header = { ...headerless(record), id: String(record.id), version: 0, isMissing: false };
      this.#startRollout(header, record, line).flag('rollout_without_usage', line);
    } else if (!this.#stream && isCodexRecord(record)) this.#startStream(undefined, line);
    (this.#rollout ?? this.#stream)?.read(record, line);
  }

  finish(): CodexFacts {
    this.#endSegment();
    return this.#facts;
  }

  #readHeader(record: JsonObject, line: number): void {
    const header = readHeader(record, () => headerless(record).id);
    header.startsOver = !header.base && this.#file.includes(`-${header.id}_0`);
    const current = this.#rollout;
    if (current?.replaying && this.#ancestors.has(header.id)) {
      this.#ancestors.add(header.forkedFrom);
    } else if (!current || !this.#restates(current.rollout.header, header, record)) {
      this.#startRollout(header, record, line);
    }
  }

  /** Codex repeats a header to update it. A joined copy repeats its time too; a rewind has a base. */
  #restates(current: Header, header: Header, record: JsonObject): boolean {
    return rolloutKey(current) === rolloutKey(header) && record.timestamp !== this.#headerTime;
  }

  #startRollout(header: Header, record: JsonObject, line: number): RolloutReader {
    this.#endSegment();
    this.#headerTime = record.timestamp;
    this.#ancestors = new Set([header.forkedFrom]);
    return (this.#rollout = new RolloutReader(header, { file: this.#file, line }));
  }

  #startStream(threadId: string | undefined, line: number): void {
    this.#endSegment();
    this.#stream = new StreamReader(threadId, { file: this.#file, line });
  }

  #endSegment(): void {
    if (this.#rollout) this.#facts.rollouts.push(this.#rollout.finish());
    if (this.#stream) this.#facts.streams.push(this.#stream.finish());
    this.#rollout = this.#stream = undefined;
  }
}

function headerless(record: JsonObject): Header {
  const id = `codex-rollout-${digest([record.timestamp, record.ordinal, record.type])}`;
  return { id, isMissing: true, role: 'root', startedAt: asTime(record.timestamp) };
}

function isOldRolloutHeader(record: JsonObject): boolean {
  const { type, id, timestamp } = record;
  return (
    !type && typeof id === 'string' && typeof timestamp === 'string' && 'instructions' in record
  );
}

function isOldStreamHeader(record: JsonObject): boolean {
  return !record.type && 'workdir' in record && 'sandbox' in record && 'model' in record;
}

function isOldStreamEvent(record: JsonObject): boolean {
  return typeof record.id === 'string' && typeof asObject(record.msg).type === 'string';
}
