import { dirname } from 'node:path';
import {
  countsBeyond,
  fallsShort,
  isBlank,
  mapCounts,
  plusStated,
  type Counts,
} from '../../accounting/counts.js';
import { namesOf, type Entry, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { normalize } from '../../accounting/normalize.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { earliest, groupBy, unique } from '../../collections.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, firstSights, type Reply } from '../../providers/reply.js';
import { linkEvents } from '../atof/link.js';
import type { ScannedFile } from '../extractor.js';
import { digest, joinRuns } from '../runs.js';
import { findFamilies, type Family, type Member } from './families.js';
import { atifGaps } from './gaps.js';
import type { AtifFacts, Trajectory } from './scanner.js';

const SIDES = ['input_tokens', 'output_tokens'] as const;

export function linkTrajectories(files: readonly ScannedFile<AtifFacts>[]): RunEvidence[] {
  const eventLogs = files.map((file) => ({ ...file, facts: file.facts.events }));
  const isFirstSight = firstSights();
  const parts = findFamilies(files).map((family) => describeFamily(family, isFirstSight));
  // Trajectories that lie together and share a session are one run, even with no reference.
  const runs = [
    ...groupBy(parts, (run) => `${run.id} ${dirname(run.files[0] ?? '')}`).values(),
  ].map(joinRuns);
  return [...linkEvents(eventLogs, 'atif'), ...withDistinctIds(runs)];
}

/** Some converters give every run the same session id. */
function withDistinctIds(runs: readonly RunEvidence[]): RunEvidence[] {
  return [...groupBy(runs, (run) => run.id).values()].flatMap((namesakes) => {
    if (namesakes.length === 1) return namesakes;
    return namesakes.map((run) => {
      const content = [run.startedAt, run.entries.map((entry) => entry.counts)];
      return { ...run, id: `${run.id}#${digest(content)}`, aliases: namesOf(run) };
    });
  });
}

function describeFamily(family: Family, isFirstSight: (reply: Reply) => boolean): RunEvidence {
  const root = family[0].newest;
  const trajectories = family.map((member) => member.newest);
  const { entries, gaps, costs } = readCalls(trajectories, isFirstSight);
  const counter = counterOf(family, entries);
  const steps = sumOf(entries);
  const remainder = counter ? remainderOf(counter, steps, entries) : [];
  const isEmpty = entries.length + remainder.length === 0 && !trajectories.some(hasCalls);
  const cost = (costs.length > 0 ? counter : (counter ?? root))?.totals?.costUsd;
  const files = unique(trajectories.map(({ file }) => file));
  return {
    id: root.sessionId ?? root.trajectoryId ?? digest(root.trail),
    harness: 'atif',
    source: 'export',
    outcome: 'unknown',
    startedAt: earliest(trajectories.map(({ startedAt }) => startedAt)),
    files,
    copies: unique(family.flatMap(({ copies }) => copies.map(({ file }) => file))),
    labels: root.agent === undefined ? {} : { agent: root.agent },
    entries: entries.concat(remainder),
    gaps: [
      formGap(root),
      ...gaps,
      ...(isEmpty && !root.unsupportedVersion ? [atifGaps.at('step_without_usage', root)] : []),
      ...family.flatMap((member) => absentFiles(member, counter !== undefined && isTerminus(root))),
      ...trajectories.flatMap(unansweredRequest),
      ...disagreement(root, counter, steps),
    ],
    harnessEstimates: sumByCurrency((cost === undefined ? costs : [cost]).map((USD) => ({ USD }))),
  };
}

function readCalls(
  trajectories: readonly Trajectory[],
  isFirstSight: (reply: Reply) => boolean,
): { entries: Entry[]; gaps: Gap[]; costs: number[] } {
  const calls = trajectories
    .flatMap((place) => place.calls.map((call) => ({ place, ...call })))
    .filter(({ reply }) => isFirstSight(reply));
  return {
    entries: calls.flatMap(({ reply, place }) => entriesOf(reply, place)),
    gaps: calls.flatMap(({ reply, place }) =>
      reply.status === 'absent' ? atifGaps.at('step_without_usage', place) : gapsOf(reply, place),
    ),
    costs: calls.flatMap(({ costUsd }) => costUsd ?? []),
  };
}

/**
 * The trajectory whose `final_metrics` cover the whole run. Terminus-2 keeps one counter through
 * its subagents and segments. Other agents' totals are used only if no step has any counts.
 */
function counterOf([root]: Family, entries: readonly Entry[]): Trajectory | undefined {
  if (!isTerminus(root.newest) && !entries.every((entry) => isBlank(entry.counts)))
    return undefined;
  const segments = new Set([root]);
  for (const { continuation } of segments) if (continuation) segments.add(continuation);
  const last = [...segments].at(-1)?.newest;
  return last?.totals && last;
}

function remainderOf(counter: Trajectory, steps: Counts, entries: readonly Entry[]): Entry[] {
  const counts = counter.totals && countsBeyond(counter.totals.counts, steps);
  if (!counts || SIDES.every((side) => counts[side] === 0)) return [];
  const models = unique(entries.map((entry) => entry.model));
  const model = models.length === 1 ? models[0] : undefined;
  return [{ kind: 'remainder', counts, model, file: counter.file, line: counter.line }];
}

function sumOf(entries: readonly Entry[]): Counts {
  const all = entries.map(({ counts, convention }) => normalize(counts, convention).counts);
  return mapCounts((field) => all.map((counts) => counts[field]).reduce(plusStated, 0));
}

function formGap(root: Trajectory): Gap {
  return root.unsupportedVersion === undefined
    ? atifGaps.at('atif_scope', root)
    : atifGaps.at('version_unsupported', root, { detail: root.unsupportedVersion });
}

function absentFiles({ newest, absent }: Member, counterCoversSubagents: boolean): Gap[] {
  return absent
    .filter((reference) => reference.isContinuation || !counterCoversSubagents)
    .map(({ path, trajectoryId, sessionId }) =>
      atifGaps.at('file_absent', newest, { detail: path ?? trajectoryId ?? sessionId }),
    );
}

function unansweredRequest(trajectory: Trajectory): Gap[] {
  return trajectory.hasUnansweredRequest ? [atifGaps.at('request_unanswered', trajectory)] : [];
}

/** A counter must reach the steps. Any other total must not exceed them. */
function disagreement(root: Trajectory, counter: Trajectory | undefined, steps: Counts): Gap[] {
  const totals = (counter ?? root).totals?.counts;
  const disagrees =
    totals && (counter ? fallsShort(totals, steps, SIDES) : fallsShort(steps, totals, SIDES));
  return disagrees ? [atifGaps.at('totals_disagree', counter ?? root)] : [];
}

function isTerminus({ agent }: Trajectory): boolean {
  return agent?.startsWith('terminus') ?? false;
}

function hasCalls({ calls }: Trajectory): boolean {
  return calls.length > 0;
}
