import { defineGaps } from '../../accounting/gaps.js';

export const attemptGaps = defineGaps({
  attempt_log_unfinished: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'An attempt log has no end record: its recorder was killed, or is still running.',
    remedy: 'Audit again when the run has ended, or run it again.',
  },
  attempt_log_damaged: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A record of an attempt log is absent or malformed, or differs between two copies.',
    remedy: 'Audit the log as it was written, and check that its disk was not full.',
  },
  attempt_log_version_unknown: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'An attempt log is in a version of the format that this release cannot read.',
    remedy: 'Audit it with the release of fabric-usage that wrote it, or a later one.',
  },
  attempt_log_saw_nothing: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'The recorder saw no model request, so the harness may have gone around it.',
    remedy: "Point the harness at the meter's URL, or give each model client the watched fetch.",
  },
  attempt_open: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'A request was still open when the recording ended.',
    remedy: 'Have the run wait for all of its model calls before it returns.',
  },
  attempt_abandoned: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'The harness gave up on a request, or exited, before the final usage arrived.',
    remedy: 'Record with `fabric-usage meter --drain 30`, which reads such replies to their end.',
  },
  attempt_lost: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A connection to the provider failed before the final usage arrived.',
    remedy: "Run it again; only the provider's bill shows what the lost attempt cost.",
  },
  attempt_failed: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A request got a server error or a redirect, which does not prove that it was free.',
    remedy: 'Run it again. For a redirect, name the final address as the upstream.',
  },
  attempt_unreadable: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A reply was passed on, but could not be decompressed or was too large to read.',
    remedy: 'Have the provider or gateway reply in gzip, deflate, Brotli, zstd or plain text.',
  },
  attempt_several_usage_frames: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A Chat stream stated usage several times, as running totals or as increments.',
    remedy: 'If the server sends running totals, pass --assume attempt_several_usage_frames.',
  },
  attempt_call_open: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: 'A model call had not finished when its invocation returned.',
    remedy: 'Await every model call inside the invocation.',
  },
  attempt_call_failed: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A model call failed, and no refusal by the provider shows that it was free.',
    remedy: 'Run it again, with the watched fetch on every model client.',
  },
  attempt_call_unstarted: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A model call finished that the collector never saw begin.',
    remedy: 'Pass the callbacks to the invocation itself, and start no call before it.',
  },
  attempt_call_unwatched: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'A model client made a call without the watched fetch, so its retries are unknown.',
    remedy: "Give every model client `watchFetch()`, the subagents' and the summarizer's too.",
  },
  attempt_unowned: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: "No model call of the invocation owns a request, so it could be another run's.",
    remedy: 'Pass the callbacks to every model call, and share no client that has maxConcurrency.',
  },
  attempt_remote_subagent: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'Work was handed to a subagent whose model calls the collector cannot see.',
    remedy: 'Run the subagent in this process, or record its server with `fabric-usage meter`.',
  },
  attempt_log_missed_call: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: "The harness's own trace holds usage that the attempt log did not see.",
    remedy: 'Send every model through the recorder, and add the log of each earlier invocation.',
  },
  attempt_log_may_overlap: {
    reason: 'scope_unverified',
    kind: 'loss',
    summary: 'An attempt log could hold the same calls as another run, and no ids can tell.',
    remedy: 'Audit the two apart, or link them when recording: `fabric-usage meter --trace PATH`.',
  },
});
