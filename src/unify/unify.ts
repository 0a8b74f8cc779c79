/**
 * The one stage that decides what is the same work across formats, so that each call counts once.
 *
 * Each extractor has already made runs that share no call with each other. This stage knows no
 * format. It goes by what a run declares: its source, its aliases, its calls' response ids and its
 * times. Where those prove that two runs are the same work, one decides. Where they only suggest
 * it, both stay and their sum is unknown.
 */
import type { RunEvidence } from '../accounting/evidence.js';
import { partition, sumBy } from '../collections.js';
import { settleArchived, type RecordsIn } from './archived.js';
import { decideInFolders, joinFolders } from './folders.js';
import { flagLookalikes } from './lookalikes.js';
import { applyRecordings } from './recordings.js';
import { countCallsOnce } from './same-calls.js';
import { decideByAlias } from './same-run.js';
import { settleSaved } from './saved.js';
import { applyTelemetry, isTelemetry } from './telemetry.js';

/** Give the runs in the order of their extractors: that order breaks ties between formats. */
export function unify(all: readonly RunEvidence[], recordsIn: RecordsIn = () => 0): RunEvidence[] {
  const [saved, withCalls] = partition(all, (run) => run.saved !== undefined);
  const runs = settleOverlaps(withCalls, recordsIn);
  for (const run of runs) run.records = recordsOf(run, recordsIn);
  return flagLookalikes(settleSaved(runs, saved));
}

function recordsOf({ files, archived }: RunEvidence, recordsIn: RecordsIn): number {
  return sumBy(files, (path) => archived?.records.get(path) ?? recordsIn(path));
}

/** All that can be proved. An archive keeps this, since the rest depends on what lies beside it. */
export function settleOverlaps(all: readonly RunEvidence[], recordsIn: RecordsIn): RunEvidence[] {
  const [archived, raw] = partition(all, (run) => run.archived !== undefined);
  const [folders, inFiles] = partition(
    raw.filter(statesAnything),
    (run) => run.folder !== undefined,
  );
  const [unreadable, traces] = partition(inFiles, (run) => run.isUnreadable === true);

  const distinct = countCallsOnce(decideInFolders(decideByAlias(applyTelemetry(traces)), folders));
  const runs = joinFolders(applyRecordings(distinct).concat(unreadable), folders);
  if (archived.length === 0) return runs;
  // What was archived can also meet a form of itself that was never in the same audit before.
  // Telemetry is no earlier or later state of a log, so the two are settled apart and then joined.
  const [rawSent, rawOthers] = partition(runs, isTelemetry);
  const [storedSent, storedOthers] = partition(archived, isTelemetry);
  const states = settleArchived(rawOthers, storedOthers, recordsIn).concat(
    settleArchived(rawSent, storedSent, recordsIn),
  );
  return applyRecordings(countCallsOnce(decideByAlias(applyTelemetry(states))));
}

/** A summary with nothing to report, such as that of a job with no retries, is no run. */
function statesAnything({ source, entries, gaps, reduced, folder }: RunEvidence): boolean {
  return source !== 'summary' || entries.length + gaps.length > 0 || Boolean(reduced ?? folder);
}
