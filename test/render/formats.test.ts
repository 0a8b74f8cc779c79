/** What must hold in every format of every command. */
import { describe, expect, test } from 'vitest';
import { provenanceOf } from '../../src/analysis/basis.js';
import { callsOf, runsWithCalls } from '../../src/analysis/calls.js';
import { buildReport, type Audit } from '../../src/analysis/report.js';
import { buildRunDetail } from '../../src/analysis/run-detail.js';
import { buildRunList } from '../../src/analysis/run-list.js';
import { check, compare, type CheckRules } from '../../src/index.js';
import {
  AUDIT,
  CALLS,
  CHECK,
  COMPARE,
  RUNS,
  SHOW,
  type Renderer,
} from '../../src/render/formats.js';
import { styleFor } from '../../src/render/terminal.js';
import { auditFiles, filesOf } from '../support/fixtures.js';
import { auditOf, KILLED, onOldPrices, PREWARM, reportOf, run } from '../support/reports.js';

async function render<Result>(
  command: string,
  formats: Record<string, Renderer<Result>>,
  result: Result,
  asked = {},
) {
  const views = Object.entries(formats).map(async ([format, renderer]) => {
    const pieces = await renderer(
      { ...result, config: 'own-config.json' },
      styleFor(false, 80),
      asked,
    );
    return [`${command} ${format}`, typeof pieces === 'string' ? pieces : [...pieces].join('')];
  });
  return Object.fromEntries(await Promise.all(views)) as Record<string, string>;
}

const BASELINE = reportOf([run(90_000, { labels: { task: 't', reward: 1 } })]);

/** Each format of each command, by a name such as `check junit`. */
async function viewsOf(audit: Audit, name = 'new', rules: CheckRules = {}, baseline = BASELINE) {
  const report = buildReport(audit);
  const calls = {
    ...provenanceOf(report),
    calls: [...callsOf(audit.runs)],
    runs: [...runsWithCalls(audit.runs)],
    inexactRuns: 1,
  };
  const { text, csv } = CALLS;
  const arms = [
    { name: 'old', report: baseline },
    { name, report },
  ];
  return {
    ...(await render('audit', AUDIT, audit)),
    ...(await render('why', { text: AUDIT.text, html: AUDIT.html }, audit, { why: true })),
    ...(await render('runs', RUNS, buildRunList(audit, {}))),
    ...(await render('show', SHOW, buildRunDetail(audit.runs[0]!, audit))),
    ...(await render('calls', { text, csv }, calls)),
    ...(await render('check', CHECK, check(report, { maxCostNanoUsd: 1e9, ...rules }))),
    ...(await render('compare', COMPARE, compare(arms, { maxIncreasePercent: 10 }))),
  };
}

const inFormat = (views: Record<string, string>, format: RegExp) =>
  Object.entries(views).filter(([name]) => format.test(name));

function csvRecords(csv = '') {
  const [head = [], ...rows] = csv
    .trimEnd()
    .split('\n')
    .map((line) =>
      [...`${line},`.matchAll(/("(?:[^"]|"")*"|[^",]*),/gy)].map(([, cell = '']) =>
        cell.replace(/^"|"$/g, '').replaceAll('""', '"'),
      ),
    );
  for (const row of rows) expect(row).toHaveLength(head.length);
  return rows.map((row) => Object.fromEntries(head.map((name, index) => [name, row[index]])));
}

test('a column with nothing to show is left out, not left blank', async () => {
  const headOver = async (gaps: (typeof KILLED)[]) => {
    const views = await viewsOf(auditOf([run(1000, { gaps })]), 'new', { maxRunTokens: 1 });
    return /^\| Run \|.*/m.exec(views['check markdown']!)?.[0];
  };
  expect(await headOver([KILLED])).toBe('| Run | Started | Tokens | May be missing |');
  expect(await headOver([])).toBe('| Run | Started | Tokens |');
});

