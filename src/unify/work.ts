/** What every step of the stage asks of a run: its names, its form, its size and its calls. */
import { basename } from 'node:path';
import { NO_COUNTS } from '../accounting/counts.js';
import { namesOf, pathsOf, sourceOf, SOURCES } from '../accounting/evidence.js';
import type { Entry, RunEvidence } from '../accounting/evidence.js';
import { spanOf } from '../accounting/fingerprint.js';
import type { Observed } from '../accounting/measures.js';
import { normalize } from '../accounting/normalize.js';
import { connected, earliest, groupBy, unique } from '../collections.js';
import { uuidsIn } from '../extractors/runs.js';

export type Runs = [RunEvidence, ...RunEvidence[]];

/** Input and output in the contract's terms. What is not stated counts as nothing. */
export interface Size {
  input: number;
  output: number;
}

/** Runs of one form never overlap: their extractor has seen to that. */
export function formOf(run: RunEvidence): string {
  return `${run.harness} ${sourceOf(run)}`;
}

/** Lower is closer to the provider. */
export function rankOf(run: RunEvidence): number {
  return SOURCES.indexOf(sourceOf(run));
}

/** A recorder is there at each request, so it also sees those that the harness does not log. */
export function isRecording({ source }: RunEvidence): boolean {
  return source === 'wire' || source === 'client';
}

/** What was stored may come from another system, or from before the file was compressed. */
export function fileNameOf(path: string): string {
  return basename(path.replaceAll('\\', '/')).replace(/\.(?:gz|zst)$/, '');
}

/** Names the report or export that a run was saved in. Undefined for raw traces. */
export function documentOf({ saved }: RunEvidence): string | undefined {
  return saved?.document;
}

/** False if either states no time. */
export function areApartInTime(a: RunEvidence, b: RunEvidence): boolean {
  const [one, other] = [spanOf(a), spanOf(b)];
  return Boolean(one && other && (one.until < other.from || other.until < one.from));
}

/** A count that cannot be converted is taken as it is `stated`, or left out as in `observed`. */
type Terms = 'stated' | 'observed';

export function sizeOf(entries: readonly Entry[], terms: Terms = 'stated'): Size {
  const size = { input: 0, output: 0 };
  for (const { counts, convention } of entries) {
    const { input_tokens, output_tokens } = normalize(counts, convention).counts;
    const fallback = terms === 'stated' ? counts : NO_COUNTS;
    size.input += (input_tokens ?? fallback.input_tokens) || 0;
    size.output += (output_tokens ?? fallback.output_tokens) || 0;
  }
  return size;
}

export function sizeOfRuns(runs: readonly RunEvidence[], terms?: Terms): Size {
  const size = { input: 0, output: 0 };
  for (const { entries, reduced = [] } of runs) {
    for (const part of [sizeOf(entries, terms), ...reduced.map((it) => observedSize(it.usage))]) {
      size.input += part.input;
      size.output += part.output;
    }
  }
  return size;
}

export function observedSize({ observed }: { observed: Observed }): Size {
  return { input: observed.input_tokens ?? 0, output: observed.output_tokens ?? 0 };
}

export function keyOfSize({ input, output }: Size): string {
  return `${input} ${output}`;
}

export function sizeKey(entry: Entry): string {
  return keyOfSize(sizeOf([entry]));
}

export function tokensIn({ input, output }: Size): number {
  return input + output;
}

export function fitsIn(part: Size, whole: Size): boolean {
  return part.input <= whole.input && part.output <= whole.output;
}

