/** Makes one run of an attempt log and the harness's own trace of the same work. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { earliest, getOrCreate, groupBy, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { joinRuns, supersede } from '../runs.js';
import { missedByRecorder, placeOf, responseIdsOf, unclaimed } from './coverage.js';
import { HARNESS } from './evidence.js';
import { attemptGaps } from './gaps.js';
import type { Facts } from './logs.js';
import { flagNestedLogs, flagOverlaps, type Witness } from './overlap.js';
import { keyOf, recordingsIn, type Recording } from './recordings.js';

interface Family {
  logs: [Recording, ...Recording[]];
  traces: RunEvidence[];
}

export function joinWithTraces(
  runs: RunEvidence[],
  files: readonly ScannedFile<Facts>[],
): RunEvidence[] {
  const recordings = recordingsIn(runs, files);
  const recorded = new Set(recordings.map(({ run }) => run));
  const byIsMeter = groupBy(recordings, ({ run }) => run.labels.recorder === 'meter');

  // A meter can wrap a program that has a collector, whose log is then one more trace to it.
  const inner = absorb(
    byIsMeter.get(false) ?? [],
    runs.filter((run) => !recorded.has(run)),
  );
  const outer = absorb(byIsMeter.get(true) ?? [], [
    ...inner.rest,
    ...inner.witnesses.map(({ run }) => run),
  ]);
  const rest = new Set(outer.rest);
  const witnesses = [...outer.witnesses, ...inner.witnesses.filter(({ run }) => rest.delete(run))];
  flagOverlaps(witnesses, [...rest]);
  return [...witnesses.map(({ run }) => run), ...rest];
}

function absorb(
  logs: readonly Recording[],
  others: readonly RunEvidence[],
): { witnesses: Witness[]; rest: RunEvidence[] } {
  flagNestedLogs(logs);
  const families = familiesOf(logs, others);
  const absorbed = new Set(families.flatMap(({ traces }) => traces));
  return { witnesses: families.map(merge), rest: others.filter((run) => !absorbed.has(run)) };
}

/** One log can cover several sessions, and a resumed session can span several logs. */
function familiesOf(logs: readonly Recording[], others: readonly RunEvidence[]): Family[] {
  const holders = new Map<string, Recording[]>();
  for (const log of logs) {
    for (const key of [...responseIdsOf([log.run]), ...log.links.keys()]) {
      getOrCreate(holders, key, () => []).push(log);
    }
  }
  const parents = new Map<Recording, Recording>();
  const rootOf = (log: Recording): Recording => {
    let root = log;
    for (let parent; (parent = parents.get(root));) root = parent;
    if (root !== log) parents.set(log, root);
    return root;
  };
  const attached: { trace: RunEvidence; log: Recording }[] = [];
  for (const trace of logs.length > 0 ? others : []) {
    const keys = [keyOf(trace), ...responseIdsOf([trace])];
    const [log, ...more] = unique(keys.flatMap((key) => holders.get(key) ?? []).map(rootOf));
    if (!log) continue;
    for (const root of more) parents.set(root, log);
    attached.push({ trace, log });
  }
  const tracesByRoot = groupBy(attached, ({ log }) => rootOf(log));
  return [...groupBy(logs, rootOf)].map(([root, members]) => ({
    logs: members as Family['logs'],
    traces: (tracesByRoot.get(root) ?? []).map(({ trace }) => trace),
  }));
}

/** The wire gives the counts. It lifts the traces' blind spots, but their losses stay. */
function merge({ logs, traces }: Family): Witness {
  const [first, ...later] = logs;
  const endedAt = logs.reduce((last, log) => Math.max(last, log.endedAt), 0);
  if (traces.length === 0) return { run: first.run, endedAt, unexplained: first.run.entries };

  const wire = later.reduce((run, log) => joinRuns(run, log.run), first.run);
  const missed = missedByRecorder(wire.entries, traces);
  const harnesses = unique(traces.map(({ harness }) => harness));
  const run: RunEvidence = {
    ...traces.reduce((winner, trace) => supersede(winner, trace), wire),
    harness: (harnesses.length === 1 && harnesses[0]) || HARNESS,
    outcome: (later.at(-1) ?? first).run.outcome,
    startedAt: earliest([wire, ...traces].map(({ startedAt }) => startedAt)),
    entries: [...wire.entries, ...missed.entries],
    gaps: [...wire.gaps, ...missed.gaps, ...begunUnrecorded(logs, traces), ...lossesOf(traces)],
    harnessEstimates: sumByCurrency(traces.map((trace) => trace.harnessEstimates ?? {})),
  };
  const unexplained = unclaimed(wire.entries, responseIdsOf(traces));
  return { run, endedAt, unexplained, hasTrace: true };
}

/** A session that every log found already under way began outside all of them. */
function begunUnrecorded(logs: readonly Recording[], traces: readonly RunEvidence[]): Gap[] {
  const links = groupBy(
    logs.flatMap((log) => [...log.links]),
    ([key]) => key,
  );
  return traces
    .filter((trace) => links.get(keyOf(trace))?.every(([, { resumed }]) => resumed))
    .filter((trace) => responseIdsOf([trace]).size === 0)
    .map((trace) =>
      attemptGaps.at('attempt_log_missed_call', placeOf(trace), { detail: trace.id }),
    );
}

function lossesOf(traces: readonly RunEvidence[]): Gap[] {
  return traces
    .flatMap(({ gaps, reduced = [] }) => gaps.concat(reduced.flatMap((part) => part.gaps)))
    .filter(({ kind }) => kind === 'loss');
}
