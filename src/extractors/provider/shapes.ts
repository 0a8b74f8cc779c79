/** Tells apart the records that a provider's API returns. */
import { asObject, isObject, type JsonObject } from '../../json.js';

export type Shape =
  'body' | 'chunk' | 'anthropic_event' | 'responses_event' | 'batch_result' | 'batch_request';

const BODY_OBJECTS: readonly unknown[] = ['chat.completion', 'response', 'text_completion'];
const ANTHROPIC_EVENT = /^(?:message|content_block)_(?:start|delta|stop)$/;
/** Keys by which other formats name their records, some of which hold a `usage` too. */
const ENVELOPE_KEYS = ['event', 'kind', 'schema', 'schema_version'];

export function shapeOf(record: JsonObject): Shape | undefined {
  const { type } = record;
  if (typeof type === 'string') return shapeByType(type, record);
  if (typeof record.custom_id === 'string') return batchShape(record);
  if (record.object === 'chat.completion.chunk') return 'chunk';
  // A whole Gemini response looks the same as a stream of one chunk.
  if (Array.isArray(record.candidates) && isGemini(record)) return 'chunk';
  if (isObject(record.usageMetadata)) return 'chunk';
  const isBody =
    BODY_OBJECTS.includes(record.object) || isObject(record.chatResponse) || isBareBody(record);
  return isBody ? 'body' : undefined;
}

function shapeByType(type: string, record: JsonObject): Shape | undefined {
  if (type === 'message') return 'stop_reason' in record || isBareBody(record) ? 'body' : undefined;
  if (type.startsWith('response.')) return 'responses_event';
  return ANTHROPIC_EVENT.test(type) ? 'anthropic_event' : undefined;
}

function batchShape(record: JsonObject): Shape | undefined {
  if ('response' in record || 'error' in record || isObject(record.result)) return 'batch_result';
  return isObject(record.body ?? record.params) ? 'batch_request' : undefined;
}

function isGemini({ modelVersion, responseId, usageMetadata }: JsonObject): boolean {
  return (modelVersion ?? responseId ?? usageMetadata) !== undefined;
}

/** Bedrock, embeddings and some look-alikes say what they are only by their usage. */
function isBareBody(record: JsonObject): boolean {
  const usage = asObject(record.usage);
  return (
    (usage.prompt_tokens ?? usage.input_tokens ?? usage.inputTokens) !== undefined &&
    (record.model ?? record.choices ?? record.stopReason) !== undefined &&
    !ENVELOPE_KEYS.some((key) => key in record)
  );
}
