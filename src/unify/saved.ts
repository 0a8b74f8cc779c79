/**
 * A saved run beside raw traces, or beside another saved copy. Either may be the later or the more
 * complete, so the one that holds all of the others decides. If none does, the total is unknown.
 */
import { namesOf, pathsOf, type RunEvidence } from '../accounting/evidence.js';
import { fingerprintOf, hashesIn, spanOf, type Fingerprint } from '../accounting/fingerprint.js';
import { nullsTotal, type Gap } from '../accounting/gaps.js';
import { STATES } from '../accounting/tally.js';
import { compareText, earliest, groupBy, unique } from '../collections.js';
import { gapsOfRun } from '../extractors/runs.js';
import { gapBecauseOf, isLossOfTheWork, withGaps } from './gaps.js';
import { stateOfRuns } from './same-run.js';
import {
  aliasLister,
  documentOf,
  families,
  fileNameOf,
  fitsIn,
  isRecording,
  rankOf,
  sizeOfRuns,
  supersede,
} from './work.js';
import type { Runs, Size } from './work.js';

/** What the raw traces, or one saved document, hold of some work. */
interface Account {
  runs: Runs;
  size: Size;
  hashes: Set<string>;
  hasSums: boolean;
  aliases: Set<string>;
  /** The names of the trace files that it was made from. */
  names: string[];
  /** Those of all the runs that were read with it. */
  namesInDocument: Set<string>;
  startedAt: number | undefined;
}

