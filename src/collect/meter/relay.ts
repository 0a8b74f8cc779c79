import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import { PassThrough } from 'node:stream';
import type { Dispatcher } from 'undici';
import type { Ending } from '../../extractors/attempt-log/format.js';
import type { Attempt } from '../attempt.js';
import { decompressor, type Decompressor } from './decompress.js';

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

/** Passes one request on and its reply back. Each piece goes to the client before it is read. */
export class Relay implements Dispatcher.DispatchHandler {
  /** Settles when the attempt's end is in the log. */
  readonly ended: Promise<void>;
  readonly #response: ServerResponse;
  readonly #attempt: Attempt | undefined;
  #upstream: Dispatcher.DispatchController | undefined;
  #body: Decompressor | undefined;
  #drainTimer: NodeJS.Timeout | undefined;
  #isOver = false;
  #resolve = (): void => {};

  /** A reply that the client has left is read on for `drainMs`, to learn its usage. */
  constructor(response: ServerResponse, attempt: Attempt | undefined, drainMs: number) {
    this.#response = response;
    this.#attempt = attempt;
    this.ended = new Promise((resolve) => (this.#resolve = resolve));
    response.on('drain', () => this.#upstream?.resume());
    response.on('close', () => {
      if (this.#isOver) return;
      const isWorthReading = attempt && response.req.complete && !attempt.hasFinalUsage;
      if (drainMs === 0 || !isWorthReading) return this.abandon();
      this.#drainTimer = setTimeout(() => this.abandon(), drainMs);
      this.#upstream?.resume();
    });
  }

  send(request: IncomingMessage, to: { origin: string; path: string }, via: Dispatcher): void {
    const { method = 'GET', headers, headersDistinct } = request;
    const hasBody = 'content-length' in headers || 'transfer-encoding' in headers;
    // The HTTP client destroys a body that it is done with, and the request has to outlive that.
    const body = hasBody ? request.pipe(new PassThrough()) : null;
    const single = Object.entries(headersDistinct).map(([name, all = []]) => [
      name,
      all.length > 1 ? all : all[0],
    ]);
    via.dispatch({ ...to, method, headers: endToEnd(Object.fromEntries(single)), body }, this);
  }

  abandon(): void {
    if (this.#isOver) return;
    this.#end('abandoned');
    this.#upstream?.abort(new Error('the client has gone'));
    this.#response.destroy();
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#upstream = controller;
    if (this.#isOver) controller.abort(new Error('the client has gone'));
  }

  onResponseStart(_: unknown, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    this.#response.sendDate = false;
    // This sends the headers at once. `flushHeaders` would too, but garbles any that is not ASCII.
    this.#response.writeHead(status, endToEnd(headers)).write(Buffer.alloc(0));
    const attempt = this.#attempt;
    if (!attempt) return;
    attempt.answered(status);
    const encoding = String(headers['content-encoding'] ?? '');
    this.#body = decompressor(encoding, (bytes) => attempt.read(bytes));
  }

  onResponseData(controller: Dispatcher.DispatchController, bytes: Buffer): void {
    if (!this.#response.destroyed && !this.#response.write(bytes)) controller.pause();
    this.#body?.write(bytes);
  }

  onResponseEnd(): void {
    this.#response.end();
    this.#end('complete');
  }

  /** A reply that breaks off upstream breaks off for the client too, after the same bytes. */
  onResponseError(_: unknown, error: NodeJS.ErrnoException): void {
    if (this.#isOver) return;
    this.#end('broken');
    // Newer Nodes hand a response's writes to its socket only at the end of the tick.
    if (this.#response.headersSent) setImmediate(() => this.#response.socket?.destroySoon());
    else
      refuse(this.#response, 502, `got no answer from the upstream (${error.code ?? error.name})`);
  }

  #end(ending: Ending): void {
    this.#isOver = true;
    clearTimeout(this.#drainTimer);
    // Some clients read an early answer only once they have sent all of their request.
    this.#response.req.unpipe().resume();
    void Promise.resolve(this.#body?.end() ?? true).then((isReadable) => {
      this.#attempt?.end(isReadable ? ending : 'unreadable');
      this.#resolve();
    });
  }
}

/** The meter's own answer, in the error shape that OpenAI's and Anthropic's clients both print. */
export function refuse(response: ServerResponse, status: number, why: string): void {
  const error = { type: 'meter_error', message: `fabric-usage meter ${why}` };
  response
    .writeHead(status, { 'content-type': 'application/json', connection: 'close' })
    .end(JSON.stringify({ type: 'error', error }));
}

function endToEnd(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const named = String(headers.connection ?? '')
    .toLowerCase()
    .split(/\s*,\s*/);
  return Object.fromEntries(
    Object.entries(headers).filter(([name]) => !HOP_BY_HOP.includes(name) && !named.includes(name)),
  );
}
