/** Turns the pieces of one run's log into evidence, for the auditor and for the recorders alike. */
import { isDeepStrictEqual } from 'node:util';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Place } from '../../accounting/gaps.js';
import { concatAll, earliest, unique } from '../../collections.js';
import { attemptGaps } from './gaps.js';
import type { Piece } from './pieces.js';
import type { Step } from './steps.js';

export const HARNESS = 'attempt-log';

interface LogLine extends Place {
  step: Step;
}

/** Give the fullest piece first, so that a stale copy is needed for nothing. */
export function evidenceOf(id: string, pieces: readonly [Piece, ...Piece[]]): RunEvidence {
  const { lines, conflict } = inSequence(pieces);
  const origin = lines[0] ?? { file: pieces[0].file, line: 1 };
  const files = unique([origin.file, ...lines.map(({ file }) => file)]);
  const recorder = pieces.find((piece) => piece.recorder)?.recorder;
  const run: RunEvidence = {
    id,
    harness: HARNESS,
    outcome: pieces.find((piece) => piece.outcome)?.outcome ?? 'unknown',
    startedAt: earliest(pieces.map((piece) => piece.startedAt)),
    files,
    copies: pieces.map(({ file }) => file).filter((file) => !files.includes(file)),
    labels: recorder ? { recorder } : {},
    entries: [],
    gaps: conflict ? [attemptGaps.at('damaged', conflict)] : [],
  };
  for (const { file, foreignLine: line } of pieces) {
    if (line) return { ...run, gaps: [attemptGaps.at('version_unknown', { file, line })] };
  }

  addSteps(lines, run);
  const last = lines.at(-1);
  const outOfSequence = lines.find(({ step }, index) => step.seq !== index);
  if (outOfSequence || !lines.some(({ step }) => step.kind === 'start')) {
    run.gaps.push(attemptGaps.at('damaged', outOfSequence ?? origin));
  }
  if (last?.step.kind !== 'end') {
    run.gaps.push(attemptGaps.at('unfinished', last ?? origin));
  }
  if (run.entries.length + run.gaps.length === 0 && !pieces.some((it) => it.sawModelCall)) {
    run.gaps.push(attemptGaps.at('saw_nothing', origin));
  }
  const refusal = pieces.find((piece) => piece.refusal)?.refusal;
  const isAllRefused = refusal && run.entries.length + run.gaps.length === 0;
  const note =
    pieces.find((piece) => piece.stop)?.stop ??
    (isAllRefused && `every request was refused (HTTP ${refusal})`);
  if (note) run.labels.note = note;
  return run;
}

/** Each step once and in order, and the first that another copy states otherwise. */
function inSequence(pieces: readonly Piece[]): { lines: LogLine[]; conflict?: LogLine } {
  const all = concatAll(pieces, ({ file, steps }) =>
    steps.map((step) => ({ file, line: step.line, step })),
  );
  if (all.every(({ step }, index) => step.seq === index)) return { lines: all };
  const bySequence = new Map<number, LogLine>();
  let conflict: LogLine | undefined;
  for (const line of all) {
    const earlier = bySequence.get(line.step.seq);
    if (!earlier) bySequence.set(line.step.seq, line);
    else if (!isDeepStrictEqual(unplaced(earlier.step), unplaced(line.step))) conflict ??= line;
  }
  return { lines: [...bySequence].sort(([a], [b]) => a - b).map(([, line]) => line), conflict };
}

function unplaced({ kind, attempt, entries = [], gaps = [] }: Step): unknown {
  return [kind, attempt, [...entries, ...gaps].map((it) => ({ ...it, file: '', line: 0 }))];
}

function addSteps(lines: readonly LogLine[], run: RunEvidence): void {
  const open = new Map<number | undefined, LogLine>();
  for (const line of lines) {
    const { kind, attempt, entries, gaps } = line.step;
    if (kind === 'attempt_start') open.set(attempt, line);
    else if (kind === 'attempt_end' && !open.delete(attempt)) {
      run.gaps.push(attemptGaps.at('damaged', line));
    }
    if (entries) for (const entry of entries) run.entries.push(entry);
    if (gaps) run.gaps.push(...gaps);
  }
  for (const line of open.values()) run.gaps.push(attemptGaps.at('attempt_open', line));
}
