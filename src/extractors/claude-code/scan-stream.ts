/** Reads one session's part of what `claude -p` prints: a stream of records, or a lone result. */
import { totalOf, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type Outcome } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import { readAnthropicUsage } from '../../providers/anthropic.js';
import { digest } from '../runs.js';
import { release, versionRank } from '../versions.js';
import type { ClaudeGap } from './gaps.js';
import { firstText, NOTICES, subagentUsage, SYNTHETIC, wasRefused, type Line } from './records.js';
import { inputKey, isMain, sameInput, wholeInput, withZeros, type Reply } from './replies.js';
import { Segment, SegmentScanner } from './scan-segment.js';
import { readSummary, type Summary } from './summaries.js';

export class Stream extends Segment {
  version: number | undefined;
  /** How many `init` records it has: one for each turn, and none if it is a lone result. */
  inits = 0;
  servedByAnthropic: boolean | undefined;
  results: Result[] = [];
  /** The last reply of each subagent that only its parent's tool result shows. */
  unprinted: (Place & Pick<Entry, 'counts' | 'thread' | 'time'>)[] = [];
  outcome: Outcome = 'unknown';
  endedAt: number | undefined;
}

/** The record that ends a turn. */
export interface Result extends Place, Pick<Entry, 'tier' | 'region' | 'cacheWrite1hTokens'> {
  key: string;
  /** `usage`. Like the price signals, it is of this turn's main thread alone. */
  counts: Counts;
  /** `model_usage_since_last_result`, which only recent versions state. */
  sinceLast: Summary | undefined;
  /** `modelUsage`, the total of the process so far. Read only where `sinceLast` is absent. */
  runningTotal: Summary | undefined;
  startsProcess: boolean;
}

/** From here on, `result.usage` includes an attempt that a server error cut short. */
const COUNTS_FAILED_ATTEMPTS = release('2.1.294');

export class StreamScanner extends SegmentScanner<Stream> {
  /** `result_index` counts up from 0 in each process, also across `/clear`. */
  nextResultIndex = 0;
  /** The line on which each background task that has not ended began. */
  readonly #openTasks = new Map<string | undefined, number>();
  /** A stream names a subagent by the tool call that started it, and a log by its task's id. */
  readonly #subagents = new Map<string | undefined, { id?: string; name?: string }>();
  readonly #resultKeys = new Set<string>();
  #workSinceResult: number | undefined;
  #suggestionSinceResult: number | undefined;
  #serverErrorLine: number | undefined;
  /** The first record that shows that the file has lost its head. */
  #headlessLine: number | undefined;
  /** The reply of the last line, if that line says that it was aborted. */
  #aborted: Reply | undefined;

  read(record: Line, line: number): void {
    const stream = this.segment;
    const { type } = record;
    this.line = line;
    stream.records++;
    stream.endedAt =
      record.timestamp ?? record.written_at ?? record.patch.end_time ?? stream.endedAt;
    stream.startedAt ??= stream.endedAt;
    if (type === 'assistant' || type === 'user') {
      this.#workSinceResult ??= line;
      if (stream.inits === 0) this.#headlessLine ??= line;
    }
    switch (type) {
      case 'system':
        return this.#readSystem(record);
      case 'assistant':
        return this.#readAssistant(record);
      case 'user':
        return this.#readUser(record);
      case 'result':
        return this.#readResult(record);
      case 'prompt_suggestion':
        this.#suggestionSinceResult = line;
        return this.noteSideCall('other', MAIN_THREAD, stream.endedAt);
      case 'tool_progress': {
        const retry = record.subagent_retry;
        if (isObjectAt(retry) && !wasRefused(retry.error_status, retry.error))
          this.#flagNow('attempt_lost');
      }
    }
  }

