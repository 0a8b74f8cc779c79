import type { ServerResponse } from 'node:http';

const GOOGLE_API = /\/models\/[^/]+:|\/interactions\b|\/v1internal:/;
const ANTHROPIC_API = /\/messages\b/;

/**
 * The status on which an API's clients give up at once. Anthropic's harness tries a 400 again with
 * fewer options, and OpenAI's tries everything again but a 400. A 403 would ask for a new login.
 */
export function finalStatusFor(path: string): number {
  return ANTHROPIC_API.test(path) ? 402 : 400;
}

/**
 * Answers in the meter's own name, in the error shape of the API that was called, so that the
 * client prints the reason. Keep figures out of `why`: some clients retry on a "429" or "500" in it.
 */
export function refuse(response: ServerResponse, status: number, why: string): void {
  const message = `fabric-usage meter ${why}`;
  const isFinal = status < 500;
  const type = status === 402 ? 'billing_error' : isFinal ? 'invalid_request_error' : 'api_error';
  const path = response.req.url ?? '';
  const body = GOOGLE_API.test(path)
    ? { error: { code: status, message, status: isFinal ? 'FAILED_PRECONDITION' : 'UNAVAILABLE' } }
    : ANTHROPIC_API.test(path)
      ? { type: 'error', error: { type, message } }
      : { error: { message, type, param: null, code: 'meter_error' } };
  response.writeHead(status, {
    'content-type': 'application/json',
    ...(isFinal && { 'x-should-retry': 'false' }),
  });
  response.end(JSON.stringify(body));
}
