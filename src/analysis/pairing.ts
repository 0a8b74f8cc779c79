/** Lines up the runs of two arms by their task. */
import { compareText, getOrCreate, sumBy } from '../collections.js';
import { ratioOf, type Pair } from './bootstrap.js';
import type { RunReport } from './report-schema.js';

export type TwoArms = Record<keyof Pair, readonly RunReport[]>;

export interface TaskOverlap {
  shared: number;
  only_in_baseline: string[];
  only_in_candidate: string[];
}

export interface Pairing {
  overlap: TaskOverlap;
  /** One for each task of either arm, in the order of their names. */
  pairs: (Pair & { task: string })[];
  /** False if some run states no task, and so is in no pair. */
  isWhole: boolean;
}

export function taskOf({ labels }: RunReport): string | undefined {
  return labels.task?.toString();
}

/** Undefined if no run states a task. */
export function pairByTask(
  arms: TwoArms,
  valueOf: (run: RunReport, side: keyof Pair) => number,
): Pairing | undefined {
  const byTask = new Map<string, Pair>();
  let isWhole = true;
  for (const side of ['baseline', 'candidate'] as const) {
    for (const run of arms[side]) {
      const task = taskOf(run);
      isWhole &&= task !== undefined;
      if (task === undefined) continue;
      const cluster = getOrCreate(byTask, task, emptyPair)[side];
      cluster.sum += valueOf(run, side);
      cluster.runs++;
    }
  }
  if (byTask.size === 0) return undefined;
  const tasks = [...byTask].sort(([a], [b]) => compareText(a, b));
  const lackedBy = (side: keyof Pair): string[] =>
    tasks.filter(([, pair]) => pair[side].runs === 0).map(([task]) => task);
  const pairs = tasks.map(([task, pair]) => ({ task, ...pair }));
  const overlap = {
    shared: pairs.filter(isShared).length,
    only_in_baseline: lackedBy('candidate'),
    only_in_candidate: lackedBy('baseline'),
  };
  return { overlap, pairs, isWhole };
}

/**
 * The ratio on the tasks that both arms have, each counted once. Undefined where the arms have the
 * same mix of tasks, since their means are then like for like already.
 */
export function likeForLikeRatio({ pairs }: Pairing): number | undefined {
  const shared = pairs.filter(isShared);
  const [first] = shared;
  const isInProportion = ({ baseline, candidate }: Pair): boolean =>
    !first || baseline.runs * first.candidate.runs === candidate.runs * first.baseline.runs;
  if (pairs.every(isInProportion)) return undefined;
  const sumOfMeans = (side: keyof Pair): number =>
    sumBy(shared, (pair) => pair[side].sum / pair[side].runs);
  return ratioOf(sumOfMeans('candidate'), sumOfMeans('baseline'));
}

export function isShared({ baseline, candidate }: Pair): boolean {
  return baseline.runs > 0 && candidate.runs > 0;
}

function emptyPair(): Pair {
  return { baseline: { sum: 0, runs: 0 }, candidate: { sum: 0, runs: 0 } };
}
