import type * as http from 'node:http';
import type { Ending } from '../../extractors/attempt-log/records.js';
import { MAX_RECORD_BYTES } from '../../input/limits.js';
import type { Attempt, SentRequest } from '../attempt.js';
import type { Connections } from './connections.js';
import { decompressor, type Decompressor } from './decompress.js';
import { refuse } from './refusal.js';
import type { Routes, Target } from './routes.js';

/** Headers that describe one connection, and so end at the meter. */
const HOP_BY_HOP = [
  'connection',
  'expect',
  'host',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'te',
  'trailer',
  'transfer-encoding',
  'upgrade',
];

export interface RelayOptions {
  target: Target;
  connections: Connections;
  routes: Routes;
  /** Absent for a request that runs no model. */
  attempt: Attempt | undefined;
  /** How long to read on in a reply that the client leaves now, to learn its usage. */
  drainMs(): number;
}

/** Passes one request on and its reply back. Each piece goes to the client before it is read. */
export class Relay {
  /** Settles when the attempt's end is in the log. */
  readonly ended: Promise<void>;
  /** The reply has ended, though the last of it may not have been read yet. */
  isOver = false;
  readonly #request: http.IncomingMessage;
  readonly #response: http.ServerResponse;
  readonly #options: RelayOptions;
  readonly #outgoing: http.ClientRequest;
  #reply: http.IncomingMessage | undefined;
  #replyBody: Decompressor | undefined;
  /** Kept only for as long as the reply may turn out not to name its model. */
  #requestBody: Buffer[] | undefined;
  #requestBytes = 0;
  #drainTimer: NodeJS.Timeout | undefined;
  #resolve = (): void => {};

