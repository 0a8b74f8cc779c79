import { compareText, concatAll, groupBy, unique } from '../collections.js';
import { beyond } from './counts.js';
import type { Cause, Gap } from './gaps.js';
import { MEASURES } from './measures.js';
import { mergeCauses, nothingObserved, sumTallies, type Tally } from './tally.js';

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
  /** By currency, in that currency's units. They are added to no other figure. */
  harnessEstimates: Readonly<Record<string, number>>;
  /** What providers said that they charged in any currency but USD, kept in the same way. */
  otherCurrencies?: Readonly<Record<string, number>>;
}

export interface Reduction {
  usage: Usage;
  /** The places that show the usage's causes. */
  gaps: Gap[];
}

/** A sum is known only where every part is. */
export function sumUsage(parts: readonly Usage[]): Usage {
  const strayCauses = mergeCauses(concatAll(parts, (part) => part.strayCauses));
  const byModel = groupBy(
    concatAll(parts, (part) => part.models),
    (tally) => tally.model,
  );
  const models = [...byModel].map(([model, tallies]): ModelTally => {
    const providers = unique(tallies.map((tally) => tally.provider));
    const provider = providers.length === 1 ? providers[0] : undefined;
    return { model, provider, ...sumTallies(tallies, strayCauses) };
  });
  return {
    ...sumTallies(parts),
    models: models.sort((a, b) => compareText(a.model, b.model)),
    strayCauses,
    harnessEstimates: sumByCurrency(parts.map((part) => part.harnessEstimates)),
    otherCurrencies: sumByCurrency(parts.map((part) => part.otherCurrencies ?? {})),
  };
}

/** Adds in whole billionths, so that the order of the parts cannot change the last digit. */
export function sumByCurrency(parts: readonly Usage['harnessEstimates'][]): Record<string, number> {
  if (parts.length === 0) return {};
  const sums = new Map<string, number>();
  for (const amounts of parts) {
    for (const currency of Object.keys(amounts)) {
      sums.set(currency, (sums.get(currency) ?? 0) + toNano(amounts[currency] ?? 0));
    }
  }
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

/** One model's part of a usage; with no model, the part that names none. */
export function shareOf(usage: Usage, model: string | undefined): Usage | undefined {
  const only = { strayCauses: [], harnessEstimates: {} };
  const tally = usage.models.find((it) => it.model === model);
  if (tally) {
    const { observed, causes, priceList } = tally;
    return { observed, causes, priceList, models: [tally], ...only };
  }
  if (model !== undefined || !usage.strayCauses.some(({ code }) => code === 'model_unknown')) {
    return undefined;
  }
  const named = sumTallies(usage.models).observed;
  const observed = nothingObserved();
  for (const measure of MEASURES)
    observed[measure] = beyond(usage.observed[measure], named[measure]);
  return { observed, causes: usage.causes, priceList: usage.priceList, models: [], ...only };
}

/** Each model's part of a usage, and then the part that names none, if there is one. */
export function sharesOf(usage: Usage): [string | undefined, Usage][] {
  return [...usage.models.map(({ model }) => model), undefined].flatMap((model) => {
    const share = shareOf(usage, model);
    return share ? [[model, share]] : [];
  });
}

/** The usage as it would be without the causes that `isLifted` picks. */
export function withoutCauses(usage: Usage, isLifted: (cause: Cause) => boolean): Usage {
  const rest = (causes: readonly Cause[]): Cause[] => causes.filter((cause) => !isLifted(cause));
  return {
    ...usage,
    causes: rest(usage.causes),
    strayCauses: rest(usage.strayCauses),
    models: usage.models.map((tally) => ({ ...tally, causes: rest(tally.causes) })),
  };
}
