import { mapCounts } from '../../accounting/counts.js';
import { PURPOSES, type Entry } from '../../accounting/evidence.js';
import { isObjectAt, wholeOf } from '../../input/fields.js';
import { type EveryMember } from '../../providers/reply.js';
import type { Scanner } from '../extractor.js';
import { isCallRow, SCHEMA, type Row } from './records.js';

export interface StoredRun {
  /** The run's own row, not yet checked. Absent if the calls came without one. */
  head: unknown;
  line: number;
  /** Each has the index of its file in place of a path. */
  entries: Entry[];
}

export function scanner(): Scanner<StoredRun[], Row> {
  const runs: StoredRun[] = [];
  return {
    read(row, line) {
      if (row.schema === SCHEMA) runs.push({ head: wholeOf(row), line, entries: [] });
      else if (isCallRow(row)) {
        if (runs.length === 0) runs.push({ head: undefined, line, entries: [] });
        runs.at(-1)?.entries.push(entryOf(row));
      }
    },
    finish: () => runs,
  };
}

function entryOf(row: Row): Entry {
  const { interval, reported_cost: cost, tools, purpose } = row;
  // A member that is added to `Entry` fails to compile here until it is stored.
  const entry: EveryMember<Entry> = {
    kind: row.record === 'call' ? 'call' : 'remainder',
    counts: {
      input_tokens: row.input,
      cached_input_tokens: row.cache_read,
      cache_write_input_tokens: row.cache_write,
      output_tokens: row.output,
      reasoning_tokens: row.reasoning,
    },
    convention: undefined,
    model: row.model,
    likelyModel: row.likely_model,
    provider: row.provider,
    responseId: row.id,
    time: row.time,
    interval: isObjectAt(interval)
      ? { from: interval.from ?? -Infinity, until: interval.until ?? Infinity }
      : undefined,
    thread: row.thread,
    subagent: row.subagent,
    purpose: PURPOSES.find((it) => it === purpose),
    tools: tools.length > 0 ? tools.map((name) => name ?? '') : undefined,
    isTraced: row.traced ?? undefined,
    outputInRemainder: row.output_in_remainder ?? undefined,
    requests: row.requests,
    cacheWrite1hTokens: row.write_1h,
    tier: row.tier,
    region: row.region,
    webSearches: row.web_searches,
    fileSearches: row.file_searches,
    audioInputTokens: row.audio_input,
    earlyRefusal: row.early_refusal,
    reportedCost: isObjectAt(cost)
      ? { amount: cost.amount ?? NaN, currency: cost.currency ?? '' }
      : undefined,
    file: String(row.file),
    line: row.line ?? 1,
  };
  if (isObjectAt(row.as_stated)) restoreStated(entry, row.as_stated);
  return entry;
}

function restoreStated(entry: Entry, stated: Row['as_stated']): void {
  const counts = { ...entry.counts, input_tokens: stated.input, output_tokens: stated.output };
  entry.counts = mapCounts((field) => (stated.invalid.includes(field) ? NaN : counts[field]));
  entry.convention = {
    inputIncludesCache: stated.input_includes_cache ?? null,
    outputIncludesReasoning: stated.output_includes_reasoning ?? null,
  };
}
