import { getOrCreate } from '../collections.js';
import type { Extractor, Scanner } from '../extractors/extractor.js';
import { extractors } from '../extractors/index.js';
import type { RecordSink } from '../input/records.js';
import { Skimmer } from '../input/skim.js';
import { isObject, type JsonObject } from '../json.js';

/** A file that shows nothing familiar in this many lines is not a trace. */
const PATIENCE = 1000;
const MAX_DAMAGED_LINES = 10;
const BULKY_HEADER_BYTES = 4096;

const skimmers = new Map<Extractor, Skimmer>();

function skimmerOf(extractor: Extractor): Skimmer | undefined {
  const { skim } = extractor;
  return skim && getOrCreate(skimmers, extractor, () => new Skimmer(skim));
}

/** Headers are bulky too. An abridged one is good enough if its own format recognises it. */
const firstLineSkimmer: RecordSink['skimmer'] = {
  read(bytes, start, end) {
    if (end - start < BULKY_HEADER_BYTES) return undefined;
    for (const extractor of extractors) {
      const record = skimmerOf(extractor)?.read(bytes, start, end);
      if (isObject(record) && extractor.recognises(record)) return record;
    }
    return undefined;
  },
};

/** Hands each record of a file to the scanner of its format. A joined file can hold several. */
export class RecordRouter implements RecordSink {
  readonly scanners = new Map<Extractor, Scanner<unknown>>();
  readonly tornLines: number[] = [];
  firstTextLine: number | undefined;
  /** Whole or torn. */
  records = 0;
  skimmer: RecordSink['skimmer'];
  readonly #path: string;
  readonly #skims: boolean;
  #extractor: Extractor | undefined;
  #scanner: Scanner<unknown> | undefined;
  #unclaimed: [JsonObject, number][] = [];
  #unfamiliar = 0;

  constructor(path: string, skims: boolean) {
    this.#path = path;
    this.#skims = skims;
    this.skimmer = skims ? firstLineSkimmer : undefined;
  }

  get hopeless(): boolean {
    return !this.#scanner && this.#unfamiliar > PATIENCE;
  }

  get sawNothing(): boolean {
    return !this.#scanner && this.#unfamiliar === 0;
  }

  record(value: unknown, line: number, itemLines?: readonly number[]): void {
    this.records++;
    if (isObject(value)) this.#routeObject(value, line);
    else if (Array.isArray(value)) this.#routeList(value, line, itemLines);
  }

  skip(): void {
    this.records++;
    this.#scanner?.skip?.();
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

  #routeObject(record: JsonObject, line: number): void {
    if (!this.#extractor?.recognises(record)) {
      this.#switchTo(extractors.find((extractor) => extractor.recognises(record)));
    }
    if (this.#scanner) this.#scanner.read(record, line);
    else if (this.#unfamiliar++ < PATIENCE) this.#unclaimed.push([record, line]);
  }

  #routeList(list: readonly unknown[], line: number, itemLines?: readonly number[]): void {
    const claimant = extractors.find((extractor) => extractor.recognisesList?.(list));
    this.#switchTo(claimant);
    if (claimant) return this.#scanner?.readList?.(list, line);
    this.#unfamiliar++;
    list.forEach((item, index) => this.record(item, itemLines?.[index] ?? line));
  }

  #switchTo(extractor: Extractor | undefined): void {
    if (!extractor || extractor === this.#extractor) return;
    const scanner = this.scanners.get(extractor) ?? extractor.scanner(this.#path);
    this.scanners.set(extractor, scanner);
    this.#extractor = extractor;
    this.#scanner = scanner;
    this.skimmer = this.#skims ? skimmerOf(extractor) : undefined;
    for (const [record, line] of this.#unclaimed.splice(0)) scanner.read(record, line);
  }
}
