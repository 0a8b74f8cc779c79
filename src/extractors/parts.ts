/**
 * Scans the files of a harness that writes one session in several forms, such as a log and a stream.
 *
 * Files get joined and appended to, so each is split into parts: one for each session, form and
 * process. A harness has a `PartReader` for each form, and `forms.ts` makes runs of the parts.
 */
import type { Count, Counts } from '../accounting/counts.js';
import type { Entry, Outcome } from '../accounting/evidence.js';
import type { Gap, GapTable, Place, Scope } from '../accounting/gaps.js';
import { instant } from '../accounting/intervals.js';
import { getOrCreate } from '../collections.js';
import type { Extractor, Scanner } from './extractor.js';

/** What one stretch of one file says of one session. */
export interface Part<Form extends string = string> extends Place {
  /** Absent if the part is too short to show it. It is then a copy of any other of its session. */
  form: Form | undefined;
  sessionId: string;
  entries: PartEntry[];
  /** The ids or times of other records, which tell this part from another of its form. */
  marks: (string | number)[];
  records: number;
  /** The losses that hold whatever other forms there are. */
  gaps: Gap[];
  /** The losses that a fuller form makes good. */
  gapsIfAlone?: Gap[];
  /** Whether it is of a kind, and in a state, that can take part in a proof of the total. */
  canProve: boolean;
  /** The ids of other sessions of the same run. */
  related?: string[];
  /** The ids or times of its replies, where forms are checked against each other by those. */
  replies?: (string | number)[];
  subagents?: { thread: string; subagent: string | undefined }[];
  isSubagent?: boolean;
  startedAt?: number;
  project?: string;
  outcome?: Outcome;
}

export interface PartEntry extends Entry {
  /**
   * The same in each copy of the entry. Without it, a call is known by its time and its response id,
   * and a sum by its part's `marks`.
   */
  key?: string;
  /** The harness's own estimate, in USD. */
  ownEstimate?: number;
}

/** Where a record lies, and when it was written. */
export type Moment = Place & { time?: number };

/** For a gap whose work can lie anywhere in the run, and not just where the reader is. */
export const ANYWHERE: Scope = { thread: undefined, subagent: undefined, interval: undefined };

/**
 * Reads one form. It has a position: the scanner keeps `line` up to date, and a subclass `time`,
 * `thread` and `subagent`. Each entry and gap gets that position unless it is given another, so a
 * reply takes one line:
 *
 *     if (hasUsage) this.add(counts, { model, responseId });
 *     else this.lose('no_usage', { model });
 */
export abstract class PartReader<Own extends Part, Line, GapName extends string> {
  protected abstract readonly gaps: GapTable<GapName>;
  /** Set if a file in which it finds no part is a side file. Otherwise that may be a lost run. */
  readonly hasSideFiles?: boolean;
  part!: Own;
  line = 1;
  time: number | undefined;
  thread: string | undefined;
  subagent: string | undefined;
  #sessions: Map<string, Own> | undefined;
  #seen: Set<string> | undefined;

  /** `parts` gets each part that it begins. */
  constructor(
    readonly file: string,
    readonly parts: Own[] = [],
  ) {}

  /** Takes the first record, before `read` does. */
  start?(first: Line): void;
  read?(record: Line): void;
  /** Whether this record is the first of another part, which a new reader then takes. */
  endsBefore?(record: Line): boolean;
  finish?(): void;

  begin(form: Own['form'], sessionId: string, startedAt?: number): Own {
    const part: Part = {
      form,
      sessionId,
      startedAt,
      file: this.file,
      line: this.line,
      entries: [],
      marks: [],
      records: 0,
      gaps: [],
      canProve: false,
    };
    this.parts.push(part as Own);
    return (this.part = part as Own);
  }

