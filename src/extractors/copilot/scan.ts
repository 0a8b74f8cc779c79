/** Tells the forms apart, and reads the three that only repeat a log's calls. */
import { readCount } from '../../accounting/counts.js';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import { isObjectAt } from '../../input/fields.js';
import type { Database } from '../../input/sqlite.js';
import { asString, asTime } from '../../json.js';
import { scannedInParts } from '../parts.js';
import { CopilotReader, countsOf, sumsOf, type CopilotPart, type Line } from './records.js';
import { EventReader } from './scan-events.js';

const EVENT_TYPE =
  /^(?:(?:session|assistant|user|system|tool|model|subagent|hook|skill|permission)\.|abort$)/;
const SPAN_FAILED = 2;

export const scanning = scannedInParts<CopilotPart, Line>({
  readerOf(record) {
    const { type } = record;
    if (type === undefined) {
      const isUsage = record.modelMetrics.kind === 'object' && record.sessionStartTime;
      return isUsage ? UsageReader : undefined;
    }
    if (type !== 'span' && type !== 'metric')
      return isEvent(type, record) ? EventReader : undefined;
    const isOwn = record.instrumentationScope.name === 'github.copilot';
    return isOwn || (type === 'metric' && record.dataPoints) ? SpanReader : undefined;
  },
  otherwise({ type = '' }, last) {
    const isOpen = last instanceof EventReader && !last.part.outcome;
    return isOpen && type.includes('.') ? EventReader : undefined;
  },
});

function isEvent(type: string, record: Line): boolean {
  if (type === 'result') return record.sessionId !== undefined && record.exitCode !== undefined;
  const isOwn = record.parentId !== 'absent' || record.data.producer || type === 'session.shutdown';
  return isOwn && EVENT_TYPE.test(type) && isObjectAt(record.data);
}

/** The file of `--usage-output-file`: one document, with a session's running total. */
class UsageReader extends CopilotReader {
  override read({ modelMetrics, sessionStartTime }: Line): void {
    const part = this.begin('usage', '', sessionStartTime);
    part.entries = sumsOf(modelMetrics.byModel, this);
    for (const sum of part.entries) sum.key = `${sum.model} ${sum.requests}`;
  }
}

/** A `chat` span is one attempt. An `invoke_agent` span only adds up those below it. */
class SpanReader extends CopilotReader {
  static writerOf(record: Line): string | undefined {
    return record.attributes['gen_ai.conversation.id'];
  }

  override start(first: Line): void {
    const session = SpanReader.writerOf(first);
    if (session) this.begin('spans', session, endOf(first));
  }

  override read(span: Line): void {
    const it = span.attributes;
    const operation = this.part && it['gen_ai.operation.name'];
    if (operation === 'invoke_agent') {
      const subagent = it['gen_ai.agent.name'];
      if (subagent) (this.part.subagents ??= []).push({ thread: span.spanId ?? '', subagent });
    }
    if (operation !== 'chat' || this.isRepeat(span.spanId)) return;
    this.time = endOf(span);
    const counts = countsOf({
      inputTokens: it['gen_ai.usage.input_tokens'],
      cacheReadTokens: it['gen_ai.usage.cache_read.input_tokens'],
      cacheWriteTokens: it['gen_ai.usage.cache_write.input_tokens'],
      outputTokens: it['gen_ai.usage.output_tokens'],
      reasoningTokens: it['gen_ai.usage.reasoning.output_tokens'],
    });
    if (counts.input_tokens !== null) {
      const model = it['gen_ai.response.model'] ?? it['gen_ai.request.model'];
      const thread =
        it['github.copilot.initiator'] === 'sub-agent' ? span.parentSpanId : MAIN_THREAD;
      this.add(counts, { model, thread, responseId: it['gen_ai.response.id'] });
    } else if (span.status.code !== SPAN_FAILED || it['gen_ai.response.time_to_first_chunk']) {
      // An error before the first chunk may be a refusal, which is free.
      this.part.marks.push(span.spanId ?? this.line);
      this.lose('attempt_failed');
    }
  }
}

function endOf({ endTime: [seconds, nanos = 0] }: Line): number | undefined {
  return seconds && Math.floor(seconds * 1000 + nanos / 1e6);
}

/** `session-store.db` has a row for each call of every session, from 1.0.73. */
export function scanStore(database: Database, file: string): CopilotPart[] | undefined {
  if (!database.tables.has('assistant_usage_events')) return undefined;
  const store = new CopilotReader(file);
  // SQLite's own default for a time is in UTC, and does not say so.
  const timeOf = (cell: unknown): number | undefined =>
    asTime(asString(cell)?.replace(/^(\S+) ([\d:.]+)$/, '$1T$2Z'));
  for (const row of database.rows('SELECT * FROM assistant_usage_events ORDER BY rowid')) {
    store.line = Number(row.id) || 1;
    store.time = timeOf(row.created_at);
    store.switchTo('store', String(row.session_id)).records++;
    const stated = {
      inputTokens: readCount(row.input_tokens),
      cacheReadTokens: readCount(row.cache_read_tokens),
      cacheWriteTokens: readCount(row.cache_write_tokens),
      outputTokens: readCount(row.output_tokens),
      reasoningTokens: readCount(row.reasoning_tokens),
    };
    if (stated.inputTokens === null) {
      store.lose('no_usage');
      continue;
    }
    store.add(countsOf(stated, row.api_endpoint), {
      key: `${store.line} ${store.time}`,
      model: asString(row.model),
      thread: asString(row.agent_id) ?? MAIN_THREAD,
      purpose: row.initiator === 'compaction' ? 'compaction' : 'conversation',
    });
  }
  const parts = new Map<unknown, CopilotPart>(store.parts.map((it) => [it.sessionId, it]));
  const sessions = database.tables.has('sessions') ? database.rows('SELECT * FROM sessions') : [];
  for (const { id, cwd, created_at } of sessions) {
    Object.assign(parts.get(id) ?? {}, { project: asString(cwd), startedAt: timeOf(created_at) });
  }
  return parts.size > 0 ? store.parts : undefined;
}
