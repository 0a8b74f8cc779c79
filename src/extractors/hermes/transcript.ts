/** Boils a session's messages down to what its sums are checked against. */
import {
  containing,
  either,
  fields,
  flag,
  kind,
  number,
  prefix,
  text,
  whole,
  word,
  type Read,
} from '../../input/fields.js';
import { parseJson } from '../../json.js';
import { digest } from '../runs.js';

export const DELEGATE_TOOL = 'delegate_task';

const toolCall = {
  id: text,
  name: word,
  arguments: whole,
  function: { name: word, arguments: whole },
};
const toolCalls = fields([toolCall]);
const delegation = fields({ tasks: whole, goal: kind, action: kind });

export const message = fields({
  role: word,
  timestamp: number,
  content: either({ text, start: prefix(64), marked: containing('[CONTEXT '), parts: [{ text }] }),
  /** What was sent to the model, where Hermes added a note to what the user wrote. */
  api_content: prefix(64),
  finish_reason: word,
  // The database keeps these as JSON in a string, and an export unpacks them.
  tool_calls: either({ json: text, list: toolCalls }),
  tool_call_id: text,
  compacted: either({ flag, number }),
});

type Message = Read<typeof message>;

export class Transcript {
  /** Assistant messages that came from a provider, without the copies that Hermes makes. */
  replies = 0;
  /** Those that the output limit or a filter stopped. */
  cutReplies = 0;
  assistantMessages = 0;
  compactions = 0;
  tasksDelegated = 0;
  /** The names of the tools that were called, in order and with repeats. */
  tools: string[] = [];
  endsWithAnswer = false;
  reachedTurnLimit = false;
  switchedModel = false;
  /** In milliseconds, or 0 if no message has a time. */
  lastTime = 0;
}

/** It can stand anywhere in a message, since Hermes merges its summary into a neighbour. */
const COMPACTION_MARKER = /\[CONTEXT (?:COMPACTION|SUMMARY\]:)/;
const TURN_LIMIT_PROMPT = "You've reached the maximum number of tool-calling";
const MODEL_SWITCH_NOTE = '[Note: model was just switched';
/** The errors that `delegate_task` gives before it has started any subagent. */
const DELEGATION_REFUSED =
  /^\{"error": "(?:Too many tasks|Delegation (?:depth|spawning)|Task \d+ (?:is missing|must be))/;

/** Takes one session's messages, in the order of their ids. */
export class TranscriptReader {
  readonly transcript = new Transcript();
  readonly #summaries = new Set<string>();
  readonly #compactedReplies = new Set<string>();
  readonly #tasksByCall = new Map<string | undefined, number>();

  read(next: Message): void {
    const { transcript } = this;
    const { role, content } = next;
    if (role === 'session_meta' || role === 'system') return;
    transcript.lastTime = Math.max(transcript.lastTime, (next.timestamp ?? 0) * 1000);
    transcript.endsWithAnswer = false;
    if (role === 'tool') return this.#readToolResult(next);
    const inParts = content.parts.map((part) => part.text ?? '').join('');
    const marked = content.marked ?? inParts;
    if (COMPACTION_MARKER.test(marked)) {
      transcript.compactions = this.#summaries.add(digest(marked)).size;
    }
    if (role === 'assistant') return this.#readReply(next, inParts);
    const start = content.start ?? inParts;
    transcript.reachedTurnLimit ||= start.startsWith(TURN_LIMIT_PROMPT);
    transcript.switchedModel ||= (next.api_content ?? start).startsWith(MODEL_SWITCH_NOTE);
  }

  #readReply(reply: Message, inParts: string): void {
    const { transcript } = this;
    const { json, list } = reply.tool_calls;
    const calls = json === undefined ? list : toolCalls.from(parseJson(json));
    const finish = reply.finish_reason;
    transcript.assistantMessages++;
    transcript.endsWithAnswer = calls.length === 0;
    // A branch copies its parent's messages without their finish reasons.
    if (finish === undefined) return;

    // Compaction archives all messages, and then inserts again those that it keeps.
    const isArchived = Boolean(reply.compacted.flag ?? reply.compacted.number);
    if (isArchived || this.#compactedReplies.size > 0) {
      const key = digest(calls[0]?.id ?? reply.content.text ?? inParts);
      if (this.#compactedReplies.has(key)) return;
      if (isArchived) this.#compactedReplies.add(key);
    }
    transcript.replies++;
    if (finish === 'length' || finish === 'content_filter') transcript.cutReplies++;
    for (const call of calls) {
      const name = call.function.name ?? call.name ?? 'unnamed';
      transcript.tools.push(name);
      if (name !== DELEGATE_TOOL) continue;
      const tasks = tasksIn(call.function.arguments ?? call.arguments);
      transcript.tasksDelegated += tasks;
      this.#tasksByCall.set(call.id, tasks);
    }
  }

  #readToolResult(result: Message): void {
    if (this.#tasksByCall.size === 0) return;
    const tasks = this.#tasksByCall.get(result.tool_call_id) ?? 0;
    this.#tasksByCall.delete(result.tool_call_id);
    if (DELEGATION_REFUSED.test(result.content.start ?? ''))
      this.transcript.tasksDelegated -= tasks;
  }
}

/** How many subagents a `delegate_task` call starts. Listing or steering them starts none. */
export function tasksIn(input: unknown): number {
  const { tasks, goal, action } = delegation.from(unpacked(input));
  const list = unpacked(tasks);
  return (Array.isArray(list) && list.length) || Number(goal !== 'absent' || action === 'absent');
}

/** The database keeps JSON in strings, and an export has it parsed. */
export function unpacked(value: unknown): unknown {
  return typeof value === 'string' ? parseJson(value) : value;
}
