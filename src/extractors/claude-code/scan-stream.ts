/** Reads one session's part of what `claude -p` prints: a stream of records, or a lone result. */
import { MAIN_THREAD, type Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { sumCounts, totalOf, type Counts } from '../../accounting/counts.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import { readAnthropicUsage } from '../../providers/anthropic.js';
import { digest } from '../runs.js';
import { release, versionRank } from '../versions.js';
import { Conversation, newSegment, type Segment } from './conversation.js';
import type { ClaudeGap } from './gaps.js';
import { firstText, NOTICES, subagentUsage, SYNTHETIC, wasRefused, type Line } from './records.js';
import { inputKey, isMain, sameInput, wholeInput, withZeros, type Reply } from './replies.js';
import { readSummary, type Summary } from './summaries.js';

export interface Stream extends Segment {
  version: number | undefined;
  /** It has an `init` record, and so is more than a lone result. */
  hasInit: boolean;
  servedByAnthropic: boolean | undefined;
  results: Result[];
  /** The last reply of each subagent that only its parent's tool result shows. */
  unprinted: (Place & { counts: Counts; thread: string | undefined; time: number | undefined })[];
  outcome: Outcome;
  endedAt: number | undefined;
}

/** The record that ends a turn. */
export interface Result extends Place {
  key: string;
  /** This turn's main thread alone. */
  turnUsage: Counts;
  /** How the main thread's calls were priced. */
  tier: string | undefined;
  region: string | undefined;
  cacheWrite1hTokens: number | undefined;
  /** `model_usage_since_last_result`, which only recent versions state. */
  sinceLast: Summary | undefined;
  /** `modelUsage`, the total of the process so far. Read only where `sinceLast` is absent. */
  runningTotal: Summary | undefined;
  startsProcess: boolean;
}

/** From here on, `result.usage` includes an attempt that a server error cut short. */
const COUNTS_FAILED_ATTEMPTS = release('2.1.294');

export class StreamScanner {
  readonly stream: Stream;
  /** `result_index` counts up from 0 in each process, also across `/clear`. */
  nextResultIndex = 0;
  /** The `uuid` of the first `init` record. */
  firstInit: string | undefined;
  readonly #conversation: Conversation;
  /** The line on which each background task that has not ended began. */
  readonly #openTasks = new Map<string | undefined, number>();
  /** A stream names a subagent by the tool call that started it, and a log by its task's id. */
  readonly #subagents = new Map<string | undefined, { id?: string; name?: string }>();
  #inits = 0;
  #workSinceResult: number | undefined;
  #suggestionSinceResult: number | undefined;
  #serverErrorLine: number | undefined;
  /** The first record that shows that the file has lost its head. */
  #headlessLine: number | undefined;
  /** The reply of the last line, if that line says that it was aborted. */
  #aborted: Reply | undefined;

  constructor(sessionId: string, place: Place) {
    this.stream = Object.assign(newSegment(sessionId, place), {
      version: undefined,
      hasInit: false,
      servedByAnthropic: undefined,
      results: [],
      unprinted: [],
      outcome: 'unknown' as const,
      endedAt: undefined,
    });
    this.#conversation = new Conversation(this.stream);
  }

  read(record: Line, line: number): void {
    const { stream } = this;
    const { type } = record;
    stream.records++;
    // Which records have a time differs by version. The rest are dated by the last one that did.
    stream.endedAt =
      record.timestamp ?? record.written_at ?? record.patch.end_time ?? stream.endedAt;
    stream.startedAt ??= stream.endedAt;
    if (type === 'assistant' || type === 'user') {
      this.#workSinceResult ??= line;
      if (!stream.hasInit) this.#headlessLine ??= line;
    }
    switch (type) {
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
        return this.#conversation.noteSideCall('other', line, MAIN_THREAD, stream.endedAt);
      case 'tool_progress': {
        const retry = record.subagent_retry;
        if (isObjectAt(retry) && !wasRefused(retry.error_status, retry.error))
          this.#flag('attempt_lost', line);
      }
    }
  }

  finish(): Stream {
    const { stream } = this;
    const { replies, results } = stream;
    for (const reply of replies) reply.time ??= stream.startedAt;

    const [openTask] = this.#openTasks.values();
    const openLine = this.#workSinceResult ?? (results.length === 0 ? stream.line : openTask);
    if (openLine !== undefined) {
      stream.outcome = 'unknown';
      this.#conversation.flag('stream_unfinished', openLine);
    } else if (this.#inits > results.length) {
      // A process was killed, and a later one wrote on to the same file.
      this.#conversation.flag('stream_unfinished', stream.line);
      this.#conversation.flag('process_killed', stream.line);
    } else if (stream.hasInit && this.#inits < results.length) this.#headlessLine ??= stream.line;

    if (this.#headlessLine) this.#conversation.flag('records_missing', this.#headlessLine);
    if (this.#suggestionSinceResult)
      this.#flag('late_suggestion', this.#suggestionSinceResult, MAIN_THREAD);
    const isReadable = results.every(({ sinceLast, runningTotal }) => sinceLast ?? runningTotal);
    if (stream.hasInit && isReadable) this.#checkHiddenAttempts();
    if (stream.unprinted.length > 0) {
      const printed = new Set(replies.map(({ counts }) => inputKey(counts)));
      stream.unprinted = stream.unprinted.filter(({ counts }) => !printed.has(inputKey(counts)));
    }
    return stream;
  }

  /**
   * An attempt that ended in an error event prints no assistant line. It can show in three ways,
   * which are tested in turn.
   */
  #checkHiddenAttempts(): void {
    const { replies, results, version = 0 } = this.stream;
    const main = replies.filter(isMain);
    const counted = turnUsageOf(results);
    const listed = totalOf(main);
    const lastResult = results.at(-1);

    // 1. Claude Code retries without streaming, and unlike a streamed reply, that one is printed
    // with its stop reason. But some versions, such as 2.0.46, print a stop reason on every reply.
    // So for the main thread, `result.usage` must also differ from the lines.
    const printsStopReasons = main.length > 0 && main.every(({ stopped }) => stopped);
    const mainDiffers = lastResult ? !sameInput(counted, listed) : !printsStopReasons;
    const retries = replies.filter(
      (it) => it.stopped && (isMain(it) ? mainDiffers : !printsStopReasons),
    );
    for (const { line, thread, time } of printsStopReasons ? retries.slice(0, 1) : retries) {
      this.#conversation.flag('attempt_lost', line, thread, time);
    }
    if (retries.some(isMain)) return;

    // 2. `result.usage` includes the failed attempt's input, and so exceeds the lines. That proves
    // nothing if a line's input is missing, or was still to be raised by a server tool.
    const isComparable = replies.every((it) => !it.usedServerTool && wholeInput(it.counts) > 0);
    if (lastResult && isComparable && wholeInput(counted) > wholeInput(listed)) {
      this.#conversation.flag('attempt_lost', lastResult.line, MAIN_THREAD);
    } else if (this.#serverErrorLine && !(isComparable && version >= COUNTS_FAILED_ATTEMPTS)) {
      // 3. There is an `api_retry` with a 5xx status. That may also be a request that never began,
      // which only the second test can tell, and only in versions that count failed attempts.
      this.#conversation.flag('attempt_lost', this.#serverErrorLine);
    }
  }

  #readSystem(record: Line, line: number): void {
    const { stream } = this;
    switch (record.subtype) {
      case 'init': {
        const key = keyOf(record);
        this.#inits++;
        this.#workSinceResult ??= line;
        this.firstInit ??= key;
        stream.marks.push(key);
        stream.hasInit = true;
        stream.version = versionRank(record.claude_code_version);
        stream.project ??= record.cwd;
        stream.servedByAnthropic = record.served_by_anthropic;
        return;
      }
      case 'api_retry': {
        const { error_status: status } = record;
        if (wasRefused(status, record.error.kind)) return;
        if (status !== undefined && status >= 500) this.#serverErrorLine ??= line;
        else this.#flag('attempt_lost', line);
        return;
      }
      case 'compact_boundary':
        return this.#conversation.noteSideCall(
          'compaction',
          line,
          this.#threadOf(record),
          stream.endedAt,
          record.compact_metadata.pre_tokens,
        );
      case 'task_started':
        if (record.task_type === 'local_bash') return;
        this.#openTasks.set(record.task_id, line);
        this.#subagents.set(record.tool_use_id, { id: record.task_id, name: record.subagent_type });
        return;
      case 'task_notification':
        if (this.#openTasks.delete(record.task_id) && record.status !== 'completed') {
          this.#conversation.flag('interrupted', line, record.task_id, stream.endedAt);
        }
        return;
      default:
        if (record.compact_result === 'failed') this.#flag('compaction_failed', line);
    }
  }

  #readAssistant(record: Line, line: number): void {
    const { message } = record;
    const { replies, marks, endedAt } = this.stream;
    const thread = this.#threadOf(record);
    if (message.model === SYNTHETIC) {
      const text = firstText(message.content, 'all');
      const { kind } = record.error;
      const isError =
        record.is_api_error_message ?? (kind !== undefined || text.startsWith(NOTICES.apiError));
      if (isError && !wasRefused(record.api_error_status, kind, text))
        this.#flag('attempt_lost', line, thread);
      return;
    }
    const known = replies.length;
    const reply = this.#conversation.readReplyLine({ timestamp: endedAt }, message, line, thread);
    this.#aborted = record.aborted ? reply : undefined;
    if (replies.length === known) return;
    const spawn = record.parent_tool_use_id.id;
    if (spawn)
      reply.subagent = this.#subagents.get(spawn)?.name ?? this.#conversation.spawnedBy(spawn);
    if (reply.responseId === undefined) marks.push(keyOf(record));
  }

  #readUser(record: Line, line: number): void {
    const { message, tool_use_result: result } = record;
    const { file, endedAt: time, unprinted } = this.stream;
    const thread = this.#threadOf(record);
    const opening = this.#conversation.readUserLine({ timestamp: time }, message, line, thread);
    if (opening.startsWith(NOTICES.cutOff)) this.#flag('reply_cut_off', line, thread);
    else if (opening.startsWith(NOTICES.interrupted)) {
      // An aborted reply has its line, so its input is known, unless a server tool was to raise it.
      const isInputKnown = this.#aborted?.usedServerTool === false;
      this.#flag(isInputKnown ? 'reply_cut_off' : 'interrupted', line, thread);
    }
    this.#aborted = undefined;

    if (result.usage.kind !== 'object' || !this.#conversation.answersSpawn(message)) return;
    const counts = withZeros(
      readAnthropicUsage(result.usage.read(subagentUsage), undefined)[0].counts,
    );
    if (wholeInput(counts) === 0) this.#flag('reply_without_usage', line, result.agentId);
    else unprinted.push({ file, line, counts, thread: result.agentId, time });
  }

  #readResult(record: Line, line: number): void {
    const { stream } = this;
    const key = keyOf(record);
    if (stream.results.at(-1)?.key === key) return;
    const { result_index: index, model_usage_since_last_result: statedSinceLast } = record;
    const statesSinceLast = statedSinceLast.kind !== 'absent';
    const isOutOfPlace = index !== undefined && index !== 0 && index !== this.nextResultIndex;
    // Only a stream's results have `model_usage_since_last_result`. One that has it with no `init`
    // before it, or whose index skips, shows that earlier lines are missing.
    if (stream.hasInit ? isOutOfPlace : statesSinceLast) this.#headlessLine ??= line;
    this.nextResultIndex = index === undefined ? 0 : index + 1;
    this.#workSinceResult = this.#suggestionSinceResult = undefined;

    const place = { file: stream.file, line };
    const sinceLast = readSummary(statedSinceLast, place);
    const runningTotal = sinceLast ? undefined : readSummary(record.modelUsage, place);
    if (!(statesSinceLast ? sinceLast : runningTotal))
      this.#conversation.flag('summary_unreadable', line);
    const [turn] = readAnthropicUsage(record.usage, undefined);
    stream.marks.push(key);
    stream.results.push({
      file: stream.file,
      line,
      key,
      turnUsage: withZeros(turn.counts),
      tier: turn.tier,
      region: turn.region,
      cacheWrite1hTokens: turn.cacheWrite1hTokens,
      sinceLast,
      runningTotal,
      startsProcess: index === 0,
    });
    stream.outcome = record.is_error || record.subtype !== 'success' ? 'failed' : 'succeeded';
  }

  #threadOf(record: Line): string {
    const spawn = record.parent_tool_use_id.id;
    return spawn === undefined ? MAIN_THREAD : (this.#subagents.get(spawn)?.id ?? spawn);
  }

  /** Adds a gap at the time of the record that was just read. */
  #flag(name: ClaudeGap, line: number, thread?: string): void {
    this.#conversation.flag(name, line, thread, this.stream.endedAt);
  }
}

export function turnUsageOf(results: readonly Result[]): Counts {
  return sumCounts(results.map(({ turnUsage }) => turnUsage));
}

function keyOf(record: Line): string {
  return record.uuid.text ?? digest(wholeOf(record));
}
