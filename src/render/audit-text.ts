import { basisOf } from '../analysis/basis.js';
import type { Overview } from '../analysis/overview.js';
import type { GapSummary } from '../analysis/report-schema.js';
import { costLines, exactShareLines, isUnlisted, skippedLine } from './audit-view.js';
import { legendLines } from './blocks.js';
import { gapsText } from './gaps-text.js';
import { groupTable, modelTable } from './tables.js';
import { colourMarks, page, paragraph, table, type Style } from './terminal.js';
import { caveatsOf, markedFigure, runsByState } from './words.js';

const MAX_MODELS = 15;

export function auditText(report: Overview, style: Style): string {
  const models = modelTable(report, MAX_MODELS);
  const groups = groupTable(report.grouped_by, report.groups);
  const cost = markedFigure(report.totals, 'estimated_cost');
  const gapsOn = (affects: string): GapSummary[] =>
    report.gaps.filter((gap) => gap.affects === affects);
  return page([
    [
      style.bold(runsByState(report.by_state)),
      ...caveatsOf(basisOf(report)).map((it) => paragraph(it)),
    ].join('\n'),
    table(models.head, models.rows, style),
    groups.rows.length > 0 ? table(groups.head, groups.rows, style) : '',
    [
      ...costLines(report),
      ...legendLines([...models.rows, ...groups.rows, { cells: [cost] }]),
      ...exactShareLines(report),
    ]
      .map((line) => colourMarks(paragraph(line, '', '  '), style))
      .join('\n'),
    gapsText('Why totals are unknown', gapsOn('total'), style),
    otherGaps([...gapsOn('detail'), ...gapsOn('cost')], gapsOn('total').length > 0, style),
    paragraph(skippedLine(report.skipped), '', '  '),
  ]);
}

/** Beside unknown totals, lesser gaps get one line, unless the user can close them with a price. */
function otherGaps(gaps: GapSummary[], isBrief: boolean, style: Style): string {
  if (!isBrief) return gapsText('Why other figures are unknown', gaps, style);
  const unpriced = gaps.filter(isUnlisted);
  const names = gaps
    .filter((gap) => !unpriced.includes(gap))
    .map(({ code, runs }) => `${code} (${runs})`);
  const brief =
    names.length > 0 ? paragraph(`Gaps in details and cost only: ${names.join(', ')}.`) : '';
  return [gapsText('Why the cost is unknown', unpriced, style), brief].filter(Boolean).join('\n\n');
}
