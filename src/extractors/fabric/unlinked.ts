/** Traces that could repeat a Fabric invocation's work, although no id says so. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { groupBy } from '../../collections.js';
import { fabricGaps } from './gaps.js';
import type { Invocation } from './invocations.js';

/** These can record only their own adapter's work. A relay, proxy or meter can record any. */
const ADAPTERS = new Map([
  ['claude-code', 'claude'],
  ['codex', 'codex'],
  ['deepagents', 'deepagents'],
  ['hermes', 'hermes'],
]);

interface Call {
  time: number;
  run: RunEvidence;
}

/** The runs during which an unlinked trace has a call, each with a gap added. */
export function flagUnlinked(
  own: ReadonlyMap<RunEvidence, Invocation>,
  unlinked: Iterable<RunEvidence>,
): Map<RunEvidence, RunEvidence> {
  const flagged = new Map<RunEvidence, RunEvidence>();
  for (const [harness, runs] of groupBy(unlinked, (run) => run.harness)) {
    const calls = runs.flatMap(callsOf).sort((a, b) => a.time - b.time);
    for (const [run, { startedAt, decisive }] of own) {
      const [result] = decisive;
      const adapter = ADAPTERS.get(harness);
      if (adapter && (result.sessionId || !result.adapter?.includes(adapter))) continue;
      const call = startedAt === undefined ? undefined : firstCallFrom(calls, startedAt);
      if (!call || call.time > (result.endedAt ?? 0)) continue;
      const gap = fabricGaps.at('fabric_overlap_unlinked', result, { detail: call.run.id });
      flagged.set(run, { ...run, gaps: [...run.gaps, gap] });
    }
  }
  return flagged;
}

function callsOf(run: RunEvidence): Call[] {
  return run.entries.flatMap(({ time = run.startedAt }) =>
    time === undefined ? [] : { time, run },
  );
}

function firstCallFrom(sorted: readonly Call[], start: number): Call | undefined {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((sorted[middle] as Call).time < start) low = middle + 1;
    else high = middle;
  }
  return sorted[low];
}
