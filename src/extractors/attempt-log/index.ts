import type { Extractor } from '../extractor.js';
import { HARNESS } from './evidence.js';
import { SCHEMA } from './format.js';
import { attemptGaps } from './gaps.js';
import { linkLogs } from './logs.js';
import { scanner, type Facts } from './pieces.js';

/** What `fabric-usage meter` and the Deep Agents collector write. */
export const attemptLog: Extractor<Facts> = {
  name: HARNESS,
  gaps: attemptGaps,
  recognises: (record) => record.schema === SCHEMA,
  scanner,
  link: linkLogs,
};
