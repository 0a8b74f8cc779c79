/** Readers for the columns that the database, exports and usage files share. */
import { readCount } from '../../accounting/counts.js';
import type { Place } from '../../accounting/gaps.js';
import { asNumber, asObject, asString, type JsonObject } from '../../json.js';
import type { Session, Sum, Transcript } from './facts.js';
import { decoded } from './transcript.js';

const NEWER_COLUMNS = ['cache_read_tokens', 'cache_write_tokens', 'api_call_count'];

export function readSum(row: JsonObject, place: Place): Sum {
  const calls = readCount(row.api_call_count ?? row.api_calls);
  return {
    file: place.file,
    line: place.line,
    counts: {
      input_tokens: readCount(row.input_tokens),
      cached_input_tokens: readCount(row.cache_read_tokens),
      cache_write_input_tokens: readCount(row.cache_write_tokens),
      output_tokens: readCount(row.output_tokens),
      reasoning_tokens: readCount(row.reasoning_tokens),
    },
    calls: asNumber(calls),
    provider: asString(row.billing_provider ?? row.provider),
    baseUrl: asString(row.billing_base_url),
    estimatedUsd: readEstimate(row),
  };
}

/** A zero stands for an unknown price, unless a subscription covered the calls. */
function readEstimate(row: JsonObject): number | undefined {
  const usd = asNumber(row.estimated_cost_usd) ?? -1;
  return usd > 0 || (usd === 0 && row.cost_status === 'included') ? usd : undefined;
}

export function readSession(row: JsonObject, transcript: Transcript, place: Place): Session {
  const sum = readSum(row, place);
  const startSeconds = asNumber(row.started_at);
  return {
    file: place.file,
    line: place.line,
    id: asString(row.id) ?? JSON.stringify(row.id ?? null),
    parentId: asString(row.parent_session_id),
    delegatedBy: asString(asObject(decoded(row.model_config))['_delegate_from']),
    source: asString(row.source),
    statedModel: asString(row.model),
    cwd: asString(row.cwd),
    startedAt: validTime(startSeconds && startSeconds * 1000),
    ended: (row.ended_at ?? null) !== null,
    endReason: asString(row.end_reason),
    hasTitle: asString(row.title) !== undefined,
    sum: NEWER_COLUMNS.some((it) => it in row) ? sum : { ...sum, isWholePrompt: true },
    transcript,
  };
}

export function validTime(milliseconds: unknown): number | undefined {
  return asNumber(new Date(asNumber(milliseconds) ?? NaN).getTime());
}
