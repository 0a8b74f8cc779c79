/** The one reducer. It sums a run, or any part of one, for each model, and applies its gaps. */
import { compareText, getOrCreate, groupBy } from '../collections.js';
import type { Account, Fault, Item } from './account.js';
import { OCCASIONAL_SHARE } from './allowance.js';
import { countGaps } from './count-gaps.js';
import type { Count } from './counts.js';
import type { Entry } from './evidence.js';
import { measuresOf, type Gap } from './gaps.js';
import { COSTS, has, measuresWhere, membersOf, ONLY, TOTAL } from './measures.js';
import type { Measure, MeasureSet, Observed } from './measures.js';
import { addAmounts, addClassCosts, addRange, emptyRange, markUnsized } from './range.js';
import { noClassCosts, noSize, RANGED } from './range.js';
import type { Amounts, ClassCosts, Range, Size } from './range.js';
import { addObserved, mergeCauses, nothingObserved, settleTally, tallyOf } from './tally.js';
import { sumByCurrency, sumUsage, type ModelTally, type Reduction, type Usage } from './usage.js';

export interface SizedReduction extends Reduction {
  /** What each code adds to the allowance. */
  sizes: Map<string, Size>;
}

/** One model's items and gaps. */
interface Bucket {
  observed: Observed;
  range: Range;
  classCosts: ClassCosts;
  /** Absent for a model that only a gap names: its total is unknown, not absent. */
  first: Entry | undefined;
  oneProvider: boolean;
  /** The measures that some entry does not state, and the first entry to lack each. */
  lacking: MeasureSet;
  absences: { measures: MeasureSet; entry: Entry }[];
  /** The gaps that its own entries show. */
  faults: Gap[];
}

export function reduce({ items, gaps: sized, sums }: Account, priceList: string): SizedReduction {
  const buckets = new Map<string | undefined, Bucket>();
  const bucketOf = (model: string | undefined): Bucket => getOrCreate(buckets, model, newBucket);
  const sizes = new Map<string, Size>();
  const allow = ({ range }: Bucket, code: string, amounts: Amounts): void => {
    addAmounts(range.allowance, amounts);
    addAmounts(getOrCreate(sizes, code, noSize), amounts);
  };
  // By the model that a gap names, or under undefined for the gaps that could be any model's.
  const unsized = new Map<string | undefined, MeasureSet>();
  const leaveUnsized = ({ code, model }: Gap, measures: MeasureSet): void => {
    if ((measures & RANGED) === 0) return;
    unsized.set(model, measures | (unsized.get(model) ?? 0));
    getOrCreate(sizes, code, noSize).unsized |= measures & RANGED;
  };

  const notInUsd: Record<string, number>[] = [];
  let bucket: Bucket | undefined;
  for (const item of items) {
    const { model, reportedCost: cost } = item.entry;
    if (!bucket || bucket.first?.model !== model) bucket = bucketOf(model);
    addItem(bucket, item, allow);
    if (cost && cost.currency !== 'USD' && cost.amount >= 0) {
      notInUsd.push({ [cost.currency]: cost.amount });
    }
  }

  const gaps: Gap[] = [];
  for (const size of sized) {
    const { gap, near } = size;
    gaps.push(gap);
    allow(bucketOf(gap.model ?? near?.model), gap.code, size);
    leaveUnsized(gap, size.unsized);
  }

  const lasting = lastingByModel(gaps);
  for (const [model, { faults, absences, lacking }] of buckets) {
    const explained = (lasting.get(model) ?? 0) | (lasting.get(undefined) ?? 0);
    for (const gap of faults.concat(gapsForAbsences(absences, explained | measuresOf(faults)))) {
      gaps.push(gap);
      // A call that lacks a count has no price either. The gap that explains the count sizes both.
      const isSizedByAnother =
        gap.code === 'pricing_usage_incomplete' && lacking & explained & TOTAL;
      if (!isSizedByAnother) leaveUnsized(gap, gap.measures);
    }
  }

  // Most runs have one model, whose sums are the run's. Sharing them halves what a run keeps.
  const [only] = buckets.values();
  const total = only && buckets.size === 1 && only.first?.model ? only : sumOf(buckets.values());
  for (const measures of unsized.values()) markUnsized(total.range, measures);
  const { observed, causes } = tallyOf(total.observed, gaps);

  // Tokens that name no model leave the run's total alone, but could be a part of any model's.
  const unnamed = buckets.get(undefined)?.first;
  if (unnamed) gaps.push(countGaps.at('model_unknown', unnamed));
  const anyModelUnsized = unnamed ? RANGED : (unsized.get(undefined) ?? 0);
  const strayCauses = mergeCauses(gaps.filter((gap) => gap.model === undefined));
  const ownGaps = groupBy(gaps, (gap) => gap.model);

  const models: ModelTally[] = [];
  for (const [model, { observed: seen, range, classCosts, oneProvider, first }] of buckets) {
    if (model === undefined) continue;
    markUnsized(range, anyModelUnsized | (unsized.get(model) ?? 0));
    const own = tallyOf(seen, strayCauses.concat(ownGaps.get(model) ?? []));
    const provider = oneProvider ? first?.provider : undefined;
    models.push({
      model,
      provider,
      observed: own.observed,
      causes: own.causes,
      range,
      classCosts,
      priceList,
    });
  }
  const usage: Usage = {
    observed,
    causes,
    range: total.range,
    classCosts: total.classCosts,
    priceList,
    models: models.sort((a, b) => compareText(a.model, b.model)),
    strayCauses,
    harnessEstimates: {},
    otherCurrencies: sumByCurrency(notInUsd),
  };
  return { usage: settled(sums.length > 0 ? sumUsage([usage, ...sums]) : usage), gaps, sizes };
}

