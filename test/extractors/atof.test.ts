import { describe, expect, test } from 'vitest';
import { check, listCalls } from '../../src/index.js';
import { auditRecords, llm, relayRun, resultOf, scope } from '../support/exports.js';
import { auditFiles, auditFixture, codesOf, filesOf, totalsOf } from '../support/fixtures.js';
import { anthropic, chat } from '../support/responses.js';
import { jsonl, scratch } from '../support/scratch.js';

const result = (events: object[]) => resultOf({ 'events.jsonl': events });

test('a run says that it covers only the calls made through Relay', async () => {
  const report = await auditFixture('atof/two-roots');
  const { runs } = report;
  expect(check(report).covers).toEqual(['calls made through Relay']);
  expect(runs.map((run) => [run.model_usage.total_tokens, run.labels.scope])).toEqual([
    [4798, 'relay'],
    [3224, 'relay'],
  ]);
});

test("the provider's cost and Relay's estimates are kept apart, and so are currencies", async () => {
  const { cost } = (await auditFixture('atof/costs')).totals;
  expect(cost.reported).toEqual({ amount_nano_usd: null, observed_nano_usd: 11_618_750 });
  expect(cost.harness_estimates).toEqual({ USD: 0.01245255, EUR: 0.0071424 });
});

test('a cost that the provider stated in another currency is shown apart, also once saved', async () => {
  const paid = (id: string, total: number) => {
    const cost = { source: 'provider_reported', currency: 'EUR', total };
    return llm(id, chat({}, { id }), {
      end: { category_profile: { annotated_response: { usage: { cost } } } },
    });
  };
  const report = await auditRecords({ 'a.jsonl': relayRun(...paid('a', 0.1), ...paid('b', 0.2)) });
  const saved = await auditRecords({ 'report.json': [report] });
  for (const { cost } of [report.totals, saved.totals]) {
    expect(cost.reported_other_currencies).toEqual({ EUR: 0.3 });
    expect(cost.reported).toEqual({ amount_nano_usd: null, observed_nano_usd: null });
    expect(cost.harness_estimates).toBeUndefined();
  }
});

test('an estimate with no total is the sum of its parts', async () => {
  const cost = { source: 'model_pricing', currency: 'USD', input: 0.5, output: 0.25 };
  const end = { category_profile: { annotated_response: { usage: { cost } } } };
  const { totals } = await auditRecords({ 'a.jsonl': relayRun(llm('a', chat(), { end })) });
  expect(totals.cost.harness_estimates).toEqual({ USD: 0.75 });
});

test("Relay's normalized copy stands in for redacted responses", async () => {
  const events = String(filesOf('atof/five-codecs')['events.jsonl']).trim().split('\n');
  const redacted = events.map((line) => ({ ...JSON.parse(line), data: null }));
  const { totals } = await auditFiles({ 'events.jsonl': jsonl(redacted) });
  expect(totalsOf(totals)).toMatchObject({
    input_tokens: 27474,
    cached_input_tokens: 21130,
    output_tokens: 3488,
  });
});

