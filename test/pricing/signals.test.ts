/** Each price signal must get from a trace to the estimate, whichever format holds the response. */
import { describe, expect, test } from 'vitest';
import { toLoggedReply } from '../../src/collect/attempt-log.js';
import { readResponse } from '../../src/providers/response.js';
import { auditFiles, filesOf } from '../support/fixtures.js';
import {
  auditRecords,
  genAi,
  llm,
  relayRun,
  span,
  spans,
  step,
  trajectory,
} from '../support/exports.js';

const CREATED = Date.UTC(2026, 11, 1);
const OPUS = 'claude-opus-5-5';

/** 1000 fresh tokens at $8, 2000 written for an hour at $16, 100 out at $40, times 1.1; a search. */
const FAST_IN_US = 48_400_000 + 10_000_000;
const usage = {
  input_tokens: 1000,
  cache_read_input_tokens: 0,
  cache_creation_input_tokens: 2000,
  cache_creation: { ephemeral_5m_input_tokens: 0, ephemeral_1h_input_tokens: 2000 },
  output_tokens: 100,
  speed: 'fast',
  inference_geo: 'us',
  server_tool_use: { web_search_requests: 1 },
};
const message = { type: 'message', id: 'msg_1', model: OPUS, stop_reason: 'end_turn', usage };
const streamOf = (start: object, delta: object, last: object) => [
  { type: 'message_start', message: { ...message, stop_reason: null, usage: start } },
  { type: 'message_delta', delta, usage: last },
  { type: 'message_stop' },
];
const langChain = (response_metadata: object, usage_metadata: object) => ({
  messages: [{ type: 'ai', id: 'm', content: '', response_metadata, usage_metadata }],
});
const inSpan = (more: object) =>
  spans(
    span(
      'a',
      genAi(3000, 100, {
        'gen_ai.response.model': OPUS,
        'gen_ai.usage.cache_read.input_tokens': 0,
        'gen_ai.usage.cache_creation.input_tokens': 2000,
        ...more,
      }),
    ),
  );

async function estimate(trace: object) {
  const { totals } = await auditRecords({ [Array.isArray(trace) ? 'a.jsonl' : 'a.json']: trace });
  return totals.cost.estimated.amount_nano_usd;
}

test.each<[string, object]>([
  ['a response', [message]],
  ['a stream', streamOf(usage, { stop_reason: 'end_turn' }, { output_tokens: 100 })],
  [
    "LiteLLM's chat response",
    [
      {
        object: 'chat.completion',
        model: OPUS,
        usage: {
          prompt_tokens: 3000,
          completion_tokens: 100,
          prompt_tokens_details: {
            cached_tokens: 0,
            cache_creation_token_details: usage.cache_creation,
          },
          cache_creation_input_tokens: 2000,
          speed: 'fast',
          inference_geo: 'us',
          server_tool_use: usage.server_tool_use,
        },
      },
    ],
  ],
  ["Relay's events", relayRun(llm('call', message))],
  [
    'a trajectory',
    trajectory('s', [
      step(3000, 100, {
        model_name: OPUS,
        metrics: { prompt_tokens: 3000, completion_tokens: 100, cached_tokens: 0, extra: usage },
      }),
    ]),
  ],
  [
    'a LangChain message',
    langChain({ model: OPUS, usage }, { input_tokens: 1000, output_tokens: 100 }),
  ],
  ["an OpenInference span's output", inSpan({ 'output.value': JSON.stringify(message) })],
  [
    "a span's attributes",
    inSpan({
      'gen_ai.usage.cache_creation.ephemeral_1h_input_tokens': 2000,
      'anthropic.usage.speed': 'fast',
      'anthropic.usage.inference_geo': 'us',
      'gen_ai.usage.server_tool_use.web_search_requests': 1,
    }),
  ],
])('speed, region, lifetime and searches are read from %s', async (_, trace) =>
  expect(await estimate(trace)).toBe(FAST_IN_US),
);

test('writes with no lifetime, or with one for only some of them, have no price', async () => {
  const split = { ephemeral_5m_input_tokens: 1999, ephemeral_1h_input_tokens: 0 };
  for (const cache_creation of [undefined, split]) {
    expect(await estimate([{ ...message, usage: { ...usage, cache_creation } }])).toBeNull();
  }
  expect(await estimate(inSpan({}))).toBeNull();
});

test("Bedrock's lifetimes and tier", async () => {
  const converse = {
    modelId: 'global.anthropic.claude-opus-5-5',
    stopReason: 'end_turn',
    usage: {
      inputTokens: 0,
      cacheReadInputTokens: 0,
      cacheWriteInputTokens: 300,
      outputTokens: 0,
      cacheDetails: [
        { ttl: '1h', inputTokens: 100 },
        { ttl: '5m', inputTokens: 200 },
      ],
    },
  };
  expect(await estimate([converse])).toBe(100 * 8000 + 200 * 5000);
  expect(await estimate([{ ...converse, serviceTier: { type: 'flex' } }])).toBeNull();
});

test("OpenRouter's searches", async () => {
  const counts = { prompt_tokens: 0, completion_tokens: 100 };
  const searched = { ...counts, server_tool_use_details: { web_search_requests: 2 } };
  const body = { object: 'chat.completion', model: 'openai/gpt-5', usage: searched };
  expect(await estimate([body])).toBe(1_000_000 + 20_000_000);
});