/** A trace can hold the name that was asked for, and the wire one with a date or a vendor added. */
export function couldBeOneModel(asked = '', served = ''): boolean {
  const bare = (name: string): string => name.toLowerCase().replace(/^.*\/|\[.*|-latest$/g, '');
  return bare(asked).includes(bare(served)) || bare(served).includes(bare(asked));
}

export function responseIdsOf(runs: readonly RunEvidence[]): Set<string> {
  const ids = new Set<string>();
  for (const { entries } of runs)
    for (const it of entries) if (it.responseId) ids.add(it.responseId);
  return ids;
}

/** Usage with no response id could hold any call. */
export function hasUnnamedUsage({ entries, reduced = [] }: RunEvidence): boolean {
  return reduced.length > 0 || entries.some(({ responseId }) => !responseId);
}

/**
 * Lists the aliases of any of these runs. An alias `path:WORD` also belongs to each run that has
 * WORD in a path: some programs name a folder after their own run and let a harness log there.
 */
export function aliasLister(runs: readonly RunEvidence[]): (run: RunEvidence) => string[] {
  const declared = new Set(
    runs.flatMap(({ aliases = [] }) => aliases.filter((it) => it.startsWith('path:'))),
  );
  if (declared.size === 0) return namesOf;
  return (run) => {
    const text = [run.id, ...(run.saved?.files ?? pathsOf(run))].join('/');
    const words = [...text.split(/[\\/.:]/), ...uuidsIn(text)];
    return namesOf(run).concat(
      words.map((word) => `path:${word}`).filter((it) => declared.has(it)),
    );
  };
}

/**
 * Groups the runs that are joined by keys, and puts what `settle` makes of each group in its place.
 * A key joins only if runs on two sides have it, since the runs of one side are known to be
 * different work: servers can reuse an id.
 */
export function settleFamilies<Run extends RunEvidence>(
  runs: Run[],
  sideOf: (run: Run) => unknown,
  keysOf: (run: Run) => Iterable<string>,
  settle: (family: [Run, ...Run[]]) => Run[],
): Run[] {
  const sides = [...groupBy(runs, sideOf).values()].sort((a, b) => a.length - b.length);
  if (sides.length < 2) return runs;
  const firstSides = new Map<string, Run[]>();
  const shared = new Set<string>();
  for (const side of sides) {
    for (const run of side) {
      for (const key of keysOf(run)) {
        const first = firstSides.get(key);
        if (first && first !== side) shared.add(key);
        // No side comes after the largest, so its keys need not be kept.
        else if (side !== sides.at(-1)) firstSides.set(key, side);
      }
    }
  }
  if (shared.size === 0) return runs;
  return connected(runs, (run) => [...keysOf(run)].filter((key) => shared.has(key))).flatMap(
    (family) => (family.length > 1 ? settle(family) : family),
  );
}

/** Two calls are one if they have the same key, and pass the further test if there is one. */
type Match = [keyOf: (call: Entry) => unknown, test?: (mine: Entry, theirs: Entry) => boolean];

/** Pairs two records' calls one to one. Each way to match gets the calls that the earlier ones left. */
export function pairCalls(mine: Entry[], theirs: Entry[], matches: Match[]): Map<Entry, Entry> {
  const twins = new Map<Entry, Entry>();
  let [unpaired, spare] = [mine.filter(isCall), theirs.filter(isCall)];
  for (const [keyOf, test] of matches) {
    if (unpaired.length === 0) break;
    const byKey = groupBy(spare, keyOf);
    unpaired = unpaired.filter((call) => {
      const alike = byKey.get(keyOf(call)) ?? [];
      const at = alike.findIndex((it) => !test || test(call, it));
      if (at >= 0) twins.set(call, alike.splice(at, 1)[0] as Entry);
      return at < 0;
    });
    spare = [...byKey.values()].flat();
  }
  return twins;
}

export function isCall({ kind }: Entry): boolean {
  return kind === 'call';
}

/** The same work in several forms: the first decides, and the others add only files and names. */
export function supersede(winner: RunEvidence, losers: readonly RunEvidence[]): RunEvidence {
  if (losers.length === 0) return winner;
  // `scope` says what a form's total takes in, so it goes when that form no longer decides.
  const labels = losers
    .flatMap((it) => Object.entries(it.labels))
    .filter(([name]) => name !== 'scope');
  return {
    ...winner,
    startedAt: winner.startedAt ?? earliest(losers.map((loser) => loser.startedAt)),
    aliases: unique([winner, ...losers].flatMap(namesOf)).slice(1),
    copies: unique((winner.copies ?? []).concat(losers.flatMap(pathsOf))),
    labels: { ...Object.fromEntries(labels), ...winner.labels },
  };
}
