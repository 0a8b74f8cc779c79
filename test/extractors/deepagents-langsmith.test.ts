import { expect, test } from 'vitest';
import {
  call,
  entriesOf,
  human,
  llmRow,
  reply,
  reportOf,
  root,
  row,
  usage,
  verdict,
} from './deepagents-records.js';

const top = row('root', 'chain', { prompt_tokens: 29, completion_tokens: 3 });
const unchecked = row('root', 'chain');
const [first, second] = [llmRow('a', 9, 1), llmRow('b', 20, 2)];
const withMessage = (message: unknown, more = {}) =>
  llmRow('a', 9, 1, { outputs: { generations: [[{ message }]] }, ...more });

test('llm rows count once, in any order, and their ancestors do not', async () => {
  const { runs } = await reportOf([second, first, top, first]);
  expect(runs).toMatchObject([
    { id: 'root', started_at: '2026-03-01T10:00:00.000Z', model_usage: { total_tokens: 32 } },
  ]);
});

test.each([
  ['a roll-up above its rows', [top, first], [10, 'rows_missing']],
  ['no root', [first, second], [32, 'root_missing']],
  ['a running root', [{ ...top, end_time: null }, first], [10, 'run_open']],
  ["pandas's word for no end", [{ ...top, end_time: 'NaT' }, first], [10, 'run_open']],
  ['an absent parent', [top, first, { ...second, parent_run_id: 'gone' }], [32, 'rows_missing']],
  ['a running call', [unchecked, first, row('b', 'llm', { end_time: null })], [10, 'call_broken']],
  ['a failed call', [unchecked, first, row('b', 'llm', { error: 'x' })], [10, 'call_broken']],
  ['an empty task', [unchecked, first, row('task', 'tool')], [10, 'subagent_missing']],
  ['a dispatch', [unchecked, first, row('start_async_task', 'tool')], [10, 'remote_subagent']],
  ['steps but no calls and no roll-up', [unchecked, row('c', 'chain')], [null, 'no_calls']],
  [
    'an error that no row explains',
    [{ ...top, error: 'x' }, first, second],
    [32, 'failed_unexplained'],
  ],
  ['only a root', [unchecked], [null, 'no_calls']],
  ['two versions of a row', [unchecked, first, llmRow('a', 8, 1)], [10, 'copies_differ']],
])('a trace with %s has no total', async (_, rows, expected) => {
  expect(await verdict(rows)).toEqual(expected);
});

test('a task is answered by a call at any depth', async () => {
  const graph = row('graph', 'chain', { parent_run_id: 'task' });
  const rows = [top, first, row('task', 'tool'), graph, { ...second, parent_run_id: 'graph' }];
  expect(await verdict(rows)).toBe(32);
});

test('a failed run can have a total', async () => {
  const error = 'a tool raised';
  const tool = row('search', 'tool', { error });
  const { runs } = await reportOf([{ ...top, error }, first, second, tool]);
  expect(runs).toMatchObject([{ outcome: 'failed', model_usage: { total_tokens: 32 } }]);
});

test("without a roll-up, the root's last reply or the export's limit shows a cut", async () => {
  const outputs = { messages: [reply('lc_run--b', usage(20, 2))] };
  expect(await verdict([{ ...unchecked, outputs }, first, second])).toBe(32);
  expect(await verdict([{ ...unchecked, outputs }, first])).toEqual([10, 'rows_missing']);
  const chains = Array.from({ length: 998 }, (_, index) => row(`c${index}`, 'chain'));
  expect(await verdict([unchecked, first, ...chains])).toEqual([10, 'rows_missing']);
});

test("the server's own figures are never counted", async () => {
  const estimated = { ...first, outputs: null };
  expect(await verdict([unchecked, estimated])).toEqual([null, 'usage_absent']);
});

test.each([
  [{}, [10, 'not_streamed']],
  [{ first_token_time: '2026-03-01 10:00:00.500000' }, 10],
  [{ events: [{ name: 'new_token' }] }, 10],
])('a row with %j gives %j', async (sign, expected) => {
  const rows = [unchecked, withMessage(reply('lc_run--a-0', usage(9, 1)), sign)];
  expect(await verdict(rows)).toEqual(expected);
});

test('a reply of the Responses API was streamed if its blocks are numbered', async () => {
  const response_metadata = { object: 'response', service_tier: 'default' };
  const rows = (block: object) => [
    unchecked,
    withMessage(reply('resp_1', usage(9, 1), { response_metadata, content: [block] })),
  ];
  expect(await verdict(rows({ type: 'text', index: 0 }))).toBe(10);
  expect(await verdict(rows({ type: 'text' }))).toEqual([10, 'not_streamed']);
});

test('a Python stream from a server that names no tier needs its chunks', async () => {
  const rows = [unchecked, withMessage(reply('lc_run--a', usage(9, 1), { response_metadata: {} }))];
  expect(await verdict(rows)).toEqual([10, 'chunks_unseen']);
  expect(await verdict(rows, root('root', call('a', 9, 1)))).toBe(10);
});

test('an upload is merged with its patch', async () => {
  const upload = ({ id, end_time, outputs, ...start }: Record<string, unknown>) => [
    { operation: 'post', id, ...start },
    { operation: 'patch', id, end_time, outputs },
  ];
  const uploads = [unchecked, first].flatMap(upload);
  expect(await verdict(uploads)).toBe(10);
  expect(await verdict(uploads.slice(0, -1))).toEqual([null, 'call_broken']);
});

test('an export without outputs has usage in its metadata, and covers the same state', async () => {
  const { id: run_id, ...rest } = row('a', 'llm');
  const rows = [unchecked, { run_id, ...rest, custom_metadata: { usage_metadata: usage(9, 1) } }];
  const state = { messages: [human('h'), reply('chatcmpl-1', usage(9, 1))] };
  expect(await verdict(rows, [state])).toEqual([10, 'not_streamed']);
});

test('events make up for a cut export', async () => {
  expect(await verdict([top, first], root('root', [...call('a', 9, 1), ...call('b', 20, 2)]))).toBe(
    32,
  );
});

test('a generation can name the model that its message does not', async () => {
  const message = reply('lc_run--a', usage(9, 1), { response_metadata: {} });
  const generations = [[{ message, generationInfo: { model_name: 'served' } }]];
  expect(
    await entriesOf([unchecked, llmRow('a', 9, 1, { outputs: { generations } })]),
  ).toMatchObject([{ model: 'served' }]);
});
