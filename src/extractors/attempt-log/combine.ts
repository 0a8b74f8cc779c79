/** Makes one run of an attempt log and the harness's own trace of the same work. */
import { placeOfRun, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { connected, earliest, groupBy, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { gapsOfRun, joinRuns, supersede } from '../runs.js';
import { missedByRecorder, responseIdsOf, unclaimed } from './coverage.js';
import { HARNESS } from './evidence.js';
import { attemptGaps } from './gaps.js';
import { flagNestedLogs, flagOverlaps, type Witness } from './overlap.js';
import type { Facts } from './pieces.js';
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
  if (logs.length === 0 || others.length === 0)
    return logs.map((log) => ({ logs: [log], traces: [] }));
  const ofLogs = logs.map((log) => ({
    log,
    keys: [...responseIdsOf([log.run]), ...log.links.keys()],
  }));
  const ofTraces = others.map((trace) => ({
    trace,
    keys: [keyOf(trace), ...responseIdsOf([trace])],
  }));
  // Only a key that both a log and a trace hold joins anything: servers can reuse an id.
  const logged = new Set(ofLogs.flatMap(({ keys }) => keys));
  const shared = new Set(ofTraces.flatMap(({ keys }) => keys.filter((key) => logged.has(key))));
  return connected([...ofLogs, ...ofTraces], ({ keys }) => keys.filter((key) => shared.has(key)))
    .map((members) => ({
      logs: members.flatMap((it) => ('log' in it ? it.log : [])),
      traces: members.flatMap((it) => ('trace' in it ? it.trace : [])),
    }))
    .filter((family): family is Family => family.logs.length > 0);
}

/** The wire gives the counts. It lifts the traces' blind spots, but their losses stay. */
function merge({ logs, traces }: Family): Witness {
  const [first, ...later] = logs;
  const endedAt = logs.reduce((last, log) => Math.max(last, log.endedAt), 0);
  if (traces.length === 0) return { run: first.run, endedAt, unexplained: first.run.entries };

  const wire = later.reduce((run, log) => joinRuns(run, log.run), first.run);
  const missed = missedByRecorder(wire.entries, traces);
  const losses = traces.flatMap(gapsOfRun).filter(({ kind }) => kind === 'loss');
  const harnesses = unique(traces.map(({ harness }) => harness));
  const run: RunEvidence = {
    ...traces.reduce((winner, trace) => supersede(winner, trace), wire),
    harness: (harnesses.length === 1 && harnesses[0]) || HARNESS,
    outcome: (later.at(-1) ?? first).run.outcome,
    startedAt: earliest([wire, ...traces].map(({ startedAt }) => startedAt)),
    entries: [...wire.entries, ...missed.entries],
    gaps: [...wire.gaps, ...missed.gaps, ...begunUnrecorded(logs, traces), ...losses],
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
    .map((trace) => attemptGaps.at('missed_call', placeOfRun(trace), { detail: trace.id }));
}
