/** Decides which rows and reports are copies of one another, and which copy is the latest. */
import { totalOf } from '../../accounting/counts.js';
import { groupBy } from '../../collections.js';
import type { Session } from './records.js';
import type { HermesFacts, ProcessReport } from './scan.js';

type Measure<Item> = (item: Item) => number | boolean | null | undefined;

/** Counters only grow and a resumed session keeps its row, so its latest copy holds all others. */
const SESSION_PROGRESS: readonly Measure<Session>[] = [
  ({ sum }) => sum.calls,
  ({ sum }) => sum.counts.output_tokens,
  ({ transcript }) => transcript.lastTime,
  ({ stored }) => stored !== undefined,
  ({ stored }) => stored && totalOf(stored.side).output_tokens,
  ({ stored }) => !stored?.hasRunningSubagent,
  ({ ended }) => ended,
  ({ hasTitle }) => hasTitle,
  ({ transcript }) => transcript.replies,
];

/**
 * Ranks the reports of one process: the most side calls first, then a stream that has its first
 * line, then the fewest losses.
 */
const REPORT_RANKING: readonly Measure<ProcessReport>[] = [
  ({ side }) => side.length,
  ({ startedAt }) => startedAt !== undefined,
  ({ losses }) => -losses.length,
];

/** What a file records, for `settleCopies`: each session in its present state, and each process. */
export function marksOf({ sessions, processes, uncountedTraces }: HermesFacts): string[] {
  return [
    ...uncountedTraces.flatMap(({ id, code, assistantMessages }) =>
      Array.from({ length: assistantMessages + 1 }, (_, at) => `${id} ${code} ${at}`),
    ),
    ...processes.flatMap(
      ({ id, startedAt, sum, side, outcome, statedModel, lastSessionId = id }) => [
        ...(startedAt === undefined && sum ? [] : [`${id} ${startedAt} ${statedModel}`]),
        ...(sum
          ? [JSON.stringify([lastSessionId, sum.counts, sum.calls, side.length, outcome])]
          : []),
      ],
    ),
    ...sessions.map((it) => `${it.id} ${it.startedAt} ${SESSION_PROGRESS.map((of) => of(it))}`),
  ];
}

/**
 * Hermes's API server makes a session's id from its opening prompt, so several profiles can hold
 * different sessions under one id. Their start times differ, and are added to their ids.
 */
export function separateNamesakes(sessions: readonly Session[]): Session[] {
  const dated = sessions.filter(({ startedAt }) => startedAt !== undefined);
  const namesakes = new Map(
    [...groupBy(dated, ({ id }) => id)].filter(([, rows]) =>
      rows.some(({ startedAt }) => startedAt !== rows[0]?.startedAt),
    ),
  );
  /**
   * Of several sessions with the parent's id, takes one that began before the child: the one in the
   * child's own file, or else the latest.
   */
  const parentOf = (id: string | undefined, child: Session): string | undefined => {
    const rows = namesakes.get(id ?? '');
    if (!rows) return id;
    const { startedAt } = greatest(rows, [
      (it) => (it.startedAt ?? 0) <= (child.startedAt ?? Infinity),
      (it) => it.file === child.file,
      (it) => it.startedAt,
    ]);
    return `${id}@${startedAt}`;
  };
  if (namesakes.size === 0) return [...sessions];
  return sessions.map((it) => ({
    ...it,
    ...(namesakes.has(it.id) && { id: `${it.id}@${it.startedAt}`, sharedId: it.id }),
    parentId: parentOf(it.parentId, it),
    delegatedBy: parentOf(it.delegatedBy, it),
  }));
}

/** The newest copy, with the side calls of the newest database even if an export is newer still. */
export function latestSession(copies: readonly Session[]): Session {
  const latest = greatest(copies, SESSION_PROGRESS);
  const stored = copies.filter((copy) => copy.stored);
  if (latest.stored || stored.length === 0) return latest;
  return { ...latest, stored: greatest(stored, SESSION_PROGRESS).stored };
}

/** One report for each process of a session. A stream that was cut yields to its whole copy. */
export function distinctProcesses(processes: readonly ProcessReport[]): ProcessReport[] {
  const whole = processes.filter((report) => report.sum);
  const finished = new Set(whole.map((report) => report.startedAt));
  const cut = processes.filter((it) => !it.sum && !(it.startedAt && finished.has(it.startedAt)));
  const byProcess = groupBy([...whole, ...cut], ({ sum, startedAt }) =>
    sum ? `${sum.counts.input_tokens} ${sum.counts.output_tokens}` : startedAt,
  );
  return Array.from(byProcess.values(), (copies) => greatest(copies, REPORT_RANKING));
}

/** The first item that no other beats, by the first measure in which they differ. */
function greatest<Item>(items: readonly Item[], measures: readonly Measure<Item>[]): Item {
  return items.reduce((best, item) => {
    const leads = measures.map((of) => (Number(of(item)) || 0) - (Number(of(best)) || 0));
    return (leads.find((lead) => lead !== 0) ?? 0) > 0 ? item : best;
  });
}
