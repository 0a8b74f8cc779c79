import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';

export const attemptGaps = defineGaps({
  unfinished: losses.reword('run_unfinished', {
    detail: 'An attempt log has no end record: its recorder was killed, or is still running.',
    remedy: 'Audit again when the run has ended, or run it again.',
  }),
  damaged: losses.reword('records_missing', {
    detail: 'A record of an attempt log is absent or malformed, or differs between two copies.',
    remedy: 'Audit the log as it was written, and check that its disk was not full.',
    reason: 'missing_usage',
  }),
  version_unknown: losses.reword('format_unsupported', {
    detail: 'An attempt log is in a version of the format that this release cannot read.',
    remedy: 'Audit it with the release of fabric-usage that wrote it, or a later one.',
  }),
  saw_nothing: losses.reword('run_without_usage', {
    detail: 'The recorder saw no model request, so the harness may have gone around it.',
    remedy: "Point the harness at the meter's URL, or give each model client the watched fetch.",
    reason: 'scope_unverified',
  }),
  attempt_open: losses.reword('call_unfinished', {
    detail: 'A request was still open when the recording ended.',
    remedy: 'Have the run wait for all of its model calls before it returns.',
  }),
  attempt_abandoned: losses.reword('call_unfinished', {
    detail: 'The harness gave up on a request, or exited, before the final usage arrived.',
    remedy: 'Record with `fabric-usage meter --drain 30`, which reads such replies to their end.',
  }),
  attempt_lost: losses.reword('attempt_lost', {
    detail: 'A connection to the provider failed before the final usage arrived.',
    remedy: "Run it again; only the provider's bill shows what the lost attempt cost.",
  }),
  attempt_failed: losses.reword('attempt_lost', {
    detail: 'A request got a server error or a redirect, which does not prove that it was free.',
    remedy: 'Run it again. For a redirect, name the final address as the upstream.',
  }),
  attempt_unreadable: losses.reword('reply_without_usage', {
    detail: 'A reply was passed on, but could not be decompressed or was too large to read.',
    remedy: 'Have the provider or gateway reply in gzip, deflate, Brotli, zstd or plain text.',
  }),
  attempt_several_usage_frames: blindSpot({
    hides: 'output',
    summary: 'A Chat stream stated usage several times, as running totals or as increments.',
    remedy: 'If the server sends running totals, pass --assume attempt_several_usage_frames.',
  }),
  attempt_call_open: losses.reword('call_unfinished', {
    detail: 'A model call had not finished when its invocation returned.',
    remedy: 'Await every model call inside the invocation.',
  }),
  attempt_call_failed: losses.reword('attempt_lost', {
    detail: 'A model call failed, and no refusal by the provider shows that it was free.',
    remedy: 'Run it again, with the watched fetch on every model client.',
  }),
  attempt_call_unstarted: losses.reword('calls_unrecorded', {
    detail: 'A model call finished that the collector never saw begin.',
    remedy: 'Pass the callbacks to the invocation itself, and start no call before it.',
  }),
  attempt_call_unwatched: losses.reword('calls_unrecorded', {
    detail: 'A model client made a call without the watched fetch, so its retries are unknown.',
    remedy: "Give every model client `watchFetch()`, the subagents' and the summarizer's too.",
  }),
  attempt_unowned: losses.reword('calls_may_overlap', {
    detail: "No model call of the invocation owns a request, so it could be another run's.",
    remedy: 'Pass the callbacks to every model call, and share no client that has maxConcurrency.',
  }),
  attempt_remote_subagent: losses.reword('calls_unrecorded', {
    detail: 'Work was handed to a subagent whose model calls the collector cannot see.',
    remedy: 'Run the subagent in this process, or record its server with `fabric-usage meter`.',
  }),
});
