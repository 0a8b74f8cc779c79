import { asNumber, asObject, asString, type JsonObject } from '../../json.js';
import { isRefusal } from '../../providers/refusal.js';
import type { Reply } from '../../providers/reply.js';
import { readResponse } from '../../providers/response.js';

const UNBILLED_RESULTS: readonly unknown[] = ['errored', 'canceled', 'expired'];
const NEVER_RUN = /expired|cancel/;

/** Undefined for a request that the provider did not bill. */
export function readBatchResult(record: JsonObject): Reply | undefined {
  if (isUnbilled(record)) return undefined;
  const reply = readResponse(asObject(record.result).message ?? asObject(record.response).body);
  return { ...reply, parts: reply.parts.map((part) => ({ ...part, tier: 'batch' })) };
}

function isUnbilled({ result, response, error }: JsonObject): boolean {
  return (
    UNBILLED_RESULTS.includes(asObject(result).type) ||
    isRefusal(asNumber(asObject(response).status_code)) ||
    (response == null && NEVER_RUN.test(asString(asObject(error).code) ?? ''))
  );
}

const OPENAI_FILE = /_(?:output|error)(?=\.jsonl(?:\.\w+)?$)/;

/** No line names its batch, but OpenAI gives a batch's two files the same stem. */
export function batchNameOf(path: string): string {
  return path.replace(OPENAI_FILE, '');
}

export function batchFilesBeside(path: string): string[] {
  return ['_output', '_error'].map((role) => path.replace(OPENAI_FILE, role));
}
