/**
 * The results of a batch, one line for each request, in any order. OpenAI's, then Anthropic's:
 *
 *     {"custom_id":"row-1","response":{"status_code":200,"body":{"usage":{}}},"error":null}
 *     {"custom_id":"doc-1","result":{"type":"succeeded","message":{"usage":{}}}}
 */
import { isObjectAt } from '../../input/fields.js';
import { readBody, type Body } from '../../providers/body.js';
import { isRefusal } from '../../providers/refusal.js';
import type { Reply } from '../../providers/reply.js';
import { batchResponse, errorText, type Line } from './records.js';

const UNBILLED_RESULTS: readonly unknown[] = ['errored', 'canceled', 'expired'];
const NEVER_RUN = /expired|cancel/;

/** With neither member, the provider did not bill the request. */
export interface Answer {
  reply?: Reply;
  /** How a request failed that may have been billed. */
  failure?: string;
}

export function readBatchResult(record: Line): Answer {
  const { result, response } = record;
  if (isObjectAt(result))
    return UNBILLED_RESULTS.includes(result.type) ? {} : served(result.message);
  if (response.kind !== 'object') {
    return NEVER_RUN.test(record.error.code.name ?? '') ? {} : { failure: 'no response' };
  }
  const { status_code: status = 200, body } = response.read(batchResponse);
  if (status < 400) return served(body);
  return isRefusal(status, errorText(body.error)) ? {} : { failure: `HTTP ${status}` };
}

function served(body: Body): Answer {
  const reply = readBody(body);
  for (const part of reply.parts) part.tier = 'batch';
  return { reply };
}

const OPENAI_FILE = /_(?:output|error)(?=\.jsonl(?:\.\w+)?$)/;

/** No line names its batch, but OpenAI gives a batch's two files the same stem. */
export function batchNameOf(path: string): string {
  return path.replace(OPENAI_FILE, '');
}

export function batchFilesBeside(path: string): string[] {
  return ['_output', '_error'].map((role) => path.replace(OPENAI_FILE, role));
}
