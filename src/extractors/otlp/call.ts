/** Reads a call span in any of the three conventions: OpenInference, GenAI and Relay's own. */
import { readCount, type Counts } from '../../accounting/counts.js';
import { asNumber, asString } from '../../json.js';
import { isGemini } from '../../providers/openai.js';
import { CONTRADICTORY, NO_USAGE, type Reply } from '../../providers/reply.js';
import { readResponse } from '../../providers/response.js';
import { checkedPart } from '../../providers/stated.js';
import { firstOf, rawResponse, type Attributes } from './attributes.js';

export interface SpanCall {
  reply: Reply;
  /** Whether the counts come from the provider's own response. */
  isRaw: boolean;
  /** A cost whose source the span does not state, by currency. */
  estimate?: Record<string, number>;
  isThinkingUnclear?: boolean;
}

const NAMES = {
  model: [
    'gen_ai.response.model',
    'llm.model_name',
    'gen_ai.request.model',
    'nemo_relay.model_name',
  ],
  input: ['llm.token_count.prompt', 'gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens'],
  cacheRead: [
    'llm.token_count.prompt_details.cache_read',
    'gen_ai.usage.cache_read.input_tokens',
    'gen_ai.usage.cache_read_input_tokens',
  ],
  cacheWrite: [
    'llm.token_count.prompt_details.cache_write',
    'gen_ai.usage.cache_write.input_tokens',
    'gen_ai.usage.cache_creation.input_tokens',
    'gen_ai.usage.cache_creation_input_tokens',
  ],
  output: [
    'llm.token_count.completion',
    'gen_ai.usage.output_tokens',
    'gen_ai.usage.completion_tokens',
  ],
  reasoning: [
    'llm.token_count.completion_details.reasoning',
    'gen_ai.usage.reasoning.output_tokens',
  ],
  finishReason: [
    'llm.finish_reason',
    'gen_ai.response.finish_reasons',
    'gen_ai.completion.0.finish_reason',
  ],
};

export function statesTokens(attributes: Attributes): boolean {
  return (firstOf(attributes, NAMES.input) ?? firstOf(attributes, NAMES.output)) !== undefined;
}

export function readCall(attributes: Attributes, isEmbedding: boolean): SpanCall {
  const raw = readResponse(rawResponse(attributes));
  const id = raw.id ?? asString(attributes.get('gen_ai.response.id'));
  const model = raw.model ?? asString(firstOf(attributes, NAMES.model));
  const estimate = raw.parts[0]?.reportedCost ? undefined : costOf(attributes);
  if (raw.status !== 'absent') return { reply: { ...raw, id, model }, isRaw: true, estimate };
  // Without a reply, the model is only the alias that was asked for.
  if (!statesTokens(attributes)) return { reply: { ...NO_USAGE, id }, isRaw: false, estimate };

  const total = readCount(attributes.get('llm.token_count.total'));
  const part = checkedPart(countsOf(attributes, isEmbedding), total, model);
  if (!part) return { reply: { ...CONTRADICTORY, id, model }, isRaw: false, estimate };
  const isFinal = isEmbedding || asString(firstOf(attributes, NAMES.finishReason)) !== undefined;
  const mayLackThinking = total === null && part.convention?.outputIncludesReasoning;
  return {
    reply: { id, model, status: isFinal ? 'final' : 'output_open', parts: [part] },
    isRaw: false,
    estimate,
    isThinkingUnclear: Boolean(mayLackThinking && part.counts.reasoning_tokens) && isGemini(model),
  };
}

function countsOf(attributes: Attributes, isEmbedding: boolean): Counts {
  return {
    input_tokens: readCount(firstOf(attributes, NAMES.input)),
    cached_input_tokens: readCount(firstOf(attributes, NAMES.cacheRead)),
    cache_write_input_tokens: readCount(firstOf(attributes, NAMES.cacheWrite)),
    output_tokens: readCount(firstOf(attributes, NAMES.output)) ?? (isEmbedding ? 0 : null),
    reasoning_tokens: readCount(firstOf(attributes, NAMES.reasoning)),
  };
}

function costOf(attributes: Attributes): SpanCall['estimate'] {
  const relays = asNumber(attributes.get('nemo_relay.llm.cost.total'));
  const currency = asString(attributes.get('nemo_relay.llm.cost.currency')) ?? 'USD';
  if (relays !== undefined) return { [currency]: relays };
  const USD = asNumber(attributes.get('llm.cost.total'));
  return USD === undefined ? undefined : { USD };
}
