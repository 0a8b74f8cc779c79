import type { Counts } from './counts.js';
import type { Entry } from './evidence.js';
import type { Gap } from './gaps.js';

/** What one entry costs at list prices, in nano-USD. The five classes add up to `amount`. */
export interface Estimate {
  readonly amount: number;
  readonly freshInput: number;
  readonly cacheReads: number;
  readonly cacheWrites: number;
  readonly output: number;
  /** Fees for hosted tools, such as web search. */
  readonly tools: number;
  /** Why the price is unknown. The amounts are then the least that the entry can cost, or 0. */
  readonly gap: Gap | undefined;
}

export type Pricer = (entry: Entry, normalized: Counts) => Estimate;

export const NO_COST: Estimate = {
  amount: 0,
  freshInput: 0,
  cacheReads: 0,
  cacheWrites: 0,
  output: 0,
  tools: 0,
  gap: undefined,
};
