/**
 * The harness inside a Fabric runtime keeps traces of its own, and so does Relay. They repeat the
 * work in the results, so only one of these sources may count.
 */
import { createHash } from 'node:crypto';
import { larger, plusStated, type Count } from '../../accounting/counts.js';
import type { RunEvidence } from '../../accounting/evidence.js';
import { nullsTotal, type Gap } from '../../accounting/gaps.js';
import { normalize } from '../../accounting/normalize.js';
import { stateOf, STATES } from '../../accounting/tally.js';
import { groupBy } from '../../collections.js';
import { fileGaps } from '../file-gaps.js';
import { trialFinder } from '../harbor/folders.js';
import { pathsOf, supersede } from '../runs.js';
import { invocationsIn, type FabricFile, type Invocation } from './invocations.js';
import { HARNESS } from './link.js';
import { flagUnlinked } from './unlinked.js';

type Runs = [RunEvidence, ...RunEvidence[]];

const UUID = /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g;
/** A shorter id could be a folder's name by chance. */
const MIN_MARK_LENGTH = 16;

export function combine(runs: RunEvidence[], files: readonly FabricFile[]): RunEvidence[] {
  if (!runs.some(isOtherTrace)) return runs;
  const invocations = new Map(invocationsIn(files).map((it) => [it.id, it]));
  const families = new Families();
  const own = new Map<RunEvidence, Invocation>();
  for (const run of runs) {
    const invocation = run.harness === HARNESS ? invocations.get(run.id) : undefined;
    if (!invocation) continue;
    own.set(run, invocation);
    families.join(run, marksOf(invocation));
  }
  const trialOf = trialFinder(runs);
  const unlinked: RunEvidence[] = [];
  for (const run of runs.filter(isOtherTrace)) {
    const marks = wordsOf(run).filter((word) => families.has(word));
    if (marks.length > 0) families.join(run, marks);
    // A Harbor trial settles its own files.
    else if (trialOf(run) === undefined) unlinked.push(run);
  }
  const flagged = flagUnlinked(own, unlinked);
  return [...groupBy(runs, (run) => families.rootOf(run)).values()].flatMap((family) =>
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
  return [...text.split(/[\\/.:]/), ...(text.match(UUID) ?? [])];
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
    gapsOf(loser).filter(
      (gap) => outlasts(gap, loser) || (fallsShort && gap.code === 'fabric_legacy_shortfall'),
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
    doubtIn(a) - doubtIn(b) ||
    Number(b.some(namesModel)) - Number(a.some(namesModel)) ||
    Number(b[0].harness === HARNESS) - Number(a[0].harness === HARNESS)
  );
}

function namesModel({ entries, reduced = [] }: RunEvidence): boolean {
  return entries.some((it) => it.model) || reduced.some((it) => it.usage.models.length > 0);
}

function outputSeen(runs: readonly RunEvidence[]): number {
  const outputs = runs.flatMap(({ entries, reduced = [] }) => [
    ...entries.map((entry) => normalize(entry.counts, entry.convention).counts.output_tokens),
    ...reduced.map((part) => part.usage.observed.output_tokens),
  ]);
  return outputs.reduce(plusStated, null) ?? -1;
}

function doubtIn(runs: readonly RunEvidence[]): number {
  const causes = runs.flatMap(({ entries, gaps, reduced = [] }) => [
    ...gaps,
    ...entries.flatMap((entry) => normalize(entry.counts, entry.convention).faults),
    ...reduced.flatMap((part) => part.usage.causes),
  ]);
  return STATES.indexOf(stateOf(causes));
}

/** Losses of the work itself, which no other trace makes good, and torn lines that may hide a run. */
function outlasts(gap: Gap, { harness }: RunEvidence): boolean {
  if (gap.kind !== 'loss' || !nullsTotal(gap)) return false;
  if (gap.reason === 'unfinished_work' || gap.code === 'fabric_missing_usage') return true;
  return harness === HARNESS && gap.code in fileGaps.definitions;
}

function gapsOf({ gaps, reduced = [] }: RunEvidence): Gap[] {
  return gaps.concat(reduced.flatMap((part) => part.gaps));
}

type Member = RunEvidence | string;

/** Runs that share a mark, directly or through other runs. */
class Families {
  readonly #parents = new Map<Member, Member>();

  has(mark: string): boolean {
    return this.#parents.has(mark);
  }

  join(run: RunEvidence, marks: readonly string[]): void {
    for (const mark of marks) {
      const root = this.rootOf(mark);
      this.#parents.set(mark, root);
      this.#parents.set(this.rootOf(run), root);
    }
  }

  rootOf(member: Member): Member {
    let root = member;
    for (let up; (up = this.#parents.get(root) ?? root) !== root;) root = up;
    if (root !== member) this.#parents.set(member, root);
    return root;
  }
}
