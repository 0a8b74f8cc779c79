/** Builds the report that `audit --json` prints, from which every other result is made. */
import { pathsOf, placeOfRun, sourceOf } from '../accounting/evidence.js';
import { fingerprintOf, spanOf } from '../accounting/fingerprint.js';
import type { Gap } from '../accounting/gaps.js';
import { sharedGaps, toModelUsage, type GapMaker } from '../accounting/model-usage.js';
import { noSize } from '../accounting/range.js';
import { stateOf, sumGaps } from '../accounting/tally.js';
import type { Usage } from '../accounting/usage.js';
import { sortedUnique } from '../collections.js';
import { isoTime, type Calendar } from './calendar.js';
import { findingsOf, GapCensus, type Explain } from './findings.js';
import { groupingsFrom, groupRuns, summarize, type Groupings } from './group.js';
import type { Report, RunReport } from './report-schema.js';
import type { Run } from './run.js';
import type { Selection } from './select.js';

/** A report without each run's own figures, which are slow to make and which a terminal never shows. */
export interface Overview extends Omit<Report, 'runs'> {
  runs: readonly Pick<RunReport, 'labels'>[];
}

export interface ReportContext {
  by?: Groupings;
  calendar?: Calendar;
  /** What the report says of the price list named `list`, if a run is on it. */
  catalog?: Report['catalog'] & { list: string };
  selection?: Selection;
  runsLeftOut: number;
  skipped: string[];
  excluded?: Report['excluded'];
  explain: Explain;
}

/** The runs of one audit, from which each command builds its own result. */
export interface Audit {
  /** A run may be reduced anew each time that it is read, so that none has to be kept. */
  runs: Iterable<Run>;
  ids: readonly string[];
  context: ReportContext;
}

export function buildReport({ runs, context }: Omit<Audit, 'ids'>): Report {
  const gapOf = sharedGaps();
  const described: RunReport[] = [];
  const overview = buildOverview(runs, context, (run) => described.push(describeRun(run, gapOf)));
  return { ...overview, runs: described };
}

function describeRun(run: Run, gapOf: GapMaker): RunReport {
  const { evidence, usage, assumed, project } = run;
  const { id, harness, labels, cutTo } = evidence;
  const model_usage = toModelUsage(usage, gapOf);
  return {
    id,
    harness,
    state: stateOf(usage.causes),
    outcome: evidence.outcome,
    started_at: isoTime(evidence.startedAt) ?? null,
    cut_to: cutTo && { since: isoTime(cutTo.since), before: isoTime(cutTo.before) },
    project: project === labels.project ? undefined : project,
    files: sortedUnique(evidence.saved?.files ?? pathsOf(evidence)),
    labels,
    assumed,
    model_usage,
    findings: findingsOf(run),
    claimed: evidence.claimed,
    identity: {
      source: sourceOf(evidence),
      aliases: sortedUnique(evidence.aliases ?? []),
      ended_at: evidence.saved?.isEndUnknown ? undefined : isoTime(spanOf(evidence)?.until),
      records: evidence.records,
      fingerprint: fingerprintOf(evidence),
    },
  };
}

/** Reads the runs once, and shows each to `see` while it is at hand. */
export function buildOverview(
  runs: Iterable<Run>,
  context: ReportContext,
  see?: (run: Run) => void,
): Overview {
  const { by, calendar, catalog, selection, runsLeftOut, skipped, explain } = context;
  const census = new GapCensus();
  const [assumed, priceLists] = [new Set<string>(), new Set<string>()];
  const [grouped, saved]: [Run[], Run[]] = [[], []];
  const labelled: Pick<RunReport, 'labels'>[] = [];
  function* usages(): Iterable<Usage> {
    for (const run of runs) {
      const { evidence, usage } = run;
      census.add(run);
      for (const code of run.assumed) assumed.add(code);
      if (usage.priceList !== undefined) priceLists.add(usage.priceList);
      if (evidence.saved) saved.push(run);
      if (by) grouped.push(run);
      labelled.push(evidence);
      see?.(run);
      yield usage;
    }
  }
  const { model_usage: totals, by_state } = summarize(usages());
  const savedReports = sortedUnique(saved.flatMap(({ evidence }) => evidence.files));
  if (totals.gaps.some(({ code }) => code === 'price_lists_differ')) {
    for (const run of saved) census.add(otherPriceListOf(run));
  }
  const gaps = census.summaries(explain);
  const madeGaps = new Map<Run, Gap[]>();
  const groups = by ? groupRuns(grouped, groupingsFrom(by), calendar, madeGaps) : [];
  // Dividing a run can make gaps of its own, such as usage that lies in no known day. They null
  // only some groups, so they add nothing to the allowance of the whole.
  const divided = new GapCensus();
  for (const [{ sizes }, own] of madeGaps) divided.add({ gaps: own, sizes });
  for (const { allowance: _, ...summary } of divided.summaries(explain)) {
    if (!gaps.some(({ code }) => code === summary.code)) gaps.push(summary);
  }
  return {
    schema_version: 1,
    assumed: sortedUnique(assumed),
    price_lists: sortedUnique(priceLists),
    // A saved report keeps the prices that it was made with, whose date is not this one.
    ...(catalog &&
      priceLists.has(catalog.list) && {
        catalog: { date: catalog.date, later_runs: catalog.later_runs },
      }),
    ...(savedReports.length > 0 && { saved_reports: savedReports }),
    ...(selection && {
      selection: {
        since: isoTime(selection.since),
        before: isoTime(selection.before),
        harnesses: selection.harnesses?.slice(),
        projects: selection.projects?.slice(),
        runs_left_out: runsLeftOut,
      },
    }),
    ...(context.excluded && { excluded: context.excluded }),
    totals,
    by_state,
    gaps,
    ...(by && { grouped_by: groupingsFrom(by).join(',') }),
    ...(calendar?.zone !== undefined && { time_zone: calendar.zone }),
    groups,
    runs: labelled,
    skipped,
  };
}

/** Only a saved run can be on another price list, so the sum's gap is shown at each saved report. */
function otherPriceListOf({ evidence, usage }: Run): Pick<Run, 'gaps' | 'sizes'> {
  const gap = sumGaps.at('price_lists_differ', placeOfRun(evidence), { detail: usage.priceList });
  return { gaps: [gap], sizes: new Map([[gap.code, noSize(gap.measures)]]) };
}
