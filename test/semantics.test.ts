/** Holds docs/semantics.md to what the program does. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { modelUsageSchema } from '../src/accounting/model-usage-schema.js';
import { COUNT_FIELDS } from '../src/accounting/counts.js';
import { GAP_KINDS, GAP_REASONS } from '../src/accounting/gaps.js';
import { STATES } from '../src/accounting/tally.js';
import { ROOT } from './support/cli.js';
import { auditRecords, llm, relayRun } from './support/exports.js';
import { auditFixture } from './support/fixtures.js';

const page = readFileSync(join(ROOT, 'docs/semantics.md'), 'utf8');
const namesIn = (text = '') => [...text.matchAll(/`([^`]+)`/g)].map((match) => match[1]!);

/** The rows of the table whose first heading is this. */
function table(heading: string) {
  const block = page.split('\n\n').find((it) => it.split('|')[1]?.trim() === heading)!;
  const rows = block.split('\n').slice(2);
  return rows.map((row) =>
    row
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}

const keysIn = (heading: string) => table(heading).flatMap(([name]) => namesIn(name));

test('the field tables name the fields of a report', async () => {
  const { totals } = await auditFixture('atof/costs');
  expect(keysIn('Field')).toEqual(Object.keys(totals.observed));
  expect(Object.keys(modelUsageSchema.shape.cost.shape)).toEqual(
    expect.arrayContaining(keysIn('Field of `cost`')),
  );
});

const ENVELOPES: Record<string, (usage: object) => object> = {
  Anthropic: (usage) => ({ stop_reason: 'end_turn', usage }),
  Gemini: (usageMetadata) => ({ candidates: [{ finishReason: 'STOP' }], usageMetadata }),
  OCI: (usage) => ({ chatResponse: { usage } }),
};

test.each(table('API'))('%s is normalized as its row says', async (api, ...cells) => {
  // Powers of two, largest first: each sum is unique, and each whole is above its parts.
  const paths = [...new Set(cells.flatMap(namesIn))];
  const valueOf = (path: string) => 2 ** (10 - paths.indexOf(path));
  const usage: Record<string, any> = {};
  for (const path of paths) {
    const [outer, inner] = path.split('.') as [string, string?];
    usage[outer] = inner ? { ...usage[outer], [inner]: valueOf(path) } : valueOf(path);
  }
  const body = ENVELOPES[api]?.(usage) ?? { usage };
  const { totals } = await auditRecords({ 'a.jsonl': relayRun(llm('a', body)) });
  const sums = cells.map((cell) =>
    cell === 'null' ? null : namesIn(cell).reduce((sum, path) => sum + valueOf(path), 0),
  );
  expect(COUNT_FIELDS.map((field) => totals[field])).toEqual(sums);
});

test('the kinds, states and reasons are those of the page', () => {
  expect(keysIn('Kind')).toEqual(GAP_KINDS);
  expect(
    table('Kind')
      .flatMap((row) => namesIn(row[2]))
      .reverse(),
  ).toEqual(STATES);
  expect(namesIn(/a\s`reason`\s\(([^)]+)\)/.exec(page)?.[1])).toEqual(GAP_REASONS);
});

test.each([
  ['ATOF, or ATIF with events', 'atof/subagents'],
  ['Other ATIF', 'atif/relay-subagents-steps-only'],
  ['OTLP', 'otlp/five-codecs-genai'],
  ['Provider batch', 'provider/anthropic-batch'],
  ['Provider log', 'provider/mixed-responses'],
])('a healthy run of %s has the state that the page gives', async (source, name) => {
  const row = table('Source').find(([first]) => first === source);
  expect((await auditFixture(name)).runs.map((run) => run.state)).toEqual(namesIn(row?.[1]));
});

test('the keys of schema_version 1 are all still there', async () => {
  const report = await auditFixture('atof/errors', { by: 'agent' });
  const expectKeys = (value: object | undefined, keys: string) =>
    expect(Object.keys(value ?? {})).toEqual(expect.arrayContaining(keys.split(' ')));
  expect(report.schema_version).toBe(1);
  expectKeys(report, 'assumed totals by_state gaps groups runs skipped');
  expectKeys(report.groups[0], 'key runs runs_known model_usage');
  expectKeys(
    report.runs[0],
    'id harness state outcome started_at files labels model_usage findings',
  );
  expectKeys(report.runs[0]?.findings[0], 'code file line');
  expectKeys(report.totals, `${keysIn('Field').join(' ')} observed gaps models cost`);
  expectKeys(report.totals.gaps[0], 'dimensions reason code kind');
  expectKeys(report.totals.cost.reported, 'amount_nano_usd observed_nano_usd');
});
