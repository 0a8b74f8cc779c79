import { asNumber, asObject, asString, isObject, type JsonObject } from '../json.js';
import { anthropicUsage } from './anthropic.js';
import { geminiUsage } from './gemini.js';
import { RELAYED_MESSAGES, relayedReply } from './langchain.js';
import { chatUsage, responsesUsage } from './openai.js';
import { bedrockUsage, hermesHookUsage, ociUsage } from './others.js';
import { NO_USAGE, type Reply, type ReplyUsage } from './reply.js';

/** Reads a whole response body. Anything that is not one gives a reply whose usage is `absent`. */
export function readResponse(value: unknown): Reply {
  const body = asObject(value);
  if (isObject(body[RELAYED_MESSAGES])) return relayedReply(body[RELAYED_MESSAGES]);
  const seconds = asNumber(body.created ?? body.created_at);
  const { status, parts } = usageOf(body);
  return {
    id: asString(body.id ?? body.responseId),
    model: asString(body.model ?? body.modelId ?? body.modelVersion),
    time: seconds ? seconds * 1000 : undefined,
    status,
    parts,
  };
}

/** The shape decides, never the model's name: gateways serve any model in any convention. */
function usageOf(body: JsonObject): ReplyUsage {
  if (isObject(body.usageMetadata)) return geminiUsage(body, body.usageMetadata);
  const oci = asObject(body.chatResponse).usage;
  if (isObject(oci)) return ociUsage(oci);

  const usage = asObject(body.usage);
  if (usage.prompt_tokens != null) {
    const isHook = usage.completion_tokens == null && usage.output_tokens != null;
    return isHook ? hermesHookUsage(usage) : chatUsage(body, usage);
  }
  if (usage.inputTokens != null) return bedrockUsage(usage);
  if (usage.input_tokens == null) return NO_USAGE;
  return isResponses(body, usage) ? responsesUsage(body, usage) : anthropicUsage(body, usage);
}

/** Both APIs say `input_tokens`, and only Responses counts the cache in it. */
function isResponses(body: JsonObject, usage: JsonObject): boolean {
  if (body.object === 'response' || usage.input_tokens_details != null) return true;
  const isAnthropic = body.type === 'message' || usage.cache_read_input_tokens != null;
  return !isAnthropic && usage.total_tokens != null;
}
