/** Seeded declarations and JSON texts, for comparing the scanner with `JSON.parse`. */
import * as f from '../../src/input/fields.js';

export type Random = (below: number) => number;

export function seeded(seed: number): Random {
  let state = Math.imul(seed, 0x9e3779b1) | 1;
  return (below) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) % below;
  };
}

const pick = <Item>(random: Random, items: readonly Item[]) => items[random(items.length)];
const some = <Item>(random: Random, most: number, make: () => Item) =>
  Array.from({ length: random(most + 1) }, make);

/** Some have the same length, first and last byte, and so the same bucket in the kernel. */
const KEYS = [
  'a',
  'b',
  'id',
  'a/b',
  'abc',
  'axc',
  'toString',
  `k${'x'.repeat(20)}1x`,
  `k${'x'.repeat(20)}2x`,
];
const UNDECLARED_KEYS = ['', 'é', 'ab', 'a"', 'a\\', '__proto__', 'k'.repeat(200)];

/** A declaration, and what it must read from a parsed value. The second owes nothing to the product. */
export interface Declared {
  shape: f.Shape;
  expected(parsed: any): unknown;
  /** Copies what was read out of its lent views. */
  copy(read: any): unknown;
}

const string = (it: unknown) => (typeof it === 'string' && it ? it : undefined);
const isObject = (it: unknown) => typeof it === 'object' && it !== null && !Array.isArray(it);
const kindOf = (it: unknown) =>
  it === undefined ? 'absent' : it === null ? 'null' : Array.isArray(it) ? 'list' : typeof it;
const single = (shape: f.Shape, expected: Declared['expected']): Declared => ({
  shape,
  expected,
  copy: (it) => it,
});

const SINGLES = [
  single(f.word, string),
  single(f.text, string),
  ...[1, 3, 17].map((size) => single(f.prefix(size), (it) => string(it)?.slice(0, size))),
  ...[1, 3, 17].map((size) =>
    single(f.short(size), (it) => ((string(it)?.length ?? Infinity) <= size ? it : undefined)),
  ),
  ...['a', 'xxb', `${'x'.repeat(20)}a`].map((marker) =>
    single(f.containing(marker), (it) => (string(it)?.includes(marker) ? it : undefined)),
  ),
  single(f.length, (it) => string(it)?.length),
  single(f.count, (it) => (it == null ? null : Number.isSafeInteger(it) && it >= 0 ? it : NaN)),
  single(f.number, (it) => (Number.isFinite(it) ? it : undefined)),
  single(f.flag, (it) => (it === true || it === false ? it : undefined)),
  single(f.time, (it) =>
    string(it) && !Number.isNaN(Date.parse(it)) ? Date.parse(it) : undefined,
  ),
  single(f.scalar, (it) => (string(it) || Number.isFinite(it) || it === !!it ? it : undefined)),
  single(f.nanoTime, (it) => {
    const digits = typeof it === 'number' ? `${Math.round(it)}` : string(it);
    if (!/^\d{7,21}$/.test(digits ?? '')) return undefined;
    const all = BigInt(digits!);
    const [milliseconds, nanoseconds] = [all / 1_000_000n, all % 1_000_000n].map(Number);
    return milliseconds > 0 ? { milliseconds, nanoseconds } : undefined;
  }),
  single(f.wrapped(f.word), (it) => string(isObject(it) && Object.values(it).find(string))),
  single(f.present, (it) => it != null),
  single(f.kind, kindOf),
  single(f.whole, (it) => it),
];

export function declaration(random: Random, depth = 3): Declared {
  const form = depth === 0 ? 0 : random(depth === 3 ? 5 : 9) + (depth === 3 ? 4 : 0);
  if (form < 2) return pick(random, SINGLES);
  if (form < 5) {
    const { shape, expected, copy } = declaration(random, depth - 1);
    if (form === 2) {
      return {
        shape: [shape],
        expected: (it) => (Array.isArray(it) ? it.map(expected) : []),
        copy: (items) => items.map(copy),
      };
    }
    if (form === 3) {
      const declared = f.fields(shape);
      return { shape: f.unread, expected, copy: (it) => copy(it.read(declared)) };
    }
    const mapped = (all: [string, unknown][], map: typeof copy) =>
      Object.fromEntries(all.map(([key, it]) => [`.${key}`, map(it)]));
    return {
      shape: f.entries(shape),
      expected: (it) => mapped(isObject(it) ? Object.entries(it) : [], expected),
      copy: (members) => mapped([...members], copy),
    };
  }
  const members = [...new Set(some(random, 6, () => pick(random, KEYS)))].map(
    (key) => [key, declaration(random, depth - 1)] as const,
  );
  const shapes = Object.fromEntries(members.map(([key, { shape }]) => [key, shape]));
  if (form === 6 && depth < 3) {
    const valueOf = (it: any, key: string) =>
      (Array.isArray(it) ? it : []).findLast((pair) => pair?.a === key && pair.b !== undefined)?.b;
    return {
      shape: f.pairs('a', 'b', shapes),
      expected: (it) => members.map(([key, member]) => member.expected(valueOf(it, key))),
      copy: (view) => members.map(([key, member]) => member.copy(view[key])),
    };
  }
  const isEither = form === 5;
  const partOf = (it: any, key: string) =>
    isEither ? it : isObject(it) && Object.hasOwn(it, key) ? it[key] : undefined;
  return {
    shape: isEither ? f.either(shapes) : shapes,
    expected: (it) => [
      kindOf(it),
      members.map(([key, member]) => member.expected(partOf(it, key))),
    ],
    copy: (view) => [f.kindOf(view), members.map(([key, member]) => member.copy(view[key]))],
  };
}

