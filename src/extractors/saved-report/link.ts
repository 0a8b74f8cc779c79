import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { mergeCauses } from '../../accounting/tally.js';
import { groupBy, unique } from '../../collections.js';
import { asNumber, asTime, type JsonObject } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import { couldGrowInto, mostTrustedFirst } from './copies.js';
import { savedReportGaps } from './gaps.js';
import { SCHEMA_VERSION, validRuns, type SavedRun } from './validate.js';

export interface SavedDocument {
  record: JsonObject;
  line: number;
}

type Copy = SavedRun & Place;

export function linkReports(files: readonly ScannedFile<SavedDocument[]>[]): RunEvidence[] {
  const copies: Copy[] = [];
  const refusals: Gap[] = [];
  for (const { path: file, facts, damage } of files) {
    // The damage may have been another report, whose runs no other file has.
    refusals.push(...damage);
    for (const { record, line } of facts) {
      const runs = openReport(record, { file, line });
      if (Array.isArray(runs)) for (const run of runs) copies.push({ ...run, file, line });
      else refusals.push(runs);
    }
  }
  return [
    ...[...groupBy(copies, ({ report }) => report.id).values()].flatMap(runOf),
    ...[...groupBy(refusals, ({ file }) => file)].map(([file, gaps]) => refusedRun(file, gaps)),
  ];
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

function runOf(copies: Copy[]): RunEvidence | [] {
  const [latest, ...others] = copies.sort(mostTrustedFirst);
  if (!latest) return [];
  const { report, usage, file } = latest;
  const detail = `the other copy is in ${file}`;
  return {
    id: report.id,
    harness: report.harness,
    outcome: report.outcome,
    startedAt: asTime(report.started_at),
    files: [file],
    copies: unique(others.map((copy) => copy.file)),
    labels: report.labels,
    entries: [],
    gaps: others
      .filter((copy) => !couldGrowInto(copy, latest))
      .map((copy) => savedReportGaps.at('conflict', copy, { detail })),
    reduced: [{ usage, gaps: gapsOf(latest) }],
    harnessEstimates: usage.harnessEstimates,
    saved: { files: report.files, assumed: report.assumed },
  };
}

/** A finding states only its code and place. The usage has the rest. */
function gapsOf({ report, usage }: SavedRun): Gap[] {
  const ofModels = usage.models.flatMap((tally) => tally.causes);
  const causes = mergeCauses([...usage.causes, ...usage.strayCauses, ...ofModels]);
  return report.findings.flatMap((finding) =>
    causes.filter(({ code }) => code === finding.code).map((cause) => ({ ...cause, ...finding })),
  );
}

/** A report that cannot be read stands for runs of unknown size. */
function refusedRun(file: string, gaps: Gap[]): RunEvidence {
  const harness = 'saved-report';
  return { id: file, harness, outcome: 'unknown', files: [file], labels: {}, entries: [], gaps };
}
