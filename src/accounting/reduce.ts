/** The one reducer. It sums a run, or any part of one, for each model, and applies its gaps. */
import { compareText, getOrCreate, putInOrder } from '../collections.js';
import type { Account, Fault, Item } from './account.js';
import { OCCASIONAL_SHARE } from './allowance.js';
import { mergeCauses } from './causes.js';
import { countGaps, isFinding } from './count-gaps.js';
import type { Entry } from './evidence.js';
import type { Cause, Gap } from './gaps.js';
import { absentIn, COSTS, has, membersOf, ONLY, TOTAL } from './measures.js';
import type { Measure, MeasureSet, Observed } from './measures.js';
import { addAmounts, addClassCosts, addRange, emptyRange, markUnsized } from './range.js';
import { keepAmounts, ZERO, noClassCosts, noSize, RANGED } from './range.js';
import type { Amounts, ClassCosts, Range, Size } from './range.js';
import { addObserved, nothingObserved, settleTally, tallyOf } from './tally.js';
import { NO_CURRENCIES, sumByCurrency, sumUsage } from './usage.js';
import type { ModelTally, Reduction, Usage } from './usage.js';

export interface SizedReduction extends Reduction {
  /** What each code adds to the allowance. */
  sizes: Map<string, Size>;
}

interface Sums {
  observed: Observed;
  range: Range;
  classCosts: ClassCosts;
}

/** What the gaps that name one model, or that name none, come to. */
interface Marks {
  causes: Cause[];
  /** The measures that they null whatever is assumed. */
  lasting: MeasureSet;
  unsized: MeasureSet;
}

/** One model's items and gaps. */
interface Bucket extends Sums {
  model: string | undefined;
  marks: Marks;
  /** Absent for a model that only a gap names: its total is unknown, not absent. */
  first: Entry | undefined;
  oneProvider: boolean;
  /** The measures that some entry does not state, and the first entry to lack each. */
  lacking: MeasureSet;
  absences: { measures: MeasureSet; entry: Entry }[];
  /** What its own entries show, each at the first entry that does. */
  faults: { fault: Fault; entry: Entry }[];
}

export function reduce({ items, gaps, sums }: Account, priceList: string): SizedReduction {
  const reducer = new Reducer();
  for (const item of items) reducer.addItem(item);
  for (const size of gaps) reducer.addGap(size.gap, size, size.near);
  const own = reducer.finish(priceList);
  const usage = sums.length > 0 ? sumUsage([own, ...sums]) : own;
  for (const tally of usage.models) settleTally(tally);
  settleTally(usage);
  usage.strayRange = undefined;
  return { usage, gaps: reducer.gaps, sizes: reducer.sizes };
}

class Reducer {
  readonly gaps: Gap[] = [];
  readonly sizes = new Map<string, Size>();
  readonly #buckets = new Map<string | undefined, Bucket>();
  /** The gaps that name no model could be any model's. */
  readonly #stray = noMarks();
  readonly #notInUsd: Record<string, number>[] = [];

  addItem(item: Item): void {
    const { entry, estimate } = item;
    const { model, reportedCost: cost } = entry;
    const bucket = this.#bucketOf(model);
    addObserved(bucket.observed, item);
    if (!estimate.gap) addClassCosts(bucket.classCosts, estimate);
    if (cost && cost.currency !== 'USD' && cost.amount >= 0) {
      this.#notInUsd.push({ [cost.currency]: cost.amount });
    }
    bucket.first ??= entry;
    bucket.oneProvider &&= entry.provider === bucket.first.provider;
    this.#addToRange(bucket, item);

    const measures = absentIn(item) & ~bucket.lacking;
    if (measures !== 0) bucket.absences.push({ measures, entry });
    bucket.lacking |= measures;
    for (const fault of item.faults) {
      const isKnown = bucket.faults.some(
        (it) => it.fault.code === fault.code && it.fault.measures === fault.measures,
      );
      if (!isKnown) bucket.faults.push({ fault, entry });
    }
  }

  /** The size counts under the model of the call `near` the gap, unless the gap names another. */
  addGap(gap: Gap, size: Size, near: Entry | undefined): void {
    const bucket = this.#bucketOf(gap.model ?? near?.model);
    const marks = gap.model === undefined ? this.#stray : bucket.marks;
    this.#allow(bucket, gap.code, size);
    this.#mark(marks, gap, size.unsized);
    if (gap.kind !== 'blind_spot') marks.lasting |= gap.measures;
    if (isFinding(gap)) this.gaps.push(gap);
  }

