import { sumGaps } from '../accounting/tally.js';
import { compareText, groupBy, unique } from '../collections.js';
import { InputError, requireKnownOptions } from '../errors.js';
import {
  endsOfRuns,
  isAccepted,
  METRIC_FIELDS,
  neverWorked,
  sideOf,
  summarizeArm,
  type ArmSummary,
  type Metric,
  type Side,
} from './arm.js';
import { basisOf, notesOf, type Basis, type RunNote } from './basis.js';
import { blameFor, standingOf, type Blame, type RunStanding } from './blame.js';
import { Calendar } from './calendar.js';
import {
  compareSides,
  decisionOn,
  differInPriceList,
  isDecidable,
  type Comparison,
  type Terms,
} from './comparison.js';
import { incompleteTasks, requireTasks, withoutTasks, type DroppedTask } from './complete-pairs.js';
import { gapsOn } from './figure.js';
import { groupingsFrom, groupKey, UNKNOWN_KEY, type Groupings } from './group.js';
import { mainModelOf } from './models.js';
import type { Report, RunReport } from './report-schema.js';
import { leastTolerance, requireAmounts } from './tolerance.js';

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

/** Whether a run could belong to another arm than the one that it is in. */
type MisplacedTest = (run: RunReport) => boolean;

/** Compares the mean per run of each arm with the baseline's. */
export function compare(arms: readonly Arm[], options: CompareOptions = {}): CompareResult {
  requireValid(options);
  const sides = arms.map(({ name, report: { runs, totals, by_state, groups } }) => ({
    name,
    runs,
    sum: { model_usage: totals, by_state },
    groups,
  }));
  const reports = arms.map(({ report }) => report);
  return compareAll(sides, () => false, reports, options);
}

/** Compares the groups of one report. Each run counts whole, so by `model` under its main one. */
export function compareGroups(
  report: Report,
  by: Groupings,
  options: CompareOptions = {},
): CompareResult {
  requireValid(options);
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
  const rules = { metric: options.metric ?? 'cost', toleratePercent: options.toleratePercent };
  const mayBeMisplaced: MisplacedTest = (run) =>
    run.state === 'incomplete' &&
    (valuesOf(run).includes(UNKNOWN_KEY) || (keys.includes('model') && !isAccepted([run], rules)));
  return { ...compareAll(sides, mayBeMisplaced, [report], options), grouped_by: by, arms_by: by };
}

function requireValid(options: CompareOptions): void {
  const amounts = ['maxIncreasePercent', 'toleratePercent'] as const;
  requireKnownOptions(options, ['metric', 'baseline', 'completePairs', ...amounts]);
  const { metric = 'cost', maxIncreasePercent, toleratePercent } = options;
  requireAmounts({ maxIncreasePercent, toleratePercent });
  if (!Object.hasOwn(METRIC_FIELDS, metric))
    throw new InputError(`metric takes cost or tokens; not "${metric}"`);
}

