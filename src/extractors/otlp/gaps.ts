import { blindSpot, defineGaps } from '../../accounting/gaps.js';
import { losses } from '../../accounting/losses.js';
import { OUTPUT_SIDE } from '../../accounting/measures.js';

export const otlpGaps = defineGaps({
  otlp_scope: blindSpot({
    hides: 'occasional_calls',
    title: 'Spans may have been dropped',
    summary: 'A call that never ends has no span, and exporters drop spans without a sign.',
    remedy: 'If the export is whole and unsampled, pass --assume otlp_scope.',
  }),
  otlp_thinking_unclear: blindSpot({
    measures: OUTPUT_SIDE,
    hides: 'output',
    title: 'Output may leave out thinking',
    summary: "A Gemini span's output may leave out its thinking, as Relay's GenAI spans do.",
    remedy: 'Unless Relay wrote the spans, pass --assume otlp_thinking_unclear.',
  }),
  parent_absent: losses.reword('run_unfinished', {
    detail: "A span's parent is in none of the files: it never ended, or was dropped.",
    remedy: 'Add the rest of the export, or audit again when the run has ended.',
  }),
  no_finish_reason: losses.reword('output_not_final', {
    detail: 'A call span has no finish reason, so its output count may be a placeholder.',
    remedy: 'Use an instrumentation that records finish reasons, or `fabric-usage meter`.',
  }),
  exported_incomplete: losses.reword('records_missing', {
    detail: 'The run was already incomplete when fabric-usage exported it.',
    remedy: "Audit the run's own traces, which say what is missing.",
  }),
  no_calls: losses.reword('run_without_usage', {
    detail: 'A trace has spans of an agent or a tool, but of no model call.',
    remedy: "Instrument the model's client too, or record with `fabric-usage meter`.",
  }),
});
