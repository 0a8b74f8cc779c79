import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditRecords, resultOf, step, trajectory } from '../support/exports.js';
import { anthropic } from '../support/responses.js';
import { scratch } from '../support/scratch.js';

const result = (steps: object[], more: object = {}) =>
  resultOf({ 'a.json': trajectory('s', steps, more) });
const totals = (total_prompt_tokens: number, total_completion_tokens: number) => ({
  final_metrics: { total_prompt_tokens, total_completion_tokens },
});
const delegation = (reference: object) => ({
  source: 'system',
  observation: { results: [{ subagent_trajectory_ref: [reference] }] },
});

describe('steps', () => {
  test('count unless they are copied or are not calls', async () => {
    const others = [
      step(7, 7, { is_copied_context: true }),
      step(7, 7, { llm_call_count: 0 }),
      { source: 'agent' },
    ];
    expect(await result([step(100, 10), ...others])).toBe(110);
  });

  test('may each stand for several calls', async () => {
    const report = await auditRecords({
      'a.json': trajectory('s', [step(100, 10, { llm_call_count: 3 })]),
    });
    expect(report.totals).toMatchObject({ total_tokens: 110, requests: 3 });
  });

  test.each([
    ['a call without metrics', [step(100, 10), { source: 'agent', llm_call_count: 1 }]],
    ['a call of zeros', [step(100, 10), step(0, 0)]],
    ['no usage at all', [{ source: 'agent' }]],
  ])('with %s are a loss', async (_, steps) => {
    expect(await result(steps)).toEqual(['reply_without_usage']);
  });

  test('must reach final_metrics, which stand in only if no step has counts', async () => {
    expect(await result([step(100, 10)], totals(300, 30))).toEqual(['inconsistent_usage']);
    expect(await result([{ source: 'agent' }], totals(300, 30))).toBe(330);
  });
});

describe("Relay's steps", () => {
  const extra = (function_id: string, llm_response?: object) => ({
    extra: { ancestry: { function_id }, llm_response },
  });

  test('count a cached reply once, from the raw response', async () => {
    expect(
      await result([step(1, 1, extra('a', anthropic())), step(1, 1, extra('b', anthropic()))]),
    ).toBe(1200);
  });

  test('get back the cache that old versions left out of input', async () => {
    const metrics = { prompt_tokens: 300, cached_tokens: 700, completion_tokens: 200 };
    expect(await result([{ source: 'agent', metrics, ...extra('a') }])).toBe(1200);
  });

  test('show a request that got no reply', async () => {
    const steps = [step(1, 1, extra('a', anthropic())), { source: 'user', ...extra('b') }];
    expect(await result(steps)).toEqual(['attempt_lost']);
  });
});

describe('references', () => {
  const parent = trajectory('s', [step(100, 10), delegation({ trajectory_path: 'child.json' })]);
  const child = trajectory('c', [step(200, 20)], { trajectory_id: 'c1' });

  test('make one run, whatever copies there are', async () => {
    const stale = trajectory('s', [step(100, 10)]);
    const { runs } = await auditRecords({
      'z.json': parent,
      'child.json': child,
      'old/z.json': stale,
      'old/x.json': child,
    });
    expect(runs).toMatchObject([{ id: 's', model_usage: { total_tokens: 330 } }]);
  });

  test('count a subagent once if it is embedded and also has a file', async () => {
    const host = trajectory('s', [step(100, 10), delegation({ trajectory_id: 'c1' })], {
      subagent_trajectories: [child],
    });
    expect(await resultOf({ 'a.json': host, 'b.json': child })).toBe(330);
  });

  test('are a loss if they lead nowhere', async () => {
    expect(await resultOf({ 'a.json': parent })).toEqual(['related_file_missing']);
  });

  test('may form a cycle', async () => {
    const back = { ...child, continued_trajectory_ref: 'a.json' };
    expect(await resultOf({ 'a.json': parent, 'child.json': back })).toBe(330);
  });

  test('bring a file from the same folder, and none from outside it', async () => {
    const escaping = trajectory('e', [
      step(1, 1),
      delegation({ trajectory_path: '../child.json' }),
    ]);
    const files = { 'a.json': parent, 'child.json': child, 'inner/e.json': escaping };
    const folder = scratch(
      Object.fromEntries(Object.entries(files).map(([name, it]) => [name, JSON.stringify(it)])),
    );
    const seen = async (name: string) =>
      (await audit({ paths: [join(folder, name)] })).totals.observed.total_tokens;
    expect([await seen('a.json'), await seen('inner/e.json')]).toEqual([330, 2]);
  });
});

describe("Terminus-2's counter", () => {
  const agent = { name: 'terminus-2', model_name: 'gpt-5' };
  const first = trajectory('t', [step(100, 10), delegation({ trajectory_path: 'summary.json' })], {
    agent,
    ...totals(100, 10),
    continued_trajectory_ref: 'trajectory.cont-1.json',
  });
  const last = trajectory('t-cont-1', [step(200, 20)], { agent, ...totals(700, 70) });

  test('covers earlier segments and subagents, present or not', async () => {
    const segments = { 'trajectory.json': first, 'trajectory.cont-1.json': last };
    expect(await resultOf(segments)).toBe(770);
    expect(await resultOf({ ...segments, 'summary.json': trajectory('u', [step(400, 40)]) })).toBe(
      770,
    );
  });

  test('does not cover a later segment, and must reach the steps', async () => {
    expect(await resultOf({ 'trajectory.json': first })).toEqual(['related_file_missing']);
    expect(await result([step(100, 10)], { agent, ...totals(50, 10) })).toEqual([
      'inconsistent_usage',
    ]);
  });
});

test('runs in different folders stay apart though a converter gave them one session id', async () => {
  const { runs } = await auditRecords({
    'a/t.json': trajectory('s', [step(1, 1)]),
    'b/t.json': trajectory('s', [step(2, 2)]),
  });
  expect(new Set(runs.map((run) => run.id)).size).toBe(2);
});

test('version 2 is reported as unsupported', async () => {
  const lines = [{ type: 'meta', meta: { schema_version: 'ATIF-v2.0' } }, { type: 'step' }];
  expect(await resultOf({ 'a.jsonl': lines })).toEqual(['format_unsupported']);
});

test('calls have their thread, purpose and tools', async () => {
  const asking = (function_name: string) => ({ tool_calls: [{ function_name }] });
  const steps = [step(100, 10, asking('Read')), { source: 'agent', ...asking('Bash') }];
  const subagent_trajectories = [
    trajectory('c', [step(2, 2)], { agent: { name: 'explorer' } }),
    trajectory('d', [step(3, 3)], { agent: { name: 'terminus-2-summarization-summary' } }),
  ];
  const file = JSON.stringify(trajectory('s', steps, { subagent_trajectories }));
  const { calls } = await listCalls({ paths: [scratch({ 'a.json': file })] });
  expect([...calls]).toMatchObject([
    { thread: 'main', purpose: 'conversation', tools: ['Read', 'Bash'] },
    { thread: 'c', subagent: 'explorer' },
    { thread: 'main', purpose: 'compaction' },
  ]);
});

test("Relay's own metrics, which can count a cache twice, prove no floor", async () => {
  const steps = [step(100, 10, { extra: { ancestry: { function_id: 'a' } } })];
  const { totals: sum } = await auditRecords({ 'a.json': trajectory('s', steps) }, {});
  expect(sum.range?.total_tokens).toMatchObject({ at_least: 0, allowance: null });
});
