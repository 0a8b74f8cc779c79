/**
 * Declared fields. An extractor says which parts of a record it reads, and that declaration is the
 * type of its records. The scanner checks the structure of every record, but makes a string or an
 * object only when a declared field is read.
 *
 *     const line = fields({
 *       type: word,
 *       timestamp: time,
 *       message: {
 *         id: text,
 *         usage: { input_tokens: count, output_tokens: count },
 *         content: either({ text: prefix(64), blocks: [{ type: word, name: word }] }),
 *       },
 *       modelUsage: entries({ inputTokens: count }),
 *     });
 *
 *     function read(record: Read<typeof line>): void {
 *       record.message.usage.input_tokens; // null if absent, NaN if it is no count
 *       record.message.content.blocks.filter((block) => block.type === 'tool_use');
 *       record.cwd; // a compile error: it was not declared
 *     }
 *
 * Reading never fails on a missing or mistyped value. An object that is not there reads as one with
 * no members, and a list as an empty one. `isObjectAt`, `kindOf` and the fields `kind` and `present`
 * tell these cases apart.
 *
 * **A record is only lent.** It, its nested objects and its `unread` values are views of a buffer
 * that the next record overwrites, and they throw if they are read after that. Strings, numbers and
 * `whole` values are yours to keep. A view's members are getters that decode on each use, so put a
 * long text in a constant, and do not spread a view or pass it to `JSON.stringify`.
 */
import { compileFunction } from 'node:vm';
import { getOrCreate } from '../collections.js';
import { asArray, asNumber, asObject, asString, asTime, isCount, isObject } from '../json.js';
import * as cells from './kernel.js';
import { kernel, type Kind } from './kernel.js';

export type { Kind };

/** One way to read a JSON value. */
export class Field<Value> {
  constructor(
    /** Adds what it needs to a node of the kernel's plan, and returns how to read that node's cell. */
    readonly bind: (node: number) => (cell: number) => Value,
    /** Reads a value that is already parsed, such as a database's cell. The result is not lent. */
    readonly from: (parsed: unknown) => Value,
  ) {}
}

/** A field, an object of shapes, or a list of one shape that stands for each item. */
export type Shape = Field<unknown> | readonly Shape[] | Members;
type Members = { readonly [key: string]: Shape };

/** What a shape reads as. */
export type Read<S> =
  S extends Field<infer Value>
    ? Value
    : S extends readonly (infer Item)[]
      ? readonly Read<Item>[]
      : View & { readonly [Key in keyof S]: Read<S[Key]> };

/** A value that is decoded only on request. It is lent, like its record. */
export interface Unread {
  readonly kind: Kind;
  /** Scans the value once more, for other fields. */
  read<Value>(declared: Field<Value>): Value;
  /** What `JSON.parse` gives. */
  whole(): unknown;
}

const SOURCE = Symbol('source');

/** A declared object. */
export interface View {
  readonly [SOURCE]: Unread;
}

/** Declares the fields of a record. Call it once, at the top of a module. */
export function fields<const S extends Shape>(shape: S): Field<Read<S>> {
  return fieldOf(shape) as Field<Read<S>>;
}

/** What stands where an object was declared. */
export function kindOf(view: View): Kind {
  return view[SOURCE].kind;
}

export function isObjectAt(view: View): boolean {
  return kindOf(view) === 'object';
}

/** All of a record or a nested object, as `JSON.parse` gives it. It is slow: keep it for rare lines. */
export function wholeOf(view: View): unknown {
  return view[SOURCE].whole();
}

/** Scans a record or a nested object once more, for fields that only some kinds of record have. */
export function reread<Value>(view: View, declared: Field<Value>): Value {
  return view[SOURCE].read(declared);
}

// Single values. Each reads a value of another type as undefined, unless it says otherwise.

/** A string with few different values, such as a type or a model. Each is decoded only once. */
export const word = single(cells.wordIn, asString);

/** Any other string, such as an id. Like every string field, it reads `""` as undefined. */
export const text = single(cells.textIn, asString);

/** The first so many characters of a string. The rest costs nothing. */
export function prefix(characters: number): Field<string | undefined> {
  return single(
    (cell) => cells.textIn(cell, characters),
    (parsed) => asString(parsed)?.slice(0, characters),
  );
}

/** A string's `length`. It is counted without making the string. */
export const length = single(cells.lengthIn, (parsed) => asString(parsed)?.length);

/** A string of at most `limit` characters. A longer one reads as undefined, and costs little. */
export function short(limit: number): Field<string | undefined> {
  const within = (value: string | undefined): string | undefined =>
    value && value.length <= limit ? value : undefined;
  // JSON takes at most six bytes for a character.
  return single(
    (cell) => (cells.sizeIn(cell) <= 6 * limit ? within(cells.textIn(cell, limit + 1)) : undefined),
    (parsed) => within(asString(parsed)),
  );
}

