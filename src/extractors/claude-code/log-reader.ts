import type { Place } from '../../accounting/gaps.js';
import { asNumber, asObject, asString, asTime, type JsonObject } from '../../json.js';
import { Attempts } from './attempts.js';
import type { ForkPoint, LogThread } from './facts.js';
import { claudeGaps, type ClaudeCode } from './gaps.js';
import { firstText, isSynthetic, MessageList, readMessage, wasRefused } from './messages.js';
import {
  COMPACTION_FAILED,
  CUT_OFF,
  INTERRUPTED,
  MODEL_COMMAND,
  TOOL_DECLINED,
  ToolCalls,
} from './notices.js';
import { readSummary } from './summary.js';

/** Reads the log of a session's main thread, or of one subagent. */
export class LogReader {
  readonly thread: LogThread;
  /** The `uuid` of the first conversation record. */
  root: unknown;
  hasConversation = false;
  readonly #messages = new MessageList();
  readonly #attempts = new Attempts();
  readonly #tools = new ToolCalls();
  #inReply = false;
  /** The line of a `compact_boundary` with which the conversation opens. */
  #opensCompacted: number | undefined;
  #lastReply: string | undefined;
  /** A request has no `base` if it is the first of a process, a compaction or a model. */
  #expectsBase = false;

  constructor(sessionId: string, agentId: string | undefined, { file, line }: Place) {
    this.thread = {
      sessionId,
      agentId,
      file,
      line,
      size: 0,
      keys: [],
      messages: this.#messages.messages,
      gaps: [],
      hasRequests: false,
      summaries: [],
      activeSinceSummary: false,
      sideCalls: [],
      children: [],
      continuesAnother: false,
      otherIds: [],
      interactive: false,
      onLogin: false,
      asksForTitle: false,
      titled: false,
    };
  }

