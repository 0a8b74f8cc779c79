/**
 * Writes each run as a trace in OTLP/JSON, one export request to a line. Counts go under the names
 * of both the GenAI and the OpenInference conventions, since backends read one or the other. What
 * neither has a name for goes under `fabric_usage.`.
 */
import { createHash } from 'node:crypto';
import manifest from '../../package.json' with { type: 'json' };
import { MAIN_THREAD } from '../accounting/evidence.js';
import type { Call, RunCalls } from '../analysis/calls.js';
import { groupBy } from '../collections.js';
import type { CallList } from '../pipeline/calls.js';
import { safeJson } from './escape.js';

type Value = string | number | boolean | null | undefined | readonly string[] | { double: number };

interface Span {
  key: string;
  parent?: string;
  name: string;
  kind: number;
  /** The calls whose times it spans. */
  calls: readonly Call[];
  attributes: Record<string, Value>;
}

const [INTERNAL, CLIENT] = [1, 3];
const STATUS_CODES = { succeeded: 1, failed: 2, cancelled: 0, unknown: 0 };
const ROOT = 'run';

export function* callsOtlp({ runs }: CallList): Iterable<string> {
  for (const run of runs) {
    const resource = { attributes: attributesOf({ 'service.name': run.harness }) };
    const scope = { name: manifest.name, version: manifest.version };
    const scopeSpans = [{ scope, spans: spansOf(run).map((span) => encode(span, run)) }];
    yield `${safeJson({ resourceSpans: [{ resource, scopeSpans }] })}\n`;
  }
}

function spansOf(run: RunCalls): Span[] {
  const { id, aliases, harness, state, assumed, gaps, project, calls } = run;
  const root = agentSpan(ROOT, harness, calls, {
    'session.id': id,
    'gen_ai.conversation.id': id,
    'fabric_usage.run.id': id,
    'fabric_usage.run.aliases': aliases,
    'fabric_usage.run.state': state,
    'fabric_usage.run.gaps': gaps,
    'fabric_usage.run.assumed': assumed,
    'fabric_usage.run.project': project,
  });
  const subagents = [...groupBy(calls, parentOf)]
    .filter(([key]) => key !== ROOT)
    .map(([key, own]) => ({
      parent: ROOT,
      ...agentSpan(key, own[0]?.subagent ?? 'subagent', own),
    }));
  // A call keeps its span's id when its run has grown, so a backend can tell a repeat.
  const alike = groupBy(calls, (it) => `${it.kind} ${it.model} ${it.response_id ?? it.time}`);
  const callSpans = [...alike].flatMap(([key, own]) =>
    own.map((call, repeat) => callSpan(`${key} ${repeat}`, call)),
  );
  return [root, ...subagents, ...callSpans];
}

function parentOf({ thread }: Call): string {
  return thread === null || thread === MAIN_THREAD ? ROOT : `thread ${thread}`;
}

/** It has no counts of its own, or a backend that sums all spans would count each call twice. */
function agentSpan(key: string, name: string, calls: Call[], more?: Span['attributes']): Span {
  const attributes = {
    'openinference.span.kind': 'AGENT',
    'gen_ai.operation.name': 'invoke_agent',
    'gen_ai.agent.name': name,
    ...more,
  };
  return { key, name: `invoke_agent ${name}`, kind: INTERNAL, calls, attributes };
}

function callSpan(key: string, call: Call): Span {
  const { model, provider, input_tokens: input, output_tokens: output } = call;
  const isOutputElsewhere = output === null && call.total_tokens !== null;
  const cost = call.reported_cost_nano_usd ?? call.estimated_cost_nano_usd;
  const attributes = {
    'openinference.span.kind': 'LLM',
    'llm.model_name': model,
    'llm.provider': provider,
    'llm.token_count.prompt': input,
    'llm.token_count.prompt_details.cache_read': call.cached_input_tokens,
    'llm.token_count.prompt_details.cache_write': call.cache_write_input_tokens,
    'llm.token_count.completion': output,
    'llm.token_count.completion_details.reasoning': call.reasoning_tokens,
    'llm.token_count.total': isOutputElsewhere ? null : call.total_tokens,
    'llm.cost.total': cost === null ? null : { double: cost / 1e9 },
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': provider,
    'gen_ai.response.model': model,
    'gen_ai.response.id': call.response_id,
    'gen_ai.usage.input_tokens': input,
    'gen_ai.usage.cache_read.input_tokens': call.cached_input_tokens,
    'gen_ai.usage.cache_write.input_tokens': call.cache_write_input_tokens,
    'gen_ai.usage.output_tokens': output,
    'gen_ai.usage.reasoning.output_tokens': call.reasoning_tokens,
    'fabric_usage.kind': call.kind,
    'fabric_usage.purpose': call.purpose,
    'fabric_usage.tools': call.tools,
    'fabric_usage.cache_write_1h_tokens': call.cache_write_1h_input_tokens,
    'fabric_usage.service_tier': call.service_tier,
    'fabric_usage.web_search_requests': call.web_searches,
    'fabric_usage.output_in_remainder': isOutputElsewhere || null,
    'fabric_usage.time_unknown': call.time === null || null,
  };
  const name = model === null ? 'chat' : `chat ${model}`;
  return { key, parent: parentOf(call), name, kind: CLIENT, calls: [call], attributes };
}

/** Traces state when a call was made, but not how long it took, so a call's span has no length. */
function encode({ key, parent, name, kind, calls, attributes }: Span, run: RunCalls): object {
  const hash = (text: string): string =>
    createHash('sha256').update(`${run.harness} ${run.id} ${text}`).digest('hex');
  const times = [key === ROOT ? run.started_at : null, ...calls.map(({ time }) => time)]
    .filter((time) => time !== null)
    .sort();
  const nanos = (time = run.started_at ?? undefined): string =>
    time === undefined ? '0' : `${Date.parse(time)}000000`;
  return {
    traceId: hash('').slice(0, 32),
    spanId: hash(key).slice(0, 16),
    parentSpanId: parent && hash(parent).slice(0, 16),
    name,
    kind,
    startTimeUnixNano: nanos(times[0]),
    endTimeUnixNano: nanos(times.at(-1)),
    attributes: attributesOf(attributes),
    status: { code: key === ROOT ? STATUS_CODES[run.outcome] : 0 },
  };
}

/** What is unknown is left out: a backend would take a zero for a count. */
function attributesOf(values: Span['attributes']): object[] {
  return Object.entries(values).flatMap(([key, value]) => {
    if (value === null || value === undefined) return [];
    if (typeof value === 'string') return { key, value: { stringValue: value } };
    if (typeof value === 'number') return { key, value: { intValue: String(value) } };
    if (typeof value === 'boolean') return { key, value: { boolValue: value } };
    if ('double' in value) return { key, value: { doubleValue: value.double } };
    const items = value.map((stringValue) => ({ stringValue }));
    return items.length > 0 ? { key, value: { arrayValue: { values: items } } } : [];
  });
}
