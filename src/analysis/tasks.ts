/** Lines up the runs of arms by their task, and finds the tasks that `--complete-pairs` drops. */
import { groupBy, sortedUnique } from '../collections.js';
import {
  endsOfRuns,
  isAccepted,
  meanSeen,
  METRIC_FIELDS,
  neverWorked,
  runsToBlame,
  sideOf,
} from './arm.js';
import type { Rules, Runs, Side } from './arm.js';
import { gapsOn, leastTolerance } from './figure.js';
import { UNKNOWN_KEY } from './group.js';
import type { RunReport } from './report-schema.js';

export interface DroppedTask {
  task: string;
  /** One for each arm in which the task is unknown. */
  causes: {
    arm: string;
    reason: 'not_run' | 'never_worked' | 'not_exact';
    /** The runs to blame, and the codes of their gaps. */
    runs: string[];
    codes: string[];
  }[];
  /** The metric as it was seen, per run, in each arm that shows any: the drop can move the ratio. */
  observed: { arm: string; per_run: number }[];
  /** The least tolerance that would keep the task, if any would. */
  tolerate_would_keep: number | null;
}

export function taskOf({ labels }: RunReport): string | undefined {
  return labels.task?.toString();
}

export function tasksOf(runs: Runs): string[] {
  return sortedUnique(runs.flatMap((run) => taskOf(run) ?? []));
}

/** Each task of any arm, in the order of their names, with its runs in each arm. */
export function byTask(arms: readonly Runs[]): [task: string, arms: Runs[]][] {
  const grouped = arms.map((runs) => groupBy(runs, taskOf));
  return tasksOf(arms.flat()).map((task) => [task, grouped.map((it) => it.get(task) ?? [])]);
}

/** Each task that some arm lacks, or whose runs in some arm are neither exact nor tolerated. */
export function incompleteTasks(sides: readonly Side[], rules: Rules): DroppedTask[] {
  return byTask(sides.map(({ runs }) => runs)).flatMap(([task, own]) => {
    const arms = sides.map(({ name }, at) => ({ arm: name, runs: own[at] ?? [] }));
    const causes = arms.flatMap(({ arm, runs }) => causesIn(arm, runs, rules));
    if (causes.length === 0) return [];
    const observed = arms.flatMap(({ arm, runs }) => {
      const working = runs.filter((run) => !neverWorked(run));
      const perRun = meanSeen(working, rules.metric);
      return perRun === null ? [] : { arm, per_run: perRun };
    });
    const tolerance = causes.some(({ reason }) => reason === 'not_run')
      ? null
      : leastTolerance(own.map((runs) => endsOfRuns(runs, rules.metric)));
    return { task, causes, observed, tolerate_would_keep: tolerance };
  });
}

function causesIn(arm: string, runs: Runs, rules: Rules): DroppedTask['causes'] {
  // The arm `(unknown)` only collects runs that state no group, so it need not have every task.
  const isLacking = runs.length === 0 && !arm.includes(UNKNOWN_KEY);
  if (!isLacking && isAccepted(runs, rules)) return [];
  const blamed = runsToBlame(runs, rules);
  const reason = isLacking ? 'not_run' : blamed.some(neverWorked) ? 'never_worked' : 'not_exact';
  const gaps = blamed.flatMap((run) => gapsOn(run.model_usage, [METRIC_FIELDS[rules.metric]]));
  const codes = sortedUnique(gaps.map(({ code }) => code));
  return [{ arm, reason, runs: blamed.map(({ id }) => id), codes }];
}

/** The arms without these tasks. An arm is gone if it had no others. */
export function withoutTasks(sides: readonly Side[], dropped: readonly DroppedTask[]): Side[] {
  if (dropped.length === 0) return [...sides];
  const tasks = new Set<string | undefined>(dropped.map(({ task }) => task));
  return sides.flatMap(({ name, runs }) => {
    const kept = runs.filter((run) => !tasks.has(taskOf(run)));
    return kept.length > 0 ? sideOf(name, kept) : [];
  });
}
