/** The shapes that need no more than their own names for the counts. */
import { plus, readCount, type Counts } from '../accounting/counts.js';
import { CACHE_APART, INCLUSIVE, type Convention } from '../accounting/evidence.js';
import { asObject, type JsonObject } from '../json.js';
import type { ReplyUsage } from './reply.js';

export function bedrockUsage(usage: JsonObject): ReplyUsage {
  const counts = {
    input_tokens: readCount(usage.inputTokens),
    cached_input_tokens: readCount(usage.cacheReadInputTokens),
    cache_write_input_tokens: readCount(usage.cacheWriteInputTokens),
    output_tokens: readCount(usage.outputTokens),
    reasoning_tokens: null,
  };
  // Models without a cache state no cache counts. The total, which covers them, shows there are none.
  const hasNoCache =
    !counts.cached_input_tokens &&
    !counts.cache_write_input_tokens &&
    usage.totalTokens === plus(counts.input_tokens, counts.output_tokens);
  return final(counts, hasNoCache ? INCLUSIVE : CACHE_APART);
}

export function ociUsage(usage: JsonObject): ReplyUsage {
  return final({
    input_tokens: readCount(usage.promptTokens),
    cached_input_tokens: readCount(asObject(usage.promptTokensDetails).cachedTokens),
    cache_write_input_tokens: null,
    output_tokens: readCount(usage.completionTokens),
    reasoning_tokens: null,
  });
}

/** What Hermes hands to its hooks. Its `input_tokens` has no cache, and its `prompt_tokens` has. */
export function hermesHookUsage(usage: JsonObject): ReplyUsage {
  return final({
    input_tokens: readCount(usage.prompt_tokens),
    cached_input_tokens: readCount(usage.cache_read_tokens),
    cache_write_input_tokens: readCount(usage.cache_write_tokens),
    output_tokens: readCount(usage.output_tokens),
    reasoning_tokens: readCount(usage.reasoning_tokens),
  });
}

function final(counts: Counts, convention: Convention = INCLUSIVE): ReplyUsage {
  return { status: 'final', parts: [{ kind: 'call', counts, convention }] };
}
