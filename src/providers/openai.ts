/** OpenAI's Chat and Responses APIs, and the many that imitate them. */
import { beyond, plus, readCount, type Count, type Counts } from '../accounting/counts.js';
import { INCLUSIVE, type Entry } from '../accounting/evidence.js';
import { asArray, asNumber, asObject, asString, type JsonObject } from '../json.js';
import {
  CONTRADICTORY,
  REASONING_APART,
  tierOf,
  type ReplyUsage,
  type UsagePart,
} from './reply.js';

export function chatUsage(body: JsonObject, usage: JsonObject): ReplyUsage {
  const details = asObject(usage.prompt_tokens_details);
  const isEmbedding = usage.completion_tokens == null && usage.prompt_tokens === usage.total_tokens;
  return reconciled(body, usage, {
    input_tokens: readCount(usage.prompt_tokens),
    cached_input_tokens: readCount(
      details.cached_tokens ?? usage.num_cached_tokens ?? usage.prompt_cache_hit_tokens,
    ),
    cache_write_input_tokens: readCount(details.cache_write_tokens),
    output_tokens: isEmbedding ? 0 : readCount(usage.completion_tokens),
    reasoning_tokens: readCount(asObject(usage.completion_tokens_details).reasoning_tokens),
  });
}

export function responsesUsage(body: JsonObject, usage: JsonObject): ReplyUsage {
  const details = asObject(usage.input_tokens_details);
  const read = reconciled(body, usage, {
    input_tokens: readCount(usage.input_tokens),
    cached_input_tokens: readCount(details.cached_tokens),
    cache_write_input_tokens: readCount(details.cache_write_tokens),
    output_tokens: readCount(usage.output_tokens),
    reasoning_tokens: readCount(asObject(usage.output_tokens_details).reasoning_tokens),
  });
  const isRunning = body.status === 'in_progress' || body.status === 'queued';
  return isRunning && read.status === 'final' ? { ...read, status: 'open' } : read;
}

function reconciled(body: JsonObject, usage: JsonObject, stated: Counts): ReplyUsage {
  const part = againstTotal(stated, readCount(usage.total_tokens), asString(body.model));
  if (!part) return CONTRADICTORY;
  part.tier = tierOf(body.service_tier);
  part.webSearches = asArray(body.output).filter(isWebSearch).length || undefined;
  part.reportedCost = reportedCost(usage);
  return { status: 'final', parts: [part] };
}

/**
 * xAI and Gemini leave reasoning out of the output count, which shows as a surplus in the total.
 * Undefined if the total differs in any other way.
 */
export function againstTotal(
  counts: Counts,
  total: Count,
  model: string | undefined,
): UsagePart | undefined {
  const sum = plus(counts.input_tokens, counts.output_tokens);
  if (total === null || sum === null || Number.isNaN(sum) || total === sum) {
    return { kind: 'call', counts, convention: INCLUSIVE };
  }
  const surplus = beyond(total, sum);
  if (!surplus || (surplus !== counts.reasoning_tokens && !isGemini(model))) return undefined;
  const withReasoning = { ...counts, reasoning_tokens: surplus };
  return { kind: 'call', counts: withReasoning, convention: REASONING_APART };
}

export function isGemini(model: string | undefined): boolean {
  return /gemini/i.test(model ?? '');
}

/** Opening a page or finding text in one is part of a search, and has no fee of its own. */
function isWebSearch(item: unknown): boolean {
  const { type, action } = asObject(item);
  return type === 'web_search_call' && (asObject(action).type ?? 'search') === 'search';
}

/** With the caller's own key, OpenRouter's `cost` is only its fee on top of the model's price. */
function reportedCost(usage: JsonObject): Entry['reportedCost'] {
  const charged = asNumber(usage.cost);
  const upstream = usage.is_byok
    ? asNumber(asObject(usage.cost_details).upstream_inference_cost)
    : 0;
  if (charged === undefined || upstream === undefined) return undefined;
  return { amount: charged + upstream, currency: 'USD' };
}
