/** Reads a message that Python printed: `content='...' id='...' usage_metadata={...}`. */
import { parseJson, type JsonObject } from '../../json.js';

const OPENING = /^(?:\w+\()?content=['"[]/;
const STRING = String.raw`'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*"`;
/** String literals are tokens too, so that nothing quoted in one is taken for a field. */
const STRUCTURE = new RegExp(String.raw`${STRING}|[[\]{}()]|\b\w+=`, 'gs');
const NOT_JSON = new RegExp(String.raw`${STRING}|\b(?:None|True|False)\b`, 'gs');
const KEYWORDS: Readonly<Record<string, string>> = { None: 'null', True: 'true', False: 'false' };

export function isMessageRepr(text: string): boolean {
  return OPENING.test(text) && text.includes(' response_metadata=');
}

/** A field that is no plain literal is present, but undefined. Strings keep Python's escapes. */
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

function parseLiteral(text: string): unknown {
  const literal = text.trimEnd().replace(/,$/, '');
  return parseJson(
    literal.replace(NOT_JSON, (it) => KEYWORDS[it] ?? JSON.stringify(it.slice(1, -1))),
  );
}
