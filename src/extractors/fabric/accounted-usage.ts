/**
 * Results that come with usage accounting: the `model_usage` that Fabric saved, the adapter's
 * evidence behind it, or both. This module brings in zod, so it is loaded on demand.
 */
import type { z } from 'zod';
import { countGaps } from '../../accounting/count-gaps.js';
import { plusStated } from '../../accounting/counts.js';
import type { Place } from '../../accounting/gaps.js';
import type { Dimension } from '../../accounting/model-usage-schema.js';
import {
  figuresFrom,
  reduceSums,
  type Doubt,
  type Figure,
  type Figures,
  type StatedSums,
} from '../../accounting/stated-sums.js';
import { unique } from '../../collections.js';
import {
  convertEvidence,
  differs,
  exceeds,
  reconcile,
  repeatsModel,
  UNCONVERTIBLE,
  whyRejected,
} from './evidence.js';
import { fabricGaps } from './gaps.js';
import type { RunUsage } from './legacy-usage.js';
import type { StatedUsage } from './scan.js';
import {
  accountingSchema,
  countsSchema,
  savedUsageSchema,
  TOKEN_FIELDS,
  type SavedFigures,
  type SavedUsage,
} from './schemas.js';

class InvalidUsage extends Error {}

export function accountedUsage(stated: StatedUsage, place: Place): RunUsage {
  try {
    return validUsage(stated, place);
  } catch (error) {
    if (!(error instanceof InvalidUsage)) throw error;
    const gap = fabricGaps.at('model_usage_invalid', place, { detail: error.message });
    return { entries: [], gaps: [gap] };
  }
}

function validUsage(stated: StatedUsage, place: Place): RunUsage {
  let sums = stated.accounting === undefined ? undefined : derivedSums(stated);
  let estimate: number | null | undefined;
  if (stated.modelUsage !== undefined) {
    const saved = parse(savedUsageSchema, stated.modelUsage, 'model_usage');
    refuse(whyRefused(saved));
    sums = savedSums(saved, sums);
    estimate = saved.cost.estimated.amount_nano_usd;
  }
  if (stated.markedInvalid || !sums) throw new InvalidUsage('Fabric rejected the evidence');
  return {
    entries: [],
    gaps: [],
    reduced: [reduceSums(sums, fabricGaps, place)],
    ...(estimate != null && { harnessEstimates: { USD: estimate / 1e9 } }),
  };
}

function derivedSums({ counts, accounting }: StatedUsage): StatedSums {
  const evidence = convertEvidence(
    parse(countsSchema, counts, 'usage'),
    parse(accountingSchema, accounting, 'usage_accounting'),
  );
  refuse(whyRejected(evidence));
  return reconcile(evidence);
}

function parse<Parsed>(schema: z.ZodType<Parsed>, value: unknown, name: string): Parsed {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const path = [name, ...(result.error.issues[0]?.path ?? [])].join('.');
  throw new InvalidUsage(`${path} does not fit its schema`);
}

function refuse(why: string | undefined): void {
  if (why !== undefined) throw new InvalidUsage(why);
}

type SavedGap = SavedFigures['gaps'][number];

/** Fabric's codes that mean the same here. Any other gap goes by its reason. */
const SHARED_CODES = [...UNCONVERTIBLE, 'inconsistent_usage', 'token_count_out_of_range'] as const;

const FAULTS: Record<string, (figures: SavedFigures) => boolean> = {
  'a known count has a gap': (figures) =>
    figures.gaps.some(({ dimensions }) => dimensions.some((it) => read(figures, it).known != null)),
  'a total is not input plus output': (figures) => [figures, figures.observed].some(hasWrongTotal),
  'more was observed than the complete count': (figures) =>
    [...TOKEN_FIELDS, 'reported_cost' as const].some((dimension) => {
      const { known, observed } = read(figures, dimension);
      return exceeds(observed, known);
    }),
  'the cache counts exceed the input': (it) =>
    exceeds((it.cached_input_tokens ?? 0) + (it.cache_write_input_tokens ?? 0), it.input_tokens),
};

