import { unique } from '../collections.js';
import { InputError } from '../errors.js';
import { basisOf, type Basis } from './basis.js';
import { blameFor, standingOf, type Blame, type RunStanding } from './blame.js';
import { gapsOn, readingOf, valuesOf, type Field, type Reading } from './figure.js';
import type { Report } from './report-schema.js';

export interface CheckRules {
  /** The fields that every run must know. The default is input and output. */
  require?: readonly Field[];
  /** An inclusive limit on the sum of all runs. */
  maxTokens?: number;
  /** An inclusive limit on the estimate for all runs. */
  maxCostNanoUsd?: number;
}

export interface Limit extends Reading {
  field: 'total_tokens' | 'estimated_cost';
  max: number;
  status: 'within' | 'over' | 'unknown';
}

export interface CheckResult extends Basis, Pick<Report, 'totals' | 'by_state' | 'groups'> {
  schema_version: 1;
  passed: boolean;
  /** The fields that were asked for, and those that a limit needs. */
  required: Field[];
  /** The required fields that are null in `totals`. */
  unknown: Field[];
  limits: Limit[];
  gaps: Blame['gaps'];
  assume: Blame['assume'];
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

/** Passes if every required field is known and every limit is kept. */
export function check(report: Report, rules: CheckRules = {}): CheckResult {
  const { totals, by_state, groups } = report;
  const limits = [
    ...limitOn(report, 'total_tokens', rules.maxTokens),
    ...limitOn(report, 'estimated_cost', rules.maxCostNanoUsd),
  ];
  const asked = rules.require ?? ['input_tokens', 'output_tokens'];
  const required = unique([...asked, ...limits.map(({ field }) => field)]);
  const stranger = required.find((field) => !Object.hasOwn(FIELD_NAMES, field));
  if (stranger !== undefined) {
    const fields = Object.keys(FIELD_NAMES).join(', ');
    throw new InputError(`"${stranger}" is not a field of model_usage; require takes ${fields}`);
  }

  const unknown = required.filter((field) => valuesOf(totals, field).known === null);
  const standings = report.runs.map((run) => standingOf(run, unknown));
  const { runs, gaps, assume } = blameFor(standings, gapsOn(totals, unknown), report.gaps);
  return {
    schema_version: 1,
    passed: unknown.length === 0 && limits.every(({ status }) => status === 'within'),
    required,
    unknown,
    limits,
    gaps,
    assume,
    ...basisOf(report),
    totals,
    by_state,
    groups,
    failed_runs: runs,
    passed_runs: standings
      .filter((run) => run.unknown.length === 0)
      .map(({ id, harness }) => ({ id, harness })),
  };
}

function limitOn({ totals }: Report, field: Limit['field'], max: number | undefined): Limit[] {
  if (max === undefined) return [];
  const reading = readingOf(totals, field);
  const status = reading.known === null ? 'unknown' : reading.known <= max ? 'within' : 'over';
  return [{ field, max, status, ...reading }];
}
