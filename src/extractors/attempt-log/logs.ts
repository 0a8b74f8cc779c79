/** Gathers each run's records from all the files that hold a copy or a piece of its log. */
import { isDeepStrictEqual } from 'node:util';
import { readCount } from '../../accounting/counts.js';
import type { RunEvidence } from '../../accounting/evidence.js';
import { getOrCreate, unique } from '../../collections.js';
import { asString } from '../../json.js';
import type { ScannedFile, Scanner } from '../extractor.js';
import { digest, fullestFirst } from '../runs.js';
import { evidenceOf, type LogLine } from './evidence.js';
import { SCHEMA } from './format.js';
import { attemptGaps } from './gaps.js';

/** A file's records, by run. They hold no text, so they are kept as they are. */
export type Facts = Map<string, LogLine[]>;

export function scanner(file: string): Scanner<Facts> {
  const facts: Facts = new Map();
  return {
    read(record, line) {
      if (record.schema !== SCHEMA) return;
      const run = asString(record.run) ?? digest(record);
      getOrCreate(facts, run, () => []).push({ record, file, line });
    },
    finish: () => facts,
  };
}

export function linkLogs(files: readonly ScannedFile<Facts>[]): RunEvidence[] {
  return [...piecesByRun(files)].map(([id, pieces]) => {
    const { lines, conflict } = mergePieces(pieces);
    const run = evidenceOf(id, lines, lines[0] ?? { file: id, line: 1 });
    if (conflict) run.gaps.push(attemptGaps.at('attempt_log_damaged', conflict));
    const needed = unique(lines.map(({ file }) => file));
    const all = pieces.flatMap((piece) => piece[0]?.file ?? []);
    return { ...run, files: needed, copies: all.filter((file) => !needed.includes(file)) };
  });
}

/** The fullest file comes first, so that a stale copy is needed for nothing. */
export function piecesByRun(files: readonly ScannedFile<Facts>[]): Map<string, LogLine[][]> {
  const pieces = new Map<string, LogLine[][]>();
  for (const { facts } of fullestFirst(files, countRecords)) {
    for (const [id, lines] of facts) getOrCreate(pieces, id, () => []).push(lines);
  }
  return pieces;
}

function countRecords(facts: Facts): number {
  return [...facts.values()].reduce((sum, lines) => sum + lines.length, 0);
}

function mergePieces(pieces: readonly LogLine[][]): { lines: LogLine[]; conflict?: LogLine } {
  const bySequence = new Map<number, LogLine>();
  let conflict: LogLine | undefined;
  for (const line of pieces.flat()) {
    const seq = readCount(line.record.seq) ?? NaN;
    const earlier = bySequence.get(seq);
    if (!earlier) bySequence.set(seq, line);
    else if (!isDeepStrictEqual(earlier.record, line.record)) conflict ??= line;
  }
  return { lines: [...bySequence].sort(([a], [b]) => a - b).map(([, line]) => line), conflict };
}
