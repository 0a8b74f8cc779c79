import { z } from 'zod';
import { GAP_KINDS, GAP_REASONS } from './gaps.js';

// Modules on the start-up path import only types from here, so that zod is not loaded on every start.

const count = z.int().min(0).nullable();

const counts = {
  input_tokens: count.describe('Input, with cache reads and writes.'),
  cached_input_tokens: count.describe('The part of input that was read from a cache.'),
  cache_write_input_tokens: count.describe('The part of input that was written to a cache.'),
  output_tokens: count.describe('Output, with reasoning.'),
  total_tokens: count.describe('Input plus output.'),
  reasoning_tokens: count.describe('The part of output that was reasoning.'),
  requests: count.describe('The number of model calls.'),
};

export const dimension = z.enum([
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'output_tokens',
  'total_tokens',
  'reported_cost',
  'estimated_cost',
]);

export const gapKeys = {
  reason: z.enum(GAP_REASONS).describe("Its cause, in NeMo Fabric's terms."),
  code: z.string().max(64).describe('Its name, which `fabric-usage explain` takes.'),
  kind: z.enum(GAP_KINDS).describe('Only a blind spot can be assumed.'),
};

const gap = z
  .object({
    dimensions: z.array(dimension).describe('The figures that it nulls.'),
    extras: z
      .array(z.enum(['reasoning_tokens', 'requests']))
      .optional()
      .describe("The figures that it also nulls, and that NeMo Fabric's dimensions lack."),
    ...gapKeys,
  })
  .meta({ id: 'Gap', description: 'Why the named figures are null.' });

const bounds = z
  .object({
    at_least: z.int().min(0).describe('A floor that the files prove.'),
    allowance: count.describe(
      'A generous estimate of what may be missing above the floor. Null if a gap cannot be sized.',
    ),
    sized_allowance: z
      .int()
      .min(0)
      .optional()
      .describe('Where the allowance is null: the allowance for the gaps that can be sized.'),
    unsized_runs: z
      .int()
      .min(1)
      .optional()
      .describe('Where the allowance is null: how many runs have a gap that cannot be sized.'),
  })
  .meta({ id: 'Bounds', description: 'How large a null figure is.' });

const range = z
  .object({
    input_tokens: bounds,
    output_tokens: bounds,
    total_tokens: bounds,
    estimated_cost_nano_usd: bounds,
  })
  .partial()
  .meta({ id: 'Range', description: 'The size of each of these figures that is null.' });

const nanoUsd = z.int().min(0);

const costByClass = z
  .object({
    fresh_input: nanoUsd,
    cache_reads: nanoUsd,
    cache_writes: nanoUsd,
    output: nanoUsd,
    tools: nanoUsd,
  })
  .meta({
    id: 'CostByClass',
    description:
      'What the observed estimate was spent on. A model that is all of it does not repeat it.',
  });

const amount = z
  .object({
    amount_nano_usd: count.describe('Exact, or null.'),
    observed_nano_usd: count.describe('What was seen.'),
  })
  .meta({ id: 'Amount', description: 'A cost, in billionths of a dollar.' });

const cost = {
  reported: amount.describe(
    'What the provider said that it charged. Known only if every call states a cost in USD.',
  ),
  estimated: amount.describe('The calls at list prices.'),
  by_class_nano_usd: costByClass.optional(),
};

const figures = {
  ...counts,
  observed: z.object(counts).describe('What was seen of each count above. It is not a bound.'),
  itemised_calls: z
    .int()
    .min(1)
    .optional()
    .describe('Where a summary stands for an unknown number of calls: how many others were seen.'),
  range: range.optional(),
  gaps: z.array(gap).describe('Why figures are null.'),
  extra_gaps: z.array(gap).optional().describe('The gaps that name extras and no dimension.'),
};

const perModelUsage = z.object({
  model: z.string(),
  provider: z.string().optional(),
  ...figures,
  cost: z.object(cost),
});

export const modelUsageSchema = z
  .object({
    ...figures,
    models: z
      .array(perModelUsage)
      .optional()
      .describe("Each model's share: its `model` and `provider`, with the keys above and `cost`."),
    models_exhaustive: z.boolean().describe('False if some work could be that of any model.'),
    any_model_gaps: z
      .array(gap)
      .optional()
      .describe('The gaps that could belong to any model, listed or not.'),
    cost: z
      .object({
        ...cost,
        price_list: z
          .string()
          .optional()
          .describe('What the estimate was priced on. Estimates on different lists do not add up.'),
        reported_other_currencies: z
          .record(z.string(), z.number())
          .optional()
          .describe(
            'The costs that providers stated in other currencies than USD, as far as seen. They are added to nothing else.',
          ),
        harness_estimates: z
          .record(z.string(), z.number())
          .optional()
          .describe("The traces' own cost figures, by currency. They are added to nothing else."),
      })
      .describe('The kinds of cost are never added to each other, and none fills in for another.'),
  })
  .meta({ id: 'ModelUsage', description: 'Each figure is exactly right, or null with a gap.' });

export type ModelUsage = z.infer<typeof modelUsageSchema>;
export type PerModelUsage = z.infer<typeof perModelUsage>;
export type Bounds = z.infer<typeof bounds>;
export type Range = z.infer<typeof range>;
export type CostByClass = z.infer<typeof costByClass>;
export type UsageGap = z.infer<typeof gap>;
export type Dimension = UsageGap['dimensions'][number];

/** What a run, a sum and a single model have in common. */
export type Figures = Omit<PerModelUsage, 'model' | 'provider'>;
