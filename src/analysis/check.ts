import type { Figures, UsageGap } from '../accounting/model-usage-schema.js';
import { rankedBy, sortedUnique, unique } from '../collections.js';
import { InputError, requireAmounts, requireKnownOptions } from '../errors.js';
import { basisOf, isAssumed, notesOf, type Basis, type RunNote } from './basis.js';
import { blameFor, standingOf, type Blame, type RunStanding } from './blame.js';
import { boundsOf, endsOf, gapsOn, isTolerated, leastTolerance, measured } from './figure.js';
import { valuesOf, type Ends, type Field, type Measured } from './figure.js';
import type { Report, RunReport } from './report-schema.js';

/** Every limit is inclusive, and costs are estimates. */
export interface CheckRules {
  /** The fields that every run must know. The default is input and output. */
  require?: readonly Field[];
  /** For the sum of all runs. */
  maxTokens?: number;
  maxCostNanoUsd?: number;
  /** For each run on its own. */
  maxRunTokens?: number;
  maxRunCostNanoUsd?: number;
  /**
   * Accepts a sum that is not exact if its allowance is at most this share of its floor: 2 means
   * 2%. The floor plus the allowance must then keep each limit.
   */
  toleratePercent?: number;
}

/** The figure is that of the sum, or for a limit on each run that of the largest run. */
export interface Limit extends Measured {
  field: 'total_tokens' | 'estimated_cost';
  scope: 'sum' | 'run';
  max: number;
  status: 'within' | 'over' | 'unknown';
  /** For a limit on each run: the runs that are proved to be over it, largest first. */
  runs_over?: (Measured & Pick<RunReport, 'id' | 'harness' | 'started_at'>)[];
  /** And how many more could be over it, with what may be missing. */
  runs_in_doubt?: number;
}

export interface WayToPass {
  assume?: string[];
  tolerate_percent?: number;
}

export interface CheckResult
  extends Basis, Pick<Report, 'totals' | 'by_state' | 'groups' | 'skipped'> {
  schema_version: 1;
  passed: boolean;
  /** The fields that were asked for, and those that a limit needs. */
  required: Field[];
  /** The required fields that are null in `totals`. */
  unknown: Field[];
  tolerate_percent: number | null;
  /** The unknown fields that the tolerance accepts. */
  tolerated: Field[];
  limits: Limit[];
  gaps: Blame['gaps'];
  assume: Blame['assume'];
  /** Each set of options that would make a failed check pass. */
  would_pass: WayToPass[];
  /** How many runs leave a required field with no size, so that no tolerance can pass. */
  unsized_runs: number;
  /** How many of the exact runs are so only because of `--assume`. */
  runs_assumed: number;
  notes: RunNote[];
  failed_runs: RunStanding[];
  passed_runs: Pick<RunStanding, 'id' | 'harness'>[];
}

/** The short name of each field, as the command line takes it. */
export const FIELD_NAMES: Readonly<Record<Field, string>> = {
  input_tokens: 'input',
  output_tokens: 'output',
  total_tokens: 'total',
  cached_input_tokens: 'cache-read',
  cache_write_input_tokens: 'cache-write',
  reasoning_tokens: 'reasoning',
  requests: 'requests',
  estimated_cost: 'cost',
  reported_cost: 'reported-cost',
};

const DEFAULT_FIELDS: readonly Field[] = ['input_tokens', 'output_tokens'];

const LIMITS = [
  { name: 'maxTokens', field: 'total_tokens', scope: 'sum' },
  { name: 'maxCostNanoUsd', field: 'estimated_cost', scope: 'sum' },
  { name: 'maxRunTokens', field: 'total_tokens', scope: 'run' },
  { name: 'maxRunCostNanoUsd', field: 'estimated_cost', scope: 'run' },
] as const;

type Rule = Pick<Limit, 'field' | 'scope' | 'max'>;

