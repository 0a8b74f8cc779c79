import { safeJson } from './escape.js';

/**
 * Indented JSON, but with each item of a top-level list on one line: a report of many runs stays
 * small, and `grep` and `diff` work on it run by run.
 */
export function* renderJson(document: object): Iterable<string> {
  let separator = '{';
  for (const [key, value] of Object.entries(document)) {
    if (value === undefined) continue;
    yield `${separator}\n  ${safeJson(key)}: `;
    separator = ',';
    if (Array.isArray(value) && value.length > 0) {
      for (const [index, item] of value.entries()) {
        yield `${index === 0 ? '[' : ','}\n    ${safeJson(item)}`;
      }
      yield '\n  ]';
    } else {
      yield safeJson(value, 2).replaceAll('\n', '\n  ');
    }
  }
  yield '\n}\n';
}
