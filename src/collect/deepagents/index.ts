/** `fabric-usage/deepagents`: the usage of one Deep Agents invocation, read off the wire. */
import { AsyncLocalStorage } from 'node:async_hooks';
import type { ModelUsage } from '../../accounting/model-usage-schema.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { requireKnownOptions } from '../../errors.js';
import { asObject } from '../../json.js';
import { loadPriceList } from '../../pipeline/price-file.js';
import { AttemptLog, settle } from '../attempt-log.js';
import { Attempt, couldBeBilled } from '../attempt.js';
import { callbacksFor, Delegations, type Callbacks } from './callbacks.js';
import { Calls } from './calls.js';
import { observing } from './watch-fetch.js';

export type { Callbacks, ModelUsage };

export interface CollectOptions {
  /** Where to write the attempt log. The file must not exist. */
  log?: string;
}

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
  return observing(send, (method, url) => {
    const open = (invocations.getStore() ?? []).filter(({ log }) => !log.isClosed);
    return (couldBeBilled(method, url) ? open : []).map(({ log, calls }) => {
      const attempt = new Attempt(log, url);
      calls.attempted(attempt);
      return attempt;
    });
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
  const delegations = new Delegations();
  const enclosing = invocations.getStore() ?? [];

  let settled: Settled<Value>;
  try {
    const callbacks = [callbacksFor(calls, delegations)];
    const value = await invocations.run([...enclosing, { log, calls }], invoke, callbacks);
    settled = { outcome: 'succeeded', value };
  } catch (error) {
    const isAbort = /Abort/.test(String(asObject(error).name));
    settled = { outcome: isAbort ? 'cancelled' : 'failed', error };
  }

  for (const notice of calls.notices()) log.write(notice);
  if (delegations.anyRemote) log.write({ record: 'notice', notice: 'remote_subagent' });
  const evidence = log.close(settled.outcome);
  const model_usage = toModelUsage(settle(evidence, await loadPriceList()).usage);
  return { ...settled, model_usage, ...(log.failure && { log_error: log.failure }) };
}
