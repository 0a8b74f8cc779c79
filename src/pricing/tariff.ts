/** What a model costs, in a form that leaves only integer arithmetic for each call. */
import { readCount, type Counts } from '../accounting/counts.js';
import type { Estimate } from '../accounting/estimate.js';
import type { Entry } from '../accounting/evidence.js';
import type { PricingCode } from './gaps.js';

/** Whole millionths of a nano-USD for one token or search. An absent rate is not free. */
export interface Rates {
  input?: number;
  read?: number;
  write?: number;
  write1h?: number;
  output?: number;
  search?: number;
  /** Nothing shows that the model charges for cache writes, so their count may be absent. */
  writesOptional: boolean;
}

/** The rates for a whole call whose input lies between the bounds, both inclusive. */
export interface Band {
  from: number;
  to: number;
  rates: Rates;
}

export interface Period {
  since?: number;
  /** Milliseconds into the UTC day. The span can cross midnight. */
  hours?: { from: number; before: number };
  bands: readonly Band[];
}

/** The first period and the first band that fit a call decide its price. */
export type Tariff = readonly Period[];

const UNITS_PER_NANO = 1_000_000;
const DAY_MS = 86_400_000;

export function perMillion(usd: number | null | undefined): number | undefined {
  return typeof usd === 'number' ? Math.round(usd * 1e9) : undefined;
}

export function bandsAt(tariff: Tariff, time: number | undefined): readonly Band[] | PricingCode {
  for (const { since, hours, bands } of tariff) {
    if (since === undefined && !hours) return bands;
    if (time === undefined) return 'price_date_unknown';
    if (time >= (since ?? time) && (!hours || isWithin(hours, time % DAY_MS))) return bands;
  }
  return 'tier_not_priced';
}

function isWithin({ from, before }: NonNullable<Period['hours']>, time: number): boolean {
  return from <= before ? time >= from && time < before : time >= from || time < before;
}

/** The rates for calls whose input is known to lie between `least` and `most`. */
export function ratesFor(bands: readonly Band[], least: number, most: number): Rates | PricingCode {
  for (const { from, to, rates } of bands) {
    if (from > most || to < least) continue;
    return from <= least && most <= to ? rates : 'tiered_price_unresolvable';
  }
  return 'tier_not_priced';
}

/** An entry's cost in nano-USD, rounded half up. */
export function charge(rates: Rates, entry: Entry, counts: Counts): Estimate | PricingCode {
  const { input_tokens: input, output_tokens: output } = counts;
  const reads = counts.cached_input_tokens ?? 0;
  const hourWrites = readCount(entry.cacheWrite1hTokens) ?? 0;
  const writes = counts.cache_write_input_tokens ?? hourWrites;
  const searches = readCount(entry.webSearches) ?? 0;
  if (input === null || output === null) return 'pricing_usage_incomplete';
  const fresh = input - reads - writes;
  if (!(fresh >= 0 && hourWrites <= writes && searches >= 0)) return 'pricing_usage_incomplete';
  if (fresh > 0 && lacksPricedCacheCount(rates, counts)) return 'pricing_cache_unreported';
  if (searches > 0 && rates.search === undefined) return 'search_not_priced';

  const bill = new Bill();
  const freshInput = bill.add(fresh, rates.input);
  const cacheReads = bill.add(reads, rates.read);
  const cacheWrites =
    bill.add(writes - hourWrites, rates.write) + bill.add(hourWrites, rates.write1h);
  const outputCost = bill.add(output, rates.output);
  const tools = bill.add(searches, rates.search);
  const amount = freshInput + cacheReads + cacheWrites + outputCost + tools;
  if (Number.isNaN(amount)) return 'rate_not_listed';
  return { amount, freshInput, cacheReads, cacheWrites, output: outputCost, tools, gap: undefined };
}

/** Carries each item's fraction of a nano-USD to the next, so that only the sum is rounded. */
class Bill {
  #fraction = UNITS_PER_NANO / 2;

  add(count: number, rate: number | undefined): number {
    if (count === 0) return 0;
    if (rate === undefined) return NaN;
    const part = rate % UNITS_PER_NANO;
    const whole = count * ((rate - part) / UNITS_PER_NANO);
    const low = count % UNITS_PER_NANO;
    const units = low * part + this.#fraction;
    this.#fraction = units % UNITS_PER_NANO;
    return (
      whole + ((count - low) / UNITS_PER_NANO) * part + (units - this.#fraction) / UNITS_PER_NANO
    );
  }
}

function lacksPricedCacheCount(rates: Rates, counts: Counts): boolean {
  if (counts.cached_input_tokens === null && rates.read !== rates.input) return true;
  return counts.cache_write_input_tokens === null && !rates.writesOptional;
}
