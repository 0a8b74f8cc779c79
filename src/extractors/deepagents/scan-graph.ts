/**
 * Reads what a graph returns or streams: states, stream items and v3 events. These hold messages
 * without the runs that made them, so they cannot prove a total.
 */
import { sameCounts } from '../../accounting/counts.js';
import type { Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { getOrCreate, repeatCounter } from '../../collections.js';
import { isObjectAt, kindOf, reread, wholeOf } from '../../input/fields.js';
import { asObject } from '../../json.js';
import { messageBody, responseMetadata, type MessageBody } from '../../providers/langchain.js';
import { digest } from '../runs.js';
import {
  fillIn,
  readFrame,
  readReply,
  readSetup,
  runIdIn,
  subagentOf,
  type Call,
} from './calls.js';
import {
  config,
  isBareItem,
  isMessage,
  items,
  kinds,
  listFormOf,
  members,
  messageIn,
  metadata,
  state,
  stepsIn,
  summaryEvent,
  threadOf,
  v3Message,
  value,
  type Form,
  type Line,
  type Message,
  type Metadata,
  type Value,
} from './records.js';

/** Where in a file, and where in the graph. */
interface Origin {
  line: number;
  /** Steps joined by `|`; empty for the top-level graph. */
  namespace: string;
  time?: number;
}

/** One record of a model's reply. What it does not show is undefined, so copies can merge. */
export interface Reply extends Origin, Place {
  id: string;
  call: Call;
  runId?: string;
  toolCalls: { id: string; name: string }[];
  /** It is part of the graph's state, as a side call never is. */
  inState?: true;
  /** A v3 stream opened it and did not finish it. */
  open?: boolean;
}

/** A state, a stream or a thread of checkpoints. */
export interface Conversation extends Place {
  /** The id of its first message, which every later copy shares. */
  anchor?: string;
  /** A digest of a stream's first record, which may be all that a stale copy has. */
  opening?: string;
  /** From a v3 stream that reports on its root. */
  status?: Outcome | 'running';
  startedAt?: number;
  labels: Record<string, string>;
  replies: Reply[];
  /** The line that shows each summarization. */
  summaries: Map<string, number>;
  unreadableLine?: number;
  estimatedUsd?: number;
}

const SUMMARY_EVENTS = ['_summarization_event', '_summarizationEvent'];
/** Each level of a state is scanned anew, so whatever lies deeper than this is parsed at once. */
const SCANNED_LEVELS = 8;

const STATUSES = new Map<unknown, Conversation['status']>([
  ['running', 'running'],
  ['completed', 'succeeded'],
  ['interrupted', 'unknown'],
  ['failed', 'failed'],
]);
/** The other v3 events repeat these, or carry text. */
const V3_METHODS: readonly unknown[] = ['messages', 'lifecycle', 'values', 'updates'];
const V3_SKIPPED: readonly unknown[] = ['content-block-start', 'content-block-delta', 'usage'];

const NO_METADATA = metadata.from({});
const EMPTY_BODY = messageBody.from({});

/** Sorts the graph records of one file into conversations. */
export class GraphReader {
  readonly conversations: Conversation[] = [];
  /** By first message: a `values` stream repeats a growing state, and a joined file holds several. */
  readonly #states = new Map<string | undefined, ConversationReader>();
  #stream: ConversationReader | undefined;
  #lastSeq = -1;

  constructor(readonly file: string) {}

  read(form: Form | undefined, record: Line, line: number): void {
    if (form === 'v3') this.#readV3(record, line);
    else if (form === 'part') this.#readItem(record.ns.steps, record.data.value, line);
    else if (form === 'state') this.#readState(reread(record, value), record.messages, line);
    else if (form === 'thread') {
      const { values } = record;
      const { configurable } = record.config;
      const thread = threadOf(isObjectAt(configurable) ? configurable : record);
      this.#readState(reread(values, value), values.messages, line, thread);
    } else if (this.#stream || isBareItem(record)) this.#readItem([], reread(record, value), line);
  }

  readList(list: readonly Value[], line: number): void {
    const form = listFormOf(list);
    const [first, , third = first] = list as [Value, ...Value[]];
    const origin = { line, namespace: '' };
    if (form === 'streamed') {
      this.#streamFrom(line, () => list.map(wholeOf)).readStreamed(list, origin);
    } else if (form === 'messages') {
      this.#stateOf(list, line).readState(list, origin);
    } else if (form === 'snapshot') {
      const thread = threadOf(reread(third, config).configurable);
      this.#readState(first, reread(first, state).messages, line, thread);
    } else this.#readItem(stepsIn(first), list.at(-1) ?? first, line);
  }

  #readState(saved: Value, messages: readonly Value[], line: number, thread?: string): void {
    const reader = this.#stateOf(messages, line);
    reader.label('thread', thread);
    reader.readState([saved], { line, namespace: '' });
  }

  #readItem(steps: readonly (string | undefined)[], item: Value, line: number): void {
    const reader = this.#streamFrom(line, () => wholeOf(item));
    const origin = { line, namespace: steps.join('|') };
    const list = kindOf(item) === 'list' ? reread(item, items) : undefined;
    const streamed = list && !isMessage(list[1]) ? messageIn(list[0]) : undefined;
    if (list && streamed) reader.readStreamed(list, origin, streamed);
    else reader.readState(list ?? [item], origin);
  }

  #readV3(record: Line, line: number): void {
    const { method, params } = record;
    if (!V3_METHODS.includes(method)) return;
    const { value: data, members: stated } = params.data;
    // JavaScript sends a message's event alone. Python pairs it with the run's metadata.
    const pair = method === 'messages' && kindOf(data) === 'list' ? reread(data, items) : undefined;
    const event = pair?.[0] ? reread(pair[0], v3Message).event : stated.event;
    if (method === 'messages' && V3_SKIPPED.includes(event)) return;

    const seq = record.seq ?? this.#lastSeq + 1;
    if (seq < this.#lastSeq) this.#stream = undefined;
    this.#lastSeq = seq;
    const reader = this.#streamFrom(line, () => wholeOf(record));
    const { conversation } = reader;
    const origin = { line, namespace: params.namespace.steps.join('|'), time: params.timestamp };
    conversation.startedAt ??= origin.time;
    if (method === 'messages') reader.readStreamed(pair ?? [data], origin);
    else if (method !== 'lifecycle') reader.readState([data], origin);
    // Python reports only on subgraphs, and names them inside the data.
    else if (!origin.namespace && stated.namespace.length === 0) {
      conversation.status = STATUSES.get(event) ?? conversation.status;
    }
  }

  #stateOf(messages: readonly Value[], line: number): ConversationReader {
    return getOrCreate(this.#states, messageIn(messages[0])?.body.id, () => this.#begin(line));
  }

  #streamFrom(line: number, firstItem: () => unknown): ConversationReader {
    return (this.#stream ??= this.#begin(line, digest(firstItem() ?? null)));
  }

  #begin(line: number, opening?: string): ConversationReader {
    const reader = new ConversationReader({ file: this.file, line }, opening);
    this.conversations.push(reader.conversation);
    return reader;
  }
}

