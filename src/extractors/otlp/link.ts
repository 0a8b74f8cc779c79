import { ANY_RUN, MAIN_THREAD, type Outcome, type RunEvidence } from '../../accounting/evidence.js';
import type { Gap, GapName, Scope } from '../../accounting/gaps.js';
import { instant } from '../../accounting/intervals.js';
import { losses } from '../../accounting/losses.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { compareText, earliest, earliestFirst, getOrCreate } from '../../collections.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, repeatFilter } from '../../providers/reply.js';
import type { Copies } from '../copies.js';
import type { ScannedFile } from '../extractor.js';
import { newRun } from '../runs.js';
import type { SpanCall } from './call.js';
import { otlpGaps } from './gaps.js';
import type { OtlpFacts, Span } from './scan.js';

type File = ScannedFile<OtlpFacts>;
type CallSpan = Span & { call: SpanCall };
type Thread = Pick<Scope, 'thread' | 'subagent'>;

interface Trace {
  id: string;
  spans: Map<string, Span>;
  files: Set<File>;
  /** How many earlier exports of this run there are. */
  repeat: number;
}

/** How many spans of plumbing may lie between two instrumentations' spans for one request. */
const MAX_WRAPPERS = 8;
/** Deeper than any real trace, so that a cycle of parents ends. */
const MAX_DEPTH = 200;
/** A gap's size is given in characters of text. This many make at least a token. */
const CHARACTERS_PER_TOKEN = 3;

/** One run for each trace that shows an agent or a model at work. */
export function linkSpans(files: readonly File[], copies: Copies): RunEvidence[] {
  const settled = { files: [], copies: [] };
  const parts = files.map((it) => ({ file: it.path, it }));
  const kept = copies.settle(settled, parts, ({ it }) => it.facts.spans.map(markOf));
  const evidence = new Set<string>(settled.files);
  const traces = mergeSpans(new Set([...kept.map(({ it }) => it), ...files]))
    .map((trace) => ({ id: trace.id, trace, spans: [...trace.spans.values()] }))
    .filter(({ spans }) => spans.some((span) => span.isAgentWork))
    .map((it) => ({ startedAt: earliest(it.spans.map((span) => span.time)), ...it }))
    .sort(earliestFirst);

  const isNewReply = repeatFilter();
  const mayBeCut = cutTest(files);
  return traces.map(({ id, trace, spans, startedAt }) => {
    const calls = innermostCalls(trace);
    const root = spans.find(({ audited }) => audited);
    const billed = calls.filter(({ call }) => root || isNewReply(call.reply));
    const paths = [...trace.files].map((file) => file.path);
    const run = newRun({
      id,
      harness: 'otlp',
      source: 'export',
      // Relay's trace id is the uuid of the run's root scope.
      aliases: [`session:${id.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12})$/, '$1-$2-$3-$4-$5')}`],
      outcome: outcomeOf(spans),
      startedAt,
      files: paths.filter((path) => evidence.has(path)),
      copies: paths,
      gaps: traceGaps(trace, spans, calls),
      harnessEstimates: sumByCurrency(billed.map(({ call }) => call.estimate ?? {})),
    });
    for (const span of billed) {
      const thread = threadOf(span, trace);
      run.entries.push(...entriesOf({ ...span.call.reply, time: span.time }, span, thread));
      run.gaps.push(...callGaps(span, thread, mayBeCut(span)));
    }
    return root ? asAudited(run, root, paths, trace.repeat) : run;
  });
}

/** Our own export is the result of an earlier audit, so it yields to its traces as a report does. */
function asAudited(run: RunEvidence, root: Span, files: string[], repeat: number): RunEvidence {
  const { id = run.id, aliases = [], gaps: codes = [], isIncomplete } = root.audited ?? {};
  const gaps = run.gaps.filter((gap) => !otlpGaps.is('no_calls', gap));
  if (isIncomplete) gaps.push(otlpGaps.at('exported_incomplete', root));
  // Some losses lower the floor, and some still hold beside another form of the run.
  for (const code of codes.filter(isLoss)) gaps.push(losses.at(code, root));
  const saved = {
    document: `${root.file}#${repeat}`,
    files,
    assumed: [],
    harness: root.agent,
    mayHold: aliases.length === 0 ? ANY_RUN : undefined,
  };
  return { ...run, id, aliases: aliases.concat(run.aliases ?? []), gaps, saved };
}

function isLoss(code: string): code is GapName<typeof losses> {
  return Object.hasOwn(losses.definitions, code);
}

function markOf(span: Span): string {
  return `${span.traceId} ${span.spanId} ${worthOf(span)}`;
}

/**
 * Exporters resend batches, and Relay's projections of one call share their ids. Two of our own
 * exports of a run stay apart, since its sums may have changed between them.
 */
