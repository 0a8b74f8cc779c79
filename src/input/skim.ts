import { getOrCreate } from '../collections.js';
import { closingQuote, LineView } from './line-view.js';
import { needlesFor, type Needle } from './needle.js';
import { parseBytes, parseLatin1 } from './parse.js';
import { ShapeParser } from './shapes.js';
import { withoutUnreadStrings, type UnreadStrings } from './unread-strings.js';
import { CLOSE_BRACE, CLOSE_BRACKET } from './value-bounds.js';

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
  /** The strings to cut out of a line that no rule fits. */
  unread?: readonly UnreadStrings[];
  /** The default for its rules. */
  repetitive?: boolean;
}

export interface SkimRule {
  /** How the line starts. Neighbouring rules that share this pattern share the work of matching it. */
  opening?: RegExp;
  /** Matches from the opening to where the bulk begins. It sees 1,024 bytes or more, as Latin-1. */
  head: RegExp;
  /** Stands in for the bulk. Without it, the line holds nothing of use and is skipped whole. */
  filler?: string;
  /** The bulk ends at the last place where this stands. Without it, it ends with the line. */
  tail?: string;
  /** The bulk is the rest of the string that the head ends in, or there is no bulk at all. */
  bulk?: 'string' | 'none';
  /** The rule does not fit if any of these stands in the bulk. */
  unless?: readonly string[];
  /**
   * True if what the rule keeps has only a few shapes, which are then worth learning. A record is
   * then only lent, so the scanner must keep none of its objects.
   */
  repetitive?: boolean;
}

interface ReadyRule extends Omit<SkimRule, 'unless' | 'repetitive'> {
  needles: Needle[];
  parser: Pick<ShapeParser, 'parse'>;
}

export function pattern(...parts: string[]): RegExp {
  return new RegExp(parts.join(''));
}

export const SKIPPED = Symbol('skipped');

const CARRIAGE_RETURN = 0x0d;
const abridged = Buffer.allocUnsafeSlow(1024 * 1024);

export class Skimmer {
  readonly #rules: ReadyRule[];
  readonly #unread: Skim['unread'];

  constructor({ marks, rules, unread, repetitive: usual }: Skim) {
    const stickies = new Map<RegExp, RegExp>();
    const sticky = (it: RegExp): RegExp =>
      getOrCreate(stickies, it, () => new RegExp(it.source, 'y'));
    this.#unread = unread;
    this.#rules = rules.map(
      ({ opening, head, filler, tail, bulk, unless = [], repetitive = usual }) => ({
        opening: opening && sticky(opening),
        head: sticky(head),
        filler,
        tail,
        bulk,
        // Nothing can be glued into a string without ending it.
        needles: needlesFor(bulk ? unless : [...marks, ...unless]),
        parser: repetitive ? new ShapeParser() : { parse: parseBytes },
      }),
    );
  }

  /** The abridged record, or `SKIPPED`, or undefined if the line needs a full parse. */
  read(bytes: Buffer, start: number, end: number): unknown {
    if (bytes[end - 1] === CARRIAGE_RETURN) end--;
    if (bytes[end - 1] !== CLOSE_BRACE && bytes[end - 1] !== CLOSE_BRACKET) return undefined;
    const line = new LineView(bytes, start, end);
    let opening: RegExp | undefined;
    let opened = 0;
    for (const rule of this.#rules) {
      if (rule.opening !== opening) {
        opening = rule.opening;
        opened = opening ? endOfMatch(opening, line.head, 0) : 0;
      }
      const bulkStart = opened === -1 ? -1 : endOfMatch(rule.head, line.head, opened);
      if (bulkStart === -1) continue;
      if (rule.bulk === 'none') return rule.parser.parse(bytes, start, end);

      const bulkEnd = endOfBulk(rule, line, bulkStart);
      if (bulkEnd < bulkStart || holdsNeedle(rule, line.part(bulkStart, bulkEnd))) continue;
      if (rule.filler === undefined) return SKIPPED;
      const length = abridge(bytes, start, end, start + bulkStart, start + bulkEnd, rule.filler);
      return length === -1 ? undefined : rule.parser.parse(abridged, 0, length);
    }
    const shortened = this.#unread && withoutUnreadStrings(this.#unread, line);
    return shortened && parseLatin1(shortened);
  }
}

function endOfMatch(sticky: RegExp, text: string, start: number): number {
  sticky.lastIndex = start;
  return sticky.test(text) ? sticky.lastIndex : -1;
}

function endOfBulk({ bulk, tail }: ReadyRule, line: LineView, start: number): number {
  if (bulk === 'string') return closingQuote(line.textFrom(0), start);
  return tail === undefined ? line.length : line.lastPlaceOf(tail);
}

function holdsNeedle({ needles }: ReadyRule, bulk: string | Buffer): boolean {
  for (const needle of needles) if (needle.isIn(bulk)) return true;
  return false;
}

/** The line with a filler in place of its bulk, in `abridged`; -1 if it does not fit there. */
function abridge(
  bytes: Buffer,
  start: number,
  end: number,
  from: number,
  to: number,
  filler: string,
): number {
  if (from - start + filler.length + end - to > abridged.length) return -1;
  let length = bytes.copy(abridged, 0, start, from);
  for (let at = 0; at < filler.length; at++) abridged[length++] = filler.charCodeAt(at);
  return to === end ? length : length + bytes.copy(abridged, length, to, end);
}
