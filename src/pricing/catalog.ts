import type { Provider } from '@pydantic/genai-prices';

export type Seller = Pick<Provider, 'id' | 'provider_match' | 'model_match' | 'models'>;

/** The data that ships in the library. Nothing here calls `updatePrices`, its only way online. */
export async function loadCatalog(): Promise<readonly Seller[]> {
  const { waitForUpdate } = await import('@pydantic/genai-prices');
  return (await waitForUpdate()) ?? [];
}
