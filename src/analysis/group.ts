/** Sums runs by one or two keys. A key is a fact about a whole run, or about each of its calls. */
import type { RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { toModelUsage } from '../accounting/model-usage.js';
import { reduce } from '../accounting/reduce.js';
import { STATES, stateOf, type State } from '../accounting/tally.js';
import { sharesOf, sumUsage, UsageSum, withGaps, type Usage } from '../accounting/usage.js';
import { compareText, getOrCreate, groupBy, sumBy } from '../collections.js';
import { InputError } from '../errors.js';
import { Calendar, PERIODS, type Period } from './calendar.js';
import type { Group, RunReport } from './report-schema.js';
import type { Run } from './run.js';
import {
  purposeAxis,
  reaches,
  splitGaps,
  splitRun,
  subagentAxis,
  timeAxis,
  timeOfRun,
  UNKNOWN_KEY,
  type Axis,
  type Mark,
} from './split.js';

export { UNKNOWN_KEY };

/** What a run is known and grouped by. */
type Identity = Pick<RunReport, 'id' | 'harness' | 'started_at' | 'labels' | 'project'>;
type Named = Omit<Identity, 'started_at'>;

const RUN_KEYS = {
  run: (run) => run.id,
  harness: (run) => run.harness,
  project: (run) => run.project ?? run.labels.project,
  agent: (run) => run.labels.agent,
  task: (run) => run.labels.task,
  user: (run) => run.labels.user,
} satisfies Record<string, (run: Named) => string | number | undefined>;

type RunKey = keyof typeof RUN_KEYS;
type CallKey = Period | 'subagent' | 'purpose';

/** The keys that a whole run can be filed under. For a period, it goes by its start. */
type RunGrouping = RunKey | Period;
export type Grouping = RunKey | CallKey | 'model';
/** What `--by` takes. */
export type Groupings = Grouping | `${Grouping},${Grouping}`;

const RUN_GROUPINGS = [...Object.keys(RUN_KEYS), ...PERIODS] as readonly RunGrouping[];
export const GROUPINGS: readonly Grouping[] = [...RUN_GROUPINGS, 'model', 'subagent', 'purpose'];

const isRunKey = (key: Grouping): key is RunKey => key in RUN_KEYS;
export const isPeriod = (key: Grouping): key is Period => PERIODS.some((it) => it === key);

export function groupingsFrom(by: string): Grouping[] {
  const keys = by.split(',').map((name) => GROUPINGS.find((it) => it === name.trim()));
  const known = keys.filter((key) => key !== undefined);
  if (known.length === keys.length && known.length <= 2 && known[0] !== known[1]) return known;
  throw new InputError(`--by takes one or two of ${GROUPINGS.join(', ')}; not "${by}"`);
}

/** The group of a run taken whole, as `compare` takes them. */
export function groupKey(
  run: Identity,
  by: Exclude<Grouping, 'model'>,
  calendar = new Calendar(),
): string {
  if (isRunKey(by)) return String(RUN_KEYS[by](run) ?? UNKNOWN_KEY);
  if (!isPeriod(by))
    throw new InputError(`--by ${by} divides runs, so it cannot make arms of them`);
  return run.started_at ? calendar.periodOf(Date.parse(run.started_at), by) : UNKNOWN_KEY;
}

/** Some runs, or parts of runs, that share their values of some keys. */
interface Cell {
  values: Partial<Record<Grouping, string>>;
  members: Usage[];
  /** The gaps of other runs that could also lie here. */
  marks: Mark['gap'][];
}

/**
 * Divides by whole runs first, then by calls, and last by model, which every usage lists.
 * `madeGaps` takes the gaps that only the dividing brings about, for each run.
 */
export function groupRuns(
  runs: readonly Run[],
  by: readonly Grouping[],
  calendar = new Calendar(),
  madeGaps = new Map<Run, Gap[]>(),
): Group[] {
  const runKeys = by.filter(isRunKey);
  const callKeys = by.filter((key): key is CallKey => !isRunKey(key) && key !== 'model');
  const valuesOf = ({ evidence: { id, harness, labels }, project }: Run): string[] =>
    runKeys.map((key) => String(RUN_KEYS[key]({ id, harness, labels, project }) ?? UNKNOWN_KEY));

  const cells = [...groupBy(runs, (run) => valuesOf(run).join('\0')).values()].flatMap((alike) => {
    const shared = zip(runKeys, alike[0] ? valuesOf(alike[0]) : []);
    const own = cellsOf(alike, callKeys, calendar, madeGaps);
    return own.map((cell) => ({ ...cell, values: { ...shared, ...cell.values } }));
  });
  const groups = cells.flatMap(({ values, members, marks }) => {
    const rows = by.includes('model') ? byModel(members, marks) : [summarize(members, marks)];
    return rows.map(({ model, ...summary }: Summary & { model?: string }) => {
      const keys = by.map((key) => (key === 'model' ? model : values[key]) ?? UNKNOWN_KEY);
      return { keys, group: { key: keys.join(','), ...(by.length > 1 && { keys }), ...summary } };
    });
  });
  return groups
    .sort((a, b) => compareText(a.keys.join('\0'), b.keys.join('\0')))
    .map(({ group }) => group);
}

function zip(keys: readonly Grouping[], values: readonly string[]): Cell['values'] {
  return Object.fromEntries(keys.map((key, at) => [key, values[at]]));
}

function cellsOf(
  runs: readonly Run[],
  keys: readonly CallKey[],
  calendar: Calendar,
  madeGaps: Map<Run, Gap[]>,
): Cell[] {
  if (keys.length === 0) return [{ values: {}, members: runs.map((it) => it.usage), marks: [] }];
  const cells = new Map<string, Cell & { keys: string[] }>();
  const cellAt = (values: string[]): Cell =>
    getOrCreate(cells, values.join('\0'), () => ({
      keys: values,
      values: zip(keys, values),
      members: [],
      marks: [],
    }));
  const marks = new Map<string, Mark & { marked: Cell[] }>();

  for (const [index, run] of runs.entries()) {
    const { evidence, usage, account } = run;
    const period = onlyPeriodOf(evidence, keys, calendar);
    if (period) {
      cellAt(period).members.push(usage);
      continue;
    }
    const axes = keys.map((key) => axisOf(key, evidence, calendar));
    const whole = account();
    const { parts, marks: wide } = splitRun(evidence, whole, axes);
    const gaps = parts.flatMap((part) => part.gaps).map(({ gap }) => gap);
    madeGaps.set(
      run,
      gaps.filter(({ code }) => code in splitGaps.definitions),
    );
    const marked = parts.map((part) => {
      const cell = cellAt(part.keys);
      const isWhole = parts.length === 1 && part.gaps.length === whole.gaps.length;
      cell.members.push(isWhole ? usage : reduce(part, usage.priceList ?? '').usage);
      return cell;
    });
    // Most runs have the same few marks. Only an unsized one is counted for each run that has it.
    for (const mark of wide) {
      const { gap, unsized } = mark.gap;
      const id = [gap.code, gap.measures, gap.model, mark.where, unsized && index];
      marks.set(JSON.stringify(id), { ...mark, marked });
    }
  }
  for (const { gap, where, marked } of marks.values()) {
    for (const cell of cells.values()) {
      if (reaches(where, cell.keys) && !marked.includes(cell)) cell.marks.push(gap);
    }
  }
  return [...cells.values()];
}

/** Most runs lie within one period, and so need not be divided and summed again. */
function onlyPeriodOf(
  run: RunEvidence,
  keys: readonly CallKey[],
  calendar: Calendar,
): string[] | undefined {
  if (!keys.every(isPeriod)) return undefined;
  const time = timeOfRun(run);
  if (!time) return keys.map(() => UNKNOWN_KEY);
  if (time.until === Infinity) return undefined;
  const values = keys.map((key) => calendar.periodOf(time.from, key));
  const isOne = keys.every((key, at) => calendar.periodOf(time.until, key) === values[at]);
  return isOne ? values : undefined;
}

function axisOf(key: CallKey, run: RunEvidence, calendar: Calendar): Axis {
  if (key === 'subagent') return subagentAxis(run);
  return key === 'purpose' ? purposeAxis() : timeAxis(run, (time) => calendar.periodOf(time, key));
}

type Summary = Omit<Group, 'key' | 'keys'>;

/** A sum with its subtotals by state, so that one broken run does not hide the others. */
export function summarize(parts: Iterable<Usage>, marks: Cell['marks'] = []): Summary {
  const byState = new Map<State, UsageSum>();
  for (const usage of parts)
    getOrCreate(byState, stateOf(usage.causes), () => new UsageSum()).add(usage);
  const subtotals = STATES.flatMap((state) => {
    const sum = byState.get(state);
    return sum ? [{ state, runs: sum.count, usage: sum.finish() }] : [];
  });
  return {
    runs: sumBy(subtotals, ({ runs }) => runs),
    runs_known: byState.get('exact')?.count ?? 0,
    model_usage: toModelUsage(withGaps(sumUsage(subtotals.map(({ usage }) => usage)), marks)),
    by_state: subtotals.map(({ state, runs, usage }) => ({
      state,
      runs,
      model_usage: toModelUsage(usage),
    })),
  };
}

function byModel(parts: readonly Usage[], marks: Cell['marks']): (Summary & { model?: string })[] {
  const shares = groupBy(parts.flatMap(sharesOf), ([model]) => model);
  const rows = sharesOf(withGaps(sumUsage(parts), marks));
  // Runs that broke before their first call name no model, and must still show.
  if (rows.length === 0) return [summarize(parts, marks)];
  return rows.map(([model, share]) => {
    const summary = summarize((shares.get(model) ?? []).map(([, usage]) => usage));
    // The share of the whole also has the gaps of runs in which the model was not seen.
    return { model, ...summary, model_usage: toModelUsage(share) };
  });
}