describe('a killed run cannot look cheaper', async () => {
  const labels = { task: 't', reward: 1 };
  const runs = [run(12_344, { id: 'dead', gaps: [KILLED], labels }), run(40_000, { labels })];
  const views = await viewsOf(auditOf(runs, { by: 'task' }));
  // The killed run's figures, the sums, the means (also per solved task), and the ratio.
  const partial = /(.?)(12,344|\$0\.0154|52,344|\$0\.0654|26,172|\$0\.0327|0\.29)\b/g;

  test.each(inFormat(views, /^(?!calls).* (?:text|markdown|html|junit|github)/))(
    '%s marks each partial figure, or the state of its row',
    (_, view) => {
      const lines = view.replaceAll('\\$', '$').split('\n');
      // A figure needs no mark on a line that calls it a floor or what was seen, or in the parts of that.
      const unlabelled = lines.filter(
        (line) => !/seen|or more|at least|largest factor|fresh input|Tokens per call/i.test(line),
      );
      const marks = unlabelled.flatMap((line) =>
        // A row's tokens are floors whenever its cost is.
        [...line.matchAll(partial)].map(([, mark]) => (line.includes('≥$') ? '≥' : mark)),
      );
      expect(marks).not.toEqual([]);
      expect(marks.filter((mark) => mark !== '?' && mark !== '≥')).toEqual([]);
      expect(view).not.toMatch(/lower|within|Passed/);
    },
  );

  test.each(inFormat(views, /(?:audit|compare) csv/))(
    '%s has partial figures only as observed, or as a floor',
    (_, view) => {
      const row = csvRecords(view).at(-1) ?? {};
      const filled = Object.keys(row).filter((name) => /token|cost|ratio/.test(name) && row[name]);
      expect(filled.filter((name) => !/^(?:observed|at_least)_/.test(name))).toEqual([]);
      expect(row).toMatchObject({
        state: 'incomplete',
        total_tokens: '',
        observed_total_tokens: '52344',
      });
    },
  );

  test.each(inFormat(views, /(?:audit|check|compare) json/))(
    '%s has partial figures only as observed, or as a floor',
    (_, view) => {
      const withoutObserved = JSON.stringify(JSON.parse(view), (key, value) =>
        /^(?:observed|at_least|by_class|ratio_range|factors)/.test(key) ? undefined : value,
      );
      expect(view).toContain('52344');
      expect(withoutObserved).not.toMatch(/12344|15430000|52344|65430000|26172|32715000|0\.29/);
    },
  );

  test.each(inFormat(views, /compare html/))('%s draws its bar open-ended', (_, view) => {
    const bars = view.split('\n').filter((line) => line.includes('class="track"'));
    const open = bars.filter((line) => line.includes('class="open"'));
    expect(open).toEqual(bars.filter((line) => !line.startsWith('<span>old<')));
    expect(open).not.toEqual([]);
  });

  test('the page marks its column', () => {
    expect(views['audit html']).toContain('<b><span>≥$0.0654</span>*</b>');
  });

  test('a list that is cut short says that the rest could cost any amount', async () => {
    const dead = run(1, { model: 'o3', gaps: [{ ...KILLED, model: 'o3' }] });
    const alive = Array.from({ length: 20 }, (_, at) =>
      run(900, { model: `gpt-5-2025-08-${at + 10}` }),
    );
    const audit = auditOf([dead, ...alive]);
    expect((await viewsOf(audit))['audit text']).toMatch(/^\d+ more .* unsized +\?/m);
    const { 'runs text': list } = await render('runs', RUNS, buildRunList(audit, { top: 5 }));
    expect(list).toMatch(/The other 16 runs .*, with 1 unsized/);
  });

  test('a list of arms that is cut short keeps it', async () => {
    const arms = Array.from({ length: 30 }, (_, index) => ({
      name: `arm-${index}`,
      report: BASELINE,
    }));
    const result = compare([...arms, { name: 'last', report: reportOf(runs) }], {
      maxIncreasePercent: 0,
    });
    for (const [name, view] of inFormat(
      await render('compare', COMPARE, result),
      /text|markdown|html/,
    )) {
      expect(view, name).toContain('last: unknown');
    }
  });
});

