/**
 * The scanning kernel, in AssemblyScript. The build compiles it to WebAssembly, and kernel.ts runs it.
 *
 * It checks the structure of one JSON value and notes where the declared parts of it lie. It knows no
 * format, and makes no strings or objects. Its memory holds, in this order:
 *
 * - a cache of recent words;
 * - plans: trees of `Node`, one for each declared key;
 * - the text to scan, which must be followed by a zero byte and `PADDING` more bytes of any kind;
 * - rows: for each record, list item and wildcard member, a `Row` and then one `Cell` per node.
 *
 * No rule of JSON accepts a zero byte, so every loop stops at the end of the text without a test of
 * its own. Beyond JSON it accepts Python's `NaN` and `Infinity`. Escapes and UTF-8 are checked only
 * in the strings that are read.
 */

@unmanaged
class Node {
  key: usize;
  keyLength: usize;
  nextInBucket: Node | null;
  /** A hash table of the declared members, if there are any. */
  buckets: usize;
  /** What to note of each item, if the value is a list. */
  items: Node | null;
  /** What to note of every member, whatever its key, if the value is an object. */
  entries: Node | null;
  /** If the value is a list of pairs: the node that stands for it as an object. */
  pairs: Node | null;
  /** For such a node: the two members of each item. */
  pairName: Node;
  pairValue: Node;
  /** The topmost node that shares this one's row. Its `rowBytes` is the row's size. */
  head: Node;
  rowBytes: usize;
  cellOffset: usize;
}

@unmanaged
class Row {
  next: usize;
  keyStart: usize;
  keyEnd: usize;
  /** How many newlines the scan had passed when the row's value began. */
  newlines: u32;
}

@unmanaged
class Cell {
  kind: Kind;
  start: usize;
  end: usize;
  /** A small whole number's value (-1 for other numbers), a boolean, or the first row inside. */
  detail: i32;
}

// kernel.ts has the same two lists.
const enum Kind {
  Absent,
  Null,
  Boolean,
  Number,
  String,
  List,
  Object,
}

const enum Failure {
  Torn = -1,
  TooDeep = -2,
  TooManyRows = -3,
}

const BACKSPACE: u8 = 0x08;
const TAB: u8 = 0x09;
const NEWLINE: u8 = 0x0a;
const FORM_FEED: u8 = 0x0c;
const RETURN: u8 = 0x0d;
const SPACE: u8 = 0x20;
const QUOTE: u8 = 0x22;
const PLUS: u8 = 0x2b;
const COMMA: u8 = 0x2c;
const MINUS: u8 = 0x2d;
const DOT: u8 = 0x2e;
const SLASH: u8 = 0x2f;
const ZERO: u8 = 0x30;
const COLON: u8 = 0x3a;
const OPEN_BRACKET: u8 = 0x5b;
const BACKSLASH: u8 = 0x5c;
const CLOSE_BRACKET: u8 = 0x5d;
const LOWER_A: u8 = 0x61;
const LOWER_B: u8 = 0x62;
const LOWER_E: u8 = 0x65;
const LOWER_F: u8 = 0x66;
const LOWER_N: u8 = 0x6e;
const LOWER_R: u8 = 0x72;
const LOWER_T: u8 = 0x74;
const LOWER_U: u8 = 0x75;
const OPEN_BRACE: u8 = 0x7b;
const CLOSE_BRACE: u8 = 0x7d;

// Words as little-endian integers.
const NULL: u32 = 0x6c6c756e;
const TRUE: u32 = 0x65757274;
const FALS: u32 = 0x736c6166;
const NAN: u32 = 0x4e614e;
const INFINITY: u64 = 0x7974696e69666e49;

const NO_UNIT: u32 = 0x10000;
const DAYS_BEFORE_1970 = 719468;
/** `0000-00-00T00:00:00.000Z` */
const USUAL_TIME = memory.data<u64>([0x2d30302d30303030, 0x30303a3030543030, 0x5a3030302e30303a]);

