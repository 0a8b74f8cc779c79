import { compareText, getOrCreate, groupBy } from '../collections.js';
import { countGaps } from './count-gaps.js';
import type { Counts } from './counts.js';
import type { Entry } from './evidence.js';
import { COSTS, MEASURES, nullsTotal, type Cause, type Gap, type Measure } from './gaps.js';
import { normalize } from './normalize.js';
import { addObserved, mergeCauses, nothingObserved, tallyOf, type Observed } from './tally.js';
import { sumByCurrency, toNano, type ModelTally, type Reduction } from './usage.js';

/** An entry's estimated cost in nano-USD, or the gap that says why there is none. */
export type Pricer = (entry: Entry, normalized: Counts) => number | Gap;

interface Bucket {
  observed: Observed;
  first: Entry;
  oneProvider: boolean;
  /** The first entry to lack each measure. */
  lacking: Map<Measure, Entry>;
  /** The last values that were searched for `lacking`. Most entries lack the same measures. */
  lastSearched?: Observed;
  faults: Map<string, Gap>;
}

/** The one reducer: converts a run's entries, adds them for each model, and applies its gaps. */
export function reduce(entries: readonly Entry[], given: readonly Gap[], price: Pricer): Reduction {
  const buckets = new Map<string | undefined, Bucket>();
  const notInUsd: Record<string, number>[] = [];
  for (const entry of entries) {
    const bucket = getOrCreate(buckets, entry.model, () => newBucket(entry));
    addEntry(bucket, entry, price);
    const cost = entry.reportedCost;
    if (cost && cost.currency !== 'USD' && cost.amount >= 0)
      notInUsd.push({ [cost.currency]: cost.amount });
  }

  const gaps = given.map(reachingEstimate);
  const total = nothingObserved();
  const byModel = groupBy(gaps, (gap) => gap.model);
  const givenForAny = mergeCauses(byModel.get(undefined) ?? []);
  for (const [model, bucket] of buckets) {
    addObserved(total, bucket.observed);
    const own = getOrCreate(byModel, model, () => []);
    const faults = [...bucket.faults.values()];
    const found = [...faults, ...gapsForAbsences(bucket, [...givenForAny, ...own, ...faults])];
    own.push(...found);
    gaps.push(...found);
  }

  const unnamed = buckets.get(undefined);
  const modelGaps = unnamed ? [countGaps.at('model_unknown', unnamed.first)] : [];
  const strayCauses = mergeCauses([...(byModel.get(undefined) ?? []), ...modelGaps]);
  // A gap can name a model that has no entry: that model's total is unknown, not absent.
  const models: ModelTally[] = [];
  for (const [model, own] of byModel) {
    if (model === undefined) continue;
    const bucket = buckets.get(model);
    const provider = bucket?.oneProvider ? bucket.first.provider : undefined;
    const { observed, causes } = tallyOf(
      bucket?.observed ?? nothingObserved(),
      strayCauses.concat(own),
    );
    models.push({ model, provider, observed, causes });
  }
  models.sort((a, b) => compareText(a.model, b.model));

  const { observed, causes } = tallyOf(total, gaps);
  const otherCurrencies = sumByCurrency(notInUsd);
  const usage = { observed, causes, models, strayCauses, harnessEstimates: {}, otherCurrencies };
  return { usage, gaps: gaps.concat(modelGaps) };
}

/** Whatever leaves input or output unknown leaves the estimate unknown, so no run looks cheap. */
export function reachingEstimate<Item extends Cause>(cause: Item): Item {
  if (!nullsTotal(cause) || cause.measures.includes('estimated_cost')) return cause;
  return { ...cause, measures: [...cause.measures, 'estimated_cost'] };
}

/** One entry in the contract's terms, with the reasons for whatever could not be converted. */
export function measureEntry(entry: Entry, price: Pricer): { values: Observed; faults: Cause[] } {
  const { counts, faults } = normalize(entry.counts, entry.convention);
  const estimate = price(entry, counts);
  if (typeof estimate !== 'number') faults.push(estimate);
  const cost = entry.reportedCost;
  const values = {
    input_tokens: counts.input_tokens,
    cached_input_tokens: counts.cached_input_tokens,
    cache_write_input_tokens: counts.cache_write_input_tokens,
    output_tokens: counts.output_tokens,
    reasoning_tokens: counts.reasoning_tokens,
    requests: entry.requests ?? (entry.kind === 'call' ? 1 : null),
    reported_cost: cost?.currency === 'USD' && cost.amount >= 0 ? toNano(cost.amount) : null,
    estimated_cost: typeof estimate === 'number' ? estimate : null,
  };
  return { values, faults };
}

function newBucket(first: Entry): Bucket {
  const observed = nothingObserved();
  return {
    observed,
    first,
    oneProvider: true,
    lacking: new Map(),
    lastSearched: undefined,
    faults: new Map(),
  };
}

function addEntry(bucket: Bucket, entry: Entry, price: Pricer): void {
  const { values, faults } = measureEntry(entry, price);
  addObserved(bucket.observed, values);
  bucket.oneProvider &&= entry.provider === bucket.first.provider;
  if (!bucket.lastSearched || !lackAlike(values, bucket.lastSearched)) {
    bucket.lastSearched = values;
    for (const measure of MEASURES) {
      if (values[measure] === null) getOrCreate(bucket.lacking, measure, () => entry);
    }
  }
  for (const fault of faults) {
    const key = fault.measures.length === 1 ? fault.code : fault.code + fault.measures.join();
    if (bucket.faults.has(key)) continue;
    bucket.faults.set(key, { ...fault, file: entry.file, line: entry.line, model: entry.model });
  }
}

/** Written out for speed, like `addObserved`. */
function lackAlike(a: Observed, b: Observed): boolean {
  return (
    (a.input_tokens === null) === (b.input_tokens === null) &&
    (a.cached_input_tokens === null) === (b.cached_input_tokens === null) &&
    (a.cache_write_input_tokens === null) === (b.cache_write_input_tokens === null) &&
    (a.output_tokens === null) === (b.output_tokens === null) &&
    (a.reasoning_tokens === null) === (b.reasoning_tokens === null) &&
    (a.requests === null) === (b.requests === null) &&
    (a.reported_cost === null) === (b.reported_cost === null) &&
    (a.estimated_cost === null) === (b.estimated_cost === null)
  );
}

/** An absent value is never taken for zero: it gets a gap, unless one that stays explains it. */
function gapsForAbsences({ lacking, first: { model } }: Bucket, causes: readonly Cause[]): Gap[] {
  const lasting = causes.filter((cause) => cause.kind !== 'blind_spot');
  return [...lacking]
    .filter(([measure]) => !lasting.some((cause) => cause.measures.includes(measure)))
    .map(([measure, entry]) => {
      if (measure === 'reported_cost') return countGaps.at('cost_not_reported', entry, { model });
      return measure === 'input_tokens' || measure === 'output_tokens'
        ? countGaps.at('count_missing', entry, { model, measures: [measure, ...COSTS] })
        : countGaps.at('not_reported', entry, { model, measures: [measure] });
    });
}
