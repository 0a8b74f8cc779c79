/**
 * A recorder sees every request, so its counts stand in for those of the traces that it covers, and
 * lift their blind spots. The traces still say where one run ends and the next begins.
 */
import { namesOf, placeOfRun } from '../accounting/evidence.js';
import type { Entry, RunEvidence, Source } from '../accounting/evidence.js';
import { nullsTotal, type Gap, type Interval } from '../accounting/gaps.js';
import {
  earliest,
  earliestFirst,
  groupBy,
  partition,
  maxOf,
  sumBy,
  unique,
} from '../collections.js';
import { gapsOfRun, joinRuns } from '../extractors/runs.js';
import { isLossOfTheWork, unifyGaps } from './gaps.js';
import { shareOut } from './shares.js';
import { couldBeOneModel, fitsIn, pairCalls, responseIdsOf, settleFamilies } from './work.js';
import { sizeKey, sizeOf, sizeOfRuns, supersede, type Runs } from './work.js';

type Fits = typeof fitsIn;

/** A trace's doubts about its own counts, which do not matter once the recorder's are used. */
const DOUBTS_ABOUT_COUNTS = ['output_not_final', 'reply_without_usage', 'counts_unreliable'];

export function applyRecordings(runs: RunEvidence[]): RunEvidence[] {
  // A meter can wrap a program that has a recorder inside, whose log is then one more trace to it.
  const [outer, others] = partition(runs, ({ source }) => source === 'wire');
  return applyLogs('wire', applyLogs('client', others).concat(outer));
}

function applyLogs(source: Source, runs: RunEvidence[]): RunEvidence[] {
  const isLog = (run: RunEvidence): boolean => run.source === source;
  const keysOf = (run: RunEvidence): string[] => [...namesOf(run), ...responseIdsOf([run])];
  return settleFamilies(runs, isLog, keysOf, (family) => {
    const [logs, traces] = partition(family, isLog);
    return recordedRuns(logs.sort(earliestFirst) as Runs, traces as Runs);
  });
}

/** One log can cover several sessions, and a resumed session can span several logs. */
function recordedRuns(logs: Runs, traces: Runs): RunEvidence[] {
  const recording = { ...joinRuns(logs), outcome: (logs.at(-1) ?? logs[0]).outcome };
  const withTrace = traceAdder(logs, traces);
  // An export, such as a gateway's log, can hold calls of all the runs, so it makes no run itself.
  const [exports, originals] = partition(traces, ({ source }) => source === 'export');
  const owners = originals.length > 0 ? originals : exports;
  const shares = shareOut(recording, owners);
  const ownNames = new Set(shares.length > 1 ? owners.flatMap(namesOf) : []);
  const aliases = namesOf(recording).filter((alias) => !ownNames.has(alias));

  const runs = shares.map(({ trace, entries, gaps, disputed }) => {
    const own = { ...recording, aliases, entries, gaps, harness: trace.harness };
    const run = withTrace(own, trace, entries.concat(disputed));
    run.harnessEstimates = trace.harnessEstimates;
    if (shares.length === 1) return run;
    // The log's id, start and outcome are those of all its runs together.
    const { id, startedAt, outcome } = trace;
    const names = namesOf(run).filter((name) => name !== `session:${id}`);
    return { ...run, id, startedAt, outcome, aliases: names, span: undefined };
  });
  const [first, ...rest] = runs as Runs;
  if (owners === exports || exports.length === 0) return runs;
  return [withTrace(first, joinRuns(exports), recording.entries), ...rest];
}

/**
 * Gives a function that adds a trace to a recorded run: its names and files, the calls that the
 * recorder missed, and the losses that still hold. `recorded` are the calls that could be its own.
 */
function traceAdder(
  logs: Runs,
  traces: Runs,
): (run: RunEvidence, trace: RunEvidence, recorded: Entry[]) => RunEvidence {
  const isSettled = liftTest(logs, traces);
  const begunEarlier = begunBeforeAll(logs);
  const seen = responseIdsOf(logs);
  return (run, trace, recorded) => {
    const unseen = trace.entries.filter(({ responseId: id }) => id && !seen.has(id));
    // Where a reply was cut, the harness may count more of its output than the wire ever stated.
    const isOutputOpen = run.gaps.some(isLossOfTheWork);
    const fits: Fits = (part, whole) => fitsIn(isOutputOpen ? { ...part, output: 0 } : part, whole);
    const missed = unseen[0] ?? firstMissed(recorded, trace, fits);
    // With no ids to check, a session that every log found under way began outside all of them.
    const isShort =
      !fits(sizeOfRuns([trace]), sizeOf(recorded)) ||
      (begunEarlier.has(`session:${trace.id}`) && responseIdsOf([trace]).size === 0);
    const losses = gapsOfRun(trace).filter(({ kind }) => kind === 'loss');
    const detail = missed?.responseId ?? missed?.model;
    const gaps =
      missed || isShort
        ? [unifyGaps.at('missed_by_recorder', missed ?? placeOfRun(trace), { detail }), ...losses]
        : losses.filter((gap) => !isSettled(gap));
    return {
      ...supersede(run, [trace]),
      startedAt: earliest([run.startedAt, trace.startedAt]),
      entries: withContext(run.entries, trace).concat(unseen),
      gaps: run.gaps.concat(gaps),
    };
  };
}

