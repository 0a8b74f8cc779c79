import { replyGaps } from '../../providers/gaps.js';
import type { Extractor } from '../extractor.js';

// Not built yet: it recognises nothing.
export const provider: Extractor<never> = {
  name: 'provider',
  gaps: replyGaps,
  recognises: () => false,
  scanner: () => ({ read: () => {}, finish: () => undefined }),
  link: () => [],
};
