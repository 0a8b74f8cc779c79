import { LimitError, MAX_NESTING } from './limits.js';

export const QUOTE = 0x22;
export const BACKSLASH = 0x5c;
export const OPEN_BRACKET = 0x5b;
export const CLOSE_BRACKET = 0x5d;
export const OPEN_BRACE = 0x7b;
export const CLOSE_BRACE = 0x7d;

export const CONTINUES = -1;
/** The line ended inside a string, which JSON never allows. */
export const TORN = -2;

/** Finds where one JSON value ends, line by line and without parsing it. */
export class ValueBounds {
  #depth = 0;
  /** The line on which each object or array directly inside the value begins. */
  readonly itemLines: number[] = [];

  /** The offset after the value's last byte, or `CONTINUES`, or `TORN`. */
  findEnd(bytes: Buffer, start: number, end: number, line: number): number {
    for (let at = start; at < end; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) {
        for (at++; at < end && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
        if (at >= end) return TORN;
      } else if (byte === OPEN_BRACE || byte === OPEN_BRACKET) {
        if (this.#depth === 1) this.itemLines.push(line);
        if (++this.#depth > MAX_NESTING) {
          throw new LimitError(`a record is nested over ${MAX_NESTING} levels deep`);
        }
      } else if ((byte === CLOSE_BRACE || byte === CLOSE_BRACKET) && --this.#depth === 0) {
        return at + 1;
      }
    }
    return CONTINUES;
  }
}
