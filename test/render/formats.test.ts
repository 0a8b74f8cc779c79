/** What must hold in every format of audit, check and compare. */
import { describe, expect, test } from 'vitest';
import { renderers as auditFormats } from '../../src/cli/audit.js';
import { renderers as checkFormats } from '../../src/cli/check.js';
import { renderers as compareFormats } from '../../src/cli/compare.js';
import type { Renderers } from '../../src/cli/output.js';
import { check, compare, type CheckRules, type Report } from '../../src/index.js';
import { styleFor } from '../../src/render/terminal.js';
import { auditFiles, filesOf } from '../support/fixtures.js';
import { KILLED, onOldPrices, PREWARM, reportOf, run } from '../support/reports.js';

async function render<Result>(command: string, formats: Renderers<Result>, result: Result) {
  const views = Object.entries(formats).map(async ([format, renderer]) => {
    const pieces = await renderer(result, styleFor(false));
    return [`${command} ${format}`, typeof pieces === 'string' ? pieces : [...pieces].join('')];
  });
  return Object.fromEntries(await Promise.all(views)) as Record<string, string>;
}

const BASELINE = reportOf([run(90_000, { labels: { task: 't', reward: 1 } })]);

/** Each format of each command, by a name such as `check junit`. */
async function viewsOf(report: Report, name = 'new', rules: CheckRules = {}, baseline = BASELINE) {
  const arms = [
    { name: 'old', report: baseline },
    { name, report },
  ];
  return {
    ...(await render('audit', auditFormats, report)),
    ...(await render('check', checkFormats, check(report, { maxCostNanoUsd: 1e9, ...rules }))),
    ...(await render('compare', compareFormats, compare(arms, { maxIncreasePercent: 10 }))),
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

describe('a killed run cannot look cheaper', async () => {
  const labels = { task: 't', reward: 1 };
  const runs = [run(12_344, { id: 'dead', gaps: [KILLED], labels }), run(40_000, { labels })];
  const views = await viewsOf(reportOf(runs, { by: 'task' }));
  // The killed run's figures, the sums, the means (also per solved task), and the ratio.
  const partial = /(.?)(12,344|\$0\.0154|52,344|\$0\.0654|26,172|\$0\.0327|0\.29)\b/g;

  test.each(inFormat(views, /text|markdown|html|junit|github/))(
    '%s marks each partial figure',
    (_, view) => {
      const lines = view.replaceAll('\\$', '$').split('\n');
      // A figure needs no mark on a line that calls it a floor or what was seen, or in the parts of that.
      const unlabelled = lines.filter(
        (line) => !/seen|or more|largest factor|fresh input|Tokens per call/.test(line),
      );
      const marks = [...unlabelled.join('\n').matchAll(partial)].map(([, mark]) => mark);
      expect(marks).not.toEqual([]);
      expect(marks.filter((mark) => mark !== '?' && mark !== '≥')).toEqual([]);
      expect(view).not.toMatch(/lower|within|Passed/);
    },
  );

  test.each(inFormat(views, /csv/))(
    '%s has partial figures in observed columns only',
    (_, view) => {
      const row = csvRecords(view).at(-1) ?? {};
      const filled = Object.keys(row).filter((name) => /token|cost|ratio/.test(name) && row[name]);
      expect(filled.filter((name) => !name.startsWith('observed_'))).toEqual([]);
      expect(row).toMatchObject({
        state: 'incomplete',
        total_tokens: '',
        observed_total_tokens: '52344',
      });
    },
  );

  test.each(inFormat(views, /json/))(
    '%s has partial figures only as observed, or as a floor',
    (_, view) => {
      const withoutObserved = JSON.stringify(JSON.parse(view), (key, value) =>
        /^(?:observed|at_least|by_class|ratio_range|factors)/.test(key) ? undefined : value,
      );
      expect(view).toContain('52344');
      expect(withoutObserved).not.toMatch(/12344|15430000|52344|65430000|26172|32715000|0\.29/);
    },
  );

  test.each(inFormat(views, /html/))('%s draws its bar open-ended', (_, view) => {
    const bars = view.split('\n').filter((line) => line.includes('class="track"'));
    const open = bars.filter((line) => line.includes('class="open"'));
    expect(open).toEqual(bars.filter((line) => !line.startsWith('<span>old<')));
    expect(open).not.toEqual([]);
  });

  test('it never ranks below a larger known figure', async () => {
    const dead = run(1, { id: 'dead', model: 'o3', gaps: [{ ...KILLED, model: 'o3' }] });
    const ranked = await viewsOf(reportOf([run(50_000, { id: 'alive' }), dead]));
    for (const [name, view] of inFormat(ranked, /audit (?!json)/)) {
      expect(view.match(/\bo3\b|gpt-5/)?.[0], name).toBe('o3');
    }
    expect(ranked['audit html']?.match(/dead|alive/)?.[0]).toBe('dead');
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
      await render('compare', compareFormats, result),
      /text|markdown|html/,
    )) {
      expect(view, name).toContain('last: unknown');
    }
  });
});

describe('assumptions and caveats', async () => {
  const runs = [run(5, { gaps: [PREWARM], labels: { covers: 'calls made through Relay' } })];
  const selection = { since: '2026-11-30T00:00:00.000Z', runs_left_out: 2 };
  const excluded = [{ pattern: 'misspelt', paths: [], files: 0, tasks: [], runs: 0 }];
  const report = reportOf(runs, { assume: ['codex_prewarm'] });
  const views = await viewsOf({ ...report, selection, excluded });

  test.each(Object.entries(views))('%s shows them', (_, view) => {
    for (const words of ['codex_prewarm', 'calls made through Relay', '2026-11-30', 'misspelt']) {
      expect(view).toContain(words);
    }
  });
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
    return viewsOf({ ...reportOf(runs, { by: 'task' }), skipped: [text] }, text);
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
    reportOf(Array.from({ length: 3000 }, () => run(5, { gaps: [PREWARM] }))),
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
  const views = await viewsOf(reportOf([run(5)]));
  expect(views['check junit']).toContain('tests="2" failures="0"');
  expect(views['check github']).toMatch(/^::notice [^\n]*::Passed[^\n]*\n$/);
});

test('an unknown cost beside known tokens names both ways out', async () => {
  const views = await viewsOf(reportOf([run(5, { model: 'in-house' })]));
  expect(views['compare text']).toMatch(/--metric tokens gives a verdict[^]*--prices/);
});

test('costs on different price lists share no chart and have no ratio', async () => {
  const views = await viewsOf(reportOf([run(5)]), 'new', {}, onOldPrices(BASELINE));
  expect(views['compare html']).toContain('different price lists');
  expect(views['compare html']).not.toMatch(/Estimated cost per run|ratio of/);
});

test('a page needs no script and no other file', async () => {
  for (const [, view] of inFormat(await viewsOf(BASELINE), /html/)) {
    expect(view).not.toMatch(/<script|<link|src=|href=|url\(|@import/);
  }
});

test('results that are left among the traces are not taken for runs', async () => {
  const views = await viewsOf(BASELINE);
  const report = await auditFiles({
    ...filesOf('claude-code/plain-log'),
    'check.json': views['check json'] ?? '',
    'compare.json': views['compare json'] ?? '',
    'junit.xml': views['check junit'] ?? '',
  });
  expect(report.runs).toHaveLength(1);
  expect(report.skipped).toHaveLength(3);
});