function sumOf(buckets: Iterable<Bucket>): Bucket {
  const total = newBucket();
  for (const { observed, range, classCosts } of buckets) {
    addObserved(total.observed, observed);
    addRange(total.range, range);
    addClassCosts(total.classCosts, classCosts);
  }
  return total;
}

function settled(usage: Usage): Usage {
  for (const tally of usage.models) settleTally(tally);
  settleTally(usage);
  usage.strayRange = undefined;
  return usage;
}

function newBucket(): Bucket {
  return {
    observed: nothingObserved(),
    range: emptyRange(),
    classCosts: noClassCosts(),
    first: undefined,
    oneProvider: true,
    lacking: 0,
    absences: [],
    faults: [],
  };
}

function addItem(
  bucket: Bucket,
  item: Item,
  allow: (bucket: Bucket, code: string, amounts: Amounts) => void,
): void {
  const { entry, estimate, doubt, occasional } = item;
  addObserved(bucket.observed, item);
  if (!estimate.gap) addClassCosts(bucket.classCosts, estimate);
  bucket.first ??= entry;
  bucket.oneProvider &&= entry.provider === bucket.first.provider;

  const input = item.input_tokens ?? 0;
  const output = item.output_tokens ?? 0;
  const seen = { input, output, cost: estimate.amount };
  addAmounts(bucket.range.floor, doubt?.floor ?? seen);
  if (occasional !== undefined) {
    const share = (amount: number, measure: MeasureSet): number =>
      occasional.measures & measure ? Math.ceil(amount * OCCASIONAL_SHARE) : 0;
    allow(bucket, occasional.code, {
      input: share(input, ONLY.input_tokens),
      output: share(output, ONLY.output_tokens),
      cost: share(seen.cost, ONLY.estimated_cost),
    });
  }
  if (doubt) {
    addAmounts(seen, doubt.floor, -1);
    allow(bucket, doubt.gaps[0].code, seen);
  }

  const measures = measuresWhere(item, isAbsent) & ~bucket.lacking;
  if (measures !== 0) bucket.absences.push({ measures, entry });
  bucket.lacking |= measures;
  for (const fault of item.faults) {
    const isSame = (it: Gap): boolean => it.code === fault.code && it.measures === fault.measures;
    if (!bucket.faults.some(isSame)) bucket.faults.push(placed(fault, entry));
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
function gapsForAbsences(absences: Bucket['absences'], explained: MeasureSet): Gap[] {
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
