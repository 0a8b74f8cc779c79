import { basisOf } from '../analysis/basis.js';
import { figureOf, gapsOn, largestFirst, valuesOf } from '../analysis/figure.js';
import { modelRows } from '../analysis/models.js';
import type { Overview } from '../analysis/overview.js';
import type { Report } from '../analysis/report-schema.js';
import { groupBy } from '../collections.js';
import { legendLines, notes, viewOf, type Bar, type Block, type View } from './blocks.js';
import { groupTable, modelTable, SUM_TITLES, sumCells } from './tables.js';
import {
  caveatsOf,
  counted,
  firstNames,
  marked,
  markedFigure,
  priceListNames,
  runsByState,
} from './words.js';

const MAX_MODELS = 40;
const MAX_SKIPPED = 2;
const MAX_UNLISTED = 5;

export function auditView(report: Report): View {
  const models = modelTable(report, MAX_MODELS);
  const groups = groupTable(report.grouped_by, report.groups);
  const cost = markedFigure(report.totals, 'estimated_cost');
  const gapsWhere = (isOnTotal: boolean): Report['gaps'] =>
    report.gaps.filter(({ affects }) => (affects === 'total') === isOnTotal);
  return viewOf('Token usage', [
    { kind: 'lead', text: runsByState(report.by_state) },
    notes(...caveatsOf(basisOf(report)), ...costLines(report)),
    { kind: 'chart', title: 'Tokens by model', bars: modelBars(report) },
    { kind: 'table', title: 'Models', ...models },
    notes(...legendLines([...models.rows, ...groups.rows, { cells: [cost] }])),
    { kind: 'table', title: `By ${report.grouped_by}`, ...groups },
    { kind: 'gaps', title: 'Why totals are unknown', gaps: gapsWhere(true) },
    { kind: 'gaps', title: 'Why other figures are unknown', gaps: gapsWhere(false) },
    notes(skippedLine(report.skipped)),
  ]);
}

/** A page has room for every run. */
export function auditPageView(report: Report): View {
  const { title, blocks } = auditView(report);
  return { title, blocks: report.grouped_by === 'run' ? blocks : [...blocks, runTable(report)] };
}

export function costLines({ totals, price_lists }: Overview): string[] {
  const lines = [
    `Estimated cost: ${markedFigure(totals, 'estimated_cost')} (${priceListNames(price_lists)})`,
  ];
  const unlisted = modelRows(totals)
    .filter((row) => gapsOn(row, ['estimated_cost']).some(isUnlisted))
    .map(({ model }) => model);
  if (unlisted.length > 0) lines.push(`No price for: ${firstNames(unlisted, MAX_UNLISTED)}`);
  if ((valuesOf(totals, 'reported_cost').observed ?? 0) > 0) {
    lines.push(`Cost reported by providers: ${markedFigure(totals, 'reported_cost')}`);
  }
  return lines;
}

export function isUnlisted({ code }: { code: string }): boolean {
  return code === 'model_not_in_catalog';
}

/** One broken run can mark every model, also those that only exact runs were seen to use. */
export function exactShareLines({ totals, by_state, grouped_by }: Overview): string[] {
  const isHidden =
    grouped_by !== 'model' &&
    by_state.some(({ state }) => state === 'exact') &&
    modelRows(totals).filter((row) => row.total_tokens === null).length > 1;
  return isHidden ? ["--by model shows each model's share of the exact runs."] : [];
}

export function skippedLine(skipped: readonly string[]): string {
  if (skipped.length === 0) return '';
  const more = skipped.length > MAX_SKIPPED ? ' and more (--json lists all)' : '';
  const examples = skipped.slice(0, MAX_SKIPPED).join(', ');
  return `Skipped ${counted(skipped.length, 'other file')}: ${examples}${more}`;
}

function modelBars({ totals, by_state }: Report): Bar[] {
  const subtotals = groupBy(
    by_state.flatMap((it) => modelRows(it.model_usage)),
    (row) => row.model,
  );
  return modelRows(totals).map((row) => {
    const whole = figureOf(row, 'total_tokens');
    const parts = (subtotals.get(row.model) ?? []).map((it) => figureOf(it, 'total_tokens'));
    return { label: row.model, text: marked(whole), state: whole.state, parts };
  });
}

function runTable({ runs }: Report): Block {
  const rows = runs
    .map((run) => ({ run, size: figureOf(run.model_usage, 'total_tokens') }))
    .sort((a, b) => largestFirst(a.size, b.size))
    .map(({ run }) => ({
      label: run.id,
      cells: [run.harness, run.state, ...sumCells(run.model_usage)],
    }));
  const head = { label: 'Run', cells: ['Harness', 'State', ...SUM_TITLES] };
  return { kind: 'table', title: 'Runs: the incomplete first, then the largest', head, rows };
}
