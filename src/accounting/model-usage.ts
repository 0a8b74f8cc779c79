/** Converts between `Usage` and its public form, NeMo Fabric's `model_usage`. */
import { countGaps } from './count-gaps.js';
import { plus, type Count } from './counts.js';
import { MEASURES, nullsTotal, type Cause, type Measure } from './gaps.js';
import type { Dimension, Figures, ModelUsage, UsageGap } from './model-usage-schema.js';
import { knownValue, mergeCauses, type Tally } from './tally.js';
import type { Usage } from './usage.js';

/** Fabric's schema lets no gap have these among its dimensions. */
const EXTRAS = ['reasoning_tokens', 'requests'] as const;
type Extra = (typeof EXTRAS)[number];

export function toModelUsage(usage: Usage): ModelUsage {
  const { cost, ...figures } = toFigures(usage);
  const { models, strayCauses, priceList, harnessEstimates } = usage;
  const result: ModelUsage = { ...figures, models_exhaustive: !strayCauses.some(nullsTotal), cost };
  if (strayCauses.length > 0) result.any_model_gaps = strayCauses.map(toGap);
  if (models.length > 0) {
    result.models = models.map((tally) => ({
      model: tally.model,
      ...(tally.provider !== undefined && { provider: tally.provider }),
      ...toFigures(tally),
    }));
  }
  if (priceList !== undefined) result.cost.price_list = priceList;
  if (Object.keys(harnessEstimates).length > 0) result.cost.harness_estimates = harnessEstimates;
  return result;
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
  };
}

function toFigures(tally: Tally): Figures {
  const known = (measure: Measure): Count => knownValue(tally, measure);
  const seen = (measure: Measure): Count => {
    const isPartial = (cause: Cause): boolean =>
      cause.kind === 'unreported' && !nullsTotal(cause) && cause.measures.includes(measure);
    if (isExtra(measure) && tally.causes.some(isPartial)) return null;
    return tally.observed[measure] ?? known(measure);
  };
  const amount = (measure: Measure): Figures['cost']['reported'] => ({
    amount_nano_usd: known(measure),
    observed_nano_usd: seen(measure),
  });
  const gaps = tally.causes.map(toGap);
  const extraGaps = gaps.filter((gap) => gap.dimensions.length === 0);
  return {
    ...countsFrom(known),
    observed: countsFrom(seen),
    gaps: gaps.filter((gap) => gap.dimensions.length > 0),
    ...(extraGaps.length > 0 && { extra_gaps: extraGaps }),
    cost: { reported: amount('reported_cost'), estimated: amount('estimated_cost') },
  };
}

function countsFrom(valueOf: (measure: Measure) => Count): Figures['observed'] {
  const input = valueOf('input_tokens');
  const output = valueOf('output_tokens');
  return {
    input_tokens: input,
    cached_input_tokens: valueOf('cached_input_tokens'),
    cache_write_input_tokens: valueOf('cache_write_input_tokens'),
    output_tokens: output,
    total_tokens: plus(input, output),
    reasoning_tokens: valueOf('reasoning_tokens'),
    requests: valueOf('requests'),
  };
}

function toGap(cause: Cause): UsageGap {
  const dimensions: Dimension[] = [];
  for (const measure of MEASURES) {
    if (!isExtra(measure) && cause.measures.includes(measure)) dimensions.push(measure);
    if (measure === 'output_tokens' && nullsTotal(cause)) dimensions.push('total_tokens');
  }
  const { reason, code, kind } = cause;
  const extras = EXTRAS.filter((extra) => cause.measures.includes(extra));
  return { dimensions, ...(extras.length > 0 && { extras }), reason, code, kind };
}

function fromGap({ dimensions, extras = [], reason, code, kind }: UsageGap): Cause {
  const named = dimensions.filter((dimension) => dimension !== 'total_tokens');
  return { code, reason, kind, measures: [...named, ...extras] };
}

function fromFigures(figures: Figures): Tally {
  const { total_tokens: _derived, ...counts } = figures.observed;
  const observed = {
    ...counts,
    reported_cost: figures.cost.reported.observed_nano_usd,
    estimated_cost: figures.cost.estimated.observed_nano_usd,
  };
  const causes = [...figures.gaps, ...(figures.extra_gaps ?? [])].map(fromGap);
  const unstated = EXTRAS.filter(
    (extra) => figures[extra] === null && !causes.some(({ measures }) => measures.includes(extra)),
  );
  if (unstated.length > 0) causes.push(countGaps.cause('not_reported', unstated));
  return { observed, causes: mergeCauses(causes) };
}

function isExtra(measure: Measure): measure is Extra {
  return measure === 'reasoning_tokens' || measure === 'requests';
}
