/** Decides which rows and reports are copies of one another, and which copy is the latest. */
import { countsKey, totalOf } from '../../accounting/counts.js';
import { groupBy, rankedBy } from '../../collections.js';
import type { Session } from './records.js';
import type { ProcessReport, UncountedTrace } from './scan.js';

/**
 * Hermes's API server makes a session's id from its opening prompt, so several profiles can hold
 * different sessions under one id. Their start times differ, and are added to their ids.
 */
export function separateNamesakes(sessions: Session[]): Session[] {
  const dated = sessions.filter(({ startedAt }) => startedAt !== undefined);
  const namesakes = new Map(
    [...groupBy(dated, ({ id }) => id)].filter(([, rows]) =>
      rows.some(({ startedAt }) => startedAt !== rows[0]?.startedAt),
    ),
  );
  if (namesakes.size === 0) return sessions;
  /**
   * Of several sessions with the parent's id, takes one that began before the child: the one in the
   * child's own file, or else the latest.
   */
  const parentOf = (id: string | undefined, child: Session): string | undefined => {
    const [parent] = rankedBy(namesakes.get(id ?? '') ?? [], ({ startedAt = 0, file }) => [
      startedAt <= (child.startedAt ?? Infinity),
      file === child.file,
      startedAt,
    ]);
    return parent ? `${id}@${parent.startedAt}` : id;
  };
  return sessions.map((it) => ({
    ...it,
    ...(namesakes.has(it.id) && { id: `${it.id}@${it.startedAt}`, sharedId: it.id }),
    parentId: parentOf(it.parentId, it),
    delegatedBy: parentOf(it.delegatedBy, it),
  }));
}

/**
 * Counters only grow and a resumed session keeps its row, so its latest copy holds all others. It
 * gets the side calls of the latest database, even if an export is later still.
 */
export function latestSession(copies: readonly Session[]): Session {
  if (copies.length === 1) return copies[0] as Session;
  const ranked = rankedBy(copies, ({ sum, transcript, stored, ended, hasTitle }) => [
    sum.requests ?? 0,
    sum.counts.output_tokens || 0,
    transcript.lastTime,
    stored !== undefined,
    totalOf(stored?.side ?? []).output_tokens || 0,
    !stored?.hasRunningSubagent,
    ended,
    hasTitle,
    transcript.replies,
  ]);
  return { ...(ranked[0] as Session), stored: ranked.find(({ stored }) => stored)?.stored };
}

/**
 * One report for each process of a session: that with the most side calls, then one that has its
 * first line, then that which shows the most losses, since another may lack the line that does. A
 * stream that was cut yields to its whole copy.
 */
export function distinctProcesses(processes: readonly ProcessReport[]): ProcessReport[] {
  const whole = processes.filter((report) => report.sum);
  const finished = new Set(whole.map((report) => report.startedAt));
  const cut = processes.filter((it) => !it.sum && !(it.startedAt && finished.has(it.startedAt)));
  const byProcess = groupBy([...whole, ...cut], ({ sum, startedAt }) =>
    sum ? countsKey(sum.counts) : startedAt,
  );
  return [...byProcess.values()].flatMap((copies) =>
    rankedBy(copies, (it) => [it.side.length, !!it.startedAt, it.losses.length]).slice(0, 1),
  );
}

/** Of the files that show one session with no counts, the one with the most replies is taken. */
export function distinctTraces(traces: readonly UncountedTrace[]): UncountedTrace[] {
  return [...groupBy(traces, ({ id, code }) => `${id} ${code}`).values()].flatMap((alike) => {
    const [fullest] = rankedBy(alike, (it) => [it.assistantMessages]);
    return alike.filter(({ file }) => file === fullest?.file);
  });
}
