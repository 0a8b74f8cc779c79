/** What `audit` prints: its screen, the same in full for Markdown, its page, and its CSV. */
import { isDeepStrictEqual } from 'node:util';
import type { CostByClass, Figures } from '../accounting/model-usage-schema.js';
import { PERIODS, type Period } from '../analysis/calendar.js';
import type { Digest } from '../analysis/digest.js';
import { COST_CLASSES, gapsOn, valuesOf } from '../analysis/figure.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import { modelRows, onlyLikelyModel } from '../analysis/models.js';
import type { GapSummary, Group } from '../analysis/report-schema.js';
import { groupBy, maxOf, partition, sumBy, unique } from '../collections.js';
import { counted, digits, dollars, moneyUpTo, roughly } from '../numbers.js';
import { definitionOf, harnessName } from '../pipeline/gap-codes.js';
import {
  firstFew,
  notes,
  tableOf,
  viewOf,
  type Block,
  type Table,
  type Tile,
  type View,
} from './blocks.js';
import { csvTable, figureColumns, type Columns } from './csv.js';
import { runsTable } from './runs-view.js';
import {
  caveatsOf,
  commandOn,
  dateIn,
  disagreementLine,
  priceLines,
  skippedLine,
  sourceCaveats,
} from './source-words.js';
import { spendingOf, wordsFor } from './spending.js';
import { costliestLines, groupLines, modelLines, spendingTable, unsizedNote } from './tables.js';
import type { Line } from './tables.js';
import type { Style } from './terminal.js';
import { text } from './text.js';
import {
  causeSize,
  CLASS_NAMES,
  firstNames,
  hiddenCost,
  inFull,
  inShort,
  KIND_NAMES,
  largestCausesFirst,
  listed,
  MARKS,
  present,
  runsByState,
} from './words.js';

/** How many of each thing a view has room for. */
interface Room {
  models: number;
  causes: number;
  remarks: number;
}

const SCREEN_LINES = 24;
/** From the most generous to the tightest. The first that fits the screen is used. */
const ROOMS: readonly Room[] = [
  { models: 12, causes: 8, remarks: 3 },
  { models: 8, causes: 5, remarks: 2 },
  ...[7, 6, 5].map((models) => ({ models, causes: 4, remarks: 1 })),
  ...[5, 4, 3].map((models) => ({ models, causes: 3, remarks: 1 })),
  ...[2, 1].map((rows) => ({ models: rows, causes: rows, remarks: 1 })),
];
const TIGHTEST: Room = { models: 1, causes: 1, remarks: 0 };
/** With --why, each cause is explained instead of being a row of the table. */
const IN_FULL: Room = { models: 40, causes: 0, remarks: Infinity };
const MAX_NAMES = 3;
const WHY_NOT_EXACT = 'Why these totals are not exact';

export function auditText(
  digest: Digest,
  style: Style,
  { why = false, paths = [] }: { why?: boolean; paths?: readonly string[] } = {},
): string {
  if (why) return text(auditView(digest, style.width), style);
  const screenOf = (shown: Digest, room: Room): string =>
    text(viewOf('', [summaryBlocks(shown, room, style.width), nextSteps(shown, paths)]), style);
  // The groups were asked for, so they are shown whole, and the rest is what must fit.
  const rest = { ...digest, groups: [], outerGroups: [] };
  const room = ROOMS.find((it) => screenOf(rest, it).trimEnd().split('\n').length <= SCREEN_LINES);
  return screenOf(digest, room ?? TIGHTEST);
}

/** Everything: each cause with its file, its line and a next step. */
export function auditView(digest: Digest, width = Infinity): View {
  return viewOf('Token usage', [summaryBlocks(digest, IN_FULL, width), whyBlocks(digest)]);
}

function whyBlocks({ gaps }: Digest): Block[] {
  const [onTotal, others] = partition(largestCausesFirst(gaps), (it) => it.affects === 'total');
  return [
    { kind: 'gaps', title: WHY_NOT_EXACT, items: onTotal, whole: true },
    { kind: 'gaps', title: 'Why other figures are unknown', items: others, whole: true },
  ];
}

