import { groupBy } from '../../collections.js';
import type { Thread } from './threads.js';

/** Groups threads under the id of their root, which may itself have no file. */
export function groupFamilies(threads: ReadonlyMap<string, Thread>): Map<string, Thread[]> {
  const parents = parentIds(threads);
  const roots = new Map<string, string>();
  const rootOf = (id: string): string => {
    const climbed = new Set<string>();
    let top = id;
    while (!roots.has(top) && !climbed.has(top) && parents.has(top)) {
      climbed.add(top);
      top = parents.get(top) ?? top;
    }
    const root = roots.get(top) ?? top;
    for (const member of climbed) roots.set(member, root);
    return root;
  };
  return groupBy(threads.values(), ({ id }) => rootOf(id));
}

function parentIds(threads: ReadonlyMap<string, Thread>): Map<string, string> {
  const rollouts = [...threads.values()].flatMap((thread) => thread.rollouts);
  const reviewRoots = rollouts.filter((rollout) => rollout.reviewLines.length > 0);
  const parents = new Map<string, string>();
  for (const { header, closedTurns } of rollouts) {
    // An older review child names no parent, but shares a turn id with it.
    const sharesTurn = (root: { closedTurns: string[] }): boolean =>
      root.closedTurns.some((turn) => closedTurns.includes(turn));
    const parent =
      header.parentId ??
      (header.role === 'review' ? reviewRoots.find(sharesTurn)?.header.id : undefined);
    if (parent !== undefined) parents.set(header.id, parent);
  }
  return parents;
}
