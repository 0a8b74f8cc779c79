import { defineGaps } from './gaps.js';
import { OUTPUT_SIDE } from './measures.js';

/**
 * The losses that any format can show. A format says how it shows one with `losses.reword`, so that
 * "the run was killed" has one code whichever harness it happened to.
 */
export const losses = defineGaps({
  run_unfinished: {
    reason: 'unfinished_work',
    kind: 'loss',
    hides: 'request',
    summary: 'A run was killed, or is still running.',
    remedy: 'Audit again when it has ended. If it was killed, only the bill has its last request.',
  },
  call_unfinished: {
    reason: 'unfinished_work',
    kind: 'loss',
    hides: 'request',
    summary: 'A request or a subagent was still at work when its run stopped.',
    remedy: 'Have the run wait for its work, or record with `fabric-usage meter --drain 30`.',
  },
  attempt_lost: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'request',
    summary: 'A reply broke off or failed, and may have been billed.',
    remedy: "Only the provider's bill shows what it cost. Allow for it with --tolerate.",
  },
  output_not_final: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'output',
    measures: OUTPUT_SIDE,
    summary: 'Output counts were never finalised.',
    remedy: 'Allow for them with --tolerate, or record new runs with `fabric-usage meter`.',
  },
  reply_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'request',
    summary: 'A reply states no usage.',
    remedy: 'Have the provider or gateway return usage.',
  },
  side_call_lost: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'compaction',
    summary: 'A side call, such as a compaction, was not counted.',
    remedy: 'Allow for it with --tolerate, or record new runs with `fabric-usage meter`.',
  },
  run_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    hides: 'anything',
    summary: 'A run, or a part of one, left no token counts.',
    remedy: "Add the harness's own log, or leave the run out with --exclude.",
  },
  records_missing: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'Some records of a trace are gone.',
    remedy: 'Audit the file as the harness wrote it.',
  },
  related_file_missing: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: "A file of the run, such as a subagent's log, is absent.",
    remedy: 'Add the file, if it still exists.',
  },
  file_out_of_date: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'Another file shows work that this one lacks.',
    remedy: 'Audit the latest copy of each file.',
  },
  calls_unrecorded: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'Some calls went around what recorded the run.',
    remedy: 'Send every model call through the recorder.',
  },
  calls_may_overlap: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'nothing',
    doubts: 'everything',
    summary: 'Some calls may be counted twice.',
    remedy: 'Audit one of the two sources, and leave the other out with --exclude.',
  },
  counts_unreliable: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    doubts: 'everything',
    summary: 'The harness is known to miscount these calls.',
    remedy: 'Record new runs with `fabric-usage meter`.',
  },
  format_unsupported: {
    reason: 'scope_unverified',
    kind: 'loss',
    hides: 'anything',
    summary: 'Usage is stated in a form that this release cannot read.',
    remedy: 'Upgrade fabric-usage, and report the form if that does not help.',
  },
});
