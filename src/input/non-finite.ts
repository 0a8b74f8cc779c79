import { closingQuote } from './line-view.js';
import { parseLatin1 } from './parse.js';

/** Parses JSON with Python's bare `NaN` and `Infinity`, as a number that is no count, cost or time. */
export function parseWithNonFinite(bytes: Buffer): unknown {
  const text = bytes.toString('latin1');
  const tokens = /"|NaN|-?Infinity/g;
  let mended = '';
  let from = 0;
  for (let match; (match = tokens.exec(text));) {
    if (match[0] === '"') {
      tokens.lastIndex = closingQuote(text, tokens.lastIndex) + 1 || text.length;
    } else {
      mended += `${text.slice(from, match.index)}1e999`;
      from = tokens.lastIndex;
    }
  }
  return from === 0 ? undefined : parseLatin1(mended + text.slice(from));
}
