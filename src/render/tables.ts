/** The tables of spending that several views share: floors, and one column for what may be missing. */
import type { ModelUsage } from '../accounting/model-usage-schema.js';
import { STATES, type State } from '../accounting/tally.js';
import { PERIODS } from '../analysis/calendar.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import { modelRows } from '../analysis/models.js';
import { projectName } from '../analysis/projects.js';
import type { Group } from '../analysis/report-schema.js';
import { shortIdsOf } from '../analysis/run-list.js';
import {
  addSpending,
  costliestFirst,
  spendingOf,
  type Amount,
  type Spending,
} from '../analysis/spending.js';
import { groupBy, maxOf } from '../collections.js';
import { counted, digits, moneyUpTo, shareMissing, type Money } from '../numbers.js';
import { withoutHome } from './escape.js';
import { present, type Row, type Table } from './blocks.js';
import { capitalised, MARKS, tokens, UNSIZED_MARK, type Cell } from './words.js';

export interface Line {
  label: Cell;
  spending: Spending;
  runs?: number;
  bold?: boolean;
  nested?: boolean;
}

/** Nobody reads more rows than this, and laying out thousands is slow. CSV and JSON have all. */
const MAX_GROUPS = 500;

export const MISSING_TITLE: Cell = { full: 'May be missing', short: 'Missing' };

interface Column {
  title: Cell;
  cell(line: Line, money: Money, exactWord: string): Cell;
  /** Set if a narrow screen may leave it out. The lowest is the most wanted. */
  rank?: number;
}

const COLUMNS: readonly Column[] = [
  { title: 'Runs', rank: 0, cell: ({ runs }) => (runs === undefined ? '' : digits(runs)) },
  { title: 'Calls', cell: ({ spending }) => callsCell(spending) },
  { title: 'Input', cell: ({ spending }) => tokensCell(spending.input) },
  { title: 'Cache read', rank: 2, cell: ({ spending }) => seenCell(spending.cacheReads) },
  { title: 'Cache write', rank: 3, cell: ({ spending }) => seenCell(spending.cacheWrites) },
  { title: 'Cached', rank: 1, cell: ({ spending }) => cachedShare(spending) },
  { title: 'Output', cell: ({ spending }) => tokensCell(spending.output) },
  { title: 'Total', rank: 4, cell: ({ spending }) => tokensCell(spending.total) },
  { title: 'Est. cost', cell: ({ spending }, money) => costCell(spending, money) },
  { title: MISSING_TITLE, cell: ({ spending }, money) => missingCell(spending, money) },
  {
    title: { full: 'State', short: '' },
    cell: ({ spending }, _, exactWord) => stateCell(spending.state, exactWord),
  },
];

/** `exactWord` is what to call a row with no gap, which --assume may have brought about. */
export function spendingTable(label: Cell, lines: readonly Line[], exactWord = 'exact'): Table {
  const hasRuns = lines.some(({ runs }) => runs !== undefined);
  const columns = hasRuns ? COLUMNS : COLUMNS.slice(1);
  const largest = (some: readonly Line[]): number =>
    maxOf(some, ({ spending }) => spending.cost.least);
  const money = moneyUpTo(largest(lines));
  const longestBar = largest(lines.filter(({ bold }) => !bold));
  const hasBars = longestBar > 0 && lines.length > 2;
  return {
    head: { label, cells: columns.map(({ title }) => title) },
    rows: lines.map((line): Row => ({
      label: line.label,
      cells: columns.map(({ cell }) => cell(line, money, exactWord)),
      bold: line.bold,
      nested: line.nested,
      bar: hasBars && !line.bold ? line.spending.cost.least / longestBar : undefined,
    })),
    left: [columns.length - 1],
    spare: [columns.findIndex(({ title }) => title === 'Calls')],
    optional: columns
      .filter(({ rank }) => rank !== undefined)
      .sort((a, b) => (a.rank ?? 0) - (b.rank ?? 0))
      .map((column) => columns.indexOf(column)),
    whole: true,
  };
}

/** The dearest lines, and one more for the sum of the rest. */
export function costliestLines(lines: readonly Line[], max = Infinity): Line[] {
  const ranked = lines.toSorted((a, b) => costliestFirst(a.spending, b.spending));
  if (ranked.length <= max + 1) return ranked;
  const rest = ranked.slice(max).map(({ spending }) => spending);
  return [
    ...ranked.slice(0, max),
    { label: `${digits(rest.length)} more`, spending: rest.reduce(addSpending) },
  ];
}

/** What to call the model of tokens that name none. */
export function unnamedModel(likely: string | undefined): string {
  return likely === undefined ? UNKNOWN_KEY : `${likely} (likely)`;
}

/** A line for each model, and one for the tokens that name none. */
export function modelLines(usage: ModelUsage, likely?: string): Line[] {
  const models = modelRows(usage);
  const labelOf = labeller(
    'model',
    models.map(({ model }) => model),
  );
  return models.map((it) => ({
    label: it.model === UNKNOWN_KEY ? unnamedModel(likely) : labelOf(it.model),
    spending: spendingOf(it),
  }));
}