/** A node that declares nothing, for an object that is only checked. */
const NOTHING = memory.data(offsetof<Node>());

const BUCKETS: usize = 128;
const WORD_SLOTS: usize = 1024;
/** A slot holds a word's length in its first byte, and then the word. */
const WORD_SLOT_BYTES: usize = 128;
const MAX_KEY_BYTES: usize = 128;

/** Where a key is put to be declared or to have its escapes undone, and a text to be searched for. */
export const KEY_SPACE: usize = 2048;
const WORD_CACHE: usize = 4096;
const PLANS: usize = WORD_CACHE + WORD_SLOTS * WORD_SLOT_BYTES;
export const TEXT_SPACE: usize = 2 << 20;
export const PADDING: usize = 128;

let plansEnd = PLANS;
let rowsEnd: usize = 0;
let depthLeft: i32 = 0;
let newlines: u32 = 0;
let failure = Failure.Torn;
let failedAt: usize = 0;

// Plans

function allocate(bytes: usize): usize {
  plansEnd += (bytes + 3) & ~3;
  if (plansEnd > TEXT_SPACE - PADDING) unreachable();
  return plansEnd - ((bytes + 3) & ~3);
}

function newNode(head: Node | null): Node {
  const node = changetype<Node>(allocate(offsetof<Node>()));
  node.head = head ? head : node;
  if (!head) node.rowBytes = offsetof<Row>();
  node.cellOffset = node.head.rowBytes;
  node.head.rowBytes += offsetof<Cell>();
  return node;
}

export function newPlan(): Node {
  return newNode(null);
}

/** The node for the key that lies in `KEY_SPACE`. */
export function declareMember(parent: Node, keyLength: usize): Node {
  if (!parent.buckets) parent.buckets = allocate(BUCKETS * sizeof<usize>());
  const known = findMember(parent, KEY_SPACE, keyLength);
  if (known) return known;
  const node = newNode(parent.head);
  const bucket = bucketOf(parent, KEY_SPACE, keyLength);
  node.key = allocate(keyLength);
  node.keyLength = keyLength;
  memory.copy(node.key, KEY_SPACE, keyLength);
  node.nextInBucket = load<Node | null>(bucket);
  store<Node>(bucket, node);
  return node;
}

export function declareItems(parent: Node): Node | null {
  if (!parent.items) parent.items = newPlan();
  return parent.items;
}

export function declareEntries(parent: Node): Node | null {
  if (!parent.entries) parent.entries = newPlan();
  return parent.entries;
}

/** `name` and `value` are members of the parent's items. A list can have one such pair. */
export function declarePairs(parent: Node, name: Node, value: Node): Node {
  let pairs = parent.pairs;
  if (!pairs) parent.pairs = pairs = newNode(parent.head);
  pairs.pairName = name;
  pairs.pairValue = value;
  return pairs;
}

export function cellOffsetOf(node: Node): usize {
  return node.cellOffset;
}

@inline
function bucketOf(parent: Node, key: usize, length: usize): usize {
  const hash = length * 29 + <usize>load<u8>(key) * 7 + <usize>load<u8>(key + length - 1);
  return parent.buckets + (hash & (BUCKETS - 1)) * sizeof<usize>();
}

@inline
function findMember(parent: Node, key: usize, length: usize): Node | null {
  let node = load<Node | null>(bucketOf(parent, key, length));
  while (node) {
    if (node.keyLength == length && sameBytes(node.key, key, length)) break;
    node = node.nextInBucket;
  }
  return node;
}

@inline
function sameBytes(a: usize, b: usize, length: usize): bool {
  let at: usize = 0;
  let differences: i32;
  do {
    differences = i8x16.bitmask(i8x16.eq(v128.load(a + at), v128.load(b + at))) ^ 0xffff;
    at += 16;
  } while (!differences && at < length);
  return !differences || at - 16 + ctz(differences) >= length;
}

