/**
 * The gaps for side calls: titles, compactions, web tools and `/btw`. None has an assistant line, so
 * each is known only from some other record, or from a summary that counts more than the lines do.
 */
import { countsBeyond, totalOf, type Counts } from '../../accounting/counts.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import type { SideCall } from './conversation.js';
import { claudeGaps } from './gaps.js';
import { cacheOf, wholeInput } from './replies.js';
import type { Summary } from './summaries.js';

/** The gap for a side call, with the thread, time and size that its record shows. */
export function sideCallGap(
  name: 'claude_side_calls' | 'side_call_uncounted',
  call: SideCall,
): Gap {
  const { purpose, thread, time, inputTokens } = call;
  const scope = { purpose, thread, interval: instant(time) };
  if (purpose === 'compaction')
    return claudeGaps.at(name, call, { ...scope, hides: 'compaction', clues: { inputTokens } });
  // An uncounted call of this kind is a web tool's, which reads a whole page or a list of results.
  const isWebPage = name === 'side_call_uncounted' && purpose === 'other';
  return claudeGaps.at(name, call, {
    ...scope,
    clues: isWebPage ? { inputTokens: 25_000 } : undefined,
  });
}

/**
 * A summary counts a side call that succeeded, but one that broke and was sent again leaves no
 * sign. So each side call is a blind spot, whether a record shows it or only the summary's excess.
 */
export function sideCallBlindSpots(signs: readonly SideCall[], excess: Excess | undefined): Gap[] {
  const gaps = signs.map((sign) => sideCallGap('claude_side_calls', sign));
  if (!excess || !(wholeInput(excess.counts) > 0)) return gaps;
  // A call that used the cache repeated the conversation, as `/btw` and a suggestion do.
  const repeatsConversation =
    cacheOf(excess.counts) > 0 && !signs.some(({ purpose }) => purpose === 'compaction');
  if (repeatsConversation)
    gaps.push(claudeGaps.at('claude_side_calls', excess, { hides: 'request' }));
  else if (signs.length === 0) gaps.push(claudeGaps.at('claude_side_calls', excess));
  return gaps;
}

/** What a summary holds beyond the lines, over all models. */
export interface Excess extends Place {
  counts: Counts;
}

/** Undefined unless the summary has more input than was shown. */
export function excessOver(summary: Summary | undefined, shown: Counts): Excess | undefined {
  if (!summary) return undefined;
  const total = totalOf(summary.models);
  if (!(wholeInput(total) > wholeInput(shown))) return undefined;
  return { file: summary.file, line: summary.line, counts: countsBeyond(total, shown) };
}
