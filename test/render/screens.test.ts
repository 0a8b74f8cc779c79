/** What the screens and the page promise about their size, and about what they give away. */
import { homedir } from 'node:os';
import widthOf from 'string-width';
import { describe, expect, test } from 'vitest';
import { digestOf } from '../../src/analysis/digest.js';
import { buildRunDetail } from '../../src/analysis/run-detail.js';
import { buildRunList } from '../../src/analysis/run-list.js';
import { moneyUpTo, roughly, shareMissing } from '../../src/numbers.js';
import { definitionOf, gapCodes } from '../../src/pipeline/gap-codes.js';
import { readAudit } from '../../src/pipeline/audit.js';
import { auditCsv, auditPage, auditText } from '../../src/render/audit-view.js';
import { htmlPage } from '../../src/render/html.js';
import { runsView } from '../../src/render/runs-view.js';
import { showView } from '../../src/render/show-view.js';
import { paragraph, styleFor } from '../../src/render/terminal.js';
import { text } from '../../src/render/text.js';
import { bundledPrices, call, evidence } from '../support/evidence.js';
import { fixture } from '../support/fixtures.js';
import { auditOf, KILLED, run } from '../support/reports.js';

const read = await readAudit({ paths: [fixture('.')] });
const everything = { ...read, runs: [...read.runs] };
const linesOf = (screen: string) => screen.trimEnd().split('\n');
const screenOf = (audit: typeof everything, width = 80, paths: string[] = []) =>
  auditText(digestOf(audit), styleFor(false, width), { paths });

describe.each([80, 100, 160])('in %i columns', (width) => {
  const style = styleFor(false, width);
  const tooWide = (screen: string) => linesOf(screen).filter((line) => widthOf(line) > width);

  test('audit and runs fit 24 lines on all the fixtures', () => {
    for (const screen of [
      screenOf(everything, width),
      text(runsView(buildRunList(everything, { top: 15 })), style),
    ]) {
      expect(linesOf(screen).length).toBeLessThanOrEqual(24);
      expect(tooWide(screen)).toEqual([]);
    }
  });

  test('a long name gives way, and no figure does', () => {
    const screen = screenOf(auditOf([run(123_456, { model: '模型'.repeat(90) })]), width);
    const row = linesOf(screen).find((line) => line.startsWith('模型')) ?? '';
    expect(row).toMatch(/… +1 +123(?:k|,456) /);
    expect(widthOf(row)).toBeLessThanOrEqual(width);
  });
});

const shown = everything.runs.map((it) => showView(buildRunDetail(it, everything)));

describe.each([60, 80, 160])('nothing wraps in %i columns', (width) => {
  const style = styleFor(false, width);
  const tooWide = (screen: string) => linesOf(screen).filter((line) => widthOf(line) > width);

  test('in audit --why, runs or show, on all the fixtures', () => {
    const screens = [
      auditText(digestOf(everything), style, { why: true }),
      text(runsView(buildRunList(everything, {})), style),
      ...shown.map((view) => text(view, style)),
    ];
    expect(screens.flatMap(tooWide)).toEqual([]);
  });

  test('and runs cuts no id that show would need', () => {
    const list = buildRunList(everything, { top: 40 });
    const starts = linesOf(text(runsView(list), style)).map((line) => line.split(' ')[0]);
    expect(starts).toEqual(expect.arrayContaining(list.runs.map((it) => it.short_id)));
  });
});

test('a long path breaks after a slash on a terminal, and stays whole in a pipe', () => {
  const path = '/home/dev/プロジェクト/traces/session.jsonl:7';
  const narrow = styleFor(false, 30);
  expect(linesOf(paragraph(path, narrow, 'at ', '   '))).toEqual([
    'at /home/dev/プロジェクト/',
    '   traces/session.jsonl:7',
  ]);
  const piped = Object.assign(styleFor(false, 30), { hasEdge: false });
  expect(paragraph(path, piped, 'at ', '   ')).toBe(`at ${path}`);
});

test('the command to run next reads the same paths', () => {
  const audit = auditOf([run(5, { id: 'abc' })]);
  expect(screenOf(audit, 80, ['jobs/a', 'b.jsonl'])).toContain(
    '`fabric-usage show abc jobs/a b.jsonl`',
  );
  expect(screenOf(audit, 80, ['my traces'])).toContain('`fabric-usage show abc PATH`');
});

test('calls are counted as far as seen, beside a summary that stands for more', () => {
  const calls = [
    call('gpt-5', { input_tokens: 5 }),
    call('gpt-5', { input_tokens: 7 }, { kind: 'remainder' }),
  ];
  expect(screenOf(auditOf([evidence(calls), run(5)]))).toMatch(/^gpt-5 +≥2 +17 /m);
});

test('audit says which class of token took the money', () => {
  // On gpt-5, output costs eight times as much as input: 8,000 parts against 2,000.
  const calls = [call('gpt-5', { input_tokens: 2000, output_tokens: 1000 })];
  expect(screenOf(auditOf([evidence(calls)]))).toContain('Spent on: output 80%, fresh input 20%.');
});

test('a narrow screen gives up the calls before it cuts what tells two models apart', () => {
  const models = ['claude-sonnet-4-5', 'claude-sonnet-4-6'];
  const runs = models.map((model) => run(123_456, { model, gaps: [KILLED] }));
  const labels = linesOf(screenOf(auditOf(runs), 56)).map((line) => line.split(' ')[0]);
  expect(labels).toEqual(expect.arrayContaining(models));
});

