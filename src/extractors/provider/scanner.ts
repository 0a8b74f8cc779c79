import type { Gap } from '../../accounting/gaps.js';
import { asArray, asObject, asString, isObject, type JsonObject } from '../../json.js';
import { replyKey, type Reply } from '../../providers/reply.js';
import { readResponse } from '../../providers/response.js';
import { ResponseStream } from '../../providers/stream.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { readBatchResult } from './batch.js';
import { providerGaps } from './gaps.js';
import { shapeOf } from './shapes.js';

export interface Call {
  /** The same for every copy of the call. */
  key: string;
  line: number;
  /** Absent for a batch request that was not billed. */
  reply?: Reply;
}

export interface ProviderFacts {
  logged: Call[];
  batched: Call[];
  /** What is wrong with the log, apart from its calls. */
  gaps: Gap[];
  hasStreams: boolean;
  /** Anthropic puts a batch's failures among its results, and OpenAI in a file of their own. */
  isOpenAiBatch: boolean;
}

interface OpenStream {
  stream: ResponseStream;
  line: number;
  lastEvent: JsonObject;
}

export class ProviderScanner implements Scanner<ProviderFacts> {
  readonly #path: string;
  readonly #facts: ProviderFacts = {
    logged: [],
    batched: [],
    gaps: [],
    hasStreams: false,
    isOpenAiBatch: false,
  };
  readonly #chunked = new Map<string | undefined, OpenStream>();
  readonly #timesSeen = new Map<string, number>();
  /** Its later events have no id, so only one can be open. */
  #anthropic: OpenStream | undefined;
  #hasRequests = false;

  constructor(path: string) {
    this.#path = path;
  }

  read(record: JsonObject, line: number): void {
    const shape = shapeOf(record);
    if (shape === 'batch_request') this.#hasRequests = true;
    else if (shape === 'batch_result') this.#readBatchResult(record, line);
    else if (shape === 'chunk') this.#readChunk(record, line);
    else if (shape === 'anthropic_event') this.#readAnthropicEvent(record, line);
    else if (shape === 'body' || isObject(record.usage)) this.#readBody(record, line);
    else if (shape === 'responses_event') this.#readResponsesEvent(record, line);
    else if (asObject(record.response).usage) this.#readBody(asObject(record.response), line);
  }

  finish(): ProviderFacts | undefined {
    for (const open of [...this.#chunked.values(), this.#anthropic]) this.#close(open);
    const { logged, batched } = this.#facts;
    logged.sort((a, b) => a.line - b.line);
    return this.#hasRequests && logged.length + batched.length === 0 ? undefined : this.#facts;
  }

  #readBatchResult(record: JsonObject, line: number): void {
    const reply = readBatchResult(record);
    const key = `${asString(record.custom_id)} ${(reply && replyKey(reply)) ?? digest(record)}`;
    this.#facts.batched.push({ key, line, reply });
    this.#facts.isOpenAiBatch ||= !isObject(record.result);
  }

  #readBody(body: JsonObject, line: number): void {
    this.#log(readResponse(body), body, line);
  }

  /** Each event that matters holds the whole response so far. */
  #readResponsesEvent({ response }: JsonObject, line: number): void {
    this.#facts.hasStreams = true;
    if (isObject(response)) this.#readBody(response, line);
  }

  #readAnthropicEvent(event: JsonObject, line: number): void {
    this.#facts.hasStreams = true;
    if (event.type === 'message_start') {
      this.#close(this.#anthropic);
      this.#anthropic = { stream: new ResponseStream(), line, lastEvent: event };
    }
    if (this.#anthropic) this.#anthropic.stream.push(event);
    else if (event.type !== 'content_block_delta') this.#addGap('event_without_start', line);
    if (event.type === 'message_stop') {
      this.#close(this.#anthropic);
      this.#anthropic = undefined;
    }
  }

  #readChunk(chunk: JsonObject, line: number): void {
    const id = asString(chunk.id ?? chunk.responseId);
    const hasUsage = (chunk.usage ?? chunk.usageMetadata) != null;
    // Azure sends its content filter's verdicts in chunks of their own.
    if (id === undefined && !hasUsage && !hasContent(chunk)) return;
    this.#facts.hasStreams = true;
    let open = this.#chunked.get(id);
    if (!open || (open.stream.reply.status === 'final' && (!hasUsage || hasContent(chunk)))) {
      this.#close(open);
      open = { stream: new ResponseStream(), line, lastEvent: chunk };
      this.#chunked.set(id, open);
    }
    open.stream.push(chunk);
    open.lastEvent = id === undefined ? chunk : NO_EVENT;
  }

  #close(open: OpenStream | undefined): void {
    if (open) this.#log(open.stream.reply, open.lastEvent, open.line);
  }

  #log(reply: Reply, record: JsonObject, line: number): void {
    this.#facts.logged.push({
      key: replyKey(reply) ?? this.#keyByContent(record, line),
      line,
      reply,
    });
  }

  #keyByContent(record: JsonObject, line: number): string {
    // Skimming may have cut the candidates out.
    const content = digest({ ...record, candidates: undefined });
    const earlier = this.#timesSeen.get(content) ?? 0;
    this.#timesSeen.set(content, earlier + 1);
    if (earlier > 0) this.#addGap('repeat_unclear', line);
    return `${content} ${earlier}`;
  }

  #addGap(code: 'event_without_start' | 'repeat_unclear', line: number): void {
    const { gaps } = this.#facts;
    if (!gaps.some((gap) => gap.code === code)) {
      gaps.push(providerGaps.at(code, { file: this.#path, line }));
    }
  }
}

const NO_EVENT: JsonObject = {};

function hasContent({ candidates, choices }: JsonObject): boolean {
  return (
    asArray(candidates).length > 0 ||
    asArray(choices).some((choice) => asString(asObject(asObject(choice).delta).content))
  );
}
