/**
 * A saved run beside raw traces, or beside another saved copy. Either may be the later or the more
 * complete, so the one that holds all of the others decides. If none does, the total is unknown.
 */
import { namesOf, pathsOf, sourceOf, type RunEvidence } from '../accounting/evidence.js';
import { fingerprintOf, hashesIn, spanOf } from '../accounting/fingerprint.js';
import { nullsTotal, type Gap } from '../accounting/gaps.js';
import { STATES } from '../accounting/tally.js';
import { compareText, earliest, groupBy, sumBy, unique } from '../collections.js';
import { gapsOfRun } from '../extractors/runs.js';
import { gapBecauseOf, isLossOfTheWork, withGaps } from './gaps.js';
import { stateOfRuns } from './same-run.js';
import { aliasLister, areApartInTime, documentOf, fileNameOf, fitsIn } from './work.js';
import { isRecording, rankOf, settleFamilies, sizeOfRuns, supersede, tokensIn } from './work.js';
import type { Runs, Size } from './work.js';

/** What the raw traces, or one saved document, hold of some work. */
interface Reading {
  runs: Runs;
  size: Size;
  hashes: Set<string>;
  hasSums: boolean;
  aliases: Set<string>;
  startedAt: number | undefined;
  /** Whether release 0.1.0 wrote it, which kept no fingerprint and misread some files. */
  isEarly: boolean;
  /** The names of the trace files that it was made from, and how many records they had if it says. */
  files: string[];
  records: number;
  /** The names of all the files that were read together with those. */
  filesBeside: ReadonlySet<string>;
}

export function settleSaved(raw: RunEvidence[], saved: RunEvidence[]): RunEvidence[] {
  if (saved.length === 0) return raw;
  const all = raw.concat(saved);
  const aliasesOf = aliasLister(all);
  const documents = [...groupBy(all, documentOf)];
  const filesIn = new Map(documents.map(([name, own]) => [name, new Set(fileNamesOf(own))]));
  const readingOf = (runs: Runs): Reading => {
    const prints = runs.map(fingerprintOf);
    return {
      runs,
      size: sizeOfRuns(runs, 'observed'),
      hashes: new Set(prints.flatMap(({ ids, others }) => hashesIn(ids + others))),
      hasSums: prints.some(({ has_sums }) => has_sums),
      aliases: new Set(runs.flatMap(aliasesOf)),
      startedAt: earliest(runs.map((run) => run.startedAt)),
      isEarly: runs[0].saved?.isFromFirstRelease === true,
      files: fileNamesOf(runs),
      records: sumBy(runs, ({ records = NaN }) => records),
      filesBeside: filesIn.get(documentOf(runs[0])) ?? new Set(),
    };
  };
  // Calls with no ids join nothing: two trials of one task can begin with just the same call.
  const keysOf = (run: RunEvidence): string[] =>
    aliasesOf(run).concat(hashesIn(fingerprintOf(run).ids));
  return settleFamilies(all, documentOf, keysOf, (family) => {
    if (areSeparateParts(family)) return family;
    return decide(([...groupBy(family, documentOf).values()] as Runs[]).map(readingOf));
  });
}

/** An export does not name its traces, so only the very same export has its files. */
function fileNamesOf(runs: readonly RunEvidence[]): string[] {
  const paths = unique(runs.flatMap((run) => run.saved?.files ?? pathsOf(run)));
  return runs.some(isExport) ? paths : paths.map(fileNameOf);
}

function isExport({ saved }: RunEvidence): boolean {
  return saved?.harness !== undefined;
}

/** Reports on different dates, such as one for each month, each hold a part of a long session. */
function areSeparateParts(runs: readonly RunEvidence[]): boolean {
  const inOrder = runs.toSorted((a, b) => (a.cutTo?.since ?? 0) - (b.cutTo?.since ?? 0));
  return inOrder.every(({ saved, cutTo }, at) => {
    const earlier = inOrder[at - 1];
    if (!saved || saved.isEndUnknown) return false;
    return !earlier || (earlier.span?.until ?? Infinity) < (cutTo?.since ?? 0);
  });
}

function decide(readings: Reading[]): RunEvidence[] {
  const [best, ...others] = readings.sort(bestFirst) as [Reading, ...Reading[]];
  const gaps = others.flatMap((other) => {
    if (mayHoldCopiedCalls(best, other)) return gapBecauseOf('lookalike', other.runs[0]);
    if (covers(best, other)) return lossesThatOutlive(other, best);
    return gapBecauseOf('saved_not_covered', other.runs[0]);
  });
  const ids = new Set(best.runs.map(({ id }) => id));
  const losers = groupBy(
    others.flatMap(({ runs }) => runs),
    ({ id }) => (ids.has(id) ? id : best.runs[0].id),
  );
  return best.runs.map((run, index) =>
    withGaps(supersede(run, losers.get(run.id) ?? []), index === 0 ? gaps : []),
  );
}

/**
 * A run can grow between two audits, so the reading that saw most comes first. Of equals, one that
 * knows the sessions in a meter's log does, and then the raw traces, which can be priced afresh.
 * Among equal saved copies nothing tells which is later, and the one that claims least comes first.
 */
