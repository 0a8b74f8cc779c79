/**
 * Reads back what `audit --json` wrote. schemas/report.schema.json describes it:
 *
 *     {"schema_version":1,"totals":{…},"runs":[{"id":"…","harness":"…","model_usage":{…}}]}
 */
import { isObject } from '../../json.js';
import type { Extractor } from '../extractor.js';
import { ignoreStrayText } from '../file-gaps.js';
import { savedReportGaps } from './gaps.js';
import { report, type Report } from './records.js';
import { scanner, type SavedDocument } from './scan.js';

export const savedReport: Extractor<SavedDocument[], Report> = {
  name: 'saved-report',
  gaps: savedReportGaps,
  isOwnOutput: true,
  fields: report,
  recognises: (record) =>
    record.schema_version !== undefined &&
    record.totals.kind === 'object' &&
    record.runs !== 'absent',
  longLists: {
    keys: ['runs', 'groups'],
    recognises: (item) => isObject(item.model_usage) && ('findings' in item || 'by_state' in item),
  },
  scanner,
  judgeDamage: ignoreStrayText,
  // Validation needs zod, which no other input should wait for.
  link: async (files) => (await import('./link.js')).linkReports(files),
};
