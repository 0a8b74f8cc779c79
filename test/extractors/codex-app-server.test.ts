import { expect, test } from 'vitest';
import { auditFiles, codesOf } from '../support/fixtures.js';
import { jsonl } from '../support/scratch.js';
import { CALL, header, turn as rolloutTurn } from './codex-records.js';

const tokens = (calls: number) => ({
  inputTokens: 100 * calls,
  cachedInputTokens: 0,
  outputTokens: 10 * calls,
});
const notice = (method: string, params: object, threadId = 'a') => ({
  method,
  params: { threadId, ...params },
});
const thread = (more = {}) => ({ id: 'a', cliVersion: '0.177.4', turns: [], ...more });
const started = (more = {}) => [
  { id: 1, result: { thread: thread(more), model: 'gpt-5' } },
  { method: 'thread/started', params: { thread: thread(more) } },
];
const resumed = { id: 1, result: { thread: thread(), model: 'gpt-5' } };
const count = (total: number, threadId = 'a') =>
  notice(
    'thread/tokenUsage/updated',
    { tokenUsage: { total: tokens(total), last: tokens(1) } },
    threadId,
  );
const item = (type: string, more = {}, threadId = 'a') =>
  notice('item/completed', { item: { type, ...more } }, threadId);
const begin = (id: string, threadId = 'a') => notice('turn/started', { turn: { id } }, threadId);
const end = (id: string, status = 'completed', threadId = 'a') =>
  notice('turn/completed', { turn: { id, status } }, threadId);
const turn = (total: number, threadId = 'a') => [
  begin(`t${total}`, threadId),
  item('agentMessage', {}, threadId),
  count(total, threadId),
  end(`t${total}`, 'completed', threadId),
];
const assuming = (...files: unknown[][]) =>
  auditFiles(Object.fromEntries(files.map((it, at) => [`${at}.jsonl`, jsonl(it)])), {
    assume: ['all'],
  });

const spawn = item('collabAgentToolCall', { receiverThreadIds: ['b'] });
const first = [...started(), ...turn(1), ...turn(2)];
const second = [resumed, count(2), ...turn(3)];

test.each<[string, unknown[][], number]>([
  ['two turns', [first], 2],
  ['a resumed thread, without the count that is sent again', [second], 1],
  ['two connections', [first, second], 3],
  ['two connections that overlap', [first, [resumed, count(1), ...turn(2), ...turn(3)]], 3],
  ['a copy that was cut', [first, first.slice(0, 4)], 2],
  [
    'a subagent',
    [
      [
        ...started(),
        ...turn(1).toSpliced(
          1,
          0,
          spawn,
          ...started({ id: 'b', parentThreadId: 'a' }),
          ...turn(1, 'b'),
        ),
      ],
    ],
    2,
  ],
  ['a thread that is only opened, beside one that works', [[...started({ id: 'z' }), ...first]], 2],
  [
    'events beside their rollout',
    [
      [...started(), ...turn(1)],
      [header('0.147.0'), ...rolloutTurn],
    ],
    1,
  ],
])('%s: one run, with each call once', async (_, files, calls) => {
  const { runs, totals } = await assuming(...files);
  expect([runs.length, totals.total_tokens]).toEqual([1, calls * CALL]);
});

const cut = notice('error', {
  error: { message: 'Reconnecting', additionalDetails: 'stream disconnected' },
});
test.each<[string, unknown[], string]>([
  ['a turn that never ends', first.slice(0, -1), 'run_unfinished'],
  ['an interrupted turn', [...started(), begin('t'), end('t', 'interrupted')], 'call_unfinished'],
  ['a reply with no count', [...first, begin('t'), item('agentMessage'), end('t')], 'attempt_lost'],
  ['a retried response', [...first, ...turn(3).toSpliced(1, 0, cut)], 'attempt_lost'],
  ['a first count before any output', [resumed, begin('t'), count(5), end('t')], 'attempt_lost'],
  [
    'a compaction with no count',
    [...first, begin('t'), item('contextCompaction'), end('t')],
    'side_call_lost',
  ],
  ['a total that jumps', [...started(), ...turn(1), ...turn(3)], 'records_missing'],
  ['a lost head', first.slice(3), 'records_missing'],
  [
    'a subagent that is not shown',
    [...started(), ...turn(1).toSpliced(1, 0, spawn)],
    'related_file_missing',
  ],
  [
    'a subagent alone',
    [...started({ id: 'b', parentThreadId: 'a' }), ...turn(1, 'b')],
    'related_file_missing',
  ],
  ['a rollout that is behind', [...first, header('0.147.0'), ...rolloutTurn], 'file_out_of_date'],
])('%s is a loss', async (_, records, code) => {
  expect(codesOf(await assuming(records))).toEqual([code]);
});

test('calls take the model that the thread has at the time', async () => {
  const { totals } = await assuming([
    ...first,
    notice('model/rerouted', { toModel: 'gpt-5-mini' }),
    ...turn(3),
  ]);
  expect(totals.models).toMatchObject([
    { model: 'gpt-5', total_tokens: 2 * CALL },
    { model: 'gpt-5-mini', total_tokens: CALL },
  ]);
});
