/** The APIs that need little more than their own names for the counts. */
import { plus, type Counts } from '../accounting/counts.js';
import { CACHE_APART } from '../accounting/evidence.js';
import { count, word, type Read } from '../input/fields.js';
import { tierOf, type ReplyUsage } from './reply.js';

/** Bedrock's Converse API. Its input leaves out the cache, and it names no model. */
export const bedrockUsage = {
  inputTokens: count,
  cacheReadInputTokens: count,
  cacheWriteInputTokens: count,
  cacheDetails: [{ ttl: word, inputTokens: count }],
  outputTokens: count,
  totalTokens: count,
};

export const bedrockResponse = {
  serviceTier: { type: word },
  performanceConfig: { latency: word },
  usage: bedrockUsage,
};

export function readBedrock(response: Read<typeof bedrockResponse>): ReplyUsage {
  const { usage } = response;
  const counts = {
    input_tokens: usage.inputTokens,
    cached_input_tokens: usage.cacheReadInputTokens,
    cache_write_input_tokens: usage.cacheWriteInputTokens,
    output_tokens: usage.outputTokens,
    reasoning_tokens: null,
  };
  // Models without a cache state no cache counts. The total, which covers them, shows there are none.
  const hasNoCache =
    !counts.cached_input_tokens &&
    !counts.cache_write_input_tokens &&
    usage.totalTokens === plus(counts.input_tokens, counts.output_tokens);
  const writes = usage.cacheDetails;
  const part = {
    kind: 'call' as const,
    counts,
    convention: hasNoCache ? undefined : CACHE_APART,
    cacheWrite1hTokens:
      writes.length > 0 ? (writes.find(({ ttl }) => ttl === '1h')?.inputTokens ?? 0) : undefined,
    tier: tierOf(response.serviceTier.type) ?? tierOf(response.performanceConfig.latency),
  };
  return { status: 'final', parts: [part] };
}

/** Oracle Cloud's generative AI service. */
export const ociUsage = {
  promptTokens: count,
  promptTokensDetails: { cachedTokens: count },
  completionTokens: count,
};

export function readOci(usage: Read<typeof ociUsage>): ReplyUsage {
  return final({
    input_tokens: usage.promptTokens,
    cached_input_tokens: usage.promptTokensDetails.cachedTokens,
    cache_write_input_tokens: null,
    output_tokens: usage.completionTokens,
    reasoning_tokens: null,
  });
}

/** What Hermes hands to its hooks. Its `input_tokens` has no cache, and its `prompt_tokens` has. */
export const hermesHookUsage = {
  prompt_tokens: count,
  cache_read_tokens: count,
  cache_write_tokens: count,
  output_tokens: count,
  reasoning_tokens: count,
};

export function readHermesHook(usage: Read<typeof hermesHookUsage>): ReplyUsage {
  return final({
    input_tokens: usage.prompt_tokens,
    cached_input_tokens: usage.cache_read_tokens,
    cache_write_input_tokens: usage.cache_write_tokens,
    output_tokens: usage.output_tokens,
    reasoning_tokens: usage.reasoning_tokens,
  });
}

function final(counts: Counts): ReplyUsage {
  return { status: 'final', parts: [{ kind: 'call', counts }] };
}
