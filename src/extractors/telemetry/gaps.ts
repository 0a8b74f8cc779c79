import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { INPUT_SIDE, ONLY } from '../../accounting/measures.js';

const ADD_LOG = "Add the session's log from the machine that it ran on.";

export const telemetryGaps = defineGaps({
  telemetry_scope: blindSpot({
    hides: 'occasional_calls',
    title: 'Telemetry does not mark its end',
    summary: "Nothing marks the end of a harness's telemetry, so its last batch may be lost.",
    remedy: "Add the session's log, or use --tolerate or --assume telemetry_scope.",
  }),
  attempt_lost: losses.reword('attempt_lost', {
    detail: 'Telemetry shows a response that broke off or failed after it may have been billed.',
  }),
  usage_missing: losses.reword('reply_without_usage', {
    detail: 'Telemetry shows a request, and no usage for it.',
    remedy: `${ADD_LOG} If that has none either, use --tolerate.`,
  }),
  cache_not_reported: losses.reword('counts_unreliable', {
    detail: 'A reply from a custom endpoint has no cache counts, so its input may be too low.',
    remedy: "Take the figure from the gateway's own records, and have it pass cache counts on.",
    reason: 'missing_usage',
    measures: INPUT_SIDE,
    doubts: 'nothing',
  }),
  searches_uncounted: losses.reword('reply_without_usage', {
    detail: 'Telemetry does not say how many web searches a call made, and each has a price.',
    remedy: ADD_LOG,
    measures: ONLY.estimated_cost,
  }),
  events_missing: losses.reword('records_missing', {
    detail: "Some of a session's events never reached the file.",
    remedy: `Add the rest of the export. Or: ${ADD_LOG}`,
    reason: 'missing_usage',
  }),
  session_unnamed: losses.reword('records_missing', {
    detail: 'Telemetry names no session, so neither runs nor lost events can be told.',
    remedy: 'Leave OTEL_METRICS_INCLUDE_SESSION_ID at its default, true.',
  }),
  unfinished: losses.reword('run_unfinished', {
    detail: 'Telemetry stops within a turn: it was killed, is running, or lost its last batch.',
    remedy: `Audit again when it has ended. Or: ${ADD_LOG}`,
  }),
});
