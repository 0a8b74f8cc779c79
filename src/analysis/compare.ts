/** `compare`: makes the arms, judges each against the baseline, and says what would give a verdict. */
import { sumGaps } from '../accounting/tally.js';
import { compareText, groupBy, sumBy, unique } from '../collections.js';
import { InputError, requireAmounts, requireKnownOptions } from '../errors.js';
import { endsOfRuns, isAccepted, METRIC_FIELDS, neverWorked, runsToBlame } from './arm.js';
import {
  sideOf,
  summarizeArm,
  type ArmSummary,
  type Metric,
  type Rules,
  type Side,
} from './arm.js';
import { basisOf, notesOf, type Basis, type RunNote } from './basis.js';
import { blameFor, standingOf, type Blame, type RunStanding } from './blame.js';
import { Calendar } from './calendar.js';
import { compareSides, decisionOn, differInPriceList, isDecidable } from './comparison.js';
import type { Comparison, Terms } from './comparison.js';
import { gapsOn, leastTolerance } from './figure.js';
import { groupingsFrom, groupKey, UNKNOWN_KEY, type Groupings } from './group.js';
import { mainModelOf } from './models.js';
import type { Report, RunReport } from './report-schema.js';
import { incompleteTasks, tasksOf, withoutTasks, type DroppedTask } from './tasks.js';

export interface Arm {
  name: string;
  report: Report;
}

export interface CompareOptions {
  /** The default is `cost`, the estimate. */
  metric?: Metric;
  /** The name of the arm that the others are compared with. The default is the first. */
  baseline?: string;
  /** An inclusive limit on each candidate's rise: 10 means 10%. */
  maxIncreasePercent?: number;
  /**
   * Accepts an arm that is not exact if its allowance is at most this share of its floor: 2 means
   * 2%. A verdict must then hold at both ends of both arms' ranges.
   */
  toleratePercent?: number;
  /** Drops each task that is unknown in any arm. */
  completePairs?: boolean;
}

export interface CompareResult extends Basis {
  schema_version: 1;
  /** False if any comparison fails the limit. */
  passed: boolean;
  metric: Metric;
  max_increase_percent: number | null;
  tolerate_percent: number | null;
  /** Set if the arms are the groups of one report. */
  arms_by?: Groupings;
  /** False if the arms' estimates cannot be set side by side. */
  same_price_list: boolean;
  comparisons: Comparison[];
  /** The baseline comes first. */
  arms: ArmSummary[];
  /** The tasks that `completePairs` left out of every figure here. */
  dropped_tasks: DroppedTask[];
  /** Why verdicts are unknown. */
  gaps: Blame['gaps'];
  assume: Blame['assume'];
  /** True if a verdict on cost is unknown, and each would be known on tokens. */
  tokens_would_decide: boolean;
  /** A tolerance under which no verdict would be unknown, if there is one. */
  tolerate_would_decide: number | null;
  /** True if `completePairs` would leave some tasks, on which no verdict would be unknown. */
  complete_pairs_would_decide: boolean;
  /** How many incomplete runs could belong to any arm. They make every verdict unknown. */
  stray_runs: number;
  blamed_runs: Blame['runs'];
  notes: RunNote[];
}

/** Compares the mean per run of each arm with the baseline's. */
export function compare(arms: readonly Arm[], options: CompareOptions = {}): CompareResult {
  const sides = arms.map(({ name, report }) => ({ ...report, name }));
  return compareAll(sides, sides, checked(options));
}

/** Compares the groups of one report. Each run counts whole, so by `model` under its main one. */
export function compareGroups(
  report: Report,
  by: Groupings,
  options: CompareOptions = {},
): CompareResult {
  const rules = checked(options);
  const calendar = new Calendar(report.time_zone);
  const keys = groupingsFrom(by);
  const valuesOf = (run: RunReport): string[] =>
    keys.map((key) =>
      key === 'model' ? mainModelOf(run.model_usage) : groupKey(run, key, calendar),
    );
  const keyOf = (run: RunReport): string => valuesOf(run).join(',');
  const isLast = (key: string): number => Number(key.includes(UNKNOWN_KEY));
  const sides = [...groupBy(report.runs, keyOf)]
    .sort(([a], [b]) => isLast(a) - isLast(b) || compareText(a, b))
    .map(([name, runs]) => sideOf(name, runs));
  if (sides.length < 2) {
    throw new InputError(`compare needs two arms, but --by ${by} gives only "${sides[0]?.name}"`);
  }
  // An incomplete run may be in the wrong arm. It may have died before it recorded its group's key.
  // Or, when arms are models, its missing usage may be that of another model, unless it is small
  // enough to be tolerated.
  const isStray = (run: RunReport): boolean =>
    run.state === 'incomplete' &&
    (valuesOf(run).includes(UNKNOWN_KEY) || (keys.includes('model') && !isAccepted([run], rules)));
  return { ...compareAll(sides, [report], rules, isStray), grouped_by: by, arms_by: by };
}

function checked(options: CompareOptions): CompareOptions & Rules {
  const amounts = ['maxIncreasePercent', 'toleratePercent'] as const;
  requireKnownOptions(options, ['metric', 'baseline', 'completePairs', ...amounts]);
  const { metric = 'cost', maxIncreasePercent, toleratePercent } = options;
  requireAmounts({ maxIncreasePercent, toleratePercent });
  if (Object.hasOwn(METRIC_FIELDS, metric)) return { ...options, metric };
  throw new InputError(`metric takes cost or tokens; not "${metric}"`);
}

