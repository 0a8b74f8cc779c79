/** The two formats that --prices takes. */
import { z } from 'zod';
import type { Match } from './catalog.js';
import { plainName } from './names.js';

// Other modules import only types from here, so that zod is loaded only for --prices.

const text = z.string().trim().min(1, 'must not be empty');
const rate = z
  .number('must be a number, in USD for a million tokens')
  .min(0, 'must not be negative')
  .lt(1e6, 'must be below 1,000,000');
const bound = z.int().min(0).optional();

const rates = z.strictObject({
  input_per_million: rate,
  output_per_million: rate,
  cache_read_per_million: rate.optional(),
  cache_write_per_million: rate.optional(),
  cache_write_1h_per_million: rate.optional(),
});

const tier = z
  .strictObject({ min_prompt_tokens: bound, max_prompt_tokens: bound, rates })
  .refine(
    (it) => (it.min_prompt_tokens ?? 0) <= (it.max_prompt_tokens ?? Infinity),
    'min_prompt_tokens is above max_prompt_tokens',
  );

const entry = z
  .strictObject({
    provider: text,
    model_id: text,
    aliases: z.array(text).default([]),
    currency: text.default('USD'),
    unit: z.enum(['per_token', 'per_request', 'per_second', 'gpu_hour']).default('per_token'),
    rates: rates.optional(),
    rate_schedule: z
      .strictObject({
        type: z.literal('prompt_token_threshold'),
        applies_to: z.literal('full_request').optional(),
        tiers: z.array(tier).min(1),
      })
      .optional(),
    prompt_cache: z.strictObject({
      read_accounting: z.enum(['included_in_prompt_tokens', 'separate']),
    }),
    pricing_as_of: text,
    pricing_source: text,
  })
  .refine(
    (it) => it.unit !== 'per_token' || (it.rates ?? it.rate_schedule),
    'needs rates or rate_schedule',
  );

/** NeMo Relay's pricing catalog, version 1. */
export const relayPricesSchema = z
  .strictObject({ version: z.literal(1), entries: z.array(entry) })
  .superRefine(({ entries }, context) => {
    const owners = new Map<string, number>();
    entries.forEach(({ provider, model_id, aliases }, index) => {
      for (const name of [model_id, ...aliases]) {
        const key = plainName(`${provider}/${name}`);
        if ((owners.get(key) ?? index) === index) owners.set(key, index);
        else
          context.addIssue({ code: 'custom', path: ['entries', index], message: `repeats ${key}` });
      }
    });
  });

export type RelayEntry = z.infer<typeof entry>;
export type RelayRates = z.infer<typeof rates>;

const match: z.ZodType<Match> = z.lazy(() =>
  z.union([
    z.object({ or: z.array(match) }),
    z.object({ and: z.array(match) }),
    z.object({ regex: z.string().refine(isRegex, 'must be a regular expression') }),
    z.object({ equals: text }),
    z.object({ contains: text }),
    z.object({ starts_with: text }),
    z.object({ ends_with: text }),
  ]),
);

function isRegex(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

const banded = z.object({ base: rate, tiers: z.array(z.object({ start: z.int(), price: rate })) });
const prices = z.record(z.string(), z.union([rate, banded]));
const timeOfDay = z
  .string()
  .regex(/^\d\d:\d\d:\d\d(?:Z|\+00:00)$/, 'must be a time such as 16:30:00Z');
const offer = z.object({
  constraint: z
    .union([
      z.object({ start_date: z.iso.date() }),
      z.object({ start_time: timeOfDay, end_time: timeOfDay }),
    ])
    .optional(),
  prices,
});

const listing = z.object({
  id: text,
  match,
  context_window: z.int().optional(),
  prices: z.union([prices, z.array(offer)]),
  price_variants: z.array(offer.extend({ when: z.record(z.string(), z.string()) })).optional(),
});

/** The data.json of genai-prices. Members that no price depends on are passed over. */
export const catalogSchema = z.object({
  date: z.iso.date().optional(),
  providers: z
    .array(
      z.object({
        id: text,
        provider_match: match.optional(),
        model_match: match.optional(),
        models: z.array(listing),
      }),
    )
    .min(1, 'lists no provider'),
});
