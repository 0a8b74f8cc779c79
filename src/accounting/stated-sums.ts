/**
 * Usage that a source states as finished sums, for a run and for each of its models, with the
 * reasons why any of them may not be complete. There are no calls to reduce, so this makes the
 * `Reduction` that they would have given.
 */
import { getOrCreate, unique } from '../collections.js';
import { reachingEstimate } from './account.js';
import { countGaps } from './count-gaps.js';
import { COUNT_FIELDS, plusStated, type Count } from './counts.js';
import { GAP_REASONS, measuresOf, nullsTotal } from './gaps.js';
import type { Cause, GapName, GapReason, GapTable, Place } from './gaps.js';
import { has, isWithin, ONLY, setOf, type Measure } from './measures.js';
import { nothingObserved, sumTallies, tallyOf, type Tally } from './tally.js';
import { sumUsage, type Reduction } from './usage.js';

const STATED = [...COUNT_FIELDS, 'requests', 'reported_cost'] as const;
type Stated = (typeof STATED)[number];

/** The source's own reason for a gap, or a fault in the counts themselves. */
export type Doubt = GapReason | GapName<typeof countGaps>;

/** With no doubts the value is complete. With any, it is only what was observed. */
export interface Figure {
  value: Count;
  doubts: Doubt[];
}

export type Figures = Record<Stated, Figure>;

export interface ModelName {
  model: string;
  provider?: string | null;
}

export interface StatedSums {
  run: Figures;
  models: (ModelName & { figures: Figures })[];
  /** Every call of the run is one of these models'. */
  exhaustive: boolean;
}

/** What the parts show together. It is complete if they all are, and the whole has no others. */
export function sumFigures(
  parts: readonly Figure[],
  exhaustive: boolean,
  join = plusStated,
): Figure {
  const doubts = unique(parts.flatMap((part) => part.doubts));
  if (!exhaustive) doubts.push('not_reported');
  return { value: parts.map((part) => part.value).reduce(join, null), doubts };
}

type Amount = Count | undefined;

/** A sum of parts may fall short of the stated whole only if it is not complete. */
export function contradicts(sum: Figure, whole: Amount, slack = 0): boolean {
  return (sum.doubts.length === 0 ? differs : exceeds)(sum.value, whole, slack);
}

/** False unless both are known. Two numbers that are both past exact arithmetic prove nothing. */
export function exceeds(a: Amount, b: Amount, slack = 0): boolean {
  return a != null && b != null && Number.isSafeInteger(b) && a > b + slack;
}

export function differs(a: Amount, b: Amount, slack = 0): boolean {
  return exceeds(a, b, slack) || exceeds(b, a, slack);
}

/** The format's own gap for each reason. */
type ReasonGaps = Pick<GapTable<GapReason>, 'cause'>;

export function reduceSums(
  { run, models, exhaustive }: StatedSums,
  reasons: ReasonGaps,
  place: Place,
): Reduction {
  const total = toTally(run, reasons);
  const tallies = models.map(({ model, provider, figures }) => ({
    model,
    provider: provider ?? undefined,
    ...toTally(figures, reasons),
  }));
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

/** A model can be stated as complete while a call with no model name is open or lost. */
function causesOfAnyModel(total: Tally, named: Tally): Cause[] {
  const leavesModelsOpen = COUNT_FIELDS.some(
    (field) =>
      !has(measuresOf(total.causes), field) ||
      (total.observed[field] ?? 0) > (named.observed[field] ?? 0),
  );
  return [...total.causes, ...(leavesModelsOpen ? [countGaps.cause('model_unknown')] : [])];
}

function toTally(figures: Figures, reasons: ReasonGaps): Tally {
  const observed = nothingObserved();
  const doubted = new Map<Doubt, Measure[]>();
  for (const measure of STATED) {
    observed[measure] = figures[measure].value;
    for (const doubt of figures[measure].doubts) {
      const code = doubt === 'not_reported' ? 'missing_usage' : doubt;
      getOrCreate(doubted, code, () => []).push(measure);
    }
  }
  const causes = [...doubted].flatMap(([doubt, measures]) => {
    const reason = GAP_REASONS.find((it) => it === doubt);
    const cause = reason
      ? reasons.cause(reason, setOf(measures))
      : countGaps.cause(doubt as GapName<typeof countGaps>, setOf(measures));
    if (nullsTotal(cause)) return reachingEstimate(cause);
    return doubt === 'missing_usage'
      ? measures.map((it) => unreported(it, observed[it], reasons))
      : cause;
  });
  return tallyOf(observed, causes);
}

/** Most sources never state some count or the cost. That is no loss to the run. */
function unreported(measure: Measure, observed: Count, reasons: ReasonGaps): Cause {
  if (measure === 'reported_cost') return countGaps.cause('cost_not_reported');
  // Reports leave out the observed part of unreported reasoning, but here the source states it.
  return measure === 'reasoning_tokens' && observed !== null
    ? reasons.cause('missing_usage', ONLY[measure])
    : countGaps.cause('not_reported', ONLY[measure]);
}
