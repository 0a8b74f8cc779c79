import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { PURPOSES, type Entry, type RunEvidence } from '../../src/accounting/evidence.js';
import { losses } from '../../src/accounting/losses.js';
import type { ModelUsage } from '../../src/accounting/model-usage-schema.js';
import { toModelUsage } from '../../src/accounting/model-usage.js';
import { Calendar } from '../../src/analysis/calendar.js';
import { GROUPINGS, groupRuns, summarize, type Grouping } from '../../src/analysis/group.js';
import { projectFinder } from '../../src/analysis/projects.js';
import { buildReport } from '../../src/analysis/report.js';
import { cutRun } from '../../src/analysis/select.js';
import { explainGap } from '../../src/pipeline/gap-codes.js';
import { call, evidence, settle } from '../support/evidence.js';
import { auditFiles, auditFixture } from '../support/fixtures.js';

const day = (date: number, hour = 12) => Date.UTC(2026, 11, date, hour);
const place = { file: 'trace.jsonl', line: 1 };
const on = (time: number, input_tokens: number, more: Partial<Entry> = {}) =>
  call('gpt-5', { input_tokens }, { time, thread: 'main', purpose: 'conversation', ...more });
const floorOf = (usage: ModelUsage) => usage.total_tokens ?? usage.range?.total_tokens?.at_least;
const shown = (usage: ModelUsage) => usage.total_tokens ?? `>=${floorOf(usage)}`;
const groups = (by: Grouping[], ...runs: RunEvidence[]) =>
  Object.fromEntries(
    groupRuns(
      runs.map((run) => settle(run)),
      by,
    ).map(({ key, model_usage }) => [key, shown(model_usage)]),
  );

describe('a run that broke before it named a model', () => {
  const killed = losses.at('run_unfinished', place);
  const runs = [
    evidence([on(day(1), 100)], { id: 'whole', labels: { task: 'a' } }),
    evidence([on(day(1), 200)], { id: 'killed', labels: { task: 'a' }, gaps: [killed] }),
    evidence([], {
      id: 'empty',
      labels: { task: 'b' },
      gaps: [losses.at('run_without_usage', place)],
    }),
  ];

  test('leaves the allowance of every model unsized, and counts once', () => {
    const { models } = summarize(runs.map((run) => settle(run).usage)).model_usage;
    expect(models?.map(({ range }) => range?.total_tokens)).toMatchObject([
      { at_least: 300, allowance: null, unsized_runs: 1 },
    ]);
  });

  test('has a row among the models', () => {
    expect(groups(['task', 'model'], ...runs)).toEqual({
      'a,gpt-5': '>=300',
      'b,(unknown)': '>=0',
    });
  });
});

describe('a gap marks only what it could touch', () => {
  const entries = [
    on(day(1), 100),
    on(day(2), 200, { thread: 'a', subagent: 'Explore' }),
    on(day(3), 400, { model: 'o3', purpose: 'title' }),
  ];
  const interval = { from: day(2), until: day(2) };
  const scope = { interval, thread: 'a', model: 'gpt-5', purpose: 'conversation' } as const;
  const run = evidence(entries, { gaps: [losses.at('attempt_lost', place, scope)] });

  test.each<[Grouping[], object]>([
    [['day'], { '2026-12-01': 100, '2026-12-02': '>=200', '2026-12-03': 400 }],
    [['subagent'], { '(main)': 500, Explore: '>=200' }],
    [['purpose'], { conversation: '>=300', title: 400 }],
    [['month', 'model'], { '2026-12,gpt-5': '>=300', '2026-12,o3': 400 }],
  ])('by %j', (by, expected) => {
    expect(groups(by, run)).toEqual(expected);
  });

  test('with no interval, that is each day of its run, even one that only another run has', () => {
    const gaps = [losses.at('attempt_lost', place)];
    const long = evidence([on(day(1), 1), on(day(3), 2)], { gaps });
    const others = [2, 4].map((it) => evidence([on(day(it), 10)], { startedAt: day(it) }));
    expect(Object.values(groups(['day'], long, ...others))).toEqual(['>=1', '>=10', '>=2', 10]);
  });
});