  finish(): Stream {
    const stream = this.segment;
    const { replies, results, inits } = stream;
    for (const reply of replies) reply.time ??= stream.startedAt;

    const [openTask] = this.#openTasks.values();
    const openLine = this.#workSinceResult ?? (results.length === 0 ? stream.line : openTask);
    if (openLine !== undefined) {
      stream.outcome = 'unknown';
      this.flag('stream_unfinished', openLine);
    } else if (inits > results.length) {
      // A process was killed, and a later one wrote on to the same file.
      this.flag('stream_unfinished', stream.line);
      this.flag('process_killed', stream.line);
    } else if (inits > 0 && inits < results.length) this.#headlessLine ??= stream.line;

    const suggestion = this.#suggestionSinceResult;
    if (this.#headlessLine) this.flag('records_missing', this.#headlessLine);
    if (suggestion) this.flag('late_suggestion', suggestion, MAIN_THREAD, stream.endedAt);
    const isReadable = results.every(({ sinceLast, runningTotal }) => sinceLast ?? runningTotal);
    if (inits > 0 && isReadable) this.#checkHiddenAttempts();
    if (stream.unprinted.length > 0) {
      const printed = new Set(replies.map(({ counts }) => inputKey(counts)));
      stream.unprinted = stream.unprinted.filter(({ counts }) => !printed.has(inputKey(counts)));
    }
    return stream;
  }

  protected threadOf(record: Line): string {
    const spawn = record.parent_tool_use_id.id;
    return spawn === undefined ? MAIN_THREAD : (this.#subagents.get(spawn)?.id ?? spawn);
  }

  /** Which records have a time differs by version. The rest are dated by the last one that did. */
  protected timeOf(): number | undefined {
    return this.segment.endedAt;
  }

  /**
   * An attempt that ended in an error event prints no assistant line. It can show in three ways,
   * which are tested in turn.
   */
  #checkHiddenAttempts(): void {
    const { replies, results, version = 0 } = this.segment;
    const main = replies.filter(isMain);
    const counted = totalOf(results);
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
      this.flag('attempt_lost', line, thread, time);
    }
    if (retries.some(isMain)) return;

    // 2. `result.usage` includes the failed attempt's input, and so exceeds the lines. That proves
    // nothing if a line's input is missing, or was still to be raised by a server tool.
    const isComparable = replies.every((it) => !it.usedServerTool && wholeInput(it.counts) > 0);
    if (lastResult && isComparable && wholeInput(counted) > wholeInput(listed)) {
      this.flag('attempt_lost', lastResult.line, MAIN_THREAD);
    } else if (this.#serverErrorLine && !(isComparable && version >= COUNTS_FAILED_ATTEMPTS)) {
      // 3. There is an `api_retry` with a 5xx status. That may also be a request that never began,
      // which only the second test can tell, and only in versions that count failed attempts.
      this.flag('attempt_lost', this.#serverErrorLine);
    }
  }

  #readSystem(record: Line): void {
    const { segment: stream, line } = this;
    const { subtype } = record;
    if (subtype === 'init') {
      const key = keyOf(record);
      this.#workSinceResult ??= line;
      this.openerId ??= key;
      stream.inits++;
      stream.marks.push(key);
      stream.version = versionRank(record.claude_code_version);
      stream.project ??= record.cwd;
      stream.servedByAnthropic = record.served_by_anthropic;
    } else if (subtype === 'api_retry' && !wasRefused(record.error_status, record.error.kind)) {
      if ((record.error_status ?? 0) >= 500) this.#serverErrorLine ??= line;
      else this.#flagNow('attempt_lost');
    } else if (subtype === 'task_started' && record.task_type !== 'local_bash') {
      this.#openTasks.set(record.task_id, line);
      this.#subagents.set(record.tool_use_id, { id: record.task_id, name: record.subagent_type });
    } else if (subtype === 'task_notification' && this.#openTasks.delete(record.task_id)) {
      if (record.status !== 'completed') this.#flagNow('interrupted', record.task_id);
    } else if (subtype === 'compact_boundary') this.readCompaction(record);
    else if (record.compact_result === 'failed') this.#flagNow('compaction_failed');
  }

