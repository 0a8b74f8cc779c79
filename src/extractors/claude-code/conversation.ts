/**
 * Reads what a log and a stream have in common: replies, tool calls, and the records which show
 * that a call was made that has no assistant line of its own.
 */
import type { Purpose } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { isServerBlock } from '../../providers/anthropic.js';
import { claudeGaps, type ClaudeGap } from './gaps.js';
import {
  firstText,
  NOTICES,
  resultContent,
  spawnArguments,
  wasRefused,
  type Block,
  type Message,
} from './records.js';
import { mergeReply, readReply, ReplySet, type Reply } from './replies.js';

/**
 * A record which shows that a billed call was made, although that call has no assistant line: a
 * compaction, a title, or the call with which a web tool digests a page.
 */
export interface SideCall extends Place {
  purpose: Purpose;
  thread: string;
  time: number | undefined;
  /** For a compaction: the size of the context that it read. */
  inputTokens?: number;
}

/** The records of one session in one file, or in a log those of one of its threads. */
export interface Segment extends Place {
  sessionId: string;
  records: number;
  replies: Reply[];
  /**
   * Ids of the records, other than replies, that affect the total. `settleCopies` compares them to
   * tell a copy of this segment from different work.
   */
  marks: string[];
  sideCalls: SideCall[];
  gaps: Gap[];
  project: string | undefined;
  startedAt: number | undefined;
}

export function newSegment(sessionId: string, { file, line }: Place): Segment {
  return {
    sessionId,
    file,
    line,
    records: 0,
    replies: [],
    marks: [],
    sideCalls: [],
    gaps: [],
    project: undefined,
    startedAt: undefined,
  };
}

/** A record's time is read only where it is needed, since that takes a parse. */
export type Dated = { timestamp: number | undefined };

const WEB_TOOLS = new Set<unknown>(['WebFetch', 'WebSearch']);
const SPAWNING_TOOLS = new Set<unknown>(['Agent', 'Task', 'Workflow', 'Skill']);

/** Fills a segment from the assistant and user lines of either form. */
export class Conversation {
  readonly #segment: Segment;
  readonly #replies = new ReplySet();
  /** The latest reply of each thread, which further lines may continue. */
  readonly #latest = new Map<string, Reply>();
  /** The reply that the previous assistant line belonged to. A user line resets it. */
  #uninterrupted: Reply | undefined;
  // Any tool can print text that looks like an API error or a subagent's result. So the ids of web
  // calls and subagent calls are kept, and only their results are examined.
  readonly #webCalls = new Set<unknown>();
  /** For the id of each call that started a subagent, the subagent's name. */
  readonly #spawns = new Map<string | undefined, string | undefined>();

  constructor(segment: Segment) {
    this.#segment = segment;
    segment.replies = this.#replies.all;
  }

  /** Returns the line's reply. One that is new is added to the segment's replies. */
  readReplyLine(record: Dated, message: Message, line: number, thread: string): Reply {
    const { id } = message;
    const latest = this.#latest.get(thread);
    const continued = id !== undefined && latest?.responseId === id ? latest : undefined;
    let reply = continued && repeatsUsage(message, continued) ? continued : undefined;
    if (!reply) {
      const read = readReply(message, id, this.#segment.file, line, thread);
      // Some gateways open a reply with an estimate of its input, and correct that on the last line.
      const isCorrection = continued?.stopped === false && continued === this.#uninterrupted;
      reply = isCorrection ? continued : this.#replies.find(read);
      if (reply) mergeReply(reply, read);
      // This line repeats an earlier reply, whose blocks have been read already.
      if (reply && reply !== latest) return reply;
      if (!reply) {
        read.time = record.timestamp;
        this.#replies.insert((reply = read));
        this.#latest.set(thread, read);
      }
    }
    for (const block of message.content.blocks) this.#readBlock(block, reply, line, record);
    return (this.#uninterrupted = reply);
  }

  #readBlock(block: Block, reply: Reply, line: number, record: Dated): void {
    if (block.type !== 'tool_use') {
      reply.usedServerTool ||= isServerBlock(block);
      return;
    }
    const { name = 'unknown' } = block;
    if (reply.tools) reply.tools.push(name);
    else reply.tools = [name];
    if (WEB_TOOLS.has(name)) {
      this.#webCalls.add(block.id);
      this.noteSideCall('other', line, reply.thread, record.timestamp);
    } else if (SPAWNING_TOOLS.has(name)) {
      this.#spawns.set(block.id, block.input.read(spawnArguments).subagent_type);
    }
  }

  /** Returns how the line's text opens, which is how Claude Code's notices are known. */
  readUserLine(record: Dated, { content }: Message, line: number, thread: string): string {
    this.#uninterrupted = undefined;
    if (
      this.#webCalls.size > 0 &&
      content.blocks.some((block) => this.#showsBrokenWebCall(block))
    ) {
      this.flag('web_call_failed', line, thread, record.timestamp);
    }
    return firstText(content, 'opening');
  }

  #showsBrokenWebCall(block: Block): boolean {
    if (!this.#webCalls.delete(block.tool_use_id ?? null)) return false;
    const result = block.content.read(resultContent);
    if (!firstText(result, 'opening').startsWith(`${NOTICES.apiError}:`)) return false;
    return !wasRefused(undefined, undefined, firstText(result, 'all'));
  }

  /** False for the result of any tool that starts no subagent, whatever that result holds. */
  answersSpawn(message: Message): boolean {
    const call = message.content.blocks[0]?.tool_use_id;
    return call === undefined || this.#spawns.has(call);
  }

  /** The name of the subagent that a tool call started. */
  spawnedBy(call: string | undefined): string | undefined {
    return this.#spawns.get(call);
  }

  noteSideCall(
    purpose: Purpose,
    line: number,
    thread: string,
    time: number | undefined,
    inputTokens?: number | null,
  ): void {
    const { file, sideCalls } = this.#segment;
    sideCalls.push({ file, line, purpose, thread, time, inputTokens: inputTokens || undefined });
  }

  /** Without a thread or a time, the gap could lie anywhere in the run. */
  flag(name: ClaudeGap, line: number, thread?: string, time?: number): void {
    const { file, gaps } = this.#segment;
    gaps.push(claudeGaps.at(name, { file, line }, { thread, interval: instant(time) }));
  }
}

/** Most lines only repeat the usage of the line before them, which need not be read again. */
function repeatsUsage(
  { usage, stop_reason }: Message,
  { counts, stopped, omitted }: Reply,
): boolean {
  return (
    omitted === 0 &&
    stopped === (stop_reason !== undefined) &&
    usage.output_tokens === counts.output_tokens &&
    usage.input_tokens === counts.input_tokens &&
    usage.cache_read_input_tokens === counts.cached_input_tokens &&
    usage.cache_creation_input_tokens === counts.cache_write_input_tokens &&
    usage.iterations.length < 2
  );
}
