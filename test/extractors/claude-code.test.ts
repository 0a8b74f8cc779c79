import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { claudeCode } from '../../src/extractors/claude-code/index.js';
import { newSurroundings } from '../../src/pipeline/surroundings.js';
import { audit } from '../../src/index.js';
import { auditFiles, codesOf, filesOf, fixture, totalsOf } from '../support/fixtures.js';
import { linesOf } from '../support/mutations.js';
import { jsonl, scratch } from '../support/scratch.js';
import { CALL, MODEL, sum, USAGE } from './claude-code-records.js';

describe('a session log', () => {
  const say = (type: string, more: object) => ({
    parentUuid: 'earlier',
    sessionId: 's',
    entrypoint: 'sdk-cli',
    type,
    ...more,
  });
  const user = (content: string, more = {}) =>
    say('user', { message: { role: 'user', content }, ...more });
  const opening = user('Hello.', { parentUuid: null });
  const request = (n: number) => ({
    type: 'api-request',
    sessionId: 's',
    id: `r${n}`,
    base: n > 1 ? `r${n - 1}` : undefined,
  });
  const reply = (n: number, message = {}, more = {}) =>
    say('assistant', {
      message: {
        id: `m${n}`,
        model: MODEL,
        content: [],
        stop_reason: 'end_turn',
        usage: USAGE,
        ...message,
      },
      requestRef: `r${n}`,
      timestamp: `2027-01-01T00:00:0${n}.000Z`,
      ...more,
    });
  const oldReply = (n: number, message = {}) => reply(n, message, { requestRef: undefined });
  const costState = (calls: number, model = MODEL) => ({
    type: 'cost-state',
    sessionId: 's',
    modelUsage: { [model]: sum(calls) },
  });
  const error = (status?: number) => say('system', { subtype: 'api_error', error: { status } });
  const compaction = say('system', { subtype: 'compact_boundary', parentUuid: null });
  const turn = [opening, request(1), reply(1)];
  const uses = (name: string) => ({ content: [{ type: 'tool_use', id: 't', name }] });
  const webFetch = uses('WebFetch');
  const toolResult = (content: string, toolUseResult?: object) =>
    say('user', {
      message: { content: [{ type: 'tool_result', tool_use_id: 't', content }] },
      toolUseResult,
    });
  const usingTool = (name: string, result: object) => [
    opening,
    request(1),
    reply(1, uses(name)),
    result,
    costState(1),
  ];
  const notice = (text: string, more = {}) =>
    say('assistant', {
      message: { model: '<synthetic>', content: [{ text }] },
      isApiErrorMessage: true,
      ...more,
    });
  const retried = (failure: object) => [
    opening,
    request(1),
    failure,
    request(2),
    reply(2),
    costState(1),
  ];
  const title = { type: 'ai-title', sessionId: 's' };

  test.each<[string, unknown[], string[]]>([
    ['a request with no answer', [...turn, request(2), costState(1)], ['run_unfinished']],
    [
      'a 529',
      [opening, request(1), error(529), request(2), reply(2), costState(1)],
      ['attempt_lost'],
    ],
    [
      'an error with no status',
      [opening, request(1), error(), request(2), reply(2), costState(1)],
      ['attempt_lost'],
    ],
    [
      'an interrupt before any reply',
      [...turn, request(2), user('[Request interrupted by user]'), costState(1)],
      ['attempt_lost'],
    ],
    ['a timeout', retried(error(408)), ['attempt_lost']],
    [
      'a timeout that only its text shows',
      retried(notice('API Error: 499', { error: 'invalid_request' })),
      ['attempt_lost'],
    ],
    [
      'a prompt that a content filter bills',
      retried(notice('API Error: 400 content_filter')),
      ['attempt_lost'],
    ],
    [
      "a web tool's broken call",
      usingTool('WebFetch', toolResult('API Error: Connection lost')),
      ['side_call_lost'],
    ],
    [
      'a failed compaction',
      [
        ...turn,
        say('system', { content: '<local-command-stderr>Error during compaction: x' }),
        costState(1),
      ],
      ['side_call_lost'],
    ],
    [
      "a subagent's absent log",
      usingTool('Agent', toolResult('', { agentId: 'a' })),
      ['related_file_missing'],
    ],
    ['a reply whose request is gone', [...turn, reply(2), costState(2)], ['records_missing']],
    [
      'a compaction after the last summary',
      [...turn, costState(1), compaction],
      ['side_call_lost'],
    ],
    ['a lost head', [request(1), reply(1), costState(1)], ['records_missing']],
    [
      'a head lost up to a compaction',
      [compaction, request(1), reply(1), costState(1)],
      ['records_missing'],
    ],
    [
      "a workflow's absent logs",
      [...turn, user('', { toolUseResult: { runId: 'w' } }), costState(1)],
      ['related_file_missing'],
    ],
    [
      'a summary of unknown shape',
      [...turn, { ...costState(1), modelUsage: { [MODEL]: { in: 1 } } }],
      ['format_unsupported'],
    ],
    [
      'side calls of an earlier process, in an open session',
      [...turn, costState(2), request(2), reply(2), request(3), reply(3)],
      ['side_call_lost'],
    ],
    ['a web tool in an old log', [opening, oldReply(1, webFetch)], ['side_call_lost']],
    [
      'an interrupt in an old log',
      [opening, oldReply(1), user('[Request interrupted by user]')],
      ['attempt_lost'],
    ],
    ['a reply with no id', [opening, oldReply(1, { id: undefined })], ['records_missing']],
    [
      'a negative count',
      [opening, oldReply(1, { usage: { ...USAGE, output_tokens: -5 } })],
      ['count_invalid'],
    ],
  ])('%s is a loss that no assumption lifts', async (_name, records, codes) => {
    expect(codesOf(await auditFiles({ 's.jsonl': jsonl(records) }, { assume: ['all'] }))).toEqual(
      codes,
    );
  });

  test.each<[string, unknown[], number]>([
    [
      'a declined tool',
      [opening, oldReply(1), user('[Request interrupted by user for tool use]')],
      CALL,
    ],
    ['a refusal with no status', retried(notice('No.', { error: 'rate_limit' })), CALL],
    ["a web tool's refused call", usingTool('WebFetch', toolResult('API Error: 429')), CALL],
    [
      'tool output like an error',
      usingTool('Bash', toolResult('API Error: Connection lost')),
      CALL,
    ],
    ['tool output like a spawn', usingTool('mcp__ci__start', toolResult('', { runId: 'w' })), CALL],
    [
      'an input that a gateway corrects on the last line',
      [
        opening,
        oldReply(1, { stop_reason: null, usage: { ...USAGE, input_tokens: 3 } }),
        oldReply(1),
      ],
      CALL,
    ],
    [
      'a resumed session that is still open',
      [...turn, costState(1), request(2), reply(2)],
      2 * CALL,
    ],
    [
      'an unknown record',
      [...turn, { type: 'novelty', sessionId: 's', usage: USAGE }, costState(1)],
      CALL,
    ],
  ])('%s is no loss', async (_name, records, total) => {
    const { totals } = await auditFiles({ 's.jsonl': jsonl(records) }, { assume: ['all'] });
    expect(totals.total_tokens).toBe(total);
  });

  test.each<[string, unknown[], string[]]>([
    ['a plain run', [...turn, costState(1)], []],
    ['a summary above the lines', [...turn, costState(2)], ['claude_side_calls']],
    ['a title', [title, ...turn, costState(1)], ['claude_side_calls']],
    ['a web tool', usingTool('WebSearch', toolResult('')), ['claude_side_calls']],
    [
      'an SDK run with no title',
      [...turn, user('', { entrypoint: 'sdk-ts' }), costState(1)],
      ['claude_title_in_flight'],
    ],
  ])('%s has these blind spots', async (_name, records, codes) => {
    expect(codesOf(await auditFiles({ 's.jsonl': jsonl(records) }))).toEqual(codes);
  });

  test.each([
    ['login', 'cli', true],
    ['login', 'sdk-cli', false],
    ['key', 'cli', false],
  ])('with a %s under %s, a quota check is %s', async (credential, entrypoint, expected) => {
    const route = { type: 'api-request-route', sessionId: 's', provider: 'firstParty', credential };
    const { runs } = await auditFiles({
      's.jsonl': jsonl([route, ...turn, user('', { entrypoint }), costState(1)]),
    });
    expect(runs[0]!.findings.some((it) => it.detail?.includes('quota check'))).toBe(expected);
  });

  test.each([
    ['input', { input_tokens: 11 }],
    ['output', { output_tokens: 6 }],
  ])(
    "a relay's one id does not join two sessions' replies that differ in %s",
    async (_name, more) => {
      const other = [opening, oldReply(1, { usage: { ...USAGE, ...more } })];
      const { totals } = await auditFiles({
        's.jsonl': jsonl([opening, oldReply(1)]),
        't.jsonl': jsonl(other.map((record) => ({ ...record, sessionId: 't' }))),
      });
      expect(totals.observed.total_tokens).toBe(2 * CALL + 1);
    },
  );

  test('a time that is no text does not stop the audit', async () => {
    const odd = { ...oldReply(1, { id: undefined }), timestamp: { toString: 1 } };
    const { totals } = await auditFiles({ 's.jsonl': jsonl([opening, odd]) });
    expect([totals.total_tokens, totals.observed.total_tokens]).toEqual([null, CALL]);
  });

  test('side calls under an alias belong to the model that served it', async () => {
    const { totals } = await auditFiles(
      {
        's.jsonl': jsonl([...turn, costState(3, 'house-alias')]),
      },
      { assume: ['claude_side_calls'] },
    );
    expect(totals.models?.map((it) => [it.model, it.total_tokens])).toEqual([[MODEL, 3 * CALL]]);
  });

  test('an alias that two models served leaves the total known and the split unknown', async () => {
    const records = [
      ...turn,
      request(2),
      reply(2, { model: 'other' }),
      costState(3, 'house-alias'),
    ];
    const { totals } = await auditFiles(
      { 's.jsonl': jsonl(records) },
      { assume: ['claude_side_calls'] },
    );
    expect(totals.total_tokens).toBe(3 * CALL);
    expect(totals.models?.map((it) => [it.total_tokens, it.observed.total_tokens])).toEqual([
      [null, CALL],
      [null, CALL],
    ]);
  });

  test("a fork's lines choose between the summaries that follow one reply", async () => {
    const copy = reply(1, {}, { requestSessionId: 's' });
    const fork = [opening, copy, request(2), reply(2), costState(3)];
    const { runs } = await auditFiles(
      {
        's.jsonl': jsonl([...turn, costState(1), compaction, costState(2)]),
        'f.jsonl': jsonl(fork.map((record) => ({ ...record, sessionId: 'f' }))),
      },
      { assume: ['claude_side_calls'] },
    );
    expect(runs.map((run) => run.model_usage.total_tokens).sort()).toEqual([CALL, 2 * CALL]);
  });

  test('a chain of 1,000 forks counts each call once', async () => {
    const forks = Array.from({ length: 1000 }, (_, n) => {
      const copy = reply(1, { id: `m${n - 1}` }, { requestSessionId: `s${n - 1}` });
      const records = [
        opening,
        ...(n > 0 ? [copy] : []),
        request(1),
        reply(1, { id: `m${n}` }),
        costState(n + 1),
      ];
      return jsonl(records.map((record) => ({ ...record, sessionId: `s${n}` })));
    });
    const { totals, runs } = await auditFiles({ 'all.jsonl': forks.join('') });
    expect([runs.length, totals.total_tokens]).toEqual([1000, 1000 * CALL]);
  });
});

