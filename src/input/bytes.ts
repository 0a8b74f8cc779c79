import { closeSync, openSync, readSync } from 'node:fs';
import { decoderFor, type Chunks } from './decodings.js';
import { checkRecordSize } from './limits.js';

export const STDIN = '-';

/** Small enough to stay in the processor's cache between the read and the scan. */
const CHUNK_BYTES = 256 * 1024;
/** Enough to tell any signature, SQLite's being the longest. */
const SIGNATURE_BYTES = 16;
/** A file may be UTF-16 inside an archive inside another, but no more. */
const MAX_LAYERS = 3;

type SpaceFor = (size: number) => Buffer;

/**
 * Hands a file's text to `take` as UTF-8, until it returns false. A caller that would copy each chunk
 * can instead have a plain file read straight into the places that `spaceFor` gives.
 */
export async function readBytes(
  path: string,
  take: (chunk: Buffer) => boolean,
  spaceFor: SpaceFor = Buffer.allocUnsafe,
): Promise<void> {
  let chunks = path === STDIN ? stdinChunks() : fileChunks(path, (size) => spaceFor(size));
  const layers = [chunks];
  try {
    let head = await readHead(chunks);
    for (let decode; layers.length <= MAX_LAYERS && (decode = decoderFor(head));) {
      // Decoders read ahead, so they need buffers of their own.
      spaceFor = Buffer.allocUnsafe;
      layers.unshift((chunks = decode(rejoined(Buffer.from(head), chunks))));
      head = await readHead(chunks);
    }
    if (head.length === 0 || !take(head)) return;
    for await (const chunk of chunks) if (!take(chunk)) return;
  } finally {
    for (const layer of layers) await layer.return();
  }
}

/** All of one small document, such as a price list. */
export async function readAllBytes(path: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  await readBytes(path, (chunk) => {
    size += chunk.length;
    checkRecordSize(size);
    chunks.push(chunk);
    return true;
  });
  return Buffer.concat(chunks);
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

async function* rejoined(head: Buffer, rest: Chunks): Chunks {
  yield head;
  yield* rest;
}

async function* stdinChunks(): Chunks {
  yield* process.stdin;
}

async function* fileChunks(path: string, spaceFor: SpaceFor): Chunks {
  const descriptor = openSync(path, 'r');
  try {
    for (;;) {
      const space = spaceFor(CHUNK_BYTES);
      const size = readSync(descriptor, space, 0, CHUNK_BYTES, null);
      if (size === 0) return;
      yield space.subarray(0, size);
    }
  } finally {
    closeSync(descriptor);
  }
}
