import { isUtf8 } from 'node:buffer';
import { parseJson } from '../json.js';

/** Undefined unless the bytes are JSON in valid UTF-8: a damaged id would count a call twice. */
export function parseBytes(bytes: Buffer, start = 0, end = bytes.length): unknown {
  const text = bytes.toString('utf8', start, end);
  if (text.includes('\uFFFD') && !isUtf8(bytes.subarray(start, end))) return undefined;
  return parseJson(text);
}
