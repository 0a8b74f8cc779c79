/**
 * Runs the scanning kernel (kernel.as.ts), and turns the cells that it fills into JavaScript values.
 * Each thread has one kernel. Every number here called a place, row, cell or node is an address in
 * the kernel's memory.
 */
import { asTime } from '../json.js';
import binary from './kernel.as.ts?wasm';
import { LimitError, MAX_NESTING } from './limits.js';

interface Exports {
  memory: WebAssembly.Memory;
  KEY_SPACE: { value: number };
  TEXT_SPACE: { value: number };
  PADDING: { value: number };
  newPlan(): number;
  declareMember(parent: number, keyLength: number): number;
  declareItems(parent: number): number;
  declareEntries(parent: number): number;
  declarePairs(parent: number, name: number, value: number): number;
  cellOffsetOf(node: number): number;
  scan(at: number, plan: number, rows: number, maxDepth: number): number;
  endOfRows(): number;
  newlinesPassed(): number;
  placeOfFailure(): number;
  isPlain(start: number, end: number): number;
  decode(start: number, end: number, limit: number, out: number): number;
  countUnits(start: number, end: number): number;
  holds(start: number, end: number, length: number): number;
  plainNumber(start: number, end: number, mayHavePoint: number): number;
  usualTime(start: number, end: number): number;
  findWord(start: number, end: number): number;
}

/** In the order of the kernel's `Kind`. */
const KINDS = ['absent', 'null', 'boolean', 'number', 'string', 'list', 'object'] as const;
export type Kind = (typeof KINDS)[number];
const [NULL, BOOLEAN, NUMBER, STRING, LIST, OBJECT] = [1, 2, 3, 4, 5, 6];

export const TORN = -1;
const TOO_DEEP = -2;
const TOO_MANY_ROWS = -3;

/** The offsets of the members of the kernel's `Cell`, and of the `Row` that lies before a first cell. */
const [KIND, START, END, DETAIL] = [0, 4, 8, 12];
const [NEXT, KEY_START, KEY_END, NEWLINES] = [-16, -12, -8, -4];
const ROW_BYTES = 16;

