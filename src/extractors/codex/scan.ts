/** Splits a file into its rollouts and streams. There can be several, since files get joined. */
import { isObjectAt, kindOf } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import {
  isAppServerMessage,
  isCodexRecord,
  isOldRolloutHeader,
  isOldStreamHeader,
  isRolloutType,
  readHeader,
  type Header,
  type Line,
} from './records.js';
import { AppServerReader } from './scan-app-server.js';
import { RolloutReader, type Rollout } from './scan-rollout.js';
import { StreamReader, type Stream } from './scan-stream.js';

export interface CodexFacts {
  rollouts: Rollout[];
  streams: Stream[];
}

export class CodexScanner implements Scanner<CodexFacts, Line> {
  readonly #facts: CodexFacts = { rollouts: [], streams: [] };
  #rollout: RolloutReader | undefined;
  #stream: StreamReader | undefined;
  #appServer: AppServerReader | undefined;
  #headerTime: string | undefined;
  /** The threads whose headers the current fork replays. */
  #ancestors = new Set<string | undefined>();

  constructor(readonly file: string) {}

  read(record: Line, line: number): void {
    const { type } = record;
    if (type === 'session_meta') this.#readHeader(record, line);
    else if (this.#rollout && isRolloutType(type)) return this.#rollout.read(record, line);
    else if (type === undefined && this.#isOfAppServer(record)) {
      return (this.#appServer ??= new AppServerReader(this.file)).read(record, line);
    } else if (kindOf(record.payload) !== 'absent') {
      if (!this.#rollout) this.#startRollout(madeUpHeader(record), record, line);
    } else if (isOldRolloutHeader(record)) {
      const header = { ...madeUpHeader(record, record.id), isMissing: false, version: 0 };
      this.#startRollout(header, record, line).flag('rollout_without_usage');
    } else if (type === 'thread.started' || isOldStreamHeader(record))
      this.#startStream(record, line);
    else if (!this.#stream && isCodexRecord(record)) this.#startStream(record, line);
    if (!this.#stream) return this.#rollout?.read(record, line);
    this.#stream.line = line;
    this.#stream.read(record);
  }

  finish(): CodexFacts {
    this.#endPart();
    const { rollouts, streams } = this.#facts;
    return { rollouts, streams: streams.concat(this.#appServer?.finish() ?? []) };
  }

  /** Its other messages, such as `error`, have names that any JSON-RPC server might use. */
  #isOfAppServer(record: Line): boolean {
    const isRpc = record.method !== undefined || isObjectAt(record.result);
    return isRpc && (this.#appServer !== undefined || isAppServerMessage(record));
  }

  /**
   * A header starts another rollout, with two exceptions. A fork replays the headers of the threads
   * that it comes from. And Codex writes a thread's header again to update it, at a later time.
   */
  #readHeader(record: Line, line: number): void {
    const header = readHeader(record, this.file, () => madeUpHeader(record).id);
    const current = this.#rollout;
    const isReplayed = current?.isReplaying && this.#ancestors.has(header.id);
    const isUpdate =
      current?.header.key === header.key && record.timestamp.text !== this.#headerTime;
    if (isReplayed) this.#ancestors.add(header.forkedFrom);
    else if (!isUpdate) this.#startRollout(header, record, line);
  }

  #startRollout(header: Header, record: Line, line: number): RolloutReader {
    this.#endPart();
    this.#headerTime = record.timestamp.text;
    this.#ancestors = new Set([header.forkedFrom]);
    return (this.#rollout = new RolloutReader(header, { file: this.file, line }));
  }

  #startStream(record: Line, line: number): void {
    this.#endPart();
    this.#stream = new StreamReader(this.file, this.#facts.streams);
    this.#stream.line = line;
    this.#stream.start(record);
  }

  #endPart(): void {
    if (this.#rollout) this.#facts.rollouts.push(this.#rollout.finish());
    this.#stream?.finish();
    this.#rollout = this.#stream = undefined;
  }
}

function madeUpHeader(
  { timestamp, ordinal, type }: Line,
  id = `codex-rollout-${digest([timestamp.text, ordinal, type])}`,
): Header {
  return { id, key: id, isMissing: true, role: 'root', startedAt: timestamp.time };
}
