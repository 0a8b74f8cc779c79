/** Prices the entries of a run. Where a price is unknown, it gives the reason and a floor. */
import type { Counts } from '../accounting/counts.js';
import { NO_COST, type Estimate, type Pricer } from '../accounting/estimate.js';
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { normalize } from '../accounting/normalize.js';
import { getOrCreate } from '../collections.js';
import { DOUBTS, pricingGaps } from './gaps.js';
import { specialTier, type PriceList, type Product, type Quote } from './price-list.js';
import { BILLED_REFUSALS } from './supplement.js';
import { charge, either, noCharge, type Charge, type Work } from './tariff.js';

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
  const { since, categories } = BILLED_REFUSALS;
  if (time !== undefined && time < since) return false;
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
  sale: Omit<Product, 'model'>,
  work: Work,
): Charge {
  const { tariff, longestCall, lacksRegion } = list.quote(model, sale);
  const result = 'code' in tariff ? noCharge(tariff) : charge(tariff, work);
  if (result.doubt === DOUBTS.tier && PREMIUM_TIERS.includes(specialTier(sale.tier))) {
    const standard = { provider: sale.provider, region: sale.region };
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
  /** One call for each pair of tier and region that occurs. */
  sales: Entry[];
}

function itemise(entries: readonly Entry[]): Itemised {
  const byModel = new Map<string | undefined, ModelCalls>();
  const none = (): ModelCalls => ({ longest: 0, longestWithoutOutput: 0, sales: [] });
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
    if (!calls.sales.some((it) => isSameSale(it, entry))) calls.sales.push(entry);
  }
  return { byModel, onlyShortWrites: hourWrites === 0 };
}

function isSameSale(a: Entry, b: Entry): boolean {
  return (
    a.region === b.region && (a.tier === b.tier || specialTier(a.tier) === specialTier(b.tier))
  );
}

/** A remainder can hold whole calls that are not listed, and the output of those that are. */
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
  // The lifetime is a setting of the client, so its other calls show which one it used.
  const isShortLived = entry.cacheWrite1hTokens === undefined && onlyShortWrites;
  const work: Work = {
    counts,
    signals: isShortLived ? { ...entry, cacheWrite1hTokens: 0 } : entry,
    time,
    shortest: isOneCall ? (counts.input_tokens ?? 0) : 0,
    // Output without input can only be the end of calls that are listed.
    longest: input === 0 ? (calls?.longest ?? Infinity) : Math.max(input, unfinished),
  };
  const isMixed = entry.tier === 'mixed' || entry.region === 'mixed';
  const others = (calls?.sales ?? []).filter((call) => !isSameSale(call, entry));
  const sale = isMixed ? { provider: entry.provider } : entry;
  let result = chargeAs(list, model, sale, work);
  for (const other of others)
    result = either(result, chargeAs(list, model, other, work), DOUBTS.tiers);
  if (entry.interval) {
    const atStart = chargeAs(list, model, sale, { ...work, time: entry.interval.from });
    result = either(result, atStart, DOUBTS.change);
  }
  if (isMixed) result.doubt = DOUBTS.tiers;
  if (unfinished > list.quote(model, entry).longestCall) result.doubt ??= DOUBTS.length;
  return result;
}
