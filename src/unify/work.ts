/** What every step of the stage asks of a run: its names, its form and its size. */
import { basename } from 'node:path';
import { NO_COUNTS } from '../accounting/counts.js';
import {
  namesOf,
  pathsOf,
  sourceOf,
  SOURCES,
  type Entry,
  type RunEvidence,
} from '../accounting/evidence.js';
import { spanOf } from '../accounting/fingerprint.js';
import { normalize } from '../accounting/normalize.js';
import { connected, earliest, unique } from '../collections.js';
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

export function describe({ harness, id }: RunEvidence): string {
  return `${harness} run ${id}`;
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

export function sizeOfRuns(
  runs: readonly Pick<RunEvidence, 'entries' | 'reduced'>[],
  terms?: Terms,
): Size {
  const size = sizeOf(entriesOf(runs), terms);
  for (const { usage } of runs.flatMap((run) => run.reduced ?? [])) {
    size.input += usage.observed.input_tokens ?? 0;
    size.output += usage.observed.output_tokens ?? 0;
  }
  return size;
}

export function sizeKey(entry: Entry): string {
  const { input, output } = sizeOf([entry]);
  return `${input} ${output}`;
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

export function entriesOf(runs: readonly Pick<RunEvidence, 'entries'>[]): Entry[] {
  return runs.flatMap((run) => run.entries);
}

export function responseIdsOf(runs: readonly RunEvidence[]): Set<string> {
  const ids = new Set<string>();
  for (const { responseId } of entriesOf(runs)) if (responseId) ids.add(responseId);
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
 * Groups the runs that are joined by keys. A key joins only if runs on two sides have it, since
 * the runs of one side are known to be different work: servers can reuse an id.
 */
export function families(
  runs: readonly RunEvidence[],
  sideOf: (run: RunEvidence) => unknown,
  keysOf: (run: RunEvidence) => readonly string[],
): Runs[] {
  if (new Set(runs.map(sideOf)).size < 2) return runs.map((run) => [run]);
  const keys = new Map(runs.map((run) => [run, keysOf(run)]));
  const firstSides = new Map<string, unknown>();
  const shared = new Set<string>();
  for (const [run, own] of keys) {
    const side = sideOf(run);
    for (const key of own) {
      if (!firstSides.has(key)) firstSides.set(key, side);
      else if (firstSides.get(key) !== side) shared.add(key);
    }
  }
  return connected(runs, (run) => keys.get(run)?.filter((key) => shared.has(key)) ?? []);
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
