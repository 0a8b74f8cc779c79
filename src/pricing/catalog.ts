/**
 * The price data of https://github.com/pydantic/genai-prices, as far as it is read. A listing:
 *
 *     {"id":"gpt-5","match":{"equals":"gpt-5"},"context_window":400000,
 *      "prices":{"input_mtok":1.25,"cache_read_mtok":0.125,"output_mtok":10},
 *      "price_variants":[{"when":{"service_tier":"flex"},"prices":{"input_mtok":0.625}}]}
 */
import { createRequire } from 'node:module';

export interface Catalog {
  version: string;
  /** The day of that release, as YYYY-MM-DD. */
  date: string;
  providers: readonly Seller[];
}

/** A model's maker, or a cloud or gateway that resells it. */
export interface Seller {
  id: string;
  /** Other names for the seller. */
  provider_match?: Match;
  /** What the names of the seller's own models look like. */
  model_match?: Match;
  models: readonly Listing[];
}

export interface Listing {
  id: string;
  match: Match;
  context_window?: number;
  /** In a list, the last offer that applies wins. */
  prices: Prices | Offer[];
  /** The prices of other service tiers. The first that applies wins. */
  price_variants?: (Offer & { when: Record<string, string> })[];
}

export interface Offer {
  constraint?: { start_date: string } | { start_time: string; end_time: string };
  prices: Prices;
}

/** USD for a million tokens (`_mtok`) or for a thousand uses (`_kcount`). */
export type Prices = Record<string, Price | undefined>;
/** A tier's price applies to a whole call whose input is above its `start`. */
export type Price = number | { base: number; tiers: { start: number; price: number }[] };

export type Match =
  | { or: Match[] }
  | { and: Match[] }
  | { regex: string }
  | { equals: string }
  | { contains: string }
  | { starts_with: string }
  | { ends_with: string };

/** The build replaces this function with the data: see scripts/inline-catalog.js. */
export function loadCatalog(): Catalog {
  return createRequire(import.meta.url)('../../data/genai-prices.json') as Catalog;
}
