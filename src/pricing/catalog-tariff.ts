/** Turns a listing of the catalog into a tariff. */
import { unique } from '../collections.js';
import type { Listing, Offer, Price, Prices } from './catalog.js';
import { DOUBTS, type Doubt } from './gaps.js';
import type { Listings } from './listings.js';
import { ONE_SEARCH_FEE_PER_CALL } from './supplement.js';
import { perMillion, type Band, type Period, type Tariff, type Terms } from './tariff.js';

/** Fees for each request, and output that is audio, images or priced apart. */
const BEYOND_TEXT = /^(?:requests_|output_(?!mtok))/;
/** The keys under which the catalog files what traces call a service tier. */
const TIER_KEYS = ['service_tier', 'processing', 'speed'];

/** `factor` multiplies the price of every token. */
export function catalogTariff(
  listings: Listings,
  tier: string | undefined,
  factor: number,
): Tariff | Doubt {
  const { listing } = listings;
  if (!listing) return listings.isLocal ? DOUBTS.local : DOUBTS.unlisted;
  const standard = standardOffers(listing);
  const keys = standard.flatMap(({ prices }) => Object.keys(prices));
  if (keys.some((key) => BEYOND_TEXT.test(key))) return DOUBTS.unit;
  const terms = termsOf(listings);
  const periodFor = ({ constraint, prices }: Offer, longest: number): Period => ({
    ...datesOf(constraint),
    bands: bandsOf(prices, longest, terms, factor),
  });
  if (tier === undefined) {
    // As in genai-prices itself, the first offer also covers any time that no offer covers.
    const offers = standard.map((offer, index) => (index === 0 ? { prices: offer.prices } : offer));
    return offers.toReversed().map((offer) => periodFor(offer, Infinity));
  }

  // A tier has only the rates that it states. genai-prices would fill in the standard ones.
  const offers = (listing.price_variants ?? []).filter(({ when }) => isTier(when, tier));
  // If the standard price rises above some length and a tier has only one flat price, that price is
  // known to hold only up to that length.
  const longestCovered = (prices: Prices, usual: Prices): number =>
    (thresholdsOf(prices).length === 0 ? thresholdsOf(usual)[0] : undefined) ?? Infinity;
  const periods = offers.map((it) => periodFor(it, longestCovered(it.prices, latest(listing))));
  const [only, another] = offers;
  if (tier !== 'batch' || !only || another) return periods;
  const earlier = offersAtSamePrice(standard, periods[0]?.since).map(({ constraint, prices }) => ({
    ...periodFor({ constraint, prices: only.prices }, longestCovered(only.prices, prices)),
    isBackdated: true,
  }));
  return [...periods, ...earlier];
}

/**
 * The catalog dates a batch price from the day on which it was first recorded. A batch costs a fixed
 * share of the standard price, so that price also holds for as far back as the standard one was the
 * same. This gives those standard offers, the latest first.
 */
function offersAtSamePrice(standard: readonly Offer[], time = -Infinity): Offer[] {
  const before = standard.filter(({ constraint }) => (datesOf(constraint).since ?? 0) <= time);
  const priceOf = ({ prices }: Offer): string =>
    [priceAt(prices.input_mtok, 0), priceAt(prices.output_mtok, 0)].join();
  const last = before.at(-1);
  const change = before.findLastIndex((offer) => last && priceOf(offer) !== priceOf(last));
  return before.slice(change + 1).toReversed();
}

/** A reseller's listing can leave out a charge that the maker has, so both listings count. */
export function termsOf({ listing, original, maker }: Listings): Terms {
  const both = [listing, original].filter((it) => it !== undefined);
  const isCharged = (key: string): boolean =>
    both.some((it) => standardOffers(it).some(({ prices }) => prices[key] !== undefined));
  const isFree = listing !== undefined && latest(listing).input_mtok === 0;
  const isAnthropic = maker === 'anthropic' && !isFree;
  // The catalog states a fee for a thousand searches.
  const fee = (key: string): number | undefined =>
    perMillion(priceAt(both.map((it) => latest(it)[key]).find(Boolean), 0), 1000);
  return {
    webSearch: fee('web_searches_kcount'),
    fileSearch: fee('storage_searches_kcount'),
    oneSearchFeePerCall: ONE_SEARCH_FEE_PER_CALL.test(original?.id ?? ''),
    needsReads: isAnthropic || isCharged('cache_read_mtok'),
    needsWrites: isAnthropic || isCharged('cache_write_mtok'),
    needsLifetime: isAnthropic || isCharged('cache_write_1h_mtok'),
  };
}

/**
 * The longest call that the listed price is known to cover. Sellers have opened longer windows at
 * higher prices, so a flat price says nothing beyond its own. An embedding request, which has no
 * output, can hold many texts that each fill the window.
 */
export function longestListedCall({ listing, original }: Listings): number {
  if (!listing || latest(listing).output_mtok === undefined) return Infinity;
  const window = listing.context_window ?? original?.context_window ?? Infinity;
  const thresholds = standardOffers(listing).flatMap(({ prices }) => thresholdsOf(prices));
  return thresholds.length > 0 ? Infinity : window;
}

function isTier(when: Record<string, string>, tier: string): boolean {
  const conditions = Object.entries(when);
  return conditions.length > 0 && conditions.every(([k, v]) => TIER_KEYS.includes(k) && v === tier);
}

function standardOffers({ prices }: Listing): Offer[] {
  return Array.isArray(prices) ? prices : [{ prices }];
}

function latest(listing: Listing): Prices {
  return standardOffers(listing).at(-1)?.prices ?? {};
}

function datesOf(constraint: Offer['constraint']): Pick<Period, 'since' | 'hours'> {
  if (!constraint) return {};
  if ('start_date' in constraint) return { since: Date.parse(constraint.start_date) };
  const sinceMidnight = (time: string): number => Date.parse(`1970-01-01T${time}`);
  const { start_time, end_time } = constraint;
  return { hours: { from: sinceMidnight(start_time), before: sinceMidnight(end_time) } };
}

function bandsOf(prices: Prices, longest: number, terms: Terms, factor: number): Band[] {
  const ends = [...thresholdsOf(prices), longest];
  return ends.map((to, index) => {
    const from = (ends[index - 1] ?? -1) + 1;
    const rate = (key: string): number | undefined =>
      perMillion(priceAt(prices[key], from), factor);
    const [input, read] = [rate('input_mtok'), rate('cache_read_mtok')];
    // Where nobody charges for cache writes, they are ordinary input.
    const write = terms.needsWrites ? rate('cache_write_mtok') : input;
    const rates = {
      ...terms,
      needsReads: terms.needsReads && read !== input,
      input,
      read,
      write,
      write1h: terms.needsWrites ? rate('cache_write_1h_mtok') : input,
      output: rate('output_mtok'),
      audioDiffers: (rate('input_audio_mtok') ?? input) !== input,
    };
    return { from, to, rates };
  });
}

/** The inputs above which some rate changes, in order. */
function thresholdsOf(prices: Prices): number[] {
  const tiers = Object.values(prices).flatMap((it) => (typeof it === 'object' ? it.tiers : []));
  return unique(tiers.map(({ start }) => start)).sort((a, b) => a - b);
}

function priceAt(price: Price | undefined, input: number): number | undefined {
  if (typeof price !== 'object') return price;
  const passed = price.tiers.filter(({ start }) => input > start);
  return passed.sort((a, b) => b.start - a.start)[0]?.price ?? price.base;
}
