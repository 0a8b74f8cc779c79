/** Splits a file into its logs, printed results and telemetry. Files get joined, and appended to. */
import { beyond, type Count, type Counts } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { geminiGaps } from './gaps.js';
import {
  contradicts,
  countsOf,
  formOf,
  isHeader,
  newGeminiPart,
  purposeOf,
  stats,
  WEB_TOOLS,
  type GeminiPart,
  type Line,
} from './records.js';
import { LogReader } from './scan-log.js';
import { TelemetryReader } from './scan-telemetry.js';

export class GeminiScanner implements Scanner<GeminiPart[], Line> {
  readonly #file: string;
  readonly #parts: GeminiPart[] = [];
  #log: LogReader | undefined;
  #telemetry: TelemetryReader | undefined;
  /** The stream whose result has not come yet. */
  #stream: GeminiPart | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  read(record: Line, line: number): void {
    const { type } = record;
    if (this.#log && (type === 'gemini' || type === 'user')) return this.#log.read(record, line);
    // A message of a type that is not known may still have been billed.
    const form = formOf(record) ?? (this.#log && isObjectAt(record.tokens) ? 'log' : undefined);
    const place = { file: this.#file, line };
    if (form === 'log') {
      if (this.#log && isHeader(record)) this.#endLog();
      (this.#log ??= new LogReader(record, place)).read(record, line);
    } else if (form === 'telemetry') {
      (this.#telemetry ??= new TelemetryReader()).read(record, place);
    } else if (form && type) this.#readStream(record, place);
    else if (form) this.#parts.push(resultOf(record, place));
  }

  finish(): GeminiPart[] {
    this.#endLog();
    return this.#parts.concat(this.#telemetry?.finish() ?? []);
  }

  #endLog(): void {
    if (this.#log) this.#parts.push(this.#log.finish());
    this.#log = undefined;
  }

  #readStream(record: Line, place: Place): void {
    const { type } = record;
    if (type === 'init' || !this.#stream) {
      const { session_id: id, timestamp: startedAt } = record;
      this.#stream = newGeminiPart('printed', id ?? `gemini-stream-${startedAt}`, place);
      this.#stream.startedAt = startedAt;
      this.#stream.marks.push(String(startedAt));
      this.#stream.gaps.push(geminiGaps.at('unanswered', place));
      if (id === undefined) this.#stream.gaps.push(geminiGaps.at('header_missing', place));
      this.#parts.push(this.#stream);
    }
    const stream = this.#stream;
    stream.records++;
    if (type === 'tool_use' && WEB_TOOLS.includes(record.tool_name)) stream.usesWeb = true;
    if (type !== 'result') return;

    stream.outcome = record.status === 'success' ? 'succeeded' : 'failed';
    if (stream.outcome === 'succeeded') stream.gaps.shift();
    const { startedAt: from = 0 } = stream;
    const interval = { from, until: record.timestamp ?? from };
    const all = record.stats.all.read(stats);
    for (const [model, sums] of all.models.size > 0 ? all.models : [[undefined, all] as const]) {
      // Its `output_tokens` leaves out thinking, which only the total holds.
      const output = beyond(sums.total_tokens, sums.input_tokens);
      const counts = countsOf(sums.input_tokens, null, sums.cached, output, null);
      addSum(stream, `${from} ${model}`, { kind: 'remainder', ...place, counts, model, interval });
    }
    this.#stream = undefined;
  }
}

/** What `-o json` prints: one process's sums, by model and then by role. */
function resultOf(record: Line, place: Place): GeminiPart {
  const mark = digest(wholeOf(record));
  const part = newGeminiPart('printed', record.session_id ?? `gemini-result-${mark}`, place);
  const hasFailed = isObjectAt(record.error);
  Object.assign(part, {
    marks: [mark],
    canProve: true,
    outcome: hasFailed ? 'failed' : 'succeeded',
  });
  if (hasFailed) part.gaps.push(geminiGaps.at('unanswered', place));
  for (const [model, { api, tokens, roles }] of record.stats.all.read(stats).models) {
    if (roles.size === 0 || api.totalErrors !== 0) part.canProve = false;
    // A broken connection is a TypeError. An ApiError has no status here, so it may be a refusal.
    const count = api.errorsByType.get('TypeError');
    if (count) part.gaps.push(geminiGaps.at('reply_lost', place, { model, clues: { count } }));
    const whole = { tokens, totalRequests: api.totalRequests, totalErrors: api.totalErrors };
    for (const [role, sums] of roles.size > 0 ? roles : [[undefined, whole] as const]) {
      const counts = countsOfSums(sums.tokens);
      if (contradicts(sums.tokens.total, counts))
        part.gaps.push(geminiGaps.at('wrong_total', place));
      addSum(part, `${mark} ${model} ${role}`, {
        kind: 'remainder',
        ...place,
        counts,
        model,
        purpose: purposeOf(role),
        thread: role === 'main' ? MAIN_THREAD : undefined,
        requests: beyond(sums.totalRequests ?? null, sums.totalErrors ?? 0) ?? undefined,
      });
    }
  }
  return part;
}

function countsOfSums(
  sums: Record<'prompt' | 'tool' | 'cached' | 'candidates' | 'thoughts', Count>,
): Counts {
  return countsOf(sums.prompt, sums.tool, sums.cached, sums.candidates, sums.thoughts);
}

/** A model that only refused has a sum of zeros. */
function addSum(part: GeminiPart, id: string, entry: Entry): void {
  if (entry.counts.input_tokens !== 0) {
    part.entries.push(entry);
    part.ids.push(id);
  } else if (entry.requests)
    part.gaps.push(geminiGaps.at('no_usage', entry, { model: entry.model }));
}
