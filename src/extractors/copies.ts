/** The one rule for a trace that is given twice, or beside an earlier copy of itself. */
import { compareText, unique } from '../collections.js';
import type { ScannedFile } from './extractor.js';

/** A whole file, or the stretch of a joined file that belongs to one run. */
export interface Candidate {
  file: Omit<ScannedFile<unknown>, 'facts'>;
  /**
   * One value for each thing that it records, equal only in copies of that same thing: an id, or
   * for records without ids a running hash of all the records up to it.
   */
  marks: readonly (string | number)[];
  /** How many records the stretch has. Needed only where some that matter have no mark. */
  records?: number;
}

export interface Settled<Item> {
  /** Each has something that the ones before it lack. The fullest comes first. */
  kept: Item[];
  /** For `RunEvidence.files`: the files whose damage is a loss. */
  files: string[];
  /** For `RunEvidence.copies`. */
  copies: string[];
}

/**
 * Sets aside each candidate that fuller ones hold.
 *
 * A damaged file stays among the `files` even so, because its torn line may be work that no other
 * file shows. One that is a mere copy never gets here: see pipeline/torn-copies.ts.
 */
export function settleCopies<Item>(
  items: readonly Item[],
  describe: (item: Item) => Candidate,
): Settled<Item> {
  const [only] = items;
  if (only !== undefined && items.length === 1) {
    return { kept: [only], files: [describe(only).file.path], copies: [] };
  }
  const candidates = items.map((item) => ({ item, ...describe(item) })).sort(fullestFirst);
  const held = new Set<string | number>();
  const kept: Item[] = [];
  const files = new Set<string>();
  for (const { item, file, marks } of candidates) {
    const isHeld = kept.length > 0 && marks.every((mark) => held.has(mark));
    if (!isHeld || file.damage.length > 0) files.add(file.path);
    if (isHeld) continue;
    kept.push(item);
    for (const mark of marks) held.add(mark);
  }
  const copies = unique(candidates.map(({ file }) => file.path)).filter((path) => !files.has(path));
  return { kept, files: [...files], copies };
}

/** Takes the copies of one part of a run, adds their paths to the run's, and returns those kept. */
export type Settle = <Part extends { file: string; records?: number }>(
  run: Pick<Settled<Part>, 'files' | 'copies'>,
  parts: readonly Part[],
  marksOf: (part: Part) => Candidate['marks'],
) => Part[];

/** `settleCopies` for a run of several parts, such as one log for each thread. */
export function settlerFor(files: readonly ScannedFile<unknown>[]): Settle {
  const byPath = new Map(files.map((file) => [file.path, file]));
  return (run, parts, marksOf) => {
    const settled = settleCopies(parts, (part) => ({
      file: byPath.get(part.file) as Candidate['file'],
      marks: parts.length > 1 ? marksOf(part) : [],
      records: part.records,
    }));
    for (const path of settled.files) run.files.push(path);
    for (const path of settled.copies) run.copies.push(path);
    return settled.kept;
  };
}

function fullestFirst(a: Candidate, b: Candidate): number {
  return (
    b.marks.length - a.marks.length ||
    (b.records ?? 0) - (a.records ?? 0) ||
    a.file.damage.length - b.file.damage.length ||
    b.file.records - a.file.records ||
    compareText(a.file.path, b.file.path)
  );
}
