import { createParser } from 'eventsource-parser';
import { LimitError, MAX_RECORD_BYTES } from '../input/limits.js';
import { asObject, isObject, parseJson } from '../json.js';
import type { Reply } from '../providers/reply.js';
import { readResponse } from '../providers/response.js';
import { ResponseStream } from '../providers/stream.js';

/**
 * Reads the usage of one reply from its body: a JSON document, or server-sent events. The first
 * character decides, because some providers stream with no content type.
 */
export class ReplyReader {
  readonly #text = new TextDecoder();
  readonly #stream = new ResponseStream();
  readonly #events = createParser({ onEvent: ({ data }) => this.#readEvent(parseJson(data)) });
  readonly #chatUsageFrames = new Set<string>();
  #form: 'document' | 'events' | undefined;
  #document = '';
  /** Characters held since the last whole event. */
  #held = 0;

  /** What the events so far have shown. A JSON document shows nothing until `finish`. */
  get streamed(): Reply {
    return this.#stream.reply;
  }

  /** Chat has no rule on whether usage that comes in several chunks adds up or is replaced. */
  get sawSeveralUsageFrames(): boolean {
    return this.#chatUsageFrames.size > 1;
  }

  push(bytes: Uint8Array): void {
    const text = this.#text.decode(bytes, { stream: true });
    if ((this.#held += text.length) > MAX_RECORD_BYTES) throw new LimitError('reply too large');
    if (!this.#form && /\S/.test(text)) this.#form = /^\s*[{[]/.test(text) ? 'document' : 'events';
    if (this.#form === 'events') this.#events.feed(text);
    else this.#document += text;
  }

  finish(): Reply {
    if (this.#form === 'events') {
      // Clients accept a last event that lacks its blank line.
      this.#events.feed('\n\n');
      return this.#stream.reply;
    }
    const body = parseJson(this.#document);
    this.#document = '';
    if (!Array.isArray(body)) return readResponse(body);
    // Gemini streams its chunks as one array, unless it is asked for events.
    for (const chunk of body) this.#readEvent(chunk);
    return this.#stream.reply;
  }

  #readEvent(event: unknown): void {
    this.#held = 0;
    this.#stream.push(event);
    const { choices, usage } = asObject(event);
    if (choices && isObject(usage) && (usage.prompt_tokens || usage.completion_tokens)) {
      this.#chatUsageFrames.add(JSON.stringify([usage.prompt_tokens, usage.completion_tokens]));
    }
  }
}
