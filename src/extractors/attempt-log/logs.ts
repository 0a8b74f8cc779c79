/** Gathers each run's pieces from all the files that hold a copy or a part of its log. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { ScannedFile } from '../extractor.js';
import { fullestFirst } from '../runs.js';
import { evidenceOf } from './evidence.js';
import type { Facts, Piece } from './pieces.js';

export function linkLogs(files: readonly ScannedFile<Facts>[]): RunEvidence[] {
  return Array.from(piecesByRun(files), ([id, pieces]) =>
    asRecording(evidenceOf(id, pieces), pieces),
  );
}

function asRecording(run: RunEvidence, pieces: readonly Piece[]): RunEvidence {
  const traces = pieces.flatMap((piece) => piece.traces);
  const aliasOf = ({ id }: Piece['traces'][number]): string => `session:${id}`;
  const until = pieces.find(({ endedAt }) => endedAt !== undefined)?.endedAt ?? Infinity;
  const attempts = new Set(pieces.flatMap(({ steps }) => steps.flatMap((it) => it.attempt ?? [])));
  run.source = run.labels.recorder === 'deepagents' ? 'client' : 'wire';
  run.aliases = traces.map(aliasOf);
  run.span = { from: run.startedAt ?? 0, until };
  run.recording = {
    attempts: attempts.size,
    resumed: traces.filter((it) => it.resumed).map(aliasOf),
  };
  return run;
}

/** Those of the fullest file come first. */
function piecesByRun(files: readonly ScannedFile<Facts>[]): Map<string, [Piece, ...Piece[]]> {
  const pieces = new Map<string, [Piece, ...Piece[]]>();
  for (const { facts } of fullestFirst(files, countSteps)) {
    for (const [id, piece] of facts) {
      const known = pieces.get(id);
      if (known) known.push(piece);
      else pieces.set(id, [piece]);
    }
  }
  return pieces;
}

function countSteps(facts: Facts): number {
  return [...facts.values()].reduce((sum, { steps }) => sum + steps.length, 0);
}
