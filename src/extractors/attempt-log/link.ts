/** Makes a run of each log, from all the files that hold a copy or a part of it. */
import { isDeepStrictEqual } from 'node:util';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place, Scope } from '../../accounting/gaps.js';
import { earliest, groupBy, unique } from '../../collections.js';
import { settleCopies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { attemptGaps } from './gaps.js';
import { stepsOf, type Piece, type Spent, type Step } from './scan.js';

export const HARNESS = 'attempt-log';

/** A log whose lines come from one file or several. */
type Log = Omit<Piece, 'packedSteps' | 'sentAt'>;

export function linkLogs(files: readonly ScannedFile<Piece[]>[]): RunEvidence[] {
  const all = files.flatMap((file) => file.facts.map((piece) => ({ file, piece })));
  return Array.from(
    groupBy(all, ({ piece }) => piece.run),
    ([id, own]) => {
      const only = own.length === 1 ? own[0]?.piece : undefined;
      const steps = only ? stepsOf(only) : [];
      if (only && steps.every(({ seq }, index) => seq === index)) return runOf(only, steps);
      const settled = settleCopies(own, ({ file, piece }) => ({
        file,
        marks: stepsOf(piece).map(({ seq }) => seq),
      }));
      // Copies add no line, but one that differs shows that a file was altered.
      const pieces = unique([...settled.kept, ...own]).map(({ piece }) => piece);
      return { ...runOf(...merge(id, pieces)), files: settled.files, copies: settled.copies };
    },
  );
}

export function runOf(log: Log, steps: readonly Step[]): RunEvidence {
  const { run: id, file, recorder, startedAt, traces, unknownVersionLine } = log;
  const origin = steps[0] ?? { file, line: 1 };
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
      attempts: steps.filter((step) => step.record === 'attempt_start').length,
      resumed: traces.filter((trace) => trace.resumed).map(aliasOf),
    },
    files: [file],
    labels: recorder ? { recorder } : {},
    entries: log.entries,
    gaps: log.gaps.concat(gapsInSequence(steps, origin)),
  };
  if (unknownVersionLine !== undefined) {
    const gaps = [attemptGaps.at('version_unknown', { file, line: unknownVersionLine })];
    return { ...run, entries: [], gaps };
  }
  const isEmpty = run.entries.length + run.gaps.length === 0;
  if (isEmpty && !log.sawModelCall) run.gaps.push(attemptGaps.at('saw_nothing', origin));
  const allRefused = isEmpty && log.refusal && `every request was refused (HTTP ${log.refusal})`;
  const note = log.stop ?? allRefused;
  if (note) run.labels.note = note;
  return run;
}

/** A whole log has a start and an end, counts up without a hole, and ends each attempt that it starts. */
function gapsInSequence(steps: readonly Step[], origin: Place): Gap[] {
  const gaps: Gap[] = [];
  const open = new Map<number, Step>();
  for (const step of steps) {
    if (step.record === 'attempt_start') open.set(step.attempt, step);
    else if (step.record === 'attempt_end' && !open.delete(step.attempt)) {
      gaps.push(attemptGaps.at('damaged', step));
    }
  }
  for (const step of open.values()) gaps.push(attemptGaps.at('attempt_open', step, timeOf(step)));
  const afterHole = steps.find(({ seq }, index) => seq !== index);
  if (afterHole || !steps.some(({ record }) => record === 'start')) {
    gaps.push(attemptGaps.at('damaged', afterHole ?? origin));
  }
  const last = steps.at(-1);
  if (last?.record !== 'end') gaps.push(attemptGaps.at('unfinished', last ?? origin, timeOf(last)));
  return gaps;
}

function timeOf(step: Step | undefined): Scope {
  return step?.time === undefined ? {} : { interval: { from: step.time, until: step.time } };
}

/** Takes each line once, from the first piece that has it, and puts the lines in order. */
function merge(run: string, pieces: readonly Piece[]): [Log, Step[]] {
  const bySeq = new Map<number, { step: Step; spent: Spent }>();
  let conflict: Place | undefined;
  for (const piece of pieces) {
    stepsOf(piece).forEach((step, index, steps) => {
      const entries = piece.entries.slice(steps[index - 1]?.entries, step.entries);
      const gaps = piece.gaps.slice(steps[index - 1]?.gaps, step.gaps);
      const line = { step, spent: { entries, gaps } };
      const earlier = bySeq.get(step.seq);
      if (!earlier) bySeq.set(step.seq, line);
      else if (!isDeepStrictEqual(contentOf(earlier), contentOf(line))) conflict ??= line.step;
    });
  }
  const lines = [...bySeq.values()].sort((a, b) => a.step.seq - b.step.seq);
  const first = <Key extends keyof Piece>(key: Key): Piece[Key] | undefined =>
    pieces.find((piece) => piece[key])?.[key];
  const gaps = lines.flatMap(({ spent }) => spent.gaps);
  const log: Log = {
    run,
    file: (pieces.find((piece) => piece.unknownVersionLine) ?? pieces[0])?.file ?? run,
    entries: lines.flatMap(({ spent }) => spent.entries),
    gaps: conflict ? [attemptGaps.at('damaged', conflict), ...gaps] : gaps,
    traces: [...new Map(pieces.flatMap((it) => it.traces).map((it) => [it.id, it])).values()],
    sawModelCall: first('sawModelCall') ?? false,
    startedAt: earliest(pieces.map((piece) => piece.startedAt)),
    endedAt: first('endedAt'),
    recorder: first('recorder'),
    outcome: first('outcome'),
    stop: first('stop'),
    refusal: first('refusal'),
    unknownVersionLine: first('unknownVersionLine'),
  };
  return [log, lines.map(({ step }) => step)];
}

/** What a line says, wherever it stands. */
function contentOf({ step, spent }: { step: Step; spent: Spent }): unknown {
  const entries = spent.entries.map((entry) => ({ ...entry, file: '', line: 0, interval: 0 }));
  return [step.record, step.attempt, entries, spent.gaps.map(({ code, detail }) => [code, detail])];
}
