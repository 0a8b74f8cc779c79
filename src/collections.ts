export function getOrCreate<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  create: () => Value,
): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Item, Key>(
  items: Iterable<Item>,
  keyOf: (item: Item) => Key,
): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    // Most groups stay at one item, and a first `push` would make room for 17.
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function unique<Item>(items: Iterable<Item>): Item[] {
  return [...new Set(items)];
}

/** The first item for each key. */
export function uniqueBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => unknown): Item[] {
  return [...groupBy(items, keyOf).values()].flatMap((group) => group.slice(0, 1));
}

/** Sorts by each rank in turn, with the highest first and true before false. Ties keep their order. */
export function rankedBy<Item>(
  items: Iterable<Item>,
  ranksOf: (item: Item) => readonly (number | boolean)[],
): Item[] {
  return Array.from(items, (item) => ({ item, ranks: ranksOf(item) }))
    .sort((a, b) => {
      const at = a.ranks.findIndex((rank, index) => rank !== b.ranks[index]);
      return at === -1 ? 0 : Number(b.ranks[at]) - Number(a.ranks[at]);
    })
    .map(({ item }) => item);
}

/** Orders text the same way in every locale, so that the same input gives the same bytes. */
export function compareText(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

/** Sorts in place. A run's few gaps or calls are mostly in order, and `sort` is slow to start. */
export function putInOrder<Item>(items: Item[], compare: (a: Item, b: Item) => number): Item[] {
  for (let at = 1; at < items.length; at++) {
    if (compare(items[at - 1] as Item, items[at] as Item) > 0) return items.sort(compare);
  }
  return items;
}

export function sortedUnique(texts: Iterable<string>): string[] {
  return unique(texts).sort(compareText);
}

export function earliest(times: Iterable<number | undefined>): number | undefined {
  let first: number | undefined;
  for (const time of times) if (first === undefined || (time ?? first) < first) first = time;
  return first;
}

interface Started {
  id: string;
  startedAt?: number | undefined;
}

/** An item with no start comes first. The id settles ties, so that the order of the files does not. */
export function earliestFirst(a: Started, b: Started): number {
  return (a.startedAt ?? 0) - (b.startedAt ?? 0) || compareText(a.id, b.id);
}

export function sumBy<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  let sum = 0;
  for (const item of items) sum += amountOf(item);
  return sum;
}

/** The largest amount, or 0 if there is none above that. `Math.max(...all)` fails on a long list. */
export function maxOf<Item>(items: readonly Item[], amountOf: (item: Item) => number): number {
  let most = 0;
  for (const item of items) most = Math.max(most, amountOf(item));
  return most;
}

/** Returns a function that says how often it has been given this key, counting this time. */
export function repeatCounter(): (key: string) => number {
  const counts = new Map<string, number>();
  return (key) => {
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    return count;
  };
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
      const holder = holders.get(key);
      if (holder === undefined) holders.set(key, index);
      else leaders[leaderOf(index)] = leaderOf(holder);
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

/** Finds each item's topmost ancestor, in linear time over all items. A cycle ends where it closes. */
export function topFinder<Item>(parentOf: (item: Item) => Item | undefined): (item: Item) => Item {
  const tops = new Map<Item, Item>();
  return (item) => {
    if (parentOf(item) === undefined) return item;
    const chain = new Set<Item>();
    let top = item;
    for (let at: Item | undefined = item; at !== undefined && !chain.has(at); at = parentOf(at)) {
      top = tops.get(at) ?? at;
      if (tops.has(at)) break;
      chain.add(at);
    }
    for (const member of chain) tops.set(member, top);
    return top;
  };
}

export function partition<Item>(
  items: readonly Item[],
  test: (item: Item) => boolean,
): [passing: Item[], others: Item[]] {
  const parts: [Item[], Item[]] = [[], []];
  for (const item of items) parts[test(item) ? 0 : 1].push(item);
  return parts;
}
