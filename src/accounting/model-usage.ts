/** Converts between `Usage` and its public form, NeMo Fabric's `model_usage`. */
import { getOrCreate } from '../collections.js';
import { mergeCauses } from './causes.js';
import { countGaps } from './count-gaps.js';
import { plus } from './counts.js';
import { measuresOf, nullsTotal, type Cause } from './gaps.js';
import {
  EXTRAS,
  has,
  masked,
  MEASURES,
  setOf,
  TOTAL,
  type MeasureSet,
  type Observed,
} from './measures.js';
import type {
  Bounds,
  Dimension,
  Figures,
  ModelUsage,
  PerModelUsage,
  Range as PublicRange,
  UsageGap,
} from './model-usage-schema.js';
import { emptyRange, type Amounts, type ClassCosts, type Range } from './range.js';
import { knownValues, withKnownZeros, type Tally } from './tally.js';
import type { ModelTally, Usage } from './usage.js';

const EXTRA_NAMES = ['reasoning_tokens', 'requests'] as const;

/** Runs share their few causes, and so can share these, which would be most of a report's memory. */
export type GapMaker = (cause: Cause) => UsageGap;

export function sharedGaps(): GapMaker {
  const made = new Map<Cause, UsageGap>();
  return (cause) => getOrCreate(made, cause, () => toGap(cause));
}

// This runs for every run and model, so objects are built in place: spreading is far slower.
export function toModelUsage(usage: Usage, gapOf: GapMaker = toGap): ModelUsage {
  const { models, strayCauses, priceList, harnessEstimates, otherCurrencies = {} } = usage;
  const result = addFigures(
    { models_exhaustive: !strayCauses.some(nullsTotal) } as ModelUsage,
    usage,
    gapOf,
  );
  if (strayCauses.length > 0) result.any_model_gaps = strayCauses.map(gapOf);
  addClassCosts(result, usage);
  if (models.length > 0) {
    result.models = models.map((tally) => {
      const figures = toPerModelUsage(tally, gapOf);
      if (!hasSameCost(figures, result)) addClassCosts(figures, tally);
      return figures;
    });
  }
  if (priceList !== undefined) result.cost.price_list = priceList;
  if (Object.keys(harnessEstimates).length > 0) result.cost.harness_estimates = harnessEstimates;
  if (Object.keys(otherCurrencies).length > 0)
    result.cost.reported_other_currencies = otherCurrencies;
  return result;
}

function toPerModelUsage(tally: ModelTally, gapOf: GapMaker): PerModelUsage {
  const { model, provider } = tally;
  return addFigures(
    (provider === undefined ? { model } : { model, provider }) as PerModelUsage,
    tally,
    gapOf,
  );
}

export function fromModelUsage(usage: ModelUsage): Usage {
  const priceList = usage.cost.price_list;
  const classCosts = classCostsOf(usage);
  return {
    ...fromFigures(usage),
    priceList,
    classCosts,
    models: (usage.models ?? []).map((figures) => ({
      model: figures.model,
      provider: figures.provider,
      ...fromFigures(figures),
      priceList,
      classCosts: hasSameCost(figures, usage) ? classCosts : classCostsOf(figures),
    })),
    strayCauses: (usage.any_model_gaps ?? []).map(fromGap),
    harnessEstimates: usage.cost.harness_estimates ?? {},
    otherCurrencies: usage.cost.reported_other_currencies,
  };
}

function hasSameCost(a: Figures, b: Figures): boolean {
  return a.cost.estimated.observed_nano_usd === b.cost.estimated.observed_nano_usd;
}

function addClassCosts({ cost }: Figures, { classCosts }: Tally): void {
  if (!classCosts || cost.estimated.observed_nano_usd === null) return;
  cost.by_class_nano_usd = {
    fresh_input: classCosts.freshInput,
    cache_reads: classCosts.cacheReads,
    cache_writes: classCosts.cacheWrites,
    output: classCosts.output,
    tools: classCosts.tools,
  };
}

function classCostsOf({ cost: { by_class_nano_usd: costs } }: Figures): ClassCosts | undefined {
  if (!costs) return undefined;
  const { fresh_input: freshInput, cache_reads: cacheReads, cache_writes: cacheWrites } = costs;
  return { freshInput, cacheReads, cacheWrites, output: costs.output, tools: costs.tools };
}

/** Undefined if all four figures are known. */
function toRange(range: Range, known: Observed): PublicRange | undefined {
  const { floor, allowance, unsizedRuns: unsized } = range;
  const lacksInput = known.input_tokens === null;
  const lacksOutput = known.output_tokens === null;
  if (!lacksInput && !lacksOutput && known.estimated_cost !== null) return undefined;
  const result: PublicRange = {};
  if (lacksInput) result.input_tokens = toBounds(floor.input, allowance.input, unsized.input);
  if (lacksOutput) result.output_tokens = toBounds(floor.output, allowance.output, unsized.output);
  if (lacksInput || lacksOutput) {
    const total = ({ input, output }: Amounts): number => input + output;
    result.total_tokens = toBounds(total(floor), total(allowance), unsized.total);
  }
  if (known.estimated_cost === null) {
    result.estimated_cost_nano_usd = toBounds(floor.cost, allowance.cost, unsized.cost);
  }
  return result;
}

