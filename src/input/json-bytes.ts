import { parseBytes } from './parse.js';
import { BACKSLASH, QUOTE } from './value-bounds.js';

const ZERO = 0x30;
/** Any whole number of so many digits is exact. */
const MAX_DIGITS = 15;
const IS_WORD_BYTE = Uint8Array.from({ length: 256 }, (_, byte) =>
  Number(/[\w.+-]/.test(String.fromCharCode(byte))),
);

/** A buffer of JSON, which is compared and searched several bytes at a time. */
export class JsonBytes {
  readonly bytes: Buffer;
  readonly #words: DataView;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** The first offset from `at` at which `other`, moved back by `shift`, differs; or else `end`. */
  firstDifference(other: JsonBytes, shift: number, at: number, end: number): number {
    const [ours, theirs] = [this.#words, other.#words];
    // Only zeros are equal doubles with different bytes, and JSON has no NULs.
    while (at + 8 <= end && ours.getFloat64(at, true) === theirs.getFloat64(at + shift, true)) {
      at += 8;
    }
    while (at < end && ours.getUint8(at) === theirs.getUint8(at + shift)) at++;
    return at;
  }

  /** The offset after the string, number or literal at `start`, or -1 if none ends by `end`. */
  endOfScalar(start: number, end: number): number {
    const { bytes } = this;
    let at = start;
    if (bytes[at] !== QUOTE) {
      while (at < end && IS_WORD_BYTE[bytes[at] as number] === 1) at++;
      return at > start ? at : -1;
    }
    for (at = this.#endOfPlainText(at + 1, end); at < end; at++) {
      if (bytes[at] === QUOTE) return at + 1;
      if (bytes[at] === BACKSLASH) at++;
    }
    return -1;
  }

  /** The value of what `endOfScalar` found, or undefined if that is not valid JSON. */
  scalar(start: number, end: number): unknown {
    const { bytes } = this;
    if (bytes[start] !== QUOTE)
      return integerIn(bytes, start, end) ?? parseBytes(bytes, start, end);
    return this.#endOfPlainText(start + 1, end) === end - 1
      ? bytes.toString('latin1', start + 1, end - 1)
      : parseBytes(bytes, start, end);
  }

  /** Passes over ASCII text with no quote, escape or control character. */
  #endOfPlainText(at: number, end: number): number {
    const words = this.#words;
    while (at + 4 <= end && arePlain(words.getInt32(at, true))) at += 4;
    while (at < end && arePlain(Math.imul(words.getUint8(at), 0x01010101))) at++;
    return at;
  }
}

/** Each term sets the top bit of a byte that is: not ASCII, a control, a quote, a backslash. */
function arePlain(four: number): boolean {
  const flags =
    four |
    (four - 0x20202020) |
    ((four ^ 0x22222222) - 0x01010101) |
    ((four ^ 0x5c5c5c5c) - 0x01010101);
  return (flags & 0x80808080) === 0;
}

function integerIn(bytes: Buffer, start: number, end: number): number | undefined {
  if (end - start > MAX_DIGITS || (bytes[start] === ZERO && end - start > 1)) return undefined;
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = (bytes[at] as number) - ZERO;
    if (digit < 0 || digit > 9) return undefined;
    value = value * 10 + digit;
  }
  return value;
}
