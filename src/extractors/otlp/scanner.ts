import type { Place } from '../../accounting/gaps.js';
import { asArray, asNumber, asObject, asString, type JsonObject } from '../../json.js';
import { TOKEN_COUNTING } from '../atof/events.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { firstOf, readAttributes, type Attributes } from './attributes.js';
import { readCall, statesTokens, type SpanCall } from './call.js';

export interface Span extends Place {
  traceId: string;
  spanId: string;
  /** Absent for a root, and for a span whose parent is in another process. */
  localParent?: string;
  parent?: string;
  /** Milliseconds since the epoch. */
  time?: number;
  hasFailed: boolean;
  /** Whether it is a call, an agent, a tool or the like, and not HTTP or other plumbing. */
  isAgentWork: boolean;
  call?: SpanCall;
}

const KIND_NAMES = [
  'openinference.span.kind',
  'gen_ai.operation.name',
  'nemo_relay.scope_type',
  'nemo_flow.scope_type',
];
const CALL_KINDS: readonly unknown[] = [
  'LLM',
  'llm',
  'chat',
  'generate_content',
  'text_completion',
];
const EMBEDDING_KINDS: readonly unknown[] = ['EMBEDDING', 'embeddings'];
const REMOTE_PARENT = 0x200;

export function isExport({ resourceSpans, resourceLogs, resourceMetrics }: JsonObject): boolean {
  return Array.isArray(resourceSpans ?? resourceLogs ?? resourceMetrics);
}

export class SpanScanner implements Scanner<Span[]> {
  readonly #path: string;
  readonly #spans: Span[] = [];
  #hasTraces = false;

  constructor(path: string) {
    this.#path = path;
  }

  read(batch: JsonObject, line: number): void {
    this.#hasTraces ||= batch.resourceSpans !== undefined;
    for (const resource of asArray(batch.resourceSpans)) {
      for (const scope of asArray(asObject(resource).scopeSpans)) {
        for (const span of asArray(asObject(scope).spans)) {
          this.#spans.push(readSpan(asObject(span), { file: this.#path, line }));
        }
      }
    }
  }

  /** A file of logs or metrics alone is a side file. */
  finish(): Span[] | undefined {
    return this.#hasTraces ? this.#spans : undefined;
  }
}

function readSpan(span: JsonObject, { file, line }: Place): Span {
  const attributes = readAttributes(span.attributes);
  const call = span.name === TOKEN_COUNTING ? undefined : callOf(attributes);
  const parent = asString(span.parentSpanId)?.toLowerCase();
  const { code } = asObject(span.status);
  return {
    traceId: asString(span.traceId)?.toLowerCase() ?? 'no-trace-id',
    spanId: asString(span.spanId)?.toLowerCase() ?? digest([call, line, span.startTimeUnixNano]),
    parent,
    localParent: (asNumber(span.flags) ?? 0) & REMOTE_PARENT ? undefined : parent,
    time: milliseconds(span.startTimeUnixNano),
    hasFailed: code === 2 || code === 'STATUS_CODE_ERROR',
    isAgentWork: call !== undefined || firstOf(attributes, KIND_NAMES) !== undefined,
    call,
    file,
    line,
  };
}

/** Agent spans can hold the sum of their children under the same names, so the kind decides. */
function callOf(attributes: Attributes): SpanCall | undefined {
  const kinds = KIND_NAMES.flatMap((name) => asString(attributes.get(name)) ?? []);
  if (kinds.some((kind) => CALL_KINDS.includes(kind))) return readCall(attributes, false);
  const isEmbedding = kinds.some((kind) => EMBEDDING_KINDS.includes(kind));
  // Older instrumentations state no kind.
  const mayBeCall = isEmbedding || kinds.length === 0;
  return mayBeCall && statesTokens(attributes) ? readCall(attributes, isEmbedding) : undefined;
}

function milliseconds(nanoseconds: unknown): number | undefined {
  const time = asNumber(typeof nanoseconds === 'string' ? Number(nanoseconds) : nanoseconds);
  return time ? Math.floor(time / 1e6) : undefined;
}
