import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { BIN, cli, inProcess } from '../support/cli.js';
import { filesOf, fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

const PLAIN = fixture('codex/plain-log');
const [rollout] = Object.values(filesOf('codex/plain-log'));
const ROLLOUT_TOTAL = 15_575 + 431;
const [log] = Object.values(filesOf('claude-code/plain-log'));
const LOG_TOTAL = 18_951 + 427;
const totalOf = ({ stdout }: { stdout: string }) => JSON.parse(stdout).totals.total_tokens;

describe('the default view', () => {
  const cases = ['plain-log', 'openai-provider-prewarm-log', 'dropped-stream-log'];
  const paths = cases.map((name) => `fixtures/codex/${name}`);

  test('tells the three states apart without colour, and says why', () => {
    const env = { FORCE_COLOR: '1', NO_COLOR: '1' };
    const { status, stdout } = cli(['audit', ...paths, '--by', 'run', '--why'], { env });
    expect(status).toBe(0);
    expect(stdout).toMatch(/^3 runs .*: 1 exact, 1 unverified \(~\), 1 incomplete \(\?\)\n\nRun /);
    expect(stdout).toMatch(/ 15,575 .* \$[\d.]+ +none( +exact)?\n/);
    expect(stdout).toMatch(/ 35,968 .* ≥\$[\d.]+ +\+[\d.]+% +~/);
    expect(stdout).toMatch(/ 26,214 .* ≥\$[\d.]+ +\+[\d.]+% +\?/);
    expect(stdout).toMatch(
      /codex_prewarm \(blind spot, 1 run, up to [^]*\.jsonl:\d+\n[^]*--assume codex_prewarm/,
    );
    expect(stdout).not.toContain('\u001B');
  });

  test('prints a --prices file that prices an unlisted model once its rates are filled in', () => {
    const body = (model: string) => ({
      id: model,
      object: 'chat.completion',
      model,
      choices: [{ finish_reason: 'stop' }],
      usage: {
        prompt_tokens: 900,
        completion_tokens: 100,
        prompt_tokens_details: { cached_tokens: 0 },
      },
    });
    const trace = (...models: string[]) => models.map((it) => JSON.stringify(body(it))).join('\n');
    const { stdout } = cli(['audit', '-', '--why'], { input: trace('own-a', 'own-b') });
    expect(stdout).toContain('No price for: own-a, own-b\n');

    const cwd = scratch({ 'p.json': /\{.*/.exec(stdout)![0].replaceAll('null', '2') });
    const priced = cli(['audit', '-', '--prices', 'p.json'], { cwd, input: trace('own-a') });
    expect(priced.stdout).toMatch(/≥\$0\.0020 [^]*\(genai-prices@[\d.]+\+sha256:\w{12}\)/);
  });

  test('says what was assumed', () => {
    const { stdout } = cli(['audit', paths[1]!, '--assume', 'all']);
    expect(stdout).toMatch(/^1 run of Codex, .*: assumed\nAssumed .*codex_prewarm/);
  });
});

test('reads stdin', () => {
  expect(totalOf(cli(['audit', '--json', '-'], { input: rollout }))).toBe(ROLLOUT_TOTAL);
});

test('with no path, reads the default folders or their overrides', () => {
  const HOME = scratch({
    '.claude/projects/p/s.jsonl': log,
    '.codex/archived_sessions/r.jsonl': rollout,
  });
  expect(totalOf(cli(['audit', '--json'], { env: { HOME } }))).toBe(LOG_TOTAL + ROLLOUT_TOTAL);
  expect(totalOf(cli(['audit', '--json'], { env: { HOME, CODEX_HOME: scratch() } }))).toBe(
    LOG_TOTAL,
  );
});

test('threads give the same totals as arithmetic', () => {
  const padded = rollout.toString().replace('"cwd":', `"note":"${'x'.repeat(2 ** 21)}","cwd":`);
  const id = /"id":"([^"]+)"/.exec(padded)![1]!;
  const files = Array.from({ length: 30 }, (_, n) => [
    `${n}.jsonl`,
    padded.replaceAll(id, `${id}${n}`),
  ]);
  expect(totalOf(cli(['audit', '--json', scratch(Object.fromEntries(files))]))).toBe(
    30 * ROLLOUT_TOTAL,
  );
});

test('calls writes CSV to a file', () => {
  const file = join(scratch(), 'calls.csv');
  expect(cli(['calls', PLAIN, '--format', 'csv', '--output', file])).toEqual({
    status: 0,
    stdout: '',
    stderr: '',
  });
  const [head, row] = readFileSync(file, 'utf8')
    .split('\n')
    .map((line) => line.split(','));
  expect(Object.fromEntries(head!.map((name, column) => [name, row![column]]))).toMatchObject({
    run_state: 'exact',
    total_tokens: String(ROLLOUT_TOTAL),
    reported_cost_nano_usd: '',
    reported_cost_usd: '',
  });
});

test('--output replaces earlier output, but never a trace', async () => {
  const folder = scratch({ 'trace.jsonl': log });
  const write = async (command: string, file: string) =>
    (await inProcess([command, PLAIN, '--json', '-o', join(folder, file)])).status;
  for (const command of ['calls', 'audit', 'check', 'calls']) {
    expect(await write(command, 'out.jsonl'), command).toBe(0);
  }
  expect(await write('audit', 'trace.jsonl')).toBe(2);
  expect(readFileSync(join(folder, 'trace.jsonl'))).toEqual(log);
});

test.each([
  ['audit --json "$2" | head -c 1', '{'],
  ['compare --help | true', ''],
])('a closed pipe is no error: %s', (command, read) => {
  const script = `set -o pipefail; "$0" "$1" ${command}`;
  const { status, stdout, stderr } = spawnSync(
    'bash',
    ['-c', script, process.execPath, BIN, fixture('codex')],
    {
      env: { HOME: scratch(), PATH: process.env.PATH },
      encoding: 'utf8',
    },
  );
  expect({ status, stdout, stderr }).toEqual({ status: 0, stdout: read, stderr: '' });
});

test('the help that follows a bad command line keeps its status when the pipe has closed', () => {
  const script = 'set -o pipefail; "$0" "$1" 2>&1 | true';
  const env = { HOME: scratch(), PATH: process.env.PATH };
  expect(spawnSync('bash', ['-c', script, process.execPath, BIN], { env }).status).toBe(2);
});

test('explain gives the meaning and the next step', () => {
  expect(cli(['explain', 'codex_prewarm']).stdout).toMatch(/^codex_prewarm \(blind spot[^]*Next: /);
});

test.each(['audit', 'runs', 'show', 'calls', 'explain'])(
  '%s --help has examples',
  async (command) => {
    expect(await inProcess([command, '--help'])).toMatchObject({
      status: 0,
      stdout: expect.stringContaining(`Examples:\n  fabric-usage ${command}`),
    });
  },
);

test.each([
  [['audit', 'no/such/file'], 'no such file or folder: no/such/file'],
  [['audit', 'no/such/*.jsonl'], 'nothing matches'],
  [['audit'], 'name a file or folder'],
  [['audit', PLAIN, '--jsno'], 'Did you mean --json'],
  [['audit', PLAIN, '--by', 'colour'], '--by takes one or two of'],
  [['runs', PLAIN, '--top', '0'], 'a whole number from 1 up'],
  [['audit', PLAIN, '--since', '2027-02-30'], '--since takes a date'],
  [['audit', PLAIN, '--harness', 'claude-code'], 'no runs found'],
  [['audit', PLAIN, '--assume', 'torn_line'], 'cannot be assumed'],
  [['audit', PLAIN, '--output', 'no/such/report'], 'its folder does not exist'],
  [['explain', 'nothing'], 'is not a gap code'],
])('%j gets one line and exit 2', async (args, message) => {
  const { status, stdout, stderr } = await inProcess(args);
  expect({ status, stdout }).toEqual({ status: 2, stdout: '' });
  expect(stderr).toMatch(/^fabric-usage: [^\n]+\n$/);
  expect(stderr).toContain(message);
});