describe('scopes', () => {
  const call = llm('a', chat());

  test('may come in any order, twice, or split over files', async () => {
    const events = relayRun(call);
    expect(await result([...events.toReversed(), ...events])).toBe(1200);
    expect(await resultOf({ 'a.jsonl': events.slice(3), 'b.jsonl': events.slice(0, 3) })).toBe(
      1200,
    );
    expect(await resultOf({ 'a.jsonl': jsonl(events).slice(0, -9), 'b.jsonl': events })).toBe(1200);
  });

  test('need their start, their parent and their root', async () => {
    expect(await result(relayRun(call.slice(1)))).toEqual(['records_missing']);
    expect(await result(relayRun(llm('a', chat(), { parent: 'lost' })))).toEqual([
      'records_missing',
    ]);
    expect(await result(call)).toEqual(['records_missing']);
  });

  test('need no propagation root, which Relay 0.5 lacks', async () => {
    expect(
      await result(relayRun(call).map((it) => ({ ...it, propagation_root_uuid: undefined }))),
    ).toBe(1200);
  });

  test.each(['unknown', 'model', undefined])(
    'of the category %s are a loss if they hold the only record of a call',
    async (category) => {
      const opaque = (data: unknown) =>
        scope('', 'x', { end: { data } }).map((it) => ({ ...it, category }));
      const events = relayRun(opaque(chat()), scope('tool', 't', { parent: 'x' }));
      const alone = await auditRecords({ 'a.jsonl': events }, {});
      expect([alone.totals.total_tokens, codesOf(alone)]).toEqual([null, ['format_unsupported']]);
      expect(await result(relayRun(call, opaque({ answer: 42 })))).toBe(1200);
      expect(await result(relayRun(opaque(chat()), llm('a', chat(), { parent: 'x' })))).toBe(1200);
    },
  );

  test('of a category that Relay defines may repeat a response', async () => {
    const repeat = scope('function', 'x', { end: { data: chat() } });
    expect(await result(relayRun(call, repeat))).toBe(1200);
  });

  test('that are their own ancestors do not hang the audit', async () => {
    const cycle = [...scope('tool', 'x', { parent: 'y' }), ...scope('tool', 'y', { parent: 'x' })];
    expect(await result([...cycle, ...llm('a', chat(), { parent: 'x' })])).toEqual([
      'records_missing',
    ]);
  });

  test("are one run for each turn of Relay's CLI, less its token counting", async () => {
    const turn = (uuid: string) => [
      ...scope('custom', uuid, {
        parent: 'process',
        root: 'process',
        start: { metadata: { nemo_relay_scope_role: 'turn' } },
      }),
      ...llm(`${uuid}-call`, anthropic({}, { id: uuid }), { parent: uuid, root: 'process' }),
      ...llm(`${uuid}-count`, { input_tokens: 9 }, { parent: uuid, root: 'process' }).map((it) => ({
        ...it,
        name: 'anthropic.count_tokens',
      })),
    ];
    const { runs } = await auditRecords({ 'a.jsonl': [...turn('one'), ...turn('two')] }, {});
    expect(runs.map((run) => [run.id, run.model_usage.total_tokens])).toEqual([
      ['one', 1200],
      ['two', 1200],
    ]);
  });
});

describe('the input of a cut Anthropic stream', () => {
  test.each([
    ['client tools', { tools: [{ name: 'read' }] }, 1000],
    ['a server tool', { tools: [{ type: 'web_search_20250305' }] }, null],
    ['context management', { context_management: { edits: [] } }, null],
  ])('after a request with %s', async (_, content, input) => {
    const annotated_request = { api_specific: { api: 'anthropic_messages' }, ...content };
    const start = { category_profile: { annotated_request }, data: { content } };
    const events = relayRun(llm('a', anthropic({}, { stop_reason: null }), { start }));
    const { totals } = await auditRecords({ 'a.jsonl': events });
    expect(totals).toMatchObject({ input_tokens: input, output_tokens: null });
  });
});

describe('a response cache hit', () => {
  const hit = (timestamp: number, saved: number, surface = 'llm') => [
    {
      atof_version: '0.1',
      kind: 'mark',
      name: 'response_cache',
      uuid: 'hit',
      parent_uuid: 'root',
      timestamp,
      data: { status: 'hit' },
      metadata: {
        'nemo_relay.response_cache.surface': surface,
        'nemo_relay.response_cache.saved_tokens': saved,
      },
    },
  ];
  const small = chat({ completion_tokens: 100, total_tokens: 1100 });

  test('takes out the call that was open, or the one whose total it saved', async () => {
    const later = llm('b', small, { during: [30, 40] });
    expect(await result(relayRun(llm('a', chat()), later, hit(35, 0)))).toBe(1200);
    expect(await result(relayRun(llm('a', chat()), llm('b', small), hit(15, 1200)))).toBe(1100);
  });

  test('of a tool takes out nothing', async () => {
    expect(await result(relayRun(llm('a', chat()), hit(15, 1200, 'tool')))).toBe(1200);
  });

  test('that fits two calls, or none, is a loss', async () => {
    const unmatched = ['calls_may_overlap'];
    expect(await result(relayRun(llm('a', chat()), llm('b', chat()), hit(15, 1200)))).toEqual(
      unmatched,
    );
    expect(await result(relayRun(llm('a', chat()), hit(50, 1200)))).toEqual(unmatched);
  });
});

