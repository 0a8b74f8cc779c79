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
import { countCallsOnce, decideByAlias } from './same-run.js';
import { settleSaved } from './saved.js';
import { applyTelemetry } from './telemetry.js';

/** Give the runs in the order of their extractors: that order breaks ties between formats. */
export function unify(all: readonly RunEvidence[], recordsIn: RecordsIn = () => 0): RunEvidence[] {
  const [saved, withCalls] = partition(all, (run) => run.saved !== undefined);
  const runs = settleOverlaps(withCalls, recordsIn);
  for (const run of runs) {
    run.records = sumBy(run.files, (path) => run.archived?.records.get(path) ?? recordsIn(path));
  }
  return flagLookalikes(settleSaved(runs, saved));
}

/** All that can be proved. An archive keeps this, since the rest depends on what lies beside it. */
export function settleOverlaps(all: readonly RunEvidence[], recordsIn: RecordsIn): RunEvidence[] {
  const archived: RunEvidence[] = [];
  const folders: RunEvidence[] = [];
  const unreadable: RunEvidence[] = [];
  const traces: RunEvidence[] = [];
  for (const run of all) {
    if (run.archived) archived.push(run);
    else if (run.folder) folders.push(run);
    else if (run.isUnreadable) unreadable.push(run);
    else if (statesAnything(run)) traces.push(run);
  }
  const runs = joinFolders(settleForms(traces, folders).concat(unreadable), folders);
  // What was archived can meet a form of itself that was never in the same audit before.
  return archived.length > 0 ? settleForms(settleArchived(runs, archived, recordsIn), []) : runs;
}

function settleForms(runs: RunEvidence[], folders: RunEvidence[]): RunEvidence[] {
  const [first] = runs;
  const isOneForm = runs.every((it) => it.harness === first?.harness && it.source === first.source);
  if (isOneForm && folders.length === 0) return runs;
  const distinct = decideInFolders(decideByAlias(applyTelemetry(runs)), folders);
  return applyRecordings(countCallsOnce(distinct));
}

/** A summary with nothing to report, such as that of a job with no retries, is no run. */
function statesAnything({ source, entries, gaps, reduced }: RunEvidence): boolean {
  return source !== 'summary' || entries.length + gaps.length > 0 || reduced !== undefined;
}
