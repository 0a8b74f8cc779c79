/** The CSV columns that `audit` and `compare` share. An unknown is an empty cell. */
import type { Figures } from '../accounting/model-usage-schema.js';
import type { Basis } from '../analysis/basis.js';
import { gapsOn, readingOf, TOKEN_COLUMNS, valuesOf, type Reading } from '../analysis/figure.js';
import { csvRow, type Cell } from './csv.js';
import { caveatsOf } from './words.js';

export type Columns = Record<string, Cell>;

const COUNTS = [
  ...TOKEN_COLUMNS.map(({ dimension }) => dimension),
  'reasoning_tokens',
  'requests',
] as const;

export function figureColumns(figures: Figures): Columns {
  const gaps = gapsOn(figures, ['total_tokens', 'estimated_cost']);
  return {
    state: readingOf(figures, 'total_tokens').state,
    ...readingColumns({
      ...Object.fromEntries(COUNTS.map((field) => [field, valuesOf(figures, field)])),
      estimated_cost_nano_usd: valuesOf(figures, 'estimated_cost'),
      reported_cost_nano_usd: valuesOf(figures, 'reported_cost'),
    }),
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

/** The basis is on every row, so that it outlasts sorting and filtering. */
export function* csvTable(rows: readonly Columns[], basis: Basis): Iterable<string> {
  const shared = { assumed: basis.assumed.join(' '), caveats: caveatsOf(basis).join(' ') };
  yield csvRow(Object.keys({ ...rows[0], ...shared }));
  for (const row of rows) yield csvRow(Object.values({ ...row, ...shared }));
}
