import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

const ADD_LOG = "Add the session's events.jsonl from ~/.copilot/session-state.";

export const copilotGaps = defineGaps({
  killed: losses.reword('run_unfinished', {
    detail: 'A turn or a stream never ends: Copilot CLI was killed, or is still running.',
  }),
  no_totals: losses.reword('run_unfinished', {
    detail: 'A process has replies, but never wrote their totals: it was killed or left with /new.',
  }),
  no_reply: losses.reword('call_unfinished', {
    detail: 'A turn was aborted or failed before its reply.',
  }),
  subagent_open: losses.reword('call_unfinished', {
    detail: 'A subagent neither completed nor failed.',
  }),
  attempt_failed: losses.reword('attempt_lost', {
    detail: 'An attempt broke off, or met a server error.',
  }),
  no_usage: losses.reword('reply_without_usage', { detail: 'A call has no token counts.' }),
  side_call: losses.reword('side_call_lost', {
    detail: 'A compaction or a side question began, and left no counts.',
  }),
  rewound: losses.reword('records_missing', {
    detail: '/rewind deleted turns from the log.',
    remedy: 'Add ~/.copilot/session-store.db, which keeps their calls.',
    reason: 'missing_usage',
  }),
  stream_alone: losses.reword('run_without_usage', {
    detail: 'The output of `--output-format json` has no token counts.',
    remedy: ADD_LOG,
  }),
  records_short: losses.reword('records_missing', {
    detail: 'A log has fewer usage records than it says were written.',
    hides: 'request',
  }),
  header_missing: losses.reword('records_missing', {
    detail: 'A log has lost its first line, or names no version: it was cut, or made by hand.',
    doubts: 'everything',
  }),
  log_stale: losses.reword('file_out_of_date', {
    detail: 'Another file of the session shows calls that its log lacks.',
  }),
  usage_file_unlinked: losses.reword('calls_may_overlap', {
    detail: 'A usage file names no session, and may repeat the spans beside it.',
    remedy: ADD_LOG,
  }),
  copilot_attempts_unlogged: blindSpot({
    hides: 'occasional_calls',
    title: 'Logs omit retries and naming',
    summary:
      'Copilot CLI does not log an attempt that broke off, or the call that names a session.',
    remedy:
      'Add the `--output-format json` output of a headless run, or use --tolerate or --assume copilot_attempts_unlogged.',
  }),
  copilot_side_calls_unlogged: blindSpot({
    hides: 'occasional_calls',
    title: 'Only the log has side calls',
    summary: "Copilot CLI's database, spans and usage file each leave out some side calls.",
    remedy: `${ADD_LOG} Or use --tolerate or --assume copilot_side_calls_unlogged.`,
  }),
});
