/** `fabric-usage meter`: runs a command behind a local proxy, and logs each model request. */
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { nullsTotal } from '../../accounting/gaps.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { stateOf } from '../../accounting/tally.js';
import type { Usage } from '../../accounting/usage.js';
import type { Run } from '../../analysis/run.js';
import { unique } from '../../collections.js';
import { InputError } from '../../errors.js';
import type { Stop } from '../../extractors/attempt-log/schema.js';
import { counted, digits } from '../../numbers.js';
import { loadPriceList } from '../../pipeline/price-file.js';
import { AttemptLog, settle } from '../attempt-log.js';
import { Cap, type Limits } from './cap.js';
import { Child, withSignalHandler, type Command, type Exit } from './child.js';
import { connectionsFor } from './connections.js';
import { prepare, ScratchFolder } from './launch.js';
import { LAST_REPLIES_MS, listen, PassThrough } from './pass-through.js';
import { watchNamedTraces, watchOwnTraces, type TraceLinks } from './trace-links.js';

export interface MeterOptions extends Limits {
  out?: string;
  port?: number;
  /** Each is `NAME=URL`. */
  upstream?: readonly string[];
  /** Where the harness keeps its own trace. */
  trace?: readonly string[];
  /** In seconds. */
  drain?: number;
  prices?: readonly string[];
  warn?(message: string): void;
}

export interface Metered extends TraceLinks {
  /** What the meter exits with. */
  status: number;
  /** The log, as an audit reads it. */
  run: Run;
  out: string;
  stop?: Stop;
  /** What is wrong with the log's file. */
  logFailure?: string;
}

const STOPPED = 1;
const LOG_LOST = 2;

/** After a stop: the time for the command to save its session and exit, and then to obey SIGTERM. */
const GRACE_MS = 2000;
const KILL_AFTER_MS = 5000;

export async function meter(given: Command, options: MeterOptions): Promise<Metered> {
  const { server, url } = await listen(options.port ?? 0);
  const scratch = new ScratchFolder();
  try {
    const { out = defaultLogName(), upstream: upstreams = [], drain = 0, trace } = options;
    const command = await prepare(given, { meterUrl: url, upstreams, scratch });
    const connections = await connectionsFor(given.env);
    const prices = await loadPriceList(options.prices);
    const isCapped = options.maxCost !== undefined || options.maxTokens !== undefined;
    const { routes, bypass } = command;
    if (bypass && isCapped) throw new InputError(`the cap could not hold: ${bypass}`);
    if (bypass) options.warn?.(bypass);
    const findLinks = await (trace ? watchNamedTraces(trace) : watchOwnTraces(command.traces));

    const log = new AttemptLog('meter', out);
    const cap = isCapped ? new Cap(options, prices, log) : undefined;
    const proxy = new PassThrough(server, { log, routes, connections, cap, drainMs: drain * 1000 });
    const exit = await supervise(command, proxy, cap).catch((error: unknown) => {
      // Nothing ran, and an empty log would only be in the way of the next try.
      log.discard();
      throw error;
    });

    const traced = await findLinks(log.evidence());
    for (const link of traced.links) log.write(link);
    const stop = cap?.stop;
    const run = settle(log.close(stop ? 'cancelled' : exit.outcome), prices);
    const status = stop ? STOPPED : exit.status || (log.failure ? LOG_LOST : 0);
    return { ...traced, status, run, out, stop, logFailure: log.failure };
  } finally {
    server.close();
    scratch.remove();
  }
}

/** Such as `meter-20260114-093005-1f3a.jsonl`. The last part keeps parallel runs apart. */
function defaultLogName(): string {
  const time = new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  return `meter-${time}-${randomBytes(2).toString('hex')}.jsonl`;
}

/** Runs the command to its end, and then waits for its last replies. A signal cuts that wait short. */
async function supervise(command: Command, proxy: PassThrough, cap?: Cap): Promise<Exit> {
  let child: Child | undefined;
  let ending: Promise<void> | undefined;
  const over = new AbortController();
  const onSignal = (signal: NodeJS.Signals): void =>
    over.signal.aborted ? proxy.abandonAll() : child?.handOn(signal);
  return withSignalHandler(onSignal, async () => {
    try {
      const started = (child = new Child(command));
      // The waits in `endAtCap` reject once the command has exited.
      if (cap) cap.onStop = () => (ending = endAtCap(started, proxy, over.signal).catch(() => {}));
      return await started.exited;
    } finally {
      over.abort();
      await proxy.close();
      await ending;
    }
  });
}

async function endAtCap(child: Child, proxy: PassThrough, signal: AbortSignal): Promise<void> {
  await Promise.race([proxy.repliesEnded(), sleep(LAST_REPLIES_MS, undefined, { signal })]);
  proxy.abandonAll();
  await sleep(GRACE_MS, undefined, { signal });
  await child.terminate(KILL_AFTER_MS);
}

/** The one line that the meter prints when the command has ended. */
export function resultLine(metered: Metered, { trace }: MeterOptions): string {
  const { run, out, stop, logFailure, links, missedCalls } = metered;
  const parts = [
    run.evidence.labels.note,
    totalOf(run.usage, missedCalls, stop?.reason === 'max_cost'),
    logFailure ?? `log in ${out}`,
    trace && links.length === 0 && '--trace showed no new run',
  ];
  return parts.filter(Boolean).join('; ');
}

function totalOf(usage: Usage, missedCalls: number, withCost: boolean): string {
  const { observed } = toModelUsage(usage);
  const cost = usage.observed.estimated_cost;
  const tokens = `${figure(observed.total_tokens)} tokens`;
  if (missedCalls > 0) {
    const missed = counted(missedCalls, 'call');
    return `incomplete: the harness's own trace has ${missed} that went around the meter, ${tokens} observed`;
  }
  const state = stateOf(usage.causes);
  if (state !== 'exact') {
    const codes = unique(usage.causes.filter(nullsTotal).map(({ code }) => code));
    return `${state}: total unknown (${codes.join(', ')}), ${tokens} observed`;
  }
  const sides = `${figure(observed.input_tokens)} in, ${figure(observed.output_tokens)} out`;
  const requests =
    observed.requests === null ? 'no requests' : counted(observed.requests, 'request');
  const dollars =
    withCost && cost != null ? `, estimated $${(cost / 1e9).toFixed(cost < 1e9 ? 4 : 2)}` : '';
  return `exact: ${tokens} (${sides}), ${requests}${dollars}`;
}

function figure(count: number | null): string {
  return count === null ? 'no' : digits(count);
}
