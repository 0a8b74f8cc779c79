import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

const TELEMETRY = 'run with GEMINI_TELEMETRY_ENABLED=true and GEMINI_TELEMETRY_OUTFILE=FILE';
const ADD_RESULT = `Add the output of \`gemini -o json\`. Next time, ${TELEMETRY}.`;

export const geminiGaps = defineGaps({
  unanswered: losses.reword('run_unfinished', {
    detail: 'A request has no answer: Gemini CLI failed, was stopped, or is still running.',
  }),
  reply_lost: losses.reword('attempt_lost', {
    detail: 'A reply was cancelled, abandoned as a loop, or ended in an error.',
  }),
  no_usage: losses.reword('reply_without_usage', { detail: 'A reply has no token counts.' }),
  wrong_total: losses.reword('counts_unreliable', {
    detail: 'A total is not the sum of its parts.',
  }),
  side_call: losses.reword('side_call_lost', {
    detail: 'A log leaves out the usage of web tools and of compression.',
    remedy: ADD_RESULT,
  }),
  merged_reply: losses.reword('reply_without_usage', {
    detail: 'An old log merged a reply into the one before it, and dropped its tokens.',
    remedy: ADD_RESULT,
  }),
  stream_unsplit: losses.reword('counts_unreliable', {
    detail: "A stream does not tell a web tool's input from output.",
    remedy: `Next time, use \`-o json\`, or ${TELEMETRY}.`,
    reason: 'missing_usage',
    hides: 'request',
    doubts: 'output',
  }),
  header_missing: losses.reword('records_missing', {
    detail: 'A trace lacks its first record: it was cut, or made by hand.',
    doubts: 'everything',
  }),
  log_missing: losses.reword('related_file_missing', {
    detail: "The log of a subagent, or of a subagent's parent, is absent.",
    remedy: "Audit the project's whole chats/ folder, or add the run's result or telemetry.",
  }),
  result_of_a_log: losses.reword('calls_may_overlap', {
    detail:
      'A fallback gives a result a new session id, so it may repeat a log that is cut or resumed.',
  }),
  telemetry_short: losses.reword('file_out_of_date', {
    detail: 'A log or a result has usage that the telemetry lacks.',
    remedy: 'Add the telemetry of every process of the session, or leave it out with --exclude.',
  }),
  gemini_side_calls_unlogged: blindSpot({
    hides: 'occasional_calls',
    title: 'Logs omit routing and retries',
    summary:
      'Gemini CLI does not log routing, titles, loop checks or replies that it asked for again.',
    remedy: `Use --tolerate or --assume gemini_side_calls_unlogged. Next time, ${TELEMETRY}.`,
  }),
  gemini_attempts_unlogged: blindSpot({
    hides: 'occasional_calls',
    title: 'A broken reply may leave no sign',
    summary:
      'These files of Gemini CLI would not show every reply that broke off, or a later resume.',
    remedy: "Add the session's logs, or use --tolerate or --assume gemini_attempts_unlogged.",
  }),
});
