import { defineGaps } from '../accounting/gaps.js';

export const pricingGaps = defineGaps({
  model_not_in_catalog: {
    reason: 'missing_usage',
    kind: 'unreported',
    measures: ['estimated_cost'],
    summary: 'No price is known for a model.',
    remedy: 'Give its rates with --prices.',
  },
});
