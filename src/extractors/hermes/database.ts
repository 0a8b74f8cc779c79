import { basename } from 'node:path';
import type { Place } from '../../accounting/gaps.js';
import { getOrCreate, groupBy } from '../../collections.js';
import type { Database } from '../../input/sqlite.js';
import { asString, parseJson, type JsonObject } from '../../json.js';
import { noFacts, type HermesFacts, type Sum } from './facts.js';
import { readSession, readSum } from './rows.js';
import { DELEGATE_TOOL, TranscriptReader } from './transcript.js';

const TABLES = ['sessions', 'messages', 'schema_version'];
const MESSAGE_COLUMNS = [
  'session_id',
  'role',
  'timestamp',
  'finish_reason',
  'tool_calls',
  'tool_call_id',
  'compacted',
];
/** Content that is not a string is stored as JSON behind this. */
const JSON_CONTENT = '\0json:';

export function scanDatabase(database: Database, file: string): HermesFacts | undefined {
  const place = { file, line: 1 };
  if (database.tables.size === 0) return withoutTables(place);
  if (!TABLES.every((table) => database.tables.has(table))) return undefined;
  const columns = columnsOf(database, 'sessions');
  if (!['source', 'started_at', 'input_tokens'].every((it) => columns.has(it))) return undefined;

  const readers = readMessages(database);
  const usage = groupBy(rowsOf(database, 'session_model_usage'), (row) => row.session_id);
  const waiting = sessionsWithRunningSubagents(database);
  const sessions = Array.from(rowsOf(database, 'sessions'), (row) => {
    const { transcript } = readers.get(row.id) ?? new TranscriptReader();
    const sums = (usage.get(row.id) ?? []).map((it) => readModelRow(it, row, place));
    const stored = {
      split: sums.filter((sum) => sum.task === undefined),
      side: sums.filter((sum) => sum.task !== undefined),
      hasRunningSubagent: waiting.has(row.id),
    };
    return { ...readSession(row, transcript, place), stored };
  });
  return { ...noFacts(), sessions };
}

/** Nothing in such a file says whose it is, so its name has to. */
function withoutTables(place: Place): HermesFacts | undefined {
  if (!basename(place.file).startsWith('state.db')) return undefined;
  const code = 'database_without_tables';
  return { ...noFacts(), sightings: [{ ...place, id: 'state.db', code, assistantMessages: 0 }] };
}

/** An upgrade seeds one row for each old session, under a name that may cover several models. */
function readModelRow(row: JsonObject, session: JsonObject, place: Place): Sum {
  const task = asString(row.task);
  const isSeeded = task === undefined && row.first_seen === session.started_at;
  const model = isSeeded || row.model === 'unknown' ? undefined : asString(row.model);
  return { ...readSum(row, place), model, task };
}

function sessionsWithRunningSubagents(database: Database): Set<unknown> {
  const running = [...rowsOf(database, 'async_delegations')].filter((it) => it.state === 'running');
  return new Set(running.map((it) => it.parent_session_id ?? it.origin_session));
}

function readMessages(database: Database): Map<unknown, TranscriptReader> {
  const present = columnsOf(database, 'messages');
  const columns = MESSAGE_COLUMNS.filter((column) => present.has(column));
  // Tool output is the bulk, and stays unread. As text, content would end at its first NUL.
  const content = `CASE WHEN role != 'tool' OR tool_name = '${DELEGATE_TOOL}'
    THEN CAST(content AS BLOB) END AS content`;
  const readers = new Map<unknown, TranscriptReader>();
  for (const row of database.rows(`SELECT ${columns}, ${content} FROM messages ORDER BY id`)) {
    const reader = getOrCreate(readers, row.session_id, () => new TranscriptReader());
    reader.read({ ...row, content: contentOf(row.content) });
  }
  return readers;
}

function contentOf(stored: unknown): unknown {
  if (!(stored instanceof Uint8Array)) return undefined;
  const text = Buffer.from(stored.buffer, stored.byteOffset, stored.length).toString();
  return text.startsWith(JSON_CONTENT) ? parseJson(text.slice(JSON_CONTENT.length)) : text;
}

function columnsOf(database: Database, table: string): Set<unknown> {
  return new Set(Array.from(database.rows(`PRAGMA table_info(${table})`), ({ name }) => name));
}

/** Older releases lack some tables. */
function rowsOf(database: Database, table: string): Iterable<JsonObject> {
  return database.tables.has(table) ? database.rows(`SELECT * FROM ${table}`) : [];
}