/** A recorder reads no request, so only the trace knows a call's thread and purpose. */
function withContext(recorded: Entry[], trace: RunEvidence): Entry[] {
  const traced = new Map(trace.entries.map((entry) => [entry.responseId, entry]));
  traced.delete(undefined);
  for (const entry of recorded) {
    const twin = traced.get(entry.responseId);
    entry.isTraced ||= twin !== undefined;
    entry.thread ??= twin?.thread;
    entry.subagent ??= twin?.subagent;
    entry.purpose ??= twin?.purpose;
    entry.tools ??= twin?.tools;
  }
  return recorded;
}

/**
 * A trace cannot tell a refused request from a reply that broke off. A whole log can: it settles
 * such a loss if it has an attempt for each of the trace's calls and for each one that was lost.
 */
function liftTest(logs: Runs, traces: Runs): (gap: Gap) => boolean {
  if (logs.some(({ gaps }) => gaps.some(nullsTotal))) return () => false;
  const attempts = sumBy(logs, (log) => log.recording?.attempts ?? 0);
  const lost = traces.flatMap(gapsOfRun).filter(isLossOfTheWork).length;
  const answered = responseIdsOf(traces).size;
  const hasEach = answered > 0 && attempts >= answered + lost;
  const lastEnd = maxOf(logs, ({ span }) => span?.until ?? 0);
  const seesSideCalls = traces.every(({ hasOneEndpoint }) => hasOneEndpoint);
  const isRecorded = ({ from, until }: Interval): boolean =>
    logs.some(({ span }) => span && span.from <= from && until <= span.until);
  return (gap) => {
    if (isLossOfTheWork(gap)) return hasEach && (gap.interval?.from ?? 0) <= lastEnd;
    if (gap.code === 'side_call_lost')
      return seesSideCalls && !!gap.interval && isRecorded(gap.interval);
    return answered > 0 && DOUBTS_ABOUT_COUNTS.includes(gap.code);
  };
}

function begunBeforeAll(logs: Runs): Set<string> {
  const begun = new Set(logs.flatMap((log) => log.recording?.resumed ?? []));
  for (const { aliases = [], recording } of logs) {
    for (const alias of aliases) if (!recording?.resumed.includes(alias)) begun.delete(alias);
  }
  return begun;
}

/** The first traced entry that the recorded calls cannot account for. */
function firstMissed(recorded: Entry[], trace: RunEvidence, fits: Fits): Entry | undefined {
  const traced = trace.entries;
  const byId = groupBy(recorded, (entry) => entry.responseId);
  // Some servers reuse an id, so a shared one alone does not show that a call was seen.
  for (const [id, entries] of groupBy(traced, (entry) => entry.responseId)) {
    if (id !== undefined && !fits(sizeOf(entries), sizeOf(byId.get(id) ?? []))) return entries[0];
  }

  // A call that has no id needs an attempt of its own with the same counts.
  const ids = responseIdsOf([trace]);
  const spare = recorded.filter(({ responseId = '' }) => !ids.has(responseId));
  const unnamed = traced.filter(
    ({ kind, responseId, counts }) =>
      kind === 'call' &&
      !responseId &&
      counts.input_tokens !== null &&
      counts.output_tokens !== null,
  );
  const twins = pairCalls(unnamed, spare, [[sizeKey]]);
  const unmatched = unnamed.find((it) => !twins.has(it));
  if (unmatched) return unmatched;

  // Otherwise a side model that went around the recorder could hide behind a discarded reply.
  const served = unique(recorded.map(({ model }) => model));
  const remainders = traced.filter(({ kind }) => kind === 'remainder');
  for (const [model, entries] of groupBy(remainders, (entry) => entry.model)) {
    const names = served.filter((name) => couldBeOneModel(model, name));
    const alike = recorded.filter((entry) => names.includes(entry.model));
    if (!fits(sizeOf(entries), sizeOf(alike))) return entries[0];
  }
  return undefined;
}
