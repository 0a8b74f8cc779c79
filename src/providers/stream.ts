import { asObject, isObject, type JsonObject } from '../json.js';
import { isServerBlock } from './anthropic.js';
import { geminiHasEnded } from './gemini.js';
import type { Reply } from './reply.js';
import { readResponse } from './response.js';

/**
 * Follows the events of one streamed response, in any provider's shape. Counts in a stream are
 * running totals, so later ones replace earlier ones. No text is kept.
 */
export class ResponseStream {
  #reply: Reply = readResponse(undefined);
  /** Anthropic's message so far. Its events each bring a part. */
  #message: { id?: unknown; model?: unknown; usage: JsonObject; stop_reason?: unknown } = {
    usage: {},
  };
  #samplesAgain = false;
  #hasEnded = false;

  /** Takes the parsed `data` of one event. Events that say nothing of usage are passed over. */
  push(value: unknown): void {
    const event = asObject(value);
    if (event.type === 'message_start') this.#startMessage(asObject(event.message));
    else if (event.type === 'message_delta') this.#updateMessage(event);
    else if (event.type === 'content_block_start') {
      this.#samplesAgain ||= isServerBlock(event.content_block);
    } else if (isObject(event.response)) this.#update(readResponse(event.response));
    else if (Array.isArray(event.choices)) this.#readChatChunk(event, event.choices);
    else if (event.candidates ?? event.usageMetadata) this.#readGeminiChunk(event);
    else if (asObject(event.metadata).usage) this.#update(readResponse(event.metadata));
    else if (event.usage ?? event.chatResponse) this.#update(readResponse(event));
  }

  /** The response as far as it has come. */
  get reply(): Reply {
    const isOpen = this.#samplesAgain && this.#reply.status === 'output_open';
    return isOpen ? { ...this.#reply, status: 'open' } : this.#reply;
  }

  #startMessage({ id, model, usage }: JsonObject): void {
    this.#message = { id, model, usage: {} };
    this.#updateMessage({ usage });
  }

  #updateMessage(event: JsonObject): void {
    const usage = asObject(event.usage);
    const stated = Object.entries(usage).filter(([, value]) => value !== null);
    this.#message.usage = { ...this.#message.usage, ...Object.fromEntries(stated) };
    // The opening output count is a placeholder, and a stop reason alone does not replace it.
    if (usage.output_tokens != null)
      this.#message.stop_reason ??= asObject(event.delta).stop_reason;
    this.#update(readResponse({ ...this.#message, type: 'message' }));
  }

  /** Some servers put running usage on every chunk, so it is final only once the text has ended. */
  #readChatChunk(chunk: JsonObject, choices: readonly unknown[]): void {
    this.#hasEnded ||= choices.some((choice) => Boolean(asObject(choice).finish_reason));
    this.#updateRunning(readResponse(chunk), this.#hasEnded || choices.length === 0);
  }

  #readGeminiChunk(chunk: JsonObject): void {
    this.#hasEnded ||= geminiHasEnded(chunk);
    this.#updateRunning(readResponse(chunk), this.#hasEnded);
  }

  #updateRunning(next: Reply, isFinal: boolean): void {
    if (next.parts.length > 0) next.status = isFinal ? 'final' : 'open';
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
