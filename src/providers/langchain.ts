/**
 * LangChain's messages, which restate any provider's usage:
 *
 *     "usage_metadata": {"input_tokens":9124,"output_tokens":57,"total_tokens":9181,
 *                        "input_token_details":{"cache_read":9000}}
 *
 * Input should include the cache and output the reasoning, but some integrations get that wrong.
 * So the provider's own usage wins where the message has kept it, and the rest is checked.
 */
import { plusStated, readCount, ZERO_COUNTS } from '../accounting/counts.js';
import type { Count, Counts } from '../accounting/counts.js';
import { normalize } from '../accounting/normalize.js';
import { copySignals, mergeSignals, type PriceSignals } from '../accounting/price-signals.js';
import { fields as declare } from '../input/fields.js';
import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../json.js';
import { readAnthropicUsage, hourWritesIn, lifetimes, refusalCategory } from './anthropic.js';
import { readBody, responseBody } from './body.js';
import { trafficTier } from './gemini.js';
import { isGemini } from './openai.js';
import { CONTRADICTORY, NO_USAGE, tierOf, totalOf, type Reply, type UsagePart } from './reply.js';
import { checkedPart } from './stated.js';

/** The counts of `usage_metadata`, with the total to check them against. */
export type StatedCounts = Counts & { total?: Count };

