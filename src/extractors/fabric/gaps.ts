import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { countGaps } from '../../accounting/count-gaps.js';

export const fabricGaps = defineGaps({
  unfinished_work: losses.reword('call_unfinished', {
    detail: 'Fabric noted a model call that was still open when the invocation returned.',
    remedy: 'Have the agent wait for its background work, then run again.',
  }),
  missing_usage: losses.reword('attempt_lost', {
    detail: 'Fabric noted a model call that failed, was retried or left a count out.',
    remedy: 'Run again, or record with `fabric-usage meter`, which sees every attempt.',
  }),
  scope_unverified: losses.reword('calls_unrecorded', {
    detail: "Fabric's adapter could not watch all of the run's model calls.",
    remedy: 'Record with `fabric-usage meter`.',
  }),
  model_usage_invalid: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    doubts: 'everything',
    summary: "A Fabric result's usage accounting is malformed or contradicts itself.",
    remedy: "Report the finding's detail to the adapter's maker; record with `fabric-usage meter`.",
  },
  results_disagree: countGaps.reword('inconsistent_usage', {
    detail: 'Two results of one Fabric invocation state different usage.',
    remedy: 'Leave the changed copy out with --exclude.',
  }),
  fabric_legacy_usage: blindSpot({
    hides: 'anything',
    title: 'Counts can omit side calls',
    summary: "A Fabric result has the harness's own counts, which can leave out side calls.",
    remedy:
      "Add the run's artifacts folder, accept the counts with --assume fabric_legacy_usage, or record with `fabric-usage meter`.",
  }),
  legacy_shortfall: losses.reword('calls_unrecorded', {
    detail: "Claude Code's own counter holds more output than the Fabric results of its session.",
    remedy: "Add the session's other results and its log, or record with `fabric-usage meter`.",
  }),
  usage_only_in_output: losses.reword('run_without_usage', {
    detail: "A Fabric result has counts only in the harness's output, where they are no total.",
    remedy: "Add the run's artifacts folder, or record with `fabric-usage meter`.",
    reason: 'scope_unverified',
  }),
  no_usage: losses.reword('run_without_usage', {
    detail: 'A Fabric run ended without stating any usage.',
    remedy: "Add the run's artifacts folder, or record with `fabric-usage meter`.",
  }),
  run_unfinished: losses.reword('run_unfinished', {
    detail: 'A Fabric journal stops before its invocation ended.',
    remedy: "Add the run's result, or audit again when the run has ended.",
  }),
  journal_broken: losses.reword('records_missing', {
    detail: 'A Fabric journal skips a line, changes its ids or goes on after its summary.',
    remedy: "Add the run's result, or audit an intact copy of the journal.",
  }),
});
