import { basename } from 'node:path';
import type { Place } from '../../accounting/gaps.js';
import { asArray, asObject, asString, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { noFacts, type HermesFacts, type Sighting } from './facts.js';
import { formOf } from './forms.js';
import type { HermesCode } from './gaps.js';
import { readUsageFile, StreamReader } from './receipts.js';
import { readSession, readSum } from './rows.js';
import { TranscriptReader } from './transcript.js';

/** A gateway log has its session's id only in its name. */
const SESSION_ID = /^\d{8}_\d{6}_[0-9a-f]+/;
const USAGE_KEYS = ['input_tokens', 'output_tokens', 'tokens', 'usage'];

export class HermesScanner implements Scanner<HermesFacts> {
  readonly #file: string;
  readonly #facts = noFacts();
  readonly #stream = new StreamReader();
  /** The trace export or gateway log that is being read. */
  #log: Sighting | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  read(record: JsonObject, line: number): void {
    const place = { file: this.#file, line };
    switch (formOf(record)) {
      case 'session':
        return this.#readExport(record, place);
      case 'usage-file':
        return void this.#facts.receipts.push(readUsageFile(record, place));
      case 'stream':
        return this.#stream.read(record, place);
      case 'trace':
        return this.#readTrace(record, place);
      case 'snapshot':
        return this.#readSnapshot(record, place);
      case 'gateway-log':
        this.#log = this.#sight(this.#gatewayId(record), place);
        return;
      case 'trajectory':
        return void this.#sight(trajectoryId(record), place);
      case 'prompt-list':
        return void this.#sight(asString(record.session_id) ?? 'unnamed', place);
      case undefined:
        return this.#readOther(record, place);
    }
  }

  finish(): HermesFacts {
    const { receipts } = this.#stream;
    return {
      ...this.#facts,
      receipts: this.#facts.receipts.concat(receipts),
      hasStream: receipts.length > 0,
    };
  }

  #readExport(row: JsonObject, place: Place): void {
    const reader = new TranscriptReader();
    for (const message of asArray(row.messages)) reader.read(asObject(message));
    this.#facts.sessions.push(readSession(row, reader.transcript, place));
  }

  #readTrace(record: JsonObject, place: Place): void {
    const id = asString(record.sessionId) ?? 'unnamed';
    if (this.#log?.id !== id || record.parentUuid === null) this.#log = this.#sight(id, place);
    if (record.type === 'assistant') this.#log.assistantMessages++;
  }

  #readSnapshot(record: JsonObject, place: Place): void {
    const replies = asArray(record.messages).filter((it) => asObject(it).role === 'assistant');
    this.#sight(asString(record.session_id) ?? 'unnamed', place).assistantMessages = replies.length;
  }

  #readOther(record: JsonObject, place: Place): void {
    if (this.#log && record.role === 'assistant') this.#log.assistantMessages++;
    else if (USAGE_KEYS.some((key) => key in record)) {
      const id = asString(record.session_id ?? record.id) ?? digest(readSum(record, place).counts);
      this.#sight(id, place, 'unknown_record');
    }
  }

  #gatewayId({ timestamp }: JsonObject): string {
    return SESSION_ID.exec(basename(this.#file))?.[0] ?? digest([asString(timestamp)]);
  }

  #sight(id: string, place: Place, code: HermesCode = 'form_without_usage'): Sighting {
    const sighting = { ...place, id, code, assistantMessages: 0 };
    this.#facts.sightings.push(sighting);
    return sighting;
  }
}

/** The batch runner writes the same trajectory to its batch's file and to a combined one. */
function trajectoryId(record: JsonObject): string {
  const time = asString(record.timestamp ?? asObject(record.metadata).timestamp);
  const turns = asArray(record.conversations);
  return digest([time, turns.length, asString(asObject(turns.at(-1)).value)]);
}
