/** Builds the report that `audit --json` prints, from which every other result is made. */
import { pathsOf, sourceOf } from '../accounting/evidence.js';
import { fingerprintOf, spanOf } from '../accounting/fingerprint.js';
import type { Gap } from '../accounting/gaps.js';
import { sharedGaps, toModelUsage, type GapMaker } from '../accounting/model-usage.js';
import { noSize } from '../accounting/range.js';
import { stateOf, sumGaps } from '../accounting/tally.js';
import { sortedUnique } from '../collections.js';
import { isoTime, type Calendar } from './calendar.js';
import { findingsOf, summarizeGaps, type Explain } from './findings.js';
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
  catalog?: Report['catalog'];
  selection?: Selection;
  runsLeftOut: number;
  skipped: string[];
  excluded?: Report['excluded'];
  explain: Explain;
}

/** The runs of one audit, from which each command builds its own result. */
export interface Audit {
  runs: readonly Run[];
  context: ReportContext;
}

export function buildReport(runs: readonly Run[], context: ReportContext): Report {
  const gapOf = sharedGaps();
  return { ...buildOverview(runs, context), runs: runs.map((run) => describeRun(run, gapOf)) };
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

export function buildOverview(runs: readonly Run[], context: ReportContext): Overview {
  const { by, calendar, selection, runsLeftOut, skipped, explain } = context;
  const { model_usage: totals, by_state } = summarize(runs.map((run) => run.usage));
  const savedReports = sortedUnique(
    runs.flatMap(({ evidence }) => (evidence.saved ? evidence.files : [])),
  );
  const priceLists = runs.map((run) => run.usage.priceList).filter((it) => it !== undefined);
  const hasMixedLists = totals.gaps.some(({ code }) => code === 'price_lists_differ');
  const gaps = summarizeGaps(hasMixedLists ? runs.map(namingSavedList) : runs, explain);
  const madeGaps = new Map<Run, Gap[]>();
  const groups = by ? groupRuns(runs, groupingsFrom(by), calendar, madeGaps) : [];
  // Dividing a run can make gaps of its own, such as usage that lies in no known day. They null
  // only some groups, so they add nothing to the allowance of the whole.
  const divided = [...madeGaps].map(([run, own]) => ({ ...run, gaps: own }));
  for (const { allowance: _, ...summary } of summarizeGaps(divided, explain)) {
    if (!gaps.some(({ code }) => code === summary.code)) gaps.push(summary);
  }
  return {
    schema_version: 1,
    assumed: sortedUnique(runs.flatMap((run) => run.assumed)),
    price_lists: sortedUnique(priceLists),
    ...(context.catalog && { catalog: context.catalog }),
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
    runs: runs.map(({ evidence: { labels } }) => ({ labels })),
    skipped,
  };
}

/** Only a saved run can be on another price list, so the sum's gap is shown at each saved report. */
function namingSavedList(run: Run): Run {
  const {
    saved,
    files: [file],
  } = run.evidence;
  if (!saved || file === undefined) return run;
  const gap = sumGaps.at('price_lists_differ', { file, line: 1 }, { detail: run.usage.priceList });
  return {
    ...run,
    gaps: [...run.gaps, gap],
    sizes: new Map(run.sizes).set(gap.code, noSize(gap.measures)),
  };
}
