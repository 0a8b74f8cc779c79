/** The page of `audit`, for a reader who did not run the command. */
import type { Period } from '../analysis/calendar.js';
import type { PageDigest } from '../analysis/digest.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import { modelRows } from '../analysis/models.js';
import { provenanceOf } from '../analysis/provenance.js';
import { dearestFirst, spendingOf } from '../analysis/spending.js';
import { groupBy } from '../collections.js';
import {
  causesTable,
  costLines,
  exactWord,
  remarks,
  statesOf,
  subject,
  whyBlocks,
} from './audit-view.js';
import {
  notes,
  present,
  viewOf,
  type Block,
  type Table,
  type Tile,
  type Timeline,
  type View,
} from './blocks.js';
import { runsTable } from './runs-view.js';
import {
  cachedShare,
  callsCell,
  costCell,
  dearestLines,
  doubtOf,
  groupLines,
  groupTitle,
  missingCell,
  modelLines,
  spendingTable,
  tokensCell,
  unsizedNote,
  type Line,
} from './tables.js';
import { capitalised, caveatsOf, counted, inFull, inShort, moneyUpTo, roughly } from './words.js';

const MAX_SERIES = 6;
const MAX_ROWS = 8;
const MAX_REMARKS = 3;
/** Empty periods are drawn only up to this many, as one wrong date could make thousands. */
const MAX_PERIODS = 400;
/** What an expert wants in a terminal, and what would only crowd a page. */
const LEFT_OUT = new Set(['Cache read', 'Cache write', 'Total', 'Reason']);

export function auditPage(digest: PageDigest, why = false): View {
  const { grouped_by: by, groups, outerGroups, totals, costliest, runs } = digest;
  const tableOf = (title: string, label: string, lines: Line[]): Block => ({
    kind: 'table',
    title,
    ...forPage(spendingTable(label, lines, exactWord(digest))),
  });
  const projects = digest.projects.some(({ key }) => key !== UNKNOWN_KEY) ? digest.projects : [];
  const { unsizedRuns } = doubtOf(spendingOf(totals));
  const causes = causesTable(digest.gaps, Infinity);
  return viewOf('Agent usage', [
    {
      kind: 'lead',
      text: subject(digest),
      notes: [`${capitalised(statesOf(digest))}.`, ...caveatsOf(provenanceOf(digest))],
    },
    { kind: 'tiles', tiles: tilesOf(digest) },
    { kind: 'timeline', title: `Cost by ${digest.period} and model`, ...timelineOf(digest) },
    ...(by
      ? [
          tableOf(
            `By ${by.replace(',', ' and ')}`,
            groupTitle(by),
            groupLines(by, groups, outerGroups),
          ),
        ]
      : []),
    tableOf('Models', 'Model', dearestLines(modelLines(modelRows(totals)), MAX_ROWS)),
    tableOf('Top projects', 'Project', dearestLines(groupLines('project', projects), MAX_ROWS)),
    {
      kind: 'table',
      title: 'Costliest runs',
      ...runsTable(runs.length > 1 ? costliest : [], digest.time_zone, true),
    },
    {
      ...causes,
      ...forPage({ ...causes, head: { ...causes.head, label: 'Cause' }, optional: [2, 3] }),
      title: inFull(causes.head.label),
    },
    ...(why ? whyBlocks(digest) : []),
    notes(
      !spendingOf(totals).total.isExact &&
        'A figure with ≥ is the least that the logs prove, as are the tokens beside it. What may be missing is a generous estimate on top of it. ' +
          'An incomplete (?) log shows that something was lost; an unverified (~) one shows no loss, but is of a kind that can leave work out.',
      unsizedRuns > 0 && unsizedNote(unsizedRuns),
      ...costLines(digest),
      ...remarks(digest, MAX_REMARKS),
    ),
  ]);
}

