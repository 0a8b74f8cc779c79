import type { Place } from '../../accounting/gaps.js';
import { asObject, asString, asTime, isObject, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';
import { release, versionRank } from '../versions.js';
import type { StreamSession } from './facts.js';
import { claudeGaps, type ClaudeCode } from './gaps.js';
import {
  firstText,
  inputKey,
  isSynthetic,
  MessageList,
  readMessage,
  wasRefused,
  wholeInput,
} from './messages.js';
import { CUT_OFF, INTERRUPTED, ToolCalls } from './notices.js';
import { readSummary, totalOf, turnUsageOf } from './summary.js';

/** From here on, `result.usage` includes an attempt that a server error cut short. */
const COUNTS_FAILED_ATTEMPTS = release('2.1.294');

/** Reads one session's records in a stream, or a lone result. */
export class StreamReader {
  readonly session: StreamSession;
  /** `result_index` counts up from 0 in each process, also across `/clear`. */
  nextResultIndex = 0;
  firstInit: unknown;
  readonly #messages = new MessageList();
  readonly #openTasks = new Map<unknown, number>();
  readonly #tools = new ToolCalls();
  #inits = 0;
  #workSinceResult: number | undefined;
  #suggestionSinceResult: number | undefined;
  #serverErrorLine: number | undefined;
  #headlessLine: number | undefined;
  /** The last line was an aborted reply whose input is settled. */
  #justAborted = false;

  constructor(sessionId: string, { file, line }: Place) {
    this.session = {
      sessionId,
      file,
      line,
      size: 0,
      keys: [],
      messages: this.#messages.messages,
      gaps: [],
      hasInit: false,
      servedByAnthropic: undefined,
      unprinted: [],
      results: [],
      outcome: 'unknown',
    };
  }

  read(record: JsonObject, line: number): void {
    this.session.size++;
    this.session.startedAt ??= timeOf(record);
    if (record.type === 'assistant' || record.type === 'user') {
      this.#workSinceResult ??= line;
      if (!this.session.hasInit) this.#headlessLine ??= line;
    }
    switch (record.type) {
      case 'system':
        return this.#readSystem(record, line);
      case 'assistant':
        return this.#readAssistant(record, line);
      case 'user':
        return this.#readUser(record, line);
      case 'result':
        return this.#readResult(record, line);
      case 'prompt_suggestion':
        this.#suggestionSinceResult = line;
        this.#noteSideCall(line);
        return;
      case 'tool_progress': {
        const { error_status: status, error } = asObject(record.subagent_retry);
        if (record.subagent_retry && !wasRefused(status, undefined, error))
          this.#flag('attempt_lost', line);
      }
    }
  }

  finish(): StreamSession {
    const { session } = this;
    const [openTaskLine] = this.#openTasks.values();
    const openLine =
      session.results.length === 0 ? session.line : (this.#workSinceResult ?? openTaskLine);
    if (openLine !== undefined) {
      session.outcome = 'unknown';
      this.#flag('stream_unfinished', this.#workSinceResult ?? openLine);
    } else if (this.#inits > session.results.length) {
      this.#flag('stream_unfinished', session.line);
      this.#flag('process_killed', session.line);
    } else if (session.hasInit && this.#inits < session.results.length)
      this.#headlessLine ??= session.line;

    if (this.#headlessLine) this.#flag('lines_missing', this.#headlessLine);
    if (this.#suggestionSinceResult) this.#flag('side_call_lost', this.#suggestionSinceResult);
    if (session.hasInit) this.#checkUnlistedAttempts();
    this.#checkStopReasons();
    const printed = new Set(session.messages.map(({ calls }) => inputKey(calls[0].counts)));
    session.unprinted = session.unprinted.filter(({ counts }) => !printed.has(inputKey(counts)));
    return session;
  }

  /**
   * A reply is printed as it opens, with no stop reason. When it breaks, Claude Code asks again
   * without streaming, and that retry has one. But some versions, such as 2.0.46, print every reply
   * when it is complete, so on the main thread `result.usage` must show the broken attempt too.
   */
  #checkStopReasons(): void {
    const { messages, results } = this.session;
    const main = messages.filter((message) => !message.inSubagent);
    const printsStopReasons = main.length > 0 && main.every((message) => message.stopped);
    const listed = totalOf(main.map(({ calls }) => calls[0]));
    const differs =
      results.length > 0 ? inputKey(listed) !== inputKey(turnUsageOf(results)) : !printsStopReasons;
    const retry = messages.find(
      ({ stopped, inSubagent }) => stopped && (inSubagent ? !printsStopReasons : differs),
    );
    if (retry) this.#flag('attempt_lost', retry.calls[0].line);
  }

  #noteSideCall(line: number): void {
    this.session.sideCallSign ??= { file: this.session.file, line };
  }

  /** An attempt that ended in an error event has no line, but `result.usage` counts its input. */
  #checkUnlistedAttempts(): void {
    const { messages, results, version = 0 } = this.session;
    const main = messages.filter((message) => !message.inSubagent);
    // A server tool raises the input after the line was printed, and some gateways state it late.
    const isComparable = messages.every(
      ({ usedServerTool, calls }) => !usedServerTool && wholeInput(calls[0].counts) > 0,
    );
    const counted = wholeInput(turnUsageOf(results));
    const listed = wholeInput(totalOf(main.map(({ calls }) => calls[0])));
    const lastResult = results.at(-1);
    if (lastResult && isComparable && counted > listed) this.#flag('attempt_lost', lastResult.line);
    else if (this.#serverErrorLine && !(isComparable && version >= COUNTS_FAILED_ATTEMPTS)) {
      this.#flag('attempt_lost', this.#serverErrorLine);
    }
  }

  #readSystem(record: JsonObject, line: number): void {
    const { session } = this;
    if (record.subtype === 'init') {
      this.#inits++;
      this.#workSinceResult ??= line;
      this.firstInit ??= record.uuid;
      session.keys.push(keyOf(record));
      session.hasInit = true;
      session.version = versionRank(record.claude_code_version);
      session.project ??= asString(record.cwd);
      session.servedByAnthropic =
        record.served_by_anthropic == null ? undefined : record.served_by_anthropic === true;
    } else if (record.subtype === 'compact_boundary') this.#noteSideCall(line);
    else if (record.compact_result === 'failed') this.#flag('side_call_failed', line);
    else if (
      record.subtype === 'api_retry' &&
      !wasRefused(record.error_status, undefined, record.error)
    ) {
      if (typeof record.error_status === 'number' && record.error_status >= 500)
        this.#serverErrorLine ??= line;
      else this.#flag('attempt_lost', line);
    } else if (record.subtype === 'task_started' && record.task_type !== 'local_bash') {
      this.#openTasks.set(record.task_id, line);
    } else if (record.subtype === 'task_notification' && this.#openTasks.delete(record.task_id)) {
      if (record.status !== 'completed') this.#flag('interrupted', line);
    }
  }

  #readAssistant(record: JsonObject, line: number): void {
    const body = asObject(record.message);
    if (isSynthetic(body)) {
      const text = firstText(body);
      const isError = record.is_api_error_message ?? record.error ?? text?.startsWith('API Error');
      if (isError && !wasRefused(record.api_error_status, text, record.error))
        this.#flag('attempt_lost', line);
      return;
    }
    const message = readMessage(body, { file: this.session.file, line }, timeOf(record));
    message.inSubagent = record.parent_tool_use_id != null;
    if (this.#messages.add(message) && !message.id) this.session.keys.push(keyOf(record));
    if (this.#tools.note(body)) this.#noteSideCall(line);
    this.#justAborted = record.aborted === true;
  }

  #readUser(record: JsonObject, line: number): void {
    const body = asObject(record.message);
    const text = firstText(body) ?? '';
    if (this.#tools.showsFailedWebCall(body)) this.#flag('side_call_failed', line);
    if (text.startsWith(CUT_OFF)) this.#flag('output_not_final', line);
    else if (text.startsWith(INTERRUPTED)) {
      const inputIsSettled = this.#justAborted && !this.session.messages.at(-1)?.usedServerTool;
      this.#flag(inputIsSettled ? 'output_not_final' : 'interrupted', line);
    }
    this.#justAborted = false;
    const { usage } = asObject(record.tool_use_result);
    if (!isObject(usage) || !this.#tools.answersSpawn(body)) return;
    const { counts } = readMessage({ usage }, this.session, undefined).calls[0];
    if (wholeInput(counts) === 0) this.#flag('reply_without_usage', line);
    else this.session.unprinted.push({ file: this.session.file, line, counts });
  }

  #readResult(record: JsonObject, line: number): void {
    const { session } = this;
    const place = { file: session.file, line };
    const { result_index: index, model_usage_since_last_result: gained } = record;
    const key = keyOf(record);
    if (session.results.at(-1)?.key === key) return;
    // Only a stream's results say what they gained, so one with no `init` has lost its head.
    const isOutOfPlace = typeof index === 'number' && index !== 0 && index !== this.nextResultIndex;
    if (session.hasInit ? isOutOfPlace : gained !== undefined) this.#headlessLine ??= line;
    this.nextResultIndex = typeof index === 'number' ? index + 1 : 0;
    this.#workSinceResult = this.#suggestionSinceResult = undefined;

    const sinceLastResult = readSummary(gained, place);
    const sessionSoFar = sinceLastResult ? undefined : readSummary(record.modelUsage, place);
    if (!(gained === undefined ? sessionSoFar : sinceLastResult))
      this.#flag('summary_unreadable', line);
    const turnUsage = readMessage(record, place, undefined).calls[0].counts;
    session.keys.push(key);
    session.results.push({
      file: session.file,
      line,
      key,
      turnUsage,
      sessionSoFar,
      sinceLastResult,
      startsProcess: index === 0,
    });
    session.outcome = record.is_error || record.subtype !== 'success' ? 'failed' : 'succeeded';
  }

  #flag(code: ClaudeCode, line: number): void {
    this.session.gaps.push(claudeGaps.at(code, { file: this.session.file, line }));
  }
}

function keyOf(record: JsonObject): string {
  return asString(record.uuid) ?? digest(record);
}

function timeOf(record: JsonObject): number | undefined {
  return asTime(record.timestamp ?? record.written_at);
}
