/** The floor and the allowance of the figures that can be null. */
import type { Estimate } from './estimate.js';
import { ONLY, TOTAL, type MeasureSet } from './measures.js';

/** Input and output tokens, and their estimated cost in nano-USD. */
export interface Amounts {
  input: number;
  output: number;
  cost: number;
}

/** What one gap may hide. The amounts are 0 for the measures that cannot be sized. */
export interface Size extends Amounts {
  unsized: MeasureSet;
}

export interface Range {
  /** What the files prove: all that was seen, less what a gap puts in doubt. */
  floor: Amounts;
  /** What may be missing above the floor, for the gaps that can be sized. */
  allowance: Amounts;
  /** For each figure, how many runs have a gap that cannot be sized. */
  unsizedRuns: Amounts & { total: number };
}

export type ClassCosts = Record<Exclude<keyof Estimate, 'amount' | 'gap'>, number>;

/** The measures that have a range. */
export const RANGED = TOTAL | ONLY.estimated_cost;

export function noAmounts(): Amounts {
  return { input: 0, output: 0, cost: 0 };
}

export function noSize(unsized: MeasureSet = 0): Size {
  return { input: 0, output: 0, cost: 0, unsized: unsized & RANGED };
}

export function emptyRange(): Range {
  const unsizedRuns = { input: 0, output: 0, cost: 0, total: 0 };
  return { floor: noAmounts(), allowance: noAmounts(), unsizedRuns };
}

export function noClassCosts(): ClassCosts {
  return { freshInput: 0, cacheReads: 0, cacheWrites: 0, output: 0, tools: 0 };
}

/** Never add to these. */
export const ZERO = { amounts: noAmounts(), size: noSize(), classCosts: noClassCosts() };

// Once one cost outgrows 32 bits, V8 would box that member in every object of its shape. A member
// that has held something other than a number boxes only the large values, while its shape lives.
for (const sample of Object.values(ZERO)) {
  for (const key of Object.keys(sample))
    for (const it of [undefined, 0]) Reflect.set(sample, key, it);
}

export function addAmounts(into: Amounts, more: Amounts, times = 1): void {
  into.input += more.input * times;
  into.output += more.output * times;
  into.cost += more.cost * times;
}

/** Keeps the amounts of these measures, and takes the rest from `others`. */
export function keepAmounts(amounts: Amounts, measures: MeasureSet, others: Amounts): void {
  if (!(measures & ONLY.input_tokens)) amounts.input = others.input;
  if (!(measures & ONLY.output_tokens)) amounts.output = others.output;
  if (!(measures & ONLY.estimated_cost)) amounts.cost = others.cost;
}

export function addRange(into: Range, more: Range, times = 1): void {
  addAmounts(into.floor, more.floor, times);
  addAmounts(into.allowance, more.allowance, times);
  addAmounts(into.unsizedRuns, more.unsizedRuns, times);
  into.unsizedRuns.total += more.unsizedRuns.total * times;
}

export function addClassCosts(into: ClassCosts, more: ClassCosts, times = 1): void {
  into.freshInput += more.freshInput * times;
  into.cacheReads += more.cacheReads * times;
  into.cacheWrites += more.cacheWrites * times;
  into.output += more.output * times;
  into.tools += more.tools * times;
}

/** Notes that the one run which this range describes cannot be sized in these measures. */
export function markUnsized({ unsizedRuns }: Range, measures: MeasureSet): void {
  if (measures & ONLY.input_tokens) unsizedRuns.input = 1;
  if (measures & ONLY.output_tokens) unsizedRuns.output = 1;
  if (measures & TOTAL) unsizedRuns.total = 1;
  if (measures & ONLY.estimated_cost) unsizedRuns.cost = 1;
}

export function unsizedIn({ unsizedRuns: { input, output, cost } }: Range): MeasureSet {
  return (
    (input > 0 ? ONLY.input_tokens : 0) |
    (output > 0 ? ONLY.output_tokens : 0) |
    (cost > 0 ? ONLY.estimated_cost : 0)
  );
}

/** The same range with nothing proved: its floor becomes a part of its allowance. */
export function withoutFloor({ floor, allowance, unsizedRuns }: Range): Range {
  const all = { ...allowance };
  addAmounts(all, floor);
  return { floor: noAmounts(), allowance: all, unsizedRuns };
}
