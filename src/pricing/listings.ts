/** Finds a model in the catalog. */
import type { ModelInfo } from '@pydantic/genai-prices';
import type { Seller } from './catalog.js';
import { isNamedBy, plainName, resembles, spellingsOf } from './names.js';

export interface Listings {
  /** The price to use: the named provider's if it lists the model, else the maker's. */
  listing?: ModelInfo;
  /** The maker's own price. */
  original?: ModelInfo;
  /** The maker that the name suggests, even if that does not list the model. */
  maker?: string;
}

export function findListings(
  catalog: readonly Seller[],
  model: string,
  provider: string | undefined,
): Listings {
  const names = spellingsOf(model);
  const makers = catalog.filter((it) => names.some((name) => resembles(name, it.model_match)));
  const route = model.includes('/') ? model.split('/', 1)[0] : undefined;
  const named = [provider, route].flatMap((label) => sellerCalled(catalog, label) ?? []);
  const original = firstListing(makers, names);
  return { listing: firstListing(named, names) ?? original, original, maker: makers[0]?.id };
}

function sellerCalled(catalog: readonly Seller[], label: string | undefined): Seller | undefined {
  if (label === undefined) return undefined;
  const name = plainName(label);
  return (
    catalog.find(({ id }) => id === name) ??
    catalog.find(({ provider_match }) => resembles(name, provider_match))
  );
}

function firstListing(sellers: readonly Seller[], names: readonly string[]): ModelInfo | undefined {
  for (const { models } of sellers) {
    for (const name of names) {
      const listing = models.find(({ match }) => isNamedBy(name, match));
      if (listing) return listing;
    }
  }
  return undefined;
}
