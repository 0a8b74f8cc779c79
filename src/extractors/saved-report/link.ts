import { COUNT_FIELDS } from '../../accounting/counts.js';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import type { Figures, ModelUsage } from '../../accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../../accounting/model-usage.js';
import { mergeCauses } from '../../accounting/causes.js';
import { stateOf } from '../../accounting/tally.js';
import { sumUsage, type Reduction, type Usage } from '../../accounting/usage.js';
import { sizesIn } from '../../analysis/findings.js';
import { reportSchema, type RunReport } from '../../analysis/report-schema.js';
import { firstIssue } from '../../errors.js';
import { asNumber, asTime } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import { unreadableRun } from '../runs.js';
import { savedReportGaps } from './gaps.js';
import { identityOfEarlyRun, renameCodes, runsHiddenIn } from './migrate.js';
import { runsIn, type SavedDocument } from './scan.js';

const SCHEMA_VERSION = reportSchema.shape.schema_version.value;
/** The rest of a report is worked out anew from its runs. */
const headSchema = reportSchema.pick({ schema_version: true, totals: true, gaps: true });
const runSchema = reportSchema.shape.runs.element;

/** Copies of one run in several reports stay apart here: the `unify` stage settles them. */
export function linkReports(files: readonly ScannedFile<SavedDocument[]>[]): RunEvidence[] {
  return files.flatMap(({ path: file, facts, damage }) => {
    // The damage may have been another report, whose runs no other file has.
    const refusals = damage.slice();
    const runs = facts.flatMap((document, index) => {
      const opened = openReport(document, file, `${file}#${index}`);
      if (Array.isArray(opened)) return opened;
      refusals.push(opened);
      return [];
    });
    return refusals.length > 0 ? runs.concat(unreadableRun(file, 'saved-report', refusals)) : runs;
  });
}

/**
 * A report's runs, or the gap that says why they cannot be trusted. A report that was changed after
 * it was written is refused, since its nulls could be gone.
 */
function openReport(saved: SavedDocument, file: string, document: string): RunEvidence[] | Gap {
  const refuse = (detail: string, name: 'invalid' | 'too_new' = 'invalid'): Gap =>
    savedReportGaps.at(name, { file, line: saved.line }, { detail });
  const version = asNumber(saved.record.schema_version) ?? SCHEMA_VERSION;
  if (version > SCHEMA_VERSION)
    return refuse(`it has version ${version}, and this release reads ${SCHEMA_VERSION}`, 'too_new');
  const head = headSchema.safeParse(saved.record);
  if (head.error) return refuse(firstIssue(head.error));
  const remedies = new Map(head.data.gaps.map(({ code, remedy }) => [code, remedy]));
  const runs: RunEvidence[] = [];
  const usages: Usage[] = [];
  for (const item of runsIn(saved)) {
    const { data: report, error } = runSchema.safeParse(item);
    if (error) return refuse(`runs[${runs.length}].${firstIssue(error)}`);
    renameCodes(report);
    const usage = fromModelUsage(report.model_usage);
    if (!isSound(report, usage))
      return refuse(`runs[${runs.length}]: its figures, gaps and state disagree`);
    runs.push(runOf(report, { usage, gaps: gapsOf(report, usage, remedies) }, file, document));
    usages.push(usage);
  }
  if (runs.length === 0) return refuse('runs: there are none');
  const ids = new Set(runs.map(({ harness, id, cutTo }) => `${harness} ${id} ${cutTo?.since}`));
  if (ids.size < runs.length) return refuse('runs: an id is repeated');
  const sum = knownFigures(toModelUsage(sumUsage(usages)));
  return sum === knownFigures(head.data.totals) ? runs : refuse('totals: not the sum of the runs');
}

function isSound(report: RunReport, usage: Usage): boolean {
  return (
    usage.priceList !== undefined &&
    report.state === stateOf(usage.causes) &&
    knownFigures(toModelUsage(usage)) === knownFigures(report.model_usage)
  );
}

function knownFigures(usage: ModelUsage): string {
  const figuresOf = (figures: Figures): unknown[] => [
    COUNT_FIELDS.map((field) => figures[field]),
    figures.total_tokens,
    figures.requests,
    figures.cost.reported.amount_nano_usd,
    figures.cost.estimated.amount_nano_usd,
  ];
  return JSON.stringify([usage, ...(usage.models ?? [])].map(figuresOf));
}

function runOf(report: RunReport, sum: Reduction, file: string, document: string): RunEvidence {
  const { source, aliases, ended_at, fingerprint } = report.identity ?? identityOfEarlyRun(report);
  const from = asTime(report.started_at);
  const cut = report.cut_to;
  return {
    id: report.id,
    harness: report.harness,
    outcome: report.outcome,
    startedAt: from,
    source,
    aliases,
    span: from === undefined ? undefined : { from, until: asTime(ended_at) ?? Infinity },
    cutTo: cut && { since: asTime(cut.since), before: asTime(cut.before) },
    files: [file],
    labels: report.labels,
    entries: [],
    gaps: [],
    reduced: [sum],
    harnessEstimates: sum.usage.harnessEstimates,
    claimed: report.claimed,
    records: report.identity?.records,
    saved: {
      document,
      files: report.files,
      assumed: report.assumed,
      fingerprint,
      sizes: sizesIn(report.findings),
      isEndUnknown: report.identity?.ended_at === undefined,
      mayHold: report.identity ? undefined : runsHiddenIn(report),
      isFromFirstRelease: report.identity === undefined,
    },
  };
}

/** A finding states only its code and place. The usage has the rest, and the report each code's remedy. */
function gapsOf(report: RunReport, usage: Usage, remedies: Map<string, string>): Gap[] {
  const ofModels = usage.models.flatMap((tally) => tally.causes);
  const causes = mergeCauses([...usage.causes, ...usage.strayCauses, ...ofModels]);
  return report.findings.flatMap((finding) =>
    causes
      .filter(({ code }) => code === finding.code)
      .map((cause) => ({ remedy: remedies.get(cause.code), ...cause, ...finding })),
  );
}
