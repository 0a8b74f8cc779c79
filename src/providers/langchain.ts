/**
 * LangChain's messages, which restate any provider's usage:
 *
 *     "usage_metadata": {"input_tokens":9124,"output_tokens":57,"total_tokens":9181,
 *                        "input_token_details":{"cache_read":9000}}
 *
 * Input should include the cache and output the reasoning, but some integrations get that wrong.
 * So the provider's own usage wins where the message has kept it, and the rest is checked.
 */
import {
  mapCounts,
  plusStated,
  ZERO_COUNTS,
  type Count,
  type Counts,
} from '../accounting/counts.js';
import { normalize } from '../accounting/normalize.js';
import { copySignals, mergeSignals, type PriceSignals } from '../accounting/price-signals.js';
import {
  count,
  fields,
  isObjectAt,
  length,
  number,
  present,
  text,
  unread,
  word,
  type Read,
} from '../input/fields.js';
import { asArray, asObject, type JsonObject } from '../json.js';
import {
  hourWritesIn,
  isServerBlock,
  lifetimes,
  readAnthropicUsage,
  refusalCategory,
  stopDetails,
} from './anthropic.js';
import { readBody, responseBody } from './body.js';
import { trafficTier } from './gemini.js';
import { fileSearchesIn, isGemini, isWebSearch } from './openai.js';
import { CONTRADICTORY, NO_USAGE, tierOf, tokensOf, toolList } from './reply.js';
import type { Reply, UsagePart } from './reply.js';
import { checkedPart } from './stated.js';

/** On the priority and flex tiers, Python puts the tier before the name of each detail. */
export const usageMetadata = {
  input_tokens: count,
  output_tokens: count,
  total_tokens: count,
  total_cost: number,
  input_token_details: {
    ...lifetimes,
    cache_read: count,
    priority_cache_read: count,
    flex_cache_read: count,
    cache_creation: count,
    priority_cache_creation: count,
    flex_cache_creation: count,
    audio: count,
    priority: present,
    flex: present,
  },
  output_token_details: { reasoning: count, priority_reasoning: count, flex_reasoning: count },
};

const ending = { id: text, model: word, stop_reason: word, stop_details: stopDetails };

export const responseMetadata = fields({
  ...ending,
  object: word,
  model_name: word,
  model_provider: word,
  service_tier: word,
  token_usage: unread,
  usage: unread,
  usage_metadata: { traffic_type: word, trafficType: word },
  grounding_metadata: { web_search_queries: [length] },
  groundingMetadata: { webSearchQueries: [length] },
});

/** A message's own members, without the wrapper that some serialisers put around them. */
export const messageBody = fields({
  id: text,
  name: word,
  content: [{ type: word, index: present, action: { type: word } }],
  tool_calls: [{ id: text, name: word }],
  usage_metadata: usageMetadata,
  response_metadata: responseMetadata,
  additional_kwargs: { ...ending, lc_source: word },
});
export type MessageBody = Read<typeof messageBody>;

/** What some integrations state beside a message, in the generation that holds it. */
export const generationInfo = fields({ model_name: word, service_tier: word });

const providerUsage = fields(responseBody.usage);
type ProviderUsage = Read<typeof providerUsage>;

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
  usedServerTool?: true;
}

/** Relay's LangChain middleware logs this in place of the provider's response. */
export const RELAYED_MESSAGES = '__nemo_relay_integrations_langchain_model_response';

const PROVIDER_ID = /^(?:chatcmpl-|resp_|msg_|gen-)/;
const EMPTY_RESPONSE = fields(responseBody).from({});

/** The reply comes first. Any further messages are tool results for a structured output. */
export function relayedReply({ messages }: JsonObject): Reply {
  const stated = readMessageUsage(messageBody.from(asObject(asArray(messages)[0]).data));
  const { counts, responseId: id, servedModel: model, tools } = stated;
  if (!counts) return { ...NO_USAGE, id, model };
  if (stated.cached) {
    return { model, status: 'final', parts: [{ kind: 'call', counts: ZERO_COUNTS, requests: 0 }] };
  }
  const parts = messageParts(stated, counts, model);
  return parts ? { id, model, status: 'final', parts, tools } : { ...CONTRADICTORY, id, model };
}

export function readMessageUsage(
  message: MessageBody,
  info?: Read<typeof generationInfo>,
): MessageUsage {
  const { response_metadata: response, additional_kwargs: extra, content } = message;
  const raw = providerUsageIn(response);
  const usage = readUsage(message.usage_metadata, raw);
  usage.tools = toolList(message.tool_calls.map((it) => it.name));
  usage.responseId = response.id ?? extra.id ?? PROVIDER_ID.exec(message.id ?? '')?.input;
  usage.servedModel = response.model_name ?? response.model ?? extra.model ?? info?.model_name;
  usage.provider = response.model_provider;
  usage.serviceTier = response.service_tier ?? info?.service_tier ?? raw?.service_tier;
  if (content.some(isServerBlock)) usage.usedServerTool = true;
  if (raw) addProviderUsage(usage, raw, response.stop_reason ? response : extra);
  mergeSignals(usage, signalsBesideUsage(response, content, usage.serviceTier));
  return usage;
}

