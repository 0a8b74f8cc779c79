/**
 * OpenTelemetry spans: https://opentelemetry.io/docs/specs/otlp/#json-protobuf-encoding. The
 * Collector's file exporter writes one batch to a line, and a trace can span batches and files:
 *
 *     {"resourceSpans":[{"scopeSpans":[{"spans":[{"traceId":"5b8e…","spanId":"eee1…","attributes":[
 *       {"key":"gen_ai.operation.name","value":{"stringValue":"chat"}},
 *       {"key":"gen_ai.usage.input_tokens","value":{"intValue":"5853"}}]}]}]}]}
 *
 * Tempo's traces and Python's `span.to_json()` are read too. Logs and metrics are not claimed, and nor
 * are Claude Code's and Codex's own spans: the `telemetry` format reads those.
 */
import type { Extractor } from '../extractor.js';
import { line } from '../telemetry/records.js';
import { otlpGaps } from './gaps.js';
import { linkSpans } from './link.js';
import { holdsSpans, type Line } from './records.js';
import { spanScanner, type OtlpFacts } from './scan.js';

export const otlp: Extractor<OtlpFacts, Line> = {
  name: 'otlp',
  gaps: otlpGaps,
  fields: line,
  sharesRecords: true,
  recognises: holdsSpans,
  scanner: spanScanner,
  link: linkSpans,
};
