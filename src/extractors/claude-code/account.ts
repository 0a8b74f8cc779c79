import type { Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { CACHE_COUNTS, EVERYTHING, TOTAL } from '../../accounting/measures.js';
import type { Message, Summary } from './facts.js';
import { claudeGaps } from './gaps.js';
import { wholeInput } from './messages.js';

/** What one form of a session, its log or its stream, says that the session used. */
export interface Account {
  entries: Entry[];
  gaps: Gap[];
  summary: Summary | undefined;
}

/** The gaps that a reply shows in either form. */
export function checkReply(message: Message, zeroCacheIsSuspect: boolean): Gap | undefined {
  const [answer] = message.calls;
  const { counts } = answer;
  if (message.id === undefined) return claudeGaps.at('lines_missing', answer);
  if (message.omitted & TOTAL || wholeInput(counts) === 0)
    return claudeGaps.at('reply_without_usage', answer);
  const hasNoCache = counts.cached_input_tokens === 0 && counts.cache_write_input_tokens === 0;
  if (message.omitted & CACHE_COUNTS || (zeroCacheIsSuspect && hasNoCache)) {
    return claudeGaps.at('cache_not_reported', answer);
  }
  return undefined;
}

/** A log's line is final only with a stop reason. A server tool can raise the input until then. */
export function checkFinal({ stopped, usedServerTool, calls }: Message): Gap | undefined {
  if (stopped) return undefined;
  return claudeGaps.at(
    'output_not_final',
    calls[0],
    usedServerTool ? { measures: EVERYTHING } : {},
  );
}

/**
 * Anthropic states input apart from the cache, and so it is mostly the smaller part. A proxy that
 * states the whole prompt there as well gives an input of at least the cache on every reply.
 */
export function checkProxyInput(messages: readonly Message[], isCustom: boolean): Gap | undefined {
  const cached = messages
    .map(({ calls }) => calls[0])
    .filter(({ model = 'claude' }) => isCustom || !model.includes('claude'))
    .filter(({ counts }) => wholeInput(counts) > (counts.input_tokens ?? 0));
  const holdsCache = ({ counts }: Entry): boolean =>
    2 * (counts.input_tokens ?? 0) >= wholeInput(counts);
  return cached[0] && cached.every(holdsCache)
    ? claudeGaps.at('claude_proxy_input', cached[0])
    : undefined;
}

/** Claude Code writes 0 for thinking that a provider did not report. */
export function doubtZeroThinking(entries: readonly Entry[]): void {
  for (const entry of entries) {
    if (entry.counts.reasoning_tokens === 0)
      entry.counts = { ...entry.counts, reasoning_tokens: null };
  }
}

/** The first gap of each kind is enough to explain a run. */
export function firstOfEach(gaps: readonly (Gap | undefined)[]): Gap[] {
  const kept: Gap[] = [];
  for (const gap of gaps) {
    if (gap && !kept.some((it) => it.code === gap.code && it.measures === gap.measures))
      kept.push(gap);
  }
  return kept;
}
