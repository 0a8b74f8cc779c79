/** What a model costs, in a form that leaves only integer arithmetic for each call. */
import type { Counts } from '../accounting/counts.js';
import type { Estimate } from '../accounting/estimate.js';
import type { PriceSignals } from '../accounting/price-signals.js';
import { isCount } from '../json.js';
import { DOUBTS, type Doubt } from './gaps.js';

/** The first period that fits a call's time decides its price, and then the first band that fits. */
export type Tariff = readonly Period[];

export interface Period {
  since?: number;
  /** Milliseconds into the UTC day. The span can cross midnight. */
  hours?: { from: number; before: number };
  /** It carries a listed price back to earlier dates, so it adds nothing for a call with no date. */
  isBackdated?: boolean;
  bands: readonly Band[];
}

/** The rates for a whole call whose input lies between the bounds, both inclusive. */
export interface Band {
  from: number;
  to: number;
  rates: Rates;
}

/** Whole millionths of a nano-USD for one token or search. An absent rate is not free. */
export interface Rates extends Terms {
  input: number | undefined;
  read: number | undefined;
  write: number | undefined;
  write1h: number | undefined;
  output: number | undefined;
  /** Audio input costs something other than text. */
  audioDiffers: boolean;
}

/** The part of a price that is the same in every tier and band, and under a user's own rates. */
export interface Terms {
  webSearch: number | undefined;
  fileSearch: number | undefined;
  oneSearchFeePerCall: boolean;
  /** Whether the price depends on these three, so that a trace must state them. */
  needsReads: boolean;
  needsWrites: boolean;
  needsLifetime: boolean;
}

/** An estimate in the making. With a doubt, its amounts are the least that the entry can cost. */
export type Charge = { -readonly [Key in keyof Estimate]: Estimate[Key] } & {
  doubt: Doubt | undefined;
};

/** What to charge for. For one call, both bounds are its input. */
export interface Work {
  counts: Counts;
  signals: PriceSignals;
  time: number | undefined;
  /** The input of each call that it stands for lies between these. */
  shortest: number;
  longest: number;
}

const UNITS_PER_NANO = 1_000_000;
const DAY_MS = 86_400_000;

export function perMillion(usd: number | undefined, factor = 1): number | undefined {
  return usd === undefined ? undefined : Math.round(usd * 1e9 * factor);
}

export function noCharge(doubt?: Doubt): Charge {
  return {
    amount: 0,
    freshInput: 0,
    cacheReads: 0,
    cacheWrites: 0,
    output: 0,
    tools: 0,
    gap: undefined,
    doubt,
  };
}

/** Work with no date has a known price if every listed period gives the same amount. */
export function charge(tariff: Tariff, work: Work): Charge {
  const { time } = work;
  let result: Charge | undefined;
  for (const { since, hours, isBackdated, bands } of tariff) {
    if (time === undefined) {
      if (!isBackdated) result = lowerCharge(result, chargeInBands(bands, work), DOUBTS.date);
      if (since === undefined && !hours) break;
    } else if (time >= (since ?? time) && (!hours || isWithin(hours, time % DAY_MS))) {
      return chargeInBands(bands, work);
    }
  }
  return result ?? noCharge(DOUBTS.tier);
}

/** Of two charges that could both apply, the lower. If they differ, it is only a floor. */
export function lowerCharge(a: Charge | undefined, b: Charge, doubt: Doubt): Charge {
  if (!a) return b;
  const lower = a.amount <= b.amount ? a : b;
  lower.doubt = a.doubt ?? b.doubt ?? (a.amount === b.amount ? undefined : doubt);
  return lower;
}

function isWithin({ from, before }: NonNullable<Period['hours']>, time: number): boolean {
  return from <= before ? time >= from && time < before : time >= from || time < before;
}

