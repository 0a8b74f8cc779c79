import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { NO_COST, type Estimate, type Pricer } from '../accounting/estimate.js';
import { normalize } from '../accounting/normalize.js';
import { getOrCreate } from '../collections.js';
import { pricingGaps, type PricingCode } from './gaps.js';
import { specialTier, type PriceList } from './price-list.js';
import { bandsAt, charge, ratesFor, type Band, type Rates } from './tariff.js';

/** What a model's itemised calls say about the rest of its work in a run. */
interface Calls {
  largestInput: number;
  /** Among the calls whose output is left to the remainder. */
  largestInputWithoutOutput: number;
  tiers: Set<string | undefined>;
}

/** The gaps that no --prices entry would close. */
const BEYOND_ADVICE = new Set<PricingCode>(['pricing_usage_incomplete', 'search_not_priced']);

/** Prices the entries of one run. An entry with no time takes the run's start. */
export function pricerFor(
  list: PriceList,
  run: Pick<RunEvidence, 'entries' | 'startedAt'>,
): Pricer {
  let byModel: Map<string | undefined, Calls> | undefined;
  return (entry, counts) => {
    const { model } = entry;
    const input = counts.input_tokens;
    if (input === 0 && counts.output_tokens === 0 && (entry.webSearches ?? 0) === 0) return NO_COST;
    if (model === undefined) return gapAt(entry, 'pricing_model_unnamed');
    const { tariff, advice } = list.quote(model, entry.provider, entry.tier);
    if (typeof tariff === 'string') return gapAt(entry, tariff, advice);
    if (input === null) return gapAt(entry, 'pricing_usage_incomplete');
    const calls =
      entry.kind === 'remainder' ? (byModel ??= callsByModel(run.entries)).get(model) : undefined;
    if (calls && !sharesTier(calls, entry)) return gapAt(entry, 'tiered_price_unresolvable', model);
    const bands = bandsAt(tariff, entry.time ?? run.startedAt);
    if (typeof bands === 'string') return gapAt(entry, bands, advice);
    const rates =
      entry.kind === 'call'
        ? ratesFor(bands, input, input)
        : ratesForRemainder(bands, input, entry, calls);
    const amount = typeof rates === 'string' ? rates : charge(rates, entry, counts);
    return typeof amount === 'string' ? gapAt(entry, amount, advice) : amount;
  };
}

function sharesTier({ tiers }: Calls, remainder: Entry): boolean {
  return [...tiers].every((tier) => specialTier(tier) === specialTier(remainder.tier));
}

/** All the calls that a remainder can hold a part of must fall in one band. */
function ratesForRemainder(
  bands: readonly Band[],
  input: number,
  { requests }: Entry,
  calls: Calls | undefined,
): Rates | PricingCode {
  // Output without input is the end of calls that are itemised.
  if (input === 0) return ratesFor(bands, 0, calls?.largestInput ?? Infinity);
  const unfinished = calls?.largestInputWithoutOutput ?? 0;
  const isOneCall = requests === 1 && unfinished === 0;
  return ratesFor(bands, isOneCall ? input : 0, Math.max(input, unfinished));
}

function callsByModel(entries: readonly Entry[]): Map<string | undefined, Calls> {
  const byModel = new Map<string | undefined, Calls>();
  const none = (): Calls => ({ largestInput: 0, largestInputWithoutOutput: 0, tiers: new Set() });
  for (const { kind, model, counts, convention, tier } of entries) {
    if (kind !== 'call') continue;
    const calls = getOrCreate(byModel, model, none);
    const input = normalize(counts, convention).counts.input_tokens ?? Infinity;
    calls.largestInput = Math.max(calls.largestInput, input);
    if (!counts.output_tokens) {
      calls.largestInputWithoutOutput = Math.max(calls.largestInputWithoutOutput, input);
    }
    calls.tiers.add(tier);
  }
  return byModel;
}

function gapAt(entry: Entry, code: PricingCode, advice?: string): Estimate {
  const { reason, kind, measures } = pricingGaps.cause(code);
  const { file, line, model } = entry;
  const detail = BEYOND_ADVICE.has(code) ? model : advice;
  return { ...NO_COST, gap: { code, reason, kind, measures, file, line, model, detail } };
}
