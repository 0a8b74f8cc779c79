import { join } from 'node:path';
import sqlite from 'node-sqlite3-wasm';
import { describe, expect, test } from 'vitest';
import { audit, listCalls } from '../../src/index.js';
import { auditFiles, cases, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { joinLines, linesOf } from '../support/mutations.js';
import { scratch } from '../support/scratch.js';

const START = Date.UTC(2027, 0, 4);
const header = { type: 'session', id: 's1', timestamp: new Date(START), cwd: '/project' };
const usage = {
  input: 100,
  output: 10,
  cacheRead: 50,
  cacheWrite: 0,
  reasoning: 0,
  totalTokens: 160,
};
const ZERO = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 0 };
const prompt = (more = {}) => ({ message: { role: 'user', ...more } });
const result = (more = {}) => ({ message: { role: 'toolResult', toolName: 'bash', ...more } });
const reply = (more = {}) => ({
  message: {
    role: 'assistant',
    api: 'openai-responses',
    model: 'gpt-5.4',
    stopReason: 'stop',
    usage,
    ...more,
  },
});
const empty = (stopReason: string, errorMessage?: string) =>
  reply({ stopReason, errorMessage, usage: ZERO });

/** One entry a second, each the child of the one before. */
function session(...entries: any[]) {
  const lines = entries.map(({ message, ...entry }, at) => ({
    type: 'message',
    id: `e${at}`,
    parentId: at === 0 ? null : `e${at - 1}`,
    timestamp: new Date(START + 1000 * at),
    message: message && { timestamp: START + 1000 * at, ...message },
    ...entry,
  }));
  return [header, ...lines].map((it) => JSON.stringify(it));
}

const auditSession = (...entries: object[]) =>
  auditFiles({ 's.jsonl': joinLines(session(...entries)) }, { assume: ['pi_unlogged_summary'] });

describe('a session file', () => {
  test.each<[string, object[], string[]]>([
    ['a refusal', [prompt(), empty('error', 'OpenAI API error (429): {}'), reply()], []],
    ['a timeout', [prompt(), empty('error', '408 {}'), reply()], ['attempt_lost']],
    [
      'an abort during a tool',
      [prompt(), reply(), result({ isError: true }), empty('aborted')],
      [],
    ],
    [
      'an abort before the reply',
      [prompt(), reply(), result(), empty('aborted')],
      ['call_unfinished'],
    ],
    [
      'a queued prompt',
      [prompt(), reply(), result(), prompt({ timestamp: START + 1500 }), reply()],
      [],
    ],
    ['a prompt after a kill', [prompt(), reply(), result(), prompt(), reply()], ['run_unfinished']],
    [
      'a wrong total',
      [prompt(), reply({ usage: { ...usage, totalTokens: 9 } })],
      ['inconsistent_usage'],
    ],
    ['a lost entry', [prompt(), { ...reply(), parentId: 'gone' }], ['records_missing']],
    [
      "a hook's summary",
      [prompt(), reply(), { type: 'compaction', fromHook: true }],
      ['pi_extension_usage'],
    ],
    [
      'a custom tool',
      [prompt(), reply(), result({ toolName: 'ask' }), reply()],
      ['pi_extension_usage'],
    ],
  ])('with %s', async (_, entries, codes) => {
    expect(codesOf(await auditSession(...entries))).toEqual(codes);
  });

  test('old Google input already holds the cache, as its total shows', async () => {
    const old = reply({ api: 'google-generative-ai', usage: { ...usage, totalTokens: 110 } });
    const { totals } = await auditSession(prompt(), old, prompt(), reply());
    expect(totals).toMatchObject({ input_tokens: 100 + 150, cache_write_input_tokens: null });
  });

  test('a summary belongs to the model of its own branch', async () => {
    const summary = { type: 'branch_summary', parentId: 'e1', usage };
    const report = await auditSession(
      prompt(),
      reply(),
      prompt(),
      reply({ model: 'other' }),
      summary,
    );
    expect(report.totals.models).toMatchObject([
      { model: 'gpt-5.4', input_tokens: 300 },
      { model: 'other', input_tokens: 150 },
    ]);
  });

  test("only the provider's own cost is a reported cost", async () => {
    const costOf = async (totalFromProvider: boolean) => {
      const priced = reply({ usage: { ...usage, cost: { total: 0.25, totalFromProvider } } });
      return (await auditSession(prompt(), priced)).totals.cost.reported.amount_nano_usd;
    };
    expect([await costOf(true), await costOf(false)]).toEqual([250_000_000, null]);
  });

  test('that is older than its stream is a loss, and the newer reply still counts', async () => {
    const files = filesOf('pi/switch-and-429-both');
    const log = Object.keys(files).find((name) => name.startsWith('sessions'))!;
    const lines = linesOf(files[log]!);
    const end = lines.findIndex((line) => line.includes('"stopReason":"stop"')) + 1;
    const report = await auditFiles({ ...files, [log]: joinLines(lines.slice(0, end)) });
    expect(codesOf(report)).toEqual(['file_out_of_date']);
    expect(report.totals.observed.input_tokens).toBe(77858);
  });
});

