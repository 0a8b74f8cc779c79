/** `runs` and `show`. Costs are worked out from the list prices that the comments give. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import type { Entry } from '../../src/accounting/evidence.js';
import { buildRunDetail } from '../../src/analysis/run-detail.js';
import { buildRunList, runsNamed, shortIdsOf } from '../../src/analysis/run-list.js';
import { listRuns, showRun } from '../../src/index.js';
import { call, evidence } from '../support/evidence.js';
import { fixture } from '../support/fixtures.js';
import { auditOf, KILLED, run } from '../support/reports.js';

const START = Date.UTC(2026, 11, 1);

/** On this model a token costs 3,000 nano-USD fresh, 300 to read, and 3,750 or for an hour 6,000 to write. */
const turn = (minute: number, read: number, written: number, more: Partial<Entry> = {}) =>
  call(
    'claude-sonnet-4-5',
    {
      input_tokens: read + written,
      cached_input_tokens: read,
      cache_write_input_tokens: written,
      output_tokens: 100,
    },
    {
      time: START + minute * 60_000,
      line: minute + 1,
      thread: 'main',
      purpose: 'conversation',
      cacheWrite1hTokens: 0,
      ...more,
    },
  );

function detailOf(entries: Entry[], more = {}) {
  const audit = auditOf([evidence(entries, more)]);
  return buildRunDetail(audit.runs[0]!, audit);
}

describe('cache misses', () => {
  const missesOf = (...entries: Entry[]) =>
    detailOf(entries).cache_misses.map((it) => [
      it.call,
      it.likely_cause,
      it.tokens,
      it.extra_cost_nano_usd,
    ]);

  test('a pause past five minutes costs the difference between writing and reading', () => {
    expect(missesOf(turn(0, 0, 20_000), turn(4, 20_000, 1000), turn(10, 0, 22_000))).toEqual([
      [3, 'idle', 21_000, 21_000 * (3750 - 300)],
    ]);
  });

  test('a cache that lives for an hour has not expired after ten minutes', () => {
    const hourly = (minute: number, written: number) =>
      turn(minute, 0, written, { cacheWrite1hTokens: written });
    expect(missesOf(hourly(0, 20_000), hourly(10, 21_000), hourly(71, 22_000))).toEqual([
      [2, 'prompt_changed', 20_000, 20_000 * (6000 - 300)],
      [3, 'idle', 21_000, 21_000 * (6000 - 300)],
    ]);
  });

  test('a switch of model, and a long conversation resumed', () => {
    // Haiku 4.5: 1,250 to write and 100 to read.
    expect(
      missesOf(turn(0, 0, 150_000), turn(1, 0, 151_000, { model: 'claude-haiku-4-5' })),
    ).toEqual([
      [1, 'cold_start', 150_000, 150_000 * (3750 - 300)],
      [2, 'model_switch', 150_000, 150_000 * (1250 - 100)],
    ]);
  });

  test('a subagent, a side call, a compaction and a model with no cache are no misses', () => {
    const others = [turn(1, 0, 30_000, { thread: 'a' }), turn(2, 0, 30_000, { purpose: 'title' })];
    expect(missesOf(turn(0, 0, 20_000), ...others, turn(3, 20_000, 500), turn(4, 0, 5000))).toEqual(
      [],
    );
    const uncached = () => call('gpt-5', { input_tokens: 50_000 });
    expect(missesOf(uncached(), uncached())).toEqual([]);
  });
});

test('the growth of the context goes to the reply, and then to the tools that it asked for', () => {
  const { context } = detailOf([
    turn(0, 0, 10_000, { tools: ['Read', 'Read', 'Bash'] }),
    turn(1, 10_000, 9100),
    turn(2, 19_100, 600, { tools: ['Bash'] }),
    turn(3, 19_700, 1100),
  ]);
  expect(
    context?.sources.map(({ kind, tool, uses, tokens }) => [tool ?? kind, uses, tokens]),
  ).toEqual([
    ['start', null, 10_000],
    ['Read', 2, 6000],
    ['Bash', 2, 4000],
    ['prompts', null, 500],
    ['replies', null, 300],
  ]);
});

