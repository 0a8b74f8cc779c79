/** Reads a response that is already parsed. A format that scans one declares `responseBody`. */
import { fields } from '../input/fields.js';
import { asObject, isObject } from '../json.js';
import { readBody, responseBody } from './body.js';
import { RELAYED_MESSAGES, relayedReply } from './langchain.js';
import type { Reply } from './reply.js';

const body = fields(responseBody);

export function readResponse(value: unknown): Reply {
  const messages = asObject(value)[RELAYED_MESSAGES];
  return isObject(messages) ? relayedReply(messages) : readBody(body.from(value));
}
