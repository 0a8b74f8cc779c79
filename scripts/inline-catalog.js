import { readFileSync } from 'node:fs';

/**
 * A rolldown plugin that replaces src/pricing/catalog.ts with the data that it would load. Each
 * provider's models stay text until a trace needs them, since most audits need one or two.
 */
export function inlineCatalog() {
  return {
    name: 'inline-catalog',
    load: { filter: { id: /src[\\/]pricing[\\/]catalog\.ts$/ }, handler: catalogModule },
  };
}

export function catalogCredit() {
  const { version } = readCatalog();
  return { name: 'genai-prices', version, licence: 'data/genai-prices.LICENSE' };
}

function readCatalog() {
  return JSON.parse(readFileSync('data/genai-prices.json', 'utf8'));
}

function catalogModule() {
  const { version, date, providers } = readCatalog();
  const sellers = providers.map((seller) => ({ ...seller, models: JSON.stringify(seller.models) }));
  return `
    export function loadCatalog() {
      const providers = ${JSON.stringify(sellers)}.map(({ models: text, ...seller }) => {
        let models;
        return { ...seller, get models() { return (models ??= JSON.parse(text)); } };
      });
      return { ...${JSON.stringify({ version, date })}, providers };
    }`;
}
