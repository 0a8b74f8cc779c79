import { join } from 'node:path';
import fc from 'fast-check';
import sqlite from 'node-sqlite3-wasm';
import { describe, expect, test } from 'vitest';
import { deepAgents } from '../../src/extractors/deepagents/index.js';
import { audit } from '../../src/index.js';
import { cli } from '../support/cli.js';
import { auditFixture, codesOf, filesOf } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';
import {
  call,
  chunk,
  human,
  inJavaScript,
  llmRow,
  reply,
  reportOf,
  root,
  step,
  usage,
  verdict,
} from './deepagents-records.js';

const RUN = '0195a000-0000-7000-8000-000000000000';
const answer = reply('m1', usage(9, 1));
const state = (...messages: unknown[]) => ({ messages: [human('h'), ...messages] });
const calling = (name: string) => ({ ...answer, tool_calls: [{ name, id: 'call_1' }] });
const update = { model: { messages: [answer] } };
const SEEN = [10, 'messages_only'];

const printed = `additional_kwargs={'parsed': <Odd: 1>} response_metadata={'ok': True} id='m1' usage_metadata={'input_tokens': 9, 'output_tokens': 1}`;
const quoting = String.raw`content='it\'s "so" usage_metadata={\'input_tokens\': 7} \\'`;

test.each([
  ['a constructor', inJavaScript(answer)],
  ['a dump', answer],
  ['a dict', { type: 'ai', data: answer }],
  ['str', `${quoting} ${printed}`],
  ['repr', `AIMessage(${quoting}, ${printed.replaceAll(/ (?=\w+=)/g, ', ')})`],
])('a message can be %s', async (_, message) => {
  expect(await verdict([state(message)])).toEqual(SEEN);
});

test.each([
  ['a bare list', [[human('h'), answer]]],
  ['a message to a line', [human('h'), answer]],
  ["a server's thread", [{ values: state(answer), thread_id: 't1', status: 'idle' }]],
  ['values', [state(), state(answer), state(answer)]],
  ['updates', [{ 'Patch.before_agent': null }, update]],
  [
    'messages',
    [
      [chunk('m1', null), {}],
      [chunk('m1', usage(9, 1)), {}],
    ],
  ],
  [
    'several modes',
    [
      ['messages', [chunk('m1', usage(9, 1)), {}]],
      ['updates', update],
    ],
  ],
  [
    'subgraphs',
    [
      [[], update],
      [['tools:1'], state(answer)],
    ],
  ],
  ['subgraphs and messages', [[['tools:1'], [answer, {}]]]],
  ['parts', [{ type: 'updates', ns: [], data: update }]],
  [
    'one array of items',
    [
      [
        ['updates', update],
        ['values', state(answer)],
      ],
    ],
  ],
])('%s gives one run, which a stale copy does not change', async (_, records) => {
  expect(await verdict(records)).toEqual(SEEN);
  expect(await verdict([...records, ...records])).toEqual(SEEN);
  expect(await verdict(records.slice(0, 1), records)).toEqual(SEEN);
  expect((await reportOf(records.slice(0, 1), records)).runs).toHaveLength(1);
});

test('joined states are separate runs', async () => {
  const other = { messages: [human('h2'), reply('m2', usage(20, 2))] };
  const { runs } = await reportOf([state(answer), other]);
  expect(runs.map((run) => run.model_usage.observed.total_tokens).sort()).toEqual([10, 22]);
});

test('a state adds only the replies that no trace holds', async () => {
  const events = root('r', call('a', 20, 2));
  const traced = reply('lc_run--a', usage(20, 2));
  expect(await verdict(events, [state(traced)])).toBe(22);
  expect(await verdict(events, [state(answer, traced)])).toEqual([32, 'messages_only']);
});

test.each([
  ['equal replies with no ids', state(reply(null, usage(4, 1)), reply(null, usage(4, 1)))],
  ['a reply that the user wrote', state({ type: 'ai', additional_kwargs: {} }, answer)],
  ['a cache replay', state(answer, reply('m2', usage(9, 1, { total_cost: 0 })))],
  ['a file that holds a message', { ...state(answer), files: { a: reply('m2', usage(5, 5)) } }],
])('a state with %s is counted right', async (_, record) => {
  expect(await verdict([record])).toEqual(SEEN);
});

test.each([
  ['subagent_missing', state(calling('task'))],
  ['remote_subagent', state(calling('start_async_task'))],
  ['summary_missing', { ...state(answer), _summarization_event: { cutoff_index: 3 } }],
  [
    'summary_missing',
    state({ ...human('s'), additional_kwargs: { lc_source: 'summarization' } }, answer),
  ],
  ['usage_absent', state(answer, reply('m2', null))],
])('a state can show the loss %s', async (code, record) => {
  expect(await verdict([record])).toEqual([...SEEN, code]);
});

test('a state with no reply is never a zero', async () => {
  expect(await verdict([state()])).toEqual([null, 'messages_only', 'no_calls']);
});

