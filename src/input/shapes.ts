/**
 * A harness writes the same few skeletons of keys over and over, and most values stay the same too.
 * Comparing a line with the last one of its shape, and reading only the values that differ, gives
 * the same record as `JSON.parse` in a fraction of the time.
 */
import { JsonBytes } from './json-bytes.js';
import { parseBytes, parseLatin1 } from './parse.js';

const MAX_LINE_BYTES = 4096;
const MAX_SHAPES = 8;
/** Learning costs as much as a dozen parses, and a small file would not repay it. */
const MISSES_BEFORE_LEARNING = 32;
const KEY_OR_VALUE = /"(?:[^"\\]|\\.)*"(\s*:)?|[\w.+-]+/g;

/** From `compare` to `update`, for each value that differs: its slot's index, and its new end. */
const changes = new Int32Array(MAX_LINE_BYTES);

/** A value's place in the line and in the record. */
interface Slot {
  start: number;
  end: number;
  holder: Record<string, unknown>;
  key: string;
}

/** Parses objects that look alike. Each is only lent: the next line of its shape overwrites it. */
export class ShapeParser {
  /** The last one to match comes first. */
  readonly #shapes: Shape[] = [];
  #source = new JsonBytes(Buffer.alloc(0));
  #misses = 0;

  /** Undefined if the bytes are not JSON. */
  parse(bytes: Buffer, start: number, end: number): unknown {
    if (end - start > MAX_LINE_BYTES) return parseBytes(bytes, start, end);
    if (bytes !== this.#source.bytes) this.#source = new JsonBytes(bytes);
    const shapes = this.#shapes;
    for (let index = 0; index < shapes.length; index++) {
      const shape = shapes[index] as Shape;
      const changed = shape.compare(this.#source, start, end);
      if (changed === -1) continue;
      shapes[index] = shapes[0] as Shape;
      shapes[0] = shape;
      if (shape.update(this.#source, start, end, changed)) return shape.record;
      shapes.shift();
      return undefined;
    }
    const record = parseBytes(bytes, start, end);
    if (record !== undefined && ++this.#misses % MISSES_BEFORE_LEARNING === 0) {
      shapes.splice(MAX_SHAPES - 1);
      shapes.unshift(new Shape(record, bytes.subarray(start, end)));
    }
    return record;
  }
}

/** The last line of one shape, and its record. */
class Shape {
  readonly record: unknown;
  readonly #line = new JsonBytes(Buffer.alloc(MAX_LINE_BYTES));
  readonly #slots: Slot[];
  #length = 0;

  constructor(record: unknown, line: Buffer) {
    this.record = record;
    this.#length = line.copy(this.#line.bytes);
    this.#slots = slotsOf(record, line.toString('latin1'));
  }

  /** Lists the values that differ in `changes`, and returns its length; -1 if anything else does. */
  compare(source: JsonBytes, start: number, end: number): number {
    const slots = this.#slots;
    const length = this.#length;
    let changed = 0;
    // From a place in the old line to the same place in the new one.
    let shift = start;
    for (let at = 0, index = 0; ; index++) {
      at = this.#line.firstDifference(source, shift, at, Math.min(length, end - shift));
      if (at === length) return at + shift === end ? changed : -1;

      while (index < slots.length && (slots[index] as Slot).end < at) index++;
      if (index === slots.length) return -1;
      const slot = slots[index] as Slot;
      const valueEnd = slot.start > at ? -1 : source.endOfScalar(slot.start + shift, end);
      if (valueEnd === -1) return -1;
      changes[changed++] = index;
      changes[changed++] = valueEnd - start;
      at = slot.end;
      shift = valueEnd - at;
    }
  }

  /** Takes on the line that was just compared. False, and of no more use, if a value is invalid. */
  update(source: JsonBytes, start: number, end: number, changed: number): boolean {
    const slots = this.#slots;
    for (let index = 0, next = 0, shift = 0; index < slots.length; index++) {
      const slot = slots[index] as Slot;
      slot.start += shift;
      if (next < changed && changes[next] === index) {
        const valueEnd = changes[next + 1] as number;
        const value = source.scalar(start + slot.start, start + valueEnd);
        if (value === undefined) return false;
        slot.holder[slot.key] = value;
        shift = valueEnd - slot.end;
        next += 2;
      }
      slot.end += shift;
    }
    this.#length = source.bytes.copy(this.#line.bytes, 0, start, end);
    return true;
  }
}

/** Numbers the values of a line, and parses that to learn where each one lies in the record. */
function slotsOf(record: unknown, text: string): Slot[] {
  const slots: Slot[] = [];
  const numbered = text.replace(KEY_OR_VALUE, (token, colon, start: number) => {
    if (colon) return token;
    // A value whose key comes again keeps this holder, and so goes nowhere.
    return String(slots.push({ start, end: start + token.length, holder: {}, key: '' }) - 1);
  });
  const place = (numbers: object, holder: Slot['holder']): void => {
    for (const [key, inner] of Object.entries(numbers)) {
      if (typeof inner === 'number') Object.assign(slots[inner] as Slot, { holder, key });
      else place(inner, holder[key] as Slot['holder']);
    }
  };
  place(parseLatin1(numbered) as object, record as Slot['holder']);
  return slots;
}
