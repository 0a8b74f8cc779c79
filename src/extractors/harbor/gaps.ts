import { defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const harborGaps = defineGaps({
  no_trace: losses.reword('related_file_missing', {
    detail: "A Harbor trial has no log or trajectory, so at most Harbor's own figures are seen.",
    remedy: "Add the trial's agent/ folder.",
  }),
  no_counts: losses.reword('run_without_usage', {
    detail: 'A Harbor trial left no token counts anywhere.',
    remedy: 'Run the trial again, or leave its folder out with --exclude.',
  }),
  trial_stopped: losses.reword('run_unfinished', {
    detail: "A Harbor trial's agent timed out or was cancelled, or the trial has no result yet.",
    remedy: 'Audit again when the job has ended, or run the trial with a longer timeout.',
  }),
  retries: losses.reword('records_missing', {
    detail: 'Harbor ran some trials again, and deleted the logs of their earlier attempts.',
    remedy: "To count only the last attempts, leave the job's own result.json out with --exclude.",
  }),
});
