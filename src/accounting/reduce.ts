import { compareText, getOrCreate } from '../collections.js';
import { countGaps } from './count-gaps.js';
import type { Counts } from './counts.js';
import type { Entry } from './evidence.js';
import { COSTS, MEASURES, type Cause, type Gap, type Measure } from './gaps.js';
import { normalize } from './normalize.js';
import { addObserved, mergeCauses, nothingObserved, tallyOf, type Observed } from './tally.js';
import { toNano, type Reduction } from './usage.js';

/** An entry's estimated cost in nano-USD, or the gap that says why there is none. */
export type Pricer = (entry: Entry, normalized: Counts) => number | Gap;

interface Bucket {
  observed: Observed;
  first: Entry;
  oneProvider: boolean;
  /** The first entry to lack each measure. */
  lacking: Map<Measure, Entry>;
  faults: Map<string, Gap>;
}

/** The one reducer: converts a run's entries, adds them for each model, and applies its gaps. */
export function reduce(entries: readonly Entry[], given: readonly Gap[], price: Pricer): Reduction {
  const buckets = new Map<string | undefined, Bucket>();
  for (const entry of entries) {
    const bucket = getOrCreate(buckets, entry.model, () => newBucket(entry));
    addEntry(bucket, entry, price);
  }

  const gaps = [...given];
  const total = nothingObserved();
  for (const bucket of buckets.values()) {
    addObserved(total, bucket.observed);
    gaps.push(...bucket.faults.values());
    gaps.push(...gapsForAbsences(bucket, gaps));
  }

  const unnamed = buckets.get(undefined);
  const modelGaps = unnamed ? [countGaps.at('model_unknown', unnamed.first)] : [];
  const strayCauses = mergeCauses([...gaps.filter((gap) => gap.model === undefined), ...modelGaps]);
  const models = [...buckets].flatMap(([model, { observed, first, oneProvider }]) => {
    if (model === undefined) return [];
    const causes = [...strayCauses, ...gaps.filter((gap) => gap.model === model)];
    const provider = oneProvider ? first.provider : undefined;
    return [{ model, provider, ...tallyOf(observed, causes) }];
  });
  // A gap can name a model that has no entry: that model's total is unknown, not absent.
  for (const { model } of gaps) {
    if (model === undefined || models.some((tally) => tally.model === model)) continue;
    const causes = [...strayCauses, ...gaps.filter((gap) => gap.model === model)];
    models.push({ model, provider: undefined, ...tallyOf(nothingObserved(), causes) });
  }
  models.sort((a, b) => compareText(a.model, b.model));

  const usage = { ...tallyOf(total, gaps), models, strayCauses, harnessEstimates: {} };
  return { usage, gaps: [...gaps, ...modelGaps] };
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
    requests: entry.kind === 'call' ? 1 : (entry.requests ?? null),
    reported_cost: cost?.currency === 'USD' && cost.amount >= 0 ? toNano(cost.amount) : null,
    estimated_cost: typeof estimate === 'number' ? estimate : null,
  };
  return { values, faults };
}

function newBucket(first: Entry): Bucket {
  const observed = nothingObserved();
  return { observed, first, oneProvider: true, lacking: new Map(), faults: new Map() };
}

function addEntry(bucket: Bucket, entry: Entry, price: Pricer): void {
  const { values, faults } = measureEntry(entry, price);
  addObserved(bucket.observed, values);
  bucket.oneProvider &&= entry.provider === bucket.first.provider;
  for (const measure of MEASURES) {
    if (values[measure] === null && !bucket.lacking.has(measure))
      bucket.lacking.set(measure, entry);
  }
  for (const fault of faults) {
    const { file, line, model } = entry;
    getOrCreate(bucket.faults, fault.code + fault.measures.join(), () => ({
      ...fault,
      file,
      line,
      model,
    }));
  }
}

/** An absent value is never taken for zero: it gets a gap, unless one that stays explains it. */
function gapsForAbsences({ lacking, first: { model } }: Bucket, gaps: readonly Gap[]): Gap[] {
  const lasting = gaps.filter((gap) => gap.kind !== 'blind_spot' && (gap.model ?? model) === model);
  return [...lacking]
    .filter(([measure]) => !lasting.some((gap) => gap.measures.includes(measure)))
    .map(([measure, entry]) => {
      if (measure === 'reported_cost') return countGaps.at('cost_not_reported', entry, { model });
      return measure === 'input_tokens' || measure === 'output_tokens'
        ? countGaps.at('count_missing', entry, { model, measures: [measure, ...COSTS] })
        : countGaps.at('not_reported', entry, { model, measures: [measure] });
    });
}
