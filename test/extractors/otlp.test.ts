import { describe, expect, test } from 'vitest';
import { auditRecords, genAi, resultOf, span, spans } from '../support/exports.js';
import { codesOf } from '../support/fixtures.js';
import { anthropic } from '../support/responses.js';

const result = (...list: object[]) => resultOf({ 'traces.jsonl': spans(...list) });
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

  test('needs usage and a finish reason', async () => {
    expect(await result(span('a', { 'gen_ai.operation.name': 'chat' }))).toEqual([
      'reply_without_usage',
    ]);
    const cut = genAi(1000, 2, { 'gen_ai.response.finish_reasons': undefined });
    expect(await result(span('a', cut))).toEqual(['output_not_final']);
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

describe('a trace', () => {
  test('may have its parent in another process', async () => {
    expect(await result(span('a', genAi(100, 10), { parentSpanId: 'x', flags: 0x301 }))).toBe(110);
  });

  test('of an agent with no call span is not a zero', async () => {
    expect(
      await result(span('a', genAi(100, 10, { 'gen_ai.operation.name': 'invoke_agent' }))),
    ).toEqual(['run_without_usage']);
  });

  test('of plumbing alone is no run, nor is a file of metrics', async () => {
    const { runs } = await auditRecords({
      'traces.jsonl': spans(
        span('a', genAi(100, 10)),
        span('b', { 'http.route': '/' }, { traceId: 'web' }),
      ),
      'metrics.jsonl': [{ resourceMetrics: [] }],
    });
    expect(runs.map((run) => run.id)).toEqual(['root']);
  });
});