/**
 * A string that contains `marker`, which is printable ASCII with no quote or slash. Any other string
 * reads as undefined, and is searched without being decoded.
 */
export function containing(marker: string): Field<string | undefined> {
  const matching = (value: string | undefined): string | undefined =>
    value?.includes(marker) ? value : undefined;
  return single(
    (cell) => (cells.mayContain(cell, marker) ? matching(cells.textIn(cell)) : undefined),
    (parsed) => matching(asString(parsed)),
  );
}

/** A token count: null if it is absent or null, and NaN if it is anything but a whole number from 0 up. */
export const count = single(
  (cell) => (cells.isPresentIn(cell) ? asCount(cells.numberIn(cell)) : null),
  (parsed) => (parsed === undefined || parsed === null ? null : asCount(parsed)),
);

/** A finite number. */
export const number = single((cell) => asNumber(cells.numberIn(cell)), asNumber);

export const flag = single(cells.flagIn, (parsed) =>
  typeof parsed === 'boolean' ? parsed : undefined,
);

/** An ISO 8601 string, as milliseconds since the epoch. */
export const time = single(cells.timeIn, asTime);

/** Whichever of a `word`, a `number` and a `flag` it is. */
export const scalar = single<string | number | boolean | undefined>(
  (cell) => cells.wordIn(cell) ?? asNumber(cells.numberIn(cell)) ?? cells.flagIn(cell),
  (parsed) => asString(parsed) ?? asNumber(parsed) ?? flag.from(parsed),
);

/** A double cannot hold today's nanoseconds, so they come in two parts. */
export interface NanoTime {
  milliseconds: number;
  nanoseconds: number;
}

/** Nanoseconds since the epoch, as a number or a string of digits. Undefined for 0. */
export const nanoTime = single((cell) => {
  const [milliseconds, nanoseconds] = cells.splitDigitsIn(cell, 6);
  return milliseconds > 0 && nanoseconds >= 0
    ? { milliseconds, nanoseconds }
    : asNanoTime(cells.wordIn(cell) ?? cells.numberIn(cell));
}, asNanoTime);

/** True if the key is there and its value is not null. */
export const present = single(
  cells.isPresentIn,
  (parsed) => parsed !== undefined && parsed !== null,
);

/** The type of the value. It tells `absent` from `null`. */
export const kind = single(cells.kindIn, kindOfParsed);

/** What `JSON.parse` gives, on each use. It is for a small or rare subtree. */
export const whole = single(cells.wholeIn, (parsed) => parsed);

/** A value whose shape depends on the rest of its record, or that nests to any depth. */
export const unread: Field<Unread> = single<Unread>(
  (cell) => new UnreadCell(cell),
  (parsed) => ({
    kind: kindOfParsed(parsed),
    read: (declared) => declared.from(parsed),
    whole: () => parsed,
  }),
);

/** An object whose keys vary, such as one member for each model. */
export function entries<const S extends Shape>(shape: S): Field<ReadonlyMap<string, Read<S>>> {
  const member = fields(shape);
  return new Field(
    (node) => {
      const read = member.bind(kernel.declareEntries(node));
      return (cell) => {
        const members = new Map<string, Read<S>>();
        for (let at = cells.firstIn(cell, 'object'); at; at = cells.cellAfter(at)) {
          members.set(cells.keyOf(at), read(at));
        }
        return members;
      };
    },
    (parsed) => {
      const members = isObject(parsed) ? Object.entries(parsed) : [];
      return new Map(members.map(([key, value]) => [key, member.from(value)]));
    },
  );
}

/**
 * The value inside an object such as `{"text": "a"}`, whose key only says what type follows. Of
 * several members, it is the first that `inner` can read, since some writers leave the others empty.
 */
export function wrapped<Value>(inner: Field<Value>): Field<Value> {
  const absent = inner.from(undefined);
  const from = (parsed: unknown): Value =>
    Object.values(asObject(parsed))
      .map(inner.from)
      .find((it) => it !== absent) ?? absent;
  return new Field((node) => {
    const read = inner.bind(kernel.declareEntries(node));
    return (cell) => {
      const first = cells.firstIn(cell, 'object');
      if (!first) return absent;
      return cells.cellAfter(first) ? from(cells.wholeIn(cell)) : read(first);
    };
  }, from);
}

/**
 * A list such as `[{"key": "a", "value": 1}]`, read as if it were `{"a": 1}`. `name` and `value` are
 * the keys in its items.
 */
