import { ByteCollector } from './byte-collector.js';
import { MIB } from './limits.js';
import type { LineSink } from './lines.js';
import { parseWithNonFinite } from './non-finite.js';
import { parseBytes } from './parse.js';
import { SKIPPED, type Skimmer } from './skim.js';
import { CONTINUES, OPEN_BRACE, OPEN_BRACKET, TORN, ValueBounds } from './value-bounds.js';

export interface RecordSink {
  /** How the next line may be abridged, if at all. */
  readonly skimmer: Pick<Skimmer, 'read'> | undefined;
  /** An object or an array. `itemLines` places the items of one that spans lines. */
  record(value: unknown, line: number, itemLines?: readonly number[]): void;
  /** A record that the skimmer passed over whole. */
  skip(): void;
  /** JSON that is cut short or corrupt. */
  torn(line: number): void;
  /** A line that was never JSON, such as a warning on stderr. */
  text(line: number): void;
}

interface OpenValue {
  opener: number | undefined;
  line: number;
  /** An unindented document may begin its nested values in the first column. */
  unindented: boolean;
  bounds: ValueBounds;
  bytes: ByteCollector;
}

/** Longer lines have their nesting checked first, since parsing them could exhaust the memory. */
const TRUSTED_LINE_BYTES = 4 * MIB;
const SPACE = 0x20;
const LIST_OPENING = /^\[\s*(?:$|[[\]{"])/;
// oxlint-disable-next-line no-control-regex -- NUL and the like show a damaged file
const RECORD_REMAINS = /":|[\0-\x06\uFFFD]/;

/** Finds the JSON values in lines: one to a line as a rule, but also spread out or run together. */
export class RecordReader implements LineSink {
  readonly #sink: RecordSink;
  #open: OpenValue | undefined;
  /** The last line that held anything. */
  lastLine = 0;

  constructor(sink: RecordSink) {
    this.#sink = sink;
  }

  line(bytes: Buffer, start: number, end: number, number: number): void {
    if (this.#open?.opener === bytes[start] && !this.#open?.unindented) this.finish();
    if (this.#open || !this.#readWhole(bytes, start, end, number)) {
      for (let at = start; at < end;) at = this.#readPiece(bytes, at, end, number);
    }
  }

  /** Gives up a value that was begun and never closed. */
  finish(): void {
    if (this.#open) this.#sink.torn(this.#open.line);
    this.#open = undefined;
  }

  /** Whether the file ended inside the value that begins on this line. */
  get openLine(): number | undefined {
    return this.#open?.line;
  }

  #readWhole(bytes: Buffer, start: number, end: number, number: number): boolean {
    if (bytes[start] !== OPEN_BRACE && bytes[start] !== OPEN_BRACKET) return false;
    let value = this.#sink.skimmer?.read(bytes, start, end);
    if (value === undefined && end - start <= TRUSTED_LINE_BYTES) {
      value = parseBytes(bytes, start, end);
    }
    if (value === undefined) return false;
    this.lastLine = number;
    if (value === SKIPPED) this.#sink.skip();
    else this.#sink.record(value, number);
    return true;
  }

  /** Reads to the end of one value or of the line, and returns where it stopped. */
  #readPiece(bytes: Buffer, start: number, end: number, number: number): number {
    if (this.#open) {
      if (number === this.#open.line + 1) this.#open.unindented = bytes[start] === 0x22;
      return this.#continueValue(this.#open, bytes, start, end, number);
    }
    const blank = blankLength(bytes, start, end);
    if (blank > 0) return start + blank;
    this.lastLine = number;
    const opener = bytes[start];
    const opening = bytes.toString('latin1', start, Math.min(end, start + 64));
    if (opener === OPEN_BRACE || LIST_OPENING.test(opening)) {
      const [bounds, collected] = [new ValueBounds(), new ByteCollector()];
      this.#open = { opener, line: number, unindented: false, bounds, bytes: collected };
      return this.#continueValue(this.#open, bytes, start, end, number);
    }
    this.#readText(bytes.subarray(start, end), number);
    return end;
  }

  #continueValue(open: OpenValue, bytes: Buffer, start: number, end: number, line: number): number {
    const valueEnd = open.bounds.findEnd(bytes, start, end, line);
    if (valueEnd === CONTINUES) {
      open.bytes.add(bytes, start, end);
      return end;
    }
    this.#open = undefined;
    if (valueEnd !== TORN) open.bytes.add(bytes, start, valueEnd);
    const whole = valueEnd === TORN ? undefined : open.bytes.take();
    const value = whole && (parseBytes(whole) ?? parseWithNonFinite(whole));
    this.lastLine = value === undefined ? open.line : line;
    if (value === undefined) this.#sink.torn(open.line);
    else this.#sink.record(value, open.line, open.bounds.itemLines);
    return value === undefined ? end : valueEnd;
  }

  /** Text on stderr may lack its newline, and then a record follows it on the same line. */
  #readText(line: Buffer, number: number): void {
    const brace = line.indexOf(OPEN_BRACE);
    const record = brace === -1 ? undefined : parseBytes(line, brace);
    const text = line.toString('utf8', 0, record === undefined ? line.length : brace);
    if (RECORD_REMAINS.test(text)) return this.#sink.torn(number);
    this.#sink.text(number);
    if (record !== undefined) this.#sink.record(record, number);
  }
}

/** The length of the white space or byte order mark at `at`. Joined files have marks inside. */
function blankLength(bytes: Buffer, at: number, end: number): number {
  const byte = bytes[at];
  if (byte === SPACE || byte === 0x09 || byte === 0x0d) return 1;
  return byte === 0xef && at + 2 < end && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf ? 3 : 0;
}
