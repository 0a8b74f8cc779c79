import type { RunEvidence } from '../accounting/evidence.js';
import { settleRun, type Run } from '../analysis/run.js';
import type { PriceList } from '../pricing/price-list.js';

export { loadPriceList as loadPrices } from '../pipeline/price-file.js';

/** What an audit of the recording gives when nothing is assumed. */
export function settle(evidence: RunEvidence, prices: PriceList): Run {
  return settleRun(evidence, new Set(), prices);
}
