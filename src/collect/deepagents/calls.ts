/** Joins the model calls that callbacks saw with the HTTP attempts that the fetch hook saw. */
import type { Notice } from '../../extractors/attempt-log/records.js';
import type { LogEvent } from '../../extractors/attempt-log/schema.js';
import type { Reply } from '../../providers/reply.js';
import { toLoggedReply } from '../attempt-log.js';
import type { Attempt } from '../attempt.js';
import { isRefusal } from '../../providers/refusal.js';

export type CallResult =
  | { kind: 'replayed' }
  | { kind: 'failed'; status: number | undefined }
  | { kind: 'answered'; reply: Reply };

interface Call {
  /** The attempts that began while the call was open are those from this index on... */
  from?: number;
  /** ...and before this one. */
  until?: number;
  result?: CallResult;
}

export class Calls {
  readonly #calls = new Map<string, Call>();
  readonly #attempts: Attempt[] = [];

  attempted(attempt: Attempt): void {
    this.#attempts.push(attempt);
  }

  /** A repeated begin changes nothing. */
  begin(id: string): void {
    if (!this.#calls.has(id)) this.#calls.set(id, { from: this.#attempts.length });
  }

  /** A repeated finish replaces the first, and never adds to it. */
  finish(id: string, result: CallResult): void {
    this.#calls.set(id, { from: this.#calls.get(id)?.from, until: this.#attempts.length, result });
  }

  /**
   * Reports whatever does not pair up. A call with no attempt of its own went around the watched
   * fetch, and a reply that no call owns may belong to another invocation.
   */
  notices(): LogEvent[] {
    // A client may stop reading at the last event, without closing the stream.
    for (const attempt of this.#attempts) if (attempt.hasFinalUsage) attempt.end('abandoned');
    const owned = new Set<Attempt>();
    const claim = ({ from, until }: Call, fits: (attempt: Attempt) => boolean): boolean => {
      const attempt = this.#attempts.slice(from, until).find((it) => !owned.has(it) && fits(it));
      if (attempt) owned.add(attempt);
      return attempt !== undefined;
    };

    const notices: LogEvent[] = [];
    for (const call of [...this.#calls.values()].sort(namedFirst)) {
      if (call.from === undefined) notices.push(notice('call_unstarted'));
      const finding = noticeFor(call.result, (fits) => claim(call, fits));
      if (finding) notices.push(finding);
    }
    for (const attempt of this.#attempts) {
      if (attempt.reply?.status !== 'final' || owned.has(attempt)) continue;
      notices.push({ record: 'notice', notice: 'unowned', attempt: attempt.number });
    }
    return notices;
  }
}

/** `claim` gives the call the first free attempt that fits, and says whether there was one. */
function noticeFor(
  result: CallResult | undefined,
  claim: (fits: (attempt: Attempt) => boolean) => boolean,
): LogEvent | undefined {
  switch (result?.kind) {
    case undefined:
      return notice('call_open');
    case 'replayed':
      return notice('cache_replay');
    case 'failed': {
      const wasRefused = isRefusal(result.status) && claim((it) => it.status === result.status);
      return wasRefused ? undefined : notice('call_failed');
    }
    case 'answered': {
      const isSame = ({ reply }: Attempt): boolean => !!reply && couldBeSame(reply, result.reply);
      // An attempt with final usage is preferred. An earlier try that broke before its id arrived
      // would match any reply.
      if (claim((it) => isSame(it) && it.reply?.status === 'final') || claim(isSame)) return;
      return { record: 'notice', notice: 'call_unwatched', reply: toLoggedReply(result.reply) };
    }
  }
}

function couldBeSame(a: Reply, b: Reply): boolean {
  return a.id === undefined || b.id === undefined || a.id === b.id;
}

/** Calls with a response id choose first, or a call without one could take their attempt. */
function namedFirst(a: Call, b: Call): number {
  const isNamed = ({ result }: Call): boolean => result?.kind === 'answered' && !!result.reply.id;
  return Number(isNamed(b)) - Number(isNamed(a));
}

function notice(name: Notice): LogEvent {
  return { record: 'notice', notice: name };
}
