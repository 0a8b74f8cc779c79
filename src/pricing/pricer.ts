/** Prices the entries of a run. Where a price is unknown, it gives the reason and a floor. */
import type { Counts } from '../accounting/counts.js';
import { NO_COST, type Estimate, type Pricer } from '../accounting/estimate.js';
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { normalize } from '../accounting/normalize.js';
import { getOrCreate } from '../collections.js';
import { DOUBTS, pricingGaps } from './gaps.js';
import { specialTier, type PriceList, type Product, type Quote } from './price-list.js';
import { EARLY_REFUSALS } from './supplement.js';
import { charge, lowerCharge, noCharge, type Charge, type Work } from './tariff.js';

/** These never cost less than the standard tier, so its price is a floor for theirs. */
const PREMIUM_TIERS: readonly unknown[] = ['priority', 'fast', 'ultrafast'];

/** An entry with no time takes the run's start. */
export function pricerFor(
  list: PriceList,
  run: Pick<RunEvidence, 'entries' | 'startedAt'>,
): Pricer {
  let itemised: Itemised | undefined;
  return (entry, counts) => {
    const model = entry.model ?? entry.likelyModel;
    const time = entry.interval?.until ?? entry.time ?? run.startedAt;
    const isBilled = isBilledRefusal(entry.earlyRefusal, time) ?? true;
    if (!isBilled || isEmpty(entry, counts)) return NO_COST;
    if (model === undefined) return withGap(noCharge(DOUBTS.unnamed), entry);
    const quote = list.quote(model, entry);
    if (isBilled === 'unknown') return withGap(noCharge(DOUBTS.refusal), entry, quote);
    const result =
      entry.kind === 'call'
        ? chargeAs(list, model, entry, callWork(entry, counts, time))
        : chargeRemainder(list, model, entry, counts, time, (itemised ??= itemise(run.entries)));
    if (entry.model === undefined) return withGap({ ...result, doubt: DOUBTS.unnamed }, entry);
    return withGap(result, entry, quote);
  };
}

function isEmpty({ webSearches = 0, fileSearches = 0 }: Entry, counts: Counts): boolean {
  return (
    counts.input_tokens === 0 && counts.output_tokens === 0 && webSearches + fileSearches === 0
  );
}

/** Undefined for a call that was not refused. */
function isBilledRefusal(
  category: string | undefined,
  time: number | undefined,
): boolean | 'unknown' | undefined {
  if (category === undefined) return undefined;
  const { freeSince, billedSince, categories } = EARLY_REFUSALS;
  if (time !== undefined && time < billedSince) return time < freeSince;
  if (category === 'unknown') return 'unknown';
  return categories.includes(category) && (time === undefined ? 'unknown' : true);
}

function callWork(signals: Entry, counts: Counts, time: number | undefined): Work {
  const input = counts.input_tokens;
  return { counts, signals, time, shortest: input ?? 0, longest: input ?? Infinity };
}

function chargeAs(
  list: PriceList,
  model: string,
  product: Omit<Product, 'model'>,
  work: Work,
): Charge {
  const { tariff, longestCall, lacksRegion } = list.quote(model, product);
  const result = 'code' in tariff ? noCharge(tariff) : charge(tariff, work);
  if (result.doubt === DOUBTS.tier && PREMIUM_TIERS.includes(specialTier(product.tier))) {
    const standard = { provider: product.provider, region: product.region };
    return { ...chargeAs(list, model, standard, work), doubt: DOUBTS.tier };
  }
  if (work.shortest > longestCall) result.doubt ??= DOUBTS.length;
  if (lacksRegion) result.doubt ??= DOUBTS.region;
  return result;
}

function withGap(result: Charge, { file, line, model }: Entry, quote?: Quote): Estimate {
  const { doubt } = result;
  if (!doubt) return result;
  const detail = quote?.explain(doubt) ?? doubt.what;
  result.gap = pricingGaps.at(doubt.code, { file, line }, { model, detail });
  return result;
}

