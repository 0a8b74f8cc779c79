/** The records of LangChain, LangGraph and LangSmith, and how each form is recognised. */
import {
  containing,
  either,
  entries,
  fields,
  isObjectAt,
  kind,
  kindOf,
  number,
  prefix,
  present,
  reread,
  text,
  unread,
  whole,
  word,
  type Kind,
  type Read,
} from '../../input/fields.js';
import { messageBody, usageMetadata, type MessageBody } from '../../providers/langchain.js';
import { parseMessageRepr } from './python-repr.js';

/** A message has at least one of these keys, which sets it apart from other chat formats. */
const messageKeys = { additional_kwargs: kind, response_metadata: kind, usage_metadata: kind };

/** Any JSON value, with enough of it to tell whether it is a message. */
export const value = either({
  opening: prefix(48),
  printed: containing(' response_metadata='),
  members: {
    ...messageKeys,
    type: word,
    id: [word],
    kwargs: unread,
    data: messageKeys,
  },
});
export type Value = Read<typeof value>;
export const items = fields([value]);
export const members = entries(value);

const threadId = either({ name: word, number });

/** What LangGraph and the model's integration note about a run. */
export const metadata = fields({
  thread_id: threadId,
  run_id: text,
  langgraph_node: word,
  /** The path of graph steps down to the run, such as `tools:ID|model:ID` inside a subagent. */
  langgraph_checkpoint_ns: text,
  lc_agent_name: word,
  lc_source: word,
  ls_provider: word,
  ls_model_name: word,
  versions: { '@langchain/core': present, '@langchain/anthropic': word },
  usage_metadata: usageMetadata,
});
export type Metadata = Read<typeof metadata>;

const traceEvent = { event: word, run_id: text, name: word, parent_ids: [text], metadata };

const rollup = { prompt_tokens: number, completion_tokens: number };
const rowTime = either({ text, milliseconds: number });
const row = {
  ...rollup,
  id: text,
  run_type: word,
  operation: word,
  trace_id: text,
  parent_run_id: text,
  dotted_order: kind,
  start_time: rowTime,
  end_time: rowTime,
  status: word,
  error: either({ message: prefix(1), kind }),
  first_token_time: present,
  events: unread,
  outputs: unread,
  token_usage: rollup,
  custom_metadata: metadata,
  extra: { metadata },
};

/** The stream mode is the `method`. */
const v3Event = {
  method: word,
  seq: number,
  params: {
    namespace: either({ kind, steps: [word] }),
    timestamp: number,
    data: either({ value, members: { event: word, namespace: [word] } }),
  },
};

/** The `data` of a v3 event about a message. Its metadata lies in any of three places. */
export const v3Message = fields({
  event: word,
  id: text,
  run_id: text,
  role: word,
  provider: word,
  content: { id: text, name: word },
  usage: usageMetadata,
  payload: whole,
  metadata: whole,
  responseMetadata: whole,
});

export const summaryEvent = fields({ cutoff_index: number, cutoffIndex: number });
export const kinds = fields([kind]);
export const state = fields({ messages: items });
export const config = fields({ configurable: { thread_id: threadId } });

export const line = fields({
  ...traceEvent,
  ...row,
  ...v3Event,
  type: word,
  ns: either({ kind, steps: [word] }),
  data: either({ value, members: { chunk: value, output: unread } }),
  messages: items,
  values: state,
  config,
  thread_id: threadId,
});
export type Line = Read<typeof line>;

export function threadOf({ thread_id: id }: Pick<Metadata, 'thread_id'>): string | undefined {
  return id.name ?? id.number?.toString();
}

/** A LangChain message, whichever way it was serialised. It is lent, like its record. */
export interface Message {
  body: MessageBody;
  fromModel: boolean;
  /** JavaScript keeps the chunk class for a whole reply that was streamed. */
  isChunk: boolean;
  /** Only the constructor spelling shows this. */
  isJavaScript: boolean;
}

