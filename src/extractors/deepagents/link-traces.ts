/** Joins the spans of all files into runs, one for each root, and checks that each run is whole. */
import type { RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { compareText, connected, earliest, groupBy, rankedBy, sumBy } from '../../collections.js';
import type { Copies, Paths } from '../copies.js';
import { newRun } from '../runs.js';
import {
  addCall,
  blindSpotsOf,
  contextOf,
  fillIn,
  gapOfCall,
  isReplay,
  mergeCalls,
  type Context,
} from './calls.js';
import { gaps } from './gaps.js';
import { MODEL_STEPS, type Span } from './scan-trace.js';

type Spans = [Span, ...Span[]];

export interface Trace {
  run: RunEvidence;
  modelRuns: Span[];
}

/** Where `langsmith trace export` stops, without saying so. */
const EXPORT_LIMIT = 1000;

export function linkTraces(records: Span[], copies: Copies): Trace[] {
  const placed = new Set(
    records.filter((it) => it.role === 'root' || it.linkedTo).map((it) => it.id),
  );
  // Events with no root in any file are kept together by their file and thread.
  const keysOf = ({ id, linkedTo, file, thread }: Span): string[] => [
    id,
    linkedTo ?? (placed.has(id) ? id : `${thread}\0${file}`),
  ];
  return connected(records, keysOf).map((trace) => traceOf(trace, copies.pathsOf(trace, marksOf)));
}

function traceOf(records: Spans, { files, copies }: Paths): Trace {
  const byFile = groupBy(records, (span) => span.file);
  // The copies are merged in too, so that one with other counts is noticed.
  const ordered = [...files, ...copies].flatMap((path) => byFile.get(path) ?? []);
  const merged = [...groupBy(ordered, (span) => span.id).values()].map(mergeSpans);
  const spans = merged.sort((a, b) => compareText(a.id, b.id)) as Spans;
  const roots = spans.filter((span) => span.role === 'root');
  const lead = roots[0] ?? spans[0];
  const isOver = roots.length > 0 && roots.every((root) => root.ended);
  const run = newRun({
    id: lead.role === 'root' ? lead.id : (lead.linkedTo ?? lead.id),
    harness: 'deepagents',
    outcome: roots.some((root) => root.failed) ? 'failed' : isOver ? 'succeeded' : 'unknown',
    startedAt: earliest(spans.map((span) => span.time)),
    aliases: roots.slice(1).map((root) => `session:${root.id}`),
    files,
    copies,
    labels: { thread: lead.thread },
    gaps: traceGaps(roots, spans, isOver),
  });
  const modelRuns = spans.filter((span) => span.role === 'model');
  const lastInStep = new Map(modelRuns.map((span) => [span.call?.step, span]));
  for (const span of modelRuns) {
    const { call = {} } = span;
    const context = contextOfSpan(span, lastInStep.get(call.step) === span);
    const isAnswered = span.ended && (!span.failed || call.counts);
    if (!isAnswered) {
      run.gaps.push(gapOfCall(isOver || span.ended ? 'call_broken' : 'call_open', call, context));
    } else if (!isReplay(call)) {
      addCall(run, call, context);
      for (const code of blindSpotsOf(call)) run.gaps.push(gaps.at(code, span));
    }
  }
  return { run, modelRuns };
}

/** Events and rows show different things, so neither is a copy of the other. */
function marksOf({ id, row, started, ended, call }: Span): string[] {
  const shown = ['seen', started && 'start', ended && 'end', call?.messageId && 'message'];
  return [...shown.filter(Boolean), ...(call?.frames?.keys() ?? [])].map(
    (what) => `${row ? 'row' : 'event'} ${id} ${what}`,
  );
}

function mergeSpans(copies: Span[]): Span {
  if (copies.length === 1) return copies[0] as Span;
  // A finished record comes before a stale one, and a whole message before its usage alone.
  const ranked = rankedBy(copies, (it) => [!!it.ended, !!it.call?.messageId, !!it.started]);
  const [best, ...rest] = ranked as Spans;
  const span = fillIn({ ...best }, rest);
  if (copies.some((copy) => copy.row === 'ended')) span.row = 'ended';
  if (span.call) span.call = mergeCalls(ranked.map((copy) => copy.call ?? {}));
  return span;
}

/**
 * JavaScript does not mark a summary call, and makes it in the step of the reply that follows. So
 * only the last call of a model step is surely part of the conversation.
 */
function contextOfSpan(span: Span, isLastInStep: boolean): Context {
  const { call = {} } = span;
  const steps = call.step?.split('|');
  const node = steps?.pop()?.split(':')[0];
  const isReply = isLastInStep && MODEL_STEPS.includes(node);
  const purpose = node === 'tools' ? 'other' : isReply ? 'conversation' : undefined;
  return contextOf(span, call, steps?.join('|'), purpose);
}

function traceGaps(roots: Span[], spans: Spans, isOver: boolean): Gap[] {
  const found = rootGaps(roots, spans).concat(delegationGaps(spans));
  if (!isOver) return found;
  // Events from a root's start to its end are whole. Rows may be any selection of a trace.
  const isWatched = roots.every((root) => root.watched);
  const ofRows = isWatched ? [] : rowsMissing(roots, spans).concat(unexplainedError(roots, spans));
  return found.concat(rollupDiffers(roots, spans), ofRows, unprovenZero(roots, spans));
}

function rootGaps(roots: Span[], spans: Spans): Gap[] {
  const outside = roots.length === 0 ? spans[0] : spans.find(liesOutsideRoot);
  const headless = spans.find(lacksStart);
  return [
    ...roots.filter((root) => !root.ended).map((root) => gaps.at('run_open', root)),
    ...(outside ? [gaps.at('root_missing', outside)] : []),
    ...(headless ? [gaps.at('start_missing', headless)] : []),
  ];
}

function liesOutsideRoot({ role, inRoot, row }: Span): boolean {
  return role === 'model' && !inRoot && !row;
}

/** A root's start in one file and its end in another say nothing of what lay between. */
function lacksStart({ role, started, ended, watched, row }: Span): boolean {
  return !started || Boolean(role === 'root' && ended && !watched && row !== 'ended');
}

function delegationGaps(spans: readonly Span[]): Gap[] {
  const above = ancestorsOfModelRuns(spans);
  return spans.flatMap((span) => {
    if (span.role === 'remote') return [gaps.at('remote_subagent', span)];
    if (!span.ended || span.hasModelRun || above.has(span.id)) return [];
    if (span.role === 'task') return [gaps.at('subagent_missing', span)];
    const isEmptyStep = span.role === 'model_step' && !span.failed;
    return isEmptyStep ? [gaps.at('model_run_missing', span)] : [];
  });
}

function ancestorsOfModelRuns(spans: readonly Span[]): Set<string> {
  const parents = new Map(spans.map((span) => [span.id, span.parent]));
  const ancestors = new Set<string>();
  for (const { role, parent } of spans) {
    if (role !== 'model') continue;
    for (let id = parent; id && !ancestors.has(id); id = parents.get(id)) ancestors.add(id);
  }
  return ancestors;
}

function rollupDiffers(roots: Span[], spans: readonly Span[]): Gap[] {
  const tops = roots.filter((root) => root.parent === undefined);
  if (!tops[0] || !tops.every((root) => root.rollup)) return [];
  const sum = (all: readonly Span[], side: 'input' | 'output'): number =>
    sumBy(all, (it) => it.rollup?.[side] ?? it.call?.counts?.[`${side}_tokens`] ?? 0);
  const figures = (all: readonly Span[]): string =>
    `${sum(all, 'input')} in, ${sum(all, 'output')} out`;
  const [stated, found] = [figures(tops), figures(spans.filter((span) => span.role === 'model'))];
  const detail = `the root says ${stated}; its rows ${found}`;
  return stated === found ? [] : [gaps.at('rows_missing', tops[0], { detail })];
}

function rowsMissing(roots: Span[], spans: readonly Span[]): Gap[] {
  const ids = new Set(spans.map((span) => span.id));
  const orphan = spans.find(({ parent }) => parent !== undefined && !ids.has(parent));
  if (orphan) return [gaps.at('rows_missing', orphan, { detail: 'a parent is absent' })];

  // With no checksum, only the root's output and the number of rows can show a cut.
  const rows = spans.filter((span) => span.row).length;
  const replies = new Set(spans.map((span) => span.call?.messageId));
  const isCut = ({ rollup, lastReply }: Span): boolean =>
    !rollup && (rows === EXPORT_LIMIT || (lastReply !== undefined && !replies.has(lastReply)));
  return roots.filter(isCut).map((root) => gaps.at('rows_missing', root));
}

/**
 * An error rises from the call that failed to the root. Where only the root has one, that call's
 * row may be gone, and no checksum would show it: a failed call has no usage.
 */
function unexplainedError(roots: Span[], spans: readonly Span[]): Gap[] {
  const failed = roots.find((root) => root.row && root.failed);
  const isExplained = spans.some((span) => span.failed && (span.role === 'model' || span.isTool));
  return failed && !isExplained ? [gaps.at('failed_unexplained', failed)] : [];
}

/** A run with no model call costs zero only if it is whole. A root with no steps at all was filtered. */
function unprovenZero(roots: Span[], spans: readonly Span[]): Gap[] {
  if (spans.some((span) => span.role === 'model')) return [];
  const isProven = spans.length > roots.length && roots.every((it) => it.watched ?? it.rollup);
  return isProven ? [] : roots.map((root) => gaps.at('no_calls', root));
}
