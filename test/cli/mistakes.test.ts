/** What a newcomer gets wrong first, and what the answer tells them. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { collectUsage } from '../../src/collect/deepagents/index.js';
import {
  archive,
  audit,
  check,
  compare,
  compareGroups,
  InputError,
  listCalls,
  listRuns,
  showRun,
} from '../../src/index.js';
import { inProcess } from '../support/cli.js';
import { fixture } from '../support/fixtures.js';
import { scratch } from '../support/scratch.js';

const paths = [fixture('claude-code/plain-log')];

test('an empty home folder gets one short line', async () => {
  const { status, stderr } = await inProcess(['audit']);
  expect(status).toBe(2);
  expect(stderr).toMatch(/ ~\/\.claude, ~\/\.codex, .*name a file or folder to read\n$/);
  expect(stderr.length).toBeLessThan(240);
});

test('a long error wraps on a terminal, and stays one line in a pipe', async () => {
  const args = ['audit', '--by', 'colour'];
  const piped = (await inProcess(args)).stderr;
  expect(piped).toMatch(/^fabric-usage: --by takes .{80,}\n$/);

  const { isTTY, columns } = process.stderr;
  onTestFinished(() => void Object.assign(process.stderr, { isTTY, columns }));
  Object.assign(process.stderr, { isTTY: true, columns: 40 });
  const wrapped = (await inProcess(args)).stderr;
  expect(wrapped.split('\n').filter((line) => line.length > 40)).toEqual([]);
  expect(wrapped.replaceAll('\n  ', ' ')).toBe(piped);
});

test.each([
  [{ since: '2099-01' }, /leave out all 1; they began from 2027-01-02 to 2027-01-02$/],
  [{ harnesses: ['codex'] }, /leave out all 1; the harnesses are claude-code$/],
  [{ projects: ['porject'] }, /leave out all 1; the projects are project$/],
  [{ prices: 'absent.json' }, /^cannot read absent.json: no such file$/],
])('%j says what there is instead', async (options, message) => {
  await expect(audit({ paths, ...options })).rejects.toThrow(message);
});

test('a string in place of a list is refused by name', async () => {
  await expect(audit({ paths: 'traces' as never })).rejects.toEqual(
    new InputError('paths takes an array, such as ["traces"]'),
  );
});

const report = await audit({ paths });
const arms = ['old', 'new'].map((name) => ({ name, report }));

test.each(
  Object.entries<(typo: any) => unknown>({
    audit: (typo) => audit({ paths, ...typo }),
    listRuns: (typo) => listRuns({ paths, top: 1, ...typo }),
    listCalls: (typo) => listCalls({ paths, ...typo }),
    showRun: (typo) => showRun(paths[0], typo),
    archive: (typo) => archive({ folder: scratch(), paths, ...typo }),
    check: (typo) => check(report, typo),
    compare: (typo) => compare(arms, typo),
    compareGroups: (typo) => compareGroups(report, 'run', typo),
    collectUsage: (typo) => collectUsage(() => 0, typo),
  }),
)('%s refuses an unknown option by name', async (_, call) => {
  const refusal = (async () => call({ path: 5 }))();
  await expect(refusal).rejects.toThrow(InputError);
  await expect(refusal).rejects.toThrow(/^unknown option "path"; the options are /);
});

test('paths in place of the options, and an unknown metric, are refused', async () => {
  await expect(audit(paths as never)).rejects.toThrow('the options must be an object');
  expect(() => compare(arms, { metric: 'price' as never })).toThrow(
    'metric takes cost or tokens; not "price"',
  );
});

test.each([
  ['usage.HTML', [], /^<!doctype html>/i],
  ['usage.md', [], /^## /],
  ['usage.html', ['--json'], /^\{/],
  ['usage.xml', [], /^1 run/],
])(
  '--output %s %j takes its format from the name, unless a flag gives one',
  async (name, flags, start) => {
    const file = join(scratch(), name);
    await inProcess(['audit', ...paths, '--output', file, ...flags]);
    expect(readFileSync(file, 'utf8')).toMatch(start);
  },
);

test("an old report's prices are neither given today's date nor called absent", async () => {
  const old = fixture('saved-report/version-1');
  const alone = await inProcess(['audit', old]);
  expect(alone.stdout).toContain('at list prices (genai-prices@0.1.13)');
  const mixed = await inProcess(['audit', old, fixture('claude-code/sigint-log')]);
  expect(mixed.stdout).toMatch(/^All .* mixed prices /m);
});

test('an error names the configuration file, which may hold its cause', async () => {
  const file = join(scratch({ 'old.json': '{"since": "2099-01"}' }), 'old.json');
  const { stderr } = await inProcess(['audit', ...paths, '--config', file]);
  expect(stderr).toMatch(
    /the filters leave out all 1; .* \(options were taken from .*old\.json\)$/m,
  );
});
