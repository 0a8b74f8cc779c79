import { readFileSync } from 'node:fs';
import { tool } from '@langchain/core/tools';
import { RemoteGraph } from '@langchain/langgraph/remote';
import { createDeepAgent, createSummarizationMiddleware, StateBackend } from 'deepagents';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { attemptLogSchema } from '../../src/extractors/attempt-log/schema.js';
import { CLIENTS, collect, input, KEY, modelAt, PROMPT } from './agents.js';
import { billed, gate, provider, serve, type Step } from './provider.js';

const LIST: Step = { tools: [['ls', { path: '/' }]] };
const task = (subagent_type: string): [string, object] => [
  'task',
  { description: 'Count the jars.', subagent_type },
];
const toolThat = (act: () => unknown) =>
  tool(async () => (await act(), 'Done.'), { name: 'act', schema: z.object({}) });
const ACT: Step = { tools: [['act', {}]] };

describe.each(CLIENTS)('Deep Agents on $wire, streaming: $streaming', (client) => {
  const run = (params: any, config = {}) =>
    collect((callbacks) => createDeepAgent(params).invoke(input(), { callbacks, ...config }));

  test('a tool loop is exact, and its log holds no text', async () => {
    const { url, ledger } = await provider([LIST, LIST, { text: 'A private answer.' }]);
    const { model_usage, log, outcome } = await run({ model: modelAt(url, client) });
    expect(outcome).toBe('succeeded');
    expect(model_usage).toMatchObject({ ...billed(ledger), requests: 3 });
    const text = readFileSync(log, 'utf8');
    for (const secret of [PROMPT, KEY, 'private answer', url]) expect(text).not.toContain(secret);
    const records = text
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(records.map((record) => attemptLogSchema.parse(record))).toEqual(records);
  });

  test('summarization counts', async () => {
    const steps = [LIST, LIST, LIST];
    const { url, ledger } = await provider(({ tools }) => (tools && steps.shift()) || {});
    const summarizer = createSummarizationMiddleware({
      model: modelAt(url, client),
      backend: new StateBackend(),
      trigger: { type: 'messages', value: 5 },
      keep: { type: 'messages', value: 2 },
    });
    const { model_usage } = await run({ model: modelAt(url, client), middleware: [summarizer] });
    expect(ledger.length).toBeGreaterThan(4);
    expect(model_usage).toMatchObject(billed(ledger));
  });

  test('parallel subagents count under their own model', async () => {
    const main: Step[] = [{ tools: [task('counter'), task('counter')] }];
    const both = gate();
    let waiting = 0;
    const hold = () => (++waiting === 2 && both.open(), both.hold());
    const { url, ledger } = await provider(({ model }) =>
      model === 'small' ? { hold } : (main.shift() ?? {}),
    );
    const model = modelAt(url, client, { model: 'small' });
    const subagents = [{ name: 'counter', description: 'Counts.', systemPrompt: 'Count.', model }];
    const { model_usage } = await run({ model: modelAt(url, client), subagents });
    expect(model_usage).toMatchObject(billed(ledger));
    expect(model_usage.models).toMatchObject(
      ['large-served', 'small-served'].map((name) => ({
        ...billed(ledger.filter((bill) => bill.model === name)),
        model: name,
        requests: 2,
      })),
    );
  });

  test('two concurrent invocations of one agent stay apart', async () => {
    const slow = gate();
    const { url, ledger } = await provider([{ hold: slow.hold }, LIST, {}]);
    const agent = createDeepAgent({ model: modelAt(url, client) });
    const invoke = () => collect((callbacks) => agent.invoke(input(), { callbacks }));
    const first = invoke();
    await slow.reached;
    const second = await invoke();
    slow.open();
    expect((await first).model_usage).toMatchObject(billed(ledger.slice(0, 1)));
    expect(second.model_usage).toMatchObject({ ...billed(ledger.slice(1)), requests: 2 });
  });

  test('late usage reaches neither this result nor the next', async () => {
    const late = gate();
    const { url, ledger } = await provider([ACT, { hold: late.hold }]);
    const model = modelAt(url, client);
    let forgotten: Promise<unknown> | undefined;
    const leaveRunning = toolThat(() => ((forgotten = model.invoke('Later.')), late.reached));
    const agent = createDeepAgent({ model, tools: [leaveRunning] });

    const first = await collect((callbacks) => agent.invoke(input(), { callbacks }));
    const frozen = readFileSync(first.log, 'utf8');
    const next = await collect(async (callbacks) => {
      late.open();
      await forgotten;
      return agent.invoke(input(), { callbacks });
    });
    expect(first.codes).toEqual(['call_unfinished']);
    expect(first.model_usage.observed).toMatchObject(billed([ledger[0], ledger[2]]));
    expect(readFileSync(first.log, 'utf8')).toBe(frozen);
    expect(next.model_usage).toMatchObject({ ...billed(ledger.slice(3)), requests: 1 });
  });

  test('an abort in the middle of a reply is unfinished work', async () => {
    const abort = new AbortController();
    const { url } = await provider([LIST, { hold: () => (abort.abort(), gate().hold()) }]);
    const { model_usage, outcome } = await run(
      { model: modelAt(url, client) },
      { signal: abort.signal },
    );
    expect(outcome).toBe('cancelled');
    expect(model_usage.total_tokens).toBeNull();
    expect(model_usage.gaps.map((gap) => gap.reason)).toContain('unfinished_work');
  });

  test('a run that fails on a refusal has known usage', async () => {
    const { url, ledger } = await provider([LIST, { status: 400 }]);
    const result = await run({ model: modelAt(url, client) });
    expect(result).toMatchObject({ outcome: 'failed', error: expect.any(Error) });
    expect(result.model_usage).toMatchObject({ ...billed(ledger), requests: 1 });
  });

  test('an unwatched client is a gap, and its usage is observed', async () => {
    const { url, ledger } = await provider([{ tools: [task('counter')] }]);
    const model = modelAt(url, client, { watched: false });
    const subagents = [{ name: 'counter', description: 'Counts.', systemPrompt: 'Count.', model }];
    const { model_usage, codes } = await run({ model: modelAt(url, client), subagents });
    expect(codes).toEqual(['calls_unrecorded']);
    expect(model_usage.observed).toMatchObject({ ...billed(ledger), requests: 3 });
  });

  test.each(['start_async_task', 'task'])('a remote subagent behind %s is a gap', async (name) => {
    const requests: string[] = [];
    const remote = await serve((request, response) => {
      requests.push(request.url!);
      const values = { messages: [{ type: 'ai', content: 'Nine jars.' }] };
      if (request.url!.endsWith('/stream')) {
        response.setHeader('content-type', 'text/event-stream');
        response.end(`event: values\ndata: ${JSON.stringify(values)}\n\n`);
      } else response.end(JSON.stringify({ thread_id: 'thread', run_id: 'run' }));
    });
    const address = { graphId: 'counter', url: remote.url };
    const subagent = name === 'task' ? { runnable: new RemoteGraph(address) } : address;
    const args = { description: 'Count.', subagent_type: 'far', agentName: 'far' };
    const { url, ledger } = await provider([{ tools: [[name, args]] }]);
    const subagents = [{ name: 'far', description: 'Counts elsewhere.', ...subagent }];
    const { model_usage, codes } = await run({ model: modelAt(url, client), subagents });
    expect(requests.join()).toContain('/runs');
    expect(codes).toEqual(['calls_unrecorded']);
    expect(model_usage.observed).toMatchObject(billed(ledger));
  });
});

// LangChain waits a second or two before a retry, so all of these run at once.
test('a 429 and its retry leave no gap, and a lost reply and its retry leave one', async () => {
  const retrying = async (client: (typeof CLIENTS)[number], first: Step) => {
    const { url, ledger } = await provider([first]);
    const model = modelAt(url, client, { maxRetries: 1, onFailedAttempt: () => {} });
    const agent = createDeepAgent({ model });
    return { ledger, ...(await collect((callbacks) => agent.invoke(input(), { callbacks }))) };
  };
  await Promise.all(
    CLIENTS.map(async (client) => {
      const [refused, lost] = await Promise.all([
        retrying(client, { status: 429 }),
        retrying(client, { cut: client.streaming ? 'before' : 'midway' }),
      ]);
      expect(readFileSync(refused.log, 'utf8')).toContain('"status":429');
      expect(refused.model_usage).toMatchObject({ ...billed(refused.ledger), requests: 1 });
      expect(lost).toMatchObject({ outcome: 'succeeded', codes: ['attempt_lost'] });
      expect(lost.model_usage.total_tokens).toBeNull();
      expect(lost.model_usage.observed.total_tokens).toBe(billed([lost.ledger[1]]).total_tokens);
    }),
  );
});
