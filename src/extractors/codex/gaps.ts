import { defineGaps } from '../../accounting/gaps.js';

const METER = 'Record the next run with `fabric-usage meter`, which sees each attempt.';
const WHOLE_COPY = 'Audit the rollout as Codex wrote it, whole.';
const ADD_ROLLOUTS = "Add the thread's rollouts from $CODEX_HOME/sessions.";
const meterOrAssume = (code: string): string =>
  `Record with \`fabric-usage meter\`, or vouch for it: --assume ${code}`;

export const codexGaps = defineGaps({
  codex_turn_unfinished: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'A turn never ends: Codex was killed, or is still running.',
    remedy: 'Audit again when it has ended. If it was killed, run it again.',
  },
  codex_turn_aborted: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'A turn was interrupted while a request may have been in flight.',
    remedy: 'Let each turn, and each subagent, finish before Codex exits.',
  },
  codex_attempt_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A response was cut off, abandoned, or ended without usage.',
    remedy: METER,
  },
  codex_compaction_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'The context was compacted, and the usage of that request was not logged.',
    remedy: 'Use Codex 0.153 or later, which logs it.',
  },
  codex_lines_missing: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A rollout skips an ordinal, or its running total jumps: lines are missing.',
    remedy: WHOLE_COPY,
  },
  codex_usage_unreadable: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A usage record has a shape that fabric-usage does not know.',
    remedy: 'Update fabric-usage, or report the record if this is the newest version.',
  },
  codex_rollout_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'This Codex is so old that its rollouts hold no usage.',
    remedy: 'Use a current Codex.',
  },
  codex_failed_stream: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A turn failed, and the stream states no usage for a failed turn.',
    remedy: ADD_ROLLOUTS,
  },
  codex_header_missing: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary:
      'A trace has lost its first line, or names no Codex version: it was cut or made by hand.',
    remedy: WHOLE_COPY,
  },
  codex_no_own_turn: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A rollout has no turn of its own, so it may have been copied too early.',
    remedy: 'Copy the rollout again, or leave an unused thread out with --exclude.',
  },
  codex_rollout_missing: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A subagent, reviewer, parent or earlier part of the thread has no rollout here.',
    remedy: 'Add its file from $CODEX_HOME/sessions, or audit that whole folder.',
  },
  codex_rollout_stale: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'Another file shows work that this rollout does not have.',
    remedy: 'Copy all the files of the run again, after it has ended.',
  },
  codex_stream_usage_zero: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A stream has model output but zero usage, as `codex exec review` writes it.',
    remedy: ADD_ROLLOUTS,
  },
  codex_stream_only: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A stream leaves out subagents and compaction, and includes earlier invocations.',
    remedy: 'Add the rollouts from $CODEX_HOME/sessions, or --assume codex_stream_only',
  },
  codex_prewarm: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: "With OpenAI's provider, Codex sends a prewarm request whose usage it never logs.",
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

export type CodexCode = keyof typeof codexGaps.definitions;
