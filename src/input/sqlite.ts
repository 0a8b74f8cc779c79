import { copyFileSync, existsSync, mkdtempSync, realpathSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../errors.js';
import type { JsonObject } from '../json.js';
import { CorruptFileError } from './limits.js';

export interface Database {
  tables: ReadonlySet<string>;
  /** Yields rows one at a time. A blob is a `Uint8Array`; an unsafe integer is a `bigint`. */
  rows(sql: string, ...values: (string | number)[]): Iterable<JsonObject>;
}

const SIGNATURE = 'SQLite format 3\0';
const JOURNALS = ['-wal', '-journal'];
const COPY_ATTEMPTS = 5;

export function isDatabase(head: Buffer): boolean {
  return head.toString('latin1', 0, SIGNATURE.length) === SIGNATURE;
}

/** SQLite's own files beside a database. They are read with it, never alone. */
export function databaseOf(path: string): string | undefined {
  return /^(.+)-(?:wal|shm|journal)$/.exec(path)?.[1];
}

/** Opening a database can lock or rewrite it, so this opens a private copy, journal applied. */
export async function withDatabase<Result>(
  path: string,
  read: (database: Database) => Promise<Result>,
): Promise<Result> {
  const [{ default: sqlite }, { tmpdir }] = await Promise.all([
    import('node-sqlite3-wasm'),
    import('node:os'),
  ]);
  const folder = mkdtempSync(join(tmpdir(), 'fabric-usage-'));
  try {
    const copy = join(folder, 'copy.db');
    copyAtRest(realpathSync(path), copy);
    const connection = new sqlite.Database(copy);
    try {
      // This build has no shared memory, and reads a write-ahead log only in exclusive mode.
      connection.exec('PRAGMA locking_mode = EXCLUSIVE');
      const rows: Database['rows'] = function* (sql, ...values) {
        const statement = connection.prepare(sql);
        try {
          yield* statement.iterate(values);
        } finally {
          statement.finalize();
        }
      };
      const tables = [...rows("SELECT name FROM sqlite_master WHERE type = 'table'")];
      return await read({ tables: new Set(tables.map(({ name }) => String(name))), rows });
    } finally {
      connection.close();
    }
  } catch (error) {
    throw error instanceof sqlite.SQLite3Error ? new CorruptFileError(messageOf(error)) : error;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** A running harness may move its log into the database between our two copies; then try again. */
function copyAtRest(path: string, copy: string): void {
  const version = (): bigint => statSync(path, { bigint: true }).mtimeNs;
  for (let attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
    const before = version();
    for (const suffix of ['', ...JOURNALS]) {
      rmSync(copy + suffix, { force: true });
      if (existsSync(path + suffix)) copyFileSync(path + suffix, copy + suffix);
    }
    if (version() === before) return;
  }
  throw new CorruptFileError('the database kept changing while it was read');
}