/** `start` and `end` lie outside the key's quotes. */
@inline
function memberNamed(parent: Node, start: usize, end: usize, isPlain: bool): Node | null {
  return isPlain
    ? findMember(parent, start + 1, end - start - 2)
    : findEscapedMember(parent, start + 1, end - 1);
}

/** A key that is not ASCII, or has a bad escape, is none of the declared ones. */
function findEscapedMember(parent: Node, at: usize, end: usize): Node | null {
  let length: usize = 0;
  for (; at < end; length++) {
    let code: u32 = load<u8>(at++);
    if (code == BACKSLASH) {
      code = escapedUnit(at);
      at += load<u8>(at) == LOWER_U ? 5 : 1;
    }
    if (code > 0x7f || length == MAX_KEY_BYTES) return null;
    store<u8>(KEY_SPACE + length, code);
  }
  return findMember(parent, KEY_SPACE, length);
}

// Scanning. Each function takes the place where a thing begins, and returns the place after it, or 0.

/** Scans the value at `at` into a row at `rows`. Returns the place after it, or a `Failure`. */
export function scan(at: usize, plan: Node, rows: usize, maxDepth: i32): i32 {
  rowsEnd = rows;
  depthLeft = maxDepth;
  newlines = 0;
  const end = scanIntoRow(at, plan);
  return end ? <i32>end : failure;
}

export function endOfRows(): usize {
  return rowsEnd;
}

export function newlinesPassed(): u32 {
  return newlines;
}

export function placeOfFailure(): usize {
  return failedAt;
}

function fail(at: usize, why: Failure = Failure.Torn): usize {
  failure = why;
  failedAt = at;
  return 0;
}

function scanIntoRow(at: usize, node: Node): usize {
  const row = rowsEnd;
  const end = row + node.rowBytes;
  const missingPages = <i32>(end >> 16) + 1 - memory.size();
  if (missingPages > 0 && memory.grow(missingPages + 64) < 0) return fail(at, Failure.TooManyRows);
  for (let cell = row; cell < end; cell += 16) v128.store(cell, i8x16.splat(0));
  rowsEnd = end;
  changetype<Row>(row).newlines = newlines;
  return noteValue(at, node, row);
}

function noteValue(at: usize, node: Node, row: usize): usize {
  const cell = changetype<Cell>(row + node.cellOffset);
  // As in JSON.parse, the last of two equal keys wins.
  if (cell.kind != Kind.Absent) forget(node, row);
  const first = load<u8>(at);
  let end: usize;
  if (first == QUOTE) {
    cell.kind = Kind.String;
    end = skipString(at);
  } else if (first == OPEN_BRACE) {
    cell.kind = Kind.Object;
    end = scanObject(at, node, row);
  } else if (first == OPEN_BRACKET) {
    cell.kind = Kind.List;
    end = scanList(at, node.items, cell);
    const pairs = node.pairs;
    if (end && pairs && pairs.buckets && !notePairs(cell.detail, pairs, row)) return 0;
  } else {
    end = skipScalar(at);
    const opening = load<u32>(at);
    if (opening == NULL) cell.kind = Kind.Null;
    else if (opening == TRUE || opening == FALS) {
      cell.kind = Kind.Boolean;
      cell.detail = <i32>(opening == TRUE);
    } else {
      cell.kind = Kind.Number;
      cell.detail = smallWholeNumber(at, end);
    }
  }
  cell.start = at;
  cell.end = end;
  return end;
}

/** Notes the value of each item whose name is declared, as if it were a member of an object. */
function notePairs(item: usize, pairs: Node, row: usize): bool {
  const passed = newlines;
  for (; item; item = changetype<Row>(item).next) {
    const name = changetype<Cell>(item + pairs.pairName.cellOffset);
    const value = changetype<Cell>(item + pairs.pairValue.cellOffset);
    if (name.kind != Kind.String || value.kind == Kind.Absent) continue;
    const member = memberNamed(pairs, name.start, name.end, endOfPlainRun(name.start + 1) + 1 == name.end);
    if (member && !noteValue(value.start, member, row)) return false;
  }
  newlines = passed;
  return true;
}

