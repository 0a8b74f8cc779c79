/** Reads v3 events, in which each stream mode is a `method`. */
import { asArray, asNumber, asObject, asString, type JsonObject } from '../../json.js';
import { readReply } from './call.js';
import {
  noteToolCalls,
  type Conversation,
  type ConversationReader,
  type Origin,
} from './conversation.js';
import { fillIn } from './merge.js';
import { readMessage } from './message.js';

const STATUSES = new Map<unknown, Conversation['status']>([
  ['running', 'running'],
  ['completed', 'succeeded'],
  ['interrupted', 'unknown'],
  ['failed', 'failed'],
]);

const READ_METHODS: readonly unknown[] = ['lifecycle', 'values', 'updates'];
const SKIPPED_EVENTS: readonly unknown[] = ['content-block-start', 'content-block-delta', 'usage'];

export function isProtocolEvent({ type, method, params }: JsonObject): boolean {
  return (
    type === 'event' && typeof method === 'string' && Array.isArray(asObject(params).namespace)
  );
}

/** The other events repeat these, or carry text. */
export function isWorthReading({ method, params }: JsonObject): boolean {
  if (method !== 'messages') return READ_METHODS.includes(method);
  const { data } = asObject(params);
  return !SKIPPED_EVENTS.includes(asObject(Array.isArray(data) ? data[0] : data).event);
}

export function readProtocolEvent(
  reader: ConversationReader,
  record: JsonObject,
  line: number,
): void {
  const { namespace, timestamp, data } = asObject(record.params);
  const origin = { line, namespace: namespaceOf(namespace), time: asNumber(timestamp) };
  reader.conversation.startedAt ??= origin.time;
  if (record.method === 'messages') readMessageEvent(reader, data, origin);
  else if (record.method === 'lifecycle')
    readLifecycle(reader.conversation, asObject(data), origin);
  else reader.readState(data, origin);
}

export function namespaceOf(steps: unknown): string {
  return asArray(steps).map(asString).join('|');
}

/** Python reports only on subgraphs, and names them inside the data. */
function readLifecycle(conversation: Conversation, data: JsonObject, origin: Origin): void {
  if (origin.namespace || namespaceOf(data.namespace)) return;
  conversation.status = STATUSES.get(data.event) ?? conversation.status;
}

/** JavaScript sends the event alone. Python pairs it with the run's metadata, which has the id. */
function readMessageEvent(reader: ConversationReader, data: unknown, origin: Origin): void {
  const [payload, context] = Array.isArray(data) ? data : [data];
  const [event, metadata] = [asObject(payload), asObject(context)];
  const whole = readMessage(payload);
  if (whole) return reader.readStreamed(whole, metadata, origin);
  const runId = asString(event.run_id ?? metadata.run_id);
  if (runId === undefined || (event.role ?? 'ai') !== 'ai') return;

  const reply = reader.streamedReply(runId, metadata, origin);
  reply.runId = runId;
  if (event.event === 'content-block-finish') return noteToolCalls(reply, [event.content]);
  const isFinish = event.event === 'message-finish';
  const fields = {
    id: event.id,
    // Earlier events carry snapshots of the same usage.
    usage_metadata: isFinish ? event.usage : undefined,
    response_metadata: {
      model_provider: event.provider,
      ...asObject(event.payload),
      ...asObject(event.metadata),
      ...asObject(event.responseMetadata),
    },
  };
  const stated = readReply({ fields, fromModel: true, isChunk: false, isJavaScript: false });
  reply.call = fillIn(stated, [reply.call]);
  reply.open = !isFinish && reply.open !== false;
  if (isFinish) reply.line = origin.line;
}
