/** What extractors need to put runs together. */
import { createHash } from 'node:crypto';
import type { RunEvidence } from '../accounting/evidence.js';
import { sumByCurrency } from '../accounting/usage.js';
import { earliest, unique } from '../collections.js';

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
  const copies = losers.flatMap((loser) => [...loser.files, ...(loser.copies ?? [])]);
  return {
    ...winner,
    startedAt: winner.startedAt ?? earliest(losers.map((loser) => loser.startedAt)),
    copies: unique([...(winner.copies ?? []), ...copies]),
    labels: Object.assign({}, ...losers.map((loser) => loser.labels), winner.labels),
  };
}

/** An id for what has none: the same for every copy of it, wherever that lies. */
export function digest(content: unknown): string {
  return createHash('sha256').update(JSON.stringify(content)).digest('hex').slice(0, 16);
}
