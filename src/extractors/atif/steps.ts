import { isBlank, readCount, type Counts } from '../../accounting/counts.js';
import { asNumber, asObject, asString, asTime, type JsonObject } from '../../json.js';
import { copySignals } from '../../accounting/price-signals.js';
import { NO_USAGE, type Reply } from '../../providers/reply.js';
import { readResponse } from '../../providers/response.js';
import { copiedSignals, statedPart } from '../../providers/stated.js';

/** What the steps of one trajectory have in common. */
interface Producer {
  model?: string;
  /** Harbor writes no `cached_tokens` for Terminus-2 and Codex when there are none. */
  omitsZeroCache: boolean;
}

export interface StepCall {
  reply: Reply;
  costUsd?: number;
}

/** The id of the call that a step is part of. Only Relay writes one. */
export function relayCallOf(step: JsonObject): string | undefined {
  return asString(asObject(asObject(step.extra).ancestry).function_id);
}

/** Undefined for a step that is not a model call of this trajectory. */
export function readStep(step: JsonObject, producer: Producer): StepCall | undefined {
  const callCount = readCount(step.llm_call_count);
  const isPrompt = step.source === 'user' || step.source === 'system';
  if (isPrompt || step.is_copied_context === true || callCount === 0) return undefined;
  const model = asString(step.model_name) ?? producer.model;
  const time = asTime(step.timestamp);

  const raw = readResponse(asObject(step.extra).llm_response);
  if (raw.status !== 'absent') return { reply: { ...raw, model: raw.model ?? model, time } };

  const metrics = asObject(step.metrics);
  const isRelays = relayCallOf(step) !== undefined;
  const counts = countsOf(metrics, isRelays, producer);
  const isStated = counts.input_tokens !== null || counts.output_tokens !== null;
  if (!isStated && callCount === null) return undefined;
  // Converters write 0 for what they do not know, and no real call is free of tokens.
  if (isBlank(counts)) return { reply: { ...NO_USAGE, time } };

  const extra = asObject(metrics.extra);
  const part = statedPart(counts);
  // Relay adds cache reads and writes together, so neither is known.
  if (isRelays) part.counts = { ...part.counts, cached_input_tokens: null };
  if ((callCount ?? 1) > 1) Object.assign(part, { kind: 'remainder', requests: callCount });
  copySignals(part, copiedSignals(extra, counts));
  return {
    reply: { id: raw.id, model, time, status: 'final', parts: [part] },
    // Relay's figure mixes reported with estimated cost.
    costUsd: isRelays ? undefined : asNumber(metrics.cost_usd),
  };
}

function countsOf(metrics: JsonObject, isRelays: boolean, producer: Producer): Counts {
  const extra = asObject(metrics.extra);
  const writes =
    extra.cache_creation_input_tokens ?? extra.cache_write_input_tokens ?? extra.cache_write_tokens;
  return {
    input_tokens: readCount(metrics.prompt_tokens),
    cached_input_tokens: readCount(metrics.cached_tokens) ?? (producer.omitsZeroCache ? 0 : null),
    cache_write_input_tokens: isRelays ? null : readCount(writes),
    output_tokens: readCount(metrics.completion_tokens),
    reasoning_tokens: readCount(
      extra.reasoning_tokens ?? extra.reasoning_output_tokens ?? extra.thoughts_tokens,
    ),
  };
}
