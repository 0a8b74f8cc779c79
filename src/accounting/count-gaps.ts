import { defineGaps, type Cause } from './gaps.js';
import { EXTRAS, isWithin, ONLY } from './measures.js';

/** The gaps that the reducer finds in counts themselves, whatever their format. */
export const countGaps = defineGaps({
  count_missing: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    title: 'A call lacks a count',
    summary: 'A call has no input count or no output count.',
    remedy: 'Have the provider or gateway return usage, then run again.',
  },
  count_invalid: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    title: 'A count is impossible',
    summary: 'A count is negative, fractional, too large or not a number.',
    remedy: 'Audit the file as the harness wrote it; this copy was changed or damaged.',
  },
  inconsistent_usage: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    doubts: 'everything',
    title: 'Counts contradict each other',
    summary: 'Counts contradict each other, such as more cached input than input.',
    remedy: 'Check whether a gateway rewrites usage, and record with `fabric-usage meter`.',
  },
  token_count_out_of_range: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'A sum is above 2^53 - 1, where numbers stop being exact.',
    remedy: 'Find the implausible count with `fabric-usage calls`.',
  },
  cache_components_unreported: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    summary: 'Input is stated without its cache, and a cache count is absent.',
    remedy: 'Have the provider or gateway pass on both cache counts.',
  },
  reasoning_tokens_unreported: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    summary: 'Output is stated without reasoning, and the reasoning count is absent.',
    remedy: 'Have the provider or gateway pass on the reasoning count.',
  },
  cache_inclusion_unknown: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'The source does not say whether its input includes the cache.',
    remedy: "Audit the harness's own logs, or record with `fabric-usage meter`.",
  },
  reasoning_inclusion_unknown: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'The source does not say whether its output includes reasoning.',
    remedy: "Audit the harness's own logs, or record with `fabric-usage meter`.",
  },
  not_reported: {
    reason: 'missing_usage',
    kind: 'unreported',
    title: 'A cache count is never stated',
    summary: 'The source does not state a cache or reasoning count for every call.',
    remedy: 'Nothing to do: input, output and total do not depend on it.',
  },
  cost_not_reported: {
    reason: 'missing_usage',
    kind: 'unreported',
    measures: ONLY.reported_cost,
    summary: 'The provider did not state a cost in USD for every call.',
    remedy: 'Use the estimated cost. Only some gateways report one.',
  },
  model_unknown: {
    reason: 'scope_unverified',
    kind: 'unreported',
    title: 'Some tokens name no model',
    summary: 'Some tokens name no model, so they could belong to any.',
    remedy: "The run's total is not affected. For the split, audit a form that names models.",
  },
});

/** Few sources state a cost, a reasoning count or a number of calls, so their lack is no finding. */
export function isFinding({ code, measures }: Cause): boolean {
  return code !== 'cost_not_reported' && !(code === 'not_reported' && isWithin(measures, EXTRAS));
}
