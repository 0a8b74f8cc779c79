/** The signs that two runs are the same work although no id says so. Their sum is then unknown. */
import { placeOfRun, sourceOf, type Entry, type RunEvidence } from '../accounting/evidence.js';
import { fingerprintOf, spanOf } from '../accounting/fingerprint.js';
import type { Interval } from '../accounting/gaps.js';
import { instant } from '../accounting/intervals.js';
import { getOrCreate, groupBy } from '../collections.js';
import { gapBecauseOf, withGaps } from './gaps.js';
import { documentOf } from './saved.js';
import {
  fitsIn,
  hasUnnamedUsage,
  isRecording,
  rankOf,
  sizeKey,
  sizeOf,
  sizeOfRuns,
  type Runs,
} from './work.js';

/** Finds, among some runs, one that looks like the given one. */
type Finder = (run: RunEvidence) => RunEvidence | undefined;

/** One format stamps a call when it begins, and another when it ends. */
const LONGEST_CALL_MS = 10 * 60_000;
/** A harness notes a call a little before or after the wire does, and some round the time. */
const CLOCK_SLACK_MS = 2000;
const ALWAYS: Interval = { from: -Infinity, until: Infinity };
/** Work has only one name of each of these kinds, so runs that differ in one are different work. */
const EXCLUSIVE_KINDS = ['folder:', 'runtime:'];

export function flagLookalikes(runs: RunEvidence[]): RunEvidence[] {
  const candidates = runs.filter((run) => !run.isUnreadable);
  const lookalikes = nestedRecordings(candidates.filter(isRecording));
  for (const [run, twin] of savedTwins(candidates)) lookalikes.set(run, twin);
  const kinds = [...groupBy(candidates, kindOf).values()] as Runs[];
  for (const [index, one] of kinds.entries()) {
    for (const other of kinds.slice(0, index).filter(([it]) => mayOverlap(one[0], it))) {
      flagAmong(one, other, lookalikes);
    }
  }
  return runs.map((run) => {
    const other = lookalikes.get(run);
    if (!other) return run;
    const name = isRecording(run) ? 'recording_lookalike' : 'lookalike';
    return withGaps(run, [gapBecauseOf(name, other, placeOfRun(run))]);
  });
}

function flagAmong(one: Runs, other: Runs, lookalikes: Map<RunEvidence, RunEvidence>): void {
  const [better, worse] = rankOf(one[0]) < rankOf(other[0]) ? [one, other] : [other, one];
  for (const [suspects, find] of searches(better, worse)) {
    const toRepeat: RunEvidence[] = [];
    for (const run of suspects) {
      const found = lookalikes.has(run) ? undefined : find(run);
      if (found && run.saved && documentOf(found) === documentOf(run)) toRepeat.push(run);
      else if (found) lookalikes.set(run, found);
    }
    // The runs of one report do not overlap, so those that found one another look again without it.
    for (const [document, own] of groupBy(toRepeat, documentOf)) {
      const rest = (suspects === one ? other : one).filter((it) => documentOf(it) !== document);
      const [a, b] = (suspects === one ? [own, rest] : [rest, own]) as [Runs, Runs];
      if (rest.length > 0) flagAmong(a, b, lookalikes);
    }
  }
}

/** All that `mayOverlap` and `searches` go by, so that they are asked once for many runs. */
function kindOf(run: RunEvidence): string {
  const { harness, source, mayRepeat } = run;
  const ofSaved = run.saved && hasIds(run);
  return [harness, source, mayRepeat?.join() ?? '*', ...exclusiveKindsOf(run), ofSaved].join('\n');
}

function exclusiveKindsOf({ aliases = [] }: RunEvidence): string[] {
  return EXCLUSIVE_KINDS.filter((kind) => aliases.some((alias) => alias.startsWith(kind)));
}