function toBounds(floor: number, allowance: number, unsizedRuns: number): Bounds {
  const at_least = exactInteger(floor);
  const sized = exactInteger(allowance);
  return unsizedRuns === 0 && allowance <= Number.MAX_SAFE_INTEGER
    ? { at_least, allowance: sized }
    : { at_least, allowance: null, sized_allowance: sized, unsized_runs: unsizedRuns || 1 };
}

/** A damaged trace can hold counts whose sum is past exact arithmetic. */
export function exactInteger(amount: number): number {
  return Math.max(0, Math.min(amount, Number.MAX_SAFE_INTEGER));
}

/** Undefined if a null figure has no range, as in the reports of the first release. */
function fromRange(figures: Figures): Range | undefined {
  const range = emptyRange();
  const { range: given = {}, cost } = figures;
  const parts = [
    ['input', figures.input_tokens, given.input_tokens],
    ['output', figures.output_tokens, given.output_tokens],
    ['cost', cost.estimated.amount_nano_usd, given.estimated_cost_nano_usd],
  ] as const;
  for (const [amount, known, bounds] of parts) {
    if (known !== null) range.floor[amount] = known;
    else if (!bounds) return undefined;
    else {
      range.floor[amount] = bounds.at_least;
      range.allowance[amount] = bounds.allowance ?? bounds.sized_allowance ?? 0;
      range.unsizedRuns[amount] = bounds.allowance === null ? (bounds.unsized_runs ?? 1) : 0;
    }
  }
  const { input, output } = range.unsizedRuns;
  range.unsizedRuns.total = Math.max(input, output, given.total_tokens?.unsized_runs ?? 0);
  return range;
}

function addFigures<Target extends Figures>(target: Target, tally: Tally, gapOf: GapMaker): Target {
  const known = knownValues(tally);
  const calls = withKnownZeros(tally).requests;
  let partial = 0;
  const gaps: UsageGap[] = [];
  const extraGaps: UsageGap[] = [];
  for (const cause of tally.causes) {
    const gap = gapOf(cause);
    (gap.dimensions.length > 0 ? gaps : extraGaps).push(gap);
    // A sum of reasoning or requests that only some calls state would mislead, even as observed.
    if (cause.kind === 'unreported' && !nullsTotal(cause)) partial |= cause.measures & EXTRAS;
  }
  const seen = masked(withKnownZeros(tally), partial, 0);
  addCounts(target, known);
  target.observed = addCounts({} as Figures['observed'], seen);
  if (calls && seen.requests === null) target.itemised_calls = calls;
  const range = tally.range && toRange(tally.range, known);
  if (range) target.range = range;
  target.gaps = gaps;
  if (extraGaps.length > 0) target.extra_gaps = extraGaps;
  target.cost = {
    reported: { amount_nano_usd: known.reported_cost, observed_nano_usd: seen.reported_cost },
    estimated: { amount_nano_usd: known.estimated_cost, observed_nano_usd: seen.estimated_cost },
  };
  return target;
}

function addCounts(target: Figures['observed'], values: Observed): Figures['observed'] {
  target.input_tokens = values.input_tokens;
  target.cached_input_tokens = values.cached_input_tokens;
  target.cache_write_input_tokens = values.cache_write_input_tokens;
  target.output_tokens = values.output_tokens;
  target.total_tokens = plus(values.input_tokens, values.output_tokens);
  target.reasoning_tokens = values.reasoning_tokens;
  target.requests = values.requests;
  return target;
}

function toGap({ reason, code, kind, measures }: Cause): UsageGap {
  const dimensions = dimensionsOf(measures).slice();
  if ((measures & EXTRAS) === 0) return { dimensions, reason, code, kind };
  const extras = EXTRA_NAMES.filter((extra) => has(measures, extra));
  return { dimensions, extras, reason, code, kind };
}

const dimensionLists: (readonly Dimension[])[] = [];

function dimensionsOf(set: MeasureSet): readonly Dimension[] {
  return (dimensionLists[set] ??= MEASURES.flatMap((measure): Dimension[] => {
    if (measure === 'reasoning_tokens' || measure === 'requests') return [];
    const own = has(set, measure) ? [measure] : [];
    return measure === 'output_tokens' && set & TOTAL ? [...own, 'total_tokens'] : own;
  }));
}

function fromGap({ dimensions, extras = [], reason, code, kind }: UsageGap): Cause {
  const named = dimensions.filter((dimension) => dimension !== 'total_tokens');
  return { code, reason, kind, measures: setOf([...named, ...extras]) };
}

function fromFigures(figures: Figures): Tally {
  const { total_tokens: _derived, ...counts } = figures.observed;
  const observed = {
    ...counts,
    requests: counts.requests ?? figures.itemised_calls ?? null,
    reported_cost: figures.cost.reported.observed_nano_usd,
    estimated_cost: figures.cost.estimated.observed_nano_usd,
  };
  const causes = [...figures.gaps, ...(figures.extra_gaps ?? [])].map(fromGap);
  const nulls = setOf(EXTRA_NAMES.filter((extra) => figures[extra] === null));
  const unstated = nulls & ~measuresOf(causes);
  if (unstated !== 0) causes.push(countGaps.cause('not_reported', unstated));
  return { observed, causes: mergeCauses(causes), range: fromRange(figures) };
}
