import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { scanDatabase } from './database.js';
import { HARNESS } from './evidence.js';
import type { HermesFacts } from './facts.js';
import { formOf } from './forms.js';
import { hermesGaps } from './gaps.js';
import { defaultPaths } from './homes.js';
import { link } from './link.js';
import { HermesScanner } from './scanner.js';

/** Hermes saves no call's usage, only sums, which are checked here against its messages. */
export const hermes: Extractor<HermesFacts> = {
  name: HARNESS,
  gaps: hermesGaps,
  recognises: (record) => formOf(record) !== undefined,
  scanner: (path) => new HermesScanner(path),
  scanDatabase,
  link,
  judgeDamage: (damage, { hasStream }) => (hasStream ? ignoreStrayText(damage) : damage),
  defaultPaths,
  sideFiles:
    /(?:^|\/)(?:sessions\/sessions\.json$|\.hermes\/(?:profiles\/[^/]+\/)?(?:cache|logs|memories|skills)\/)/,
  payloadFiles: /(?:^|\/)request_dump_[^/]+\.json$/,
};