test.each(['sessions', 'run'])('replies with no ids in %s count once', async (start) => {
  const files = filesOf('pi/cache-warm-both');
  const name = Object.keys(files).find((it) => it.startsWith(start))!;
  const redacted = files[name]!.toString().replaceAll('"responseId"', '"redacted"');
  const { totals } = await auditFiles({ ...files, [name]: redacted }, { assume: ['all'] });
  expect(totals.total_tokens).toBe(259_764);
});

test("a subagent's nested replies are calls of its own thread", async () => {
  const { calls } = await listCalls({ paths: [fixture('pi/subagent-log')] });
  expect([...calls].map(({ subagent, model, tools }) => [subagent, model, tools])).toEqual([
    [null, 'claude-sonnet-4-6', ['subagent']],
    ['scout', 'kimi-k2.6', ['read']],
    ['scout', 'kimi-k2.6', []],
    [null, 'claude-sonnet-4-6', []],
  ]);
});

test("OpenClaw's database is read, without its bookkeeping replies", async () => {
  const path = join(scratch({}), 'openclaw-agent.sqlite');
  const database = new sqlite.Database(path);
  database.exec('CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd)');
  const lines = session(prompt(), reply(), reply({ provider: 'openclaw', usage: ZERO }));
  for (const [seq, line] of lines.entries()) {
    // A zstd frame of one raw block.
    const frame = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0, 0, 0, 0, ...Buffer.from(line)]);
    frame.writeUIntLE(line.length * 8 + 1, 6, 3);
    const stored = seq === 2 ? [null, frame] : [line, null];
    database.run('INSERT INTO transcript_events VALUES (?, ?, ?, ?)', ['s1', seq, ...stored]);
  }
  database.close();
  const report = await audit({ paths: [path] });
  expect(report.totals.observed).toMatchObject({ input_tokens: 150, requests: 1 });
  expect(codesOf(report).sort()).toEqual(['pi_extension_usage', 'pi_unlogged_summary']);
});

test("a stop reason that is the name of an object's member is no outcome", async () => {
  const { runs } = await auditSession(prompt(), reply({ stopReason: 'constructor' }));
  expect(runs).toMatchObject([{ outcome: 'unknown' }]);
});

test.each(['cache-warm-both', 'summary-retry-both', 'tool-usage-both'])(
  'the events of %s count once if they were appended twice',
  async (name) => {
    const files = filesOf(`pi/${name}`);
    const lines = linesOf(files['run-1.jsonl']!);
    const twice = { ...files, 'run-1.jsonl': joinLines([...lines, ...lines.slice(1)]) };
    const { truth } = cases.find((it) => it.name === `pi/${name}`)!;
    const { observed } = (await auditFiles(twice)).totals;
    expect(observed.input_tokens).toBe((truth.observed ?? truth.provable).input_tokens);
  },
);
