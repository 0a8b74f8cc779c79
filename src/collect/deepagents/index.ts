/** `fabric-usage/deepagents`: the usage of one Deep Agents invocation, read off the wire. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { ModelUsage } from '../../accounting/model-usage-schema.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { requireKnownOptions } from '../../errors.js';
import { asObject } from '../../json.js';
import { loadPriceList } from '../../pipeline/price-file.js';
import { AttemptLog, settle } from '../attempt-log.js';
import { Attempt, couldBeBilled } from '../attempt.js';
import { Calls, type Callbacks } from './calls.js';

export type { Callbacks, ModelUsage };

export interface CollectOptions {
  /** Where to write the attempt log. The file must not exist. */
  log?: string;
}

type Watcher = Pick<Attempt, 'read' | 'end'>;

type Settled<Value> =
  { outcome: 'succeeded'; value: Value } | { outcome: 'failed' | 'cancelled'; error: unknown };

export type Collected<Value> = Settled<Value> & {
  model_usage: ModelUsage;
  /** Set if the log file could not be written, or was deleted. `model_usage` is whole even so. */
  log_error?: string;
};

/** The invocations that the running code is part of. There are several if they are nested. */
const invocations = new AsyncLocalStorage<readonly { log: AttemptLog; calls: Calls }[]>();

/**
 * A `fetch` for model clients. One can serve any number of clients and invocations, and outside
 * `collectUsage` it only passes requests on.
 */
export function watchFetch(send: typeof fetch = (input, init) => fetch(input, init)): typeof fetch {
  return async (input, init) => {
    const request = typeof input === 'object' && 'url' in input ? input : undefined;
    const attempts = begin(init?.method ?? request?.method ?? 'GET', request?.url ?? String(input));
    if (attempts.length === 0) return send(input, init);

    const signal = init?.signal ?? request?.signal;
    const body = typeof init?.body === 'string' ? init.body : undefined;
    const sent = body === undefined ? undefined : { body, bytes: Buffer.byteLength(body) };
    const watcher: Watcher = {
      read: (bytes) => attempts.forEach((attempt) => attempt.read(bytes)),
      end: (ending) => attempts.forEach((attempt) => attempt.end(ending, sent)),
    };
    const fail = (error: unknown): never => {
      watcher.end(signal?.aborted ? 'abandoned' : 'broken');
      throw error;
    };
    const response = await (async () => send(input, init))().catch(fail);
    for (const attempt of attempts) attempt.answered(response.status);
    if (response.ok && response.body) return withBody(response, tap(response.body, watcher, fail));
    // Only the text of a 400 says whether it was billed.
    if (response.status === 400) {
      const copy = response.clone();
      watcher.read(new Uint8Array(await copy.arrayBuffer().catch(() => new ArrayBuffer(0))));
    }
    watcher.end('complete');
    return response;
  };
}

/** Begins an attempt in each recording that the request belongs to. */
function begin(method: string, url: string): Attempt[] {
  const open = (invocations.getStore() ?? []).filter(({ log }) => !log.isClosed);
  return (couldBeBilled(method, url) ? open : []).map(({ log, calls }) => {
    const attempt = new Attempt(log, url);
    calls.attempts.push(attempt);
    return attempt;
  });
}

/** Reads only as the client does, so that its pace and its cancellation reach the provider. */
function tap(
  body: ReadableStream<Uint8Array>,
  watcher: Watcher,
  fail: (error: unknown) => never,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await reader.read().catch(fail);
      if (done) {
        watcher.end('complete');
        controller.close();
      } else {
        watcher.read(value);
        controller.enqueue(value);
      }
    },
    cancel(reason) {
      watcher.end('abandoned');
      return reader.cancel(reason);
    },
  });
}

function withBody(response: Response, body: ReadableStream<Uint8Array>): Response {
  const { status, statusText, headers, url, redirected } = response;
  return Object.defineProperties(new Response(body, { status, statusText, headers }), {
    url: { value: url },
    redirected: { value: redirected },
  });
}

/**
 * Runs one invocation, which must pass `callbacks` on to LangChain. Its error is returned, not
 * thrown, because a failed run has usage too. The counts freeze the moment that it ends.
 */
export async function collectUsage<Value>(
  invoke: (callbacks: Callbacks[]) => Value | PromiseLike<Value>,
  options: CollectOptions = {},
): Promise<Collected<Value>> {
  requireKnownOptions(options, ['log']);
  const log = new AttemptLog('deepagents', options.log);
  const calls = new Calls();
  const enclosing = invocations.getStore() ?? [];

  let settled: Settled<Value>;
  try {
    const value = await invocations.run([...enclosing, { log, calls }], invoke, [calls.callbacks]);
    settled = { outcome: 'succeeded', value };
  } catch (error) {
    const isAbort = /Abort/.test(String(asObject(error).name));
    settled = { outcome: isAbort ? 'cancelled' : 'failed', error };
  }

  for (const notice of calls.notices()) log.write(notice);
  const evidence = log.close(settled.outcome);
  const model_usage = toModelUsage(settle(evidence, await loadPriceList()).usage);
  return { ...settled, model_usage, ...(log.failure && { log_error: log.failure }) };
}
