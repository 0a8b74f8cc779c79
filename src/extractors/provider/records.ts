/** The records that a provider's API returns, and how to tell them apart. */
import {
  count,
  either,
  fields,
  isObjectAt,
  kind,
  kindOf,
  number,
  prefix,
  present,
  text,
  word,
  type Read,
} from '../../input/fields.js';
import { responseBody } from '../../providers/body.js';
import { streamEvent } from '../../providers/stream.js';

const error = { code: either({ name: word, status: number }), message: prefix(300) };

export const line = fields({
  ...streamEvent,
  event_type: word,
  sequence_number: present,
  item_id: present,
  stopReason: present,
  error,
  // A batch's results and requests.
  custom_id: text,
  result: { type: word, message: responseBody },
  body: kind,
  params: kind,
  // Keys by which other formats name their records, some of which hold a `usage` too.
  event: present,
  kind: present,
  schema: present,
  schema_version: present,
});

export type Line = Read<typeof line>;
type ErrorBody = Read<typeof error>;

export const body = fields(responseBody);
export const identified = fields({ id: text, usage: { input_tokens: count } });
/** What stands under `response` in a line of an OpenAI batch. */
export const batchResponse = fields({ status_code: number, body: { ...responseBody, error } });

export type Form =
  | 'body'
  | 'chunk'
  | 'anthropic_event'
  | 'responses_event'
  | 'interaction_event'
  | 'batch_result'
  | 'batch_request';

const BODY_OBJECTS: readonly unknown[] = [
  'chat.completion',
  'response',
  'text_completion',
  'interaction',
];
const ANTHROPIC_EVENT = /^(?:content_block_(?:start|delta|stop)|message_(?:delta|stop))$/;
const INTERACTION_EVENT = /^(?:interaction|step|content)\./;

/**
 * A record is a provider's only if it stands alone on its line, or is the `data:` of a server-sent
 * event. Behind any other text it is a quotation, such as in a harness's debug log, and the same
 * calls are in that harness's own trace.
 */
export function isProviderRecord(record: Line, lead: string): boolean {
  return (lead === '' || /^\s*(?:data:\s*)?$/.test(lead)) && formOf(record) !== undefined;
}

export function formOf(record: Line): Form | undefined {
  const { type, object } = record;
  if (type !== undefined) return formByType(type, record);
  if (object === 'chat.completion.chunk') return 'chunk';
  if (record.custom_id !== undefined) return batchForm(record);
  // A whole Gemini response looks the same as a stream of one chunk.
  if (isObjectAt(record.usageMetadata)) return 'chunk';
  if (record.candidates.length > 0 && (record.modelVersion ?? record.responseId)) return 'chunk';
  if (INTERACTION_EVENT.test(record.event_type ?? '')) return 'interaction_event';
  const isBody = BODY_OBJECTS.includes(object) || isObjectAt(record.chatResponse);
  return isBody || isBareBody(record) ? 'body' : undefined;
}

/** Harnesses borrow these names for events of their own, so the members must fit as well. */
function formByType(type: string, record: Line): Form | undefined {
  if (ANTHROPIC_EVENT.test(type)) return 'anthropic_event';
  if (type.startsWith('response.')) {
    const fits = record.sequence_number || record.item_id || record.response.kind === 'object';
    return fits ? 'responses_event' : undefined;
  }
  if (type === 'message_start') {
    const fits = record.message.read(identified).usage.input_tokens !== null;
    return fits ? 'anthropic_event' : undefined;
  }
  if (type !== 'message') return undefined;
  return record.stop_reason !== undefined || isBareBody(record) ? 'body' : undefined;
}

function batchForm(record: Line): Form | undefined {
  const isAnswered = record.response.kind !== 'absent' || kindOf(record.error) !== 'absent';
  if (isAnswered || isObjectAt(record.result)) return 'batch_result';
  return record.body === 'object' || record.params === 'object' ? 'batch_request' : undefined;
}

/** Bedrock, embeddings and some look-alikes say what they are only by their usage. */
function isBareBody(record: Line): boolean {
  const { prompt_tokens, input_tokens, inputTokens, total_input_tokens } = record.usage;
  return (
    (prompt_tokens ?? input_tokens ?? inputTokens ?? total_input_tokens) !== null &&
    (record.model !== undefined || record.choices.length > 0 || record.stopReason) &&
    !(record.event || record.kind || record.schema || record.schema_version)
  );
}

export function errorText({ code, message }: ErrorBody): string {
  return `${code.name ?? ''} ${message ?? ''}`;
}
