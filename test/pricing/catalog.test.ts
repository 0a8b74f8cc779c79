import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { calcPrice } from '@pydantic/genai-prices';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ONLY } from '../../src/accounting/measures.js';
import type { Counts } from '../../src/accounting/counts.js';
import type { Entry } from '../../src/accounting/evidence.js';
import { countGaps } from '../../src/accounting/count-gaps.js';
import { NO_COST } from '../../src/accounting/estimate.js';
import { reduce } from '../../src/accounting/reduce.js';
import { pricingGaps } from '../../src/pricing/gaps.js';
import { ROOT } from '../support/cli.js';
import {
  bundledPrices,
  call,
  catalog,
  estimateOf,
  evidence,
  settle,
  usageOf,
} from '../support/evidence.js';

const SONNET = 'claude-sonnet-4-5';
const SMALL = { input_tokens: 1000, output_tokens: 100 };
const price = (
  model: string | undefined,
  counts: Partial<Counts> = SMALL,
  more: Partial<Entry> = {},
) => estimateOf(evidence([call(model, counts, more)]));

test('the price list is named after the installed catalog', () => {
  const manifest = join(ROOT, 'node_modules/@pydantic/genai-prices/package.json');
  expect(bundledPrices.name).toBe(
    `genai-prices@${JSON.parse(readFileSync(manifest, 'utf8')).version}`,
  );
});

