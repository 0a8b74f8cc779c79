/**
 * The OpenTelemetry that Claude Code and Codex send of themselves, saved as OTLP/JSON:
 * https://code.claude.com/docs/en/monitoring-usage, https://developers.openai.com/codex/config-advanced
 *
 * Each line is one batch of events, spans or metrics, and a file mixes many sessions and people:
 *
 *     {"resourceLogs":[{"scopeLogs":[{"scope":{"name":"com.anthropic.claude_code.events"},
 *       "logRecords":[{"observedTimeUnixNano":"1799077514021000000","attributes":[
 *         {"key":"session.id","value":{"stringValue":"0e5b8e76-…"}},
 *         {"key":"event.name","value":{"stringValue":"api_request"}},
 *         {"key":"input_tokens","value":{"intValue":141}}]}]}]}]}
 *
 * Nothing marks the end of an export, so it proves no total alone. But it lists calls that a
 * session's log only sums or leaves out, and each run declares what it adds to such a log.
 */
import type { Extractor } from '../extractor.js';
import { telemetryGaps } from './gaps.js';
import { link } from './link.js';
import { line, type Line } from './records.js';
import { holdsTelemetry, telemetryScanner, type TelemetryFacts } from './scan.js';

export const telemetry: Extractor<TelemetryFacts, Line> = {
  name: 'telemetry',
  gaps: telemetryGaps,
  fields: line,
  sharesRecords: true,
  recognises: holdsTelemetry,
  scanner: telemetryScanner,
  link,
};
