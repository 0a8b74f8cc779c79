import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import sqlite from 'node-sqlite3-wasm';
import { describe, expect, test } from 'vitest';
import { scanDatabase } from '../../src/extractors/opencode/scan.js';
import { audit, listCalls, showRun } from '../../src/index.js';
import { withDatabase } from '../../src/input/sqlite.js';
import { auditFiles, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { joinLines } from '../support/mutations.js';
import { scratch } from '../support/scratch.js';

const START = Date.UTC(2027, 0, 4);
const UNLOGGED = 'opencode_unlogged_calls';
const tokens = { input: 100, output: 30, reasoning: 10, cache: { read: 50, write: 5 } };
const time = { created: START + 1, completed: START + 2 };

function exportOf(info: object, messages: object[]) {
  const numbered = messages.map((it, at) => ({ id: `msg_${at}`, ...it }));
  return JSON.stringify({
    info: { id: 'ses_a', time: { created: START }, ...info },
    messages: numbered,
  });
}

function changedDatabase(name: string, sql: string) {
  const path = join(scratch(filesOf(`opencode/${name}`)), 'opencode.db');
  const database = new sqlite.Database(path);
  database.exec(`PRAGMA locking_mode = EXCLUSIVE; ${sql}`);
  database.close();
  return path;
}

test.each([
  ['1.19.5', 'openai', 195, [155, 40], []],
  ['1.1.65', 'openai', 185, [155, 30], []],
  ['1.1.65', 'openai', 195, [155, 40], []],
  ['1.0.98', 'openai', undefined, [155, 30], ['opencode_old_counts']],
  ['1.0.61', 'openai', undefined, [100, 30], ['opencode_old_counts']],
  ['1.3.4', 'anthropic', 195, [100, 40], ['opencode_old_counts']],
  ['1.19.5', 'openai', 7, [155, 40], ['inconsistent_usage']],
])('counts of %s on %s with the total %s', async (version, providerID, total, expected, codes) => {
  const info = { id: 'msg_1', role: 'assistant', modelID: 'm', providerID, time };
  const parts = [
    { id: 'prt_1', messageID: 'msg_1', type: 'step-finish', tokens: { ...tokens, total } },
  ];
  const report = await auditFiles(
    { 'a.json': exportOf({ version }, [{ info, parts }]) },
    { assume: [UNLOGGED] },
  );
  const { input_tokens, output_tokens } = report.totals.observed;
  expect([[input_tokens, output_tokens], codesOf(report)]).toEqual([expected, codes]);
});

describe('a 2.x export', () => {
  const reply = { type: 'assistant', model: { id: 'm' }, time, finish: 'stop', tokens };
  const failed = (status: number) => ({ type: 'assistant', time, error: { status } });
  test.each<[string, object[], string[]]>([
    ['a refusal', [failed(429), reply], []],
    ['a timeout', [failed(408), reply], ['attempt_lost']],
    ['an unanswered prompt', [reply, { type: 'user', time }], ['run_unfinished']],
    ['a kill during a tool', [{ ...reply, finish: 'tool-calls' }], ['run_unfinished']],
    [
      'an abort during a tool',
      [
        { ...reply, error: { type: 'aborted' } },
        { type: 'idle', time },
      ],
      [],
    ],
    [
      'a running compaction',
      [reply, { type: 'compaction', time, status: 'running' }],
      ['run_unfinished'],
    ],
    [
      'a failed compaction',
      [reply, { type: 'compaction', time, status: 'failed' }],
      ['side_call_lost'],
    ],
    ['more usage than its counters', [reply, reply], ['inconsistent_usage']],
  ])('with %s', async (_, messages, codes) => {
    const file = exportOf({ location: { directory: '/project' }, tokens }, messages);
    expect(codesOf(await auditFiles({ 'a.json': file }, { assume: [UNLOGGED] }))).toEqual(codes);
  });
});

describe('a stream', () => {
  const part = (type: string, more = {}) => ({ part: { type, messageID: 'msg_9', ...more } });
  const [start, text, finish] = [part('step-start'), part('text'), part('step-finish', { tokens })];
  const streamOf = (events: object[]) =>
    joinLines(
      events.map((it, at) =>
        JSON.stringify({ type: 'error', timestamp: START + 9 + at, sessionID: 'ses_a', ...it }),
      ),
    );

  test.each<[string, object[], string[]]>([
    ['a last refusal', [start, finish, start, { error: { status: 400 } }], []],
    ['a retry after output', [start, text, start, finish], ['attempt_lost']],
    [
      'a retry in 1.x',
      [start, start, part('step-finish', { tokens: { ...tokens, total: 195 } })],
      ['attempt_lost'],
    ],
    ['no end', [start, finish, start], ['run_unfinished']],
  ])('with %s', async (_, events, codes) => {
    const report = await auditFiles(
      { 'a.jsonl': streamOf(events) },
      { assume: ['opencode_stream_only'] },
    );
    expect(codesOf(report)).toEqual(codes);
  });

  test('that is newer than its saved session is a loss', async () => {
    const files = {
      'a.json': exportOf({}, [{ type: 'idle', time }]),
      'a.jsonl': streamOf([start, finish]),
    };
    expect(codesOf(await auditFiles(files, { assume: [UNLOGGED] }))).toEqual(['file_out_of_date']);
  });
});

describe('a database', () => {
  test.each(['v1-undo-fork-db', 'upgraded-db', 'v2-family-db'])(
    '%s is asked nothing about credentials',
    (name) =>
      withDatabase(fixture(`opencode/${name}/opencode.db`), async (database) => {
        expect(database.tables).toContain('credential');
        const opened = new Set<unknown>();
        // SQLite's own plan names every table that a query opens.
        const rows = (sql: string) => {
          for (const { opcode, p2 } of database.rows(`EXPLAIN ${sql}`)) {
            if (opcode !== 'OpenRead') continue;
            const query = 'SELECT tbl_name FROM sqlite_master WHERE rootpage = ?';
            for (const { tbl_name } of database.rows(query, Number(p2))) opened.add(tbl_name);
          }
          return database.rows(sql);
        };
        scanDatabase({ ...database, rows }, 'opencode.db');
        const allowed = /^(?:session(?:_v2|_message)?|message|part|event(?:_sequence)?)$/;
        expect(opened).toContain('session_message');
        expect([...opened].filter((table) => !allowed.test(String(table)))).toEqual([]);
      }),
  );

  test.each([
    ['an event is gone', 'DELETE FROM event WHERE seq = 1'],
    ['the last events are gone', 'UPDATE event_sequence SET seq = seq + 1'],
    [
      'a model wrote the title',
      `UPDATE event SET data = replace(data, '"Notes', '"New session - ')`,
    ],
  ])('is not exact if %s', async (_, sql) => {
    const report = await audit({ paths: [changedDatabase('v1-undo-fork-db', sql)] });
    expect(codesOf(report)).toEqual([UNLOGGED]);
  });

  test('with no tables is a loss', async () => {
    const path = join(scratch({}), 'opencode.db');
    const database = new sqlite.Database(path);
    database.exec('CREATE TABLE gone (id); DROP TABLE gone');
    database.close();
    expect(codesOf(await audit({ paths: [path] }))).toEqual(['related_file_missing']);
  });

  test("gives a subagent's calls its name, and the counters' rest no model", async () => {
    const calls = [...(await listCalls({ paths: [fixture('opencode/v2-family-db')] })).calls];
    const ofSubagent = calls.filter(({ subagent }) => subagent === 'general');
    expect(ofSubagent.map(({ model, tools }) => [model, tools])).toEqual([
      ['kimi-k2.6', ['read']],
      ['kimi-k2.6', []],
    ]);
    expect(calls.filter(({ model }) => model === null)).toHaveLength(1);
  });
});

describe('a file that is named brings in the rest of its run', () => {
  test.each([
    ['v1-subagent-export', 'export-1.json', 69662],
    ['v1-subagent-export', 'export-2.json', 69662],
    ['v1.1-storage-tree', 'storage/session/global/ses_d1ea5ba51ffeUGEfiIWwTRqMqr.json', 63074],
  ])('%s/%s', async (name, file, input) => {
    const report = await audit({
      paths: [fixture(`opencode/${name}/${file}`)],
      assume: [UNLOGGED],
    });
    expect(report.totals.input_tokens).toBe(input);
  });

  test.each(['export-1.json', 'export-2.json'])('and %s without it is a loss', async (file) => {
    const files = { [file]: readFileSync(fixture(`opencode/v1-subagent-export/${file}`)) };
    expect(codesOf(await auditFiles(files, { assume: [UNLOGGED] }))).toEqual([
      'related_file_missing',
    ]);
  });
});

test.each(['session', 'message', 'part'])(
  'a storage tree without its %s folder is a loss',
  async (kind) => {
    const files = Object.entries(filesOf('opencode/v1.1-storage-tree'));
    const rest = files.filter(([path]) => !path.startsWith(join('storage', kind, '/')));
    const report = await auditFiles(Object.fromEntries(rest), { assume: [UNLOGGED] });
    expect(codesOf(report)).toEqual(['related_file_missing']);
  },
);

test("OpenCode's own cost is not held against an estimate that lacks some calls", async () => {
  // The calls on Anthropic have no price, since the lifetime of their cache writes is not saved.
  const { disagreements } = await showRun('ses_d1ea5ba51', {
    paths: [fixture('opencode/v1.1-storage-tree')],
  });
  expect(disagreements).toEqual([]);
});