export function settleSaved(raw: RunEvidence[], saved: RunEvidence[]): RunEvidence[] {
  if (saved.length === 0) return raw;
  const all = raw.concat(saved);
  const aliasesOf = aliasLister(all);
  const prints = new Map(all.map((run) => [run, fingerprintOf(run)]));
  const printOf = (run: RunEvidence): Fingerprint => prints.get(run) as Fingerprint;
  const namesByDocument = new Map(
    Array.from(groupBy(all, documentOf), ([document, own]) => [
      document,
      new Set(fileNamesOf(own)),
    ]),
  );
  const accountOf = (runs: Runs): Account => ({
    runs,
    size: sizeOfRuns(runs, 'observed'),
    hashes: new Set(runs.map(printOf).flatMap(({ ids, others }) => hashesIn(ids + others))),
    hasSums: runs.some((run) => printOf(run).has_sums),
    aliases: new Set(runs.flatMap(aliasesOf)),
    names: fileNamesOf(runs),
    namesInDocument: namesByDocument.get(documentOf(runs[0])) ?? new Set(),
    startedAt: earliest(runs.map((run) => run.startedAt)),
  });
  // Calls with no ids join nothing: two trials of one task can begin with just the same call.
  return families(all, documentOf, (run) =>
    aliasesOf(run).concat(hashesIn(printOf(run).ids)),
  ).flatMap((family) =>
    family.length === 1 || areSeparateParts(family)
      ? family
      : decide(([...groupBy(family, documentOf).values()] as Runs[]).map(accountOf)),
  );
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

function decide(accounts: Account[]): RunEvidence[] {
  const [best, ...others] = accounts.sort(bestFirst) as [Account, ...Account[]];
  const gaps = others.flatMap((other) => {
    if (mayDifferInCopiedCalls(best, other)) return gapBecauseOf('lookalike', other.runs[0]);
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
 * A run can grow between two audits, so the account that saw most comes first. Of equals, one that
 * knows the sessions in a meter's log does, and then the raw traces, which can be priced afresh.
 * Among equal saved copies nothing tells which is later, and the one that claims least comes first.
 */
function bestFirst(a: Account, b: Account): number {
  const [one, other] = [a.runs[0].saved, b.runs[0].saved];
  return (
    Number(isOverruled(a, b)) - Number(isOverruled(b, a)) ||
    b.size.input + b.size.output - (a.size.input + a.size.output) ||
    b.hashes.size - a.hashes.size ||
    Number(isCutShort(a, b)) - Number(isCutShort(b, a)) ||
    b.runs.filter(isRecording).length - a.runs.filter(isRecording).length ||
    Number(one !== undefined) - Number(other !== undefined) ||
    rankOf(a.runs[0]) - rankOf(b.runs[0]) ||
    STATES.indexOf(stateOfRuns(b.runs)) - STATES.indexOf(stateOfRuns(a.runs)) ||
    (one?.assumed.length ?? 0) - (other?.assumed.length ?? 0) ||
    compareText(tieBreaker(a), tieBreaker(b))
  );
}

/**
 * Whether another account has read all of this one's files and knows better, even if it saw less.
 * Release 0.1.0 counted some files too high, and so do summaries and exports beside their logs.
 */
function isOverruled(account: Account, other: Account): boolean {
  const isWorse = isEarly(account) || rankOf(account.runs[0]) > rankOf(other.runs[0]);
  return isWorse && !isEarly(other) && hasFilesOf(other, account) && isWithin(account, other);
}

function isEarly({ runs }: Account): boolean {
  return runs[0].saved?.isFromFirstRelease === true;
}

/**
 * A fork's log begins with copies of its parent's calls, which count as its own if it is read
 * alone. Release 0.1.0 kept no ids to show that. The sign is that the same file starts later and holds
 * less where it was read beside further files.
 */
function mayDifferInCopiedCalls(a: Account, b: Account): boolean {
  const isSameFiles = (isEarly(a) || isEarly(b)) && hasFilesOf(a, b) && hasFilesOf(b, a);
  const startsEarlier = (a.startedAt ?? NaN) < (b.startedAt ?? NaN);
  if (!isSameFiles || !startsEarlier || fitsIn(a.size, b.size)) return false;
  return [...b.namesInDocument].some((name) => !a.namesInDocument.has(name));
}

/** Whether one was made from an earlier state of just the other's files. */
function isCutShort(part: Account, whole: Account): boolean {
  return recordsOf(part) < recordsOf(whole) && hasFilesOf(part, whole) && hasFilesOf(whole, part);
}

/** NaN for a report that does not say. */
function recordsOf({ runs }: Account): number {
  return runs.reduce((sum, { records = NaN }) => sum + records, 0);
}

/** Whether one began while the other was at work. */
function isWithin({ startedAt = NaN }: Account, whole: Account): boolean {
  const holds = (run: RunEvidence): boolean => {
    const { from = NaN, until = NaN } = (!run.saved?.isEndUnknown && spanOf(run)) || {};
    return from <= startedAt && startedAt <= until;
  };
  return startedAt === whole.startedAt || whole.runs.some(holds);
}

/** By content, so that the names of the files cannot change the result. */
function tieBreaker({ runs }: Account): string {
  return JSON.stringify(runs.map((run) => [run.reduced?.map((it) => it.usage), namesOf(run)]));
}

function covers(whole: Account, part: Account): boolean {
  if (!fitsIn(part.size, whole.size)) return false;
  // Release 0.1.0 kept one of several sessions with the same id, from files of the same name.
  if (isEarly(part) && hasFilesOf(whole, part) && whole.names.length < part.names.length)
    return false;
  const isEqual = fitsIn(whole.size, part.size);
  if (part.size.input + part.size.output === 0) return true;
  if (part.hashes.size > 0 && whole.hashes.size > 0) {
    if ([...part.hashes].some((hash) => !whole.hashes.has(hash))) return false;
    // A sum can be told to lie within a larger one only if both are of the same run.
    return !part.hasSums || isEqual || [...part.aliases].some((it) => whole.aliases.has(it));
  }
  // With no calls to compare, a smaller account could as well be another invocation of the session.
  return isEqual || (isWithin(part, whole) && hasFilesOf(whole, part));
}

/** One form of a run can show a loss that another hides. The same files, read again, overrule it. */
function lossesThatOutlive(loser: Account, winner: Account): Gap[] {
  const showsLoss = stateOfRuns(winner.runs) === 'incomplete';
  // An export has only the codes of its losses, which are most likely the winner's own.
  if (showsLoss && isExport(loser.runs[0])) return [];
  const showsMore = showsLoss || !fitsIn(winner.size, loser.size);
  const losses = loser.runs.flatMap(gapsOfRun).filter((it) => it.kind === 'loss' && nullsTotal(it));
  if (!hasFilesOf(winner, loser)) return showsMore ? losses.filter(isLossOfTheWork) : losses;
  // A loss that lay past the end of those files shows that they are an earlier copy.
  return showsMore ? [] : losses.filter(({ line }) => line > recordsOf(winner));
}

function hasFilesOf(whole: Account, part: Account): boolean {
  const names = new Set(whole.names);
  return part.names.every((name) => names.has(name));
}
