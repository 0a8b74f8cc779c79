import { messageOf } from '../errors.js';
import {
  CorruptFileError,
  FREE_EXPANSION_BYTES,
  LimitError,
  MAX_DECOMPRESSED_BYTES,
  MAX_EXPANSION_RATIO,
  MIB,
} from './limits.js';

export type Chunks = AsyncGenerator<Buffer, void>;
type Decoder = (chunks: Chunks) => Chunks;

/** Decoders read ahead, and zstd's emits all that a piece holds at once. Small pieces bound both. */
const GZIP_PIECE_BYTES = 16 * 1024;
const ZSTD_PIECE_BYTES = 1024;

/** The wrappings that a trace can come in, by their first bytes. */
const DECODINGS: readonly { signature: readonly number[]; decode: Decoder }[] = [
  { signature: [0x1f, 0x8b], decode: guarded(gunzip, GZIP_PIECE_BYTES) },
  { signature: [0x28, 0xb5, 0x2f, 0xfd], decode: guarded(unzstd, ZSTD_PIECE_BYTES) },
  { signature: [0xff, 0xfe], decode: transcode('utf-16le') },
  { signature: [0xfe, 0xff], decode: transcode('utf-16be') },
];

export function decoderFor(head: Buffer): Decoder | undefined {
  return DECODINGS.find(({ signature }) => signature.every((it, at) => head[at] === it))?.decode;
}

/** Compressions that are not read, by their first bytes in Latin-1. */
const UNREAD_COMPRESSIONS = Object.entries({
  xz: '\xfd7zXZ\0',
  bzip2: 'BZh',
  zip: 'PK\x03\x04',
  '7-Zip': '7z\xbc\xaf',
  RAR: 'Rar!\x1a',
  LZ4: '\x04\x22\x4d\x18',
  lzip: 'LZIP',
  LZMA: '\x5d\0\0',
  compress: '\x1f\x9d',
});

export function unreadCompression(head: Buffer): string | undefined {
  const opening = head.toString('latin1', 0, 8);
  return UNREAD_COMPRESSIONS.find(([, signature]) => opening.startsWith(signature))?.[0];
}

async function* gunzip(chunks: Chunks): Chunks {
  const [{ createGunzip }, { pipeline }] = await Promise.all([
    import('node:zlib'),
    import('node:stream'),
  ]);
  // Errors reach the reader through the returned stream.
  yield* pipeline(chunks, createGunzip({ chunkSize: 256 * 1024 }), () => {});
}

async function* unzstd(chunks: Chunks): Chunks {
  const { Decompress } = await import('fzstd');
  const output: Buffer[] = [];
  const decoder = new Decompress((data) => void output.push(Buffer.from(data)));
  for await (const chunk of chunks) {
    decoder.push(chunk);
    yield* output.splice(0);
  }
  decoder.push(new Uint8Array(), true);
  yield* output;
}

function transcode(encoding: string): Decoder {
  return async function* (chunks) {
    const decoder = new TextDecoder(encoding);
    for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
    yield Buffer.from(decoder.decode());
  };
}

/** Holds a decompressor to the limits, and tells its failures from ours. */
function guarded(decompress: Decoder, pieceBytes: number): Decoder {
  return async function* (chunks) {
    let packed = 0;
    let unpacked = 0;
    async function* counted(): Chunks {
      for await (const chunk of chunks) {
        for (let start = 0; start < chunk.length; start += pieceBytes) {
          const piece = chunk.subarray(start, start + pieceBytes);
          packed += piece.length;
          yield piece;
        }
      }
    }
    try {
      for await (const chunk of decompress(counted())) {
        refuseExpansion(packed, (unpacked += chunk.length));
        yield chunk;
      }
    } catch (error) {
      throw error instanceof LimitError ? error : new CorruptFileError(messageOf(error));
    }
  };
}

function refuseExpansion(packed: number, unpacked: number): void {
  if (unpacked > MAX_DECOMPRESSED_BYTES) {
    throw new LimitError(`the archive expands past ${MAX_DECOMPRESSED_BYTES / 1024 / MIB} GiB`);
  }
  if (unpacked > FREE_EXPANSION_BYTES && unpacked > packed * MAX_EXPANSION_RATIO) {
    throw new LimitError(`the archive expands to over ${MAX_EXPANSION_RATIO} times its size`);
  }
}
