import { countGaps } from '../../accounting/count-gaps.js';
import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const piGaps = defineGaps({
  pi_unlogged_summary: blindSpot({
    hides: 'occasional_calls',
    title: 'pi may have dropped a summary',
    summary: "pi's session file omits a dropped summary, and its stream omits a branch summary.",
    remedy:
      'Audit the session file with the output of `pi --mode json`, or pass --assume pi_unlogged_summary.',
  }),
  pi_extension_usage: blindSpot({
    hides: 'request',
    title: 'An extension may call a model',
    summary: 'An extension of pi, or a program built on it, may have called a model unreported.',
    remedy: 'If it calls no model of its own, pass --assume pi_extension_usage.',
  }),
  pi_old_counts: blindSpot({
    hides: 'nothing',
    doubts: 'output',
    title: 'Old pi counted reasoning twice',
    summary: 'Before 0.70, pi counted reasoning twice in the output of a Chat Completions reply.',
    remedy: 'If pi was 0.70 or later, or the model does not reason, pass --assume pi_old_counts.',
  }),
  unanswered: losses.reword('run_unfinished', {
    detail: 'A prompt or tool result has no reply: pi was killed, or is still running.',
  }),
  stream_open: losses.reword('run_unfinished', {
    detail: 'The output stops in the middle of a turn or a compaction.',
  }),
  aborted: losses.reword('call_unfinished', { detail: 'A reply was aborted.' }),
  failed: losses.reword('attempt_lost', { detail: 'A reply ended in an error.' }),
  no_usage: losses.reword('reply_without_usage', {
    detail: 'All counts are 0, which is how pi writes that the provider sent none.',
  }),
  total_mismatch: countGaps.reword('inconsistent_usage', {
    detail: 'The counts do not add up to their totalTokens.',
    reason: 'missing_usage',
  }),
  summary_uncounted: losses.reword('side_call_lost', {
    detail: 'A summary was saved without its usage, as all were before pi 0.81.',
  }),
  summary_lost: losses.reword('side_call_lost', {
    detail: 'A request for a summary broke off, or pi discarded its reply.',
  }),
  unknown_record: losses.reword('format_unsupported', {
    detail: 'An entry or a message is of an unknown kind, and may stand for a call.',
  }),
  reply_absent: losses.reword('records_missing', {
    detail: 'A turn ends with a reply whose message_end is not in the output.',
    reason: 'missing_usage',
  }),
  entry_absent: losses.reword('records_missing', {
    detail: "An entry's parent is not in the session file.",
    reason: 'missing_usage',
  }),
  header_absent: losses.reword('records_missing', {
    detail: "The header is gone, so these records may repeat another session's.",
    doubts: 'everything',
  }),
  file_behind: losses.reword('file_out_of_date', {
    detail: "pi's output has a reply or a compaction that the session file lacks.",
    reason: 'missing_usage',
  }),
});
