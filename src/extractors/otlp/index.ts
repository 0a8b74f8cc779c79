import { defineGaps } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';

// Not built yet: it recognises nothing.
export const otlp: Extractor<never> = {
  name: 'otlp',
  gaps: defineGaps({}),
  recognises: () => false,
  scanner: () => ({ read: () => {}, finish: () => undefined }),
  link: () => [],
};