/** Periods stand in their order, and all else by cost. `outer` has the first key's own subtotals. */
export function groupLines(
  by: string,
  groups: readonly Group[],
  outer: readonly Group[] = [],
): Line[] {
  const keysOf = ({ key, keys }: Group): readonly string[] => keys ?? [key];
  const keys = by.split(',');
  const labellers = keys.map((key, at) =>
    labeller(
      key,
      groups.map((it) => keysOf(it)[at] ?? ''),
    ),
  );
  const linesOf = (
    some: readonly Group[],
    at: number,
    labelOf: (group: Group) => Cell,
  ): (Line & { key: string })[] => {
    const lines = some.map((group) => ({
      key: group.key,
      label: labelOf(group),
      spending: spendingOf(group.model_usage),
      runs: keys[at] === 'run' ? undefined : group.runs,
    }));
    const isPeriod = PERIODS.some((period) => period === keys[at]);
    return isPeriod ? lines : lines.sort((a, b) => costliestFirst(a.spending, b.spending));
  };
  const labelAt = (at: number) => (group: Group) => labellers[at]?.(keysOf(group)[at] ?? '') ?? '';
  if (keys.length === 1) {
    const lines = linesOf(groups, 0, labelAt(0));
    return PERIODS.some((period) => period === by) ? lines : costliestLines(lines, MAX_GROUPS);
  }
  if (outer.length === 0) return linesOf(groups, 0, (group) => keysOf(group).join(', '));
  const inner = groupBy(groups, (group) => keysOf(group)[0]);
  return linesOf(outer, 0, labelAt(0)).flatMap((line) => [
    { ...line, bold: true },
    ...linesOf(inner.get(line.key) ?? [], 1, labelAt(1)).map((it) => ({ ...it, nested: true })),
  ]);
}

export function groupTitle(by: string): string {
  return capitalised(by.replace(',', ', '));
}

export function groupTable(by = '', groups: readonly Group[]): Table & { notes: string[] } {
  const lines = groupLines(by, groups);
  const isUnsized = lines.some(({ spending }) => amountInDoubt(spending).unsizedRuns > 0);
  const states = STATES.filter(
    (it) => it !== 'exact' && lines.some(({ spending }) => spending.state === it),
  );
  const notes = present(
    states.length > 0 &&
      `${states.map((it) => `${MARKS[it]} ${it}`).join(', ')}: shown is the least that the figures can be.`,
    isUnsized && unsizedNote(),
  );
  return { ...spendingTable(groupTitle(by), lines), whole: false, notes };
}

export function unsizedNote(runs?: number): string {
  const where = runs === undefined ? '' : ` in ${counted(runs, 'run')}`;
  return `${UNSIZED_MARK} More may be missing: a gap${where} cannot be sized.`;
}

/** Gives each value a label that is short, and still unlike the others. */
export function labeller(key: string, values: readonly string[]): (value: string) => Cell {
  if (key === 'run') {
    const shortIds = shortIdsOf(values);
    return (id) => ({ full: id, short: shortIds.get(id) ?? id });
  }
  const shorten = SHORT_FORMS[key];
  if (!shorten) return (value) => value;
  const sharers = groupBy(new Set(values), shorten);
  return (value) => {
    const short = sharers.get(shorten(value))?.length === 1 ? shorten(value) : value;
    return key === 'project' ? short : { full: value, short };
  };
}

const SHORT_FORMS: Record<string, (value: string) => string> = {
  model: (name) => name.replace(/(?<=.)[-@]20\d\d-?\d\d-?\d\d$/, ''),
  // The name of a home folder is that of a person.
  project: (path) => projectName(withoutHome(path)),
};

export function callsCell({ calls, areCallsCounted }: Spending): string {
  if (calls === null) return 'n/a';
  return (areCallsCounted ? '' : '≥') + digits(calls);
}

/** A floor of nothing is not written as 0, which would pass for a count. */
export function tokensCell({ least, isExact }: Amount): Cell {
  return least === 0 && !isExact ? '–' : tokens(least);
}

function seenCell(count: number | null): Cell {
  return count === null ? 'n/a' : tokens(count);
}

export function cachedShare({ cacheReads, seenInput }: Spending): string {
  return cacheReads === null || !seenInput
    ? 'n/a'
    : `${Math.floor((cacheReads / seenInput) * 100)}%`;
}

export function costCell(spending: Spending, money: Money): string {
  const { least, isExact } = spending.cost;
  if (isUnpriced(spending)) return spending.hasMixedPrices ? 'mixed prices' : 'no price';
  return least === 0 && !isExact ? 'unknown' : money(least, !isExact);
}

function isUnpriced({ cost, total, seenCost }: Spending): boolean {
  return !cost.isExact && cost.least === 0 && seenCost === null && total.least > 0;
}

/** The figure whose allowance is shown: the cost, or the tokens where there is no price. */
export function amountInDoubt(spending: Spending): Amount {
  return isUnpriced(spending) ? spending.total : spending.cost;
}

export function missingCell(spending: Spending, money: Money): string {
  const { least, isExact, allowance, unsizedRuns } = amountInDoubt(spending);
  const mark = unsizedRuns > 0 ? UNSIZED_MARK : '';
  if (isExact) return 'none';
  if (allowance === 0) return mark ? 'unsized' : '+0%';
  // Above a tiny floor, a percentage such as +4,000% says less than the amount itself.
  const isShare = least > 0 && (allowance < least * 10 || isUnpriced(spending));
  return (isShare ? shareMissing(allowance, least) : `+${money(allowance)}`) + mark;
}

/** For a view that has no note to explain the mark. */
export function missingWords(spending: Spending, money: Money): string {
  return missingCell(spending, money).replace(UNSIZED_MARK, ' or more');
}

function stateCell(state: State, exactWord: string): Cell {
  return { full: state === 'exact' ? exactWord : `${MARKS[state]} ${state}`, short: MARKS[state] };
}
