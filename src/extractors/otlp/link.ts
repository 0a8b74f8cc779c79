import type { Outcome, RunEvidence } from '../../accounting/evidence.js';
import type { Gap } from '../../accounting/gaps.js';
import { sumByCurrency } from '../../accounting/usage.js';
import { compareText, earliest, getOrCreate } from '../../collections.js';
import { gapsOf } from '../../providers/gaps.js';
import { entriesOf, firstSights } from '../../providers/reply.js';
import type { ScannedFile } from '../extractor.js';
import { fullestFirst } from '../runs.js';
import type { SpanCall } from './call.js';
import { otlpGaps } from './gaps.js';
import type { Span } from './scanner.js';

interface Trace {
  spans: Map<string, Span>;
  files: Set<string>;
  copies: Set<string>;
}

type CallSpan = Span & { call: SpanCall };

/** How many spans of plumbing may lie between two instrumentations' spans for one request. */
const MAX_WRAPPERS = 8;

/** One run for each trace that shows an agent or a model at work. */
export function linkSpans(files: readonly ScannedFile<Span[]>[]): RunEvidence[] {
  const traces = [...mergeSpans(files)]
    .map(([id, trace]) => ({ id, trace, spans: [...trace.spans.values()] }))
    .filter(({ spans }) => spans.some((span) => span.isAgentWork))
    .map((it) => ({ startedAt: earliest(it.spans.map((span) => span.time)), ...it }))
    .sort((a, b) => (a.startedAt ?? 0) - (b.startedAt ?? 0) || compareText(a.id, b.id));

  const isFirstSight = firstSights();
  return traces.map(({ id, trace, spans, startedAt }) => {
    const calls = innermostCalls(trace);
    const billed = calls.filter(({ call }) => isFirstSight(call.reply));
    return {
      id,
      harness: 'otlp',
      source: 'export',
      // Relay's trace id is the uuid of the run's root scope.
      aliases: [`session:${id.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12})$/, '$1-$2-$3-$4-$5')}`],
      outcome: outcomeOf(spans),
      startedAt,
      files: [...trace.files],
      copies: [...trace.copies],
      labels: {},
      entries: billed.flatMap((span) => entriesOf({ ...span.call.reply, time: span.time }, span)),
      gaps: [...traceGaps(trace, calls), ...billed.flatMap(callGaps)],
      harnessEstimates: sumByCurrency(billed.map(({ call }) => call.estimate ?? {})),
    };
  });
}

/** Exporters resend batches, and Relay's projections of one call share their ids. */
function mergeSpans(files: readonly ScannedFile<Span[]>[]): Map<string, Trace> {
  const traces = new Map<string, Trace>();
  for (const { path, facts } of fullestFirst(files, (spans) => spans.length)) {
    const touched = new Set<Trace>();
    let addsAny = false;
    for (const span of facts) {
      const trace = getOrCreate(traces, span.traceId, newTrace);
      const known = trace.spans.get(span.spanId);
      addsAny ||= !known || worthOf(span) > worthOf(known);
      trace.spans.set(span.spanId, known ? mergeSpan(known, span) : span);
      touched.add(trace);
    }
    for (const trace of touched) (addsAny ? trace.files : trace.copies).add(path);
  }
  return traces;
}

function newTrace(): Trace {
  return { spans: new Map(), files: new Set(), copies: new Set() };
}

function mergeSpan(a: Span, b: Span): Span {
  const [best, other] = worthOf(b) > worthOf(a) ? [b, a] : [a, b];
  if (!best.call || !other.call) return best;
  const { reply } = best.call;
  const estimate = reply.parts[0]?.reportedCost
    ? undefined
    : (best.call.estimate ?? other.call.estimate);
  const id = reply.id ?? other.call.reply.id;
  return { ...best, call: { ...best.call, estimate, reply: { ...reply, id } } };
}

/** Ranks the views of one span. The raw response is the best. */
function worthOf({ call, isAgentWork }: Span): number {
  if (!call) return Number(isAgentWork);
  if (call.reply.status === 'absent') return 2;
  if (call.isRaw) return 6;
  return call.reply.status !== 'final' ? 3 : call.isThinkingUnclear ? 4 : 5;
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

function traceGaps({ spans }: Trace, calls: readonly CallSpan[]): Gap[] {
  const all = [...spans.values()];
  const orphan = all.find(({ localParent }) => localParent && !spans.has(localParent));
  return all
    .slice(0, 1)
    .flatMap((first) => [
      otlpGaps.at('otlp_scope', first),
      ...(orphan ? [otlpGaps.at('parent_absent', orphan, { detail: orphan.parent })] : []),
      ...(calls.length === 0 ? [otlpGaps.at('no_calls', first)] : []),
    ]);
}

function callGaps(span: CallSpan): Gap[] {
  const { reply, isRaw, isThinkingUnclear } = span.call;
  const extra = { model: reply.model, detail: span.spanId };
  if (reply.status === 'output_open' && !isRaw) {
    return [otlpGaps.at('no_finish_reason', span, extra)];
  }
  return isThinkingUnclear
    ? [otlpGaps.at('otlp_thinking_unclear', span, extra)]
    : gapsOf(reply, span);
}

function outcomeOf(spans: readonly Span[]): Outcome {
  const roots = spans.filter((span) => span.localParent === undefined);
  if (roots.length === 0) return 'unknown';
  return roots.some((root) => root.hasFailed) ? 'failed' : 'succeeded';
}