export function pairs<const S extends Members>(
  name: string,
  value: string,
  members: S,
): Field<{ readonly [Key in keyof S]: Read<S[Key]> }> {
  const object = fields(members) as Field<{ readonly [Key in keyof S]: Read<S[Key]> }>;
  return new Field(
    (node) => {
      const item = kernel.declareItems(node);
      const own = kernel.declarePairs(
        node,
        cells.declareMember(item, name),
        cells.declareMember(item, value),
      );
      const distance = kernel.cellOffsetOf(own) - kernel.cellOffsetOf(node);
      const read = object.bind(own);
      return (cell) => read(cell + distance);
    },
    (parsed) => {
      const named = asArray(parsed)
        .map(asObject)
        .filter((it) => asString(it[name]) && value in it);
      return object.from(Object.fromEntries(named.map((it) => [it[name], it[value]])));
    },
  );
}

/**
 * Several ways to read the same value, under names of your choice. It serves a value that may be a
 * string or a list, and a text of which both the prefix and the length matter.
 */
export function either<const S extends Members>(ways: S): Field<Read<S>> {
  return viewField(
    ways,
    (node) => node,
    (parsed) => parsed,
  ) as Field<Read<S>>;
}

function single<Value>(
  inCell: (cell: number) => Value,
  from: (parsed: unknown) => Value,
): Field<Value> {
  return new Field(() => inCell, from);
}

function asCount(value: unknown): number {
  return isCount(value) ? value : NaN;
}

function asNanoTime(value: unknown): NanoTime | undefined {
  const digits = asString(value) ?? `${asNumber(value)?.toFixed(0)}`;
  const milliseconds = /^\d{7,21}$/.test(digits) ? Number(digits.slice(0, -6)) : 0;
  return milliseconds > 0 ? { milliseconds, nanoseconds: Number(digits.slice(-6)) } : undefined;
}

function kindOfParsed(parsed: unknown): Kind {
  if (parsed === undefined) return 'absent';
  // Bytes from a database hold no JSON, and must not be walked as an object.
  if (parsed === null || ArrayBuffer.isView(parsed)) return 'null';
  return Array.isArray(parsed) ? 'list' : (typeof parsed as Kind);
}

function fieldOf(shape: Shape): Field<unknown> {
  if (shape instanceof Field) return shape;
  if (!Array.isArray(shape)) {
    return viewField(shape as Members, cells.declareMember, (parsed, key) =>
      isObject(parsed) && Object.hasOwn(parsed, key) ? parsed[key] : undefined,
    );
  }
  if (shape.length !== 1) throw new TypeError('declare a list by one shape, for all of its items');
  return listField(fieldOf(shape[0] as Shape));
}

function listField<Item>(item: Field<Item>): Field<Item[]> {
  return new Field(
    (node) => {
      const read = item.bind(kernel.declareItems(node));
      return (cell) => {
        const items: Item[] = [];
        for (let at = cells.firstIn(cell, 'list'); at; at = cells.cellAfter(at))
          items.push(read(at));
        return items;
      };
    },
    (parsed) => asArray(parsed).map((it) => item.from(it)),
  );
}

/** A view with a getter for each member. `nodeOf` and `partOf` say where a member's value lies. */
function viewField(
  shapes: Members,
  nodeOf: (node: number, key: string) => number,
  partOf: (parsed: unknown, key: string) => unknown,
): Field<View> {
  const members = Object.entries(shapes).map(([key, shape]) => [key, fieldOf(shape)] as const);
  const copyOf = (parsed: unknown): View => {
    const view: View & Record<string, unknown> = { [SOURCE]: unread.from(parsed) };
    for (const [key, member] of members) view[key] = member.from(partOf(parsed, key));
    return view;
  };
  let absent: View | undefined;
  return new Field<View>(
    (node) =>
      viewMaker(
        members.map(([key, member]) => {
          const own = nodeOf(node, key);
          const distance = kernel.cellOffsetOf(own) - kernel.cellOffsetOf(node);
          return { key, distance, read: member.bind(own) };
        }),
      ),
    // Most declared objects are absent from any one value, so they share a view.
    (parsed) => (parsed === undefined ? (absent ??= copyOf(undefined)) : copyOf(parsed)),
  );
}

/** A member of a view, whose cell lies `distance` bytes after the view's own. */
interface Getter {
  key: string;
  distance: number;
  read: (cell: number) => unknown;
}

/**
 * Compiles a class for one view. V8 learns types for each place in the source, so getters that all
 * came from one closure would be slow for every view. Only declared keys go into the code.
 */
