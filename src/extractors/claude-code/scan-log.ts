/** Reads a session log: the main thread's file, or one subagent's. */
import { MAIN_THREAD } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { forwardInterval } from '../../accounting/intervals.js';
import { getOrCreate } from '../../collections.js';
import { Conversation, newSegment, type Dated, type Segment } from './conversation.js';
import { claudeGaps, type ClaudeGap } from './gaps.js';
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
import { readSummary, type Summary } from './summaries.js';

export interface Log extends Segment {
  /** Undefined in the main thread's log. */
  agentId: string | undefined;
  /** It has `api-request` records, as logs do from version 2.1.300. */
  hasRequests: boolean;
  /** The line of a last prompt or tool result that has no reply. Set only without request records. */
  endsUnanswered: number | undefined;
  costStates: CostState[];
  /** A request or a reply comes after the last `cost-state`. */
  activeSinceSummary: boolean;
  children: Child[];
  /** Set only where copies are marked as such. */
  lastCopy: ForkPoint | undefined;
  /** The file opens with lines of another session, which this one continues. */
  continuesAnother: boolean;
  /** Any other session ids that its replies name. */
  otherIds: string[];
  /** `firstParty`, `customEndpoint` and so on. */
  route: string | undefined;
  onLogin: boolean;
  /** How it was started: `cli` is the terminal, `sdk-cli` is `claude -p`, and SDKs have their own. */
  entrypoints: string[];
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
export interface ForkPoint {
  id: string | undefined;
  line: number;
  time: number | undefined;
}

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
  followedBy: 'error' | 'request' | 'interrupt' | undefined;
}

/** Version 1.0 writes subagents into the main log, with no id to tell them apart. */
const UNNAMED_SUBAGENT = 'sidechain';

export class LogScanner {
  readonly log: Log;
  /** The `uuid` of the first conversation record. */
  root: string | undefined;
  hasConversation = false;
  readonly #conversation: Conversation;
  readonly #children = new Map<string, Child>();
  /** The requests before the last that have no answer. */
  readonly #unanswered = new Map<string | undefined, Request>();
  #lastRequest: Request | undefined;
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

  constructor(sessionId: string, agentId: string | undefined, place: Place) {
    this.log = Object.assign(newSegment(sessionId, place), {
      agentId,
      hasRequests: false,
      endsUnanswered: undefined,
      costStates: [],
      activeSinceSummary: false,
      children: [],
      lastCopy: undefined,
      continuesAnother: false,
      otherIds: [],
      route: undefined,
      onLogin: false,
      entrypoints: [],
    });
    this.#conversation = new Conversation(this.log);
  }

