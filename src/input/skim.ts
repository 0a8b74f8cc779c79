import { parseJson } from '../json.js';
import { parseBytes } from './parse.js';
import { CLOSE_BRACE } from './value-bounds.js';

/**
 * Most bytes of a trace are prompts and tool output that no rule reads. A format lists the line
 * shapes in which such bulk can be cut out before parsing. Its scanner gets the same record with
 * fewer members, so no rule is written twice, and any line of another shape is parsed in full.
 */
export interface Skim {
  /** Text found once in each record, near its start. A second one shows lines glued together. */
  marks: readonly string[];
  rules: readonly SkimRule[];
  /** Cuts the bulk out of a line that no rule fits, and that it sees as Latin-1. */
  shorten?(line: string): string;
}

export interface SkimRule {
  /** Matches from the start of the line to where the bulk begins. It sees 512 bytes as Latin-1. */
  head: RegExp;
  /** Stands in for the bulk. Without it, the line holds nothing of use and is skipped whole. */
  filler?: string;
  /** The bulk ends at the last place where this stands. Without it, it ends with the line. */
  tail?: string;
  /** The line is parsed in full if any of these stands in the bulk. */
  unless?: readonly string[];
}

export const SKIPPED = Symbol('skipped');

const HEAD_BYTES = 512;
const CARRIAGE_RETURN = 0x0d;

export class Skimmer {
  readonly #skim: Skim;

  constructor(skim: Skim) {
    this.#skim = skim;
  }

  /** The abridged record, or `SKIPPED`, or undefined if the line needs a full parse. */
  read(bytes: Buffer, start: number, end: number): unknown {
    if (bytes[end - 1] === CARRIAGE_RETURN) end--;
    if (bytes[end - 1] !== CLOSE_BRACE) return undefined;
    const opening = bytes.toString('latin1', start, Math.min(end, start + HEAD_BYTES));
    for (const rule of this.#skim.rules) {
      const match = rule.head.exec(opening);
      if (match?.index === 0)
        return this.#abridge(rule, bytes.subarray(start, end), match[0].length);
    }
    const short = this.#skim.shorten?.(bytes.toString('latin1', start, end));
    return short === undefined ? undefined : parseBytes(Buffer.from(short, 'latin1'));
  }

  #abridge(rule: SkimRule, line: Buffer, bulkStart: number): unknown {
    const bulkEnd = rule.tail === undefined ? line.length : line.lastIndexOf(rule.tail);
    if (bulkEnd < bulkStart) return undefined;
    const bulk = line.subarray(bulkStart, bulkEnd);
    const isInBulk = (text: string): boolean => bulk.includes(text);
    if (this.#skim.marks.some(isInBulk) || rule.unless?.some(isInBulk)) return undefined;
    if (rule.filler === undefined) return SKIPPED;
    const text = line.toString('utf8', 0, bulkStart) + rule.filler + line.toString('utf8', bulkEnd);
    return text.includes('\uFFFD') ? undefined : parseJson(text);
  }
}
