import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { gapCodes } from '../src/index.js';
import { ROOT } from './support/cli.js';
import { scratch } from './support/scratch.js';

const pages = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true, encoding: 'utf8' })
    .filter((it) => it.endsWith('.md'))
    .map((it) => `docs/${it}`),
].map((path) => ({ path, text: readFileSync(join(ROOT, path), 'utf8') }));

const examples = pages.flatMap(({ path, text }) =>
  [...text.matchAll(/```console\n\$ (.*fixtures\/.*)\n([^]*?)```/g)].map(([, command, output]) => ({
    path,
    command,
    output,
  })),
);

test.each(examples)('$path: $command', ({ command, output }) => {
  const script = command
    .replace(/^npm ci .*?&& /, '')
    .replace(/^fabric-usage/, 'node bin/fabric-usage.js');
  const env = { HOME: scratch(), PATH: `${dirname(process.execPath)}:${process.env.PATH}` };
  const { stdout, stderr } = spawnSync('bash', ['-c', script], {
    cwd: ROOT,
    env,
    encoding: 'utf8',
  });
  expect(stdout + stderr).toBe(output);
});

test('each link leads to a file and a heading', () => {
  const anchorsOf = (path: string) =>
    [...readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap(({ path, text }) =>
    [...text.matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]+))?\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(ROOT, dirname(path), file) : join(ROOT, path);
      return existsSync(target) && (!anchor || anchorsOf(target).includes(anchor))
        ? []
        : `${path}: ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

test('each gap code that a page names exists', () => {
  const codes = new Set(gapCodes.map(({ code }) => code));
  const named =
    /`(?:--assume )?((?:claude|codex|hermes|deepagents|fabric|atof|atif|otlp|harbor|attempt(?!_start|_end)|provider_log|saved_report)_\w+)`/g;
  const unknown = pages.flatMap(({ text }) =>
    [...text.matchAll(named)].map(([, code]) => code).filter((it) => !codes.has(it)),
  );
  expect(unknown).toEqual([]);
});
