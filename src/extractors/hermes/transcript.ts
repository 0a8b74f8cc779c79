import { asArray, asNumber, asObject, asString, parseJson, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';
import type { Transcript } from './facts.js';

/** It can stand anywhere in a message, since Hermes merges its summary into a neighbour. */
const COMPACTION_MARKER = /\[CONTEXT (?:COMPACTION|SUMMARY\]:)/;
const TURN_LIMIT_PROMPT = "You've reached the maximum number of tool-calling";
const MODEL_SWITCH_NOTE = '[Note: model was just switched';
/** The errors that `delegate_task` gives before it has started any subagent. */
const DELEGATION_REFUSED =
  /^\{"error": "(?:Too many tasks|Delegation (?:depth|spawning)|Task \d+ (?:is missing|must be))/;

export const DELEGATE_TOOL = 'delegate_task';

/** Boils one session's messages down to a `Transcript`, in the order of their ids. */
export class TranscriptReader {
  readonly transcript: Transcript = {
    replies: 0,
    assistantMessages: 0,
    compactions: 0,
    tasksDelegated: 0,
    tools: new Set(),
    endsWithAnswer: false,
    hasCutReply: false,
    reachedTurnLimit: false,
    switchedModel: false,
    lastTime: 0,
  };
  readonly #summaries = new Set<string>();
  readonly #compactedReplies = new Set<string>();
  readonly #tasksByCall = new Map<unknown, number>();

  read(message: JsonObject): void {
    const { transcript } = this;
    const { role } = message;
    if (role === 'session_meta' || role === 'system') return;
    transcript.lastTime = Math.max(transcript.lastTime, (asNumber(message.timestamp) ?? 0) * 1000);
    transcript.endsWithAnswer = false;
    const text = textOf(message.content);
    if (role === 'tool') return this.#readToolResult(message, text);
    if (COMPACTION_MARKER.test(text))
      transcript.compactions = this.#summaries.add(digest(text)).size;
    if (role === 'assistant') this.#readAssistant(message, text);
    else {
      transcript.reachedTurnLimit ||= text.startsWith(TURN_LIMIT_PROMPT);
      transcript.switchedModel ||= text.includes(MODEL_SWITCH_NOTE);
    }
  }

  #readAssistant(message: JsonObject, text: string): void {
    const { transcript } = this;
    const toolCalls = asArray(decoded(message.tool_calls)).map(asObject);
    const finish = asString(message.finish_reason);
    transcript.assistantMessages++;
    transcript.endsWithAnswer = toolCalls.length === 0;
    // A branch copies its parent's messages without their finish reasons.
    if (finish === undefined || this.#isKeptCopy(message, asString(toolCalls[0]?.id) ?? text))
      return;
    transcript.replies++;
    transcript.hasCutReply ||= finish === 'length' || finish === 'content_filter';
    for (const call of toolCalls) this.#readToolCall(call);
  }

  /** Compaction archives all messages, and then inserts again those that it keeps. */
  #isKeptCopy({ compacted }: JsonObject, identity: string): boolean {
    if (!compacted && this.#compactedReplies.size === 0) return false;
    const key = digest(identity);
    const isCopy = this.#compactedReplies.has(key);
    if (compacted) this.#compactedReplies.add(key);
    return isCopy;
  }

  #readToolCall(call: JsonObject): void {
    const { name, arguments: input } = asObject(call.function ?? call);
    this.transcript.tools.add(asString(name) ?? 'unnamed');
    if (name !== DELEGATE_TOOL) return;
    const tasks = tasksIn(asObject(decoded(input)));
    this.transcript.tasksDelegated += tasks;
    this.#tasksByCall.set(call.id, tasks);
  }

  #readToolResult({ tool_call_id: callId }: JsonObject, text: string): void {
    const tasks = this.#tasksByCall.get(callId);
    if (tasks === undefined) return;
    this.#tasksByCall.delete(callId);
    if (DELEGATION_REFUSED.test(text)) this.transcript.tasksDelegated -= tasks;
  }
}

/** Later releases also use the tool to list and steer subagents, which starts none. */
export function tasksIn({ tasks, goal, action }: JsonObject): number {
  return asArray(decoded(tasks)).length || Number(goal !== undefined || action === undefined);
}

/** Hermes keeps some JSON inside strings, and an export unpacks only part of it. */
export function decoded(value: unknown): unknown {
  return typeof value === 'string' ? parseJson(value) : value;
}

function textOf(content: unknown): string {
  if (typeof content === 'string') return content;
  return asArray(content)
    .map((part) => asString(asObject(part).text) ?? '')
    .join('');
}
