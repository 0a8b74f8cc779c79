import { describe, expect, test } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditFiles, fixture } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';
import { CALL, MODEL, sum, USAGE } from './claude-code-records.js';

const callsIn = async (path: string) => [...(await listCalls({ paths: [path] })).calls];
const say = (type: string, more: object) => ({
  parentUuid: 'p',
  sessionId: 's',
  type,
  entrypoint: 'sdk-cli',
  ...more,
});
const opening = say('user', { parentUuid: null, message: { content: 'Hello.' } });
const reply = (id: string, message = {}, more = {}) =>
  say('assistant', {
    message: { id, model: MODEL, stop_reason: 'end_turn', usage: USAGE, ...message },
    timestamp: '2026-03-01T10:00:00Z',
    ...more,
  });
const uses = (name: string, input = {}) => ({
  content: [{ type: 'tool_use', id: name, name, input }],
});
const spawn = reply('m1', uses('Task', { subagent_type: 'Explore' }));
const spawned = (more = {}) =>
  say('user', {
    message: { content: [{ type: 'tool_result', tool_use_id: 'Task' }] },
    toolUseResult: { agentId: 'a', ...more },
  });

describe('a call', () => {
  test("has its thread, its subagent's name and the tools of all its lines", async () => {
    const child = [opening, reply('m2', uses('Read')), reply('m2', uses('Grep'))];
    const calls = await callsIn(
      scratch({
        's.jsonl': jsonl([opening, spawn, spawned()]),
        's/subagents/agent-a.jsonl': jsonl(child.map((it) => ({ ...it, agentId: 'a' }))),
      }),
    );
    expect(calls.map((it) => [it.thread, it.subagent, it.purpose, it.tools])).toEqual([
      ['main', null, 'conversation', ['Task']],
      ['a', 'Explore', 'conversation', ['Read', 'Grep']],
    ]);
  });

  test("in a stream leaves its output to its own thread's remainder", async () => {
    const calls = await callsIn(fixture('claude-code/subagent-forwarded-healthy-stream'));
    const rests = calls.filter(({ kind }) => kind === 'remainder');
    expect(rests.map((it) => [it.subagent, it.purpose, it.output_tokens])).toEqual([
      [null, 'conversation', 791],
      ['scout', 'conversation', 563],
    ]);
  });

  test('with no time is dated by another record of its stream', async () => {
    const record = (type: string, more: object) => ({ type, session_id: 's', uuid: type, ...more });
    const stream = [
      record('system', { subtype: 'init' }),
      record('assistant', { message: { id: 'm', model: MODEL, usage: USAGE } }),
      record('user', { timestamp: '2026-03-01T10:00:00Z' }),
      record('result', { subtype: 'success', usage: USAGE, modelUsage: { [MODEL]: sum(1) } }),
    ];
    const { groups } = await auditFiles({ 'out.jsonl': jsonl(stream) }, { by: 'day' });
    expect(groups?.map((it) => [it.key, it.model_usage.total_tokens])).toEqual([
      ['2026-03-01', CALL],
    ]);
  });

  const model = 'claude-opus-4-6';
  const dated = { session_id: 's', written_at: '2026-03-01T10:00:00Z' };
  const resultWith = (usage: object) => ({
    ...dated,
    type: 'result',
    subtype: 'success',
    usage,
    modelUsage: { [model]: sum(1) },
  });
  const shortLived = { ...USAGE, cache_creation: { ephemeral_1h_input_tokens: 0 } };
  test.each<[string, (usage: object) => object[]]>([
    ['a log', (usage) => [opening, reply('m', { model, usage })]],
    ['a lone result', (usage) => [resultWith(usage)]],
  ])('in %s keeps the signals of its price', async (_name, recordsWith) => {
    const priceOf = async (usage: object) => {
      const { totals } = await auditFiles(
        { 's.jsonl': jsonl(recordsWith({ ...shortLived, ...usage })) },
        { assume: ['all'] },
      );
      return totals.cost.estimated.amount_nano_usd;
    };
    // For each million tokens: $5 of input, $0.50 read, $6.25 or for an hour $10 written, $25 of output.
    const plain = 10 * 5000 + 100 * 500 + 20 * 6250 + 5 * 25_000;
    expect(await priceOf({})).toBe(plain);
    expect(await priceOf({ inference_geo: 'us' })).toBe((plain * 11) / 10);
    expect(await priceOf({ cache_creation: { ephemeral_1h_input_tokens: 20 } })).toBe(
      plain + 20 * 3750,
    );
  });
});

test("a compaction's tokens are the remainder of its log", async () => {
  const calls = await callsIn(fixture('claude-code/compact-auto-log'));
  const rests = calls.filter(({ kind }) => kind === 'remainder');
  expect(rests.map((it) => [it.thread, it.purpose])).toEqual([['main', 'compaction']]);
});

describe('a gap', () => {
  const rangeOf = async (records: object[]) =>
    (await auditFiles({ 's.jsonl': jsonl(records) }, { assume: ['all'] })).totals.range;

  test('marks only the day of the reply whose output is not final', async () => {
    const later = reply('m2', { stop_reason: null }, { timestamp: '2026-03-02T10:00:00Z' });
    const paths = [scratch({ 's.jsonl': jsonl([opening, reply('m1'), later]) })];
    const { groups } = await audit({ paths, by: 'day', assume: ['all'] });
    expect(groups?.map((it) => it.model_usage.total_tokens)).toEqual([CALL, null]);
  });

  test.each([
    { type: 'text', text: 'x'.repeat(22_000) },
    { type: 'thinking', thinking: '', signature: 'x'.repeat(22_000) },
    { type: 'tool_use', name: 'Write', input: { content: 'x'.repeat(22_000) } },
  ])("allows for the length of an unfinished reply's $type", async (block) => {
    const range = await rangeOf([opening, reply('m', { stop_reason: null, content: [block] })]);
    expect(range?.output_tokens?.allowance).toBeGreaterThan(22_000 / 4);
  });

  test("sizes an absent subagent by its parent's tool result, and otherwise not at all", async () => {
    const sized = await rangeOf([
      opening,
      spawn,
      spawned({ totalTokens: 50_000, totalToolUseCount: 9 }),
    ]);
    // Ten calls whose context grows evenly to 50,000 tokens.
    expect(sized?.input_tokens?.allowance).toBeGreaterThan(10 * 25_000);
    expect((await rangeOf([opening, spawn, spawned()]))?.input_tokens?.allowance).toBeNull();
  });
});

test('a run goes by any other session id that its replies name', async () => {
  const { runs } = await auditFiles({
    's.jsonl': jsonl([opening, reply('m', {}, { session_id: 'other' })]),
  });
  expect(JSON.stringify(runs[0]!.identity)).toContain('session:other');
});