function forget(node: Node, row: usize): void {
  v128.store(row + node.cellOffset, i8x16.splat(0));
  const pairs = node.pairs;
  if (pairs) forget(pairs, row);
  for (let index: usize = 0; node.buckets && index < BUCKETS; index++) {
    let member = load<Node | null>(node.buckets + index * sizeof<usize>());
    while (member) {
      forget(member, row);
      member = member.nextInBucket;
    }
  }
}

function scanObject(at: usize, node: Node, row: usize): usize {
  if (--depthLeft < 0) return fail(at, Failure.TooDeep);
  // Where to store the address of the next entry's row.
  let link = row + node.cellOffset + offsetof<Cell>('detail');
  at = skipSpace(at + 1);
  if (load<u8>(at) != CLOSE_BRACE) {
    while (true) {
      if (load<u8>(at) != QUOTE) return fail(at);
      const keyStart = at;
      let keyEnd = endOfPlainRun(at + 1) + 1;
      const isPlain = load<u8>(keyEnd - 1) == QUOTE;
      if (!isPlain && !(keyEnd = skipRestOfString(keyEnd - 1))) return 0;
      if (!(at = skipColon(keyEnd))) return 0;

      const member = node.buckets ? memberNamed(node, keyStart, keyEnd, isPlain) : null;
      const entries = node.entries;
      if (entries) {
        const entry = changetype<Row>(rowsEnd);
        const end = scanIntoRow(at, entries);
        if (!end) return 0;
        entry.keyStart = keyStart;
        entry.keyEnd = keyEnd;
        store<Row>(link, entry);
        link = changetype<usize>(entry);
        // A member that is also declared by name is scanned a second time.
        if (member) newlines = entry.newlines;
        at = member ? noteValue(at, member, row) : end;
      } else at = member ? noteValue(at, member, row) : skipValue(at);
      if (!at) return 0;

      at = skipSpace(at);
      if (load<u8>(at) != COMMA) break;
      at = skipSpace(at + 1);
    }
    if (load<u8>(at) != CLOSE_BRACE) return fail(at);
  }
  depthLeft++;
  return at + 1;
}

/** With `items`, each item gets a row, and the rows are chained from `cell`. */
function scanList(at: usize, items: Node | null, cell: Cell | null): usize {
  if (--depthLeft < 0) return fail(at, Failure.TooDeep);
  let link = changetype<usize>(cell) + offsetof<Cell>('detail');
  at = skipSpace(at + 1);
  if (load<u8>(at) != CLOSE_BRACKET) {
    while (true) {
      if (items) {
        store<usize>(link, rowsEnd);
        link = rowsEnd;
        at = scanIntoRow(at, items);
      } else at = skipValue(at);
      if (!at) return 0;
      at = skipSpace(at);
      if (load<u8>(at) != COMMA) break;
      at = skipSpace(at + 1);
    }
    if (load<u8>(at) != CLOSE_BRACKET) return fail(at);
  }
  depthLeft++;
  return at + 1;
}

@inline
function skipValue(at: usize): usize {
  const first = load<u8>(at);
  if (first == QUOTE) return skipString(at);
  if (first == OPEN_BRACE) return scanObject(at, changetype<Node>(NOTHING), 0);
  return first == OPEN_BRACKET ? scanList(at, null, null) : skipScalar(at);
}

@inline
function skipColon(at: usize): usize {
  at = skipSpace(at);
  return load<u8>(at) == COLON ? skipSpace(at + 1) : fail(at);
}

@inline
function skipSpace(at: usize): usize {
  for (let code: u8; (code = load<u8>(at)) <= SPACE; at++) {
    if (code == NEWLINE) newlines++;
    else if (code != SPACE && code != TAB && code != RETURN) break;
  }
  return at;
}

