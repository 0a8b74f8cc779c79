/**
 * OpenAI's Chat and Responses APIs, and the many that imitate them:
 * https://developers.openai.com/api/reference
 *
 *     {"object":"chat.completion","id":"chatcmpl-1","model":"gpt-5","created":1799064000,
 *      "usage":{"prompt_tokens":9124,"prompt_tokens_details":{"cached_tokens":9000},
 *               "completion_tokens":57,"total_tokens":9181}}
 *
 * Input includes the cache, and output includes reasoning.
 */
import { beyond, plus, type Count, type Counts } from '../accounting/counts.js';
import { INCLUSIVE } from '../accounting/evidence.js';
import type { PriceSignals } from '../accounting/price-signals.js';
import { count, flag, number, word, type Read } from '../input/fields.js';
import { hourWritesIn, lifetimes, regionOf, speedOrTier } from './anthropic.js';
import {
  CONTRADICTORY,
  REASONING_APART,
  tierOf,
  type ReplyUsage,
  type UsagePart,
} from './reply.js';

const inputDetails = {
  cached_tokens: count,
  cache_write_tokens: count,
  audio_tokens: count,
  // LiteLLM's additions.
  cache_creation_tokens: count,
  cache_creation_token_details: lifetimes,
  web_search_requests: count,
};

export const openAiUsage = {
  prompt_tokens: count,
  prompt_tokens_details: inputDetails,
  completion_tokens: count,
  completion_tokens_details: { reasoning_tokens: count },
  input_tokens: count,
  input_tokens_details: inputDetails,
  output_tokens: count,
  output_tokens_details: { reasoning_tokens: count },
  total_tokens: count,
  // Mistral's and DeepSeek's names for cache reads.
  num_cached_tokens: count,
  prompt_cache_hit_tokens: count,
  // What gateways pass on from Anthropic.
  cache_creation_input_tokens: count,
  cache_creation: lifetimes,
  server_tool_use: { web_search_requests: count },
  service_tier: word,
  speed: word,
  inference_geo: word,
  // OpenRouter's additions.
  server_tool_use_details: { web_search_requests: count },
  cost: number,
  is_byok: flag,
  cost_details: { upstream_inference_cost: number },
};

export const openAiResponse = {
  model: word,
  status: word,
  service_tier: word,
  output: [{ type: word, name: word, action: { type: word } }],
  usage: openAiUsage,
};

type Response = Read<typeof openAiResponse>;
type Usage = Response['usage'];
type OutputItem = Pick<Response['output'][number], 'type' | 'action'>;
type Details = Read<typeof inputDetails>;

export function readChat(response: Response): ReplyUsage {
  const { usage } = response;
  const { prompt_tokens: input, prompt_tokens_details: details, completion_tokens: output } = usage;
  const isEmbedding = output === null && input === usage.total_tokens;
  return checkedUsage(response, details, {
    input_tokens: input,
    cached_input_tokens:
      details.cached_tokens ?? usage.num_cached_tokens ?? usage.prompt_cache_hit_tokens,
    cache_write_input_tokens:
      details.cache_write_tokens ?? details.cache_creation_tokens ?? gatewayCacheWrites(usage),
    output_tokens: isEmbedding ? 0 : output,
    reasoning_tokens: usage.completion_tokens_details.reasoning_tokens,
  });
}

/**
 * Cache writes under Anthropic's name, as gateways pass them on. Early LiteLLM left them out of
 * `prompt_tokens`. That shows when the cache exceeds the prompt, and makes the count invalid.
 */
function gatewayCacheWrites(usage: Usage): Count {
  const writes = usage.cache_creation_input_tokens;
  const cache = (writes ?? 0) + (usage.prompt_tokens_details.cached_tokens ?? 0);
  return cache > (usage.prompt_tokens ?? 0) ? NaN : writes;
}

export function readResponses(response: Response): ReplyUsage {
  const { usage, status } = response;
  const details = usage.input_tokens_details;
  const read = checkedUsage(response, details, {
    input_tokens: usage.input_tokens,
    cached_input_tokens: details.cached_tokens,
    cache_write_input_tokens: details.cache_write_tokens,
    output_tokens: usage.output_tokens,
    reasoning_tokens: usage.output_tokens_details.reasoning_tokens,
  });
  const isRunning = status === 'in_progress' || status === 'queued';
  return isRunning && read.status === 'final' ? { ...read, status: 'open' } : read;
}

function checkedUsage(response: Response, details: Details, counts: Counts): ReplyUsage {
  const { usage, output } = response;
  const part = againstTotal(counts, usage.total_tokens, response.model);
  if (!part) return CONTRADICTORY;
  const writes = counts.cache_write_input_tokens;
  part.cacheWrite1hTokens =
    hourWritesIn(details.cache_creation_token_details, writes) ??
    hourWritesIn(usage.cache_creation, writes);
  part.tier = speedOrTier(usage) ?? tierOf(response.service_tier);
  part.region = regionOf(usage.inference_geo);
  part.webSearches =
    usage.server_tool_use.web_search_requests ||
    usage.server_tool_use_details.web_search_requests ||
    details.web_search_requests ||
    output.filter(isWebSearch).length ||
    undefined;
  part.fileSearches = fileSearchesIn(output);
  part.audioInputTokens = details.audio_tokens || undefined;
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
export function isWebSearch({ type, action }: OutputItem): boolean {
  return type === 'web_search_call' && (action.type ?? 'search') === 'search';
}

export function fileSearchesIn(items: readonly OutputItem[]): number | undefined {
  return items.filter(({ type }) => type === 'file_search_call').length || undefined;
}

/** With the caller's own key, OpenRouter's `cost` is only its fee on top of the model's price. */
function reportedCost(usage: Usage): PriceSignals['reportedCost'] {
  const charged = usage.cost;
  const upstream = usage.is_byok ? usage.cost_details.upstream_inference_cost : 0;
  if (charged === undefined || upstream === undefined) return undefined;
  return { amount: charged + upstream, currency: 'USD' };
}
