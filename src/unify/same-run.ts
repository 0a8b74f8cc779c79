/**
 * One run is often there in several forms, such as a harness's log and an export of it. Runs that are
 * not the same run can still share calls, as a gateway's log does with each session. A recorder's
 * log is left to recordings.ts.
 */
import { sourceOf, type Entry, type RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import { stateOf, STATES, type State } from '../accounting/tally.js';
import { groupBy, partition, rankedBy, unique, uniqueBy } from '../collections.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { gapsOfRun } from '../extractors/runs.js';
import { gapBecauseOf, isLossOfTheWork, withGaps } from './gaps.js';
import { aliasLister, fitsIn, formOf, hasUnnamedUsage, isRecording, rankOf } from './work.js';
import { responseIdsOf, settleFamilies, sizeKey, sizeOf, sizeOfRuns, supersede } from './work.js';
import type { Runs } from './work.js';

export function decideByAlias(runs: RunEvidence[]): RunEvidence[] {
  const [recordings, traces] = partition(runs, isRecording);
  return settleFamilies(traces, formOf, aliasLister(traces), decide).concat(recordings);
}

/**
 * Keeps the runs of the one form that decides, for runs that all record the same work. A form can
 * have several, as when a program reports each invocation of one session.
 */
export function decide(family: Runs, keyOf = formOf): RunEvidence[] {
  if (family.length === 1) return family;
  const forms = [...groupBy(family, keyOf).values()] as Runs[];
  const [winners = family, ...others] = rankedBy(forms, meritsOf);
  const [first, ...rest] = winners;
  const losers = others.flat();
  const gaps = [
    ...losers.flatMap((loser) => gapsThatOutlive(loser, winners)),
    ...others.filter((it) => !covers(winners, it)).map(([it]) => gapBecauseOf('not_covered', it)),
  ];
  // The program around a harness knows best how the whole ended.
  const summary = rest.length === 0 && family.findLast(({ source }) => source === 'summary');
  const { outcome } = summary || first;
  return [{ ...withGaps(supersede(first, losers), gaps), outcome }, ...rest];
}

/** The state of these runs' sum, before anything is assumed. */
export function stateOfRuns(runs: readonly RunEvidence[]): State {
  return stateOf(
    runs.flatMap(({ entries, gaps, reduced = [] }) => [
      ...gaps,
      ...entries.flatMap(({ counts, convention }) => normalize(counts, convention).faults),
      ...reduced.flatMap(({ usage }) => usage.causes),
    ]),
  );
}

/**
 * An export decides only where there is nothing else. Otherwise the form that saw the most does,
 * since one that looks whole and saw less has missed calls. Among equals it is the surest, then one
 * that names its models.
 */
function meritsOf(form: Runs): (number | boolean)[] {
  const { source } = form[0];
  if (source === 'export') return [-1];
  const namesModel = ({ entries, reduced = [] }: RunEvidence): boolean =>
    entries.some((it) => it.model) || reduced.some((it) => it.usage.models.length > 0);
  const [output, doubt] = [sizeOfRuns(form).output, STATES.indexOf(stateOfRuns(form))];
  return [output, -doubt, form.some(namesModel), source === 'summary', -rankOf(form[0])];
}

function covers(winners: Runs, losers: Runs): boolean {
  if (!winners.some(hasUnnamedUsage)) {
    const held = responseIdsOf(winners);
    if ([...responseIdsOf(losers)].some((id) => !held.has(id))) return false;
  }
  const whole = sizeOfRuns(winners);
  if (losers[0].source !== 'export') {
    const part = sizeOfRuns(losers);
    return fitsIn(part, whole) && (fitsIn(whole, part) || !mayBeApart(winners[0], losers[0]));
  }
  // Converters repeat a reply's usage on each of its steps, and get the cache wrong in the input.
  const entries = losers.flatMap((run) => run.entries);
  return sizeOf(uniqueBy(entries, sizeKey)).output <= whole.output;
}

/** Events begin anew with each invocation, and a sum with no time could be of any other one. */
function mayBeApart(...pair: RunEvidence[]): boolean {
  const isUndatedSum = (run: RunEvidence): boolean =>
    sourceOf(run) === 'native' && run.startedAt === undefined && responseIdsOf([run]).size === 0;
  return pair.some(({ source }) => source === 'events') && pair.some(isUndatedSum);
}

function gapsThatOutlive(loser: RunEvidence, winners: Runs): Gap[] {
  if (loser.source === 'export') return [];
  const { counter } = loser;
  const isShort = counter && sizeOfRuns(winners).output < counter.output;
  // A summary's torn line may be a further invocation, which no other file would show.
  const hidesRun = (gap: Gap): boolean =>
    loser.source === 'summary' && gap.code in fileGaps.definitions;
  return gapsOfRun(loser)
    .filter((gap) => isLossOfTheWork(gap) || hidesRun(gap))
    .concat(isShort ? counter.gap : []);
}

export function countCallsOnce(runs: RunEvidence[]): RunEvidence[] {
  const [recordings, traces] = partition(runs, isRecording);
  const idsOf = ({ entries }: RunEvidence): string[] =>
    entries.map((it) => it.responseId ?? '').filter(Boolean);
  return settleFamilies(traces, formOf, idsOf, giveCallsToBest).concat(recordings);
}

/** A run that keeps some of its calls. */
interface Holder {
  run: RunEvidence;
  keys: Set<string>;
  /** The runs of other forms that had nothing but calls of this one. */
  emptied: RunEvidence[];
}

/** Each call stays with the best form that has it, and is taken out of the others. */
function giveCallsToBest(family: Runs): RunEvidence[] {
  const forms = [...groupBy(family, formOf).values()] as Runs[];
  const holders = new Map<string | undefined, Holder>();
  const kept = rankedBy(forms, ([run]) => [-rankOf(run)]).flatMap((form) => {
    const own = form
      .flatMap((run) => withoutHeldCalls(run, holders))
      .map((run): Holder => ({ run, keys: new Set(run.entries.map(keyOfCall)), emptied: [] }));
    for (const holder of own) {
      for (const id of responseIdsOf([holder.run])) if (!holders.has(id)) holders.set(id, holder);
    }
    return own;
  });
  return kept.map(({ run, emptied }) => {
    // Only the harness's own files know what the harness leaves out, so their blind spots stay.
    const blindSpots = emptied.flatMap((it) => (sourceOf(it) === 'native' ? it.gaps : []));
    return withGaps(supersede(run, emptied), blindSpots);
  });
}

/** A run that has nothing left is given to the holder of its calls. */
function withoutHeldCalls(
  run: RunEvidence,
  holders: ReadonlyMap<string | undefined, Holder>,
): RunEvidence[] {
  const sharers = unique(run.entries.flatMap((it) => holders.get(it.responseId) ?? []));
  const [first] = sharers;
  if (!first) return [run];

  // A call with no id is matched by its size, but only among runs that share another call.
  const withUnnamed = sharers.filter((it) => hasUnnamedUsage(it.run));
  const entries = run.entries.filter((entry) => {
    const candidates = entry.responseId ? [holders.get(entry.responseId)] : withUnnamed;
    return !candidates.some((it) => it?.keys.has(keyOfCall(entry)));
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
  return [withGaps(rest, doubtful ? [gapBecauseOf('lookalike', first.run, doubtful)] : [])];
}

/** Some servers reuse one id, so two calls are the same only if their sizes are too. */
function keyOfCall(entry: Entry): string {
  return `${entry.responseId ?? ''} ${sizeKey(entry)}`;
}
