import { defineGaps } from '../../accounting/gaps.js';

export const atifGaps = defineGaps({
  atif_scope: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A trajectory never says that its run ended or that every call is in it.',
    remedy: "Add the agent's own logs, or pass --assume atif_scope.",
  },
  atif_file_absent: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A trajectory refers to a subagent or continuation that is in none of the files.',
    remedy: 'Add the trajectory that it names.',
  },
  atif_step_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A step called a model and has no usage, or no step has any.',
    remedy: "Add the agent's own logs, or record with `fabric-usage meter`.",
  },
  atif_request_unanswered: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'Relay logged a request with no reply: the call failed or was still open.',
    remedy: "Add Relay's event log for this run.",
  },
  atif_totals_disagree: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: "A trajectory's final_metrics and its steps contradict each other.",
    remedy: "Add the agent's own logs, or record with `fabric-usage meter`.",
  },
  atif_version_unsupported: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A trajectory is in a version of ATIF other than 1.x.',
    remedy: "Export it as ATIF 1.x, or audit the agent's own logs.",
  },
});
