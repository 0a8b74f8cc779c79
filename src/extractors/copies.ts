/** The one rule for a trace that is given twice, or beside an earlier copy of itself. */
import { compareText, groupBy, unique } from '../collections.js';
import type { ScannedFile } from './extractor.js';

/** A whole file, or the stretch of a joined file that belongs to one run. */
interface Part {
  file: string;
  /** How many records the stretch has. Needed only where some that matter have no mark. */
  records?: number;
}

/**
 * One value for each thing that a part records, equal only in copies of that same thing: an id, or
 * for records without ids a running hash of all the records up to it.
 */
export type Marks = readonly (string | number)[];

/** As in `RunEvidence`. A path may come twice, or in both lists: the pipeline tidies them. */
export interface Paths {
  files: string[];
  copies: string[];
}

/** Settles the copies among one format's files. */
export class Copies {
  readonly #byPath: ReadonlyMap<string, ScannedFile<unknown>>;

  constructor(files: readonly ScannedFile<unknown>[]) {
    this.#byPath = new Map(files.map((file) => [file.path, file]));
  }

  isDamaged(path: string): boolean {
    return this.#damageOf(path) > 0;
  }

  /**
   * Sets aside each part that fuller ones hold, adds all their paths to the run's, and returns the
   * others with the fullest first.
   *
   * A damaged file stays among the `files` even so, because its torn line may be work that no other
   * file shows. One that is a mere copy never gets here: see pipeline/torn-copies.ts.
   */
  settle<Own extends Part>(
    run: Paths,
    parts: readonly Own[],
    marksOf: (part: Own) => Marks,
  ): Own[] {
    if (parts.length < 2) {
      for (const { file } of parts) run.files.push(file);
      return parts.slice();
    }
    const recordsIn = ({ file }: Part): number => this.#byPath.get(file)?.records ?? 0;
    const fullestFirst = parts
      .map((part) => ({ part, marks: marksOf(part) }))
      .sort(
        ({ part: a, marks: ofA }, { part: b, marks: ofB }) =>
          ofB.length - ofA.length ||
          (b.records ?? 0) - (a.records ?? 0) ||
          this.#damageOf(a.file) - this.#damageOf(b.file) ||
          recordsIn(b) - recordsIn(a) ||
          compareText(a.file, b.file),
      );
    const held = new Set<string | number>();
    const kept: Own[] = [];
    for (const { part, marks } of fullestFirst) {
      const isHeld = kept.length > 0 && marks.every((mark) => held.has(mark));
      (isHeld && !this.isDamaged(part.file) ? run.copies : run.files).push(part.file);
      if (isHeld) continue;
      kept.push(part);
      for (const mark of marks) held.add(mark);
    }
    return kept;
  }

  /** For a run whose records are spread over files in any way. Each file's records are one part. */
  pathsOf<Item extends Part>(
    items: readonly Item[],
    marksOf: (item: Item) => Marks | string,
  ): Paths {
    const paths = { files: [], copies: [] };
    const parts = Array.from(
      groupBy(items, (it) => it.file),
      ([file, own]) => ({ file, own }),
    );
    this.settle(paths, parts, ({ own }) => unique(own.flatMap(marksOf)));
    return paths;
  }

  #damageOf(path: string): number {
    return this.#byPath.get(path)?.damage.length ?? 0;
  }
}
