import { z } from 'zod';
import { COUNT_FIELDS } from '../../accounting/counts.js';
import { GAP_REASONS } from '../../accounting/gaps.js';
import { dimension } from '../../accounting/model-usage-schema.js';

// `z.int()` would refuse a count above 2^53 - 1, which spoils only its own field.
const count = z
  .number()
  .min(0)
  .max(2 ** 64)
  .refine(Number.isInteger)
  .nullish();
const flag = z.boolean().nullish();
const name = z.string().regex(/\S/);
const reason = z.enum(GAP_REASONS);

function dimensionsOf<const Name extends string>(names: readonly Name[]): z.ZodType<Name[]> {
  return z
    .array(z.enum(names))
    .min(1)
    .refine((given) => new Set(given).size === given.length);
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

export const countsSchema = z.strictObject({
  ...tokenCounts,
  reasoning_tokens: count,
  peak_request_input_tokens: count,
  cost_usd: z.number().min(0).nullish(),
  input_tokens_include_cache: flag,
  output_tokens_include_reasoning: flag,
});

const evidenceGaps = z.array(
  z.strictObject({
    dimensions: dimensionsOf([
      ...COUNT_FIELDS,
      'total_tokens',
      'peak_request_input_tokens',
      'cost_usd',
    ]),
    reason,
  }),
);

const request = z.strictObject({
  usage: countsSchema,
  gap: reason.nullish(),
  tokens_aligned: flag,
});

const model = z.strictObject({
  model: name,
  provider: name.nullish(),
  gaps: evidenceGaps,
  reported: countsSchema.nullish(),
  observed: countsSchema.nullish(),
  observed_tokens_aligned: flag,
  requests: z.array(request).nullish(),
  requests_exhaustive: flag,
});

/** The extension `nemo_fabric.usage_accounting.v1`: what an adapter saw. */
export const accountingSchema = z.strictObject({
  models_exhaustive: z.boolean(),
  gaps: evidenceGaps,
  observed: countsSchema.nullish(),
  models: z.array(model).nullish(),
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
export const savedUsageSchema = savedFigures.extend({
  models_exhaustive: z.boolean(),
  models: z
    .array(savedFigures.extend({ model: z.string(), provider: z.string().nullish() }))
    .nullish(),
});

export type StatedCounts = z.infer<typeof countsSchema>;
export type EvidenceGaps = z.infer<typeof evidenceGaps>;
export type RequestEvidence = z.infer<typeof request>;
export type ModelEvidence = z.infer<typeof model>;
export type Accounting = z.infer<typeof accountingSchema>;
export type SavedFigures = z.infer<typeof savedFigures>;
export type SavedUsage = z.infer<typeof savedUsageSchema>;
