import { needlesFor, type Needle } from './needle.js';
import { parseLatin1 } from './parse.js';
import { ShapeParser } from './shapes.js';
import { CLOSE_BRACE } from './value-bounds.js';

/**
 * Most bytes of a trace are prompts and tool output that no rule reads. A format lists the line
 * shapes in which such bulk can be cut out before parsing. Its scanner gets the same record with
 * fewer members, so no rule is written twice, and any line of another shape is parsed in full.
 */
export interface Skim {
  /** No rule fits if one of these stands in the bulk. They must reveal a line glued onto it. */
  marks: readonly string[];
  /** The first that fits is used. */
  rules: readonly SkimRule[];
  /** Cuts the bulk out of a line that no rule fits, and that it sees as Latin-1. */
  shorten?(line: string): string;
  /** True if the scanner keeps no object or array of a record, so that records can be reused. */
  reusesRecords?: boolean;
}

export interface SkimRule {
  /** Matches from the start of the line to where the bulk begins. It sees 512 bytes as Latin-1. */
  head: RegExp;
  /** Stands in for the bulk. Without it, the line holds nothing of use and is skipped whole. */
  filler?: string;
  /** The bulk ends at the last place where this stands. Without it, it ends with the line. */
  tail?: string;
  /** The rule does not fit if any of these stands in the bulk. */
  unless?: readonly string[];
  /** The line has no bulk. The rule only tells the parser that such lines look alike. */
  whole?: boolean;
}

interface ReadyRule {
  head: RegExp;
  filler: string | undefined;
  tail: Buffer | undefined;
  needles: Needle[];
  whole: boolean;
  shapes: ShapeParser | undefined;
}

export const SKIPPED = Symbol('skipped');

const HEAD_BYTES = 512;
const CARRIAGE_RETURN = 0x0d;

export class Skimmer {
  readonly #rules: ReadyRule[];
  readonly #shorten: Skim['shorten'];

  constructor({ marks, rules, shorten, reusesRecords }: Skim) {
    const shared = needlesFor(marks);
    this.#shorten = shorten;
    this.#rules = rules.map(({ head, filler, tail, unless = [], whole = false }) => ({
      head: new RegExp(head.source, 'y'),
      filler,
      tail: tail === undefined ? undefined : Buffer.from(tail),
      needles: [...shared, ...needlesFor(unless)],
      whole,
      shapes: reusesRecords ? new ShapeParser() : undefined,
    }));
  }

  /** The abridged record, or `SKIPPED`, or undefined if the line needs a full parse. */
  read(bytes: Buffer, start: number, end: number): unknown {
    if (bytes[end - 1] === CARRIAGE_RETURN) end--;
    if (bytes[end - 1] !== CLOSE_BRACE) return undefined;
    const opening = bytes.toString('latin1', start, Math.min(end, start + HEAD_BYTES));
    for (const rule of this.#rules) {
      rule.head.lastIndex = 0;
      if (!rule.head.test(opening)) continue;
      if (rule.whole) return parse(rule, bytes.toString('latin1', start, end));

      const bulkStart = start + rule.head.lastIndex;
      const bulkEnd = rule.tail ? bytes.lastIndexOf(rule.tail, end - 1) : end;
      if (bulkEnd < bulkStart || holdsNeedle(rule, bytes, bulkStart, bulkEnd)) continue;
      if (rule.filler === undefined) return SKIPPED;
      const tail = rule.tail ? bytes.toString('latin1', bulkEnd, end) : '';
      return parse(rule, opening.slice(0, bulkStart - start) + rule.filler + tail);
    }
    return this.#shorten && parseLatin1(this.#shorten(bytes.toString('latin1', start, end)));
  }
}

function holdsNeedle({ needles }: ReadyRule, bytes: Buffer, start: number, end: number): boolean {
  const bulk = bytes.subarray(start, end);
  for (const needle of needles) if (needle.isIn(bulk)) return true;
  return false;
}

function parse({ shapes }: ReadyRule, text: string): unknown {
  return shapes ? shapes.parse(text) : parseLatin1(text);
}
