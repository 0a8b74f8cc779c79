/** Splits a file into its logs and streams, and reads the three forms that only repeat calls. */
import { readCount } from '../../accounting/counts.js';
import { MAIN_THREAD, type Entry } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { getOrCreate } from '../../collections.js';
import type { Database } from '../../input/sqlite.js';
import { asString, asTime } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { copilotGaps } from './gaps.js';
import {
  countsOf,
  formOf,
  modelMetrics,
  newCopilotPart,
  spanAttributes,
  sumsOf,
  type CopilotPart,
  type Line,
} from './records.js';
import { EventReader } from './scan-events.js';

const SPAN_FAILED = 2;

export class CopilotScanner implements Scanner<CopilotPart[], Line> {
  readonly #file: string;
  readonly #parts: CopilotPart[] = [];
  readonly #spans = new Map<string, CopilotPart>();
  #events: EventReader | undefined;

  constructor(file: string) {
    this.#file = file;
  }

  read(record: Line, line: number): void {
    const { type } = record;
    const form = this.#events && type?.includes('.') ? 'event' : formOf(record);
    const place = { file: this.#file, line };
    if (form === 'spans') return this.#readSpan(record, place);
    if (form === 'usage') {
      const entries = sumsOf(record.modelMetrics.read(modelMetrics), place);
      const ids = entries.map(({ model, requests }) => `${model} ${requests}`);
      this.#parts.push({
        ...newCopilotPart('usage', '', place),
        startedAt: record.sessionStartTime,
        entries,
        ids,
      });
      return;
    }
    if (type === undefined || !(form || this.#events)) return;
    // A log never holds an event that is marked as ephemeral, so that begins a stream.
    if (type === 'session.start' || (record.ephemeral && this.#events?.part.sessionId))
      this.#endEvents();
    (this.#events ??= new EventReader(record, place)).read(record, line);
    if (type === 'result') this.#endEvents();
  }

  finish(): CopilotPart[] {
    this.#endEvents();
    return this.#parts.concat([...this.#spans.values()]);
  }

  #endEvents(): void {
    if (this.#events) this.#parts.push(this.#events.finish());
    this.#events = undefined;
  }

  /** A `chat` span is one attempt. An `invoke_agent` span only adds up those below it. */
  #readSpan(record: Line, place: Place): void {
    const it = record.attributes.read(spanAttributes);
    const { 'gen_ai.conversation.id': session, 'gen_ai.operation.name': operation } = it;
    const {
      spanId = `line ${place.line}`,
      endTime: [seconds, nanos = 0],
    } = record;
    if (session === undefined) return;
    const part = getOrCreate(this.#spans, session, () => newCopilotPart('spans', session, place));
    const time = seconds && Math.floor(seconds * 1000 + nanos / 1e6);
    part.records++;
    part.startedAt ??= time;
    if (operation === 'invoke_agent') part.agents[spanId] = it['gen_ai.agent.name'];
    if (operation !== 'chat') return;
    const counts = countsOf({
      inputTokens: it['gen_ai.usage.input_tokens'],
      cacheReadTokens: it['gen_ai.usage.cache_read.input_tokens'],
      cacheWriteTokens: it['gen_ai.usage.cache_write.input_tokens'],
      outputTokens: it['gen_ai.usage.output_tokens'],
      reasoningTokens: it['gen_ai.usage.reasoning.output_tokens'],
    });
    if (counts.input_tokens !== null) {
      part.ids.push(spanId);
      part.entries.push({
        kind: 'call',
        ...place,
        counts,
        time,
        model: it['gen_ai.response.model'] ?? it['gen_ai.request.model'],
        responseId: it['gen_ai.response.id'],
        thread: it['github.copilot.initiator'] === 'sub-agent' ? record.parentSpanId : MAIN_THREAD,
        purpose: 'conversation',
      });
    } else if (record.status.code !== SPAN_FAILED || it['gen_ai.response.time_to_first_chunk']) {
      // An error before the first chunk may be a refusal, which is free.
      part.marks.push(spanId);
      part.gaps.push(copilotGaps.at('attempt_failed', place, { interval: instant(time) }));
    }
  }
}

/** `session-store.db` has a row for each call of every session, from 1.0.73. */
export function scanStore(database: Database, file: string): CopilotPart[] | undefined {
  if (!database.tables.has('assistant_usage_events')) return undefined;
  const parts = new Map<unknown, CopilotPart>();
  // SQLite's own default for a time is in UTC, and does not say so.
  const timeOf = (cell: unknown): number | undefined =>
    asTime(asString(cell)?.replace(/^(\S+) ([\d:.]+)$/, '$1T$2Z'));
  for (const row of database.rows('SELECT * FROM assistant_usage_events ORDER BY rowid')) {
    const place = { file, line: Number(row.id) || 1 };
    const part = getOrCreate(parts, row.session_id, () =>
      newCopilotPart('store', String(row.session_id), place),
    );
    const time = timeOf(row.created_at);
    const counts = countsOf(
      {
        inputTokens: readCount(row.input_tokens),
        cacheReadTokens: readCount(row.cache_read_tokens),
        cacheWriteTokens: readCount(row.cache_write_tokens),
        outputTokens: readCount(row.output_tokens),
        reasoningTokens: readCount(row.reasoning_tokens),
      },
      row.api_endpoint,
    );
    const entry: Entry = {
      kind: 'call',
      ...place,
      counts,
      time,
      model: asString(row.model),
      thread: asString(row.agent_id) ?? MAIN_THREAD,
      purpose: row.initiator === 'compaction' ? 'compaction' : 'conversation',
    };
    part.records++;
    if (counts.input_tokens === null)
      part.gaps.push(copilotGaps.at('no_usage', place, { interval: instant(time) }));
    else {
      part.entries.push(entry);
      part.ids.push(`${place.line} ${time}`);
    }
  }
  const sessions = database.tables.has('sessions') ? database.rows('SELECT * FROM sessions') : [];
  for (const { id, cwd, created_at } of sessions) {
    Object.assign(parts.get(id) ?? {}, { project: asString(cwd), startedAt: timeOf(created_at) });
  }
  return parts.size > 0 ? [...parts.values()] : undefined;
}
