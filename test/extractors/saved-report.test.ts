import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { RunEvidence } from '../../src/accounting/evidence.js';
import type { Gap } from '../../src/accounting/gaps.js';
import { EVERYTHING } from '../../src/accounting/measures.js';
import type { Bounds } from '../../src/accounting/model-usage-schema.js';
import type { Grouping } from '../../src/analysis/group.js';
import { buildReport } from '../../src/analysis/report.js';
import { settleRun } from '../../src/analysis/run.js';
import { compareText } from '../../src/collections.js';
import { RENAMED_CODES } from '../../src/extractors/saved-report/renamed-codes.js';
import { audit, type AuditOptions, type Report } from '../../src/index.js';
import { HARNESSES } from '../../src/pipeline/audit.js';
import { explainGap } from '../../src/pipeline/gap-codes.js';
import { PriceList } from '../../src/pricing/price-list.js';
import { renderJson } from '../../src/render/json.js';
import { anyRuns, bundledPrices, call, catalog, evidence } from '../support/evidence.js';
import { auditFiles, auditFixture, cases, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

const written = (report: object) => [...renderJson(report)].join('');
/** All but what describes the files that were given. */
const content = ({
  saved_reports: _reports,
  skipped: _skipped,
  catalog: _catalog,
  ...rest
}: Report) => rest;

/** A saved range still allows for a blind spot that is assumed later, so it can only be wider. */
function expectNoNarrower(reopened: object, direct: object) {
  const sortedTexts = (set: Set<unknown>) => [...set].map((it) => JSON.stringify(it)).sort();
  const split = (report: object) => {
    const ranges: Bounds[] = [];
    const rest = JSON.stringify(report, (key, value) => {
      if (key === 'range') ranges.push(...Object.values<Bounds>(value));
      return key === 'range' ? undefined : value instanceof Set ? sortedTexts(value) : value;
    });
    return { rest: JSON.parse(rest), ranges };
  };
  const top = ({ at_least, allowance }: Bounds) => at_least + (allowance ?? Infinity);
  const [wide, narrow] = [split(reopened), split(direct)];
  expect(wide.rest).toEqual(narrow.rest);
  wide.ranges.forEach((bounds, at) => {
    expect(bounds.at_least).toBeLessThanOrEqual(narrow.ranges[at].at_least);
    expect(top(bounds)).toBeGreaterThanOrEqual(top(narrow.ranges[at]));
  });
}

const reopen = async (report: Report, options: AuditOptions) =>
  content(await auditFiles({ 'r.json': written(report) }, options));

function reportOf(
  runs: RunEvidence[],
  { all = false, list = bundledPrices, by = undefined as Grouping | undefined } = {},
) {
  const settled = runs.map((run) => settleRun(run, all ? 'all' : new Set(), list));
  return buildReport({
    runs: settled,
    context: { by, runsLeftOut: 0, skipped: [], explain: explainGap },
  });
}

const gap = (kind: Gap['kind']): Gap => ({
  code: `some_${kind}`,
  kind,
  reason: 'scope_unverified',
  measures: EVERYTHING,
  file: 'trace.jsonl',
  line: 3,
});
/** Each call has 1,100 tokens and costs 2,250,000 nano-USD. */
const run = (id: string, calls: number, ...gaps: Gap[]) =>
  evidence(Array(calls).fill(call('gpt-5', { input_tokens: 1000, output_tokens: 100 })), {
    id,
    gaps,
  });

/** Audits the reports under two orders of names, which must agree. */
async function merged(...reports: object[]) {
  const named = (all: object[]) =>
    Object.fromEntries(all.map((it, index) => [`${index}.json`, written(it)]));
  const [one, other] = await Promise.all(
    [reports, reports.toReversed()].map((all) => auditFiles(named(all))),
  );
  expect(other?.totals).toEqual(one?.totals);
  return one as Report;
}

describe('a saved report opens whole', () => {
  test.each(cases)('$name', async ({ name }) => {
    const plain = await auditFixture(name, { by: 'model' });
    expect(await reopen(plain, { by: 'model' })).toEqual(content(plain));
    if (!plain.totals.gaps.some(({ kind }) => kind === 'blind_spot')) return;
    const assumed = await auditFixture(name, { by: 'day', assume: ['all'] });
    expectNoNarrower(await reopen(plain, { by: 'day', assume: ['all'] }), content(assumed));
    expect(await reopen(assumed, { by: 'day' })).toEqual(content(assumed));
  });

  test('also one that an earlier release wrote', async () => {
    const saved = JSON.parse(
      readFileSync(fixture('saved-report/version-1/report.json'), 'utf8'),
      (key, value) => {
        if (key === 'code') return RENAMED_CODES.get(value) ?? value;
        // Gaps are listed in the order of their codes, which renaming changes.
        return key.endsWith('gaps') ? value.sort((a, b) => compareText(a.code, b.code)) : value;
      },
    );
    const { totals, runs, assumed, price_lists } = saved;
    expect(await auditFixture('saved-report/version-1')).toMatchObject({
      totals,
      runs,
      assumed,
      price_lists,
    });
  });

  test('and a stored fingerprint still matches its traces', async () => {
    const traces = [
      'claude-code/background-stream',
      'telemetry/codex-subagent',
      'gemini/routed-stream',
    ];
    const paths = ['saved-report/version-1-with-identity', ...traces].map((it) => fixture(it));
    const { totals, runs } = await audit({ paths, assume: ['all'] });
    expect([runs.length, totals.total_tokens]).toEqual([3, 82_363 + 119_535 + 53_660]);
  });

  test('for any runs, whether blind spots are assumed before saving or after', async () => {
    const figures = ({ totals, by_state, groups, assumed, runs }: Report) => ({
      totals,
      by_state,
      groups,
      assumed,
      runs: runs.map((it) => ({ ...it, findings: new Set(it.findings) })),
    });
    const property = fc.asyncProperty(
      anyRuns,
      fc.boolean(),
      fc.boolean(),
      fc.constantFrom('model', 'task'),
      async (runs, before, after, by) => {
        const saved = written(reportOf(runs, { all: before }));
        const reopened = await auditFiles(
          { 'r.json': saved },
          { by, assume: after ? ['all'] : [] },
        );
        const direct = figures(reportOf(runs, { all: before || after, by }));
        const isSame = before || !after;
        expectNoNarrower(figures(reopened), direct);
        expect(isSame && figures(reopened)).toEqual(isSame && direct);
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 100 });
  });

  const report = reportOf([run('a', 1), run('b', 2, gap('loss'))]);
  test.each([
    ['compact', JSON.stringify(report)],
    ['pretty', JSON.stringify(report, undefined, 4)],
    ['compressed', gzipSync(written(report))],
    ['UTF-16', Buffer.from(`\uFEFF${written(report)}`, 'utf16le')],
    ['with local times', written(report).replaceAll('T00:00:00.000Z', 'T05:30:00+05:30')],
    ['written twice', written(report).repeat(2)],
    ["after npm's banner", `> fabric-usage audit\n${written(report)}`],
  ])('%s', async (_, bytes) => {
    const reopened = await auditFiles({ report: bytes });
    expect(content(reopened)).toEqual(content(report));
    expect(reopened.saved_reports).toEqual([expect.stringMatching(/report$/)]);
  });
});

describe('merging', () => {
  test('shards that overlap count each run once, and keep their assumptions', async () => {
    const first = reportOf([run('a', 1), run('b', 2)]);
    const second = reportOf([run('b', 2), run('c', 4, gap('blind_spot'))], { all: true });
    expect(await merged(first, second)).toMatchObject({
      assumed: ['some_blind_spot'],
      totals: { total_tokens: 7 * 1100, cost: { estimated: { amount_nano_usd: 7 * 2_250_000 } } },
      runs: [{ assumed: [] }, { assumed: [] }, { assumed: ['some_blind_spot'] }],
    });
  });

  const other = (input_tokens: number, output_tokens: number) =>
    evidence([call('gpt-5', { input_tokens, output_tokens })], { id: 'a' });
  test.each<[string, RunEvidence, RunEvidence, number | string]>([
    ['was resumed', run('a', 1), run('a', 2), 2200],
    ['was still running', run('a', 1, gap('loss')), run('a', 2), 2200],
    ['was resumed and killed', run('a', 1), run('a', 2, gap('loss')), 'some_loss'],
    ['shows a loss and no more tokens', run('a', 1), run('a', 1, gap('loss')), 'some_loss'],
    [
      'has more input and less output',
      run('a', 1, gap('loss')),
      other(2000, 99),
      'file_out_of_date',
    ],
    ['has more tokens in as many calls', run('a', 1), other(1001, 100), 'file_out_of_date'],
  ])('two copies of a run that %s', async (_, one, two, expected) => {
    const report = await merged(reportOf([one]), reportOf([two]));
    expect(report.runs).toHaveLength(1);
    expect(report.totals.total_tokens ?? codesOf(report).join()).toBe(expected);
  });

  test('raw traces win over a saved copy that they cover, and other saved runs stay', async () => {
    const traces = filesOf('claude-code/plain-log');
    const saved = await auditFiles({ ...traces, 'b.json': written(reportOf([run('b', 1)])) });
    const report = await auditFiles({ ...traces, 'r.json': written(saved) });
    expect(report.totals.total_tokens).toBe(19_378 + 1100);
    expect(report.runs.map(({ files }) => files.length).sort()).toEqual([1, 2]);
  });

  test('raw traces never replace a larger saved copy', async () => {
    const traces = filesOf('claude-code/plain-log');
    const id = (await auditFiles(traces)).runs[0]?.id ?? '';
    const report = await auditFiles({ ...traces, 'r.json': written(reportOf([run(id, 99)])) });
    expect(codesOf(report)).toEqual(['file_out_of_date']);
    expect(report.totals.observed.total_tokens).toBe(99 * 1100);
  });

  test('no format takes a saved run of its harness for a raw one', async () => {
    const labels = { task: 'sort' };
    const runs = HARNESSES.map((harness) => ({ ...run(harness, 1), harness, labels }));
    const oneOfEach = new Map(cases.map(({ name }) => [name.split('/')[0], fixture(name)]));
    const saved = reportOf(runs);
    const paths = [...oneOfEach.values(), scratch({ 'r.json': written(saved) })];
    expect((await audit({ paths })).runs).toEqual(expect.arrayContaining(saved.runs));
  });

  test('a copy without an assumption wins over one with it', async () => {
    const runs = [run('a', 1, gap('blind_spot'))];
    expect(await merged(reportOf(runs), reportOf(runs, { all: true }))).toMatchObject({
      assumed: [],
      runs: [{ state: 'unverified' }],
    });
  });

  test('estimates on different price lists stay with their runs, and are never added', async () => {
    const list = new PriceList(catalog, [{ entries: [], sha256: 'abc' }]);
    const report = await merged(
      reportOf([run('a', 1)]),
      reportOf([run('b', 1), run('c', 1, gap('loss'))], { list }),
    );
    const nothing = { estimated: { amount_nano_usd: null, observed_nano_usd: null } };
    expect(report.totals).toMatchObject({
      observed: { total_tokens: 3300 },
      cost: nothing,
      models: [{ cost: nothing }],
    });
    expect(report.price_lists).toEqual([bundledPrices.name, list.name]);
    expect(report.gaps.map(({ code }) => code)).toContain('price_lists_differ');
    expect(report.runs.slice(0, 2).map(({ model_usage }) => model_usage.cost)).toMatchObject(
      [bundledPrices, list].map(({ name }) => ({
        price_list: name,
        estimated: { amount_nano_usd: 2_250_000 },
      })),
    );
    expect((await merged(report)).totals).toEqual(report.totals);
  });
});

describe('a report that cannot be trusted', () => {
  const report = reportOf([run('a', 1), run('b', 2, gap('loss'))]);

  test.each<[string, (report: any) => unknown, string]>([
    ['format_unsupported', (it) => (it.schema_version = 2), 'version 2'],
    ['corrupt_file', (it) => (it.schema_version = 0), 'schema_version'],
    ['corrupt_file', (it) => (it.runs = {}), 'runs'],
    ['corrupt_file', (it) => (it.runs = []), 'there are none'],
    ['corrupt_file', (it) => it.runs.pop(), 'not the sum'],
    ['corrupt_file', (it) => it.runs.push(it.runs[1]), 'repeated'],
    [
      'corrupt_file',
      (it) => (it.runs[0].model_usage.observed.input_tokens = -1),
      'runs[0].model_usage.observed.input_tokens',
    ],
    ['corrupt_file', (it) => (it.runs[0].model_usage.input_tokens = 5), 'runs[0]'],
    ['corrupt_file', (it) => (it.runs[1].model_usage.gaps = []), 'runs[1]'],
    ['corrupt_file', (it) => (it.runs[1].state = 'exact'), 'runs[1]'],
    ['corrupt_file', (it) => delete it.runs[0].model_usage.cost.price_list, 'runs[0]'],
  ])('is %s: %#', async (code, change, detail) => {
    const changed = structuredClone(report);
    change(changed);
    expect(await merged(changed)).toMatchObject({
      totals: { total_tokens: null, observed: { total_tokens: null } },
      runs: [{ findings: [{ code, detail: expect.stringContaining(detail) }] }],
    });
  });

  test('is a loss also behind a report whose runs are all known from elsewhere', async () => {
    const whole = written(reportOf([run('a', 1)]));
    const files = { 'a.json': whole, 'b.json': whole + written(report).slice(0, 200) };
    expect(codesOf(await auditFiles(files))).toEqual(['torn_last_line']);
  });

  test('gives no total wherever it is cut', async () => {
    const text = written(reportOf([run('a', 1), run('b', 2)])).trimEnd();
    const property = fc.asyncProperty(fc.integer({ min: 1, max: text.length - 1 }), async (end) => {
      expect((await auditFiles({ 'r.json': text.slice(0, end) })).totals.total_tokens).toBeNull();
    });
    await fc.assert(property, { seed: 5, numRuns: 25 });
  });
});

test('an earlier copy of a log does not lift a loss that lay past its end, in a report that kept no count of records', async () => {
  const [[name, whole]] = Object.entries(filesOf('claude-code/plain-log')) as [[string, Buffer]];
  const saved: any = structuredClone(await auditFiles({ [name]: `${whole}{"type":"user","mess` }));
  delete saved.runs[0].identity;
  const report = await auditFiles({ [name]: whole, 'saved.json': JSON.stringify(saved) });
  expect([report.runs.length, report.totals.total_tokens]).toEqual([1, null]);
});
