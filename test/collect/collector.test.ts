import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InMemoryCache } from '@langchain/core/caches';
import { createDeepAgent } from 'deepagents';
import { expect, test } from 'vitest';
import { collectUsage, watchFetch } from '../../src/collect/deepagents/index.js';
import { scratch } from '../support/scratch.js';
import { CLIENTS, collect, input, modelAt } from './agents.js';
import { billed, gate, provider } from './provider.js';

const [OPENAI, , , ANTHROPIC] = CLIENTS;

test.each([false, true])('the Responses API is exact, streaming: %s', async (streaming) => {
  const { url, ledger } = await provider();
  const model = modelAt(url, OPENAI, { useResponsesApi: true, streaming });
  const { model_usage } = await collect((callbacks) => model.invoke('Hello.', { callbacks }));
  expect(model_usage).toMatchObject({ ...billed(ledger), requests: 1 });
});

test.each([OPENAI, ANTHROPIC])('a streamed graph on $wire is exact', async (client) => {
  const { url, ledger } = await provider([{ tools: [['ls', { path: '/' }]] }]);
  const agent = createDeepAgent({ model: modelAt(url, client) });
  const { model_usage } = await collect(async (callbacks) => {
    for await (const _ of await agent.stream(input(), { callbacks, streamMode: 'messages' }));
  });
  expect(model_usage).toMatchObject({ ...billed(ledger), requests: 2 });
});

test('a replay from the local cache is an exact zero', async () => {
  const { url } = await provider();
  const model = modelAt(url, OPENAI, { cache: new InMemoryCache() });
  await model.invoke('Hello.');
  const { model_usage } = await collect((callbacks) => model.invoke('Hello.', { callbacks }));
  expect(model_usage).toMatchObject({ total_tokens: 0, requests: 0 });
});

test('an invocation that makes no call is not a zero', async () => {
  expect((await collect(() => {})).codes).toEqual(['run_without_usage']);
});

test('a request that no callback saw is observed, and a gap', async () => {
  const { url, ledger } = await provider();
  const { model_usage, codes } = await collect(() => modelAt(url, OPENAI).invoke('Hello.'));
  expect(codes).toEqual(['calls_may_overlap']);
  expect(model_usage.observed).toMatchObject(billed(ledger));
});

test('an inner invocation is exact, and leaves the outer one a gap', async () => {
  const { url, ledger } = await provider();
  const model = modelAt(url, OPENAI);
  const outer: any = await collect(() =>
    collectUsage((callbacks) => model.invoke('Hello.', { callbacks })),
  );
  expect(outer.value.model_usage).toMatchObject(billed(ledger));
  expect(outer.codes).toEqual(['calls_may_overlap']);
});

test("a client's queue never moves a call into another invocation's total", async () => {
  const slow = gate();
  const { url, ledger } = await provider([{ hold: slow.hold }]);
  const model = modelAt(url, OPENAI, { maxConcurrency: 1 });
  const invoke = () => collect((callbacks) => model.invoke('Hello.', { callbacks }));
  const first = invoke();
  await slow.reached;
  const second = invoke();
  setTimeout(slow.open, 20);
  for (const [index, { model_usage }] of (await Promise.all([first, second])).entries()) {
    expect([null, billed([ledger[index]]).total_tokens]).toContain(model_usage.total_tokens);
  }
});

test('a server error is a gap, and so is a refusal that only a callback saw', async () => {
  const { url } = await provider([{ status: 500 }, { status: 400 }]);
  const failing = (watched: boolean) =>
    collect((callbacks) => modelAt(url, OPENAI, { watched }).invoke('Hello.', { callbacks }));
  expect((await failing(true)).codes).toEqual(['attempt_lost']);
  expect((await failing(false)).codes).toEqual(['attempt_lost']);
});

test.each([OPENAI, ANTHROPIC])('a context overflow on $wire is a refusal', async (client) => {
  const text = 'prompt is too long: it exceeds the context window';
  const model = modelAt((await provider([{ status: 400, text }])).url, client);
  const result = await collect((callbacks) => model.invoke('Hello.', { callbacks }));
  expect(result).toMatchObject({ error: { name: 'ContextOverflowError' }, codes: [] });
});

test('repeated callbacks add nothing, and a finish needs its begin', async () => {
  const { url, ledger } = await provider();
  const call = (begins: number) =>
    collect(async ([handler]) => {
      for (let n = 0; n < begins; n++) handler.handleChatModelStart({}, [], 'call');
      const request = new Request(`${url}/chat/completions`, { method: 'POST', body: '{}' });
      const response = await watchFetch()(request);
      expect(response.url).toBe(request.url);
      const output = { generations: [[{ message: await response.json() }]] };
      handler.handleLLMEnd(output, 'call');
      handler.handleLLMEnd(output, 'call');
    });
  expect((await call(2)).model_usage).toMatchObject({ ...billed(ledger), requests: 1 });
  expect((await call(0)).codes).toEqual(['calls_unrecorded']);
});

test('a log is never overwritten, and the invocation does not begin', async () => {
  const log = join(scratch({ 'run.jsonl': 'earlier' }), 'run.jsonl');
  await expect(collectUsage(() => expect.unreachable(), { log })).rejects.toThrow(/exists/);
  expect(readFileSync(log, 'utf8')).toBe('earlier');
});