describe('names', () => {
  test.each([
    'claude-sonnet-4-5-20250929',
    ' Claude-Sonnet-4-5[1m]',
    'claude-sonnet-4-5-20250929[1m]',
    'anthropic/claude-sonnet-4.5',
    'gateway/anthropic/claude-sonnet-4-5',
    'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    'claude-sonnet-4-5@20250929',
    'publishers/anthropic/models/claude-sonnet-4-5@20250929',
  ])('%s is Sonnet 4.5', (model) => expect(price(model)).toBe(1000 * 3000 + 100 * 15_000));

  test.each([
    ['claude-sonnet-5-5[1m]', 2000, 10_000],
    ['claude-3-5-sonnet-v2@20241022', 3000, 15_000],
    ['gpt-4o-2024-05-13', 5000, 15_000],
    ['gpt-5-2026-11-30', 1250, 10_000],
    ['models/gemini-2.5-pro-preview-05-06', 1250, 10_000],
    ['gemini-2.0-flash-001', 100, 400],
  ])('%s has its own rates', (model, input, output) =>
    expect(price(model)).toBe(1000 * input + 100 * output),
  );

  test.each([
    'claude-sonnet-4-5-distill-mini',
    'claude-sonnet-4-50',
    'my-claude-sonnet-4-5',
    'claude-sonnet-5-6',
    'deepseek-r1-distill-llama-70b',
    'gemini-2.5-pro-tuned',
    'gpt-5-nano-tiny',
    'sonnet',
    '__proto__',
  ])('%s is no listed model', (model) => {
    for (const provider of [undefined, 'google', 'bedrock']) {
      expect(price(model, SMALL, { provider })).toBe('model_not_in_catalog');
    }
  });

  test.each([
    ['amazon-bedrock', 'us.anthropic.claude-sonnet-4-5-20250929-v1:0', 3300, 16_500],
    ['bedrock', 'global.anthropic.claude-sonnet-4-5-20250929-v1:0', 3000, 15_000],
    [undefined, 'bedrock/us.anthropic.claude-sonnet-4-5-20250929-v1:0', 3300, 16_500],
    [
      undefined,
      'arn:aws:bedrock:us-east-1:1:inference-profile/eu.anthropic.claude-sonnet-4-5-20250929-v1:0',
      3300,
      16_500,
    ],
    ['mock', SONNET, 3000, 15_000],
    ['openai', SONNET, 3000, 15_000],
  ])('provider %s of %s', (provider, model, input, output) =>
    expect(price(model, SMALL, { provider })).toBe(1000 * input + 100 * output),
  );

  test('a gap names the model and shows the entry that would price it', () => {
    const { gaps } = settle(evidence([call('in-house', SMALL, { provider: 'mock', line: 7 })]));
    expect(gaps.find(({ code }) => code === 'model_not_in_catalog')).toMatchObject({
      line: 7,
      detail: expect.stringMatching(
        /^in-house; .*\{"provider":"mock","model_id":"in-house","rates"/,
      ),
    });
  });

  test('tokens of no model have no price, but no tokens cost nothing', () => {
    expect(price(undefined)).toBe('pricing_model_unnamed');
    expect(price('in-house', {})).toBe(0);
  });
});

describe('rates', () => {
  test('reads, both kinds of write and searches each have their own', () => {
    const counts = { ...SMALL, cached_input_tokens: 400, cache_write_input_tokens: 300 };
    expect(price(SONNET, counts, { cacheWrite1hTokens: 100, webSearches: 2 })).toBe(
      300 * 3000 + 400 * 300 + 200 * 3750 + 100 * 6000 + 100 * 15_000 + 2 * 10_000_000,
    );
  });

  test('writes are input where the maker has no charge for them, stated or not', () => {
    for (const writes of [300, null]) {
      expect(price('gpt-5', { ...SMALL, cache_write_input_tokens: writes })).toBe(2_250_000);
    }
  });

  test.each<[string, Partial<Counts>, Partial<Entry>, string]>([
    ['gpt-5-pro', { cached_input_tokens: 1 }, {}, 'rate_not_listed'],
    ['gemma-3', {}, {}, 'model_not_in_catalog'],
    ['gemma-3', {}, { provider: 'google' }, 'rate_not_listed'],
    [
      'anthropic/claude-sonnet-4.5',
      { cache_write_input_tokens: 9 },
      { provider: 'openrouter', cacheWrite1hTokens: 9 },
      'rate_not_listed',
    ],
    ['gpt-5.3', {}, { webSearches: 1 }, 'search_not_priced'],
    ['gpt-realtime', {}, {}, 'price_currency_or_unit_unsupported'],
    ['sonar', {}, { provider: 'perplexity' }, 'price_currency_or_unit_unsupported'],
    ['gpt-5', { cached_input_tokens: null }, {}, 'pricing_cache_unreported'],
    ['gpt-6-sol', { cache_write_input_tokens: null }, {}, 'pricing_cache_unreported'],
    [
      SONNET,
      { cache_write_input_tokens: 5 },
      { cacheWrite1hTokens: 6 },
      'pricing_usage_incomplete',
    ],
    [SONNET, {}, { cacheWrite1hTokens: NaN }, 'pricing_usage_incomplete'],
    [SONNET, {}, { webSearches: -1 }, 'pricing_usage_incomplete'],
    [SONNET, { output_tokens: null }, {}, 'count_missing,pricing_usage_incomplete'],
  ])('%s with %o and %o is not free', (model, counts, more, code) =>
    expect(price(model, { ...SMALL, ...counts }, more)).toBe(code),
  );

  test('a call is rounded half up, and is exact at any size', () => {
    const flex = (reads: number) =>
      price('gpt-5', { input_tokens: reads, cached_input_tokens: reads }, { tier: 'flex' });
    expect(flex(1)).toBe(63);
    expect(flex(2 ** 46 + 1)).toBe(2 ** 45 * 125 + 63);
    expect(flex(2 ** 52)).toBe('token_count_out_of_range');
  });
});

describe('tiers', () => {
  test('the long-context price starts above the threshold, for each call alone', () => {
    expect(price(SONNET, { input_tokens: 200_000 })).toBe(200_000 * 3000);
    expect(price(SONNET, { input_tokens: 200_001, output_tokens: 10 })).toBe(
      200_001 * 6000 + 10 * 22_500,
    );
    const half = call(SONNET, { input_tokens: 150_000 });
    expect(estimateOf(evidence([half, half]))).toBe(300_000 * 3000);
  });

  test.each([
    ['gpt-5', 'default', 2_250_000],
    ['gpt-5', 'priority', 4_500_000],
    ['gpt-5', 'fast', 4_500_000],
    ['gpt-5', 'flex', 1_125_000],
    [SONNET, 'batch', 2_250_000],
    ['gpt-5', 'scale', 'tier_not_priced'],
    ['claude-opus-4-6', 'fast', 'tier_not_priced'],
  ])('%s in the %s tier', (model, tier, expected) =>
    expect(price(model, SMALL, { tier })).toBe(expected),
  );

  test('a tier takes nothing from the standard price', () => {
    expect(price('gpt-5', SMALL, { tier: 'flex', time: Date.UTC(2026, 0) })).toBe(
      'tier_not_priced',
    );
    expect(price('gpt-5.5', { input_tokens: 272_001 }, { tier: 'priority' })).toBe(
      'tier_not_priced',
    );
    expect(price('o3', { ...SMALL, cached_input_tokens: 1 }, { tier: 'batch' })).toBe(
      'rate_not_listed',
    );
  });

  test('a remainder is priced only where its tier is certain', () => {
    const rest = (counts: Partial<Counts>, more: Partial<Entry> = {}) =>
      call(SONNET, counts, { kind: 'remainder', ...more });
    const long = { input_tokens: 200_001 };
    const unresolvable = [
      [rest(long)],
      [rest(long, { requests: 2 })],
      [call(SONNET, { ...long, output_tokens: 1 }), rest({ output_tokens: 5 })],
      [call(SONNET, long), rest(SMALL)],
      [call(SONNET, SMALL, { tier: 'batch' }), call(SONNET, SMALL), rest(SMALL, { tier: 'mixed' })],
      [call(SONNET, SMALL, { tier: 'batch' }), rest(SMALL)],
    ];
    for (const entries of unresolvable)
      expect(estimateOf(evidence(entries))).toBe('tiered_price_unresolvable');
    expect(estimateOf(evidence([rest({ input_tokens: 200_000 })]))).toBe(200_000 * 3000);
    expect(estimateOf(evidence([rest(long, { requests: 1 })]))).toBe(200_001 * 6000);
    expect(estimateOf(evidence([call(SONNET, SMALL), rest({ output_tokens: 5 })]))).toBe(
      4_500_000 + 5 * 15_000,
    );
    expect(estimateOf(evidence([call(SONNET, { ...long, output_tokens: 1 }), rest(SMALL)]))).toBe(
      200_001 * 6000 + 22_500 + 4_500_000,
    );
    expect(price('gpt-5', { input_tokens: 9e6 }, { kind: 'remainder' })).toBe(9e6 * 1250);
  });
});

describe('dates', () => {
  const cut = Date.UTC(2025, 5, 10);
  const o3 = (time?: number, startedAt?: number) =>
    estimateOf(evidence([call('o3', { input_tokens: 1 }, { time })], { startedAt }));

  test("a call's own time decides, then its run's start, and never today", () => {
    expect([o3(cut - 1, cut), o3(cut, cut - 1), o3(undefined, cut - 1)]).toEqual([
      10_000, 2000, 10_000,
    ]);
    expect(o3()).toBe('price_date_unknown');
    expect(estimateOf(evidence([call('gpt-5', SMALL)], { startedAt: undefined }))).toBe(2_250_000);
  });

  test('a price can depend on the hour', () => {
    const at = (hour: number) =>
      price('deepseek-chat', { input_tokens: 1 }, { time: Date.UTC(2026, 0, 5, hour, 30) });
    expect([at(0), at(15), at(16)]).toEqual([270, 270, 135]);
  });
});

describe('usage that arrives reduced', () => {
  const reduced = (entries: Entry[], gaps = evidence([]).gaps) =>
    evidence([], {
      reduced: [
        reduce(entries, gaps, (entry) => ({
          ...NO_COST,
          gap: pricingGaps.at('rate_not_listed', entry),
        })),
      ],
    });

  test("each model is priced as a remainder, whatever became of the source's estimate", () => {
    const usage = usageOf(
      reduced([call(SONNET, SMALL), call(SONNET, SMALL), call('gpt-5', SMALL)]),
    );
    expect(usage.models?.map(({ cost }) => cost.estimated.amount_nano_usd)).toEqual([
      9_000_000, 2_250_000,
    ]);
    expect(usage.cost).toMatchObject({
      estimated: { amount_nano_usd: 11_250_000 },
      price_list: bundledPrices.name,
    });
  });

  test('what cannot be priced as a remainder is null', () => {
    const half = call(SONNET, { input_tokens: 150_000 });
    const lost = countGaps.at('count_missing', half, { measures: ONLY.output_tokens });
    expect(estimateOf(reduced([half, half]))).toBe('tiered_price_unresolvable');
    expect(estimateOf(reduced([half, call(undefined, SMALL)]))).toBe('pricing_model_unnamed');
    expect(estimateOf(reduced([half], [lost]))).toBe('count_missing');
    expect(estimateOf(reduced([half, call(SONNET, { ...SMALL, cached_input_tokens: null })]))).toBe(
      'pricing_cache_unreported',
    );
  });
});

test("every price that we give for a listed name is the library's", () => {
  const listed = catalog.flatMap(({ id, models }) =>
    models.map((model) => ({ provider: id, model: model.id })),
  );
  const count = fc.nat(200_000);
  let compared = 0;
  const agrees = fc.property(
    fc.constantFrom(...listed),
    fc.tuple(count, fc.oneof(fc.constant(0), count), fc.oneof(fc.constant(0), count), count),
    fc.integer({ min: Date.UTC(2025, 0), max: Date.UTC(2027, 6) }),
    ({ provider, model }, [fresh, reads, writes, output], time) => {
      const tokens = { input_tokens: fresh + reads + writes, output_tokens: output };
      const ours = price(
        model,
        { ...tokens, cached_input_tokens: reads, cache_write_input_tokens: writes },
        { provider, time },
      );
      const usage = { ...tokens, cache_read_tokens: reads, cache_write_tokens: writes };
      const theirs = calcPrice(usage, model, { providerId: provider, timestamp: new Date(time) });
      if (typeof ours === 'string' || theirs?.model.id !== model) return;
      compared++;
      expect(Math.abs(ours - theirs.total_price * 1e9)).toBeLessThan(0.6);
    },
  );
  fc.assert(agrees, { seed: 5, numRuns: 1000 });
  expect(compared).toBeGreaterThan(400);
});
