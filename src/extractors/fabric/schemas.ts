/** The shapes of Fabric's usage accounting. An absent member and a null one mean the same. */
import { z } from 'zod';
import { COUNT_FIELDS } from '../../accounting/counts.js';
import { GAP_REASONS } from '../../accounting/gaps.js';
import { dimension } from '../../accounting/model-usage-schema.js';
import type { ModelName } from '../../accounting/stated-sums.js';
import { toNano } from '../../accounting/usage.js';
import { unique } from '../../collections.js';

/** Accounting that cannot be believed in any field. */
export class InvalidUsage extends Error {}

export function refuseIf(isWrong: boolean, why: string): void {
  if (isWrong) throw new InvalidUsage(why);
}

function parserOf<Parsed>(name: string, schema: z.ZodType<Parsed>): (value: unknown) => Parsed {
  const error: z.core.$ZodErrorMap = ({ path = [] }) =>
    `${[name, ...path].join('.')} does not fit its schema`;
  return (value) => {
    const result = schema.safeParse(value, { error });
    if (!result.success) throw new InvalidUsage(result.error.issues[0]?.message);
    return result.data;
  };
}

function orElse<Value>(schema: z.ZodType<Value>, ifAbsent: Value): z.ZodType<Value> {
  return schema.nullish().transform((value) => value ?? ifAbsent);
}

// `z.int()` would refuse a count above 2^53 - 1, which spoils only its own field.
const count = z
  .number()
  .min(0)
  .max(2 ** 64)
  .refine(Number.isInteger)
  .nullish();
const cost = z
  .number()
  .min(0)
  .refine((usd) => toNano(usd) < 2 ** 64, 'a cost is out of range');
const flag = orElse(z.boolean(), false);
const name = z.string().regex(/\S/);
const reason = z.enum(GAP_REASONS);

function dimensionsOf<const Name extends string>(names: readonly Name[]): z.ZodType<Name[]> {
  return z.array(z.enum(names)).min(1).refine(areDistinct);
}

function listOfModels<Model extends ModelName>(model: z.ZodType<Model>): z.ZodType<Model[]> {
  const list = z.array(model);
  return orElse(
    list.refine((it) => areDistinct(it.map(identityOf)), 'a model is listed twice'),
    [],
  );
}

export function identityOf({ provider, model }: ModelName): string {
  return JSON.stringify([provider, model]);
}

function areDistinct(names: readonly string[]): boolean {
  return unique(names).length === names.length;
}

const tokenCounts = {
  input_tokens: count,
  cached_input_tokens: count,
  cache_write_input_tokens: count,
  output_tokens: count,
  total_tokens: count,
};

/** The counts that a `model_usage` has. */
export const TOKEN_FIELDS = z.object(tokenCounts).keyof().options;

const counts = z.strictObject({
  ...tokenCounts,
  reasoning_tokens: count,
  peak_request_input_tokens: count,
  cost_usd: cost.nullish(),
  input_tokens_include_cache: z.boolean().nullish(),
  output_tokens_include_reasoning: z.boolean().nullish(),
});

const amounts = [...COUNT_FIELDS, 'total_tokens', 'peak_request_input_tokens', 'cost_usd'] as const;
const gaps = z.array(z.strictObject({ dimensions: dimensionsOf(amounts), reason }));
const request = z.strictObject({ usage: counts, gap: reason.nullish(), tokens_aligned: flag });

const model = z.strictObject({
  model: name,
  provider: name.nullish(),
  gaps,
  reported: orElse(counts, {}),
  observed: orElse(counts, {}),
  observed_tokens_aligned: flag,
  requests: orElse(z.array(request), []),
  requests_exhaustive: flag,
});

/** The extension `nemo_fabric.usage_accounting.v1`: what an adapter saw. */
const accounting = z.strictObject({
  models_exhaustive: z.boolean(),
  gaps,
  observed: orElse(counts, {}),
  models: listOfModels(model),
});

const amount = z.object({ amount_nano_usd: count, observed_nano_usd: count });

const savedFigures = z.object({
  ...tokenCounts,
  observed: z.object(tokenCounts),
  gaps: z.array(
    z.object({
      dimensions: dimensionsOf(dimension.options),
      reason,
      code: z.string().max(64).nullish(),
    }),
  ),
  cost: z.object({ reported: amount, estimated: amount }),
});

/** A result's `model_usage`: what Fabric made of the evidence. */
const savedUsage = savedFigures.extend({
  models_exhaustive: z.boolean(),
  models: listOfModels(savedFigures.extend({ model: z.string(), provider: z.string().nullish() })),
});

export const parseCounts = parserOf('usage', counts);
export const parseAccounting = parserOf('usage_accounting', accounting);
export const parseSaved = parserOf('model_usage', savedUsage);

export type StatedCounts = z.infer<typeof counts>;
export type Accounting = z.infer<typeof accounting>;
export type SavedFigures = z.infer<typeof savedFigures>;
export type SavedUsage = z.infer<typeof savedUsage>;
