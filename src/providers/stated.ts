/** Counts that a tracing library or a converter has copied under names of its own. */
import { cacheOf, plus, plusStated, type Count, type Counts } from '../accounting/counts.js';
import { INCLUSIVE } from '../accounting/evidence.js';
import type { PriceSignals } from '../accounting/price-signals.js';
import { fields } from '../input/fields.js';
import { anthropicUsage, hourWritesIn, regionOf, speedOrTier } from './anthropic.js';
import { againstTotal } from './openai.js';
import { REASONING_APART, type UsagePart } from './reply.js';

/**
 * Such formats specify that input includes the cache, and output the reasoning. But writers often
 * copy the provider's count as it is. If the cache exceeds the input, or the reasoning the output,
 * that is what happened, and the two are added.
 */
export function statedPart(counts: Counts): UsagePart {
  const cache = cacheOf(counts);
  const lacksCache = (counts.input_tokens ?? Infinity) < cache;
  const lacksReasoning = (counts.output_tokens ?? Infinity) < (counts.reasoning_tokens ?? 0);
  return {
    kind: 'call',
    counts: lacksCache
      ? { ...counts, input_tokens: plusStated(counts.input_tokens, cache) }
      : counts,
    convention: lacksReasoning ? REASONING_APART : INCLUSIVE,
  };
}

/** A total above input + output shows what the two leave out: the cache, or the thinking. */
export function checkedPart(counts: Counts, total: Count, model?: string): UsagePart | undefined {
  const cache = cacheOf(counts);
  const withCache = { ...counts, input_tokens: plus(counts.input_tokens, cache) };
  if (cache && total !== null && total === plus(withCache.input_tokens, counts.output_tokens)) {
    return statedPart(withCache);
  }
  const checked = againstTotal(counts, total, model);
  return checked?.convention?.outputIncludesReasoning ? statedPart(counts) : checked;
}

const copiedUsage = fields(anthropicUsage);

/** The price signals among the members that a converter has kept of the provider's own usage. */
export function copiedSignals(members: unknown, counts: Counts): PriceSignals {
  const usage = copiedUsage.from(members);
  return {
    cacheWrite1hTokens: hourWritesIn(usage.cache_creation, counts.cache_write_input_tokens),
    tier: speedOrTier(usage),
    region: regionOf(usage.inference_geo),
    webSearches: usage.server_tool_use.web_search_requests || undefined,
  };
}
