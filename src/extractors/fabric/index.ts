import { wholeRecord } from '../../input/fields.js';
import type { JsonObject } from '../../json.js';
import type { Extractor } from '../extractor.js';
import { judgeDamage } from './damage.js';
import { fabricGaps } from './gaps.js';
import { HARNESS, link } from './link.js';
import { FabricScanner, isFabricRecord, type FabricFacts } from './scanner.js';

export const fabric: Extractor<FabricFacts, JsonObject> = {
  name: HARNESS,
  gaps: fabricGaps,
  fields: wholeRecord,
  recognises: isFabricRecord,
  scanner: () => new FabricScanner(),
  link,
  judgeDamage,
  sideFiles: /(?:^|\/)(?:adapter-invocation\.json|relay-config\.json|relay-config\/[^/]+)$/,
  // These hold the request and the harness's output, either of which can be any JSON at all.
  payloadFiles:
    /(?:^|\/)(?:(?:\.fabric\/[^/]+\/[^/]+|invocation-[\d-]+)\/std(?:out|err)\.txt|\.fabric\/(?:[^/]+\/){0,2}requests\/[^/]+\.json)$/,
};
