import type { Figures } from '../accounting/model-usage-schema.js';
import { basisOf } from '../analysis/basis.js';
import { modelRows } from '../analysis/models.js';
import type { Group, Report } from '../analysis/report-schema.js';
import { csvTable, figureColumns, type Columns } from './figures-csv.js';

/**
 * A row for each group, or else each model, and then the total: a spreadsheet's own sum would take
 * an empty cell for zero.
 */
export function auditCsv(report: Report): Iterable<string> {
  const { totals, runs, groups, grouped_by: by } = report;
  const row = (
    level: string,
    group: Partial<Group>,
    figures: Figures,
    priceList = totals.cost.price_list,
  ): Columns => ({
    level,
    key: group.key,
    runs: group.runs,
    runs_known: group.runs_known,
    ...figureColumns(figures),
    price_list: priceList,
  });
  const parts = by
    ? groups.map((it) => row(by, it, it.model_usage, it.model_usage.cost.price_list))
    : modelRows(totals).map((it) => row('model', { key: it.model }, it));
  const known = runs.filter(({ state }) => state === 'exact').length;
  const total = row('total', { runs: runs.length, runs_known: known }, totals);
  return csvTable([...parts, total], basisOf(report));
}
