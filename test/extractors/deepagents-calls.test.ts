/** Who made each Deep Agents call and why, and how its run is known again. */
import { expect, test } from 'vitest';
import type { Entry } from '../../src/accounting/evidence.js';
import { readAudit } from '../../src/pipeline/audit.js';
import { auditFiles } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';
import {
  call,
  chunk,
  entriesOf,
  human,
  reply,
  reportOf,
  root,
  step,
  usage,
} from './deepagents-records.js';

const describeCall = ({ thread, subagent, purpose }: Entry) => [thread, subagent, purpose];
const inSubagent = step('tools:1|model:2', { lc_agent_name: 'checker' });

test.each([
  [
    'the main agent',
    step('model:1', { lc_agent_name: 'boss' }),
    ['main', undefined, 'conversation'],
  ],
  ['a subagent', inSubagent, ['tools:1', 'checker', 'conversation']],
  ['a summary', step('model:1', { lc_source: 'summarization' }), ['main', undefined, 'compaction']],
  ['a tool', step('tools:1'), ['main', undefined, 'other']],
  ['other middleware', step('Picker.before_model:1'), ['main', undefined, undefined]],
])('events show a call of %s', async (_, metadata, expected) => {
  const entries = await entriesOf(root('r', call('a', 9, 1, metadata)));
  expect(entries.map(describeCall)).toEqual([expected]);
});

test('of two unmarked calls in one step, only the last is surely the conversation', async () => {
  const calls = ['a', 'b'].flatMap((id) => call(id, 9, 1, step('model_request:1')));
  const entries = await entriesOf(root('r', calls));
  expect(entries.map((it) => it.purpose)).toEqual([undefined, 'conversation']);
});

test("a stream names a subagent's call, and the tools of all its chunks", async () => {
  const asking = (name: string) => ({ tool_calls: [{ id: `call-${name}`, name }] });
  const chunks = [chunk('m1', null, asking('ls')), chunk('m1', usage(9, 1), asking('grep'))];
  expect(await entriesOf(chunks.map((it) => [it, inSubagent]))).toMatchObject([
    { thread: 'tools:1', subagent: 'checker', tools: ['ls', 'grep'] },
  ]);
});

test('a broken call marks its own thread and moment', async () => {
  const [start] = call('0195a000-0000-7000-8000-000000000000', 9, 1, inSubagent);
  const runs = [
    ...(await readAudit({ paths: [scratch({ 'a.jsonl': jsonl(root('r', [start!])) })] })).runs,
  ];
  const time = 0x0195a000_0000;
  expect(runs[0]?.evidence.gaps).toMatchObject([
    {
      code: 'attempt_lost',
      thread: 'tools:1',
      subagent: 'checker',
      interval: { from: time, until: time },
      clues: { model: 'gpt-4.1' },
    },
  ]);
});

test('a saved state is known again once its events absorb it', async () => {
  const state = { messages: [human('h'), reply('lc_run--a', usage(20, 2))] };
  const { runs, totals } = await auditFiles({
    'saved.json': JSON.stringify(await reportOf([state])),
    'state.jsonl': jsonl([state]),
    'events.jsonl': jsonl(root('r', call('a', 20, 2))),
  });
  expect([runs.length, totals.total_tokens]).toEqual([1, 22]);
});

test('two invocations stay two runs beside the state of their thread', async () => {
  const replies = [reply('lc_run--a', usage(20, 2)), reply('lc_run--b', usage(30, 3))];
  const events = [...root('r', call('a', 20, 2)), ...root('s', call('b', 30, 3))];
  const { runs, totals } = await reportOf(events, [{ messages: [human('h'), ...replies] }]);
  expect([runs.length, totals.total_tokens]).toEqual([2, 55]);
});
