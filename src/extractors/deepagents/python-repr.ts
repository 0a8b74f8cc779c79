/**
 * Reads a message that Python printed, as `json.dumps(default=str)` does:
 *
 *     content='Done.' response_metadata={} id='m1' usage_metadata={'input_tokens': 9, 'output_tokens': 1}
 */
import type { JsonObject } from '../../json.js';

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
/** No rule reads these, and they are long. They stand as empty lists. */
const UNREAD = ['invalid_tool_calls', 'tool_call_chunks'];

/** The chunks of one reply repeat these fields, so the latest value of each is kept. */
const REPEATED = ['id', 'response_metadata'].map((name) => ({
  name,
  literal: '',
  value: undefined as unknown,
}));

/** A field that is no plain literal, such as `Decimal('1')`, is present but undefined. */
export function parseMessageRepr(text: string): JsonObject {
  const body = text.startsWith('content=') ? text : text.slice(text.indexOf('(') + 1, -1);
  const fields: Record<string, unknown> = {};
  for (let start = 0, equals = nextEquals(body, 0); equals < body.length;) {
    const name = body.slice(start, equals);
    const next = nextEquals(body, equals + 1);
    // The value ends at the space before the next field's name.
    const end = next < body.length ? body.lastIndexOf(' ', next) : next;
    if (end < equals) break;
    const literal = body.slice(equals + 1, body[end - 1] === ',' ? end - 1 : end);
    if (name !== '__proto__') fields[name] = parseField(name, literal);
    [start, equals] = [end + 1, next];
  }
  return fields;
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

function parseField(name: string, literal: string): unknown {
  if (literal === '[]' || UNREAD.includes(name)) return [];
  if (literal === '{}') return {};
  // A tool's result is long, and needs no parsing. A slice of an id would keep the whole text alive.
  const isText =
    name === 'content' && isQuote(literal.charCodeAt(0)) && literal.at(-1) === literal[0];
  if (isText) return literal.slice(1, -1);
  const last = REPEATED.find((it) => it.name === name);
  if (!last) return parseLiteral(literal);
  if (last.literal !== literal) Object.assign(last, { literal, value: parseLiteral(literal) });
  return last.value;
}

function parseLiteral(literal: string): unknown {
  const json = asJson(literal);
  try {
    return JSON.parse(json, json.includes('__proto__') ? withoutPrototype : undefined);
  } catch {
    return undefined;
  }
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

/** No rule reads a member of this name, and copying it would replace an object's prototype. */
function withoutPrototype(key: string, member: unknown): unknown {
  return key === '__proto__' ? undefined : member;
}
