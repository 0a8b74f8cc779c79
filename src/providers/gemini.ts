/**
 * Gemini's generateContent and Interactions APIs: https://ai.google.dev/api
 *
 *     {"responseId":"g1","modelVersion":"gemini-3.5-flash","candidates":[{"finishReason":"STOP"}],
 *      "usageMetadata":{"promptTokenCount":9124,"candidatesTokenCount":57,"thoughtsTokenCount":300,
 *                       "totalTokenCount":9481}}
 *
 * Thinking and the prompts of hosted tools are counted apart, and a count of zero is left out.
 */
import { plus, type Count } from '../accounting/counts.js';
import type { PriceSignals } from '../accounting/price-signals.js';
import { count, length, present, word, type Read } from '../input/fields.js';
import { CONTRADICTORY, NO_USAGE, REASONING_APART, tierOf, type ReplyUsage } from './reply.js';

export const geminiResponse = {
  candidates: [
    {
      finishReason: present,
      content: { parts: [{ text: length, functionCall: { name: word } }] },
      groundingMetadata: { webSearchQueries: [length] },
    },
  ],
  promptFeedback: { blockReason: present },
  usageMetadata: {
    promptTokenCount: count,
    promptTokensDetails: [{ modality: word, tokenCount: count }],
    toolUsePromptTokenCount: count,
    cachedContentTokenCount: count,
    candidatesTokenCount: count,
    thoughtsTokenCount: count,
    totalTokenCount: count,
    trafficType: word,
    serviceTier: word,
  },
};

export const interactionUsage = {
  total_input_tokens: count,
  input_tokens_by_modality: [{ modality: word, tokens: count }],
  total_tool_use_tokens: count,
  total_cached_tokens: count,
  total_output_tokens: count,
  total_thought_tokens: count,
  /** The first name of `total_thought_tokens`. */
  total_reasoning_tokens: count,
  total_tokens: count,
  grounding_tool_count: [{ type: word, count }],
};

export const interaction = { status: word, service_tier: word, usage: interactionUsage };

type Response = Read<typeof geminiResponse>;

export function readGemini(response: Response): ReplyUsage {
  const usage = response.usageMetadata;
  // Early chunks can carry a `usageMetadata` with no counts at all.
  if (usage.promptTokenCount === null) return NO_USAGE;
  const counts = {
    input: plus(usage.promptTokenCount, usage.toolUsePromptTokenCount ?? 0),
    cached: usage.cachedContentTokenCount,
    output: usage.candidatesTokenCount,
    thoughts: usage.thoughtsTokenCount,
    total: usage.totalTokenCount,
  };
  const audio = usage.promptTokensDetails.find(({ modality }) => modality === 'AUDIO');
  return checked(counts, geminiHasEnded(response), {
    tier: trafficTier(usage.trafficType) ?? tierOf(usage.serviceTier),
    webSearches: groundingQueries(response),
    audioInputTokens: audio?.tokenCount || undefined,
  });
}

export function readInteraction(response: Read<typeof interaction>): ReplyUsage {
  const { usage, status } = response;
  const counts = {
    input: plus(usage.total_input_tokens, usage.total_tool_use_tokens ?? 0),
    cached: usage.total_cached_tokens,
    output: usage.total_output_tokens,
    thoughts: usage.total_thought_tokens ?? usage.total_reasoning_tokens,
    total: usage.total_tokens,
  };
  const searches = usage.grounding_tool_count.find(({ type }) => type === 'google_search');
  const audio = usage.input_tokens_by_modality.find(({ modality }) => modality === 'audio');
  return checked(counts, status !== 'in_progress' && status !== 'queued', {
    tier: tierOf(response.service_tier),
    webSearches: searches?.count || undefined,
    audioInputTokens: audio?.tokens || undefined,
  });
}

function checked(
  stated: Record<'input' | 'cached' | 'output' | 'thoughts' | 'total', Count>,
  hasEnded: boolean,
  signals: PriceSignals,
): ReplyUsage {
  const counts = {
    input_tokens: stated.input,
    cached_input_tokens: stated.cached ?? 0,
    cache_write_input_tokens: null,
    output_tokens: stated.output ?? 0,
    reasoning_tokens: stated.thoughts ?? 0,
  };
  const sum = plus(counts.input_tokens, counts.output_tokens + counts.reasoning_tokens);
  if ((stated.total ?? sum) !== sum && !Number.isNaN(sum)) return CONTRADICTORY;
  return {
    status: hasEnded ? 'final' : 'open',
    parts: [{ kind: 'call', counts, convention: REASONING_APART, ...signals }],
  };
}

/** A prompt that was blocked gets no candidate. */
export function geminiHasEnded({ candidates, promptFeedback }: Response): boolean {
  return candidates.some((it) => it.finishReason) || promptFeedback.blockReason;
}

/** Empty queries are not billed. */
export function groundingQueries({ candidates }: Response): number | undefined {
  let queries = 0;
  for (const it of candidates)
    queries += it.groundingMetadata.webSearchQueries.filter(Boolean).length;
  return queries || undefined;
}

/** Vertex AI writes `ON_DEMAND`, `ON_DEMAND_PRIORITY`, `ON_DEMAND_FLEX` or `PROVISIONED_THROUGHPUT`. */
export function trafficTier(type: string | undefined): string | undefined {
  return tierOf(type?.replace(/^(?:ON_DEMAND|TRAFFIC_TYPE)_/, ''));
}
