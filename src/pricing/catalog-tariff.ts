/** Turns the catalog's prices into tariffs. */
import type { ConditionalPrice, ModelInfo, ModelPrice } from '@pydantic/genai-prices';
import { unique } from '../collections.js';
import type { PricingCode } from './gaps.js';
import type { Listings } from './listings.js';
import { perMillion, type Band, type Period, type Tariff } from './tariff.js';

/** Fees for each request, and output that is audio, images or priced apart. */
const BEYOND_TEXT = /^(?:requests_|output_(?!mtok))/;

export function catalogTariff(listings: Listings, tier: string | undefined): Tariff | PricingCode {
  const { listing } = listings;
  if (!listing) return 'model_not_in_catalog';
  const keys = standardPrices(listing).flatMap(({ prices }) => Object.keys(prices));
  if (keys.some((key) => BEYOND_TEXT.test(key))) return 'price_currency_or_unit_unsupported';
  const writesAreInput = !chargesForWrites(listing) && !makerChargesForWrites(listings);
  const search = searchFee(listing);
  const offers =
    tier === undefined ? standardPrices(listing).toReversed() : tierPrices(listing, tier);
  return offers.map(({ constraint, prices }) => ({
    ...periodOf(constraint),
    bands: bandsOf(prices, tier === undefined ? Infinity : longestInTier(listing, prices)).map(
      ({ from, to }): Band => {
        const rate = (key: string): number | undefined => perMillion(priceAt(prices[key], from));
        const write = rate(writesAreInput ? 'input_mtok' : 'cache_write_mtok');
        const rates = {
          input: rate('input_mtok'),
          read: rate('cache_read_mtok'),
          write,
          write1h: writesAreInput ? write : rate('cache_write_1h_mtok'),
          output: rate('output_mtok'),
          search,
          writesOptional: writesAreInput,
        };
        return { from, to, rates };
      },
    ),
  }));
}

/** A reseller's listing can leave out a charge that the maker has. Anthropic always has one. */
export function makerChargesForWrites({ original, maker }: Listings): boolean {
  return original ? chargesForWrites(original) : maker === 'anthropic';
}

/** The fee is the same in every tier. The catalog states it for a thousand searches. */
export function searchFee(listing: ModelInfo | undefined): number | undefined {
  const fee = listing && priceAt(currentPrices(listing).web_searches_kcount, 0);
  return fee === undefined ? undefined : perMillion(fee * 1000);
}

function chargesForWrites(listing: ModelInfo): boolean {
  return standardPrices(listing).some(({ prices }) => prices.cache_write_mtok !== undefined);
}

/** Later prices override earlier ones. */
function standardPrices({ prices }: ModelInfo): ConditionalPrice[] {
  return Array.isArray(prices) ? prices : [{ prices }];
}

function currentPrices(listing: ModelInfo): ModelPrice {
  return standardPrices(listing).at(-1)?.prices ?? {};
}

/** A tier has only the rates that it states: the library would fill in the standard ones. */
function tierPrices({ price_variants = [] }: ModelInfo, tier: string): ConditionalPrice[] {
  return price_variants.filter(({ when }) => (when.service_tier ?? when.processing) === tier);
}

/** Where long calls cost more, a tier with one flat price has none for them. */
function longestInTier(listing: ModelInfo, prices: ModelPrice): number {
  if (thresholdsOf(prices).length > 0) return Infinity;
  return thresholdsOf(currentPrices(listing))[0] ?? Infinity;
}

function periodOf(constraint: ConditionalPrice['constraint']): Omit<Period, 'bands'> {
  if (!constraint) return {};
  if (constraint.type === 'start_date') return { since: Date.parse(constraint.start_date) };
  const sinceMidnight = (time: string): number => Date.parse(`1970-01-01T${time}`);
  const { start_time, end_time } = constraint;
  return { hours: { from: sinceMidnight(start_time), before: sinceMidnight(end_time) } };
}

function bandsOf(prices: ModelPrice, longest: number): Omit<Band, 'rates'>[] {
  const ends = [...thresholdsOf(prices), longest];
  return ends.map((to, index) => ({ from: (ends[index - 1] ?? -1) + 1, to }));
}

/** The inputs above which some rate changes, in order. */
function thresholdsOf(prices: ModelPrice): number[] {
  const tiers = Object.values(prices).flatMap((it) => (typeof it === 'object' ? it.tiers : []));
  return unique(tiers.map(({ start }) => start)).sort((a, b) => a - b);
}

function priceAt(price: ModelPrice[string], input: number): number | undefined {
  if (typeof price !== 'object') return price;
  return price.tiers.findLast(({ start }) => input > start)?.price ?? price.base;
}
