import type { Counts } from '../accounting/counts.js';
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import type { Pricer } from '../accounting/reduce.js';
import { getOrCreate } from '../collections.js';
import { pricingGaps, type PricingCode } from './gaps.js';
import { specialTier, type PriceList } from './price-list.js';
import { bandsAt, charge, ratesFor, type Band, type Rates } from './tariff.js';

/** What a model's itemised calls say about the rest of its work in a run. */
interface Calls {
  largestInput: number;
  allStandard: boolean;
}

/** The gaps that no --prices entry would close. */
const BEYOND_ADVICE = new Set<PricingCode>(['pricing_usage_incomplete', 'search_not_priced']);

/** Prices the entries of one run. An entry with no time takes the run's start. */
export function pricerFor(
  list: PriceList,
  run: Pick<RunEvidence, 'entries' | 'startedAt'>,
): Pricer {
  let calls: Map<string | undefined, Calls> | undefined;
  return (entry, counts) => {
    const { model } = entry;
    const input = counts.input_tokens;
    if (input === 0 && counts.output_tokens === 0 && (entry.webSearches ?? 0) === 0) return 0;
    if (model === undefined) return gapAt(entry, 'pricing_model_unnamed');
    const { tariff, advice } = list.quote(model, entry.provider, entry.tier);
    if (typeof tariff === 'string') return gapAt(entry, tariff, advice);
    if (input === null) return gapAt(entry, 'pricing_usage_incomplete');
    const bands = bandsAt(tariff, entry.time ?? run.startedAt);
    if (typeof bands === 'string') return gapAt(entry, bands, advice);
    const rates =
      entry.kind === 'call'
        ? ratesFor(bands, input, input)
        : ratesForRemainder(bands, entry, counts, (calls ??= callsByModel(run.entries)).get(model));
    const amount = typeof rates === 'string' ? rates : charge(rates, entry, counts);
    return typeof amount === 'string' ? gapAt(entry, amount, advice) : amount;
  };
}

/** A remainder's calls can be of any size up to its input, and all must fall in one band. */
function ratesForRemainder(
  bands: readonly Band[],
  { tier, requests }: Entry,
  counts: Counts,
  calls: Calls | undefined,
): Rates | PricingCode {
  if (tier === undefined && calls?.allStandard === false) return 'tiered_price_unresolvable';
  const input = counts.input_tokens ?? 0;
  // Output without input is the end of calls that are itemised.
  if (input === 0) return ratesFor(bands, 0, calls?.largestInput ?? Infinity);
  return ratesFor(bands, requests === 1 ? input : 0, input);
}

function callsByModel(entries: readonly Entry[]): Map<string | undefined, Calls> {
  const byModel = new Map<string | undefined, Calls>();
  for (const { kind, model, counts, convention, tier } of entries) {
    if (kind !== 'call') continue;
    const calls = getOrCreate(byModel, model, () => ({ largestInput: 0, allStandard: true }));
    const input = normalize(counts, convention).counts.input_tokens;
    calls.largestInput = Math.max(calls.largestInput, input ?? Infinity);
    calls.allStandard &&= specialTier(tier) === undefined;
  }
  return byModel;
}

function gapAt(entry: Entry, code: PricingCode, advice?: string): Gap {
  const { reason, kind, measures } = pricingGaps.cause(code);
  const { file, line, model } = entry;
  const detail = BEYOND_ADVICE.has(code) ? model : advice;
  return { code, reason, kind, measures, file, line, model, detail };
}
