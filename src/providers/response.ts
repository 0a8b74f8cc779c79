/** What a middleware logs as a call's result: the provider's response, or LangChain's messages. */
import { fields, whole, type Read } from '../input/fields.js';
import { isObject } from '../json.js';
import { readBody, responseBody } from './body.js';
import { RELAYED_MESSAGES, relayedReply } from './langchain.js';
import type { Reply } from './reply.js';

export const loggedResponse = fields({ ...responseBody, [RELAYED_MESSAGES]: whole });

export function replyIn(response: Read<typeof loggedResponse>): Reply {
  const messages = response[RELAYED_MESSAGES];
  return isObject(messages) ? relayedReply(messages) : readBody(response);
}

/** Reads a response that is already parsed. */
export function readResponse(value: unknown): Reply {
  return replyIn(loggedResponse.from(value));
}
