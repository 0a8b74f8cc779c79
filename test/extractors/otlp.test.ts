import { describe, expect, test } from 'vitest';
import { listCalls } from '../../src/pipeline/calls.js';
import { jsonl, scratch } from '../support/scratch.js';
import { auditRecords, genAi, resultOf, span, spans } from '../support/exports.js';
import { codesOf } from '../support/fixtures.js';
import { anthropic } from '../support/responses.js';

const result = (...list: object[]) => resultOf({ 'traces.jsonl': spans(...list) });
const callsIn = async (...list: object[]) => [
  ...(await listCalls({ paths: [scratch({ 'a.jsonl': jsonl(spans(...list)) })] })).calls,
];
const openInference = (prompt: number, completion: number, total: number, more: object = {}) => ({
  'openinference.span.kind': 'LLM',
  'llm.model_name': 'gemini-2.5-pro',
  'llm.finish_reason': 'stop',
  'llm.token_count.prompt': prompt,
  'llm.token_count.completion': completion,
  'llm.token_count.total': total,
  ...more,
});

describe('a call span', () => {
  test.each([
    [
      'input that is below its cache',
      genAi(300, 200, {
        'gen_ai.usage.cache_read.input_tokens': 600,
        'gen_ai.usage.cache_creation.input_tokens': 100,
      }),
    ],
    [
      'output that is below its reasoning',
      genAi(1000, 50, { 'gen_ai.usage.reasoning.output_tokens': 150 }),
    ],
    ['a total that holds the thinking', openInference(1000, 150, 1200)],
    [
      'a total that holds the cache',
      openInference(900, 200, 1200, { 'llm.token_count.prompt_details.cache_read': 100 }),
    ],
    [
      'older names and no kind',
      {
        'gen_ai.usage.prompt_tokens': 1000,
        'gen_ai.usage.completion_tokens': 200,
        'gen_ai.completion.0.finish_reason': 'stop',
      },
    ],
    ['an embedding', { 'gen_ai.operation.name': 'embeddings', 'gen_ai.usage.input_tokens': 1200 }],
    [
      "Relay's raw response in one attribute",
      { ...genAi(1, 1), 'nemo_relay.end.output_json': JSON.stringify(anthropic()) },
    ],
  ])('is read right with %s', async (_, attributes) => {
    expect(await result(span('a', attributes))).toBe(1200);
  });

  test('needs usage', async () => {
    expect(await result(span('a', { 'gen_ai.operation.name': 'chat' }))).toEqual([
      'reply_without_usage',
    ]);
  });

  const unfinished = (more = {}) =>
    genAi(1000, 2, { 'gen_ai.response.finish_reasons': undefined, ...more });

  test.each([
    ['Anthropic', [span('a', unfinished({ 'gen_ai.response.model': 'claude-haiku-4-5' }))]],
    ['Relay', [span('a', unfinished({ 'nemo_relay.uuid': 'a' }))]],
    ['a failed call', [span('a', unfinished(), { status: { code: 2 } })]],
    ['a writer that states them', [span('a', unfinished()), span('b', genAi(1, 1))]],
  ])('of %s needs a finish reason', async (_, list) =>
    expect(await result(...list)).toEqual(['output_not_final']),
  );

  test("needs no finish reason because another writer's spans have one", async () => {
    const scopeSpans = [
      { scope: { name: 'one' }, spans: [span('a', unfinished())] },
      { scope: { name: 'other' }, spans: [span('b', genAi(7, 1))] },
    ];
    expect(await resultOf({ 'a.jsonl': [{ resourceSpans: [{ scopeSpans }] }] })).toBe(1010);
  });

  test.each([
    { 'gen_ai.usage.cache_read_tokens': 600, 'gen_ai.usage.cache_write_tokens': 100 },
    { 'ai.usage.cachedInputTokens': 600, 'ai.usage.inputTokenDetails.cacheWriteTokens': 100 },
  ])('has its cache in %o', async (cache) => {
    const { totals } = await auditRecords({ 'a.jsonl': spans(span('a', genAi(1000, 1, cache))) });
    expect(totals).toMatchObject({ cached_input_tokens: 600, cache_write_input_tokens: 100 });
  });

  test.each([
    { 'llm.output_messages.0.message.tool_calls.0.tool_call.function.name': 'grep' },
    { 'gen_ai.completion.0.tool_calls.0.name': 'grep' },
    {
      'gen_ai.output.messages': '[{"parts":[{"type":"text"},{"type":"tool_call","name":"grep"}]}]',
    },
    { 'ai.response.toolCalls': '[{"toolName":"grep"}]' },
  ])('has its tools in %o', async (tools) =>
    expect(await callsIn(span('a', genAi(1, 1, tools)))).toMatchObject([{ tools: ['grep'] }]),
  );

  test('belongs to the nearest agent above it', async () => {
    const agent = (name: string) => ({
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': name,
    });
    expect(
      await callsIn(
        span('top', agent('planner')),
        span('sub', agent('researcher'), { parentSpanId: 'top' }),
        span('a', genAi(1, 1), { parentSpanId: 'top' }),
        span('b', genAi(2, 1), { parentSpanId: 'sub' }),
      ),
    ).toMatchObject([
      { thread: 'main', subagent: null },
      { thread: 'sub', subagent: 'researcher' },
    ]);
  });

  test('of Gemini does not show whether its output has the thinking', async () => {
    const attributes = genAi(1000, 200, {
      'gen_ai.response.model': 'gemini-2.5-pro',
      'gen_ai.usage.reasoning.output_tokens': 50,
    });
    const report = await auditRecords(
      { 'a.jsonl': spans(span('a', attributes)) },
      { assume: ['otlp_scope'] },
    );
    expect(codesOf(report)).toEqual(['otlp_thinking_unclear']);
  });
});

