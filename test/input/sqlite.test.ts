import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import sqlite from 'node-sqlite3-wasm';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { CorruptFileError } from '../../src/input/limits.js';
import { databaseOf, withDatabase } from '../../src/input/sqlite.js';
import { BIN, ROOT } from '../support/cli.js';
import { auditFiles, codesOf, filesOf } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

const PAGE = 4096;
const WAL_MODE = 'PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;';

/** The files as they are after this script, with the writer still connected. */
function filesAfter(script: string) {
  const folder = scratch();
  const writer = new sqlite.Database(join(folder, 'a.db'));
  writer.exec(`PRAGMA synchronous = OFF; ${script}`);
  const names = readdirSync(folder).filter((name) => !name.endsWith('.lock'));
  const files = Object.fromEntries(names.map((name) => [name, readFileSync(join(folder, name))]));
  writer.close();
  return files as Record<'a.db' | 'a.db-wal', Buffer>;
}

/** Row 1 is in the database; rows 2 and 3 are only in the log. */
const logged = (more = '') =>
  filesAfter(`${WAL_MODE} CREATE TABLE t (n, bulk); INSERT INTO t (n) VALUES (1);
    PRAGMA wal_checkpoint; INSERT INTO t (n) VALUES (2); INSERT INTO t (n) VALUES (3); ${more}`);

const SPILL = 'PRAGMA cache_size = 1; BEGIN; INSERT INTO t VALUES (4, zeroblob(200000));';

const numbersAt = (path: string) =>
  withDatabase(path, async ({ rows }) => [...rows('SELECT n FROM t')].map(({ n }) => n));
const numbersIn = (files: Record<string, Uint8Array>, name = 'a.db') =>
  numbersAt(join(scratch(files), name));

function stateOf(folder: string) {
  const paths = [folder, ...readdirSync(folder).map((name) => join(folder, name))];
  return paths.map((path) => [path, statSync(path).size, statSync(path, { bigint: true }).ctimeNs]);
}

function useTemporaryFolder(folder: string) {
  vi.stubEnv('TMPDIR', folder);
  onTestFinished(() => void vi.unstubAllEnvs());
}

describe('the write-ahead log', () => {
  test('is applied, without the frames of its earlier round', async () => {
    const files = logged();
    expect(await numbersIn(files)).toEqual([1, 2, 3]);
    expect(await numbersIn({ 'a.db': files['a.db'] })).toEqual([1]);
  });

  test('adds nothing of a transaction that is still open', async () => {
    const files = logged(SPILL);
    expect(files['a.db-wal'].length).toBeGreaterThan(20 * PAGE);
    expect(await numbersIn(files)).toEqual([1, 2, 3]);
  });

  test('is found beside the target of a link', async () => {
    const link = join(scratch(), 'link.db');
    symlinkSync(join(scratch(logged()), 'a.db'), link);
    expect(await numbersAt(link)).toEqual([1, 2, 3]);
  });

  test('is applied when both files were compressed', async () => {
    const packed = Object.entries(logged()).map(([name, it]) => [`${name}.gz`, gzipSync(it)]);
    expect(await numbersIn(Object.fromEntries(packed), 'a.db.gz')).toEqual([1, 2, 3]);
    expect(databaseOf('a.db-wal.gz')).toBe('a.db.gz');
  });

  test('may end in part of a stale frame, as under a size limit', async () => {
    const files = logged();
    const log = files['a.db-wal'].subarray(0, -100);
    expect(await numbersIn({ ...files, 'a.db-wal': log })).toEqual([1, 2, 3]);
  });

  test.each([
    ['cut in its header', (log: Buffer) => log.subarray(0, 20)],
    ['cut in a frame', (log: Buffer) => log.subarray(0, PAGE + 1000)],
    ['changed in a frame', (log: Buffer) => log.fill(7, 1000, 1010)],
  ])('is refused when %s, and never read as an older state', async (_, spoil) => {
    const files = logged();
    await expect(numbersIn({ ...files, 'a.db-wal': spoil(files['a.db-wal']) })).rejects.toThrow(
      '-wal file is cut short or damaged',
    );
  });
});

describe("the log's index", () => {
  const { 'opencode.db': database, 'opencode.db-wal': log } = filesOf('opencode/v1-sigkill-db-wal');
  const frameBytes = 24 + log.readUInt32BE(8);
  const frames = (log.length - 32) / frameBytes;
  /** The run that had ended when the database was last closed. The killed one is only in the log. */
  const CLOSED = 42100;

  function auditBeside(index: { frames: number; applied: number }, others = {}) {
    const bytes = Buffer.alloc(32768);
    bytes.writeUInt32LE(3007000, 0);
    bytes.writeUInt32LE(index.frames, 16);
    bytes.writeUInt32LE(index.applied, 96);
    return auditFiles({ 'opencode.db': database, 'opencode.db-shm': bytes, ...others });
  }

  test.each([
    ['absent', {}],
    ['empty', { 'opencode.db-wal': '' }],
    ['cut between frames', { 'opencode.db-wal': log.subarray(0, 32 + frameBytes) }],
  ])('shows that the log is %s', async (_, others) => {
    const report = await auditBeside({ frames, applied: 0 }, others);
    expect(report.totals).toMatchObject({ total_tokens: null, observed: { total_tokens: CLOSED } });
    expect(codesOf(report)).toEqual(['related_file_missing']);
  });

  test.each([0, frames])('is harmless once all its %i frames are applied', async (count) => {
    const { totals } = await auditBeside({ frames: count, applied: count });
    expect(totals.total_tokens).toBe(CLOSED);
  });

  test('is harmless beside the whole log', async () => {
    const report = await auditBeside({ frames, applied: 0 }, { 'opencode.db-wal': log });
    expect(codesOf(report)).toEqual(['run_unfinished']);
  });
});

