/** The tables of models and of groups that several views share. */
import type { Figures } from '../accounting/model-usage-schema.js';
import { TOKEN_COLUMNS } from '../analysis/figure.js';
import { modelRows } from '../analysis/models.js';
import type { Overview } from '../analysis/overview.js';
import type { Group, Subtotal } from '../analysis/report-schema.js';
import type { Row, Table } from './blocks.js';
import { capitalised, digits, markedFigure } from './words.js';

const SUM_COLUMNS = [
  { dimension: 'input_tokens', title: 'Input' },
  { dimension: 'output_tokens', title: 'Output' },
  { dimension: 'total_tokens', title: 'Total' },
  { dimension: 'estimated_cost', title: 'Est. cost' },
] as const;

export const SUM_TITLES = SUM_COLUMNS.map(({ title }) => title);

export function sumCells(figures: Figures): string[] {
  return SUM_COLUMNS.map(({ dimension }) => markedFigure(figures, dimension));
}

export function modelTable({ totals, by_state }: Overview, maxModels: number): Table {
  const head = { label: 'Model', cells: TOKEN_COLUMNS.map(({ title }) => title) };
  const row = (label: string, figures: Figures): Row => ({
    label,
    cells: TOKEN_COLUMNS.map(({ dimension }) => markedFigure(figures, dimension)),
  });
  const models = modelRows(totals);
  const hidden = models.length - maxModels;
  const rows = models.slice(0, maxModels).map((figures) => row(figures.model, figures));
  if (hidden > 0) {
    rows.push({ label: `${hidden} more: --by model`, cells: TOKEN_COLUMNS.map(() => '') });
  }
  if (models.length === 1 && by_state.length === 1) return { head, rows };
  const subtotals = mixed(by_state).map((it) => ({
    ...row(`${digits(it.runs)} ${it.state}`, it.model_usage),
    nested: true,
  }));
  return { head, rows: [...rows, { ...row('All models', totals), bold: true }, ...subtotals] };
}

export function groupTable(by: string | undefined, groups: readonly Group[]): Table {
  return {
    head: { label: capitalised(by ?? ''), cells: ['Runs', ...SUM_TITLES] },
    rows: groups.flatMap(groupRows),
  };
}

function groupRows(group: Group): Row[] {
  const row = (label: string, { runs, model_usage }: Group | Subtotal): Row => ({
    label,
    cells: [digits(runs), ...sumCells(model_usage)],
  });
  // A model's own runs can all be exact while another run's gap could be that model's.
  const isAllShown = group.model_usage.total_tokens !== null || group.runs_known === 0;
  const subtotals = isAllShown ? mixed(group.by_state) : group.by_state;
  return [
    row(group.key, group),
    ...subtotals.map((it) => ({ ...row(it.state, it), nested: true })),
  ];
}

/** Subtotals are worth showing only if there are several. */
function mixed(subtotals: readonly Subtotal[]): readonly Subtotal[] {
  return subtotals.length > 1 ? subtotals : [];
}
