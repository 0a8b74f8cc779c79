/** Reads one figure of a `model_usage`: whether it is known, and if not, how far off it can be. */
import type { Bounds, Dimension, Figures, UsageGap } from '../accounting/model-usage-schema.js';
import { STATES, type State } from '../accounting/tally.js';
import { maxOf } from '../collections.js';

/** A figure as JSON gives it, where what was seen must never pass for the total. */
export interface Reading {
  known: number | null;
  /** What was seen. It is not a bound. */
  observed: number | null;
  state: State;
}

/** A figure with its floor and allowance, as JSON gives it. An exact one has an allowance of 0. */
export type Measured = Reading & Bounds;

/** Every figure of a `model_usage` that can be unknown. */
export type Field = Dimension | NonNullable<UsageGap['extras']>[number];

export const COST_CLASSES = [
  'fresh_input',
  'cache_reads',
  'cache_writes',
  'output',
  'tools',
] as const;

export function readingOf(figures: Figures, field: Field): Reading {
  const values = valuesOf(figures, field);
  if (values.known !== null) return { ...values, state: 'exact' };
  // A detail that only some calls state is a partial sum, which is as incomplete as after a loss.
  const lacksPart = gapsOn(figures, [field]).some(
    ({ kind, code }) => kind !== 'blind_spot' && code !== 'model_unknown',
  );
  return { ...values, state: lacksPart ? 'incomplete' : 'unverified' };
}

export function measured(figures: Figures, field: Field): Measured {
  return { ...readingOf(figures, field), ...boundsOf(figures, field) };
}

/** Only tokens in all, input, output and the estimate have ranges. Any other field has no size. */
export function boundsOf(figures: Figures, field: Field): Bounds {
  const { known } = valuesOf(figures, field);
  if (known !== null) return { at_least: known, allowance: 0 };
  const ranges: Partial<Record<string, Bounds>> = figures.range ?? {};
  const key = field === 'estimated_cost' ? 'estimated_cost_nano_usd' : field;
  return ranges[key] ?? { at_least: 0, allowance: null };
}

/** A quotient is as doubtful as the worse of its terms, and null if the divisor is zero. */
export function divided(dividend: Reading, by: Reading | number): Reading {
  const divisor = typeof by === 'number' ? { known: by, observed: by, state: STATES[0] } : by;
  return {
    known: quotient(dividend.known, divisor.known),
    observed: quotient(dividend.observed, divisor.observed),
    state: worstOf(dividend.state, divisor.state),
  };
}

export function worstOf(a: State, b: State): State {
  return STATES.indexOf(a) >= STATES.indexOf(b) ? a : b;
}

/** The gaps that null any of these fields. */
export function gapsOn({ gaps, extra_gaps = [] }: Figures, fields: readonly Field[]): UsageGap[] {
  const isAsked = (field: Field): boolean => fields.includes(field);
  return [...gaps, ...extra_gaps].filter(
    ({ dimensions, extras }) => dimensions.some(isAsked) || extras?.some(isAsked),
  );
}

export function valuesOf(figures: Figures, field: Field): Omit<Reading, 'state'> {
  if (field !== 'estimated_cost' && field !== 'reported_cost') {
    return { known: figures[field], observed: figures.observed[field] };
  }
  const amount = figures.cost[field === 'estimated_cost' ? 'estimated' : 'reported'];
  return { known: amount.amount_nano_usd, observed: amount.observed_nano_usd };
}

/** Null if either is unknown, or if the divisor is zero. */
export function quotient(dividend: number | null, divisor: number | null): number | null {
  return dividend === null || !divisor ? null : dividend / divisor;
}

/** Where a figure's true value lies. The two ends are equal if it is exact. */
export interface Ends {
  /** The floor, which the files prove. */
  low: number;
  /** The floor plus the allowance, which is an estimate. Infinite if some gap has no size. */
  high: number;
}

/** Percentages are read to six places. */
const STEPS_PER_PERCENT = 1e6;

export function endsOf(figures: Figures, field: Field): Ends {
  const { at_least, allowance } = boundsOf(figures, field);
  return { low: at_least, high: at_least + (allowance ?? Infinity) };
}

/** Whether the allowance is at most this percentage of the floor. */
export function isTolerated({ low, high }: Ends, percent: number | undefined): boolean {
  if (percent === undefined || high === Infinity) return false;
  return signOfExcess(BigInt(Math.ceil(high)), BigInt(Math.floor(low)), percent) <= 0;
}

/** The least percentage of two significant digits that tolerates all of these, if any does. */
export function leastTolerance(all: readonly Ends[]): number | null {
  const largest = maxOf(all, ({ low, high }) => (high === low ? 0 : (100 * (high - low)) / low));
  if (largest === Infinity) return null;
  const step = 10 ** Math.max(Math.floor(Math.log10(largest)) - 1, -2);
  const rounded = (steps: number): number => Number((steps * step).toFixed(2));
  const steps = Math.floor(largest / step);
  return rounded(all.every((it) => isTolerated(it, rounded(steps))) ? steps : steps + 1);
}

/** Whether `value` is more than `percent` above `base`, as a sign. Rounding never decides a tie. */
export function signOfExcess(value: bigint, base: bigint, percent: number): number {
  const whole = BigInt(100 * STEPS_PER_PERCENT);
  const raised = whole + BigInt(Math.round(percent * STEPS_PER_PERCENT));
  return Math.sign(Number(value * whole - base * raised));
}
