import type { Attempt } from '../attempt.js';

/** Begins an attempt in each recording that the request belongs to. */
export type BeginAttempts = (method: string, url: string) => Attempt[];

type Watcher = Pick<Attempt, 'read' | 'end'>;

/** A `fetch` that behaves as `send` does, and shows each reply's bytes to its attempts. */
export function observing(send: typeof fetch, begin: BeginAttempts): typeof fetch {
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
