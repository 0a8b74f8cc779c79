/** The user's own rates, in the format of NeMo Relay's pricing catalog. */
import { termsOf } from './catalog-tariff.js';
import { DOUBTS, type Doubt } from './gaps.js';
import type { Listings } from './listings.js';
import { plainName } from './names.js';
import type { RelayEntry, RelayRates } from './price-file-schema.js';
import { perMillion, type Rates, type Tariff } from './tariff.js';

/** Undefined if no entry is about the model. `factor` multiplies the price of every token. */
export function relayTariff(
  entries: readonly RelayEntry[],
  listings: Listings,
  tier: string | undefined,
  factor: number,
): Tariff | Doubt | undefined {
  const entry = findEntry(entries, listings, tier);
  if (!entry) return findEntry(entries, listings, undefined) && DOUBTS.tier;
  if (entry.currency.toUpperCase() !== 'USD' || entry.unit !== 'per_token') return DOUBTS.unit;
  const bands = entry.rate_schedule?.tiers.map((band) => ({
    from: band.min_prompt_tokens ?? 0,
    to: band.max_prompt_tokens ?? Infinity,
    rates: ratesOf(band.rates, listings, factor),
  }));
  const flat = entry.rates && {
    from: 0,
    to: Infinity,
    rates: ratesOf(entry.rates, listings, factor),
  };
  return [{ bands: bands ?? (flat ? [flat] : []) }];
}

/** The file that would price a model. Its rates are null, so that it is refused until filled in. */
export function blankFile(provider: string, model: string, tier: string | undefined): string {
  const entry = {
    provider,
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
function findEntry(
  entries: readonly RelayEntry[],
  { names, provider = '' }: Listings,
  tier: string | undefined,
): RelayEntry | undefined {
  const own = entries.filter((entry) => plainName(entry.provider) === plainName(provider));
  for (const candidates of [own, entries]) {
    for (const name of names) {
      const isIt = (listed: string): boolean => plainName(listed) === withTier(name, tier);
      const entry = candidates.find((it) => isIt(it.model_id) || it.aliases.some(isIt));
      if (entry) return entry;
    }
  }
  return undefined;
}

/** The catalog fills in what the format cannot state: search fees, and whether the cache is charged. */
function ratesOf(stated: RelayRates, listings: Listings, factor: number): Rates {
  const terms = termsOf(listings);
  const input = perMillion(stated.input_per_million, factor);
  const read = perMillion(stated.cache_read_per_million, factor);
  const writesAreInput = listings.original !== undefined && !terms.needsWrites;
  const write =
    perMillion(stated.cache_write_per_million, factor) ?? (writesAreInput ? input : undefined);
  const write1h = perMillion(stated.cache_write_1h_per_million, factor) ?? write;
  return {
    ...terms,
    needsReads: read === undefined ? terms.needsReads : read !== input,
    needsWrites: write === undefined ? terms.needsWrites : write !== input || write1h !== input,
    needsLifetime: write1h !== write,
    input,
    read,
    write,
    write1h,
    output: perMillion(stated.output_per_million, factor),
    audioDiffers: false,
  };
}
