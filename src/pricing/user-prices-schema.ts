import { z } from 'zod';
import { plainName } from './names.js';

// Other modules import only types from here, so that zod is loaded only for --prices.

const text = z.string().trim().min(1, 'must not be empty');
const rate = z
  .number('must be a number, in USD for a million tokens')
  .min(0, 'must not be negative')
  .lt(1e6, 'must be below 1,000,000');
const bound = z.int().min(0).nullish();

const rates = z.strictObject({
  input_per_million: rate,
  output_per_million: rate,
  cache_read_per_million: rate.nullish(),
  cache_write_per_million: rate.nullish(),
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
    rates: rates.nullish(),
    rate_schedule: z
      .strictObject({
        type: z.literal('prompt_token_threshold'),
        applies_to: z.literal('full_request').optional(),
        tiers: z.array(tier).min(1),
      })
      .nullish(),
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
export const userPricesSchema = z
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

export type UserEntry = z.infer<typeof entry>;
export type UserRates = z.infer<typeof rates>;
