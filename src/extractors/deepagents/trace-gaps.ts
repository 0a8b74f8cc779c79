/** The rules that say whether a trace is whole. */
import type { Gap } from '../../accounting/gaps.js';
import { concatAll } from '../../collections.js';
import { gaps } from './gaps.js';
import type { Span } from './span.js';

/** Where `langsmith trace export` stops, without saying so. */
const EXPORT_LIMIT = 1000;

export function traceGaps(spans: readonly [Span, ...Span[]]): Gap[] {
  const roots = spans.filter((span) => span.role === 'root');
  const isOver = roots.length > 0 && roots.every((root) => root.ended);
  const found = [
    ...rootGaps(roots, spans),
    ...concatAll(spans, (span) => lostCall(span, isOver)),
    ...delegationGaps(spans),
  ];
  if (!isOver) return found;
  const isWatched = roots.every((root) => root.watched);
  return [
    ...found,
    ...rollupDiffers(roots, spans),
    ...(isWatched ? [] : rowsMissing(roots, spans)),
    ...(isWatched ? [] : unexplainedError(roots, spans)),
    ...unprovenZero(roots, spans),
  ];
}

function rootGaps(roots: Span[], spans: readonly [Span, ...Span[]]): Gap[] {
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

function lostCall(span: Span, isOver: boolean): Gap[] {
  if (span.role !== 'model' || isAnswered(span)) return [];
  return [gaps.at(isOver || span.ended ? 'call_broken' : 'call_open', span)];
}

export function isAnswered({ ended, failed, call }: Span): boolean {
  return Boolean(ended && (!failed || call?.counts));
}

function delegationGaps(spans: readonly Span[]): Gap[] {
  const above = ancestorsOfModelRuns(spans);
  return concatAll(spans, (span) => {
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
    all.reduce((n, it) => n + (it.rollup?.[side] ?? it.call?.counts?.[`${side}_tokens`] ?? 0), 0);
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

/** Every graph has steps, so a root without any was picked out by a filter. */
function unprovenZero(roots: Span[], spans: readonly Span[]): Gap[] {
  if (spans.some((span) => span.role === 'model')) return [];
  const isProven = spans.length > roots.length && roots.every((it) => it.watched ?? it.rollup);
  return isProven ? [] : roots.map((root) => gaps.at('no_calls', root));
}
