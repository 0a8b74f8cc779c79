/** Keeps, of each event that bears on a total, the little that linking needs. */
import { beyond, plusStated, readCount } from '../../accounting/counts.js';
import type { Place } from '../../accounting/gaps.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import { asArray, asObject, asString, asTime, type JsonObject } from '../../json.js';
import { canRaiseInput } from '../../providers/anthropic.js';
import { RELAYED_MESSAGES } from '../../providers/langchain.js';
import { toolList, type Reply } from '../../providers/reply.js';
import { readResponse, replyIn } from '../../providers/response.js';
import { digest } from '../runs.js';
import type { EventRecord } from './records.js';

/** What a scope is, as far as its totals and threads depend on that. */
type Role =
  | 'call'
  | 'agent'
  /** Relay's CLI opens one root for each turn of the agent behind it. */
  | 'turn'
  /** Deep Agents marks its main agent and its subagents. */
  | 'deep_main'
  | 'deep_subagent'
  | 'other';

/** The start or the end of a scope, or a mark. */
export interface Event extends Place {
  kind: 'start' | 'end' | 'cache_hit' | 'mark';
  role: Role;
  uuid: string;
  parent: string | undefined;
  root: string | undefined;
  /** Microseconds since the epoch. */
  time: number | undefined;
  /** Hermes's hooks wrote it. */
  isFromHooks: boolean;
  hasFailed: boolean;
  /** On the start of an agent. */
  agent: string | undefined;
  /** On the start of an agent that NeMo Fabric invoked. */
  runtime: string | undefined;
  /** On the start of a call: whether its input can still grow once the reply has begun. */
  canRaiseInput: boolean;
  /** On the end of a call. */
  call: Call | undefined;
  /** On the end of a scope that has usage, and whose category does not say what it is. */
  mayBeCall: boolean;
  /** On a cache hit. */
  savedTokens: number | undefined;
}

interface Call {
  reply: Reply;
  /** Relay's own price for the call, by currency. */
  estimate: Record<string, number> | undefined;
  /** The total as Relay reckons it, which is how a cache hit names its call. */
  relayTotal: number | null;
  /** Relay's LangChain middleware logged it. */
  isFromLangChain: boolean;
}

/** All of Relay's categories but `unknown`, which is for work that its producer could not name. */
const KNOWN_CATEGORIES = new Set<string | undefined>(
  'agent function tool llm retriever embedder reranker guardrail evaluator custom'.split(' '),
);

export function addEvent(events: Event[], record: EventRecord, file: string, line: number): void {
  const { metadata, data } = record;
  const kind = kindOf(record);
  const isFromHooks = metadata.telemetry_schema_version?.startsWith('hermes.') ?? false;
  if (kind === undefined || (kind === 'mark' && !isFromHooks)) return;
  const role = roleOf(record);
  const time = microsecondsOf(record);
  const isAgentStart = kind === 'start' && record.category === 'agent';
  events.push({
    kind,
    role,
    uuid: record.uuid ?? digest([record.timestamp.text ?? time, record.name, line]),
    parent: record.parent_uuid,
    root: record.propagation_root_uuid,
    time,
    isFromHooks,
    hasFailed: metadata['otel.status_code'] === 'ERROR',
    agent: isAgentStart ? record.name : undefined,
    runtime: isAgentStart ? metadata.nemo_fabric_runtime_id : undefined,
    canRaiseInput: role === 'call' && kind === 'start' && canRaiseInput(data.request.content),
    call: role === 'call' && kind === 'end' ? readCall(record) : undefined,
    mayBeCall: kind === 'end' && !KNOWN_CATEGORIES.has(record.category) && hasUsage(record),
    savedTokens: metadata['nemo_relay.response_cache.saved_tokens'],
    file,
    line,
  });
}

function kindOf(record: EventRecord): Event['kind'] | undefined {
  if (record.kind === 'scope') return record.scope_category === 'start' ? 'start' : 'end';
  if (record.kind !== 'mark') return undefined;
  // Tools have a response cache too, and its hits have the same mark.
  const isHit =
    record.name === 'response_cache' &&
    record.data.lookup.status === 'hit' &&
    record.metadata['nemo_relay.response_cache.surface'] === 'llm';
  return isHit ? 'cache_hit' : 'mark';
}

function roleOf({ category, name, metadata }: EventRecord): Role {
  // Relay's CLI logs a request to count tokens as an `llm` scope, but no model works on it.
  if (category === 'llm') return name === 'anthropic.count_tokens' ? 'other' : 'call';
  if (metadata.nemo_relay_scope_role === 'turn') return 'turn';
  if (category !== 'agent') return 'other';
  const role = metadata.deepagents_agent_role;
  return role === undefined ? 'agent' : role === 'subagent' ? 'deep_subagent' : 'deep_main';
}

