import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { audit } from '../../src/index.js';
import { node, start } from './metered.js';
import { billed, gate, provider } from './provider.js';

/** Asks until it is refused, prints the refusal, and succeeds. */
const loop = (path: string, model = 'gpt-4.1') => `
  for (;;) {
    const reply = await send(${path}, '${model}');
    const body = await reply.text().catch(() => {});
    if (reply.ok) continue;
    console.log(JSON.stringify([reply.status, reply.headers.get('x-should-retry'), JSON.parse(body)]));
    break;
  }`;
const message = 'fabric-usage meter has stopped this run at its cap';

// The scripted provider bills 1,090, 1,130 and 1,170 tokens for its first three replies.
describe('a cap on tokens', () => {
  test.each([
    [
      `anthropic + '/v1/messages'`,
      402,
      { type: 'error', error: { type: 'billing_error', message } },
    ],
    [`openai + '/responses'`, 400, { error: { type: 'invalid_request_error', message } }],
  ])('refuses %s in its own shape, with an exact total', async (path, status, body) => {
    const { url, ledger } = await provider();
    const { ended, log } = start(url, ['--max-tokens', '2.5k', ...node(loop(path))]);
    const result = await ended;
    expect(JSON.parse(result.stdout)).toMatchObject([status, 'false', body]);
    expect(result).toMatchObject({
      status: 1,
      stderr:
        'fabric-usage: stopped at the cap of 2,500 tokens; exact: 3,390 tokens (3,222 in, 168 out), 3 requests; log in run.jsonl\n',
    });
    const { totals, runs } = await audit({ paths: [log] });
    expect(totals).toMatchObject(billed(ledger));
    const labels = { note: 'stopped at the cap of 2,500 tokens' };
    expect(runs).toMatchObject([{ outcome: 'cancelled', labels }]);
  });

  test("of zero lets nothing through, and refuses in Google's shape too", async () => {
    const { url, ledger } = await provider();
    const path = `process.env.GOOGLE_GEMINI_BASE_URL + '/v1beta/models/a:generateContent'`;
    const { stdout } = await start(url, ['--max-tokens', '0', ...node(loop(path))]).ended;
    expect(JSON.parse(stdout)[2]).toEqual({
      error: { code: 400, message, status: 'FAILED_PRECONDITION' },
    });
    expect(ledger).toEqual([]);
  });

  test('that is not reached changes nothing', async () => {
    const { url } = await provider();
    const { ended } = start(url, [
      '--max-tokens',
      '1091',
      ...node(`await post(openai + '/responses')`),
    ]);
    expect(await ended).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/: exact: 1,090/),
    });
  });

  test('lets a reply in flight finish, even if its client has gone', async () => {
    const slow = gate();
    const { url, ledger } = await provider([{ hold: slow.hold }]);
    const program = `await send(openai + '/responses'); ${loop(`openai + '/responses'`)} process.exit();`;
    const { child, ended, log } = start(url, ['--max-tokens', '1000', ...node(program)]);
    child.stdout.once('readable', () => setTimeout(slow.open, 100));
    await ended;
    expect((await audit({ paths: [log] })).totals).toMatchObject({
      ...billed(ledger),
      requests: 2,
    });
  });

  test('counts a lost reply at its allowance', async () => {
    const { url, ledger } = await provider(() => ({ cut: 'midway' }));
    // Each is allowed 1,500 tokens of output, and a few for its small request.
    const { ended, log } = start(url, [
      '--max-tokens',
      '4000',
      ...node(loop(`openai + '/responses'`)),
    ]);
    expect(await ended).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('cap of 4,000 tokens; incomplete'),
    });
    expect(ledger).toHaveLength(3);
    expect((await audit({ paths: [log] })).totals.range!.output_tokens!.allowance).toBe(4500);
  });

  test('ends a script, and the program in it that would go on for ever', async () => {
    const { url, ledger } = await provider();
    const forEver = node(`setInterval(() => post(openai + '/responses').catch(() => {}), 300);`);
    const script = ['sh', '-c', '"$@"; echo went on', 'sh', ...forEver];
    // The pipes close only when the program itself is gone.
    const result = await start(url, ['--max-tokens', '1', ...script]).ended;
    expect(result).toMatchObject({ status: 1, stdout: '' });
    expect(ledger).toHaveLength(1);
  });

  test('kills a program that ignores SIGTERM, though its script has died of it', async () => {
    const { url } = await provider();
    const stubborn = node(`process.on('SIGTERM', () => console.log('asked'));
      await post(openai + '/responses');
      setTimeout(() => console.log('survived'), 12_000);`);
    const script = ['sh', '-c', '"$@"; echo went on', 'sh', ...stubborn];
    const result = await start(url, ['--max-tokens', '1', ...script]).ended;
    expect(result).toMatchObject({ status: 1, stdout: 'asked\n' });
  }, 20_000);
});

describe('a cap on cost', () => {
  const served = (model: string) => provider(() => ({ model }));

  test('stops at the first reply that reaches it', async () => {
    const { url } = await served('gpt-4.1');
    // At $2, $0.50 and $8 for a million: 936 × 2 + 101 × 0.5 + 53 × 8, and 972 × 2 + 102 × 0.5 + 56 × 8.
    const { ended, log } = start(url, [
      '--max-cost',
      '0.004',
      ...node(loop(`openai + '/responses'`)),
    ]);
    expect((await ended).stderr).toMatch(
      /stopped at the cap of \$0\.004; .* 2 requests, estimated \$0\.0048;/,
    );
    expect(readFileSync(log, 'utf8')).toContain(
      '"record":"stop","reason":"max_cost","max_cost_nano_usd":4000000}',
    );
  });

  test('outlasts a first request that fails, and a reply with no cache lifetime', async () => {
    const { url } = await provider([{ status: 529 }, { model: 'claude-sonnet-4-5' }]);
    const twice = `for (const _ of '12') await post(anthropic + '/v1/messages', 'claude-sonnet-4-5');`;
    expect(await start(url, ['--max-cost', '1', ...node(twice)]).ended).toMatchObject({
      status: 0,
    });
  });

  test('stops at a model with no price, and says why', async () => {
    const { url, ledger } = await served('in-house');
    const result = await start(url, ['--max-cost', '5', ...node(loop(`openai + '/responses'`))])
      .ended;
    expect(result.status).toBe(1);
    expect(result.stderr).toMatch(/stopped, since --max-cost needs a price for in-house.*--prices/);
    expect(ledger).toHaveLength(1);
  });
});