function summaryBlocks(digest: Digest, room: Room, width: number): Block[] {
  const { grouped_by: by, groups, outerGroups, totals } = digest;
  const spending = spendingOf(totals);
  const withSum = (key: string, lines: Line[], runs?: number): Table => {
    const isAll = lines.length === 1 && isDeepStrictEqual(lines[0]?.spending, spending);
    const sum = isAll ? [] : [{ label: 'All', spending, runs, bold: true }];
    return spendingTable(key, [...lines, ...sum], exactWord(digest));
  };
  const runs = by === 'run' ? undefined : digest.runs.length;
  const tables = present<Table>(
    by && withSum(by, groupLines(by, groups, outerGroups), runs),
    !by?.split(',').includes('model') && withSum('model', topModels(digest, room.models)),
  );
  const nulls = (['input', 'output', 'cost'] as const).filter((name) => !spending[name].isExact);
  const footnotes = present(
    room.remarks > 0 && classLine(digest),
    nulls.length > 0 &&
      `Not exact, so null in JSON: ${nulls.join(', ')}. Shown is the least they can be.`,
    costLines(digest),
  );
  return present<Block>(
    headline(digest, width),
    tables.map((table) => (table === tables.at(-1) ? { ...table, notes: footnotes } : table)),
    causesTable(digest.gaps, room.causes),
    notes(remarks(digest, room.remarks)),
  );
}

function topModels({ totals, likelyModels }: Digest, max: number): Line[] {
  return costliestLines(modelLines(totals, onlyLikelyModel(likelyModels)), max);
}

/** On a narrow screen the harnesses' names go first, and then the states get a line of their own. */
function headline(digest: Digest, width: number): Block {
  const states = statesOf(digest);
  const oneLine = [digest, { ...digest, harnesses: [] }]
    .map((it) => `${subject(it)}: ${states}`)
    .find(({ length }) => length <= width);
  const under = present(!oneLine && states, caveatsOf(digest));
  return { kind: 'lead', text: oneLine ?? subject(digest), notes: under };
}

function subject({ runs, harnesses, span, time_zone }: Digest): string {
  const days = span ? unique([span.from, span.until].map(dateIn(time_zone))).join(' to ') : '';
  const names =
    harnesses.length <= MAX_NAMES
      ? listed(harnesses.map(harnessName))
      : `${harnesses.length} kinds`;
  return `${counted(runs.length, 'run')}${names && ` of ${names}`}${days && `, ${days}`}`;
}

/** Each state comes with its mark, which makes this the legend of the tables too. */
function statesOf({ by_state, assumedRuns, runs: all }: Digest): string {
  return runsByState(by_state, assumedRuns)
    .map(({ state, runs }) => {
      const name = state === 'exact' || state === 'assumed' ? state : `${state} (${MARKS[state]})`;
      return all.length === 1 ? name : `${runs === all.length ? 'all' : digits(runs)} ${name}`;
    })
    .join(', ');
}

function exactWord({ by_state, assumedRuns }: Digest): string {
  if (assumedRuns === 0) return 'exact';
  return by_state[0]?.runs === assumedRuns ? 'assumed' : 'exact or assumed';
}

/** The costliest causes, each with its title. */
function causesTable(gaps: readonly GapSummary[], max: number): Table {
  const ranked = largestCausesFirst(gaps);
  const shown = ranked.length === max + 1 && max > 0 ? ranked : ranked.slice(0, max);
  const largest = maxOf(gaps, hiddenCost);
  const lines = shown.map((gap) => {
    const full = gap.summary.replace(/\.$/, '');
    const label = { full, short: definitionOf(gap.code)?.title ?? full };
    return { ...gap, label, bar: largest > 0 ? hiddenCost(gap) / largest : undefined };
  });
  const labels = {
    total: WHY_NOT_EXACT,
    cost: 'Why the cost is unknown',
    detail: 'Why a detail is unknown',
  };
  const more = ranked.length - shown.length;
  const rest = present(
    more > 0 && `${digits(more)} more: --why has every cause, with its file, line and next step.`,
  );
  return tableOf(
    { label: labels[ranked[0]?.affects ?? 'total'], notes: rest, whole: true },
    lines,
    [
      { title: 'Runs', cell: (it) => digits(it.runs) },
      { title: 'Up to', cell: (it) => causeSize(it, moneyUpTo(largest)) },
      { title: 'Code', left: true, cell: (it) => it.code },
      { title: 'Kind', left: true, optional: 1, cell: (it) => KIND_NAMES[it.kind] },
      { title: 'Reason', left: true, optional: 2, cell: (it) => it.reason },
    ],
  );
}

/** The classes' shares of the cost that was seen, the largest first. */
function classLine({ totals: { cost } }: Digest): string | false {
  const amountOf = (name: keyof CostByClass): number => cost.by_class_nano_usd?.[name] ?? 0;
  const whole = sumBy(COST_CLASSES, amountOf);
  const percentOf = (name: keyof CostByClass): number => Math.round((amountOf(name) * 100) / whole);
  const shares = COST_CLASSES.filter((name) => percentOf(name) > 0)
    .sort((a, b) => percentOf(b) - percentOf(a))
    .map((name) => `${CLASS_NAMES[name]} ${percentOf(name)}%`);
  return shares.length > 0 && `Spent on: ${shares.join(', ')}.`;
}

