/** The built product under the conditions of a real machine: threads, a cap on addresses, signals. */
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { BIN, cli, ROOT } from '../support/cli.js';
import { filesOf } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

const [rollout] = Object.values(filesOf('codex/plain-log'));
const ROLLOUT_TOTAL = 15_575 + 431;
const database = filesOf('hermes/plain-both');
const DATABASE_TOTAL = 22_669 + 1_547;

/** It looks large enough for threads, and keeps the main one busy while they start. */
function largeFolder(files = {}) {
  const slow = Buffer.concat([rollout, Buffer.alloc(2 ** 26, '\n')]);
  const folder = scratch({
    ...database,
    ...files,
    'slow.jsonl': slow,
    'b.jsonl': rollout,
    hole: '',
  });
  truncateSync(join(folder, 'hole'), 2 ** 31);
  return folder;
}

test('threads give the report that one thread gives', () => {
  const folder = largeFolder({
    ...filesOf('claude-code/subagents-log'),
    ...filesOf('atof/subagents'),
  });
  const report = (...more: string[]) =>
    JSON.parse(cli(['audit', '--json', folder, ...more]).stdout);
  expect(report().runs).toEqual(report('--exclude', 'hole').runs);
});

describe.skipIf(process.platform !== 'linux')('under ulimit -v of 8 GB', () => {
  const capped = (args: string[], input?: Buffer) =>
    spawnSync(
      '/bin/sh',
      ['-c', 'ulimit -v 8000000 && exec "$@"', 'sh', process.execPath, ...args],
      {
        env: { HOME: scratch() },
        input,
        encoding: 'utf8',
      },
    );
  const totalIn = ({ stdout }: { stdout: string }) =>
    JSON.parse(stdout).totals.observed.total_tokens;

  test('logs and a database are read, on threads', () => {
    const folder = largeFolder();
    expect(totalIn(capped([BIN, 'audit', '--json', folder]))).toBe(ROLLOUT_TOTAL + DATABASE_TOTAL);
  });

  test('stdin is read, and a bad path is refused in one line', () => {
    expect(totalIn(capped([BIN, 'audit', '--json', '-'], rollout))).toBe(ROLLOUT_TOTAL);
    expect(capped([BIN, 'audit', '/no/such'])).toMatchObject({
      status: 2,
      stderr: 'fabric-usage: no such file or folder: /no/such\n',
    });
  });

  test('the library audits', () => {
    const script = `require('${ROOT}/dist/index.cjs').audit({ paths: process.argv.slice(1) })
      .then((report) => console.log(JSON.stringify(report)))`;
    expect(totalIn(capped(['-e', script, scratch({ 'a.jsonl': rollout })]))).toBe(ROLLOUT_TOTAL);
  });
});

test.skipIf(process.platform === 'win32').each(['SIGINT', 'SIGTERM', 'SIGHUP'] as const)(
  '%s leaves no copy of a database, and still ends the process',
  async (signal) => {
    const [folder, TMPDIR] = [scratch({ 'state.db': database['state.db'] }), scratch()];
    // Large enough for the signal to come while it is being copied.
    truncateSync(join(folder, 'state.db'), 2 ** 27);
    const child = spawn(process.execPath, [BIN, 'audit', folder], {
      env: { HOME: folder, TMPDIR },
    });
    const closed = once(child, 'close');
    while (readdirSync(TMPDIR).length === 0 && child.exitCode === null) await setTimeout(1);
    child.kill(signal);
    expect([await closed, readdirSync(TMPDIR)]).toEqual([[null, signal], []]);
  },
);
