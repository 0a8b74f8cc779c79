import { sameCounts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Rollout } from './facts.js';
import type { Thread } from './threads.js';

/**
 * If a fork's first response has no usage, Codex repeats the count that the fork inherited. Without
 * usage records that looks like a request, and only the source's running total shows that it is none.
 */
export function repeatedCalls(
  rollouts: readonly Rollout[],
  allThreads: ReadonlyMap<string, Thread>,
): Set<Entry> {
  const repeats = new Set<Entry>();
  for (const fork of rollouts) {
    const { doubtful, header } = fork;
    if (!doubtful) continue;
    const sources = allThreads.get(header.forkedFrom ?? header.id)?.rollouts ?? [];
    const isRepeat = sources.some(
      (source) => source !== fork && source.totals.some((it) => sameCounts(it, doubtful.total)),
    );
    if (isRepeat) repeats.add(doubtful.call);
  }
  return repeats;
}
