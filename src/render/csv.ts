/** RFC 4180 CSV, and the columns that the commands share. An unknown is an empty cell. */
import type { Figures } from '../accounting/model-usage-schema.js';
import type { Basis } from '../analysis/basis.js';
import { boundsOf, gapsOn, readingOf, valuesOf, type Field } from '../analysis/figure.js';
import { printable } from './escape.js';
import { caveatsOf } from './source-words.js';

type Value = string | number | readonly string[] | null | undefined;
export type Columns = Record<string, Value>;

/** A spreadsheet would run text that begins like a formula. */
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;
const NEEDS_QUOTES = /[",\r\n;]/;
const NANO_USD = /_nano_usd$/;

const RANGED: readonly Field[] = [
  'input_tokens',
  'output_tokens',
  'total_tokens',
  'estimated_cost',
];
const FIELDS: readonly Field[] = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
  'total_tokens',
  'reasoning_tokens',
  'requests',
  'estimated_cost',
  'reported_cost',
];

/**
 * Each column of nano-USD is followed by the same amount in dollars. What was assumed or left out
 * is on every row, so that it outlasts sorting and filtering.
 */
export function* csvTable(
  rows: Iterable<Columns>,
  basis: Basis,
  caveats = caveatsOf(basis),
): Iterable<string> {
  const ending = `${csvCell(basis.assumed)},${csvCell(caveats.join(' '))}\n`;
  let columns: { name: string; isMoney: boolean }[] | undefined;
  for (const row of rows) {
    if (!columns) {
      columns = Object.keys(row).map((name) => ({ name, isMoney: NANO_USD.test(name) }));
      const names = columns.map(({ name, isMoney }) =>
        isMoney ? `${name},${name.replace(NANO_USD, '_usd')}` : name,
      );
      yield `${names.join(',')},assumed,caveats\n`;
    }
    let line = '';
    for (const { name, isMoney } of columns) {
      const value = row[name];
      line += `${csvCell(value)},`;
      if (isMoney) line += `${typeof value === 'number' ? plainDollars(value) : ''},`;
    }
    yield line + ending;
  }
}

export function figureColumns(figures: Figures): Columns {
  const named = (
    prefix: string,
    fields: readonly Field[],
    valueOf: (field: Field) => Value,
  ): Columns =>
    Object.fromEntries(
      fields.map((it) => [prefix + it.replace(/_cost$/, '$&_nano_usd'), valueOf(it)]),
    );
  return {
    state: readingOf(figures, 'total_tokens').state,
    ...named('', FIELDS, (field) => valuesOf(figures, field).known),
    ...named('observed_', FIELDS, (field) => valuesOf(figures, field).observed),
    // An exact figure is its own floor, so that these columns can be added up over any rows.
    ...named('at_least_', RANGED, (field) => boundsOf(figures, field).at_least),
    ...named('allowance_', RANGED, (field) => boundsOf(figures, field).allowance),
    gaps: gapsOn(figures, ['total_tokens', 'estimated_cost']).map(({ code }) => code),
  };
}

/** Every digit, and never an exponent. */
function plainDollars(nanoUsd: number): string {
  return (nanoUsd / 1e9).toFixed(9).replace(/\.?0+$/, '');
}

function csvCell(value: Value): string {
  if (typeof value === 'object' && value !== null) return csvCell(value.join(' '));
  if (typeof value !== 'string') return String(value ?? '');
  const text = printable(FORMULA.test(value) ? `'${value}` : value);
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
