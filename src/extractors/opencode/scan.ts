/** Tells the forms apart, reads a stream, and gathers the saved records of each session. */
import { basename } from 'node:path';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import { fields, isObjectAt, prefix, reread } from '../../input/fields.js';
import { CorruptFileError } from '../../input/limits.js';
import type { Database } from '../../input/sqlite.js';
import { asObject, asString, isObject, parseJson, type JsonObject } from '../../json.js';
import { scannedInParts, type Moment } from '../parts.js';
import { CallReader } from './calls.js';
import {
  exportedMessages,
  outcomeOf,
  readFailure,
  readMessage,
  readStep,
  readTokens,
  storedRecord,
} from './records.js';
import type { Line, OpenCodePart, Stored } from './records.js';

const STEPS: readonly unknown[] = ['step-start', 'step-finish', 'tool'];
const exportHead = fields({ id: prefix(4) });

export const scanning = scannedInParts<OpenCodePart, Line>({
  readerOf(record) {
    const { id } = record;
    if (record.sessionID?.startsWith('ses_')) {
      if (id === 'msg_' || id === 'prt_') return SavedReader;
      const isEvent = record.timestamp && (isObjectAt(record.part) || record.type === 'error');
      return isEvent ? StreamReader : undefined;
    }
    if (id === 'ses_' && record.projectID) return SavedReader;
    const isExport = record.info.kind === 'object' && record.messages.kind === 'list';
    return isExport && record.info.read(exportHead).id === 'ses_' ? SavedReader : undefined;
  },
});

/** What `opencode run` prints. 2.x prints a `step_start` before a request, and 1.x when its reply begins. */
class StreamReader extends CallReader {
  override thread = MAIN_THREAD;
  #isInStep = false;
  #hasOutput = false;
  #tools: string[] = [];
  /** The steps that began again with no output. In 2.x they were refused, but in 1.x cut off. */
  readonly #restarted: Moment[] = [];
  #isV1 = false;

  static writerOf({ sessionID }: Line): string | undefined {
    return sessionID;
  }

  override start({ sessionID = '', timestamp }: Line): void {
    this.begin('stream', sessionID, timestamp);
  }