describe('a remainder', () => {
  const interval = { from: day(1), until: day(2) };
  const rest = on(day(2), 50, { kind: 'remainder', interval });
  const run = evidence([on(day(1), 100), on(day(2), 200), rest, on(day(3), 400)]);

  test('that crosses a boundary counts where it ends, and either side allows for all of it', () => {
    const days = groupRuns([settle(run)], ['day']).map(({ model_usage: usage }) => [
      usage.observed.total_tokens,
      usage.range?.total_tokens,
    ]);
    expect(days).toEqual([
      [100, { at_least: 100, allowance: 50 }],
      [250, { at_least: 200, allowance: 50 }],
      [400, undefined],
    ]);
    expect(groups(['month'], run)).toEqual({ '2026-12': 750 });
  });

  test.each([
    [{ since: day(3, 0) }, 400],
    [{ since: day(2, 0) }, '>=600'],
    [{ before: day(2, 0) }, '>=100'],
    [{ before: day(3, 0) }, 350],
    [{ since: day(2, 20), before: day(2, 22) }, undefined],
  ])('is cut by %j', (window, expected) => {
    const part = cutRun(settle(run), window);
    expect(part && shown(toModelUsage(part.usage))).toBe(expected);
  });

  test("that holds a call's output leaves that call's group without an exact output", () => {
    const held = on(day(1), 100, { thread: 'a', subagent: 'Plan', outputInRemainder: true });
    const output = call('gpt-5', { output_tokens: 7 }, { kind: 'remainder' });
    expect(groups(['subagent'], evidence([on(day(1), 1), held, output]))).toEqual({
      '(main)': 1,
      '(unknown)': 7,
      Plan: '>=100',
    });
  });
});

describe('saved reports', () => {
  const context = { runsLeftOut: 0, skipped: [], explain: explainGap };
  const run = settle(
    evidence([on(day(1), 100, { responseId: 'a' }), on(day(2), 200, { responseId: 'b' })]),
  );
  const saved = (part = run) => JSON.stringify(buildReport({ runs: [part], context }));

  test('of separate dates add up, though one run spans them', async () => {
    const [first, second] = [{ before: day(2, 0) }, { since: day(2, 0) }].map((it) =>
      cutRun(run, it),
    );
    const report = await auditFiles({ a: saved(first), b: saved(second) }, { by: 'day' });
    expect(report.groups.map((it) => shown(it.model_usage))).toEqual([100, 200]);
    expect((await auditFiles({ c: JSON.stringify(report) })).totals.total_tokens).toBe(300);
    expect((await auditFiles({ a: saved(first), all: saved() })).totals.total_tokens).toBe(300);
  });

  test('cannot be cut within a run', async () => {
    const { totals } = await auditFiles({ a: saved() }, { since: '2026-12-02' });
    expect(totals.range?.total_tokens).toEqual({ at_least: 0, allowance: 300 });
  });

  test('of the first release state no end, so a day of theirs is exact only if assumed', async () => {
    const isShown = async (assume: string[]) => {
      const report = await auditFixture('saved-report/version-1', { by: 'day', assume });
      const gaps = [report.groups[0].model_usage.gaps, report.gaps];
      return gaps.map((some) => some.some(({ code }) => code === 'end_unknown'));
    };
    expect(await isShown([])).toEqual([true, true]);
    expect(await isShown(['end_unknown'])).toEqual([false, false]);
  });

  test("hold a run's user only if it was asked for", async () => {
    const files = { a: saved(settle(evidence([on(day(1), 1)], { labels: { user: 'user-7' } }))) };
    expect(JSON.stringify(await auditFiles(files))).not.toContain('user-7');
    expect((await auditFiles(files, { by: 'user' })).groups[0].key).toBe('user-7');
  });
});

describe('for any runs and keys', () => {
  const maybe = <T>(arbitrary: fc.Arbitrary<T>) =>
    fc.option(arbitrary, { nil: undefined, freq: 3 });
  const time = fc.integer({ min: day(27), max: day(36) });
  const interval = fc
    .tuple(time, time)
    .map((it) => ({ from: Math.min(...it), until: Math.max(...it) }));
  const scope = {
    model: fc.constantFrom('gpt-5', 'o3'),
    thread: maybe(fc.constantFrom('main', 'a', 'b')),
    subagent: maybe(fc.constantFrom('Explore', 'Plan')),
    purpose: maybe(fc.constantFrom(...PURPOSES)),
  };
  const entry = fc
    .record({ ...scope, time, line: fc.nat(9), input: fc.integer({ min: 1, max: 9999 }) })
    .map(({ input, ...more }) => call(more.model, { input_tokens: input, output_tokens: 9 }, more));
  const remainder = fc
    .tuple(entry, maybe(interval))
    .map(([it, interval]): Entry => ({ ...it, kind: 'remainder', interval }));
  const gap = fc
    .record({
      ...scope,
      model: maybe(scope.model),
      interval: maybe(interval),
      hides: fc.constantFrom('request', 'output', 'occasional_calls', 'anything', 'nothing'),
      doubts: fc.constantFrom('nothing', 'nothing', 'everything', 'output'),
    })
    .map((particulars) => losses.at('attempt_lost', place, particulars));
  const runsOf = (member: fc.Arbitrary<Entry>) =>
    fc
      .array(
        fc.tuple(fc.array(member, { minLength: 1, maxLength: 5 }), fc.array(gap, { maxLength: 2 })),
        {
          minLength: 1,
          maxLength: 3,
        },
      )
      .map((all) =>
        all.map(([entries, gaps], at) =>
          settle(evidence(entries, { id: `run-${at}`, gaps, startedAt: undefined })),
        ),
      );
  const keys = fc.uniqueArray(fc.constantFrom(...GROUPINGS), { minLength: 1, maxLength: 2 });
  const zone = fc.constantFrom(new Calendar(), new Calendar('Asia/Kathmandu'));
  const seen = (usage: ModelUsage) => [
    usage.observed.input_tokens,
    usage.cost.estimated.observed_nano_usd,
  ];
  const bounds = (usage: ModelUsage) => {
    const range = usage.range?.total_tokens;
    return [floorOf(usage), range?.allowance ?? range?.sized_allowance];
  };
  const add = (rows: (number | null | undefined)[][]) =>
    [0, 1].map((at) => rows.reduce((sum, row) => sum + (row[at] ?? 0), 0));

  test.each([
    ['what was seen', fc.oneof(entry, remainder), seen],
    ['the floors and the allowances', entry, bounds],
  ])('%s add up to the whole', (_, member, figuresOf) => {
    const property = fc.property(runsOf(member), keys, zone, time, (runs, by, calendar, cut) => {
      const whole = add([figuresOf(summarize(runs.map((run) => run.usage)).model_usage)]);
      const sumOf = (some: typeof runs) =>
        add(groupRuns(some, by, calendar).map((group) => figuresOf(group.model_usage)));
      const halves = [{ before: cut }, { since: cut }].map((window) =>
        sumOf(runs.flatMap((run) => cutRun(run, window) ?? [])),
      );
      expect([sumOf(runs), add(halves)]).toEqual([whole, whole]);
    });
    fc.assert(property, { seed: 16, numRuns: 120 });
  });
});

