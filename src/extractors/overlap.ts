/** Provider logs and Relay's exports record calls that other formats may hold as well. */
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { getOrCreate, unique } from '../collections.js';
import { trialFinder } from './harbor/folders.js';
import { hasUnnamedUsage, sizeOf, sumFlagger, twinFinder, withDoubt } from './lookalikes.js';
import { supersede } from './runs.js';

/** Each of these yields to the ones before it, and all yield to any other format. */
const REPEATERS = ['atof', 'atif with events', 'atif', 'otlp', 'provider'] as const;
type Repeater = (typeof REPEATERS)[number];

export interface Aliases {
  /** The names under which a repeater could know a run of another format. */
  ofOriginal(run: RunEvidence): string[];
  ofRepeat(run: RunEvidence): string;
}

/** Drops each run of `form` that is another form of a run in a better format. */
export function countRunsOnce(runs: RunEvidence[], form: Repeater, names: Aliases): RunEvidence[] {
  const originals = new Map<string, RunEvidence>();
  for (const run of runs.filter((it) => outranks(it, form))) {
    for (const name of names.ofOriginal(run)) if (!originals.has(name)) originals.set(name, run);
  }
  return absorb(runs, (run) =>
    formOf(run) === form ? originals.get(names.ofRepeat(run)) : undefined,
  );
}

/** Takes from each run of `form` the calls that a run in a better format already counts. */
export function countCallsOnce(runs: RunEvidence[], form: Repeater): RunEvidence[] {
  const better = runs.filter((it) => outranks(it, form));
  if (better.length === 0 || !runs.some((it) => formOf(it) === form)) return runs;
  const holders = new Map<string | undefined, RunEvidence>();
  for (const run of better) {
    for (const { responseId } of run.entries) if (responseId) holders.set(responseId, run);
  }
  const twinOf = twinFinder(better);
  const trialOf = trialFinder(runs);
  const summaries = new Map<RunEvidence, Calls>();
  const emptied = new Map<RunEvidence, RunEvidence | undefined>();
  const reduced = runs.map((run) => {
    if (formOf(run) !== form) return run;
    // Within one Harbor trial a single form decides, and it must stay whole for that.
    const trial = trialOf(run);
    const isApart = (other: RunEvidence): boolean =>
      trial === undefined || trialOf(other) !== trial;
    const originals = unique(run.entries.flatMap((it) => holders.get(it.responseId) ?? [])).filter(
      isApart,
    );
    if (originals.length === 0) {
      const twin = twinOf(run);
      return twin && isApart(twin) ? withDoubt(run, run.entries[0], twin) : run;
    }
    const known = new Map(
      originals.map((it) => [it, getOrCreate(summaries, it, () => callsOf(it))]),
    );
    const rest = withoutCalls(run, [...known.values()], (id) => known.get(holders.get(id) ?? run));
    const isEmpty = rest.entries.length === 0 && !rest.gaps.some(({ kind }) => kind === 'loss');
    if (isEmpty) emptied.set(rest, originals[0]);
    return rest;
  });
  const settled = absorb(reduced, (run) => emptied.get(run));
  const repeats = settled.filter((run) => formOf(run) === form && trialOf(run) === undefined);
  const flag = sumFlagger(repeats);
  return settled.map((run) => (outranks(run, form) ? flag(run) : run));
}

interface Calls {
  keys: Set<string>;
  /** Whether some usage has no response id, so that any call could be part of it. */
  hasUnnamed: boolean;
}

function callsOf(run: RunEvidence): Calls {
  return { keys: new Set(run.entries.map(keyOf)), hasUnnamed: hasUnnamedUsage(run) };
}

function withoutCalls(
  run: RunEvidence,
  originals: readonly Calls[],
  holderOf: (responseId: string) => Calls | undefined,
): RunEvidence {
  const withUnnamed = originals.filter((calls) => calls.hasUnnamed);
  const entries = run.entries.filter((entry) => {
    const candidates = entry.responseId ? [holderOf(entry.responseId)] : withUnnamed;
    return !candidates.some((calls) => calls?.keys.has(keyOf(entry)));
  });
  const doubtful = entries.find(
    ({ responseId }) => withUnnamed.length > 0 || !responseId || holderOf(responseId),
  );
  // The trace's own estimate covers the calls that are taken out too.
  return withDoubt({ ...run, entries, harnessEstimates: {} }, doubtful);
}

function keyOf(entry: Entry): string {
  return `${entry.responseId ?? ''} ${sizeOf(entry)}`;
}

function formOf({ harness, labels }: RunEvidence): string {
  return harness === 'atif' && labels.scope === 'relay' ? 'atif with events' : harness;
}

function outranks(run: RunEvidence, form: Repeater): boolean {
  return REPEATERS.findIndex((it) => it === formOf(run)) < REPEATERS.indexOf(form);
}

function absorb(
  runs: readonly RunEvidence[],
  winnerOver: (run: RunEvidence) => RunEvidence | undefined,
): RunEvidence[] {
  const settled = new Map(runs.map((run) => [run, run]));
  for (const run of runs) {
    const winner = winnerOver(run);
    if (!winner) continue;
    settled.set(winner, supersede(settled.get(winner) ?? winner, run));
    settled.delete(run);
  }
  return [...settled.values()];
}
