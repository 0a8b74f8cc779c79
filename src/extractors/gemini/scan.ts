/** Tells the forms apart, and reads the two that a headless run prints. */
import { beyond, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import { contradicts, scannedInParts } from '../parts.js';
import { digest } from '../runs.js';
import { countsOf, GeminiReader, isHeader, purposeOf, resourceOf, WEB_TOOLS } from './records.js';
import type { GeminiPart, Line } from './records.js';
import { LogReader } from './scan-log.js';
import { TelemetryReader } from './scan-telemetry.js';

const MESSAGE_TYPES: readonly unknown[] = ['gemini', 'user', 'info', 'warning', 'error'];

export const scanning = scannedInParts<GeminiPart, Line>({
  readerOf(record) {
    const { type } = record;
    if (type === undefined) {
      const isEdit = isObjectAt(record.$set) || record.$patch || record.$rewindTo;
      if (isEdit || isHeader(record)) return LogReader;
      if (resourceOf(record, 'service.name') === 'gemini-cli') return TelemetryReader;
      const hasFailed = record.session_id !== undefined && record.error.message === 'string';
      return hasFailed || record.stats.models.kind === 'object' ? ResultReader : undefined;
    }
    if (record.timestamp === undefined) return undefined;
    if (isStreamed(type, record)) return StreamReader;
    const isMessage = MESSAGE_TYPES.includes(type) && record.content.kind !== 'absent';
    return isMessage && record.id ? LogReader : undefined;
  },
  // A message that is trimmed, or of a type that is not known, may still have been billed.
  otherwise({ type, tokens }, last) {
    const isMessage = type === 'gemini' || type === 'user' || isObjectAt(tokens);
    return isMessage && last instanceof LogReader ? LogReader : undefined;
  },
});

function isStreamed(type: string, record: Line): boolean {
  if (type === 'message') return record.role !== undefined && record.content.kind === 'string';
  if (type === 'init') return record.session_id !== undefined;
  if (type === 'result') return record.status !== undefined && record.stats.cached !== null;
  return (type === 'tool_use' || type === 'tool_result') && record.tool_id;
}

class SumsReader extends GeminiReader {
  /** A model that only refused has a sum of zeros. */
  addSum(counts: Counts, given: Partial<Entry>): void {
    if (counts.input_tokens !== 0) this.add(counts, given);
    else if (given.requests) this.lose('no_usage', { model: given.model });
  }
}

/** What `-o stream-json` prints: events, and then one process's sums by model. */
class StreamReader extends SumsReader {
  override endsBefore({ type }: Line): boolean {
    return type === 'init' || this.part.outcome !== 'unknown';
  }

  override start({ session_id: id, timestamp = 0 }: Line): void {
    const part = this.begin('printed', id ?? `gemini-stream-${timestamp}`, timestamp);
    part.marks = [timestamp];
    part.outcome = 'unknown';
    if (id === undefined) this.lose('header_missing');
  }

  override read(record: Line): void {
    const { type } = record;
    if (type === 'tool_use' && WEB_TOOLS.includes(record.tool_name)) this.part.usesWeb = true;
    if (type !== 'result') return;
    const { stats, status, timestamp: until = 0 } = record;
    const interval = { from: this.part.startedAt ?? 0, until };
    this.part.outcome = status === 'success' ? 'succeeded' : 'failed';
    const models = stats.models.byName;
    for (const [model, sums] of models.size > 0 ? models : [[undefined, stats] as const]) {
      // Its `output_tokens` leaves out thinking, which only the total holds.
      const output = beyond(sums.total_tokens, sums.input_tokens);
      const counts = countsOf(sums.input_tokens, null, sums.cached, output, null);
      this.addSum(counts, { kind: 'remainder', model, interval });
    }
  }

  override finish(): void {
    if (this.part.outcome !== 'succeeded') this.lose('unanswered', {}, this.part);
  }
}

/** What `-o json` prints: one process's sums, by model and then by role. */
class ResultReader extends SumsReader {
  override read(record: Line): void {
    const mark = digest(wholeOf(record));
    const part = this.begin('printed', record.session_id ?? `gemini-result-${mark}`);
    part.marks = [mark];
    part.canProve = true;
    part.outcome = isObjectAt(record.error) ? 'failed' : 'succeeded';
    if (part.outcome === 'failed') this.lose('unanswered');
    for (const [model, { api, tokens, roles }] of record.stats.models.byName) {
      if (roles.size === 0 || api.totalErrors !== 0) part.canProve = false;
      // A broken connection is a TypeError. An ApiError has no status here, so it may be a refusal.
      const count = api.errorsByType.get('TypeError');
      if (count) this.lose('reply_lost', { model, clues: { count } });
      const whole = { tokens, totalRequests: api.totalRequests, totalErrors: api.totalErrors };
      for (const [role, sums] of roles.size > 0 ? roles : [[undefined, whole] as const]) {
        const { prompt, tool, cached, candidates, thoughts, total } = sums.tokens;
        const counts = countsOf(prompt, tool, cached, candidates, thoughts);
        if (contradicts(total, counts)) this.lose('wrong_total');
        if (role !== 'main' && sums.totalErrors) part.mayHaveNewId = true;
        const thread = role === 'main' ? MAIN_THREAD : undefined;
        const requests = beyond(sums.totalRequests ?? null, sums.totalErrors ?? 0) ?? undefined;
        const purpose = purposeOf(role);
        this.addSum(counts, { kind: 'remainder', model, purpose, thread, requests });
      }
    }
  }
}
