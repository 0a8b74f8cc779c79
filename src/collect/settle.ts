import type { RunEvidence } from '../accounting/evidence.js';
import { settleRun, type Run } from '../analysis/run.js';
import { readPriceFile } from '../pipeline/price-file.js';
import { loadCatalog } from '../pricing/catalog.js';
import { PriceList } from '../pricing/price-list.js';

export async function loadPrices(file?: string): Promise<PriceList> {
  const own = file === undefined ? undefined : await readPriceFile(file);
  return new PriceList(await loadCatalog(), own);
}

/** What an audit of the recording gives when nothing is assumed. */
export function settle(evidence: RunEvidence, prices: PriceList): Run {
  return settleRun(evidence, new Set(), prices);
}
