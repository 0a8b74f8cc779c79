import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import sqlite from 'node-sqlite3-wasm';
import { expect, test } from 'vitest';
import { auditFiles, auditFixture, codesOf, filesOf } from '../support/fixtures.js';
import { jsonl, scratch } from '../support/scratch.js';

/** The plain run: three calls of gpt-5.4. */
const plain = filesOf('hermes/plain-both');
const exported = JSON.parse(String(plain['sessions.jsonl']));
const TOTAL = 24216;

function databaseAfter(script: string) {
  const path = join(scratch(plain), 'state.db');
  const database = new sqlite.Database(path);
  database.exec(`PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = OFF; ${script}`);
  database.close();
  return readFileSync(path);
}

const auditAfter = (script: string, files = {}) =>
  auditFiles({ 'state.db': databaseAfter(script), ...files }, { assume: ['all'] });

const sideCall = (task: string, provider = 'auto', url = '') => `
  INSERT INTO session_model_usage (session_id, model, task, billing_provider, billing_base_url,
    api_call_count, input_tokens, output_tokens, estimated_cost_usd)
  SELECT id, 'small', '${task}', '${provider}', '${url}', 1, 30, 4, 0.5 FROM sessions;`;

test('splits a run by model, across a side call, a switch and a branch', async () => {
  const { totals } = await auditFixture('hermes/chat-switch-branch-db', { assume: ['all'] });
  expect(totals.models?.map((it) => [it.model, it.total_tokens, it.requests])).toEqual([
    ['gpt-5.4', 9675, 2],
    ['gpt-5.4-mini', 4890, 1],
    ['kimi-k2.6', 13610, 3],
  ]);
});

test.each([
  [
    'a row seeded by an upgrade',
    `UPDATE session_model_usage SET first_seen = (SELECT started_at FROM sessions)`,
  ],
  ['a split that covers only part', 'UPDATE session_model_usage SET output_tokens = 1000'],
  [
    'an older schema',
    `DROP TABLE session_model_usage; DROP TABLE async_delegations;
    ALTER TABLE messages DROP COLUMN compacted`,
  ],
])("%s gives the total, and no model's", async (_, script) => {
  const { totals } = await auditAfter(script);
  expect(totals.total_tokens).toBe(TOTAL);
  expect(totals.models?.filter((it) => it.total_tokens !== null) ?? []).toEqual([]);
});

test.each([
  ['inconsistent_usage', 'UPDATE session_model_usage SET output_tokens = output_tokens + 1'],
  ['count_invalid', 'UPDATE sessions SET output_tokens = 9007199254740993'],
  [
    'call_unfinished',
    `INSERT INTO async_delegations (origin_session, parent_session_id, state,
    dispatched_at, updated_at) SELECT '', id, 'running', 1, 1 FROM sessions`,
  ],
  [
    'side_call_lost',
    `UPDATE messages SET content =
    char(0) || 'json:[{"text": "[CONTEXT COMPACTION]"}]' WHERE role = 'user'`,
  ],
  ['counts_unreliable', sideCall('vision', 'anthropic')],
  ['counts_unreliable', sideCall('vision', 'auto', 'https://api.anthropic.com/')],
])('shows the loss %s (%#)', async (code, script) => {
  expect(codesOf(await auditAfter(script))).toEqual([code]);
});

test('a side call over the Responses API spoils the cache split only', async () => {
  const { totals } = await auditAfter(sideCall('vision', 'openai-codex'));
  expect(totals).toMatchObject({ total_tokens: TOTAL + 34, cached_input_tokens: null });
  expect(totals.cost.harness_estimates).toEqual({ USD: 0.5 });
});

test('a saved background review closes that blind spot', async () => {
  const script = `UPDATE sessions SET api_call_count = 10; ${sideCall('background_review')}`;
  const report = await auditFiles({ 'state.db': databaseAfter(script) });
  expect(codesOf(report)).toEqual(['hermes_discarded_replies', 'inconsistent_usage']);
});

test("a newer export keeps an older database's side calls", async () => {
  const newer = {
    ...exported,
    api_call_count: 4,
    output_tokens: exported.output_tokens + 100,
    messages: [...exported.messages, exported.messages.at(-1)],
  };
  const { totals } = await auditAfter(sideCall('title_generation'), { 'a.jsonl': jsonl([newer]) });
  expect(totals).toMatchObject({ total_tokens: TOTAL + 100 + 34, requests: 5 });
});

test('a database that is cut short is a run with no total', async () => {
  const report = await auditFiles({ 'state.db': plain['state.db']!.subarray(0, 5000) });
  expect(codesOf(report)).toContain('corrupt_file');
});

test("another program's sessions table is left alone", async () => {
  const other = databaseAfter('ALTER TABLE sessions RENAME COLUMN input_tokens TO visits');
  const report = await auditFiles({ 'other.db': other, 'a.jsonl': jsonl([exported]) });
  expect(report.skipped).toEqual([expect.stringContaining('other.db')]);
});
