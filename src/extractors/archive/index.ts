/**
 * Reads what `fabric-usage archive` keeps. schemas/archive.schema.json describes it. Each file has
 * one run, and then a row for each of its calls:
 *
 *     {"schema":"fabric-usage.archive","version":1,"record":"run","run":"s1","rows":1,…}
 *     {"record":"call","run":"s1","model":"gpt-5","input":900,"output":50,"file":0,"line":7}
 */
import type { Extractor } from '../extractor.js';
import { archiveGaps } from './gaps.js';
import { isCallRow, row, SCHEMA, type Row } from './records.js';
import { scanner, type StoredRun } from './scan.js';

export const archive: Extractor<StoredRun[], Row> = {
  name: 'archive',
  gaps: archiveGaps,
  fields: row,
  recognises: (record) => isCallRow(record) || record.schema === SCHEMA,
  scanner,
  // A file that is still being written, or that a kill left behind.
  payloadFiles: /(?:^|\/)\.fabric-usage-\w+\.tmp$/,
  // Validation needs zod, which no other input should wait for.
  link: async (files) => (await import('./link.js')).linkArchive(files),
};
