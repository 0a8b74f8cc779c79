/** Collects the messages of a graph, which come without the runs that made them. */
import { sameCounts } from '../../accounting/counts.js';
import type { Outcome } from '../../accounting/evidence.js';
import { getOrCreate } from '../../collections.js';
import { asArray, asNumber, asObject, asString, isObject, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';
import { readFrame, readReply, readSetup, type Call } from './call.js';
import { fillIn } from './merge.js';
import { runIdIn, threadOf } from './ids.js';
import { readMessage, type Message } from './message.js';
import { delegationOf } from './tools.js';

/** Where in a file, and where in the graph. */
export interface Origin {
  line: number;
  /** Steps joined by `|`; empty for the top-level graph. */
  namespace: string;
  time?: number;
}

/** One record of a model's reply. What it does not show is undefined, so copies can merge. */
export interface Reply extends Origin {
  id: string;
  call: Call;
  runId?: string;
  /** The ids of its `task` calls. */
  tasks?: string[];
  startsRemoteWork?: true;
  /** It is part of the graph's state, as a side call never is. */
  inState?: true;
  /** The graph step that streamed it. */
  step?: string;
  isSummary?: true;
  /** A v3 stream opened it and did not finish it. */
  open?: boolean;
}

/** A state, a stream or a thread of checkpoints. */
export interface Conversation {
  line: number;
  /** The id of its first message, which every later copy shares. */
  anchor?: string;
  /** Stands for a stream's first record, which may be all that a stale copy has. */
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

export class ConversationReader {
  readonly conversation: Conversation;
  readonly #seen = new Set<string>();
  readonly #streamed = new Map<string, Reply>();
  /** By step: the reply that its last chunk belonged to. */
  readonly #streaming = new Map<string, Reply>();

  constructor(line: number, opening?: string) {
    this.conversation = { line, opening, labels: {}, replies: [], summaries: new Map() };
  }

  /** Finds the messages anywhere in a state, an update or a checkpoint. */
  readState(state: unknown, origin: Origin): void {
    const repeats = new Map<string, number>();
    const pending = [state];
    for (const value of pending) {
      const message = readMessage(value);
      if (message) this.#readStored(message, origin, repeats);
      else if (Array.isArray(value)) for (const item of value) pending.push(item);
      else if (isObject(value) && !ArrayBuffer.isView(value)) {
        for (const key in value) {
          if (SUMMARY_EVENTS.includes(key)) this.#readSummaryEvent(value[key], origin);
          // The agent's files are not its messages, whatever they hold.
          else if (key !== 'files') pending.push(value[key]);
        }
      }
    }
  }

  /** Takes an item of the `messages` stream mode: a chunk, or a reply that came whole. */
  readStreamed(message: Message, metadata: JsonObject, origin: Origin): void {
    if (!message.fromModel || !isModelOutput(message)) return;
    const { fields, isChunk } = message;
    const id = this.#idOfChunk(asString(fields.id), metadata);
    const reply = this.streamedReply(id, metadata, origin);
    this.#streaming.set(reply.step ?? '', reply);
    noteToolCalls(reply, asArray(fields.tool_calls));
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

  /** The reply that a stream is building under this id. */
  streamedReply(id: string, metadata: JsonObject, origin: Origin): Reply {
    return getOrCreate(this.#streamed, id, () => {
      const step = asString(metadata.langgraph_checkpoint_ns) ?? origin.namespace;
      const { line, time } = origin;
      const isSummary = metadata.lc_source === 'summarization' || undefined;
      const reply = { id, line, time, namespace: step, step, isSummary, call: readSetup(metadata) };
      this.label('thread', threadOf(metadata));
      this.conversation.replies.push(reply);
      return reply;
    });
  }

  label(name: string, value: string | undefined): void {
    if (value !== undefined) this.conversation.labels[name] ??= value;
  }

  /** Some integrations put the provider's id on the first chunk, and their own on the rest. */
  #idOfChunk(id: string | undefined, metadata: JsonObject): string {
    const step = asString(metadata.langgraph_checkpoint_ns) ?? '';
    const current = this.#streaming.get(step)?.id;
    if (id === undefined) return current ?? digest(metadata);
    const continues =
      step && current && runIdIn(id) && !runIdIn(current) && !this.#streamed.has(id);
    return continues ? current : id;
  }

  #readStored(message: Message, origin: Origin, repeats: Map<string, number>): void {
    const { fields } = message;
    this.conversation.anchor ??= asString(fields.id);
    if (asObject(fields.additional_kwargs).lc_source === 'summarization') {
      this.#noteSummary(idOf(fields, repeats), origin);
    }
    if (!message.fromModel || !isModelOutput(message)) return;
    const id = idOf(fields, repeats);
    const { input_tokens, output_tokens, total_cost } = asObject(fields.usage_metadata);
    const version = [id, ...[input_tokens, output_tokens, total_cost].map(asNumber)].join();
    if (this.#seen.has(version)) return;
    this.#seen.add(version);
    const reply: Reply = { id, inState: true, call: readReply(message), ...origin };
    noteToolCalls(reply, asArray(fields.tool_calls));
    this.conversation.replies.push(reply);
  }

  #readSummaryEvent(event: unknown, origin: Origin): void {
    if (event == null) return;
    const { cutoff_index, cutoffIndex } = asObject(event);
    this.#noteSummary(`${subagentOf(origin)} ${asNumber(cutoff_index ?? cutoffIndex)}`, origin);
  }

  #noteSummary(key: string, { line }: Origin): void {
    getOrCreate(this.conversation.summaries, key, () => line);
  }
}

/** The namespace of the tool call that this lies under; empty for the main agent. */
export function subagentOf({ namespace }: Origin): string {
  return /^(?:.*\|)?tools:[^|]*(?:\|\d+(?=\||$))?/s.exec(namespace)?.[0] ?? '';
}

export function noteToolCalls(reply: Reply, toolCalls: readonly unknown[]): void {
  for (const [index, { name, id }] of toolCalls.map(asObject).entries()) {
    const delegation = delegationOf(name);
    if (delegation === 'remote') reply.startsRemoteWork = true;
    if (delegation === 'task') (reply.tasks ??= []).push(asString(id) ?? String(index));
  }
}

/** Users and middleware also write messages in the model's voice. Those have no metadata. */
function isModelOutput({ fields, isChunk }: Message): boolean {
  const hasMetadata = Object.keys(asObject(fields.response_metadata)).length > 0;
  const hasRunId = runIdIn(asString(fields.id) ?? '') !== undefined;
  const hasToolCalls = asArray(fields.tool_calls).length > 0;
  return isChunk || fields.usage_metadata != null || hasMetadata || hasRunId || hasToolCalls;
}

/** Without an id, equal messages in one list are still different messages. */
function idOf(fields: JsonObject, repeats: Map<string, number>): string {
  const id = asString(fields.id);
  if (id) return id;
  const content = digest([fields.content, asObject(fields.usage_metadata).input_tokens]);
  repeats.set(content, (repeats.get(content) ?? 0) + 1);
  return `${content}-${repeats.get(content)}`;
}
