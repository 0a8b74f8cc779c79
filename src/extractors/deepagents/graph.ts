/** Reads what a graph returns or streams: states, stream items in every shape, and v3 events. */
import { getOrCreate } from '../../collections.js';
import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';
import { ConversationReader, type Conversation } from './conversation.js';
import { threadOf } from './ids.js';
import { isMessage, readMessage } from './message.js';
import { isProtocolEvent, isWorthReading, namespaceOf, readProtocolEvent } from './protocol.js';

const MODES: readonly unknown[] = [
  'values',
  'updates',
  'messages',
  'custom',
  'tasks',
  'checkpoints',
  'debug',
  'tools',
];
const HOOK_NODE = /\.(?:before|after)_(?:agent|model)$/;
const STEP = /^(?:[^\s|]+:[\w-]+|\d+)$/;

export function isGraphRecord(record: JsonObject): boolean {
  return (
    isProtocolEvent(record) ||
    isStreamPart(record) ||
    isState(record) ||
    isState(record.values) ||
    isMessage(record) ||
    isUpdate(record)
  );
}

export function isGraphList(list: readonly unknown[]): boolean {
  return isMessage(list[0]) || isSnapshot(list) || isStreamTuple(list);
}

function isState(value: unknown): boolean {
  return asArray(asObject(value).messages).some(isMessage);
}

/** Python's `StateSnapshot`, which is a tuple: the state, the next nodes, the config, and more. */
function isSnapshot([state, , config]: readonly unknown[]): boolean {
  return isState(state) && isObject(asObject(config).configurable);
}

/** An item of `stream(version="v2")`. */
function isStreamPart({ type, ns }: JsonObject): boolean {
  return Array.isArray(ns) && MODES.includes(type);
}

/** Its keys are nodes, so a record with any plain value merely quotes messages. */
function isUpdate(record: JsonObject): boolean {
  const nodes = Object.entries(record);
  return (
    nodes.every(([, update]) => typeof update === 'object') &&
    nodes.some(([node, update]) => HOOK_NODE.test(node) || isState(update))
  );
}

function isStreamTuple(list: readonly unknown[]): boolean {
  const [first, second] = list;
  if (list.length === 2 && MODES.includes(first)) return typeof second === 'object';
  const isStep = (step: unknown): boolean => typeof step === 'string' && STEP.test(step);
  if (!Array.isArray(first) || !first.every(isStep)) return false;
  if (list.length === 3) return MODES.includes(second);
  return (
    list.length === 2 && (isObject(second) ? isGraphRecord(second) : isStreamedMessage(second))
  );
}

function isStreamedMessage(item: unknown): boolean {
  const [message, metadata, further] = asArray(item);
  return further === undefined && isObject(metadata) && !isMessage(metadata) && isMessage(message);
}

export class GraphReader {
  readonly #readers: ConversationReader[] = [];
  /** By first message: a `values` stream repeats a growing state, and a joined file holds several. */
  readonly #states = new Map<unknown, ConversationReader>();
  #stream: ConversationReader | undefined;
  #lastSeq = -1;

  read(record: JsonObject, line: number): void {
    if (isProtocolEvent(record)) {
      if (!isWorthReading(record)) return;
      const seq = asNumber(record.seq) ?? this.#lastSeq + 1;
      if (seq < this.#lastSeq) this.#stream = undefined;
      this.#lastSeq = seq;
      readProtocolEvent(this.#streamOf(record, line), record, line);
    } else if (isStreamPart(record)) {
      this.#readItem(record.ns, record.data, line);
    } else if (isState(record)) {
      this.#readState(record, {}, line);
    } else if (isState(record.values)) {
      this.#readState(record.values, asObject(record.config).configurable ?? record, line);
    } else if (this.#stream || isGraphRecord(record)) {
      this.#readItem([], record, line);
    }
  }

  readList(list: readonly unknown[], line: number): void {
    if (isStreamedMessage(list)) this.#readItem([], list, line);
    else if (isMessage(list[0])) this.#readState({ messages: list }, {}, line);
    else if (isSnapshot(list)) this.#readState(list[0], asObject(list[2]).configurable, line);
    else this.#readItem(list[0], list.at(-1), line);
  }

  finish(): Conversation[] {
    return this.#readers.map((reader) => reader.conversation);
  }

  #readState(state: unknown, config: unknown, line: number): void {
    const first = readMessage(asArray(asObject(state).messages)[0]);
    const reader = getOrCreate(this.#states, asString(first?.fields.id), () => this.#begin(line));
    reader.label('thread', threadOf(asObject(config)));
    reader.readState(state, { line, namespace: '' });
  }

  #readItem(namespace: unknown, item: unknown, line: number): void {
    const reader = this.#streamOf(item, line);
    const origin = { line, namespace: namespaceOf(namespace) };
    const [first, metadata] = asArray(item);
    const message = readMessage(first);
    if (message && !isMessage(metadata)) reader.readStreamed(message, asObject(metadata), origin);
    else reader.readState(item, origin);
  }

  #streamOf(item: unknown, line: number): ConversationReader {
    return (this.#stream ??= this.#begin(line, digest(item ?? null)));
  }

  #begin(line: number, opening?: string): ConversationReader {
    const reader = new ConversationReader(line, opening);
    this.#readers.push(reader);
    return reader;
  }
}
