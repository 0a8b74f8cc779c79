import type { IncomingHttpHeaders } from 'node:http';
import { Writable } from 'node:stream';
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
  switch ((headers['content-encoding'] ?? '').trim().toLowerCase()) {
    case '':
    case 'identity':
      return { write: take, end: async () => true };
    case 'gzip':
    case 'x-gzip':
    case 'deflate':
      return fromStream(createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }).on('data', take));
    case 'br': {
      const finishFlush = constants.BROTLI_OPERATION_FLUSH;
      return fromStream(createBrotliDecompress({ finishFlush }).on('data', take));
    }
    case 'zstd':
      return fromStream(zstd(take));
    default:
      return { write: () => {}, end: async () => false };
  }
}

function zstd(take: Take): Writable {
  const decoder = new Decompress(take);
  return new Writable({
    write(bytes: Buffer, _encoding, done) {
      try {
        decoder.push(bytes);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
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
