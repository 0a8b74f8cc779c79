/** The prices that a user gives with --prices. */
import { makerChargesForWrites, searchFee } from './catalog-tariff.js';
import type { PricingCode } from './gaps.js';
import type { Listings } from './listings.js';
import { plainName, spellingsOf } from './names.js';
import { perMillion, type Rates, type Tariff } from './tariff.js';
import type { UserEntry, UserRates } from './user-prices-schema.js';

export interface UserPrices {
  entries: readonly UserEntry[];
  sha256: string;
}

/** What a price is looked up by. */
export interface Product {
  model: string;
  provider?: string;
  tier?: string;
}

/** Undefined if the file says nothing of the model. */
export function userTariff(
  entries: readonly UserEntry[],
  product: Product,
  listings: Listings,
): Tariff | PricingCode | undefined {
  const entry = findEntry(entries, product);
  if (!entry) {
    return findEntry(entries, { ...product, tier: undefined }) ? 'tier_not_priced' : undefined;
  }
  if (entry.currency.toUpperCase() !== 'USD' || entry.unit !== 'per_token') {
    return 'price_currency_or_unit_unsupported';
  }
  const bands = entry.rate_schedule?.tiers.map((tier) => ({
    from: tier.min_prompt_tokens ?? 0,
    to: tier.max_prompt_tokens ?? Infinity,
    rates: ratesOf(tier.rates, listings),
  }));
  const flat = entry.rates
    ? [{ from: 0, to: Infinity, rates: ratesOf(entry.rates, listings) }]
    : [];
  return [{ bands: bands ?? flat }];
}

/** The file that would price a product. Its rates are null, so that it is refused until filled. */
export function blankFile({ model, provider, tier }: Product, maker: string | undefined): string {
  const entry = {
    provider: provider ?? maker ?? 'custom',
    model_id: withTier(model, tier),
    rates: {
      input_per_million: null,
      output_per_million: null,
      cache_read_per_million: null,
      cache_write_per_million: null,
    },
    prompt_cache: { read_accounting: 'separate' },
    pricing_as_of: 'YYYY-MM-DD',
    pricing_source: 'URL',
  };
  return JSON.stringify({ version: 1, entries: [entry] });
}

/** The format has no service tiers, so a tier is priced as a model of its own. */
function withTier(model: string, tier: string | undefined): string {
  return tier === undefined ? model : `${model}:${tier}`;
}

/** The named provider's entries come first, then anyone's, as in NeMo Relay. */
function findEntry(entries: readonly UserEntry[], product: Product): UserEntry | undefined {
  const { model, provider = model.split('/', 1)[0] ?? '', tier } = product;
  const own = entries.filter((entry) => plainName(entry.provider) === plainName(provider));
  const names = spellingsOf(model).map((name) => withTier(name, tier));
  for (const candidates of [own, entries]) {
    for (const name of names) {
      const isIt = (listed: string): boolean => plainName(listed) === name;
      const entry = candidates.find((it) => isIt(it.model_id) || it.aliases.some(isIt));
      if (entry) return entry;
    }
  }
  return undefined;
}

function ratesOf(stated: UserRates, listings: Listings): Rates {
  const input = perMillion(stated.input_per_million);
  const mayBeInput = !makerChargesForWrites(listings);
  const write =
    perMillion(stated.cache_write_per_million) ??
    (mayBeInput && listings.original ? input : undefined);
  return {
    input,
    read: perMillion(stated.cache_read_per_million),
    write,
    write1h: write,
    output: perMillion(stated.output_per_million),
    search: searchFee(listings.listing) ?? searchFee(listings.original),
    writesOptional: write === undefined ? mayBeInput : write === input,
  };
}