function skipScalar(at: usize): usize {
  const opening = load<u32>(at);
  if (opening == NULL || opening == TRUE) return at + 4;
  if (opening == FALS && load<u8>(at + 4) == LOWER_E) return at + 5;
  if ((opening & 0xffffff) == NAN) return at + 3;
  if (load<u8>(at) == MINUS) at++;
  if (load<u64>(at) == INFINITY) return at + 8;

  at = load<u8>(at) == ZERO ? at + 1 : skipDigits(at);
  if (at && load<u8>(at) == DOT) at = skipDigits(at + 1);
  if (at && (load<u8>(at) | 0x20) == LOWER_E) {
    const sign = load<u8>(at + 1);
    at = skipDigits(sign == PLUS || sign == MINUS ? at + 2 : at + 1);
  }
  return at;
}

@inline
function skipDigits(start: usize): usize {
  let at = start;
  while (<u32>load<u8>(at) - ZERO < 10) at++;
  return at > start ? at : fail(at);
}

function smallWholeNumber(at: usize, end: usize): i32 {
  if (end - at > 9) return -1;
  let value: u32 = 0;
  for (; at < end; at++) {
    const digit = <u32>load<u8>(at) - ZERO;
    if (digit > 9) return -1;
    value = value * 10 + digit;
  }
  return value;
}

/**
 * The value of up to 15 digits, with or without a point. Both they and the power of ten are exact in
 * a double, so one division rounds as `Number` does. NaN leaves anything else to `Number`.
 */
export function plainNumber(at: usize, end: usize, mayHavePoint: bool): f64 {
  if (end - at > 15) return NaN;
  let digits: u64 = 0;
  let scale: u64 = 0;
  for (; at < end; at++) {
    const digit = <u32>load<u8>(at) - ZERO;
    if (digit < 10) {
      digits = digits * 10 + digit;
      scale *= 10;
    } else if (load<u8>(at) == DOT && mayHavePoint) scale = 1;
    else return NaN;
  }
  return scale ? <f64>digits / <f64>scale : <f64>digits;
}

// Strings, which are nearly all of a trace's bytes.

@inline
function skipString(at: usize): usize {
  at = endOfPlainRun(at + 1);
  return load<u8>(at) == QUOTE ? at + 1 : skipRestOfString(at);
}

/** The first quote, backslash or control byte. */
@inline
function endOfPlainRun(at: usize): usize {
  let stops: i32;
  do {
    const bytes = v128.load(at);
    const marks = v128.or(equal(bytes, QUOTE), equal(bytes, BACKSLASH));
    stops = i8x16.bitmask(v128.or(marks, controls(bytes)));
    at += 16;
  } while (!stops);
  return at - 16 + ctz(stops);
}

/** Text is full of escapes, so this stops only where the string may end. */
function skipRestOfString(at: usize): usize {
  while (true) {
    const first = possibleEnds(at);
    const second = possibleEnds(at + 16);
    if (!v128.any_true(v128.or(first, second))) {
      at += 32;
      continue;
    }
    at += ctz(i8x16.bitmask(first) | (i8x16.bitmask(second) << 16));
    if (load<u8>(at) != QUOTE) return fail(at);
    let backslashes: usize = 0;
    while (load<u8>(at - 1 - backslashes) == BACKSLASH) backslashes++;
    at++;
    if (backslashes % 2 == 0) return at;
  }
}

/** Marks each control byte, and each quote but those that follow exactly one backslash. */
@inline
function possibleEnds(at: usize): v128 {
  const bytes = v128.load(at);
  const escaped = v128.andnot(
    equal(v128.load(at - 1), BACKSLASH),
    equal(v128.load(at - 2), BACKSLASH),
  );
  const quotes = v128.andnot(equal(bytes, QUOTE), escaped);
  return v128.or(quotes, controls(bytes));
}

@inline
function equal(bytes: v128, code: u8): v128 {
  return i8x16.eq(bytes, i8x16.splat(code));
}

