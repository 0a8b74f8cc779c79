import { mergeSignals, type PriceSignals } from '../accounting/price-signals.js';
import {
  either,
  fields,
  isObjectAt,
  length,
  unread,
  wholeOf,
  word,
  type Read,
} from '../input/fields.js';
import { asObject, type JsonObject } from '../json.js';
import { isServerBlock, stopDetails } from './anthropic.js';
import { readBody, responseBody, toolNameOf, type Body } from './body.js';
import { geminiHasEnded, groundingQueries } from './gemini.js';
import { NO_USAGE, tierOf, toolList, type Reply } from './reply.js';

/** One event of a stream, in any provider's shape. A chunk of Chat or Gemini is itself a body. */
export const streamEvent = {
  ...responseBody,
  // These hold a body: Anthropic's opening message, and that of Responses, Interactions or Bedrock.
  message: unread,
  response: unread,
  interaction: unread,
  metadata: unread,
  content_block: { type: word, name: word },
  delta: either({
    text: length,
    anthropic: {
      text: length,
      thinking: length,
      partial_json: length,
      stop_reason: word,
      stop_details: stopDetails,
    },
  }),
};

type StreamEvent = Read<typeof streamEvent>;

const anyEvent = fields(streamEvent);
const anyBody = fields(responseBody);

/**
 * Follows the events of one streamed response. Counts in a stream are running totals, so later ones
 * replace earlier ones. No text is kept.
 */
export class ResponseStream {
  #reply: Reply = NO_USAGE;
  /** Anthropic's message so far. Its events each bring a part. */
  #message: JsonObject = {};
  /** Signals that come in another chunk than the final counts. */
  readonly #signals: PriceSignals = {};
  #tools: (string | undefined)[] = [];
  #characters = 0;
  #usesServerTool = false;
  #hasEnded = false;

  /** Takes the parsed `data` of one event. */
  push(value: unknown): void {
    this.read(anyEvent.from(value));
  }

  /** Events that say nothing of usage are passed over. */
  read(event: StreamEvent): void {
    if (event.object === 'chat.completion.chunk') return this.#readChatChunk(event);
    const { type, delta } = event;
    const { anthropic: part } = delta;
    this.#characters += delta.text ?? part.text ?? part.thinking ?? part.partial_json ?? 0;
    if (type === 'content_block_delta') return;
    if (type === 'message_start') this.#startMessage(asObject(event.message.whole()));
    else if (type === 'message_delta') this.#updateMessage(event);
    else if (type === 'content_block_start') this.#startBlock(event.content_block);
    else if (event.response.kind === 'object') this.#replace(event.response.read(anyBody));
    else if (event.interaction.kind === 'object') this.#replace(event.interaction.read(anyBody));
    else if (event.choices.length > 0) this.#readChatChunk(event);
    else if (event.candidates.length > 0 || isObjectAt(event.usageMetadata))
      this.#readGeminiChunk(event);
    else if (isObjectAt(event.usage) || isObjectAt(event.chatResponse)) this.#replace(event);
    else if (event.metadata.kind === 'object') this.#replace(event.metadata.read(anyBody));
  }

  get status(): Reply['status'] {
    const { status } = this.#reply;
    return this.#usesServerTool && status === 'output_open' ? 'open' : status;
  }

  /** The response as far as it has come. */
  get reply(): Reply {
    const [answer] = this.#reply.parts;
    if (answer) mergeSignals(answer, this.#signals);
    const tools = toolList(this.#tools);
    return { ...this.#reply, status: this.status, tools, characters: this.#characters };
  }

  #startMessage({ id, model, usage }: JsonObject): void {
    this.#message = { type: 'message', id, model, usage };
    this.#replace(anyBody.from(this.#message));
  }

  #startBlock(block: StreamEvent['content_block']): void {
    this.#usesServerTool ||= isServerBlock(block);
    this.#tools.push(toolNameOf(block));
  }

  #updateMessage({ usage, delta: { anthropic: delta } }: StreamEvent): void {
    const stated = Object.entries(asObject(wholeOf(usage))).filter(([, value]) => value !== null);
    // The opening output count is a placeholder, and a stop reason alone does not replace it.
    const ending = usage.output_tokens !== null &&
      delta.stop_reason && {
        stop_reason: delta.stop_reason,
        stop_details: wholeOf(delta.stop_details),
      };
    const merged = { ...asObject(this.#message.usage), ...Object.fromEntries(stated) };
    this.#message = { type: 'message', ...this.#message, ...ending, usage: merged };
    this.#replace(anyBody.from(this.#message));
  }

  /** Some servers put running usage on every chunk, so it is final only once the text has ended. */
  #readChatChunk(chunk: Body): void {
    const { choices } = chunk;
    let isOnlyText = this.#reply.model !== undefined && !isObjectAt(chunk.usage);
    for (const { finish_reason: reason, delta } of choices) {
      this.#hasEnded ||= reason !== undefined;
      this.#characters += delta.content ?? 0;
      for (const call of delta.tool_calls) {
        this.#characters += call.function.arguments ?? 0;
        isOnlyText = false;
      }
    }
    if (!isOnlyText) this.#add(chunk, this.#hasEnded || choices.length === 0);
  }

  #readGeminiChunk(chunk: Body): void {
    this.#hasEnded ||= geminiHasEnded(chunk);
    this.#signals.webSearches = groundingQueries(chunk) ?? this.#signals.webSearches;
    for (const { content } of chunk.candidates) {
      for (const part of content.parts) this.#characters += part.text ?? 0;
    }
    this.#add(chunk, this.#hasEnded);
  }

  /** A chunk holds only the tool calls that begin in it. */
  #add(chunk: Body, isFinal: boolean): void {
    const next = readBody(chunk);
    if (next.parts.length > 0) next.status = isFinal ? 'final' : 'open';
    for (const name of next.tools ?? []) this.#tools.push(name);
    this.#signals.tier ??= tierOf(chunk.service_tier);
    this.#update(next);
  }

  /** The body holds the whole response so far. */
  #replace(body: Body): void {
    const next = readBody(body);
    this.#tools = next.tools?.slice() ?? this.#tools;
    this.#update(next);
  }

  #update(next: Reply): void {
    const last = this.#reply;
    const { status, parts } = next.status === 'absent' ? last : next;
    this.#reply = {
      id: next.id ?? last.id,
      model: next.model ?? last.model,
      time: last.time ?? next.time,
      status,
      parts,
    };
  }
}
