import { waitForUpdate } from '@pydantic/genai-prices';

const PROSE = new Set(['name', 'description', 'price_comments']);

/**
 * A rolldown plugin that replaces src/pricing/catalog.ts with the data that it would load. The
 * library takes longer to import than a small audit takes to run. Here, a provider's models stay
 * text until a trace needs them.
 */
export function inlineCatalog() {
  return {
    name: 'inline-catalog',
    load: { filter: { id: /src[\\/]pricing[\\/]catalog\.ts$/ }, handler: catalogModule },
  };
}

async function catalogModule() {
  const sellers = (await waitForUpdate()).map(({ id, provider_match, model_match, models }) => ({
    id,
    provider_match,
    model_match,
    text: JSON.stringify(models, (key, value) => (PROSE.has(key) ? undefined : value)),
  }));
  return `
    export async function loadCatalog() {
      return ${JSON.stringify(sellers)}.map(({ text, ...seller }) => {
        let models;
        return { ...seller, get models() { return (models ??= JSON.parse(text)); } };
      });
    }`;
}
