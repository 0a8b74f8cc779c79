import type { Dimension, Figures } from '../accounting/model-usage-schema.js';
import { TOKEN_COLUMNS, valuesOf } from '../analysis/figure.js';
import { modelRows } from '../analysis/models.js';
import type { Group, Report, Subtotal } from '../analysis/report-schema.js';
import { gapsText } from './gaps-text.js';
import { colourMarks, legend, page, paragraph, table, type Row, type Style } from './terminal.js';
import { caveatsOf, counted, digits, markedFigure, runsByState } from './words.js';

const MAX_MODELS = 15;
const MAX_SKIPPED = 2;
const GROUP_COLUMNS: readonly Dimension[] = [
  'input_tokens',
  'output_tokens',
  'total_tokens',
  'estimated_cost',
];

export function auditText(report: Report, style: Style): string {
  const models = modelTableRows(report);
  const groups = report.groups.flatMap(groupRows);
  const cost = markedFigure(report.totals, 'estimated_cost');
  const gapsOn = (affects: string): Report['gaps'] =>
    report.gaps.filter((gap) => gap.affects === affects);
  const groupHead = {
    label: capitalised(report.grouped_by ?? ''),
    cells: ['Runs', 'Input', 'Output', 'Total', 'Est. cost'],
  };
  return page([
    [
      style.bold(runsByState(report.by_state)),
      ...caveatsOf(report).map((it) => paragraph(it)),
    ].join('\n'),
    table({ label: 'Model', cells: TOKEN_COLUMNS.map(({ title }) => title) }, models, style),
    groups.length > 0 ? table(groupHead, groups, style) : '',
    [
      colourMarks(costLines(report), style),
      legend([...models, ...groups, { cells: [cost] }], style),
    ]
      .join('\n')
      .trimEnd(),
    gapsText('Why totals are unknown', gapsOn('total'), style),
    otherGaps([...gapsOn('detail'), ...gapsOn('cost')], gapsOn('total').length > 0, style),
    skippedLine(report.skipped),
  ]);
}

function modelTableRows({ totals, by_state }: Report): Row[] {
  const row = (label: string, figures: Figures): Row => ({
    label,
    cells: TOKEN_COLUMNS.map(({ dimension }) => markedFigure(figures, dimension)),
  });
  const models = modelRows(totals);
  const hidden = models.length - MAX_MODELS;
  const rows = models.slice(0, MAX_MODELS).map((figures) => row(figures.model, figures));
  if (hidden > 0)
    rows.push({ label: `${hidden} more: --by model`, cells: TOKEN_COLUMNS.map(() => '') });
  if (models.length === 1 && by_state.length === 1) return rows;
  const subtotals = mixed(by_state).map((it) =>
    row(`  ${digits(it.runs)} ${it.state}`, it.model_usage),
  );
  return [...rows, { ...row('All models', totals), bold: true }, ...subtotals];
}

function groupRows(group: Group): Row[] {
  const row = (label: string, { runs, model_usage }: Group | Subtotal): Row => ({
    label,
    cells: [
      digits(runs),
      ...GROUP_COLUMNS.map((dimension) => markedFigure(model_usage, dimension)),
    ],
  });
  // A model's own runs can all be exact while another run's gap could be that model's.
  const isAllShown = group.model_usage.total_tokens !== null || group.runs_known === 0;
  const subtotals = isAllShown ? mixed(group.by_state) : group.by_state;
  return [row(group.key, group), ...subtotals.map((it) => row(`  ${it.state}`, it))];
}

/** Subtotals are worth showing only if there are several. */
function mixed(subtotals: readonly Subtotal[]): readonly Subtotal[] {
  return subtotals.length > 1 ? subtotals : [];
}

function costLines({ totals, price_lists }: Report): string {
  const lines = [
    `Estimated cost: ${markedFigure(totals, 'estimated_cost')} (${price_lists.join('; ')})`,
  ];
  if ((valuesOf(totals, 'reported_cost').observed ?? 0) > 0) {
    lines.push(`Cost reported by providers: ${markedFigure(totals, 'reported_cost')}`);
  }
  return lines.map((line) => paragraph(line, '', '  ')).join('\n');
}

/** Beside unknown totals, lesser gaps get one line, unless the user can close them with a price. */
function otherGaps(gaps: Report['gaps'], isBrief: boolean, style: Style): string {
  if (!isBrief) return gapsText('Why other figures are unknown', gaps, style);
  const unpriced = gaps.filter((gap) => gap.code === 'model_not_in_catalog');
  const names = gaps
    .filter((gap) => !unpriced.includes(gap))
    .map(({ code, runs }) => `${code} (${runs})`);
  const brief =
    names.length > 0 ? paragraph(`Gaps in details and cost only: ${names.join(', ')}.`) : '';
  return [gapsText('Why the cost is unknown', unpriced, style), brief].filter(Boolean).join('\n\n');
}

function skippedLine(skipped: readonly string[]): string {
  if (skipped.length === 0) return '';
  const more = skipped.length > MAX_SKIPPED ? ' and more (--json lists all)' : '';
  const examples = skipped.slice(0, MAX_SKIPPED).join(', ');
  return paragraph(
    `Skipped ${counted(skipped.length, 'other file')}: ${examples}${more}`,
    '',
    '  ',
  );
}

function capitalised(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}