/** A streamed message keeps only a part of the provider's usage, which still has its price signals. */
function addProviderUsage(
  usage: MessageUsage,
  raw: ProviderUsage,
  { stop_reason, stop_details }: Pick<Read<typeof ending>, 'stop_reason' | 'stop_details'>,
): void {
  const model = usage.servedModel;
  const { cost, is_byok } = raw;
  // The provider's response, as far as the message has kept it. Its other members read as absent.
  const kept = { model, usage: raw, stop_reason, stop_details };
  const body = Object.assign(Object.create(EMPTY_RESPONSE) as typeof EMPTY_RESPONSE, kept);
  const { parts } = readBody(body);
  const [answer = readAnthropicUsage(raw, model, refusalCategory(body))[0]] = parts;
  mergeSignals(usage, answer);
  if (isObjectAt(raw.server_tool_use)) usage.usedServerTool = true;
  if (cost !== undefined && !is_byok) usage.reportedCost ??= { amount: cost, currency: 'USD' };
  if (!tokensOf(answer)) return;
  usage.ownParts = parts;
  usage.counts ??= normalize(answer.counts, answer.convention).counts;
}

/** JavaScript's cache overwrites the counts of a reply with zeros, and leaves the provider's own. */
export function wasZeroed(message: MessageBody): boolean {
  const { usage_metadata: usage, response_metadata: response } = message;
  if (usage.input_tokens !== 0 || usage.output_tokens !== 0) return false;
  const raw = providerUsageIn(response);
  return !isObjectAt(usage.input_token_details) && Boolean(raw?.prompt_tokens ?? raw?.input_tokens);
}

function providerUsageIn(response: MessageBody['response_metadata']): ProviderUsage | undefined {
  const kept = [response.token_usage, response.usage].find((it) => it.kind === 'object');
  return kept?.read(providerUsage);
}

/** What the integrations for OpenAI and Gemini keep outside the usage. */
function signalsBesideUsage(
  response: MessageBody['response_metadata'],
  blocks: MessageBody['content'],
  serviceTier: string | undefined,
): PriceSignals {
  const vertex = response.usage_metadata;
  const queries = response.grounding_metadata.web_search_queries.concat(
    response.groundingMetadata.webSearchQueries,
  );
  return {
    tier: tierOf(serviceTier) ?? trafficTier(vertex.traffic_type ?? vertex.trafficType),
    webSearches: queries.filter(Boolean).length + blocks.filter(isWebSearch).length || undefined,
    fileSearches: fileSearchesIn(blocks),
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
  const parts = [copySignals(answer, stated), ...passes];
  for (const part of parts) part.provider = stated.provider;
  return parts;
}

/** LangChain can know a detail that the provider's usage has under a name that is not read. */
function withDetails(own: UsagePart, stated: Counts): UsagePart {
  return { ...own, counts: mapCounts((field) => own.counts[field] ?? stated[field]) };
}

/** Gemini can end with no output. It leaves out the count then, and its total shows that none is lost. */
export function withEmptyReply(counts: StatedCounts, model: string | undefined): StatedCounts {
  const { input_tokens: input, output_tokens: output, reasoning_tokens: thinking, total } = counts;
  const isEmpty = output === null && input !== null && total === input + (thinking ?? 0);
  return isEmpty && isGemini(model) ? { ...counts, output_tokens: 0 } : counts;
}

export function readUsage(usage: Read<typeof usageMetadata>, raw?: ProviderUsage): MessageUsage {
  if (!isObjectAt(usage)) return {};
  const counts = { ...readCounts(usage) };
  // LangChain writes 0 for a count that the provider left out.
  if (counts.input_tokens === 0 && (raw?.prompt_tokens ?? raw?.input_tokens) !== 0) {
    counts.input_tokens = null;
  }
  if (counts.output_tokens === 0 && (raw?.completion_tokens ?? raw?.output_tokens) !== 0) {
    counts.output_tokens = null;
  }
  const details = usage.input_token_details;
  return {
    counts,
    tier: (['priority', 'flex'] as const).find((tier) => details[tier]),
    cacheWrite1hTokens: hourWritesIn(details, counts.cache_write_input_tokens),
    audioInputTokens: details.audio || undefined,
    cached: usage.total_cost === 0 ? 'python' : undefined,
  };
}

export function readCounts(usage: Read<typeof usageMetadata>): StatedCounts {
  const { input_token_details: input, output_token_details: output } = usage;
  const split = plusStated(input.ephemeral_5m_input_tokens, input.ephemeral_1h_input_tokens);
  const writes = input.cache_creation ?? input.priority_cache_creation ?? input.flex_cache_creation;
  return {
    input_tokens: usage.input_tokens,
    cached_input_tokens: input.cache_read ?? input.priority_cache_read ?? input.flex_cache_read,
    // Beside the lifetimes, `cache_creation` is their sum in some releases and 0 in others.
    cache_write_input_tokens: (split ?? 0) === 0 ? writes : split,
    output_tokens: usage.output_tokens,
    reasoning_tokens: output.reasoning ?? output.priority_reasoning ?? output.flex_reasoning,
    total: usage.total_tokens || null,
  };
}