/** What a message does not state is undefined, so copies can merge. */
export interface MessageUsage extends PriceSignals {
  /** From the whole reply, in which LangChain has added up the chunks. */
  counts?: StatedCounts;
  /** The provider's own usage, if the message has all of it. */
  ownParts?: UsagePart[];
  responseId?: string;
  servedModel?: string;
  provider?: string;
  /** As the server named it, even the standard one. */
  serviceTier?: string;
  tools?: string[];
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

const anyBody = declare(responseBody);
const byLifetime = declare(lifetimes);

/** The reply comes first. Any further messages are tool results for a structured output. */
export function relayedReply({ messages }: JsonObject): Reply {
  const stated = readMessageUsage(asObject(asObject(asArray(messages)[0]).data));
  const { counts, responseId: id, servedModel: model, tools } = stated;
  if (!counts) return { ...NO_USAGE, id, model };
  if (stated.cached) {
    return { model, status: 'final', parts: [{ kind: 'call', counts: ZERO_COUNTS, requests: 0 }] };
  }
  const parts = messageParts(stated, counts, model);
  return parts ? { id, model, status: 'final', parts, tools } : { ...CONTRADICTORY, id, model };
}

/** `info` is that of the generation that holds the message. */
export function readMessageUsage(fields: JsonObject, info: JsonObject = {}): MessageUsage {
  const response = asObject(fields.response_metadata);
  const extra = asObject(fields.additional_kwargs);
  const raw = rawUsageOf(fields);
  const servedModel = asString(
    response.model_name ?? response.model ?? extra.model ?? info.model_name,
  );
  const usage = readUsage(fields.usage_metadata, raw);
  if (Object.keys(raw).length > 0) addRawUsage(usage, raw, servedModel, { ...extra, ...response });
  const tools = asArray(fields.tool_calls).flatMap((it) => asString(asObject(it).name) ?? []);
  usage.tools = tools.length > 0 ? tools : undefined;
  usage.responseId =
    asString(response.id ?? extra.id) ?? PROVIDER_ID.exec(asString(fields.id) ?? '')?.input;
  usage.servedModel = servedModel;
  usage.provider = asString(response.model_provider);
  usage.serviceTier = asString(response.service_tier ?? info.service_tier ?? raw.service_tier);
  mergeSignals(usage, signalsBesideUsage(response, asArray(fields.content), usage.serviceTier));
  return usage;
}

/** The provider's own usage object, where the message has kept it. */
export function rawUsageOf(fields: JsonObject): JsonObject {
  const response = asObject(fields.response_metadata);
  return asObject(response.token_usage ?? response.usage);
}

/** A streamed message keeps only a part of the provider's usage, which still has its price signals. */
function addRawUsage(
  usage: MessageUsage,
  raw: JsonObject,
  model: string | undefined,
  { stop_reason, stop_details }: JsonObject,
): void {
  const body = anyBody.from({ model, usage: raw, stop_reason, stop_details });
  const { parts } = readBody(body);
  const [answer = readAnthropicUsage(body.usage, model, refusalCategory(body))[0]] = parts;
  mergeSignals(usage, answer);
  const cost = asNumber(raw.cost);
  if (cost !== undefined && !raw.is_byok) usage.reportedCost ??= { amount: cost, currency: 'USD' };
  if (!totalOf(answer)) return;
  usage.ownParts = parts;
  usage.counts ??= normalize(answer.counts, answer.convention).counts;
}

/** What the integrations for OpenAI and Gemini keep outside the usage. */
function signalsBesideUsage(
  response: JsonObject,
  content: readonly unknown[],
  serviceTier: string | undefined,
): PriceSignals {
  const vertex = asObject(response.usage_metadata);
  const grounding = asObject(response.grounding_metadata ?? response.groundingMetadata);
  const queries = asArray(grounding.web_search_queries ?? grounding.webSearchQueries);
  const blocks = content.map(asObject);
  const isSearch = ({ type, action }: JsonObject): boolean =>
    type === 'web_search_call' && (asObject(action).type ?? 'search') === 'search';
  return {
    tier: tierOf(serviceTier) ?? trafficTier(asString(vertex.traffic_type ?? vertex.trafficType)),
    webSearches: queries.filter(Boolean).length + blocks.filter(isSearch).length || undefined,
    fileSearches: blocks.filter(({ type }) => type === 'file_search_call').length || undefined,
  };
}

/** What a message counts for, given its `counts`. Undefined if they contradict their own total. */
export function messageParts(
  stated: MessageUsage,
  counts: StatedCounts,
  model: string | undefined,
): UsagePart[] | undefined {
  const [own, ...passes] = (counts === stated.counts && stated.ownParts) || [];
  const { total = null, ...plain } = withEmptyReply(counts, model);
  const answer = own ? withDetails(own, plain) : checkedPart(plain, total, model);
  if (!answer) return undefined;
  return [copySignals(answer, stated), ...passes].map((it) => ({
    ...it,
    provider: stated.provider,
  }));
}

/** LangChain can know a detail that the provider's usage has under a name that is not read. */
function withDetails(own: UsagePart, stated: Counts): UsagePart {
  const { counts } = own;
  return {
    ...own,
    counts: {
      ...counts,
      cached_input_tokens: counts.cached_input_tokens ?? stated.cached_input_tokens,
      cache_write_input_tokens: counts.cache_write_input_tokens ?? stated.cache_write_input_tokens,
      reasoning_tokens: counts.reasoning_tokens ?? stated.reasoning_tokens,
    },
  };
}

/** Gemini can end with no output. It leaves out the count then, and its total shows that none is lost. */
export function withEmptyReply(counts: StatedCounts, model: string | undefined): StatedCounts {
  const { input_tokens: input, output_tokens: output, reasoning_tokens: thinking, total } = counts;
  const isEmpty = output === null && input !== null && total === input + (thinking ?? 0);
  return isEmpty && isGemini(model) ? { ...counts, output_tokens: 0 } : counts;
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
    cacheWrite1hTokens: hourWritesIn(byLifetime.from(details), counts.cache_write_input_tokens),
    audioInputTokens: readCount(details.audio) || undefined,
    cached: usage.total_cost === 0 ? 'python' : undefined,
  };
}

export function readCounts(usage: JsonObject): StatedCounts {
  const input = asObject(usage.input_token_details);
  const split = plusStated(
    readCount(input.ephemeral_5m_input_tokens),
    readCount(input.ephemeral_1h_input_tokens),
  );
  return {
    input_tokens: readCount(usage.input_tokens),
    cached_input_tokens: readDetail(input, CACHE_READ),
    // Beside the lifetimes, `cache_creation` is their sum in some releases and 0 in others.
    cache_write_input_tokens: (split ?? 0) === 0 ? readDetail(input, CACHE_WRITE) : split,
    output_tokens: readCount(usage.output_tokens),
    reasoning_tokens: readDetail(asObject(usage.output_token_details), REASONING),
    total: readCount(usage.total_tokens) || null,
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
