/** Converts between `Usage` and its public form, NeMo Fabric's `model_usage`. */
import { getOrCreate } from '../collections.js';
import { countGaps } from './count-gaps.js';
import { plus } from './counts.js';
import { isSameKind, measuresOf, nullsTotal, type Cause } from './gaps.js';
import { has, MEASURES, setOf, TOTAL, type MeasureSet, type Observed } from './measures.js';
import type {
  Dimension,
  Figures,
  ModelUsage,
  PerModelUsage,
  UsageGap,
} from './model-usage-schema.js';
import { knownValues, mergeCauses, withKnownZeros, type Tally } from './tally.js';
import type { ModelTally, Usage } from './usage.js';

/** Fabric's schema lets no gap have these among its dimensions. */
const EXTRA_NAMES = ['reasoning_tokens', 'requests'] as const;
export const EXTRAS = setOf(EXTRA_NAMES);

export type GapMaker = (cause: Cause) => UsageGap;

/** Makes each distinct gap once. Runs have the same few, which would be most of a report's memory. */
export function sharedGaps(): GapMaker {
  const made = new Map<string, { cause: Cause; gap: UsageGap }[]>();
  return (cause) => {
    const ofCode = getOrCreate(made, cause.code, () => []);
    for (const it of ofCode) {
      if (it.cause.measures === cause.measures && isSameKind(it.cause, cause)) return it.gap;
    }
    const gap = toGap(cause);
    ofCode.push({ cause, gap });
    return gap;
  };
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
  if (models.length > 0) result.models = models.map((it) => toPerModelUsage(it, gapOf));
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
  return {
    ...fromFigures(usage),
    priceList,
    models: (usage.models ?? []).map((figures) => ({
      model: figures.model,
      provider: figures.provider,
      ...fromFigures(figures),
      priceList,
    })),
    strayCauses: (usage.any_model_gaps ?? []).map(fromGap),
    harnessEstimates: usage.cost.harness_estimates ?? {},
    otherCurrencies: usage.cost.reported_other_currencies,
  };
}

function addFigures<Target extends Figures>(target: Target, tally: Tally, gapOf: GapMaker): Target {
  const known = knownValues(tally);
  const seen = withKnownZeros(tally);
  const gaps: UsageGap[] = [];
  const extraGaps: UsageGap[] = [];
  for (const cause of tally.causes) {
    const gap = gapOf(cause);
    (gap.dimensions.length > 0 ? gaps : extraGaps).push(gap);
    const isPartial = cause.kind === 'unreported' && !nullsTotal(cause);
    if (isPartial) for (const extra of gap.extras ?? []) seen[extra] = null;
  }
  addCounts(target, known);
  target.observed = addCounts({} as Figures['observed'], seen);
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
    reported_cost: figures.cost.reported.observed_nano_usd,
    estimated_cost: figures.cost.estimated.observed_nano_usd,
  };
  const causes = [...figures.gaps, ...(figures.extra_gaps ?? [])].map(fromGap);
  const nulls = setOf(EXTRA_NAMES.filter((extra) => figures[extra] === null));
  const unstated = nulls & ~measuresOf(causes);
  if (unstated !== 0) causes.push(countGaps.cause('not_reported', unstated));
  return { observed, causes: mergeCauses(causes) };
}
