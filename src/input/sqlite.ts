import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Database as Connection } from 'node-sqlite3-wasm';
import { InputError, messageOf } from '../errors.js';
import type { JsonObject } from '../json.js';
import { CorruptFileError } from './limits.js';
import { beforeAnyExit } from './signals.js';
import { copyDatabase, framesWritten } from './sqlite-files.js';

export { databaseOf } from './sqlite-files.js';

export interface Database {
  /** Its latest rows were in a `-wal` file that is absent or short, so this is an older state. */
  lacksLog: boolean;
  tables: ReadonlySet<string>;
  /** Whether there is such a table, with all of these columns. */
  has(table: string, ...columns: string[]): boolean;
  /** Yields rows one at a time. A blob is a `Uint8Array`; an unsafe integer is a `bigint`. */
  rows(sql: string, ...values: (string | number)[]): Iterable<JsonObject>;
}

type Library = typeof import('node-sqlite3-wasm');
type Copy = { connection: Connection; lacksLog: boolean };

const SIGNATURE = 'SQLite format 3\0';
/** A copy that met a writer at work is taken again after each of these pauses. */
const PAUSES_MS = [2, 5, 10, 20, 40, 80];

export function isDatabase(head: Buffer): boolean {
  return head.toString('latin1', 0, SIGNATURE.length) === SIGNATURE;
}

/** Opening a database can lock or rewrite it, so this opens a private copy, with its log applied. */
export async function withDatabase<Result>(
  path: string,
  read: (database: Database) => Promise<Result>,
): Promise<Result> {
  const { default: sqlite } = await import('node-sqlite3-wasm');
  let folder: string | undefined;
  let copy: Copy | undefined;
  const removeCopy = (): void => {
    if (folder) rmSync(folder, { recursive: true, force: true });
  };
  const stopWatching = beforeAnyExit(removeCopy);
  try {
    folder = privateFolder(path);
    copy = await openCopyPatiently(sqlite, path, join(folder, 'copy.db'));
    // The copy holds the user's prompts. Once it has no name, it vanishes however the process ends.
    if (process.platform !== 'win32') {
      removeCopy();
      await stopWatching();
    }
    return await read(readerOf(copy));
  } catch (error) {
    throw error instanceof sqlite.SQLite3Error ? new CorruptFileError(error.message) : error;
  } finally {
    copy?.connection.close();
    removeCopy();
    await stopWatching();
  }
}

function privateFolder(path: string): string {
  try {
    return mkdtempSync(join(tmpdir(), 'fabric-usage-'));
  } catch (error) {
    throw new InputError(`reading ${path} needs a writable TMPDIR: ${messageOf(error)}`);
  }
}

async function openCopyPatiently(sqlite: Library, path: string, copy: string): Promise<Copy> {
  for (const pause of PAUSES_MS) {
    try {
      return await openCopy(sqlite, path, copy);
    } catch (error) {
      if (!(error instanceof CorruptFileError)) throw error;
      await setTimeout(pause);
    }
  }
  return openCopy(sqlite, path, copy);
}

async function openCopy(sqlite: Library, path: string, copy: string): Promise<Copy> {
  const { lacksLog } = await copyDatabase(path, copy);
  const connection = new sqlite.Database(copy);
  try {
    // This build has no shared memory, and reads a write-ahead log only in exclusive mode.
    connection.exec('PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF');
    connection.exec('PRAGMA cell_size_check = ON');
    refuseCutPage(connection, copy);
    applyWholeLog(connection, copy);
    return { connection, lacksLog };
  } catch (error) {
    connection.close();
    throw error;
  }
}

/** SQLite notices absent pages, but fills a cut one with zeros. */
function refuseCutPage(connection: Connection, copy: string): void {
  const pageBytes = Number(connection.get('PRAGMA page_size')?.page_size);
  if (statSync(copy).size % pageBytes === 0) return;
  throw new CorruptFileError('the database ends in the middle of a page');
}

/** SQLite stops at a damaged frame without a word, and would show an older state as the last. */
function applyWholeLog(connection: Connection, copy: string): void {
  const written = framesWritten(copy);
  if (written === 0 || Number(connection.get('PRAGMA wal_checkpoint')?.log) >= written) return;
  throw new CorruptFileError('its -wal file is cut short or damaged');
}

function readerOf({ connection, lacksLog }: Copy): Database {
  const rows: Database['rows'] = function* (sql, ...values) {
    const statement = connection.prepare(sql);
    try {
      yield* statement.iterate(values);
    } finally {
      statement.finalize();
    }
  };
  const tables = connection.all("SELECT name FROM sqlite_master WHERE type = 'table'");
  const has: Database['has'] = (table, ...columns) => {
    const found = Array.from(
      rows('SELECT name FROM pragma_table_info(?)', table),
      ({ name }) => name,
    );
    return found.length > 0 && columns.every((column) => found.includes(column));
  };
  return { lacksLog, tables: new Set(tables.map(({ name }) => String(name))), has, rows };
}