describe('assumptions and caveats', async () => {
  const runs = [run(5, { gaps: [PREWARM], labels: { covers: 'calls made through Relay' } })];
  const selection = { since: Date.UTC(2026, 10, 30) };
  const excluded = [{ pattern: 'misspelt', paths: [], files: 0, tasks: [], runs: 0 }];
  const skipped = ['notes.txt'];
  const views = await viewsOf(
    auditOf(runs, { assume: ['codex_prewarm'], selection, excluded, skipped }),
  );

  test.each(Object.entries(views))('%s shows them', (_, view) => {
    for (const words of [
      'codex_prewarm',
      'calls made through Relay',
      '2026-11-30',
      'misspelt',
      'own-config.json',
    ]) {
      expect(view).toContain(words);
    }
  });

  test.each(inFormat(views, /^(?:audit|why|runs|show|calls) /))(
    '%s says what was skipped',
    (_, view) => {
      expect(view).toMatch(/Skipped 1 other file|"skipped": \[\s*"notes.txt"/);
    },
  );

  test.each(inFormat(views, /^(?:audit|runs|show|calls) (?:text|markdown|html)/))(
    '%s calls the run assumed, never exact',
    (_, view) => {
      const words = view.replace(/<style>[^]*<\/style>/, '');
      expect(words).toMatch(/\b[aA]ssumed\b(?! to hide)/);
      expect(words).not.toMatch(/\bexact\b/i);
    },
  );
});

describe.each([
  '\u001B[31mred\r\n::error::x\u202E',
  '::stop-commands::x ##[error]y',
  'a|b`c`*d* _e_ [f](https://example.com) $g$ \\',
  '</td><script>alert(1)</script>]]>&amp;"\'',
  '=HYPERLINK("x"),100%0A;',
  '\uFFFF\uD800',
  '__proto__',
])('the name %j stays text', async (name) => {
  const named = (text: string) => {
    const gaps = [{ ...KILLED, file: text, detail: text }];
    const runs = [
      run(5, { id: text, harness: text, model: text, gaps, labels: { task: text, covers: text } }),
    ];
    return viewsOf(auditOf(runs, { by: 'task', skipped: [text] }), text);
  };
  const [views, plain] = await Promise.all([named(name), named('zz')]);
  const expectSame = (format: RegExp, structure: RegExp) => {
    for (const [key, view] of inFormat(views, format)) {
      expect(view.match(structure), key).toEqual(plain[key]?.match(structure));
    }
  };

  test('in a terminal and a CI log', () => {
    expectSame(/text|csv|markdown|html|junit|github/, /(?!\n)[\p{Cc}\p{Bidi_Control}]/gu);
    expectSame(/text|markdown/, /^\s*::|##\[/gm);
  });

  test('in HTML and XML', () => {
    expectSame(/html|junit/, /<\/?\w+|["<>]|&(?!#\d+;)|[\p{Cs}\uFFFF]/gu);
  });

  test('in Markdown', () => {
    const unescaped = (view = '') => view.replace(/\\./g, 'x').match(/[|`*<[$\n]|\b_|_\b|:\/\//g);
    for (const [key, view] of inFormat(views, /markdown/)) {
      expect(unescaped(view), key).toEqual(unescaped(plain[key]));
    }
  });

  test('in CSV', () => {
    for (const [, view] of inFormat(views, /csv/)) {
      const cells = csvRecords(view).flatMap(Object.values);
      expect(cells.filter((cell) => /^[=+\-@]/.test(cell))).toEqual([]);
    }
  });

  test('in annotations', () => {
    const lines = views['check github']?.trimEnd().split('\n');
    expect(lines).toHaveLength(2);
    expect(lines?.[1]).toMatch(/^::error file=[^:,]+,line=7,title=killed::/);
    expect(lines?.[1]?.includes('100%250A')).toBe(name.includes('100%0A'));
  });

  test('in JSON', () => {
    expect(JSON.parse(views['compare json'] ?? '').comparisons[0].candidate).toBe(name);
  });
});

describe('3,000 runs that fail', async () => {
  const views = await viewsOf(
    auditOf(Array.from({ length: 3000 }, () => run(5, { gaps: [PREWARM] }))),
  );

  test.each(inFormat(views, /(check|compare) text/))(
    '%s is short, and has the next step',
    (_, view) => {
      const lines = view.split('\n');
      expect(lines.length).toBeLessThan(45);
      expect(lines.filter((line) => line.length > 80)).toEqual([]);
      expect(view).toMatch(/3,000[^]*fabric-usage meter[^]*--assume codex_prewarm\n$/);
    },
  );

  test('annotations and summaries fit what GitHub shows', () => {
    expect(views['check github']?.match(/^::error/gm)).toHaveLength(10);
    for (const [, view] of inFormat(views, /markdown/)) expect(view.length).toBeLessThan(65_536);
  });

  test('JUnit has a test for each run and for the limit', () => {
    expect(views['check junit']).toContain('tests="3001" failures="3001"');
    expect(views['check junit']?.match(/<failure /g)).toHaveLength(3001);
  });
});

test('a pass is no failure in JUnit or in annotations', async () => {
  const views = await viewsOf(auditOf([run(5)]));
  expect(views['check junit']).toContain('tests="2" failures="0"');
  expect(views['check github']).toMatch(/^::notice [^\n]*::Passed[^\n]*\n$/);
});

test('an unknown cost beside known tokens names both ways out', async () => {
  const views = await viewsOf(auditOf([run(5, { model: 'in-house' })]));
  expect(views['compare text']).toMatch(/--metric tokens gives a verdict[^]*--prices/);
});

test('costs on different price lists share no chart and have no ratio', async () => {
  const views = await viewsOf(auditOf([run(5)]), 'new', {}, onOldPrices(BASELINE));
  expect(views['compare html']).toContain('different price lists');
  expect(views['compare html']).not.toMatch(/Estimated cost per run|ratio of/);
});

test('a page needs no script and no other file', async () => {
  for (const [, view] of inFormat(await viewsOf(auditOf([run(90_000)])), /html/)) {
    expect(view).not.toMatch(/<script|<link|src=|href=|url\(|@import/);
  }
});

test('results that are left among the traces are not taken for runs', async () => {
  const views = await viewsOf(auditOf([run(90_000)]));
  const report = await auditFiles({
    ...filesOf('claude-code/plain-log'),
    'check.json': views['check json'] ?? '',
    'compare.json': views['compare json'] ?? '',
    'runs.json': views['runs json'] ?? '',
    'show.json': views['show json'] ?? '',
    'junit.xml': views['check junit'] ?? '',
  });
  expect(report.runs).toHaveLength(1);
  expect(report.skipped).toHaveLength(5);
});
