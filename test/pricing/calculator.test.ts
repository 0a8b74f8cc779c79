/** The amounts in the sample came from genai-prices' own calculator: see scripts/refresh-prices.js. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { pricerFor } from '../../src/pricing/pricer.js';
import { bundledPrices, call, catalog } from '../support/evidence.js';

type Row = [string, string, Record<string, string>, string, number, number, number, number, number];
const rows: Row[] = JSON.parse(
  readFileSync(new URL('calculator-sample.json', import.meta.url), 'utf8'),
);

function batchPricedFrom(provider: string, model: string) {
  const { models } = catalog.providers.find(({ id }) => id === provider);
  const batch = models
    .find(({ id }) => id === model)
    .price_variants.filter((it) => it.when.processing);
  return batch.at(-1).constraint?.start_date ?? '';
}

const price = pricerFor(bundledPrices, { entries: [] });
const results = rows.flatMap((row) => {
  const [provider, model, when, time, input, reads, writes, output, usd] = row;
  const tier = when.service_tier ?? when.processing ?? when.speed;
  // Traces have no signal for the other conditions.
  if (tier === undefined && Object.keys(when).length > 0) return [];
  // Before the date of a batch price, the calculator charges a batch in full. We do not.
  if (tier === 'batch' && time < batchPricedFrom(provider, model)) return [];
  const counts = {
    input_tokens: input,
    cached_input_tokens: reads,
    cache_write_input_tokens: writes,
    output_tokens: output,
  };
  const entry = call(model, counts, {
    provider,
    tier,
    time: Date.parse(time),
    cacheWrite1hTokens: 0,
  });
  return [{ row, ours: price(entry, entry.counts), theirs: usd * 1e9 }];
});
const known = results.filter(({ ours }) => !ours.gap);

test("every price that we give is the calculator's, to the nano-USD", () => {
  expect(known.filter(({ ours, theirs }) => Math.abs(ours.amount - theirs) > 0.501)).toEqual([]);
});

test("no floor is above the calculator's amount", () => {
  expect(results.filter(({ ours, theirs }) => ours.amount > theirs + 0.501)).toEqual([]);
});

test('the prices compared span the catalog', () => {
  expect(known.length).toBeGreaterThan(400);
  const providers = new Set(known.map(({ row }) => row[0]));
  expect(providers.size).toBeGreaterThan(catalog.providers.length * 0.8);
});

test('the classes add up to the amount', () => {
  for (const { ours } of results) {
    const { amount, freshInput, cacheReads, cacheWrites, output, tools } = ours;
    expect(freshInput + cacheReads + cacheWrites + output + tools).toBe(amount);
  }
});