/** Collects the replies of one conversation. */
export class ConversationReader {
  readonly conversation: Conversation;
  readonly #seen = new Set<string>();
  readonly #streamed = new Map<string, Reply>();
  /** By step: the id of the reply that its last chunk belonged to. */
  readonly #streaming = new Map<string, string>();

  constructor({ file, line }: Place, opening?: string) {
    this.conversation = { file, line, opening, labels: {}, replies: [], summaries: new Map() };
  }

  label(name: string, stated: string | undefined): void {
    if (stated !== undefined) this.conversation.labels[name] ??= stated;
  }

  /** Finds the messages anywhere in a state, an update or a checkpoint, level by level. */
  readState(top: readonly Value[], origin: Origin): void {
    const timesSeen = repeatCounter();
    for (let level = top, depth = 1; level.length > 0; depth++) {
      const below: Value[] = [];
      for (const it of level) {
        const message = messageIn(it);
        if (message) this.#readStored(message, origin, timesSeen);
        else if (mayListMessages(it)) for (const item of reread(it, items)) below.push(item);
        else if (isObjectAt(it)) {
          for (const [key, member] of reread(it, members)) {
            if (SUMMARY_EVENTS.includes(key)) this.#readSummaryEvent(member, origin);
            // The agent's files are not its messages, whatever they hold.
            else if (key !== 'files') below.push(member);
          }
        }
      }
      level = depth === SCANNED_LEVELS ? below.map((it) => value.from(wholeOf(it))) : below;
    }
  }

  /** Takes `[payload, metadata]`. The payload is a chunk, a reply that came whole, or a v3 event. */
  readStreamed(
    [payload, context]: readonly Value[],
    origin: Origin,
    message = messageIn(payload),
  ): void {
    const about = context && isObjectAt(context) ? reread(context, metadata) : NO_METADATA;
    if (!message) return payload && this.#readV3Message(payload, about, origin);
    if (!isModelOutput(message)) return;
    const { body, isChunk } = message;
    const reply = this.#streamedReply(this.#idOfChunk(body.id, about), about, origin);
    this.#streaming.set(reply.namespace, reply.id);
    noteToolCalls(reply, body.tool_calls);
    const call = readReply(message);
    if (isChunk) [call.counts, call.ownParts, call.streamed] = [undefined, undefined, true];
    fillIn(reply.call, [call]);
    const frame = isChunk ? readFrame(message) : undefined;
    // An equal frame comes from a stream that the file holds twice.
    if (frame && !reply.call.frames?.some((it) => sameCounts(it, frame))) {
      (reply.call.frames ??= []).push(frame);
      reply.line = origin.line;
    }
  }

