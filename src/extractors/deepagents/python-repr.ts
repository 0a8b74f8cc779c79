/**
 * Reads a message that Python printed, as `json.dumps(default=str)` does:
 *
 *     content='Done.' response_metadata={} id='m1' usage_metadata={'input_tokens': 9, 'output_tokens': 1}
 */
import { parseJson, type JsonObject } from '../../json.js';

/**
 * The fields that a rule reads. The chunks of one reply repeat most of them, so each keeps its
 * latest literal and what that gave.
 */
const FIELDS = [
  'content',
  'additional_kwargs',
  'response_metadata',
  'name',
  'id',
  'tool_calls',
  'usage_metadata',
  'tool_call_chunks',
].map((name) => ({ name, literal: '', value: undefined as unknown }));

const STRING = /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy;
const [APOSTROPHE, QUOTE, BACKSLASH, CAPITAL_A] = [0x27, 0x22, 0x5c, 0x41];
/** By the code of their first letter. */
const CONSTANTS = new Map(
  Object.entries({ None: 'null', True: 'true', False: 'false' }).map(([python, json]) => [
    python.charCodeAt(0),
    { python, json: [...Buffer.from(json)] },
  ]),
);
const scratch = new Uint16Array(4096);
const scratchBytes = Buffer.from(scratch.buffer);

/** A field that is no plain literal, such as `Decimal('1')`, is present but undefined. */
export function parseMessageRepr(text: string): JsonObject {
  const body = text.startsWith('content=') ? text : text.slice(text.indexOf('(') + 1, -1);
  const message: Record<string, unknown> = {};
  for (let start = 0, equals = nextEquals(body, 0); equals < body.length;) {
    const name = body.slice(start, equals);
    const next = nextEquals(body, equals + 1);
    // The value ends at the space before the next field's name.
    const end = next < body.length ? body.lastIndexOf(' ', next) : next;
    if (end < equals) break;
    const field = FIELDS.find((it) => it.name === name);
    if (field) {
      const literal = body.slice(equals + 1, body[end - 1] === ',' ? end - 1 : end);
      if (literal !== field.literal) [field.literal, field.value] = [literal, parse(name, literal)];
      message[field.name] = field.value;
    }
    [start, equals] = [end + 1, next];
  }
  return message;
}

/** The next `=` outside any string or bracket, or the end of the text. */
function nextEquals(body: string, from: number): number {
  for (let at = from, depth = 0; at < body.length; at++) {
    const character = body[at];
    if (character === '=' && depth === 0) return at;
    if (character === '[' || character === '{' || character === '(') depth++;
    else if (character === ']' || character === '}' || character === ')') depth--;
    else if (character === "'" || character === '"') {
      STRING.lastIndex = at;
      if (!STRING.test(body)) break;
      at = STRING.lastIndex - 1;
    }
  }
  return body.length;
}

function parse(name: string, literal: string): unknown {
  // Of the chunks of tool calls, it only matters that the field is there.
  if (literal === '[]' || name === 'tool_call_chunks') return [];
  // A tool's result is long, and needs no parsing. A slice of an id would keep the whole text alive.
  const isText =
    name === 'content' && isQuote(literal.charCodeAt(0)) && literal.at(-1) === literal[0];
  return isText ? literal.slice(1, -1) : parseJson(asJson(literal));
}

/**
 * Rewrites a literal as JSON. Strings keep Python's escapes, since no rule reads their text.
 * A `replace` over the strings and constants would be shorter, but takes up to three times as long.
 */
function asJson(literal: string): string {
  // Each character may gain a backslash.
  const out = 2 * literal.length > scratch.length ? new Uint16Array(2 * literal.length) : scratch;
  let end = 0;
  for (let at = 0; at < literal.length; at++) {
    const code = literal.charCodeAt(at);
    const constant = code >= CAPITAL_A ? CONSTANTS.get(code) : undefined;
    if (isQuote(code)) {
      out[end++] = QUOTE;
      for (let isEscaped = false; ++at < literal.length;) {
        const inner = literal.charCodeAt(at);
        if (inner === code && !isEscaped) break;
        isEscaped = inner === BACKSLASH && !isEscaped;
        if (inner === QUOTE || inner === BACKSLASH) out[end++] = BACKSLASH;
        out[end++] = inner;
      }
      if (at < literal.length) out[end++] = QUOTE;
    } else if (constant && literal.startsWith(constant.python, at)) {
      for (const letter of constant.json) out[end++] = letter;
      at += constant.python.length - 1;
    } else out[end++] = code;
  }
  return (out === scratch ? scratchBytes : Buffer.from(out.buffer)).toString('utf16le', 0, 2 * end);
}

function isQuote(code: number): boolean {
  return code === APOSTROPHE || code === QUOTE;
}
