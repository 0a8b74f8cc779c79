import { countGaps } from '../../accounting/count-gaps.js';
import { blindSpot, defineGaps, type GapName } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { INPUT_SIDE } from '../../accounting/measures.js';
import { fileGaps } from '../file-gaps.js';

const SIDE_CALLS = blindSpot({
  hides: 'small_call',
  title: 'A broken side call leaves no sign',
  summary: 'Some calls have no line of their own, so one that broke would leave no sign.',
  remedy: 'Allow for it with --tolerate, or vouch for it: --assume claude_side_calls',
});

export const claudeGaps = defineGaps({
  request_unfinished: losses.reword('run_unfinished', {
    detail: 'A request has no answer: Claude Code was killed, or is still running.',
  }),
  stream_unfinished: losses.reword('run_unfinished', {
    detail: 'A turn or a background task has no result: it was killed, or is still running.',
  }),
  process_killed: losses.reword('run_unfinished', {
    detail: 'A process was killed before it wrote its summary, and the session was resumed.',
    remedy: 'Its side calls cannot be recovered. Allow for them with --tolerate.',
    reason: 'scope_unverified',
    hides: 'occasional_calls',
  }),
  attempt_lost: losses.reword('attempt_lost', {
    detail: 'A response broke off or failed after it may have been billed.',
  }),
  interrupted: losses.reword('attempt_lost', {
    detail: 'A request or a task was interrupted before its usage was final.',
  }),
  output_not_final: losses.reword('output_not_final', {
    detail: 'A reply has only a placeholder for its output count.',
    remedy: 'Allow for it with --tolerate. Logs have final counts from Claude Code 2.1.325.',
  }),
  reply_cut_off: losses.reword('output_not_final', {
    detail: 'A reply was cut off before its output was counted.',
  }),
  reply_without_usage: losses.reword('reply_without_usage', {
    detail:
      'The provider sent a reply with no input or output count, which Claude Code counts as zero.',
    remedy: "Take the figure from the gateway's own records, and have it pass usage on.",
  }),
  cache_not_reported: losses.reword('counts_unreliable', {
    detail: 'A reply from a custom endpoint has no cache counts, so its input may be too low.',
    remedy: "Take the figure from the gateway's own records, and have it pass cache counts on.",
    reason: 'missing_usage',
    measures: INPUT_SIDE,
    doubts: 'nothing',
  }),
  side_call_uncounted: losses.reword('side_call_lost', {
    detail: 'A compaction or a web tool made a call that no summary counts.',
    remedy: 'If the session is still open, exit it and audit again. Otherwise use --tolerate.',
    hides: 'small_call',
  }),
  model_check: losses.reword('side_call_lost', {
    detail: '/model made a small call to check the model, which Claude Code does not count.',
    hides: 'small_call',
  }),
  late_suggestion: losses.reword('side_call_lost', {
    detail: 'A prompt suggestion was made after the last result, so no summary counts it.',
    remedy: "Add the session's log, which counts it.",
    hides: 'request',
  }),
  compaction_failed: losses.reword('side_call_lost', {
    detail: 'A compaction failed after it may have been billed.',
    hides: 'compaction',
  }),
  web_call_failed: losses.reword('side_call_lost', {
    detail: "A web tool's call failed after it may have been billed.",
    hides: 'request',
  }),
  summary_short: countGaps.reword('inconsistent_usage', {
    detail: "A session's summary counts less than its own replies do.",
    remedy: 'The replies are counted. Allow for any side calls with --tolerate.',
    hides: 'occasional_calls',
    doubts: 'nothing',
  }),
  summary_unreadable: losses.reword('format_unsupported', {
    detail: 'A summary has no usage for each model, or has it in an unknown shape.',
    remedy: "Add the session's log. If this is the newest Claude Code, update fabric-usage.",
  }),
  fork_without_parent: losses.reword('related_file_missing', {
    detail: "A fork's summary includes the work of its parent session, whose log is not here.",
    remedy: "Add the parent session's log, or allow for the fork's side calls with --tolerate.",
    hides: 'occasional_calls',
  }),
  fork_point_lost: losses.reword('records_missing', {
    detail: "A log has lost lines, so its summary may repeat its fork's or its parent's work.",
    remedy: 'Audit the whole log as Claude Code wrote it.',
    hides: 'occasional_calls',
  }),
  resumed_without_log: losses.reword('related_file_missing', {
    detail: "Subagents or side calls are counted only in a total that may hold a session's past.",
    remedy: "Add the session's log.",
  }),
  child_log_missing: losses.reword('related_file_missing', {
    detail: "A subagent's or a workflow's log is absent.",
    remedy: 'Put the <session>/ folder beside <session>.jsonl. If it is gone, use --tolerate.',
    hides: 'subagent',
  }),
  main_log_missing: losses.reword('related_file_missing', {
    detail: "A subagent's log is here without its session's main log.",
  }),
  records_missing: losses.reword('records_missing', {
    detail: 'A trace has lost its head or some of its records, or was made by hand.',
    remedy: 'Audit the whole file as Claude Code wrote it, or leave it out with --exclude.',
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

  claude_no_request_records: blindSpot({
    hides: 'occasional_calls',
    title: 'Old logs omit retries and titles',
    summary: 'Before 2.1.300, a log shows neither broken attempts nor side calls such as titles.',
    remedy: 'Allow for them with --tolerate, or vouch for it: --assume claude_no_request_records',
  }),
  claude_session_open: blindSpot({
    hides: 'occasional_calls',
    title: 'A session has not exited',
    summary: 'A session has not exited, so side calls such as /btw are not yet counted.',
    remedy: 'Exit it and audit again, or vouch for it: --assume claude_session_open',
  }),
  claude_title_in_flight: blindSpot({
    hides: 'small_call',
    title: 'A title call may have been cut',
    summary: 'A session has no title, so its title call may have been cut off at exit.',
    remedy: 'Allow for it with --tolerate, or vouch for it: --assume claude_title_in_flight',
  }),
  claude_side_calls: SIDE_CALLS,
  subagent_unprinted: {
    ...SIDE_CALLS,
    code: 'claude_side_calls',
    hides: 'request',
    detail: "A subagent's last reply is not printed.",
    remedy:
      "Add the session's log, or --assume claude_side_calls. New runs: --forward-subagent-text.",
  },
  quota_check: {
    ...SIDE_CALLS,
    code: 'claude_side_calls',
    detail: 'On a subscription login, the terminal makes a quota check that no summary counts.',
  },
  claude_may_be_resumed: blindSpot({
    hides: 'request',
    title: 'A result may count earlier work',
    summary: "A result counts more than its stream shows: side calls, or a resumed session's past.",
    remedy: "Add the session's log, or vouch for it: --assume claude_may_be_resumed",
  }),
  claude_proxy_input: blindSpot({
    measures: INPUT_SIDE,
    hides: 'nothing',
    doubts: 'cache',
    title: 'A proxy may count the cache twice',
    summary: 'A proxy may have counted cached tokens in the input too, so that they count twice.',
    remedy: "Compare with the proxy's own figures. If they agree: --assume claude_proxy_input",
  }),
  claude_result_only: blindSpot({
    hides: 'occasional_calls',
    title: 'A lone result hides lost replies',
    summary: 'A lone JSON result cannot show a response that was dropped or had no usage.',
    remedy: "Add the session's log, or vouch for it: --assume claude_result_only",
  }),
});

export type ClaudeGap = GapName<typeof claudeGaps>;
