/** Reads a session log: the main thread's file, or one subagent's. */
import { MAIN_THREAD } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { forwardInterval } from '../../accounting/intervals.js';
import { getOrCreate } from '../../collections.js';
import { claudeGaps } from './gaps.js';
import {
  firstText,
  nestedLine,
  NOTICES,
  SYNTHETIC,
  wasRefused,
  type Line,
  type Message,
} from './records.js';
import type { Reply } from './replies.js';
import { Segment, SegmentScanner, type MessageLine } from './scan-segment.js';
import { readSummary, type Summary } from './summaries.js';

export class Log extends Segment {
  /** Undefined in the main thread's log. */
  agentId: string | undefined;
  /** It has `api-request` records, as logs do from version 2.1.300. */
  hasRequests = false;
  /** The line of a last prompt or tool result that has no reply. Set only without request records. */
  endsUnanswered: number | undefined;
  costStates: CostState[] = [];
  /** A request or a reply comes after the last `cost-state`. */
  activeSinceSummary = false;
  children: Child[] = [];
  /** Set only where copies are marked as such. */
  lastCopy: ForkPoint | undefined;
  /** The file opens with lines of another session, which this one continues. */
  continuesAnother = false;
  /** Any other session ids that its replies name. */
  otherIds: string[] = [];
  /** `firstParty`, `customEndpoint` and so on. */
  route: string | undefined;
  onLogin = false;
  /** How it was started: `cli` is the terminal, `sdk-cli` is `claude -p`, and SDKs have their own. */
  entrypoints: string[] = [];
}

/** The summary that a process writes when it exits. */
export interface CostState extends Summary {
  /** The id of the last reply before it. Undefined if another request was sent after that reply. */
  after: string | undefined;
  /** How many replies the log has by then. */
  replies: number;
  /** When its counting began. A resume or a fork that restores the counts restores this too. */
  countsSince: number | undefined;
}

/** The last reply that a fork copied from its parent. */
export type ForkPoint = Pick<Reply, 'responseId' | 'line' | 'time'>;

/** A subagent or a workflow that the log started, and that has logs of its own. */
export interface Child extends Place {
  id: string;
  isWorkflow: boolean;
  name?: string;
  /** When it began and ended, if it ended while its parent waited. */
  startedAt?: number;
  endedAt?: number;
  lastContext?: number;
  toolUses?: number;
}

/** An `api-request`, which is written before each attempt is sent. */
interface Request {
  id: string | undefined;
  line: number;
  /** How many replies the log has by then. */
  replies: number;
  answered: boolean;
  /** The first thing after it that could explain why it has no answer. */
  followedBy: 'error' | 'request' | 'interrupt' | 'nothing';
}

const GAP_IF_FOLLOWED_BY = {
  request: 'attempt_lost',
  interrupt: 'interrupted',
  nothing: 'request_unfinished',
} as const;

/** Version 1.0 writes subagents into the main log, with no id to tell them apart. */
const UNNAMED_SUBAGENT = 'sidechain';

export class LogScanner extends SegmentScanner<Log> {
  hasConversation = false;
  readonly #children = new Map<string, Child>();
  /** The latest request, after all those that have no answer. */
  readonly #requests: Request[] = [];
  /** Set if the first conversation record is a `compact_boundary`: its line. */
  #opensCompacted: number | undefined;
  #lastReplyId: string | undefined;
  /**
   * Whether the next request should name the previous one as its `base`. All do, except the first
   * of a process, after a compaction, or after a change of model. A request that lacks one
   * unexpectedly shows that a process was killed and the session resumed.
   */
  #expectsBase = false;
  #titled = false;