  finish(priceList: string): Usage {
    const buckets = [...this.#buckets.values()];
    for (const bucket of buckets) this.#addOwnFaults(bucket);

    // Most runs have one model, whose sums are the run's. Sharing them halves what a run keeps.
    const [only] = buckets;
    const total = buckets.length === 1 && only?.first?.model ? only : sumOf(buckets);
    const stray = this.#stray;
    const all = stray.causes.slice();
    markUnsized(total.range, stray.unsized);
    for (const { marks } of buckets) {
      markUnsized(total.range, marks.unsized);
      if (marks !== stray) for (const cause of marks.causes) all.push(cause);
    }
    const { observed, causes } = tallyOf(total.observed, all);

    // Tokens that name no model leave the run's total alone, but could be a part of any model's.
    const unnamed = this.#buckets.get(undefined)?.first;
    if (unnamed) {
      const gap = countGaps.at('model_unknown', unnamed);
      this.gaps.push(gap);
      stray.causes.push(gap);
      stray.unsized = RANGED;
    }
    const strayCauses = mergeCauses(stray.causes);
    const models = buckets
      .filter(({ model }) => model !== undefined)
      .map((bucket) => modelTallyOf(bucket, strayCauses, stray.unsized, priceList));
    return {
      observed,
      causes,
      range: total.range,
      classCosts: total.classCosts,
      priceList,
      models: putInOrder(models, (a, b) => compareText(a.model, b.model)),
      strayCauses,
      strayRange: undefined,
      harnessEstimates: NO_CURRENCIES,
      otherCurrencies: this.#notInUsd.length > 0 ? sumByCurrency(this.#notInUsd) : undefined,
    };
  }

  #bucketOf(model: string | undefined): Bucket {
    let bucket = this.#buckets.get(model);
    if (!bucket) {
      bucket = newBucket(model, model === undefined ? this.#stray : noMarks());
      this.#buckets.set(model, bucket);
    }
    return bucket;
  }

  #addToRange(bucket: Bucket, item: Item): void {
    const { estimate, doubt, occasional } = item;
    const input = item.input_tokens ?? 0;
    const output = item.output_tokens ?? 0;
    const seen = { input, output, cost: estimate.amount };
    addAmounts(bucket.range.floor, doubt?.floor ?? seen);
    if (occasional) {
      const share = {
        input: Math.ceil(input * OCCASIONAL_SHARE),
        output: Math.ceil(output * OCCASIONAL_SHARE),
        cost: Math.ceil(seen.cost * OCCASIONAL_SHARE),
      };
      keepAmounts(share, occasional.measures, ZERO.amounts);
      this.#allow(bucket, occasional.code, share);
    }
    if (doubt) {
      addAmounts(seen, doubt.floor, -1);
      this.#allow(bucket, doubt.gaps[0].code, seen);
    }
  }

  #allow({ range }: Bucket, code: string, amounts: Amounts): void {
    addAmounts(range.allowance, amounts);
    addAmounts(getOrCreate(this.sizes, code, noSize), amounts);
  }

  #mark(marks: Marks, cause: Cause, unsized: MeasureSet): void {
    marks.causes.push(cause);
    marks.unsized |= unsized;
    if (unsized & RANGED) getOrCreate(this.sizes, cause.code, noSize).unsized |= unsized & RANGED;
  }

  /** An absent value is never taken for zero: it gets a gap, unless another one explains it. */
  #addOwnFaults({ marks, faults, absences, lacking }: Bucket): void {
    const explained = marks.lasting | this.#stray.lasting;
    let nulled = explained;
    for (const { fault, entry } of faults) {
      // A call that lacks a count has no price either. The gap that explains the count sizes both.
      const isSizedByAnother =
        fault.code === 'pricing_usage_incomplete' && lacking & explained & TOTAL;
      this.#mark(marks, fault, isSizedByAnother ? 0 : fault.measures);
      this.gaps.push(placed(fault, entry));
      nulled |= fault.measures;
    }
    for (const { measures, entry } of absences) {
      for (const measure of membersOf(measures & ~nulled)) {
        const cause = absenceOf(measure);
        this.#mark(marks, cause, cause.measures);
        if (isFinding(cause)) this.gaps.push(placed(cause, entry));
      }
    }
  }
}

function noMarks(): Marks {
  return { causes: [], lasting: 0, unsized: 0 };
}

function newBucket(model: string | undefined, marks: Marks): Bucket {
  return {
    observed: nothingObserved(),
    range: emptyRange(),
    classCosts: noClassCosts(),
    model,
    marks,
    first: undefined,
    oneProvider: true,
    lacking: 0,
    absences: [],
    faults: [],
  };
}

function sumOf(parts: readonly Sums[]): Sums {
  const total = { observed: nothingObserved(), range: emptyRange(), classCosts: noClassCosts() };
  for (const { observed, range, classCosts } of parts) {
    addObserved(total.observed, observed);
    addRange(total.range, range);
    addClassCosts(total.classCosts, classCosts);
  }
  return total;
}

function modelTallyOf(
  bucket: Bucket,
  strayCauses: readonly Cause[],
  strayUnsized: MeasureSet,
  priceList: string,
): ModelTally {
  const { model = '', marks, range, classCosts } = bucket;
  markUnsized(range, strayUnsized | marks.unsized);
  const { observed, causes } = tallyOf(bucket.observed, strayCauses, marks.causes);
  const provider = bucket.oneProvider ? bucket.first?.provider : undefined;
  return { model, provider, observed, causes, range, classCosts, priceList };
}

function placed(
  { code, reason, kind, measures, detail }: Fault,
  { file, line, model }: Entry,
): Gap {
  return { code, reason, kind, measures, file, line, model, detail };
}

function absenceOf(measure: Measure): Cause {
  if (measure === 'reported_cost') return countGaps.cause('cost_not_reported');
  return has(TOTAL, measure)
    ? countGaps.cause('count_missing', ONLY[measure] | COSTS)
    : countGaps.cause('not_reported', ONLY[measure]);
}
