import { expect, test } from 'vitest';
import { GROUPINGS } from '../src/analysis/group.js';
import { audit, listCalls, type AuditOptions } from '../src/index.js';
import { auditFiles, codesOf, FIELDS, filesOf, fixture } from './support/fixtures.js';

const paths = ['claude-code', 'codex', 'hermes', 'fabric', 'deepagents'].map(fixture);
const add = (counts: (number | null)[]) =>
  counts.reduce((sum: number, count) => sum + (count ?? 0), 0);

test.each(GROUPINGS)('the groups by %s, and their subtotals, add up to the whole', async (by) => {
  const { groups, totals } = await audit({ paths: paths.slice(0, 3), by });
  const subtotals = groups.flatMap((group) => group.by_state);
  for (const field of ['input_tokens', 'cached_input_tokens', 'output_tokens'] as const) {
    expect(add(groups.map((it) => it.model_usage.observed[field]))).toBe(totals.observed[field]);
    expect(add(subtotals.map((it) => it.model_usage.observed[field]))).toBe(totals.observed[field]);
  }
});

test('the rows of `calls` add up to what was observed', async () => {
  const [{ totals }, list] = [await audit({ paths }), await listCalls({ paths })];
  const calls = [...list.calls];
  for (const field of FIELDS.filter((it) => it !== 'total_tokens')) {
    expect(add(calls.map((call) => call[field])), field).toBe(totals.observed[field]);
  }
});

const [rollout] = Object.values(filesOf('codex/plain-log'));
const startingAt = (time: string) =>
  rollout
    .toString()
    .replaceAll(/2027-01-02T[\d:.]+Z/g, time)
    .replace('"id":"', `"id":"${time}`);
const runs = {
  'sunday.jsonl': startingAt('2027-01-31T23:59:59.000Z'),
  'monday.jsonl': startingAt('2027-02-01T00:00:00.000Z'),
};

test.each<[AuditOptions, string[]]>([
  [{ by: 'week' }, ['2027-01-25', '2027-02-01']],
  [{ by: 'month' }, ['2027-01', '2027-02']],
  [{ by: 'day', until: '2027-01-31' }, ['2027-01-31']],
  [{ by: 'day', since: '2027-02-01' }, ['2027-02-01']],
  [{ by: 'day', since: '2027-02-01T01:00+01:00' }, ['2027-02-01']],
])('%j goes by UTC', async (options, keys) => {
  expect((await auditFiles(runs, options)).groups.map((group) => group.key)).toEqual(keys);
});

test('a run with no start is not dropped by a date', async () => {
  const report = await auditFiles({ ...runs, 'killed.jsonl': '' }, { since: '2027-02-01' });
  expect(codesOf(report)).toEqual(['empty_file', 'start_unknown']);
});
