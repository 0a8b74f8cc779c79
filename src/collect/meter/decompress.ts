import type { IncomingHttpHeaders } from 'node:http';
import type { Writable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { Decompress } from 'fzstd';

type Take = (bytes: Uint8Array) => void;

/** Undoes a content encoding on a copy of a body's bytes. */
export interface Decompressor {
  write(bytes: Uint8Array): void;
  /** False if the encoding is unknown or the bytes are corrupt. Bytes that stop early are neither. */
  end(): Promise<boolean>;
}

export function decompressor(headers: IncomingHttpHeaders, take: Take): Decompressor {
  const encoding = (headers['content-encoding'] ?? '').trim().toLowerCase();
  if (['', 'identity'].includes(encoding)) return { write: take, end: async () => true };
  if (['gzip', 'x-gzip', 'deflate'].includes(encoding)) {
    return fromStream(createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }).on('data', take));
  }
  if (encoding === 'br') {
    const finishFlush = constants.BROTLI_OPERATION_FLUSH;
    return fromStream(createBrotliDecompress({ finishFlush }).on('data', take));
  }
  return encoding === 'zstd' ? zstd(take) : { write: () => {}, end: async () => false };
}

function zstd(take: Take): Decompressor {
  const decoder = new Decompress(take);
  let isIntact = true;
  const write: Take = (bytes) => {
    try {
      if (isIntact) decoder.push(bytes);
    } catch {
      isIntact = false;
    }
  };
  return { write, end: async () => isIntact };
}

function fromStream(stream: Writable): Decompressor {
  const isIntact = finished(stream).then(
    () => true,
    () => false,
  );
  return {
    write: (bytes) => void stream.write(bytes),
    end() {
      stream.end();
      return isIntact;
    },
  };
}
