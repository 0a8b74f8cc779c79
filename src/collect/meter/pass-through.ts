import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { InputError } from '../../errors.js';
import { MIB } from '../../input/limits.js';
import type { AttemptLog } from '../attempt-log.js';
import { Attempt, couldBeBilled } from '../attempt.js';
import type { Cap } from './cap.js';
import type { Connections } from './connections.js';
import { finalStatusFor, refuse } from './refusal.js';
import { Relay } from './relay.js';
import { LOOPBACK, type Routes, type Target } from './routes.js';

/** After a stop, replies in flight get as long as the providers' SDKs wait for one. */
export const LAST_REPLIES_MS = 600_000;

const LOOPBACK_HOST = /^(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?$/i;
/** A `..` segment, in each spelling that some server resolves. */
const PARENT_SEGMENT =
  /(?:[/\\]|%(?:25)*(?:2f|5c))(?:\.|%(?:25)*2e){2}(?:$|[/\\;#]|%(?:25)*(?:2f|5c))/i;

export interface PassThroughOptions {
  log: AttemptLog;
  routes: Routes;
  connections: Connections;
  drainMs: number;
  cap?: Cap;
}

/** Port 0 takes any free one. The server sets no time limit: those are the harness's business. */
export async function listen(port: number): Promise<{ server: Server; url: string }> {
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: MIB });
  try {
    await once(server.listen(port, LOOPBACK), 'listening');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    throw new InputError(`cannot listen on ${LOOPBACK}:${port}: ${code}`);
  }
  return { server, url: `http://${LOOPBACK}:${(server.address() as AddressInfo).port}` };
}

/** Decides which of the server's requests go upstream, and keeps track of those in flight. */
export class PassThrough {
  readonly #server: Server;
  readonly #options: PassThroughOptions;
  readonly #inFlight = new Map<Relay, Attempt | undefined>();

  constructor(server: Server, options: PassThroughOptions) {
    this.#options = options;
    this.#server = server.on('request', (request, response) => this.#serve(request, response));
  }

  /** Waits for the model requests that are in flight now. */
  async repliesEnded(): Promise<void> {
    await Promise.all([...this.#inFlight].map(([relay, attempt]) => attempt && relay.ended));
  }

  /** Hangs up on all clients, and waits for the replies that are being drained. */
  async close(): Promise<void> {
    this.#server.close();
    this.#server.closeAllConnections();
    await Promise.all([...this.#inFlight.keys()].map((relay) => relay.ended));
    this.#options.connections.close();
  }

  abandonAll(): void {
    for (const relay of this.#inFlight.keys()) relay.abandon();
  }

  #serve(request: IncomingMessage, response: ServerResponse): void {
    const { routes, cap } = this.#options;
    const { url = '', method = '', headers } = request;
    if (isFromWebPage(request)) {
      return refuse(response, 403, 'takes no request with a foreign Origin or Host');
    }
    // 426 is the answer on which clients turn to HTTP at once.
    if (/websocket/i.test(headers.upgrade ?? '')) {
      return refuse(response, 426, 'does not carry WebSockets; use HTTP');
    }
    if (PARENT_SEGMENT.test(url.split('?')[0] ?? '')) {
      return refuse(response, 400, 'forwards no path that holds ".."');
    }
    const target = routes.targetOf(url, headers);
    if (!target) {
      const names = routes.names.map((name) => `/${name}`).join(', ');
      return refuse(response, 404, `forwards only paths that begin with one of ${names}`);
    }
    if (!couldBeBilled(method, target.path)) this.#forward(response, target);
    else if (cap) void this.#forwardUnder(cap, response, target);
    else this.#forward(response, target, new Attempt(this.#options.log, target.path));
  }

  /** A client can ask again the moment that it has a reply, so the cap must catch up first. */
  async #forwardUnder(cap: Cap, response: ServerResponse, target: Target): Promise<void> {
    const ending = [...this.#inFlight.keys()].filter((relay) => relay.isOver);
    await Promise.all(ending.map((relay) => relay.ended));
    if (response.destroyed) return;
    const isAllowed = cap.allowsMore([...this.#inFlight.values()]);
    const attempt = new Attempt(this.#options.log, target.path);
    if (isAllowed) return this.#forward(response, target, attempt);
    const status = finalStatusFor(target.path);
    attempt.answered(status);
    attempt.end('complete');
    refuse(response, status, 'has stopped this run at its cap');
  }

  #forward(response: ServerResponse, target: Target, attempt?: Attempt): void {
    const { routes, connections, cap } = this.#options;
    // A harness that is refused often drops its other replies, which would leave the total unknown.
    const drainMs = (): number => (cap?.stop ? LAST_REPLIES_MS : this.#options.drainMs);
    const relay = new Relay(response, { target, routes, attempt, connections, drainMs });
    this.#inFlight.set(relay, attempt);
    void relay.ended.then(() => {
      this.#inFlight.delete(relay);
      if (attempt) cap?.add(attempt);
    });
  }
}

/** Any page in the user's browser can send requests to loopback, or point its own name there. */
function isFromWebPage({ headers: { host, origin, ...headers } }: IncomingMessage): boolean {
  return (
    (host !== undefined && !LOOPBACK_HOST.test(host)) ||
    (origin !== undefined && origin !== `http://${host}`) ||
    /^(?:cross|same)-site$/.test(String(headers['sec-fetch-site']))
  );
}
