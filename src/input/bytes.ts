import { closeSync, openSync, readSync } from 'node:fs';
import { decodings, type Chunks } from './decodings.js';
import { LimitError, MAX_RECORD_BYTES, MIB } from './limits.js';

export const STDIN = '-';

/** Small enough to stay in the processor's cache between the read and the scan. */
const CHUNK_BYTES = 256 * 1024;
/** Room for a long line to grow in. Pages that no line reaches cost nothing. */
const BUFFER_BYTES = 16 * CHUNK_BYTES;
/** Enough to tell any signature, SQLite's being the longest. */
const SIGNATURE_BYTES = 16;
const MAX_LAYERS = 3;
const NEWLINE = 0x0a;
/**
 * A large buffer begins 16 bytes into a page. AMD's Zen 3 copies from the page cache to just that
 * place at a third of its speed, so reads land further in.
 */
const LEAD_BYTES = 1008;

const spareBuffers: Buffer[] = [];

/** Hands a file's text to `take` as UTF-8, until it returns false. A chunk is only lent. */
export function readBytes(path: string, take: (chunk: Buffer) => boolean): Promise<void> {
  return feed(path === STDIN ? stdinChunks() : fileChunks(path), take, MAX_LAYERS);
}

/** All of one small document, such as a price list. */
export async function readAllBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  await readBytes(path, (chunk) => {
    if ((size += chunk.length) > MAX_RECORD_BYTES) {
      throw new LimitError(`a line or document is over ${MAX_RECORD_BYTES / MIB} MiB`);
    }
    chunks.push(Buffer.from(chunk));
    return true;
  });
  return Buffer.concat(chunks);
}

async function feed(
  chunks: Chunks,
  take: (chunk: Buffer) => boolean,
  layers: number,
): Promise<void> {
  try {
    const head = await readHead(chunks);
    const decoding = decodings.find(({ signature }) => signature.every((it, i) => head[i] === it));
    if (decoding && layers > 0) {
      return await feed(decoding.decode(ownedChunks(head, chunks)), take, layers - 1);
    }
    if (!take(head)) return;
    for await (const chunk of chunks) if (!take(chunk)) return;
  } finally {
    await chunks.return();
  }
}

/** A pipe can deliver fewer bytes than a signature has. */
async function readHead(chunks: Chunks): Promise<Buffer> {
  let head: Buffer = Buffer.alloc(0);
  for (let next = await chunks.next(); !next.done; next = await chunks.next()) {
    if (head.length === 0 && next.value.length >= SIGNATURE_BYTES) return next.value;
    head = Buffer.concat([head, next.value]);
    if (head.length >= SIGNATURE_BYTES) break;
  }
  return head;
}

/** Decoders read ahead, so they need copies. */
async function* ownedChunks(head: Buffer, rest: Chunks): Chunks {
  yield Buffer.from(head);
  for await (const chunk of rest) yield Buffer.from(chunk);
}

async function* stdinChunks(): Chunks {
  yield* process.stdin;
}

/** Ends each chunk with a line where it can, which saves the reader from joining the halves. */
async function* fileChunks(path: string): Chunks {
  const descriptor = openSync(path, 'r');
  const buffer =
    spareBuffers.pop() ?? Buffer.allocUnsafeSlow(LEAD_BYTES + BUFFER_BYTES).subarray(LEAD_BYTES);
  try {
    let held = 0;
    for (let size; (size = readSync(descriptor, buffer, held, CHUNK_BYTES, null)) > 0;) {
      const filled = held + size;
      const lineEnd = buffer.lastIndexOf(NEWLINE, filled - 1) + 1;
      const end = filled - lineEnd > BUFFER_BYTES - CHUNK_BYTES ? filled : lineEnd;
      if (end > 0) {
        yield buffer.subarray(0, end);
        buffer.copyWithin(0, end, filled);
      }
      held = filled - end;
    }
    if (held > 0) yield buffer.subarray(0, held);
  } finally {
    closeSync(descriptor);
    spareBuffers.push(buffer);
  }
}
