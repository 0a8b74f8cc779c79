import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const atofGaps = defineGaps({
  scope_open: losses.reword('run_unfinished', {
    detail: 'A Relay scope never ended: the run was killed, or left a call in flight.',
    remedy: 'Audit again when the run has ended, and flush Relay before the process exits.',
  }),
  end_without_start: losses.reword('records_missing', {
    detail: 'A Relay scope has an end but no start, so events are missing.',
    remedy: 'Add the earlier part of the event log.',
  }),
  slice: losses.reword('records_missing', {
    detail:
      'Relay events have no root in the files: the log is a slice, or no agent scope was open.',
    remedy: 'Add the rest of the event log, or make every call inside an agent scope.',
  }),
  cache_hit_unmatched: losses.reword('calls_may_overlap', {
    detail: "Relay's response cache answered a call, and the events do not show which.",
    remedy: 'Give each concurrent call a scope of its own, or turn the response cache off.',
  }),
  subagent_missing: losses.reword('calls_unrecorded', {
    detail: 'A Deep Agents subagent ran, and none of its model calls went through Relay.',
    remedy: "Give each subagent Relay's middleware, or audit the run's v2 events instead.",
  }),
  unknown_category: losses.reword('format_unsupported', {
    detail: 'A Relay scope of an unknown category has usage, and may be a call.',
    remedy: 'Log model calls under the category `llm`, or upgrade fabric-usage.',
  }),
  atof_langchain_middleware: blindSpot({
    hides: 'compaction',
    title: 'The middleware misses some calls',
    summary: "Relay's LangChain middleware misses summary calls, and any subagent that lacks it.",
    remedy: 'Record with `fabric-usage meter`, or pass --assume atof_langchain_middleware.',
  }),
  atof_hermes_hooks: blindSpot({
    hides: 'occasional_calls',
    title: 'Side calls fire no hooks',
    summary: "The events come from Hermes's hooks, which its side calls do not fire.",
    remedy: 'Record with `fabric-usage meter`, or pass --assume atof_hermes_hooks.',
  }),
});
