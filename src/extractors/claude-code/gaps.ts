import { defineGaps, type GapDefinition, type GapName } from '../../accounting/gaps.js';
import { fileGaps } from '../file-gaps.js';
import { losses } from '../../accounting/losses.js';
import { countGaps } from '../../accounting/count-gaps.js';
import { INPUT_SIDE, OUTPUT_SIDE } from '../../accounting/measures.js';

const METER = 'Record the next run with `fabric-usage meter`, which sees each attempt.';
const WHOLE_COPY = 'Audit the file as Claude Code wrote it, whole.';
const RERUN = 'Audit again when it has ended. If it was killed, run it again.';

const SIDE_CALLS: GapDefinition = {
  reason: 'scope_unverified',
  kind: 'blind_spot',
  hides: 'small_call',
  summary: 'Some calls have no line of their own, so one that broke would leave no sign.',
  remedy: 'Allow for it with --tolerate, or vouch for it: --assume claude_side_calls',
};

export const claudeGaps = defineGaps({
  request_unfinished: losses.reword('run_unfinished', {
    detail: 'A request has no answer: Claude Code was killed, or is still running.',
    remedy: RERUN,
  }),
  stream_unfinished: losses.reword('run_unfinished', {
    detail: 'A turn or a background task has no result: it was killed, or is still running.',
    remedy: RERUN,
  }),
  attempt_lost: losses.reword('attempt_lost', {
    detail: 'A response broke off or failed after it may have been billed.',
    remedy: METER,
  }),
  interrupted: losses.reword('attempt_lost', {
    detail: 'A request or a task was interrupted, and its usage was not logged.',
    remedy: 'Let each request finish. The usage of this one cannot be recovered.',
  }),
  output_not_final: losses.reword('output_not_final', {
    detail: 'A reply has only a placeholder for its output count.',
    remedy: 'Use Claude Code 2.1.325 or later, and let each reply finish.',
    measures: OUTPUT_SIDE,
  }),
  reply_without_usage: losses.reword('reply_without_usage', {
    detail:
      'The provider sent a reply with no input or output count, which Claude Code counts as zero.',
    remedy: 'Have the gateway pass usage on.',
  }),
  cache_not_reported: losses.reword('counts_unreliable', {
    detail: 'A reply from a custom endpoint has no cache counts, so its input may be too low.',
    remedy: 'Have the gateway pass cache counts on, or record with `fabric-usage meter`.',
    reason: 'missing_usage',
    measures: INPUT_SIDE,
  }),
  side_call_lost: losses.reword('side_call_lost', {
    detail: 'Compaction, a web tool, /model or a suggestion made a call that no summary counts.',
    remedy: 'Use a current Claude Code and exit it, or record with `fabric-usage meter`.',
  }),
  side_call_failed: losses.reword('side_call_lost', {
    detail: "A compaction or a web tool's call failed after it may have been billed.",
  }),
  process_killed: losses.reword('run_unfinished', {
    detail: 'Requests start over with no summary before them, as they do after a kill.',
    remedy: 'Exit Claude Code before resuming. The lost side calls cannot be recovered.',
    reason: 'scope_unverified',
  }),
  summary_short: countGaps.reword('inconsistent_usage', {
    detail: "A session's summary counts less than its own replies do.",
    remedy: METER,
  }),
  summary_unreadable: losses.reword('format_unsupported', {
    detail: 'A summary has no usage for each model, or has it in an unknown shape.',
    remedy: 'Add the session log. If this is the newest Claude Code, update fabric-usage.',
  }),
  summary_inherited: losses.reword('related_file_missing', {
    detail: "A fork's or a resumed run's summary may include earlier work that is not here.",
    remedy: "Audit the session's log, with that of any session that it forks.",
  }),
  file_missing: losses.reword('related_file_missing', {
    detail: "A subagent's log, a workflow's logs or the session's main log is absent.",
    remedy: 'Copy the <session>/ folder together with <session>.jsonl.',
  }),
  lines_missing: losses.reword('records_missing', {
    detail: 'A trace has lost its head or some of its records, or was made by hand.',
    remedy: WHOLE_COPY,
  }),
  torn_line: fileGaps.reword('torn_line', {
    detail: 'A line of a session log is cut short or corrupt, and may have held usage.',
    remedy: 'Audit an intact copy, or audit again when the session has ended.',
    reason: 'scope_unverified',
  }),
  log_stale: losses.reword('file_out_of_date', {
    detail: 'Another file shows replies that the session log does not have.',
    remedy: 'Copy the log again, after the session has ended.',
  }),
  claude_no_request_records: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'Before 2.1.300, a log shows neither broken attempts nor side calls such as titles.',
    remedy: 'Update Claude Code, or vouch for it: --assume claude_no_request_records',
  },
  claude_session_open: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A session has not exited, so side calls such as /btw are not yet counted.',
    remedy: 'Exit it and audit again, or vouch for it: --assume claude_session_open',
  },
  claude_title_in_flight: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A session has no title, so its title call may have been cut off at exit.',
    remedy: 'Record with `fabric-usage meter`, or vouch for it: --assume claude_title_in_flight',
  },
  claude_side_calls: SIDE_CALLS,
  subagent_unprinted: {
    ...SIDE_CALLS,
    code: 'claude_side_calls',
    hides: 'request',
    detail: "A subagent's last reply is not printed.",
    remedy: "Add the session's log, or run Claude Code with --forward-subagent-text.",
  },
  quota_check: {
    ...SIDE_CALLS,
    code: 'claude_side_calls',
    detail: 'On a subscription login, the terminal makes a quota check that no summary counts.',
  },
  claude_may_be_resumed: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    hides: 'anything',
    summary: "A result counts more than its stream shows: side calls, or a resumed session's past.",
    remedy: "Add the session's log, or vouch for it: --assume claude_may_be_resumed",
  },
  claude_proxy_input: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    measures: INPUT_SIDE,
    hides: 'nothing',
    doubts: 'input',
    summary: 'A proxy may have counted cached tokens in the input too, so that they count twice.',
    remedy: "Compare with the proxy's own figures. If they agree: --assume claude_proxy_input",
  },
  claude_result_only: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A lone JSON result cannot show a response that was dropped or had no usage.',
    remedy: 'Use --output-format stream-json --verbose, or --assume claude_result_only',
  },
});

export type ClaudeCode = GapName<typeof claudeGaps>;
