import { join } from 'node:path';
import { expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { auditFixture, cases, fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

test.each([
  ['plain-log', 11_278_800],
  ['compact-auto-log', 140_379_150],
])('%s costs %d nano-USD', async (name, amount) => {
  const { totals } = await auditFixture(`claude-code/${name}`, { assume: ['all'] });
  expect(totals.cost.estimated.amount_nano_usd).toBe(amount);
});

test("each estimate for a Claude Code run is Claude Code's own figure", async () => {
  const provable = cases.filter(
    ({ name, truth }) =>
      name.startsWith('claude-code/') &&
      truth.origin === 'recorded' &&
      (truth.provable.total_tokens ?? truth.assuming?.total_tokens),
  );
  const pairs = [];
  for (const { name } of provable) {
    const { estimated, harness_estimates } = (await auditFixture(name, { assume: ['all'] })).totals
      .cost;
    if (estimated.amount_nano_usd === null || harness_estimates?.USD === undefined) continue;
    pairs.push({
      name,
      ours: estimated.amount_nano_usd,
      theirs: Math.round(harness_estimates.USD * 1e9),
    });
  }
  expect(pairs.filter(({ ours, theirs }) => ours !== theirs)).toEqual([]);
  expect(pairs.length).toBeGreaterThan(8);
});

test('the command prices from the catalog, and from --prices on top', () => {
  const entry = {
    provider: 'anthropic',
    model_id: 'claude-sonnet-5-5',
    rates: {
      input_per_million: 1,
      output_per_million: 1,
      cache_read_per_million: 1,
      cache_write_per_million: 1,
    },
    prompt_cache: { read_accounting: 'separate' },
    pricing_as_of: '2027-01-01',
    pricing_source: 'contract',
  };
  const folder = scratch({ 'p.json': JSON.stringify({ version: 1, entries: [entry] }) });
  const traces = ['plain-log', 'compact-auto-log'].map((name) => fixture(`claude-code/${name}`));
  const { stdout } = cli([
    'audit',
    ...traces,
    '--json',
    '--assume',
    'all',
    '--prices',
    join(folder, 'p.json'),
  ]);
  expect(JSON.parse(stdout)).toMatchObject({
    price_lists: [expect.stringContaining('+sha256:')],
    totals: { cost: { estimated: { amount_nano_usd: 19_378 * 1000 + 140_379_150 } } },
  });
});
