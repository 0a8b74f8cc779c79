import { toModelUsage } from '../accounting/model-usage.js';
import { STATES, stateOf } from '../accounting/tally.js';
import { sharesOf, sumUsage, type Usage } from '../accounting/usage.js';
import { compareText, concatAll, groupBy } from '../collections.js';
import { identityOf, type Identity } from './identity.js';
import type { Group } from './report-schema.js';
import type { Run } from './run.js';

/** The key of the runs that do not state what is grouped by. */
export const UNKNOWN_KEY = '(unknown)';

const KEYS = {
  run: (run) => run.id,
  harness: (run) => run.harness,
  project: (run) => run.labels.project,
  agent: (run) => run.labels.agent,
  task: (run) => run.labels.task,
  day: (run) => run.started_at?.slice(0, 10),
  week: (run) => run.started_at && mondayOf(run.started_at),
  month: (run) => run.started_at?.slice(0, 7),
} satisfies Record<string, (run: Identity) => string | number | null | undefined>;

/** The groupings that take each run whole. */
export type RunGrouping = keyof typeof KEYS;
export type Grouping = RunGrouping | 'model';
const RUN_GROUPINGS = Object.keys(KEYS) as readonly RunGrouping[];
export const GROUPINGS: readonly Grouping[] = [...RUN_GROUPINGS, 'model'];

export function groupKey(run: Identity, by: RunGrouping): string {
  return String(KEYS[by](run) ?? UNKNOWN_KEY);
}

export function groupRuns(runs: readonly Run[], by: Grouping): Group[] {
  const groups =
    by === 'model'
      ? modelGroups(runs.map(({ usage }) => usage))
      : [...groupBy(runs, (run) => groupKey(identityOf(run.evidence), by))].map(
          ([key, members]) => ({
            key,
            ...summarize(members.map(({ usage }) => usage)),
          }),
        );
  return groups.sort((a, b) => compareText(a.key, b.key));
}

/** A sum with its subtotals by state, so that one broken run does not hide the others. */
export function summarize(parts: readonly Usage[]): Omit<Group, 'key'> {
  const byState = groupBy(parts, (usage) => stateOf(usage.causes));
  const subtotals = STATES.flatMap((state) => {
    const members = byState.get(state);
    return members ? [{ state, runs: members.length, usage: sumUsage(members) }] : [];
  });
  return {
    runs: parts.length,
    runs_known: byState.get('exact')?.length ?? 0,
    model_usage: toModelUsage(sumUsage(subtotals.map(({ usage }) => usage))),
    by_state: subtotals.map(({ usage, ...rest }) => ({
      ...rest,
      model_usage: toModelUsage(usage),
    })),
  };
}

function modelGroups(parts: readonly Usage[]): Group[] {
  const byModel = groupBy(concatAll(parts, sharesOf), ([model]) => model);
  return sharesOf(sumUsage(parts)).map(([model, share]) => {
    const summary = summarize((byModel.get(model) ?? []).map(([, usage]) => usage));
    // The share of the whole also has the gaps of runs in which the model was not seen.
    return { key: model ?? UNKNOWN_KEY, ...summary, model_usage: toModelUsage(share) };
  });
}

function mondayOf(time: string): string {
  const date = new Date(time);
  date.setUTCDate(date.getUTCDate() - ((date.getUTCDay() + 6) % 7));
  return date.toISOString().slice(0, 10);
}
