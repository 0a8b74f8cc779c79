import { defineGaps } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';

// Not built yet: it recognises nothing.
export const atof: Extractor<never> = {
  name: 'atof',
  gaps: defineGaps({}),
  recognises: () => false,
  scanner: () => ({ read: () => {}, finish: () => undefined }),
  link: () => [],
};