/** What the calls that a run lists one by one say about the rest, which only a summary shows. */
interface Itemised {
  byModel: Map<string | undefined, ModelCalls>;
  /** Some calls state the lifetime of their cache writes, and none of them wrote for an hour. */
  onlyShortWrites: boolean;
}

interface ModelCalls {
  longest: number;
  /** Among the calls whose output is left to the remainder. */
  longestWithoutOutput: number;
  /** One sample call for each pair of tier and region that occurs. */
  samples: Entry[];
}

function itemise(entries: readonly Entry[]): Itemised {
  const byModel = new Map<string | undefined, ModelCalls>();
  const none = (): ModelCalls => ({ longest: 0, longestWithoutOutput: 0, samples: [] });
  let hourWrites: number | undefined;
  for (const entry of entries) {
    const { counts, cacheWrite1hTokens } = entry;
    if (counts.cache_write_input_tokens && cacheWrite1hTokens !== undefined) {
      hourWrites = (hourWrites ?? 0) + cacheWrite1hTokens;
    }
    if (entry.kind !== 'call') continue;
    const calls = getOrCreate(byModel, entry.model, none);
    const input = normalize(counts, entry.convention).counts.input_tokens ?? Infinity;
    calls.longest = Math.max(calls.longest, input);
    if (!counts.output_tokens) {
      calls.longestWithoutOutput = Math.max(calls.longestWithoutOutput, input);
    }
    if (!calls.samples.some((it) => hasSameTierAndRegion(it, entry))) calls.samples.push(entry);
  }
  return { byModel, onlyShortWrites: hourWrites === 0 };
}

function hasSameTierAndRegion(a: Entry, b: Entry): boolean {
  return (
    a.region === b.region && (a.tier === b.tier || specialTier(a.tier) === specialTier(b.tier))
  );
}

/**
 * Prices what a summary counts beyond the listed calls. That can be whole calls that are not
 * listed, and the output of calls that are. Their lengths, tiers and dates are unknown, so it is
 * priced in each way that the run allows. If the results differ, the lowest is only a floor.
 */
function chargeRemainder(
  list: PriceList,
  model: string,
  entry: Entry,
  counts: Counts,
  time: number | undefined,
  { byModel, onlyShortWrites }: Itemised,
): Charge {
  const calls = byModel.get(model);
  const input = counts.input_tokens ?? Infinity;
  const unfinished = calls?.longestWithoutOutput ?? 0;
  const isOneCall = entry.requests === 1 && unfinished === 0;
  // How long cache writes live is a setting of the client. If no listed call wrote for an hour, the
  // unlisted ones did not either.
  const isShortLived = entry.cacheWrite1hTokens === undefined && onlyShortWrites;
  const work: Work = {
    counts,
    signals: isShortLived ? { ...entry, cacheWrite1hTokens: 0 } : entry,
    time,
    shortest: isOneCall ? (counts.input_tokens ?? 0) : 0,
    // A remainder with no input holds only the output of listed calls, so their lengths apply.
    longest: input === 0 ? (calls?.longest ?? Infinity) : Math.max(input, unfinished),
  };
  const isMixed = entry.tier === 'mixed' || entry.region === 'mixed';
  const others = (calls?.samples ?? []).filter((call) => !hasSameTierAndRegion(call, entry));
  const product = isMixed ? { provider: entry.provider } : entry;
  let result = chargeAs(list, model, product, work);
  for (const other of others)
    result = lowerCharge(result, chargeAs(list, model, other, work), DOUBTS.tiers);
  if (entry.interval) {
    const atStart = chargeAs(list, model, product, { ...work, time: entry.interval.from });
    result = lowerCharge(result, atStart, DOUBTS.change);
  }
  if (isMixed) result.doubt = DOUBTS.tiers;
  if (unfinished > list.quote(model, entry).longestCall) result.doubt ??= DOUBTS.length;
  return result;
}
