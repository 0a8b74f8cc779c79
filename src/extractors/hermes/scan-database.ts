/** Reads `state.db`, the only form with side calls and a split by model. */
import { basename } from 'node:path';
import type { Place } from '../../accounting/gaps.js';
import { getOrCreate, groupBy } from '../../collections.js';
import { fields, number, word, type Read } from '../../input/fields.js';
import type { Database } from '../../input/sqlite.js';
import { parseJson, type JsonObject } from '../../json.js';
import {
  counters,
  intervalUpTo,
  line,
  readSession,
  readSum,
  timeOf,
  type Session,
  type Sum,
} from './records.js';
import type { HermesFacts } from './scan.js';
import { DELEGATE_TOOL, message, TranscriptReader } from './transcript.js';

/** A row of `session_model_usage`, from 0.19. One with a task is a side call's. */
const modelRow = fields({
  ...counters,
  model: word,
  task: word,
  first_seen: number,
  last_seen: number,
});

const TABLES = ['sessions', 'messages', 'schema_version'];
const MESSAGE_COLUMNS = [
  'session_id',
  'role',
  'timestamp',
  'finish_reason',
  'tool_calls',
  'tool_call_id',
  'compacted',
  'api_content',
];
/** Content that is not a string is stored as JSON behind this. */
const JSON_CONTENT = '\0json:';

export function scanDatabase(database: Database, file: string): HermesFacts | undefined {
  const place = { file, line: 1 };
  if (database.tables.size === 0) return withoutTables(place);
  if (!TABLES.every((table) => database.tables.has(table))) return undefined;
  if (!database.has('sessions', 'source', 'started_at', 'input_tokens')) return undefined;

  const readers = readMessages(database);
  const usage = groupBy(rowsOf(database, 'session_model_usage'), (row) => row.session_id);
  const waiting = sessionsWithRunningSubagents(database);
  const sessions = Array.from(rowsOf(database, 'sessions'), (row) => {
    const { transcript } = readers.get(row.id) ?? new TranscriptReader();
    const session = readSession(line.from(row), transcript, place);
    const sums = (usage.get(row.id) ?? []).map((it) => readModelRow(modelRow.from(it), session));
    session.stored = {
      split: sums.filter((sum) => sum.task === undefined),
      side: sums.filter((sum) => sum.task !== undefined),
      hasRunningSubagent: waiting.has(row.id),
    };
    return session;
  });
  return { sessions, processes: [], uncountedTraces: [] };
}

/** A database with no tables is Hermes's only if it is named `state.db`. */
function withoutTables(place: Place): HermesFacts | undefined {
  if (!basename(place.file).startsWith('state.db')) return undefined;
  const trace = {
    ...place,
    id: 'state.db',
    code: 'database_without_tables',
    assistantMessages: 0,
  } as const;
  return { sessions: [], processes: [], uncountedTraces: [trace] };
}

function readModelRow(row: Read<typeof modelRow>, session: Session): Sum {
  const { task, model } = row;
  const sum = { ...readSum(row, session), task };
  const firstSeen = timeOf(row.first_seen, 1000);
  // An upgrade makes one row for each old session, under a name that may cover several models.
  if (task === undefined && firstSeen === session.startedAt) return sum;
  const interval = intervalUpTo(firstSeen, timeOf(row.last_seen, 1000));
  return { ...sum, model: model === 'unknown' ? undefined : model, interval };
}

function sessionsWithRunningSubagents(database: Database): Set<unknown> {
  const running = [...rowsOf(database, 'async_delegations')].filter((it) => it.state === 'running');
  return new Set(running.map((it) => it.parent_session_id ?? it.origin_session));
}

function readMessages(database: Database): Map<unknown, TranscriptReader> {
  const columns = MESSAGE_COLUMNS.filter((column) => database.has('messages', column));
  // Tool output is the bulk, and stays unread. As text, content would end at its first NUL.
  const content = `CASE WHEN role != 'tool' OR tool_name = '${DELEGATE_TOOL}'
    THEN CAST(content AS BLOB) END AS content`;
  const readers = new Map<unknown, TranscriptReader>();
  for (const row of database.rows(`SELECT ${columns}, ${content} FROM messages ORDER BY id`)) {
    const reader = getOrCreate(readers, row.session_id, () => new TranscriptReader());
    reader.read(message.from({ ...row, content: contentOf(row.content) }));
  }
  return readers;
}

function contentOf(stored: unknown): unknown {
  if (!(stored instanceof Uint8Array)) return undefined;
  const text = Buffer.from(stored.buffer, stored.byteOffset, stored.length).toString();
  return text.startsWith(JSON_CONTENT) ? parseJson(text.slice(JSON_CONTENT.length)) : text;
}

/** Older releases lack some tables. */
function rowsOf(database: Database, table: string): Iterable<JsonObject> {
  return database.tables.has(table) ? database.rows(`SELECT * FROM ${table}`) : [];
}
