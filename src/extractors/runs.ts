/** What extractors need to put runs together. */
import { hash } from 'node:crypto';
import { namesOf, type RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { intervalAround } from '../accounting/intervals.js';
import { sumByCurrency } from '../accounting/usage.js';
import { earliest, unique } from '../collections.js';
import type { Paths } from './copies.js';

/** One run made of disjoint parts, under the first part's identity. */
export function joinRuns(parts: readonly RunEvidence[]): RunEvidence {
  const [first, second] = parts as [RunEvidence, ...RunEvidence[]];
  if (!second) return first;
  const ends = parts.flatMap(({ span }) => [span?.from, span?.until]);
  return {
    ...first,
    aliases: unique(parts.flatMap(namesOf)).slice(1),
    span: ends.includes(undefined) ? undefined : intervalAround(ends),
    startedAt: earliest(parts.map((part) => part.startedAt)),
    files: unique(parts.flatMap((part) => part.files)),
    copies: unique(parts.flatMap((part) => part.copies ?? [])),
    labels: Object.fromEntries(parts.toReversed().flatMap((part) => Object.entries(part.labels))),
    entries: parts.flatMap((part) => part.entries),
    gaps: parts.flatMap((part) => part.gaps),
    reduced: parts.flatMap((part) => part.reduced ?? []),
    harnessEstimates: sumByCurrency(parts.map((part) => part.harnessEstimates ?? {})),
  };
}

type Stated = Pick<RunEvidence, 'id' | 'harness'> &
  Partial<Omit<RunEvidence, 'labels'>> & { labels?: Labels };
type Labels = Record<string, string | number | undefined>;

/** A run with what its files state, and nothing else yet. */
export function newRun(stated: Stated): RunEvidence & Paths {
  const labels = statedLabels(stated.labels ?? {});
  return { outcome: 'unknown', files: [], copies: [], entries: [], gaps: [], ...stated, labels };
}

/** A file that cannot be read stands for a run of unknown size. */
export function unreadableRun(file: string, harness: string, gaps: Gap[]): RunEvidence {
  return newRun({ id: file, harness, isUnreadable: true, files: [file], gaps });
}

/** For `harnessEstimates`: the sum of the amounts that are stated. */
export function totalInUsd(amounts: readonly (number | undefined)[]): Record<string, number> {
  return sumByCurrency(amounts.flatMap((USD) => (USD === undefined ? [] : [{ USD }])));
}

/** The aliases of the other sessions in a run. */
export function sessionAliases(ids: Iterable<string>, own?: string): string[] {
  return unique(ids).flatMap((id) => (id === own ? [] : `session:${id}`));
}

export function statedLabels(labels: Labels): RunEvidence['labels'] {
  const stated: RunEvidence['labels'] = {};
  for (const [name, value] of Object.entries(labels)) if (value !== undefined) stated[name] = value;
  return stated;
}

/** A run's own gaps, and those of the usage that its source had already reduced. */
export function gapsOfRun({ gaps, reduced = [] }: RunEvidence): Gap[] {
  return gaps.concat(reduced.flatMap((part) => part.gaps));
}

export function uuidsIn(text: string): string[] {
  return text.match(/[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/g) ?? [];
}

/** An id for what has none: the same for every copy of it, wherever that lies. */
export function digest(content: unknown): string {
  return hash('sha256', JSON.stringify(content)).slice(0, 16);
}
