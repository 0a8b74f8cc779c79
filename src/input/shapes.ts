/**
 * A harness writes the same few skeletons of keys over and over. Matching a line against one that
 * was seen before, and filling in only the values that vary, takes a third of the time of
 * `JSON.parse` and gives the same record. All text here is UTF-8 bytes seen as Latin-1.
 */
import { parseLatin1 } from './parse.js';

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const KEY_OR_VALUE = new RegExp(String.raw`${STRING}(\s*:)?|[\w.+-]+`, 'g');

/** What a value may be, from the quickest to match to the most general. */
const PATTERNS = {
  integer: String.raw`(0|[1-9]\d{0,14})`,
  plain: String.raw`"([ !#-[\]-~]*)"`,
  any: String.raw`(${STRING}|[\w.+-]+)`,
};
type Kind = keyof typeof PATTERNS | 'constant';

const IS_INTEGER = new RegExp(`^${PATTERNS.integer}$`);
const IS_PLAIN = new RegExp(`^${PATTERNS.plain}$`);
/** Ids, times, paths and counts. Other values are taken for constant until they change. */
const LIKELY_TO_VARY = /[1-9/]/;

const MAX_LINE = 4096;
const MAX_SHAPES = 8;
/** Learning costs as much as a hundred parses, so it is done rarely, and ever more rarely. */
const MISSES_BEFORE_LEARNING = 32;

interface Slot {
  kind: Kind;
  sample: string;
  /** The text that the holder's current value was made from. */
  source: string | undefined;
  holder: Record<string, unknown>;
  key: string;
}

/** Parses lines that look alike. The record that it returns is reused for the next such line. */
export class ShapeParser {
  /** The last one to match comes first. */
  readonly #shapes: Shape[] = [];
  #misses = 0;
  #patience = MISSES_BEFORE_LEARNING;

  parse(text: string): unknown {
    if (text.length > MAX_LINE) return parseLatin1(text);
    const shapes = this.#shapes;
    for (let index = 0; index < shapes.length; index++) {
      const shape = shapes[index] as Shape;
      if (!shape.fill(text)) continue;
      if (index > 0) [shapes[index], shapes[0]] = [shapes[0] as Shape, shape];
      return shape.record;
    }
    const value = parseLatin1(text);
    if (value !== undefined && ++this.#misses >= this.#patience) this.#learn(text);
    return value;
  }

  #learn(text: string): void {
    this.#misses = 0;
    this.#patience = Math.ceil(this.#patience * 1.1);
    const values: string[] = [];
    const skeleton = text.replace(KEY_OR_VALUE, (token, colon) =>
      colon ? token : `\0${values.push(token) - 1}\0`,
    );
    const known = this.#shapes.find((shape) => shape.skeleton === skeleton);
    if (known) return known.admit(values);
    this.#shapes.splice(MAX_SHAPES - 1);
    this.#shapes.unshift(new Shape(skeleton, values));
  }
}

class Shape {
  /** The line, with each value replaced by its number between NULs, which JSON never has. */
  readonly skeleton: string;
  readonly record: unknown;
  readonly #slots: Slot[];
  #varying: Slot[] = [];
  #pattern = /(?!)/;

  constructor(skeleton: string, values: readonly string[]) {
    this.skeleton = skeleton;
    this.record = parseLatin1(skeleton.replaceAll('\0', ''));
    this.#slots = values.map((sample) => {
      const kind = LIKELY_TO_VARY.test(sample) ? kindOf(sample) : 'constant';
      // A value whose key comes again later keeps this holder, which nobody reads.
      return { kind, sample, source: undefined, holder: {}, key: '' };
    });
    this.#placeSlots(this.record as Slot['holder']);
    this.#compile();
  }

  /** Widens the pattern, so that a line with these values matches too. */
  admit(values: readonly string[]): void {
    this.#slots.forEach((slot, index) => {
      const value = values[index] ?? '';
      if (value === slot.sample || slot.kind === kindOf(value)) return;
      const isAlike = slot.kind === 'constant' && kindOf(slot.sample) === kindOf(value);
      slot.kind = isAlike ? kindOf(value) : 'any';
      slot.source = undefined;
    });
    this.#compile();
  }

  fill(text: string): boolean {
    const match = this.#pattern.exec(text);
    if (!match) return false;
    const slots = this.#varying;
    for (let index = 0; index < slots.length; index++) {
      const slot = slots[index] as Slot;
      const source = match[index + 1] as string;
      if (source === slot.source) continue;
      const value = valueOf(slot.kind, source);
      if (value === undefined) return false;
      slot.holder[slot.key] = value;
      slot.source = source;
    }
    return true;
  }

  #placeSlots(holder: Slot['holder']): void {
    for (const [key, member] of Object.entries(holder)) {
      const slot = typeof member === 'number' ? this.#slots[member] : undefined;
      if (slot) holder[key] = parseLatin1(Object.assign(slot, { holder, key }).sample);
      else this.#placeSlots(member as Slot['holder']);
    }
  }

  #compile(): void {
    const pieces = this.skeleton.split('\0').map((piece, index) => {
      const slot = index % 2 === 1 ? this.#slots[Number(piece)] : undefined;
      return slot && slot.kind !== 'constant'
        ? PATTERNS[slot.kind]
        : literally(slot?.sample ?? piece);
    });
    this.#pattern = new RegExp(`^${pieces.join('')}$`);
    this.#varying = this.#slots.filter(({ kind }) => kind !== 'constant');
  }
}

function kindOf(value: string): Kind {
  return IS_INTEGER.test(value) ? 'integer' : IS_PLAIN.test(value) ? 'plain' : 'any';
}

function valueOf(kind: Kind, source: string): unknown {
  if (kind === 'integer') return Number(source);
  // A match is a view of its line. Copied, an id that is kept does not keep the whole line alive.
  return kind === 'plain' ? ` ${source}`.slice(1) : parseLatin1(source);
}

function literally(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
}