describe('a call counts once', () => {
  test('when two instrumentations nest spans for it', async () => {
    const http = span('b', {}, { parentSpanId: 'a' });
    expect(
      await result(
        span('a', genAi(100, 10)),
        http,
        span('c', genAi(100, 10), { parentSpanId: 'b' }),
      ),
    ).toBe(110);
  });

  test('and so does a call that one of its tools makes', async () => {
    const tool = span('b', { 'gen_ai.operation.name': 'execute_tool' }, { parentSpanId: 'a' });
    expect(
      await result(
        span('a', genAi(100, 10)),
        tool,
        span('c', genAi(200, 20), { parentSpanId: 'b' }),
      ),
    ).toBe(330);
  });

  test('when a cache repeats its response, also in another trace', async () => {
    const call = genAi(100, 10, { 'gen_ai.response.id': 'r' });
    expect(
      await result(span('a', call), span('b', call), span('c', call, { traceId: 'other' })),
    ).toBe(110);
  });

  test('from the best of its projections', async () => {
    const raw = span('a', {
      'nemo_relay.scope_type': 'llm',
      'nemo_relay.end.output_json': JSON.stringify(anthropic()),
    });
    const stated = span('a', genAi(1, 1));
    expect([await result(raw, stated), await result(stated, raw)]).toEqual([1200, 1200]);
  });
});

describe('an envelope', () => {
  const [traceId, spanId] = ['ab'.repeat(16), 'cd'.repeat(8)];
  const base64 = (hex: string) => Buffer.from(hex, 'hex').toString('base64');
  const encoded = [span(base64(spanId), genAi(100, 10), { traceId: base64(traceId) })];

  test.each([
    ["Tempo's first form", { batches: [{ instrumentationLibrarySpans: [{ spans: encoded }] }] }],
    ["Tempo's second form", { trace: { resourceSpans: [{ scopeSpans: [{ spans: encoded }] }] } }],
    [
      "Python's",
      {
        context: { trace_id: `0x${traceId}`, span_id: `0x${spanId}` },
        parent_id: null,
        start_time: '2026-09-14T10:00:02.000000Z',
        attributes: genAi(100, 10, { 'gen_ai.response.finish_reasons': ['stop'] }),
      },
    ],
  ])('in %s holds the same span as an export', async (_, dump) => {
    expect(await resultOf({ 'a.json': dump })).toBe(110);
    const exported = spans(span(spanId, genAi(100, 10), { traceId }));
    expect(await resultOf({ 'a.json': dump, 'b.jsonl': exported })).toBe(110);
  });
});

describe('a trace', () => {
  test('may have its parent in another process', async () => {
    expect(await result(span('a', genAi(100, 10), { parentSpanId: 'x', flags: 0x301 }))).toBe(110);
  });

  test('of an agent with no call span is not a zero', async () => {
    expect(
      await result(span('a', genAi(100, 10, { 'gen_ai.operation.name': 'invoke_agent' }))),
    ).toEqual(['run_without_usage']);
  });

  test('of plumbing alone is no run, and a file of metrics is listed as skipped', async () => {
    const { runs, skipped } = await auditRecords({
      'traces.jsonl': spans(
        span('a', genAi(100, 10)),
        span('b', { 'http.route': '/' }, { traceId: 'web' }),
      ),
      'metrics.jsonl': [{ resourceMetrics: [] }],
    });
    expect(runs.map((run) => run.id)).toEqual(['root']);
    expect(skipped).toEqual([expect.stringContaining('metrics.jsonl')]);
  });
});
