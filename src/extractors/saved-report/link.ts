import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { mergeCauses } from '../../accounting/tally.js';
import { asNumber, asTime, type JsonObject } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import { savedReportGaps } from './gaps.js';
import { identityOfEarlyRun } from './migrate.js';
import { SCHEMA_VERSION, validRuns, type SavedRun } from './validate.js';

export interface SavedDocument {
  record: JsonObject;
  line: number;
}

/** Copies of one run in several reports stay apart here: the `unify` stage settles them. */
export function linkReports(files: readonly ScannedFile<SavedDocument[]>[]): RunEvidence[] {
  return files.flatMap(({ path: file, facts, damage }) => {
    // The damage may have been another report, whose runs no other file has.
    const refusals = damage.slice();
    const runs = facts.flatMap(({ record, line }, index) => {
      const opened = openReport(record, { file, line });
      if (Array.isArray(opened)) return opened.map((run) => runOf(run, file, index));
      refusals.push(opened);
      return [];
    });
    return refusals.length > 0 ? runs.concat(refusedRun(file, refusals)) : runs;
  });
}

function openReport(record: JsonObject, place: Place): SavedRun[] | Gap {
  const version = asNumber(record.schema_version) ?? SCHEMA_VERSION;
  if (version > SCHEMA_VERSION) {
    const detail = `it has version ${version}, and this release reads ${SCHEMA_VERSION}`;
    return savedReportGaps.at('too_new', place, { detail });
  }
  const runs = validRuns(record);
  if (typeof runs !== 'string') return runs;
  return savedReportGaps.at('invalid', place, { detail: runs });
}

function runOf(saved: SavedRun, file: string, index: number): RunEvidence {
  const { report, usage } = saved;
  const { source, aliases, ended_at, fingerprint } = report.identity ?? identityOfEarlyRun(report);
  const from = asTime(report.started_at);
  return {
    id: report.id,
    harness: report.harness,
    outcome: report.outcome,
    startedAt: from,
    source,
    aliases,
    span: from === undefined ? undefined : { from, until: asTime(ended_at) ?? Infinity },
    files: [file],
    labels: report.labels,
    entries: [],
    gaps: [],
    reduced: [{ usage, gaps: gapsOf(saved) }],
    harnessEstimates: usage.harnessEstimates,
    claimed: report.claimed,
    saved: {
      document: `${file}#${index}`,
      files: report.files,
      assumed: report.assumed,
      fingerprint,
    },
  };
}

/** A finding states only its code and place. The usage has the rest. */
function gapsOf({ report, usage, remedies }: SavedRun): Gap[] {
  const ofModels = usage.models.flatMap((tally) => tally.causes);
  const causes = mergeCauses([...usage.causes, ...usage.strayCauses, ...ofModels]);
  return report.findings.flatMap((finding) =>
    causes
      .filter(({ code }) => code === finding.code)
      .map((cause) => ({ ...cause, ...finding, remedy: remedies.get(cause.code) })),
  );
}

/** A report that cannot be read stands for runs of unknown size. */
function refusedRun(file: string, gaps: Gap[]): RunEvidence {
  const harness = 'saved-report';
  return { id: file, harness, outcome: 'unknown', files: [file], labels: {}, entries: [], gaps };
}
