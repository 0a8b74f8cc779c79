import type { RunEvidence } from '../accounting/evidence.js';
import type { Gap, GapTable } from '../accounting/gaps.js';
import type { Field } from '../input/fields.js';
import type { Database } from '../input/sqlite.js';
import type { JsonObject } from '../json.js';
import type { Copies } from './copies.js';
import type { MeterSetup } from './meter-setup.js';

/** Reads the records of one file, in order. It touches nothing shared, so any thread can run it. */
export interface Scanner<Facts, Line, List = unknown> {
  /** The record is only lent: keep its values, never the record or an object inside it. */
  read(record: Line, line: number): void;
  /** Takes the arrays that `recognisesList` claims. */
  readList?(list: List, line: number): void;
  /** Takes each item of the `longLists`, before `read` gets their document. It is not lent. */
  readItem?(key: string, item: JsonObject): void;
  /**
   * What was found, with no prompt or tool text; undefined if this was only a side file. It crosses
   * between threads, so it is plain data: a tree of objects, arrays and simple values. A class
   * may declare an object's fields with their first values, but can have no methods.
   */
  finish(): Facts | undefined;
}

export interface ScannedFile<Facts> {
  path: string;
  facts: Facts;
  /** How many records it has, whole or torn. */
  records: number;
  /** Lines that could not be read. The pipeline adds these to each run that rests on the file. */
  damage: readonly Gap[];
}

/** What an extractor may ask of the disk. A folder or file that is absent gives nothing. */
export interface Surroundings {
  /** The files in a folder, and with `deep` those in its subfolders too. */
  list(folder: string, deep?: boolean): readonly string[];
  /** The folders in a folder, and any links, which may lead to one. */
  folders(folder: string): readonly string[];
  firstRecord(path: string): Promise<JsonObject | undefined>;
}

/** All that the pipeline knows of a family of formats. */
export interface Extractor<Facts = unknown, Line = unknown, List = unknown> {
  /** The value for `--harness`. */
  name: string;
  /** What people call it, where that is not `name`. */
  title?: string;
  gaps: GapTable;
  /** True if a command writes this format and can write it again, so `--output` may replace it. */
  isOwnOutput?: boolean;

  /** The parts of a record that this format reads, as input/fields.ts explains. */
  fields: Field<Line>;
  /**
   * Whether a record is surely this format's. It then gets each record that follows, until another
   * extractor recognises one that this one does not. This runs on every record, and each one that it
   * turns down is scanned again for every other format, so let it accept all the common ones.
   *
   * `lead` is any plain text before the record on its line, such as `data: ` or a logger's prefix.
   */
  recognises(record: Line, lead: string): boolean;
  /**
   * Set by formats that have the same `fields`, and can each have a part of one record. Each of them
   * gets every record that it recognises.
   */
  sharesRecords?: boolean;
  /** The parts that are read of a record that is an array. The default is all of it. */
  listFields?: Field<List>;
  /** Claims an array as one record. An array that nobody claims is read as a list of records. */
  recognisesList?(list: List): boolean;
  /**
   * A document's top-level lists that can grow past the limit on one record. Their items go to
   * `readItem` as they come, and the lists in the document itself must not be read. The members that
   * mark the format may come after the lists, so it has to be known by their items too.
   */
  longLists?: { keys: readonly string[]; recognises(item: JsonObject): boolean };
  scanner(path: string): Scanner<Facts, Line, List>;
  /** Undefined if the database is not this format's. */
  scanDatabase?(database: Database, path: string): Facts | undefined | Promise<Facts | undefined>;

  /** Joins all the files of this format, sorted by path, into runs that share no call. */
  link(
    files: readonly ScannedFile<Facts>[],
    copies: Copies,
  ): RunEvidence[] | Promise<RunEvidence[]>;
  /** Rewords the gap for a damaged line, or returns undefined if the format makes it harmless. */
  judgeDamage?(damage: Gap, facts: Facts): Gap | undefined;

  /** More files or folders of the runs in `files`, which the user named one by one. */
  companions?(
    files: readonly ScannedFile<Facts>[],
    surroundings: Surroundings,
  ): string[] | Promise<string[]>;
  /** Where the harness keeps its traces. Paths that do not exist are passed over. */
  defaultPaths?(env: NodeJS.ProcessEnv, home: string, surroundings: Surroundings): string[];
  /** Paths, written with `/`, that are passed over unless their content is recognised. */
  sideFiles?: RegExp;
  /** Paths that are never read, because they can hold copies of anything, even of a trace. */
  payloadFiles?: RegExp;

  /** Loads the harness's `meter.ts`, which only `fabric-usage meter` needs. */
  meter?(): Promise<MeterSetup>;
}
