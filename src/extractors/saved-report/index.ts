/**
 * Reads back what `audit --json` wrote. schemas/report.schema.json describes it:
 *
 *     {"schema_version":1,"totals":{…},"runs":[{"id":"…","harness":"…","model_usage":{…}}]}
 */
import { wholeRecord } from '../../input/fields.js';
import { isObject } from '../../json.js';
import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { savedReportGaps } from './gaps.js';
import { scanner, type SavedDocument } from './scan.js';

export const savedReport: Extractor<SavedDocument[]> = {
  name: 'saved-report',
  gaps: savedReportGaps,
  isOwnOutput: true,
  fields: wholeRecord,
  recognises: (record) =>
    typeof record.schema_version === 'number' && isObject(record.totals) && 'runs' in record,
  longLists: {
    keys: ['runs', 'groups'],
    recognises: (item) => isObject(item.model_usage) && ('findings' in item || 'by_state' in item),
  },
  scanner,
  judgeDamage: ignoreStrayText,
  // Validation needs zod, which no other input should wait for.
  link: async (files) => (await import('./link.js')).linkReports(files),
};
