import { asArray, isObject, type JsonObject } from '../../json.js';
import { isMessageRepr, parseMessageRepr } from './python-repr.js';

/** A LangChain message, whichever way it was spelled. */
export interface Message {
  fields: JsonObject;
  fromModel: boolean;
  /** JavaScript keeps the chunk class for a whole reply that was streamed. */
  isChunk: boolean;
  /** Only one spelling shows it. */
  isJavaScript: boolean;
}

const TYPES = /^(?:ai|human|system|tool|\w+MessageChunk)$/;

export function isMessage(value: unknown): boolean {
  return typeof value === 'string' ? isMessageRepr(value) : readMessage(value) !== undefined;
}

export function readMessage(value: unknown): Message | undefined {
  if (typeof value === 'string') return isMessageRepr(value) ? fromRepr(value) : undefined;
  if (!isObject(value)) return undefined;
  return value.type === 'constructor' ? fromConstructor(value) : fromDump(value);
}

/** `JSON.stringify` in JavaScript, `dumps` in Python. */
function fromConstructor({ id, kwargs }: JsonObject): Message | undefined {
  const path = asArray(id);
  if (!isObject(kwargs) || !path.includes('messages')) return undefined;
  const isChunk = path.at(-1) === 'AIMessageChunk';
  const fromModel = isChunk || path.at(-1) === 'AIMessage';
  return { fields: kwargs, fromModel, isChunk, isJavaScript: path[0] === 'langchain_core' };
}

/** `model_dump`, or `messages_to_dict`, which puts the same under `data`. */
function fromDump(value: JsonObject): Message | undefined {
  const { type } = value;
  if (typeof type !== 'string' || !TYPES.test(type)) return undefined;
  const fields = isObject(value.data) ? value.data : value;
  const hasOwnKey =
    'additional_kwargs' in fields || 'response_metadata' in fields || 'usage_metadata' in fields;
  if (!hasOwnKey) return undefined;
  const isChunk = type === 'AIMessageChunk';
  return { fields, fromModel: isChunk || type === 'ai', isChunk, isJavaScript: false };
}

/** `json.dumps(default=str)`, which names no class. */
function fromRepr(text: string): Message {
  const fields = parseMessageRepr(text);
  const fromModel = 'tool_calls' in fields || 'usage_metadata' in fields;
  return { fields, fromModel, isChunk: 'tool_call_chunks' in fields, isJavaScript: false };
}
