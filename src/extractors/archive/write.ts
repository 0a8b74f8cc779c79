/** Turns a run into the text of its file. The same evidence always gives the same bytes. */
import { COUNT_FIELDS } from '../../accounting/counts.js';
import { INCLUSIVE, pathsOf, sourceOf } from '../../accounting/evidence.js';
import type { Entry, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { EVERYTHING, membersOf } from '../../accounting/measures.js';
import { toModelUsage } from '../../accounting/model-usage.js';
import { normalize } from '../../accounting/normalize.js';
import { isoTime } from '../../analysis/identity.js';
import { getOrCreate, groupBy, sortedUnique } from '../../collections.js';
import { SCHEMA, VERSION } from './records.js';
import type { CallRow, RunRow, StoredGaps } from './schema.js';

type IndexOf = (path: string) => number;

/** `recordsIn` says how many records each of the run's traces has. */
export function archiveText(run: RunEvidence, recordsIn: (path: string) => number): string {
  const own = new Set(run.files);
  const files: RunRow['files'] = sortedUnique(pathsOf(run)).map((path) => ({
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
    labels: run.labels,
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

function callRow(run: string, it: Entry, indexOf: IndexOf): CallRow {
  const { counts, faults } = normalize(it.counts, it.convention);
  return {
    record: it.kind,
    run,
    time: isoTime(it.time),
    interval: it.interval,
    model: it.model,
    provider: it.provider,
    id: it.responseId,
    input: counts.input_tokens ?? undefined,
    cache_read: counts.cached_input_tokens ?? undefined,
    cache_write: counts.cache_write_input_tokens ?? undefined,
    output: counts.output_tokens ?? undefined,
    reasoning: counts.reasoning_tokens ?? undefined,
    as_stated: faults.length > 0 ? asStated(it) : undefined,
    output_in_remainder: it.outputInRemainder || undefined,
    requests: it.requests,
    thread: it.thread,
    subagent: it.subagent,
    purpose: it.purpose,
    tools: it.tools?.length ? it.tools.slice() : undefined,
    traced: it.isTraced || undefined,
    write_1h: it.cacheWrite1hTokens,
    tier: it.tier,
    region: it.region,
    web_searches: it.webSearches,
    file_searches: it.fileSearches,
    audio_input: it.audioInputTokens,
    early_refusal: it.earlyRefusal,
    reported_cost: it.reportedCost,
    file: indexOf(it.file),
    line: it.line,
  };
}

function asStated({ counts, convention = INCLUSIVE }: Entry): CallRow['as_stated'] {
  const invalid = COUNT_FIELDS.filter((field) => {
    const count = counts[field];
    return count !== null && !(Number.isSafeInteger(count) && count >= 0);
  });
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
    places: alike.map(({ file, line, model, thread, subagent, purpose, interval, clues }) => {
      const stated = Object.entries(clues ?? {}).filter(
        ([, clue]) => typeof clue === 'string' || Number.isFinite(clue),
      );
      const known = stated.length > 0 ? Object.fromEntries(stated) : undefined;
      return {
        file: indexOf(file),
        line,
        model,
        thread,
        subagent,
        purpose,
        interval,
        clues: known,
      };
    }),
  }));
}