@inline
function controls(bytes: v128): v128 {
  return i8x16.le_u(bytes, i8x16.splat(SPACE - 1));
}

// Help with reading a string that was noted. `start` and `end` lie inside its quotes.

/** Whether it is ASCII with no escape, and so means just what its bytes say. */
export function isPlain(start: usize, end: usize): bool {
  for (let at = start; at < end; at += 16) {
    const bytes = v128.load(at);
    const stops = i8x16.bitmask(v128.or(bytes, equal(bytes, BACKSLASH)));
    if (stops) return at + ctz(stops) >= end;
  }
  return true;
}

/**
 * Writes the string's first `limit` UTF-16 units at `out`, where there must be room for 16 more.
 * Returns how many it wrote, or -1 for a bad escape or bad UTF-8.
 */
export function decode(at: usize, end: usize, limit: i32, out: usize): i32 {
  let units = 0;
  while (at < end && units < limit) {
    const bytes = v128.load(at);
    const plain = ctz(i8x16.bitmask(v128.or(bytes, equal(bytes, BACKSLASH))) | 0x10000);
    if (plain > 0) {
      v128.store(out + units * 2, i16x8.extend_low_i8x16_u(bytes));
      v128.store(out + units * 2, i16x8.extend_high_i8x16_u(bytes), 16);
      units += min(plain, <i32>(end - at));
      at += plain;
      continue;
    }
    let code: u32 = load<u8>(at++);
    if (code == BACKSLASH) {
      code = escapedUnit(at);
      if (code > 0xffff) return -1;
      at += load<u8>(at) == LOWER_U ? 5 : 1;
    } else if (code >= 0x80) {
      const following = <u32>clz(~(code << 24)) - 1;
      if (following < 1 || following > 3) return -1;
      code &= 0x3f >> following;
      for (const last = at + following; at < last; at++) {
        if ((load<u8>(at) & 0xc0) != 0x80) return -1;
        code = (code << 6) | (load<u8>(at) & 0x3f);
      }
      const least: u32 = following == 1 ? 0x80 : following == 2 ? 0x800 : 0x10000;
      if (code < least || code > 0x10ffff || (code & ~0x7ff) == 0xd800) return -1;
      if (code > 0xffff) {
        store<u16>(out + units++ * 2, 0xd7c0 + (code >> 10));
        code = 0xdc00 | (code & 0x3ff);
      }
    }
    store<u16>(out + units++ * 2, code);
  }
  return min(units, limit);
}

/** Whether these bytes hold the `length` bytes in `KEY_SPACE`. */
export function holds(start: usize, end: usize, length: usize): bool {
  const first = v128.load8_splat(KEY_SPACE);
  const last = v128.load8_splat(KEY_SPACE + length - 1);
  for (let at = start; at + length <= end; at += 16) {
    const fits = v128.and(i8x16.eq(v128.load(at), first), i8x16.eq(v128.load(at + length - 1), last));
    for (let marks = i8x16.bitmask(fits); marks; marks &= marks - 1) {
      const place = at + ctz(marks);
      if (place + length <= end && sameBytes(place, KEY_SPACE, length)) return true;
    }
  }
  return false;
}

/** How many UTF-16 units it has. It makes no string, and so checks neither escapes nor UTF-8. */
export function countUnits(start: usize, end: usize): i32 {
  let units = <i32>(end - start);
  // A backslash before this place is part of an escape that began earlier.
  let escapeEnd = start;
  for (let at = start; at < end; at += 16) {
    const bytes = v128.load(at);
    const inside = end - at < 16 ? (1 << <i32>(end - at)) - 1 : 0xffff;
    const continuations = i8x16.bitmask(i8x16.lt_s(bytes, i8x16.splat(<i8>0xc0)));
    const pairs = i8x16.bitmask(i8x16.ge_u(bytes, i8x16.splat(<i8>0xf0)));
    units += popcnt(pairs & inside) - popcnt(continuations & inside);
    for (let marks = i8x16.bitmask(equal(bytes, BACKSLASH)) & inside; marks; marks &= marks - 1) {
      const place = at + ctz(marks);
      if (place < escapeEnd) continue;
      units -= load<u8>(place + 1) == LOWER_U ? 5 : 1;
      escapeEnd = place + 2;
    }
  }
  return units;
}

