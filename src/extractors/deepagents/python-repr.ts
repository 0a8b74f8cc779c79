/** Reads a message that Python printed: `content='...' id='...' usage_metadata={...}`. */
import type { JsonObject } from '../../json.js';
import { LiteralReader, PYTHON_STRING } from './python-literal.js';

const OPENING = /^(?:\w+\()?content=['"[]/;
const NEXT_FIELD = /,? *(?:\w+=|$)/y;
/** String literals are tokens too, so that nothing quoted in one is taken for a field. */
const STRUCTURE = new RegExp(String.raw`${PYTHON_STRING}|[[\]{}()]|\b\w+=`, 'gs');

export function isMessageRepr(text: string): boolean {
  return OPENING.test(text) && text.includes(' response_metadata=');
}

/** A field that is no plain literal is present, but undefined. Strings keep Python's escapes. */
export function parseMessageRepr(text: string): JsonObject {
  const body = text.startsWith('content=') ? text : text.slice(text.indexOf('(') + 1, -1);
  const fields: Record<string, unknown> = {};
  const reader = new LiteralReader(body);
  for (let at = 0; at < body.length;) {
    const start = body.indexOf('=', at) + 1;
    if (start === 0) break;
    const name = body.slice(at, start - 1);
    const value = reader.readAt(start);
    NEXT_FIELD.lastIndex = reader.end;
    const isPlain = value !== undefined && NEXT_FIELD.test(body);
    if (name !== '__proto__') fields[name] = isPlain ? value : undefined;
    at = isPlain ? reader.end : nextField(body, start);
    while (body[at] === ',' || body[at] === ' ') at++;
  }
  return fields;
}

/** Passes over a value of any kind, such as `Decimal('1')`. */
function nextField(body: string, start: number): number {
  let depth = 0;
  STRUCTURE.lastIndex = start;
  for (let match; (match = STRUCTURE.exec(body));) {
    const [token] = match;
    if ('[{('.includes(token)) depth++;
    else if (']})'.includes(token)) depth--;
    else if (depth === 0 && token.endsWith('=')) return match.index;
  }
  return body.length;
}
