/** A stretch of one file that is, or is a copy of, the whole record of something. */
export interface Copy {
  file: string;
  /** How many records it has. */
  size: number;
}

/**
 * Sets aside each copy that a fuller one holds. Of two with the same records a damaged one is kept,
 * since its torn line may be the start of later work.
 */
export function dropStaleCopies<Item extends Copy>(
  copies: readonly Item[],
  holds: (fuller: Item, other: Item) => boolean,
  isDamaged: (file: string) => boolean,
): { kept: Item[]; stale: Item[] } {
  if (copies.length === 1) return { kept: copies.slice(), stale: [] };
  const kept: Item[] = [];
  const stale: Item[] = [];
  const fullestFirst = copies.toSorted(
    (a, b) => b.size - a.size || Number(isDamaged(b.file)) - Number(isDamaged(a.file)),
  );
  for (const copy of fullestFirst) {
    (kept.some((fuller) => holds(fuller, copy)) ? stale : kept).push(copy);
  }
  return { kept, stale };
}

export function damagedFiles(
  files: readonly { path: string; damage: readonly unknown[] }[],
): (file: string) => boolean {
  const damaged = new Set(files.filter(({ damage }) => damage.length > 0).map(({ path }) => path));
  return (file) => damaged.has(file);
}
