/** Makes a run of each log, from all the files that hold a copy or a part of it. */
import { isDeepStrictEqual } from 'node:util';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { concatAll, earliest, groupBy } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { attemptGaps } from './gaps.js';
import { spentIn, type Piece, type Spent, type Step } from './scan.js';

export const HARNESS = 'attempt-log';

/** A log whose lines come from one file or several. */
interface Log extends Omit<Piece, 'steps'> {
  steps: readonly (Step & { file?: string })[];
}

export function linkLogs(files: readonly ScannedFile<Piece[]>[]): RunEvidence[] {
  const all = concatAll(files, (file) => file.facts.map((piece) => ({ file, piece })));
  return Array.from(
    groupBy(all, ({ piece }) => piece.run),
    ([id, own]) => {
      const only = own.length === 1 ? own[0]?.piece : undefined;
      if (only?.steps.every(({ seq }, index) => seq === index)) return runOf(only);
      const settled = settleCopies(own, ({ file, piece }) => ({
        file,
        marks: piece.steps.map(({ seq }) => seq),
      }));
      // Copies add no line, but one that differs shows that a file was altered.
      const pieces = [...new Set([...settled.kept, ...own])].map(({ piece }) => piece);
      return { ...runOf(merge(id, pieces)), files: settled.files, copies: settled.copies };
    },
  );
}

export function runOf(log: Log): RunEvidence {
  const { run: id, file, recorder, startedAt, traces, unknownVersionLine } = log;
  const aliasOf = (trace: Piece['traces'][number]): string => `session:${trace.id}`;
  const run: RunEvidence = {
    id,
    harness: HARNESS,
    source: recorder === 'deepagents' ? 'client' : 'wire',
    outcome: log.outcome ?? 'unknown',
    startedAt,
    span: { from: startedAt ?? 0, until: log.endedAt ?? Infinity },
    aliases: traces.map(aliasOf),
    recording: {
      attempts: log.steps.filter((step) => step.record === 'attempt_start').length,
      resumed: traces.filter((trace) => trace.resumed).map(aliasOf),
    },
    files: [file],
    labels: recorder ? { recorder } : {},
    entries: log.entries,
    gaps: log.gaps.concat(gapsInSequence(log)),
  };
  if (unknownVersionLine !== undefined) {
    const gaps = [attemptGaps.at('version_unknown', { file, line: unknownVersionLine })];
    return { ...run, entries: [], gaps };
  }
  const isEmpty = run.entries.length + run.gaps.length === 0;
  if (isEmpty && !log.sawModelCall) run.gaps.push(attemptGaps.at('saw_nothing', placeOf(log, 0)));
  const allRefused = isEmpty && log.refusal && `every request was refused (HTTP ${log.refusal})`;
  const note = log.stop ?? allRefused;
  if (note) run.labels.note = note;
  return run;
}

/** A whole log has a start and an end, counts up without a hole, and ends each attempt that it starts. */
function gapsInSequence(log: Log): Gap[] {
  const { steps } = log;
  const gaps: Gap[] = [];
  const open = new Map<number | undefined, number>();
  steps.forEach(({ record, attempt }, index) => {
    if (record === 'attempt_start') open.set(attempt, index);
    else if (record === 'attempt_end' && !open.delete(attempt)) {
      gaps.push(attemptGaps.at('damaged', placeOf(log, index)));
    }
  });
  for (const index of open.values()) gaps.push(attemptGaps.at('attempt_open', placeOf(log, index)));
  const hole = steps.findIndex(({ seq }, index) => seq !== index);
  if (hole >= 0 || !steps.some(({ record }) => record === 'start')) {
    gaps.push(attemptGaps.at('damaged', placeOf(log, Math.max(hole, 0))));
  }
  if (steps.at(-1)?.record !== 'end') gaps.push(attemptGaps.at('unfinished', placeOf(log, -1)));
  return gaps;
}

function placeOf({ steps, file }: Log, index: number): Place {
  const step = steps.at(index);
  return { file: step?.file ?? file, line: step?.line ?? 1 };
}

/** Takes each line once, from the first piece that has it, and puts the lines in order. */
function merge(run: string, pieces: readonly Piece[]): Log {
  const bySeq = new Map<number, { step: Step & Place; spent: Spent }>();
  let conflict: Place | undefined;
  for (const piece of pieces) {
    piece.steps.forEach((own, index) => {
      const line = { step: { ...own, file: piece.file }, spent: spentIn(piece, index) };
      const earlier = bySeq.get(own.seq);
      if (!earlier) bySeq.set(own.seq, line);
      else if (!isDeepStrictEqual(contentOf(earlier), contentOf(line))) conflict ??= line.step;
    });
  }
  const lines = [...bySeq.values()].sort((a, b) => a.step.seq - b.step.seq);
  const first = <Key extends keyof Piece>(key: Key): Piece[Key] | undefined =>
    pieces.find((piece) => piece[key])?.[key];
  const gaps = concatAll(lines, ({ spent }) => spent.gaps);
  return {
    run,
    file: (pieces.find((piece) => piece.unknownVersionLine) ?? pieces[0])?.file ?? run,
    steps: lines.map(({ step }) => step),
    entries: concatAll(lines, ({ spent }) => spent.entries),
    gaps: conflict ? [attemptGaps.at('damaged', conflict), ...gaps] : gaps,
    traces: [...new Map(concatAll(pieces, (it) => it.traces).map((it) => [it.id, it])).values()],
    sawModelCall: first('sawModelCall') ?? false,
    startedAt: earliest(pieces.map((piece) => piece.startedAt)),
    endedAt: first('endedAt'),
    recorder: first('recorder'),
    outcome: first('outcome'),
    stop: first('stop'),
    refusal: first('refusal'),
    unknownVersionLine: first('unknownVersionLine'),
  };
}

/** What a line says, wherever it stands. */
function contentOf({ step, spent }: { step: Step; spent: Spent }): unknown {
  const entries = spent.entries.map((entry) => ({ ...entry, file: '', line: 0 }));
  return [step.record, step.attempt, entries, spent.gaps.map(({ code, detail }) => [code, detail])];
}
