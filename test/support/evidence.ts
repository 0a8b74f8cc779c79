import fc from 'fast-check';
import { COUNT_FIELDS, ZERO_COUNTS, type Counts } from '../../src/accounting/counts.js';
import {
  CACHE_APART,
  INCLUSIVE,
  type Entry,
  type RunEvidence,
} from '../../src/accounting/evidence.js';
import { GAP_REASONS, type Gap } from '../../src/accounting/gaps.js';
import { EVERYTHING, INPUT_SIDE, ONLY } from '../../src/accounting/measures.js';
import { toModelUsage } from '../../src/accounting/model-usage.js';
import { settleRun } from '../../src/analysis/run.js';
import { loadCatalog } from '../../src/pricing/catalog.js';
import { PriceList } from '../../src/pricing/price-list.js';

export const catalog = loadCatalog();
export const bundledPrices = new PriceList(catalog);

/** Counts that are not given are zero. */
export const call = (
  model: string | undefined,
  counts: Partial<Counts>,
  more: Partial<Entry> = {},
): Entry => ({
  kind: 'call',
  model,
  counts: { ...ZERO_COUNTS, ...counts },
  file: 'trace.jsonl',
  line: 1,
  ...more,
});

export const evidence = (entries: Entry[], more: Partial<RunEvidence> = {}): RunEvidence => ({
  id: 'run',
  harness: 'test',
  outcome: 'succeeded',
  startedAt: Date.UTC(2026, 11, 1),
  files: ['trace.jsonl'],
  labels: {},
  entries,
  gaps: [],
  ...more,
});

export const settle = (run: RunEvidence, list = bundledPrices) => settleRun(run, new Set(), list);
export const usageOf = (run: RunEvidence, list = bundledPrices) =>
  toModelUsage(settle(run, list).usage);

/** The estimate in nano-USD, or the codes that null it. */
export function estimateOf(run: RunEvidence, list = bundledPrices) {
  const { cost, gaps } = usageOf(run, list);
  const codes = gaps
    .filter((gap) => gap.dimensions.includes('estimated_cost'))
    .map((gap) => gap.code);
  return cost.estimated.amount_nano_usd ?? codes.join();
}

const anyModel = fc.constantFrom('claude-sonnet-4-5', 'gpt-5', '__proto__', undefined);
const mostly = <T>(usual: fc.Arbitrary<T>, rare: fc.Arbitrary<T>) =>
  fc.oneof({ arbitrary: usual, weight: 12 }, { arbitrary: rare, weight: 1 });
const anyCount = (min: number, max: number) =>
  mostly<number | null>(fc.integer({ min, max }), fc.constantFrom(null, null, NaN, 0));

const anyEntry = fc
  .record({
    model: anyModel,
    counts: fc.record(
      Object.fromEntries(
        COUNT_FIELDS.map((field) => [
          field,
          /^(in|out)put/.test(field) ? anyCount(900, 300_000) : anyCount(0, 500),
        ]),
      ),
    ),
    more: fc.record({
      kind: mostly<Entry['kind']>(fc.constant('call'), fc.constant('remainder')),
      convention: fc.constantFrom(INCLUSIVE, CACHE_APART),
      provider: fc.constantFrom('mock', undefined),
      reportedCost: fc.constantFrom({ amount: 0.0125, currency: 'USD' }, undefined),
      line: fc.integer({ min: 1, max: 9 }),
    }),
  })
  .map(({ model, counts, more }) => call(model, counts, more));

const anyGap: fc.Arbitrary<Gap> = fc
  .record({
    kind: fc.constantFrom('loss', 'blind_spot', 'blind_spot'),
    reason: fc.constantFrom(...GAP_REASONS),
    measures: fc.constantFrom(EVERYTHING, INPUT_SIDE, ONLY.output_tokens),
    model: anyModel,
    line: fc.integer({ min: 1, max: 9 }),
  })
  .map((gap) => ({ ...gap, code: `${gap.kind}_${gap.reason}`, file: 'trace.jsonl' }));

/** Runs with every kind of absent, invalid and contradictory count, and every kind of gap. */
export const anyRuns = fc
  .array(fc.tuple(fc.array(anyEntry, { maxLength: 4 }), fc.array(anyGap, { maxLength: 2 })), {
    minLength: 1,
    maxLength: 4,
  })
  .map((runs) =>
    runs.map(([entries, gaps], index) =>
      evidence(entries, { id: `run-${index}`, gaps, labels: { task: `task-${index % 2}` } }),
    ),
  );