/** `isStray` says whether a run could belong to another arm than the one that it is in. */
function compareAll(
  given: readonly Side[],
  reports: readonly Report[],
  options: CompareOptions & Rules,
  isStray: (run: RunReport) => boolean = () => false,
): CompareResult {
  const { metric, maxIncreasePercent, toleratePercent, completePairs } = options;
  const all = baselineFirst(given, options.baseline);
  const allRuns = all.flatMap(({ runs }) => runs);
  if (completePairs && tasksOf(allRuns).length === 0) {
    throw new InputError('--complete-pairs pairs runs by their task, and none of these states one');
  }
  const incomplete = incompleteTasks(all, options);
  const rest = withoutTasks(all, incomplete);
  const canDrop = rest.length > 1 && rest[0]?.name === all[0]?.name;
  if (completePairs && !canDrop) throw new InputError(whyNoPairs(incomplete));
  const sides = completePairs ? rest : all;
  const straysIn = (some: readonly Side[]): number =>
    sumBy(some, ({ runs }) => runs.filter(isStray).length);
  const terms = { ...options, strayRuns: straysIn(sides) };

  const [baseline, ...candidates] = sides as [Side, ...Side[]];
  const comparisons = candidates.map((side) => compareSides(baseline, side, terms));
  const undecided = candidates.filter(({ runs }) => !isDecidable([baseline.runs, runs], terms));
  const open = [baseline, ...undecided];
  const wouldDecide = ([first, ...others]: readonly Side[], changes: Partial<Terms>): boolean =>
    undecided.length > 0 &&
    others.every(
      ({ runs }) =>
        first && decisionOn([first.runs, runs], { ...terms, ...changes }).verdict !== 'unknown',
    );
  const tolerance = leastTolerance(open.map(({ runs }) => endsOfRuns(runs, metric)));
  const wouldTolerate =
    tolerance !== null &&
    wouldDecide(sides, { toleratePercent: Math.max(tolerance, toleratePercent ?? 0) });
  const isMixed = differInPriceList(sides.map(({ runs }) => runs));
  const { runs, gaps, assume } = blameAmong(sides, terms, isMixed, reports);
  return {
    schema_version: 1,
    passed: comparisons.every(({ passed }) => passed),
    metric,
    max_increase_percent: maxIncreasePercent ?? null,
    tolerate_percent: toleratePercent ?? null,
    ...basisOf(...reports),
    same_price_list: !isMixed,
    comparisons,
    arms: sides.map(summarizeArm),
    dropped_tasks: completePairs ? incomplete : [],
    gaps,
    assume: runs.some((run) => run.never_worked) ? [] : assume,
    tokens_would_decide: wouldDecide(open, { metric: 'tokens' }),
    tolerate_would_decide: wouldTolerate ? tolerance : null,
    complete_pairs_would_decide:
      !completePairs && canDrop && wouldDecide(rest, { strayRuns: straysIn(rest) }),
    stray_runs: terms.strayRuns,
    blamed_runs: runs,
    // A note may be all that says why a dropped task broke.
    notes: notesOf(allRuns),
  };
}

function baselineFirst(sides: readonly Side[], name: string | undefined): Side[] {
  if (sides.length < 2) throw new InputError('compare needs two arms');
  const empty = sides.find(({ runs }) => runs.length === 0);
  if (empty) throw new InputError(`arm "${empty.name}" has no runs`);
  const names = sides.map((side) => side.name);
  if (unique(names).length < names.length) throw new InputError('two arms have the same name');
  const baseline = sides.find((side) => side.name === (name ?? names[0]));
  if (baseline) return unique([baseline, ...sides]);
  throw new InputError(`--baseline takes an arm's name, such as "${names[0]}"; not "${name}"`);
}

function whyNoPairs(dropped: readonly DroppedTask[]): string {
  const examples = dropped
    .slice(0, 3)
    .map(
      ({ task, causes: [first] }) =>
        `${task} in ${first?.arm} (${first?.codes.join(', ') || first?.reason})`,
    );
  const more = dropped.length > 3 ? ` and ${dropped.length - 3} more` : '';
  const [least] = dropped.flatMap((it) => it.tolerate_would_keep ?? []).sort((a, b) => a - b);
  const hint = least === undefined ? '' : `; --tolerate ${least}% would keep one`;
  return `--complete-pairs leaves no task, as each is unknown in some arm: ${examples.join(', ')}${more}${hint}`;
}

function blameAmong(
  sides: readonly Side[],
  terms: Terms,
  isMixed: boolean,
  reports: readonly Report[],
): Blame {
  const fields = [METRIC_FIELDS[terms.metric]];
  const blamed = sides
    .filter(({ runs }) => terms.strayRuns > 0 || !isAccepted(runs, terms))
    .flatMap(({ name, runs }) => runsToBlame(runs, terms).map((run) => ({ arm: name, run })));
  const standings = blamed.map(({ arm, run }): RunStanding => ({
    arm,
    ...standingOf(run, fields),
    ...(neverWorked(run) && { unknown: fields, never_worked: true }),
  }));
  const gaps = blamed.flatMap(({ run }) => gapsOn(run.model_usage, fields));
  const ofSum = isMixed && terms.metric === 'cost' ? [sumGaps.cause('price_lists_differ')] : [];
  return blameFor(standings, [...gaps, ...ofSum], reports);
}
