import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { batchFilesBeside } from './batch.js';
import { providerGaps } from './gaps.js';
import { linkResponses } from './link.js';
import { ProviderScanner, type ProviderFacts } from './scanner.js';
import { shapeOf } from './shapes.js';

/** Responses, stream events and batch results, saved as the provider sent them. */
export const provider: Extractor<ProviderFacts> = {
  name: 'provider',
  gaps: providerGaps,
  recognises: (record) => shapeOf(record) !== undefined,
  scanner: (path) => new ProviderScanner(path),
  link: linkResponses,
  // A captured stream has its `event:` and `data:` framing between the records.
  judgeDamage: (damage, facts) => (facts.hasStreams ? ignoreStrayText(damage) : damage),
  companions: (files) =>
    files.flatMap(({ path, facts }) => (facts.isOpenAiBatch ? batchFilesBeside(path) : [])),
};