describe('a damaged database is refused', () => {
  const TABLE = 'CREATE TABLE t (n, bulk); INSERT INTO t VALUES (1, 0), (2, 0);';

  test.each([
    ['cut in its header', (bytes: Buffer) => bytes.subarray(0, 50)],
    ['cut between pages', (bytes: Buffer) => bytes.subarray(0, PAGE)],
    ['cut in its last page', (bytes: Buffer) => bytes.subarray(0, -1)],
    ['with a page overwritten', (bytes: Buffer) => bytes.fill(0xff, PAGE)],
  ])('%s', async (_, spoil) => {
    const bytes = spoil(filesAfter(TABLE)['a.db']);
    await expect(numbersIn({ 'a.db': bytes })).rejects.toThrow(CorruptFileError);
  });

  test('with half a transaction in it', async () => {
    await expect(numbersIn(filesAfter(TABLE + SPILL))).rejects.toThrow('begun and not finished');
  });
});

describe("the user's files", () => {
  test('are left as they were, also when they and their folder are read-only', async () => {
    const folder = scratch(logged());
    for (const name of readdirSync(folder)) chmodSync(join(folder, name), 0o444);
    chmodSync(folder, 0o555);
    onTestFinished(() => chmodSync(folder, 0o755));
    const before = stateOf(folder);
    expect(await numbersAt(join(folder, 'a.db'))).toEqual([1, 2, 3]);
    expect(stateOf(folder)).toEqual(before);
  });

  test('leave no copy behind, even after a failure', async () => {
    const path = join(scratch(logged()), 'a.db');
    const temporary = scratch();
    useTemporaryFolder(temporary);
    await numbersAt(path);
    const failing = withDatabase(path, async ({ rows }) => [...rows('SELECT * FROM absent')]);
    await expect(failing).rejects.toThrow('no such table');
    expect(readdirSync(temporary)).toEqual([]);
  });

  test('are not opened in place when there is nowhere to copy them', async () => {
    const path = join(scratch(logged()), 'a.db');
    useTemporaryFolder(join(scratch(), 'absent'));
    await expect(numbersAt(path)).rejects.toThrow('needs a writable TMPDIR');
  });

  test('are read between transactions while a writer runs', async () => {
    const path = join(scratch(), 'a.db');
    // Each row has a page of its own, and each transaction keeps the two rows' sum at zero.
    const script = `
      const db = new (require('node-sqlite3-wasm').Database)(process.argv[1]);
      db.exec(\`${WAL_MODE} PRAGMA synchronous = OFF; PRAGMA wal_autocheckpoint = 20;
        CREATE TABLE t (n, bulk); INSERT INTO t VALUES (1, zeroblob(3000)), (-1, zeroblob(3000))\`);
      setInterval(() => db.exec('UPDATE t SET n = n + sign(n)'), 1);
      console.log('ready');`;
    const writer = spawn(process.execPath, ['-e', script, path], { cwd: ROOT });
    const ended = once(writer, 'exit');
    await once(writer.stdout, 'data');
    try {
      for (let round = 0, seen = 0; round < 30 || seen < 50; round++) {
        const [up, down] = (await numbersAt(path)) as [number, number];
        expect(up + down).toBe(0);
        expect(up).toBeGreaterThanOrEqual(seen);
        seen = up;
      }
    } finally {
      writer.kill();
      await ended;
    }
  });
});

test('gives table names, bound values, blobs and integers past 2^53', async () => {
  const files = filesAfter(`CREATE TABLE t (n, b); CREATE VIEW v AS SELECT 1;
    INSERT INTO t VALUES (1, NULL), (9007199254740993, x'0102')`);
  const found = await withDatabase(join(scratch(files), 'a.db'), async ({ tables, rows }) => [
    ...tables,
    ...rows('SELECT * FROM t WHERE n > ?', 1),
  ]);
  expect(found).toEqual(['t', { n: 9007199254740993n, b: new Uint8Array([1, 2]) }]);
});

test('the library is loaded only when a database is met', () => {
  const folder = scratch({
    ...logged(),
    'a.jsonl': '{}\n',
    'spy.cjs': `process.on('exit', () => console.error(Object.keys(require.cache).join()))`,
  });
  const modulesFor = (name: string) =>
    spawnSync(process.execPath, ['-r', './spy.cjs', BIN, 'audit', '--json', name], {
      cwd: folder,
      env: { HOME: folder },
      encoding: 'utf8',
    }).stderr;
  expect(modulesFor('a.jsonl')).not.toContain('node-sqlite3-wasm');
  expect(modulesFor('a.db')).toContain('node-sqlite3-wasm');
});
