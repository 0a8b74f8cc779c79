/**
 * Packs plain data for the passage between threads.
 *
 * Node's own cloning spells out every key and every string of every object, and the main thread has
 * to read that back for all the others. Here the objects that have the same keys, such as all calls,
 * become one column for each key, and a column's numbers cross as one block of memory.
 *
 * A value that repeats the one above it, such as a file's name, crosses once and stays shared. Any
 * other object that is referred to twice arrives as two objects, and a cycle cannot be packed.
 */
import { compileFunction } from 'node:vm';
import { getOrCreate } from '../collections.js';

/** A list of values, sorted into parts by their type. */
export interface Column {
  /** For each value in turn, the part that has it. */
  parts: Uint8Array;
  numbers: Float64Array;
  /** Strings, and whatever else is neither a number, an array nor a plain object. */
  others: unknown[];
  lists?: { lengths: number[]; items: Column };
  tables: { keys: string[]; columns: Column[] }[];
}

interface Table {
  keys: string[];
  cells: unknown[][];
}

type Row = Record<string, unknown>;
type MakeRow = (cells: unknown[][], at: number) => Row;

const [SAME_AS_ABOVE, NUMBER, OTHER, LIST, FIRST_TABLE] = [0, 1, 2, 3, 4];
/** Objects whose keys are data, such as models, could each need a table. The rest are cloned. */
const MAX_TABLES = 32;

export function toColumn(values: readonly unknown[]): Column {
  const parts = new Uint8Array(values.length);
  const numbers: number[] = [];
  const others: unknown[] = [];
  const lengths: number[] = [];
  const items: unknown[] = [];
  const tables: Table[] = [];
  for (let at = 0, above: unknown; at < values.length; above = values[at++]) {
    const value = values[at];
    if (Object.is(value, above)) continue;
    if (typeof value === 'number') {
      parts[at] = NUMBER;
      numbers.push(value);
    } else if (Array.isArray(value)) {
      parts[at] = LIST;
      lengths.push(value.length);
      for (const item of value) items.push(item);
    } else if ((parts[at] = isRow(value) ? addRow(tables, value) : OTHER) === OTHER) {
      others.push(value);
    }
  }
  return {
    parts,
    numbers: new Float64Array(numbers),
    others,
    lists: lengths.length > 0 ? { lengths, items: toColumn(items) } : undefined,
    tables: tables.map(({ keys, cells }) => ({ keys, columns: cells.map(toColumn) })),
  };
}

/** An instance of a class crosses as its fields alone. A map or a typed array is no row. */
function isRow(value: unknown): value is Row {
  if (typeof value !== 'object' || value === null) return false;
  const { prototype } = Object;
  return (
    Object.getPrototypeOf(value) === prototype ||
    prototype.toString.call(value) === '[object Object]'
  );
}

/** Returns the part that the row went to, or `OTHER` if it fits in no table. */
function addRow(tables: Table[], row: Row): number {
  const keys = Object.keys(row);
  let index = tables.findIndex(
    (it) => it.keys.length === keys.length && it.keys.every((key, at) => key === keys[at]),
  );
  if (index === -1) {
    // In an object literal, `__proto__` is no ordinary key.
    if (tables.length === MAX_TABLES || keys.includes('__proto__')) return OTHER;
    index = tables.push({ keys, cells: keys.map(() => []) }) - 1;
  }
  const { cells } = tables[index] as Table;
  let column = 0;
  for (const key in row) cells[column++]?.push(row[key]);
  return FIRST_TABLE + index;
}

export function fromColumn({ parts, numbers, others, lists, tables }: Column): unknown[] {
  const items = lists ? fromColumn(lists.items) : [];
  const rows = tables.map(({ keys, columns }) => {
    return { make: makerOf(keys), cells: columns.map(fromColumn), next: 0 };
  });
  const values: unknown[] = [];
  let [number, other, list, item] = [0, 0, 0, 0];
  let value: unknown;
  for (const part of parts) {
    if (part === NUMBER) value = compact(numbers[number++] as number);
    else if (part === OTHER) value = others[other++];
    else if (part === LIST) value = items.slice(item, (item += lists?.lengths[list++] ?? 0));
    else if (part !== SAME_AS_ABOVE) {
      const table = rows[part - FIRST_TABLE] as (typeof rows)[number];
      value = table.make(table.cells, table.next++);
    }
    values.push(value);
  }
  return values;
}

/** The same number. V8 would keep a whole one from a `Float64Array` in a box of its own. */
function compact(number: number): number {
  return Object.is(number | 0, number) ? number | 0 : number;
}

const makers = new Map<string, MakeRow>();

/** An object that a literal makes is smaller, and quicker to read, than one that is filled key by key. */
function makerOf(keys: readonly string[]): MakeRow {
  const members = keys.map((key, column) => `${JSON.stringify(key)}: cells[${column}][at]`).join();
  return getOrCreate(makers, members, () => {
    return compileFunction(`return { ${members} };`, ['cells', 'at']) as MakeRow;
  });
}