  read(record: Line, line: number): void {
    const { log } = this;
    log.records++;
    if (!this.hasConversation && isConversation(record)) this.#openConversation(record, line);
    log.startedAt ??= record.timestamp;
    log.project ??= record.cwd;
    switch (record.type) {
      case 'assistant':
        return this.#readAssistant(record, line);
      case 'user':
        return this.#readUser(record, line);
      case 'api-request':
        return this.#readRequest(record, line);
      case 'system':
        return this.#readSystem(record, line);
      case 'progress':
        return this.#readProgress(record, line);
      case 'cost-state':
        return this.#readCostState(record, line);
      case 'api-request-route':
        log.onLogin ||= record.credential === 'login';
        if (log.route !== 'customEndpoint') log.route = record.provider;
        return;
      case 'ai-title':
        // The one title is written again and again.
        if (!this.#titled)
          this.#conversation.noteSideCall('title', line, MAIN_THREAD, log.replies.at(-1)?.time);
        this.#titled = true;
    }
  }

  finish(): Log {
    const { log } = this;
    // A log that opens with a compaction has lost what came before, unless it is a fork's copy of
    // its parent's history.
    if (this.#opensCompacted && !log.lastCopy)
      this.#conversation.flag('records_missing', this.#opensCompacted);
    const closedUnused = log.costStates.some(({ models }) => models.length === 0);
    if (!this.hasConversation && !closedUnused)
      this.#conversation.flag('records_missing', log.line);
    log.hasRequests = this.#lastRequest !== undefined;
    log.children = [...this.#children.values()];
    for (const request of [...this.#unanswered.values(), this.#lastRequest]) {
      if (request && !request.answered) this.#flagUnanswered(request);
    }
    return log;
  }

  #flagUnanswered({ id = '', line, replies, followedBy }: Request): void {
    const { log } = this;
    // Only a request that is known to have failed tells this log from a copy. One that is open or
    // interrupted may have its answer in a later copy of the same log.
    if (followedBy === 'error' || followedBy === 'request') log.marks.push(id);
    // `#readError` has already made a gap of the error, unless it was a refusal.
    if (followedBy === 'error') return;
    const [from = log.startedAt, until] = [
      log.replies[replies - 1]?.time,
      log.replies[replies]?.time,
    ];
    const name = followedBy && (followedBy === 'request' ? 'attempt_lost' : 'interrupted');
    const interval = forwardInterval(from, until);
    log.gaps.push(
      claudeGaps.at(
        name ?? 'request_unfinished',
        { file: log.file, line },
        { thread: log.agentId ?? MAIN_THREAD, interval },
      ),
    );
  }

  #openConversation(record: Line, line: number): void {
    this.hasConversation = true;
    this.root = record.uuid.text;
    if (record.subtype === 'compact_boundary') this.#opensCompacted = line;
    else if (record.parentUuid !== 'null' && !this.log.continuesAnother) {
      this.#conversation.flag('records_missing', line);
    }
  }

  #readAssistant(record: Line, line: number): void {
    const { log } = this;
    const { message } = record;
    log.endsUnanswered = undefined;
    if (message.model === SYNTHETIC) {
      if (!record.isApiErrorMessage) return;
      const text = firstText(message.content, 'all');
      return this.#readError(
        wasRefused(record.apiErrorStatus, record.error.kind, text),
        record,
        line,
      );
    }
    if ((record.requestSessionId ?? log.sessionId) !== log.sessionId) {
      return this.#readCopy({ id: message.id, line, time: record.timestamp });
    }
    const reply = this.#readReplyLine(record, message, line, this.#threadOf(record));
    if (!reply) return;

    const requestId = record.requestRef;
    const last = this.#lastRequest;
    const request = requestId && (last?.id === requestId ? last : this.#unanswered.get(requestId));
    if (request) reply.requested = request.answered = true;
    else if (requestId && last) this.#conversation.flag('records_missing', line);
    // A reply with a request record counts as activity from that record on. An aborted reply can be
    // written after the summary that includes it, and must not make the session look open.
    log.activeSinceSummary ||= !request;
    this.#lastReplyId = reply.responseId;
    // If a gateway does not say how long cache writes live, the log has zeros for both lifetimes.
    // But it also records which lifetime Claude Code asked for.
    if (reply.cacheWrite1hTokens === undefined && record.promptCacheRequested === '5m')
      reply.cacheWrite1hTokens = 0;
    if (log.agentId !== undefined) reply.subagent = record.attributionAgent;
    if (reply.responseId === undefined) log.marks.push(JSON.stringify([reply.time, reply.counts]));
    const { session_id: otherId = log.sessionId } = record;
    if (otherId !== log.sessionId && !log.otherIds.includes(otherId)) log.otherIds.push(otherId);
  }

  /** Returns the reply if this line is its first. */
  #readReplyLine(record: Dated, message: Message, line: number, thread: string): Reply | undefined {
    const { replies } = this.log;
    const known = replies.length;
    const reply = this.#conversation.readReplyLine(record, message, line, thread);
    if (!reply.stopped) reply.characters += lengthOf(message);
    return replies.length > known ? reply : undefined;
  }

  /**
   * A reply that was copied from a parent session shows that all before it is copied too, so the
   * gaps, side calls and subagents found so far are dropped.
   */
  #readCopy(copy: ForkPoint): void {
    const { log } = this;
    log.lastCopy = copy;
    if (log.replies.length > 0 || this.#lastRequest) return;
    log.gaps = log.gaps.filter((gap) => claudeGaps.is('records_missing', gap));
    log.sideCalls = log.sideCalls.filter(({ purpose }) => purpose === 'title');
    this.#children.clear();
  }

