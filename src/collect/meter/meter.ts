import { rmSync } from 'node:fs';
import type { Usage } from '../../accounting/usage.js';
import { AttemptLog } from '../attempt-log.js';
import { settle } from '../settle.js';
import { runChild, withSignalHandler, type Exit } from './child.js';
import { PassThrough } from './pass-through.js';
import { linksBetween, snapshot } from './trace-links.js';
import { childEnvironment, refuseLoops, upstreamsFrom } from './upstreams.js';

export interface MeterOptions {
  out: string;
  port?: number;
  /** Each is `NAME=URL`. */
  upstream?: readonly string[];
  /** Where the harness keeps its own trace. */
  trace?: readonly string[];
  /** In seconds. */
  drain?: number;
}

export interface Metered {
  /** The command's exit status. */
  status: number;
  usage: Usage;
  /** How many runs in `trace` the log names. */
  linked: number;
}

const PLACEHOLDER = '{meter}';

/** Runs a command behind a pass-through, and logs each request that it makes of a provider. */
export async function meter(
  command: string,
  args: readonly string[],
  { out, port = 0, upstream = [], trace = [], drain = 0 }: MeterOptions,
  env: NodeJS.ProcessEnv,
): Promise<Metered> {
  const upstreams = upstreamsFrom(env, upstream);
  refuseLoops(upstreams, port);
  const before = await snapshot(trace);
  const log = new AttemptLog('meter', out);

  let server: PassThrough | undefined;
  let exit: Exit;
  try {
    server = new PassThrough(log, { upstreams, env, drainMs: drain * 1000 });
    const url = await server.listen(port);
    const filled = args.map((arg) => arg.replaceAll(PLACEHOLDER, url));
    exit = await runChild(command, filled, childEnvironment(env, url));
  } catch (error) {
    // Nothing ran, and an empty log would only be in the way of the next try.
    log.close('failed');
    rmSync(out, { force: true });
    throw error;
  } finally {
    if (server) await shutDown(server);
  }

  const links = linksBetween(before, await snapshot(trace));
  for (const link of links) log.write(link);
  const usage = await settle(log.close(exit.outcome));
  return { status: exit.status, usage, linked: links.length };
}

/** A signal cuts short the wait for replies that are being drained. */
function shutDown(server: PassThrough): Promise<void> {
  return withSignalHandler(
    () => server.abandonAll(),
    () => server.close(),
  );
}
