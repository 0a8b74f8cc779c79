import { createHash } from 'node:crypto';
import { utimesSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import type { Counts } from '../../src/accounting/counts.js';
import type { Entry } from '../../src/accounting/evidence.js';
import { InputError } from '../../src/index.js';
import { loadPriceList, readPriceFile } from '../../src/pipeline/price-file.js';
import { PriceList } from '../../src/pricing/price-list.js';
import { call, catalog, estimateOf, evidence, settle } from '../support/evidence.js';
import { scratch } from '../support/scratch.js';

const SMALL = { input_tokens: 1000, output_tokens: 100 };
const rates = (input: number, more = {}) => ({
  input_per_million: input,
  output_per_million: 10,
  ...more,
});
const entry = (model_id: string, more = {}) => ({
  provider: 'acme',
  model_id,
  rates: rates(1),
  prompt_cache: { read_accounting: 'separate' },
  pricing_as_of: '2026-09-01',
  pricing_source: 'contract',
  ...more,
});
const fileOf = (...entries: object[]) => JSON.stringify({ version: 1, entries });
const catalogOf = (match: object) =>
  JSON.stringify([
    {
      id: 'openai',
      name: 'OpenAI',
      models: [
        { id: 'new', match, context_window: null, prices: { input_mtok: 7, output_mtok: 10 } },
      ],
    },
  ]);
const read = (content: string | Uint8Array) =>
  readPriceFile(join(scratch({ 'p.json': content }), 'p.json'));

async function pricing(...entries: object[]) {
  const list = new PriceList(catalog, [await read(fileOf(...entries))]);
  return (model: string, counts: Partial<Counts> = {}, more: Partial<Entry> = {}) =>
    estimateOf(evidence([call(model, { ...SMALL, ...counts }, more)]), list);
}

describe('prices', () => {
  test('win over the catalog under any spelling, and leave other models to it', async () => {
    const price = await pricing(entry('Claude-Sonnet-4-5', { aliases: ['sonnet'] }));
    for (const model of [
      'sonnet',
      'anthropic/claude-sonnet-4-5-20250929',
      'claude-sonnet-4-5[1m]',
    ]) {
      expect(price(model, {}, { provider: 'mock' })).toBe(2_000_000);
    }
    expect(price('claude-sonnet-4-5-distill-mini')).toBe('model_not_in_catalog');
    expect(price('gpt-5')).toBe(2_250_000);
  });

  test("the named provider's entry comes before the first one", async () => {
    const price = await pricing(entry('m'), entry('m', { provider: 'other', rates: rates(2) }));
    expect([price('m'), price('m', {}, { provider: 'Other' }), price('other/m')]).toEqual([
      2_000_000, 3_000_000, 3_000_000,
    ]);
  });

  test('a schedule wins over rates, and its bounds are inclusive', async () => {
    const tiers = [
      { max_prompt_tokens: 1000, rates: rates(2) },
      { min_prompt_tokens: 1001, max_prompt_tokens: 2000, rates: rates(4) },
    ];
    const price = await pricing(
      entry('m', {
        rate_schedule: { type: 'prompt_token_threshold', applies_to: 'full_request', tiers },
      }),
    );
    expect([1000, 1001, 2001].map((input_tokens) => price('m', { input_tokens }))).toEqual([
      3_000_000,
      5_004_000,
      'rate_not_listed',
    ]);
    expect(price('m', { input_tokens: 1001 }, { kind: 'remainder' })).toBe('price_ambiguous');
  });

  test('an absent cache rate is not free, and a rate of zero is', async () => {
    const free = rates(1, { cache_read_per_million: 0, cache_write_per_million: 2 });
    const price = await pricing(
      entry('m'),
      entry('gpt-5'),
      entry('claude-haiku-4-5'),
      entry('n', { rates: free }),
    );
    expect(price('m', { cached_input_tokens: 1 })).toBe('rate_not_listed');
    expect(price('m', { cache_write_input_tokens: 1 })).toBe('rate_not_listed');
    expect(price('m', { cache_write_input_tokens: null })).toBe(2_000_000);
    expect(price('gpt-5', { cache_write_input_tokens: 1 })).toBe(2_000_000);
    expect(price('claude-haiku-4-5', { cache_write_input_tokens: null })).toBe(
      'pricing_cache_unreported',
    );
    expect(
      price(
        'n',
        { cached_input_tokens: 600, cache_write_input_tokens: 400 },
        { cacheWrite1hTokens: 100 },
      ),
    ).toBe(1_800_000);
  });

  test('a one-hour rate makes the lifetime of writes matter', async () => {
    const both = rates(1, { cache_write_per_million: 2, cache_write_1h_per_million: 5 });
    const price = await pricing(entry('m', { rates: both }));
    const writes = { cache_write_input_tokens: 1000 };
    expect(price('m', writes, { cacheWrite1hTokens: 100 })).toBe(3_300_000);
    expect(price('m', writes)).toBe('pricing_cache_unreported');
  });

  test('cache rates equal to the input rate need no cache counts', async () => {
    const price = await pricing(
      entry('m', { rates: rates(1, { cache_read_per_million: 1, cache_write_per_million: 1 }) }),
    );
    expect(price('m', { cached_input_tokens: null, cache_write_input_tokens: null })).toBe(
      2_000_000,
    );
  });

  test('a standard price is not used for another tier, and searches keep their listed fee', async () => {
    const price = await pricing(entry('gpt-5'));
    expect(price('gpt-5', {}, { tier: 'priority' })).toBe('rate_not_listed');
    expect(price('gpt-5', {}, { webSearches: 1 })).toBe(12_000_000);
  });

  test('another currency or unit is neither converted nor replaced by the list price', async () => {
    const price = await pricing(
      entry('gpt-5', { currency: 'EUR' }),
      entry('m', { unit: 'gpu_hour', rates: null }),
    );
    expect([price('gpt-5'), price('m')]).toEqual(Array(2).fill('rate_not_listed'));
  });

  test.each<[string, Partial<Counts>, Partial<Entry>]>([
    ['claude-sonnet-4-5-distill-mini', {}, {}],
    ['claude-opus-4-6[1m]', {}, { tier: 'fast', provider: 'custom' }],
    ['gpt-5-pro', { cached_input_tokens: 500 }, {}],
  ])('the file that the gap of %s shows closes it, once filled in', async (model, counts, more) => {
    const { gaps } = settle(evidence([call(model, { ...SMALL, ...counts }, more)]));
    const shown = /\{.*/.exec(gaps.find((gap) => gap.detail)?.detail ?? '')?.[0] ?? '';
    await expect(read(shown)).rejects.toThrow(/input_per_million: .* USD for a million/);
    const filled = shown.replaceAll('null', '2');
    await read(filled);
    const price = await pricing(...JSON.parse(filled).entries);
    expect(price(model, counts, more)).toBe(1100 * 2000);
  });
});

describe('several files', () => {
  async function listOf(...contents: string[]) {
    const folder = scratch(Object.fromEntries(contents.map((it, at) => [`${at}.json`, it])));
    const paths = contents.map((_, at) => join(folder, `${at}.json`));
    for (const path of paths) utimesSync(path, new Date(), new Date('2027-03-02T10:00:00Z'));
    return loadPriceList(paths);
  }
  const prices = (list: PriceList, ...models: string[]) =>
    models.map((model) => estimateOf(evidence([call(model, SMALL)]), list));
  const newer = catalogOf({ or: [{ equals: 'gpt-9' }, { equals: 'gpt-5' }] });

  test.each([newer, `{"units":{},"providers":${newer}}`])(
    'a data.json adds to the bundled catalog, wins over it, and dates it: %#',
    async (content) => {
      const list = await listOf(content);
      expect(prices(list, 'gpt-9', 'gpt-5', 'gpt-5.4')).toEqual([8_000_000, 8_000_000, 4_000_000]);
      expect(list.date).toBe('2027-03-02');
    },
  );

  test('own rates win over any catalog, and an earlier file over a later one', async () => {
    const later = fileOf(entry('gpt-5', { rates: rates(2) }), entry('m', { rates: rates(3) }));
    const list = await listOf(newer, fileOf(entry('gpt-5')), later);
    expect(prices(list, 'gpt-5', 'm', 'gpt-9')).toEqual([2_000_000, 4_000_000, 8_000_000]);
    expect(list.name.split('+sha256:')).toHaveLength(4);
  });
});

describe('the file', () => {
  const text = fileOf(entry('m'));

  test('names the price list by its hash', async () => {
    const hash = createHash('sha256').update(text).digest('hex');
    expect(new PriceList(catalog, [await read(text)]).name).toMatch(
      new RegExp(`^genai-prices@.*\\+sha256:${hash}$`),
    );
  });

  test.each([
    ['UTF-8 with a mark', Buffer.from(`\uFEFF${text}`)],
    ['UTF-16LE', Buffer.from(`\uFEFF${text}`, 'utf16le')],
    ['UTF-16BE', Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ])('can be %s', async (_, bytes) =>
    expect((await read(bytes)).entries).toMatchObject([{ model_id: 'm' }]),
  );

  test.each([
    ['', 'not JSON'],
    ['{\n"version": oops\n}', 'not JSON'],
    ['[]', 'providers: lists no provider'],
    ['7', 'expected object'],
    [catalogOf({ regex: '(' }), 'providers[0].models[0].match'],
    ['{"version":2,"entries":[]}', 'version: expected 1'],
    [fileOf(entry('m', { rate: 1 })), 'entries[0]: Unrecognized key: "rate"'],
    [fileOf(entry(' ')), 'entries[0].model_id: must not be empty'],
    [fileOf(entry('m', { rates: undefined })), 'entries[0]: needs rates or rate_schedule'],
    [fileOf(entry('m', { rates: rates(-1) })), 'entries[0].rates.input_per_million'],
    [fileOf(entry('m'), entry('n', { aliases: ['M'] })), 'entries[1]: repeats acme/m'],
  ])('is refused in one line: %#', async (content, fault) => {
    const error = await read(content).catch((it) => it);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toContain(fault);
    expect(error.message).toMatch(/^--prices .*p\.json: .*$/);
  });

  test('must be there', async () => {
    await expect(readPriceFile(join(scratch(), 'absent.json'))).rejects.toThrow(
      /cannot read .*absent/,
    );
    await expect(readPriceFile(scratch())).rejects.toThrow(InputError);
  });
});

test('a catalog with no service tiers keeps the bundled ones, unless its price is another', async () => {
  const OPUS = 'claude-opus-5-5';
  const seller = catalog.providers.find(({ id }) => id === 'anthropic')!;
  const { match, prices } = seller.models.find(({ id }) => id === OPUS)!;
  const fastWith = async (prices: unknown) => {
    const text = JSON.stringify([{ id: 'anthropic', models: [{ id: OPUS, match, prices }] }]);
    const list = await loadPriceList(join(scratch({ 'p.json': text }), 'p.json'));
    return estimateOf(evidence([call(OPUS, SMALL, { tier: 'fast' })]), list);
  };
  expect(await fastWith(prices)).toBe(1000 * 8000 + 100 * 40_000);
  expect(await fastWith({ input_mtok: 1, output_mtok: 2 })).toBe('rate_not_listed');
});
