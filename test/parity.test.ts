import { describe, expect, test } from 'vitest';
import { auditRecords, llm, relayRun, span, spans, step, trajectory } from './support/exports.js';
import { auditFiles, auditFixture, filesOf } from './support/fixtures.js';
import {
  anthropic,
  anthropicEvents,
  bedrock,
  chat,
  chatChunks,
  gemini,
  oci,
  ONE_CALL,
  responses,
} from './support/responses.js';

const xai = chat({ completion_tokens: 150 }, { model: 'grok-4' });

describe.each([
  ['OpenAI Chat', chat(), null, 50],
  ['xAI', xai, null, 50],
  ['OpenAI Responses', responses(), 100, 50],
  ['Anthropic', anthropic(), 100, 50],
  ['Gemini', gemini(), null, 50],
  ['Bedrock', bedrock(), 100, null],
  ['OCI', oci(), null, null],
])('one call to %s', (_, body, cache_write_input_tokens, reasoning_tokens) => {
  const raw = {
    'nemo_relay.scope_type': 'llm',
    'nemo_relay.end.output_json': JSON.stringify(body),
  };

  test.each([
    ['a log', [body]],
    ['a batch', [{ custom_id: 'a', response: { status_code: 200, body } }]],
    ['ATOF', relayRun(llm('a', body))],
    ['ATIF', [trajectory('s', [step(1, 1, { extra: { llm_response: body } })])]],
    ['OTLP', spans(span('a', raw))],
  ])('has the same figures in %s', async (_form, records) => {
    const { totals } = await auditRecords({ 'a.jsonl': records });
    expect(totals).toMatchObject({
      ...ONE_CALL,
      cache_write_input_tokens,
      reasoning_tokens,
      requests: 1,
    });
  });
});

test.each([
  ['OpenAI Chat', chatChunks()],
  [
    'OpenAI Responses',
    [
      { type: 'response.created', response: responses({ usage: null }) },
      { type: 'response.completed', response: responses() },
    ],
  ],
  ['Anthropic', anthropicEvents()],
  [
    'Gemini',
    [gemini({ candidatesTokenCount: 1, totalTokenCount: 1051 }, { candidates: [{}] }), gemini()],
  ],
])('a stream from %s has the figures of the whole response', async (_, events) => {
  const { totals } = await auditRecords({ 'a.jsonl': events });
  expect(totals).toMatchObject({ ...ONE_CALL, requests: 1 });
});

const assumed = async (name: string) => (await auditFixture(name, { assume: ['all'] })).totals;

describe('one recorded run', () => {
  test.each([
    ['atof/five-codecs', 'exact'],
    ['atif/relay-five-codecs', 'exact'],
    ['otlp/five-codecs-openinference', 'unverified'],
    ['otlp/five-codecs-genai', 'unverified'],
  ])('has the billed figures for each model in %s, which is %s', async (name, state) => {
    expect((await auditFixture(name)).runs.map((run) => run.state)).toEqual([state]);
    const { models } = await assumed(name);
    expect(
      models?.map((it) => [it.model, it.input_tokens, it.cached_input_tokens, it.output_tokens]),
    ).toEqual([
      ['claude-sonnet-4-5-20250929', 11271, 9377, 389],
      ['gemini-2.5-pro', 5692, 4073, 954],
      ['gpt-5-2025-08-07', 5853, 5120, 1487],
      ['gpt-5-mini-2025-08-07', 3491, 2304, 591],
      ['meta.llama-3.3-70b-instruct', 1167, 256, 67],
    ]);
  });
});

describe('where the exporters differ', () => {
  test("ATIF's own metrics add cache reads and writes together, and lack Gemini's thinking", async () => {
    const [bytes] = Object.values(filesOf('atif/relay-five-codecs'));
    const document = JSON.parse(String(bytes), (key, value) =>
      key === 'observed_events' || key === 'llm_response' ? undefined : value,
    );
    expect(document.final_metrics.total_cached_tokens).toBe(21130 + 1853);
    const { totals } = await auditFiles({ 'a.json': JSON.stringify(document) });
    expect(totals.observed).toMatchObject({
      input_tokens: 27474,
      cached_input_tokens: null,
      output_tokens: 3488 - 857,
    });
  });

  test("Relay's own spans state only cost, and give tokens through the raw response", async () => {
    expect(String(filesOf('otlp/costs-full')['traces.jsonl'])).not.toMatch(
      /token_count|gen_ai\.usage/,
    );
    const [spanned, logged] = [await assumed('otlp/costs-full'), await assumed('atof/costs')];
    expect(spanned.total_tokens).toBe(17790);
    expect(spanned.cost).toEqual(logged.cost);
  });

  test('GenAI spans state only tokens', async () => {
    const { total_tokens, cost } = await assumed('otlp/five-codecs-genai');
    expect([total_tokens, cost.reported.observed_nano_usd, cost.harness_estimates]).toEqual([
      30962,
      null,
      undefined,
    ]);
  });

  test("GenAI spans lose a Chat reply's reasoning count", async () => {
    const reasoning = async (name: string) =>
      (await assumed(name)).models?.find((it) => it.model.startsWith('gpt-5-mini'))
        ?.reasoning_tokens;
    expect(await reasoning('atof/five-codecs')).toBe(448);
    expect(await reasoning('otlp/five-codecs-genai')).toBeNull();
  });

  test('a call left in flight shows in the events, and not in the spans', async () => {
    expect((await assumed('atif/relay-abandoned')).total_tokens).toBeNull();
    expect((await assumed('otlp/abandoned-openinference')).total_tokens).toBe(4134 + 662);
  });
});
