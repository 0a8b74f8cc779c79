/**
 * The harness inside a Fabric runtime keeps traces of its own, and so does Relay. They repeat the
 * work in the results, so only one of these sources may count.
 */
import { createHash } from 'node:crypto';
import { larger, type Count } from '../../accounting/counts.js';
import { pathsOf, type RunEvidence } from '../../accounting/evidence.js';
import { nullsTotal, type Gap } from '../../accounting/gaps.js';
import { STATES } from '../../accounting/tally.js';
import { connected, groupBy } from '../../collections.js';
import { fileGaps } from '../file-gaps.js';
import { trialFinder } from '../harbor/folders.js';
import { gapsOfRun, stateOfRuns, supersede, tokensSeen, uuidsIn } from '../runs.js';
import { invocationsIn, type FabricFile, type Invocation } from './invocations.js';
import { fabricGaps } from './gaps.js';
import { HARNESS } from './link.js';
import { flagUnlinked } from './unlinked.js';

type Runs = [RunEvidence, ...RunEvidence[]];

/** A shorter id could be a folder's name by chance. */
const MIN_MARK_LENGTH = 16;

export function combine(runs: RunEvidence[], files: readonly FabricFile[]): RunEvidence[] {
  if (!runs.some(isOtherTrace)) return runs;
  const invocations = new Map(invocationsIn(files).map((it) => [it.id, it]));
  const own = new Map<RunEvidence, Invocation>();
  for (const run of runs) {
    const invocation = run.harness === HARNESS ? invocations.get(run.id) : undefined;
    if (invocation) own.set(run, invocation);
  }
  const marks = new Map([...own].map(([run, invocation]) => [run, marksOf(invocation)]));
  const known = new Set([...marks.values()].flat());
  const trialOf = trialFinder(runs);
  const unlinked: RunEvidence[] = [];
  for (const run of runs.filter(isOtherTrace)) {
    const found = wordsOf(run).filter((word) => known.has(word));
    if (found.length > 0) marks.set(run, found);
    // A Harbor trial settles its own files.
    else if (trialOf(run) === undefined) unlinked.push(run);
  }
  const flagged = flagUnlinked(own, unlinked);
  return connected(runs, (run) => marks.get(run) ?? []).flatMap((family) =>
    countOnce(
      family.map((run) => flagged.get(run) ?? run),
      family.map((run) => own.get(run)?.decisive[0].stated?.sessionOutput ?? null).reduce(larger),
    ),
  );
}

/** An attempt log, which names its recorder, joins other traces by its own rules. */
function isOtherTrace({ harness, labels }: RunEvidence): boolean {
  return harness !== HARNESS && harness !== 'unknown' && labels.recorder === undefined;
}

/**
 * Relay's folder and a Hermes home are named after the runtime, the Deep Agents database after its
 * hash, and the logs of Claude Code and Codex after the session.
 */
function marksOf({ sightings }: Invocation): string[] {
  return sightings
    .flatMap(({ runtimeId, sessionId }) => [
      runtimeId,
      runtimeId && createHash('sha256').update(runtimeId).digest('hex'),
      sessionId,
    ])
    .filter((mark): mark is string => mark !== undefined && mark.length >= MIN_MARK_LENGTH);
}

function wordsOf(run: RunEvidence): string[] {
  const text = [run.id, ...pathsOf(run), ...Object.values(run.labels)].join('/');
  return [...text.split(/[\\/.:]/), ...uuidsIn(text)];
}

/** `counted` is the output on the harness's own counter, which the winner should reach. */
function countOnce(family: RunEvidence[], counted: Count): RunEvidence[] {
  const sources = groupBy(family, (run) => run.harness);
  if (sources.size === 1) return family;
  const [winners, ...others] = ([...sources.values()] as Runs[]).sort(bestFirst) as [
    Runs,
    ...Runs[],
  ];
  const [first, ...rest] = winners;
  const losers = others.flat();
  const fallsShort = outputSeen(winners) < (counted ?? 0);
  const losses = losers.flatMap((loser) =>
    gapsOfRun(loser).filter(
      (gap) => outlasts(gap, loser) || (fallsShort && fabricGaps.is('legacy_shortfall', gap)),
    ),
  );
  const lastResult = sources.get(HARNESS)?.at(-1);
  const outcome = rest.length === 0 && lastResult ? lastResult.outcome : first.outcome;
  const merged = losers.reduce((winner, loser) => supersede(winner, loser), first);
  return [{ ...merged, outcome, gaps: first.gaps.concat(losses) }, ...rest];
}

/**
 * The source that saw the most decides; among equals the surest, then one that names its models.
 * A full tie leaves the order of the extractors, which has originals before their exports.
 */
function bestFirst(a: Runs, b: Runs): number {
  return (
    outputSeen(b) - outputSeen(a) ||
    STATES.indexOf(stateOfRuns(a)) - STATES.indexOf(stateOfRuns(b)) ||
    Number(b.some(namesModel)) - Number(a.some(namesModel)) ||
    Number(b[0].harness === HARNESS) - Number(a[0].harness === HARNESS)
  );
}

function namesModel({ entries, reduced = [] }: RunEvidence): boolean {
  return entries.some((it) => it.model) || reduced.some((it) => it.usage.models.length > 0);
}

function outputSeen(runs: readonly RunEvidence[]): number {
  return tokensSeen(runs)[1];
}

/** Losses of the work itself, which no other trace makes good, and torn lines that may hide a run. */
function outlasts(gap: Gap, { harness }: RunEvidence): boolean {
  if (gap.kind !== 'loss' || !nullsTotal(gap)) return false;
  if (gap.reason === 'unfinished_work' || fabricGaps.is('missing_usage', gap)) return true;
  return harness === HARNESS && gap.code in fileGaps.definitions;
}
