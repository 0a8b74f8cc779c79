import { concatAll, groupBy, topFinder } from '../../collections.js';
import type { Review, Rollout } from './facts.js';
import type { Thread } from './threads.js';

/** How long after a review begins its thread may be made. */
const REVIEW_START_MS = 2000;

/** Groups threads under the id of their root, which may itself have no file. */
export function groupFamilies(threads: ReadonlyMap<string, Thread>): Map<string, Thread[]> {
  const parents = parentIds(threads);
  const rootOf = topFinder((id: string) => parents.get(id));
  return groupBy(threads.values(), ({ id }) => rootOf(id));
}

function parentIds(threads: ReadonlyMap<string, Thread>): Map<string, string> {
  const rollouts = concatAll(threads.values(), (thread) => thread.rollouts);
  const reviews = concatAll(rollouts, (root) =>
    root.reviews.map((review) => ({ ...review, root })),
  );
  const byTurn = groupBy(reviews, (review) => review.turnId);
  const parents = new Map<string, string>();
  for (const child of rollouts) {
    const { id, role, parentId } = child.header;
    const parent = parentId ?? (role === 'review' ? reviewRootOf(child, byTurn) : undefined);
    if (parent !== undefined) parents.set(id, parent);
  }
  return parents;
}

/** An older review's thread names no parent. The root logs its turn, or at least its time. */
function reviewRootOf(
  { header: { project, startedAt = NaN }, closedTurns }: Rollout,
  reviewsByTurn: ReadonlyMap<string | undefined, (Review & { root: Rollout })[]>,
): string | undefined {
  const [logged] = closedTurns.flatMap((turn) => reviewsByTurn.get(turn) ?? []);
  if (logged) return logged.root.header.id;
  const [timely, rival] = (reviewsByTurn.get(undefined) ?? []).filter(
    ({ root, time = NaN }) =>
      root.header.project === project && Math.abs(startedAt - time) <= REVIEW_START_MS,
  );
  return rival ? undefined : timely?.root.header.id;
}
