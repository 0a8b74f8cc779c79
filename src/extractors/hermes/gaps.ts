import { defineGaps } from '../../accounting/gaps.js';
import { CACHE_COUNTS, INPUT_SIDE, ONLY, OUTPUT_SIDE } from '../../accounting/measures.js';

const METER = 'record with `fabric-usage meter`';
const assumeOrMeter = (condition: string, code: string): string =>
  `If ${condition}, pass --assume ${code}; for proof, ${METER}.`;

export const hermesGaps = defineGaps({
  hermes_discarded_replies: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'Hermes retries a cut tool call or a dropped stream and saves no sign of the attempt.',
    remedy: assumeOrMeter('no reply was retried', 'hermes_discarded_replies'),
  },
  hermes_main_loop_only: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A usage file or stream does not show whether subagents or side calls add to it.',
    remedy: 'Add the state.db of that run, or pass --assume hermes_main_loop_only.',
  },
  hermes_tool_may_call_model: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'The session used a tool that may call a model without being counted.',
    remedy: assumeOrMeter('the tool calls no model', 'hermes_tool_may_call_model'),
  },
  hermes_title_call: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A chat session may have asked a model for its title, and no such call is saved here.',
    remedy: 'Add state.db, or pass --assume hermes_title_call (`chat -Q` makes no such call).',
  },
  hermes_background_review: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'The session is long enough to start a background review, and none is saved.',
    remedy: assumeOrMeter('reviews are turned off', 'hermes_background_review'),
  },
  hermes_form_without_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'This Hermes transcript or trajectory holds no token counts.',
    remedy: 'Add state.db, or the output of `hermes sessions export FILE` in its default format.',
  },
  hermes_unknown_record: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A record among Hermes records has token counts in an unknown shape.',
    remedy: 'Audit the file as Hermes wrote it, or audit state.db.',
  },
  hermes_database_without_tables: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A state.db has no tables: they were still in its -wal file when it was copied.',
    remedy: 'Put state.db-wal beside it.',
  },
  hermes_no_usage: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'All counters are zero or null, which is how Hermes writes that it does not know.',
    remedy: 'For a usage file or stream, add state.db. Else have the provider return usage.',
  },
  hermes_session_open: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'A session or stream stops before its answer: it was killed, or is still running.',
    remedy: 'Audit again when the run has ended, with state.db-wal beside any state.db.',
  },
  hermes_ended_without_answer: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A run ended without a final answer, and what its last request cost is not saved.',
    remedy: `Run it again, or ${METER}.`,
  },
  hermes_subagent_running: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'A background subagent never reported back.',
    remedy: 'Let it finish, or use `hermes -z`, which waits for subagents.',
  },
  hermes_reply_cut: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A reply was stopped by the output limit or a filter, and Hermes discards its usage.',
    remedy: `Raise the output limit, or ${METER}.`,
  },
  hermes_turn_limit_summary: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'The run reached its turn limit, and Hermes does not count the summary it asked for.',
    remedy: `Raise the turn limit, or ${METER}.`,
  },
  hermes_compaction_uncounted: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'The session was compacted more often than it has saved summary calls.',
    remedy: 'Add state.db, which holds them from Hermes 0.19 on if compaction is in place.',
  },
  hermes_replies_uncounted: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'The session has more replies than counted calls.',
    remedy: `Have the provider return usage with every reply, or ${METER}.`,
  },
  hermes_calls_unchecked: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'The sums cannot be checked: the call count is absent, or above the saved replies.',
    remedy: `Add state.db, which keeps undone messages, or ${METER}.`,
  },
  hermes_session_absent: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: "A session's parent, subagent, branch or continuation is not in the files.",
    remedy: 'Add state.db, or an export made without --session-id or filters.',
  },
  hermes_session_behind: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'Another file of this session shows work that its saved sums lack.',
    remedy: 'Add the current state.db, with its -wal file.',
  },
  hermes_stream_head_absent: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A stream lacks its first line, so earlier events may be gone too.',
    remedy: 'Audit the whole stream, or add state.db.',
  },
  hermes_total_mismatch: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A usage file or stream states a total that is not the sum of its parts.',
    remedy: `Audit the file as Hermes wrote it, or ${METER}.`,
  },
  hermes_reports_may_overlap: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'Several usage files or streams give different sums for one session.',
    remedy: 'Add state.db or an export, which has one sum for the whole session.',
  },
  hermes_route_drops_thinking: {
    reason: 'scope_unverified',
    kind: 'loss',
    measures: OUTPUT_SIDE,
    summary: "Hermes does not read thinking tokens from Gemini's native API.",
    remedy: `Use an OpenAI-compatible route, or ${METER}.`,
  },
  hermes_route_drops_cache: {
    reason: 'scope_unverified',
    kind: 'loss',
    measures: INPUT_SIDE,
    summary: "Hermes leaves out cached input on Bedrock, and in side calls over Anthropic's API.",
    remedy: `Use an OpenAI-compatible route, or ${METER}.`,
  },
  hermes_route_unreliable: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'The route makes up its counts (copilot-acp) or adds several models up as one (moa).',
    remedy: `Use a direct provider route, or ${METER}.`,
  },
  hermes_zero_unreported: {
    reason: 'missing_usage',
    kind: 'unreported',
    measures: CACHE_COUNTS | ONLY.reasoning_tokens,
    summary: 'Hermes stores 0 for a cache or reasoning count that it did not get or did not read.',
    remedy: 'Nothing to do: input, output and total do not depend on it.',
  },
});

export type HermesCode = keyof typeof hermesGaps.definitions;
