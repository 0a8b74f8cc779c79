import { countGaps } from '../../accounting/count-gaps.js';
import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const openCodeGaps = defineGaps({
  opencode_unlogged_calls: blindSpot({
    hides: 'occasional_calls',
    title: 'OpenCode omits some side calls',
    summary: 'OpenCode may not have saved a title call, a side question or an undone reply.',
    remedy: 'Record with `fabric-usage meter`, or pass --assume opencode_unlogged_calls.',
  }),
  opencode_stream_only: blindSpot({
    hides: 'compaction',
    title: "Only OpenCode's output is here",
    summary: 'The output of `opencode run` has no title call, and in 2.x no compaction.',
    remedy: "Add opencode.db or the session's export, or pass --assume opencode_stream_only.",
  }),
  opencode_old_counts: blindSpot({
    hides: 'anything',
    title: "Old OpenCode's counts overlap",
    summary: 'Counts from before OpenCode 1.3.16 overlap, and were read by their version or date.',
    remedy: 'If no later release resumed the session, pass --assume opencode_old_counts.',
  }),
  unfinished: losses.reword('run_unfinished', {
    detail: 'A session or stream stops before its reply ends: it was killed, or is still running.',
    remedy: 'Audit again when the run has ended, with opencode.db-wal beside any opencode.db.',
  }),
  aborted: losses.reword('call_unfinished', {
    detail: 'A reply was aborted before its usage was saved.',
  }),
  reply_cut: losses.reword('attempt_lost', {
    detail: 'A request started, and ended with no usage.',
  }),
  no_usage: losses.reword('reply_without_usage', {
    detail: 'All counts are 0, which is how OpenCode writes that the provider sent none.',
  }),
  compaction_failed: losses.reword('side_call_lost', {
    detail: 'A compaction failed, and has no usage.',
  }),
  unknown_message: losses.reword('format_unsupported', {
    detail: 'A message of an unknown kind has token counts.',
  }),
  total_mismatch: countGaps.reword('inconsistent_usage', {
    detail: "A step's counts do not add up to its total.",
    reason: 'missing_usage',
  }),
  counters_mismatch: countGaps.reword('inconsistent_usage', {
    detail: "A session's counters cannot be squared with its messages.",
    remedy: 'Audit opencode.db as OpenCode left it.',
    reason: 'missing_usage',
    doubts: 'nothing',
  }),
  session_behind: losses.reword('file_out_of_date', {
    detail: "OpenCode's output has a step that is newer than all of the saved session.",
    reason: 'missing_usage',
  }),
  relative_absent: losses.reword('related_file_missing', {
    detail: "A subagent's session, or its parent, is in none of the files.",
    remedy: 'Add opencode.db, or an export of that session.',
  }),
  record_absent: losses.reword('related_file_missing', {
    detail: "A session's own record, one of its messages or a message's parts are absent.",
    remedy: "Audit all of OpenCode's storage folder.",
  }),
  database_without_tables: losses.reword('related_file_missing', {
    detail: 'An opencode.db has no tables: they were still in its -wal file when it was copied.',
    remedy: 'Put opencode.db-wal beside it.',
  }),
});
