import type { RunEvidence } from '../accounting/evidence.js';
import type { Usage } from '../accounting/usage.js';
import { settleRun } from '../analysis/run.js';
import { loadPricer } from '../pricing/pricer.js';

/** What an audit of the recording gives when nothing is assumed. */
export async function settle(evidence: RunEvidence): Promise<Usage> {
  return settleRun(evidence, new Set(), await loadPricer()).usage;
}
