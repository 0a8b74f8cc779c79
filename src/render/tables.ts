/** The tables of spending that several views share: floors, and one column for what may be missing. */
import type { ModelUsage } from '../accounting/model-usage-schema.js';
import { PERIODS } from '../analysis/calendar.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import { modelRows } from '../analysis/models.js';
import { projectName } from '../analysis/projects.js';
import type { Group } from '../analysis/report-schema.js';
import { shortIdsOf } from '../analysis/run-list.js';
import { groupBy, maxOf, rankedBy } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import { firstFew, tableOf, type Row, type Table } from './blocks.js';
import { withoutHome } from './escape.js';
import { addSpending, spendingOf, wordsFor, type Spending } from './spending.js';
import { capitalised, MARKS, MISSING_TITLE, tokens, UNSIZED_MARK, type Cell } from './words.js';

export interface Line extends Omit<Row, 'cells'> {
  spending: Spending;
  runs?: number;
}

/** Nobody reads more rows than this, and laying out thousands is slow. CSV and JSON have all. */
const MAX_GROUPS = 500;

/**
 * `by` is what the lines stand for, such as `month,model`. `exactWord` is what to call a row with no
 * gap, which --assume may have brought about.
 */
export function spendingTable(by: string, lines: readonly Line[], exactWord = 'exact'): Table {
  const costOf = ({ spending }: Line): number => spending.cost.least;
  const money = moneyUpTo(maxOf(lines, costOf));
  const longestBar = maxOf(lines, (line) => (line.bold ? 0 : costOf(line)));
  const hasBars = longestBar > 0 && lines.length > 2;
  const rows = lines.map((line) => ({
    ...line,
    ...wordsFor(line.spending, money),
    bar: hasBars && !line.bold ? costOf(line) / longestBar : undefined,
  }));
  const hasRuns = lines.some(({ runs }) => runs !== undefined);
  return tableOf({ label: capitalised(by.replace(',', ', ')), whole: true }, rows, [
    hasRuns && {
      title: 'Runs',
      optional: 1,
      cell: ({ runs }) => runs !== undefined && digits(runs),
    },
    { title: 'Calls', spare: 1, cell: (it) => it.calls },
    { title: 'Input', cell: (it) => it.input },
    { title: 'Cache read', optional: 3, cell: (it) => tokens(it.spending.cacheReads) },
    { title: 'Cache write', optional: 4, cell: (it) => tokens(it.spending.cacheWrites) },
    { title: 'Cached', optional: 2, cell: (it) => it.cached },
    { title: 'Output', cell: (it) => it.output },
    { title: 'Total', optional: 5, cell: (it) => it.total },
    { title: 'Est. cost', cell: (it) => it.cost },
    { title: MISSING_TITLE, cell: (it) => it.missing },
    {
      title: { full: 'State', short: '' },
      left: true,
      cell: ({ spending: { state } }) => ({
        full: state === 'exact' ? exactWord : `${MARKS[state]} ${state}`,
        short: MARKS[state],
      }),
    },
  ]);
}

/** Ranks by what was seen, if that is more. By its floor, a line in doubt would rank as cheap. */
function costliestFirst<Some extends Line>(lines: readonly Some[]): Some[] {
  return rankedBy(lines, ({ spending: { cost, input } }) => [
    Math.max(cost.least, cost.seen ?? 0),
    input.seen ?? 0,
  ]);
}

/** The dearest lines, and one more for the sum of the rest. */
export function costliestLines(lines: readonly Line[], max = Infinity): Line[] {
  return firstFew(costliestFirst(lines), max, (rest) => ({
    label: `${digits(rest.length)} more`,
    spending: rest.map(({ spending }) => spending).reduce(addSpending),
  }));
}

/** What to call the model of tokens that name none. */
export function unnamedModel(likely: string | undefined): string {
  return likely === undefined ? UNKNOWN_KEY : `${likely} (likely)`;
}

/** A line for each model, and one for the tokens that name none. */
export function modelLines(usage: ModelUsage, likely?: string): Line[] {
  const models = modelRows(usage);
  const labelOf = labeller('model', models, ({ model }) => model);
  return models.map((it) => ({
    label: it.model === UNKNOWN_KEY ? unnamedModel(likely) : labelOf(it),
    spending: spendingOf(it),
  }));
}

/** Periods stand in their order, and all else by cost. `outer` has the first key's own subtotals. */
export function groupLines(
  by: string,
  groups: readonly Group[],
  outer: readonly Group[] = [],
): Line[] {
  const [first = '', second] = by.split(',');
  const isPeriod = (name: string): boolean => PERIODS.some((period) => period === name);
  const linesOf = (
    some: readonly Group[],
    name: string,
    labelOf: (it: Group) => Cell,
  ): (Line & { key: string })[] => {
    const lines = some.map((group) => ({
      key: group.key,
      label: labelOf(group),
      spending: spendingOf(group.model_usage),
      runs: name === 'run' ? undefined : group.runs,
    }));
    return isPeriod(name) ? lines : costliestFirst(lines);
  };
  const outerLabel = labeller(first, groups, ({ key, keys }) => keys?.[0] ?? key);
  if (second === undefined) {
    const lines = linesOf(groups, first, outerLabel);
    return isPeriod(first) ? lines : costliestLines(lines, MAX_GROUPS);
  }
  if (outer.length === 0) return linesOf(groups, first, ({ keys = [] }) => keys.join(', '));
  const innerLabel = labeller(second, groups, ({ keys }) => keys?.[1]);
  const inner = groupBy(groups, ({ keys }) => keys?.[0]);
  return linesOf(outer, first, outerLabel).flatMap((line) => [
    { ...line, bold: true },
    ...linesOf(inner.get(line.key) ?? [], second, innerLabel).map((it) => ({
      ...it,
      nested: true,
    })),
  ]);
}

export function unsizedNote(runs?: number): string {
  const where = runs === undefined ? '' : ` in ${counted(runs, 'run')}`;
  return `${UNSIZED_MARK} More may be missing: a gap${where} cannot be sized.`;
}

/** Gives each item a label for its value of a key, that is short and still unlike the others. */
export function labeller<Item>(
  key: string,
  items: readonly Item[],
  valueOf: (item: Item) => string | null | undefined,
): (item: Item) => Cell {
  const values = new Set(items.flatMap((item) => valueOf(item) ?? []));
  const shortIds = shortIdsOf(key === 'run' ? [...values] : []);
  const shorten = SHORT_FORMS[key] ?? ((value) => shortIds.get(value) ?? value);
  const sharers = groupBy(values, shorten);
  return (item) => {
    const full = valueOf(item) ?? '';
    const short = sharers.get(shorten(full))?.length === 1 ? shorten(full) : full;
    return key === 'project' || short === full ? short : { full, short };
  };
}

const SHORT_FORMS: Record<string, (value: string) => string> = {
  model: (name) => name.replace(/(?<=.)[-@]20\d\d-?\d\d-?\d\d$/, ''),
  // The name of a home folder is that of a person.
  project: (path) => projectName(withoutHome(path)),
};
