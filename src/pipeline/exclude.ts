/** `--exclude` for tasks. Files and folders that it matches are never read in the first place. */
import type { RunEvidence } from '../accounting/evidence.js';
import type { Exclusion } from '../analysis/report-schema.js';
import { sortedUnique } from '../collections.js';
import { NothingFoundError } from '../errors.js';
import type { Excluded } from '../input/discover.js';
import { exclusionTest } from '../input/globs.js';

/** Drops the runs whose task a pattern names, and says what each pattern has left out in all. */
export async function excludeTasks(
  runs: RunEvidence[],
  patterns: readonly Excluded[] = [],
): Promise<{ kept: RunEvidence[]; excluded?: Exclusion[] }> {
  if (patterns.length === 0) return { kept: runs };
  const dropped = new Set<RunEvidence>();
  const excluded = await Promise.all(
    patterns.map(async (onPaths) => {
      const matches = await exclusionTest(onPaths.pattern);
      const own = runs.filter((run) => taskNamesOf(run).some(matches));
      for (const run of own) dropped.add(run);
      const tasks = sortedUnique(own.map(({ labels }) => String(labels.task)));
      return { ...onPaths, tasks, runs: own.length };
    }),
  );
  const kept = runs.filter((run) => !dropped.has(run));
  if (kept.length === 0 && excluded.some((it) => it.files + it.runs > 0)) {
    throw new NothingFoundError('no runs found outside what --exclude leaves out');
  }
  return { kept, excluded };
}

/**
 * Harbor names a trial `TASK__1a2b3c4`, but cuts a long task's name short in it. So that `TASK__*`
 * matches such a trial too, its name is also tried with the task's in full.
 */
function taskNamesOf({ id, labels: { task } }: RunEvidence): string[] {
  if (task === undefined) return [];
  const suffix = id.lastIndexOf('__');
  return suffix === -1 ? [String(task)] : [String(task), task + id.slice(suffix)];
}
