/** Finds the JSON records in a file: one to a line as a rule, but also spread out or run together. */
import { ScannedRecord, type Field } from './fields.js';
import {
  bytes,
  endText,
  kernel,
  reserveUpTo,
  startKernel,
  TORN,
  TornRecordError,
} from './kernel.js';
import { checkRecordSize, MAX_RECORD_BYTES, MIB } from './limits.js';

export interface RecordSink {
  /** The fields to note in the next record. Reading any others costs a second scan. */
  readonly expected: Field<unknown>;
  /** An object or a list, which is only lent. `lead` is any plain text before it on its line. */
  record(record: ScannedRecord, line: number, lead: string): void;
  /**
   * A long object whose end has not come yet. The sink may take the first items of a list in it,
   * and return where they lie. They are then cut out, so that a document of any size can be read.
   */
  unfinished?(record: ScannedRecord): { start: number; end: number } | undefined;
  /** JSON that is cut short or corrupt. */
  torn(line: number): void;
  /** A line that was never JSON, such as a warning on stderr. */
  text(text: string, line: number): void;
}

const [TAB, NEWLINE, RETURN, SPACE, OPEN_BRACKET, OPEN_BRACE] = [9, 10, 13, 32, 0x5b, 0x7b];

/** The text ends before the thing that begins here does. */
const NEEDS_MORE = -1;
/** A scan that fails this close to the end of the text may only have met a cut word or number. */
const LONGEST_WORD = '-Infinity'.length;
/** A line is not scanned before its end has come, unless it is longer than this. */
const USUAL_LINE_BYTES = 2 * MIB;
/** A kernel's memory cannot shrink, so one that had to grow past this is replaced. */
const KEPT_MEMORY_BYTES = 64 * MIB;

