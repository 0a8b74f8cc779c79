import { dirname } from 'node:path';
import type { Extractor } from '../extractor.js';
import { harborGaps } from './gaps.js';
import { linkHarborFiles } from './link.js';
import { harborScanner, isHarborRecord, type HarborFacts } from './scanner.js';

/** Harbor's job folders. Each trial is one run, whatever its agent left in it. */
export const harbor: Extractor<HarborFacts> = {
  name: 'harbor',
  gaps: harborGaps,
  recognises: isHarborRecord,
  scanner: harborScanner,
  link: linkHarborFiles,
  // Under Harbor's own names, these files stand for their folder.
  companions: (files) =>
    files
      .filter(({ path }) => /(?:^|[\\/])(?:result|config)\.json$/.test(path))
      .map(({ path }) => dirname(path)),
  sideFiles:
    /\/(?:(?:trial|job)\.log|exception\.txt|artifacts\/manifest\.json|verifier\/(?:reward|test-std(?:out|err)|ctrf)\.\w+)$/,
};
