/** Joins what several records state about one thing. */
import type { Counts } from '../../accounting/counts.js';
import type { Call } from './call.js';

/** Fills in each member that `into` lacks, from the first copy that states it. */
export function fillIn<Copy extends object>(into: Copy, copies: readonly Copy[]): Copy {
  for (const copy of copies) {
    for (const key in copy) if (copy[key] !== undefined) into[key] ??= copy[key];
  }
  return into;
}

/** Give the best copy first. */
export function mergeCalls(copies: readonly Call[]): Call {
  const call = fillIn<Call>({}, copies);
  for (const { counts, frames } of copies) {
    if ((frames?.length ?? 0) > (call.frames?.length ?? 0)) call.frames = frames;
    if (counts && call.counts && disagree(counts, call.counts)) call.copiesDiffer = true;
  }
  return call;
}

export function disagree(a: Counts, b: Counts): boolean {
  return (['input_tokens', 'output_tokens'] as const).some(
    (field) => a[field] !== null && b[field] !== null && !Object.is(a[field], b[field]),
  );
}

/** Groups the items that share a key, directly or through others. Items keep their order. */
export function connected<Item>(
  items: readonly Item[],
  keysOf: (item: Item) => readonly string[],
): [Item, ...Item[]][] {
  const leaders = items.map((_, index) => index);
  const leaderOf = (index: number): number => {
    for (let next; (next = leaders[index] ?? index) !== index; index = next) {
      leaders[index] = leaders[next] ?? next;
    }
    return index;
  };
  const holders = new Map<string, number>();
  items.forEach((item, index) => {
    for (const key of keysOf(item)) {
      leaders[leaderOf(index)] = leaderOf(holders.get(key) ?? index);
      holders.set(key, index);
    }
  });
  const groups = new Map<number, [Item, ...Item[]]>();
  items.forEach((item, index) => {
    const group = groups.get(leaderOf(index));
    if (group) group.push(item);
    else groups.set(leaderOf(index), [item]);
  });
  return [...groups.values()];
}
