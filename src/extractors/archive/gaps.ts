import { defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const archiveGaps = defineGaps({
  too_new: losses.reword('format_unsupported', {
    detail: 'An archive was written by a later release.',
    remedy: 'Upgrade fabric-usage.',
  }),
  damaged: losses.reword('records_missing', {
    detail: "An archive's file lacks some rows, or does not fit its schema.",
    remedy: 'Restore the file from a backup, or delete it and archive its traces again.',
  }),
});
