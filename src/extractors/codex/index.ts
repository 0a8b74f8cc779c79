import { defineGaps } from '../../accounting/gaps.js';
import type { Extractor } from '../extractor.js';

// Not built yet: it recognises nothing.
export const codex: Extractor<never> = {
  name: 'codex',
  gaps: defineGaps({}),
  recognises: () => false,
  scanner: () => ({ read: () => {}, finish: () => undefined }),
  link: () => [],
};
