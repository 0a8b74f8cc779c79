/** RFC 4180 CSV, and the columns that the commands share. An unknown is an empty cell. */
import type { Figures } from '../accounting/model-usage-schema.js';
import { provenanceOf, type Basis } from '../analysis/basis.js';
import type { Digest } from '../analysis/digest.js';
import { gapsOn, readingOf, valuesOf, type Reading } from '../analysis/figure.js';
import { modelRows } from '../analysis/models.js';
import type { Group } from '../analysis/report-schema.js';
import { spendingOf } from '../analysis/spending.js';
import { printable } from './escape.js';
import { caveatsOf, sourceCaveats } from './source-words.js';

type Value = string | number | readonly string[] | null | undefined;
export type Columns = Record<string, Value>;

/** A spreadsheet would run text that begins like a formula. */
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;
const NEEDS_QUOTES = /[",\r\n;]/;
const NANO_USD = /_nano_usd$/;

const COUNTS = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
  'total_tokens',
  'reasoning_tokens',
  'requests',
] as const;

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

/**
 * A row for each group, or else each model, and then the total: a spreadsheet's own sum would take
 * an empty cell for zero.
 */
export function auditCsv(digest: Digest): Iterable<string> {
  const { totals, runs, groups, grouped_by: by, by_state } = digest;
  const twoKeys = by?.includes(',') ? by.split(',') : [];
  const row = (
    level: string,
    group: Partial<Group>,
    figures: Figures,
    priceList = totals.cost.price_list,
  ): Columns => ({
    level,
    key: group.key,
    ...Object.fromEntries(twoKeys.map((name, at) => [name, group.keys?.[at]])),
    runs: group.runs,
    runs_known: group.runs_known,
    ...figureColumns(figures),
    price_list: priceList,
  });
  const parts = by
    ? groups.map((it) => row(by, it, it.model_usage, it.model_usage.cost.price_list))
    : modelRows(totals).map((it) => row('model', { key: it.model }, it));
  const known = by_state.find(({ state }) => state === 'exact')?.runs ?? 0;
  const total = row('total', { runs: runs.length, runs_known: known }, totals);
  const provenance = provenanceOf(digest);
  return csvTable([...parts, total], provenance, sourceCaveats(provenance));
}

export function figureColumns(figures: Figures): Columns {
  const gaps = gapsOn(figures, ['total_tokens', 'estimated_cost']);
  return {
    state: readingOf(figures, 'total_tokens').state,
    ...readingColumns({
      ...Object.fromEntries(COUNTS.map((field) => [field, valuesOf(figures, field)])),
      estimated_cost_nano_usd: valuesOf(figures, 'estimated_cost'),
      reported_cost_nano_usd: valuesOf(figures, 'reported_cost'),
    }),
    ...rangeColumns(figures),
    gaps: gaps.map(({ code }) => code).join(' '),
  };
}

/** Each known value, and then each observed one under a name of its own. */
export function readingColumns(readings: Record<string, Omit<Reading, 'state'> | null>): Columns {
  const entries = Object.entries(readings);
  return Object.fromEntries([
    ...entries.map(([name, reading]) => [name, reading?.known]),
    ...entries.map(([name, reading]) => [`observed_${name}`, reading?.observed]),
  ]);
}

/** An exact figure is its own floor, so that these columns can be added up over any rows. */
function rangeColumns(figures: Figures): Columns {
  const { input, output, total, cost } = spendingOf(figures);
  const amounts = Object.entries({
    input_tokens: input,
    output_tokens: output,
    total_tokens: total,
    estimated_cost_nano_usd: cost,
  });
  return Object.fromEntries([
    ...amounts.map(([name, it]) => [`at_least_${name}`, it.least]),
    ...amounts.map(([name, it]) => [`allowance_${name}`, it.unsizedRuns > 0 ? null : it.allowance]),
  ]);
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
