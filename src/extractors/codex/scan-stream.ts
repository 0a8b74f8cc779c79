/**
 * Reads the output of one `codex exec --json`. It names no model and no time, and its only usage is
 * the thread's running total at the end of the turn:
 *
 *     {"type":"thread.started","thread_id":"019bc7fd-…"}
 *     {"type":"turn.completed","usage":{"input_tokens":15575,"cached_input_tokens":4917,"output_tokens":431}}
 */
import { isBlank, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry, type Outcome } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { repeatCounter } from '../../collections.js';
import { either, fields, isObjectAt, kind, prefix, reread, wholeOf } from '../../input/fields.js';
import { digest } from '../runs.js';
import { codexGaps, failureOf, isDisconnect, type CodexCode } from './gaps.js';
import { addMentions, countInfo, countsOf, usage, type Line, type Mention } from './records.js';
import { RunningTotal, type Count } from './running-total.js';

/** What one process printed of one thread. */
export interface Stream extends Place {
  /** Made from its content, unless `isNamed`. */
  threadId: string;
  isNamed: boolean;
  /** For `settleCopies`, to tell a copy from another invocation of the same thread. */
  marks: (string | number)[];
  /** The thread's running total at the last completed turn. */
  total?: Entry;
  /** The app server, and `exec` before 0.45, print a count for each request. */
  calls?: Entry[];
  /** From the app server: the running total after each call, and what it says of the thread. */
  totalsAfter?: Counts[];
  parentId?: string;
  project?: string;
  startedAt?: number;
  /** Losses that hold even if the rollout is here too. */
  gaps: Gap[];
  gapsIfAlone: Gap[];
  mentions: Mention[];
  outcome: Outcome;
  /** Why its turn failed, in our own words. */
  failure?: string;
}

export function emptyStream(threadId: string | undefined, { file, line }: Place): Stream {
  return {
    threadId: threadId ?? '',
    isNamed: threadId !== undefined,
    file,
    line,
    marks: [],
    gaps: [],
    gapsIfAlone: [],
    mentions: [],
    outcome: 'unknown',
  };
}

/** Before 0.45 a stream was a line of settings, and then Codex's internal events under `msg`. */
const oldEvent = fields(
  either({
    flat: usage,
    event: { info: countInfo, input_tokens: kind, rate_limits: kind, message: prefix(400) },
  }),
);
const OLD_WORK_BEGINS = /^task_started$|_begin$/;

export class StreamReader {
  readonly #stream: Stream;
  #line: number;
  /** For a stream with no thread id: what its id is made from. */
  #content = '';
  #lastItem = '';
  #hasEnded = false;
  #hasOutput = false;
  #webSearches = 0;
  #collaborationLine: number | undefined;
  #oldTotal: RunningTotal | undefined;
  readonly #timesSeen = repeatCounter();
  #oldModel: string | undefined;
  #oldAnswered = false;

  /** Without a thread id the stream is an old one, or has lost its first line. */
  constructor(threadId: string | undefined, place: Place) {
    this.#stream = emptyStream(threadId, place);
    this.#line = place.line;
  }

