import { compareText, getOrCreate, sorted } from '../collections.js';
import { countGaps } from './count-gaps.js';
import type { Count } from './counts.js';
import type { Pricer } from './estimate.js';
import type { Entry } from './evidence.js';
import { measuresOf, nullsTotal, type Cause, type Gap } from './gaps.js';
import { COSTS, has, measuresWhere, membersOf, ONLY, TOTAL } from './measures.js';
import type { Measure, MeasureSet, Observed } from './measures.js';
import { normalize } from './normalize.js';
import { addObserved, mergeCauses, nothingObserved, tallyOf } from './tally.js';
import { sumByCurrency, toNano, type ModelTally, type Reduction } from './usage.js';

type Fault = Cause & Pick<Gap, 'detail'>;

/** One model's entries. */
interface Bucket {
  observed: Observed;
  first: Entry;
  oneProvider: boolean;
  lacking: MeasureSet;
  /** The first entry to lack each of those measures. */
  absences: { measures: MeasureSet; entry: Entry }[];
  faults: Gap[];
}

/** The one reducer: converts a run's entries, adds them for each model, and applies its gaps. */
export function reduce(entries: readonly Entry[], given: readonly Gap[], price: Pricer): Reduction {
  const buckets = new Map<string | undefined, Bucket>();
  const notInUsd: Record<string, number>[] = [];
  let bucket: Bucket | undefined;
  for (const entry of entries) {
    if (!bucket || bucket.first.model !== entry.model) {
      bucket = getOrCreate(buckets, entry.model, () => newBucket(entry));
    }
    addEntry(bucket, entry, price);
    const cost = entry.reportedCost;
    if (cost && cost.currency !== 'USD' && cost.amount >= 0)
      notInUsd.push({ [cost.currency]: cost.amount });
  }

  const gaps = given.map(reachingEstimate);
  const total = nothingObserved();
  const lasting = lastingByModel(gaps);
  for (const [model, own] of buckets) {
    addObserved(total, own.observed);
    const explained = (lasting.get(model) ?? 0) | (lasting.get(undefined) ?? 0);
    gaps.push(...own.faults, ...gapsForAbsences(own, explained | measuresOf(own.faults)));
  }
  const { observed, causes } = tallyOf(total, gaps);

  const unnamed = buckets.get(undefined);
  if (unnamed) gaps.push(countGaps.at('model_unknown', unnamed.first));
  const strayCauses = mergeCauses(gaps.filter((gap) => gap.model === undefined));
  const models = modelTallies(buckets, gaps, strayCauses);
  const otherCurrencies = sumByCurrency(notInUsd);
  return {
    usage: { observed, causes, models, strayCauses, harnessEstimates: {}, otherCurrencies },
    gaps,
  };
}

/** Whatever leaves input or output unknown leaves the estimate unknown, so no run looks cheap. */
export function reachingEstimate<Item extends Cause>(cause: Item): Item {
  if (!nullsTotal(cause) || has(cause.measures, 'estimated_cost')) return cause;
  return { ...cause, measures: cause.measures | ONLY.estimated_cost };
}

/** One entry in the contract's terms, with the reasons for whatever could not be converted. */
export function measureEntry(entry: Entry, price: Pricer): { values: Observed; faults: Fault[] } {
  const { counts, faults } = normalize(entry.counts, entry.convention);
  const estimate = price(entry, counts);
  if (estimate.gap) faults.push(estimate.gap);
  const cost = entry.reportedCost;
  const values = {
    input_tokens: counts.input_tokens,
    cached_input_tokens: counts.cached_input_tokens,
    cache_write_input_tokens: counts.cache_write_input_tokens,
    output_tokens: counts.output_tokens,
    reasoning_tokens: counts.reasoning_tokens,
    requests: entry.requests ?? (entry.kind === 'call' ? 1 : null),
    reported_cost: cost?.currency === 'USD' && cost.amount >= 0 ? toNano(cost.amount) : null,
    estimated_cost: estimate.gap ? null : estimate.amount,
  };
  return { values, faults };
}

function newBucket(first: Entry): Bucket {
  const observed = nothingObserved();
  return { observed, first, oneProvider: true, lacking: 0, absences: [], faults: [] };
}

function addEntry(bucket: Bucket, entry: Entry, price: Pricer): void {
  const { values, faults } = measureEntry(entry, price);
  addObserved(bucket.observed, values);
  bucket.oneProvider &&= entry.provider === bucket.first.provider;
  const measures = measuresWhere(values, isAbsent) & ~bucket.lacking;
  if (measures !== 0) bucket.absences.push({ measures, entry });
  bucket.lacking |= measures;
  for (const fault of faults) {
    if (bucket.faults.some((it) => it.code === fault.code && it.measures === fault.measures))
      continue;
    bucket.faults.push(placed(fault, entry));
  }
}

function placed(
  { code, reason, kind, measures, detail }: Fault,
  { file, line, model }: Entry,
): Gap {
  return { code, reason, kind, measures, file, line, model, detail };
}

function isAbsent(count: Count): boolean {
  return count === null;
}

/** For each model, and for none, the measures that gaps null whatever is assumed. */
function lastingByModel(gaps: readonly Gap[]): Map<string | undefined, MeasureSet> {
  const lasting = new Map<string | undefined, MeasureSet>();
  for (const { kind, model, measures } of gaps) {
    if (kind !== 'blind_spot') lasting.set(model, measures | (lasting.get(model) ?? 0));
  }
  return lasting;
}

/** An absent value is never taken for zero: it gets a gap, unless another one explains it. */
function gapsForAbsences({ absences }: Bucket, explained: MeasureSet): Gap[] {
  const gaps: Gap[] = [];
  for (const { measures, entry } of absences) {
    for (const measure of membersOf(measures & ~explained)) gaps.push(absence(measure, entry));
  }
  return gaps;
}

function absence(measure: Measure, entry: Entry): Gap {
  const { model } = entry;
  if (measure === 'reported_cost') return countGaps.at('cost_not_reported', entry, { model });
  return has(TOTAL, measure)
    ? countGaps.at('count_missing', entry, { model, measures: ONLY[measure] | COSTS })
    : countGaps.at('not_reported', entry, { model, measures: ONLY[measure] });
}

function modelTallies(
  buckets: ReadonlyMap<string | undefined, Bucket>,
  gaps: readonly Gap[],
  strayCauses: readonly Cause[],
): ModelTally[] {
  const byModel = new Map<string | undefined, Cause[]>();
  for (const model of buckets.keys()) byModel.set(model, [...strayCauses]);
  // A gap can name a model that has no entry: that model's total is unknown, not absent.
  for (const gap of gaps) getOrCreate(byModel, gap.model, () => [...strayCauses]).push(gap);
  const models: ModelTally[] = [];
  for (const [model, all] of byModel) {
    if (model === undefined) continue;
    const bucket = buckets.get(model);
    const provider = bucket?.oneProvider ? bucket.first.provider : undefined;
    const { observed, causes } = tallyOf(bucket?.observed ?? nothingObserved(), all);
    models.push({ model, provider, observed, causes });
  }
  return sorted(models, (a, b) => compareText(a.model, b.model));
}
