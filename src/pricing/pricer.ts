import type { Pricer } from '../accounting/reduce.js';
import { pricingGaps } from './gaps.js';

export async function loadPricer(): Promise<Pricer> {
  return (entry) => pricingGaps.at('model_not_in_catalog', entry);
}
