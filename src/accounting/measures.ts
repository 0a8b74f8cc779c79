import { COUNT_FIELDS, type Count } from './counts.js';

/** Everything that is added up. Costs are in nano-USD. */
export const MEASURES = [...COUNT_FIELDS, 'requests', 'reported_cost', 'estimated_cost'] as const;
export type Measure = (typeof MEASURES)[number];

export type Observed = Record<Measure, Count>;

/** One bit for each measure, so sets join with `|`. Every run makes and compares dozens of them. */
export type MeasureSet = number;

/** The set of each measure alone. */
export const ONLY = Object.fromEntries(
  MEASURES.map((measure, index) => [measure, 1 << index]),
) as Readonly<Record<Measure, MeasureSet>>;

export const EVERYTHING = setOf(MEASURES);
/** What a total is made of. */
export const TOTAL = ONLY.input_tokens | ONLY.output_tokens;
export const COSTS = ONLY.reported_cost | ONLY.estimated_cost;
export const CACHE_COUNTS = ONLY.cached_input_tokens | ONLY.cache_write_input_tokens;
export const INPUT_SIDE = ONLY.input_tokens | CACHE_COUNTS | COSTS;
export const OUTPUT_SIDE = ONLY.output_tokens | ONLY.reasoning_tokens | COSTS;

export function setOf(measures: readonly Measure[]): MeasureSet {
  return measures.reduce((set, measure) => set | ONLY[measure], 0);
}

const members: (readonly Measure[])[] = [];

export function membersOf(set: MeasureSet): readonly Measure[] {
  return (members[set] ??= MEASURES.filter((measure) => has(set, measure)));
}

export function has(set: MeasureSet, measure: Measure): boolean {
  return (set & ONLY[measure]) !== 0;
}

export function isWithin(set: MeasureSet, whole: MeasureSet): boolean {
  return (set & ~whole) === 0;
}

/** The measures whose values pass the test. */
export function measuresWhere(values: Observed, test: (value: Count) => boolean): MeasureSet {
  return MEASURES.reduce((set, it) => (test(values[it]) ? set | ONLY[it] : set), 0);
}

/** These values, with null for each measure in `nulls`, and with 0 for each absent one in `zeros`. */
export function masked(values: Observed, nulls: MeasureSet, zeros: MeasureSet): Observed {
  const result = { ...values };
  for (const measure of MEASURES) {
    if (has(nulls, measure)) result[measure] = null;
    else if (has(zeros, measure)) result[measure] ??= 0;
  }
  return result;
}
