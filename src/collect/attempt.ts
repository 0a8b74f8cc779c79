import { isSuccess, type Ending } from '../extractors/attempt-log/format.js';
import { toLoggedReply } from '../extractors/attempt-log/logged-reply.js';
import type { Reply } from '../providers/reply.js';
import type { AttemptLog } from './attempt-log.js';
import { ReplyReader } from './reply-reader.js';

const MODEL_API =
  /(?:\/(?:messages|completions|responses|responses\/compact|embeddings|converse)|generateContent)$/i;
/** POST requests that run no model, and whose replies could be mistaken for usage or for its lack. */
const FREE_API =
  /(?:\/(?:count_tokens|input_tokens|tokenize|moderations|files|api\/show)|:countTokens)$/;

/** A POST to a path that is not known to be free could be billed, so it has to show its usage. */
export function couldBeBilled(method: string, url: string): boolean {
  return method.toUpperCase() === 'POST' && !FREE_API.test(pathOf(url));
}

/** One HTTP request to a provider, from before it is sent until its reply ends. It never throws. */
export class Attempt {
  readonly number: number;
  readonly #log: AttemptLog;
  readonly #reader = new ReplyReader();
  #status: number | undefined;
  #reply: Reply | undefined;
  #isUnreadable = false;
  #hasEnded = false;

  constructor(log: AttemptLog, url: string) {
    this.#log = log;
    this.number = log.nextAttempt();
    const model_api = MODEL_API.test(pathOf(url));
    log.write({ record: 'attempt_start', attempt: this.number, model_api });
  }

  get status(): number | undefined {
    return this.#status;
  }

  /** Set once a successful attempt has ended. */
  get reply(): Reply | undefined {
    return this.#reply;
  }

  /** Whether the usage so far is the provider's last word. */
  get hasFinalUsage(): boolean {
    return this.#reader.streamHasFinalUsage;
  }

  /** The body of an error is never read: it can quote the prompt. */
  answered(status: number): void {
    this.#status = status;
    if (!isSuccess(status)) this.end('complete');
  }

  /** Takes the next piece of the body, decompressed. */
  read(bytes: Uint8Array): void {
    if (this.#hasEnded || this.#isUnreadable) return;
    try {
      this.#reader.push(bytes);
    } catch {
      this.#isUnreadable = true;
    }
  }

  /** Only the first ending counts. */
  end(ending: Ending): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    if (isSuccess(this.#status)) this.#reply = this.#reader.finish();
    this.#log.write({
      record: 'attempt_end',
      attempt: this.number,
      status: this.#status,
      ending: this.#isUnreadable ? 'unreadable' : ending,
      reply: this.#reply && toLoggedReply(this.#reply),
      several_usage_frames: this.#reader.sawSeveralUsageFrames || undefined,
    });
  }
}

function pathOf(url: string): string {
  return url.replace(/\/*(?:[?#].*)?$/s, '');
}
