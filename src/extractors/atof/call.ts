/** Reads the end event of an `llm` scope. */
import { beyond, plusStated, readCount } from '../../accounting/counts.js';
import { asNumber, asObject, asString, type JsonObject } from '../../json.js';
import { RELAYED_MESSAGES } from '../../providers/langchain.js';
import type { Reply } from '../../providers/reply.js';
import { readResponse } from '../../providers/response.js';

export interface Call {
  reply: Reply;
  /** Relay's own price for the call, by currency. */
  estimate?: Record<string, number>;
  /** The total as Relay reckons it, which is how a cache hit names its call. */
  relayTotal?: number;
  /** Relay's LangChain middleware logged it. */
  isFromLangChain: boolean;
}

const COST_PARTS = ['input', 'output', 'cache_read', 'cache_write'];

export function readCall(event: JsonObject): Call {
  const profile = asObject(event.category_profile);
  const annotated = asObject(profile.annotated_response);
  const usage = asObject(annotated.usage);
  const raw = readResponse(event.data);
  const isRedacted = raw.status === 'absent' && annotated.usage != null;
  const reply = isRedacted ? readResponse(rebuildResponse(annotated, usage)) : raw;
  // The profile has only the alias that was asked for, which may not be the model that answered.
  if (reply.parts.length > 0) reply.model ??= asString(profile.model_name);

  const cost = asObject(usage.cost);
  const amount = asNumber(cost.total) ?? sumOfParts(cost);
  const currency = asString(cost.currency) ?? 'USD';
  const isFromLangChain = RELAYED_MESSAGES in asObject(event.data);
  const call: Call = { reply, relayTotal: asNumber(usage.total_tokens), isFromLangChain };
  if (amount === undefined) return call;
  if (cost.source !== 'provider_reported') return { ...call, estimate: { [currency]: amount } };
  if (!asObject(asObject(event.data).usage).is_byok) {
    reply.parts.forEach((part, index) => {
      part.reportedCost ??= { amount: index === 0 ? amount : 0, currency };
    });
  }
  return call;
}

function sumOfParts(cost: JsonObject): number | undefined {
  const parts = COST_PARTS.flatMap((name) => asNumber(cost[name]) ?? []);
  return parts.length > 0 ? parts.reduce((sum, part) => sum + part) : undefined;
}

/** Relay's normalized copy only renames a provider's counts, so they get their own names back. */
function rebuildResponse(annotated: JsonObject, usage: JsonObject): JsonObject {
  const { id, model, finish_reason } = annotated;
  const specific = asObject(annotated.api_specific);
  switch (specific.api) {
    case 'anthropic_messages':
      return {
        id,
        model,
        stop_reason: finish_reason,
        content: specific.content_blocks,
        usage: {
          input_tokens: usage.prompt_tokens,
          cache_read_input_tokens: usage.cache_read_tokens,
          cache_creation_input_tokens: usage.cache_write_tokens,
          output_tokens: usage.completion_tokens,
        },
      };
    case 'gemini_generate_content':
      return {
        id,
        model,
        candidates: [{ finishReason: finish_reason }],
        usageMetadata: geminiMetadata(usage, specific.thoughts_tokens),
      };
    case 'openai_chat':
    case 'openai_responses':
    case 'oci_genai':
      return {
        id,
        model,
        usage: {
          prompt_tokens: usage.prompt_tokens,
          prompt_tokens_details: {
            cached_tokens: usage.cache_read_tokens,
            cache_write_tokens: usage.cache_write_tokens,
          },
          completion_tokens: usage.completion_tokens,
          completion_tokens_details: specific.output_tokens_details,
          total_tokens: usage.total_tokens,
        },
      };
    default:
      return { id, model };
  }
}

/** Relay drops the prompt tokens of Gemini's tool use, but keeps a total that has them. */
function geminiMetadata(usage: JsonObject, thoughts: unknown): JsonObject {
  const listed = [usage.prompt_tokens, usage.completion_tokens, thoughts].map(readCount);
  return {
    promptTokenCount: usage.prompt_tokens,
    cachedContentTokenCount: usage.cache_read_tokens,
    candidatesTokenCount: usage.completion_tokens,
    thoughtsTokenCount: thoughts,
    toolUsePromptTokenCount: beyond(readCount(usage.total_tokens), listed.reduce(plusStated)),
    totalTokenCount: usage.total_tokens,
  };
}
