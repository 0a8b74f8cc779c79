/** Joins sessions into runs. A run is a root session with its subagents, continuations and branches. */
import { countGaps } from '../../accounting/count-gaps.js';
import { countsBeyond, fallsShort, isBlank, totalOf } from '../../accounting/counts.js';
import {
  CACHE_APART,
  INCLUSIVE,
  MAIN_THREAD,
  type Entry,
  type Outcome,
  type Purpose,
  type RunEvidence,
} from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { setOf } from '../../accounting/measures.js';
import { sumByCurrency } from '../../accounting/usage.js';
import {
  compareText,
  earliest,
  earliestFirst,
  groupBy,
  maxOf,
  topFinder,
  unique,
} from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { statedLabels } from '../runs.js';
import { checkRoute, checkSession, isOnlyImported, largestInputOf, threadOf } from './checks.js';
import { distinctProcesses, latestSession, marksOf, separateNamesakes } from './copies.js';
import { hermesGaps } from './gaps.js';
import { isSubagent, type Session, type Sum } from './records.js';
import type { UncountedTrace, HermesFacts, ProcessReport } from './scan.js';

/** A sum, with what its session adds to it. */
type Part = Sum & Pick<Entry, 'thread' | 'tools' | 'likelyModel'>;

const DETAIL_FIELDS = [
  'cached_input_tokens',
  'cache_write_input_tokens',
  'reasoning_tokens',
] as const;
/** Values of Hermes's provider setting that name no provider. */
const PLACEHOLDER_PROVIDERS = new Set<unknown>(['auto', 'custom']);
const PURPOSE_OF_TASK = new Map<string | undefined, Purpose>([
  [undefined, 'conversation'],
  ['compression', 'compaction'],
  ['title_generation', 'title'],
  ['background_review', 'review'],
  ['approval', 'review'],
]);

export function link(files: readonly ScannedFile<HermesFacts>[]): RunEvidence[] {
  const settled = settleCopies(files, (file) => ({
    file,
    marks: files.length > 1 ? marksOf(file.facts) : [],
  }));
  const kept = new Set(settled.kept.map(({ path }) => path));
  const isKept = ({ file }: Place): boolean => kept.has(file);
  // Unless an intact file holds it, a damaged file counts: its lost line may have been a subagent.
  const damaged = new Set(files.filter(({ damage }) => damage.length > 0).map(({ path }) => path));
  const harmful = new Set(settled.files.filter((path) => damaged.has(path)));

  const rows = separateNamesakes(files.flatMap(({ facts }) => facts.sessions));
  const latest = Array.from(groupBy(rows.filter(isKept), ({ id }) => id).values(), latestSession);
  const roots = rootsOf(latest);
  const runOf = ({ id, lastSessionId = id }: { id: string; lastSessionId?: string }): string =>
    roots.get(id) ?? roots.get(lastSessionId) ?? id;

  const processes = files.flatMap(({ facts }) => facts.processes);
  const uncountedTraces = files.flatMap(({ facts }) => facts.uncountedTraces);
  const sessionsOf = groupBy(latest.sort(earliestFirst), runOf);
  const processesOf = groupBy(processes.filter(isKept), runOf);
  const uncountedTracesOf = groupBy(uncountedTraces.filter(isKept), runOf);
  const placesOf = groupBy([...rows, ...processes, ...uncountedTraces], runOf);

  return unique([...sessionsOf.keys(), ...processesOf.keys(), ...uncountedTracesOf.keys()]).map(
    (id) => {
      const sessions = sessionsOf.get(id);
      const family = {
        id,
        sessions: sessions ?? [],
        processes: distinctProcesses(processesOf.get(id) ?? []),
        uncountedTraces: uncountedTracesOf.get(id) ?? [],
      };
      const run = sessions ? runOfSessions(family) : runWithoutSessions(family);
      const paths = unique((placesOf.get(id) ?? []).map(({ file }) => file));
      const own = new Set([...run.files, ...paths.filter((path) => harmful.has(path))]);
      return Object.assign(run, {
        files: [...own],
        copies: paths.filter((path) => !own.has(path)),
      });
    },
  );
}

