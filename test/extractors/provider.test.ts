import { describe, expect, test } from 'vitest';
import { listCalls } from '../../src/index.js';
import { auditRecords, resultOf } from '../support/exports.js';
import { auditFixture } from '../support/fixtures.js';
import {
  anthropic,
  anthropicEvents,
  bedrock,
  chat,
  chatChunks,
  gemini,
  responses,
} from '../support/responses.js';
import { jsonl, scratch } from '../support/scratch.js';

const SMALLER = { completion_tokens: 100, total_tokens: 1100 };

describe('a log of responses', () => {
  test('counts an id once across files, unless its usage differs', async () => {
    expect(
      await resultOf({ 'a.jsonl': [chat(), anthropic()], 'b.jsonl': [gemini(), chat()] }),
    ).toBe(3600);
    expect(await resultOf({ 'a.jsonl': [chat(), chat(SMALLER)] })).toBe(2300);
    expect(await resultOf({ 'a.jsonl': [...chatChunks(), ...chatChunks(SMALLER)] })).toBe(2300);
  });

  test('gains nothing from an older copy that ends inside a stream or a line', async () => {
    const events = [chat(), ...anthropicEvents()];
    const report = await auditRecords({
      'a.jsonl': events.slice(0, 2),
      'b.jsonl': jsonl(events).slice(0, 400),
      'c.jsonl': events,
    });
    expect(report.runs.map((run) => run.model_usage.total_tokens)).toEqual([2400]);
  });

  test('keeps the loss of a torn line that is newer than any whole copy', async () => {
    const torn = `${jsonl([chat()])}{"id":"chatcmpl-2","obj`;
    expect(await resultOf({ 'a.jsonl': [chat()], 'b.jsonl': torn })).toEqual(['torn_last_line']);
  });

  test('counts a copied file once though its responses have no ids', async () => {
    const log = [bedrock(), bedrock({ outputTokens: 100 })];
    expect(await resultOf({ 'a.jsonl': log, 'b.jsonl': log.slice(0, 1) })).toBe(2300);
    expect(await resultOf({ 'a.jsonl': [...log, ...log] })).toEqual(['calls_may_overlap']);
  });

  test('knows the input of an Anthropic message that broke off', async () => {
    const { totals } = await auditRecords({ 'a.jsonl': anthropicEvents().slice(0, 2) });
    expect(totals).toMatchObject({ input_tokens: 1000, output_tokens: null });
  });

  test('cannot tell interleaved Anthropic streams apart', async () => {
    const [a, b] = [anthropicEvents('a'), anthropicEvents('b')];
    const mixed = a.flatMap((event, index) => [event, b[index]]);
    expect(await resultOf({ 'a.jsonl': mixed })).toContain('records_missing');
  });

  test.each([
    [
      'a response that only began',
      { type: 'response.created', response: responses({ usage: null }) },
      'reply_without_usage',
    ],
    ["Azure's content filter", { error: { code: 'content_filter' } }, 'attempt_lost'],
    ['usage of an unknown shape', { usage: { tokens: 5 } }, 'reply_without_usage'],
    ['a total that does not add up', chat({ total_tokens: 7 }), 'inconsistent_usage'],
  ])('has a loss for %s', async (_, record, code) => {
    expect(await resultOf({ 'a.jsonl': [anthropic(), record] })).toEqual([code]);
  });

  test('may be a capture of server-sent events', async () => {
    const capture = anthropicEvents().map(
      (it) => `event: ${it.type}\ndata: ${JSON.stringify(it)}\n\n`,
    );
    expect(await resultOf({ 'capture.txt': capture.join('') })).toBe(1200);
  });

  test.each([
    ['a debug log', `12:00 TRACE SSE event: ${JSON.stringify(chat())}\n`],
    [
      "a harness's own events",
      [{ type: 'message_start', message: { role: 'assistant' } }, { type: 'response.done' }],
    ],
  ])('is not %s', async (_, content) => {
    const { runs } = await auditRecords({ 'a.jsonl': [anthropic()], 'other.log': content });
    expect(runs.map((run) => run.model_usage.total_tokens)).toEqual([1200]);
  });

  test("may hold Gemini's interactions, whole or streamed", async () => {
    const usage = {
      total_input_tokens: 7,
      total_output_tokens: 20,
      total_thought_tokens: 22,
      total_tokens: 49,
    };
    const started = { id: 'b', model: 'gemini-3.5-flash', status: 'in_progress' };
    const log = [
      { object: 'interaction', ...started, id: 'a', status: 'completed', usage },
      { event_type: 'interaction.created', interaction: started },
      { event_type: 'step.delta', delta: { text: 'Hi' } },
      { event_type: 'interaction.completed', interaction: { id: 'b', status: 'completed', usage } },
    ];
    const { totals } = await auditRecords({ 'a.jsonl': log });
    expect(totals.models).toMatchObject([{ input_tokens: 14, output_tokens: 84 }]);
    expect(await resultOf({ 'a.jsonl': log.slice(0, 3) })).toEqual(['reply_without_usage']);
  });

  test("has the provider's cost, in which a zero is a value", async () => {
    const cost = async (assume: string[]) =>
      (await auditFixture('provider/openrouter-cost', { assume })).totals.cost.reported;
    const sum = 20_552_250 + 9_683_550 + 0;
    expect(await cost([])).toEqual({ amount_nano_usd: null, observed_nano_usd: sum });
    expect(await cost(['provider_log_scope'])).toEqual({
      amount_nano_usd: sum,
      observed_nano_usd: sum,
    });
  });
});

describe('a batch', () => {
  const line = (custom_id: string, status_code: number, body: object = {}) => ({
    custom_id,
    response: { status_code, body },
    error: null,
  });
  const served = line('a', 200, chat());

  test('is one run of its output and error files, and its requests add nothing', async () => {
    const files = {
      'batch_1_output.jsonl': [served],
      'batch_1_error.jsonl': [
        line('b', 400),
        { custom_id: 'c', response: null, error: { code: 'batch_expired' } },
      ],
      'requests.jsonl': [{ custom_id: 'a', body: { model: 'gpt-5' } }],
      'log.jsonl': [chat()],
    };
    const { runs } = await auditRecords(files, {});
    expect(runs).toMatchObject([{ state: 'exact', model_usage: { total_tokens: 1200 } }]);
  });

  test.each([
    [500, {}],
    [408, {}],
    [499, {}],
    [400, { error: { code: 'content_filter' } }],
  ])('has a lost attempt in HTTP %i with %o', async (status, body) =>
    expect(await resultOf({ 'a.jsonl': [served, line('b', status, body)] })).toEqual([
      'attempt_lost',
    ]),
  );

  test('has a loss for an error file alone', async () => {
    expect(await resultOf({ 'a.jsonl': [line('b', 400)] })).toEqual(['related_file_missing']);
  });

  test('counts two requests that got the same response id', async () => {
    expect(await resultOf({ 'a.jsonl': [served, line('b', 200, chat())] })).toBe(2400);
  });
});

test('a call has null for a price signal that is no count', async () => {
  const usage = {
    input_tokens: 10,
    cache_creation_input_tokens: 5,
    output_tokens: 1,
    cache_creation: { ephemeral_1h_input_tokens: -1 },
    server_tool_use: { web_search_requests: 'two' },
  };
  const reply = { type: 'message', role: 'assistant', id: 'msg_1', stop_reason: 'end_turn', usage };
  const { calls } = await listCalls({ paths: [scratch({ 'reply.json': JSON.stringify(reply) })] });
  expect([...calls]).toMatchObject([{ cache_write_1h_input_tokens: null, web_searches: null }]);
});
