import { isUtf8 } from 'node:buffer';
import { parseJson } from '../json.js';

/** Undefined unless the bytes are JSON in valid UTF-8: a damaged id would count a call twice. */
export function parseBytes(bytes: Buffer, start = 0, end = bytes.length): unknown {
  const text = bytes.toString('utf8', start, end);
  if (text.includes('\uFFFD') && !isUtf8(bytes.subarray(start, end))) return undefined;
  return parseJson(text);
}

/** Parses UTF-8 that was read as Latin-1, which is the quick way to search and cut it. */
export function parseLatin1(text: string): unknown {
  return /[\x80-\xFF]/.test(text) ? parseBytes(Buffer.from(text, 'latin1')) : parseJson(text);
}
