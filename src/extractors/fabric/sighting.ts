/** What one result, journal or record says of one invocation. */
import { OUTCOMES, type Outcome } from '../../accounting/evidence.js';
import { plusStated, readCount, type Count } from '../../accounting/counts.js';
import { asArray, asNumber, asObject, asString, type JsonObject } from '../../json.js';

/** How far a form got. A later stage overrules an earlier one. */
export const STAGES = ['open', 'ended', 'finished', 'result'] as const;

export interface Sighting {
  stage: (typeof STAGES)[number];
  line: number;
  runtimeId?: string;
  invocationId?: string;
  /** A journal's own id, or a digest for the failure stub. It serves until the other two exist. */
  recordingId?: string;
  /** The first line at which a journal breaks its own rules. */
  brokenAt?: number;
  outcome: Outcome;
  startedAt?: number;
  endedAt?: number;
  agent?: string;
  adapter?: string;
  /** The harness's own id of the conversation. */
  sessionId?: string;
  stated?: StatedUsage;
}

/** Each place that can hold usage, not yet validated. */
export interface StatedUsage {
  /** The run's own complete counts. */
  counts: JsonObject;
  accounting?: unknown;
  modelUsage?: unknown;
  markedInvalid: boolean;
  countsInOutput: boolean;
  /** Claude Code's running total of output for the whole session. */
  sessionOutput: Count;
}

const INPUT_GROUP = [
  'input_tokens',
  'cached_input_tokens',
  'cache_write_input_tokens',
  'input_tokens_include_cache',
];
const OUTPUT_GROUP = ['output_tokens', 'reasoning_tokens', 'output_tokens_include_reasoning'];

export function sightResult(result: JsonObject, line: number): Sighting {
  const output = asObject(result.output);
  const lastEvent = asObject(asArray(result.events).at(-1));
  return {
    stage: 'result',
    line,
    runtimeId: asString(result.runtime_id),
    invocationId: asString(result.invocation_id),
    outcome: outcomeOf(result.status),
    startedAt: asNumber(asObject(asArray(result.events)[0]).timestamp_millis),
    endedAt: asNumber(lastEvent.timestamp_millis),
    agent: asString(result.agent_name),
    adapter: asString(result.harness),
    sessionId: asString(output.session_id) ?? asString(output.thread_id),
    stated: statedUsage(result),
  };
}

export function outcomeOf(status: unknown): Outcome {
  return OUTCOMES.find((outcome) => outcome === status) ?? 'unknown';
}

export function statedUsage(record: JsonObject): StatedUsage {
  const usage = asObject(record.usage);
  const extensions = asObject(usage.metadata);
  const output = asObject(record.output);
  return {
    counts: overlay(usage, asObject(extensions['nemo_fabric.detailed_token_usage.v1'])),
    accounting: extensions['nemo_fabric.usage_accounting.v1'] ?? undefined,
    modelUsage: record.model_usage ?? undefined,
    markedInvalid: asArray(record.events).some((it) => asObject(it).kind === 'model_usage_invalid'),
    countsInOutput:
      hasNumbers(output.usage) || Object.values(asObject(output.usage)).some(hasNumbers),
    sessionOutput: Object.values(asObject(output.model_usage))
      .map((model) => readCount(asObject(model).outputTokens))
      .reduce(plusStated, null),
  };
}

/** A count means nothing apart from its flag, so the detailed extension replaces whole groups. */
function overlay(usage: JsonObject, detailed: JsonObject): JsonObject {
  const counts: Record<string, unknown> = {
    total_tokens: usage.total_tokens ?? detailed.total_tokens,
    peak_request_input_tokens: detailed.peak_request_input_tokens,
    cost_usd: usage.cost_usd ?? detailed.cost_usd,
  };
  for (const group of [INPUT_GROUP, OUTPUT_GROUP]) {
    const source = group.some((key) => detailed[key] != null) ? detailed : usage;
    for (const key of group) counts[key] = source[key];
  }
  return counts;
}

function hasNumbers(value: unknown): boolean {
  return Object.values(asObject(value)).some((member) => typeof member === 'number');
}