test('counts have every digit where they fit', () => {
  const audit = auditOf([run(123_456_789_012, { model: 'gpt-5-2025-08-07' })]);
  expect(screenOf(audit, 80)).toContain(' 123,456,789,012 ');
  expect(screenOf(audit, 56)).toContain(' 123.5B ');
});

test('with two keys, the groups come first, each under its subtotal', () => {
  const at = (month: number) => ({ startedAt: Date.UTC(2026, month, 2) });
  // A token costs 1,250 nano-USD on gpt-5, and 250 on gpt-5-mini.
  const runs = [run(2e5, { ...at(8), model: 'gpt-5-mini' }), run(1e5, at(8)), run(2e5, at(9))];
  const audit = auditOf(runs, { by: 'month,model' });
  const rows = linesOf(screenOf(audit)).slice(3, 9);
  expect(rows.map((row) => /^( *\S+) .*(\$[\d.]+)/.exec(row)?.slice(1).join(' '))).toEqual([
    '2026-09 $0.1750',
    '  gpt-5 $0.1250',
    '  gpt-5-mini $0.0500',
    '2026-10 $0.2500',
    '  gpt-5 $0.2500',
    'All $0.4250',
  ]);
  const [head, row] = auditCsv(digestOf(audit));
  expect(head).toMatch(/^level,key,month,model,.*,estimated_cost_nano_usd,estimated_cost_usd,/);
  expect(row).toMatch(/,2026-09,gpt-5,.*,125000000,0\.125,/);
});

test("audit gives a recorder's note, Harbor's own figure, and the age of the prices", () => {
  const own = {
    id: 'trial',
    labels: { note: 'stopped at the cap' },
    claimed: { input_tokens: 1500, output_tokens: 0 },
  };
  const screen = screenOf(
    auditOf([run(1000, own)], {
      catalog: { list: bundledPrices.name, date: '2026-10-01', later_runs: 1 },
    }),
  );
  expect(screen).toContain('Run trial: stopped at the cap');
  expect(screen).toContain('Harbor states 1,500 input tokens for trial; its calls have 1,000.');
  expect(screen).toMatch(/list prices of 2026-10-01 .*\n1 run .* over 30 days .*--prices/);
});

test('the page stacks each period by model, under a band for the allowance', () => {
  const lost = { ...KILLED, hides: 'request', clues: { inputTokens: 4e4 } } as const;
  const runs = [
    run(1e5, { startedAt: Date.UTC(2026, 8, 1), gaps: [lost] }),
    run(2e5, { startedAt: Date.UTC(2026, 8, 3), model: 'gpt-5-mini' }),
  ];
  const audit = auditOf(runs);
  const { allowance } = digestOf(audit).totals.range!.estimated_cost_nano_usd!;
  expect(auditPage(digestOf(audit)).blocks.find(({ kind }) => kind === 'timeline')).toMatchObject({
    series: ['gpt-5', 'gpt-5-mini'],
    periods: [
      { label: '2026-09-01', costs: [1.25e8, 0], allowance, isExact: false },
      { label: '2026-09-02', costs: [0, 0] },
      { label: '2026-09-03', costs: [0, 5e7], allowance: 0, isExact: true },
    ],
  });
  expect(allowance).toBeGreaterThanOrEqual(4e4 * 1250);
});

test.each(['/home/jdoe', '/Users/jdoe', 'C:\\Users\\jdoe', homedir()])(
  'no page names %s',
  (home) => {
    const file = `${home}/.claude/projects/-home-jdoe-app/s.jsonl`;
    const runs = [home, `${home}/a/app`, `${home}/b/app`].map((project) =>
      run(5, { labels: { project }, files: [file], gaps: [{ ...KILLED, file, detail: file }] }),
    );
    const audit = auditOf(runs, { skipped: [file] });
    for (const it of audit.runs) it.project = String(it.evidence.labels.project);
    const views = [
      auditPage({ ...digestOf(audit), config: `${home}/fabric-usage.json` }, true),
      showView(buildRunDetail(audit.runs[0]!, audit)),
    ];
    for (const page of views.map(htmlPage)) {
      expect(page).not.toContain(home);
      expect(page).not.toContain('jdoe');
    }
  },
);

test('a floor is rounded down, and an allowance up', () => {
  const money = moneyUpTo(5e9);
  expect([money(1_999_000_000), money(1_999_000_000, true), money(1), money(0)]).toEqual([
    '$2.00',
    '≥$1.99',
    '<$0.01',
    '$0.00',
  ]);
  expect([shareMissing(1, 1e6), shareMissing(20, 1000), shareMissing(101, 1000)]).toEqual([
    '+0.1%',
    '+2.0%',
    '+11%',
  ]);
  expect([999, 99_949, 99_950, 999_500, 999_950_000].map(roughly)).toEqual([
    '999',
    '99.9k',
    '100k',
    '1.0M',
    '1.0B',
  ]);
});

test('each short title fits beside the commonest codes', () => {
  const titles = gapCodes.flatMap(({ code }) => definitionOf(code)?.title ?? []);
  expect(titles.length).toBeGreaterThan(50);
  expect(titles.filter((title) => title.length > 35)).toEqual([]);
});