  #readV3Message(payload: Value, about: Metadata, origin: Origin): void {
    const event = reread(payload, v3Message);
    const runId = event.run_id ?? about.run_id;
    if (runId === undefined || (event.role ?? 'ai') !== 'ai') return;
    const reply = this.#streamedReply(runId, about, origin);
    reply.runId = runId;
    if (event.event === 'content-block-finish') return noteToolCalls(reply, [event.content]);
    const isFinish = event.event === 'message-finish';
    const places = [event.payload, event.metadata, event.responseMetadata].map(asObject);
    const body = {
      ...EMPTY_BODY,
      id: event.id,
      // Earlier events carry snapshots of the same usage.
      usage_metadata: isFinish ? event.usage : EMPTY_BODY.usage_metadata,
      response_metadata: responseMetadata.from(
        Object.assign({ model_provider: event.provider }, ...places),
      ),
    };
    const stated = readReply({ body, fromModel: true, isChunk: false, isJavaScript: false });
    reply.call = fillIn(stated, [reply.call]);
    reply.open = !isFinish && reply.open !== false;
    if (isFinish) reply.line = origin.line;
  }

  /** The reply that a stream is building under this id. */
  #streamedReply(id: string, about: Metadata, origin: Origin): Reply {
    return getOrCreate(this.#streamed, id, () => {
      const call = readSetup(about);
      call.step ??= origin.namespace;
      this.label('thread', threadOf(about));
      return this.#addReply(id, call, origin, call.step);
    });
  }

  #addReply(id: string, call: Call, { line, time }: Origin, namespace: string): Reply {
    const { file, replies } = this.conversation;
    const reply = { id, file, line, time, namespace, call, toolCalls: [] };
    replies.push(reply);
    return reply;
  }

  /** Some integrations put the provider's id on the first chunk, and their own on the rest. */
  #idOfChunk(id: string | undefined, about: Metadata): string {
    if (id !== undefined && this.#streamed.has(id)) return id;
    const step = about.langgraph_checkpoint_ns ?? '';
    const current = this.#streaming.get(step);
    if (id === undefined) return current ?? digest(wholeOf(about));
    return step && current && runIdIn(id) && !runIdIn(current) ? current : id;
  }

  #readStored(message: Message, origin: Origin, timesSeen: (key: string) => number): void {
    const { body } = message;
    this.conversation.anchor ??= body.id;
    if (body.additional_kwargs.lc_source === 'summarization') {
      getOrCreate(this.conversation.summaries, idOf(body, timesSeen), () => origin.line);
    }
    if (!isModelOutput(message)) return;
    const id = idOf(body, timesSeen);
    const usage = body.usage_metadata;
    const version = `${id} ${usage.input_tokens} ${usage.output_tokens} ${usage.total_cost}`;
    if (this.#seen.has(version)) return;
    this.#seen.add(version);
    const reply = this.#addReply(id, readReply(message), origin, origin.namespace);
    reply.inState = true;
    noteToolCalls(reply, body.tool_calls);
  }

  #readSummaryEvent(event: Value, { namespace, line }: Origin): void {
    if (kindOf(event) === 'null' || kindOf(event) === 'absent') return;
    const { cutoff_index, cutoffIndex } = reread(event, summaryEvent);
    const key = `${subagentOf(namespace)} ${cutoff_index ?? cutoffIndex}`;
    getOrCreate(this.conversation.summaries, key, () => line);
  }
}

/** A state can hold long lists of numbers, such as embeddings. Those are not looked into. */
function mayListMessages(it: Value): boolean {
  return kindOf(it) === 'list' && reread(it, kinds).some((found) => found !== 'number');
}

function noteToolCalls(reply: Reply, toolCalls: MessageBody['tool_calls']): void {
  for (const [index, { name, id = `${index} ${name}` }] of toolCalls.entries()) {
    if (name) reply.toolCalls.push({ id, name });
  }
}

/** Users and middleware also write messages in the model's voice. Those have no metadata. */
function isModelOutput({ body, fromModel, isChunk }: Message): boolean {
  if (!fromModel) return false;
  const hasUsage = !['absent', 'null'].includes(kindOf(body.usage_metadata));
  if (isChunk || hasUsage || runIdIn(body.id ?? '') || body.tool_calls.length > 0) return true;
  return Object.keys(asObject(wholeOf(body.response_metadata))).length > 0;
}

/** Without an id, equal messages in one list are still different messages. */
function idOf(body: MessageBody, timesSeen: (key: string) => number): string {
  if (body.id) return body.id;
  const content = digest([asObject(wholeOf(body)).content, body.usage_metadata.input_tokens]);
  return `${content}-${timesSeen(content)}`;
}
