import { getOrCreate } from '../collections.js';
import type { Extractor, Scanner } from '../extractors/extractor.js';
import { whole, type Field, type ScannedRecord, type Unread } from '../input/fields.js';
import { TornRecordError } from '../input/kernel.js';
import type { RecordSink } from '../input/records.js';
import { asObject } from '../json.js';

/** A file that shows nothing familiar in this many lines is not a trace. */
const PATIENCE = 1000;
const MAX_DAMAGED_LINES = 10;

type AnyScanner = Scanner<unknown, unknown>;

/**
 * Hands each record of a file to the scanner of its format.
 *
 * A record is scanned once, for the fields of the format that the file has had so far. Only if that
 * format does not recognise it is it offered to the others, since a joined file can hold several.
 * A record that nobody recognises goes to the format before it, or else to the first one after it.
 */
export class RecordRouter implements RecordSink {
  readonly scanners = new Map<Extractor, AnyScanner>();
  readonly tornLines: number[] = [];
  /** The records that came before any format was recognised. */
  readonly unclaimed: { parsed: unknown; line: number }[] = [];
  firstText: { text: string; line: number } | undefined;
  /** Whole or torn. */
  records = 0;
  expected: Field<unknown>;
  readonly #path: string;
  readonly #extractors: readonly Extractor[];
  #current: { extractor: Extractor; scanner: AnyScanner } | undefined;
  #unfamiliar = 0;

  constructor(path: string, extractors: readonly Extractor[]) {
    this.#extractors = extractors;
    this.expected = extractors[0]?.fields ?? whole;
    this.#path = path;
  }

  get hopeless(): boolean {
    return !this.#current && this.#unfamiliar > PATIENCE;
  }

  record(record: ScannedRecord, line: number, lead: string): void {
    this.records++;
    const { kind } = record;
    if (kind === 'object') this.#routeObject(record, line, lead);
    else if (kind === 'list') this.#routeList(record, line);
  }

  unfinished(record: ScannedRecord): { start: number; end: number } | undefined {
    for (const extractor of this.#extractors) {
      for (const key of extractor.longLists?.keys ?? []) {
        const items = record.itemsUnder(key);
        // The last item may be cut short, so it waits.
        const [first, last] = [items[0], items.pop()];
        if (!first || !last || first === last) continue;
        const parsed = parseItems(items);
        if (!parsed || !extractor.longLists?.recognises(asObject(parsed[0]))) continue;
        const scanner = this.#switchTo(extractor);
        for (const item of parsed) scanner.readItem?.(key, asObject(item));
        return { start: first.start, end: last.start };
      }
    }
    return undefined;
  }

  torn(line: number): void {
    this.records++;
    this.#unfamiliar++;
    if (this.tornLines.length < MAX_DAMAGED_LINES) this.tornLines.push(line);
  }

  text(text: string, line: number): void {
    this.#unfamiliar++;
    this.firstText ??= { text, line };
  }

  #routeObject(record: ScannedRecord, line: number, lead: string): void {
    const before = this.#current?.extractor;
    let read = record.read(this.expected);
    if (!before?.recognises(read, lead)) {
      const claimant = this.#extractors.find(
        (it) => it !== before && it.recognises(record.read(it.fields), lead),
      );
      if (claimant) {
        this.#switchTo(claimant);
        read = record.read(this.expected);
      }
    }
    if (!this.#current) {
      if (this.#unfamiliar++ < PATIENCE) this.unclaimed.push({ parsed: record.whole(), line });
      return;
    }
    const { extractor, scanner } = this.#current;
    if (extractor.longLists) {
      for (const key of extractor.longLists.keys) {
        for (const { value } of record.itemsUnder(key)) {
          scanner.readItem?.(key, asObject(value.whole()));
        }
      }
    }
    scanner.read(read, line);
    if (!extractor.sharesRecords) return;
    for (const other of this.#extractors) {
      if (other === extractor || other.fields !== extractor.fields) continue;
      if (other.recognises(read, lead)) this.#scannerOf(other).read(read, line);
    }
  }

  #routeList(record: ScannedRecord, line: number): void {
    for (const extractor of this.#extractors) {
      if (!extractor.recognisesList) continue;
      const list = record.read(extractor.listFields ?? whole);
      if (extractor.recognisesList(list)) return this.#switchTo(extractor).readList?.(list, line);
    }
    this.#unfamiliar++;
    record.forEachItem(
      () => this.expected,
      (item, linesDown) => this.record(item, line + linesDown, ''),
    );
  }

  #scannerOf(extractor: Extractor): AnyScanner {
    return getOrCreate(this.scanners, extractor, () => extractor.scanner(this.#path));
  }

  #switchTo(extractor: Extractor): AnyScanner {
    const scanner = this.#scannerOf(extractor);
    this.#current = { extractor, scanner };
    this.expected = extractor.fields;
    for (const { parsed, line } of this.unclaimed.splice(0)) {
      scanner.read(this.expected.from(parsed), line);
    }
    return scanner;
  }
}

/** Undefined if one is damaged. It then stays in its document, which will be found torn. */
function parseItems(items: readonly { value: Unread }[]): unknown[] | undefined {
  try {
    return items.map(({ value }) => value.whole());
  } catch (error) {
    if (error instanceof TornRecordError) return undefined;
    throw error;
  }
}