  #readAssistant(record: Line): void {
    const { message } = record;
    const { replies, marks } = this.segment;
    if (message.model === SYNTHETIC) return this.#readSynthetic(record);
    const known = replies.length;
    const reply = this.readReplyLine(record, message, this.threadOf(record));
    this.#aborted = record.aborted ? reply : undefined;
    if (replies.length === known) return;
    const spawn = record.parent_tool_use_id.id;
    if (spawn) reply.subagent = this.#subagents.get(spawn)?.name ?? this.spawns.get(spawn);
    if (reply.responseId === undefined) marks.push(keyOf(record));
  }

  #readSynthetic(record: Line): void {
    const text = firstText(record.message.content, 'all');
    const { error, is_api_error_message: isMarked, api_error_status: status } = record;
    const isError = isMarked ?? (error.kind !== undefined || text.startsWith(NOTICES.apiError));
    if (isError && !wasRefused(status, error.kind, text)) this.flagAt('attempt_lost', record);
  }

  #readUser(record: Line): void {
    if (this.readUserLine(record).startsWith(NOTICES.interrupted)) {
      // An aborted reply has its line, so its input is known, unless a server tool was to raise it.
      const isInputKnown = this.#aborted?.usedServerTool === false;
      this.flagAt(isInputKnown ? 'reply_cut_off' : 'interrupted', record);
    }
    this.#aborted = undefined;

    const { usage, agentId: thread } = record.tool_use_result;
    if (usage.kind !== 'object' || !this.answersSpawn(record)) return;
    const { file, endedAt: time, unprinted } = this.segment;
    const counts = withZeros(readAnthropicUsage(usage.read(subagentUsage), undefined)[0].counts);
    if (wholeInput(counts) === 0) this.#flagNow('reply_without_usage', thread);
    else unprinted.push({ file, line: this.line, counts, thread, time });
  }

  #readResult(record: Line): void {
    const { segment: stream, line } = this;
    const key = keyOf(record);
    // A stream does not print the prompt that lies between two turns.
    this.uninterrupted = undefined;
    if (this.#resultKeys.has(key)) return;
    this.#resultKeys.add(key);
    const { result_index: index, model_usage_since_last_result: statedSinceLast } = record;
    const statesSinceLast = statedSinceLast.kind !== 'absent';
    const isOutOfPlace = index !== undefined && index !== 0 && index !== this.nextResultIndex;
    // Only a stream's results have `model_usage_since_last_result`. One that has it with no `init`
    // before it, or whose index skips, shows that earlier lines are missing.
    if (stream.inits > 0 ? isOutOfPlace : statesSinceLast) this.#headlessLine ??= line;
    this.nextResultIndex = index === undefined ? 0 : index + 1;
    this.#workSinceResult = this.#suggestionSinceResult = undefined;

    const place = { file: stream.file, line };
    const sinceLast = readSummary(statedSinceLast, place);
    const runningTotal = sinceLast ? undefined : readSummary(record.modelUsage, place);
    if (!(statesSinceLast ? sinceLast : runningTotal)) this.flag('summary_unreadable');
    const [turn] = readAnthropicUsage(record.usage, undefined);
    stream.marks.push(key);
    stream.results.push({
      file: stream.file,
      line,
      key,
      counts: withZeros(turn.counts),
      tier: turn.tier,
      region: turn.region,
      cacheWrite1hTokens: turn.cacheWrite1hTokens,
      sinceLast,
      runningTotal,
      startsProcess: index === 0,
    });
    stream.outcome = record.is_error || record.subtype !== 'success' ? 'failed' : 'succeeded';
  }

  /** For a record that is not in the thread of its gap. */
  #flagNow(name: ClaudeGap, thread?: string): void {
    this.flag(name, this.line, thread, this.segment.endedAt);
  }
}

function keyOf(record: Line): string {
  return record.uuid.text ?? digest(wholeOf(record));
}
