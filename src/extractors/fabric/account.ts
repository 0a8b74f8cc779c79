/** A run's settled usage, whether Fabric saved it or it was derived from the evidence. */
import { countGaps } from '../../accounting/count-gaps.js';
import { COUNT_FIELDS, type Count } from '../../accounting/counts.js';
import { measuresOf, nullsTotal, type Cause, type Place } from '../../accounting/gaps.js';
import { has, isWithin, ONLY, setOf, type Measure } from '../../accounting/measures.js';
import { reachingEstimate } from '../../accounting/account.js';
import { nothingObserved, sumTallies, tallyOf, type Tally } from '../../accounting/tally.js';
import { sumUsage, type Reduction } from '../../accounting/usage.js';
import { getOrCreate } from '../../collections.js';
import { fabricGaps } from './gaps.js';
import { exceeds, type Unknown } from './values.js';

const ACCOUNTED = [...COUNT_FIELDS, 'requests', 'reported_cost'] as const;
type Accounted = (typeof ACCOUNTED)[number];

const CODES = {
  unfinished_work: 'unfinished_work',
  missing_usage: 'missing_usage',
  scope_unverified: 'scope_unverified',
} as const;

/** With no doubts the value is complete. With any, it is only what was observed. */
export interface Figure {
  value: Count;
  doubts: Unknown[];
}

export type Figures = Record<Accounted, Figure>;

export interface Account {
  run: Figures;
  models: { model: string; provider?: string; figures: Figures }[];
  /** Every call of the run is one of these models'. */
  exhaustive: boolean;
}

export function figuresFrom(figureOf: (measure: Accounted) => Figure): Figures {
  return Object.fromEntries(ACCOUNTED.map((measure) => [measure, figureOf(measure)])) as Figures;
}

export function toReduction({ run, models, exhaustive }: Account, place: Place): Reduction {
  const total = toTally(run);
  const tallies = models.map(({ figures, ...name }) => ({ ...name, ...toTally(figures) }));
  const named = sumTallies(tallies);
  const strayCauses = exhaustive ? causesOfNoModel(total, named) : causesOfAnyModel(total, named);
  const usage = sumUsage([{ ...total, models: tallies, strayCauses, harnessEstimates: {} }]);
  const gaps = [
    ...[...total.causes, ...strayCauses].map((cause) => ({ ...cause, ...place })),
    ...tallies.flatMap(({ model, causes }) =>
      causes
        .filter(({ code }) => !total.causes.some((cause) => cause.code === code))
        // The run's own total stands, so this is a gap in the split alone.
        .map((cause) => ({ ...cause, ...place, model, kind: 'unreported' as const })),
    ),
  ];
  return { usage, gaps };
}

/** What the run lacks although no model does could be lacking in any of them. */
function causesOfNoModel(total: Tally, named: Tally): Cause[] {
  return total.causes.filter(({ code, measures }) => {
    const owned = measuresOf(named.causes.filter((it) => it.code === code));
    return !isWithin(measures, owned);
  });
}

/** Fabric shows a model as complete even while a call with no model name is open or lost. */
function causesOfAnyModel(total: Tally, named: Tally): Cause[] {
  const leavesModelsOpen = COUNT_FIELDS.some(
    (field) =>
      !has(measuresOf(total.causes), field) ||
      exceeds(total.observed[field], named.observed[field] ?? 0),
  );
  return [...total.causes, ...(leavesModelsOpen ? [countGaps.cause('model_unknown')] : [])];
}

function toTally(figures: Figures): Tally {
  const observed = nothingObserved();
  const doubted = new Map<Exclude<Unknown, 'not_reported'>, Measure[]>();
  for (const measure of ACCOUNTED) {
    observed[measure] = figures[measure].value;
    for (const doubt of figures[measure].doubts) {
      const code = doubt === 'not_reported' ? 'missing_usage' : doubt;
      getOrCreate(doubted, code, () => []).push(measure);
    }
  }
  const causes = [...doubted].flatMap(([doubt, measures]) => {
    const cause = causeOf(doubt, measures);
    if (nullsTotal(cause)) return reachingEstimate(cause);
    return doubt === 'missing_usage' ? measures.map((it) => unreported(it, observed[it])) : cause;
  });
  return tallyOf(observed, causes);
}

function causeOf(doubt: Exclude<Unknown, 'not_reported'>, measures: Measure[]): Cause {
  return doubt === 'unfinished_work' || doubt === 'missing_usage' || doubt === 'scope_unverified'
    ? fabricGaps.cause(CODES[doubt], setOf(measures))
    : countGaps.cause(doubt, setOf(measures));
}

/** Most adapters never state some count or the cost. That is no loss to the run. */
function unreported(measure: Measure, observed: Count): Cause {
  if (measure === 'reported_cost') return countGaps.cause('cost_not_reported');
  // A report hides the observed part of unreported reasoning, and Fabric's contract keeps it.
  return measure === 'reasoning_tokens' && observed !== null
    ? fabricGaps.cause('missing_usage', ONLY[measure])
    : countGaps.cause('not_reported', ONLY[measure]);
}
