/** Follows "Adding a harness" in a copy of the project. */
import { spawnSync } from 'node:child_process';
import { cpSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from './support/cli.js';
import { fixture } from './support/fixtures.js';
import { blocksOf, pageAt } from './support/pages.js';
import { scratch } from './support/scratch.js';

const page = pageAt('CONTRIBUTING.md');
const [[source], [log], [truth]] = ['ts', 'jsonl', 'json'].map((it) => blocksOf(page, it));

test("the example extractor compiles, and counts once a call that Codex's rollout has too", () => {
  const list = pageAt('src/extractors/index.ts').replace('] = [', '] = [acme,');
  // The one call of codex/plain-log, for which its ledger has 16,006 tokens.
  const call = { id: 'resp_8415b7ed5e23dcc0cc271ac7', in: 15_575, out: 431 };
  const [first, end] = log.split('\n');
  const project = scratch({
    'src/extractors/acme/index.ts': source,
    'src/extractors/index.ts': `import { acme } from './acme/index.js';\n${list}`,
    'acme.tsconfig.json': JSON.stringify({
      extends: './tsconfig.json',
      include: ['src/extractors/acme', 'src/input/*.d.ts'],
    }),
    'plain.jsonl': log,
    'killed.jsonl': `${first}\n`,
    'shared.jsonl': `${JSON.stringify({ ...JSON.parse(first), ...call })}\n${end}\n`,
  });
  for (const name of ['src', 'bin', 'package.json', 'tsconfig.json', 'rolldown.config.js']) {
    cpSync(join(ROOT, name), join(project, name), { recursive: true, force: false });
  }
  for (const name of ['node_modules', 'scripts', 'data']) {
    symlinkSync(join(ROOT, name), join(project, name));
  }
  const run = (program: string, ...args: string[]) => {
    const options = { cwd: project, env: { HOME: project }, encoding: 'utf8' } as const;
    const { status, stdout, stderr } = spawnSync(process.execPath, [program, ...args], options);
    expect(status, stdout + stderr).toBe(0);
    return stdout;
  };
  run('node_modules/.bin/tsc', '-p', 'acme.tsconfig.json');
  run('node_modules/.bin/rolldown', '-c');
  const totalsOf = (...paths: string[]) =>
    JSON.parse(run('bin/fabric-usage.js', 'audit', '--json', ...paths)).totals;

  expect(totalsOf('plain.jsonl')).toMatchObject(JSON.parse(truth).provable);
  expect(totalsOf('killed.jsonl')).toMatchObject({
    total_tokens: null,
    gaps: expect.arrayContaining([expect.objectContaining({ code: 'run_unfinished' })]),
  });
  expect(totalsOf('shared.jsonl', fixture('codex/plain-log')).total_tokens).toBe(16_006);
});
