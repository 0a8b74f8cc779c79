/** The signs that two runs are the same work although no id says so. Their sum is then unknown. */
import { countWhile } from '../accounting/allowance.js';
import { placeOfRun, sourceOf, type Entry, type RunEvidence } from '../accounting/evidence.js';
import { fingerprintOf, hashesIn, spanOf } from '../accounting/fingerprint.js';
import type { Interval } from '../accounting/gaps.js';
import { instant } from '../accounting/intervals.js';
import { getOrCreate, groupBy, rankedBy } from '../collections.js';
import { gapBecauseOf, withGaps } from './gaps.js';
import {
  areApartInTime,
  documentOf,
  fitsIn,
  hasUnnamedUsage,
  isCall,
  isRecording,
} from './work.js';
import { keyOfSize, observedSize, rankOf, sizeKey, sizeOf, sizeOfRuns, tokensIn } from './work.js';
import type { Runs } from './work.js';

/** Each run that is in doubt, with the run that it looks like. */
type Lookalikes = Map<RunEvidence, RunEvidence>;
/** Indexes some runs, and gives a function that finds among them one that looks like a given run. */
type Sign = (others: RunEvidence[]) => (run: RunEvidence) => RunEvidence | undefined;

/** One format stamps a call when it begins, and another when it ends. */
const LONGEST_CALL_MS = 10 * 60_000;
/** A harness notes a call a little before or after the wire does, and some round the time. */
const CLOCK_SLACK_MS = 2000;
const ALWAYS: Interval = { from: -Infinity, until: Infinity };

export function flagLookalikes(runs: RunEvidence[]): RunEvidence[] {
  const candidates = runs.filter((run) => !run.isUnreadable);
  const lookalikes: Lookalikes = new Map();
  flagNestedRecordings(candidates.filter(isRecording), lookalikes);
  if (candidates.some(({ saved, archived }) => saved ?? archived)) {
    for (const own of groupBy(candidates, harnessOf).values()) flagStoredApart(own, lookalikes);
  }
  const kinds = [...groupBy(candidates, kindOf).values()] as Runs[];
  for (const [index, one] of kinds.entries()) {
    for (const other of kinds.slice(0, index).filter(([it]) => mayOverlap(one[0], it))) {
      const [better, worse] = rankOf(one[0]) < rankOf(other[0]) ? [one, other] : [other, one];
      flagAcrossKinds(better, worse, lookalikes);
    }
  }
  if (lookalikes.size === 0) return runs;
  return runs.map((run) => {
    const other = lookalikes.get(run);
    if (!other) return run;
    const name = isRecording(run) ? 'recording_lookalike' : 'lookalike';
    return withGaps(run, [gapBecauseOf(name, other, placeOfRun(run))]);
  });
}

/** The same for runs that are alike in all that the rules ask, so that they ask once for many runs. */
function kindOf(run: RunEvidence): string {
  const { harness, source, saved, mayRepeat } = run;
  const ofSaved = saved && `${saved.harness} ${hasIds(run)}`;
  return `${harness} ${source} ${mayRepeat} ${exclusiveAliasesOf(run)} ${ofSaved}`;
}

/**
 * Work lies in one folder and one runtime, so two runs that both name theirs, and share no alias,
 * are different work. Gives a bit for each of the two that a run names.
 */
function exclusiveAliasesOf({ aliases }: RunEvidence): number {
  let bits = 0;
  for (const alias of aliases ?? []) {
    if (alias.startsWith('folder:')) bits |= 1;
    else if (alias.startsWith('runtime:')) bits |= 2;
  }
  return bits;
}

function mayOverlap(a: RunEvidence, b: RunEvidence): boolean {
  if (exclusiveAliasesOf(a) & exclusiveAliasesOf(b)) return false;
  // A harness logs only its own work, and two recorders are told apart by their response ids.
  if (sourceOf(a) === sourceOf(b)) {
    return harnessOf(a) !== harnessOf(b) && sourceOf(a) !== 'native' && !isRecording(a);
  }
  const rulesOut = ({ mayRepeat }: RunEvidence, other: RunEvidence): boolean =>
    sourceOf(other) === 'native' && mayRepeat?.includes(other.harness) === false;
  return !rulesOut(a, b) && !rulesOut(b, a);
}

/** `better` has the source that is closer to the provider. */
function flagAcrossKinds(better: Runs, worse: Runs, lookalikes: Lookalikes): void {
  if (better[0].saved || worse[0].saved) {
    // A saved run's calls have no sizes or times any more, so only ids can rule an overlap out.
    const [saved, others] = worse[0].saved ? [worse, better] : [better, worse];
    const unproven = hasIds(saved[0]) ? others.filter((run) => !hasIds(run)) : others;
    flag(saved, unproven, sameSums, lookalikes);
    flag(saved, unproven, sameTime(isRecording(better[0]) ? ALWAYS : undefined), lookalikes);
  } else if (isRecording(better[0])) {
    flag(better, worse, unnamedUsageDuringLog, lookalikes);
  } else {
    flag(worse, better, sameSums, lookalikes);
    flag(worse, better, sameCall, lookalikes);
    flag(better, worse, callDuringSum, lookalikes);
    flag(worse, better, callDuringSum, lookalikes);
  }
}

