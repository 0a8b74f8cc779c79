import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { countGaps } from '../../src/accounting/count-gaps.js';
import type { Counts } from '../../src/accounting/counts.js';
import { CACHE_APART, type Entry } from '../../src/accounting/evidence.js';
import type { ModelUsage } from '../../src/accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../../src/accounting/model-usage.js';
import { sumUsage } from '../../src/accounting/usage.js';
import { anyRuns, call, evidence, settle, usageOf } from '../support/evidence.js';

const GOOD = { input_tokens: 100, output_tokens: 10 };
const seeded = { seed: 5, numRuns: 200 };
const totalCodes = ({ gaps }: ModelUsage) =>
  gaps.filter((gap) => gap.dimensions.includes('total_tokens')).map((gap) => gap.code);
const beside = (counts: Partial<Counts>, more: Partial<Entry> = {}) =>
  usageOf(evidence([call('gpt-5', GOOD), call('o3', { ...GOOD, ...counts }, more)]));

describe('counts', () => {
  test('are converted to input with cache and output with reasoning', () => {
    const counts = { cached_input_tokens: 20, cache_write_input_tokens: 3, reasoning_tokens: 4 };
    const convention = { inputIncludesCache: false, outputIncludesReasoning: false };
    expect(beside(counts, { convention })).toMatchObject({
      ...counts,
      input_tokens: 223,
      output_tokens: 24,
      total_tokens: 247,
      requests: 2,
    });
  });

  test.each([-1, 1.5, NaN, Infinity, 2 ** 53])(
    'an input of %d nulls input, and only for its model',
    (input_tokens) => {
      const usage = beside({ input_tokens });
      expect(usage).toMatchObject({
        input_tokens: null,
        output_tokens: 20,
        observed: { input_tokens: 100 },
      });
      expect(totalCodes(usage)).toEqual(['count_invalid']);
      expect(usage.models?.map((model) => model.total_tokens)).toEqual([110, null]);
    },
  );

  test.each<[Partial<Counts>, Partial<Entry>, string, string]>([
    [
      { cached_input_tokens: 60, cache_write_input_tokens: 41 },
      {},
      'input_tokens',
      'inconsistent_usage',
    ],
    [{ reasoning_tokens: 11 }, {}, 'output_tokens', 'inconsistent_usage'],
    [{ output_tokens: null }, {}, 'output_tokens', 'count_missing'],
    [
      { cached_input_tokens: null },
      { convention: CACHE_APART },
      'input_tokens',
      'cache_components_unreported',
    ],
    [
      { cached_input_tokens: 1 },
      { convention: { ...CACHE_APART, inputIncludesCache: null } },
      'input_tokens',
      'cache_inclusion_unknown',
    ],
    [{ input_tokens: Number.MAX_SAFE_INTEGER }, {}, 'input_tokens', 'token_count_out_of_range'],
  ])('%o with %o nulls %s', (counts, more, field, code) => {
    const usage = beside(counts, more);
    expect(usage).toMatchObject({
      [field]: null,
      total_tokens: null,
      cost: { estimated: { amount_nano_usd: null } },
    });
    expect(usage.input_tokens ?? usage.output_tokens).not.toBeNull();
    expect(totalCodes(usage)).toEqual([code]);
  });

  test('a total can be too large although input and output are not', () => {
    const usage = beside({ input_tokens: 2 ** 52, output_tokens: 2 ** 52 });
    expect(totalCodes(usage)).toEqual(['token_count_out_of_range']);
  });

  test('an unstated cache count is null, and spares the total', () => {
    expect(beside({ cache_write_input_tokens: null })).toMatchObject({
      cache_write_input_tokens: null,
      total_tokens: 220,
    });
  });

  test('a reported cost is known only if every call has one in USD', () => {
    const reported = (...currencies: string[]) =>
      usageOf(
        evidence(
          currencies.map((currency) =>
            call('o3', GOOD, { reportedCost: { amount: 0.1, currency } }),
          ),
        ),
      ).cost.reported;
    expect(reported('USD', 'USD', 'USD').amount_nano_usd).toBe(300_000_000);
    expect(reported('USD', 'EUR')).toEqual({
      amount_nano_usd: null,
      observed_nano_usd: 100_000_000,
    });
  });
});

describe('gaps', () => {
  const entries = [call('gpt-5', GOOD), call('o3', GOOD)];
  const totalsWith = (model?: string) => {
    const gaps = [countGaps.at('count_missing', { file: 'trace.jsonl', line: 1 }, { model })];
    return usageOf(evidence(entries, { gaps })).models?.map((it) => [it.model, it.total_tokens]);
  };

  test('reach the model that they name, even one with no call, or else every model', () => {
    expect(totalsWith('o3')).toEqual([
      ['gpt-5', 110],
      ['o3', null],
    ]);
    expect(totalsWith('o4')).toEqual([
      ['gpt-5', 110],
      ['o3', 110],
      ['o4', null],
    ]);
    expect(totalsWith()).toEqual([
      ['gpt-5', null],
      ['o3', null],
    ]);
  });

  test("tokens of no model leave the run's total known, and no model's", () => {
    expect(usageOf(evidence([call('o3', GOOD), call(undefined, GOOD)]))).toMatchObject({
      total_tokens: 220,
      models_exhaustive: false,
      models: [{ total_tokens: null }],
    });
  });
});

describe('any runs', () => {
  test('grouping and order change no total', () => {
    const property = fc.property(anyRuns, fc.nat(4), (runs, cut) => {
      const parts = runs.map((run) => settle(run).usage);
      const groups = [parts.slice(cut), parts.slice(0, cut)].filter((group) => group.length > 0);
      expect(toModelUsage(sumUsage(groups.map(sumUsage)))).toEqual(toModelUsage(sumUsage(parts)));
    });
    fc.assert(property, seeded);
  });

  test('the order of the entries changes nothing', () => {
    const property = fc.property(anyRuns, (runs) => {
      for (const run of runs)
        expect(usageOf({ ...run, entries: run.entries.toReversed() })).toEqual(usageOf(run));
    });
    fc.assert(property, seeded);
  });

  test('a known output is the plain sum, and an estimate needs a total', () => {
    const property = fc.property(anyRuns, (runs) => {
      for (const run of runs) {
        const usage = usageOf(run);
        const sum = run.entries.reduce((all, { counts }) => all + (counts.output_tokens ?? NaN), 0);
        expect([null, sum]).toContain(usage.output_tokens);
        expect(usage.total_tokens === null && usage.cost.estimated.amount_nano_usd !== null).toBe(
          false,
        );
        expect(totalCodes(usage).length > 0).toBe(usage.total_tokens === null);
      }
    });
    fc.assert(property, seeded);
  });

  test('the public form loses nothing that a sum needs', () => {
    const property = fc.property(anyRuns, (runs) => {
      const parts = runs.map((run) => settle(run).usage);
      const reopened = parts.map((part) => fromModelUsage(toModelUsage(part)));
      expect(toModelUsage(sumUsage(reopened))).toEqual(toModelUsage(sumUsage(parts)));
    });
    fc.assert(property, seeded);
  });
});

test.each([0.5, -1, 1e300])(
  '%d requests is no count, and leaves only the calls unknown',
  (requests) => {
    expect(beside({}, { requests })).toMatchObject({
      requests: null,
      itemised_calls: 1,
      total_tokens: 220,
    });
  },
);
