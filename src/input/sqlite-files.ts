/** A database's files as bytes. The layouts are those of https://sqlite.org/fileformat2.html. */
import {
  appendFileSync,
  closeSync,
  openSync,
  readSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { readBytes } from './bytes.js';
import { CorruptFileError } from './limits.js';

const HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 24;
/** The start of a `-shm` file: https://sqlite.org/walformat.html#the_wal_index_file_format */
const INDEX = { version: 3007000, framesAt: 16, framesAppliedAt: 96, bytes: 100 };

/** SQLite's own files beside a database. They are read with it, never alone. */
export function databaseOf(path: string): string | undefined {
  const match = /^(.+)-(?:wal|shm|journal)(\.gz|\.zst)?$/.exec(path);
  return match ? `${match[1]}${match[2] ?? ''}` : undefined;
}

function besideDatabase(path: string, suffix: '-wal' | '-shm' | '-journal'): string {
  return path.replace(/(?:\.gz|\.zst)?$/, (packing) => suffix + packing);
}

/**
 * Copies a database and its log without a lock, and throws if a writer may have spoilt the copy.
 * `lacksLog` says that its `-shm` file lists changes that neither of the two holds.
 */
export async function copyDatabase(path: string, copy: string): Promise<{ lacksLog: boolean }> {
  const original = realpathSync(path);
  const before = generationOf(original);
  const wasHalfWritten = isHalfWritten(original);
  const needed = framesNeeded(original);
  await copyBytes(original, copy);
  await copyBytes(besideDatabase(original, '-wal'), `${copy}-wal`).catch(ignoreAbsence);
  if (wasHalfWritten || isHalfWritten(original)) {
    throw new CorruptFileError('a write to the database was begun and not finished');
  }
  if (generationOf(original) !== before) {
    throw new CorruptFileError('the database kept changing while it was read');
  }
  return { lacksLog: framesWritten(copy) < needed };
}

/** How many frames the log must have, by its index. None if all are in the database by now. */
function framesNeeded(path: string): number {
  const index = bytesAt(besideDatabase(path, '-shm'), 0, INDEX.bytes);
  if (index.length < INDEX.bytes || index.readUInt32LE(0) !== INDEX.version) return 0;
  const frames = index.readUInt32LE(INDEX.framesAt);
  return frames > index.readUInt32LE(INDEX.framesAppliedAt) ? frames : 0;
}

/** How many frames of the log must be valid: up to the last that ends a transaction, or is cut. */
export function framesWritten(path: string): number {
  const log = `${path}-wal`;
  const { size } = statSync(log);
  if (size < HEADER_BYTES) return Math.sign(size);
  const header = bytesAt(log, 0, HEADER_BYTES);
  const frameBytes = FRAME_HEADER_BYTES + header.readUInt32BE(8);
  for (let count = Math.ceil((size - HEADER_BYTES) / frameBytes); count > 0; count--) {
    const start = HEADER_BYTES + (count - 1) * frameBytes;
    const frame = bytesAt(log, start, FRAME_HEADER_BYTES);
    // A log is reused from its start, and frames of an earlier round keep that round's salt.
    const salt = frame.subarray(8, 16);
    const isCurrent = salt.equals(header.subarray(16, 16 + salt.length));
    if (isCurrent && (start + frameBytes > size || frame.readUInt32BE(4) > 0)) return count;
  }
  return 0;
}

/** Changes when the database is written or its log starts anew, but not when the log grows. */
function generationOf(path: string): string {
  const headers = [path, besideDatabase(path, '-wal')].map((it) => bytesAt(it, 0, HEADER_BYTES));
  return `${statSync(path, { bigint: true }).mtimeNs} ${Buffer.concat(headers).toString('hex')}`;
}

/** A rollback journal has a header only while the database may hold part of a transaction. */
function isHalfWritten(path: string): boolean {
  return bytesAt(besideDatabase(path, '-journal'), 0, 1)[0] === 0xd9;
}

/** Unlike `copyFile`, this unpacks an archive, and makes a writable copy of a read-only file. */
function copyBytes(from: string, to: string): Promise<void> {
  writeFileSync(to, '');
  return readBytes(from, (chunk) => {
    appendFileSync(to, chunk);
    return true;
  });
}

/** Fewer bytes where the file ends, and none if it is absent. */
function bytesAt(path: string, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    return bytes.subarray(0, readSync(descriptor, bytes, 0, length, position));
  } catch (error) {
    ignoreAbsence(error);
    return Buffer.alloc(0);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

function ignoreAbsence(error: unknown): void {
  if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
}
