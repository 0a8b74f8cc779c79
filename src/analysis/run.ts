import { placeOfRun, type RunEvidence } from '../accounting/evidence.js';
import type { Cause, Gap } from '../accounting/gaps.js';
import type { Pricer } from '../accounting/estimate.js';
import { reduce } from '../accounting/reduce.js';
import { withKnownZeros } from '../accounting/tally.js';
import { sumUsage, withoutCauses, type Reduction, type Usage } from '../accounting/usage.js';
import { compareText, sorted, sortedUnique } from '../collections.js';
import type { PriceList } from '../pricing/price-list.js';
import { pricerFor } from '../pricing/pricer.js';
import { estimateReduced } from '../pricing/reduced.js';

/** A run whose evidence has been reduced. */
export interface Run {
  evidence: RunEvidence;
  usage: Usage;
  gaps: Gap[];
  assumed: string[];
  /** Prices this run's entries, for `measureEntry`. */
  price: Pricer;
}

/** `all`, or the codes of the blind spots that the user vouches for. */
export type Assumptions = 'all' | ReadonlySet<string>;

export function settleRun(evidence: RunEvidence, assumptions: Assumptions, list: PriceList): Run {
  const isLifted = ({ kind, code }: Cause): boolean =>
    kind === 'blind_spot' && (assumptions === 'all' || assumptions.has(code));
  const price = pricerFor(list, evidence);
  const { usage: whole, gaps } = reduceRun(evidence, price, list.name);
  const lifted = whole.causes.filter(isLifted).map(({ code }) => code);
  const usage = lifted.length > 0 ? withoutCauses(whole, isLifted) : whole;
  return {
    evidence,
    usage: settled(usage, ownListOf(evidence) ?? list.name, finiteEstimatesOf(evidence)),
    gaps: sorted(
      gaps.filter((gap) => !isLifted(gap)),
      byPlace,
    ),
    assumed: sortedUnique(lifted.concat(evidence.saved?.assumed ?? [])),
    price,
  };
}

/** Usage from a saved report keeps its estimate and its price list. All else is priced now. */
function reduceRun(evidence: RunEvidence, price: Pricer, priceList: string): Reduction {
  const own = reduce(evidence.entries, evidence.gaps, price);
  if (!evidence.reduced?.length) return own;
  const onList = ({ usage, gaps }: Reduction): Reduction => {
    const models = usage.models.map((tally) => ({ ...tally, priceList }));
    return { usage: { ...usage, priceList, models }, gaps };
  };
  const place = placeOfRun(evidence);
  const reduced = evidence.reduced.map((part) =>
    part.usage.priceList === undefined ? onList(estimateReduced(part, price, place)) : part,
  );
  const parts = [onList(own), ...reduced];
  return {
    usage: sumUsage(parts.map((part) => part.usage)),
    gaps: parts.flatMap((part) => part.gaps),
  };
}

function finiteEstimatesOf({ harnessEstimates = {} }: RunEvidence): Usage['harnessEstimates'] {
  return Object.fromEntries(
    Object.entries(harnessEstimates).filter(([, it]) => Number.isFinite(it)),
  );
}

function ownListOf({ saved, reduced }: RunEvidence): string | undefined {
  return saved && reduced?.[0]?.usage.priceList;
}

/** Names the price list of each tally, and lets a known zero count as seen. */
function settled(usage: Usage, list: string, harnessEstimates: Usage['harnessEstimates']): Usage {
  const models = usage.models.map((tally) => {
    const { model, provider, causes, priceList = list } = tally;
    return { model, provider, observed: withKnownZeros(tally), causes, priceList };
  });
  const { causes, strayCauses, priceList = list } = usage;
  return {
    observed: withKnownZeros(usage),
    causes,
    priceList,
    models,
    strayCauses,
    harnessEstimates,
    otherCurrencies: usage.otherCurrencies,
  };
}

function byPlace(a: Gap, b: Gap): number {
  return compareText(a.file, b.file) || a.line - b.line;
}