  #readUser(record: Line, line: number): void {
    const { entrypoints } = this.log;
    const { entrypoint = '', toolUseResult: result } = record;
    if (!entrypoints.includes(entrypoint)) entrypoints.push(entrypoint);
    const opening = this.#conversation.readUserLine(
      record,
      record.message,
      line,
      this.#threadOf(record),
    );
    if (opening !== '') this.#readNotice(opening, record, line);
    if (!this.#lastRequest && !record.isMeta) {
      // A local command such as `<command-name>/cost</command-name>`, or an interrupt, gets no
      // reply from the model.
      const asksForReply = !opening.startsWith('<') && !opening.startsWith(NOTICES.interrupted);
      this.log.endsUnanswered = asksForReply ? line : undefined;
    }

    const { agentId, runId } = result;
    const id = agentId ?? runId;
    if (id === undefined || !this.#conversation.answersSpawn(record.message)) return;
    const child = this.#childFor(
      id,
      agentId === undefined,
      line,
      record.message.content.blocks[0]?.tool_use_id,
    );
    child.name = result.agentType ?? child.name;
    if (!result.totalTokens) return;
    // A subagent that is resumed gives its parent another result.
    child.endedAt = record.timestamp;
    child.lastContext = result.totalTokens;
    child.toolUses = (child.toolUses ?? 0) + (result.totalToolUseCount ?? 0);
  }

  #readNotice(opening: string, record: Line, line: number): void {
    if (opening.startsWith(NOTICES.interrupted)) {
      // Request records show whether anything was in flight. Without them, assume that it was.
      if (this.#lastRequest) this.#lastRequest.followedBy ??= 'interrupt';
      else if (!opening.startsWith(NOTICES.toolDeclined)) this.#flag('interrupted', record, line);
    } else if (opening.startsWith(NOTICES.cutOff)) this.#flag('reply_cut_off', record, line);
    else if (opening.startsWith(NOTICES.compactionFailed))
      this.#flag('compaction_failed', record, line);
    else if (opening.startsWith(NOTICES.modelCommand)) {
      this.#flag('model_check', record, line);
      this.#expectsBase = false;
    }
  }

  #childFor(id: string, isWorkflow: boolean, line: number, call: string | undefined): Child {
    const { file, replies } = this.log;
    return getOrCreate(this.#children, id, () => {
      const name = this.#conversation.spawnedBy(call);
      const startedAt = replies.findLast(
        ({ tools, thread }) => tools && thread === (this.log.agentId ?? MAIN_THREAD),
      )?.time;
      return { file, line, id, isWorkflow, name, startedAt };
    });
  }

  #readRequest(record: Line, line: number): void {
    const { log } = this;
    if (log.agentId === undefined && this.#expectsBase && !record.base)
      this.#conversation.flag('process_killed', line);
    const last = this.#lastRequest;
    if (last && !last.answered) {
      last.followedBy ??= 'request';
      this.#unanswered.set(last.id, last);
    }
    this.#lastRequest = {
      id: record.id,
      line,
      replies: log.replies.length,
      answered: false,
      followedBy: undefined,
    };

    this.#expectsBase = log.activeSinceSummary = true;
    this.#lastReplyId = undefined;
  }

  #readSystem(record: Line, line: number): void {
    const { subtype, error } = record;
    if (subtype === 'api_error') {
      this.#readError(
        wasRefused(error.details.status, undefined, JSON.stringify(error.whole)),
        record,
        line,
      );
    } else if (subtype === 'compact_boundary') {
      this.#expectsBase = false;
      const { preTokens } = record.compactMetadata;
      this.#conversation.noteSideCall(
        'compaction',
        line,
        this.#threadOf(record),
        record.timestamp,
        preTokens,
      );
    } else if (record.content?.startsWith(NOTICES.compactionFailed)) {
      this.#flag('compaction_failed', record, line);
    }
  }

  #readError(isRefusal: boolean, record: Line, line: number): void {
    if (this.#lastRequest) this.#lastRequest.followedBy ??= 'error';
    if (!isRefusal) this.#flag('attempt_lost', record, line);
  }

  /**
   * Some versions repeat a subagent's tool-calling lines inside `progress` records of the parent's
   * log.
   */
  #readProgress(record: Line, line: number): void {
    const { data } = record;
    if (data.type !== 'agent_progress') return;
    const nested = data.message.read(nestedLine);
    if (nested.type !== 'assistant' || nested.message.model === SYNTHETIC) return;
    const { agentId } = data;
    const isNew = this.#readReplyLine(nested, nested.message, line, agentId ?? UNNAMED_SUBAGENT);
    if (isNew && agentId) this.#childFor(agentId, false, line, record.parentToolUseID);
  }

  #readCostState(record: Line, line: number): void {
    const { log } = this;
    const summary = readSummary(record.modelUsage, { file: log.file, line });
    if (!summary) return this.#conversation.flag('summary_unreadable', line);
    log.costStates.push({
      after: this.#lastReplyId,
      replies: log.replies.length,
      countsSince: record.startTime,
      ...summary,
    });
    this.#expectsBase = log.activeSinceSummary = false;
  }

  #threadOf(record: Line): string {
    return this.log.agentId ?? (record.isSidechain ? UNNAMED_SUBAGENT : MAIN_THREAD);
  }

  #flag(name: ClaudeGap, record: Line, line: number): void {
    this.#conversation.flag(name, line, this.#threadOf(record), record.timestamp);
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