function bestFirst(a: Reading, b: Reading): number {
  const [one, other] = [a.runs[0].saved, b.runs[0].saved];
  // By content, so that the names of the files cannot change the result.
  const tieBreaker = ({ runs }: Reading): string =>
    JSON.stringify(runs.map((run) => [run.reduced?.map((it) => it.usage), namesOf(run)]));
  return (
    Number(isOverruled(a, b)) - Number(isOverruled(b, a)) ||
    tokensIn(b.size) - tokensIn(a.size) ||
    b.hashes.size - a.hashes.size ||
    (hasSameFiles(a, b) ? b.records - a.records : 0) ||
    b.runs.filter(isRecording).length - a.runs.filter(isRecording).length ||
    Number(one !== undefined) - Number(other !== undefined) ||
    rankOf(a.runs[0]) - rankOf(b.runs[0]) ||
    STATES.indexOf(stateOfRuns(b.runs)) - STATES.indexOf(stateOfRuns(a.runs)) ||
    (one?.assumed.length ?? 0) - (other?.assumed.length ?? 0) ||
    compareText(tieBreaker(a), tieBreaker(b))
  );
}

/**
 * Whether another reading has all of this one's files and knows better, even if it saw less.
 * Release 0.1.0 counted some files too high, and so do summaries and exports beside their logs.
 */
function isOverruled(reading: Reading, other: Reading): boolean {
  const isWorse = reading.isEarly || rankOf(reading.runs[0]) > rankOf(other.runs[0]);
  return isWorse && !other.isEarly && liesIn(reading, other);
}

/** Whether one began while the other was at work, and has no file that the other lacks. */
function liesIn(part: Reading, whole: Reading): boolean {
  const { startedAt = NaN } = part;
  const holdsStart = (run: RunEvidence): boolean => {
    const { from = NaN, until = NaN } = (!run.saved?.isEndUnknown && spanOf(run)) || {};
    return from <= startedAt && startedAt <= until;
  };
  return hasFilesOf(whole, part) && (startedAt === whole.startedAt || whole.runs.some(holdsStart));
}

/**
 * A fork's log can begin with copies of its parent's calls, which count as its own if it is read
 * alone. Without ids, the sign is that the same file holds less where it was read beside further
 * files, although it has not grown. Reports of 0.1.0 cannot show that, but the start moves too.
 */
function mayHoldCopiedCalls(alone: Reading, other: Reading): boolean {
  const startsEarlier = (alone.startedAt ?? NaN) < (other.startedAt ?? NaN);
  // A database has no count of records.
  const isAsLong = alone.records > 0 && alone.records === other.records;
  return (
    (alone.isEarly || other.isEarly ? startsEarlier : isAsLong) &&
    !fitsIn(alone.size, other.size) &&
    hasSameFiles(alone, other) &&
    [...other.filesBeside].some((name) => !alone.filesBeside.has(name))
  );
}

function covers(whole: Reading, part: Reading): boolean {
  if (!fitsIn(part.size, whole.size)) return false;
  // Of several sessions with one id, each in a file of the same name, release 0.1.0 kept only one.
  if (part.isEarly && hasFilesOf(whole, part) && whole.files.length < part.files.length)
    return false;
  if (tokensIn(part.size) === 0) return true;
  const isEqual = fitsIn(whole.size, part.size);
  // With no calls to compare, a smaller reading could as well be another invocation of the session.
  if (part.hashes.size === 0 || whole.hashes.size === 0) return isEqual || liesIn(part, whole);
  if ([...part.hashes].some((hash) => !whole.hashes.has(hash))) return false;
  if (isEqual) return true;
  // A sum can be told to lie within a larger one only if both are of the same run.
  if (part.hasSums && ![...part.aliases].some((it) => whole.aliases.has(it))) return false;
  return part.runs.every((run) => couldLieIn(run, whole));
}

/**
 * Some servers reuse response ids, so those alone prove nothing. Under another name, a run's calls
 * can only be in a fork that starts with copies of them, or in another source's record of that time.
 */
function couldLieIn(run: RunEvidence, whole: Reading): boolean {
  const mayHold = (it: RunEvidence): boolean =>
    sourceOf(it) === sourceOf(run)
      ? it.startedAt === (run.startedAt ?? NaN)
      : !areApartInTime(it, run);
  return namesOf(run).some((name) => whole.aliases.has(name)) || whole.runs.some(mayHold);
}

/** One form of a run can show a loss that another hides. The same files, read again, overrule it. */
function lossesThatOutlive(loser: Reading, winner: Reading): Gap[] {
  const showsLoss = stateOfRuns(winner.runs) === 'incomplete';
  // An export has only the codes of its losses, which are most likely the winner's own.
  if (showsLoss && isExport(loser.runs[0])) return [];
  const showsMore = showsLoss || !fitsIn(winner.size, loser.size);
  const losses = loser.runs.flatMap(gapsOfRun).filter((it) => it.kind === 'loss' && nullsTotal(it));
  if (!hasFilesOf(winner, loser)) return showsMore ? losses.filter(isLossOfTheWork) : losses;
  // A loss that lay past the end of those files shows that they are an earlier copy.
  return showsMore ? [] : losses.filter(({ line }) => line > winner.records);
}

function hasFilesOf(whole: Reading, part: Reading): boolean {
  const names = new Set(whole.files);
  return part.files.every((name) => names.has(name));
}

function hasSameFiles(a: Reading, b: Reading): boolean {
  return hasFilesOf(a, b) && hasFilesOf(b, a);
}
