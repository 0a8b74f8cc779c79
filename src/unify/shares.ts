/** Divides the calls that one recorder saw among the runs that it covered. */
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { getOrCreate } from '../collections.js';
import { partition, responseIdsOf, sizeKey, type Runs } from './work.js';

export interface Share {
  /** One run, with any exports that repeat parts of it. */
  traces: Runs;
  entries: Entry[];
  /** A call that was given to this run or to another for want of any sign. */
  guessed?: Entry;
}

/**
 * A call goes to the run that names it. One that no run names, such as a title, goes to the run
 * whose unnamed usage has just its size, or else to the run that was at work when it was made.
 */
export function shareCalls(recorded: Entry[], traces: Runs): Share[] {
  const [exports, originals] = partition(traces, ({ source }) => source === 'export');
  const owners = originals.length > 0 ? originals : exports;
  const shares = owners.map((run): Share => ({ traces: [run], entries: [] }));
  const [first] = shares as [Share];
  if (owners !== exports) first.traces = [first.traces[0], ...exports];
  if (shares.length === 1) return [{ ...first, entries: recorded }];

  const claims = new Map<string | undefined, Share[]>();
  for (const share of shares) {
    for (const id of responseIdsOf(share.traces)) getOrCreate(claims, id, () => []).push(share);
    for (const entry of share.traces[0].entries.filter(({ responseId }) => !responseId)) {
      getOrCreate(claims, sizeKey(entry), () => []).push(share);
    }
  }
  const unclaimed = recorded.filter((entry) => {
    const byId = claims.get(entry.responseId);
    const owner = byId?.length === 1 ? byId[0] : (claims.get(sizeKey(entry)) ?? byId)?.shift();
    owner?.entries.push(entry);
    return !owner;
  });
  shareByTime(unclaimed, shares);
  for (const { entries } of shares) entries.sort((a, b) => (a.time ?? 0) - (b.time ?? 0));
  return shares;
}

function shareByTime(calls: readonly Entry[], shares: readonly Share[]): void {
  const periods = shares.map((share) => ({ share, ...periodOf(share) }));
  periods.sort((a, b) => a.from - b.from);
  const [earliest] = periods as [(typeof periods)[number]];
  for (const call of calls) {
    const { time = Infinity } = call;
    // Between two runs, a call is the earlier one's: the later has not begun.
    const latest = periods.findLast(({ from }) => from <= time) ?? earliest;
    latest.share.entries.push(call);
    const rivals = periods.filter(
      (it) => it !== latest && (!it.isDated || (it.from <= time && time <= it.until)),
    );
    if (rivals.length === 0 && latest.isDated) continue;
    for (const { share } of [latest, ...rivals]) share.guessed ??= call;
  }
}

function periodOf({ traces: [run], entries }: Share): {
  from: number;
  until: number;
  isDated: boolean;
} {
  const from = run.startedAt ?? entries[0]?.time;
  const until = entries.at(-1)?.time ?? endOf(run);
  return { from: from ?? 0, until, isDated: from !== undefined };
}

function endOf({ span }: RunEvidence): number {
  return span?.until ?? Infinity;
}
