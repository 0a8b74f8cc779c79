import { defineGaps } from '../../accounting/gaps.js';
import { fileGaps } from '../file-gaps.js';
import { losses } from '../../accounting/losses.js';

export const savedReportGaps = defineGaps({
  too_new: losses.reword('format_unsupported', {
    detail: 'A saved report has a later schema version than this release reads.',
    remedy: 'Upgrade fabric-usage, or audit the raw traces.',
  }),
  invalid: fileGaps.reword('corrupt_file', {
    detail: 'A saved report does not fit its schema, or its figures do not add up.',
    remedy: 'Use the report as `audit --json` wrote it, or audit the raw traces.',
    reason: 'scope_unverified',
  }),
});
