import { compareText, getOrCreate, groupBy } from '../collections.js';
import { mergeCauses } from './causes.js';
import { beyond } from './counts.js';
import { isSameKind, measuresOf, nullsTotal, type Cause, type Gap } from './gaps.js';
import { MEASURES, type MeasureSet } from './measures.js';
import {
  addAmounts,
  addClassCosts,
  addRange,
  emptyRange,
  markUnsized,
  RANGED,
  unsizedIn,
  withoutFloor,
  type Range,
} from './range.js';
import { nothingObserved, sumTallies, TallySum, type Tally } from './tally.js';

type ByCurrency = Readonly<Record<string, number>>;

export const NO_CURRENCIES: ByCurrency = Object.freeze({});

export interface ModelTally extends Tally {
  model: string;
  /** Set if all of the model's work names the same provider. */
  provider?: string;
}

/** The reduced usage of a run, or of any set of runs. */
export interface Usage extends Tally {
  models: readonly ModelTally[];
  /** The causes that could be any model's, even one that `models` does not list. */
  strayCauses: readonly Cause[];
  /** Set on a sum: counts the unsized runs that name no model, and so could be any model's. */
  strayRange?: Range;
  /** By currency, in that currency's units. They are added to no other figure. */
  harnessEstimates: ByCurrency;
  /** What providers said that they charged in any currency but USD, kept in the same way. */
  otherCurrencies?: ByCurrency;
}

export interface Reduction {
  usage: Usage;
  /** The places that show the usage's causes. */
  gaps: Gap[];
}

/** Adds usages as they come. A sum is known only where every part is. */
export class UsageSum {
  count = 0;
  readonly #total = new TallySum();
  readonly #models = new Map<string, { sum: TallySum; provider?: string; ownStrays: Range }>();
  readonly #strayRange = emptyRange();
  readonly #strayLists = new Set<readonly Cause[]>();
  readonly #estimates: ByCurrency[] = [];
  readonly #otherCurrencies: ByCurrency[] = [];

