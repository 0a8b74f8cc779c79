import type { Place } from '../../accounting/gaps.js';
import { asString } from '../../json.js';
import type { Scanner } from '../extractor.js';
import { digest } from '../runs.js';
import { readCall, statesTokens, type SpanCall } from './call.js';
import { holdsOtherSignals, spansIn, type Line, type SpanRecord } from './records.js';

export interface Span extends Place, Pick<SpanRecord, 'parent' | 'writer' | 'time' | 'hasFailed'> {
  traceId: string;
  spanId: string;
  /** Absent for a root, and for a span whose parent is in another process. */
  localParent: string | undefined;
  /** Whether it is a call, an agent, a tool or the like, and not HTTP or other plumbing. */
  isAgentWork: boolean;
  /** The name of the agent, if it is an agent's own span. */
  agent: string | undefined;
  call: SpanCall | undefined;
  /** On the root of a trace that `calls --format otlp` wrote: the run that it was made from. */
  audited: { id: string; aliases: string[]; gaps: string[]; isIncomplete: boolean } | undefined;
}

export interface OtlpFacts {
  spans: Span[];
  /** How many batches of logs or metrics lie among them. */
  unreadBatches: number;
}

/** The attributes in which the conventions say what a span is. */
const KIND_NAMES = [
  'openinference.span.kind',
  'gen_ai.operation.name',
  'nemo_relay.scope_type',
  'nemo_flow.scope_type',
];
const CALL_KINDS = ['LLM', 'llm', 'chat', 'generate_content', 'text_completion'];
const EMBEDDING_KINDS = ['EMBEDDING', 'embeddings'];
const AGENT_KINDS = ['AGENT', 'agent', 'invoke_agent'];
/** Relay gives this request a call's span, but it is free. */
const TOKEN_COUNTING = 'anthropic.count_tokens';

export function spanScanner(file: string): Scanner<OtlpFacts, Line> {
  const facts: OtlpFacts = { spans: [], unreadBatches: 0 };
  return {
    read(record, line) {
      if (holdsOtherSignals(record)) facts.unreadBatches++;
      for (const span of spansIn(record)) facts.spans.push(readSpan(span, file, line));
    },
    finish: () => facts,
  };
}

function readSpan(span: SpanRecord, file: string, line: number): Span {
  const { attributes, name, parent } = span;
  const time = attributes.get('fabric_usage.time_unknown') ? undefined : span.time || undefined;
  const id = asString(attributes.get('fabric_usage.run.id'));
  const kinds = KIND_NAMES.map((key) => asString(attributes.get(key))).filter(
    (it) => it !== undefined,
  );
  const call = name === TOKEN_COUNTING ? undefined : callOf(span, kinds);
  const isAgent = kinds.some((kind) => AGENT_KINDS.includes(kind));
  return {
    traceId: span.traceId ?? 'no-trace-id',
    spanId: span.spanId ?? digest([call, line, time]),
    parent,
    localParent: span.hasRemoteParent ? undefined : parent,
    writer: span.writer,
    time,
    hasFailed: span.hasFailed,
    isAgentWork: call !== undefined || kinds.length > 0,
    agent: isAgent ? agentNameOf(span) : undefined,
    call,
    audited:
      id === undefined
        ? undefined
        : {
            id,
            aliases: attributes.texts('fabric_usage.run.aliases'),
            gaps: attributes.texts('fabric_usage.run.gaps'),
            isIncomplete: attributes.get('fabric_usage.run.state') === 'incomplete',
          },
    file,
    line,
  };
}

/** Agent spans can hold the sum of their children under the same names, so the kind decides. */
function callOf(
  { attributes, hasFailed }: SpanRecord,
  kinds: readonly string[],
): SpanCall | undefined {
  if (kinds.some((kind) => CALL_KINDS.includes(kind)))
    return readCall(attributes, false, hasFailed);
  const isEmbedding = kinds.some((kind) => EMBEDDING_KINDS.includes(kind));
  // Older instrumentations state no kind.
  const isCall = (isEmbedding || kinds.length === 0) && statesTokens(attributes);
  return isCall ? readCall(attributes, isEmbedding, hasFailed) : undefined;
}

/** A span's own name serves only if it is one word: some writers put the agent's task there. */
function agentNameOf({ attributes, name = '' }: SpanRecord): string {
  const stated = asString(attributes.first(['gen_ai.agent.name', 'agent.name']));
  return stated ?? /^(?:invoke_agent )?([\w.:-]{1,64})$/.exec(name)?.[1] ?? 'agent';
}
