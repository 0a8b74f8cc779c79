import { plus, readCount, type Count } from '../accounting/counts.js';
import { asArray, asObject, type JsonObject } from '../json.js';
import { CONTRADICTORY, NO_USAGE, REASONING_APART, type ReplyUsage } from './reply.js';

export function geminiUsage(body: JsonObject, usage: JsonObject): ReplyUsage {
  // Early chunks can carry a `usageMetadata` with no counts at all.
  if (usage.promptTokenCount == null) return NO_USAGE;
  const counts = {
    input_tokens: plus(readCount(usage.promptTokenCount), orZero(usage.toolUsePromptTokenCount)),
    cached_input_tokens: orZero(usage.cachedContentTokenCount),
    cache_write_input_tokens: null,
    output_tokens: orZero(usage.candidatesTokenCount),
    reasoning_tokens: orZero(usage.thoughtsTokenCount),
  };
  const sum = plus(counts.input_tokens, plus(counts.output_tokens, counts.reasoning_tokens));
  if ((readCount(usage.totalTokenCount) ?? sum) !== sum && !Number.isNaN(sum)) return CONTRADICTORY;
  return {
    status: geminiHasEnded(body) ? 'final' : 'open',
    parts: [{ kind: 'call', counts, convention: REASONING_APART }],
  };
}

/** A prompt that was blocked gets no candidate. */
export function geminiHasEnded(body: JsonObject): boolean {
  return (
    asArray(body.candidates).some((candidate) => asObject(candidate).finishReason != null) ||
    asObject(body.promptFeedback).blockReason != null
  );
}

/** Gemini leaves out counts that are zero. */
function orZero(value: unknown): Count {
  return readCount(value) ?? 0;
}
