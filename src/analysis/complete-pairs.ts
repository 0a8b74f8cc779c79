/** `--complete-pairs`: compares the arms on the tasks that are known in all of them. */
import { groupBy, sortedUnique } from '../collections.js';
import { InputError } from '../errors.js';
import { endsOfRuns, isAccepted, METRIC_FIELDS, neverWorked, sideOf, type Side } from './arm.js';
import type { Terms } from './comparison.js';
import { meansOf } from './difference.js';
import { gapsOn } from './figure.js';
import { UNKNOWN_KEY } from './group.js';
import { taskOf } from './pairing.js';
import type { RunReport } from './report-schema.js';
import { leastTolerance } from './tolerance.js';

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

type Rules = Pick<Terms, 'metric' | 'toleratePercent'>;

/** Each task that some arm lacks, or whose runs in some arm are neither exact nor tolerated. */
export function incompleteTasks(sides: readonly Side[], rules: Rules): DroppedTask[] {
  const arms = sides.map(({ name, runs }) => ({ name, byTask: groupBy(runs, taskOf) }));
  const tasks = sortedUnique(sides.flatMap(({ runs }) => runs.flatMap((run) => taskOf(run) ?? [])));
  return tasks.flatMap((task) => {
    const causes = arms.flatMap(({ name, byTask }) => causeIn(name, byTask.get(task), rules) ?? []);
    if (causes.length === 0) return [];
    const ran = arms.flatMap(({ name, byTask }) => {
      const runs = byTask.get(task);
      return runs ? { arm: name, runs } : [];
    });
    const observed = ran.flatMap(({ arm, runs }) => {
      const means = meansOf(runs.filter((run) => !neverWorked(run)));
      const perRun = rules.metric === 'cost' ? means.cost_nano_usd : means.tokens;
      return perRun === null ? [] : { arm, per_run: perRun };
    });
    const tolerance = causes.some(({ reason }) => reason === 'not_run')
      ? null
      : leastTolerance(ran.map(({ runs }) => endsOfRuns(runs, rules.metric)));
    return { task, causes, observed, tolerate_would_keep: tolerance };
  });
}

function causeIn(
  arm: string,
  runs: readonly RunReport[] | undefined,
  rules: Rules,
): DroppedTask['causes'][number] | undefined {
  // The arm `(unknown)` only collects runs that state no group, and is not expected to have every
  // task.
  if (!runs)
    return arm.includes(UNKNOWN_KEY) ? undefined : { arm, reason: 'not_run', runs: [], codes: [] };
  if (isAccepted(runs, rules)) return undefined;
  const blamed = runs.filter((run) => !isAccepted([run], rules));
  const gaps = blamed.flatMap((run) => gapsOn(run.model_usage, [METRIC_FIELDS[rules.metric]]));
  return {
    arm,
    reason: blamed.some(neverWorked) ? 'never_worked' : 'not_exact',
    runs: blamed.map(({ id }) => id),
    codes: sortedUnique(gaps.map(({ code }) => code)),
  };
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

export function requireTasks(sides: readonly Side[]): void {
  if (sides.some(({ runs }) => runs.some((run) => taskOf(run) !== undefined))) return;
  throw new InputError('--complete-pairs pairs runs by their task, and none of these states one');
}