/** Tells a list of records from text such as `[INFO] started`. */
const LIST_OPENING = /^\[[^\S\n]*(?:$|[\n[\]{"])/;
// oxlint-disable-next-line no-control-regex -- NUL and the like show a damaged file
const RECORD_REMAINS = /":|[\0-\x06\uFFFD]/;

let lastInQueue: Promise<unknown> = Promise.resolve();

/** A reader keeps its text in the thread's one kernel, so audits that overlap take turns. */
export function withRecordReader<Result>(
  sink: RecordSink,
  use: (reader: RecordReader) => Promise<Result>,
): Promise<Result> {
  const result = lastInQueue.then(async () => {
    startKernel();
    try {
      return await use(new RecordReader(sink));
    } finally {
      if (bytes.length > KEPT_MEMORY_BYTES) startKernel(true);
    }
  });
  lastInQueue = result.catch(() => {});
  return result;
}

class RecordReader {
  /** The number of the line being read. */
  line = 1;
  /** The last line on which a record or some text began. */
  lastLine = 0;
  readonly #sink: RecordSink;
  /** The text that is not yet read lies in the kernel's memory, from `#start` to `#end`. */
  readonly #start = kernel.TEXT_SPACE.value;
  #end = this.#start;
  #isAllThere = false;
  /** A record that was not all there is tried again once this much text is held. */
  #awaitedBytes = 0;
  /** The lines that were cut out of the record being read. */
  #linesCut = 0;
  /** The blanks before the present place on its line. */
  #indent = 0;
  /** The indent of a torn record of several lines, while its other lines are being passed over. */
  #tornIndent: number | undefined;

  constructor(sink: RecordSink) {
    this.#sink = sink;
  }

  /** Where the next chunk belongs. One that is read straight into this place need not be copied. */
  readonly spaceFor = (size: number): Buffer => {
    reserveUpTo(this.#end + size);
    return bytes.subarray(this.#end, this.#end + size);
  };

  push(chunk: Buffer): void {
    if (chunk.buffer !== bytes.buffer) this.spaceFor(chunk.length).set(chunk);
    this.#end += chunk.length;
    const held = this.#end - this.#start;
    if (held < this.#awaitedBytes) return;
    const lastNewline = chunk.lastIndexOf(NEWLINE);
    if (lastNewline !== -1) this.#readUpTo(this.#end - chunk.length + lastNewline + 1);
    else if (held > USUAL_LINE_BYTES) this.#readUpTo(this.#end - LONGEST_WORD);
  }

  /** Reads what is left, now that no more will come. */
  finish(): void {
    this.#isAllThere = true;
    this.#readUpTo(this.#end);
  }

  /** Reads all that begins before `limit`, and keeps the rest for later. */
  #readUpTo(limit: number): void {
    endText(this.#end);
    let at = this.#start;
    for (let next; at < limit && (next = this.#readAt(at)) !== NEEDS_MORE;) at = next;
    const held = this.#end - at;
    checkRecordSize(held);
    // Waiting for twice as much keeps the time for a long record linear.
    this.#awaitedBytes = at < limit ? Math.min(2 * held, MAX_RECORD_BYTES + 1) : 0;
    bytes.copyWithin(this.#start, at, this.#end);
    this.#end = this.#start + held;
  }

  /** Reads one blank, record or line of text, and returns the place after it. */
  #readAt(at: number): number {
    const first = bytes[at];
    if (first === NEWLINE) {
      this.line++;
      this.#indent = 0;
      return at + 1;
    }
    if (first === SPACE || first === TAB || first === RETURN) {
      this.#indent++;
      return at + 1;
    }
    // Joined files have byte order marks inside.
    if (first === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf) return at + 3;

    const opensRecord = first === OPEN_BRACE || (first === OPEN_BRACKET && this.#opensList(at));
    if (this.#tornIndent !== undefined) {
      if (!opensRecord || this.#indent > this.#tornIndent) return this.#endOfLine(at);
      this.#tornIndent = undefined;
    }
    this.lastLine = this.line;
    return opensRecord ? this.#readRecord(at) : this.#readText(at);
  }

  #opensList(at: number): boolean {
    return LIST_OPENING.test(bytes.toString('latin1', at, Math.min(this.#end, at + 64)));
  }

  #readRecord(at: number): number {
    const record = new ScannedRecord(at, this.#sink.expected);
    const newlines = kernel.newlinesPassed();
    if (record.end !== TORN) {
      this.#deliver(record, '');
      this.line += newlines + this.#linesCut;
      this.#linesCut = 0;
      return record.end;
    }
    if (!this.#isAllThere && kernel.placeOfFailure() > this.#end - LONGEST_WORD) {
      if (this.#end - at > USUAL_LINE_BYTES) this.#shorten(record);
      return NEEDS_MORE;
    }
    record.release();
    const lineEnd = this.#endOfLine(at);
    if (lineEnd === NEEDS_MORE) return NEEDS_MORE;
    this.#sink.torn(this.line);
    this.line += this.#linesCut;
    this.#linesCut = 0;
    // Either a document is damaged, or a cut line ran on into the records below it. In both cases
    // the next record is the next thing that opens no further right than this one did.
    if (newlines > 0) this.#tornIndent = this.#indent;
    return lineEnd;
  }

  #shorten(record: ScannedRecord): void {
    for (let taken; (taken = this.#sink.unfinished?.(record));) {
      const text = bytes.subarray(taken.start, taken.end);
      for (let at = 0; (at = text.indexOf(NEWLINE, at) + 1) > 0;) this.#linesCut++;
      bytes.copyWithin(taken.start, taken.end, this.#end);
      endText((this.#end -= text.length));
    }
  }

  /** Text on stderr may lack its newline, and then a record follows it on the same line. */
  #readText(at: number): number {
    const lineEnd = this.#endOfLine(at);
    if (lineEnd === NEEDS_MORE) return NEEDS_MORE;
    const brace = bytes.subarray(at, lineEnd).indexOf(OPEN_BRACE);
    const record = brace === -1 ? undefined : new ScannedRecord(at + brace, this.#sink.expected);
    const endsInRecord =
      record !== undefined &&
      record.end !== TORN &&
      record.end <= lineEnd &&
      bytes.toString('latin1', record.end, lineEnd).trim() === '';
    const text = bytes.toString('utf8', at, endsInRecord ? at + brace : lineEnd);
    if (RECORD_REMAINS.test(text)) this.#sink.torn(this.line);
    else {
      this.#sink.text(text, this.line);
      if (endsInRecord) this.#deliver(record, text);
    }
    record?.release();
    return lineEnd;
  }

  #deliver(record: ScannedRecord, lead: string): void {
    try {
      this.#sink.record(record, this.line, lead);
    } catch (error) {
      if (!(error instanceof TornRecordError)) throw error;
      this.#sink.torn(this.line);
    } finally {
      record.release();
    }
  }

  #endOfLine(at: number): number {
    const length = bytes.subarray(at, this.#end).indexOf(NEWLINE);
    if (length !== -1) return at + length;
    return this.#isAllThere ? this.#end : NEEDS_MORE;
  }
}
