import { isBlank, type Counts } from '../../accounting/counts.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { asObject, asString, type JsonObject } from '../../json.js';
import { digest } from '../runs.js';
import type { Stream } from './facts.js';
import { codexGaps, failureOf, type CodexCode } from './gaps.js';
import { addMentions } from './mentions.js';
import { RunningTotal, type CountMeaning } from './running-total.js';
import { trailOf } from './trail.js';
import { readUsage } from './usage.js';

const DISCONNECTED = /stream disconnected/i;
const OLD_WORK_BEGINS = /^task_started$|_begin$/;

/** Reads the output of one `codex exec --json`. */
export class StreamReader {
  readonly #stream: Stream;
  #lastLine: number;
  #trail = '';
  #lastItem = '';
  #ended = false;
  #hasOutput = false;
  #collaborationLine: number | undefined;
  /** Before 0.45 the events were Codex's internal ones, after a line of settings. */
  readonly #oldTotal = new RunningTotal(false);
  #oldModel: string | undefined;
  #oldAnswered = false;

  /** Without a thread id the stream is an old one, or has lost its head. */
  constructor(threadId: string | undefined, { file, line }: Place) {
    this.#stream = {
      threadId: threadId ?? '',
      file,
      line,
      isNamed: threadId !== undefined,
      marks: [],
      gaps: [],
      gapsIfAlone: [],
      mentions: [],
      outcome: 'unknown',
    };
    this.#lastLine = line;
  }

  read(record: JsonObject, line: number): void {
    const item = asObject(record.item ?? record.msg);
    this.#lastLine = line;
    const { marks, isNamed } = this.#stream;
    const trail = trailOf(record);
    if (!isNamed) this.#trail += trail;
    if (record.item) this.#lastItem = String(asString(item.id));
    if (record.type === undefined) marks.push(digest([marks.at(-1), trail]));
    else
      marks.push(
        record.usage
          ? trail
          : `${trail}${this.#lastItem}${record.item ? '' : this.#stream.gaps.length}`,
      );
    const message = asObject(record.error).message ?? record.message ?? item.message;
    if (DISCONNECTED.test(asString(message) ?? '')) {
      this.#stream.gaps.push(this.#gap('attempt_without_usage', line));
    }
    if (record.type === undefined) this.#readOld(record, item, line);
    else if (record.type === 'turn.started') this.#ended = false;
    else if (record.type === 'turn.completed') this.#complete(readUsage(record.usage), line);
    else if (record.type === 'turn.failed') this.#fail(asString(message), line);
    else if (record.item) {
      this.#hasOutput ||= item.type !== 'error';
      if (item.type === 'collab_tool_call') this.#collaborationLine ??= line;
      addMentions(item, line, this.#stream.mentions);
    }
  }

  finish(): Stream {
    const stream = this.#stream;
    if (!this.#ended) stream.gaps.push(this.#gap('turn_unfinished', this.#lastLine));
    if (stream.calls?.length === 0)
      stream.gaps.push(this.#gap('attempt_without_usage', stream.line));
    // Versions 0.147 to 0.160 leave out the spawn, and show only the wait for the child.
    if (this.#collaborationLine && stream.mentions.length === 0) {
      stream.gapsIfAlone.push(this.#gap('rollout_missing', this.#collaborationLine));
    }
    if (!stream.isNamed) {
      const hasHead = stream.calls !== undefined && this.#oldModel !== undefined;
      if (!hasHead) stream.gaps.push(this.#gap('header_missing', stream.line));
      stream.threadId = `codex-stream-${digest(this.#trail)}`;
    }
    return stream;
  }

  #complete(counts: Counts | undefined, line: number): void {
    const stream = this.#stream;
    this.#ended = true;
    stream.outcome = 'succeeded';
    if (!counts) {
      stream.gapsIfAlone.push(this.#gap('usage_unreadable', line));
      return;
    }
    stream.total = { counts, line };
    if (isBlank(counts) && this.#hasOutput) {
      stream.gapsIfAlone.push(this.#gap('stream_usage_zero', line));
    }
  }

  #fail(message = '', line: number): void {
    this.#stream.failure = failureOf(message);
    this.#ended = true;
    this.#stream.outcome = 'failed';
    this.#stream.gapsIfAlone.push(this.#gap('failed_stream', line));
  }

  /** No event ends an old stream: it is whole once an answer is followed by its count. */
  #readOld(record: JsonObject, event: JsonObject, line: number): void {
    const calls = (this.#stream.calls ??= []);
    const model = (this.#oldModel ??= asString(record.model));
    if (event.type === 'token_count') {
      const count = this.#readOldCount(event);
      const place = { file: this.#stream.file, line };
      if (count.fault) this.#stream.gaps.push(this.#gap(count.fault, line));
      if (count.is === 'request')
        calls.push({ kind: 'call', counts: count.counts, model, ...place });
      // Later versions also send a count as each response opens, to pass on the rate limits.
      else if (!('rate_limits' in event)) {
        this.#stream.gaps.push(this.#gap('attempt_without_usage', line));
      }
      this.#ended = this.#oldAnswered;
    } else if (event.type === 'task_complete') this.#ended = true;
    else if (event.type === 'agent_message') {
      this.#oldAnswered = true;
      this.#ended = false;
    } else if (OLD_WORK_BEGINS.test(asString(event.type) ?? '')) {
      this.#ended = this.#oldAnswered = false;
    }
  }

  /** Version 0.29 states each request's counts directly, with no running total. */
  #readOldCount(event: JsonObject): CountMeaning {
    const counts = 'input_tokens' in event ? readUsage(event) : undefined;
    return counts ? { is: 'request', counts } : this.#oldTotal.read(event.info);
  }

  #gap(code: CodexCode, line: number): Gap {
    return codexGaps.at(code, { file: this.#stream.file, line });
  }
}