  read(record: Line, line: number): void {
    const log = this.segment;
    this.line = line;
    log.records++;
    if (!this.hasConversation && isConversation(record)) this.#openConversation(record);
    log.startedAt ??= record.timestamp;
    log.project ??= record.cwd;
    switch (record.type) {
      case 'assistant':
        return this.#readAssistant(record);
      case 'user':
        return this.#readUser(record);
      case 'api-request':
        return this.#readRequest(record);
      case 'system':
        return this.#readSystem(record);
      case 'progress':
        return this.#readProgress(record);
      case 'cost-state':
        return this.#readCostState(record);
      case 'api-request-route':
        log.onLogin ||= record.credential === 'login';
        if (log.route !== 'customEndpoint') log.route = record.provider;
        return;
      case 'ai-title':
        // The one title is written again and again.
        if (!this.#titled) this.noteSideCall('title', MAIN_THREAD, log.replies.at(-1)?.time);
        this.#titled = true;
    }
  }

  finish(): Log {
    const log = this.segment;
    // A log that opens with a compaction has lost what came before, unless it is a fork's copy of
    // its parent's history.
    if (this.#opensCompacted && !log.lastCopy) this.flag('records_missing', this.#opensCompacted);
    const closedUnused = log.costStates.some(({ models }) => models.length === 0);
    if (!this.hasConversation && !closedUnused) this.flag('records_missing', log.line);
    for (const request of this.#requests) if (!request.answered) this.#flagUnanswered(request);
    log.children = [...this.#children.values()];
    return log;
  }

  protected threadOf(record: Line): string {
    return this.segment.agentId ?? (record.isSidechain ? UNNAMED_SUBAGENT : MAIN_THREAD);
  }

  protected timeOf(record: MessageLine): number | undefined {
    return record.timestamp;
  }

  #flagUnanswered({ id = '', line, replies: before, followedBy }: Request): void {
    const { file, marks, gaps, replies, startedAt, agentId: thread = MAIN_THREAD } = this.segment;
    // Only a request that is known to have failed tells this log from a copy. One that is open or
    // interrupted may have its answer in a later copy of the same log.
    if (followedBy === 'error' || followedBy === 'request') marks.push(id);
    // `#readError` has already made a gap of the error, unless it was a refusal.
    if (followedBy === 'error') return;
    const interval = forwardInterval(replies[before - 1]?.time ?? startedAt, replies[before]?.time);
    gaps.push(claudeGaps.at(GAP_IF_FOLLOWED_BY[followedBy], { file, line }, { thread, interval }));
  }

  #followRequestWith(event: Request['followedBy']): void {
    const request = this.#requests.at(-1);
    if (request?.followedBy === 'nothing') request.followedBy = event;
  }

  #openConversation(record: Line): void {
    const hasLostParent = record.parentUuid !== 'null' && !this.segment.continuesAnother;
    this.hasConversation = true;
    this.openerId = record.uuid.text;
    if (record.subtype === 'compact_boundary') this.#opensCompacted = this.line;
    else if (hasLostParent) this.flag('records_missing');
  }

  #readAssistant(record: Line): void {
    const log = this.segment;
    const { message } = record;
    log.endsUnanswered = undefined;
    if (message.model === SYNTHETIC) {
      if (!record.isApiErrorMessage) return;
      const text = firstText(message.content, 'all');
      return this.#readError(record, wasRefused(record.apiErrorStatus, record.error.kind, text));
    }
    if ((record.requestSessionId ?? log.sessionId) !== log.sessionId) return this.#readCopy(record);
    const reply = this.#readNewReply(record, message, this.threadOf(record));
    if (!reply) return;

    const { requestRef, session_id: otherId = log.sessionId } = record;
    const request = requestRef && this.#requests.findLast(({ id }) => id === requestRef);
    if (request) reply.requested = request.answered = true;
    else if (requestRef && log.hasRequests) this.flag('records_missing');
    // A reply with a request record counts as activity from that record on. An aborted reply can be
    // written after the summary that includes it, and must not make the session look open.
    log.activeSinceSummary ||= !request;
    this.#lastReplyId = reply.responseId;
    // If a gateway does not say how long cache writes live, the log has zeros for both lifetimes.
    // But it also records which lifetime Claude Code asked for.
    reply.cacheWrite1hTokens ??= record.promptCacheRequested === '5m' ? 0 : undefined;
    if (log.agentId !== undefined) reply.subagent = record.attributionAgent;
    if (reply.responseId === undefined) log.marks.push(JSON.stringify([reply.time, reply.counts]));
    if (otherId !== log.sessionId && !log.otherIds.includes(otherId)) log.otherIds.push(otherId);
  }

