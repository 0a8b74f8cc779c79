/**
 * The file of `GEMINI_TELEMETRY_OUTFILE`: indented documents, one after another, from any number of
 * processes. Only `api_response` events are counted. Other events, spans and metrics repeat them.
 */
import { MAIN_THREAD, type Purpose } from '../../accounting/evidence.js';
import { isRefusal } from '../../providers/refusal.js';
import { contradicts } from '../parts.js';
import { countsOf, GeminiReader, purposeOf, resourceOf } from './records.js';
import type { GeminiPart, Line } from './records.js';

const FIRST_EVENT = 'gemini_cli.config';
const LAST_EVENT = 'gemini_cli.plan.approval_mode_duration';

/** One process. `/clear` starts another session in it. */
export class TelemetryReader extends GeminiReader {
  readonly #sessions = new Map<string, GeminiPart>();
  #firstEvent: string | undefined;
  #lastEvent: string | undefined;
  #latestTime = 0;

  static writerOf(record: Line): string {
    return `${resourceOf(record, 'process.pid')} ${resourceOf(record, 'session.id')}`;
  }

  /** A resumed session can get the same process id again, as it does in a container. */
  override endsBefore({ attributes }: Line): boolean {
    return attributes['event.name'] === FIRST_EVENT;
  }

  override read(record: Line): void {
    const it = record.attributes;
    const { 'event.name': name, 'event.timestamp': time, model } = it;
    if (name === undefined) return;
    const id = it['session.id'] ?? String(resourceOf(record, 'session.id') ?? '');
    this.#firstEvent ??= name;
    this.#lastEvent = name;
    this.time = time;
    this.#latestTime = Math.max(this.#latestTime, time ?? 0);
    this.thread = /^([^#]+)#\d+$/.exec(it.prompt_id ?? '')?.[1] ?? MAIN_THREAD;
    const process = TelemetryReader.writerOf(record);
    const key = `${process} ${time} ${name} ${it.prompt_id} ${it.input_token_count}`;
    const known = this.#sessions.get(id);
    if (known) this.part = known;
    // A fallback to another model goes on under a new id, while the log keeps the old one.
    else if (name === 'gemini_cli.flash_fallback' && this.part) (this.part.related ??= []).push(id);
    else this.begin('telemetry', id, time).marks.push(key);
    this.#sessions.set(id, this.part);

    const purpose = purposeOf(it.role);
    const particulars = { purpose, clues: { model } };
    if (name === 'gemini_cli.agent.start' && it.agent_id) {
      this.noteSubagent(it.agent_id, it.agent_name);
    } else if (name === 'gemini_cli.api_request') this.lose('unanswered', particulars);
    else if (name === 'gemini_cli.api_error') {
      this.#answer(purpose);
      if (!isRefusal(it.status_code)) this.lose('reply_lost', particulars);
    } else if (name === 'gemini_cli.api_response') {
      this.#answer(purpose);
      // Parallel calls can look alike. Only a stretch that was appended twice goes back in time.
      if (this.isRepeat(key) && (time ?? 0) < this.#latestTime) return;
      if (it.input_token_count === 0) return void this.lose('no_usage', particulars);
      const counts = countsOf(
        it.input_token_count,
        it.tool_token_count,
        it.cached_content_token_count,
        it.output_token_count,
        it.thoughts_token_count,
      );
      if (contradicts(it.total_token_count, counts)) this.lose('wrong_total', particulars);
      this.add(counts, { key, model, purpose });
    } else if (it['gen_ai.response.id'] && it['gen_ai.usage.input_tokens']) {
      // The record that follows a response repeats it, and alone has the provider's id.
      const call = this.part.entries.at(-1);
      if (call) call.responseId ??= it['gen_ai.response.id'];
    }
  }

  override finish(): void {
    const isWhole = this.#firstEvent === FIRST_EVENT && this.#lastEvent === LAST_EVENT;
    for (const part of this.#sessions.values()) part.canProve = isWhole;
  }

  /** An answer names no request, so it goes to the latest that is open, if possible of its own kind. */
  #answer(purpose: Purpose | undefined): void {
    const open = this.part.gaps.filter((gap) => this.gaps.is('unanswered', gap));
    const own = open.findLast((gap) => gap.thread === this.thread && gap.purpose === purpose);
    this.retract(own ?? open.at(-1));
  }
}
