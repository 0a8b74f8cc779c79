import { getOrCreate } from '../collections.js';
import { catalogTariff } from './catalog-tariff.js';
import type { Seller } from './catalog.js';
import type { PricingCode } from './gaps.js';
import { findListings } from './listings.js';
import { plainName } from './names.js';
import type { Tariff } from './tariff.js';
import { blankFile, userTariff, type Product, type UserPrices } from './user-prices.js';

/** A test keeps this in step with the installed package. */
const CATALOG_NAME = 'genai-prices@0.1.13';
const STANDARD_TIERS = new Set(['standard', 'default', 'on_demand']);

export interface Quote {
  tariff: Tariff | PricingCode;
  /** Names the model, and shows the --prices file that would price it. */
  advice: string;
}

type Optional = string | undefined;

/** The catalog with a user's prices on top. It looks each product up once. */
export class PriceList {
  /** Estimates are added or compared only if they were made on lists of the same name. */
  readonly name: string;
  readonly #catalog: readonly Seller[];
  readonly #user: UserPrices | undefined;
  readonly #quotes = new Map<Optional, Map<Optional, Map<string, Quote>>>();

  constructor(catalog: readonly Seller[], user?: UserPrices) {
    this.name = user ? `${CATALOG_NAME}+sha256:${user.sha256}` : CATALOG_NAME;
    this.#catalog = catalog;
    this.#user = user;
  }

  quote(model: string, provider: Optional, tier: Optional): Quote {
    const known = this.#quotes.get(tier)?.get(provider)?.get(model);
    if (known) return known;
    const quote = this.#lookUp({ model, provider, tier: specialTier(tier) });
    const ofTier = getOrCreate(this.#quotes, tier, () => new Map());
    getOrCreate(ofTier, provider, () => new Map()).set(model, quote);
    return quote;
  }

  #lookUp(product: Product): Quote {
    const { model, provider, tier } = product;
    const listings = findListings(this.#catalog, model, provider);
    const own = this.#user && userTariff(this.#user.entries, product, listings);
    const what = tier === undefined ? model : `${model} in the ${tier} tier`;
    return {
      tariff: own ?? catalogTariff(listings, tier),
      advice: `${what}; --prices file: ${blankFile(product, listings.maker)}`,
    };
  }
}

/** Undefined for the standard tier, under any of its names. */
export function specialTier(tier: Optional): Optional {
  const name = tier && plainName(tier);
  return !name || STANDARD_TIERS.has(name) ? undefined : name;
}
