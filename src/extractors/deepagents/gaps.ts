import { blindSpot, defineGaps, type GapName } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { countGaps } from '../../accounting/count-gaps.js';

const RECORD_EVENTS = 'save every v2 event of the run, or record with `fabric-usage meter`';

export const gaps = defineGaps({
  run_open: losses.reword('run_unfinished', {
    detail: 'A run never ended: it failed, was killed or is still going.',
    remedy: 'Audit again when it has ended. For a failed run, record with `fabric-usage meter`.',
  }),
  call_open: losses.reword('call_unfinished', {
    detail: 'A model call began, and the file stops before its end.',
    remedy: 'Audit again when the run has ended, or audit a whole copy.',
  }),
  call_broken: losses.reword('attempt_lost', {
    detail: 'A model call failed or broke off, and may have been billed.',
    remedy: 'Record with `fabric-usage meter`, which sees how each request ended.',
  }),
  usage_absent: losses.reword('reply_without_usage', {
    detail: 'A model call has no usage, or a zero that LangChain may have filled in.',
    remedy: 'Set `stream_usage=True` on the model. Export LangSmith traces with --full.',
  }),
  no_calls: losses.reword('run_without_usage', {
    detail: 'No model call is on record, and nothing shows that none was made.',
    remedy: `Next time, ${RECORD_EVENTS}.`,
  }),
  unreadable_checkpoint: losses.reword('format_unsupported', {
    detail: 'A checkpoint is encrypted, pickled or damaged, and may hold usage.',
    remedy: "Save the thread's state as JSON, and audit that.",
    reason: 'missing_usage',
  }),
  root_missing: losses.reword('records_missing', {
    detail: 'Work lies outside any root run: the events or rows were filtered or cut.',
    remedy: 'Save all events from the first, or list the whole trace by its `trace_id`.',
  }),
  start_missing: losses.reword('records_missing', {
    detail: 'A step ends that never began, so part of the file is gone.',
    remedy: 'Audit a whole copy of the file.',
  }),
  rows_missing: losses.reword('records_missing', {
    detail: 'A LangSmith trace lacks some of its rows, or its total is not their sum.',
    remedy: "List the whole trace with the SDK's `list_runs`: an export stops at 1000 runs.",
  }),
  model_run_missing: losses.reword('records_missing', {
    detail: "The agent's model step finished with no model call on record.",
    remedy: 'Save the events or rows without filtering them.',
  }),
  subagent_missing: losses.reword('calls_unrecorded', {
    detail: 'A `task` was given to a subagent whose model calls are not on record.',
    remedy: 'Stream with `subgraphs=True`, or save v2 events. Audit a remote graph at its server.',
  }),
  remote_subagent: losses.reword('calls_unrecorded', {
    detail: 'Work was sent to an async subagent on another server, which reports no usage back.',
    remedy: "Audit that server's traces as well, and add the two observed figures.",
  }),
  summary_missing: losses.reword('side_call_lost', {
    detail: 'The history was summarized by a model call that is not on record.',
    remedy: `Next time, ${RECORD_EVENTS}.`,
    reason: 'scope_unverified',
  }),
  chunks_summed: losses.reword('counts_unreliable', {
    detail: 'Several chunks of one reply carry usage, and may be running totals that were added.',
    remedy: 'Have the server send usage once, or record with `fabric-usage meter`.',
  }),
  anthropic_overcount: losses.reword('counts_unreliable', {
    detail: 'Before 1.6.2, @langchain/anthropic overcounts, and this call cannot be corrected.',
    remedy: 'Upgrade @langchain/anthropic and @langchain/core.',
  }),
  total_mismatch: countGaps.reword('inconsistent_usage', {
    detail: "A message's counts do not add up to the total that it states.",
    remedy: "Upgrade the model's LangChain integration, or record with `fabric-usage meter`.",
    reason: 'missing_usage',
    hides: 'request',
    doubts: 'nothing',
  }),
  failed_unexplained: losses.reword('records_missing', {
    detail: "A LangSmith trace's root has an error, and no row shows the step that failed.",
    remedy: "List the whole trace with the SDK's `list_runs`.",
  }),
  copies_differ: countGaps.reword('inconsistent_usage', {
    detail: 'Two records of one model call state different counts.',
    remedy: 'Leave out the copy that was edited, or check whether the server repeats its ids.',
  }),
  deepagents_messages_only: blindSpot({
    hides: 'anything',
    title: 'Messages omit side calls',
    summary: 'Graph state, streams, checkpoints and v3 events leave out side calls and retries.',
    remedy: `Pass --assume deepagents_messages_only, or ${RECORD_EVENTS}.`,
  }),
  deepagents_not_streamed: blindSpot({
    hides: 'occasional_calls',
    title: 'A retry would leave no sign',
    summary: 'A call shows no sign of streaming, so a lost reply could have been retried unseen.',
    remedy: 'Pass --assume deepagents_not_streamed, or record with `fabric-usage meter`.',
  }),
  deepagents_chunks_unseen: blindSpot({
    hides: 'nothing',
    doubts: 'everything',
    title: 'Chunks may repeat their usage',
    summary: 'Python added up chunks that are not on record, from a server that may repeat usage.',
    remedy: `Pass --assume deepagents_chunks_unseen, or ${RECORD_EVENTS}.`,
  }),
});

export type GapCode = GapName<typeof gaps>;
