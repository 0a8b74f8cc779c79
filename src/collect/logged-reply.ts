/** Puts a provider's reply into the log's form. extractors/attempt-log/scan.ts reads it back. */
import { mapCounts } from '../accounting/counts.js';
import { INCLUSIVE } from '../accounting/evidence.js';
import { INVALID_COUNT } from '../extractors/attempt-log/records.js';
import type { LogEvent, LoggedReply, LoggedUsage } from '../extractors/attempt-log/schema.js';
import type { Reply, UsagePart } from '../providers/reply.js';

export function toLoggedReply({ id, model, status, parts, tools, characters }: Reply): LoggedReply {
  return {
    id,
    model,
    // A reply that broke off could still have grown on either side, if it used the provider's tools.
    usage_status: status === 'output_open' ? 'open' : status,
    usage: parts.map((part) => toLoggedUsage(part, model)),
    tools: tools?.slice(),
    characters: status === 'final' ? undefined : characters,
  };
}

function toLoggedUsage(part: UsagePart, replyModel: string | undefined): LoggedUsage {
  const { counts, convention = INCLUSIVE, cacheWrite1hTokens: oneHour } = part;
  const hasLifetimes = !convention.inputIncludesCache;
  const isLifetimeUnknown = oneHour === undefined && !!counts.cache_write_input_tokens;
  return {
    model: part.model === replyModel ? undefined : part.model,
    ...mapCounts((field) => (Number.isNaN(counts[field]) ? INVALID_COUNT : counts[field])),
    input_includes_cache: convention.inputIncludesCache,
    output_includes_reasoning: convention.outputIncludesReasoning,
    cache_write_1h_tokens: !hasLifetimes
      ? oneHour
      : isLifetimeUnknown
        ? null
        : oneHour || undefined,
    web_searches: part.webSearches,
    file_searches: part.fileSearches,
    audio_input_tokens: part.audioInputTokens,
    tier: part.tier,
    region: part.region,
    early_refusal: part.earlyRefusal,
    requests: part.requests,
    cost: part.reportedCost,
  };
}

/**
 * The oldest version whose readers take a record rightly. A reader of version 1 passes over keys
 * that it does not know, which is harmless unless they change what was billed.
 */
export function versionOf(event: LogEvent): 1 | 2 {
  if (event.record !== 'attempt_end') return 1;
  const changesPrice = (usage: LoggedUsage): boolean =>
    usage.cache_write_1h_tokens === null ||
    Boolean(usage.region || usage.early_refusal || usage.file_searches || usage.audio_input_tokens);
  return event.content_filter || event.reply?.usage.some(changesPrice) ? 2 : 1;
}
