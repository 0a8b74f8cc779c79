import { stateOf } from '../accounting/tally.js';
import { callsOf, type Call } from '../analysis/calls.js';
import type { Exclusion } from '../analysis/report-schema.js';
import { sortedUnique } from '../collections.js';
import { auditRuns, type AuditOptions } from './audit.js';

export interface CallList {
  /** Run by run. The rows are made as they are read, and can be read more than once. */
  calls: Iterable<Call>;
  /** The codes that were lifted. */
  assumed: string[];
  /** What each pattern of `exclude` left out. */
  excluded: Exclusion[];
  /** How many runs are not exact. Such a run may have calls that no row shows. */
  inexactRuns: number;
}

/** The evidence behind an audit: one row for each model call, with its file and line. */
export async function listCalls(options: Omit<AuditOptions, 'by'> = {}): Promise<CallList> {
  const { runs, excluded = [] } = await auditRuns(options);
  return {
    calls: { [Symbol.iterator]: () => callsOf(runs) },
    assumed: sortedUnique(runs.flatMap((run) => run.assumed)),
    excluded,
    inexactRuns: runs.filter((run) => stateOf(run.usage.causes) !== 'exact').length,
  };
}
