import { defineGaps } from '../../accounting/gaps.js';
import { OUTPUT_SIDE } from '../../accounting/measures.js';

export const otlpGaps = defineGaps({
  otlp_scope: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    summary: 'A call that never ends has no span, and exporters drop spans without a sign.',
    remedy: 'If the export is whole and unsampled, pass --assume otlp_scope.',
  },
  otlp_thinking_unclear: {
    reason: 'scope_unverified',
    kind: 'blind_spot',
    measures: OUTPUT_SIDE,
    summary: "A Gemini span's output may leave out its thinking, as Relay's GenAI spans do.",
    remedy: 'Unless Relay wrote the spans, pass --assume otlp_thinking_unclear.',
  },
  otlp_parent_absent: {
    reason: 'unfinished_work',
    kind: 'loss',
    summary: "A span's parent is in none of the files: it never ended, or was dropped.",
    remedy: 'Add the rest of the export, or audit again when the run has ended.',
  },
  otlp_no_finish_reason: {
    reason: 'missing_usage',
    kind: 'loss',
    measures: OUTPUT_SIDE,
    summary: 'A call span has no finish reason, so its output count may be a placeholder.',
    remedy: 'Use an instrumentation that records finish reasons, or `fabric-usage meter`.',
  },
  otlp_no_calls: {
    reason: 'missing_usage',
    kind: 'loss',
    summary: 'A trace has spans of an agent or a tool, but of no model call.',
    remedy: "Instrument the model's client too, or record with `fabric-usage meter`.",
  },
});
