/** What a message and its run's metadata say about one model call. */
import { plusStated, readCount, type Count, type Counts } from '../../accounting/counts.js';
import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../../json.js';
import { anthropicParts, isServerBlock } from '../../providers/anthropic.js';
import { tierOf } from '../../providers/reply.js';
import type { Message } from './message.js';

/** Each form states only part of this. What it does not state is undefined, so copies can merge. */
export interface Call {
  /** From the whole reply, in which LangChain has added up the chunks. */
  counts?: Counts;
  /** From each chunk that carries usage. */
  frames?: Counts[];
  messageId?: string;
  responseId?: string;
  servedModel?: string;
  requestedModel?: string;
  provider?: string;
  /** As the server named it, even the standard one. */
  serviceTier?: string;
  tier?: string;
  cacheWrite1hTokens?: number;
  webSearches?: number;
  costUsd?: number;
  streamed?: true;
  /** It bears the marks that LangChain's local cache leaves on a reply. */
  cached?: 'python' | 'javascript';
  javaScript?: true;
  /** Of `@langchain/anthropic`. */
  anthropicVersion?: string;
  usedServerTool?: true;
  copiesDiffer?: true;
}

const PROVIDER_ID = /^(?:chatcmpl-|resp_|msg_|gen-)/;
/** Python puts these before the names of the details. */
const TIERS = ['priority', 'flex'];
const CACHE_READ = spellingsOf('cache_read');
const CACHE_WRITE = spellingsOf('cache_creation');
const REASONING = spellingsOf('reasoning');

export function readSetup(metadata: JsonObject): Call {
  const versions = asObject(metadata.versions);
  const isJavaScript = '@langchain/core' in versions || metadata.langgraph_node === 'model_request';
  return {
    provider: asString(metadata.ls_provider),
    requestedModel: asString(metadata.ls_model_name),
    javaScript: isJavaScript || undefined,
    anthropicVersion: asString(versions['@langchain/anthropic']),
  };
}

/** The result of a model run: its message, bare or among `generations`. */
export function readReply({ fields, isChunk, isJavaScript }: Message, info: JsonObject = {}): Call {
  const response = asObject(fields.response_metadata);
  const extra = asObject(fields.additional_kwargs);
  const raw = asObject(response.token_usage ?? response.usage);
  const usage = asObject(fields.usage_metadata);
  const content = asArray(fields.content);
  const messageId = asString(fields.id);
  const serviceTier = asString(response.service_tier ?? info.service_tier ?? raw.service_tier);
  const [answer] = anthropicParts(raw, undefined);
  const stated = readUsage(fields.usage_metadata, raw);
  return {
    counts: stated.counts,
    messageId,
    responseId: asString(response.id ?? extra.id) ?? PROVIDER_ID.exec(messageId ?? '')?.input,
    servedModel: asString(response.model_name ?? response.model ?? extra.model ?? info.model_name),
    provider: asString(response.model_provider),
    serviceTier,
    tier: answer.tier ?? tierOf(serviceTier) ?? stated.tier,
    cacheWrite1hTokens: stated.cacheWrite1hTokens ?? answer.cacheWrite1hTokens,
    webSearches: answer.webSearches,
    costUsd: asNumber(raw.cost),
    streamed: (isJavaScript && isChunk) || wasResponseStream(response, content) || undefined,
    cached: isJavaScript && wasZeroed(usage, raw) ? 'javascript' : stated.cached,
    javaScript: isJavaScript || undefined,
    usedServerTool: content.some(isServerBlock) || isObject(raw.server_tool_use) || undefined,
  };
}

/** `raw` is the provider's own usage object, where the message has kept it. */
export function readUsage(usage: unknown, raw: JsonObject = {}): Call {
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

/** A chunk's usage, unless it has none that could change a sum. */
export function readFrame({ fields: { usage_metadata: usage } }: Message): Counts | undefined {
  if (!isObject(usage)) return undefined;
  const counts = readCounts(usage);
  return (counts.input_tokens ?? 0) === 0 && (counts.output_tokens ?? 0) === 0 ? undefined : counts;
}

function readCounts(usage: JsonObject): Counts {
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

/** The JavaScript cache overwrites the counts of a reply, and leaves the provider's own. */
function wasZeroed(usage: JsonObject, raw: JsonObject): boolean {
  const isZero = usage.input_tokens === 0 && usage.output_tokens === 0;
  return isZero && !('input_token_details' in usage) && Boolean(raw.prompt_tokens);
}

/** A reply of the Responses API has the same id either way, but a stream numbers its blocks. */
function wasResponseStream(response: JsonObject, content: readonly unknown[]): boolean {
  return response.object === 'response' && content.some((block) => 'index' in asObject(block));
}
