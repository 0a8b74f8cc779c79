/**
 * Results that come with usage accounting: the `model_usage` that Fabric saved, the adapter's
 * evidence behind it, or both. This module brings in zod, so it is loaded on demand.
 */
import { countGaps } from '../../accounting/count-gaps.js';
import type { Place } from '../../accounting/gaps.js';
import type { Dimension } from '../../accounting/model-usage-schema.js';
import { contradicts, differs, exceeds } from '../../accounting/stated-sums.js';
import { reduceSums, sumFigures } from '../../accounting/stated-sums.js';
import type { Doubt, Figure, Figures, StatedSums } from '../../accounting/stated-sums.js';
import { unique } from '../../collections.js';
import { sumsOfEvidence } from './evidence.js';
import { fabricGaps } from './gaps.js';
import type { RunUsage } from './legacy-usage.js';
import type { StatedUsage } from './scan.js';
import { identityOf, InvalidUsage, parseAccounting, parseCounts, parseSaved } from './schemas.js';
import { refuseIf, TOKEN_FIELDS, type SavedFigures, type SavedUsage } from './schemas.js';

/** Fabric's codes that mean the same here. Any other gap goes by its reason. */
const SHARED_CODES = [
  'cache_components_unreported',
  'reasoning_tokens_unreported',
  'cache_inclusion_unknown',
  'reasoning_inclusion_unknown',
  'inconsistent_usage',
  'token_count_out_of_range',
] as const;

const NOT_REPORTED: Figure = { value: null, doubts: ['not_reported'] };

export function accountedUsage(stated: StatedUsage, place: Place): RunUsage {
  const { counts, accounting, modelUsage } = stated;
  try {
    const derived =
      accounting === undefined
        ? undefined
        : sumsOfEvidence(parseCounts(counts), parseAccounting(accounting));
    const saved = modelUsage === undefined ? undefined : parseSaved(modelUsage);
    const sums = saved ? savedSums(saved, derived) : derived;
    if (stated.markedInvalid || !sums) throw new InvalidUsage('Fabric rejected the evidence');
    const estimate = saved?.cost.estimated.amount_nano_usd;
    const harnessEstimates = estimate == null ? undefined : { USD: estimate / 1e9 };
    const reduced = [reduceSums(sums, fabricGaps, place)];
    return { entries: [], gaps: [], reduced, harnessEstimates };
  } catch (error) {
    if (!(error instanceof InvalidUsage)) throw error;
    const gap = fabricGaps.at('model_usage_invalid', place, { detail: error.message });
    return { entries: [], gaps: [gap] };
  }
}

function savedSums(saved: SavedUsage, derived: StatedSums | undefined): StatedSums {
  const { models, models_exhaustive: exhaustive } = saved;
  for (const field of TOKEN_FIELDS) {
    const parts = models.map((it) => amountOf(it, field));
    const { value, doubts } = sumFigures(parts, exhaustive);
    const isWrong = contradicts({ value: value ?? 0, doubts }, saved[field]);
    refuseIf(isWrong, "the models do not add up to the run's counts");
  }
  const evidence = new Map(derived?.models.map((it) => [identityOf(it), it.figures]));
  return {
    run: figuresOf(saved, derived?.run),
    models: models.map((it) => ({ ...it, figures: figuresOf(it, evidence.get(identityOf(it))) })),
    exhaustive,
  };
}

/** `model_usage` has no reasoning and no number of calls. The evidence behind it adds them. */
function figuresOf(saved: SavedFigures, derived: Figures | undefined): Figures {
  checkSaved(saved);
  const output = figureOf(saved, 'output_tokens');
  const describesSameWork =
    derived?.output_tokens.value === output.value &&
    (derived.output_tokens.doubts.length === 0) === (output.doubts.length === 0);
  return {
    input_tokens: figureOf(saved, 'input_tokens'),
    cached_input_tokens: figureOf(saved, 'cached_input_tokens'),
    cache_write_input_tokens: figureOf(saved, 'cache_write_input_tokens'),
    output_tokens: output,
    reasoning_tokens: describesSameWork ? derived.reasoning_tokens : NOT_REPORTED,
    requests: describesSameWork ? derived.requests : NOT_REPORTED,
    reported_cost: figureOf(saved, 'reported_cost'),
  };
}

/** What Fabric's own reader refuses in the figures of a run or a model. */
function checkSaved(saved: SavedFigures): void {
  const withGap = saved.gaps.flatMap(({ dimensions }) => dimensions);
  const hasKnownGap = withGap.some((it) => read(saved, it).known != null);
  refuseIf(hasKnownGap, 'a known count has a gap');
  refuseIf([saved, saved.observed].some(hasWrongTotal), 'a total is not input plus output');
  for (const dimension of [...TOKEN_FIELDS, 'reported_cost' as const]) {
    const { known, observed } = read(saved, dimension);
    refuseIf(exceeds(observed, known), 'more was observed than the complete count');
  }
  const cache = (saved.cached_input_tokens ?? 0) + (saved.cache_write_input_tokens ?? 0);
  refuseIf(exceeds(cache, saved.input_tokens), 'the cache counts exceed the input');
}

function hasWrongTotal(counts: SavedFigures['observed']): boolean {
  const { input_tokens: input, output_tokens: output, total_tokens: total } = counts;
  return total != null && (input == null || output == null || differs(input + output, total));
}

function figureOf(saved: SavedFigures, dimension: Dimension): Figure {
  const amount = amountOf(saved, dimension);
  const gaps = gapsOn(saved, dimension);
  // Fabric lists some gaps under `total_tokens` only. Here a total is unknown only if its input or
  // output is, so such a gap goes to whichever of them is null, or else to both.
  const isSide = dimension === 'input_tokens' || dimension === 'output_tokens';
  const statesBoth = saved.input_tokens != null && saved.output_tokens != null;
  if (isSide && (saved[dimension] == null || statesBoth)) {
    const onSides = gapsOn(saved, 'input_tokens').concat(gapsOn(saved, 'output_tokens'));
    const reasons = onSides.map((gap) => gap.reason);
    gaps.push(...gapsOn(saved, 'total_tokens').filter((gap) => !reasons.includes(gap.reason)));
  }
  return gaps.length > 0 ? { value: amount.value, doubts: unique(gaps.map(doubtOf)) } : amount;
}

function gapsOn({ gaps }: SavedFigures, dimension: Dimension): SavedFigures['gaps'] {
  return gaps.filter(({ dimensions }) => dimensions.includes(dimension));
}

function doubtOf({ code, reason }: SavedFigures['gaps'][number]): Doubt {
  const shared = SHARED_CODES.find((it) => it === code);
  return shared && countGaps.cause(shared).reason === reason ? shared : reason;
}

/** The complete amount, or else the observed one, whatever the gaps say. */
function amountOf(saved: SavedFigures, dimension: Dimension): Figure {
  const { known, observed } = read(saved, dimension);
  return { value: known ?? observed ?? null, doubts: known == null ? ['not_reported'] : [] };
}

function read(
  figures: SavedFigures,
  dimension: Dimension,
): { known?: number | null; observed?: number | null } {
  if (dimension !== 'reported_cost' && dimension !== 'estimated_cost') {
    return { known: figures[dimension], observed: figures.observed[dimension] };
  }
  const cost = figures.cost[dimension === 'reported_cost' ? 'reported' : 'estimated'];
  return { known: cost.amount_nano_usd, observed: cost.observed_nano_usd };
}
