/** What a message and its run's metadata say about one model call. */
import type { Counts } from '../../accounting/counts.js';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json.js';
import { isServerBlock } from '../../providers/anthropic.js';
import {
  rawUsageOf,
  readCounts,
  readMessageUsage,
  type MessageUsage,
} from '../../providers/langchain.js';
import type { Message } from './message.js';

/** Each form states only part of this. What it does not state is undefined, so copies can merge. */
export interface Call extends MessageUsage {
  /** From each chunk that carries usage. */
  frames?: Counts[];
  messageId?: string;
  requestedModel?: string;
  streamed?: true;
  javaScript?: true;
  /** Of `@langchain/anthropic`. */
  anthropicVersion?: string;
  usedServerTool?: true;
  copiesDiffer?: true;
}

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
export function readReply({ fields, isChunk, isJavaScript }: Message, info?: JsonObject): Call {
  const call: Call = readMessageUsage(fields, info);
  const raw = rawUsageOf(fields);
  const content = asArray(fields.content);
  const wasStream = wasResponseStream(asObject(fields.response_metadata), content);
  call.messageId = asString(fields.id);
  call.streamed = (isJavaScript && isChunk) || wasStream || undefined;
  call.javaScript = isJavaScript || undefined;
  call.usedServerTool = content.some(isServerBlock) || isObject(raw.server_tool_use) || undefined;
  if (isJavaScript && wasZeroed(asObject(fields.usage_metadata), raw)) call.cached = 'javascript';
  return call;
}

/** A chunk's usage, unless it has none that could change a sum. */
export function readFrame({ fields: { usage_metadata: usage } }: Message): Counts | undefined {
  if (!isObject(usage)) return undefined;
  const counts = readCounts(usage);
  return (counts.input_tokens ?? 0) === 0 && (counts.output_tokens ?? 0) === 0 ? undefined : counts;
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
