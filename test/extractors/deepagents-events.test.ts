import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fixture } from '../support/fixtures.js';
import {
  around,
  call,
  entriesIn,
  entriesOf,
  event,
  inJavaScript,
  modelRun,
  reply,
  reportOf,
  root,
  step,
  usage,
  verdict,
} from './deepagents-records.js';

const only = (...run: Parameters<typeof modelRun>) => root('r', modelRun(...run));
const totalsOfRuns = async (...files: unknown[][]) =>
  (await reportOf(...files)).runs.map((run) => [run.id, run.model_usage.total_tokens]).sort();

describe('a call', () => {
  test('keeps what the ledger says of it', async () => {
    expect(await entriesIn(fixture('deepagents/py-responses-events'))).toMatchObject([
      { responseId: 'resp_95e693bd04cf', model: 'gpt-5-mini-2025-08-07', provider: 'openai' },
      { responseId: 'resp_6b4c4a23d596', model: 'gpt-4.1-2025-04-14' },
      { responseId: 'resp_94e31a61dbe2', counts: { reasoning_tokens: 56 } },
    ]);
    expect(await entriesIn(fixture('deepagents/py-anthropic-uploads'))).toMatchObject([
      { responseId: 'msg_e8c17abec539', cacheWrite1hTokens: 724, provider: 'anthropic' },
      { responseId: 'msg_6377e8e72789', cacheWrite1hTokens: 758 },
      { responseId: 'msg_ca046f15b6ad', cacheWrite1hTokens: 304 },
    ]);
  });

  test("takes its time from its run id, and never LangChain's id for the provider's", async () => {
    const [entry] = await entriesOf(root('r', call('0195a000-0000-7000-8000-000000000000', 9, 1)));
    expect(entry).toMatchObject({ time: 0x0195a0000000, responseId: undefined });
  });

  test.each(['priority', 'flex'])('has renamed details on the %s tier', async (tier) => {
    const counts = usage(100, 20, {
      input_token_details: {
        [`${tier}_cache_read`]: 30,
        [`${tier}_cache_creation`]: 5,
        [tier]: 70,
      },
      output_token_details: { [`${tier}_reasoning`]: 8, [tier]: 12 },
    });
    expect(await entriesOf(only('a', reply('a', counts)))).toMatchObject([
      {
        tier,
        counts: { cached_input_tokens: 30, cache_write_input_tokens: 5, reasoning_tokens: 8 },
      },
    ]);
  });

  test('counts cache writes once when they stand under two keys', async () => {
    const details = {
      cache_creation: 9,
      ephemeral_5m_input_tokens: 7,
      ephemeral_1h_input_tokens: 2,
    };
    const output = reply('a', usage(100, 1, { input_token_details: details }));
    expect(await entriesOf(only('a', output))).toMatchObject([
      { cacheWrite1hTokens: 2, counts: { cache_write_input_tokens: 9 } },
    ]);
  });

  test("has the gateway's cost, and the requested model if no other is named", async () => {
    const output = reply('gen-1', usage(9, 1), { response_metadata: { usage: { cost: 0.25 } } });
    expect(await entriesOf(only('a', inJavaScript(output)))).toMatchObject([
      { model: 'gpt-4.1', responseId: 'gen-1', reportedCost: { amount: 0.25, currency: 'USD' } },
    ]);
  });

  test('has a zero only if the provider said so', async () => {
    const response_metadata = { token_usage: { prompt_tokens: 9, completion_tokens: 0 } };
    expect(await verdict(only('a', reply('a', usage(9, 0), { response_metadata })))).toBe(9);
    expect(await verdict(only('a', reply('a', usage(9, 0))))).toEqual([null, 'usage_absent']);
  });

  test.each([null, 'many', { tokens: 5 }])('with the usage %j is no zero', async (stated) => {
    expect(await verdict(only('a', reply('a', stated)))).toEqual([null, 'usage_absent']);
  });

  test.each([
    ['Chat', { prompt_tokens: 9, completion_tokens: 1 }],
    ['Responses', { input_tokens: 9, output_tokens: 1, total_tokens: 10 }],
    [
      'Anthropic',
      {
        input_tokens: 9,
        output_tokens: 1,
        cache_read_input_tokens: 0,
        cache_creation_input_tokens: 0,
      },
    ],
  ])('from the JavaScript cache counts for nothing, with the usage of %s', async (_, kept) => {
    const response_metadata = { usage: kept };
    const replay = inJavaScript(reply('a', usage(0, 0), { response_metadata }), 'AIMessage');
    expect(await verdict(root('r', [...call('a', 9, 1), ...modelRun('b', replay)]))).toBe(10);
  });

  test('that streamed is no replay, even at no cost', async () => {
    expect(await verdict(only('a', reply('a', usage(9, 1, { total_cost: 0 }))))).toBe(10);
  });

  test('that came whole may have been retried', async () => {
    const whole = only('a', reply('lc_run--a-0', usage(9, 1)), []);
    expect(await verdict(whole)).toEqual([10, 'not_streamed']);
  });

  test('that differs from its one chunk has lost another', async () => {
    const summed = only('a', reply('a', usage(18, 3)), [usage(9, 2)]);
    expect(await verdict(summed)).toEqual([11, 'chunks_summed']);
  });
});

