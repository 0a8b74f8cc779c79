/**
 * If a fork's first response has no usage, Codex repeats the count that the fork inherited. Without
 * usage records that looks like a request, and only the source's running total shows that it is none.
 */
import { sameCounts, type Counts } from '../../accounting/counts.js';
import type { Entry } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import type { Rollout } from './facts.js';
import { codexGaps } from './gaps.js';
import { inheritsTotal } from './header.js';
import type { Thread } from './threads.js';

type Threads = ReadonlyMap<string, Thread>;

const HIDES_A_TOTAL = ['lines_missing', 'usage_unreadable'] as const;

/** A rollout's calls, without a first one that only repeats its source's last. */
export function ownCalls(rollout: Rollout, threads: Threads): Entry[] {
  const { calls, doubtful } = rollout;
  return isRepeat(rollout, threads) ? calls.filter((call) => call !== doubtful?.call) : calls;
}

export function doubtfulFirstCount(rollout: Rollout, threads: Threads): Gap[] {
  const { doubtful, header } = rollout;
  if (!doubtful) return [];
  if (isRepeat(rollout, threads)) {
    return [codexGaps.at('attempt_without_usage', doubtful.call)];
  }
  const isCleared = sourcesOf(rollout, threads).some((source) =>
    showsTotalAt(source, header.base?.endOrdinal ?? 0, doubtful.total),
  );
  const detail = `thread ${header.forkedFrom ?? header.id}`;
  return isCleared ? [] : [codexGaps.at('codex_fork_source_absent', doubtful.call, { detail })];
}

/** Whether a source's own totals must include the one that a fork took from it. */
function showsTotalAt(source: Rollout, forkPoint: number, firstTotalOfFork: Counts): boolean {
  const { header, gaps, totals, endOrdinal = 0 } = source;
  if (
    endOrdinal < forkPoint ||
    gaps.some((gap) => HIDES_A_TOTAL.some((name) => codexGaps.is(name, gap)))
  )
    return false;
  // Until its own first count, a source that is a fork too passes on a total from further up.
  const ownFrom = inheritsTotal(header) ? (totals[0]?.input_tokens ?? Infinity) : 0;
  return ownFrom <= (firstTotalOfFork.input_tokens ?? 0);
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
