import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Client, EnvHttpProxyAgent, type Dispatcher } from 'undici';
import { InputError } from '../../errors.js';
import { MIB } from '../../input/limits.js';
import type { AttemptLog } from '../attempt-log.js';
import { Attempt, couldBeBilled } from '../attempt.js';
import { refuse, Relay } from './relay.js';
import { LOOPBACK, route, type Upstreams } from './upstreams.js';

export interface PassThroughOptions {
  upstreams: Upstreams;
  /** Where the proxy settings come from. */
  env: NodeJS.ProcessEnv;
  drainMs: number;
}

/** The loopback server. It sets no time limit of its own: those are the harness's business. */
export class PassThrough {
  readonly #server = createServer({ requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: MIB });
  readonly #relays = new Set<Relay>();
  readonly #log: AttemptLog;
  readonly #options: PassThroughOptions;
  readonly #client: Dispatcher;

  constructor(log: AttemptLog, options: PassThroughOptions) {
    this.#log = log;
    this.#options = options;
    this.#client = clientFor(options.env);
    this.#server.on('request', (request, response) => this.#serve(request, response));
  }

  /** Resolves to the meter's URL. Port 0 takes any free one. */
  async listen(port: number): Promise<string> {
    try {
      await once(this.#server.listen(port, LOOPBACK), 'listening');
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      throw new InputError(`cannot listen on ${LOOPBACK}:${port}: ${code}`);
    }
    const url = `http://${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
    await warmUp(url);
    return url;
  }

  /** Hangs up on all clients, and waits for the replies that are being drained. */
  async close(): Promise<void> {
    this.#server.close();
    this.#server.closeAllConnections();
    await Promise.all([...this.#relays].map((relay) => relay.ended));
    await this.#client.destroy();
  }

  abandonAll(): void {
    for (const relay of this.#relays) relay.abandon();
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const { upstreams, drainMs } = this.#options;
    // 426 is the answer on which Codex turns to HTTP at once.
    if (/websocket/i.test(request.headers.upgrade ?? '')) {
      return refuse(response, 426, 'does not carry WebSockets; use HTTP');
    }
    const to = route(upstreams, request.url ?? '');
    if (!to) {
      const names = [...upstreams.keys()].map((name) => `/${name}`).join(', ');
      return refuse(response, 404, `forwards only paths that begin with one of ${names}`);
    }
    const isMetered = couldBeBilled(request.method ?? '', to.path);
    const relay = new Relay(
      response,
      isMetered ? new Attempt(this.#log, to.path) : undefined,
      drainMs,
    );
    this.#relays.add(relay);
    void relay.ended.then(() => this.#relays.delete(relay));
    relay.send(request, to, this.#client);
  }
}

/** The HTTP client compiles its parser on first use, which the child should not wait for. */
async function warmUp(meterUrl: string): Promise<void> {
  const client = new Client(meterUrl);
  await client.request({ method: 'HEAD', path: '/' });
  await client.close();
}

function clientFor(env: NodeJS.ProcessEnv): Dispatcher {
  const setting = (name: string): string => env[name] || env[name.toUpperCase()] || '';
  try {
    return new EnvHttpProxyAgent({
      httpProxy: withScheme(setting('http_proxy') || setting('all_proxy')),
      httpsProxy: withScheme(setting('https_proxy') || setting('all_proxy')),
      noProxy: setting('no_proxy'),
      proxyTunnel: false,
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  } catch {
    throw new InputError('HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not the URL of a proxy');
  }
}

/** Most clients take a bare `host:port` for an HTTP proxy. */
function withScheme(proxy: string): string {
  return proxy === '' || proxy.includes('://') ? proxy : `http://${proxy}`;
}