function compareAll(
  given: readonly Side[],
  mayBeMisplaced: MisplacedTest,
  reports: readonly Report[],
  options: CompareOptions,
): CompareResult {
  const { metric = 'cost', maxIncreasePercent, toleratePercent, completePairs } = options;
  const all = baselineFirst(given, options.baseline);
  const misplacedIn = (sides: readonly Side[]): number =>
    sides.flatMap(({ runs }) => runs.filter(mayBeMisplaced)).length;
  const termsFor = (sides: readonly Side[]): Terms => {
    return {
      metric,
      maxIncreasePercent,
      toleratePercent,
      hasMisplacedRuns: misplacedIn(sides) > 0,
    };
  };

  if (completePairs) requireTasks(all);
  const incomplete = incompleteTasks(all, { metric, toleratePercent });
  const rest = withoutTasks(all, incomplete);
  const canDrop = rest.length > 1 && rest[0]?.name === all[0]?.name;
  if (completePairs && !canDrop) throw new InputError(whyNoPairs(incomplete));
  const sides = completePairs ? rest : all;
  const terms = termsFor(sides);

  const [baseline, ...candidates] = sides as [Side, ...Side[]];
  const comparisons = candidates.map((side) => compareSides(baseline, side, terms));
  const undecided = candidates.filter((side) => !isDecidable(baseline, side, terms));
  const isOpen = undecided.length > 0;
  const tolerance = leastTolerance(
    [baseline, ...undecided].map(({ runs }) => endsOfRuns(runs, metric)),
  );
  const { runs, gaps, assume } = blameAmong(sides, terms, reports);
  return {
    schema_version: 1,
    passed: comparisons.every(({ passed }) => passed),
    metric,
    max_increase_percent: maxIncreasePercent ?? null,
    tolerate_percent: toleratePercent ?? null,
    ...basisOf(...reports),
    same_price_list: !differInPriceList(sides),
    comparisons,
    arms: sides.map(summarizeArm),
    dropped_tasks: completePairs ? incomplete : [],
    gaps,
    assume: runs.some((run) => run.never_worked) ? [] : assume,
    tokens_would_decide:
      isOpen && decidesAll([baseline, ...undecided], { ...terms, metric: 'tokens' }),
    tolerate_would_decide:
      isOpen &&
      tolerance !== null &&
      decidesAll(sides, { ...terms, toleratePercent: Math.max(tolerance, toleratePercent ?? 0) })
        ? tolerance
        : null,
    complete_pairs_would_decide:
      isOpen && !completePairs && canDrop && decidesAll(rest, termsFor(rest)),
    stray_runs: misplacedIn(sides),
    blamed_runs: runs,
    // A note may be all that says why a dropped task broke.
    notes: notesOf(all.flatMap((side) => side.runs)),
  };
}

function decidesAll([baseline, ...candidates]: readonly Side[], terms: Terms): boolean {
  return candidates.every(
    (side) => baseline && decisionOn(baseline, side, terms).verdict !== 'unknown',
  );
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
    .flatMap(({ task, causes }) =>
      causes
        .slice(0, 1)
        .map(({ arm, reason, codes }) => `${task} in ${arm} (${codes.join(', ') || reason})`),
    );
  const more = dropped.length > examples.length ? ` and ${dropped.length - 3} more` : '';
  const [least] = dropped.flatMap((it) => it.tolerate_would_keep ?? []).sort((a, b) => a - b);
  const hint = least === undefined ? '' : `; --tolerate ${least}% would keep one`;
  return `--complete-pairs leaves no task, as each is unknown in some arm: ${examples.join(', ')}${more}${hint}`;
}

function blameAmong(sides: readonly Side[], terms: Terms, reports: readonly Report[]): Blame {
  const { metric, toleratePercent } = terms;
  const fields = [METRIC_FIELDS[metric]];
  const isMixed = metric === 'cost' && differInPriceList(sides);
  const open = sides.filter(({ runs }) => terms.hasMisplacedRuns || !isAccepted(runs, terms));
  const standingIn = (arm: string, run: RunReport): RunStanding => ({
    arm,
    ...standingOf(run, fields),
    ...(neverWorked(run) && { unknown: fields, never_worked: true }),
  });
  // With --tolerate, only the runs that exceed the tolerance are blamed.
  const blamed = open.flatMap(({ name, runs }) =>
    runs
      .filter((run) => !isAccepted([run], { metric, toleratePercent }))
      .map((run) => ({ name, run })),
  );
  return blameFor(
    blamed.map(({ name, run }) => standingIn(name, run)),
    [
      ...blamed.flatMap(({ run }) => gapsOn(run.model_usage, fields)),
      ...(isMixed ? [sumGaps.cause('price_lists_differ')] : []),
    ],
    reports.flatMap((report) => report.gaps),
  );
}