test.each([
  [['input_tokens']],
  [['output_tokens']],
  [['output_tokens', 'cache_read_input_tokens']],
])('a reply without %j does not count as zero', async (fields) => {
  const [log] = Object.values(filesOf('claude-code/plain-log'));
  const without = (key: string, value: unknown) => (fields.includes(key) ? undefined : value);
  const records = linesOf(log).map((line) => JSON.parse(line, without));
  const report = await auditFiles({ 'a.jsonl': jsonl(records) }, { assume: ['all'] });
  expect([report.totals.input_tokens, report.totals.output_tokens]).toEqual([null, null]);
  expect(codesOf(report)).toContain('reply_without_usage');
});

test('a fork without its parent has no baseline', async () => {
  const fork = Object.entries(filesOf('claude-code/fork-log')).filter(
    ([name]) => !name.startsWith('1111'),
  );
  const report = await auditFiles(Object.fromEntries(fork));
  expect(codesOf(report)).toEqual(['related_file_missing']);
  expect(report.totals.observed.input_tokens).toBe(409 + 1123 + 5618);
});

test('a log that lacks a streamed reply is stale', async () => {
  const files = filesOf('claude-code/blocks-both');
  const newer = linesOf(files['stdout.jsonl']!)
    .join('\n')
    .replaceAll(/"id":"msg_/g, '"id":"msg_later');
  expect(codesOf(await auditFiles({ ...files, 'stdout.jsonl': newer }))).toEqual([
    'file_out_of_date',
  ]);
});

test.each([
  ['subagents-log', '*.jsonl'],
  ['subagents-log', '*/subagents/agent-a6*.jsonl'],
  ['v2.0-interactive-log', 'b9*.jsonl'],
])('naming %s/%s brings the rest of the run', async (name, glob) => {
  const folder = fixture(`claude-code/${name}`);
  const [named, whole] = [
    await audit({ paths: [`${folder}/${glob}`] }),
    await audit({ paths: [folder] }),
  ];
  expect(named.runs.map((run) => run.files)).toEqual(whole.runs.map((run) => run.files));
  expect(totalsOf(named.totals.observed)).toEqual(totalsOf(whole.totals.observed));
});

test.each(['plain-log', 'sigint-log', 'background-stream', 'constant-message-id-log'])(
  'a copy of %s that is cut at a line end, or torn, changes nothing',
  async (name) => {
    const files = filesOf(`claude-code/${name}`);
    const [path, content] = Object.entries(files)[0]!;
    const lines = linesOf(content);
    const { totals } = await auditFiles(files);
    for (let cut = 1; cut < lines.length; cut++) {
      const head = lines.slice(0, cut).join('\n');
      const copies = { [`0/${path}`]: head, [`1/${path}`]: `${head}\n${lines[cut]!.slice(0, 20)}` };
      expect((await auditFiles({ ...files, ...copies })).totals).toEqual(totals);
    }
  },
);

test("Claude Desktop's sessions are found by default, and its documents are not read", () => {
  const session = '.config/Claude/local-agent-mode-sessions/account/organisation/local_1';
  const home = scratch({
    [`${session}/.claude/projects/p/s.jsonl`]: '',
    [`${session}/outputs/a.json`]: '',
  });
  const places = claudeCode.defaultPaths!({}, home, newSurroundings());
  expect(places).toContain(join(home, session, '.claude/projects'));
  expect(places.filter((it) => !it.endsWith('projects'))).toEqual([]);
});
