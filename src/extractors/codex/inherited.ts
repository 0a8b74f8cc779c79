/**
 * If a fork's first response has no usage, Codex repeats the count that the fork inherited. Without
 * usage records that looks like a request, and only the source's running total shows that it is none.
 */
import { sameCounts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import type { Rollout } from './facts.js';
import { codexGaps } from './gaps.js';
import type { Thread } from './threads.js';

type Threads = ReadonlyMap<string, Thread>;

/** A rollout's calls, without a first one that only repeats its source's last. */
export function ownCalls(rollout: Rollout, threads: Threads): Entry[] {
  const { calls, doubtful } = rollout;
  return isRepeat(rollout, threads) ? calls.filter((call) => call !== doubtful?.call) : calls;
}

export function doubtfulFirstCount(rollout: Rollout, threads: Threads): Gap[] {
  const { doubtful, header } = rollout;
  if (!doubtful) return [];
  if (isRepeat(rollout, threads)) {
    return [codexGaps.at('codex_attempt_without_usage', doubtful.call)];
  }
  const forkPoint = header.base?.endOrdinal ?? 0;
  const isCleared = sourcesOf(rollout, threads).some((it) => (it.endOrdinal ?? 0) >= forkPoint);
  const detail = `thread ${header.forkedFrom ?? header.id}`;
  return isCleared ? [] : [codexGaps.at('codex_fork_source_absent', doubtful.call, { detail })];
}

function isRepeat(rollout: Rollout, threads: Threads): boolean {
  const { doubtful } = rollout;
  return (
    doubtful !== undefined &&
    sourcesOf(rollout, threads).some(({ totals }) =>
      totals.some((total) => sameCounts(total, doubtful.total)),
    )
  );
}

function sourcesOf(rollout: Rollout, threads: Threads): Rollout[] {
  const { forkedFrom, id } = rollout.header;
  return (threads.get(forkedFrom ?? id)?.rollouts ?? []).filter((source) => source !== rollout);
}
