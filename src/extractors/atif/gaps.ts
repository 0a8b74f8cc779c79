import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { countGaps } from '../../accounting/count-gaps.js';

export const atifGaps = defineGaps({
  atif_scope: blindSpot({
    hides: 'anything',
    title: 'A trajectory may lack calls',
    summary: 'A trajectory never says that its run ended or that every call is in it.',
    remedy: "Add the agent's own logs, or pass --assume atif_scope.",
  }),
  file_absent: losses.reword('related_file_missing', {
    detail: 'A trajectory refers to a subagent or continuation that is in none of the files.',
    remedy: 'Add the trajectory that it names.',
  }),
  step_without_usage: losses.reword('reply_without_usage', {
    detail: 'A step called a model and has no usage, or no step has any.',
    remedy: "Add the agent's own logs, or record with `fabric-usage meter`.",
  }),
  request_unanswered: losses.reword('attempt_lost', {
    detail: 'Relay logged a request with no reply: the call failed or was still open.',
    remedy: "Add Relay's event log for this run.",
  }),
  totals_disagree: countGaps.reword('inconsistent_usage', {
    detail: "A trajectory's final_metrics and its steps contradict each other.",
    remedy: "Add the agent's own logs, or record with `fabric-usage meter`.",
  }),
  version_unsupported: losses.reword('format_unsupported', {
    detail: 'A trajectory is in a version of ATIF other than 1.x.',
    remedy: "Export it as ATIF 1.x, or audit the agent's own logs.",
  }),
});
