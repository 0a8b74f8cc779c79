import type { Extractor, Scanner } from '../extractors/extractor.js';
import { extractors } from '../extractors/index.js';
import { whole, type Field, type ScannedRecord } from '../input/fields.js';
import type { RecordSink } from '../input/records.js';

/** A file that shows nothing familiar in this many lines is not a trace. */
const PATIENCE = 1000;
const MAX_DAMAGED_LINES = 10;

/**
 * Hands each record of a file to the scanner of its format.
 *
 * A record is scanned once, for the fields of the format that the file has had so far. Only if that
 * format does not recognise it is it offered to the others, since a joined file can hold several.
 * A record that nobody recognises goes to the format before it, or else to the first one after it.
 */
export class RecordRouter implements RecordSink {
  readonly scanners = new Map<Extractor, Scanner<unknown, unknown, unknown>>();
  readonly tornLines: number[] = [];
  firstTextLine: number | undefined;
  /** Whole or torn. */
  records = 0;
  expected: Field<unknown> = whole;
  readonly #path: string;
  #current: { extractor: Extractor; scanner: Scanner<unknown, unknown, unknown> } | undefined;
  #unclaimed: { parsed: unknown; line: number }[] = [];
  #unfamiliar = 0;

  constructor(path: string) {
    this.#path = path;
  }

  get hopeless(): boolean {
    return !this.#current && this.#unfamiliar > PATIENCE;
  }

  get sawNothing(): boolean {
    return !this.#current && this.#unfamiliar === 0;
  }

  record(record: ScannedRecord, line: number, lead: string): void {
    this.records++;
    if (record.kind === 'object') this.#routeObject(record, line, lead);
    else if (record.kind === 'list') this.#routeList(record, line);
  }

  torn(line: number): void {
    this.records++;
    this.#unfamiliar++;
    if (this.tornLines.length < MAX_DAMAGED_LINES) this.tornLines.push(line);
  }

  text(line: number): void {
    this.#unfamiliar++;
    this.firstTextLine ??= line;
  }

  #routeObject(record: ScannedRecord, line: number, lead: string): void {
    const current = this.#current;
    if (current) {
      const read = record.read(this.expected);
      if (current.extractor.recognises(read, lead)) return current.scanner.read(read, line);
    }
    this.#switchTo(
      extractors.find(
        (it) => it !== current?.extractor && it.recognises(record.read(it.fields ?? whole), lead),
      ),
    );
    if (this.#current) this.#current.scanner.read(record.read(this.expected), line);
    else if (this.#unfamiliar++ < PATIENCE) this.#unclaimed.push({ parsed: record.whole(), line });
  }

  #routeList(record: ScannedRecord, line: number): void {
    for (const extractor of extractors) {
      if (!extractor.recognisesList) continue;
      const list = record.read(extractor.listFields ?? whole);
      if (!extractor.recognisesList(list)) continue;
      this.#switchTo(extractor);
      return this.#current?.scanner.readList?.(list, line);
    }
    this.#unfamiliar++;
    record.forEachItem(
      () => this.expected,
      (item, linesDown) => this.record(item, line + linesDown, ''),
    );
  }

  #switchTo(extractor: Extractor | undefined): void {
    if (!extractor || extractor === this.#current?.extractor) return;
    const scanner = this.scanners.get(extractor) ?? extractor.scanner(this.#path);
    this.scanners.set(extractor, scanner);
    this.#current = { extractor, scanner };
    this.expected = extractor.fields ?? whole;
    for (const { parsed, line } of this.#unclaimed.splice(0)) {
      scanner.read(this.expected.from(parsed), line);
    }
  }
}