function flag(
  suspects: RunEvidence[],
  others: RunEvidence[],
  sign: Sign,
  lookalikes: Lookalikes,
): void {
  if (suspects.length === 0 || others.length === 0) return;
  const find = sign(others);
  const toRepeat: RunEvidence[] = [];
  for (const run of suspects) {
    const found = lookalikes.has(run) ? undefined : find(run);
    if (found && run.saved && documentOf(found) === documentOf(run)) toRepeat.push(run);
    else if (found) lookalikes.set(run, found);
  }
  // The runs of one report do not overlap, so those that found one another look again without it.
  for (const [document, own] of groupBy(toRepeat, documentOf)) {
    const rest = others.filter((it) => documentOf(it) !== document);
    flag(own, rest, sign, lookalikes);
  }
}

/**
 * An extractor can tell by their content that two files are one run, such as a log and a result
 * that has no session id or another one. If they were stored apart, it never saw them together. So
 * this looks among the runs of one harness for those whose usage a larger one seems to hold.
 */
function flagStoredApart(runs: RunEvidence[], lookalikes: Lookalikes): void {
  const tokensOf = (run: RunEvidence): number => tokensIn(sizeOfRuns([run]));
  const isDated = (run: RunEvidence): boolean => !!run.startedAt && run.source !== 'export';
  // An archive does not say which runs were read together. A log and a result may not have been.
  const originOf = (run: RunEvidence): unknown => (run.archived ? isDated(run) : documentOf(run));
  const bySum = new Map<string, Map<string, RunEvidence>>();
  const byCall = new Map<string | undefined, RunEvidence>();

  const largestFirst = rankedBy(runs.filter(tokensOf), (run) => [tokensOf(run), isDated(run)]);
  for (const run of largestFirst) {
    const [sums, traits] = [sumsOf(run), `${originOf(run)} ${isDated(run)} ${hasIds(run)}`];
    const withSameSum = sums
      .slice(0, 2)
      .flatMap((sum) => [...(bySum.get(sum)?.values() ?? [])])
      .filter((it) => !(isDated(it) && isDated(run)) && !(hasIds(it) && hasIds(run)))
      .find((it) => originOf(it) !== originOf(run));
    // A call's hash has its time, if it has one. Replays of one script can be alike even in that,
    // but then they also start alike, which two forms of a run do not.
    const calls = run.startedAt ? hashesIn(fingerprintOf(run).others) : [];
    const other = byCall.get(calls[0]) ?? run;
    const hasSameCalls =
      other.startedAt !== run.startedAt &&
      (other.archived || originOf(other) !== originOf(run)) &&
      !areApartInTime(other, run) &&
      calls.every((call) => byCall.get(call) === other);
    const holder = withSameSum ?? (hasSameCalls && other);
    if (holder) {
      lookalikes.set(run, holder);
      continue;
    }
    // Of the runs with one sum and the same traits, one is enough to find.
    for (const sum of sums) getOrCreate(bySum, sum, () => new Map()).set(traits, run);
    for (const call of calls) byCall.set(call, run);
  }

  // A run that has lost its aliases could hold others, unless ids or times tell them apart.
  const rest = largestFirst.filter((run) => !lookalikes.has(run));
  const withoutIds = (all: RunEvidence[]): RunEvidence[] => all.filter((run) => !hasIds(run));
  for (const [pattern, suspects] of groupBy(rest, ({ saved }) => saved?.mayHold)) {
    const others = rest.filter(({ id }) => pattern?.test(id));
    flag(suspects, withoutIds(others), sameTime(ALWAYS), lookalikes);
    flag(withoutIds(suspects), others, sameTime(ALWAYS), lookalikes);
  }
}

/** A run's input and output in all, and then for each of its models, from the largest down. */
function sumsOf(run: RunEvidence): string[] {
  const ofCalls = [...groupBy(run.entries, ({ model }) => model).values()].map((it) => sizeOf(it));
  const ofSums = (run.reduced ?? []).flatMap(({ usage }) => usage.models.map(observedSize));
  const ofModels = rankedBy([...ofCalls, ...ofSums], (size) => [tokensIn(size)]);
  return [sizeOfRuns([run]), ...ofModels].map(keyOfSize);
}