const BELOW_MILLISECONDS = /\.\d{3}(\d{1,3})/;

/** Calls that a cache answers last less than a millisecond, which is all that `Date` keeps. */
function microsecondsOf({ timestamp }: EventRecord): number | undefined {
  const { text } = timestamp;
  if (text === undefined) return timestamp.microseconds;
  const time = asTime(text);
  const rest = BELOW_MILLISECONDS.exec(text)?.[1] ?? '';
  return time === undefined ? undefined : time * 1000 + Number(rest.padEnd(3, '0'));
}

function hasUsage(record: EventRecord): boolean {
  return readCall(record).reply.status !== 'absent';
}

function readCall({ category_profile: profile, data: { response } }: EventRecord): Call {
  const normalized = profile.annotated_response;
  const { usage } = normalized;
  const raw = replyIn(response);
  const isRedacted = raw.status === 'absent' && isObjectAt(usage);
  const reply = isRedacted ? redactedReply(asObject(wholeOf(normalized))) : raw;
  // The profile has only the alias that was asked for, which may not be the model that answered.
  if (reply.parts.length > 0) reply.model ??= profile.model_name;

  const { cost } = usage;
  const amount = isObjectAt(cost) ? (cost.total ?? sumOfParts(cost)) : undefined;
  const currency = cost.currency ?? 'USD';
  const isReported = cost.source === 'provider_reported';
  // With the user's own key, a router reports only its fee.
  if (amount !== undefined && isReported && !response.usage.is_byok) {
    reply.parts.forEach((part, index) => {
      part.reportedCost ??= { amount: index === 0 ? amount : 0, currency };
    });
  }
  return {
    reply,
    estimate: amount === undefined || isReported ? undefined : { [currency]: amount },
    relayTotal: usage.total_tokens,
    isFromLangChain: response[RELAYED_MESSAGES] !== undefined,
  };
}

type Cost = EventRecord['category_profile']['annotated_response']['usage']['cost'];

function sumOfParts({ input, output, cache_read, cache_write }: Cost): number | undefined {
  const parts = [input, output, cache_read, cache_write].filter((part) => part !== undefined);
  return parts.length > 0 ? parts.reduce((sum, part) => sum + part) : undefined;
}

/**
 * Where the raw response was redacted, Relay's normalized copy is all that is left. It only renames
 * a provider's members, so they get their own names back and are read as any response is.
 */
function redactedReply(normalized: JsonObject): Reply {
  const { id, model, finish_reason, tool_calls } = normalized;
  const specific = asObject(normalized.api_specific);
  const reply = readResponse({
    id,
    model,
    service_tier: specific.service_tier,
    stop_reason: specific.stop_reason ?? finish_reason,
    candidates: [{ finishReason: finish_reason }],
    content: specific.content_blocks,
    output: specific.output_items,
    ...usageInProvidersNames(asObject(normalized.usage), specific),
  });
  reply.tools =
    toolList(asArray(tool_calls).map((it) => asString(asObject(it).name))) ?? reply.tools;
  return reply;
}

function usageInProvidersNames(usage: JsonObject, specific: JsonObject): JsonObject {
  const { cache_read_tokens: reads, cache_write_tokens: writes } = usage;
  const { prompt_tokens, completion_tokens, total_tokens } = usage;
  switch (specific.api) {
    case 'anthropic_messages':
      return {
        usage: {
          input_tokens: prompt_tokens,
          cache_read_input_tokens: reads,
          cache_creation_input_tokens: writes,
          output_tokens: completion_tokens,
          service_tier: specific.service_tier,
        },
      };
    case 'gemini_generate_content':
      return { usageMetadata: geminiMetadata(usage, specific.thoughts_tokens) };
    case 'openai_chat':
    case 'openai_responses':
    case 'oci_genai':
      return {
        usage: {
          prompt_tokens,
          prompt_tokens_details: { cached_tokens: reads, cache_write_tokens: writes },
          completion_tokens,
          completion_tokens_details: specific.output_tokens_details,
          total_tokens,
        },
      };
    default:
      return {};
  }
}

/** Relay drops the prompt tokens of Gemini's tool use, but keeps a total that has them. */
function geminiMetadata(usage: JsonObject, thoughts: unknown): JsonObject {
  const listed = [usage.prompt_tokens, usage.completion_tokens, thoughts].map(readCount);
  return {
    promptTokenCount: usage.prompt_tokens,
    cachedContentTokenCount: usage.cache_read_tokens,
    candidatesTokenCount: usage.completion_tokens,
    thoughtsTokenCount: thoughts,
    toolUsePromptTokenCount: beyond(readCount(usage.total_tokens), listed.reduce(plusStated)),
    totalTokenCount: usage.total_tokens,
  };
}
