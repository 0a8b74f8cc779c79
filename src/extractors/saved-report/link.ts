import { COUNT_FIELDS } from '../../accounting/counts.js';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import type { Figures, ModelUsage } from '../../accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../../accounting/model-usage.js';
import { mergeCauses } from '../../accounting/causes.js';
import { stateOf } from '../../accounting/tally.js';
import { sumUsage, type Usage } from '../../accounting/usage.js';
import { sizesIn } from '../../analysis/findings.js';
import { reportSchema, type RunReport } from '../../analysis/report-schema.js';
import { firstIssue } from '../../errors.js';
import { asNumber, asTime } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import { unreadableRun } from '../runs.js';
import { savedReportGaps } from './gaps.js';
import { identityOfEarlyRun, mayHoldOtherSessions, renameCodes } from './migrate.js';
import { runsIn, type SavedDocument } from './scan.js';

const SCHEMA_VERSION = reportSchema.shape.schema_version.value;
/** The rest of a report is worked out anew from its runs. */
const headSchema = reportSchema.pick({ schema_version: true, totals: true, gaps: true });
const runSchema = reportSchema.shape.runs.element;

/** What the runs of one report have in common. */
interface Origin {
  file: string;
  document: string;
  /** The next step that the report gave for each code. */
  remedies: ReadonlyMap<string, string>;
}

/** Copies of one run in several reports stay apart here: the `unify` stage settles them. */
export function linkReports(files: readonly ScannedFile<SavedDocument[]>[]): RunEvidence[] {
  return files.flatMap(({ path: file, facts, damage }) => {
    // The damage may have been another report, whose runs no other file has.
    const refusals = damage.slice();
    const runs = facts.flatMap((document, index) => {
      const version = asNumber(document.record.schema_version) ?? SCHEMA_VERSION;
      const isTooNew = version > SCHEMA_VERSION;
      const opened = isTooNew
        ? `it has version ${version}, and this release reads ${SCHEMA_VERSION}`
        : openReport(document, file, `${file}#${index}`);
      if (typeof opened !== 'string') return opened;
      const place = { file, line: document.line };
      refusals.push(
        savedReportGaps.at(isTooNew ? 'too_new' : 'invalid', place, { detail: opened }),
      );
      return [];
    });
    return refusals.length > 0 ? runs.concat(unreadableRun(file, 'saved-report', refusals)) : runs;
  });
}

/**
 * A report's runs, or one line on why they cannot be trusted. A report that was changed after it
 * was written is refused, since its nulls could be gone.
 */
function openReport(saved: SavedDocument, file: string, document: string): RunEvidence[] | string {
  const head = headSchema.safeParse(saved.record);
  if (head.error) return firstIssue(head.error);
  const remedies = new Map(head.data.gaps.map(({ code, remedy }) => [code, remedy]));
  const runs: RunEvidence[] = [];
  const usages: Usage[] = [];
  for (const item of runsIn(saved)) {
    const { data: report, error } = runSchema.safeParse(item);
    if (error) return `runs[${runs.length}].${firstIssue(error)}`;
    renameCodes(report);
    const usage = fromModelUsage(report.model_usage);
    if (!isSound(report, usage))
      return `runs[${runs.length}]: its figures, gaps and state disagree`;
    runs.push(runOf(report, usage, { file, document, remedies }));
    usages.push(usage);
  }
  if (runs.length === 0) return 'runs: there are none';
  const ids = new Set(runs.map(({ harness, id, cutTo }) => `${harness} ${id} ${cutTo?.since}`));
  if (ids.size < runs.length) return 'runs: an id is repeated';
  const sum = knownFigures(toModelUsage(sumUsage(usages)));
  return sum === knownFigures(head.data.totals) ? runs : 'totals: not the sum of the runs';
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

function runOf(report: RunReport, usage: Usage, { file, document, remedies }: Origin): RunEvidence {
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
    reduced: [{ usage, gaps: gapsOf(report, usage, remedies) }],
    harnessEstimates: usage.harnessEstimates,
    claimed: report.claimed,
    records: report.identity?.records,
    saved: {
      document,
      files: report.files,
      assumed: report.assumed,
      fingerprint,
      sizes: sizesIn(report.findings),
      isEndUnknown: report.identity?.ended_at === undefined,
      hasLostAliases: report.identity === undefined && mayHoldOtherSessions(report),
      isFromFirstRelease: report.identity === undefined,
    },
  };
}

/** A finding states only its code and place. The usage has the rest. */
function gapsOf(report: RunReport, usage: Usage, remedies: Origin['remedies']): Gap[] {
  const ofModels = usage.models.flatMap((tally) => tally.causes);
  const causes = mergeCauses([...usage.causes, ...usage.strayCauses, ...ofModels]);
  return report.findings.flatMap((finding) =>
    causes
      .filter(({ code }) => code === finding.code)
      .map((cause) => ({ remedy: remedies.get(cause.code), ...cause, ...finding })),
  );
}