/** Drops the columns that a page does without, and lets a phone drop some more. */
function forPage(table: Table): Table {
  const titles = table.head.cells.map(inFull);
  const kept = titles.flatMap((title, at) => (LEFT_OUT.has(title) ? [] : at));
  const indexes = (test: (at: number) => boolean | undefined): number[] =>
    kept.flatMap((at, index) => (test(at) ? index : []));
  const [head = table.head, ...rows] = [table.head, ...table.rows].map((row) => ({
    ...row,
    cells: kept.map((at) => row.cells[at] ?? ''),
  }));
  return {
    head,
    rows,
    left: indexes((at) => table.left?.includes(at)),
    optional: indexes(
      (at) => table.optional?.includes(at) || ['Calls', 'Output'].includes(titles[at] ?? ''),
    ),
  };
}

function tilesOf(digest: PageDigest): Tile[] {
  const spending = spendingOf(digest.totals);
  const { cost, total, output } = spending;
  const money = moneyUpTo(cost.least);
  const unsized = doubtOf(spending).unsizedRuns;
  const missing = present(
    cost.allowance > 0 && `up to ${money(cost.allowance)}`,
    unsized > 0 && `${counted(unsized, 'run')} unsized`,
  );
  return [
    { label: 'Estimated cost', value: costCell(spending, money), aside: 'at list prices' },
    { label: 'May be missing', value: missingCell(spending, money), aside: missing.join('; ') },
    {
      label: 'Tokens',
      value: (total.isExact || total.least === 0 ? '' : '≥') + inShort(tokensCell(total)),
      aside: `${cachedShare(spending)} cached, ${roughly(output.least)} output`,
    },
    {
      label: 'Model calls',
      value: callsCell(spending),
      aside: `in ${counted(digest.runs.length, 'run')}`,
    },
  ];
}

function timelineOf({ timeline, totals, period }: PageDigest): Timeline {
  const models = modelLines(modelRows(totals))
    .filter(({ spending }) => spending.cost.least > 0)
    .sort((a, b) => dearestFirst(a.spending, b.spending));
  const named = models.length > MAX_SERIES + 1 ? models.slice(0, MAX_SERIES) : models;
  const series = present(
    ...named.map(({ label }) => inShort(label)),
    named !== models && 'other models',
  );
  const byPeriod = groupBy(timeline, ({ keys, key }) => keys?.[0] ?? key);
  const dated = [...byPeriod.keys()].filter((key) => key !== UNKNOWN_KEY);
  if (series.length === 0 || dated.length === 0) return { series, periods: [] };
  const labels = present(
    ...withEmptyPeriods(dated, period),
    byPeriod.has(UNKNOWN_KEY) && UNKNOWN_KEY,
  );
  const periods = labels.map((label) => {
    const column = {
      label,
      costs: series.map(() => 0),
      isExact: true,
      allowance: 0,
      unsized: false,
    };
    for (const { keys, model_usage } of byPeriod.get(label) ?? []) {
      const { least, isExact, allowance, unsizedRuns } = spendingOf(model_usage).cost;
      const at = named.findIndex((it) => inFull(it.label) === keys?.[1]);
      const slot = at === -1 ? series.length - 1 : at;
      column.costs[slot] = (column.costs[slot] ?? 0) + least;
      column.isExact &&= isExact;
      column.allowance += allowance;
      column.unsized ||= unsizedRuns > 0;
    }
    return column;
  });
  return { series, periods };
}

/** A month with no work is a part of the picture too. */
function withEmptyPeriods(keys: readonly string[], period: Period): readonly string[] {
  const [first = '', last = ''] = [keys[0], keys.at(-1)];
  const all = [first];
  for (const date = new Date(first); (all.at(-1) ?? last) < last;) {
    if (all.length > MAX_PERIODS) return keys;
    if (period === 'month') date.setUTCMonth(date.getUTCMonth() + 1);
    else date.setUTCDate(date.getUTCDate() + (period === 'week' ? 7 : 1));
    all.push(date.toISOString().slice(0, first.length));
  }
  return all;
}
