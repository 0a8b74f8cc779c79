import { defineGaps } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';

// Not built yet: it recognises nothing.
export const fabric: Extractor<never> = {
  name: 'fabric',
  gaps: defineGaps({}),
  recognises: () => false,
  scanner: () => ({ read: () => {}, finish: () => undefined }),
  link: () => [],
};
