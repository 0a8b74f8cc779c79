/** Holds the manual's tables to what the program does. */
import { expect, test } from 'vitest';
import { COUNT_FIELDS } from '../src/accounting/counts.js';
import { GAP_KINDS, GAP_REASONS } from '../src/accounting/gaps.js';
import { STATES } from '../src/accounting/tally.js';
import { audit, check, compareGroups, listCalls, listRuns, showRun } from '../src/index.js';
import { auditRecords, llm, relayRun } from './support/exports.js';
import { auditFixture, fixture } from './support/fixtures.js';
import { pageAt, tableOf } from './support/pages.js';

const concepts = pageAt('docs/concepts.md');
const namesIn = (text = '') => [...text.matchAll(/`([^`]+)`/g)].map((match) => match[1]!);

const ENVELOPES: Record<string, (usage: object) => object> = {
  Anthropic: (usage) => ({ stop_reason: 'end_turn', usage }),
  Gemini: (usageMetadata) => ({ candidates: [{ finishReason: 'STOP' }], usageMetadata }),
  'Gemini Interactions': (usage) => ({ object: 'interaction', status: 'completed', usage }),
  OCI: (usage) => ({ chatResponse: { usage } }),
};

test.each(tableOf(pageAt('docs/reference/providers.md'), 'API'))(
  '%s is normalized as its row says',
  async (api, ...cells) => {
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
  },
);

test('the kinds, states and reasons are those of the page', () => {
  const kinds = tableOf(concepts, 'Kind');
  expect(kinds.flatMap(([name]) => namesIn(name))).toEqual(GAP_KINDS);
  expect(kinds.flatMap((row) => namesIn(row[2])).reverse()).toEqual(STATES);
  expect(namesIn(/a\s`reason`\s\(([^)]+)\)/.exec(concepts)?.[1])).toEqual(GAP_REASONS);
});

test.each([
  ['NeMo Relay', 'atof/subagents'],
  ['ATIF trajectories', 'atif/relay-subagents-steps-only'],
  ['OpenTelemetry spans', 'otlp/five-codecs-genai'],
  ['Provider batches', 'provider/anthropic-batch'],
  ['Provider logs', 'provider/mixed-responses'],
])('a healthy run of %s has the state that the page gives', async (source, name) => {
  const row = tableOf(pageAt('docs/harnesses/README.md'), 'Source').find(([first]) =>
    first.startsWith(`[${source}]`),
  );
  expect((await auditFixture(name)).runs.map((run) => run.state)).toEqual(namesIn(row?.[3]));
});

test('the worked run has the figures that the page gives, around those of its ledger', async () => {
  const { totals } = await auditFixture('codex/dropped-stream-log');
  const { at_least: floor, allowance } = totals.range!.total_tokens!;
  const figures = tableOf(concepts, 'Term').map(([, here]) => Number(here.replaceAll(/\D/g, '')));
  expect(figures.slice(2)).toEqual([totals.observed.total_tokens, floor, allowance]);
  const { billed } = JSON.parse(pageAt('fixtures/codex/dropped-stream-log.truth.json'));
  expect(concepts).toContain(`The ledger says ${billed.total_tokens.toLocaleString('en')},`);
  expect(floor + allowance!).toBeGreaterThan(billed.total_tokens);
});

test('the page on JSON names each key of the results that have no schema', async () => {
  const paths = [fixture('harbor/two-agents'), fixture('codex/dropped-stream-log')];
  const report = await audit({ paths });
  const [checked, compared] = [check(report, { maxTokens: 1 }), compareGroups(report, 'agent')];
  const listed = await listRuns({ paths });
  const [call] = (await listCalls({ paths })).calls;
  const results = [
    [checked, checked.limits[0], checked.failed_runs[0]],
    [compared, compared.arms[0], compared.comparisons[0]],
    [listed, listed.runs[0], await showRun(listed.runs[0].id, { paths }), call],
  ];
  const named = new Set(
    namesIn(pageAt('docs/reference/json.md').replaceAll('```', '')).join(' ').split(/\W+/),
  );
  const keys = results.flat().flatMap((it) => Object.keys(JSON.parse(JSON.stringify(it))));
  expect(keys.filter((key) => !named.has(key))).toEqual([]);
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
  expectKeys(
    report.totals,
    `${COUNT_FIELDS.join(' ')} total_tokens requests observed gaps models cost`,
  );
  expectKeys(report.totals.gaps[0], 'dimensions reason code kind');
  expectKeys(report.totals.cost.reported, 'amount_nano_usd observed_nano_usd');
});
