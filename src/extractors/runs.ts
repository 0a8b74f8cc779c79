/** What extractors need to put runs together. */
import { createHash } from 'node:crypto';
import { pathsOf, type RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { normalize } from '../accounting/normalize.js';
import { stateOf, type State } from '../accounting/tally.js';
import { sumByCurrency } from '../accounting/usage.js';
import { compareText, earliest, unique } from '../collections.js';
import type { ScannedFile } from './extractor.js';

/** One run made of disjoint parts, under the first part's identity. */
export function joinRuns(first: RunEvidence, ...rest: RunEvidence[]): RunEvidence {
  const parts = [first, ...rest];
  return {
    ...first,
    startedAt: earliest(parts.map((part) => part.startedAt)),
    files: unique(parts.flatMap((part) => part.files)),
    copies: unique(parts.flatMap((part) => part.copies ?? [])),
    labels: Object.assign({}, ...parts.toReversed().map((part) => part.labels)),
    entries: parts.flatMap((part) => part.entries),
    gaps: parts.flatMap((part) => part.gaps),
    reduced: parts.flatMap((part) => part.reduced ?? []),
    harnessEstimates: sumByCurrency(parts.map((part) => part.harnessEstimates ?? {})),
  };
}

/** The same run in several forms: the first decides, and the others add only files and labels. */
export function supersede(winner: RunEvidence, ...losers: RunEvidence[]): RunEvidence {
  const copies = losers.flatMap(pathsOf);
  return {
    ...winner,
    startedAt: winner.startedAt ?? earliest(losers.map((loser) => loser.startedAt)),
    copies: unique([...(winner.copies ?? []), ...copies]),
    labels: { ...Object.fromEntries(losers.flatMap(inheritedLabels)), ...winner.labels },
  };
}

/** `scope` says what a form's total takes in, so it goes when the form is superseded. */
function inheritedLabels({ labels }: RunEvidence): [string, string | number][] {
  return Object.entries(labels).filter(([name]) => name !== 'scope');
}

export function statedLabels(
  labels: Record<string, string | number | undefined>,
): RunEvidence['labels'] {
  return Object.fromEntries(
    Object.entries(labels).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}

/** A run's own gaps, and those of the usage that its source had already reduced. */
export function gapsOfRun({ gaps, reduced = [] }: RunEvidence): Gap[] {
  return gaps.concat(reduced.flatMap((part) => part.gaps));
}

/** The input and the output that these runs show, whatever their gaps. */
export function tokensSeen(runs: readonly RunEvidence[]): [input: number, output: number] {
  const all = runs.flatMap(({ entries, reduced = [] }) => [
    ...entries.map(({ counts, convention }) => normalize(counts, convention).counts),
    ...reduced.map(({ usage }) => usage.observed),
  ]);
  return [
    all.reduce((sum, seen) => sum + (seen.input_tokens ?? 0), 0),
    all.reduce((sum, seen) => sum + (seen.output_tokens ?? 0), 0),
  ];
}

/** The state of these runs' sum, before anything is assumed. */
export function stateOfRuns(runs: readonly RunEvidence[]): State {
  return stateOf(
    runs.flatMap(({ entries, gaps, reduced = [] }) => [
      ...gaps,
      ...entries.flatMap(({ counts, convention }) => normalize(counts, convention).faults),
      ...reduced.flatMap(({ usage }) => usage.causes),
    ]),
  );
}

export function uuidsIn(text: string): string[] {
  return text.match(/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g) ?? [];
}

/**
 * The order in which a file that adds nothing to the earlier ones is a stale copy. Of two that hold
 * as much, the damaged one comes first, since its damaged line may be the newer.
 */
export function fullestFirst<Facts>(
  files: readonly ScannedFile<Facts>[],
  sizeOf: (facts: Facts) => number,
): ScannedFile<Facts>[] {
  return files
    .map((file) => ({ file, size: sizeOf(file.facts) }))
    .sort(
      (a, b) =>
        b.size - a.size ||
        b.file.damage.length - a.file.damage.length ||
        compareText(a.file.path, b.file.path),
    )
    .map(({ file }) => file);
}

/** An id for what has none: the same for every copy of it, wherever that lies. */
export function digest(content: unknown): string {
  return createHash('sha256').update(JSON.stringify(content)).digest('hex').slice(0, 16);
}