  /** For a form in which sessions are mixed: goes back to a session's part, or begins it. */
  switchTo(form: Own['form'], sessionId: string): Own {
    this.#sessions ??= new Map();
    return (this.part = getOrCreate(this.#sessions, sessionId, () => this.begin(form, sessionId)));
  }

  /** Whether this reader has had the id before, as it has if a stretch was appended twice. */
  isRepeat(id: string | undefined): boolean {
    this.#seen ??= new Set();
    return id !== undefined && this.#seen.size === this.#seen.add(id).size;
  }

  now(): Moment {
    return { file: this.file, line: this.line, time: this.time };
  }

  /** By default, a call of the conversation. One literal with every key keeps later stages fast. */
  entry(counts: Counts, given: Partial<PartEntry>, at: Moment = this): PartEntry {
    const { kind = 'call' } = given;
    return {
      kind,
      counts,
      file: at.file,
      line: at.line,
      time: given.time ?? at.time,
      interval: given.interval,
      thread: given.thread ?? this.thread,
      subagent: this.subagent,
      purpose: given.purpose ?? (kind === 'call' ? 'conversation' : undefined),
      model: given.model,
      provider: given.provider,
      responseId: given.responseId,
      tools: given.tools,
      requests: given.requests,
      key: given.key,
      ownEstimate: given.ownEstimate,
    };
  }

  add(counts: Counts, given: Partial<PartEntry>, at?: Moment): PartEntry {
    const entry = this.entry(counts, given, at);
    this.part.entries.push(entry);
    return entry;
  }

  gap(name: GapName, given?: Partial<Gap>, at: Moment = this): Gap {
    const { thread, subagent } = this;
    return this.gaps.at(name, at, { thread, subagent, interval: instant(at.time), ...given });
  }

  lose(name: GapName, given?: Partial<Gap>, at?: Moment): Gap {
    const gap = this.gap(name, given, at);
    this.part.gaps.push(gap);
    return gap;
  }

  loseIfAlone(name: GapName, given?: Partial<Gap>, at?: Moment): void {
    (this.part.gapsIfAlone ??= []).push(this.gap(name, given, at));
  }

  /** Takes back a loss that was noted when some work began, now that the work has ended. */
  retract(gap: Gap | undefined): void {
    const at = gap ? this.part.gaps.lastIndexOf(gap) : -1;
    if (at >= 0) this.part.gaps.splice(at, 1);
  }
}

export interface ReaderClass<Own extends Part, Line> {
  new (file: string, parts: Own[]): PartReader<Own, Line, never>;
  /** Where several processes or sessions write to a file at once, each gets a reader of its own. */
  writerOf?(record: Line): string | undefined;
}

/** How a harness's records are told apart. */
export interface Sorting<Own extends Part, Line> {
  /** The reader for a record that is surely this harness's. */
  readerOf(record: Line): ReaderClass<Own, Line> | undefined;
  /** The reader for any other record of its files, given the one that took the record before. */
  otherwise?(record: Line, last?: PartReader<Own, Line, never>): ReaderClass<Own, Line> | undefined;
}

/** The members of an extractor that scan its files. */
export function scannedInParts<Own extends Part, Line>({
  readerOf,
  otherwise,
}: Sorting<Own, Line>): Pick<Extractor<Own[], Line>, 'recognises' | 'scanner'> {
  // A record is recognised just before it is read, and sorting it a second time is slow.
  let recognised: Line | undefined;
  let Reader: ReaderClass<Own, Line> | undefined;
  const sortedOnce: typeof readerOf = (record) =>
    record === recognised ? Reader : readerOf(record);
  return {
    recognises(record) {
      recognised = record;
      Reader = readerOf(record);
      return Reader !== undefined;
    },
    scanner: (path) => new PartScanner(path, { readerOf: sortedOnce, otherwise }),
  };
}

class PartScanner<Own extends Part, Line> implements Scanner<Own[], Line> {
  readonly #parts: Own[] = [];
  readonly #readers = new Map<unknown, PartReader<Own, Line, never>>();
  #last: PartReader<Own, Line, never> | undefined;

  constructor(
    readonly file: string,
    readonly sorting: Sorting<Own, Line>,
  ) {}

  read(record: Line, line: number): void {
    const Reader = this.sorting.readerOf(record) ?? this.sorting.otherwise?.(record, this.#last);
    if (!Reader) return;
    const writer = Reader.writerOf?.(record) ?? Reader;
    let reader = this.#readers.get(writer);
    // A reader has no part if its records so far were of no use, or turned out to be torn.
    if (!reader?.part || reader.endsBefore?.(record)) {
      if (reader?.part) reader.finish?.();
      this.#readers.set(writer, (reader = new Reader(this.file, this.#parts)));
      reader.line = line;
      reader.start?.(record);
    }
    this.#last = reader;
    reader.line = line;
    reader.read?.(record);
    if (reader.part) reader.part.records++;
  }

  finish(): Own[] | undefined {
    for (const reader of this.#readers.values()) if (reader.part) reader.finish?.();
    // `push` makes room for 17 items, and a file can have thousands of parts with two.
    for (const part of this.#parts) part.entries = part.entries.slice();
    return this.#parts.length === 0 && this.#last?.hasSideFiles ? undefined : this.#parts;
  }
}

/** Whether a record states a total that is not the sum of its input and its output. */
export function contradicts(total: Count, { input_tokens, output_tokens }: Counts): boolean {
  return Math.abs((total ?? NaN) - (input_tokens ?? NaN) - (output_tokens ?? NaN)) > 0;
}
