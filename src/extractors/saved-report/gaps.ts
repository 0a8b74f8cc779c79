import { defineGaps } from '../../accounting/gaps.js';

export const savedReportGaps = defineGaps({
  saved_report_too_new: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A saved report has a later schema version than this release reads.',
    remedy: 'Upgrade fabric-usage, or audit the raw traces.',
  },
  saved_report_invalid: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A saved report does not fit its schema, or its figures do not add up.',
    remedy: 'Use the report as `audit --json` wrote it, or audit the raw traces.',
  },
  saved_report_conflict: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'Two saved reports disagree on a run, and neither is a later state of the other.',
    remedy: "Add the run's raw traces, or leave the wrong report out with --exclude.",
  },
});
