import { describe, expect, test } from 'vitest';
import { listCalls } from '../../src/index.js';
import { auditFiles, codesOf, filesOf } from '../support/fixtures.js';
import { linesOf } from '../support/mutations.js';
import { jsonl, scratch } from '../support/scratch.js';
import { CALL, MODEL, sum, USAGE } from './claude-code-records.js';

describe('a stream', () => {
  let serial = 0;
  const record = (type: string, more: object) => ({
    type,
    session_id: 's',
    uuid: `u${serial++}`,
    ...more,
  });
  const init = (version = '2.1.358') =>
    record('system', { subtype: 'init', claude_code_version: version });
  const reply = (n: number, more = {}, usage = USAGE) =>
    record('assistant', {
      message: {
        id: `m${n}`,
        model: MODEL,
        stop_reason: null,
        usage: { ...usage, output_tokens: 1 },
      },
      timestamp: '2026-01-01T00:00:00Z',
      ...more,
    });
  const oldResult = (calls: number) =>
    record('result', { subtype: 'success', usage: USAGE, modelUsage: { [MODEL]: sum(calls) } });
  const result = (more = {}) => ({
    ...oldResult(1),
    model_usage_since_last_result: { [MODEL]: sum(1) },
    ...more,
  });
  const task = (subtype: string, more = {}) => record('system', { subtype, task_id: 't', ...more });
  const interrupt = record('user', { message: { content: '[Request interrupted by user]' } });

  test("keeps two turns' replies apart if a relay gives them one id", async () => {
    const inputs = [100, 250];
    const turns = inputs.flatMap((input_tokens) => [
      init(),
      reply(1, {}, { ...USAGE, input_tokens }),
      result(),
    ]);
    const { calls } = await listCalls({ paths: [scratch({ 'out.jsonl': jsonl(turns) })] });
    const cache = USAGE.cache_read_input_tokens + USAGE.cache_creation_input_tokens;
    const replies = [...calls].filter(({ kind }) => kind === 'call');
    expect(replies.map((it) => it.input_tokens)).toEqual(inputs.map((input) => input + cache));
  });

  test.each<[string, unknown[], string[]]>([
    [
      'a task that never ends',
      [init(), reply(1), task('task_started'), result()],
      ['run_unfinished'],
    ],
    [
      'a task that is stopped',
      [
        init(),
        reply(1),
        task('task_started'),
        task('task_notification', { status: 'stopped' }),
        result(),
      ],
      ['attempt_lost'],
    ],
    ['a kill and then a resume', [init(), init(), reply(1), result()], ['run_unfinished']],
    [
      'a failed compaction',
      [init(), record('system', { compact_result: 'failed' }), reply(1), result()],
      ['side_call_lost'],
    ],
    [
      'a retried timeout',
      [init(), record('system', { subtype: 'api_retry', error_status: 408 }), reply(1), result()],
      ['attempt_lost'],
    ],
    ['a lost first turn', [init(), reply(1), result({ result_index: 1 })], ['records_missing']],
    [
      "a subagent's dropped response",
      [
        init(),
        reply(1),
        record('tool_progress', { subagent_retry: { error_status: null } }),
        result(),
      ],
      ['attempt_lost'],
    ],
    [
      'a 529 before 2.1.294',
      [
        init('2.1.200'),
        record('system', { subtype: 'api_retry', error_status: 529 }),
        reply(1),
        oldResult(1),
      ],
      ['attempt_lost'],
    ],
    [
      'an aborted reply',
      [init(), reply(1, { aborted: true }), interrupt, result()],
      ['output_not_final'],
    ],
    ['a summary below the replies', [init(), reply(1), reply(2), result()], ['inconsistent_usage']],
  ])('%s is a loss', async (_name, records, codes) => {
    expect(codesOf(await auditFiles({ 'out.jsonl': jsonl(records) }, { assume: ['all'] }))).toEqual(
      codes,
    );
  });

  test.each<[string, Record<string, unknown[]>]>([
    [
      'two turns of one process',
      { a: [init('2.1.100'), reply(1), oldResult(1), init('2.1.100'), reply(2), oldResult(2)] },
    ],
    [
      'two processes in one file',
      { a: [init('2.1.100'), reply(1), oldResult(1), init('2.1.100'), reply(2), oldResult(1)] },
    ],
    [
      'two processes in two files',
      {
        a: [init('2.1.100'), reply(1), oldResult(1)],
        b: [init('2.1.100'), reply(2), oldResult(1)],
      },
    ],
    [
      'a resume that restores its summary',
      {
        a: [init('2.1.294'), reply(1), oldResult(1)],
        b: [init('2.1.294'), reply(2), oldResult(2)],
      },
    ],
  ])('%s count each call once', async (_name, streams) => {
    const files = Object.entries(streams).map(([name, records]) => [
      `${name}.jsonl`,
      jsonl(records),
    ]);
    expect((await auditFiles(Object.fromEntries(files))).totals.total_tokens).toBe(2 * CALL);
  });

  const title = { haiku: { ...sum(0), inputTokens: 450, outputTokens: 14 } };
  const titled = { ...oldResult(1), modelUsage: { [MODEL]: sum(1), ...title } };
  const refusal = record('assistant', {
    message: { model: '<synthetic>' },
    error: 'invalid_request',
  });
  test.each<[string, unknown[], string[], number]>([
    [
      'a side call in a later turn',
      [init('2.1.285'), reply(1), oldResult(1), init('2.1.285'), reply(2), oldResult(3)],
      ['claude_side_calls'],
      3 * CALL,
    ],
    ['a refusal with no status', [init(), refusal, reply(1), result()], [], CALL],
    [
      'a version that asks for a title',
      [init('2.1.222'), reply(1), oldResult(1)],
      ['claude_title_in_flight'],
      CALL,
    ],
    [
      'a title that came back',
      [init('2.1.222'), reply(1), titled],
      ['claude_side_calls'],
      CALL + 464,
    ],
    [
      'a title, where a resume restores usage',
      [init('2.1.285'), reply(1), titled],
      ['claude_may_be_resumed', 'claude_side_calls'],
      CALL + 464,
    ],
  ])('%s is no loss', async (_name, records, codes, total) => {
    const files = { 'out.jsonl': jsonl(records) };
    expect(codesOf(await auditFiles(files))).toEqual(codes);
    expect((await auditFiles(files, { assume: ['all'] })).totals.total_tokens).toBe(total);
  });

  test("a subagent's log shows the reply that broke off unseen", async () => {
    const notice = {
      type: 'user',
      sessionId: 's',
      agentId: 'a',
      parentUuid: null,
      message: { content: 'Your response above was cut off' },
    };
    const { totals } = await auditFiles(
      {
        'out.jsonl': jsonl([init('2.1.222'), reply(1), oldResult(2)]),
        'agent-a.jsonl': jsonl([notice]),
      },
      { assume: ['all'] },
    );
    expect([totals.input_tokens, totals.output_tokens]).toEqual([2 * 130, null]);
  });

  test('warnings on stderr between its lines change nothing', async () => {
    const [first, ...rest] = [init(), reply(1), result()].map((it) => JSON.stringify(it));
    const text = [
      '[WARN] slow disk',
      `no newline here: ${first}`,
      '\u001B[33mwarning\u001B[0m',
      ...rest,
    ].join('\n');
    expect((await auditFiles({ 'out.txt': text })).totals.total_tokens).toBe(CALL);
  });

  test("a call's placeholder output is not listed as its output", async () => {
    const { calls } = await listCalls({
      paths: [scratch({ 'out.jsonl': jsonl([init(), reply(1), result()]) })],
    });
    expect([...calls].map((it) => [it.kind, it.input_tokens, it.output_tokens])).toEqual([
      ['call', 130, null],
      ['remainder', 0, 5],
    ]);
  });

  test('output that may belong to a long-context call is not priced at the short rate', async () => {
    const usage = { ...USAGE, cache_read_input_tokens: 300_000 };
    const gained = { [MODEL]: sum(2, { cacheReadInputTokens: 300_100 }) };
    const records = [
      init(),
      reply(1, {}, usage),
      result({ usage, model_usage_since_last_result: gained }),
    ];
    const { totals, gaps } = await auditFiles({ 'out.jsonl': jsonl(records) }, { assume: ['all'] });
    expect([totals.input_tokens, totals.cost.estimated.amount_nano_usd]).toEqual([300_160, null]);
    expect(gaps.map((gap) => gap.code)).toEqual(['price_ambiguous']);
  });
});

describe("the Python SDK's messages", () => {
  const messages = linesOf(Object.values(filesOf('claude-code/python-sdk-asdict'))[0]!).map((it) =>
    JSON.parse(it),
  );
  const totalOf = async (text: string) =>
    (await auditFiles({ 'out.json': text }, { assume: ['all'] })).totals.total_tokens;

  test('can be one list, or name their class', async () => {
    expect(await totalOf(JSON.stringify(messages, null, 2))).toBe(36_424);
    expect(await totalOf(jsonl(messages.map((it) => ({ type: 'SdkMessage', ...it }))))).toBe(
      36_424,
    );
  });

  test('count a partial message no second time', async () => {
    const event = {
      type: 'message_start',
      message: { id: 'x', type: 'message', model: MODEL, usage: USAGE },
    };
    const partial = {
      uuid: 'e',
      session_id: messages[1].session_id,
      event,
      parent_tool_use_id: null,
    };
    expect(await totalOf(jsonl(messages.toSpliced(1, 0, partial)))).toBe(36_424);
  });

  test('have no total without their result', async () => {
    expect(await totalOf(jsonl(messages.slice(0, -1)))).toBeNull();
  });
});