/** The id at the top of each session's line of parents, even if that parent's row is absent. */
function rootsOf(sessions: readonly Session[]): Map<string, string> {
  const parents = new Map(sessions.map(({ id, parentId }) => [id, parentId]));
  const topOf = topFinder((id: string) => parents.get(id));
  const ids = unique([...parents].flat()).filter((id) => id !== undefined);
  const roots = new Map(ids.sort(compareText).map((id) => [id, topOf(id)]));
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

function runOfSessions(family: Family): RunEvidence {
  const { id, sessions, processes } = family;
  const byId = new Map(sessions.map((session) => [session.id, session]));
  const byParent = groupBy(sessions, (session) => session.parentId);
  const root = byId.get(id) ?? (sessions[0] as Session);
  const ran = sessions.filter((session) => !isOnlyImported(session));
  const parts = ran.flatMap((session) => partsOf(session, processes));
  const entries = entriesOf(parts);
  const gaps = ran.flatMap((session) => [
    ...checkSession(session, byId.get(session.parentId ?? ''), byParent.get(session.id) ?? []),
    ...(splitExceedsSum(session) ? [countGaps.at('inconsistent_usage', session)] : []),
  ]);
  if (ran.length > 0) {
    const explainsZero = gaps.some((gap) => gap.reason === 'missing_usage');
    if (entries.length === 0 && !explainsZero) gaps.push(hermesGaps.at('no_usage', root));
    gaps.unshift(...gapsOfSums(parts, root));
  }
  const startedAt = earliest(sessions.map((session) => session.startedAt));
  const until = maxOf(parts, ({ interval }) => interval?.until ?? 0) || Infinity;
  const ids = sessions.map((it) => it.sharedId ?? it.id);
  return {
    id,
    harness: 'hermes',
    aliases: ids.filter((it) => it !== id).map((it) => `session:${it}`),
    span: startedAt === undefined || ran.length === 0 ? undefined : { from: startedAt, until },
    outcome: outcomeOf(family),
    startedAt,
    files: unique([...sessions, ...parts].map(({ file }) => file)),
    labels: statedLabels({
      project: root.cwd,
      source: root.source,
      session_model: root.statedModel,
    }),
    entries,
    gaps: [...gaps, ...sessionsOutOfDate(family, byId)],
    harnessEstimates: estimatesOf(
      sessions.flatMap(({ sum, stored }) => [sum, ...(stored?.side ?? [])]),
    ),
  };
}

/** A session's sum, by model as far as the database splits it, and then its side calls. */
function partsOf(session: Session, processes: readonly ProcessReport[]): Part[] {
  const { id, sum, stored, statedModel, transcript } = session;
  const main = splitOf(session);
  const showsSwitch =
    transcript.switchedModel ||
    main.some(({ model = statedModel }) => model !== statedModel) ||
    processes.some((it) => it.id === id && (it.statedModel ?? statedModel) !== statedModel);
  // A row names one model, but Hermes can fall back to another between calls without recording
  // that. So the name is certain only if the session made one call, and otherwise merely likely.
  const likelyModel = showsSwitch ? undefined : statedModel;
  const onlyModel = sum.calls === 1 ? likelyModel : undefined;
  const tools = main.length === 1 && transcript.tools.length > 0 ? transcript.tools : undefined;
  return [
    ...main.map((part) =>
      Object.assign({}, part, { model: part.model ?? onlyModel, likelyModel, tools }),
    ),
    ...(stored?.side ?? []),
  ].map((part) =>
    Object.assign({}, part, { thread: threadOf(session), interval: part.interval ?? sum.interval }),
  );
}

function splitOf(session: Session): Sum[] {
  const { sum } = session;
  const split = session.stored?.split ?? [];
  if (split.length === 0 || splitExceedsSum(session)) return [sum];
  const counts = countsBeyond(sum.counts, totalOf(split));
  if (isBlank(counts)) return split;
  const calls = split.reduce((rest, part) => rest - (part.calls ?? 0), sum.calls ?? 0);
  return [...split, { ...sum, counts, calls: calls > 0 ? calls : undefined }];
}

function splitExceedsSum({ sum, stored }: Session): boolean {
  return stored !== undefined && fallsShort(sum.counts, totalOf(stored.split));
}

function sessionsOutOfDate(
  { sessions, processes, uncountedTraces }: Family,
  byId: ReadonlyMap<string, Session>,
): Gap[] {
  const gaps = uncountedTraces.flatMap((trace) => {
    if (trace.code !== 'form_without_usage') return hermesGaps.at(trace.code, trace);
    const session = byId.get(trace.id);
    const known = Math.max(session?.transcript.assistantMessages ?? 0, session?.sum.calls ?? 0);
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
function runWithoutSessions({ id, processes, uncountedTraces }: Family): RunEvidence {
  const [first, second] = processes;
  const parts = processes
    .flatMap(({ sum, side, statedModel }) =>
      sum ? [{ ...sum, likelyModel: statedModel }, ...side] : side,
    )
    .map((part) => ({ ...part, thread: MAIN_THREAD }));
  return {
    id,
    harness: 'hermes',
    outcome: first && !second ? first.outcome : 'unknown',
    startedAt: earliest(processes.map((it) => it.startedAt)),
    files: unique([...processes, ...uncountedTraces].map(({ file }) => file)),
    labels: statedLabels({ session_model: first?.statedModel }),
    entries: entriesOf(parts),
    gaps: [
      ...(first ? gapsOfSums(parts, first) : []),
      ...processes.flatMap(gapsOfProcess),
      ...(second ? [hermesGaps.at('reports_may_overlap', second)] : []),
      ...uncountedTraces.map((trace) => hermesGaps.at(trace.code, trace)),
    ],
    harnessEstimates: estimatesOf(parts),
  };
}

function gapsOfProcess(report: ProcessReport): Gap[] {
  const { sum, isStream } = report;
  const clues = sum && { inputTokens: largestInputOf(sum) };
  const losses = report.losses.map((name) => hermesGaps.at(name, report, { clues }));
  if (!sum) return [hermesGaps.at('session_open', report, { hides: 'anything' }), ...losses];
  if (isBlank(sum.counts)) return [hermesGaps.at('no_usage', report), ...losses];
  // A stream shows each delegation, and a single call leaves no room for one.
  const hides = isStream || sum.calls === 1 ? 'occasional_calls' : undefined;
  return [hermesGaps.at('hermes_main_loop_only', report, { hides }), ...losses];
}

function entriesOf(parts: readonly Part[]): Entry[] {
  return parts
    .filter(({ counts }) => !isBlank(counts))
    .map((part) => ({
      kind: 'remainder',
      file: part.file,
      line: part.line,
      counts: part.counts,
      convention: part.isWholePrompt ? INCLUSIVE : CACHE_APART,
      requests: part.calls,
      model: part.model,
      likelyModel: part.likelyModel,
      provider: PLACEHOLDER_PROVIDERS.has(part.provider) ? undefined : part.provider,
      tier: part.tier,
      time: part.interval?.until,
      interval: part.interval,
      thread: part.thread,
      purpose: PURPOSE_OF_TASK.get(part.task) ?? 'other',
      tools: part.tools,
    }));
}

/** The gaps that any of Hermes's sums has, whatever its form. */
function gapsOfSums(sums: readonly Sum[], place: Place): Gap[] {
  const gaps = [hermesGaps.at('hermes_discarded_replies', place), ...sums.flatMap(checkRoute)];
  // Counters start at 0 and stay there if the provider is silent, so only a count above 0 is stated.
  const measures = setOf(DETAIL_FIELDS.filter((field) => sums.every((sum) => !sum.counts[field])));
  return measures === 0
    ? gaps
    : [...gaps, hermesGaps.at('hermes_zero_unreported', place, { measures })];
}

function estimatesOf(sums: readonly Sum[]): Record<string, number> {
  return sumByCurrency(
    sums.flatMap(({ estimatedUsd: USD }) => (USD === undefined ? [] : [{ USD }])),
  );
}
