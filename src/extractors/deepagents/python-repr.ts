/**
 * Reads a message that Python printed, as `json.dumps(default=str)` does:
 *
 *     content='Done.' response_metadata={} id='m1' usage_metadata={'input_tokens': 9, 'output_tokens': 1}
 */
import type { JsonObject } from '../../json.js';

const STRING = /'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"/sy;
const NOT_JSON = new RegExp(`${STRING.source}|None|True|False`, 'gs');
const NEEDS_CARE = /["\\]|None|True|False/;
const CONSTANTS: Record<string, string> = { None: 'null', True: 'true', False: 'false' };
/** No rule reads these, and they are long. They stand as empty lists. */
const UNREAD = ['invalid_tool_calls', 'tool_call_chunks'];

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
    if (name !== '__proto__') fields[name] = UNREAD.includes(name) ? [] : parseLiteral(literal);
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

/** Rewrites a literal as JSON. Strings keep Python's escapes, since no rule reads their text. */
function parseLiteral(literal: string): unknown {
  if (literal === '[]') return [];
  if (literal === '{}') return {};
  const json = NEEDS_CARE.test(literal)
    ? literal.replace(NOT_JSON, (token) => CONSTANTS[token] ?? JSON.stringify(token.slice(1, -1)))
    : literal.replaceAll("'", '"');
  try {
    return JSON.parse(json, json.includes('__proto__') ? withoutPrototype : undefined);
  } catch {
    return undefined;
  }
}

/** No rule reads a member of this name, and copying it would replace an object's prototype. */
function withoutPrototype(key: string, member: unknown): unknown {
  return key === '__proto__' ? undefined : member;
}