function mayOverlap(a: RunEvidence, b: RunEvidence): boolean {
  if (exclusiveKindsOf(a).some((kind) => exclusiveKindsOf(b).includes(kind))) return false;
  // A harness logs only its own work, and two recorders are told apart by their response ids.
  if (sourceOf(a) === sourceOf(b)) {
    return a.harness !== b.harness && sourceOf(a) !== 'native' && !isRecording(a);
  }
  const rulesOut = ({ mayRepeat }: RunEvidence, other: RunEvidence): boolean =>
    sourceOf(other) === 'native' && mayRepeat?.includes(other.harness) === false;
  return !rulesOut(a, b) && !rulesOut(b, a);
}

/** The runs to look at, each with a way to find its lookalike among the other kind. */
function searches(better: Runs, worse: Runs): [Runs, Finder][] {
  if (better[0].saved || worse[0].saved) {
    // A saved run's calls have no sizes or times any more, so only ids can rule an overlap out.
    const [saved, others] = worse[0].saved ? [worse, better] : [better, worse];
    const unproven = others.filter((run) => !(hasIds(saved[0]) && hasIds(run)));
    const undated = isRecording(better[0]) ? ALWAYS : undefined;
    const during = overlapFinder(unproven.map((run) => ({ run, span: spanOf(run) ?? undated })));
    return [
      [saved, sameSumsFinder(unproven)],
      [saved, (run) => during(spanOf(run) ?? undated)],
    ];
  }
  if (isRecording(better[0])) return [[better, unrecordedFinder(worse)]];
  return [
    [worse, sameSumsFinder(better)],
    [worse, sameCallFinder(better)],
    [better, callDuringSumFinder(worse)],
    [worse, callDuringSumFinder(better)],
  ];
}

function hasIds(run: RunEvidence): boolean {
  return run.saved ? fingerprintOf(run).ids !== '' : run.entries.some((it) => it.responseId);
}

function sumsOf(run: RunEvidence): string {
  return Object.values(sizeOfRuns([run])).join();
}

function sameSumsFinder(others: readonly RunEvidence[]): Finder {
  const bySums = new Map(others.map((run) => [sumsOf(run), run]));
  bySums.delete('0,0');
  return (run) => {
    const twin = bySums.get(sumsOf(run));
    return twin && (hasUnnamedUsage(twin) || hasUnnamedUsage(run)) ? twin : undefined;
  };
}

/** Two calls of one size can be one call, unless both have ids or their times are far apart. */
function sameCallFinder(others: Runs): Finder {
  const isSized = ({ kind, counts }: Entry): boolean => kind === 'call' && !!counts.output_tokens;
  const bySize = new Map<string, { call: Entry; run: RunEvidence }[]>();
  for (const run of others) {
    for (const call of run.entries.filter(isSized)) {
      getOrCreate(bySize, sizeKey(call), () => []).push({ call, run });
    }
  }
  const couldBeOne = (a: Entry, b: Entry): boolean =>
    !(a.responseId && b.responseId) &&
    !(Math.abs((a.time ?? NaN) - (b.time ?? NaN)) > LONGEST_CALL_MS);
  return ({ entries }) => {
    for (const call of entries.filter(isSized)) {
      const twin = bySize.get(sizeKey(call))?.find((it) => couldBeOne(call, it.call));
      if (twin) return twin.run;
    }
    return undefined;
  };
}

/** A run that has only sums could hold any call that was made while it ran. */
function callDuringSumFinder(others: Runs): Finder {
  let during: ReturnType<typeof overlapFinder> | undefined;
  const moments = (): Parameters<typeof overlapFinder>[0] =>
    others.flatMap((run) =>
      run.entries.map(({ time = run.startedAt }) => ({
        run,
        span: instant(time),
      })),
    );
  return ({ span, entries }) => {
    if (!span || span.until === Infinity) return undefined;
    if (entries.some(({ kind }) => kind === 'call')) return undefined;
    return (during ??= overlapFinder(moments()))(span);
  };
}

