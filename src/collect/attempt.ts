import { isSuccess, type Ending } from '../extractors/attempt-log/records.js';
import type { Spent } from '../extractors/attempt-log/scan.js';
import { asObject, asString, parseJson } from '../json.js';
import { isContentFilter, isRefusal } from '../providers/refusal.js';
import { entriesOf, type Reply } from '../providers/reply.js';
import { toLoggedReply, type AttemptLog } from './attempt-log.js';
import { ReplyReader } from './reply-reader.js';

const MODEL_API =
  /(?:\/(?:messages|completions|responses|responses\/compact|embeddings|converse|interactions)|generateContent)$/i;
/** POST requests that run no model. Their replies state no usage, or a count that is not a bill. */
const FREE_ACTION =
  /(?:\/(?:count_tokens|input_tokens|tokenize|moderations|files|api\/show)|:(?:countTokens|loadCodeAssist|onboardUser|retrieveUserQuota|listExperiments|recordCodeAssistMetrics))$/;
/** Things that a provider stores, with all that lies under them, such as `/uploads/ID/parts`. */
const STORED_THING = /\/(?:conversations|containers|uploads|vector_stores)(?:\/|$)/;
/** Google names the model in the path: `/models/gemini-2.5-pro:generateContent`. */
const MODEL_IN_PATH = /\/models\/([^/:]+):\w+$/;
/** What a client sends as a model could be any text, and no prompt may reach the log. */
const MODEL_NAME = /^[\w./:@[\]-]{1,200}$/;
const MAX_ERROR_BYTES = 16_384;

/** A POST to a path that is not known to be free could be billed, so it has to show its usage. */
export function couldBeBilled(method: string, url: string): boolean {
  const path = pathOf(url);
  const isFree = FREE_ACTION.test(path) || (STORED_THING.test(path) && !MODEL_API.test(path));
  return method.toUpperCase() === 'POST' && !isFree;
}

/** The body of a request, uncompressed. The bytes themselves are given only if `needsRequest`. */
export interface SentRequest {
  bytes: number;
  body?: Buffer | string;
}

/** One HTTP request to a provider, from before it is sent until its reply ends. It never throws. */
export class Attempt {
  readonly number: number;
  status: number | undefined;
  /** Set once a successful attempt has ended. */
  reply: Reply | undefined;
  readonly #log: AttemptLog;
  readonly #path: string;
  readonly #reader = new ReplyReader();
  #isSentAgain = false;
  #error = '';
  #isUnreadable = false;
  #logged: Spent | undefined;

  constructor(log: AttemptLog, url: string) {
    this.#log = log;
    this.#path = pathOf(url);
    this.number = log.nextAttempt();
    const model_api = MODEL_API.test(this.#path);
    log.write({ record: 'attempt_start', attempt: this.number, model_api });
  }

  /** Whether the usage that has been streamed so far is the provider's last word. */
  get hasFinalUsage(): boolean {
    return this.#reader.streamed.status === 'final';
  }

  get namesModel(): boolean {
    return this.#reader.streamed.model !== undefined;
  }

  /** What the log says of this attempt. Before its end, that is what has been streamed so far. */
  get spent(): Spent {
    if (this.#logged) return this.#logged;
    const reply = { ...this.#reader.streamed, time: Date.now() };
    return { entries: entriesOf(reply, { file: '', line: 0 }), gaps: [] };
  }

  /** `isSentAgain`: the answer is a redirect on which the client repeats the request to us. */
  answered(status: number, isSentAgain = false): void {
    this.status = status;
    this.#isSentAgain = isSentAgain;
  }

  /** Takes the next piece of the reply's body, decompressed. */
  read(bytes: Uint8Array): void {
    if (this.#logged || this.#isUnreadable) return;
    if (!isSuccess(this.status)) {
      if (this.#error.length < MAX_ERROR_BYTES) this.#error += Buffer.from(bytes).toString();
      return;
    }
    try {
      this.#reader.push(bytes);
    } catch {
      this.#isUnreadable = true;
    }
  }

  /**
   * Asked after the last piece of the reply. A lost reply is sized by its request, and a reply that
   * names no model, such as one from `/responses/compact`, is priced by the model that was asked for.
   */
  needsRequest(): boolean {
    if (this.#isSentAgain || isRefusal(this.status, this.#error)) return false;
    const reply = this.#finishReply();
    return reply?.status !== 'final' || reply.model === undefined;
  }

  /** Only the first ending counts. An error's text is never logged, since it can quote the prompt. */
  end(ending: Ending, request?: SentRequest): void {
    if (this.#logged) return;
    const reply = this.#finishReply();
    const needed = this.needsRequest() ? request : undefined;
    const asked = needed && reply?.model === undefined ? this.#modelIn(needed) : undefined;
    const isLost = reply?.status !== 'final';
    if (reply && !isLost) reply.model ??= asked;
    this.#logged = this.#log.write({
      record: 'attempt_end',
      attempt: this.number,
      status: this.status,
      ending: this.#isUnreadable ? 'unreadable' : ending,
      reply: reply && toLoggedReply(reply),
      several_usage_frames: this.#reader.sawSeveralUsageFrames || undefined,
      content_filter: (this.status === 400 && isContentFilter(this.#error)) || undefined,
      sent_again: this.#isSentAgain || undefined,
      request: needed && isLost ? { model: asked, bytes: needed.bytes } : undefined,
    });
  }

  #finishReply(): Reply | undefined {
    return isSuccess(this.status) ? (this.reply ??= this.#reader.finish()) : undefined;
  }

  #modelIn({ body = '' }: SentRequest): string | undefined {
    const inPath = MODEL_IN_PATH.exec(this.#path)?.[1];
    const model = inPath ?? asString(asObject(parseJson(body.toString())).model);
    return model && MODEL_NAME.test(model) ? model : undefined;
  }
}

function pathOf(url: string): string {
  return url.replace(/\/*(?:[?#].*)?$/s, '');
}
