/** Finds a model in the catalog, and decides whose price applies to it. */
import { getOrCreate } from '../collections.js';
import type { Listing, Seller } from './catalog.js';
import { isNamedBy, plainName, resembles, spellingsOf, stemsOf } from './names.js';
import { CORRECTIONS } from './supplement.js';

export interface Listings {
  /** The model's spellings, the most exact first. */
  names: string[];
  /** Who served the call, as the trace or a prefix of the model's name says. */
  provider?: string;
  /** It ran on the user's own hardware, so no listing gives its price. */
  isLocal: boolean;
  /** The price to use: the provider's if it lists the model, else the maker's. */
  listing?: Listing;
  /** The maker's own price. */
  original?: Listing;
  /** The maker that the name suggests, even if that does not list the model. */
  maker?: string;
}

const LOCAL_PROVIDER = /ollama|lm[-_ ]?studio|vllm|sglang|llama[-_.]?(?:cpp|file)|^(?:local|mlx)/;
/** `anthropic.claude-…`, perhaps after a region or an ARN. */
const BEDROCK_NAME = /(?:^|[/:])[a-z-]+\.[a-z][^/]*$/;
const BEDROCK_REGION = /(?:^|[/:])(?!global\.)[a-z-]+\.[a-z]+\.[a-z][^/]*$/;
/** Sellers that have names of their own for models, but host other makers' open weights. */
const HOSTS = ['cerebras', 'cloudflare', 'databricks', 'fireworks'];
const FREE: Listing['prices'] = { input_mtok: 0, cache_read_mtok: 0, output_mtok: 0 };

export function findListings(
  sellers: readonly Seller[],
  model: string,
  stated: string | undefined,
): Listings {
  const { prefix, names } = readName(sellers, model);
  const labels = [stated, prefix].flatMap((label) => (label ? plainName(label) : []));
  const { maker, original } = findMaker(sellers, names);
  const isLocal = labels.some((label) => LOCAL_PROVIDER.test(label));
  const found = { names, provider: stated ?? prefix, isLocal, original, maker };
  if (isLocal) return found;

  const [name = ''] = names;
  if (BEDROCK_NAME.test(name)) {
    const onBedrock = firstListing(sellersCalled(sellers, ['aws']), names);
    // A region can cost more than the maker's own API, so the maker's price is no substitute.
    if (onBedrock || BEDROCK_REGION.test(name)) return { ...found, listing: onBedrock };
  }
  if (name.endsWith(':free')) return { ...found, listing: freeListing(sellers, names) };
  const named = sellersCalled(sellers, labels);
  // `qwen/qwen3-coder` is OpenRouter's way to name a model, unless another reseller served it.
  const gateway = named.every((it) => it.model_match) ? sellersCalled(sellers, ['openrouter']) : [];
  const routed = names.filter((it) => it.includes('/'));
  const listing = firstListing(named, names) ?? original ?? firstListing(gateway, routed);
  return { ...found, listing };
}

/** Splits off the provider in `bedrock/…` or `openai:…`. In `llama3:latest`, there is none. */
function readName(sellers: readonly Seller[], model: string): { prefix?: string; names: string[] } {
  const [, prefix, mark, rest = ''] = /^([^/:]+)([/:])(.+)$/.exec(plainName(model)) ?? [];
  const names = spellingsOf(model);
  if (prefix === undefined || mark === '/') return { prefix, names };
  const isProvider = LOCAL_PROVIDER.test(prefix) || sellersCalled(sellers, [prefix]).length > 0;
  return isProvider ? { prefix, names: [...names, ...spellingsOf(rest)] } : { names };
}

function findMaker(
  sellers: readonly Seller[],
  names: readonly string[],
): Pick<Listings, 'maker' | 'original'> {
  const likely = sellers.filter((it) => names.some((name) => resembles(name, it.model_match)));
  if (likely[0]) return { maker: likely[0].id, original: firstListing(likely, names) };
  // A name such as `text-embedding-3-small` suggests no maker, but only one has it.
  const [only, another] = sellers.filter(
    (it) => it.model_match && !HOSTS.includes(it.id) && firstListing([it], names),
  );
  return only && !another ? { maker: only.id, original: firstListing([only], names) } : {};
}

/** OpenRouter's `:free` variants come and go, so any model that it lists may have had one. */
function freeListing(sellers: readonly Seller[], names: readonly string[]): Listing | undefined {
  const paid = names.map((name) => name.replace(/:free$/, ''));
  const listing =
    firstListing(sellersCalled(sellers, ['openrouter']), [...names, ...paid]) ??
    findMaker(sellers, names).original;
  return listing && { id: listing.id, match: listing.match, prices: FREE };
}

function sellersCalled(sellers: readonly Seller[], labels: readonly string[]): Seller[] {
  return labels.flatMap(
    (label) =>
      sellers.find(({ id }) => id === label) ??
      sellers.find(({ provider_match }) => resembles(label, provider_match)) ??
      [],
  );
}

function firstListing(sellers: readonly Seller[], names: readonly string[]): Listing | undefined {
  for (const seller of sellers) {
    for (const name of names) {
      const listing = candidatesFor(seller, name).find(({ match }) => isNamedBy(name, match));
      if (!listing) continue;
      const prices = CORRECTIONS[`${seller.id}/${listing.id}`];
      return prices ? { ...listing, prices } : listing;
    }
  }
  return undefined;
}

const INITIALS = 2;
const byInitials = new WeakMap<Seller, Map<string, Listing[]>>();

/** A trace can name thousands of models, so each is tried only on the listings that begin alike. */
function candidatesFor(seller: Seller, name: string): Listing[] {
  const known = byInitials.get(seller) ?? new Map<string, Listing[]>();
  byInitials.set(seller, known);
  const initials = name.slice(0, INITIALS);
  const beginsAlike = (stem: string): boolean => initials.startsWith(stem.slice(0, INITIALS));
  return getOrCreate(known, initials, () =>
    seller.models.filter(({ match }) => stemsOf(match).some(beginsAlike)),
  );
}
