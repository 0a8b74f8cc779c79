/**
 * One log. Its `$patch`, `$rewindTo` and `$set.messages` lines edit the conversation, and are never
 * replayed here: what they remove was billed, and the copies that they make have no tokens.
 */
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { either, isObjectAt, prefix } from '../../input/fields.js';
import { geminiGaps, type GeminiGap } from './gaps.js';
import {
  contradicts,
  countsOf,
  isHeader,
  messages,
  newGeminiPart,
  WEB_TOOLS,
  type GeminiPart,
  type Line,
  type Message,
} from './records.js';

const LOST_REPLY =
  /^(?:Request cancelled|System: Potential loop detected|\[The previous response was interrupted)/;
const SNAPSHOT = /^\s*<state_snapshot>/;
const opening = either({ parts: [{ text: prefix(2000) }] });
/** The tool calls of one reply are recorded together. Further apart, they are of two replies. */
const SAME_REPLY_MS = 50;

type Moment = { line: number; time: number | undefined };

/** A reply is written again, whole, each time one of its tool calls moves on. */
interface Reply extends Moment {
  entry: Entry | undefined;
  model: string | undefined;
  tools: { name?: string; status?: string; time?: number; agentId?: string; agent?: string }[];
}

export class LogReader {
  readonly #part: GeminiPart;
  readonly #replies = new Map<string, Reply>();
  #lastReply: Reply | undefined;
  /** The latest prompt or tool result, until a reply follows. */
  #waiting: Moment | undefined;
  #isAfterNotice = false;
  #isImport = false;

  constructor(first: Line, place: Place) {
    const id = isHeader(first) ? first.sessionId : undefined;
    const part = (this.#part = newGeminiPart('log', id ?? '', place));
    part.startedAt = first.startTime ?? first.timestamp;
    part.isSubagent = first.kind === 'subagent';
    part.canProve = first.messages.kind === 'absent';
    // An old version names this folder by a hash, which says nothing.
    part.project = /(?:^|[\\/])tmp[\\/](?![\da-f]{64})([^\\/]+)[\\/]chats[\\/]/.exec(
      place.file,
    )?.[1];
    if (!id || !first.projectHash) part.gaps.push(geminiGaps.at('header_missing', place));
  }

  read(record: Line, line: number): void {
    this.#part.records++;
    if (record.type !== undefined) return this.#readMessage(record, line);
    const { sessionId: isResume, messages: copies } = record.$set;
    if (isResume || record.$rewindTo) this.#endTurn();
    if (isResume) this.#part.isResumed = true;
    if (copies.some(({ content }) => SNAPSHOT.test(textOf(content)))) {
      this.#noteCompression({ line, time: this.#lastReply?.time });
    }
    if (record.messages.kind !== 'list') return;
    for (const it of record.messages.read(messages)) this.#readMessage(it, line);
  }

  finish(): GeminiPart {
    const part = this.#part;
    const awaitsTool = this.#lastReply?.tools.some(
      ({ name, status }) => name !== 'complete_task' && status !== 'cancelled',
    );
    if (awaitsTool) this.#waiting ??= this.#lastReply;
    this.#endTurn();
    // `--session-file` copies another session's messages, with their tokens and times.
    const isOwn = (time = Infinity): boolean => !this.#isImport || time >= (part.startedAt ?? 0);
    for (const [id, reply] of this.#replies) if (isOwn(reply.time)) this.#addReply(id, reply);
    part.gaps = part.gaps.filter((gap) => isOwn(gap.interval?.from));
    part.unlogged = part.unlogged.filter((gap) => isOwn(gap.interval?.from));
    part.sessionId ||= `gemini-log-${part.ids[0] ?? part.marks[0] ?? part.startedAt}`;
    return part;
  }

  #readMessage(message: Message, line: number): void {
    const { type, id = `line-${line}`, timestamp: time } = message;
    const part = this.#part;
    if (type === 'gemini' || (type !== 'user' && isObjectAt(message.tokens))) {
      this.#waiting = undefined;
      if (isObjectAt(message.tokens) || message.model) return this.#readReply(id, message, line);
      this.#lastReply = undefined;
    }
    const text = textOf(message.content);
    // A reply's id can come back on a copy that has no tokens, which must not pass for the reply.
    part.marks.push(`message-${id}`);
    this.#isImport ||= id.startsWith('import-');
    if (text.startsWith('<session_context>')) {
      const context = message.content.all.read(opening).parts[0]?.text ?? '';
      part.project = /Workspace Directories:\*\*\n\s*- (.+)\n/.exec(context)?.[1] ?? part.project;
    } else if (type === 'user') {
      this.#waiting = { line, time };
      if (text) part.prompts++;
    }
    if (SNAPSHOT.test(text)) this.#noteCompression({ line, time });
    // One abandoned reply can leave two notices.
    if ((type === 'error' || LOST_REPLY.test(text)) && !this.#isAfterNotice) {
      part.gaps.push(this.#gap('reply_lost', { line, time }));
      this.#isAfterNotice = true;
    }
  }

  #readReply(id: string, message: Message, line: number): void {
    const { tokens, model, timestamp: time } = message;
    let reply = this.#replies.get(id);
    if (!reply) {
      reply = this.#lastReply = { line, time, model, entry: undefined, tools: [] };
      this.#replies.set(id, reply);
      this.#isAfterNotice = false;
    }
    reply.tools = message.toolCalls.map(({ name, status, timestamp, agentId, args }) => ({
      name,
      status,
      time: timestamp,
      agentId,
      agent: args.agent_name ?? name,
    }));
    const { input } = tokens;
    if (!isObjectAt(tokens) || input === 0) return;
    const counts = countsOf(input, tokens.tool, tokens.cached, tokens.output, tokens.thoughts);
    if (contradicts(tokens.total, counts)) this.#part.gaps.push(this.#gap('wrong_total', reply));
    reply.entry = {
      kind: 'call',
      file: this.#part.file,
      line: reply.line,
      counts,
      model,
      time,
      thread: this.#thread,
      purpose: 'conversation',
      tools: undefined,
    };
  }

  #addReply(id: string, reply: Reply): void {
    const { entry, tools } = reply;
    const part = this.#part;
    if (entry) {
      if (tools.length > 0) entry.tools = tools.map(({ name }) => name ?? 'unknown');
      part.entries.push(entry);
      part.ids.push(id);
    } else part.gaps.push(this.#gap('no_usage', reply));
    let before = NaN;
    for (const { name, status, time = NaN, agentId, agent } of tools) {
      if (Math.abs(time - before) > SAME_REPLY_MS)
        part.unlogged.push(this.#gap('merged_reply', reply));
      before = time;
      if (agentId) {
        part.related.push(agentId);
        part.agents[agentId] = agent;
      } else if (status === 'success' && WEB_TOOLS.includes(name)) {
        part.usesWeb = true;
        part.unlogged.push({
          ...this.#gap('side_call', reply),
          purpose: 'other',
          hides: 'request',
        });
      } else if (status === 'success' && name === 'codebase_investigator') {
        // Old versions left no log of this subagent.
        part.unlogged.push({
          ...this.#gap('log_missing', reply),
          thread: undefined,
          subagent: name,
        });
      }
    }
  }

  /** A compression takes two calls: one writes the summary, and one checks it. */
  #noteCompression(at: Moment): void {
    const gap = this.#gap('side_call', at);
    this.#part.unlogged.push({ ...gap, purpose: 'compaction', clues: { count: 2 } });
  }

  #endTurn(): void {
    if (this.#waiting) this.#part.gaps.push(this.#gap('unanswered', this.#waiting));
    this.#waiting = undefined;
  }

  #gap(name: GeminiGap, { line, time }: Moment): Gap {
    const scope = { thread: this.#thread, interval: instant(time) };
    return geminiGaps.at(name, { file: this.#part.file, line }, scope);
  }

  get #thread(): string {
    return this.#part.isSubagent ? this.#part.sessionId : MAIN_THREAD;
  }
}

function textOf(content: Message['content']): string {
  return content.text ?? content.parts[0]?.text ?? '';
}
