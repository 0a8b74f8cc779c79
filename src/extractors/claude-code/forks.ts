/** Tells a fork's own work from what it took over from its parent. */
import { sameCounts } from '../../accounting/counts.js';
import type { Place } from '../../accounting/gaps.js';
import { concatAll, groupBy } from '../../collections.js';
import type { CostState, Summary } from './facts.js';
import { callsOf } from './messages.js';
import type { Session } from './sessions.js';
import { isShort, summaryBeyond, totalOf } from './summary.js';

/** For a reply's id, the summaries that a fork made at that reply may have started from. */
export type Baselines = ReadonlyMap<string | undefined, (CostState & { sessionId: string })[]>;

export function baselinesOf(sessions: readonly Session[]): Baselines {
  const states = concatAll(sessions, ({ id: sessionId, main }) =>
    (main?.summaries ?? []).map((state) => ({ sessionId, ...state })),
  );
  return groupBy(states, (state) => state.after);
}

/** A `cost-state` less what it inherited. Undefined if that is not established. */
export function ownSummary(
  { summary, countsSince }: CostState,
  { id, forkPoint, messages }: Session,
  baselines: Baselines,
): Summary | undefined {
  // `--fork-session` restores the parent's counts, but `/branch` starts again from zero.
  if (!forkPoint || (countsSince ?? 0) > (forkPoint.time ?? Infinity)) return summary;
  const candidates = (baselines.get(forkPoint.id) ?? [])
    .filter(({ sessionId }) => sessionId !== id)
    .flatMap((baseline) => summaryBeyond(summary, baseline.summary) ?? []);
  // Side calls can leave several summaries after one reply. The fork's own lines may settle it.
  const listed = totalOf(callsOf(messages));
  const possible = candidates.filter(({ models }) => !isShort(totalOf(models), listed));
  const exact = possible.find(({ models }) => !isShort(listed, totalOf(models)));
  return exact ?? agreed(possible.length > 0 ? possible : candidates);
}

function agreed([first, ...others]: readonly Summary[]): Summary | undefined {
  if (!first) return undefined;
  const total = totalOf(first.models);
  return others.every(({ models }) => sameCounts(totalOf(models), total)) ? first : undefined;
}

/** What a fork's copied history shows is its parent's affair. */
export function isOwn(place: Place, { main, forkPoint }: Session): boolean {
  return !forkPoint || place.file !== main?.file || place.line > forkPoint.line;
}
