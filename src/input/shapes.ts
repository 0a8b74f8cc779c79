/**
 * A harness writes the same few skeletons of keys over and over. Matching a line against one that
 * was seen before, and reading only the values that vary, gives the same record as `JSON.parse` in
 * a third of the time. All text here is UTF-8 bytes seen as Latin-1.
 */
import { isObject } from '../json.js';
import { parseLatin1 } from './parse.js';

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;
const KEY_OR_VALUE = new RegExp(String.raw`${STRING}(\s*:)?|[\w.+-]+`, 'g');

/** What a value may be, and the function that reads its match. The last takes anything. */
const KINDS = {
  integer: { pattern: String.raw`(0|[1-9]\d{0,14})`, reader: 'integerOf' },
  plain: { pattern: String.raw`"([ !#-[\]-~]*)"`, reader: '' },
  any: { pattern: String.raw`(${STRING}|[\w.+-]+)`, reader: 'parseLatin1' },
};
type Kind = keyof typeof KINDS;

const IS_INTEGER = new RegExp(`^${KINDS.integer.pattern}$`);
const IS_PLAIN = new RegExp(`^${KINDS.plain.pattern}$`);
/** Words and zeros are taken for constants until they change. Ids, times and counts are not. */
const LIKELY_CONSTANT = /^(?:"[a-z_ -]*"|[a-z]+|0)$/i;

const MAX_LINE = 4096;
const MAX_SHAPES = 8;
/** Learning costs as much as a hundred parses, so it is done rarely, and ever more rarely. */
const MISSES_BEFORE_LEARNING = 32;

interface Slot {
  /** Undefined for a constant. */
  kind: Kind | undefined;
  sample: string;
}

interface Shape {
  /** The line, with each value replaced by its number between NULs, which JSON never has. */
  skeleton: string;
  slots: readonly Slot[];
  pattern: RegExp;
  /** Undefined if a value is not valid JSON. */
  build(match: RegExpExecArray): unknown;
}

/** Parses lines that look alike. A string in a record is a view of its line: see `detached`. */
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
      const match = shape.pattern.exec(text);
      if (!match) continue;
      shapes[index] = shapes[0] as Shape;
      shapes[0] = shape;
      return shape.build(match);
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
    const at = this.#shapes.findIndex((shape) => shape.skeleton === skeleton);
    const known = this.#shapes[at]?.slots;
    this.#shapes.splice(known ? at : MAX_SHAPES - 1, 1);
    this.#shapes.unshift(
      compile(
        skeleton,
        values.map((value, index) => slotFor(value, known?.[index])),
      ),
    );
  }
}

/** A slot that takes this value, and all that the earlier slot took. */
function slotFor(sample: string, earlier: Slot | undefined): Slot {
  const kind = kindOf(sample);
  if (!earlier) return { sample, kind: LIKELY_CONSTANT.test(sample) ? undefined : kind };
  if (sample === earlier.sample) return earlier;
  return { sample, kind: (earlier.kind ?? kindOf(earlier.sample)) === kind ? kind : 'any' };
}

function kindOf(value: string): Kind {
  return IS_INTEGER.test(value) ? 'integer' : IS_PLAIN.test(value) ? 'plain' : 'any';
}

function compile(skeleton: string, slots: readonly Slot[]): Shape {
  const pieces = skeleton.split('\0').map((piece, index) => {
    const slot = index % 2 === 1 ? slots[Number(piece)] : undefined;
    return slot?.kind ? KINDS[slot.kind].pattern : literally(slot?.sample ?? piece);
  });
  const pattern = new RegExp(`^${pieces.join('')}$`);
  return { skeleton, slots, pattern, build: builderFor(skeleton, slots) };
}

/**
 * An object literal is several times quicker than any way of setting members by name. The only
 * text of a trace that gets into its code is keys and constants, both written as JSON.
 */
function builderFor(skeleton: string, slots: readonly Slot[]): Shape['build'] {
  let groups = 0;
  const statements = slots.map(({ kind, sample }, index) => {
    const value = kind
      ? `${KINDS[kind].reader}(match[${++groups}])`
      : JSON.stringify(JSON.parse(sample));
    return `const v${index} = ${value};${kind === 'any' ? ` if (v${index} === undefined) return;` : ''}`;
  });
  const literal = (node: unknown): string => {
    if (Array.isArray(node)) return `[${node.map(literal).join()}]`;
    if (!isObject(node)) return `v${node}`;
    const members = Object.entries(node).map(([key, it]) => `${keyCode(key)}:${literal(it)}`);
    return `{${members.join()}}`;
  };
  const record = literal(parseLatin1(skeleton.replaceAll('\0', '')));
  const code = `return (match) => { ${statements.join(' ')} return ${record}; }`;
  return new Function('integerOf', 'parseLatin1', code)(integerOf, parseLatin1);
}

/** Written plainly in a literal, `__proto__` would set the prototype. */
function keyCode(key: string): string {
  return key === '__proto__' ? '["__proto__"]' : JSON.stringify(key);
}

/** `Number` would hash the text first. */
function integerOf(digits: string): number {
  let value = 0;
  for (let at = 0; at < digits.length; at++) value = value * 10 + digits.charCodeAt(at) - 0x30;
  return value;
}

function literally(text: string): string {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
}
