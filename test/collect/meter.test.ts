import { spawn } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { meter, resultLine } from '../../src/collect/meter/meter.js';
import { audit } from '../../src/index.js';
import { BIN } from '../support/cli.js';
import { codesOf, fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';
import { envFor, node, start } from './metered.js';
import { billed, gate, provider, serve } from './provider.js';

test('the command gets its addresses and stdin, and keeps its stdout and status', async () => {
  const { url, ledger } = await provider();
  const { child, ended, log } = start(url, [
    `--upstream=local=${url}`,
    '--',
    ...node(`await post(process.env.ANTHROPIC_BASE_URL + '/v1/messages');
      await post(process.env.OPENAI_BASE_URL + '/responses');
      await post(process.argv[1]);
      process.stdin.pipe(process.stdout);
      process.exitCode = 7;`),
    '{meter}/local/chat/completions',
    'a private argument',
  ]);
  child.stdin.end('typed');
  expect(await ended).toEqual({
    status: 7,
    stdout: 'typed',
    stderr: 'fabric-usage: exact: 3,390 tokens (3,222 in, 168 out), 3 requests; log in run.jsonl\n',
  });
  const { totals, runs } = await audit({ paths: [log] });
  expect(totals).toMatchObject(billed(ledger));
  expect(runs).toMatchObject([{ outcome: 'failed', labels: { recorder: 'meter' } }]);
  expect(readFileSync(log, 'utf8')).not.toMatch(/private|127\.0\.0\.1/);
});

test.each([
  ['SIGTERM', 143, ['call_unfinished']],
  ['SIGKILL', null, ['call_unfinished', 'run_unfinished']],
] as const)('%s during a request is unfinished work', async (signal, status, codes) => {
  const { hold, reached } = gate();
  const { url } = await provider([{ hold }]);
  const { child, ended, log } = start(
    url,
    node(`await post(process.env.OPENAI_BASE_URL + '/responses')`),
  );
  await reached;
  child.kill(signal);
  expect(await ended).toMatchObject({ status });
  expect(codesOf(await audit({ paths: [log] }))).toEqual(codes);
});

test('what cannot run leaves no log, and an old log as it was', async () => {
  const { url } = await serve(() => expect.unreachable());
  const port = Number(new URL(url).port);
  const folder = scratch({ 'old.jsonl': 'earlier' });
  const out = join(folder, 'new.jsonl');
  const run = (options: object, env = {}) =>
    meter({ words: [join(folder, 'absent')], env }, { out, ...options });
  await expect(run({})).rejects.toThrow(/cannot run .*: command not found/);
  await expect(run({ port })).rejects.toThrow(/cannot listen .*EADDRINUSE/);
  await expect(run({}, { HTTPS_PROXY: 'http://' })).rejects.toThrow(/not the URL of a proxy/);
  await expect(run({ out: join(folder, 'old.jsonl') })).rejects.toThrow(/never overwritten/);
  await expect(run({ out: join(folder, 'a/b') })).rejects.toThrow(/folder does not exist/);
  expect(existsSync(out)).toBe(false);
  expect(readFileSync(join(folder, 'old.jsonl'), 'utf8')).toBe('earlier');
});

test('--trace names the runs that the command added, and no earlier one', async () => {
  const session = fixture('attempt-log/hermes-cut-tool-call-with-trace/sessions.jsonl');
  const { id } = JSON.parse(readFileSync(session, 'utf8'));
  const folder = scratch({ 'old.jsonl': readFileSync(session, 'utf8').replaceAll(id, 'earlier') });
  const out = join(folder, 'run.jsonl');
  const args = [
    '-e',
    'fs.copyFileSync(...process.argv.slice(1))',
    session,
    join(folder, 'new.jsonl'),
  ];
  const words = [process.execPath, ...args];
  await meter({ words, env: {} }, { out, trace: [folder, join(folder, 'absent')] });
  expect(readFileSync(out, 'utf8').match(/"record":"trace".*/g)).toEqual([
    `"record":"trace","harness":"hermes","id":"${id}","resumed":false}`,
  ]);
});

test('with no terminal, as under nohup, a hang-up ends neither the meter nor the command', async () => {
  const { hold, reached, open } = gate();
  const { url, ledger } = await provider([{ hold }]);
  // Node would undo the protection for itself, as it does without the meter, so it sets its own.
  const client = node(`process.on('SIGHUP', () => {}); await post(openai + '/responses');`);
  const { child, ended, log } = start(url, ['sh', '-c', '"$@"; echo survived', 'sh', ...client]);
  await reached;
  process.kill(-child.pid!, 'SIGHUP');
  open();
  expect(await ended).toMatchObject({ status: 0, stdout: 'survived\n' });
  expect((await audit({ paths: [log] })).totals).toMatchObject(billed(ledger));
});

test('the log gets a name of its own, and a run of refusals says so', async () => {
  const { url } = await provider([{ status: 401 }]);
  const { ended, cwd } = start(url, node(`await post(openai + '/responses')`), { out: [] });
  const { stderr } = await ended;
  const [name] = readdirSync(cwd);
  expect(name).toMatch(/^meter-\d{8}-\d{6}-\w{4}\.jsonl$/);
  const note = 'every request was refused (HTTP 401)';
  expect(stderr).toBe(
    `fabric-usage: ${note}; exact: 0 tokens (0 in, 0 out), 0 requests; log in ${name}\n`,
  );
  expect((await audit({ paths: [cwd] })).runs).toMatchObject([{ labels: { note } }]);
});

test.each([
  ['deleted during the run', `fs.rmSync('run.jsonl')`],
  ['changed during the run', `fs.truncateSync('run.jsonl')`],
])('a log that was %s is reported, with the total', async (what, deed) => {
  const { url } = await provider();
  const program = `import fs from 'node:fs'; ${deed}; await post(openai + '/responses');`;
  expect(await start(url, node(program)).ended).toMatchObject({
    status: 2,
    stderr: `fabric-usage: exact: 1,090 tokens (1,037 in, 53 out), 1 request; the log run.jsonl was ${what}\n`,
  });
});

test('a log that cannot grow is reported, with the total', async () => {
  const { url } = await provider();
  const cwd = scratch();
  const client = node(`for (const _ of '12345') await post(openai + '/responses');`);
  const meterCommand = [process.execPath, BIN, 'meter', '--out', 'run.jsonl', ...client];
  const child = spawn('sh', ['-c', 'ulimit -f 1; exec "$@"', 'sh', ...meterCommand], {
    cwd,
    env: { HOME: cwd, ...envFor(url) },
  });
  expect(await text(child.stderr)).toMatch(
    / 5 requests; the log .* could not be written \(EFBIG\)/,
  );
});

describe("a harness's own trace", () => {
  const FIXTURE = 'attempt-log/codex-with-trace';
  const [name] = readdirSync(fixture(FIXTURE)).filter((it) => it.startsWith('rollout'));
  const ROLLOUT = readFileSync(fixture(`${FIXTURE}/${name}`), 'utf8');
  const SESSION = JSON.parse(ROLLOUT.split('\n')[0]).payload.id;
  const IDS = [...new Set(ROLLOUT.match(/resp_\w+/g))];
  const OTHER = ROLLOUT.replaceAll(SESSION, SESSION.replace(/.$/, 'f')).replaceAll(
    'resp_',
    'resp_x',
  );
  const withoutIds = (rollout: string) => rollout.replaceAll(/"resp_\w+"/g, 'null');

  /** A stand-in for Codex, which gets these replies and then writes these rollouts, dated now. */
  async function meterCodex(ids: string[], rollouts: string[]) {
    const usage = { input_tokens: 90_000, output_tokens: 9000, total_tokens: 99_000 };
    const replies = ids.map((id) => JSON.stringify({ id, object: 'response', usage }));
    const { url } = await serve((_, response) => void response.end(replies.shift()));
    const program = `#!${process.execPath}
      const fs = require('fs');
      (async () => {
        const base = JSON.parse(process.argv[3].split('=')[1]);
        for (let n = ${ids.length}; n--; ) await (await fetch(base + '/responses', { method: 'POST' })).text();
        ${JSON.stringify(rollouts)}.forEach((text, n) => fs.writeFileSync(
          process.env.HOME + '/.codex/sessions/rollout-' + n + '.jsonl',
          text.replace(/\\d{4}-\\d\\d-\\d\\dT[\\d:.]+Z/g, new Date().toISOString()),
        ));
      })();`;
    const home = scratch({ codex: program, '.codex/sessions/empty.txt': '' });
    chmodSync(join(home, 'codex'), 0o755);
    const command = { words: [join(home, 'codex')], env: { HOME: home, ...envFor(url) } };
    const metered = await meter(command, { out: join(home, 'run.jsonl') });
    return { ids: metered.links.map((link: any) => link.id), line: resultLine(metered, {}) };
  }

  test('is linked by its response ids, and a session that ran beside it is not', async () => {
    expect(await meterCodex(IDS, [ROLLOUT, OTHER])).toEqual({
      ids: [SESSION],
      line: expect.stringMatching(/^exact/),
    });
  });

  test('without ids is linked only if no other session was active', async () => {
    expect((await meterCodex(IDS, [withoutIds(ROLLOUT)])).ids).toEqual([SESSION]);
    expect((await meterCodex(IDS, [ROLLOUT, OTHER].map(withoutIds))).ids).toEqual([]);
  });

  test('shows a call that went around the meter', async () => {
    expect((await meterCodex(IDS.slice(1), [ROLLOUT])).line).toMatch(
      /^incomplete: .* 1 call that went around/,
    );
  });
});
