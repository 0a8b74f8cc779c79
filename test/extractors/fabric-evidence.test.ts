import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { auditFixture, codesOf } from '../support/fixtures.js';
import { auditRecords, counts, result, saved, withEvidence } from './fabric-support.js';

const model = (name: string, more: object = {}) => ({ model: name, gaps: [], ...more });
const gap = (reason: string, ...dimensions: string[]) => ({ dimensions, reason });
const calls = (...usages: object[]) => ({
  requests: usages.map((usage) => ({ usage })),
  requests_exhaustive: true,
});
const all = (...models: object[]) => ({ models_exhaustive: true, models });
const some = (...models: object[]) => ({ models });
const APART = { input_tokens_include_cache: false };
const CACHE = { cached_input_tokens: 30, cache_write_input_tokens: 4 };

describe('reconciling evidence', () => {
  // Each row expects [complete, observed] for input, then for output.
  test.each<[string, object, object, (number | null)[], string[]]>([
    ['cache apart is added', counts(7, 2, { ...APART, ...CACHE }), {}, [41, 41, 2, 2], []],
    [
      'cache apart needs both parts',
      counts(7, 2, { ...APART, cached_input_tokens: 3 }),
      {},
      [null, null, 2, 2],
      ['cache_components_unreported'],
    ],
    [
      'no flag is harmless only beside zero parts',
      { input_tokens: 7, output_tokens: 2, reasoning_tokens: 0 },
      {},
      [null, null, 2, 2],
      ['cache_inclusion_unknown'],
    ],
    [
      'a gap on a part covers input stated without it',
      counts(7, 2, { ...APART, cached_input_tokens: 3 }),
      { gaps: [gap('unfinished_work', 'cache_write_input_tokens')] },
      [null, null, 2, 2],
      ['call_unfinished'],
    ],
    [
      "a gap on the provider's total is harmless",
      counts(7, 2),
      { gaps: [gap('missing_usage', 'total_tokens')] },
      [7, 7, 2, 2],
      [],
    ],
    [
      'requests in both conventions make up the run',
      {},
      all(model('m', calls(counts(7, 2, { ...APART, ...CACHE }), counts(50, 3)))),
      [91, 91, 5, 5],
      [],
    ],
    [
      "a gap on the run blocks the models' sum",
      {},
      {
        ...all(model('m', { reported: counts(9, 2) })),
        gaps: [gap('scope_unverified', 'input_tokens')],
      },
      [null, 9, 2, 2],
      ['calls_unrecorded'],
    ],
    [
      "the run's own observation is never added to its models'",
      {},
      { ...some(model('m', { reported: counts(9, 2) })), observed: counts(12, 3) },
      [null, 12, null, 3],
      ['attempt_lost'],
    ],
    [
      'an observation is not checked against its parts',
      {},
      { observed: counts(7, 2, CACHE) },
      [null, 7, null, 2],
      ['attempt_lost'],
    ],
    [
      "a request's gap reaches the run, and only an aligned one converts",
      {},
      all(
        model('m', {
          requests: [false, true].map((aligned) => ({
            usage: counts(7, 2, { ...APART, ...CACHE }),
            gap: 'unfinished_work',
            tokens_aligned: aligned,
          })),
        }),
      ),
      [null, 41, null, 4],
      ['call_unfinished'],
    ],
    [
      'a model that observed more than its total spoils that field',
      counts(9, 2),
      some(model('m', { reported: counts(9, 2), observed: counts(10, 2) })),
      [null, null, 2, 2],
      ['inconsistent_usage'],
    ],
    [
      'exhaustive models must reach the run',
      counts(9, 3),
      all(model('m', { reported: counts(9, 2) })),
      [9, 9, null, null],
      ['inconsistent_usage'],
    ],
    [
      'reasoning that the models supply must fit the output',
      counts(9, 3),
      all(model('m', { reported: { reasoning_tokens: 4 } })),
      [9, 9, null, null],
      ['inconsistent_usage'],
    ],
    [
      'an overflow spoils its own field alone',
      {},
      all(...['a', 'b'].map((name) => model(name, { reported: counts(2 ** 63, 2) }))),
      [null, null, 4, 4],
      ['token_count_out_of_range'],
    ],
  ])('%s', async (_, complete, accounting, expected, codes) => {
    const report = await auditRecords(withEvidence(complete, accounting));
    const { input_tokens, output_tokens, observed } = report.totals;
    expect([input_tokens, observed.input_tokens, output_tokens, observed.output_tokens]).toEqual(
      expected,
    );
    expect(codesOf(report)).toEqual(codes);
  });

  test('costs may differ by rounding, and by no more', async () => {
    const withCost = async (cost_usd: number) => {
      const third = counts(1, 1, { cost_usd: 1 / 3 });
      const evidence = withEvidence({ cost_usd }, all(model('m', calls(third, third, third))));
      return (await auditRecords(evidence)).totals;
    };
    expect((await withCost(1)).cost.reported.amount_nano_usd).toBe(1e9);
    expect(await withCost(1.000001)).toMatchObject({
      total_tokens: 6,
      cost: { reported: { amount_nano_usd: null } },
    });
  });

  test('reasoning that only some calls state is observed', async () => {
    const requests = calls(counts(5, 4, { reasoning_tokens: 3 }), counts(5, 4));
    const { totals } = await auditRecords(withEvidence({}, all(model('m', requests))));
    expect(totals).toMatchObject({
      total_tokens: 18,
      reasoning_tokens: null,
      observed: { reasoning_tokens: 3 },
    });
  });

  test('the detailed extension replaces a whole group', async () => {
    const record = withEvidence({ cached_input_tokens: 3 }) as any;
    Object.assign(record.usage, { input_tokens: 9, input_tokens_include_cache: true });
    const { totals } = await auditRecords(record);
    expect(totals).toMatchObject({ input_tokens: null, cached_input_tokens: 3 });
  });

  test('any mix of calls adds up, for the run and for each model', async () => {
    const call = fc.record({ fresh: fc.nat(1e6), output: fc.nat(1e6), apart: fc.boolean() });
    const runs = fc.array(fc.array(call, { minLength: 1 }), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(runs, async (models) => {
      const listed = models.map((list, index) => {
        const usages = list.map(({ fresh, output, apart }) =>
          counts(apart ? fresh : fresh + 34, output, { ...CACHE, ...(apart && APART) }),
        );
        return model(`m${index}`, calls(...usages));
      });
      const { totals } = await auditRecords(withEvidence({}, all(...listed)));
      const billed = models.map((list) => list.reduce((n, it) => n + it.fresh + 34 + it.output, 0));
      expect(totals.models?.map((it) => it.total_tokens)).toEqual(billed);
      expect(totals.total_tokens).toBe(billed.reduce((a, b) => a + b));
      expect(totals.requests).toBe(models.flat().length);
    });
    await fc.assert(property, { seed: 1, numRuns: 20 });
  });
});

describe('invalid accounting keeps the run and its outcome, and nothing else', () => {
  const inModel = (more: object) => withEvidence({}, some(model('m', more)));
  const savedAs = (usage: unknown) => result({ model_usage: usage });
  const savedModel = { model: 'm', ...saved(5, 2) };
  test.each<[object, string]>([
    [withEvidence(counts(1, 1), { gaps: [gap('missing_usage', 'input_tokens')] }), 'a gap names'],
    [withEvidence({}, some(model('m'), model('m', { provider: null }))), 'listed twice'],
    [inModel({ requests_exhaustive: true }), 'requests is empty'],
    [withEvidence(counts(1, 0), all()), 'models is empty'],
    [inModel({ observed: { cost_usd: 1e11 } }), 'cost is out of range'],
    [inModel(calls(counts(5, 1, { peak_request_input_tokens: 4 }))), 'peak'],
    [inModel({ reported: counts(5, 1), requests: [{ usage: counts(6, 1) }] }), 'do not add up'],
    [inModel({ reported: counts(5, 1), ...calls(counts(4, 1)) }), 'do not add up'],
    [inModel({ reported: counts(5, 1), requests: [{ usage: {}, gap: 'missing_usage' }] }), 'a gap'],
    [inModel({ surprise: 1 }), 'usage_accounting.models.0 does not fit'],
    [withEvidence(counts(-1, 1)), 'usage.input_tokens does not fit'],
    [savedAs('many'), 'model_usage does not fit'],
    [savedAs(saved(1.5, 2)), 'model_usage.input_tokens does not fit'],
    [savedAs(saved(5, 2, { gaps: [gap('missing_usage', 'input_tokens')] })), 'known count'],
    [savedAs(saved(5, 2, { total_tokens: 8 })), 'not input plus output'],
    [savedAs(saved(5, 2, { observed: { input_tokens: 6 } })), 'more was observed'],
    [savedAs(saved(5, 2, CACHE)), 'cache counts exceed'],
    [savedAs(saved(4, 2, some(savedModel))), 'models do not add up'],
    [savedAs(saved(6, 2, all(savedModel))), 'models do not add up'],
    [{ ...inModel({ requests_exhaustive: true }), model_usage: saved(5, 2) }, 'requests is empty'],
    [{ ...savedAs(saved(5, 2)), events: [{ kind: 'model_usage_invalid' }] }, 'Fabric rejected'],
  ])('case %#', async (record, detail) => {
    const { runs } = await auditRecords(record);
    expect(runs).toMatchObject([
      {
        outcome: 'succeeded',
        state: 'incomplete',
        model_usage: { total_tokens: null, observed: { input_tokens: null, output_tokens: null } },
        findings: [{ code: 'model_usage_invalid', detail: expect.stringContaining(detail) }],
      },
    ]);
  });
});

describe('a saved model_usage', () => {
  test('takes reasoning and the number of calls from its evidence', async () => {
    const { totals } = await auditFixture('fabric/model-usage-complete');
    expect(totals).toMatchObject({ reasoning_tokens: 288, requests: 5 });
    expect(totals.models?.map((it) => it.total_tokens)).toEqual([17478, 6947]);
  });

  test('proves no model unless its models are exhaustive', async () => {
    const usage = saved(9, 2, some({ model: 'm', ...saved(5, 2) }));
    const { totals } = await auditRecords(result({ model_usage: usage }));
    expect(totals).toMatchObject({
      total_tokens: 11,
      models: [{ total_tokens: null, observed: { total_tokens: 7 } }],
    });
    const late = await auditFixture('fabric/retry-and-late-call');
    expect(late.totals.models?.map((it) => it.total_tokens)).toEqual([null, null]);
  });

  test('has its sum for a model that two providers served', async () => {
    const models = ['a', 'b'].map((provider) => ({ model: 'm', provider, ...saved(5, 2) }));
    const { totals } = await auditRecords(result({ model_usage: saved(10, 4, all(...models)) }));
    expect(totals.models).toMatchObject([{ model: 'm', total_tokens: 14 }]);
  });

  test("keeps the provider's cost apart from Fabric's estimate", async () => {
    const cost = { reported: { amount_nano_usd: 70 }, estimated: { amount_nano_usd: 5e8 } };
    const { totals } = await auditRecords(result({ model_usage: saved(9, 2, { cost }) }));
    expect(totals.cost).toMatchObject({
      reported: { amount_nano_usd: 70 },
      estimated: { amount_nano_usd: null },
      harness_estimates: { USD: 0.5 },
    });
  });

  test('never has a null without a reason', async () => {
    const report = await auditRecords(result({ model_usage: saved(null, 2) }));
    expect(report.totals).toMatchObject({ input_tokens: null, output_tokens: 2 });
    expect(codesOf(report)).toEqual(['attempt_lost']);
  });
});