/** What the escape means whose backslash lies before `at`. Past 0xffff if it is no escape. */
function escapedUnit(at: usize): u32 {
  const letter = load<u8>(at);
  if (letter == QUOTE || letter == BACKSLASH || letter == SLASH) return letter;
  if (letter == LOWER_N) return NEWLINE;
  if (letter == LOWER_T) return TAB;
  if (letter == LOWER_R) return RETURN;
  if (letter == LOWER_B) return BACKSPACE;
  if (letter == LOWER_F) return FORM_FEED;
  if (letter != LOWER_U) return NO_UNIT;
  let unit: u32 = 0;
  for (let place: usize = 1; place <= 4; place++) {
    const digit: u32 = load<u8>(at + place);
    if (digit - ZERO < 10) unit = unit * 16 + digit - ZERO;
    else if ((digit | 0x20) - LOWER_A < 6) unit = unit * 16 + (digit | 0x20) - LOWER_A + 10;
    else return NO_UNIT;
  }
  return unit;
}

/**
 * Milliseconds since the epoch, for a time that is written just like `2027-01-04T16:25:22.123Z`.
 * NaN leaves any other string to `Date.parse`.
 */
export function usualTime(at: usize, end: usize): f64 {
  if (end - at != 24) return NaN;
  for (let place: usize = 0; place < 24; place++) {
    const wanted = load<u8>(USUAL_TIME + place);
    const byte = load<u8>(at + place);
    if (wanted == ZERO ? <u32>byte - ZERO > 9 : byte != wanted) return NaN;
  }
  const month = smallWholeNumber(at + 5, at + 7);
  const day = smallWholeNumber(at + 8, at + 10);
  const hour = smallWholeNumber(at + 11, at + 13);
  const minute = smallWholeNumber(at + 14, at + 16);
  const second = smallWholeNumber(at + 17, at + 19);
  if (month < 1 || month > 12 || day < 1 || day > 31 || hour > 23 || minute > 59 || second > 59) return NaN;
  // In a year that begins in March, the leap day comes last and the months' lengths repeat.
  const year = smallWholeNumber(at, at + 4) - <i32>(month < 3);
  if (year < 0) return NaN;
  const dayOfYear = (153 * ((month + 9) % 12) + 2) / 5 + day - 1;
  const days = year * 365 + year / 4 - year / 100 + year / 400 + dayOfYear - DAYS_BEFORE_1970;
  const seconds = <f64>days * 86400 + hour * 3600 + minute * 60 + second;
  return seconds * 1000 + smallWholeNumber(at + 20, at + 23);
}

/**
 * The slot of the word cache that holds these very bytes. If none did, they now replace what was in
 * their slot, and the result is `~slot`. A word too long for any slot gives `~WORD_SLOTS`.
 */
export function findWord(start: usize, end: usize): i32 {
  const length = end - start;
  if (length >= WORD_SLOT_BYTES) return ~(<i32>WORD_SLOTS);
  const ends =
    length < 8
      ? load<u64>(start) & ((1 << (<u64>length * 8)) - 1)
      : load<u64>(start) ^ rotl(load<u64>(end - 8), 29);
  const slot = <usize>(((ends + length) * 0x9e3779b97f4a7c15) >> 48) % WORD_SLOTS;
  const place = WORD_CACHE + slot * WORD_SLOT_BYTES;
  if (<usize>load<u8>(place) == length && sameBytes(place + 1, start, length)) return <i32>slot;
  store<u8>(place, length);
  memory.copy(place + 1, start, length);
  return ~(<i32>slot);
}