  constructor(response: http.ServerResponse, options: RelayOptions) {
    const request = (this.#request = response.req);
    this.#response = response;
    this.#options = options;
    this.ended = new Promise((resolve) => (this.#resolve = resolve));

    const { target, connections, attempt } = options;
    const headers = endToEnd(request);
    if (request.headers['transfer-encoding']) headers['transfer-encoding'] = 'chunked';
    this.#outgoing = connections
      .request(target, request.method ?? 'GET', headers)
      .on('response', (reply) => this.#passOn(reply))
      .on('error', (error) => this.#break(error))
      .on('close', () => void (this.#reply || this.#break()));
    request.pipe(this.#outgoing);
    if (attempt) this.#keepRequest();
    response.on('drain', () => this.#reply?.resume());
    response.on('close', () => this.#clientLeft());
  }

  abandon(): void {
    if (this.isOver) return;
    this.#end('abandoned');
    this.#response.destroy();
  }

  #keepRequest(): void {
    this.#requestBody = [];
    this.#request.on('data', (bytes: Buffer) => {
      this.#requestBytes += bytes.length;
      if (this.#requestBytes > MAX_RECORD_BYTES) this.#requestBody = undefined;
      this.#requestBody?.push(bytes);
    });
  }

  #passOn(reply: http.IncomingMessage): void {
    const { target, routes, attempt } = this.#options;
    const response = this.#response;
    const status = reply.statusCode ?? 0;
    if (status < 200) return this.#break();
    this.#reply = reply;

    const headers = endToEnd(reply);
    const location = Object.keys(headers).find((name) => name.toLowerCase() === 'location');
    const isRedirect = status >= 300 && status < 400 && location !== undefined;
    const moved = isRedirect ? routes.redirect(target, String(headers[location])) : undefined;
    if (location && moved) headers[location] = moved;
    response.sendDate = false;
    // This sends the headers at once. `flushHeaders` would too, but garbles any that is not ASCII.
    response.writeHead(status, reasonOf(reply), headers).write(Buffer.alloc(0));

    if (attempt) {
      // After a 307 or 308 the client sends the same request again, and that one is counted.
      attempt.answered(status, moved !== undefined && status >= 307);
      this.#replyBody = decompressor(reply.headers, (bytes) => attempt.read(bytes));
    }
    reply
      .on('data', (bytes: Buffer) => {
        if (!response.destroyed && !response.write(bytes)) reply.pause();
        this.#replyBody?.write(bytes);
        // A compressed request is small, and only its plain size says how many tokens it held.
        if (attempt?.namesModel && !this.#request.headers['content-encoding']) {
          this.#requestBody = undefined;
        }
      })
      .on('end', () => {
        response.end();
        this.#end('complete');
      })
      .on('error', () => {
        if (this.isOver) return;
        this.#end('broken');
        // The reply breaks off for the client too, after the same bytes. Newer Nodes hand those to
        // the socket only at the end of the tick.
        setImmediate(() => response.socket?.destroySoon());
      });
  }

  #break(error?: NodeJS.ErrnoException): void {
    if (this.isOver || this.#reply) return;
    this.#end('broken');
    const why = `got no answer from the upstream (${error?.code ?? 'connection closed'})`;
    refuse(this.#response, 502, why);
  }

  #clientLeft(): void {
    if (this.isOver) return;
    const { attempt, drainMs } = this.#options;
    const isWorthReading = attempt && this.#request.complete && !attempt.hasFinalUsage;
    if (!isWorthReading || drainMs() === 0) return this.abandon();
    this.#drainTimer = setTimeout(() => this.abandon(), drainMs());
    this.#reply?.resume();
  }

  #end(ending: Ending): void {
    if (this.isOver) return;
    this.isOver = true;
    clearTimeout(this.#drainTimer);
    // Some clients read an early answer only once they have sent all of their request.
    this.#request.unpipe().resume();
    if (ending !== 'complete' || !this.#outgoing.writableEnded) this.#outgoing.destroy();
    void this.#log(ending).then(this.#resolve);
  }

  async #log(ending: Ending): Promise<void> {
    const { attempt } = this.#options;
    if (!attempt) return;
    const isReadable = (await this.#replyBody?.end()) ?? true;
    attempt.end(isReadable ? ending : 'unreadable', await this.#readRequest(attempt));
  }

  async #readRequest(attempt: Attempt): Promise<SentRequest> {
    const kept = this.#requestBody;
    this.#requestBody = undefined;
    if (!kept || !attempt.needsRequest()) return { bytes: this.#requestBytes };
    const pieces: Uint8Array[] = [];
    let bytes = 0;
    const plain = decompressor(this.#request.headers, (piece) => {
      if ((bytes += piece.length) <= MAX_RECORD_BYTES) pieces.push(piece);
    });
    for (const piece of kept) plain.write(piece);
    await plain.end();
    return { bytes: Math.max(bytes, this.#requestBytes), body: Buffer.concat(pieces) };
  }
}

/** A message's headers with their own spelling, less those that end at the meter. */
function endToEnd({ rawHeaders, headers }: http.IncomingMessage): http.OutgoingHttpHeaders {
  const dropped = [...HOP_BY_HOP, ...(headers.connection ?? '').toLowerCase().split(/\s*,\s*/)];
  const kept = new Map<string, [string, string | string[]]>();
  for (let at = 0; at < rawHeaders.length; at += 2) {
    const [name = '', value = ''] = rawHeaders.slice(at, at + 2);
    const key = name.toLowerCase();
    const earlier = kept.get(key);
    if (!dropped.includes(key)) kept.set(key, [name, earlier ? [earlier[1], value].flat() : value]);
  }
  // Node re-encodes a Content-Disposition that follows the length, and then rejects it.
  const length = kept.get('content-length');
  kept.delete('content-length');
  return Object.fromEntries([...kept.values(), ...(length ? [length] : [])]);
}

/** Node accepts control characters in a status line, but refuses to send them. */
function reasonOf({ statusMessage = '' }: http.IncomingMessage): string {
  return statusMessage.replace(/[^\t\x20-\x7e\x80-\xff]/g, ' ');
}