  /** Reads any line of a reply, but returns the reply only if this line is its first. */
  #readNewReply(record: MessageLine, message: Message, thread: string): Reply | undefined {
    const { replies } = this.segment;
    const known = replies.length;
    const reply = this.readReplyLine(record, message, thread);
    if (!reply.stopped) reply.characters += lengthOf(message);
    return replies.length > known ? reply : undefined;
  }

  /**
   * A reply that was copied from a parent session shows that all before it is copied too, so the
   * gaps, side calls and subagents found so far are dropped.
   */
  #readCopy({ message, timestamp: time }: Line): void {
    const log = this.segment;
    log.lastCopy = { responseId: message.id, line: this.line, time };
    if (log.replies.length > 0 || log.hasRequests) return;
    log.gaps = log.gaps.filter((gap) => claudeGaps.is('records_missing', gap));
    log.sideCalls = log.sideCalls.filter(({ purpose }) => purpose === 'title');
    this.#children.clear();
  }

  #readUser(record: Line): void {
    const log = this.segment;
    const { entrypoint = '', toolUseResult: result } = record;
    if (!log.entrypoints.includes(entrypoint)) log.entrypoints.push(entrypoint);
    const opening = this.readUserLine(record);
    if (opening !== '') this.#readNotice(opening, record);
    if (!log.hasRequests && !record.isMeta) {
      // A local command such as `<command-name>/cost</command-name>`, or an interrupt, gets no
      // reply from the model.
      const asksForReply = !opening.startsWith('<') && !opening.startsWith(NOTICES.interrupted);
      log.endsUnanswered = asksForReply ? this.line : undefined;
    }

    const { agentId, runId } = result;
    const id = agentId ?? runId;
    if (id === undefined || !this.answersSpawn(record)) return;
    const call = record.message.content.blocks[0]?.tool_use_id;
    const child = this.#childFor(id, agentId === undefined, call);
    child.name = result.agentType ?? child.name;
    if (!result.totalTokens) return;
    // A subagent that is resumed gives its parent another result.
    child.endedAt = record.timestamp;
    child.lastContext = result.totalTokens;
    child.toolUses = (child.toolUses ?? 0) + (result.totalToolUseCount ?? 0);
  }

  #readNotice(opening: string, record: Line): void {
    if (opening.startsWith(NOTICES.compactionFailed)) this.flagAt('compaction_failed', record);
    else if (opening.startsWith(NOTICES.interrupted)) {
      // Request records show whether anything was in flight. Without them, assume that it was.
      if (this.segment.hasRequests) this.#followRequestWith('interrupt');
      else if (!opening.startsWith(NOTICES.toolDeclined)) this.flagAt('interrupted', record);
    } else if (opening.startsWith(NOTICES.modelCommand)) {
      this.flagAt('model_check', record);
      this.#expectsBase = false;
    }
  }

  #childFor(id: string, isWorkflow: boolean, call: string | undefined): Child {
    const { file, replies, agentId: own = MAIN_THREAD } = this.segment;
    return getOrCreate(this.#children, id, () => {
      const startedAt = replies.findLast(({ tools, thread }) => tools && thread === own)?.time;
      return { file, line: this.line, id, isWorkflow, name: this.spawns.get(call), startedAt };
    });
  }

  #readRequest({ id, base }: Line): void {
    const { segment: log, line } = this;
    if (log.agentId === undefined && this.#expectsBase && !base) this.flag('process_killed');
    this.#followRequestWith('request');
    if (this.#requests.at(-1)?.answered) this.#requests.pop();
    const replies = log.replies.length;
    this.#requests.push({ id, line, replies, answered: false, followedBy: 'nothing' });
    this.#expectsBase = log.hasRequests = log.activeSinceSummary = true;
    this.#lastReplyId = undefined;
  }

  #readSystem(record: Line): void {
    const { subtype, error } = record;
    if (subtype === 'api_error') {
      const text = JSON.stringify(error.whole);
      this.#readError(record, wasRefused(error.details.status, undefined, text));
    } else if (subtype === 'compact_boundary') {
      this.#expectsBase = false;
      this.readCompaction(record);
    } else if (record.content?.startsWith(NOTICES.compactionFailed)) {
      this.flagAt('compaction_failed', record);
    }
  }

  #readError(record: Line, isRefusal: boolean): void {
    this.#followRequestWith('error');
    if (!isRefusal) this.flagAt('attempt_lost', record);
  }

  /** Some versions repeat a subagent's tool-calling lines in the parent's `progress` records. */
  #readProgress(record: Line): void {
    const { data } = record;
    if (data.type !== 'agent_progress') return;
    const nested = data.message.read(nestedLine);
    if (nested.type !== 'assistant' || nested.message.model === SYNTHETIC) return;
    const { agentId } = data;
    const isNew = this.#readNewReply(nested, nested.message, agentId ?? UNNAMED_SUBAGENT);
    if (isNew && agentId) this.#childFor(agentId, false, record.parentToolUseID);
  }

  #readCostState({ modelUsage, startTime: countsSince }: Line): void {
    const { segment: log, line } = this;
    const summary = readSummary(modelUsage, { file: log.file, line });
    if (!summary) return this.flag('summary_unreadable');
    const replies = log.replies.length;
    log.costStates.push({ after: this.#lastReplyId, replies, countsSince, ...summary });
    this.#expectsBase = log.activeSinceSummary = false;
  }
}

/** True for a record in the chain of messages, and false for bookkeeping such as `cost-state`. */
export function isConversation(record: Line): boolean {
  return record.parentUuid !== 'absent' || record.type === 'assistant' || record.type === 'user';
}

/**
 * The length of a line's text, thinking and tool arguments. Where the thinking is hidden, the
 * length of its signature stands in, since that grows with it.
 */
function lengthOf({ content }: Message): number {
  let characters = 0;
  for (const block of content.blocks) {
    const { text, input } = block;
    const thinking = block.thinking ?? block.signature ?? 0;
    const argumentsLength = input.kind === 'absent' ? 0 : JSON.stringify(input.whole()).length;
    characters += (text.length ?? 0) + thinking + argumentsLength;
  }
  return characters;
}
