import type { RunEvidence } from '../accounting/evidence.js';
import type { Usage } from '../accounting/usage.js';
import { settleRun } from '../analysis/run.js';
import { loadCatalog } from '../pricing/catalog.js';
import { PriceList } from '../pricing/price-list.js';

/** What an audit of the recording gives when nothing is assumed. */
export async function settle(evidence: RunEvidence): Promise<Usage> {
  return settleRun(evidence, new Set(), new PriceList(await loadCatalog())).usage;
}