  override read(record: Line): void {
    const { part: stated, timestamp } = record;
    const { part } = this;
    const { type } = stated;
    const failure = type === undefined ? readFailure(record.error) : undefined;
    const open = this.#isInStep ? part.lastStep : undefined;
    this.time = timestamp;
    part.outcome = outcomeOf({ failure });
    if (failure || type === 'step-start') part.marks.push(timestamp ?? 0);
    if (type === 'step-start' || type === 'step-finish') {
      const { file, line, time } = this;
      const { messageID: messageId } = stated;
      if (type === 'step-finish') this.#finishStep(stated);
      else if (open && !this.#hasOutput && open.messageId === messageId) this.#restarted.push(open);
      else if (open) this.loseIn(open, 'reply_cut');
      part.lastStep = { file, line, time, messageId };
      this.#isInStep = type === 'step-start';
      this.#hasOutput = false;
      this.#tools = [];
    } else if (!failure) {
      this.#hasOutput = true;
      if (type !== 'tool') return;
      const step = readStep(stated, this);
      this.#tools.push(step.tool ?? 'unnamed');
      this.expectChild(step);
    } else if (failure === 'refused' && !this.#hasOutput) this.#isInStep = false;
    else if (failure === 'rejected' && !open) this.loseIn(this.now(), 'reply_cut');
  }

  override finish(): void {
    const { part } = this;
    if (this.#isV1) for (const step of this.#restarted) this.loseIn(step, 'reply_cut');
    if (this.#isInStep && part.lastStep) this.loseIn(part.lastStep, 'unfinished');
    part.gapsIfAlone = part.gaps.splice(0);
  }

  #finishStep(stated: Line['part']): void {
    const step = readStep(stated, this);
    step.id ||= `step ${this.time}`;
    this.#isV1 ||= typeof step.tokens?.total === 'number';
    if (!this.isRepeat(step.id)) this.addCall(step, this.now(), this.#tools);
  }
}

/** An export, a file of the storage tree or the rows of a database. */
class SavedReader extends CallReader {
  /** The storage tree has a file for each text too. */
  override readonly hasSideFiles = true;

  override read(record: Line): void {
    if (record.info.kind === 'object' && record.messages.kind === 'list') {
      const session = record.info.read(storedRecord);
      const { sessionId } = this.addSession(session, session.location.directory !== undefined);
      for (const message of record.messages.read(exportedMessages)) {
        this.addMessage(sessionId, message.info.id ? message.info : message);
        for (const part of message.parts) this.addStep(sessionId, part);
      }
      return;
    }
    const stored = reread(record, storedRecord);
    if (record.id === 'ses_') this.addSession(stored, false);
    else if (record.id === 'msg_') this.addMessage(stored.sessionID, stored);
    else this.addStep(stored.sessionID, stored);
  }

  session(id: unknown): OpenCodePart {
    return this.switchTo('saved', String(id));
  }

  addSession(session: Stored, isV2: boolean): OpenCodePart {
    const { parentID, version, agent, time } = session;
    const counters = isV2 ? readTokens(session.tokens) : undefined;
    const part = this.session(session.id);
    part.info = { version, agent, created: time.created, updated: time.updated, counters };
    part.related = parentID === undefined ? undefined : [parentID];
    part.isSubagent = parentID !== undefined;
    part.startedAt = time.created;
    part.project = session.directory ?? session.location.directory;
    part.marks.push('session', `counters ${counters?.input_tokens}`);
    return part;
  }

  addMessage(sessionId: unknown, stored: Stored): void {
    const part = this.session(sessionId);
    const message = readMessage(stored, this);
    (part.messages ??= []).push(message);
    part.marks.push(message.id);
    if (message.completed) part.marks.push(`${message.id} ${message.isV2}`);
    for (const step of stored.content) this.addStep(sessionId, step, stored.id);
  }

  /** A 2.x part lies inside its message, and has no id but a tool call's, which may repeat. */
  addStep(sessionId: unknown, stated: Line['part'], messageId?: string): void {
    if (!STEPS.includes(stated.type)) return;
    const part = this.session(sessionId);
    const step = readStep(stated, this);
    if (messageId) Object.assign(step, { id: `${messageId} ${step.id}`, messageId, isV2: true });
    (part.steps ??= []).push(step);
    part.marks.push(step.id);
  }
}

/** The database also holds the user's credentials, so each query names its table. */
export function scanDatabase(database: Database, file: string): OpenCodePart[] | undefined {
  const { tables } = database;
  const saved = new SavedReader(file);
  if (tables.size === 0 && /^opencode.*\.db$/.test(basename(file))) {
    saved.begin('tableless', file);
    saved.lose('database_without_tables');
    return saved.parts;
  }
  const isV1 = database.has('session', 'slug') && database.has('part', 'data');
  const isV2 = tables.has('session_v2') && tables.has('session_message');
  if (!isV1 && !isV2) return undefined;

  if (isV1) {
    if (tables.has('event') && tables.has('event_sequence')) readEvents(database, saved);
    for (const row of database.rows('SELECT * FROM session')) {
      saved.addSession(sessionIn(row), false);
    }
    for (const row of database.rows('SELECT id, session_id, data FROM message')) {
      saved.addMessage(row.session_id, storedRecord.from({ ...dataOf(row), id: row.id }));
    }
    for (const row of database.rows('SELECT id, message_id, session_id, data FROM part')) {
      const part = { ...dataOf(row), id: row.id, messageID: row.message_id };
      saved.addStep(row.session_id, storedRecord.from(part));
    }
  }
  for (const row of isV2 ? database.rows('SELECT * FROM session_v2') : []) {
    saved.addSession(sessionIn(row), true).canProve = false;
  }
  const query = 'SELECT id, session_id, type, data FROM session_message ORDER BY time_created';
  for (const row of tables.has('session_message') ? database.rows(query) : []) {
    saved.session(row.session_id).canProve = false;
    const message = storedRecord.from({ ...dataOf(row), id: row.id, type: row.type });
    if (isV2) saved.addMessage(row.session_id, message);
  }
  for (const part of saved.parts) if (part.canProve) part.marks.push('all events');
  return saved.parts;
}

/** An undo deletes messages and parts, and only the events that once wrote them remain. */
function readEvents(database: Database, saved: SavedReader): void {
  const seen = new Map<unknown, number>();
  const query =
    "SELECT aggregate_id, seq, type, data FROM event WHERE aggregate_id LIKE 'ses%' ORDER BY aggregate_id, seq";
  for (const row of database.rows(query)) {
    const { aggregate_id: id, seq, type } = row;
    if (seq === 0 ? type === 'session.created.1' : seen.get(id) === Number(seq) - 1) {
      seen.set(id, Number(seq));
    }
    if (type === 'message.updated.1') saved.addMessage(id, storedRecord.from(dataOf(row).info));
    else if (type === 'message.part.updated.1')
      saved.addStep(id, storedRecord.from(dataOf(row).part));
    else if (type === 'session.created.1') {
      const info = asObject(dataOf(row).info);
      const session = saved.addSession(storedRecord.from({ ...info, id }), false);
      session.wasTitled = asString(info.title)?.startsWith('New session - ') === false;
    }
  }
  // With every event since the session began, no undone reply is hidden.
  for (const { aggregate_id: id, seq } of database.rows('SELECT * FROM event_sequence')) {
    if (seen.get(id) === seq) saved.session(id).canProve = true;
  }
}

function sessionIn(row: JsonObject): Stored {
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