function whyRefused(saved: SavedUsage): string | undefined {
  const models = saved.models ?? [];
  if (repeatsModel(models)) return 'a model is listed twice';
  if (modelsContradictRun(saved)) return "the models do not add up to the run's counts";
  return Object.entries(FAULTS).find(([, applies]) => [saved, ...models].some(applies))?.[0];
}

function hasWrongTotal(counts: SavedFigures['observed']): boolean {
  const { input_tokens: input, output_tokens: output, total_tokens: total } = counts;
  return total != null && (input == null || output == null || differs(input + output, total));
}

function modelsContradictRun(saved: SavedUsage): boolean {
  const models = saved.models ?? [];
  return TOKEN_FIELDS.some((field) => {
    const sum = models.map((it) => it[field] ?? it.observed[field] ?? null).reduce(plusStated, 0);
    const isWhole = saved.models_exhaustive && models.every((it) => it[field] != null);
    return (isWhole ? differs : exceeds)(sum, saved[field]);
  });
}

/** `model_usage` has no reasoning and no number of calls. The evidence behind it adds them. */
function savedSums(saved: SavedUsage, derived: StatedSums | undefined): StatedSums {
  const keyOf = (model: string, provider: string | undefined): string => `${provider}\n${model}`;
  const evidence = new Map(derived?.models.map((it) => [keyOf(it.model, it.provider), it.figures]));
  return {
    run: figuresOf(saved, derived?.run),
    models: (saved.models ?? []).map((figures) => {
      const { model } = figures;
      const provider = figures.provider ?? undefined;
      return { model, provider, figures: figuresOf(figures, evidence.get(keyOf(model, provider))) };
    }),
    exhaustive: saved.models_exhaustive,
  };
}

function figuresOf(saved: SavedFigures, derived: Figures | undefined): Figures {
  const output = figureOf(saved, 'output_tokens');
  const describesSameWork =
    derived?.output_tokens.value === output.value &&
    (derived.output_tokens.doubts.length === 0) === (output.doubts.length === 0);
  return figuresFrom((measure) => {
    if (measure !== 'reasoning_tokens' && measure !== 'requests') return figureOf(saved, measure);
    return describesSameWork ? derived[measure] : { value: null, doubts: ['not_reported'] };
  });
}

function figureOf(saved: SavedFigures, dimension: Dimension): Figure {
  const { known, observed } = read(saved, dimension);
  const isInputOrOutput = dimension === 'input_tokens' || dimension === 'output_tokens';
  // Fabric lists some gaps under `total_tokens` only. Here a total is unknown only if its input or
  // output is, so such a gap goes to whichever of them is null, or else to both.
  const standsForTotal = isInputOrOutput && (known == null || statesInputAndOutput(saved));
  const gaps = saved.gaps.filter(
    (gap) =>
      gap.dimensions.includes(dimension) ||
      (standsForTotal &&
        gap.dimensions.includes('total_tokens') &&
        !isAlsoOnInputOrOutput(gap, saved)),
  );
  const doubts = unique(gaps.map(doubtOf));
  if (known == null && doubts.length === 0) doubts.push('not_reported');
  return { value: known ?? observed ?? null, doubts };
}

function statesInputAndOutput(saved: SavedFigures): boolean {
  return saved.input_tokens != null && saved.output_tokens != null;
}

function isAlsoOnInputOrOutput({ reason }: SavedGap, saved: SavedFigures): boolean {
  return saved.gaps.some(
    (gap) =>
      gap.reason === reason &&
      (gap.dimensions.includes('input_tokens') || gap.dimensions.includes('output_tokens')),
  );
}

function doubtOf({ code, reason }: SavedGap): Doubt {
  const shared = SHARED_CODES.find((it) => it === code);
  return shared && countGaps.cause(shared).reason === reason ? shared : reason;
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