  add(part: Usage): void {
    this.count++;
    this.#total.add(part);
    this.#strayLists.add(part.strayCauses);
    if (part.strayRange || part.models.length === 0) addRange(this.#strayRange, strayRangeOf(part));
    if (part.harnessEstimates !== NO_CURRENCIES) this.#estimates.push(part.harnessEstimates);
    if (part.otherCurrencies) this.#otherCurrencies.push(part.otherCurrencies);
    for (const tally of part.models) {
      const { model, provider } = tally;
      const share = getOrCreate(this.#models, model, () => ({
        sum: new TallySum(),
        provider,
        ownStrays: emptyRange(),
      }));
      share.sum.add(tally);
      if (share.provider !== provider) share.provider = undefined;
      if (part.strayRange) addRange(share.ownStrays, part.strayRange);
    }
  }

  finish(): Usage {
    const strayCauses = mergeCauses([...this.#strayLists].flat());
    const models = Array.from(this.#models, ([model, { sum, provider, ownStrays }]): ModelTally => {
      const tally = sum.finish(strayCauses);
      if (tally.range) {
        addRange(tally.range, this.#strayRange);
        // A part that has the model has counted its own such runs against it already.
        addRange(tally.range, ownStrays, -1);
      }
      return { model, provider, ...tally };
    });
    return {
      ...this.#total.finish(),
      models: models.sort((a, b) => compareText(a.model, b.model)),
      strayCauses,
      strayRange: this.#strayRange,
      harnessEstimates: sumByCurrency(this.#estimates),
      otherCurrencies: sumByCurrency(this.#otherCurrencies),
    };
  }
}

export function sumUsage(parts: readonly Usage[]): Usage {
  const sum = new UsageSum();
  for (const part of parts) sum.add(part);
  return sum.finish();
}

/** A run that names no model could be any model's, so no model's allowance can be sized without it. */
function strayRangeOf({ strayRange, strayCauses, range }: Usage): Range {
  if (strayRange) return strayRange;
  const own = emptyRange();
  const hasTokens = strayCauses.some(({ code }) => code === 'model_unknown');
  markUnsized(own, measuresOf(strayCauses) & (hasTokens || !range ? RANGED : unsizedIn(range)));
  return own;
}

/** Adds in whole billionths, so that the order of the parts cannot change the last digit. */
export function sumByCurrency(parts: readonly ByCurrency[]): ByCurrency {
  const sums = new Map<string, number>();
  for (const amounts of parts) {
    for (const currency in amounts) {
      sums.set(currency, (sums.get(currency) ?? 0) + toNano(amounts[currency] ?? 0));
    }
  }
  if (sums.size === 0) return NO_CURRENCIES;
  return Object.fromEntries(
    [...sums]
      .filter(([, sum]) => Number.isFinite(sum))
      .sort(([a], [b]) => compareText(a, b))
      .map(([currency, sum]) => [currency, sum / 1e9]),
  );
}

export function toNano(amount: number): number {
  return Math.round(amount * 1e9);
}

/** Each model's part of a usage, and then the part that names none, if there is one. */
export function sharesOf(usage: Usage): [string | undefined, Usage][] {
  const shares = usage.models.map((tally): [string | undefined, Usage] => {
    const { model, provider: _, ...own } = tally;
    return [model, { ...own, models: [tally], strayCauses: [], harnessEstimates: {} }];
  });
  const unnamed = unnamedShareOf(usage);
  return unnamed ? [...shares, [undefined, unnamed]] : shares;
}

/** What a usage holds beyond its models, if some of its tokens name none. */
export function unnamedShareOf(usage: Usage): Usage | undefined {
  if (!usage.strayCauses.some(({ code }) => code === 'model_unknown')) return undefined;
  const named = sumTallies(usage.models);
  const observed = nothingObserved();
  for (const measure of MEASURES) {
    observed[measure] = beyond(usage.observed[measure], named.observed[measure]);
  }
  const range = usage.range && emptyRange();
  if (range && usage.range && named.range) {
    addRange(range, usage.range);
    addAmounts(range.floor, named.range.floor, -1);
    addAmounts(range.allowance, named.range.allowance, -1);
  }
  const classCosts = usage.classCosts && named.classCosts && { ...usage.classCosts };
  if (classCosts && named.classCosts) addClassCosts(classCosts, named.classCosts, -1);
  const { causes, priceList } = usage;
  const own = { observed, causes, priceList, range, classCosts };
  return { ...own, models: [], strayCauses: [], harnessEstimates: {} };
}

/**
 * Gives a range to usage that came already reduced. If it brings none, there are no calls to size
 * its gaps by, and what was seen is its floor, unless a cause means that this may be too high.
 */
export function withRange(
  usage: Usage,
  isInDoubt: boolean,
  mayOverstate: (cause: Cause) => boolean = () => false,
): Usage {
  const ranged = <Part extends Tally>(tally: Part): Part => {
    const { observed, causes, range: own } = tally;
    if (own) return isInDoubt ? { ...tally, range: withoutFloor(own) } : tally;
    const range = emptyRange();
    range.floor.input = observed.input_tokens ?? 0;
    range.floor.output = observed.output_tokens ?? 0;
    range.floor.cost = observed.estimated_cost ?? 0;
    markUnsized(range, measuresOf(causes));
    const isHigh = isInDoubt || causes.some((it) => nullsTotal(it) && mayOverstate(it));
    return { ...tally, range: isHigh ? withoutFloor(range) : range };
  };
  return { ...ranged(usage), models: usage.models.map(ranged) };
}

/** The usage with gaps that lie in other runs, but could touch it. They add no allowance to it. */
export function withGaps(usage: Usage, marks: readonly { gap: Gap; unsized: MeasureSet }[]): Usage {
  if (marks.length === 0) return usage;
  const marked = <Part extends Tally>(tally: Part, own: typeof marks): Part => {
    const range = emptyRange();
    for (const { unsized } of own) markUnsized(range, unsized);
    if (tally.range) addRange(range, tally.range);
    return {
      ...tally,
      range,
      causes: mergeCauses(
        tally.causes,
        own.map(({ gap }) => gap),
      ),
    };
  };
  const byModel = groupBy(marks, ({ gap }) => gap.model);
  const strays = byModel.get(undefined) ?? [];
  return {
    ...marked(usage, marks),
    models: usage.models.map((it) => marked(it, strays.concat(byModel.get(it.model) ?? []))),
    strayCauses: mergeCauses(
      usage.strayCauses,
      strays.map(({ gap }) => gap),
    ),
  };
}

/** The usage as it would be without the causes that `isLifted` picks. */
export function withoutCauses(usage: Usage, isLifted: (cause: Cause) => boolean): Usage {
  const rest = (causes: readonly Cause[]): Cause[] => causes.filter((cause) => !isLifted(cause));
  const strayCauses = rest(usage.strayCauses);
  const models = usage.models.flatMap((tally) => {
    const causes = rest(tally.causes);
    const { requests, input_tokens, output_tokens } = tally.observed;
    // A model that nothing but a lifted cause named goes with that cause.
    const wasOnlyNamed =
      causes.length < tally.causes.length &&
      !(requests || input_tokens || output_tokens) &&
      causes.every((cause) => strayCauses.some((it) => isSameKind(it, cause)));
    return wasOnlyNamed ? [] : { ...tally, causes };
  });
  return { ...usage, causes: rest(usage.causes), strayCauses, models };
}
