import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { meter } from '../../src/collect/meter/meter.js';
import { audit } from '../../src/index.js';
import { BIN } from '../support/cli.js';
import { codesOf, fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';
import { billed, gate, provider, serve } from './provider.js';

const POST = `const post = (url) => fetch(url, { method: 'POST', body: '{"stream":true}' }).then((it) => it.text());`;
const node = (code: string) => [process.execPath, '--input-type=module', '-e', POST + code];

/** Both providers' variables name the scripted one, so that nothing can leave this machine. */
const envFor = (url: string) => ({ ANTHROPIC_BASE_URL: url, OPENAI_BASE_URL: url });

function start(url: string, args: string[]) {
  const cwd = scratch();
  const child = spawn(process.execPath, [BIN, 'meter', '--out', 'run.jsonl', ...args], {
    cwd,
    env: { HOME: cwd, ...envFor(url) },
  });
  const ended = Promise.all([once(child, 'exit'), text(child.stdout), text(child.stderr)]).then(
    ([[status], stdout, stderr]) => ({ status, stdout, stderr }),
  );
  return { child, ended, log: join(cwd, 'run.jsonl') };
}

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
  await expect(run({})).rejects.toThrow(/cannot run .*ENOENT/);
  await expect(run({ port })).rejects.toThrow(/cannot listen .*EADDRINUSE/);
  await expect(run({}, { HTTPS_PROXY: 'http://' })).rejects.toThrow(/not the URL of a proxy/);
  await expect(run({ out: join(folder, 'old.jsonl') })).rejects.toThrow(/never overwritten/);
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