describe('a stream of messages', () => {
  const item = (message: unknown, more = {}) => ['messages', [message, step('model:1', more)]];

  test('holds a summary call in the step of the next reply', async () => {
    const summarized = { model: { messages: [answer], _summarizationEvent: { cutoffIndex: 3 } } };
    const items = [item(chunk('m0', usage(20, 2))), item(chunk('m1', usage(9, 1)))];
    expect(await verdict([...items, ['updates', summarized]])).toEqual([32, 'messages_only']);
  });

  test('observes the last of several frames', async () => {
    const items = [item(chunk('m1', usage(9, 0))), item(chunk('m1', usage(9, 1)))];
    expect(await verdict(items)).toEqual([10, 'chunks_summed', 'messages_only']);
  });

  test('joins chunks whose id changes, as in an old @langchain/anthropic', async () => {
    const old = { ls_provider: 'anthropic', versions: { '@langchain/anthropic': '1.3.22' } };
    const items = [chunk('m1', usage(7, 2)), chunk(`run-${RUN}`, usage(0, 3))].map((it) =>
      item(inJavaScript(it), old),
    );
    const merged = { model: { messages: [inJavaScript(reply('m1', usage(7, 5)))] } };
    expect(await verdict([...items, ['updates', merged]])).toEqual(SEEN);
  });
});

describe('v3 events', () => {
  const events = (id: string) =>
    [
      ['lifecycle', { event: 'running' }],
      ['messages', { event: 'message-start', id: `m-${id}`, run_id: id, usage: usage(9, 0) }],
      ['messages', { event: 'message-finish', run_id: id, usage: usage(9, 1) }],
      ['lifecycle', { event: 'completed' }],
    ].map(([method, data], seq) => ({
      type: 'event',
      seq,
      method,
      params: { namespace: [], timestamp: id.charCodeAt(0), data },
    }));

  test('show a cut, unless a whole copy is there', async () => {
    const cut = events('a').slice(0, 2);
    expect(await verdict(cut)).toEqual([null, 'call_open', 'messages_only', 'run_open']);
    expect(await verdict(cut, events('a'))).toEqual(SEEN);
  });

  test('begin a new run where their numbers begin again', async () => {
    const { runs } = await reportOf([...events('a'), ...events('b')]);
    expect(runs.map((run) => run.outcome)).toEqual(['succeeded', 'succeeded']);
  });
});

describe('a checkpoint database', () => {
  function store(...rows: [thread: string, type: string, checkpoint: string][]) {
    const path = join(scratch(), 'graph.db');
    const database = new sqlite.Database(path);
    const keys = 'thread_id, checkpoint_ns, checkpoint_id, type';
    database.exec(`CREATE TABLE checkpoints (${keys}, checkpoint, metadata);
      CREATE TABLE writes (${keys}, channel, value)`);
    for (const [thread, type, checkpoint] of rows) {
      const values = [thread, type, Buffer.from(checkpoint)];
      database.run("INSERT INTO checkpoints VALUES (?, '', '1', ?, ?, NULL)", values);
    }
    database.close();
    return audit({ paths: [path] });
  }
  const saved = (...messages: unknown[]) => JSON.stringify({ channel_values: { messages } });

  test('from JavaScript gives a run for each thread', async () => {
    const { runs } = await store(
      ['a', 'json', saved(inJavaScript(answer))],
      ['b', 'json', saved(inJavaScript(reply('m2', usage(20, 2))))],
    );
    expect(
      runs.map((run) => [run.labels.thread, run.model_usage.observed.total_tokens]).sort(),
    ).toEqual([
      ['a', 10],
      ['b', 22],
    ]);
  });

  test.each(['pickle', 'msgpack+aes', 'msgpack', 'json'])(
    'has a loss in unreadable %s',
    async (type) => {
      const report = await store(['a', 'json', saved(answer)], ['a', type, 'neither']);
      expect(codesOf(report)).toContain('format_unsupported');
    },
  );

  test("of the terminal agent names its thread and project, and keeps the agent's estimate", async () => {
    const { runs } = await auditFixture('deepagents/terminal-anthropic');
    expect(runs).toMatchObject([
      {
        labels: { thread: '01a2d71c-83e6-730e-9674-47a62d39d8ab', project: '/home/user/p' },
        model_usage: { cost: { harness_estimates: { USD: 0.06295065 } } },
      },
    ]);
  });

  test('of the terminal agent is read by default', () => {
    const database = filesOf('deepagents/terminal-anthropic')['sessions.db']!;
    const HOME = scratch({ '.deepagents/.state/sessions.db': database });
    const { stdout } = cli(['audit', '--json'], { env: { HOME } });
    expect(JSON.parse(stdout).runs).toMatchObject([{ harness: 'deepagents', state: 'unverified' }]);
  });
});

test.each([
  { messages: [{ role: 'assistant', content: 'Done.' }] },
  { status: 'succeeded', output: state(answer) },
  { type: 'system', content: 'Started.' },
  { event: 'on_click', data: {} },
])('%j is not claimed', (record) => {
  expect(deepAgents.recognises(deepAgents.fields.from(record), '')).toBe(false);
});

test('a value of any type, anywhere in a record, is survived', async () => {
  const records = [
    ...root('r', call('a', 9, 1)),
    llmRow('b', 9, 1),
    state(calling('task')),
    ['messages', [chunk('m2', usage(9, 1)), step('model:1')]],
  ];
  const odd = fc.constantFrom(null, 0, '', '__proto__', [], [null], { toString: 0 }, [
    { toString: 0 },
  ]);
  const property = fc.asyncProperty(fc.nat(24), odd, async (place, value) => {
    const damaged = records.map((record) => {
      let index = 0;
      return JSON.parse(JSON.stringify(record), (_, it) => (index++ === place ? value : it));
    });
    expect((await reportOf(damaged)).totals.total_tokens).toBeNull();
  });
  await fc.assert(property, { seed: 5, numRuns: 100 });
});
