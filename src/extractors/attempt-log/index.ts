import { defineGaps } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';

// Not built yet: it recognises nothing.
export const attemptLog: Extractor<never> = {
  name: 'attempt-log',
  gaps: defineGaps({}),
  recognises: () => false,
  scanner: () => ({ read: () => {}, finish: () => undefined }),
  link: () => [],
};