function mergeSpans(files: Iterable<File>): Trace[] {
  const traces = new Map<string, Trace[]>();
  for (const file of files) {
    for (const span of file.facts.spans) {
      const states = getOrCreate(traces, span.traceId, () => []);
      let trace = states.at(-1);
      if (!trace || (span.audited && trace.spans.has(span.spanId))) {
        trace = { id: span.traceId, spans: new Map(), files: new Set(), repeat: states.length };
        states.push(trace);
      }
      const known = trace.spans.get(span.spanId);
      trace.spans.set(span.spanId, known ? mergeSpan(known, span) : span);
      trace.files.add(file);
    }
  }
  return [...traces.values()].flat();
}

function mergeSpan(a: Span, b: Span): Span {
  const [best, other] = worthOf(b) > worthOf(a) ? [b, a] : [a, b];
  if (!best.call || !other.call) return best;
  const { reply } = best.call;
  const isReported = reply.parts[0]?.reportedCost !== undefined;
  const estimate = isReported ? undefined : (best.call.estimate ?? other.call.estimate);
  const id = reply.id ?? other.call.reply.id;
  return { ...best, call: { ...best.call, estimate, reply: { ...reply, id } } };
}

/** Ranks the views of one span. The raw response is the best. */
function worthOf({ call, isAgentWork }: Span): number {
  if (!call) return Number(isAgentWork);
  if (call.reply.status === 'absent') return 2;
  if (call.isRaw) return 6;
  if (call.reply.status !== 'final' || call.finishReason === 'required') return 3;
  return call.isThinkingUnclear ? 4 : 5;
}

/** Many instrumentations never state a finish reason. Its absence means something only if one does. */
function cutTest(files: readonly File[]): (span: CallSpan) => boolean {
  const writers = new Set<string | undefined>();
  for (const { facts } of files) {
    for (const { call, writer } of facts.spans) {
      if (call?.finishReason === 'stated') writers.add(writer);
    }
  }
  return ({ call: { finishReason }, writer }) =>
    finishReason === 'required' || (finishReason === 'absent' && writers.has(writer));
}

/** Two instrumentations may each open a span for one request, one inside the other. */
function innermostCalls({ spans }: Trace): CallSpan[] {
  const calls = [...spans.values()].filter((span): span is CallSpan => span.call !== undefined);
  const wrappers = new Set<Span | undefined>();
  for (const call of calls) {
    let outer = spans.get(call.parent ?? '');
    for (let hops = 0; outer && !outer.isAgentWork && hops < MAX_WRAPPERS; hops++) {
      outer = spans.get(outer.parent ?? '');
    }
    if (outer !== call) wrappers.add(outer);
  }
  return calls
    .filter((call) => !wrappers.has(call))
    .sort((a, b) => (a.time ?? 0) - (b.time ?? 0) || compareText(a.spanId, b.spanId));
}

/** A call belongs to the nearest agent above it, which is a subagent if it has another above it. */
function threadOf(call: Span, { spans }: Trace): Thread {
  let nearest: Span | undefined;
  let span: Span | undefined = call;
  for (let depth = 0; span && depth < MAX_DEPTH; depth++) {
    if (span.agent !== undefined && nearest)
      return { thread: nearest.spanId, subagent: nearest.agent };
    if (span.agent !== undefined) nearest = span;
    if (span.localParent === undefined) return nearest ? { thread: MAIN_THREAD } : {};
    span = spans.get(span.localParent);
  }
  return {};
}

function traceGaps(trace: Trace, spans: readonly Span[], calls: readonly CallSpan[]): Gap[] {
  const [first] = spans;
  if (!first) return [];
  const unread = [...trace.files].reduce((sum, { facts }) => sum + facts.unreadBatches, 0);
  const detail = unread > 0 ? `batches of logs or metrics not read here: ${unread}` : undefined;
  const orphan = spans.find(({ localParent }) => localParent && !trace.spans.has(localParent));
  return [
    otlpGaps.at('otlp_scope', first, { detail }),
    ...(orphan ? [otlpGaps.at('parent_absent', orphan, { detail: orphan.parent })] : []),
    ...(calls.length === 0 ? [otlpGaps.at('no_calls', first)] : []),
  ];
}

function callGaps(span: CallSpan, thread: Thread, mayBeCut: boolean): Gap[] {
  const { call, time, spanId: detail } = span;
  const interval = instant(time);
  const scope = { ...thread, model: call.reply.model, interval };
  const counts = call.reply.parts[0]?.counts;
  if (mayBeCut) {
    const clues = { countedOutput: counts?.output_tokens || 0 };
    return [otlpGaps.at('no_finish_reason', span, { ...scope, detail, clues })];
  }
  if (!call.isThinkingUnclear) return gapsOf(call.reply, span, scope);
  const clues = { characters: (counts?.reasoning_tokens ?? 0) * CHARACTERS_PER_TOKEN };
  return [otlpGaps.at('otlp_thinking_unclear', span, { ...scope, detail, clues })];
}

function outcomeOf(spans: readonly Span[]): Outcome {
  const roots = spans.filter((span) => span.localParent === undefined);
  if (roots.length === 0) return 'unknown';
  return roots.some((root) => root.hasFailed) ? 'failed' : 'succeeded';
}