const PAGE_BYTES = 64 * 1024;
const DECLARABLE_KEY = /^[ !#-[\]-~]{1,128}$/;

/** A value that was read has a bad escape or is not UTF-8, so its record counts as torn. */
export class TornRecordError extends Error {
  override name = 'TornRecordError';
}

const utf8 = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

export let kernel: Exports;
/** The kernel's memory. Growing it replaces this buffer, so keep places and never slices. */
export let bytes: Buffer;
let integers: Int32Array;
let words: (string | undefined)[];
let padding: number;
/** Rows lie after the text. Those of one record pile up until it is released. */
let freeRow: number;

/** Gives this thread a kernel if it has none, or with `afresh` a new one with nothing in it. */
export function startKernel(afresh = false): void {
  if (kernel && !afresh) return;
  const module = new WebAssembly.Module(Buffer.from(binary, 'base64'));
  kernel = new WebAssembly.Instance(module).exports as Exports;
  padding = kernel.PADDING.value;
  words = [];
  viewMemory();
}

function viewMemory(): void {
  bytes = Buffer.from(kernel.memory.buffer);
  integers = new Int32Array(kernel.memory.buffer);
}

/** Grows the memory so that it holds `end`, and what the kernel may read or write just past it. */
export function reserveUpTo(end: number): void {
  const missing = end + 2 * padding - bytes.length;
  if (missing <= 0) return;
  try {
    kernel.memory.grow(Math.ceil(missing / PAGE_BYTES));
  } catch {
    throw new LimitError('a record needs more memory than the scanner can have');
  }
  viewMemory();
}

/** Marks where the text ends. This must come before any scan of it. */
export function endText(end: number): void {
  bytes[end] = 0;
  freeRow = (end + padding + 16) & ~15;
}

export function declareMember(parent: number, key: string): number {
  if (!DECLARABLE_KEY.test(key)) throw new TypeError(`cannot declare the key "${key}"`);
  return kernel.declareMember(parent, putKey(key));
}

function putKey(key: string): number {
  return bytes.write(key, kernel.KEY_SPACE.value, 'latin1');
}

/** The cell in which the next scan will note its whole value. */
export function nextCell(): number {
  return freeRow + ROW_BYTES;
}

export function dropCellsFrom(cell: number): void {
  freeRow = cell - ROW_BYTES;
}

/** Scans the value at `start` into `nextCell()`, and returns the place after it, or `TORN`. */
export function scan(start: number, plan: number): number {
  const end = kernel.scan(start, plan, freeRow, MAX_NESTING);
  if (bytes.length === 0) viewMemory();
  if (end === TOO_DEEP) throw new LimitError(`a record is nested over ${MAX_NESTING} levels deep`);
  if (end === TOO_MANY_ROWS) throw new LimitError('a record has too many items');
  freeRow = kernel.endOfRows();
  return end;
}

function integerAt(place: number): number {
  return integers[place >> 2] as number;
}

export function kindIn(cell: number): Kind {
  return KINDS[integerAt(cell + KIND)] as Kind;
}

export function isPresentIn(cell: number): boolean {
  return integerAt(cell + KIND) > NULL;
}

export function startOf(cell: number): number {
  return integerAt(cell + START);
}

export function flagIn(cell: number): boolean | undefined {
  return integerAt(cell + KIND) === BOOLEAN ? integerAt(cell + DETAIL) === 1 : undefined;
}

/** NaN if the cell holds no number. */
export function numberIn(cell: number): number {
  if (integerAt(cell + KIND) !== NUMBER) return NaN;
  const small = integerAt(cell + DETAIL);
  if (small >= 0) return small;
  const [start, end] = [startOf(cell), integerAt(cell + END)];
  const plain = kernel.plainNumber(start, end, 1);
  return Number.isNaN(plain) ? Number(bytes.toString('latin1', start, end)) : plain;
}

/** For a string of digits: the number that they make without the last `places`, and those. Else NaN. */
export function splitDigitsIn(cell: number, places: number): [high: number, low: number] {
  const [start, end] = [startOf(cell) + 1, integerAt(cell + END) - 1];
  if (sizeIn(cell) <= places) return [NaN, NaN];
  return [kernel.plainNumber(start, end - places, 0), kernel.plainNumber(end - places, end, 0)];
}

/** Its first `limit` characters. Undefined if the cell holds no string, or an empty one. */
export function textIn(cell: number, limit?: number): string | undefined {
  return hasText(cell) ? decode(startOf(cell) + 1, integerAt(cell + END) - 1, limit) : undefined;
}

export function sizeIn(cell: number): number {
  return hasText(cell) ? integerAt(cell + END) - startOf(cell) - 2 : 0;
}

/** False only if the string cannot hold these characters, which JSON could escape only as `\u00XX`. */
export function mayContain(cell: number, ascii: string): boolean {
  const holds = (text: string): boolean =>
    kernel.holds(startOf(cell), integerAt(cell + END), putKey(text)) !== 0;
  return hasText(cell) && (holds(ascii) || holds('\\u00'));
}

export function lengthIn(cell: number): number | undefined {
  if (!hasText(cell)) return undefined;
  // Bad escapes could take the count to nothing.
  return Math.max(1, kernel.countUnits(startOf(cell) + 1, integerAt(cell + END) - 1));
}

export function timeIn(cell: number): number | undefined {
  if (!hasText(cell)) return undefined;
  const time = kernel.usualTime(startOf(cell) + 1, integerAt(cell + END) - 1);
  return Number.isNaN(time) ? asTime(textIn(cell)) : time;
}

export function wordIn(cell: number): string | undefined {
  return hasText(cell) ? wordAt(startOf(cell) + 1, integerAt(cell + END) - 1) : undefined;
}

function hasText(cell: number): boolean {
  return integerAt(cell + KIND) === STRING && integerAt(cell + END) - startOf(cell) > 2;
}

function wordAt(start: number, end: number): string {
  const slot = kernel.findWord(start, end);
  if (slot >= 0) return (words[slot] ??= decode(start, end));
  // The slot's old word must go even if this one cannot be decoded.
  words[~slot] = undefined;
  return (words[~slot] = decode(start, end));
}

function decode(start: number, end: number, limit = end - start): string {
  const plainEnd = Math.min(end, start + limit);
  if (kernel.isPlain(start, plainEnd)) return bytes.toString('latin1', start, plainEnd);
  reserveUpTo(freeRow + 2 * (plainEnd - start));
  const units = kernel.decode(start, end, limit, freeRow);
  if (units < 0) throw new TornRecordError();
  return bytes.toString('utf16le', freeRow, freeRow + 2 * units);
}

export function wholeIn(cell: number): unknown {
  if (integerAt(cell + KIND) === 0) return undefined;
  try {
    return parseLeniently(utf8.decode(bytes.subarray(startOf(cell), integerAt(cell + END))));
  } catch {
    throw new TornRecordError();
  }
}

/** Python writes a bare `NaN` or `Infinity`. Each is read as a number that is no count, cost or time. */
function parseLeniently(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    let inString = false;
    const mended = json.replaceAll(/\\.|"|NaN|-?Infinity/g, (token) => {
      if (token === '"') inString = !inString;
      return inString || token === '"' ? token : '1e999';
    });
    return JSON.parse(mended);
  }
}

/** The cell of a list's first item, or of an object's first member; 0 if there is none. */
export function firstIn(cell: number, kind: 'list' | 'object'): number {
  const fits = integerAt(cell + KIND) === (kind === 'list' ? LIST : OBJECT);
  return fits ? cellOfRow(integerAt(cell + DETAIL)) : 0;
}

export function cellAfter(item: number): number {
  return cellOfRow(integerAt(item + NEXT));
}

function cellOfRow(row: number): number {
  return row && row + ROW_BYTES;
}

export function keyOf(member: number): string {
  const start = integerAt(member + KEY_START) + 1;
  const end = integerAt(member + KEY_END) - 1;
  return start === end ? '' : wordAt(start, end);
}

/** How many lines below the start of the scanned value this item begins. */
export function linesBefore(item: number): number {
  return integerAt(item + NEWLINES);
}
