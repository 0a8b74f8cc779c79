/** Gathers the records of any form by session. */
import { basename } from 'node:path';
import type { Place } from '../../accounting/gaps.js';
import { getOrCreate } from '../../collections.js';
import { reread, type Read } from '../../input/fields.js';
import { CorruptFileError } from '../../input/limits.js';
import type { Database } from '../../input/sqlite.js';
import { asObject, asString, isObject, parseJson, type JsonObject } from '../../json.js';
import type { Scanner } from '../extractor.js';
import {
  exportedMessages,
  formOf,
  readFailure,
  readInfo,
  readMessage,
  readPart,
  storedRecord,
  type Line,
  type Session,
} from './records.js';

const PARTS_THAT_MATTER: readonly unknown[] = ['step-start', 'step-finish', 'tool'];

export class OpenCodeScanner implements Scanner<Session[], Line> {
  readonly #sessions = new Map<string, Session>();
  #place: Place;

  constructor(file: string) {
    this.#place = { file, line: 1 };
  }

  read(record: Line, line: number): void {
    const place = (this.#place = { file: this.#place.file, line });
    const form = formOf(record);
    if (form === 'stream') {
      const event = readPart(record.part, place);
      event.time = record.timestamp;
      event.failure = readFailure(record.error);
      event.id ||= `${record.type} ${event.time}`;
      this.session(record.sessionID).events.push(event);
    } else if (form === 'export') {
      const info = record.info.read(storedRecord);
      const { id } = info;
      this.session(id).info = readInfo(info, info.location.directory !== undefined);
      for (const message of record.messages.read(exportedMessages)) {
        this.addMessage(id, message.info.id ? message.info : message);
        for (const part of message.parts) this.addPart(id, part);
      }
    } else if (form) {
      const stored = reread(record, storedRecord);
      if (form === 'session') this.session(stored.id).info = readInfo(stored, false);
      else if (form === 'message') this.addMessage(stored.sessionID, stored);
      else this.addPart(stored.sessionID, stored);
    }
  }

  /** A file of the storage tree with only a text in it is a side file. */
  finish(): Session[] | undefined {
    return this.#sessions.size > 0 ? [...this.#sessions.values()] : undefined;
  }

  session(name: unknown): Session {
    const id = String(name);
    const { file, line } = this.#place;
    return getOrCreate(this.#sessions, id, () => ({
      file,
      line,
      id,
      messages: [],
      parts: [],
      events: [],
    }));
  }

  addMessage(sessionId: unknown, message: Read<typeof storedRecord>): void {
    this.session(sessionId).messages.push(readMessage(message, this.#place));
    for (const part of message.content) this.addPart(sessionId, part, message.id);
  }

  /** A 2.x part lies inside its message, and has no id but a tool call's, which may repeat. */
  addPart(sessionId: unknown, stated: Parameters<typeof readPart>[0], messageId?: string): void {
    if (!PARTS_THAT_MATTER.includes(stated.type)) return;
    const part = readPart(stated, this.#place);
    const inMessage = messageId && {
      ...part,
      id: `${messageId} ${part.id}`,
      messageId,
      isV2: true,
    };
    this.session(sessionId).parts.push(inMessage || part);
  }
}

/** The database also holds the user's credentials, so each query names its table. */
export function scanDatabase(database: Database, file: string): Session[] | undefined {
  const { tables } = database;
  const scanner = new OpenCodeScanner(file);
  if (tables.size === 0 && /^opencode.*\.db$/.test(basename(file))) {
    return [{ ...scanner.session(file), isEmptyDatabase: true }];
  }
  const isV1 = database.columnsOf('session').has('slug') && database.columnsOf('part').has('data');
  const isV2 = tables.has('session_v2') && tables.has('session_message');
  if (!isV1 && !isV2) return undefined;

  if (isV1) {
    if (tables.has('event') && tables.has('event_sequence')) readEvents(database, scanner);
    for (const row of database.rows('SELECT * FROM session')) {
      scanner.session(row.id).info = readInfo(sessionIn(row), false);
    }
    for (const row of database.rows('SELECT id, session_id, data FROM message')) {
      scanner.addMessage(row.session_id, storedRecord.from({ ...dataOf(row), id: row.id }));
    }
    for (const row of database.rows('SELECT id, message_id, session_id, data FROM part')) {
      const part = { ...dataOf(row), id: row.id, messageID: row.message_id };
      scanner.addPart(row.session_id, storedRecord.from(part));
    }
  }
  for (const row of isV2 ? database.rows('SELECT * FROM session_v2') : []) {
    Object.assign(scanner.session(row.id), {
      info: readInfo(sessionIn(row), true),
      hasAllEvents: false,
    });
  }
  const query = 'SELECT id, session_id, type, data FROM session_message ORDER BY time_created';
  for (const row of tables.has('session_message') ? database.rows(query) : []) {
    scanner.session(row.session_id).hasAllEvents = false;
    const message = storedRecord.from({ ...dataOf(row), id: row.id, type: row.type });
    if (isV2) scanner.addMessage(row.session_id, message);
  }
  return scanner.finish() ?? [];
}

/** An undo deletes messages and parts, and only the events that once wrote them remain. */
function readEvents(database: Database, scanner: OpenCodeScanner): void {
  const seen = new Map<unknown, number>();
  const query =
    "SELECT aggregate_id, seq, type, data FROM event WHERE aggregate_id LIKE 'ses%' ORDER BY aggregate_id, seq";
  for (const row of database.rows(query)) {
    const { aggregate_id: id, seq, type } = row;
    if (seq === 0 ? type === 'session.created.1' : seen.get(id) === Number(seq) - 1) {
      seen.set(id, Number(seq));
    }
    if (type === 'message.updated.1') scanner.addMessage(id, storedRecord.from(dataOf(row).info));
    else if (type === 'message.part.updated.1')
      scanner.addPart(id, storedRecord.from(dataOf(row).part));
    else if (type === 'session.created.1') {
      const info = asObject(dataOf(row).info);
      const session = scanner.session(id);
      session.info = readInfo(storedRecord.from(info), false);
      session.wasTitled = asString(info.title)?.startsWith('New session - ') === false;
    }
  }
  for (const { aggregate_id: id, seq } of database.rows(
    'SELECT aggregate_id, seq FROM event_sequence',
  )) {
    if (seen.get(id) === seq) scanner.session(id).hasAllEvents = true;
  }
}

function sessionIn(row: JsonObject): Read<typeof storedRecord> {
  const { tokens_input: input, tokens_output: output, tokens_reasoning: reasoning } = row;
  const cache = { read: row.tokens_cache_read, write: row.tokens_cache_write };
  const time = { created: row.time_created, updated: row.time_updated };
  return storedRecord.from({
    ...row,
    parentID: row.parent_id,
    time,
    tokens: { input, output, reasoning, cache },
  });
}

function dataOf(row: JsonObject): JsonObject {
  const data = parseJson(String(row.data));
  if (!isObject(data)) throw new CorruptFileError("a row's data is not a JSON object");
  return data;
}
