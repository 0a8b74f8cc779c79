import { blindSpot, defineGaps, type GapName } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

const WHOLE_COPY = 'Audit the rollout as Codex wrote it, if you still have it.';
const ADD_ROLLOUTS = "Add the thread's rollouts from ~/.codex/sessions (or $CODEX_HOME/sessions).";
const tolerateOrAssume = (code: string): string =>
  `No file has it. Allow for it with --tolerate, or leave it out with --assume ${code}.`;

export const codexGaps = defineGaps({
  turn_unfinished: losses.reword('run_unfinished', {
    detail: 'A turn never ends: Codex was killed, or is still running.',
    remedy: 'If it is still running, audit again later. Otherwise allow for it with --tolerate.',
  }),
  turn_aborted: losses.reword('call_unfinished', {
    detail: 'A turn was interrupted while a request may have been in flight.',
    remedy: "Only the provider's bill has that request. Allow for it with --tolerate.",
  }),
  attempt_without_usage: losses.reword('attempt_lost', {
    detail: 'A response was cut off, abandoned, or ended without usage.',
  }),
  turn_failed: losses.reword('attempt_lost', {
    detail: 'A turn failed, and its last request has no usage.',
  }),
  first_count_unclear: losses.reword('attempt_lost', {
    detail: "A resumed thread's first count may be a request, or only repeat an earlier one.",
    remedy: ADD_ROLLOUTS,
  }),
  compaction_without_usage: losses.reword('side_call_lost', {
    detail: 'The context was compacted, and the usage of that request was not logged.',
    remedy: 'Allow for it with --tolerate. Codex logs it from 0.153 on.',
  }),
  lines_missing: losses.reword('records_missing', {
    detail: 'An ordinal is skipped, or the running total jumps: lines are missing.',
    remedy: WHOLE_COPY,
    reason: 'missing_usage',
  }),
  header_missing: losses.reword('records_missing', {
    detail:
      'A trace has lost its first line, or names no Codex version: it was cut or made by hand.',
    remedy: WHOLE_COPY,
  }),
  no_own_turn: losses.reword('records_missing', {
    detail: 'A log has no turn of its own, so it may have been copied too early.',
    remedy: 'Copy the file again, or leave an unused thread out with --exclude.',
  }),
  usage_unreadable: losses.reword('format_unsupported', {
    detail: 'A usage record has a shape that fabric-usage does not know.',
    reason: 'missing_usage',
  }),
  rollout_without_usage: losses.reword('run_without_usage', {
    detail: 'This Codex is so old that its rollouts hold no usage.',
    remedy: "Only the provider's bill has it. Leave the run out with --exclude or --since.",
  }),
  failed_stream: losses.reword('run_without_usage', {
    detail: 'A turn failed, and the stream states no usage for a failed turn.',
    remedy: ADD_ROLLOUTS,
  }),
  failed_at_once: losses.reword('run_without_usage', {
    detail: 'The turn failed before any reply came.',
    remedy: 'Leave the run out with --exclude, or its task with `compare --complete-pairs`.',
  }),
  stream_usage_zero: losses.reword('run_without_usage', {
    detail: 'A stream has model output but zero usage, as `codex exec review` writes it.',
    remedy: ADD_ROLLOUTS,
    reason: 'scope_unverified',
  }),
  rollout_missing: losses.reword('related_file_missing', {
    detail: 'A subagent, reviewer, parent or earlier part of the thread has no rollout here.',
    remedy: "Add its file, or audit all of Codex's sessions/ and archived_sessions/.",
  }),
  rollout_stale: losses.reword('file_out_of_date', {
    detail: 'Another file shows work that this rollout does not have.',
    remedy: 'Copy all the files of the run again, after it has ended.',
  }),
  count_repeated: losses.reword('calls_may_overlap', {
    detail: 'A stream states the very same request twice, so a stretch of it may be there twice.',
    remedy: 'Audit the stream as Codex wrote it.',
  }),
  stream_of_a_rollout: losses.reword('calls_may_overlap', {
    detail: 'A stream names no thread, and matches only some of the calls in a rollout.',
  }),
  codex_stream_only: blindSpot({
    hides: 'occasional_calls',
    doubts: 'everything',
    title: 'A stream omits subagents',
    summary: "Codex's printed events leave out side calls, and can include earlier invocations.",
    remedy: 'Add the rollouts from ~/.codex/sessions, or pass --assume codex_stream_only.',
  }),
  codex_prewarm: blindSpot({
    hides: 'warm_up',
    title: 'The warm-up request is not logged',
    summary: 'Codex does not log the request that warms up its WebSocket.',
    remedy: tolerateOrAssume('codex_prewarm'),
  }),
  codex_title: blindSpot({
    hides: 'small_call',
    title: 'The title request is not logged',
    summary: "Codex does not log the request that makes a thread's title.",
    remedy: tolerateOrAssume('codex_title'),
  }),
  codex_remote_compaction: blindSpot({
    hides: 'compaction',
    title: 'A lost compaction leaves no line',
    summary: 'A lost attempt at server-side compaction would leave no line in the rollout.',
    remedy:
      'Add the `exec --json` output of each turn if you kept it, or pass --assume codex_remote_compaction.',
  }),
  codex_fork_source_absent: blindSpot({
    hides: 'request',
    doubts: 'everything',
    title: "A fork's source is absent",
    summary: "Before 0.153, a fork's first count may only repeat the last one of its source.",
    remedy: "Add the source thread's whole rollout, or pass --assume codex_fork_source_absent.",
  }),
  codex_auto_review: blindSpot({
    hides: 'occasional_calls',
    title: "The reviewer's log may be absent",
    summary: "Before 0.177, nothing shows whether the automatic reviewer's log is absent.",
    remedy: "Audit all of Codex's sessions/, then use --tolerate or --assume codex_auto_review.",
  }),
  codex_old_version: blindSpot({
    hides: 'occasional_calls',
    title: 'A cut reply leaves no line',
    summary: 'Before 0.45, a response that was cut off leaves no line.',
    remedy: tolerateOrAssume('codex_old_version'),
  }),
});

export type CodexCode = GapName<typeof codexGaps>;

/** Whether an error says that a response broke off, as against being refused. */
export function isDisconnect(error: string | undefined): boolean {
  return error !== undefined && /stream disconnected/i.test(error);
}

const FAILURES: [sign: RegExp, reason: string][] = [
  [/quota|usage.?limit/i, 'a quota or usage limit was reached'],
  [/rate.?limit|\b429\b/i, 'it was rate-limited'],
  [/context.?window/i, 'the context window was full'],
  [/unauthorized|\b40[13]\b/i, 'the credentials were refused'],
  [/stream.?disconnected/i, 'the connection broke'],
];

/** Why a turn failed, in our own words: a provider's error message can quote the prompt. */
export function failureOf(error: string): string {
  return FAILURES.find(([sign]) => sign.test(error))?.[1] ?? 'Codex reported an error';
}
