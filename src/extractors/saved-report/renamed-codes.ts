/** The gap codes of version 1 reports that have another name today, under that name. */
const FORMER_CODES: Record<string, string> = {
  run_unfinished: `
    claude_request_unfinished claude_stream_unfinished claude_process_killed
    codex_turn_unfinished hermes_session_open deepagents_run_open fabric_run_unfinished
    atof_scope_open otlp_parent_absent attempt_log_unfinished harbor_trial_stopped`,
  call_unfinished: `
    hermes_subagent_running codex_turn_aborted deepagents_call_open fabric_unfinished_work
    attempt_open attempt_abandoned attempt_call_open`,
  attempt_lost: `
    claude_attempt_lost claude_interrupted codex_attempt_without_usage deepagents_call_broken
    attempt_failed attempt_call_failed response_cut_short hermes_reply_cut
    hermes_ended_without_answer atif_request_unanswered fabric_missing_usage`,
  output_not_final: `
    claude_output_not_final otlp_no_finish_reason`,
  reply_without_usage: `
    response_without_usage claude_reply_without_usage deepagents_usage_absent
    atif_step_without_usage hermes_replies_uncounted attempt_unreadable`,
  side_call_lost: `
    claude_side_call_lost codex_compaction_without_usage hermes_turn_limit_summary
    hermes_compaction_uncounted deepagents_summary_missing`,
  run_without_usage: `
    hermes_form_without_usage hermes_no_usage codex_rollout_without_usage codex_failed_stream
    codex_stream_usage_zero deepagents_no_calls fabric_no_usage fabric_usage_only_in_output
    otlp_no_calls harbor_no_counts attempt_log_saw_nothing`,
  records_missing: `
    hermes_stream_head_absent claude_lines_missing codex_lines_missing codex_header_missing
    codex_no_own_turn deepagents_root_missing deepagents_start_missing deepagents_rows_missing
    deepagents_model_run_missing fabric_journal_broken atof_end_without_start atof_slice
    provider_event_without_start attempt_log_damaged harbor_retries no_run_in_file`,
  related_file_missing: `
    hermes_session_absent hermes_database_without_tables claude_file_missing
    claude_summary_inherited codex_rollout_missing atif_file_absent provider_batch_output_absent
    harbor_no_trace`,
  file_out_of_date: `
    hermes_session_behind claude_log_stale codex_rollout_stale`,
  calls_unrecorded: `
    deepagents_subagent_missing deepagents_remote_subagent atof_subagent_missing
    fabric_scope_unverified fabric_legacy_shortfall attempt_call_unstarted
    attempt_call_unwatched attempt_remote_subagent attempt_log_missed_call`,
  calls_may_overlap: `
    hermes_reports_may_overlap provider_repeat_unclear attempt_log_may_overlap attempt_unowned
    harbor_logs_shared atof_cache_hit_unmatched`,
  counts_unreliable: `
    hermes_route_drops_thinking hermes_route_drops_cache hermes_route_unreliable
    claude_cache_not_reported deepagents_chunks_summed deepagents_anthropic_overcount`,
  format_unsupported: `
    hermes_unknown_record claude_summary_unreadable codex_usage_unreadable
    deepagents_unreadable_checkpoint atif_version_unsupported attempt_log_version_unknown
    saved_report_too_new`,
  inconsistent_usage: `
    response_total_mismatch hermes_total_mismatch hermes_calls_unchecked claude_summary_short
    deepagents_copies_differ fabric_results_disagree atif_totals_disagree saved_report_conflict`,
  rate_not_listed: `
    tier_not_priced search_not_priced price_currency_or_unit_unsupported`,
  price_ambiguous: `
    price_date_unknown tiered_price_unresolvable`,
  pricing_usage_incomplete: `
    pricing_model_unnamed`,
  torn_line: `
    claude_torn_line`,
  corrupt_file: `
    saved_report_invalid`,
};

export const RENAMED_CODES: ReadonlyMap<string, string> = new Map(
  Object.entries(FORMER_CODES).flatMap(([code, former]) =>
    former
      .trim()
      .split(/\s+/)
      .map((old) => [old, code]),
  ),
);
