import type { RunEvidence } from '../../accounting/evidence.js';
import { compareText, concatAll } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { HARNESS } from './evidence.js';
import { piecesByRun } from './logs.js';
import type { Facts, Piece } from './pieces.js';

/** An attempt log's run, with what only `combine` needs of it. */
export interface Recording {
  run: RunEvidence;
  /** Infinity if the log has no end. */
  endedAt: number;
  /** The `keyOf` each run that the log says it covers, and whether that run had begun earlier. */
  links: Map<string, { resumed: boolean }>;
}

export function keyOf({ harness, id }: { harness?: string; id?: string }): string {
  return JSON.stringify([harness, id]);
}

/** Earliest first. */
export function recordingsIn(
  runs: readonly RunEvidence[],
  files: readonly ScannedFile<Facts>[],
): Recording[] {
  const pieces = piecesByRun(files);
  const logs = runs.filter((run) => run.harness === HARNESS && pieces.has(run.id));
  logs.sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0) || compareText(a.id, b.id));
  return logs.map((run) => {
    const own: readonly Piece[] = pieces.get(run.id) ?? [];
    const traces = concatAll(own, (piece) => piece.traces);
    return {
      run,
      endedAt: own.find(({ endedAt }) => endedAt !== undefined)?.endedAt ?? Infinity,
      links: new Map(traces.map((it) => [keyOf(it), it])),
    };
  });
}
