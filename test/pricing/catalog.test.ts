import { describe, expect, test } from 'vitest';
import { ONLY } from '../../src/accounting/measures.js';
import type { Counts } from '../../src/accounting/counts.js';
import type { Entry } from '../../src/accounting/evidence.js';
import { countGaps } from '../../src/accounting/count-gaps.js';
import { NO_COST } from '../../src/accounting/estimate.js';
import { accountOf } from '../../src/accounting/account.js';
import { reduce } from '../../src/accounting/reduce.js';
import { pricerFor } from '../../src/pricing/pricer.js';
import { pricingGaps } from '../../src/pricing/gaps.js';
import { bundledPrices, call, estimateOf, evidence, settle, usageOf } from '../support/evidence.js';

const SONNET = 'claude-sonnet-4-5';
const SMALL = { input_tokens: 1000, output_tokens: 100 };
const price = (
  model: string | undefined,
  counts: Partial<Counts> = SMALL,
  more: Partial<Entry> = {},
) => estimateOf(evidence([call(model, counts, more)]));

describe('names', () => {
  test.each([
    'claude-sonnet-4-5-20250929',
    ' Claude-Sonnet-4-5[1m]',
    'claude-sonnet-4-5-20250929[1m]',
    'anthropic/claude-sonnet-4.5',
    'gateway/anthropic/claude-sonnet-4-5',
    'claude-sonnet-4-5@default',
    'anthropic:claude-sonnet-4-5',
    'global.anthropic.claude-sonnet-4-5-20250929-v1:0',
    'claude-sonnet-4-5@20250929',
    'publishers/anthropic/models/claude-sonnet-4-5@20250929',
  ])('%s is Sonnet 4.5', (model) => expect(price(model)).toBe(1000 * 3000 + 100 * 15_000));

  test.each([
    ['claude-sonnet-5-5[1m]', 2000, 10_000],
    ['claude-3-5-sonnet-v2@20241022', 3000, 15_000],
    ['gpt-4o-2024-05-13', 5000, 15_000],
    ['gpt-5-2026-11-30', 1250, 10_000],
    ['models/gemini-2.5-flash-preview-09-2025', 300, 2500],
    ['claude-opus-5-6@default', 4000, 20_000],
    ['openai:gpt-5.4', 2500, 15_000],
    ['qwen/qwen3-coder', 300, 1000],
    ['qwen/qwen3-coder:free', 0, 0],
    ['openai/gpt-5.4:free', 0, 0],
    ['anthropic/claude-4.6-sonnet-20260217', 3000, 15_000],
    ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', 3300, 16_500],
    ['amazon.nova-pro-v1:0', 800, 3200],
    ['codex-mini-latest', 1500, 6000],
    ['gemini-2.0-flash-001', 100, 400],
  ])('%s has its own rates', (model, input, output) =>
    expect(price(model)).toBe(1000 * input + 100 * output),
  );

  test.each([
    'claude-sonnet-4-5-distill-mini',
    'claude-sonnet-4-50',
    'my-claude-sonnet-4-5',
    'claude-sonnet-5-9',
    'claude-sonnet-5-9:free',
    'qwen/qwen9-coder',
    'my-tuning:gpt-5',
    'us.anthropic.claude-sonnet-4-0',
    'ollama/deepseek-r1',
    'ollama:deepseek-r1',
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
        /^in-house: not listed; .*\{"provider":"mock","model_id":"in-house","rates"/,
      ),
    });
  });

  test('tokens of no model have no price, but no tokens cost nothing', () => {
    expect(price(undefined)).toBe('pricing_usage_incomplete');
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
    ['deepseek-r1', {}, { provider: 'ollama' }, 'model_not_in_catalog'],
    ['qwen/qwen3-coder', {}, { provider: 'groq' }, 'model_not_in_catalog'],
    ['gemma-3', {}, { provider: 'google' }, 'rate_not_listed'],
    [
      'anthropic/claude-sonnet-4.5',
      { cache_write_input_tokens: 9 },
      { provider: 'openrouter', cacheWrite1hTokens: 9 },
      'rate_not_listed',
    ],
    ['gpt-5.3', {}, { webSearches: 1 }, 'rate_not_listed'],
    ['gpt-realtime', {}, {}, 'rate_not_listed'],
    ['sonar', {}, { provider: 'perplexity' }, 'rate_not_listed'],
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
      price(
        'gpt-5',
        { input_tokens: reads, cached_input_tokens: reads },
        { tier: 'flex', kind: 'remainder' },
      );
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
    ['gpt-5', 'scale', 'rate_not_listed'],
    ['claude-opus-4-6', 'fast', 'rate_not_listed'],
  ])('%s in the %s tier', (model, tier, expected) =>
    expect(price(model, SMALL, { tier })).toBe(expected),
  );

  test('a tier takes nothing from the standard price', () => {
    expect(price('gpt-5', SMALL, { tier: 'flex', time: Date.UTC(2026, 0) })).toBe(
      'rate_not_listed',
    );
    expect(price('gpt-5.5', { input_tokens: 272_001 }, { tier: 'priority' })).toBe(
      'rate_not_listed',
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
      expect(estimateOf(evidence(entries))).toBe('price_ambiguous');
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

describe('signals', () => {
  const OPUS = 'claude-opus-5-5';
  const WRITES = { input_tokens: 1000, cache_write_input_tokens: 1000 };

  test('inference kept to the US costs a tenth more for each token, but not for a search', () => {
    expect(price(OPUS, SMALL, { region: 'us', webSearches: 1 })).toBe(6_600_000 + 10_000_000);
    expect(price(OPUS, SMALL, { region: 'us', tier: 'fast' })).toBe(13_200_000);
  });

  test('the region changes no price before Claude 4.6', () => {
    expect(price(SONNET, SMALL, { region: 'us' })).toBe(4_500_000);
    expect(price('claude-sonnet-4-6', SMALL, { region: 'us' })).toBe(4_950_000);
  });

  test('Gemini 2 charges for a grounded prompt, and Gemini 3 for each query', () => {
    const searches = (model: string) => price(model, {}, { webSearches: 3 });
    expect(searches('gemini-2.5-flash')).toBe(35_000_000);
    expect(searches('gemini-3.5-flash')).toBe(42_000_000);
    expect(price('gpt-5', {}, { fileSearches: 2 })).toBe(5_000_000);
  });

  test.each([
    ['cyber', '2026-12-01', 0],
    ['none', '2026-12-01', 0],
    ['bio', '2026-12-01', 4_000_000],
    ['bio', '2026-09-23', 0],
    ['none', '2026-06-02', 0],
    ['none', '2026-06-01', 4_000_000],
    ['unknown', '2026-06-01', 4_000_000],
    ['unknown', '2026-09-23', 0],
    ['unknown', '2026-09-24', 'price_ambiguous'],
  ])('a refusal of category %s on %s', (earlyRefusal, day, expected) =>
    expect(price(OPUS, { input_tokens: 1000 }, { earlyRefusal, time: Date.parse(day) })).toBe(
      expected,
    ),
  );

  test("a remainder's writes are short-lived only if all the run's others are", () => {
    const rest = call(OPUS, WRITES, { kind: 'remainder' });
    const beside = (cacheWrite1hTokens: number) =>
      estimateOf(evidence([call(OPUS, WRITES, { cacheWrite1hTokens }), rest]));
    expect([beside(0), beside(1)]).toEqual([10_000_000, 'pricing_cache_unreported']);
    expect(price('gpt-6-sol', WRITES)).toBe(2_500_000);
  });

  test('a call fills its window at the listed price, and embeddings may pass theirs', () => {
    expect(price('claude-haiku-4-5', { input_tokens: 200_000 })).toBe(200_000_000);
    expect(price('claude-sonnet-4-20250514', { input_tokens: 200_001 })).toBe(200_001 * 6000);
    const texts = { input_tokens: 100_000, cached_input_tokens: null };
    expect(price('text-embedding-3-small', texts)).toBe(2_000_000);
  });

  test.each<[string, string, Partial<Counts>, Partial<Entry>, number]>([
    ['writes of unknown lifetime', OPUS, WRITES, {}, 5_000_000],
    ['an unstated cache', 'gpt-5', { ...SMALL, cached_input_tokens: null }, {}, 1_125_000],
    ['no output count', 'gpt-5', { ...SMALL, output_tokens: null }, {}, 1_250_000],
    ['no input count', SONNET, { ...SMALL, input_tokens: null }, {}, 1_500_000],
    ['a call past its window', 'claude-haiku-4-5', { input_tokens: 200_001 }, {}, 200_001_000],
    ['an unlisted region', OPUS, SMALL, { region: 'eu' }, 6_000_000],
    ['an unlisted premium tier', OPUS, SMALL, { tier: 'priority' }, 6_000_000],
    ['any other unlisted tier', OPUS, SMALL, { tier: 'flex' }, 0],
    ['an unlisted search fee', 'gpt-5.3', SMALL, { webSearches: 1 }, 3_150_000],
    ['audio', 'gemini-2.0-flash', SMALL, { audioInputTokens: 9 }, 140_000],
    ['a long remainder', SONNET, { input_tokens: 300_000 }, { kind: 'remainder' }, 900_000_000],
    ['no date', 'o3', SMALL, {}, 2_800_000],
    ['an unlisted model', 'in-house', SMALL, {}, 0],
  ])('%s: no price, but a floor', (_, model, counts, more, floor) => {
    const entry = call(model, counts, more);
    const { gap, amount } = pricerFor(bundledPrices, { entries: [entry] })(entry, entry.counts);
    expect([gap?.model, amount]).toEqual([model, floor]);
  });
});

describe('dates', () => {
  const undated = (model: string, input_tokens: number, tier?: string) =>
    estimateOf(evidence([call(model, { input_tokens }, { tier })], { startedAt: undefined }));

  test('a call with no date has a price if every date gives the same', () => {
    expect(undated('claude-opus-4-6', 200_000)).toBe(200_000 * 5000);
    expect(undated('claude-opus-4-6', 200_001)).toBe('price_ambiguous');
    expect(undated('claude-opus-4-6', 200_001, 'batch')).toBe(200_001 * 2500);
    expect(undated('gpt-5.6-sol', 1, 'batch')).toBe('price_ambiguous');
  });

  test('the only batch price holds for as far back as the standard price was the same', () => {
    const batch = (model: string, input_tokens: number, day: string) =>
      price(model, { input_tokens }, { tier: 'batch', time: Date.parse(day) });
    expect(batch('o3', 1, '2025-06-10')).toBe(1000);
    expect(batch('o3', 1, '2025-06-09')).toBe('rate_not_listed');
    expect(batch('claude-opus-4-6', 200_000, '2026-03-01')).toBe(200_000 * 2500);
    expect(batch('claude-opus-4-6', 200_001, '2026-03-01')).toBe('rate_not_listed');
  });

  test("runs count as later from the 31st day after the catalog's", () => {
    const runs = [30.9, 31].map((days) =>
      evidence([call('o3', SMALL, { time: Date.parse(bundledPrices.date) + days * 86_400_000 })]),
    );
    expect(runs.map((run) => bundledPrices.countLaterRuns([run]))).toEqual([0, 1]);
  });

  const cut = Date.UTC(2025, 5, 10);
  const o3 = (time?: number, startedAt?: number) =>
    estimateOf(evidence([call('o3', { input_tokens: 1 }, { time })], { startedAt }));

  test("a call's own time decides, then its run's start, and never today", () => {
    expect([o3(cut - 1, cut), o3(cut, cut - 1), o3(undefined, cut - 1)]).toEqual([
      10_000, 2000, 10_000,
    ]);
    expect(o3()).toBe('price_ambiguous');
    expect(estimateOf(evidence([call('gpt-5', SMALL)], { startedAt: undefined }))).toBe(2_250_000);
  });

  test('a remainder has no price if that changed while its calls were made', () => {
    const rest = (from: number) =>
      price('o3', { input_tokens: 1 }, { kind: 'remainder', interval: { from, until: cut + 9 } });
    expect([rest(cut), rest(cut - 1)]).toEqual([2000, 'price_ambiguous']);
  });

  test('a price can depend on the hour', () => {
    const at = (hour: number) =>
      price('deepseek-chat', { input_tokens: 1 }, { time: Date.UTC(2025, 0, 5, hour, 30) });
    expect([at(0), at(15), at(16)]).toEqual([270, 270, 135]);
  });
});

describe('usage that arrives reduced', () => {
  const unpriced = (entry: Entry) => ({
    ...NO_COST,
    gap: pricingGaps.at('rate_not_listed', entry),
  });
  function reduced(entries: Entry[], gaps = evidence([]).gaps) {
    const part = reduce(accountOf(entries, gaps, unpriced), 'theirs');
    return evidence([], { reduced: [{ ...part, usage: { ...part.usage, priceList: undefined } }] });
  }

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
    expect(estimateOf(reduced([half, half]))).toBe('price_ambiguous');
    expect(estimateOf(reduced([half, call(undefined, SMALL)]))).toBe('pricing_usage_incomplete');
    expect(estimateOf(reduced([half], [lost]))).toBe('count_missing');
    expect(estimateOf(reduced([half, call(SONNET, { ...SMALL, cached_input_tokens: null })]))).toBe(
      'pricing_cache_unreported',
    );
  });
});
