/** Converts between a provider's reply and its form in the log. */
import { mapCounts, readCount } from '../../accounting/counts.js';
import { CACHE_APART, INCLUSIVE, type Convention } from '../../accounting/evidence.js';
import type { PriceSignals } from '../../accounting/price-signals.js';
import { asArray, asFlag, asNumber, asObject, asString } from '../../json.js';
import type { Reply, UsagePart } from '../../providers/reply.js';
import { INVALID_COUNT, USAGE_STATUSES } from './format.js';
import type { LoggedReply, LoggedUsage } from './schema.js';

export function toLoggedReply({ id, model, status, parts }: Reply): LoggedReply {
  return {
    id,
    model,
    // Only the request, which is never read, could show that the input of a cut reply was settled.
    usage_status: status === 'output_open' ? 'open' : status,
    usage: parts.map((part) => toLoggedUsage(part, model)),
  };
}

export function fromLoggedReply(value: unknown): Reply {
  const reply = asObject(value);
  return {
    id: asString(reply.id),
    model: asString(reply.model),
    status: USAGE_STATUSES.find((status) => status === reply.usage_status) ?? 'absent',
    parts: asArray(reply.usage).map(fromLoggedUsage),
  };
}

function toLoggedUsage(
  part: UsagePart & PriceSignals,
  replyModel: string | undefined,
): LoggedUsage {
  const { counts, convention = INCLUSIVE } = part;
  const isLifetimeUnknown =
    part.cacheWrite1hTokens === undefined &&
    !convention.inputIncludesCache &&
    !!counts.cache_write_input_tokens;
  return {
    model: part.model === replyModel ? undefined : part.model,
    ...mapCounts((field) => (Number.isNaN(counts[field]) ? INVALID_COUNT : counts[field])),
    input_includes_cache: convention.inputIncludesCache,
    output_includes_reasoning: convention.outputIncludesReasoning,
    cache_write_1h_tokens: isLifetimeUnknown ? null : part.cacheWrite1hTokens || undefined,
    web_searches: part.webSearches,
    tier: part.tier,
    region: part.region,
    early_refusal: part.earlyRefusal,
    requests: part.requests,
    cost: part.reportedCost,
  };
}

function fromLoggedUsage(value: unknown): UsagePart & PriceSignals {
  const usage = asObject(value);
  const amount = asNumber(asObject(usage.cost).amount);
  const currency = asString(asObject(usage.cost).currency);
  return {
    kind: 'call',
    model: asString(usage.model),
    counts: mapCounts((field) => readCount(usage[field])),
    convention: conventionOf(
      asFlag(usage.input_includes_cache),
      asFlag(usage.output_includes_reasoning),
    ),
    cacheWrite1hTokens:
      usage.cache_write_1h_tokens === undefined && usage.input_includes_cache === false
        ? 0
        : (readCount(usage.cache_write_1h_tokens) ?? undefined),
    webSearches: readCount(usage.web_searches) || undefined,
    tier: asString(usage.tier),
    region: asString(usage.region),
    earlyRefusal: asString(usage.early_refusal),
    requests: usage.requests === 0 ? 0 : undefined,
    reportedCost: amount !== undefined && currency ? { amount, currency } : undefined,
  };
}

/** The usual two are shared, since each entry keeps its own. */
function conventionOf(
  inputIncludesCache: boolean | null,
  outputIncludesReasoning: boolean | null,
): Convention {
  if (outputIncludesReasoning && inputIncludesCache !== null) {
    return inputIncludesCache ? INCLUSIVE : CACHE_APART;
  }
  return { inputIncludesCache, outputIncludesReasoning };
}
