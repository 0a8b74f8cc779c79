/**
 * Follows an invocation through LangChain's callbacks, and joins the model calls that they show with
 * the HTTP attempts that the fetch hook saw. LangChain is known by shape alone, so that it need not
 * be installed.
 */
import { rankedBy } from '../../collections.js';
import type { Notice } from '../../extractors/attempt-log/records.js';
import type { LogEvent } from '../../extractors/attempt-log/schema.js';
import { delegationOf } from '../../extractors/deepagents/records.js';
import { asArray, asNumber, asObject } from '../../json.js';
import { generationInfo, messageBody, readMessageUsage } from '../../providers/langchain.js';
import { isRefusal } from '../../providers/refusal.js';
import type { Reply } from '../../providers/reply.js';
import { toLoggedReply } from '../attempt-log.js';
import type { Attempt } from '../attempt.js';

/** What `collectUsage` hands to the invocation: LangChain's `CallbackHandlerMethods`. */
export interface Callbacks {
  awaitHandlers: true;
  handleChainStart(chain: unknown, inputs: unknown, id: string, parent?: string): void;
  handleToolStart(
    tool: unknown,
    input: unknown,
    id: string,
    parent?: string,
    tags?: unknown,
    metadata?: unknown,
    name?: string,
  ): void;
  handleLLMStart(model: unknown, prompts: unknown, id: string, parent?: string): void;
  handleChatModelStart(model: unknown, messages: unknown, id: string, parent?: string): void;
  handleLLMEnd(output: unknown, id: string, parent?: string, tags?: unknown, extra?: unknown): void;
  handleLLMError(error: unknown, id: string): void;
}

type CallResult =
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
  readonly attempts: Attempt[] = [];
  readonly #calls = new Map<string, Call>();
  /** For each of LangChain's runs under a `task` tool, the nearest such tool run. */
  readonly #taskOf = new Map<string | undefined, string>();
  /** The delegations with no model call beneath them, whose work another process did. */
  readonly #remote = new Set<string | undefined>();

  readonly callbacks: Callbacks = {
    // By default LangChain runs callbacks in the background, where they could trail the result.
    awaitHandlers: true,
    handleChainStart: (_chain, _inputs, id, parent) => this.#enter(id, parent),
    handleToolStart: (_tool, _input, id, parent, _tags, _metadata, name) =>
      this.#enter(id, parent, name),
    handleLLMStart: (_model, _prompts, id, parent) => this.#begin(id, parent),
    handleChatModelStart: (_model, _messages, id, parent) => this.#begin(id, parent),
    handleLLMEnd: (output, id, _parent, _tags, extra) => {
      if (asObject(extra).cached === true) this.#finish(id, { kind: 'replayed' });
      else this.#finish(id, { kind: 'answered', reply: replyOf(output) });
    },
    handleLLMError: (error, id) => this.#finish(id, { kind: 'failed', status: statusOf(error) }),
  };

  #enter(id: string, parent: string | undefined, tool?: string): void {
    const delegation = delegationOf(tool);
    const task = delegation === 'task' ? id : this.#taskOf.get(parent);
    if (task !== undefined) this.#taskOf.set(id, task);
    if (delegation) this.#remote.add(id);
  }

  /** A repeated begin changes nothing. */
  #begin(id: string, parent: string | undefined): void {
    if (!this.#calls.has(id)) this.#calls.set(id, { from: this.attempts.length });
    this.#remote.delete(this.#taskOf.get(parent));
  }

  /** A repeated finish replaces the first, and never adds to it. */
  #finish(id: string, result: CallResult): void {
    this.#calls.set(id, { from: this.#calls.get(id)?.from, until: this.attempts.length, result });
  }

  /**
   * Reports whatever does not pair up. A call with no attempt of its own went around the watched
   * fetch, and a reply that no call owns may belong to another invocation.
   */
  notices(): LogEvent[] {
    // A client may stop reading at the last event, without closing the stream.
    for (const attempt of this.attempts) if (attempt.hasFinalUsage) attempt.end('abandoned');
    const owned = new Set<Attempt>();
    const claim = ({ from, until }: Call, fits: (attempt: Attempt) => boolean): boolean => {
      const attempt = this.attempts.slice(from, until).find((it) => !owned.has(it) && fits(it));
      if (attempt) owned.add(attempt);
      return attempt !== undefined;
    };

    const notices: LogEvent[] = [];
    // Calls with a response id choose first, or a call without one could take their attempt.
    const isNamed = ({ result }: Call): boolean => result?.kind === 'answered' && !!result.reply.id;
    for (const call of rankedBy(this.#calls.values(), (it) => [isNamed(it)])) {
      if (call.from === undefined) notices.push(notice('call_unstarted'));
      const finding = noticeFor(call.result, (fits) => claim(call, fits));
      if (finding) notices.push(finding);
    }
    for (const attempt of this.attempts) {
      if (attempt.reply?.status !== 'final' || owned.has(attempt)) continue;
      notices.push({ record: 'notice', notice: 'unowned', attempt: attempt.number });
    }
    if (this.#remote.size > 0) notices.push(notice('remote_subagent'));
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

function notice(name: Notice): LogEvent {
  return { record: 'notice', notice: name };
}

/** LangChain wraps some of a client's errors, such as a context overflow. */
function statusOf(error: unknown): number | undefined {
  const { status, statusCode, cause } = asObject(error);
  return asNumber(status ?? statusCode ?? asObject(cause).status);
}

function replyOf(output: unknown): Reply {
  const generation = asObject(asArray(asArray(asObject(output).generations)[0])[0]);
  const body = messageBody.from(generation.message);
  const info = generationInfo.from(generation.generationInfo);
  const { responseId, servedModel, counts } = readMessageUsage(body, info);
  return {
    // LangChain makes up an id where the provider gave none.
    id: responseId ?? (body.id?.startsWith('run-') ? undefined : body.id),
    model: servedModel,
    status: counts ? 'final' : 'absent',
    parts: counts ? [{ kind: 'call', counts }] : [],
  };
}