test('a drop in context is a compaction only where the files show one', () => {
  const summary = turn(1, 90_000, 0, { purpose: 'compaction' });
  const { context } = detailOf([
    turn(0, 0, 90_000),
    summary,
    turn(2, 0, 30_000),
    turn(3, 0, 10_000),
  ]);
  expect(context?.compactions).toMatchObject([
    { call: 2, tokens_before: 90_000, tokens_after: 30_000, recorded: true },
    { call: 3, tokens_before: 30_000, tokens_after: 10_000, recorded: false },
  ]);
});

test('a loss stands beside the call before it', () => {
  const gaps = [{ ...KILLED, hides: 'request', line: 7 }];
  const detail = detailOf([turn(0, 0, 9000), turn(4, 9000, 10), turn(8, 9010, 10)], { gaps });
  expect(detail.gaps[0]?.places).toMatchObject([{ line: 7, call: 2 }]);
});

test("Harbor's counts and a harness's cost are named where the calls do not bear them out", () => {
  const stated = {
    claimed: { input_tokens: 30_000, output_tokens: 100 },
    harnessEstimates: { USD: 0.5 },
  };
  expect(detailOf([turn(0, 0, 20_000)], stated).disagreements).toMatchObject([
    { field: 'input_tokens', stated: 30_000, observed: 20_000 },
    { field: 'estimated_cost_nano_usd', stated: 5e8, observed: 20_000 * 3750 + 100 * 15_000 },
  ]);
  expect(
    detailOf([turn(0, 0, 20_000)], { harnessEstimates: { USD: 0.0765 } }).disagreements,
  ).toEqual([]);
});

test('runs are listed in the order asked for, and the others are summed', () => {
  const audit = auditOf([
    evidence([turn(0, 0, 50_000)], { id: 'dear', startedAt: 1 }),
    run(90_000, { id: 'large', startedAt: 2 }),
    evidence([turn(0, 0, 10), turn(1, 0, 20)], { id: 'busy', startedAt: 3 }),
  ]);
  const firstBy = (sort: any) => buildRunList(audit, { sort }).runs[0]?.id;
  expect(['cost', 'tokens', 'context', 'calls', 'date'].map(firstBy)).toEqual([
    'dear',
    'large',
    'large',
    'busy',
    'busy',
  ]);
  expect(buildRunList(audit, { top: 1 })).toMatchObject({
    runs: [{ calls: 1, peak_context_tokens: 50_000 }],
    others: { runs: 2, model_usage: { input_tokens: 90_030 } },
  });
});

test('a short id finds its run, and no other', () => {
  const anyId = fc.tuple(
    fc.constantFrom('', 'aaaaaaab', 'a-long-task-name__'),
    fc.stringMatching(/^[ab]{1,9}$/),
  );
  fc.assert(
    fc.property(
      fc.uniqueArray(
        anyId.map((parts) => parts.join('')),
        { maxLength: 8 },
      ),
      (ids) => {
        const runs = ids.map((id) => ({ evidence: { id } }) as any);
        for (const [id, short] of shortIdsOf(ids))
          expect(runsNamed(short, runs)).toEqual([{ evidence: { id } }]);
      },
    ),
    { seed: 1, numRuns: 300 },
  );
});

test('show takes a short id or a path, and refuses one that names several runs or none', async () => {
  const paths = [fixture('codex/plain-log'), fixture('claude-code/plain-log')];
  const [first] = (await listRuns({ paths, harnesses: ['codex'] })).runs;
  expect((await showRun(first!.short_id.slice(0, 4), { paths })).id).toBe(first!.id);
  expect((await showRun(paths[0]!, { paths })).id).toBe(first!.id);
  await expect(showRun(fixture('codex'))).rejects.toThrow(/matches \d+ runs; name one/);
  await expect(showRun('zz', { paths })).rejects.toThrow('no run matches "zz"');
});
