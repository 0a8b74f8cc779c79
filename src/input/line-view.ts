import { BACKSLASH } from './value-bounds.js';

/** Up to this length, copying a line into a string costs less than searching its bytes. */
const SHORT_LINE_BYTES = 4096;
/** How much of a long line a rule's head can match. */
const HEAD_BYTES = 1024;
/** A tail is looked for here first, since a search forwards is much the quicker. */
const USUAL_TAIL_BYTES = 1500;

/** A line's bytes seen as Latin-1 text. Of a long line, only what is asked for is copied. */
export class LineView {
  /** The whole of a short line, or the start of a long one. */
  readonly head: string;
  readonly length: number;
  readonly #bytes: Buffer | undefined;

  constructor(bytes: Buffer, start: number, end: number) {
    this.length = end - start;
    const isShort = this.length <= SHORT_LINE_BYTES;
    this.head = bytes.toString('latin1', start, isShort ? end : start + HEAD_BYTES);
    this.#bytes = isShort ? undefined : bytes.subarray(start, end);
  }

  textFrom(start: number): string {
    return this.#bytes ? this.#bytes.toString('latin1', start) : this.head.slice(start);
  }

  part(start: number, end: number): string | Buffer {
    return this.#bytes ? this.#bytes.subarray(start, end) : this.head.slice(start, end);
  }

  lastPlaceOf(text: string): number {
    const line = this.#bytes ?? this.head;
    let last = -1;
    let at = Math.max(0, this.length - USUAL_TAIL_BYTES);
    for (; (at = line.indexOf(text, at)) !== -1; at++) last = at;
    return last === -1 ? line.lastIndexOf(text) : last;
  }
}

/** The place of the quote that closes the JSON string in which `start` lies, or -1. */
export function closingQuote(text: string, start: number): number {
  for (let at = start; (at = text.indexOf('"', at)) !== -1; at++) {
    let backslashes = 0;
    while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return -1;
}