describe('Gemini', () => {
  const chunk = (candidate: object, more = {}) => ({
    responseId: 'g',
    modelVersion: 'gemini-3.5-flash',
    createTime: new Date(CREATED).toISOString(),
    candidates: [candidate],
    usageMetadata: { promptTokenCount: 1000, ...more },
  });
  const stop = { finishReason: 'STOP' };

  test('queries count from whichever chunk has them, unless they are empty', async () => {
    const grounded = chunk({ groundingMetadata: { webSearchQueries: ['a', '', 'b'] } });
    expect(await estimate([grounded, chunk(stop)])).toBe(1_500_000 + 28_000_000);
  });

  test.each([
    ['ON_DEMAND', 1_500_000],
    ['ON_DEMAND_PRIORITY', null],
    ['PROVISIONED_THROUGHPUT', null],
  ])('traffic of type %s', async (trafficType, expected) =>
    expect(await estimate([chunk(stop, { trafficType })])).toBe(expected),
  );

  test("LangChain's message has the queries too", async () => {
    const metadata = {
      model_name: 'gemini-3.5-flash',
      grounding_metadata: { web_search_queries: ['a'] },
    };
    const counts = { input_tokens: 1000, output_tokens: 0, total_tokens: 1000 };
    const stated = { ...counts, input_token_details: { cache_read: 0 } };
    expect(await estimate(langChain(metadata, stated))).toBe(1_500_000 + 14_000_000);
  });
});

describe('a refusal', () => {
  const counts = { input_tokens: 1000, cache_read_input_tokens: 0, cache_creation_input_tokens: 0 };
  const ending = (category: string | null) => ({
    stop_reason: 'refusal',
    stop_details: { category },
  });

  test.each([
    ['cyber', 0, 0],
    [null, 0, 0],
    ['bio', 0, 4_000_000],
    ['cyber', 10, 4_200_000],
  ])('of category %s after %i tokens', async (category, output_tokens, expected) => {
    const refused = { ...message, ...ending(category), created: CREATED / 1000 };
    expect(await estimate([{ ...refused, usage: { ...counts, output_tokens } }])).toBe(expected);
  });

  test('is known in a stream', async () =>
    expect(await estimate(streamOf(counts, ending('cyber'), { output_tokens: 0 }))).toBe(0));
});

describe("a harness's own trace", () => {
  async function estimateWith(name: string, from = '', to = '') {
    const files = Object.entries(filesOf(name)).map(([path, bytes]) => [
      path,
      // Only Claude 4.6 and later cost more in a region.
      String(bytes)
        .replace(/claude-sonnet-4-5(?:-20250929)?/g, 'claude-sonnet-4-6')
        .replaceAll(from, to),
    ]);
    const { totals } = await auditFiles(Object.fromEntries(files), { assume: ['all'] });
    return totals.cost.estimated.amount_nano_usd;
  }

  test.each(['plain-log', 'compact-auto-log', 'turns-stream'])(
    'Claude Code: the region in %s',
    async (name) => {
      const plain = await estimateWith(`claude-code/${name}`);
      const inUs = await estimateWith(
        `claude-code/${name}`,
        '"inference_geo":""',
        '"inference_geo":"us"',
      );
      expect(plain).toBeGreaterThan(0);
      expect(inUs).toBeCloseTo(plain * 1.1, -1);
    },
  );

  test('Claude Code: a speed that has no listed price', async () => {
    const fast = await estimateWith(
      'claude-code/plain-log',
      '"speed":"standard"',
      '"speed":"fast"',
    );
    expect(fast).toBeNull();
  });

  test("Claude Code: a lone result's speed and region", async () => {
    const sums = {
      inputTokens: 1000,
      cacheReadInputTokens: 0,
      cacheCreationInputTokens: 2000,
      cacheCreationEphemeral1hInputTokens: 2000,
      outputTokens: 100,
      webSearchRequests: 1,
    };
    const result = { type: 'result', subtype: 'success', session_id: 's', num_turns: 1, usage };
    expect(await estimate({ ...result, modelUsage: { [OPUS]: sums } })).toBe(FAST_IN_US);
  });

  test('Codex: the tier', async () => {
    const name = 'codex/service-tiers-log';
    const asPriority = await estimateWith(name, '"flex"', '"priority"');
    const asDefault = await estimateWith(name, '"flex"', '"default"');
    expect(asDefault).toBeGreaterThan(0);
    expect(asPriority).toBeGreaterThan(asDefault);
  });

  test("the meter's log", async () => {
    const reply = toLoggedReply(readResponse(message));
    const events = [
      { record: 'start', recorder: 'meter' },
      { record: 'attempt_start', attempt: 1, model_api: true },
      { record: 'attempt_end', attempt: 1, status: 200, ending: 'complete', reply },
      { record: 'end', outcome: 'succeeded' },
    ];
    const head = { schema: 'fabric-usage.attempts', version: 2, run: 'r', time: new Date(CREATED) };
    expect(await estimate(events.map((event, seq) => ({ ...head, seq, ...event })))).toBe(
      FAST_IN_US,
    );
  });
});
