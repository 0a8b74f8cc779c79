/** Joins sessions into runs. A run is a root session with its subagents, continuations and branches. */
import { countsBeyond, fallsShort, isBlank, totalOf } from '../../accounting/counts.js';
import { MAIN_THREAD } from '../../accounting/evidence.js';
import type { Entry, Outcome, Purpose, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import {
  earliest,
  earliestFirst,
  groupBy,
  maxOf,
  rankedBy,
  sortedUnique,
  sumBy,
  topFinder,
} from '../../collections.js';
import type { Copies, Paths } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { newRun, sessionAliases, totalInUsd } from '../runs.js';
import {
  checkSession,
  checkSums,
  isOnlyImported,
  largestInputOf,
  splitExceedsSum,
  threadOf,
} from './checks.js';
import { distinctProcesses, distinctTraces, latestSession, separateNamesakes } from './copies.js';
import { hermesGaps } from './gaps.js';
import { isSubagent, type Session, type Sum } from './records.js';
import type { HermesFacts, ProcessReport, UncountedTrace } from './scan.js';

/** Values of Hermes's provider setting that name no provider. */
const PLACEHOLDER_PROVIDERS = new Set<unknown>(['auto', 'custom']);
const PURPOSE_OF_TASK = new Map<string | undefined, Purpose>([
  [undefined, 'conversation'],
  ['compression', 'compaction'],
  ['title_generation', 'title'],
  ['background_review', 'review'],
  ['approval', 'review'],
]);

export function link(scanned: readonly ScannedFile<HermesFacts>[], copies: Copies): RunEvidence[] {
  // Of two equal copies of a record, the one in the longer file is taken.
  const files = rankedBy(scanned, ({ records }) => [records]);
  const rows = separateNamesakes(files.flatMap(({ facts }) => facts.sessions));
  const latest = Array.from(groupBy(rows, ({ id }) => id).values(), latestSession);
  const roots = rootsOf(latest);
  const runOf = ({ id, lastSessionId = id }: { id: string; lastSessionId?: string }): string =>
    roots.get(id) ?? roots.get(lastSessionId) ?? id;
  const sessionsOf = groupBy(latest.sort(earliestFirst), runOf);
  const others = files.flatMap(({ facts }) => [...facts.processes, ...facts.uncountedTraces]);

  return Array.from(groupBy([...rows, ...others], runOf), ([id, records]) => {
    const family = {
      id,
      sessions: sessionsOf.get(id) ?? [],
      processes: distinctProcesses(records.filter((it) => 'losses' in it)),
      uncountedTraces: distinctTraces(records.filter((it) => 'code' in it)),
    };
    const run = family.sessions[0] ? runOfSessions(family) : runWithoutSessions(family);
    // Damage counts even in a file that adds nothing else: its lost line may have been a subagent.
    for (const { file } of records) (copies.isDamaged(file) ? run.files : run.copies).push(file);
    return run;
  });
}

/** The id at the top of each session's line of parents, even if that parent's row is absent. */
function rootsOf(sessions: readonly Session[]): Map<string, string> {
  const parents = new Map(sessions.map(({ id, parentId }) => [id, parentId]));
  const topOf = topFinder((id: string) => parents.get(id));
  const ids = sortedUnique([...parents].flat().filter((id) => id !== undefined));
  const roots = new Map(ids.map((id) => [id, topOf(id)]));
  for (const { id, sharedId } of sessions) if (sharedId) roots.set(sharedId, topOf(id));
  return roots;
}

interface Family {
  id: string;
  /** The latest copy of each, oldest session first. */
  sessions: readonly Session[];
  /** Beside sessions these add no tokens, but can show that the sessions are out of date. */
  processes: readonly ProcessReport[];
  uncountedTraces: readonly UncountedTrace[];
}

function runOfSessions(family: Family): RunEvidence & Paths {
  const { id, sessions, processes } = family;
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const byParent = groupBy(sessions, (session) => session.parentId);
  const root = byId.get(id) ?? (sessions[0] as Session);
  const { cwd: project, source, statedModel } = root;
  const ran = sessions.filter((session) => !isOnlyImported(session));
  const parts = ran.flatMap((session) => partsOf(session, processes));
  const entries = entriesOf(parts);
  const gaps = ran.flatMap((it) =>
    checkSession(it, byId.get(it.parentId ?? ''), byParent.get(it.id) ?? []),
  );
  if (ran.length > 0) {
    const explainsZero = gaps.some((gap) => gap.reason === 'missing_usage');
    if (entries.length === 0 && !explainsZero) gaps.push(hermesGaps.at('no_usage', root));
    gaps.unshift(...checkSums(parts, root));
  }
  const startedAt = earliest(sessions.map((session) => session.startedAt));
  const until = maxOf(parts, ({ interval }) => interval?.until ?? 0) || Infinity;
  const ids = sessions.map((it) => it.sharedId ?? it.id);
  return newRun({
    id,
    harness: 'hermes',
    aliases: sessionAliases(ids, id),
    span: startedAt === undefined || ran.length === 0 ? undefined : { from: startedAt, until },
    outcome: outcomeOf(family),
    startedAt,
    files: [...sessions, ...parts].map(({ file }) => file),
    labels: { project, source, session_model: statedModel },
    entries,
    gaps: [...gaps, ...sessionsOutOfDate(family, byId)],
    harnessEstimates: estimatesOf(sessions.flatMap((it) => [it.sum, ...(it.stored?.side ?? [])])),
  });
}

/** A session's sum, by model as far as the database splits it, and then its side calls. */
function partsOf(session: Session, processes: readonly ProcessReport[]): Sum[] {
  const { id, sum, stored, statedModel, transcript } = session;
  const main = splitOf(session);
  const showsSwitch =
    transcript.switchedModel ||
    main.some(({ model = statedModel }) => model !== statedModel) ||
    processes.some((it) => it.id === id && (it.statedModel ?? statedModel) !== statedModel);
  // A row names one model, but Hermes can fall back to another between calls without recording
  // that. So the name is certain only if the session made one call, and otherwise merely likely.
  const likelyModel = showsSwitch ? undefined : statedModel;
  const onlyModel = sum.requests === 1 ? likelyModel : undefined;
  const tools = main.length === 1 && transcript.tools.length > 0 ? transcript.tools : undefined;
  const thread = threadOf(session);
  return main
    .map((part): Sum => ({ likelyModel, tools, ...part, model: part.model ?? onlyModel }))
    .concat(stored?.side ?? [])
    .map((part) => ({ thread, ...part, interval: part.interval ?? sum.interval }));
}

function splitOf(session: Session): Sum[] {
  const { sum } = session;
  const split = session.stored?.split ?? [];
  if (split.length === 0 || splitExceedsSum(session)) return [sum];
  const counts = countsBeyond(sum.counts, totalOf(split));
  if (isBlank(counts)) return split;
  const calls = (sum.requests ?? 0) - sumBy(split, (part) => part.requests ?? 0);
  return [...split, { ...sum, counts, requests: calls > 0 ? calls : undefined }];
}

function sessionsOutOfDate(
  { sessions, processes, uncountedTraces }: Family,
  byId: ReadonlyMap<string, Session>,
): Gap[] {
  const gaps = uncountedTraces.flatMap((trace) => {
    if (trace.code !== 'form_without_usage') return hermesGaps.at(trace.code, trace);
    const session = byId.get(trace.id);
    const known = Math.max(session?.transcript.assistantMessages ?? 0, session?.sum.requests ?? 0);
    return trace.assistantMessages > known ? hermesGaps.at('session_behind', trace) : [];
  });
  if (!processes[0]) return gaps;
  const saved = sessions.filter((it) => !isSubagent(it)).map(({ sum }) => sum);
  const reported = processes.flatMap(({ sum }) => (sum && !isBlank(sum.counts) ? sum : []));
  const savedSide = sessions.flatMap(({ stored }) => stored?.side ?? []);
  const lastSaved = maxOf(sessions, (it) => it.transcript.lastTime);
  const isBehind =
    fallsShort(totalOf(saved), totalOf(reported)) ||
    fallsShort(totalOf(savedSide), totalOf(processes.flatMap(({ side }) => side))) ||
    processes.some(({ startedAt = 0 }) => startedAt > lastSaved);
  return isBehind ? [hermesGaps.at('session_behind', processes[0]), ...gaps] : gaps;
}

/** A row does not say why its session ended, so only an answer or a process's own report tells. */
function outcomeOf({ sessions, processes: [only, second] }: Family): Outcome {
  if (only?.sum && !second) return only.outcome;
  const last = sessions.findLast((session) => !isSubagent(session));
  return last?.transcript.endsWithAnswer ? 'succeeded' : 'unknown';
}

/** The run of a session that has no row: only usage files, streams or transcripts show it. */
function runWithoutSessions({ id, processes, uncountedTraces }: Family): RunEvidence & Paths {
  const [first, second] = processes;
  const parts = processes
    .flatMap(({ sum, side, statedModel: likelyModel }) =>
      sum ? [{ likelyModel, ...sum }, ...side] : side,
    )
    .map((part) => ({ thread: MAIN_THREAD, ...part }));
  return newRun({
    id,
    harness: 'hermes',
    outcome: first && !second ? first.outcome : 'unknown',
    startedAt: earliest(processes.map((it) => it.startedAt)),
    files: [...processes, ...uncountedTraces].map(({ file }) => file),
    labels: { session_model: first?.statedModel },
    entries: entriesOf(parts),
    gaps: [
      ...(first ? checkSums(parts, first) : []),
      ...processes.flatMap(gapsOfProcess),
      ...(second ? [hermesGaps.at('reports_may_overlap', second)] : []),
      ...uncountedTraces.map((trace) => hermesGaps.at(trace.code, trace)),
    ],
    harnessEstimates: estimatesOf(parts),
  });
}

function gapsOfProcess(report: ProcessReport): Gap[] {
  const { sum, isStream } = report;
  const clues = sum && { inputTokens: largestInputOf(sum) };
  const losses = report.losses.map((name) => hermesGaps.at(name, report, { clues }));
  if (!sum) return [hermesGaps.at('session_open', report, { hides: 'anything' }), ...losses];
  if (isBlank(sum.counts)) return [hermesGaps.at('no_usage', report), ...losses];
  // A stream shows each delegation, and a single call leaves no room for one.
  const hides = isStream || sum.requests === 1 ? 'occasional_calls' : undefined;
  return [hermesGaps.at('hermes_main_loop_only', report, { hides }), ...losses];
}

function entriesOf(parts: readonly Sum[]): Entry[] {
  return parts
    .filter(({ counts }) => !isBlank(counts))
    .map((part) => ({
      time: part.interval?.until,
      purpose: PURPOSE_OF_TASK.get(part.task) ?? 'other',
      ...part,
      provider: PLACEHOLDER_PROVIDERS.has(part.provider) ? undefined : part.provider,
    }));
}

function estimatesOf(sums: readonly Sum[]): Record<string, number> {
  return totalInUsd(sums.map((sum) => sum.estimatedUsd));
}