/** Finds a run that no log covers, whose usage without ids could hold a call that a log has. */
function unrecordedFinder(others: Runs): Finder {
  const suspects = others
    .map((run) => {
      const entries = run.entries.filter(({ responseId }) => !responseId);
      // A sum that does not say when it ended can cover any later time.
      const lastTime = (last: number, { kind, time, interval }: Entry): number =>
        Math.max(last, (kind === 'call' ? time : interval?.until) ?? Infinity);
      const until = run.reduced?.length ? Infinity : entries.reduce(lastTime, -Infinity);
      const span = run.span ?? { from: run.startedAt ?? -Infinity, until };
      return { run, span, size: sizeOfRuns([{ ...run, entries }]), isNamed: hasIds(run) };
    })
    .filter(({ size }) => size.input > 0);
  return (log) => {
    const loose = log.entries.filter((entry) => !entry.isTraced);
    if (loose.length === 0 || suspects.length === 0) return undefined;
    const { from, until } = spanOf(log) ?? ALWAYS;
    const [whole, sizes] = [sizeOf(loose), loose.map((entry) => sizeOf([entry]))];
    return suspects.find(({ span, size, isNamed }) => {
      if (span.from > until + CLOCK_SLACK_MS || span.until < from - CLOCK_SLACK_MS) return false;
      // A trace that names its calls, and none of the log's, can share only a log of side calls.
      if (isNamed) return loose.length === log.entries.length && fitsIn(whole, size);
      return sizes.some((it) => fitsIn(it, size));
    })?.run;
  };
}

/**
 * A stream that names no session is matched with its log by content, which a report does not keep,
 * and an export keeps no aliases. Gives each such run the one of its harness, from another report
 * or raw, that has just its sums.
 */
function savedTwins(runs: RunEvidence[]): [RunEvidence, RunEvidence][] {
  if (!runs.some(({ saved }) => saved)) return [];
  const alike = groupBy(runs, (run) => `${run.harness} ${sumsOf(run)}`);
  return [...alike.values()].flatMap((same) => {
    const unnamed = same.filter((it) => !hasIds(it));
    const isLoose = ({ startedAt, source }: RunEvidence): boolean =>
      startedAt === undefined || source === 'export';
    const run = unnamed.find(isLoose) ?? same.find(isLoose);
    if (!run || sumsOf(run) === '0,0') return [];
    const twin = (hasIds(run) ? unnamed : same).find((it) => documentOf(it) !== documentOf(run));
    return twin ? [[run, twin]] : [];
  });
}

/** A recorder inside another logs the same responses at the same time. Gives each its outer one. */
function nestedRecordings(logs: RunEvidence[]): Map<RunEvidence, RunEvidence> {
  const outerOf = new Map<RunEvidence, RunEvidence>();
  const holders = new Map<string, { log: RunEvidence; call: Entry }>();
  let lastEnd = -Infinity;
  for (const log of logs.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0))) {
    // Logs that have all ended can hold no later one, and forgetting them keeps the map small.
    if ((log.startedAt ?? 0) >= lastEnd) holders.clear();
    lastEnd = Math.max(lastEnd, log.span?.until ?? 0);
    for (const call of log.entries) {
      if (call.responseId === undefined) continue;
      const outer = holders.get(call.responseId);
      const isNested =
        outer &&
        outer.log !== log &&
        (log.startedAt ?? 0) < (outer.log.span?.until ?? 0) &&
        sizeKey(outer.call) === sizeKey(call);
      if (isNested) outerOf.set(log, outer.log);
      else holders.set(call.responseId, { log, call });
    }
  }
  return outerOf;
}

/** Finds a run whose span meets a given one, by binary search. */
function overlapFinder(
  items: readonly { run: RunEvidence; span: Interval | undefined }[],
): (span: Interval | undefined) => RunEvidence | undefined {
  const dated = items.flatMap(({ run, span }) => (span ? [{ run, ...span }] : []));
  dated.sort((a, b) => a.from - b.from || 0);
  // For each start, the item that ends last among those that have begun by then.
  const lasting: typeof dated = [];
  for (const item of dated) {
    const last = lasting.at(-1);
    lasting.push(last && last.until >= item.until ? last : item);
  }
  return (span) => {
    if (!span) return undefined;
    let [low, high] = [0, dated.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((dated[middle]?.from ?? 0) <= span.until) low = middle + 1;
      else high = middle;
    }
    const last = lasting[low - 1];
    return last && last.until >= span.from ? last.run : undefined;
  };
}
