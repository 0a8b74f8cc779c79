/** Reads what a log and a stream have in common: replies, tool calls and Claude Code's notices. */
import type { Purpose } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { isServerBlock } from '../../providers/anthropic.js';
import { claudeGaps, type ClaudeGap } from './gaps.js';
import { firstText, NOTICES, resultContent, spawnArguments, wasRefused } from './records.js';
import type { Block, Line, Message } from './records.js';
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
export class Segment implements Place {
  records = 0;
  replies: Reply[] = [];
  /**
   * Ids of the records, other than replies, that affect the total. `Copies` compares them to
   * tell a copy of this segment from different work.
   */
  marks: string[] = [];
  sideCalls: SideCall[] = [];
  gaps: Gap[] = [];
  project: string | undefined;
  startedAt: number | undefined;

  constructor(
    readonly sessionId: string,
    readonly file: string,
    readonly line: number,
  ) {}
}

export type MessageLine = Pick<Line, 'message' | 'timestamp'>;

const WEB_TOOLS = new Set<unknown>(['WebFetch', 'WebSearch']);
const SPAWNING_TOOLS = new Set<unknown>(['Agent', 'Task', 'Workflow', 'Skill']);

export abstract class SegmentScanner<Own extends Segment> {
  protected openerId: string | undefined;
  /** The line that is being read. */
  protected line: number;
  // Any tool can print text that looks like an API error or a subagent's result. So the ids of web
  // calls and subagent calls are kept, and only their results are examined.
  /** For the id of each call that started a subagent, the subagent's name. */
  protected readonly spawns = new Map<string | undefined, string | undefined>();
  readonly #webCalls = new Set<unknown>();
  readonly #replies: ReplySet;
  /** The latest reply of each thread, which further lines may continue. */
  readonly #latest = new Map<string, Reply>();
  /** The reply that the previous assistant line belonged to. A user line or a result resets it. */
  protected uninterrupted: Reply | undefined;

  constructor(readonly segment: Own) {
    this.line = segment.line;
    this.#replies = new ReplySet(segment.replies);
  }

  /** The opening record comes a second time where a copy was joined to the file. */
  isOpenedBy(record: Line): boolean {
    return this.openerId !== undefined && this.openerId === record.uuid.text;
  }

  protected abstract threadOf(record: Line): string;
  /** A record's time is read only where it is needed, since that takes a parse. */
  protected abstract timeOf(record: MessageLine): number | undefined;

  /** Returns the line's reply. One that is new is added to the segment's replies. */
  protected readReplyLine(record: MessageLine, message: Message, thread: string): Reply {
    const { id } = message;
    const latest = this.#latest.get(thread);
    const continued = id !== undefined && latest?.responseId === id ? latest : undefined;
    let reply = continued && repeatsUsage(message, continued) ? continued : undefined;
    if (!reply) {
      const read = readReply(message, id, this.segment.file, this.line, thread);
      // Some gateways open a reply with an estimate of its input, and correct that on the last line.
      const isCorrection = continued?.stopped === false && continued === this.uninterrupted;
      reply = isCorrection ? continued : this.#replies.find(read);
      if (reply) mergeReply(reply, read);
      // This line repeats an earlier reply, whose blocks have been read already.
      if (reply && reply !== latest) return reply;
      if (!reply) {
        read.time = this.timeOf(record);
        read.key = this.#replies.insert((reply = read));
        this.#latest.set(thread, read);
      }
    }
    for (const block of message.content.blocks) {
      if (block.type === 'tool_use') this.#readToolCall(block, reply, record);
      else reply.usedServerTool ||= isServerBlock(block);
    }
    return (this.uninterrupted = reply);
  }

  #readToolCall(call: Block, reply: Reply, record: MessageLine): void {
    const { name = 'unknown' } = call;
    if (reply.tools) reply.tools.push(name);
    else reply.tools = [name];
    if (WEB_TOOLS.has(name)) {
      this.#webCalls.add(call.id);
      this.noteSideCall('other', reply.thread, this.timeOf(record));
    } else if (SPAWNING_TOOLS.has(name)) {
      this.spawns.set(call.id, call.input.read(spawnArguments).subagent_type);
    }
  }

  /** Returns how the line's text opens, which is how Claude Code's notices are known. */
  protected readUserLine(record: Line): string {
    const { content } = record.message;
    this.uninterrupted = undefined;
    if (this.#webCalls.size > 0 && content.blocks.some((it) => this.#showsBrokenWebCall(it))) {
      this.flagAt('web_call_failed', record);
    }
    const opening = firstText(content, 'opening');
    if (opening.startsWith(NOTICES.cutOff)) this.flagAt('reply_cut_off', record);
    return opening;
  }

  #showsBrokenWebCall(block: Block): boolean {
    if (!this.#webCalls.delete(block.tool_use_id ?? null)) return false;
    const result = block.content.read(resultContent);
    if (!firstText(result, 'opening').startsWith(`${NOTICES.apiError}:`)) return false;
    return !wasRefused(undefined, undefined, firstText(result, 'all'));
  }

  /** False for the result of any tool that starts no subagent, whatever that result holds. */
  protected answersSpawn({ message }: Line): boolean {
    const call = message.content.blocks[0]?.tool_use_id;
    return call === undefined || this.spawns.has(call);
  }

  protected noteSideCall(purpose: Purpose, thread: string, time?: number, input?: number): void {
    const { file, sideCalls } = this.segment;
    sideCalls.push({ file, line: this.line, purpose, thread, time, inputTokens: input });
  }

  protected readCompaction(record: Line): void {
    const context = record.compactMetadata.preTokens || record.compact_metadata.pre_tokens;
    const thread = this.threadOf(record);
    this.noteSideCall('compaction', thread, this.timeOf(record), context || undefined);
  }

  /** Without a thread or a time, the gap could lie anywhere in the run. */
  protected flag(name: ClaudeGap, line = this.line, thread?: string, time?: number): void {
    const { file, gaps } = this.segment;
    gaps.push(claudeGaps.at(name, { file, line }, { thread, interval: instant(time) }));
  }

  /** Adds a gap in the thread of this record, and at its time. */
  protected flagAt(name: ClaudeGap, record: Line): void {
    this.flag(name, this.line, this.threadOf(record), this.timeOf(record));
  }
}

/** Most lines only repeat the usage of the line before them, which need not be read again. */
function repeatsUsage({ usage, stop_reason }: Message, reply: Reply): boolean {
  const { counts } = reply;
  return (
    reply.omitted === 0 &&
    reply.stopped === (stop_reason !== undefined) &&
    usage.output_tokens === counts.output_tokens &&
    usage.input_tokens === counts.input_tokens &&
    usage.cache_read_input_tokens === counts.cached_input_tokens &&
    usage.cache_creation_input_tokens === counts.cache_write_input_tokens &&
    usage.iterations.length < 2
  );
}
