import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { normalize } from '../../src/accounting/normalize.js';
import { fields } from '../../src/input/fields.js';
import {
  anthropicRequest,
  anthropicUsage,
  canRaiseInput,
  readAnthropicUsage,
} from '../../src/providers/anthropic.js';
import { readResponse } from '../../src/providers/response.js';
import { ResponseStream } from '../../src/providers/stream.js';
import {
  anthropic,
  anthropicEvents,
  bedrock,
  chat,
  chatChunks,
  gemini,
  oci,
  responses,
} from '../support/responses.js';

const partOf = (body: unknown) => readResponse(body).parts[0]!;
const countsOf = (body: unknown) => normalize(partOf(body).counts, partOf(body).convention).counts;

function streamed(events: unknown[]) {
  const stream = new ResponseStream();
  for (const event of events) stream.push(event);
  return stream.reply;
}

describe('a whole response', () => {
  test.each([
    ['Mistral', { prompt_tokens_details: undefined, num_cached_tokens: 7 }],
    ['DeepSeek', { prompt_tokens_details: undefined, prompt_cache_hit_tokens: 7 }],
  ])("has %s's cache reads inside its input", (_, usage) => {
    expect(countsOf(chat(usage))).toMatchObject({ input_tokens: 1000, cached_input_tokens: 7 });
  });

  test("gives a total's surplus to output only if it is reasoning", () => {
    expect(countsOf(chat({ total_tokens: 1250 })).output_tokens).toBe(250);
    expect(countsOf(chat({ total_tokens: 1262 }, { model: 'gemini-3-pro' })).output_tokens).toBe(
      262,
    );
    expect(readResponse(chat({ total_tokens: 1262 })).status).toBe('contradictory');
    expect(readResponse(chat({ total_tokens: 1150 })).status).toBe('contradictory');
    expect(readResponse(gemini({ totalTokenCount: 1201 })).status).toBe('contradictory');
  });

  test('has no output if it is an embedding', () => {
    expect(countsOf({ usage: { prompt_tokens: 8, total_tokens: 8 } }).output_tokens).toBe(0);
    expect(countsOf({ usage: { prompt_tokens: 8 } }).output_tokens).toBeNull();
  });

  test("knows Bedrock's input without cache counts only if the total confirms it", () => {
    const none = { cacheReadInputTokens: undefined, cacheWriteInputTokens: undefined };
    expect(countsOf(bedrock({ ...none, totalTokens: 500 })).input_tokens).toBe(300);
    expect(countsOf(bedrock(none)).input_tokens).toBeNull();
  });

  test("adds the model's price to OpenRouter's fee for a caller's own key", () => {
    const byok = { cost: 0.25, is_byok: true };
    const priced = chat({ ...byok, cost_details: { upstream_inference_cost: 2 } });
    expect(partOf(priced).reportedCost).toEqual({ amount: 2.25, currency: 'USD' });
    expect(partOf(chat(byok)).reportedCost).toBeUndefined();
  });

  test('keeps what its price depends on', () => {
    const usage = {
      speed: 'fast',
      cache_creation: { ephemeral_1h_input_tokens: 40 },
      server_tool_use: { web_search_requests: 2 },
    };
    expect(partOf(anthropic(usage))).toMatchObject({
      tier: 'fast',
      cacheWrite1hTokens: 40,
      webSearches: 2,
    });
    const output = ['search', 'open_page'].map((type) => ({
      type: 'web_search_call',
      action: { type },
    }));
    expect(partOf(responses({ service_tier: 'flex', output }))).toMatchObject({
      tier: 'flex',
      webSearches: 1,
    });
    expect(partOf(chat({}, { service_tier: 'default' })).tier).toBeUndefined();
  });

  test("names OCI's model, not its version", () => {
    expect(readResponse(oci()).model).toBe('meta.llama-3.3-70b-instruct');
  });
});

describe("Anthropic's iterations", () => {
  const pass = (type: string, input_tokens: number, model?: string) => ({
    type,
    input_tokens,
    model,
  });
  const inputs = (input_tokens: number, iterations: object[]) =>
    readAnthropicUsage(fields(anthropicUsage).from({ input_tokens, iterations }), 'main').map(
      (it) => [it.model, it.counts.input_tokens],
    );

  test('put compaction and an advisor on top of the answer', () => {
    const passes = [
      pass('compaction', 500),
      pass('message', 10),
      pass('advisor_message', 70, 'advisor'),
      pass('message', 20),
    ];
    expect(inputs(30, passes)).toEqual([
      ['main', 30],
      ['main', 500],
      ['advisor', 70],
    ]);
  });

  test('count the try before a fallback under its own model', () => {
    const passes = [pass('message', 10, 'first'), pass('fallback_message', 20, 'main')];
    expect(inputs(20, passes)).toEqual([
      ['main', 20],
      ['first', 10],
    ]);
  });
});

describe('a stream', () => {
  test('is final only once its last counts have come', () => {
    const statuses = (events: unknown[]) =>
      events.map((_, at) => streamed(events.slice(0, at + 1)).status);
    expect(statuses(anthropicEvents())).toEqual(['output_open', 'output_open', 'final', 'final']);
    expect(statuses(chatChunks())).toEqual(['absent', 'absent', 'final']);
    expect(statuses([gemini({}, { candidates: [{}] }), gemini()])).toEqual(['open', 'final']);
    expect(statuses([{ ...chatChunks()[0], usage: chat().usage }])).toEqual(['open']);
  });

  test('keeps its placeholder output open if a stop reason comes without counts', () => {
    const stop = { type: 'message_delta', delta: { stop_reason: 'end_turn' } };
    expect(streamed([anthropicEvents()[0], stop]).status).toBe('output_open');
  });

  test('may still gain input once a server tool has run', () => {
    const block = { type: 'content_block_start', content_block: { type: 'server_tool_use' } };
    expect(streamed([anthropicEvents()[0], block]).status).toBe('open');
    const canRaise = (tools: object[]) => canRaiseInput(fields(anthropicRequest).from({ tools }));
    expect(canRaise([{ type: 'web_search_20250305' }])).toBe(true);
    expect(canRaise([{ name: 'read' }, { type: 'bash_20250124' }])).toBe(false);
  });
});

test('no value in any member makes a reader throw or keep a false count', () => {
  const bodies = [chat(), responses(), anthropic(), bedrock()];
  const keys = [
    ...bodies.flatMap((body) => [...Object.keys(body), ...Object.keys(body.usage)]),
    'iterations',
  ];
  const noise = fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 2 }), {
    maxKeys: 3,
  });
  const property = fc.property(fc.constantFrom(...bodies), noise, noise, (body, outer, inner) => {
    const changed = { ...body, usage: { ...body.usage, ...inner }, ...outer };
    const { parts } = readResponse(changed);
    const counts = [...parts, ...streamed([changed]).parts].flatMap((part) =>
      Object.values(normalize(part.counts, part.convention).counts),
    );
    expect(
      counts.filter((count) => count !== null && !(Number.isInteger(count) && count >= 0)),
    ).toEqual([]);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
