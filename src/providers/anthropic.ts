import { mapCounts, readCount, sumCounts, type Counts } from '../accounting/counts.js';
import { CACHE_APART } from '../accounting/evidence.js';
import { asArray, asObject, asString, type JsonObject } from '../json.js';
import { tierOf, type ReplyUsage, type UsagePart } from './reply.js';

/** Blocks and tools with which the provider samples again inside one request. */
const SERVER_BLOCKS: readonly unknown[] = ['server_tool_use', 'mcp_tool_use', 'compaction'];
const CLIENT_TOOL = /^(?:custom$|bash_|text_editor_|computer_|memory_)/;

export function anthropicUsage(message: JsonObject, usage: JsonObject): ReplyUsage {
  const parts = anthropicParts(usage, asString(message.model));
  if (message.stop_reason != null) return { status: 'final', parts };
  const samplesAgain = asArray(message.content).some(isServerBlock);
  return { status: samplesAgain ? 'open' : 'output_open', parts };
}

/**
 * The first part is the answer, which the top-level counts describe. The others are the passes
 * that are billed on top of it: compaction, an advisor, or the try before a fallback.
 */
export function anthropicParts(
  usage: JsonObject,
  model: string | undefined,
): [UsagePart, ...UsagePart[]] {
  const answer = partOf(usage, model, usage.speed === 'fast' ? 'fast' : tierOf(usage.service_tier));
  const iterations = asArray(usage.iterations);
  const isPlain = iterations.length === 1 && asObject(iterations[0]).type === 'message';
  return iterations.length === 0 || isPlain
    ? [answer]
    : withIterations(answer, iterations.map(asObject));
}

function withIterations(answer: UsagePart, passes: JsonObject[]): [UsagePart, ...UsagePart[]] {
  const fellBack = passes.some((pass) => pass.type === 'fallback_message');
  const isAnswer = (pass: JsonObject): boolean =>
    pass.type === (fellBack ? 'fallback_message' : 'message');
  const own = passes.filter(isAnswer).map(countsOf);
  const sum = sumCounts(own);
  const counts =
    own.length > 0 ? mapCounts((field) => sum[field] ?? answer.counts[field]) : answer.counts;
  const others = passes
    .filter((pass) => !isAnswer(pass))
    .map((pass): UsagePart => {
      const model = asString(pass.model) ?? answer.model;
      if (model === answer.model) return { requests: 0, ...partOf(pass, model, answer.tier) };
      return partOf(pass, model, answer.tier === 'fast' ? undefined : answer.tier);
    });
  return [{ ...answer, counts }, ...others];
}

function partOf(usage: JsonObject, model: string | undefined, tier: string | undefined): UsagePart {
  return {
    kind: 'call',
    counts: countsOf(usage),
    convention: CACHE_APART,
    model,
    tier,
    cacheWrite1hTokens:
      readCount(asObject(usage.cache_creation).ephemeral_1h_input_tokens) || undefined,
    webSearches: readCount(asObject(usage.server_tool_use).web_search_requests) || undefined,
  };
}

function countsOf(usage: JsonObject): Counts {
  return {
    input_tokens: readCount(usage.input_tokens),
    cached_input_tokens: readCount(usage.cache_read_input_tokens),
    cache_write_input_tokens: readCount(usage.cache_creation_input_tokens),
    output_tokens: readCount(usage.output_tokens),
    reasoning_tokens: readCount(asObject(usage.output_tokens_details).thinking_tokens),
  };
}

export function isServerBlock(block: unknown): boolean {
  return SERVER_BLOCKS.includes(asObject(block).type);
}

/** Whether a request lets the provider raise its input after the reply has begun. */
export function canRaiseInput(request: JsonObject): boolean {
  const isServerTool = (tool: unknown): boolean =>
    !CLIENT_TOOL.test(asString(asObject(tool).type) ?? 'custom');
  return (
    request.context_management != null ||
    asArray(request.mcp_servers).length > 0 ||
    asArray(request.tools).some(isServerTool)
  );
}
