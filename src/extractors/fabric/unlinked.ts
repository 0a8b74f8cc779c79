/** Traces that could repeat a Fabric invocation's work, although no id says so. */
import type { RunEvidence } from '../../accounting/evidence.js';
import { groupBy } from '../../collections.js';
import { callerFinder, withDoubt } from '../lookalikes.js';
import type { Invocation } from './invocations.js';

/** These can record only their own adapter's work. A relay, proxy or meter can record any. */
const ADAPTERS = new Map([
  ['claude-code', 'claude'],
  ['codex', 'codex'],
  ['deepagents', 'deepagents'],
  ['hermes', 'hermes'],
]);

/** The runs during which an unlinked trace has a call, each with a gap added. */
export function flagUnlinked(
  own: ReadonlyMap<RunEvidence, Invocation>,
  unlinked: Iterable<RunEvidence>,
): Map<RunEvidence, RunEvidence> {
  const flagged = new Map<RunEvidence, RunEvidence>();
  for (const [harness, runs] of groupBy(unlinked, (run) => run.harness)) {
    const callerDuring = callerFinder(runs);
    for (const [run, { startedAt, decisive }] of own) {
      const [result] = decisive;
      const adapter = ADAPTERS.get(harness);
      if (adapter && (result.sessionId || !result.adapter?.includes(adapter))) continue;
      const other = callerDuring(startedAt, result.endedAt);
      if (other) flagged.set(run, withDoubt(run, result, other));
    }
  }
  return flagged;
}
