/** Runs that are not the same run can still share calls, as a gateway's log does with each session. */
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { getOrCreate, groupBy, partition, unique } from '../collections.js';
import { gapBecauseOf, withGaps } from './gaps.js';
import {
  formOf,
  hasUnnamedUsage,
  isRecording,
  rankOf,
  sizeKey,
  supersede,
  type Runs,
} from './work.js';

/** Each call stays with the best form that has it, and is taken out of the others. */
export function countCallsOnce(runs: readonly RunEvidence[]): RunEvidence[] {
  const [recordings, traces] = partition(runs, isRecording);
  const forms = [...groupBy(traces, formOf).values()] as Runs[];
  forms.sort((a, b) => rankOf(a[0]) - rankOf(b[0]));

  const holders = new Map<string | undefined, Holder>();
  const kept: Holder[] = [];
  for (const form of forms) {
    const own = form.flatMap((run) => withoutHeldCalls(run, holders));
    for (const holder of own) {
      kept.push(holder);
      if (form === forms.at(-1)) continue;
      for (const { responseId } of holder.run.entries) {
        if (responseId && !holders.has(responseId)) holders.set(responseId, holder);
      }
    }
  }
  return kept.map(withEmptied).concat(recordings);
}

interface Holder {
  run: RunEvidence;
  /** The runs of other forms that had nothing but calls of this one. */
  emptied: RunEvidence[];
}

/** Only the harness's own files know what the harness leaves out, so their blind spots stay. */
function withEmptied({ run, emptied }: Holder): RunEvidence {
  const natives = emptied.filter(({ source = 'native' }) => source === 'native');
  return withGaps(
    supersede(run, emptied),
    natives.flatMap(({ gaps }) => gaps),
  );
}

function withoutHeldCalls(
  run: RunEvidence,
  holders: ReadonlyMap<string | undefined, Holder>,
): Holder[] {
  const held = holders.size > 0 ? run.entries.filter((it) => holders.has(it.responseId)) : [];
  const sharers = unique(held.map((it) => holders.get(it.responseId) as Holder));
  const [first] = sharers;
  if (!first) return [{ run, emptied: [] }];

  // A call with no id is matched by its size, but only among runs that share another call.
  const withUnnamed = sharers.filter((it) => hasUnnamedUsage(it.run));
  const entries = run.entries.filter((entry) => {
    const candidates = entry.responseId ? [holders.get(entry.responseId)] : withUnnamed;
    return !candidates.some((it) => it && callKeysOf(it.run).has(keyOf(entry)));
  });
  if (entries.length === 0 && !run.gaps.some(({ kind }) => kind === 'loss')) {
    first.emptied.push(run);
    return [];
  }
  const doubtful = entries.find(
    ({ responseId }) => withUnnamed.length > 0 || !responseId || holders.has(responseId),
  );
  // The trace's own cost figure covers the calls that were taken out too, so it goes.
  const rest = { ...run, entries, harnessEstimates: {} };
  const gaps = doubtful ? [gapBecauseOf('lookalike', first.run, doubtful)] : [];
  return [{ run: withGaps(rest, gaps), emptied: [] }];
}

const callKeys = new WeakMap<RunEvidence, Set<string>>();

function callKeysOf(run: RunEvidence): Set<string> {
  return getOrCreate(callKeys, run, () => new Set(run.entries.map(keyOf)));
}

/** Some servers reuse one id, so two calls are the same only if their sizes are too. */
function keyOf(entry: Entry): string {
  return `${entry.responseId ?? ''} ${sizeKey(entry)}`;
}
