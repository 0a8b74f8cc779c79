/** What `audit` shows to people: the report's sums, and a few facts about its runs. */
import type { RunEvidence } from '../accounting/evidence.js';
import type { Interval } from '../accounting/gaps.js';
import { stateOf } from '../accounting/tally.js';
import { rankedBy, sortedUnique } from '../collections.js';
import { asNumber } from '../json.js';
import { basisOf, notesOf, type Basis, type RunNote } from './basis.js';
import { isoTime } from './calendar.js';
import { disagreementsOf, type Disagreement } from './disagreements.js';
import { groupingsFrom, groupRuns, type Grouping } from './group.js';
import { addLikelyModels } from './models.js';
import type { Group } from './report-schema.js';
import { buildOverview, type Overview, type Audit } from './report.js';
import { rowsOf, shortIdsOf, TopRuns, type RunRow } from './run-list.js';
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

export function digestOf(audit: Audit & Pick<Overview, 'config'>): Digest {
  const { context, ids, config } = audit;
  const runs = context.by ? [...audit.runs] : audit.runs;
  const [outerKey, innerKey] = context.by ? groupingsFrom(context.by) : [];
  const groupsBy = (...keys: Grouping[]): Group[] => groupRuns([...runs], keys, context.calendar);

  const byHarness = new Map<string, number>();
  const times = { from: Infinity, until: -Infinity };
  const [disagreements, notes]: [Disagreement[], RunNote[]] = [[], []];
  const likelyModels = new Set<string>();
  const costliest = new TopRuns('cost', COSTLIEST_RUNS);
  let assumedRuns = 0;
  const overview = buildOverview(runs, context, (run) => {
    const { evidence, assumed, usage } = run;
    byHarness.set(evidence.harness, (byHarness.get(evidence.harness) ?? 0) + 1);
    widen(times, evidence);
    if (assumed.length > 0 && stateOf(usage.causes) === 'exact') assumedRuns++;
    disagreements.push(...disagreementsOf(run));
    if (evidence.labels.note !== undefined) notes.push(...notesOf([evidence]));
    addLikelyModels(likelyModels, evidence);
    costliest.add(run);
  });
  return {
    ...overview,
    covers: basisOf(overview).covers,
    config,
    harnesses: rankedBy(byHarness, ([, count]) => [count]).map(([name]) => name),
    span: inWords(times),
    assumedRuns,
    disagreements: widestFirst(disagreements, ids),
    notes,
    costliest: rowsOf(costliest.runs, ids),
    likelyModels: sortedUnique(likelyModels),
    outerGroups: outerKey && innerKey ? groupsBy(outerKey) : [],
    groupsBy,
  };
}

/** Token counts come first: a cost can differ merely because the harness uses other prices. */
function widestFirst(found: readonly Disagreement[], ids: readonly string[]): Disagreement[] {
  const shortIds = shortIdsOf(
    found.map(({ run }) => run),
    ids,
  );
  return rankedBy(
    found.map((it) => ({ ...it, run: shortIds.get(it.run) ?? it.run })),
    (it) => [it.field !== 'estimated_cost_nano_usd', Math.abs(it.stated - it.observed)],
  );
}

/** From the first call to the last. A run whose calls state no time counts with its start. */
export function spanOfCalls({ evidence }: Run): Digest['span'] {
  return inWords(widen({ from: Infinity, until: -Infinity }, evidence));
}

function widen(times: Interval, { entries, startedAt, span }: RunEvidence): Interval {
  let isTimed = false;
  for (const { time } of entries) {
    if (time === undefined) continue;
    isTimed = true;
    times.from = Math.min(times.from, time);
    times.until = Math.max(times.until, time);
  }
  if (isTimed) return times;
  times.from = Math.min(times.from, startedAt ?? Infinity);
  // A report of the first release states no end, which its span gives as Infinity.
  times.until = Math.max(times.until, asNumber(span?.until) ?? startedAt ?? -Infinity);
  return times;
}

function inWords(times: Interval): Digest['span'] {
  const [from, until] = [isoTime(times.from), isoTime(times.until)];
  return from && until ? { from, until } : undefined;
}
