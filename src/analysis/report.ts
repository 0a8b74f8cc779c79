import { pathsOf, sourceOf } from '../accounting/evidence.js';
import { fingerprintOf, spanOf } from '../accounting/fingerprint.js';
import { sharedGaps, toModelUsage, type GapMaker } from '../accounting/model-usage.js';
import { stateOf } from '../accounting/tally.js';
import { sortedUnique } from '../collections.js';
import { findingsOf } from './findings.js';
import { identityOf, isoTime } from './identity.js';
import { buildOverview, type ReportContext } from './overview.js';
import type { Report, RunReport } from './report-schema.js';
import type { Run } from './run.js';

export function buildReport(runs: readonly Run[], context: ReportContext): Report {
  const gapOf = sharedGaps();
  return { ...buildOverview(runs, context), runs: runs.map((run) => describeRun(run, gapOf)) };
}

export function describeRun(run: Run, gapOf?: GapMaker): RunReport {
  const { evidence, usage, assumed, project } = run;
  const { cutTo } = evidence;
  const { id, harness, started_at, labels } = identityOf(evidence);
  const model_usage = toModelUsage(usage, gapOf);
  return {
    id,
    harness,
    state: stateOf(usage.causes),
    outcome: evidence.outcome,
    started_at,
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
