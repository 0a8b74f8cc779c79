import { toModelUsage } from '../accounting/model-usage.js';
import { stateOf, sumGaps } from '../accounting/tally.js';
import { sortedUnique } from '../collections.js';
import { findingsOf, summarizeGaps, type Explain } from './findings.js';
import { groupRuns, summarize, type Grouping } from './group.js';
import type { Report, RunReport } from './report-schema.js';
import type { Run } from './run.js';
import type { Selection } from './select.js';

export interface ReportContext {
  by?: Grouping;
  selection?: Selection;
  runsLeftOut: number;
  skipped: string[];
  explain: Explain;
}

export function buildReport(runs: readonly Run[], context: ReportContext): Report {
  const { by, selection, runsLeftOut, skipped, explain } = context;
  const described = runs.map((run) => ({ report: describeRun(run), usage: run.usage }));
  const { model_usage: totals, by_state } = summarize(runs.map((run) => run.usage));
  const savedReports = sortedUnique(
    runs.flatMap(({ evidence }) => (evidence.saved ? evidence.files : [])),
  );
  const hasMixedLists = totals.gaps.some(({ code }) => code === 'price_lists_differ');
  return {
    schema_version: 1,
    assumed: sortedUnique(runs.flatMap((run) => run.assumed)),
    price_lists: sortedUnique(runs.flatMap((run) => run.usage.priceList ?? [])),
    ...(savedReports.length > 0 && { saved_reports: savedReports }),
    ...(selection && {
      selection: {
        since: isoTime(selection.since),
        before: isoTime(selection.before),
        harnesses: selection.harnesses?.slice(),
        runs_left_out: runsLeftOut,
      },
    }),
    totals,
    by_state,
    gaps: summarizeGaps(hasMixedLists ? runs.map(namingSavedList) : runs, explain),
    ...(by && { grouped_by: by }),
    groups: by ? groupRuns(described, by) : [],
    runs: described.map(({ report }) => report),
    skipped,
  };
}

const YEAR_10000 = Date.UTC(10_000, 0);

/** Undefined also for a time that no clock shows, which a damaged trace can hold. */
export function isoTime(time: number | undefined): string | undefined {
  const isPlausible = time !== undefined && time >= 0 && time < YEAR_10000;
  return isPlausible ? new Date(time).toISOString() : undefined;
}

/** Mixed price lists are a fault of the sum, which only saved runs can bring about. */
function namingSavedList(run: Run): Run {
  const {
    saved,
    files: [file],
  } = run.evidence;
  if (!saved || file === undefined) return run;
  const gap = sumGaps.at('price_lists_differ', { file, line: 1 }, { detail: run.usage.priceList });
  return { ...run, gaps: [...run.gaps, gap] };
}

function describeRun({ evidence, usage, gaps, assumed }: Run): RunReport {
  return {
    id: evidence.id,
    harness: evidence.harness,
    state: stateOf(usage.causes),
    outcome: evidence.outcome,
    started_at: isoTime(evidence.startedAt) ?? null,
    files: sortedUnique(evidence.saved?.files ?? [...evidence.files, ...(evidence.copies ?? [])]),
    labels: evidence.labels,
    assumed,
    model_usage: toModelUsage(usage),
    findings: findingsOf(gaps),
  };
}