function viewMaker(getters: readonly Getter[]): (cell: number) => View {
  const getter = (name: string, value: string): string =>
    `get ${name}() { if (this.$loan !== loans.count) throw overdue(); return ${value}; }`;
  const code = `
    const { SOURCE, UnreadCell, loans, overdue } = scope;
    ${getters.map((_, at) => `const read${at} = getters[${at}].read;`).join('')}
    class View {
      constructor(cell) { this.$cell = cell; this.$loan = loans.count; }
      ${getter('[SOURCE]', 'new UnreadCell(this.$cell)')}
      ${getters.map((it, at) => getter(JSON.stringify(it.key), `read${at}(this.$cell + ${it.distance})`)).join('')}
    }
    return (cell) => new View(cell);`;
  const scope = { SOURCE, UnreadCell, loans, overdue };
  return compileFunction(code, ['getters', 'scope'])(getters, scope);
}

// What follows is for the reader of records, not for extractors.

/** Counts the records that were lent, so that a view can tell when its own is gone. */
const loans = { count: 0 };

function overdue(): Error {
  return new TypeError('a record was kept after `read` returned: keep its values instead');
}

interface Plan<Value> {
  kernel: unknown;
  node: number;
  read: (cell: number) => Value;
}

const plans = new WeakMap<Field<unknown>, Plan<unknown>>();

/** A declaration is given to the kernel when a record first needs it. */
function planOf<Value>(declared: Field<Value>): Plan<Value> {
  let plan = plans.get(declared);
  if (plan?.kernel !== kernel) {
    try {
      const node = kernel.newPlan();
      plan = { kernel, node, read: declared.bind(node) };
    } catch (cause) {
      if (!(cause instanceof WebAssembly.RuntimeError)) throw cause;
      throw new TypeError('too many declarations: call `fields` once, not for each record', {
        cause,
      });
    }
    plans.set(declared, plan);
  }
  return plan as Plan<Value>;
}

function scanFor<Value>(declared: Field<Value>, start: number): Value {
  const { node, read } = planOf(declared);
  const cell = cells.nextCell();
  cells.scan(start, node);
  return read(cell);
}

class UnreadCell implements Unread {
  readonly #cell: number;
  readonly #loan = loans.count;

  constructor(cell: number) {
    this.#cell = cell;
  }

  get kind(): Kind {
    return cells.kindIn(this.#lentCell());
  }

  read<Value>(declared: Field<Value>): Value {
    if (this.kind === 'absent') return declared.from(undefined);
    return scanFor(declared, cells.startOf(this.#cell));
  }

  whole(): unknown {
    return cells.wholeIn(this.#lentCell());
  }

  #lentCell(): number {
    if (this.#loan !== loans.count) throw overdue();
    return this.#cell;
  }
}

/** A record that has been scanned for the fields of the format that it most likely has. */
export class ScannedRecord implements Unread {
  readonly start: number;
  /** The place after the record, or `TORN`. */
  readonly end: number;
  readonly #expected: Field<unknown>;
  readonly #plan: Plan<unknown>;
  readonly #cell = cells.nextCell();

  constructor(start: number, expected: Field<unknown>) {
    this.start = start;
    this.#expected = expected;
    this.#plan = planOf(expected);
    this.end = cells.scan(start, this.#plan.node);
  }

  get kind(): Kind {
    return cells.kindIn(this.#cell);
  }

  read<Value>(declared: Field<Value>): Value {
    if (declared === this.#expected) return this.#plan.read(this.#cell) as Value;
    return new UnreadCell(this.#cell).read(declared);
  }

  whole(): unknown {
    return cells.wholeIn(this.#cell);
  }

  /** Hands over the items of a list in turn, each with how many lines below the list it begins. */
  forEachItem(
    expected: () => Field<unknown>,
    take: (item: ScannedRecord, lines: number) => void,
  ): void {
    for (const cell of scanFor(ITEMS, this.start)) {
      const item = new ScannedRecord(cells.startOf(cell), expected());
      take(item, cells.linesBefore(cell));
      item.release();
    }
  }

  /**
   * The items of the list under `key`, which may be cut short by the end of the text. Each has the
   * place where it begins, so that the reader can drop the finished ones from its text.
   */
  itemsUnder(key: string): { start: number; value: Unread }[] {
    const declared = getOrCreate(itemsByKey, key, () => fields({ [key]: [PLACED] }));
    return [...(scanFor(declared, this.start)[key] ?? [])];
  }

  /** Ends the loan. */
  release(): void {
    loans.count = (loans.count + 1) & 0x3fffffff;
    cells.dropCellsFrom(this.#cell);
  }
}

const ITEMS = fields([single((cell) => cell, Number)]);
const PLACED = single(
  (cell) => ({ start: cells.startOf(cell), value: new UnreadCell(cell) as Unread }),
  (parsed) => ({ start: 0, value: unread.from(parsed) }),
);
const itemsByKey = new Map<string, Field<Read<Record<string, (typeof PLACED)[]>>>>();
