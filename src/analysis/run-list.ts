/** The rows of `runs`, and the short ids by which `show` finds a run. */
import type { ModelUsage } from '../accounting/model-usage-schema.js';
import { toModelUsage } from '../accounting/model-usage.js';
import { normalize } from '../accounting/normalize.js';
import { stateOf, type State } from '../accounting/tally.js';
import { sumUsage } from '../accounting/usage.js';
import { groupBy, rankedBy, sortedUnique } from '../collections.js';
import { provenanceOf, type Provenance } from './basis.js';
import { isoTime } from './calendar.js';
import type { RunReport } from './report-schema.js';
import { buildOverview, type Audit } from './report.js';
import type { Run } from './run.js';

export interface RunRow extends Pick<RunReport, 'id' | 'harness' | 'started_at' | 'labels'> {
  /** A start of the id that no other run of the audit shares or, if that is long, its end. */
  short_id: string;
  /** The repository, with worktrees and subfolders folded into it. */
  project: string | null;
  state: State;
  /** The codes that were lifted for this run. */
  assumed: string[];
  /** The calls that were seen. */
  calls: number | null;
  /** The largest input of one call. */
  peak_context_tokens: number | null;
  model_usage: ModelUsage;
}

const SHORT_ID = { start: 8, longestStart: 13, end: 7 };

/** Runs rank by what was seen. By its floor, a large run that is in doubt would rank as small. */
const RANKS = {
  cost: ({ usage }) => Math.max(usage.range?.floor.cost ?? 0, usage.observed.estimated_cost ?? 0),
  tokens: ({ usage: { observed } }) => (observed.input_tokens ?? 0) + (observed.output_tokens ?? 0),
  calls: ({ usage }) => usage.observed.requests ?? 0,
  context: (run) => peakContextOf(run) ?? 0,
  date: ({ evidence }) => evidence.startedAt ?? 0,
} satisfies Record<string, (run: Run) => number>;

export type RunOrder = keyof typeof RANKS;
export const RUN_ORDERS = Object.keys(RANKS) as readonly RunOrder[];

/** What `runs --json` prints. */
export interface RunList extends Provenance {
  schema_version: 1;
  sorted_by: RunOrder;
  runs: RunRow[];
  /** The runs that `--top` left off the list, with their sum. */
  others: { runs: number; model_usage: ModelUsage } | null;
}

export interface RunListOptions {
  /** The default is `cost`. */
  sort?: RunOrder;
  /** How many runs to list. The default is all. */
  top?: number;
}

export function buildRunList(audit: Audit, options: RunListOptions): RunList {
  const runs = [...audit.runs];
  const { sort = 'cost', top = Infinity } = options;
  const ranked = rankRuns(runs, sort);
  const others = ranked.slice(top).map(({ usage }) => usage);
  return {
    schema_version: 1,
    ...provenanceOf(buildOverview(runs, { ...audit.context, by: undefined })),
    sorted_by: sort,
    runs: rowsOf(ranked.slice(0, top), audit.ids),
    others:
      others.length > 0
        ? { runs: others.length, model_usage: toModelUsage(sumUsage(others)) }
        : null,
  };
}

/** The largest, or the latest, first. */
export function rankRuns(runs: readonly Run[], order: RunOrder): Run[] {
  return rankedBy(runs, (run) => [RANKS[order](run), RANKS.tokens(run)]);
}

/** Keeps the first few in an order, as the runs come. */
export class TopRuns {
  runs: Run[] = [];

  constructor(
    readonly order: RunOrder,
    readonly count: number,
  ) {}

  add(run: Run): void {
    const last = this.runs[this.count - 1];
    const lead = last
      ? RANKS[this.order](run) - RANKS[this.order](last) || RANKS.tokens(run) - RANKS.tokens(last)
      : 1;
    if (lead > 0) this.runs = rankRuns([...this.runs, run], this.order).slice(0, this.count);
  }
}

export function rowsOf(chosen: readonly Run[], allIds: readonly string[]): RunRow[] {
  const shortIds = shortIdsOf(
    chosen.map(({ evidence }) => evidence.id),
    allIds,
  );
  return chosen.map((run) => {
    const { id, harness, startedAt, labels } = run.evidence;
    return {
      id,
      short_id: shortIds.get(id) ?? id,
      harness,
      project: run.project ?? null,
      started_at: isoTime(startedAt) ?? null,
      state: stateOf(run.usage.causes),
      assumed: run.assumed,
      calls: run.usage.observed.requests,
      peak_context_tokens: peakContextOf(run),
      labels,
      model_usage: toModelUsage(run.usage),
    };
  });
}

/** Trials of one task, such as `fix-the-queue__gPApBGF`, differ only at the end of their ids. */
export function shortIdsOf(ids: readonly string[], all = ids): Map<string, string> {
  // Only an id with the same start or end could be mistaken for one of these.
  const starts = new Set(ids.map((id) => id.slice(0, SHORT_ID.start)));
  const ends = new Set(ids.map((id) => id.slice(-SHORT_ID.end)));
  const isAlike = (id: string): boolean =>
    starts.has(id.slice(0, SHORT_ID.start)) || ends.has(id.slice(-SHORT_ID.end));
  const inOrder = ids.length > 0 ? sortedUnique(all.filter(isAlike)) : [];
  const shared = (a: string, b = ''): number => {
    let length = 0;
    while (length < a.length && a[length] === b[length]) length++;
    return length;
  };
  const byEnd = groupBy(inOrder, (id) => id.slice(-SHORT_ID.end));
  return new Map(
    inOrder.map((id, at) => {
      // In sorted order, an id shares its longest start with one of its two neighbours.
      const needed = Math.max(shared(id, inOrder[at - 1]), shared(id, inOrder[at + 1])) + 1;
      const end = id.slice(-SHORT_ID.end);
      // An end that begins with a dash would be taken for an option.
      const isEndBetter =
        needed > SHORT_ID.longestStart && byEnd.get(end)?.length === 1 && /^\w/.test(end);
      return [id, isEndBetter ? end : startOf(id, Math.max(SHORT_ID.start, needed))];
    }),
  );
}

/** An id that is made of words, and not of hexadecimal digits, is not cut in the middle of one. */
function startOf(id: string, length: number): string {
  const start = id.slice(0, length);
  const restOfWord = /^[a-z]{1,6}(?![a-z])/i.exec(id.slice(length))?.[0] ?? '';
  return /[g-z]/i.test(start) ? start + restOfWord : start;
}

/** A whole id wins over the ids that it begins, and those win over the ids that it ends. */
export function runsNamed(name: string, runs: readonly Run[]): Run[] {
  const tests = [
    (id: string) => id === name,
    (id: string) => id.startsWith(name),
    (id: string) => name.length >= SHORT_ID.end && id.endsWith(name),
  ];
  const found = tests.map((test) => runs.filter(({ evidence }) => test(evidence.id)));
  return found.find((it) => it.length > 0) ?? [];
}

function peakContextOf({ evidence }: Run): number | null {
  let peak: number | null = null;
  for (const { kind, counts, convention } of evidence.entries) {
    const input = kind === 'call' ? normalize(counts, convention).counts.input_tokens : null;
    if (input !== null) peak = Math.max(peak ?? 0, input);
  }
  return peak;
}