function chargeInBands(bands: readonly Band[], work: Work): Charge {
  let result: Charge | undefined;
  let unpriced = work.shortest;
  for (const { from, to, rates } of bands) {
    if (from > work.longest || to < work.shortest) continue;
    result = lowerCharge(result, chargeAt(rates, work), DOUBTS.lengths);
    if (from <= unpriced) unpriced = Math.max(unpriced, to + 1);
    if (unpriced > work.longest || unpriced === Infinity) return result;
  }
  // No seller charges less for a longer call, so the band below gives a floor.
  const below = bands.findLast(({ from }) => from <= work.shortest);
  result = below ? (result ?? chargeAt(below.rates, work)) : noCharge();
  result.doubt = work.shortest === work.longest ? DOUBTS.length : DOUBTS.lengths;
  return result;
}

/** Wherever a count or rate is unknown, this takes the cheapest reading and notes the doubt. */
function chargeAt(rates: Rates, { counts, signals }: Work): Charge {
  const hourWrites = signals.cacheWrite1hTokens ?? 0;
  const reads = counts.cached_input_tokens ?? 0;
  const writes = counts.cache_write_input_tokens ?? hourWrites;
  const fresh = (counts.input_tokens ?? reads + writes) - reads - writes;
  const { webSearches = 0, fileSearches = 0 } = signals;
  const isPossible =
    fresh >= 0 &&
    hourWrites <= writes &&
    isCount(hourWrites) &&
    isCount(webSearches + fileSearches);
  if (!isPossible) return noCharge(DOUBTS.counts);

  const mayBeReads = fresh > 0 && rates.needsReads && counts.cached_input_tokens === null;
  const mayBeWrites = fresh > 0 && rates.needsWrites && counts.cache_write_input_tokens === null;
  const freshRate = mayBeWrites ? Math.min(rates.input ?? 0, rates.write ?? Infinity) : rates.input;
  const isCheaperAsReads = mayBeReads && (rates.read ?? 0) < (freshRate ?? 0);

  const bill = new Bill();
  const freshInput = bill.add(isCheaperAsReads ? 0 : fresh, freshRate);
  const cacheReads = bill.add(isCheaperAsReads ? reads + fresh : reads, rates.read);
  const cacheWrites =
    bill.add(writes - hourWrites, rates.write) + bill.add(hourWrites, rates.write1h ?? rates.write);
  const output = bill.add(counts.output_tokens ?? 0, rates.output);
  const lacksRate = bill.lacksRate || (hourWrites > 0 && rates.write1h === undefined);
  const tools =
    bill.add(rates.oneSearchFeePerCall ? Math.min(webSearches, 1) : webSearches, rates.webSearch) +
    bill.add(fileSearches, rates.fileSearch);

  let doubt: Doubt | undefined;
  if (counts.input_tokens === null || counts.output_tokens === null) doubt = DOUBTS.counts;
  else if (mayBeReads || mayBeWrites) doubt = DOUBTS.cacheCount;
  else if (bill.lacksRate || lacksRate) doubt = lacksRate ? DOUBTS.rate : DOUBTS.search;
  else if (rates.audioDiffers && signals.audioInputTokens) doubt = DOUBTS.audio;
  else if (rates.needsLifetime && writes > 0 && signals.cacheWrite1hTokens === undefined) {
    doubt = DOUBTS.lifetime;
  }
  const amount = freshInput + cacheReads + cacheWrites + output + tools;
  return { amount, freshInput, cacheReads, cacheWrites, output, tools, gap: undefined, doubt };
}

/** Carries each item's fraction of a nano-USD on to the next, so only the sum is rounded, half up. */
class Bill {
  lacksRate = false;
  #fraction = UNITS_PER_NANO / 2;

  /** Count times rate can be too large for a double, so it is worked out in three smaller products. */
  add(count: number, rate: number | undefined): number {
    if (count === 0) return 0;
    if (rate === undefined) {
      this.lacksRate = true;
      return 0;
    }
    const wholeRate = Math.floor(rate / UNITS_PER_NANO);
    const restOfRate = rate - wholeRate * UNITS_PER_NANO;
    const millions = Math.floor(count / UNITS_PER_NANO);
    const units = (count - millions * UNITS_PER_NANO) * restOfRate + this.#fraction;
    const carried = Math.floor(units / UNITS_PER_NANO);
    this.#fraction = units - carried * UNITS_PER_NANO;
    return count * wholeRate + millions * restOfRate + carried;
  }
}
