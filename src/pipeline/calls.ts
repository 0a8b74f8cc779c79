import { stateOf } from '../accounting/tally.js';
import { provenanceOf, type Provenance } from '../analysis/basis.js';
import { callsOf, runsWithCalls, type Call, type RunCalls } from '../analysis/calls.js';
import { buildOverview } from '../analysis/report.js';
import { readAudit, type AuditOptions } from './audit.js';

export interface CallList extends Provenance {
  /** Run by run. The rows are made as they are read, and can be read more than once. */
  calls: Iterable<Call>;
  /** The same calls under their runs, with the runs that have none. */
  runs: Iterable<RunCalls>;
  /** How many runs are not exact. Such a run may have calls that no row shows. */
  inexactRuns: number;
}

/** The evidence behind an audit: one row for each model call, with its file and line. */
export async function listCalls(options: Omit<AuditOptions, 'by'> = {}): Promise<CallList> {
  const audit = await readAudit(options);
  const runs = [...audit.runs];
  return {
    ...provenanceOf(buildOverview(runs, audit.context)),
    calls: { [Symbol.iterator]: () => callsOf(runs) },
    runs: { [Symbol.iterator]: () => runsWithCalls(runs) },
    inexactRuns: runs.filter((run) => stateOf(run.usage.causes) !== 'exact').length,
  };
}
