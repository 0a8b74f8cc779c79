/** LangChain's messages, which restate any provider's usage with cache and reasoning included. */
import {
  plusStated,
  readCount,
  ZERO_COUNTS,
  type Count,
  type Counts,
} from '../accounting/counts.js';
import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../json.js';
import { anthropicParts } from './anthropic.js';
import { NO_USAGE, tierOf, type Reply, type UsagePart } from './reply.js';

/** What a message does not state is undefined, so copies can merge. */
export interface MessageUsage {
  /** From the whole reply, in which LangChain has added up the chunks. */
  counts?: Counts;
  responseId?: string;
  servedModel?: string;
  provider?: string;
  /** As the server named it, even the standard one. */
  serviceTier?: string;
  tier?: string;
  cacheWrite1hTokens?: number;
  webSearches?: number;
  costUsd?: number;
  /** It bears the marks that LangChain's local cache leaves on a reply. */
  cached?: 'python' | 'javascript';
}

/** Relay's LangChain middleware logs this in place of the provider's response. */
export const RELAYED_MESSAGES = '__nemo_relay_integrations_langchain_model_response';

const PROVIDER_ID = /^(?:chatcmpl-|resp_|msg_|gen-)/;
/** Python puts these before the names of the details. */
const TIERS = ['priority', 'flex'];
const CACHE_READ = spellingsOf('cache_read');
const CACHE_WRITE = spellingsOf('cache_creation');
const REASONING = spellingsOf('reasoning');

/** The reply comes first. Any further messages are tool results for a structured output. */
export function relayedReply({ messages }: JsonObject): Reply {
  const stated = readMessageUsage(asObject(asObject(asArray(messages)[0]).data));
  const { counts, responseId: id, servedModel: model } = stated;
  if (!counts) return { ...NO_USAGE, id, model };
  if (stated.cached) {
    return { model, status: 'final', parts: [{ kind: 'call', counts: ZERO_COUNTS, requests: 0 }] };
  }
  return { id, model, status: 'final', parts: [messagePart(stated, counts)] };
}

/** `info` is that of the generation that holds the message. */
export function readMessageUsage(fields: JsonObject, info: JsonObject = {}): MessageUsage {
  const response = asObject(fields.response_metadata);
  const extra = asObject(fields.additional_kwargs);
  const raw = rawUsageOf(fields);
  const serviceTier = asString(response.service_tier ?? info.service_tier ?? raw.service_tier);
  const [answer] = anthropicParts(raw, undefined);
  const stated = readUsage(fields.usage_metadata, raw);
  return {
    counts: stated.counts,
    responseId:
      asString(response.id ?? extra.id) ?? PROVIDER_ID.exec(asString(fields.id) ?? '')?.input,
    servedModel: asString(response.model_name ?? response.model ?? extra.model ?? info.model_name),
    provider: asString(response.model_provider),
    serviceTier,
    tier: answer.tier ?? tierOf(serviceTier) ?? stated.tier,
    cacheWrite1hTokens: stated.cacheWrite1hTokens ?? answer.cacheWrite1hTokens,
    webSearches: answer.webSearches,
    costUsd: asNumber(raw.cost),
    cached: stated.cached,
  };
}

/** The provider's own usage object, where the message has kept it. */
export function rawUsageOf(fields: JsonObject): JsonObject {
  const response = asObject(fields.response_metadata);
  return asObject(response.token_usage ?? response.usage);
}

export function messagePart(stated: MessageUsage, counts: Counts): UsagePart {
  const { provider, tier, cacheWrite1hTokens, webSearches, costUsd } = stated;
  const reportedCost = costUsd === undefined ? undefined : { amount: costUsd, currency: 'USD' };
  return { kind: 'call', counts, provider, tier, cacheWrite1hTokens, webSearches, reportedCost };
}

export function readUsage(usage: unknown, raw: JsonObject = {}): MessageUsage {
  if (!isObject(usage)) return {};
  const counts = readCounts(usage);
  const details = asObject(usage.input_token_details);
  const input = unlessDefault(counts.input_tokens, raw.prompt_tokens ?? raw.input_tokens);
  const output = unlessDefault(counts.output_tokens, raw.completion_tokens ?? raw.output_tokens);
  return {
    counts: { ...counts, input_tokens: input, output_tokens: output },
    tier: TIERS.find((tier) => tier in details),
    cacheWrite1hTokens: readCount(details.ephemeral_1h_input_tokens) || undefined,
    cached: usage.total_cost === 0 ? 'python' : undefined,
  };
}

export function readCounts(usage: JsonObject): Counts {
  const input = asObject(usage.input_token_details);
  const byLifetime = plusStated(
    readCount(input.ephemeral_5m_input_tokens),
    readCount(input.ephemeral_1h_input_tokens),
  );
  return {
    input_tokens: readCount(usage.input_tokens),
    cached_input_tokens: readDetail(input, CACHE_READ),
    // Beside the lifetimes, `cache_creation` is their sum in some releases and 0 in others.
    cache_write_input_tokens: (byLifetime ?? 0) === 0 ? readDetail(input, CACHE_WRITE) : byLifetime,
    output_tokens: readCount(usage.output_tokens),
    reasoning_tokens: readDetail(asObject(usage.output_token_details), REASONING),
  };
}

function spellingsOf(detail: string): string[] {
  return [detail, ...TIERS.map((tier) => `${tier}_${detail}`)];
}

function readDetail(details: JsonObject, spellings: readonly string[]): Count {
  return readCount(spellings.map((name) => details[name]).find((count) => count != null));
}

/** LangChain writes 0 for a count that the provider left out. */
function unlessDefault(count: Count, raw: unknown): Count {
  return count === 0 && raw !== 0 ? null : count;
}