describe("Relay's LangChain middleware", () => {
  const relayed = (usage_metadata: object | null) => ({
    __nemo_relay_integrations_langchain_model_response: {
      messages: [{ type: 'ai', data: { response_metadata: { model_name: 'm' }, usage_metadata } }],
    },
  });
  const usage = { input_tokens: 70, output_tokens: 9 };

  test('a reply from the local cache is free, and one without usage is a loss', async () => {
    const replayed = llm('b', relayed({ ...usage, total_cost: 0 }));
    expect(await result(relayRun(llm('a', relayed(usage)), replayed))).toBe(79);
    expect(await result(relayRun(llm('a', relayed(null))))).toEqual(['reply_without_usage']);
  });

  test('a subagent is a loss unless a call began while it ran', async () => {
    const start = { metadata: { deepagents_agent_role: 'subagent' } };
    // Relay nests parallel subagents, and puts the calls of both under the inner one.
    const subagents = [
      ...scope('agent', 'outer', { start, during: [10, 21] }),
      ...scope('agent', 'inner', { start, during: [11, 20], parent: 'outer' }),
    ];
    const withCall = (parent: string, time: number) =>
      result(relayRun(subagents, llm('a', relayed(usage), { parent, during: [time, time + 1] })));
    expect(await withCall('inner', 12)).toBe(79);
    expect(await withCall('root', 5)).toEqual(['calls_unrecorded']);
    expect(await withCall('root', 22)).toEqual(['calls_unrecorded']);
  });

  test("Fabric's runtime id links the events to its results, wherever they lie", async () => {
    const events = filesOf('atof/langchain-plain');
    const [run] = (await auditFiles(events)).runs;
    const fabricResult = {
      runtime_id: run!.labels.runtime,
      invocation_id: 'invocation-1',
      status: 'succeeded',
      usage: { input_tokens: 6270, output_tokens: 269, input_tokens_include_cache: true },
    };
    const { runs } = await auditFiles({ ...events, 'results.jsonl': jsonl([fabricResult]) });
    expect(runs).toMatchObject([{ model_usage: { observed: { total_tokens: 6539 } } }]);
  });
});

test('a call has the thread of the nearest subagent around it, and its tools', async () => {
  const content = [{ type: 'tool_use', name: 'grep' }];
  const events = relayRun(
    llm('a', anthropic({}, { id: 'a', content })),
    scope('agent', 'helper', { start: { name: 'researcher' } }),
    scope('function', 'step', { parent: 'helper' }),
    llm('b', anthropic({}, { id: 'b' }), { parent: 'step' }),
  );
  const { calls } = await listCalls({ paths: [scratch({ 'a.jsonl': jsonl(events) })] });
  expect([...calls]).toMatchObject([
    { thread: 'main', subagent: null, tools: ['grep'] },
    { thread: 'helper', subagent: 'researcher' },
  ]);
});

test("a subagent's lost reply leaves the main thread exact", async () => {
  const events = relayRun(
    llm('a', chat()),
    scope('agent', 'helper', { start: { name: 'researcher' } }),
    llm('b', null, { parent: 'helper' }),
  );
  const { groups } = await auditRecords({ 'a.jsonl': events }, { by: 'subagent' });
  expect(groups.map((it) => [it.key, it.model_usage.total_tokens])).toEqual([
    ['(main)', 1200],
    ['researcher', null],
  ]);
});

test('a kill hides no more for the depth of the scopes that it left open', async () => {
  const allowanceWith = async (...open: object[][]) => {
    const events = relayRun(llm('a', chat()), ...open.map((it) => it.slice(0, 1))).toSpliced(1, 1);
    return (await auditRecords({ 'a.jsonl': events })).totals.range?.total_tokens?.allowance;
  };
  const shallow = await allowanceWith();
  expect(shallow).toBeGreaterThan(1000);
  expect(await allowanceWith(scope('tool', 'x'), scope('tool', 'y', { parent: 'x' }))).toBe(
    shallow,
  );
});