const NUMBERS = `0 -0 7 -7 999999999 1000000000 4294967297 9007199254740991 9007199254740993
  1799077514021 0.1 0.000123456789 123456.78901234 1234567.89012345 1.0 0.25 -1.5e3 1E+2 12e-1 1e999`.split(
  /\s+/,
);
const PIECES = [
  'a',
  'b',
  ' ',
  '"',
  '\\',
  '\\\\"',
  '/',
  '\n',
  '\0',
  'é',
  '设',
  '😀',
  '\ud800',
  '\x7f',
  '{"a":',
  'NaN',
];
const two = (random: Random, below: number) => String(random(below)).padStart(2, '0');

function textOf(random: Random): string {
  const form = random(8);
  if (form === 0) {
    const date = `${pick(random, ['0099', '1969', '2000', '2024', '2027', '2100'])}-${two(random, 14)}-${two(random, 33)}`;
    const clock = `${two(random, 26)}:${two(random, 62)}:${two(random, 62)}`;
    return `${date}T${clock}${pick(random, ['.007Z', '.999Z', '.123456Z', 'Z', '+02:00', '.12xZ'])}`;
  }
  // These differ only in the middle, so they fall in one slot of the kernel's word cache.
  if (form === 1) return `same-start-${random(3)}-same-end`;
  if (form === 2) return some(random, 21, () => random(10)).join('');
  // Runs of every length put each piece at every place in a vector.
  return some(random, 5, () => 'x'.repeat(random(3) ? 0 : random(70)) + pick(random, PIECES)).join(
    '',
  );
}

function spell(random: Random, text: string): string {
  if (random(4)) return JSON.stringify(text);
  const escape = (unit: string) => {
    if (unit === '/') return '\\/';
    const hex = unit.charCodeAt(0).toString(16).padStart(4, '0');
    return random(3)
      ? JSON.stringify(unit).slice(1, -1)
      : `\\u${random(2) ? hex : hex.toUpperCase()}`;
  };
  return `"${text.split('').map(escape).join('')}"`;
}

/** One object, with repeated keys, any spelling of its strings, and any of these `spaces`. */
export function jsonText(random: Random, spaces: readonly string[], depth = 4): string {
  const spaced = (it: string) =>
    random(4) ? it : pick(random, spaces) + it + pick(random, spaces);
  const inner = () => spaced(jsonText(random, spaces, depth - 1));
  const key = () => spaced(spell(random, pick(random, random(5) ? KEYS : UNDECLARED_KEYS)));
  const form = depth === 4 ? 6 : random(depth === 0 ? 4 : 7);
  if (form === 0) return pick(random, ['null', 'true', 'false']);
  if (form === 1) return pick(random, NUMBERS);
  if (form < 4) return spell(random, textOf(random));
  const pair = () => {
    const members = [
      `"a":${key()}`,
      `"b":${inner()}`,
      ...some(random, 1, () => `${key()}:${inner()}`),
    ];
    return `{${(random(2) ? members : members.reverse()).join()}}`;
  };
  if (form === 4) return `[${spaced(some(random, 4, random(2) ? inner : pair).join())}]`;
  return `{${spaced(some(random, 6, () => `${key()}:${inner()}`).join())}}`;
}

const STRAY_BYTES = Buffer.from('"\\{}[],: \t\0\x1f-.0e+tnu/\x80\xff', 'latin1');

/** Cuts, drops, adds, repeats or zeroes some bytes, but keeps the opening brace and adds no newline. */
export function mutated(random: Random, bytes: Buffer): Buffer {
  const at = 1 + random(bytes.length - 1);
  const [head, stray] = [bytes.subarray(0, at), Buffer.of(pick(random, [...STRAY_BYTES]))];
  const parts = [
    [head],
    [head, bytes.subarray(at + 1)],
    [head, bytes.subarray(at + random(40))],
    [head, stray, bytes.subarray(at)],
    [head, stray, bytes.subarray(at + 1)],
    [head, Buffer.alloc(16), bytes.subarray(at + 16)],
    [head, bytes],
  ];
  return Buffer.concat(pick(random, parts));
}
