import { accountOf, type Account } from '../accounting/account.js';
import { isFinding } from '../accounting/count-gaps.js';
import type { Estimate, Pricer } from '../accounting/estimate.js';
import { placeOfRun, type RunEvidence } from '../accounting/evidence.js';
import { byPlace, type Cause, type Extent, type Gap } from '../accounting/gaps.js';
import { addClassCosts, noClassCosts, noSize, RANGED, type Size } from '../accounting/range.js';
import { reduce } from '../accounting/reduce.js';
import { withoutCauses, withRange, type Reduction, type Usage } from '../accounting/usage.js';
import { getOrCreate, partition, putInOrder, sortedUnique } from '../collections.js';
import type { PriceList } from '../pricing/price-list.js';
import { pricerFor } from '../pricing/pricer.js';
import { estimateReduced } from '../pricing/reduced.js';

/** A run whose evidence has been reduced. */
export interface Run {
  evidence: RunEvidence;
  usage: Usage;
  gaps: Gap[];
  /** Those of its gaps that came with usage which was already reduced. */
  gapsOfSums: readonly Gap[];
  /** What each gap code adds to the allowance. */
  sizes: ReadonlyMap<string, Size>;
  assumed: string[];
  /** Its repository: the `project` label, with worktrees and subfolders folded. */
  project?: string;
  /** Prices this run's entries, for `measureEntry`. */
  price: Pricer;
  /** Its priced calls and sized gaps. They are made on each use, as few runs need them twice. */
  account(): Account;
}

/** `all`, or the codes of the blind spots that the user vouches for. */
export type Assumptions = 'all' | ReadonlySet<string>;

/** Looks up a code's definition, for usage that was stored with its codes but with no range. */
export type ExtentOf = (code: string) => Extent | undefined;

export function settleRun(
  evidence: RunEvidence,
  assumptions: Assumptions,
  list: PriceList,
  extentOf?: ExtentOf,
): Run {
  const isLifted = ({ kind, code }: Cause): boolean =>
    kind === 'blind_spot' && (assumptions === 'all' || assumptions.has(code));
  const lifted = evidence.saved?.assumed.slice() ?? [];
  const kept = (gaps: Gap[]): Gap[] => {
    if (!gaps.some(isLifted)) return gaps;
    const [gone, rest] = partition(gaps, isLifted);
    for (const { code } of gone) lifted.push(code);
    return rest;
  };
  const price = pricerFor(list, evidence);
  const ownGaps = kept(evidence.gaps);
  const sums: Usage[] = [];
  const gapsOfSums: Gap[] = [];
  for (const part of evidence.reduced ?? []) {
    const { usage, gaps } = pricedSum(part, evidence, price, list.name);
    const isInDoubt = ownGaps.some(({ doubts = 'nothing' }) => doubts !== 'nothing');
    sums.push(
      withRange(withoutCauses(usage, isLifted), isInDoubt, (it) => mayOverstate(it, extentOf)),
    );
    for (const { code } of usage.causes.filter(isLifted)) lifted.push(code);
    for (const gap of gaps) if (!isLifted(gap)) gapsOfSums.push(gap);
  }
  const account = (): Account => accountOf(evidence.entries, ownGaps, price, sums);
  const assumed = lifted.length > 1 ? sortedUnique(lifted) : lifted;
  const priceList = (evidence.saved && sums[0]?.priceList) ?? list.name;
  return runOf({ evidence, assumed, price, account, gapsOfSums }, priceList);
}

/** Reduces a run's account. */
export function runOf(run: Omit<Run, 'usage' | 'gaps' | 'sizes'>, priceList: string): Run {
  const { evidence, assumed, project, price, account, gapsOfSums } = run;
  const { usage, gaps, sizes } = reduce(account(), priceList);
  if (evidence.harnessEstimates) usage.harnessEstimates = finite(evidence.harnessEstimates);
  for (const gap of gapsOfSums) {
    if (isFinding(gap)) gaps.push(gap);
    const saved = evidence.saved?.sizes?.get(gap.code);
    if (saved || gap.measures & RANGED) {
      getOrCreate(sizes, gap.code, () => saved ?? noSize(gap.measures));
    }
  }
  putInOrder(gaps, byPlace);
  return { evidence, usage, gaps, gapsOfSums, sizes, assumed, project, price, account };
}

/** Usage from a saved report keeps its estimate and its price list. All else is priced now. */
function pricedSum(
  part: Reduction,
  evidence: RunEvidence,
  price: Pricer,
  priceList: string,
): Reduction {
  if (part.usage.priceList !== undefined) return part;
  const estimates = new Map<string | undefined, Estimate>();
  const noting: Pricer = (entry, counts) =>
    getOrCreate(estimates, entry.model, () => price(entry, counts));
  const { usage, gaps } = estimateReduced(part, noting, placeOfRun(evidence));
  const classCosts = noClassCosts();
  const models = usage.models.map((tally) => {
    const own = noClassCosts();
    const estimate = estimates.get(tally.model);
    if (estimate && !estimate.gap) addClassCosts(own, estimate);
    addClassCosts(classCosts, own);
    return { ...tally, priceList, classCosts: own, range: undefined };
  });
  return { usage: { ...usage, priceList, classCosts, range: undefined, models }, gaps };
}

/** A code that another program made up may mean an overlap, unless its reason is a plain lack. */
function mayOverstate({ code, reason }: Cause, extentOf: ExtentOf | undefined): boolean {
  const extent = extentOf?.(code);
  return extent ? (extent.doubts ?? 'nothing') !== 'nothing' : reason === 'scope_unverified';
}

function finite(amounts: Usage['harnessEstimates']): Usage['harnessEstimates'] {
  if (Object.values(amounts).every(Number.isFinite)) return amounts;
  return Object.fromEntries(Object.entries(amounts).filter(([, it]) => Number.isFinite(it)));
}
