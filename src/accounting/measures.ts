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
/** NeMo Fabric's schema has no dimension for these, so a gap lists them apart, under `extras`. */
export const EXTRAS = ONLY.reasoning_tokens | ONLY.requests;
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

// These two run several times for each run. Reading by a variable key would make them ten times slower.

/** The measures that have no value. */
export function absentIn(values: Observed): MeasureSet {
  return (
    (values.input_tokens === null ? ONLY.input_tokens : 0) |
    (values.cached_input_tokens === null ? ONLY.cached_input_tokens : 0) |
    (values.cache_write_input_tokens === null ? ONLY.cache_write_input_tokens : 0) |
    (values.output_tokens === null ? ONLY.output_tokens : 0) |
    (values.reasoning_tokens === null ? ONLY.reasoning_tokens : 0) |
    (values.requests === null ? ONLY.requests : 0) |
    (values.reported_cost === null ? ONLY.reported_cost : 0) |
    (values.estimated_cost === null ? ONLY.estimated_cost : 0)
  );
}

/** These values, with null for each measure in `nulls`, and with 0 for each absent one in `zeros`. */
export function masked(values: Observed, nulls: MeasureSet, zeros: MeasureSet): Observed {
  const mask = (value: Count, measure: MeasureSet): Count =>
    nulls & measure ? null : (value ?? (zeros & measure ? 0 : null));
  return {
    input_tokens: mask(values.input_tokens, ONLY.input_tokens),
    cached_input_tokens: mask(values.cached_input_tokens, ONLY.cached_input_tokens),
    cache_write_input_tokens: mask(values.cache_write_input_tokens, ONLY.cache_write_input_tokens),
    output_tokens: mask(values.output_tokens, ONLY.output_tokens),
    reasoning_tokens: mask(values.reasoning_tokens, ONLY.reasoning_tokens),
    requests: mask(values.requests, ONLY.requests),
    reported_cost: mask(values.reported_cost, ONLY.reported_cost),
    estimated_cost: mask(values.estimated_cost, ONLY.estimated_cost),
  };
}