describe('dates', () => {
  test.each([
    ['UTC', '2026-04', '2026-04-01T00:00Z', '2026-05-01T00:00Z'],
    ['UTC', '2026-12', '2026-12-01T00:00Z', '2027-01-01T00:00Z'],
    ['Asia/Kolkata', '2026-04-02', '2026-04-01T18:30Z', '2026-04-02T18:30Z'],
    ['America/New_York', '2026-03-08', '2026-03-08T05:00Z', '2026-03-09T04:00Z'],
    // Here summer time skips midnight itself.
    ['America/Santiago', '2024-09-08', '2024-09-08T04:00Z', '2024-09-09T03:00Z'],
    ['Asia/Tokyo', '2026-04-02T09:00', '2026-04-02T00:00Z', '2026-04-02T00:00:00.001Z'],
    ['Asia/Tokyo', '2026-04-02T09:00Z', '2026-04-02T09:00Z', '2026-04-02T09:00:00.001Z'],
  ])('in %s, %s', (zone, text, start, end) => {
    const span = new Calendar(zone).spanOf(text, '--since');
    expect(span).toEqual({ start: Date.parse(start), end: Date.parse(end) });
  });

  test('an age counts back from now', () => {
    const now = vi.spyOn(Date, 'now').mockReturnValue(day(10));
    expect(new Calendar().spanOf('7d', '--since').start).toBe(day(3));
    now.mockRestore();
  });

  test.each(['2026-13', '2026-02-30', '7', '7y', 'april'])('%s is refused', (text) => {
    expect(() => new Calendar().spanOf(text, '--since')).toThrow('--since takes');
  });

  test("a call's day and week are those of the zone", () => {
    const [sunday, auckland] = [Date.UTC(2027, 0, 31, 23), new Calendar('Pacific/Auckland')];
    expect(new Calendar().periodOf(sunday, 'week')).toBe('2027-01-25');
    expect(auckland.periodOf(sunday, 'week')).toBe('2027-02-01');
    expect(() => new Calendar('Mars/Olympus')).toThrow('--tz takes');
  });
});

test('a project is its repository', () => {
  const expected = {
    '/home/dev': '/home/dev',
    '/home/dev/code': '/home/dev/code',
    '/home/dev/code/app': '/home/dev/code/app',
    '/home/dev/code/app/packages/ui/': '/home/dev/code/app',
    '/home/dev/code/app-two': '/home/dev/code/app-two',
    '/home/dev/code/app.worktrees/fix': '/home/dev/code/app',
    '/home/dev/.codex/worktrees/1f3a/app': '/home/dev/code/app',
    '/home/dev/.codex/worktrees/9c2e/other': '/home/dev/.codex/worktrees/9c2e/other',
    '/home/dev/acme': '/home/dev/acme',
    '/home/dev/acme/api/.claude/worktrees/w1/src': '/home/dev/acme/api',
    '/home/dev/acme/api/docs': '/home/dev/acme/api',
    site: '/srv/site',
    elsewhere: 'elsewhere',
    '/srv/site/.worktrees/w2': '/srv/site',
    'C:\\Users\\dev': 'C:\\Users\\dev',
    'C:\\Users\\dev\\game': 'C:\\Users\\dev\\game',
    'C:\\Users\\dev\\game\\assets': 'C:\\Users\\dev\\game',
  };
  const projectOf = projectFinder(Object.keys(expected));
  expect(Object.fromEntries(Object.keys(expected).map((it) => [it, projectOf(it)]))).toEqual(
    expected,
  );
});
