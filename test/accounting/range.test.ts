import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CACHE_APART, type Entry } from '../../src/accounting/evidence.js';
import type { Gap } from '../../src/accounting/gaps.js';
import { losses } from '../../src/accounting/losses.js';
import { toModelUsage } from '../../src/accounting/model-usage.js';
import { sumUsage } from '../../src/accounting/usage.js';
import { anyRuns, call, evidence, settle, usageOf } from '../support/evidence.js';
import { auditFixture, cases } from '../support/fixtures.js';

const TOKENS = ['input_tokens', 'output_tokens', 'total_tokens'] as const;
const at = (line: number) => ({ file: 'trace.jsonl', line });
/** gpt-5 costs 1,250 nano-USD for an input token, 125 for a cached one, and 10,000 for output. */
const gpt = (line: number, input_tokens: number, more: Partial<Entry> = {}) =>
  call('gpt-5', { input_tokens, output_tokens: 100 }, { line, time: line * 1000, ...more });
const CALLS = [gpt(1, 1000), gpt(3, 2000), gpt(5, 3000)].map((it) => ({ ...it, time: undefined }));
const rangeWith = (...gaps: Gap[]) => usageOf(evidence(CALLS, { gaps })).range;

test('an exact run has no range, and a null figure has one', () => {
  expect(rangeWith()).toBeUndefined();
  const gap = losses.at('output_not_final', at(3), { clues: { characters: 2200 } });
  expect(rangeWith(gap)).toEqual({
    output_tokens: { at_least: 300, allowance: 1080 },
    total_tokens: { at_least: 6300, allowance: 1080 },
    estimated_cost_nano_usd: { at_least: 6000 * 1250 + 300 * 10_000, allowance: 1080 * 10_000 },
  });
});

describe('the allowance', () => {
  test.each<[string, Gap, number]>([
    ['a lost request is no larger than the next', losses.at('attempt_lost', at(2)), 2000],
    ['a last request has grown', losses.at('run_unfinished', at(6)), 3150 + 100 + 4000],
    ['a clue wins', losses.at('attempt_lost', at(2), { clues: { inputTokens: 7, count: 3 } }), 21],
    [
      'a warm-up is like the first call',
      losses.at('attempt_lost', at(6), { hides: 'warm_up' }),
      1000,
    ],
    [
      'a subagent makes a call for each tool use, and one more',
      losses.at('related_file_missing', at(2), {
        hides: 'subagent',
        clues: { inputTokens: 1000, toolUses: 4 },
      }),
      5 * 1000,
    ],
  ])('%s', (_, gap, input) => {
    expect(rangeWith(gap)?.input_tokens?.allowance).toBeCloseTo(input, -0.5);
  });

  test('a sum gives its sized part, and the number of runs that have none', () => {
    const sized = losses.at('attempt_lost', at(2));
    const unsized = losses.at('records_missing', at(2));
    const runs = [[sized], [unsized, unsized], [sized, unsized], []];
    const sum = sumUsage(runs.map((gaps) => settle(evidence(CALLS, { gaps })).usage));
    expect(toModelUsage(sum).range?.input_tokens).toEqual({
      at_least: 24_000,
      allowance: null,
      sized_allowance: 4000,
      unsized_runs: 2,
    });
  });

  test('nothing sizes a lost request in a run with no calls', () => {
    const gaps = [losses.at('run_unfinished', at(1))];
    expect(usageOf(evidence([], { gaps })).range?.total_tokens?.allowance).toBeNull();
  });

  test('a model with no price adds nothing to the floor of the cost, and leaves it unsized', () => {
    const { range } = usageOf(evidence([gpt(1, 1000), call('made-up', { input_tokens: 9 })]));
    expect(range).toEqual({
      estimated_cost_nano_usd: {
        at_least: 2_250_000,
        allowance: null,
        sized_allowance: 0,
        unsized_runs: 1,
      },
    });
  });
});

describe('the floor', () => {
  test('leaves out only the calls that a doubt could touch, which become its allowance', () => {
    const start = Date.UTC(2026, 11, 1);
    const entries = [1, 2, 3].map((n) => gpt(n, n * 1000, { time: start + n }));
    const interval = { from: start + 2, until: start + 2 };
    const gaps = [losses.at('calls_may_overlap', at(2), { interval })];
    expect(usageOf(evidence(entries, { gaps })).range?.total_tokens).toEqual({
      at_least: 4200,
      allowance: 2100,
    });
  });

  test('counts a cache once if the input may already hold it', () => {
    const counts = { input_tokens: 1000, cached_input_tokens: 900 };
    const entries = [call('gpt-5', counts, { convention: CACHE_APART })];
    const gaps = [losses.at('counts_unreliable', at(1), { hides: 'nothing', doubts: 'cache' })];
    expect(usageOf(evidence(entries, { gaps })).range).toMatchObject({
      input_tokens: { at_least: 1000, allowance: 900 },
      estimated_cost_nano_usd: { at_least: 100 * 1250 + 900 * 125 },
    });
  });

  test.each(cases.filter(({ truth }) => truth.billed))(
    'is not above the ledger of $name',
    async ({ name, truth: { billed } }) => {
      const { totals } = await auditFixture(name);
      const pairs = [
        { usage: totals, truth: billed },
        ...(totals.models ?? []).map((usage) => ({ usage, truth: billed?.models?.[usage.model] })),
      ];
      const tooHigh = pairs.flatMap(({ usage, truth }) =>
        TOKENS.filter((it) => (usage.range?.[it]?.at_least ?? 0) > (truth?.[it] ?? Infinity)),
      );
      expect(tooHigh).toEqual([]);
    },
  );
});

test('for any run, just the null figures have a range, and the classes add up', () => {
  const property = fc.property(anyRuns, (runs) => {
    const usage = toModelUsage(sumUsage(runs.map((run) => settle(run).usage)));
    for (const { range = {}, cost, ...figures } of [usage, ...(usage.models ?? [])]) {
      const known = { ...figures, estimated_cost_nano_usd: cost.estimated.amount_nano_usd };
      const fields = [...TOKENS, 'estimated_cost_nano_usd'] as const;
      expect(Object.keys(range)).toEqual(fields.filter((field) => known[field] === null));
    }
    const classes = Object.values(usage.cost.by_class_nano_usd ?? {});
    expect(classes.reduce((a, b) => a + b, 0)).toBe(usage.cost.estimated.observed_nano_usd ?? 0);
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});
