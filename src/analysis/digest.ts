/** What `audit` shows to people: the report's sums, and a few facts about its runs. */
import { stateOf } from '../accounting/tally.js';
import { groupBy, rankedBy } from '../collections.js';
import { basisOf, notesOf, type Basis, type RunNote } from './basis.js';
import { isoTime } from './calendar.js';
import { disagreementsOf, type Disagreement } from './disagreements.js';
import { groupingsFrom, groupRuns, type Grouping } from './group.js';
import { likelyModelsOf } from './models.js';
import type { Group } from './report-schema.js';
import { buildOverview, type Overview, type Audit } from './report.js';
import { rankRuns, rowsOf, shortIdsOf, type RunRow } from './run-list.js';
import type { Run } from './run.js';

export interface Digest extends Overview, Pick<Basis, 'covers'> {
  /** The one with the most runs first. */
  harnesses: string[];
  span: { from: string; until: string } | undefined;
  /** The runs that are exact only because of --assume. */
  assumedRuns: number;
  /** Each names its run by the short id. */
  disagreements: Disagreement[];
  /** What a recorder wants said of a run, such as that it was stopped at a cap. */
  notes: RunNote[];
  costliest: RunRow[];
  /** For the tokens that name no model. */
  likelyModels: string[];
  /** With two keys, the subtotals for the first alone. */
  outerGroups: Group[];
  /** Makes other subtotals, such as those that the page draws. */
  groupsBy(...keys: Grouping[]): Group[];
}

const COSTLIEST_RUNS = 10;

export function digestOf({ runs, context, config }: Audit & Pick<Overview, 'config'>): Digest {
  const byHarness = groupBy(runs, ({ evidence }) => evidence.harness);
  const [outerKey, innerKey] = context.by ? groupingsFrom(context.by) : [];
  const overview = buildOverview(runs, context);
  const groupsBy = (...keys: Grouping[]): Group[] => groupRuns(runs, keys, context.calendar);
  return {
    ...overview,
    covers: basisOf(overview).covers,
    config,
    harnesses: [...byHarness].sort(([, a], [, b]) => b.length - a.length).map(([name]) => name),
    span: spanOf(runs),
    assumedRuns: runs.filter(
      ({ assumed, usage }) => assumed.length > 0 && stateOf(usage.causes) === 'exact',
    ).length,
    disagreements: widestFirst(runs.flatMap(disagreementsOf), runs),
    notes: notesOf(runs.map(({ evidence }) => evidence)),
    costliest: rowsOf(rankRuns(runs, 'cost').slice(0, COSTLIEST_RUNS), runs),
    likelyModels: likelyModelsOf(runs),
    outerGroups: outerKey && innerKey ? groupsBy(outerKey) : [],
    groupsBy,
  };
}

/** Token counts come first: a cost can differ merely because the harness uses other prices. */
function widestFirst(found: readonly Disagreement[], runs: readonly Run[]): Disagreement[] {
  const shortIds = shortIdsOf(found.length > 0 ? runs.map(({ evidence }) => evidence.id) : []);
  return rankedBy(
    found.map((it) => ({ ...it, run: shortIds.get(it.run) ?? it.run })),
    (it) => [it.field !== 'estimated_cost_nano_usd', Math.abs(it.stated - it.observed)],
  );
}

/** From the first call to the last. A run whose calls state no time counts with its start. */
export function spanOf(runs: readonly Run[]): Digest['span'] {
  let [first, last] = [Infinity, -Infinity];
  for (const { evidence } of runs) {
    let isTimed = false;
    for (const { time } of evidence.entries) {
      if (time === undefined) continue;
      isTimed = true;
      if (time < first) first = time;
      if (time > last) last = time;
    }
    if (isTimed) continue;
    first = Math.min(first, evidence.startedAt ?? first);
    // A report of the first release states no end, which its span gives as Infinity.
    const end = evidence.span?.until;
    last = Math.max(last, (Number.isFinite(end) ? end : evidence.startedAt) ?? last);
  }
  const [from, until] = [isoTime(first), isoTime(last)];
  return from && until ? { from, until } : undefined;
}