/** What the costs rest on, and what they leave out. */
function costLines(digest: Digest): string[] {
  const { totals } = digest;
  const { unsizedRuns } = wordsFor(spendingOf(totals));
  const { known, observed: reported } = valuesOf(totals, 'reported_cost');
  const isUnlisted = (row: Figures): boolean =>
    gapsOn(row, ['estimated_cost']).some(({ code }) => code === 'model_not_in_catalog');
  const unlisted = modelRows(totals).flatMap((row) => (isUnlisted(row) ? row.model : []));
  return present(
    unsizedRuns > 0 && unsizedNote(unsizedRuns),
    priceLines(digest),
    unlisted.length > 0 && `No price for: ${firstNames(unlisted, MAX_NAMES)}`,
    reported &&
      `Providers reported a cost of ${dollars(reported)}${known === null ? ', for some of the calls' : ''}.`,
  );
}

/** What others say of the runs, and the files that were passed over. */
function remarks(digest: Digest, max: number): string[] {
  const lines = [
    digest.notes.map(({ run, note }) => `Run ${run}: ${note}`),
    digest.disagreements.map((it) => disagreementLine(it, it.run)),
  ];
  const hidden = sumBy(lines, ({ length }) => Math.max(0, length - max));
  return present(
    lines.flatMap((some) => some.slice(0, max)),
    hidden > 0 &&
      `${max > 0 ? `${digits(hidden)} more such` : `${counted(hidden, 'remark')} on single runs`}: --why lists them.`,
    max > 1 && likelyModelsLine(digest),
    skippedLine(digest.skipped, max === Infinity),
  );
}

/** Needed only where the table of models cannot name a single one in place of `(unknown)`. */
function likelyModelsLine({ likelyModels: all, grouped_by: by }: Digest): string | false {
  const names = all.filter((name) => name !== UNKNOWN_KEY);
  const isInTable = all.length === 1 && !by?.split(',').includes('model');
  if (names.length === 0 || isInTable) return false;
  const which = names.length < all.length ? 'Some tokens' : 'Tokens';
  return `${which} that name no model are likely from: ${firstNames(names, MAX_NAMES)}`;
}

function nextSteps({ costliest, runs, gaps }: Digest, paths: readonly string[]): Block | false {
  const show = commandOn(paths, 'show', costliest[0]?.short_id);
  if (runs.length === 1) {
    const why = gaps.length > 0 && 'What to do about its gaps: --why';
    return notes(`Where its money went: ${show}`, why);
  }
  const steps = [`Costliest runs: ${commandOn(paths, 'runs')}.`, `The first: ${show}.`];
  return notes(paths.length === 0 ? steps.join(' ') : steps);
}

const PAGE = { series: 6, rows: 8, remarks: 3 };
const DAY_MS = 86_400_000;
/** The longest history, in days, that is drawn with a column for each day, and for each week. */
const LONGEST = { day: 45, week: 182 };
/** Empty periods are drawn only up to this many, as one wrong date could make thousands. */
const MAX_PERIODS = 400;
/** Columns, by title, that an expert wants in a terminal and that would only crowd a page. */
const NOT_ON_A_PAGE = ['Cache read', 'Cache write', 'Total', 'Tokens', 'Reason'];
const NOT_ON_A_PHONE = ['Runs', 'Calls', 'Cached', 'Output', 'Harness', 'Task', 'Peak context'];

/** For a reader who did not run the command. */
export function auditPage(digest: Digest, why = false): View {
  const { grouped_by: by, groups, outerGroups, totals, costliest } = digest;
  const projects = digest.groupsBy('project');
  const spent = (title: string, key: string, lines: Line[]): Table =>
    forPage(title, spendingTable(key, lines, exactWord(digest)));
  const causes = causesTable(digest.gaps, Infinity);
  const states = `Runs: ${statesOf(digest)}`;
  const runs = runsTable(digest.runs.length > 1 ? costliest : [], digest.time_zone);
  return viewOf('Agent usage', [
    { kind: 'lead', text: subject(digest), notes: [states, ...caveatsOf(digest)] },
    { kind: 'tiles', items: tilesOf(digest) },
    timelineOf(digest),
    by && spent(`By ${by.replace(',', ' and ')}`, by, groupLines(by, groups, outerGroups)),
    {
      ...spent('Models', 'model', topModels(digest, PAGE.rows)),
      notes: present(classLine(digest)),
    },
    projects.some(({ key }) => key !== UNKNOWN_KEY) &&
      spent('Top projects', 'project', costliestLines(groupLines('project', projects), PAGE.rows)),
    forPage('Costliest runs', runs, [...NOT_ON_A_PHONE, 'Date', 'May be missing']),
    forPage(causes.label, { ...causes, label: 'Cause' }, ['Code', 'Kind']),
    why && whyBlocks(digest),
    notes(
      totals.total_tokens === null &&
        'A figure with ≥ is the least that the logs prove, as are the tokens beside it. What may be missing is a generous estimate on top of it. ' +
          'An incomplete (?) log shows that something was lost; an unverified (~) one shows no loss, but is of a kind that can leave work out.',
      costLines(digest),
      remarks(digest, PAGE.remarks),
    ),
  ]);
}

