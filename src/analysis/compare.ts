import { fromModelUsage } from '../accounting/model-usage.js';
import { sumGaps } from '../accounting/tally.js';
import { compareText, groupBy, unique } from '../collections.js';
import { InputError } from '../errors.js';
import { summarizeArm, type ArmSummary, type Side } from './arm.js';
import { basisOf, type Basis } from './basis.js';
import { blameFor, standingOf, type Blame } from './blame.js';
import {
  compareSides,
  differInPriceList,
  isDecidable,
  METRIC_FIELDS,
  type Comparison,
  type Metric,
} from './comparison.js';
import { gapsOn } from './figure.js';
import { groupKey, summarize, UNKNOWN_KEY, type Grouping } from './group.js';
import { mainModelOf } from './models.js';
import type { Report, RunReport } from './report-schema.js';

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
}

export interface CompareResult extends Basis {
  schema_version: 1;
  /** False if any comparison fails the limit. */
  passed: boolean;
  metric: Metric;
  max_increase_percent: number | null;
  /** Set if the arms are the groups of one report. */
  arms_by?: Grouping;
  /** False if the arms' estimates cannot be set side by side. */
  same_price_list: boolean;
  comparisons: Comparison[];
  /** The baseline comes first. */
  arms: ArmSummary[];
  /** Why verdicts are unknown. */
  gaps: Blame['gaps'];
  assume: Blame['assume'];
  /** True if a verdict on cost is unknown, and each would be known on tokens. */
  tokens_would_decide: boolean;
  /** How many incomplete runs could belong to any arm. They make every verdict unknown. */
  stray_runs: number;
  blamed_runs: Blame['runs'];
}

/** Compares the mean per run of each arm with the baseline's. */
export function compare(arms: readonly Arm[], options: CompareOptions = {}): CompareResult {
  const sides = arms.map(({ name, report: { runs, totals, by_state, groups } }) => ({
    name,
    runs,
    sum: { model_usage: totals, by_state },
    groups,
  }));
  const reports = arms.map(({ report }) => report);
  return compareAll(sides, [], reports, options);
}

/** Compares the groups of one report. Each run counts whole, so by `model` under its main one. */
export function compareGroups(
  report: Report,
  by: Grouping,
  options: CompareOptions = {},
): CompareResult {
  const keyOf = (run: RunReport): string =>
    by === 'model' ? mainModelOf(run.model_usage) : groupKey(run, by);
  const isLast = (key: string): number => Number(key === UNKNOWN_KEY);
  // A report's groups by model split runs, so only its other groups can serve as sums.
  const ready = report.grouped_by === by && by !== 'model' ? report.groups : [];
  const sums = new Map(ready.map((group) => [group.key, group]));
  const sides = [...groupBy(report.runs, keyOf)]
    .sort(([a], [b]) => isLast(a) - isLast(b) || compareText(a, b))
    .map(([name, runs]) => {
      const sum = sums.get(name) ?? summarize(runs.map((run) => fromModelUsage(run.model_usage)));
      return { name, runs, sum, groups: [] };
    });
  if (sides.length < 2) {
    throw new InputError(`compare needs two arms, but --by ${by} gives only "${sides[0]?.name}"`);
  }
  // A run that died early may not show its group, nor the model that would have been its main one.
  const strays = report.runs.filter(
    (run) => run.state === 'incomplete' && (by === 'model' || keyOf(run) === UNKNOWN_KEY),
  );
  const reports = [{ ...report, grouped_by: by }];
  return { ...compareAll(sides, strays, reports, options), arms_by: by };
}

function compareAll(
  given: readonly Side[],
  strays: readonly RunReport[],
  reports: readonly Report[],
  { metric = 'cost', baseline: baselineName, maxIncreasePercent }: CompareOptions,
): CompareResult {
  const baseline = pickBaseline(given, baselineName);
  const candidates = given.filter((side) => side !== baseline);
  const sides = [baseline, ...candidates];
  const terms = { metric, maxIncreasePercent, hasStrays: strays.length > 0 };
  const comparisons = candidates.map((side) => compareSides(baseline, side, terms));
  const undecided = candidates.filter((side) => !isDecidable(baseline, side, terms));
  const { runs, gaps, assume } = blameAmong(sides, metric, reports);
  return {
    schema_version: 1,
    passed: comparisons.every(({ passed }) => passed),
    metric,
    max_increase_percent: maxIncreasePercent ?? null,
    ...basisOf(...reports),
    same_price_list: !differInPriceList(sides),
    comparisons,
    arms: sides.map(summarizeArm),
    gaps,
    assume,
    tokens_would_decide:
      undecided.length > 0 &&
      undecided.every((side) => isDecidable(baseline, side, { ...terms, metric: 'tokens' })),
    stray_runs: strays.length,
    blamed_runs: runs,
  };
}

function pickBaseline(sides: readonly Side[], name: string | undefined): Side {
  if (sides.length < 2) throw new InputError('compare needs two arms');
  const empty = sides.find(({ runs }) => runs.length === 0);
  if (empty) throw new InputError(`arm "${empty.name}" has no runs`);
  const names = sides.map((side) => side.name);
  if (unique(names).length < names.length) throw new InputError('two arms have the same name');
  const baseline = sides.find((side) => side.name === (name ?? names[0]));
  if (baseline) return baseline;
  throw new InputError(`--baseline takes an arm's name, such as "${names[0]}"; not "${name}"`);
}

function blameAmong(sides: readonly Side[], metric: Metric, reports: readonly Report[]): Blame {
  const fields = [METRIC_FIELDS[metric]];
  const isMixed = metric === 'cost' && differInPriceList(sides);
  return blameFor(
    sides.flatMap(({ name, runs }) =>
      runs.map((run) => ({ arm: name, ...standingOf(run, fields) })),
    ),
    [
      ...sides.flatMap(({ sum }) => gapsOn(sum.model_usage, fields)),
      ...(isMixed ? [sumGaps.cause('price_lists_differ')] : []),
    ],
    reports.flatMap((report) => report.gaps),
  );
}
