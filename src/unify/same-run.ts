/** One run is often there in several forms, such as a harness's log and an export of it. */
import { sourceOf, type RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import { stateOf, STATES, type State } from '../accounting/tally.js';
import { groupBy, partition } from '../collections.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { gapsOfRun } from '../extractors/runs.js';
import { gapBecauseOf, isLossOfTheWork, withGaps } from './gaps.js';
import {
  aliasLister,
  entriesOf,
  families,
  fitsIn,
  formOf,
  hasUnnamedUsage,
  isRecording,
  rankOf,
  responseIdsOf,
  sizeKey,
  sizeOfRuns,
  supersede,
  type Runs,
} from './work.js';

export function decideByAlias(runs: readonly RunEvidence[]): RunEvidence[] {
  const [recordings, traces] = partition(runs, isRecording);
  return families(traces, formOf, aliasLister(traces))
    .flatMap((family) => decide(family, formOf))
    .concat(recordings);
}

/**
 * Keeps the runs of the one form that decides, for runs that all record the same work. A form can
 * have several, as when a program reports each invocation of one session.
 */
export function decide(family: Runs, keyOf: (run: RunEvidence) => string): RunEvidence[] {
  if (family.length === 1) return family;
  const forms = ([...groupBy(family, keyOf).values()] as Runs[]).sort(bestFirst);
  const [winners = family, ...others] = forms;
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
function bestFirst(a: Runs, b: Runs): number {
  if (a[0].source === 'export' || b[0].source === 'export') return rankOf(a[0]) - rankOf(b[0]);
  return (
    sizeOfRuns(b).output - sizeOfRuns(a).output ||
    STATES.indexOf(stateOfRuns(a)) - STATES.indexOf(stateOfRuns(b)) ||
    Number(b.some(namesModel)) - Number(a.some(namesModel)) ||
    Number(b[0].source === 'summary') - Number(a[0].source === 'summary') ||
    rankOf(a[0]) - rankOf(b[0])
  );
}

function namesModel({ entries, reduced = [] }: RunEvidence): boolean {
  return entries.some((it) => it.model) || reduced.some((it) => it.usage.models.length > 0);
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
  const entries = [...new Map(entriesOf(losers).map((it) => [sizeKey(it), it])).values()];
  return sizeOfRuns([{ entries }]).output <= whole.output;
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