function forPage(title: string, table: Table, notOnAPhone = NOT_ON_A_PHONE): Table {
  const titles = table.columns.map((it) => inFull(it.title));
  const isKept = (_: unknown, at: number): boolean => !NOT_ON_A_PAGE.includes(titles[at] ?? '');
  const columns = table.columns
    .filter(isKept)
    .map((it) => ({ ...it, optional: Number(notOnAPhone.includes(inFull(it.title))) }));
  const rows = table.rows.map((row) => ({ ...row, cells: row.cells.filter(isKept) }));
  return { ...table, title, columns, rows };
}

function tilesOf({ totals, runs }: Digest): Tile[] {
  const spending = spendingOf(totals);
  const { cost, total, output } = spending;
  const words = wordsFor(spending);
  const missing = present(
    cost.allowance > 0 && `up to ${moneyUpTo(cost.least)(cost.allowance)}`,
    words.unsizedRuns > 0 && `${counted(words.unsizedRuns, 'run')} unsized`,
  );
  return [
    { label: 'Estimated cost', value: words.cost, aside: 'at list prices' },
    { label: 'May be missing', value: words.missing, aside: missing.join('; ') },
    {
      label: 'Tokens',
      value: (total.isExact || total.least === 0 ? '' : '≥') + inShort(words.total),
      aside: `${words.cached} cached, ${roughly(output.least)} output`,
    },
    { label: 'Model calls', value: words.calls, aside: `in ${counted(runs.length, 'run')}` },
  ];
}

function timelineOf({ totals, span, grouped_by: by, groupsBy }: Digest): Block | false {
  const days = span ? (Date.parse(span.until) - Date.parse(span.from)) / DAY_MS : 0;
  const fitting = days <= LONGEST.day ? 'day' : days <= LONGEST.week ? 'week' : 'month';
  const period = PERIODS.find((it) => by?.split(',').includes(it)) ?? fitting;
  const models = costliestLines(modelLines(totals)).filter((it) => it.spending.cost.least > 0);
  const named = models.map(({ label }) => label);
  const series = firstFew(named, PAGE.series, () => 'other models');
  const sums = new Map(groupsBy(period).map((it) => [it.key, spendingOf(it.model_usage).cost]));
  const parts = groupBy(groupsBy(period, 'model'), ({ keys }) => keys?.[0]);
  const dated = [...sums.keys()].filter((key) => key !== UNKNOWN_KEY);
  if (series.length === 0 || dated.length === 0) return false;
  const labels = present(withEmptyPeriods(dated, period), sums.has(UNKNOWN_KEY) && UNKNOWN_KEY);
  const columns = labels.map((label) => {
    const costs = series.map(() => 0);
    for (const { keys, model_usage } of parts.get(label) ?? []) {
      const at = series.findIndex((model) => inFull(model) === keys?.[1]);
      const slot = at === -1 ? series.length - 1 : at;
      costs[slot] = (costs[slot] ?? 0) + spendingOf(model_usage).cost.least;
    }
    // The band is the period's own, which also has the gaps that belong to no one model.
    const { isExact = true, allowance = 0, unsizedRuns = 0 } = sums.get(label) ?? {};
    return { label, costs, isExact, allowance, unsized: unsizedRuns > 0 };
  });
  const title = `Cost by ${period} and model`;
  return { kind: 'timeline', title, series: series.map(inShort), periods: columns };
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

/**
 * A row for each group, or else each model, and then the total: a spreadsheet's own sum would take
 * an empty cell for zero.
 */
export function auditCsv(digest: Digest): Iterable<string> {
  const { totals, runs, groups, grouped_by: by, by_state } = digest;
  const twoKeys = by?.includes(',') ? by.split(',') : [];
  const row = (level: string, group: Partial<Group>, figures: Figures): Columns => ({
    level,
    key: group.key,
    ...Object.fromEntries(twoKeys.map((name, at) => [name, group.keys?.[at]])),
    runs: group.runs,
    runs_known: group.runs_known,
    ...figureColumns(figures),
    price_list: group.model_usage?.cost.price_list ?? totals.cost.price_list,
  });
  const parts = by
    ? groups.map((it) => row(by, it, it.model_usage))
    : modelRows(totals).map((it) => row('model', { key: it.model }, it));
  const known = by_state.find(({ state }) => state === 'exact')?.runs ?? 0;
  const total = row('total', { runs: runs.length, runs_known: known }, totals);
  return csvTable([...parts, total], digest, sourceCaveats(digest));
}
