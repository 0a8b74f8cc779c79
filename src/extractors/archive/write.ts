/** Turns a run into the text of its file. The same evidence always gives the same bytes. */
import { invalidFields } from '../../accounting/counts.js';
import { INCLUSIVE, pathsOf, sourceOf } from '../../accounting/evidence.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { EVERYTHING, membersOf } from '../../accounting/measures.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { normalize } from '../../accounting/normalize.js';
import { isoTime } from '../../analysis/calendar.js';
import { getOrCreate, groupBy, sortedUnique, unique } from '../../collections.js';
import type { EveryMember } from '../../providers/reply.js';
import { SCHEMA, VERSION } from './records.js';
import type { CallRow, RunRow, StoredGaps } from './schema.js';

type IndexOf = (path: string) => number;

/** `recordsIn` says how many records each of the run's traces has. */
export function archiveText(run: RunEvidence, recordsIn: (path: string) => number): string {
  const own = new Set(run.files);
  const files: RunRow['files'] = unique([...own, ...sortedUnique(pathsOf(run))]).map((path) => ({
    path,
    records: recordsIn(path),
    is_copy: own.has(path) ? undefined : true,
  }));
  const indexes = new Map(files.map(({ path }, index) => [path, index]));
  const indexOf: IndexOf = (path) => getOrCreate(indexes, path, () => files.push({ path }) - 1);
  const calls = run.entries.map((entry) => callRow(run.id, entry, indexOf));
  const head: RunRow = {
    schema: SCHEMA,
    version: VERSION,
    record: 'run',
    run: run.id,
    rows: calls.length,
    harness: run.harness,
    source: sourceOf(run),
    outcome: run.outcome,
    started_at: isoTime(run.startedAt),
    span: run.span,
    aliases: sortedUnique(run.aliases ?? []),
    // Who ran something is personal, and only `--by user` may show it.
    labels: Object.fromEntries(Object.entries(run.labels).filter(([name]) => name !== 'user')),
    files,
    gaps: storedGaps(run.gaps, indexOf),
    sums: run.reduced?.length
      ? run.reduced.map(({ usage, gaps }) => ({
          model_usage: toModelUsage(usage),
          gaps: storedGaps(gaps, indexOf),
        }))
      : undefined,
    harness_estimates: Object.fromEntries(
      Object.entries(run.harnessEstimates ?? {}).filter(([, amount]) => Number.isFinite(amount)),
    ),
    claimed: run.claimed,
    recording: run.recording,
    may_repeat: run.mayRepeat,
    is_unreadable: run.isUnreadable || undefined,
  };
  return [head, ...calls].map((row) => `${JSON.stringify(row)}\n`).join('');
}

function callRow(run: string, entry: Entry, indexOf: IndexOf): EveryMember<CallRow> {
  const { counts, faults } = normalize(entry.counts, entry.convention);
  return {
    record: entry.kind,
    run,
    time: isoTime(entry.time),
    interval: entry.interval,
    model: entry.model,
    likely_model: entry.likelyModel,
    provider: entry.provider,
    id: entry.responseId,
    input: counts.input_tokens ?? undefined,
    cache_read: counts.cached_input_tokens ?? undefined,
    cache_write: counts.cache_write_input_tokens ?? undefined,
    output: counts.output_tokens ?? undefined,
    reasoning: counts.reasoning_tokens ?? undefined,
    as_stated: faults.length > 0 ? asStated(entry) : undefined,
    output_in_remainder: entry.outputInRemainder || undefined,
    requests: entry.requests,
    thread: entry.thread,
    subagent: entry.subagent,
    purpose: entry.purpose,
    tools: entry.tools?.length ? entry.tools.slice() : undefined,
    traced: entry.isTraced || undefined,
    write_1h: entry.cacheWrite1hTokens,
    tier: entry.tier,
    region: entry.region,
    web_searches: entry.webSearches,
    file_searches: entry.fileSearches,
    audio_input: entry.audioInputTokens,
    early_refusal: entry.earlyRefusal,
    reported_cost: entry.reportedCost,
    file: indexOf(entry.file),
    line: entry.line,
  };
}

function asStated({ counts, convention = INCLUSIVE }: Entry): CallRow['as_stated'] {
  const invalid = invalidFields(counts);
  const valid = (field: 'input_tokens' | 'output_tokens'): number | undefined =>
    invalid.includes(field) ? undefined : (counts[field] ?? undefined);
  return {
    input: valid('input_tokens'),
    output: valid('output_tokens'),
    invalid,
    input_includes_cache: convention.inputIncludesCache,
    output_includes_reasoning: convention.outputIncludesReasoning,
  };
}

/** A long session has the same gap at hundreds of places, so its words are stored once. */
function storedGaps(gaps: readonly Gap[], indexOf: IndexOf): StoredGaps {
  const kindOf = (gap: Gap): Omit<StoredGaps[number], 'places'> => {
    const { code, reason, kind, measures, hides, doubts, detail, remedy } = gap;
    const nulls = measures === EVERYTHING ? undefined : membersOf(measures).slice();
    return { code, reason, kind, nulls, hides, doubts, detail, remedy };
  };
  return Array.from(groupBy(gaps, (gap) => JSON.stringify(kindOf(gap))).values(), (alike) => ({
    ...kindOf(alike[0] as Gap),
    places: alike.map(
      ({ file, line, model, thread, subagent, purpose, interval, clues: given }) => {
        const clues = storedClues(given);
        return { file: indexOf(file), line, model, thread, subagent, purpose, interval, clues };
      },
    ),
  }));
}

function storedClues(clues: Gap['clues'] = {}): Record<string, string | number> | undefined {
  const stated = Object.entries(clues).filter(
    ([, it]) => typeof it === 'string' || Number.isFinite(it),
  );
  return stated.length > 0 ? Object.fromEntries(stated) : undefined;
}