  read(record: Line, line: number): void {
    const { type, item } = record;
    this.#line = line;
    if (type === undefined) return this.#readOld(record);
    if (!this.#stream.isNamed) this.#content += contentOf(record);
    if (isObjectAt(item)) return this.#readItem(type, item);
    const message = record.error.message ?? record.message;
    this.#readMessage(message);
    if (type === 'turn.completed') return this.#complete(countsOf(record.usage));
    this.#stream.marks.push(`${type} ${this.#lastItem} ${this.#stream.gaps.length}`);
    if (type === 'turn.started') this.#hasEnded = false;
    else if (type === 'turn.failed') {
      this.#hasEnded = true;
      this.#stream.outcome = 'failed';
      this.#stream.failure = failureOf(message ?? '');
      this.#stream.gapsIfAlone.push(this.#gap('failed_stream'));
    }
  }

  finish(): Stream {
    const stream = this.#stream;
    if (!this.#hasEnded) stream.gaps.push(this.#gap('turn_unfinished'));
    if (stream.calls?.length === 0)
      stream.gaps.push(this.#gap('attempt_without_usage', stream.line));
    // Versions 0.147 to 0.160 leave out the spawn, and show only the wait for the child.
    if (this.#collaborationLine && stream.mentions.length === 0) {
      stream.gapsIfAlone.push(this.#gap('rollout_missing', this.#collaborationLine));
    }
    if (!stream.isNamed) {
      if (this.#oldModel === undefined) stream.gaps.push(this.#gap('header_missing', stream.line));
      stream.threadId = `codex-stream-${digest(this.#content)}`;
    }
    return stream;
  }

  #readItem(type: string, item: Line['item']): void {
    const { id = '', type: itemType } = item;
    // Every invocation counts its items from `item_0`. The text of the first ten tells them apart.
    const isEarly = id.length <= 'item_9'.length;
    if (isEarly)
      this.#stream.marks.push(checksumOf(`${type}${id}${item.command.start ?? item.text}`));
    else if (id !== this.#lastItem) this.#stream.marks.push(id);
    this.#lastItem = id;
    if (itemType === 'error') return this.#readMessage(item.message);
    this.#hasOutput = true;
    if (itemType === 'web_search' && type === 'item.completed') this.#webSearches++;
    if (itemType === 'collab_tool_call') this.#collaborationLine ??= this.#line;
    addMentions(item, this.#line, this.#stream.mentions);
  }

  #readMessage(message: string | undefined): void {
    if (isDisconnect(message)) this.#stream.gaps.push(this.#gap('attempt_without_usage'));
  }

  #complete(counts: Counts | undefined): void {
    const stream = this.#stream;
    this.#hasEnded = true;
    stream.outcome = 'succeeded';
    stream.marks.push(`total ${JSON.stringify(counts)}`);
    if (!counts) return void stream.gapsIfAlone.push(this.#gap('usage_unreadable'));
    const webSearches = this.#webSearches || undefined;
    stream.total = {
      kind: 'remainder',
      counts,
      thread: MAIN_THREAD,
      webSearches,
      file: stream.file,
      line: this.#line,
    };
    if (isBlank(counts) && this.#hasOutput) stream.gapsIfAlone.push(this.#gap('stream_usage_zero'));
  }

  /** No event ends an old stream: it is whole once an answer is followed by its count. */
  #readOld(record: Line): void {
    const { marks, file, gaps } = this.#stream;
    const calls = (this.#stream.calls ??= []);
    const model = (this.#oldModel ??= record.model);
    const { type = '' } = record.msg;
    const { flat, event } = reread(record.msg, oldEvent);
    const hash = digest(wholeOf(record));
    this.#content += hash;
    marks.push(`${hash} ${this.#timesSeen(hash)}`);
    this.#readMessage(event.message);
    if (type === 'token_count') {
      // Version 0.29 states each request's counts directly, with no running total.
      const stated = event.input_tokens === 'absent' ? undefined : countsOf(flat);
      const count: Count = stated
        ? { is: 'request', counts: stated }
        : (this.#oldTotal ??= new RunningTotal(false)).read(event.info);
      if (count.fault) gaps.push(this.#gap(count.fault));
      if (count.is === 'request') {
        calls.push({
          kind: 'call',
          counts: count.counts,
          model,
          thread: MAIN_THREAD,
          file,
          line: this.#line,
        });
      } else if (event.rate_limits === 'absent') {
        // Later versions also send a count as each response opens, to pass on the rate limits.
        gaps.push(this.#gap('attempt_without_usage'));
      }
      this.#hasEnded = this.#oldAnswered;
    } else if (type === 'task_complete') this.#hasEnded = true;
    else if (type === 'agent_message' || OLD_WORK_BEGINS.test(type)) {
      this.#oldAnswered = type === 'agent_message';
      this.#hasEnded = false;
    }
  }

  #gap(name: CodexCode, line = this.#line): Gap {
    return codexGaps.at(name, { file: this.#stream.file, line });
  }
}

/** What a record adds to the id of a stream that names no thread. Saved reports hold such ids. */
function contentOf({ type, item, usage: stated }: Line): string {
  const mark = isObjectAt(item)
    ? (item.command.length ?? checksumOf(item.text ?? ''))
    : wholeOf(stated);
  return JSON.stringify([type, mark]);
}

function checksumOf(text: string): number {
  let sum = 0;
  for (let at = 0; at < text.length; at++) sum = (Math.imul(sum, 31) + text.charCodeAt(at)) | 0;
  return sum;
}
