/** What a model costs, in a form that leaves only integer arithmetic for each call. */
import { readCount, type Counts } from '../accounting/counts.js';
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
export function charge(rates: Rates, entry: Entry, counts: Counts): number | PricingCode {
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

  const units =
    times(fresh, rates.input) +
    times(reads, rates.read) +
    times(writes - hourWrites, rates.write) +
    times(hourWrites, rates.write1h) +
    times(output, rates.output) +
    times(searches, rates.search) +
    UNITS_PER_NANO / 2;
  if (Number.isNaN(units)) return 'rate_not_listed';
  if (units <= Number.MAX_SAFE_INTEGER) return (units - (units % UNITS_PER_NANO)) / UNITS_PER_NANO;
  return largeCharge([
    [fresh, rates.input],
    [reads, rates.read],
    [writes - hourWrites, rates.write],
    [hourWrites, rates.write1h],
    [output, rates.output],
    [searches, rates.search],
  ]);
}

function lacksPricedCacheCount(rates: Rates, counts: Counts): boolean {
  if (counts.cached_input_tokens === null && rates.read !== rates.input) return true;
  return counts.cache_write_input_tokens === null && !rates.writesOptional;
}

function times(count: number, rate: number | undefined): number {
  return count === 0 ? 0 : count * (rate ?? NaN);
}

/** Above about 9 USD, a double no longer holds every unit. */
function largeCharge(items: readonly [count: number, rate: number | undefined][]): number {
  const units = items.reduce((sum, [count, rate]) => sum + BigInt(count) * BigInt(rate ?? 0), 0n);
  return Number((units + BigInt(UNITS_PER_NANO / 2)) / BigInt(UNITS_PER_NANO));
}
