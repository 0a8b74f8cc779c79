/** The page of `audit`, for a reader who did not run the command. */
import { provenanceOf } from '../analysis/basis.js';
import type { Period } from '../analysis/calendar.js';
import type { PageDigest } from '../analysis/digest.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import { onlyLikelyModel } from '../analysis/models.js';
import { spendingOf } from '../analysis/spending.js';
import { groupBy } from '../collections.js';
import { counted, moneyUpTo, roughly } from '../numbers.js';
import {
  classLine,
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
import { causesTable } from './causes.js';
import { runsTable } from './runs-view.js';
import { caveatsOf } from './source-words.js';
import {
  cachedShare,
  callsCell,
  costCell,
  costliestLines,
  amountInDoubt,
  groupLines,
  groupTitle,
  missingCell,
  modelLines,
  spendingTable,
  tokensCell,
  unsizedNote,
  type Line,
} from './tables.js';
import { inFull, inShort } from './words.js';

const MAX_SERIES = 6;
const MAX_ROWS = 8;
const MAX_REMARKS = 3;
/** Empty periods are drawn only up to this many, as one wrong date could make thousands. */
const MAX_PERIODS = 400;
/** Columns, by title, that an expert wants in a terminal and that would only crowd a page. */
const NOT_ON_A_PAGE = ['Cache read', 'Cache write', 'Total', 'Tokens', 'Reason', ''];
const NOT_ON_A_PHONE = ['Runs', 'Calls', 'Cached', 'Output', 'Harness', 'Task', 'Peak context'];

export function auditPage(digest: PageDigest, why = false): View {
  const { grouped_by: by, groups, outerGroups, totals, costliest, runs } = digest;
  const tableOf = (title: string, label: string, lines: Line[]): Block & { kind: 'table' } => ({
    kind: 'table',
    title,
    ...forPage(spendingTable(label, lines, exactWord(digest))),
  });
  const projects = digest.projects.some(({ key }) => key !== UNKNOWN_KEY) ? digest.projects : [];
  const { unsizedRuns } = amountInDoubt(spendingOf(totals));
  const causes = causesTable(digest.gaps, Infinity);
  return viewOf('Agent usage', [
    {
      kind: 'lead',
      text: subject(digest),
      notes: [`Runs: ${statesOf(digest)}`, ...caveatsOf(provenanceOf(digest))],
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
    {
      ...tableOf(
        'Models',
        'Model',
        costliestLines(modelLines(totals, onlyLikelyModel(digest.likelyModels)), MAX_ROWS),
      ),
      notes: present(classLine(digest)),
    },
    tableOf('Top projects', 'Project', costliestLines(groupLines('project', projects), MAX_ROWS)),
    {
      kind: 'table',
      title: 'Costliest runs',
      ...forPage(runsTable(runs.length > 1 ? costliest : [], digest.time_zone), [
        ...NOT_ON_A_PHONE,
        'Date',
        'May be missing',
      ]),
    },
    {
      ...causes,
      ...forPage({ ...causes, head: { ...causes.head, label: 'Cause' } }, ['Code', 'Kind']),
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

function forPage(table: Table, notOnAPhone = NOT_ON_A_PHONE): Table {
  const titles = table.head.cells.map(inFull);
  const kept = titles.flatMap((title, at) => (NOT_ON_A_PAGE.includes(title) ? [] : at));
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
    optional: indexes((at) => notOnAPhone.includes(titles[at] ?? '')),
  };
}

function tilesOf(digest: PageDigest): Tile[] {
  const spending = spendingOf(digest.totals);
  const { cost, total, output } = spending;
  const money = moneyUpTo(cost.least);
  const unsized = amountInDoubt(spending).unsizedRuns;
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

function timelineOf({ periods, modelsByPeriod, totals, period }: PageDigest): Timeline {
  const models = costliestLines(modelLines(totals)).filter(
    ({ spending }) => spending.cost.least > 0,
  );
  const named = models.length > MAX_SERIES + 1 ? models.slice(0, MAX_SERIES) : models;
  const series = present(
    ...named.map(({ label }) => inShort(label)),
    named !== models && 'other models',
  );
  const sums = new Map(periods.map(({ key, model_usage }) => [key, spendingOf(model_usage).cost]));
  const parts = groupBy(modelsByPeriod, ({ keys }) => keys?.[0]);
  const dated = [...sums.keys()].filter((key) => key !== UNKNOWN_KEY);
  if (series.length === 0 || dated.length === 0) return { series, periods: [] };
  const labels = present(...withEmptyPeriods(dated, period), sums.has(UNKNOWN_KEY) && UNKNOWN_KEY);
  const columns = labels.map((label) => {
    const costs = series.map(() => 0);
    for (const { keys, model_usage } of parts.get(label) ?? []) {
      const at = named.findIndex((it) => inFull(it.label) === keys?.[1]);
      const slot = at === -1 ? series.length - 1 : at;
      costs[slot] = (costs[slot] ?? 0) + spendingOf(model_usage).cost.least;
    }
    // The band is the period's own, which also has the gaps that belong to no one model.
    const { isExact = true, allowance = 0, unsizedRuns = 0 } = sums.get(label) ?? {};
    return { label, costs, isExact, allowance, unsized: unsizedRuns > 0 };
  });
  return { series, periods: columns };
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