  read(record: JsonObject, line: number): void {
    const { thread } = this;
    thread.size++;
    if (!this.hasConversation && isConversation(record)) this.#openConversation(record, line);
    thread.startedAt ??= asTime(record.timestamp);
    thread.project ??= asString(record.cwd);
    thread.interactive ||= record.entrypoint === 'cli';
    if (record.type === 'user') thread.asksForTitle ||= record.entrypoint !== 'sdk-cli';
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
        return this.#readProgress(asObject(record.data), line);
      case 'cost-state':
        return this.#readCostState(record, line);
      case 'api-request-route':
        thread.onLogin ||= record.credential === 'login';
        if (thread.route !== 'customEndpoint') thread.route = asString(record.provider);
        return;
      case 'ai-title':
        thread.titled = true;
        thread.sideCallSign ??= { file: thread.file, line };
    }
  }

  finish(): LogThread {
    const { thread } = this;
    // Only a fork's copied history may open with a compaction.
    if (this.#opensCompacted && !thread.lastCopy) {
      this.#flag('lines_missing', this.#opensCompacted);
    }
    const closedUnused = thread.summaries.some(({ summary }) => summary.models.length === 0);
    if (!this.hasConversation && !closedUnused) this.#flag('lines_missing', thread.line);
    thread.keys = thread.keys.concat(this.#attempts.ids());
    thread.hasRequests = this.#attempts.any;
    thread.gaps = thread.gaps.concat(this.#attempts.unanswered(thread.file));
    return thread;
  }

  #openConversation(record: JsonObject, line: number): void {
    this.hasConversation = true;
    this.root = record.uuid;
    if (record.subtype === 'compact_boundary') this.#opensCompacted = line;
    else if (record.parentUuid !== null && !this.thread.continuesAnother) {
      this.#flag('lines_missing', line);
    }
  }

  #readAssistant(record: JsonObject, line: number): void {
    const body = asObject(record.message);
    if (isSynthetic(body)) {
      if (!record.isApiErrorMessage) return;
      this.#readError(wasRefused(record.apiErrorStatus, firstText(body), record.error), line);
      return;
    }
    const { thread } = this;
    const time = asTime(record.timestamp);
    const maker = asString(record.requestSessionId) ?? thread.sessionId;
    if (maker !== thread.sessionId)
      return this.#readCopy({ id: asString(body.id) ?? '', line, time });

    const place = { file: thread.file, line };
    const message = readMessage(body, place, time);
    const request = asString(record.requestRef);
    message.inSubagent = record.isSidechain === true;
    message.requested = request !== undefined && this.#attempts.answer(request);
    if (request && !message.requested && this.#attempts.any) this.#flag('lines_missing', line);
    if (this.#messages.add(message, this.#inReply)) {
      const sentAs = asString(record.session_id) ?? thread.sessionId;
      if (sentAs !== thread.sessionId && !thread.otherIds.includes(sentAs))
        thread.otherIds.push(sentAs);
      if (!message.id) thread.keys.push(JSON.stringify([record.timestamp, body.usage]));
      this.#lastReply = message.id;
      // An aborted reply can be written after the summary that counts it.
      thread.activeSinceSummary ||= !message.requested;
    }
    this.#inReply = true;
    if (this.#tools.note(body)) this.#noteSideCall(line, time);
  }

  #noteSideCall(line: number, time: number | undefined): void {
    const { thread } = this;
    thread.sideCalls.push({ file: thread.file, line, time });
    thread.sideCallSign ??= { file: thread.file, line };
  }

  /** All that comes before a copied reply is the parent session's too. */
  #readCopy(copy: ForkPoint): void {
    const { thread } = this;
    thread.lastCopy = copy;
    if (thread.messages.length > 0 || this.#attempts.any) return;
    thread.gaps = thread.gaps.filter((gap) => claudeGaps.is('lines_missing', gap));
    thread.sideCalls = [];
    thread.sideCallSign = undefined;
    thread.children = [];
  }

  #readUser(record: JsonObject, line: number): void {
    const body = asObject(record.message);
    const text = firstText(body) ?? '';
    this.#inReply = false;
    if (text.startsWith(COMPACTION_FAILED) || this.#tools.showsFailedWebCall(body)) {
      this.#flag('side_call_failed', line);
    }
    if (text.startsWith(INTERRUPTED)) {
      this.#attempts.see('interrupt');
      // Request records show whether anything was in flight; without them, assume that it was.
      if (!this.#attempts.any && !text.startsWith(TOOL_DECLINED)) this.#flag('interrupted', line);
    } else if (text.startsWith(CUT_OFF)) this.#flag('output_not_final', line);
    else if (text.startsWith(MODEL_COMMAND)) {
      this.#flag('side_call_lost', line);
      this.#expectsBase = false;
    }

    const result = asObject(record.toolUseResult);
    const [agentId, workflowId] = [asString(result.agentId), asString(result.runId)];
    if ((agentId ?? workflowId) && this.#tools.answersSpawn(body))
      this.thread.children.push({ file: this.thread.file, line, agentId, workflowId });
  }

  #readRequest(record: JsonObject, line: number): void {
    const id = asString(record.id);
    const isMain = this.thread.agentId === undefined;
    if (isMain && record.base == null && this.#expectsBase) this.#flag('process_killed', line);
    this.#attempts.begin(id, line);
    this.#expectsBase = this.thread.activeSinceSummary = true;
    this.#lastReply = undefined;
  }

  #readSystem(record: JsonObject, line: number): void {
    if (record.subtype === 'api_error') {
      this.#readError(
        wasRefused(asObject(record.error).status, JSON.stringify(record.error)),
        line,
      );
    } else if (record.subtype === 'compact_boundary') {
      this.#expectsBase = false;
      this.#noteSideCall(line, asTime(record.timestamp));
    } else if (asString(record.content)?.startsWith(COMPACTION_FAILED)) {
      this.#flag('side_call_failed', line);
    }
  }

  #readError(isRefusal: boolean, line: number): void {
    this.#attempts.see('error');
    if (!isRefusal) this.#flag('attempt_lost', line);
  }

  /** Some versions nest a subagent's lines in the parent's log. */
  #readProgress(data: JsonObject, line: number): void {
    if (data.type !== 'agent_progress') return;
    const place = { file: this.thread.file, line };
    const nested = asObject(data.message);
    const body = asObject(nested.message);
    if (nested.type !== 'assistant' || isSynthetic(body)) return;
    const message = { ...readMessage(body, place, asTime(nested.timestamp)), inSubagent: true };
    if (!this.#messages.add(message)) return;
    const agentId = asString(data.agentId);
    if (agentId) this.thread.children.push({ agentId, ...place });
  }

  #readCostState(record: JsonObject, line: number): void {
    const { thread } = this;
    const summary = readSummary(record.modelUsage, { file: thread.file, line });
    if (!summary) return this.#flag('summary_unreadable', line);
    thread.summaries.push({
      summary,
      after: this.#lastReply,
      replies: thread.messages.length,
      countsSince: asNumber(record.startTime),
    });
    thread.sideCalls = [];
    this.#expectsBase = thread.activeSinceSummary = false;
  }

  #flag(code: ClaudeCode, line: number): void {
    this.thread.gaps.push(claudeGaps.at(code, { file: this.thread.file, line }));
  }
}

export function isConversation(record: JsonObject): boolean {
  return record.parentUuid !== undefined || record.type === 'assistant' || record.type === 'user';
}