describe('@langchain/anthropic', () => {
  const frames = [usage(100, 3), usage(0, 51)];
  const run = (version?: string, chunks = frames, content: unknown[] = []) =>
    only('a', inJavaScript(reply('msg_1', usage(100, 54), { content })), chunks, {
      ls_provider: 'anthropic',
      versions: version && { '@langchain/anthropic': version },
    });

  test.each(['0.3.9', '1.3.22', '1.6.1'])('%s is corrected from its chunks', async (version) => {
    expect(await verdict(run(version))).toBe(151);
  });

  test.each(['1.6.2', '1.6.10', '1.10.0', '2.0.0'])('%s is trusted', async (version) => {
    expect(await verdict(run(version, [usage(100, 54)]))).toBe(154);
  });

  test.each([
    ['no version', run()],
    ['no chunks', run('1.3.22', [])],
    ['a server tool', run('1.3.22', frames, [{ type: 'server_tool_use' }])],
  ])('cannot be corrected with %s', async (_, events) => {
    expect(await verdict(events)).toEqual([154, 'anthropic_overcount']);
  });
});

describe('delegation', () => {
  const tool = (name: string, inner: any[] = [], id = 'x') =>
    around('tool', id, name, step(`tools:${id}`), inner);
  const beneath = call('b', 20, 2, step('tools:x|model:b'));

  test('to a local subagent counts', async () => {
    expect(await verdict(root('r', [...call('a', 9, 1), ...tool('task', beneath)]))).toBe(32);
  });

  test('needs a model run beneath each task', async () => {
    const events = root('r', [...tool('task', beneath), ...tool('task', [], 'y')]);
    expect(await verdict(events)).toEqual([22, 'subagent_missing']);
  });

  test.each([
    ['start_async_task', [10, 'remote_subagent']],
    ['update_async_task', [10, 'remote_subagent']],
    ['check_async_task', 10],
  ])('through %s gives %j', async (name, expected) => {
    expect(await verdict(root('r', [...call('a', 9, 1), ...tool(name)]))).toEqual(expected);
  });
});

describe('roots', () => {
  const first = root('r1', call('a', 9, 1));
  const second = root('r2', call('b', 20, 2));
  const interleave = (a: any[], b: any[]) => a.flatMap((it, index) => [it, b[index]]);

  test('at once are told apart by thread, which labels them', async () => {
    const other = root('r2', call('b', 20, 2, { thread_id: 7 }), { thread_id: 7 });
    const { runs } = await reportOf(interleave(first, other));
    expect(runs.map((run) => [run.labels.thread, run.model_usage.total_tokens]).sort()).toEqual([
      ['7', 22],
      ['t1', 10],
    ]);
  });

  test('at once on one thread are told apart by parent ids, or else are one run', async () => {
    const withParents = (events: any[]) =>
      events.map((it) => ({ ...it, parent_ids: it.name === 'Chat' ? [events[0].run_id] : [] }));
    expect(await totalsOfRuns(interleave(withParents(first), withParents(second)))).toEqual([
      ['r1', 10],
      ['r2', 22],
    ]);
    expect(await totalsOfRuns(interleave(first, second))).toEqual([['r1', 32]]);
  });

  test('are judged alone when one follows a killed one', async () => {
    expect(await totalsOfRuns([...first.slice(0, 2), ...second])).toEqual([
      ['r1', null],
      ['r2', 22],
    ]);
    expect(await verdict(first.slice(0, 2))).toEqual([null, 'call_open', 'run_open']);
  });

  test('elsewhere prove nothing for a call outside them', async () => {
    expect(await verdict([...first, ...call('b', 20, 2)])).toEqual([32, 'root_missing']);
    expect(await verdict(first, call('b', 20, 2))).toEqual([32, 'root_missing']);
  });

  test('that start in one file and end in another may have lost their middle', async () => {
    expect(await verdict(first.slice(0, -1), first.slice(-1))).toEqual([10, 'start_missing']);
  });

  test('give zero only when their steps show that no model was called', async () => {
    const node = (name: string) => around('chain', 'n', name, step(`${name}:n`), []);
    expect(await verdict(root('r', node('Guard.before_agent')))).toBe(0);
    expect(await verdict(root('r', node('model')))).toEqual([null, 'model_run_missing']);
    expect(await verdict(root('r', []))).toEqual([null, 'no_calls']);
  });

  test('are absent from trimmed events, whose counts are only observed', async () => {
    const output = inJavaScript(reply('a', usage(9, 1)));
    const trimmed = { ...event('chat_model_end', '', '', {}, { output }), run_id: undefined };
    expect(await verdict([trimmed])).toEqual([10, 'root_missing', 'start_missing']);
  });

  test('give the true total or none when cut, and gain nothing from a cut copy', async () => {
    const events = root('r', [
      ...around('chain', 'm', 'model', step('model:a'), call('a', 9, 1)),
      ...around('chain', 't', 'tools', step('tools:t'), call('b', 20, 2)),
    ]);
    const cut = fc.nat(events.length - 1);
    const property = fc.asyncProperty(cut, cut, async (from, length) => {
      const slice = events.slice(from, from + length + 1);
      const alone = (await reportOf(slice)).totals.total_tokens;
      expect(alone).toBe(slice.length === events.length ? 32 : null);
      expect(await totalsOfRuns(slice, events)).toEqual([['r', 32]]);
      expect(await verdict([...events.slice(0, from), ...events])).toBe(32);
    });
    await fc.assert(property, { seed: 3, numRuns: 30 });
  });
});
