/**
 * One log. Its `$patch`, `$rewindTo` and `$set.messages` lines edit the conversation, and are never
 * replayed here: what they remove was billed, and the copies that they make have no tokens.
 */
import type { Count, Counts } from '../../accounting/counts.js';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import { either, isObjectAt, prefix } from '../../input/fields.js';
import { contradicts, type Moment } from '../parts.js';
import { countsOf, GeminiReader, isHeader, messages, WEB_TOOLS } from './records.js';
import type { Line, Message } from './records.js';

const LOST_REPLY =
  /^(?:Request cancelled|System: Potential loop detected|\[The previous response was interrupted)/;
const SNAPSHOT = /^\s*<state_snapshot>/;
/** An old version names this folder by a hash, which says nothing. */
const PROJECT_FOLDER = /(?:^|[\\/])tmp[\\/](?![\da-f]{64})([^\\/]+)[\\/]chats[\\/]/;
const opening = either({ parts: [{ text: prefix(2000) }] });
/** The tool calls of one reply are recorded together. Further apart, they are of two replies. */
const SAME_REPLY_MS = 50;

/** A reply is written again, whole, each time one of its tool calls moves on. */
interface Reply extends Moment {
  usage?: { counts: Counts; total: Count; model?: string; time?: number };
  tools: { name?: string; status?: string; time?: number; agentId?: string; agent?: string }[];
}

export class LogReader extends GeminiReader {
  readonly #replies = new Map<string, Reply>();
  #lastReply: Reply | undefined;
  /** The latest prompt or tool result, until a reply follows. */
  #waiting: Moment | undefined;
  #isAfterNotice = false;
  #isImport = false;

  override endsBefore = isHeader;

  override start(first: Line): void {
    const id = isHeader(first) ? first.sessionId : undefined;
    const part = this.begin('log', id ?? '', first.startTime ?? first.timestamp);
    part.isSubagent = first.kind === 'subagent';
    part.canProve = first.messages.kind === 'absent';
    part.project = PROJECT_FOLDER.exec(this.file)?.[1];
    if (!id || !first.projectHash) this.lose('header_missing');
    this.thread = part.isSubagent ? id : MAIN_THREAD;
  }

  override read(record: Line): void {
    if (record.type !== undefined) return this.#readMessage(record);
    const { sessionId: isResume, messages: copies } = record.$set;
    if (isResume || record.$rewindTo) this.#endTurn();
    if (isResume) this.part.isResumed = true;
    this.time = this.#lastReply?.time;
    if (copies.some(({ content }) => SNAPSHOT.test(textOf(content)))) this.#noteCompression();
    if (record.messages.kind !== 'list') return;
    for (const message of record.messages.read(messages)) this.#readMessage(message);
  }

  override finish(): void {
    const { part } = this;
    const awaitsTool = this.#lastReply?.tools.some(
      ({ name, status }) => name !== 'complete_task' && status !== 'cancelled',
    );
    if (awaitsTool) this.#waiting ??= this.#lastReply;
    this.#endTurn();
    // `--session-file` copies another session's messages, with their tokens and times.
    const isOwn = (time = Infinity): boolean => !this.#isImport || time >= (part.startedAt ?? 0);
    for (const [id, reply] of this.#replies) if (isOwn(reply.time)) this.#addReply(id, reply);
    part.gaps = part.gaps.filter((gap) => isOwn(gap.interval?.from));
    part.gapsIfAlone &&= part.gapsIfAlone.filter((gap) => isOwn(gap.interval?.from));
    part.sessionId ||= `gemini-log-${part.entries[0]?.key ?? part.marks[0] ?? part.startedAt}`;
  }

  #readMessage(message: Message): void {
    const { type, id = `line-${this.line}` } = message;
    const { part } = this;
    this.time = message.timestamp;
    if (type === 'gemini' || (type !== 'user' && isObjectAt(message.tokens))) {
      this.#waiting = undefined;
      if (isObjectAt(message.tokens) || message.model) return this.#readReply(id, message);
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
      this.#waiting = this.now();
      if (text) part.prompts = (part.prompts ?? 0) + 1;
    }
    if (SNAPSHOT.test(text)) this.#noteCompression();
    // One abandoned reply can leave two notices.
    if ((type === 'error' || LOST_REPLY.test(text)) && !this.#isAfterNotice) {
      this.lose('reply_lost');
      this.#isAfterNotice = true;
    }
  }

  #readReply(id: string, { tokens, model, toolCalls }: Message): void {
    const { file, line, time } = this;
    let reply = this.#replies.get(id);
    if (!reply) {
      reply = this.#lastReply = { file, line, time, usage: undefined, tools: [] };
      this.#replies.set(id, reply);
      this.#isAfterNotice = false;
    }
    reply.tools = toolCalls.map(({ name, status, timestamp, agentId, args }) => {
      return { name, status, time: timestamp, agentId, agent: args.agent_name ?? name };
    });
    const { input, tool, cached, output, thoughts, total } = tokens;
    if (!isObjectAt(tokens) || input === 0) return;
    reply.usage = { counts: countsOf(input, tool, cached, output, thoughts), total, model, time };
  }

  #addReply(key: string, reply: Reply): void {
    const { part } = this;
    if (reply.usage) {
      const { counts, total, model, time } = reply.usage;
      const names = reply.tools.map(({ name = 'unknown' }) => name);
      this.add(counts, { key, model, time, tools: names.length > 0 ? names : undefined }, reply);
      if (contradicts(total, counts)) this.lose('wrong_total', {}, reply);
    } else this.lose('no_usage', {}, reply);
    let before = NaN;
    for (const { name, status, time = NaN, agentId, agent } of reply.tools) {
      if (Math.abs(time - before) > SAME_REPLY_MS) this.loseIfAlone('merged_reply', {}, reply);
      before = time;
      if (agentId) this.noteSubagent(agentId, agent);
      else if (status === 'success' && WEB_TOOLS.includes(name)) {
        part.usesWeb = true;
        this.loseIfAlone('side_call', { purpose: 'other', hides: 'request' }, reply);
      } else if (status === 'success' && name === 'codebase_investigator') {
        // Old versions left no log of this subagent.
        this.loseIfAlone('log_missing', { thread: undefined, subagent: name }, reply);
      }
    }
  }

  /** A compression takes two calls: one writes the summary, and one checks it. */
  #noteCompression(): void {
    this.loseIfAlone('side_call', { purpose: 'compaction', clues: { count: 2 } });
  }

  #endTurn(): void {
    if (this.#waiting) this.lose('unanswered', {}, this.#waiting);
    this.#waiting = undefined;
  }
}

function textOf(content: Message['content']): string {
  return content.text ?? content.parts[0]?.text ?? '';
}