/** Passes if every required field is known or tolerated, and every limit is kept. */
export function check(report: Report, rules: CheckRules = {}): CheckResult {
  const { totals, by_state, groups, skipped, runs } = report;
  requireKnownOptions(rules, ['require', 'toleratePercent', ...LIMITS.map(({ name }) => name)]);
  const { require: asked, ...amounts } = rules;
  requireAmounts(amounts);
  const limitRules = LIMITS.flatMap(({ name, field, scope }) =>
    rules[name] === undefined ? [] : { field, scope, max: rules[name] },
  );
  const required = requiredFields(asked ?? DEFAULT_FIELDS, limitRules);
  const unknown = required.filter((field) => valuesOf(totals, field).known === null);

  // Output is a small part of most runs, so one short side call can be a large share of it. Unless
  // the user names input or output, the share that counts is that of the two together.
  const judgedAs = (field: Field): Field =>
    !asked && DEFAULT_FIELDS.includes(field) ? 'total_tokens' : field;
  const tolerated = unknown.filter((field) =>
    isTolerated(endsOf(totals, judgedAs(field)), rules.toleratePercent),
  );
  const lacking = unknown.filter((field) => !tolerated.includes(field));
  const limits = limitRules.map((rule) => judge(rule, report, !lacking.includes(rule.field)));
  const passed = lacking.length === 0 && limits.every(({ status }) => status === 'within');

  const standings = standingsOf(runs, lacking, limits, rules.toleratePercent !== undefined);
  const blamed = unique(standings.flatMap((run) => run.unknown).concat(lacking));
  const blame = blameFor(standings, gapsOn(totals, blamed), [report]);
  const failed = new Set(blame.runs);
  return {
    schema_version: 1,
    passed,
    required,
    unknown,
    tolerate_percent: rules.toleratePercent ?? null,
    tolerated,
    limits,
    gaps: blame.gaps,
    assume: blame.assume,
    would_pass: passed ? [] : waysToPass(report, unknown.map(judgedAs), limitRules),
    unsized_runs: runs.filter((run) => unknown.some((field) => isUnsized(run, field))).length,
    runs_assumed: runs.filter(isAssumed).length,
    notes: notesOf(runs),
    ...basisOf(report),
    skipped,
    totals,
    by_state,
    groups,
    failed_runs: blame.runs,
    passed_runs: standings
      .filter((run) => !failed.has(run))
      .map(({ id, harness }) => ({ id, harness })),
  };
}

/** The exit status for the result of `check` or `compare`. Status 2 is for having no result. */
export function exitStatus({ passed }: { passed: boolean }): 0 | 1 {
  return passed ? 0 : 1;
}

function requiredFields(asked: readonly Field[], limits: readonly Rule[]): Field[] {
  const invalid = asked.find((field) => !Object.hasOwn(FIELD_NAMES, field));
  if (invalid !== undefined) {
    const fields = Object.keys(FIELD_NAMES).join(', ');
    throw new InputError(`"${invalid}" is not a field of model_usage; require takes ${fields}`);
  }
  return unique([...asked, ...limits.map(({ field }) => field)]);
}

function subjectsOf({ scope }: Rule, { totals, runs }: Report): Figures[] {
  return scope === 'sum' ? [totals] : runs.map((run) => run.model_usage);
}

/** The floor alone proves a figure over. To be within, its field must be known or tolerated. */
function judge(rule: Rule, report: Report, isAccepted: boolean): Limit {
  const { field, scope, max } = rule;
  const ends = subjectsOf(rule, report).map((figures) => endsOf(figures, field));
  const isOver = ends.some(({ low }) => low > max);
  const isWithin = isAccepted && ends.every(({ high }) => high <= max);
  const status = isOver ? 'over' : isWithin ? 'within' : 'unknown';
  if (scope === 'sum') return { ...rule, status, ...measured(report.totals, field) };

  const largestFirst = rankedBy(report.runs, (run) => [endsOf(run.model_usage, field).low]);
  return {
    ...rule,
    status,
    ...measured(largestFirst[0]?.model_usage ?? report.totals, field),
    runs_over: largestFirst.flatMap(({ id, harness, started_at, model_usage }) => {
      const figure = measured(model_usage, field);
      return figure.at_least > max ? { id, harness, started_at, ...figure } : [];
    }),
    runs_in_doubt: ends.filter(({ low, high }) => low <= max && high > max).length,
  };
}

