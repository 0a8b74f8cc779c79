/** What a decision may rest on when a figure is not exact: its floor and its allowance. */
import type { Figures } from '../accounting/model-usage-schema.js';
import { maxOf, sumBy } from '../collections.js';
import { InputError } from '../errors.js';
import { boundsOf, type Field } from './figure.js';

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

export function sumOfEnds(all: readonly Ends[]): Ends {
  return { low: sumBy(all, ({ low }) => low), high: sumBy(all, ({ high }) => high) };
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

/** The command line checks its own options; this is for callers of the library. */
export function requireAmounts(options: Record<string, number | undefined>): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || (Number.isFinite(value) && value >= 0)) continue;
    throw new InputError(`${name} takes a number from 0 up; not ${value}`);
  }
}
