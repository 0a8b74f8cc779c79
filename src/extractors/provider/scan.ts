/** Reads a file's responses and batch results, and puts each stream's events together into a reply. */
import type { Gap } from '../../accounting/gaps.js';
import { repeatCounter } from '../../collections.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import { asObject } from '../../json.js';
import { readBody, type Body } from '../../providers/body.js';
import { isBilledRejection } from '../../providers/refusal.js';
import { replyKey, type Reply } from '../../providers/reply.js';
import { ResponseStream } from '../../providers/stream.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { readBatchResult, type Answer } from './batch.js';
import { providerGaps } from './gaps.js';
import { body, errorText, formOf, identified, type Line } from './records.js';

export interface Call extends Answer {
  /** The same for every copy of the call. */
  key: string;
  line: number;
}

export class ProviderFacts {
  logged: Call[] = [];
  batched: Call[] = [];
  /** What is wrong with the log, apart from its calls. */
  gaps: Gap[] = [];
  hasStreams = false;
  /** Anthropic puts a batch's failures among its results, and OpenAI in a file of their own. */
  isOpenAiBatch = false;
}

interface OpenStream {
  stream: ResponseStream;
  line: number;
  /** For a stream with no id: an event of it, by which its copies are known. */
  sample?: unknown;
}

/** Anthropic's events have no id after the first, so only one of its streams can be followed. */
const ANTHROPIC = Symbol('stream');
type StreamId = string | typeof ANTHROPIC | undefined;

export class ProviderScanner implements Scanner<ProviderFacts, Line> {
  readonly #facts = new ProviderFacts();
  readonly #streams = new Map<StreamId, OpenStream>();
  readonly #timesSeen = repeatCounter();
  #streamsOverlapped = false;
  #isAmongStrays = false;
  #hasRequests = false;

  constructor(readonly file: string) {}

  read(record: Line, line: number): void {
    const form = formOf(record);
    if (form === 'chunk') this.#readChunk(record, line);
    else if (form === 'anthropic_event') this.#readAnthropicEvent(record, line);
    else if (form === 'responses_event') this.#readResponsesEvent(record, line);
    else if (form === 'interaction_event') this.#readInteractionEvent(record, line);
    else if (form === 'batch_result') this.#readBatchResult(record, line);
    else if (form === 'batch_request') this.#hasRequests = true;
    else if (form === 'body' || isObjectAt(record.usage)) this.#readBody(record, line);
    else if (isObjectAt(record.error)) this.#readError(record, line);
    else if (record.response.kind === 'object') {
      const wrapped = record.response.read(body);
      if (isObjectAt(wrapped.usage)) this.#readBody(wrapped, line);
    }
  }

  /** A batch's file of requests is a side file. */
  finish(): ProviderFacts | undefined {
    for (const id of this.#streams.keys()) this.#close(id);
    const { logged, batched } = this.#facts;
    logged.sort((a, b) => a.line - b.line);
    return this.#hasRequests && logged.length + batched.length === 0 ? undefined : this.#facts;
  }

  #readBatchResult(record: Line, line: number): void {
    const { reply, failure } = readBatchResult(record);
    const key = `${record.custom_id} ${(reply && replyKey(reply)) ?? digest(wholeOf(record))}`;
    this.#facts.batched.push({ key, line, reply, failure });
    this.#facts.isOpenAiBatch ||= !isObjectAt(record.result);
  }

  #readBody(response: Body, line: number): void {
    const reply = readBody(response);
    this.#log(reply, reply.id === undefined ? wholeOf(response) : undefined, line);
  }

  /** Most error bodies do not state their status, and count among the log's unanswered requests. */
  #readError(record: Line, line: number): void {
    if (!isBilledRejection(record.error.code.status, errorText(record.error))) return;
    const key = `${digest(wholeOf(record))} ${this.#facts.logged.length}`;
    this.#facts.logged.push({ key, line, reply: undefined, failure: 'a timeout or a filter' });
  }

  /** Each event that matters holds the whole response so far. */
  #readResponsesEvent({ response }: Line, line: number): void {
    this.#facts.hasStreams = true;
    if (response.kind === 'object') this.#readBody(response.read(body), line);
  }

  #readInteractionEvent(event: Line, line: number): void {
    this.#facts.hasStreams = true;
    if (event.interaction.kind !== 'object') return;
    this.#follow(event.interaction.read(identified).id, event, line, false);
  }

  #readAnthropicEvent(event: Line, line: number): void {
    this.#facts.hasStreams = true;
    const { type } = event;
    if (type === 'message_start') {
      this.#streamsOverlapped ||= this.#streams.has(ANTHROPIC);
      this.#isAmongStrays = false;
      const open = this.#begin(ANTHROPIC, line);
      if (event.message.read(identified).id === undefined) open.sample = wholeOf(event);
    }
    const open = this.#streams.get(ANTHROPIC);
    if (open) open.stream.read(event);
    else if (type !== 'content_block_delta') this.#noteStray(line);
    if (type === 'message_stop') this.#close(ANTHROPIC);
  }

  /** Where streams were mixed, one may have been given another's counts. */
  #noteStray(line: number): void {
    if (this.#isAmongStrays) return;
    this.#isAmongStrays = true;
    const doubts = this.#streamsOverlapped ? 'everything' : 'nothing';
    const place = { file: this.file, line };
    this.#facts.gaps.push(providerGaps.at('event_without_start', place, { doubts }));
  }

  #readChunk(chunk: Line, line: number): void {
    const id = chunk.id ?? chunk.responseId;
    const hasUsage = isObjectAt(chunk.usage) || isObjectAt(chunk.usageMetadata);
    const hasContent = chunk.candidates.length > 0 || chunk.choices.some((it) => it.delta.content);
    // Azure sends its content filter's verdicts in chunks of their own.
    if (id === undefined && !hasUsage && !hasContent) return;
    this.#facts.hasStreams = true;
    this.#follow(id, chunk, line, hasContent || !hasUsage);
  }

  /** Some servers reuse an id, so after the final counts, `mayBegin` events start a new stream. */
  #follow(id: string | undefined, event: Line, line: number, mayBegin: boolean): void {
    let open = this.#streams.get(id);
    if (!open || (mayBegin && open.stream.status === 'final')) open = this.#begin(id, line);
    open.stream.read(event);
    if (id === undefined) open.sample = wholeOf(event);
  }

  #begin(id: StreamId, line: number): OpenStream {
    this.#close(id);
    const open = { stream: new ResponseStream(), line };
    this.#streams.set(id, open);
    return open;
  }

  #close(id: StreamId): void {
    const open = this.#streams.get(id);
    if (open) this.#log(open.stream.reply, open.sample, open.line);
    this.#streams.delete(id);
  }

  #log(reply: Reply, record: unknown, line: number): void {
    const key = replyKey(reply) ?? this.#keyByContent(reply, record, line);
    this.#facts.logged.push({ key, line, reply, failure: undefined });
  }

  #keyByContent({ model }: Reply, record: unknown, line: number): string {
    // Run ids are made of this hash and are in saved reports, so it must go on omitting the candidates.
    const content = digest({ ...asObject(record), candidates: undefined });
    const earlier = this.#timesSeen(content) - 1;
    if (earlier === 1) {
      this.#facts.gaps.push(
        providerGaps.at('repeat_unclear', { file: this.file, line }, { model }),
      );
    }
    return `${content} ${earlier}`;
  }
}
