/** The fields that are read of a Relay event. */
import { count, either, fields, number, text, word, type Read } from '../../input/fields.js';
import { anthropicRequest } from '../../providers/anthropic.js';
import { loggedResponse } from '../../providers/response.js';

/** Relay's own copy of a response, with the counts under the same names for every API. */
const normalizedResponse = {
  usage: {
    total_tokens: count,
    cost: {
      source: word,
      currency: word,
      total: number,
      input: number,
      output: number,
      cache_read: number,
      cache_write: number,
    },
  },
};

export const event = fields({
  atof_version: word,
  kind: word,
  category: word,
  scope_category: word,
  name: word,
  uuid: text,
  parent_uuid: word,
  propagation_root_uuid: word,
  timestamp: either({ text, microseconds: number }),
  category_profile: { model_name: word, annotated_response: normalizedResponse },
  data: either({
    /** On the start of a call. */
    request: { content: anthropicRequest },
    /** On its end. */
    response: loggedResponse,
    /** On a mark of the response cache. */
    lookup: { status: word },
  }),
  metadata: {
    'otel.status_code': word,
    telemetry_schema_version: word,
    nemo_relay_scope_role: word,
    nemo_fabric_runtime_id: text,
    deepagents_agent_role: word,
    'nemo_relay.response_cache.surface': word,
    'nemo_relay.response_cache.saved_tokens': number,
  },
});
export type EventRecord = Read<typeof event>;

export function isEvent({ atof_version: version, kind }: EventRecord): boolean {
  return (kind === 'scope' || kind === 'mark') && version?.startsWith('0.') === true;
}
