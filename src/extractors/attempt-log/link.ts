/** Makes a run of each log, from all the files that hold a copy or a part of it. */
import { isDeepStrictEqual } from 'node:util';
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap, Place } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { earliest, groupBy, sumBy, unique, uniqueBy } from '../../collections.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { attemptGaps } from './gaps.js';
import { stepsOf, type Log, type Piece, type Spent, type Step } from './scan.js';

export const HARNESS = 'attempt-log';

export function linkLogs(files: readonly ScannedFile<Piece[]>[], copies: Copies): RunEvidence[] {
  const all = files.flatMap(({ facts }) => facts);
  return [...groupBy(all, ({ run }) => run)].map(([id, own]) => {
    const only = own.length === 1 ? own[0] : undefined;
    const steps = only ? stepsOf(only) : [];
    if (only && steps.every(({ seq }, index) => seq === index)) return runOf(only, steps);
    const paths = { files: [], copies: [] };
    const kept = copies.settle(paths, own, (piece) => stepsOf(piece).map(({ seq }) => seq));
    // Copies add no line, but one that differs shows that a file was altered.
    return { ...runOf(...merge(id, unique([...kept, ...own]))), ...paths };
  });
}

export function runOf(log: Log, steps: readonly Step[]): RunEvidence {
  const { run: id, file, traces, about } = log;
  const { recorder, startedAt, refusal, unknownVersion } = about;
  const origin = steps[0] ?? { file, line: 1 };
  const aliasOf = (trace: Piece['traces'][number]): string => `session:${trace.id}`;
  const run: RunEvidence = {
    id,
    harness: HARNESS,
    source: recorder === 'deepagents' ? 'client' : 'wire',
    outcome: about.outcome ?? 'unknown',
    startedAt,
    span: { from: startedAt ?? 0, until: about.endedAt ?? Infinity },
    aliases: traces.map(aliasOf),
    recording: {
      attempts: sumBy(steps, ({ record }) => Number(record === 'attempt_start')),
      resumed: traces.filter((trace) => trace.resumed).map(aliasOf),
    },
    files: [file],
    labels: recorder ? { recorder } : {},
    entries: log.entries,
    gaps: log.gaps.concat(gapsInSequence(steps, origin)),
  };
  if (unknownVersion)
    return { ...run, entries: [], gaps: [attemptGaps.at('version_unknown', unknownVersion)] };
  const isEmpty = run.entries.length + run.gaps.length === 0;
  if (isEmpty && !about.sawModelCall) run.gaps.push(attemptGaps.at('saw_nothing', origin));
  const note = about.stop ?? (isEmpty && refusal && `every request was refused (HTTP ${refusal})`);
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
  for (const step of open.values())
    gaps.push(attemptGaps.at('attempt_open', step, { interval: instant(step.time) }));
  const afterHole = steps.find(({ seq }, index) => seq !== index);
  if (afterHole || !steps.some(({ record }) => record === 'start')) {
    gaps.push(attemptGaps.at('damaged', afterHole ?? origin));
  }
  const last = steps.at(-1);
  if (last?.record !== 'end')
    gaps.push(attemptGaps.at('unfinished', last ?? origin, { interval: instant(last?.time) }));
  return gaps;
}

/** Takes each line once, from the first piece that has it, and puts the lines in order. */
function merge(run: string, pieces: readonly Piece[]): [Log, Step[]] {
  const all = pieces.flatMap((piece) =>
    stepsOf(piece).map((step, index, steps) => ({
      step,
      entries: piece.entries.slice(steps[index - 1]?.entries, step.entries),
      gaps: piece.gaps.slice(steps[index - 1]?.gaps, step.gaps),
    })),
  );
  const lines = uniqueBy(all, ({ step }) => step.seq).sort((a, b) => a.step.seq - b.step.seq);
  const kept = new Map(lines.map((line) => [line.step.seq, contentOf(line)]));
  const conflict = all.find((line) => !isDeepStrictEqual(kept.get(line.step.seq), contentOf(line)));
  const gaps = lines.flatMap((line) => line.gaps);
  const stated = pieces
    .toReversed()
    .flatMap(({ about }) => Object.entries(about).filter(([, it]) => it));
  const log: Log = {
    run,
    file: pieces[0]?.file ?? run,
    entries: lines.flatMap((line) => line.entries),
    gaps: conflict ? [attemptGaps.at('damaged', conflict.step), ...gaps] : gaps,
    traces: uniqueBy(
      pieces.flatMap((it) => it.traces),
      (it) => it.id,
    ),
    about: {
      ...Object.fromEntries(stated),
      startedAt: earliest(pieces.map((it) => it.about.startedAt)),
    },
  };
  return [log, lines.map(({ step }) => step)];
}

/** What a line says, wherever it stands. */
function contentOf({ step, entries, gaps }: Spent & { step: Step }): unknown {
  const calls = entries.map((entry) => ({ ...entry, file: '', line: 0, interval: 0 }));
  return [step.record, step.attempt, calls, gaps.map(({ code, detail }) => [code, detail])];
}
