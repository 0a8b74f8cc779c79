import { isDeepStrictEqual } from 'node:util';
import type { RunEvidence } from '../accounting/evidence.js';
import type { PriceSignals } from '../accounting/price-signals.js';
import { getOrCreate } from '../collections.js';
import { catalogTariff, longestListedCall } from './catalog-tariff.js';
import type { Catalog, Listing, Seller } from './catalog.js';
import type { Doubt } from './gaps.js';
import { findListings } from './listings.js';
import { plainName } from './names.js';
import type { RelayEntry } from './price-file-schema.js';
import { blankFile, relayTariff } from './relay-prices.js';
import { REGION_FACTORS, SAME_IN_EVERY_REGION } from './supplement.js';
import type { Tariff } from './tariff.js';

/** A file given with --prices: the user's own rates, or a catalog of genai-prices. */
export interface PriceFile {
  sha256: string;
  entries?: readonly RelayEntry[];
  catalog?: { date: string; providers: readonly Seller[] };
}

/** What a price is looked up by. */
export interface Product extends Pick<PriceSignals, 'tier' | 'region'> {
  model: string;
  provider?: string;
}

export interface Quote {
  tariff: Tariff | Doubt;
  longestCall: number;
  /** The region has no listed price, so the tariff is that of no region, and only a floor. */
  lacksRegion: boolean;
  /** A gap's detail: the model, the doubt and, if it would help, the --prices file to fill in. */
  explain(doubt: Doubt): string;
}

const FRESH_DAYS = 30;
const STANDARD_TIERS = new Set(['standard', 'default', 'on_demand']);

/**
 * The bundled catalog with the user's files on top. Own rates win over any catalog, and an earlier
 * file wins over a later one. It looks each product up once.
 */
export class PriceList {
  /** Estimates are added or compared only if they were made on lists of the same name. */
  readonly name: string;
  /** The day on which the catalog was current, as YYYY-MM-DD. */
  readonly date: string;
  readonly #sellers: readonly Seller[];
  readonly #entries: readonly RelayEntry[];
  readonly #quotes = new Map<string, (Product & { quote: Quote })[]>();

  constructor(bundled: Catalog, files: readonly PriceFile[] = []) {
    const given = files.flatMap((file) => file.catalog ?? []);
    const hashes = files.map((file) => `+sha256:${file.sha256}`);
    this.name = `genai-prices@${bundled.version}${hashes.join('')}`;
    this.date = (given[0] ?? bundled).date;
    this.#sellers = joinSellers([...given, bundled].flatMap((catalog) => catalog.providers));
    this.#entries = files.flatMap((file) => file.entries ?? []);
  }

  /** This runs for every call, so a product that was seen before is found without making a key. */
  quote(model: string, { provider, tier, region }: Omit<Product, 'model'>): Quote {
    const known = getOrCreate(this.#quotes, model, Array<Product & { quote: Quote }>);
    for (const it of known) {
      if (it.provider === provider && it.tier === tier && it.region === region) return it.quote;
    }
    const quote = this.#lookUp({ model, provider, tier: specialTier(tier), region });
    known.push({ model, provider, tier, region, quote });
    return quote;
  }

  /** How many runs have calls more than 30 days after the catalog's date, when prices may be others. */
  countLaterRuns(runs: readonly Pick<RunEvidence, 'entries' | 'startedAt'>[]): number {
    const limit = Date.parse(this.date) + (FRESH_DAYS + 1) * 86_400_000;
    return runs.filter(({ entries, startedAt = 0 }) =>
      entries.some(({ time, interval }) => (time ?? interval?.until ?? startedAt) >= limit),
    ).length;
  }

  #lookUp({ model, provider, tier, region }: Product): Quote {
    const listings = findListings(this.#sellers, model, provider);
    const isFlat = region === undefined || SAME_IN_EVERY_REGION.test(listings.original?.id ?? '');
    const factor = isFlat ? 1 : REGION_FACTORS.get(`${listings.maker}/${region}`);
    const own = relayTariff(this.#entries, listings, tier, factor ?? 1);
    const what = [model, tier && `in the ${tier} tier`, region && `in region ${region}`];
    const details = new Map<Doubt, string>();
    const detailOf = (doubt: Doubt): string => {
      const file = blankFile(provider ?? listings.maker ?? 'custom', model, tier);
      const advice = doubt.showsEntry ? `; --prices file: ${file}` : '';
      return `${what.filter(Boolean).join(' ')}: ${doubt.what}${advice}`;
    };
    return {
      tariff: own ?? catalogTariff(listings, tier, factor ?? 1),
      longestCall: own ? Infinity : longestListedCall(listings),
      lacksRegion: factor === undefined,
      explain: (doubt) => getOrCreate(details, doubt, () => detailOf(doubt)),
    };
  }
}

/** Undefined for the standard tier, under any of its names. */
export function specialTier(tier: string | undefined): string | undefined {
  const name = tier && plainName(tier);
  return !name || STANDARD_TIERS.has(name) ? undefined : name;
}

/** Where several catalogs have a seller, the earlier one's listings come first. */
function joinSellers(all: readonly Seller[]): Seller[] {
  const byId = new Map<string, Seller>();
  for (const seller of all) {
    const first = byId.get(seller.id);
    const models = first?.models.map((it) => withTiers(it, seller.models)).concat(seller.models);
    const joined = models && { ...seller, ...first, models };
    byId.set(seller.id, joined ?? seller);
  }
  return [...byId.values()];
}

/**
 * A catalog in an older format lists no service tiers. Those of another catalog still hold for a
 * model whose standard prices are the same in both.
 */
function withTiers(listing: Listing, others: readonly Listing[]): Listing {
  if (listing.price_variants) return listing;
  const same = others.find(
    (it) => it.id === listing.id && isDeepStrictEqual(it.prices, listing.prices),
  );
  return same?.price_variants ? { ...listing, price_variants: same.price_variants } : listing;
}
