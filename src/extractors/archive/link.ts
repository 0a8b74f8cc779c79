import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Interval } from '../../accounting/gaps.js';
import { EVERYTHING, setOf } from '../../accounting/measures.js';
import { fromModelUsage } from '../../accounting/model-usage.js';
import { firstIssue } from '../../errors.js';
import { asNumber, asObject, asTime } from '../../json.js';
import type { ScannedFile } from '../extractor.js';
import { unreadableRun } from '../runs.js';
import { archiveGaps } from './gaps.js';
import { VERSION } from './records.js';
import type { StoredRun } from './scan.js';
import { runRow, type RunRow, type StoredGaps } from './schema.js';

/** Copies and earlier states of a run stay apart here: the `unify` stage settles them. */
export function linkArchive(files: readonly ScannedFile<StoredRun[]>[]): RunEvidence[] {
  return files.flatMap(({ path, facts }) => facts.map((stored) => open(stored, path)));
}

function open({ head, line, entries }: StoredRun, file: string): RunEvidence {
  const refuse = (name: 'too_new' | 'damaged', detail: string): RunEvidence =>
    unreadableRun(file, 'archive', [archiveGaps.at(name, { file, line }, { detail })]);
  const version = asNumber(asObject(head).version) ?? VERSION;
  if (version > VERSION) return refuse('too_new', `version ${version}`);
  const { data: row, error } = runRow.safeParse(head);
  if (error) return refuse('damaged', head ? firstIssue(error) : 'it has no row for its run');

  const pathAt = (index: number): string => row.files[index]?.path ?? file;
  for (const entry of entries) entry.file = pathAt(Number(entry.file));
  const isWhole = entries.length === row.rows;
  const gaps = gapsOf(row.gaps, pathAt);
  // Rows beyond the stated number may be repeats, or another run's.
  const doubts = entries.length > row.rows ? 'everything' : undefined;
  if (!isWhole) gaps.push(archiveGaps.at('damaged', { file, line }, { doubts }));
  const traces = row.files.filter(({ records }) => records !== undefined);
  return {
    id: row.run,
    harness: row.harness,
    source: row.source,
    outcome: row.outcome,
    startedAt: asTime(row.started_at),
    span: intervalOf(row.span),
    aliases: row.aliases,
    labels: row.labels,
    files: [file],
    entries,
    gaps,
    reduced: row.sums?.map((sum) => ({
      usage: fromModelUsage(sum.model_usage),
      gaps: gapsOf(sum.gaps, pathAt),
    })),
    harnessEstimates: row.harness_estimates,
    claimed: row.claimed,
    recording: row.recording,
    mayRepeat: row.may_repeat,
    isUnreadable: row.is_unreadable,
    archived: {
      files: traces.filter((it) => !it.is_copy).map(({ path }) => path),
      // A file that has lost rows vouches for none of its traces, so a whole copy replaces it.
      records: new Map(traces.map(({ path, records = 0 }) => [path, isWhole ? records : -1])),
    },
  };
}

function gapsOf(stored: StoredGaps, pathAt: (index: number) => string): Gap[] {
  return stored.flatMap(({ places, nulls, ...kind }) =>
    places.map(({ file, interval, ...place }) => ({
      measures: nulls ? setOf(nulls) : EVERYTHING,
      file: pathAt(file),
      interval: intervalOf(interval),
      ...kind,
      ...place,
    })),
  );
}

function intervalOf(stored: RunRow['span']): Interval | undefined {
  return stored && { from: stored.from ?? -Infinity, until: stored.until ?? Infinity };
}
