import { defineGaps, type GapName } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

const METER = 'Record the next run with `fabric-usage meter`, which sees each attempt.';
const WHOLE_COPY = 'Audit the rollout as Codex wrote it, whole.';
const ADD_ROLLOUTS = "Add the thread's rollouts from $CODEX_HOME/sessions.";
const meterOrAssume = (code: string): string =>
  `Record with \`fabric-usage meter\`, or vouch for it: --assume ${code}`;

export const codexGaps = defineGaps({
  turn_unfinished: losses.reword('run_unfinished', {
    detail: 'A turn never ends: Codex was killed, or is still running.',
    remedy: 'Audit again when it has ended. If it was killed, run it again.',
  }),
  turn_aborted: losses.reword('call_unfinished', {
    detail: 'A turn was interrupted while a request may have been in flight.',
    remedy: 'Let each turn, and each subagent, finish before Codex exits.',
  }),
  attempt_without_usage: losses.reword('attempt_lost', {
    detail: 'A response was cut off, abandoned, or ended without usage.',
    remedy: METER,
  }),
  compaction_without_usage: losses.reword('side_call_lost', {
    detail: 'The context was compacted, and the usage of that request was not logged.',
    remedy: 'Use Codex 0.153 or later, which logs it.',
  }),
  lines_missing: losses.reword('records_missing', {
    detail: 'A rollout skips an ordinal, or its running total jumps: lines are missing.',
    remedy: WHOLE_COPY,
    reason: 'missing_usage',
  }),
  usage_unreadable: losses.reword('format_unsupported', {
    detail: 'A usage record has a shape that fabric-usage does not know.',
    remedy: 'Update fabric-usage, or report the record if this is the newest version.',
    reason: 'missing_usage',
  }),
  rollout_without_usage: losses.reword('run_without_usage', {
    detail: 'This Codex is so old that its rollouts hold no usage.',
    remedy: 'Use a current Codex.',
  }),
  failed_stream: losses.reword('run_without_usage', {
    detail: 'A turn failed, and the stream states no usage for a failed turn.',
    remedy: ADD_ROLLOUTS,
  }),
  turn_failed: losses.reword('attempt_lost', {
    detail: 'A turn failed, and its last request has no usage.',
  }),
  failed_at_once: losses.reword('run_without_usage', {
    detail: 'The turn failed before any reply came.',
    remedy: 'Run it again, or leave the run out with --exclude.',
  }),
  header_missing: losses.reword('records_missing', {
    detail:
      'A trace has lost its first line, or names no Codex version: it was cut or made by hand.',
    remedy: WHOLE_COPY,
  }),
  no_own_turn: losses.reword('records_missing', {
    detail: 'A rollout has no turn of its own, so it may have been copied too early.',
    remedy: 'Copy the rollout again, or leave an unused thread out with --exclude.',
  }),
  rollout_missing: losses.reword('related_file_missing', {
    detail: 'A subagent, reviewer, parent or earlier part of the thread has no rollout here.',
    remedy: 'Add its file from $CODEX_HOME/sessions, or audit that whole folder.',
  }),
  rollout_stale: losses.reword('file_out_of_date', {
    detail: 'Another file shows work that this rollout does not have.',
    remedy: 'Copy all the files of the run again, after it has ended.',
  }),
  stream_usage_zero: losses.reword('run_without_usage', {
    detail: 'A stream has model output but zero usage, as `codex exec review` writes it.',
    remedy: ADD_ROLLOUTS,
    reason: 'scope_unverified',
  }),
  codex_stream_only: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A stream leaves out subagents and compaction, and includes earlier invocations.',
    remedy: 'Add the rollouts from $CODEX_HOME/sessions, or --assume codex_stream_only',
  },
  codex_prewarm: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'Over a WebSocket, Codex sends a prewarm request whose usage it never logs.',
    remedy: meterOrAssume('codex_prewarm'),
  },
  codex_title: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'Outside `codex exec`, Codex makes a title with a request that it never logs.',
    remedy: meterOrAssume('codex_title'),
  },
  codex_remote_compaction: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A lost attempt at server-side compaction would leave no line in the rollout.',
    remedy: 'Add the `exec --json` output of each turn, or --assume codex_remote_compaction',
  },
  codex_fork_source_absent: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: "Before 0.153, a fork's first count may only repeat the last one of its source.",
    remedy: "Add the source thread's whole rollout, or --assume codex_fork_source_absent",
  },
  codex_auto_review: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: "Before 0.177, a rollout does not show whether the automatic reviewer's is absent.",
    remedy: meterOrAssume('codex_auto_review'),
  },
  codex_old_version: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'Before 0.45, a response that was cut off leaves no line.',
    remedy: meterOrAssume('codex_old_version'),
  },
});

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

export type CodexCode = GapName<typeof codexGaps>;
