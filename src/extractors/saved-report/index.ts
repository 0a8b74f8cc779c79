import { isObject } from '../../json.js';
import type { Extractor, Scanner } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { savedReportGaps } from './gaps.js';
import type { SavedDocument } from './link.js';

/** Reads back what `audit --json` wrote. */
export const savedReport: Extractor<SavedDocument[]> = {
  name: 'saved-report',
  gaps: savedReportGaps,
  recognises: (record) =>
    typeof record.schema_version === 'number' && isObject(record.totals) && 'runs' in record,
  scanner,
  judgeDamage: ignoreStrayText,
  // Validation needs zod, which no other input should wait for.
  link: async (files) => (await import('./link.js')).linkReports(files),
};

function scanner(): Scanner<SavedDocument[]> {
  const documents: SavedDocument[] = [];
  return {
    read: (record, line) => void documents.push({ record, line }),
    finish: () => documents,
  };
}
