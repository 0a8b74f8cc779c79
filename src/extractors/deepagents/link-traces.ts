/** Joins the spans of all files into runs: one for each root, with all that lies beneath it. */
import type { Outcome, RunEvidence } from '../../accounting/evidence.js';
import {
  compareText,
  concatAll,
  connected,
  earliest,
  groupBy,
  sorted,
  unique,
} from '../../collections.js';
import { fillIn, mergeCalls } from './merge.js';
import { HARNESS, type DeepAgentsFile } from './facts.js';
import { gaps } from './gaps.js';
import { blindSpotsOf, isReplay, settleCall } from './settle.js';
import type { Span } from './span.js';
import { isAnswered, traceGaps } from './trace-gaps.js';

type Records = [Span, ...Span[]];

export interface Trace {
  run: RunEvidence;
  modelRuns: Span[];
}

/** Give the most trusted file first. */
export function linkTraces(files: readonly DeepAgentsFile[]): Trace[] {
  const records = concatAll(files, (file) => file.facts.spans);
  const linked = new Set(records.filter(hasPlace).map((span) => span.id));
  // Events with no root in any file are kept together by their file and thread.
  const keysOf = ({ id, linkedTo, file, thread }: Span): string[] => [
    id,
    linkedTo ?? (linked.has(id) ? id : `${thread}\0${file}`),
  ];
  return connected(records, keysOf).map(traceOf);
}

function hasPlace({ role, linkedTo }: Span): boolean {
  return role === 'root' || linkedTo !== undefined;
}

function traceOf(records: Records): Trace {
  const spans = [...groupBy(records, (span) => span.id).values()]
    .map((copies) => mergeSpans(copies as Records))
    .sort((a, b) => compareText(a.id, b.id)) as Records;
  const roots = spans.filter((span) => span.role === 'root');
  const lead = roots[0] ?? spans[0];
  const modelRuns = spans.filter((span) => span.role === 'model');
  const files = new Set(spans.map((span) => span.file));
  const run: RunEvidence = {
    id: lead.role === 'root' ? lead.id : (lead.linkedTo ?? lead.id),
    harness: HARNESS,
    outcome: outcomeOf(roots),
    startedAt: earliest(spans.map((span) => span.time)),
    files: [...files],
    copies: unique(records.map((span) => span.file)).filter((file) => !files.has(file)),
    labels: lead.thread === undefined ? {} : { thread: lead.thread },
    entries: [],
    gaps: traceGaps(spans),
  };
  for (const span of modelRuns) addCall(run, span);
  return { run, modelRuns };
}

function mergeSpans(copies: Records): Span {
  if (copies.length === 1) return copies[0];
  const [best, ...rest] = sorted(copies, (a, b) => worth(b) - worth(a));
  const span = fillIn({ ...best }, rest);
  if (copies.some((copy) => copy.row === 'ended')) span.row = 'ended';
  if (span.call) span.call = mergeCalls(copies.map((copy) => copy.call ?? {}));
  return span;
}

/** A finished record comes before a stale one, and a whole message before its usage alone. */
function worth({ ended, started, call }: Span): number {
  return (ended ? 4 : 0) + (call?.messageId ? 2 : 0) + (started ? 1 : 0);
}

function addCall(run: RunEvidence, span: Span): void {
  const { call = {} } = span;
  if (!isAnswered(span) || isReplay(call)) return;
  const { entries, faults } = settleCall(call, span, span.time);
  run.entries.push(...entries);
  for (const code of [...faults, ...blindSpotsOf(call)]) run.gaps.push(gaps.at(code, span));
}

function outcomeOf(roots: readonly Span[]): Outcome {
  if (roots.some((root) => root.failed)) return 'failed';
  return roots.length > 0 && roots.every((root) => root.ended) ? 'succeeded' : 'unknown';
}
