import { defineGaps } from '../../accounting/gaps.js';

export const harborGaps = defineGaps({
  harbor_no_trace: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: "A Harbor trial has no log or trajectory, so at most Harbor's own figures are seen.",
    remedy: "Add the trial's agent/ folder.",
  },
  harbor_no_counts: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A Harbor trial left no token counts anywhere.',
    remedy: 'Run the trial again, or leave its folder out with --exclude.',
  },
  harbor_trial_stopped: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: "A Harbor trial's agent timed out or was cancelled, or the trial has no result yet.",
    remedy: 'Audit again when the job has ended, or run the trial with a longer timeout.',
  },
  harbor_logs_shared: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: "A Harbor trial holds another trial's logs, as a regrade does. They count there.",
    remedy: 'Audit one of the two trials, and leave the other out with --exclude.',
  },
  harbor_retries: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'Harbor ran some trials again, and deleted the logs of their earlier attempts.',
    remedy: "To count only the last attempts, leave the job's own result.json out with --exclude.",
  },
});
