/** Gathers each run's records from all the files that hold a copy or a piece of its log. */
import { isDeepStrictEqual } from 'node:util';
import { readCount } from '../../accounting/counts.js';
import type { RunEvidence } from '../../accounting/evidence.js';
import { getOrCreate, unique } from '../../collections.js';
import type { ScannedFile } from '../extractor.js';
import { fullestFirst } from '../runs.js';
import { evidenceOf, type LogLine } from './evidence.js';
import { attemptGaps } from './gaps.js';
import { linesOf, type Facts, type Piece } from './pieces.js';

export function linkLogs(files: readonly ScannedFile<Facts>[]): RunEvidence[] {
  return [...piecesByRun(files)].map(([id, pieces]) => {
    const { lines, conflict } = mergePieces(pieces);
    const run = evidenceOf(id, lines, lines[0] ?? { file: id, line: 1 });
    if (conflict) run.gaps.push(attemptGaps.at('attempt_log_damaged', conflict));
    run.files = unique(lines.map(({ file }) => file));
    run.copies = pieces.map(({ file }) => file).filter((file) => !run.files.includes(file));
    return run;
  });
}

/** The fullest file comes first, so that a stale copy is needed for nothing. */
export function piecesByRun(files: readonly ScannedFile<Facts>[]): Map<string, Piece[]> {
  const pieces = new Map<string, Piece[]>();
  for (const { facts } of fullestFirst(files, countRecords)) {
    for (const [id, piece] of facts) getOrCreate(pieces, id, () => []).push(piece);
  }
  return pieces;
}

function countRecords(facts: Facts): number {
  return [...facts.values()].reduce((sum, { lines }) => sum + lines.length, 0);
}

function mergePieces(pieces: readonly Piece[]): { lines: LogLine[]; conflict?: LogLine } {
  const all = pieces.length === 1 && pieces[0] ? linesOf(pieces[0]) : pieces.flatMap(linesOf);
  if (all.every(({ record }, index) => record.seq === index)) return { lines: all };
  const bySequence = new Map<number, LogLine>();
  let conflict: LogLine | undefined;
  for (const line of all) {
    const seq = readCount(line.record.seq) ?? NaN;
    const earlier = bySequence.get(seq);
    if (!earlier) bySequence.set(seq, line);
    else if (!isDeepStrictEqual(earlier.record, line.record)) conflict ??= line;
  }
  return { lines: [...bySequence].sort(([a], [b]) => a - b).map(([, line]) => line), conflict };
}
