import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { ROOT } from './support/cli.js';
import { scratch } from './support/scratch.js';

const read = (...path: string[]) => readFileSync(join(ROOT, ...path), 'utf8');

test("the library's examples compile in a strict project that has no types of Node", () => {
  const examples = [...read('docs/reference/library.md').matchAll(/```ts\n(.*?)```/gs)].map(
    ([, it]) => it,
  );
  const sources = [...examples, "export * from 'fabric-usage/deepagents';"];
  const compilerOptions = { strict: true, module: 'nodenext', types: [], noEmit: true };
  const folder = scratch({
    ...Object.fromEntries(sources.map((source, index) => [`${index}.mts`, source])),
    'process.d.ts': 'declare const process: { exitCode: number };',
    'tsconfig.json': JSON.stringify({ compilerOptions }),
    'node_modules/.keep': '',
  });
  symlinkSync(ROOT, join(folder, 'node_modules', manifest.name));
  const tsc = join(ROOT, 'node_modules/.bin/tsc');
  expect(spawnSync(tsc, ['-p', folder], { encoding: 'utf8' })).toMatchObject({
    stdout: '',
    status: 0,
  });
});

test('the dependencies are exactly the packages that the build refers to', () => {
  const reference = /(?:(?:require|import)\("|^(?:im|ex)port .* from ')((?:@[\w-]+\/)?\w[\w:-]*)/gm;
  const used = readdirSync(join(ROOT, 'dist'), { recursive: true, encoding: 'utf8' })
    .filter((file) => /\.(?:cjs|ts)$/.test(file))
    .flatMap((file) => [...read('dist', file).matchAll(reference)].map(([, name]) => name))
    .filter((name) => !isBuiltin(name));
  expect(new Set(used)).toEqual(new Set(Object.keys(manifest.dependencies)));
});

test.each(['chalk', 'commander', 'cli-table3', 'string-width', 'genai-prices'])(
  'the licence of %s ships with its code',
  (name) => {
    const notice = new RegExp(`^${name} [\\d.]+\\n\\n.*(?:MIT|Copyright)`, 'm');
    expect(read('dist/THIRD-PARTY-NOTICES.txt')).toMatch(notice);
  },
);
