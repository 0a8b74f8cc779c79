/**
 * Reads a message that Python printed, as `json.dumps(default=str)` does:
 *
 *     content='Done.' response_metadata={} id='m1' usage_metadata={'input_tokens': 9, 'output_tokens': 1}
 */
import type { JsonObject } from '../../json.js';

const STRING = String.raw`'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"`;
/** Strings are tokens too, so that nothing quoted in one is taken for a bracket or a field. */
const STRUCTURE = new RegExp(String.raw`${STRING}|[[\]{}()]|\b\w+=`, 'gs');
const NOT_JSON = new RegExp(String.raw`${STRING}|\b(?:None|True|False)\b`, 'gs');
const CONSTANTS: Record<string, string> = { None: 'null', True: 'true', False: 'false' };

/** A field that is no plain literal, such as `Decimal('1')`, is present but undefined. */
export function parseMessageRepr(text: string): JsonObject {
  const body = text.startsWith('content=') ? text : text.slice(text.indexOf('(') + 1, -1);
  const names: RegExpExecArray[] = [];
  let depth = 0;
  for (const match of body.matchAll(STRUCTURE)) {
    const [token] = match;
    if ('[{('.includes(token)) depth++;
    else if (']})'.includes(token)) depth--;
    else if (depth === 0 && token.endsWith('=')) names.push(match);
  }
  return Object.fromEntries(
    names.map(({ 0: name, index }, nth) => [
      name.slice(0, -1),
      parseLiteral(body.slice(index + name.length, names[nth + 1]?.index)),
    ]),
  );
}

/** Strings keep Python's escapes, since no rule reads their text. */
function parseLiteral(literal: string): unknown {
  const json = literal
    .trimEnd()
    .replace(/,$/, '')
    .replace(NOT_JSON, (token) => CONSTANTS[token] ?? JSON.stringify(token.slice(1, -1)));
  try {
    // No rule reads a member of this name, and copying it would replace an object's prototype.
    return JSON.parse(json, (key, member: unknown) => (key === '__proto__' ? undefined : member));
  } catch {
    return undefined;
  }
}