/** A recorder inside another logs the same responses at the same time. */
function flagNestedRecordings(logs: RunEvidence[], lookalikes: Lookalikes): void {
  if (logs.length < 2) return;
  const mayRepeat = repeatTest(logs);
  const holders = new Map<string, { log: RunEvidence; call: Entry }>();
  for (const log of logs.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0))) {
    for (const call of log.entries) {
      if (call.responseId === undefined || !mayRepeat(call.responseId)) continue;
      const outer = holders.get(call.responseId);
      const isNested =
        outer &&
        outer.log !== log &&
        (log.startedAt ?? 0) < (outer.log.span?.until ?? 0) &&
        sizeKey(outer.call) === sizeKey(call);
      if (isNested) lookalikes.set(log, outer.log);
      else holders.set(call.responseId, { log, call });
    }
  }
}

/** A map of every response id is slow. Counting the ids by a hash of their ends rules out most. */
function repeatTest(runs: readonly RunEvidence[]): (id: string) => boolean {
  const counts = new Uint8ClampedArray(2 ** 22);
  const slotOf = (id: string): number => {
    let hash = 0;
    for (let at = id.length - 12; at < id.length; at++) hash = (hash * 31 + id.charCodeAt(at)) | 0;
    return hash & (counts.length - 1);
  };
  for (const { entries } of runs) {
    for (const { responseId: id } of entries)
      if (id !== undefined) (counts[slotOf(id)] as number)++;
  }
  return (id) => (counts[slotOf(id)] ?? 0) > 1;
}

const sameSums: Sign = (others) => {
  const bySums = new Map(others.map((run) => [keyOfSize(sizeOfRuns([run])), run]));
  bySums.delete(keyOfSize(sizeOf([])));
  return (run) => {
    const twin = bySums.get(keyOfSize(sizeOfRuns([run])));
    return twin && (hasUnnamedUsage(twin) || hasUnnamedUsage(run)) ? twin : undefined;
  };
};

/** `undated` is the time at which a run that states none is taken to have been at work. */
function sameTime(undated: Interval | undefined): Sign {
  return (others) => {
    const during = overlapFinder(others.map((run) => ({ run, span: spanOf(run) ?? undated })));
    return (run) => during(spanOf(run) ?? undated);
  };
}

/** Two calls of one size can be one call, unless both have ids or their times are far apart. */
const sameCall: Sign = (others) => {
  const isSized = ({ kind, counts }: Entry): boolean => kind === 'call' && !!counts.output_tokens;
  const calls = others.flatMap((run) => run.entries.filter(isSized).map((call) => ({ call, run })));
  const bySize = groupBy(calls, ({ call }) => sizeKey(call));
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
};

/** A run that has only sums could hold any call that was made while it ran. */
const callDuringSum: Sign = (others) => {
  let during: ReturnType<typeof overlapFinder> | undefined;
  return ({ span, entries }) => {
    if (!span || span.until === Infinity) return undefined;
    if (entries.some(isCall)) return undefined;
    during ??= overlapFinder(
      others.flatMap((run) =>
        run.entries.map(({ time = run.startedAt }) => ({ run, span: instant(time) })),
      ),
    );
    return during(span);
  };
};

/** Finds a run that no log covers, whose usage without ids could hold a call that a log has. */
const unnamedUsageDuringLog: Sign = (others) => {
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
    const hasLoss = log.gaps.some(({ kind }) => kind === 'loss');
    return suspects.find(({ span, size, isNamed }) => {
      if (span.from > until + CLOCK_SLACK_MS || span.until < from - CLOCK_SLACK_MS) return false;
      // A trace that names its calls, and none of the log's, can share only a log of side calls. Its
      // sums then hold the whole log, unless that has a reply that broke off or has lost lines.
      if (isNamed && loose.length < log.entries.length) return false;
      return isNamed && !hasLoss ? fitsIn(whole, size) : sizes.some((it) => fitsIn(it, size));
    })?.run;
  };
};

/** Finds a run whose span meets a given one. */
function overlapFinder(
  items: readonly { run: RunEvidence; span: Interval | undefined }[],
): (span: Interval | undefined) => RunEvidence | undefined {
  const dated = items.flatMap(({ run, span }) => (span ? [{ run, ...span }] : []));
  dated.sort((a, b) => a.from - b.from || 0);
  // For each start, the item that ends last among those that have begun by then.
  let last: (typeof dated)[number] | undefined;
  const lasting = dated.map((item) => (last = last && last.until >= item.until ? last : item));
  return (span) => {
    const found = span && lasting[countWhile(dated, ({ from }) => from <= span.until) - 1];
    return found && found.until >= span.from ? found.run : undefined;
  };
}

/** Exported spans are a format of their own, but each names the harness whose run it was. */
function harnessOf({ harness, saved }: RunEvidence): string {
  return saved?.harness ?? harness;
}

function hasIds({ saved, entries }: RunEvidence): boolean {
  return saved?.fingerprint ? saved.fingerprint.ids !== '' : entries.some((it) => it.responseId);
}
