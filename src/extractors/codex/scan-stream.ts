/**
 * Reads the output of one `codex exec --json`. It names no model and no time, and its only usage is
 * the thread's running total at the end of the turn:
 *
 *     {"type":"thread.started","thread_id":"019bc7fd-…"}
 *     {"type":"turn.completed","usage":{"input_tokens":15575,"cached_input_tokens":4917,"output_tokens":431}}
 */
import { isBlank, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import { repeatCounter } from '../../collections.js';
import { either, fields, isObjectAt, kind, prefix, reread, wholeOf } from '../../input/fields.js';
import { PartReader, type Part } from '../parts.js';
import { digest } from '../runs.js';
import { codexGaps, failureOf, isDisconnect, type CodexCode } from './gaps.js';
import { addMentions, countInfo, countsOf, usage, type Line, type Mention } from './records.js';
import { RunningTotal, type Count } from './running-total.js';

/**
 * What one process printed of one thread. The app server, and `exec` before 0.45, print a count for
 * each request, and those are the `entries`.
 */
export interface Stream extends Part<'exec' | 'old-exec' | 'app-server'> {
  /** It names no thread, so `sessionId` is made from its content. */
  isUnnamed?: boolean;
  /** The thread's running total at the last completed turn. */
  total?: Entry;
  /** From the app server: the running total after each entry. */
  totalsAfter?: Counts[];
  parentId?: string;
  mentions?: Mention[];
  /** Why its turn failed, in our own words. */
  failure?: string;
}

/** Before 0.45 a stream was a line of settings, and then Codex's internal events under `msg`. */
const oldEvent = fields(
  either({
    flat: usage,
    event: { info: countInfo, input_tokens: kind, rate_limits: kind, message: prefix(400) },
  }),
);
const OLD_WORK_BEGINS = /^task_started$|_begin$/;

export class StreamReader extends PartReader<Stream, Line, CodexCode> {
  protected readonly gaps = codexGaps;
  readonly #mentions: Mention[] = [];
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
  override start({ type, thread_id }: Line): void {
    const threadId = type === 'thread.started' ? thread_id : undefined;
    this.begin('exec', threadId ?? '').isUnnamed = threadId === undefined;
    this.part.mentions = this.#mentions;
  }

  override read(record: Line): void {
    const { type, item } = record;
    const stream = this.part;
    if (type === undefined) return this.#readOld(record);
    if (stream.isUnnamed) this.#content += contentOf(record);
    if (isObjectAt(item)) return this.#readItem(type, item);
    const message = record.error.message ?? record.message;
    this.#readMessage(message);
    if (type === 'turn.completed') return this.#complete(countsOf(record.usage));
    stream.marks.push(`${type} ${this.#lastItem} ${stream.gaps.length}`);
    if (type === 'turn.started') this.#hasEnded = false;
    else if (type === 'turn.failed') {
      this.#hasEnded = true;
      stream.outcome = 'failed';
      stream.failure = failureOf(message ?? '');
      this.loseIfAlone('failed_stream');
    }
  }

  override finish(): void {
    const { part: stream, file } = this;
    const hasNoCount = stream.form === 'old-exec' && stream.entries.length === 0;
    if (!this.#hasEnded) this.lose('turn_unfinished');
    if (hasNoCount) this.lose('attempt_without_usage', {}, stream);
    // Versions 0.147 to 0.160 leave out the spawn, and show only the wait for the child.
    const line = this.#collaborationLine;
    if (line && this.#mentions.length === 0)
      this.loseIfAlone('rollout_missing', {}, { file, line });
    if (!stream.isUnnamed) return;
    // A running total with no thread id may repeat any other stream or rollout.
    const doubts = stream.total && 'everything';
    if (this.#oldModel === undefined) this.lose('header_missing', { doubts }, stream);
    stream.sessionId = `codex-stream-${digest(this.#content)}`;
  }

  #readItem(type: string, item: Line['item']): void {
    const { id = '', type: itemType } = item;
    const { marks } = this.part;
    // Every invocation counts its items from `item_0`. The text of the first ten tells them apart.
    const isEarly = id.length <= 'item_9'.length;
    if (isEarly) marks.push(checksumOf(`${type}${id}${item.command.start ?? item.text}`));
    else if (id !== this.#lastItem) marks.push(id);
    this.#lastItem = id;
    if (itemType === 'error') return this.#readMessage(item.message);
    this.#hasOutput = true;
    if (itemType === 'web_search' && type === 'item.completed') this.#webSearches++;
    if (itemType === 'collab_tool_call') this.#collaborationLine ??= this.line;
    addMentions(item, this.line, this.#mentions);
  }

  #readMessage(message: string | undefined): void {
    if (isDisconnect(message)) this.lose('attempt_without_usage');
  }

  #complete(counts: Counts | undefined): void {
    const { part: stream, file, line } = this;
    this.#hasEnded = true;
    stream.outcome = 'succeeded';
    stream.marks.push(`total ${JSON.stringify(counts)}`);
    if (!counts) return this.loseIfAlone('usage_unreadable');
    const webSearches = this.#webSearches || undefined;
    stream.total = { kind: 'remainder', counts, thread: MAIN_THREAD, webSearches, file, line };
    if (isBlank(counts) && this.#hasOutput) this.loseIfAlone('stream_usage_zero');
  }

  /** No event ends an old stream: it is whole once an answer is followed by its count. */
  #readOld(record: Line): void {
    const { part: stream, file, line } = this;
    const model = (this.#oldModel ??= record.model);
    const { type = '' } = record.msg;
    const { flat, event } = reread(record.msg, oldEvent);
    const hash = digest(wholeOf(record));
    this.#content += hash;
    stream.form = 'old-exec';
    const timesSeen = this.#timesSeen(hash);
    stream.marks.push(`${hash} ${timesSeen}`);
    this.#readMessage(event.message);
    if (type === 'token_count') {
      // Version 0.29 states each request's counts directly, with no running total.
      const stated = event.input_tokens === 'absent' ? undefined : countsOf(flat);
      const count: Count = stated
        ? { is: 'request', counts: stated }
        : (this.#oldTotal ??= new RunningTotal(false)).read(event.info);
      if (count.fault) this.lose(count.fault);
      // A conversation only grows, so no two of its requests have the same counts.
      if (stated && timesSeen > 1) this.lose('count_repeated');
      if (count.is === 'request') {
        const { counts } = count;
        stream.entries.push({ kind: 'call', counts, model, thread: MAIN_THREAD, file, line });
      } else if (event.rate_limits === 'absent') {
        // Later versions also send a count as each response opens, to pass on the rate limits.
        this.lose('attempt_without_usage');
      }
      this.#hasEnded = this.#oldAnswered;
    } else if (type === 'task_complete') this.#hasEnded = true;
    else if (type === 'agent_message' || OLD_WORK_BEGINS.test(type)) {
      this.#oldAnswered = type === 'agent_message';
      this.#hasEnded = false;
    }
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