const MESSAGE_TYPE = /^(?:ai|human|system|tool|\w+MessageChunk)$/;
const PRINTED_MESSAGE = /^(?:\w+\()?content=['"[]/;

/** The text of a message that `json.dumps(default=str)` printed. */
function printedIn(it: Value): string | undefined {
  return PRINTED_MESSAGE.test(it.opening ?? '') ? it.printed : undefined;
}

/** What JavaScript's `JSON.stringify` and Python's `dumps` write. */
function isConstructor({ members: { type, kwargs, id } }: Value): boolean {
  return type === 'constructor' && kwargs.kind === 'object' && id.includes('messages');
}

/** What `model_dump` writes, or `messages_to_dict`, which puts the same under `data`. */
function isDump({ members: own }: Value): boolean {
  if (!MESSAGE_TYPE.test(own.type ?? '')) return false;
  const keys = isObjectAt(own.data) ? own.data : own;
  const found = [keys.additional_kwargs, keys.response_metadata, keys.usage_metadata];
  return found.some((member) => member !== 'absent');
}

export function isMessage(it: Value | undefined): boolean {
  return it !== undefined && (isConstructor(it) || isDump(it) || printedIn(it) !== undefined);
}

export function messageIn(it: Value | undefined): Message | undefined {
  if (!it) return undefined;
  if (isConstructor(it)) {
    const { id: path, kwargs } = it.members;
    return messageOf(kwargs.read(messageBody), path.at(-1), path[0] === 'langchain_core');
  }
  if (isDump(it)) {
    const { type, data } = it.members;
    return messageOf(reread(isObjectAt(data) ? data : it, messageBody), type);
  }
  const printed = printedIn(it);
  if (printed === undefined) return undefined;
  // The class is not printed, so it is told by the fields that only it has.
  const parsed = parseMessageRepr(printed);
  const isReply = 'tool_calls' in parsed || 'usage_metadata' in parsed;
  const name = 'tool_call_chunks' in parsed ? 'AIMessageChunk' : 'AIMessage';
  return messageOf(messageBody.from(parsed), isReply ? name : undefined);
}

function messageOf(body: MessageBody, name: string | undefined, isJavaScript = false): Message {
  const isChunk = name === 'AIMessageChunk';
  const fromModel = isChunk || name === 'ai' || name === 'AIMessage';
  return { body, fromModel, isChunk, isJavaScript };
}

/** The tools with which Deep Agents starts model work elsewhere: in a subagent, or on a server. */
export function delegationOf(toolName: unknown): 'task' | 'remote' | undefined {
  if (toolName === 'task') return 'task';
  return toolName === 'start_async_task' || toolName === 'update_async_task' ? 'remote' : undefined;
}

const MODES: readonly unknown[] =
  'values updates messages custom tasks checkpoints debug tools'.split(' ');
const TRACE_EVENT = /^on_(?:chain|chat_model|llm|tool|prompt|retriever|parser|custom)_[a-z]+$/;
const MIDDLEWARE_NODE = /\.(?:before|after)_(?:agent|model)$/;
const STEP = /^(?:[^\s|]+:[\w-]+|\d+)$/;
const words = fields([word]);
const nodes = entries(unread);

/**
 * - `event` and `v3`: an item of `astream_events` or `streamEvents`, by version.
 * - `row`: one of LangSmith's.
 * - `part`: an item of `stream(version="v2")`.
 * - `state`: `{"messages":[...]}`. A `thread` from a server has the same under `values`.
 */
export type Form = 'event' | 'v3' | 'row' | 'part' | 'state' | 'thread';

export function formOf(record: Line): Form | undefined {
  const { event, type } = record;
  if (event && TRACE_EVENT.test(event) && (isObjectAt(record.data) || record.run_id))
    return 'event';
  if (isRow(record)) return 'row';
  if (type === 'event' && record.method && record.params.namespace.kind === 'list') return 'v3';
  if (record.ns.kind === 'list' && MODES.includes(type)) return 'part';
  if (record.messages.some(isMessage)) return 'state';
  return record.values.messages.some(isMessage) ? 'thread' : undefined;
}

/** A lone message, or an update: `{"<node>":{"messages":[...]}}`. Only a second scan shows these. */
export function isBareItem(record: Line): boolean {
  const { type } = record;
  if (type === undefined) return isUpdate(record);
  const mayBeMessage = type === 'constructor' || MESSAGE_TYPE.test(type);
  return mayBeMessage && isMessage(reread(record, value));
}

export function isLangGraphRecord(record: Line): boolean {
  return formOf(record) !== undefined || isBareItem(record);
}

function isRow(record: Line): boolean {
  const hasRowKeys =
    record.operation === 'patch'
      ? kindOf(record.end_time) !== 'absent' || record.dotted_order !== 'absent'
      : record.run_type !== undefined;
  return hasRowKeys && (record.run_id ?? record.id) !== undefined;
}

/** Its keys are the graph's nodes, so a record with any plain value merely quotes messages. */
function isUpdate(record: Line): boolean {
  const updates = [...reread(record, nodes)];
  return (
    updates.every(([, update]) => isContainer(update.kind)) &&
    updates.some(
      ([node, update]) => MIDDLEWARE_NODE.test(node) || update.read(state).messages.some(isMessage),
    )
  );
}

function isContainer(found: Kind): boolean {
  return found === 'object' || found === 'list' || found === 'null';
}

/**
 * - `streamed`: `[chunk, metadata]`, from the `messages` stream mode.
 * - `messages`: a bare list of them.
 * - `snapshot`: Python's `StateSnapshot`, which is `[state, next nodes, config, ...]`.
 * - `tuple`: `[mode, item]`, `[namespace, item]` or `[namespace, mode, item]`.
 */
type ListForm = 'streamed' | 'messages' | 'snapshot' | 'tuple';

export function listFormOf(list: readonly Value[]): ListForm | undefined {
  const [first, second, third] = list;
  if (!first) return undefined;
  if (isMessage(first)) return isStreamedMessage(list) ? 'streamed' : 'messages';
  if (isObjectAt(first)) {
    const hasConfig = third && isObjectAt(reread(third, config).configurable);
    return hasConfig && reread(first, state).messages.some(isMessage) ? 'snapshot' : undefined;
  }
  if (!second || list.length > 3) return undefined;
  if (!third && MODES.includes(first.opening))
    return isContainer(kindOf(second)) ? 'tuple' : undefined;
  if (kindOf(first) !== 'list' || !stepsIn(first).every((it) => STEP.test(it ?? '')))
    return undefined;
  if (third) return MODES.includes(second.opening) ? 'tuple' : undefined;
  const isItem = isObjectAt(second)
    ? isLangGraphRecord(reread(second, line))
    : isStreamedMessage(reread(second, items));
  return isItem ? 'tuple' : undefined;
}

function isStreamedMessage([message, context, further]: readonly Value[]): boolean {
  return !further && !!context && isObjectAt(context) && !isMessage(context) && isMessage(message);
}

export function stepsIn(namespace: Value): readonly (string | undefined)[] {
  return kindOf(namespace) === 'list' ? reread(namespace, words) : [];
}