/** Tries a tolerance, assuming every blind spot, and a tolerance with the unsized ones assumed. */
function waysToPass(report: Report, unknown: Field[], limits: readonly Rule[]): WayToPass[] {
  const keeps = (highOf: (figures: Figures, field: Field) => number): boolean =>
    limits.every((rule) =>
      subjectsOf(rule, report).every((figures) => highOf(figures, rule.field) <= rule.max),
    );
  const toleranceFor = (ends: typeof endsOf): number | null =>
    keeps((figures, field) => ends(figures, field).high)
      ? leastTolerance(unknown.map((field) => ends(report.totals, field)))
      : null;
  const gaps = gapsOn(report.totals, unknown);
  const blindSpotsAmong = (all: typeof gaps): string[] =>
    all.every(({ kind }) => kind === 'blind_spot') ? sortedUnique(all.map(({ code }) => code)) : [];

  const ways: WayToPass[] = [];
  const tolerance = toleranceFor(endsOf);
  if (tolerance !== null) ways.push({ tolerate_percent: tolerance });
  const assume = blindSpotsAmong(gaps);
  if (assume.length > 0 && keeps(seenIn)) ways.push({ assume });
  if (ways.length > 0) return ways;

  const isSized = ({ code }: UsageGap): boolean => {
    const size = report.gaps.find((it) => it.code === code)?.allowance;
    const isUnpriced = unknown.includes('estimated_cost') && size?.unpriced_runs;
    return size !== undefined && !size.unsized_runs && !isUnpriced;
  };
  const unsized = blindSpotsAmong(gaps.filter((gap) => !isSized(gap)));
  const rest = unsized.length > 0 ? toleranceFor(sizedEndsOf) : null;
  return rest === null ? [] : [{ assume: unsized, tolerate_percent: rest }];
}

function seenIn(figures: Figures, field: Field): number {
  return valuesOf(figures, field).observed ?? 0;
}

/**
 * The ends that a figure would have if its unsized gaps were lifted with --assume. That can raise
 * its floor to what was seen.
 */
function sizedEndsOf(figures: Figures, field: Field): Ends {
  const { at_least, allowance, sized_allowance } = boundsOf(figures, field);
  const sized = allowance ?? sized_allowance ?? Infinity;
  return { low: at_least, high: Math.max(at_least, seenIn(figures, field)) + sized };
}

/** For each run, the unknown fields by which it fails the check, and the limits that it exceeds. */
function standingsOf(
  runs: readonly RunReport[],
  lacking: readonly Field[],
  limits: readonly Limit[],
  hasTolerance: boolean,
): RunStanding[] {
  // With --tolerate, nearly every run may lack a little. Only the runs whose gaps cannot be sized
  // need the user's attention, so only those are blamed.
  const hasNoSize = (run: RunReport): boolean => lacking.some((field) => isUnsized(run, field));
  const blamesUnsizedOnly = hasTolerance && runs.some(hasNoSize);
  const undecided = limits.filter(
    ({ status, field }) => status === 'unknown' && !lacking.includes(field),
  );
  return runs.map((run) => {
    const couldBreak = ({ scope, field, max }: Limit): boolean =>
      scope === 'sum' || endsOf(run.model_usage, field).high > max;
    const isOver = ({ scope, field, max }: Limit): boolean =>
      scope === 'run' && endsOf(run.model_usage, field).low > max;
    const fields = [
      ...(blamesUnsizedOnly && !hasNoSize(run) ? [] : lacking),
      ...undecided.filter(couldBreak).map(({ field }) => field),
    ];
    const over = limits.filter(isOver).map(({ field }) => field);
    return {
      ...standingOf(run, unique(fields)),
      ...(over.length > 0 && { over }),
      ...(fields.some((field) => isUnsized(run, field)) && { unsized: true }),
    };
  });
}

function isUnsized({ model_usage }: RunReport, field: Field): boolean {
  return endsOf(model_usage, field).high === Infinity;
}
