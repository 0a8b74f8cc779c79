import type { Bounds, Dimension, Figures, UsageGap } from '../accounting/model-usage-schema.js';
import { STATES, type State } from '../accounting/tally.js';

/** One number as a view shows it: the total if it is known, else what was seen, with its state. */
export interface Figure {
  /** Null if nothing was seen. */
  value: number | null;
  state: State;
}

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

export function readingOf(figures: Figures, field: Field): Reading {
  const values = valuesOf(figures, field);
  if (values.known !== null) return { ...values, state: 'exact' };
  // A detail that only some calls state is a partial sum, so it is incomplete, as if there were a
  // loss.
  const lacksPart = gapsOn(figures, [field]).some(
    ({ kind, code }) => kind !== 'blind_spot' && code !== 'model_unknown',
  );
  return { ...values, state: lacksPart ? 'incomplete' : 'unverified' };
}

export function figureOf(figures: Figures, field: Field): Figure {
  const { known, observed, state } = readingOf(figures, field);
  return { value: known ?? observed, state };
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

/** An incomplete figure could be the largest of all, so it never ranks below another. */
export function largestFirst(a: Figure, b: Figure): number {
  const isOpen = ({ state }: Figure): number => Number(state === 'incomplete');
  return isOpen(b) - isOpen(a) || (b.value ?? 0) - (a.value ?? 0);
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
export function quotient(
  dividend: number | null,
  divisor: number | null,
  scale = 1,
): number | null {
  return dividend === null || !divisor ? null : (dividend / divisor) * scale;
}
