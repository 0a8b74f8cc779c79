import { blindSpot, defineGaps, type GapName } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { countGaps } from '../../accounting/count-gaps.js';
import { CACHE_COUNTS, INPUT_SIDE, ONLY, OUTPUT_SIDE } from '../../accounting/measures.js';

const METER = 'Hermes never saved these counts. Record new runs with `fabric-usage meter`.';
const TOLERATE = "Only the provider's bill has that request. Allow for it with --tolerate.";
const assumeOrTolerate = (condition: string, code: string): string =>
  `If ${condition}, pass --assume ${code}. Otherwise allow for it with --tolerate.`;

export const hermesGaps = defineGaps({
  hermes_discarded_replies: blindSpot({
    hides: 'occasional_calls',
    title: 'Retried replies leave no sign',
    summary: 'Hermes retries a cut tool call or a dropped stream and saves no sign of the attempt.',
    remedy: assumeOrTolerate('no reply was retried', 'hermes_discarded_replies'),
  }),
  hermes_main_loop_only: blindSpot({
    hides: 'anything',
    title: 'Only the main loop is counted',
    summary: 'A usage file or stream does not show whether subagents or side calls add to it.',
    remedy: 'Add the state.db of that run, or pass --assume hermes_main_loop_only.',
  }),
  hermes_tool_may_call_model: blindSpot({
    hides: 'request',
    title: 'A tool may have called a model',
    summary: 'The session used a tool that may call a model without being counted.',
    remedy: assumeOrTolerate('the tool calls no model', 'hermes_tool_may_call_model'),
  }),
  hermes_title_call: blindSpot({
    hides: 'small_call',
    title: 'A title call may be unsaved',
    summary: 'A chat session may have asked a model for its title, and no such call is saved here.',
    remedy: 'Add state.db, or pass --assume hermes_title_call (`chat -Q` makes no such call).',
  }),
  hermes_background_review: blindSpot({
    hides: 'request',
    title: 'A review may be unsaved',
    summary: 'The session is long enough to start a background review, and none is saved.',
    remedy: assumeOrTolerate('reviews are turned off', 'hermes_background_review'),
  }),
  form_without_usage: losses.reword('run_without_usage', {
    detail: 'This Hermes transcript or trajectory holds no token counts.',
    remedy: 'Add state.db, or the output of `hermes sessions export FILE` in its default format.',
  }),
  unknown_record: losses.reword('format_unsupported', {
    detail: 'A record among Hermes records has token counts in an unknown shape.',
    remedy: 'Audit the file as Hermes wrote it, or audit state.db.',
  }),
  database_without_tables: losses.reword('related_file_missing', {
    detail: 'A state.db has no tables: they were still in its -wal file when it was copied.',
    remedy: 'Put state.db-wal beside it.',
  }),
  no_usage: losses.reword('run_without_usage', {
    detail: 'All counters are zero or null, which is how Hermes writes that it does not know.',
    remedy: 'For a usage file or stream, add state.db. Otherwise leave the run out with --exclude.',
  }),
  session_open: losses.reword('run_unfinished', {
    detail: 'A session or stream stops before its answer: it was killed, or is still running.',
    remedy: 'Audit again when the run has ended, with state.db-wal beside any state.db.',
  }),
  ended_without_answer: losses.reword('attempt_lost', {
    detail: 'A run ended without a final answer, and what its last request cost is not saved.',
    remedy: TOLERATE,
  }),
  subagent_running: losses.reword('call_unfinished', {
    detail: 'A background subagent never reported back.',
    remedy: 'If it is still running, audit again later. Otherwise allow for it with --tolerate.',
  }),
  reply_cut: losses.reword('attempt_lost', {
    detail: 'A reply was stopped by the output limit or a filter, and Hermes discards its usage.',
    remedy: TOLERATE,
  }),
  turn_limit_summary: losses.reword('side_call_lost', {
    detail: 'The run reached its turn limit, and Hermes does not count the summary it asked for.',
    remedy: TOLERATE,
    hides: 'request',
  }),
  compaction_uncounted: losses.reword('side_call_lost', {
    detail: 'The session was compacted more often than it has saved summary calls.',
    remedy: 'Add state.db, which holds them from Hermes 0.19 on if compaction is in place.',
  }),
  replies_uncounted: losses.reword('reply_without_usage', {
    detail: 'The session has more replies than counted calls.',
    remedy: TOLERATE,
  }),
  calls_unchecked: countGaps.reword('inconsistent_usage', {
    detail: 'The sums cannot be checked: the call count is absent, or above the saved replies.',
    remedy: 'If this is an export, add state.db, which keeps undone messages.',
  }),
  session_absent: losses.reword('related_file_missing', {
    detail: "A session's parent, subagent, branch or continuation is not in the files.",
    remedy: 'Add state.db, or an export made without --session-id or filters.',
  }),
  session_behind: losses.reword('file_out_of_date', {
    detail: 'Another file of this session shows work that its saved sums lack.',
    remedy: 'Add the current state.db, with its -wal file.',
    reason: 'missing_usage',
  }),
  stream_head_absent: losses.reword('records_missing', {
    detail: 'A stream lacks its first line, so earlier events may be gone too.',
    remedy: 'Audit the whole stream, or add state.db.',
  }),
  total_mismatch: countGaps.reword('inconsistent_usage', {
    detail: 'A usage file or stream states a total that is not the sum of its parts.',
    remedy: 'Audit the file as Hermes wrote it, or add state.db.',
  }),
  reports_may_overlap: losses.reword('calls_may_overlap', {
    detail: 'Several usage files or streams give different sums for one session.',
    remedy: 'Add state.db or an export, which has one sum for the whole session.',
  }),
  route_drops_thinking: losses.reword('counts_unreliable', {
    detail: "Hermes does not read thinking tokens from Gemini's native API.",
    remedy: METER,
    doubts: 'nothing',
    measures: OUTPUT_SIDE,
  }),
  route_drops_cache: losses.reword('counts_unreliable', {
    detail: "Hermes leaves out cached input on Bedrock, and in side calls over Anthropic's API.",
    remedy: METER,
    doubts: 'nothing',
    measures: INPUT_SIDE,
  }),
  route_unreliable: losses.reword('counts_unreliable', {
    detail: 'The route makes up its counts (copilot-acp) or adds several models up as one (moa).',
    remedy: METER,
  }),
  hermes_zero_unreported: {
    reason: 'missing_usage',
    kind: 'unreported',
    measures: CACHE_COUNTS | ONLY.reasoning_tokens,
    title: 'A zero may mean "not stated"',
    summary: 'Hermes stores 0 for a cache or reasoning count that it did not get or did not read.',
    remedy: 'Nothing to do: input, output and total do not depend on it.',
  },
});

export type HermesCode = GapName<typeof hermesGaps>;
