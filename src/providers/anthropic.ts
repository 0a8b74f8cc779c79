/**
 * Anthropic's Messages API: https://platform.claude.com/docs/en/api/messages
 *
 *     {"type":"message","id":"msg_1","model":"claude-opus-5-6","stop_reason":"end_turn",
 *      "usage":{"input_tokens":4,"cache_read_input_tokens":9000,"cache_creation_input_tokens":120,
 *               "output_tokens":57}}
 *
 * `input_tokens` leaves out both cache counts.
 */
import { mapCounts, totalOf, type Count, type Counts } from '../accounting/counts.js';
import { CACHE_APART } from '../accounting/evidence.js';
import { sumBy } from '../collections.js';
import { count, kindOf, present, word, type Read } from '../input/fields.js';
import { asObject } from '../json.js';
import { tierOf, type ReplyUsage, type UsagePart } from './reply.js';

/** How cache writes divide by lifetime. Gateways pass this object on under names of their own. */
export const lifetimes = { ephemeral_5m_input_tokens: count, ephemeral_1h_input_tokens: count };

const pass = {
  input_tokens: count,
  cache_read_input_tokens: count,
  cache_creation_input_tokens: count,
  cache_creation: lifetimes,
  output_tokens: count,
  output_tokens_details: { thinking_tokens: count },
  server_tool_use: { web_search_requests: count },
};

export const anthropicUsage = {
  ...pass,
  service_tier: word,
  speed: word,
  inference_geo: word,
  iterations: [{ ...pass, type: word, model: word }],
};

export const stopDetails = { category: word };

export const anthropicMessage = {
  model: word,
  stop_reason: word,
  stop_details: stopDetails,
  content: [{ type: word, name: word }],
  usage: anthropicUsage,
};

type Usage = Read<typeof anthropicUsage>;
type Parts = [answer: UsagePart, ...others: UsagePart[]];
type Iteration = Usage['iterations'][number];
type Ending = Pick<Read<typeof anthropicMessage>, 'stop_reason' | 'stop_details'>;

/** Blocks and tools with which the provider samples again inside one request. */
const SERVER_BLOCKS: readonly unknown[] = ['server_tool_use', 'mcp_tool_use', 'compaction'];
const CLIENT_TOOL = /^(?:custom$|bash_|text_editor_|computer_|memory_)/;

export function readAnthropic(message: Read<typeof anthropicMessage>): ReplyUsage {
  const parts = readAnthropicUsage(message.usage, message.model, refusalCategory(message));
  if (message.stop_reason !== undefined) return { status: 'final', parts };
  return { status: message.content.some(isServerBlock) ? 'open' : 'output_open', parts };
}

/** Undefined unless the model declined. The values are those of `PriceSignals.earlyRefusal`. */
export function refusalCategory(message: Ending): string | undefined {
  if (message.stop_reason !== 'refusal') return undefined;
  const details = message.stop_details;
  return details.category ?? (kindOf(details) === 'absent' ? 'unknown' : 'none');
}

/**
 * The first part is the answer, which the top-level counts describe. The others are the passes
 * that are billed on top of it: compaction, an advisor, or the try before a fallback.
 */
export function readAnthropicUsage(
  usage: Usage,
  model: string | undefined,
  refusal?: string,
): Parts {
  const answer = partOf(usage, model, speedOrTier(usage), regionOf(usage.inference_geo), refusal);
  const { iterations } = usage;
  const isPlain = iterations.length === 1 && iterations[0]?.type === 'message';
  return iterations.length === 0 || isPlain ? [answer] : withIterations(answer, iterations);
}

export function speedOrTier(usage: Pick<Usage, 'speed' | 'service_tier'>): string | undefined {
  return usage.speed === 'fast' ? 'fast' : tierOf(usage.service_tier);
}

/** Models that cannot be kept to a region say `not_available`. */
export function regionOf(geo: string | undefined): string | undefined {
  return geo === 'global' || geo === 'not_available' ? undefined : geo;
}

/** Undefined unless the split by lifetime accounts for all the writes. */
export function hourWritesIn(split: Read<typeof lifetimes>, writes: Count): number | undefined {
  const { ephemeral_5m_input_tokens: short, ephemeral_1h_input_tokens: long } = split;
  if (short === null) return long ?? undefined;
  return short + (long ?? 0) < (writes ?? 0) ? undefined : (long ?? 0);
}

function withIterations(answer: UsagePart, passes: readonly Iteration[]): Parts {
  const fellBack = passes.some(({ type }) => type === 'fallback_message');
  const isAnswer = ({ type }: Iteration): boolean =>
    type === (fellBack ? 'fallback_message' : 'message');
  const own = passes.filter(isAnswer).map((it) => partOf(it));
  if (own.length > 0) {
    const sum = totalOf(own);
    answer.counts = mapCounts((field) => sum[field] ?? answer.counts[field]);
    // Beside iterations, the top-level split by lifetime can be that of the first pass alone.
    if (own.every((it) => it.cacheWrite1hTokens !== undefined)) {
      answer.cacheWrite1hTokens = sumBy(own, (it) => it.cacheWrite1hTokens ?? 0);
    }
  }
  const others = passes
    .filter((it) => !isAnswer(it))
    .map((it): UsagePart => {
      const model = it.model ?? answer.model;
      const isSameModel = model === answer.model;
      const tier = isSameModel || answer.tier !== 'fast' ? answer.tier : undefined;
      // Only a refusal leads to a fallback, and the usage does not say of which category.
      const refusal = it.type === 'message' ? 'unknown' : undefined;
      const part = partOf(it, model, tier, answer.region, refusal);
      if (isSameModel) part.requests = 0;
      if (it.type !== 'message') part.purpose = it.type === 'compaction' ? 'compaction' : 'other';
      return part;
    });
  return [answer, ...others];
}

function partOf(
  usage: Read<typeof pass>,
  model?: string,
  tier?: string,
  region?: string,
  refusal?: string,
): UsagePart {
  const counts: Counts = {
    input_tokens: usage.input_tokens,
    cached_input_tokens: usage.cache_read_input_tokens,
    cache_write_input_tokens: usage.cache_creation_input_tokens,
    output_tokens: usage.output_tokens,
    reasoning_tokens: usage.output_tokens_details.thinking_tokens,
  };
  return {
    kind: 'call',
    counts,
    convention: CACHE_APART,
    model,
    tier,
    region,
    cacheWrite1hTokens: hourWritesIn(usage.cache_creation, counts.cache_write_input_tokens),
    webSearches: usage.server_tool_use.web_search_requests || undefined,
    earlyRefusal: counts.output_tokens === 0 ? refusal : undefined,
  };
}

export function isServerBlock(block: unknown): boolean {
  return SERVER_BLOCKS.includes(asObject(block).type);
}

export const anthropicRequest = {
  context_management: present,
  mcp_servers: [present],
  tools: [{ type: word }],
};

/** Whether a request lets the provider raise its input after the reply has begun. */
export function canRaiseInput(request: Read<typeof anthropicRequest>): boolean {
  return (
    request.context_management ||
    request.mcp_servers.length > 0 ||
    request.tools.some(({ type = 'custom' }) => !CLIENT_TOOL.test(type))
  );
}
