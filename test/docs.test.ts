/** Holds the manual to the program. `npx vitest run docs --update` rewrites its whole screens. */
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import manifest from '../package.json' with { type: 'json' };
import { createProgram } from '../src/cli/main.js';
import { readWith } from '../src/cli/read.js';
import { audit } from '../src/index.js';
import { RENAMED_CODES } from '../src/extractors/saved-report/renamed-codes.js';
import { extractors } from '../src/extractors/index.js';
import { gapCodes } from '../src/index.js';
import { BIN, ROOT } from './support/cli.js';
import { blocksOf, pageAt, tableOf } from './support/pages.js';

const paths = [
  ...readdirSync(ROOT),
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((it) => `docs/${it}`),
  'fixtures/README.md',
];
const pages = paths
  .filter((it) => it.endsWith('.md'))
  .map((path) => ({ path, text: pageAt(path) }));
const codes = new Set(gapCodes.map(({ code }) => code));

describe('the screens', () => {
  let clone: string;
  beforeAll(() => {
    clone = mkdtempSync(join(tmpdir(), 'fabric-usage-test-'));
    for (const name of ['bin', 'fixtures']) symlinkSync(join(ROOT, name), join(clone, name));
    execFileSync(process.execPath, [join(ROOT, 'scripts/example/write.mjs')], { cwd: clone });
  });
  afterAll(() => rmSync(clone, { recursive: true }));

  function outputOf(command: string) {
    const script = `fabric-usage() { node "${BIN}" "$@"; }; ${command} 2>&1`;
    const env = { HOME: clone, PATH: `${dirname(process.execPath)}:${process.env.PATH}` };
    return spawnSync('bash', ['-c', script], { cwd: clone, env, encoding: 'utf8' }).stdout;
  }

  /** In an excerpt, a line with only `…` stands for any lines. */
  function patternOf(excerpt: string) {
    const parts = excerpt.split(/^…\n/m).map((it) => it.replaceAll(/[^\w\s]/g, '\\$&'));
    return new RegExp(`^${parts.join('(?:.*\\n)+')}$`);
  }

  test.each(pages.filter(({ text }) => text.includes('```console')))(
    'of $path are what its commands print',
    async ({ path, text }) => {
      const fresh = text.replaceAll(/```console\n\$ (.*)\n([^]*?)```/g, (block, command, shown) => {
        const output = outputOf(command);
        if (!/^…$/m.test(shown)) return `\`\`\`console\n$ ${command}\n${output}\`\`\``;
        expect(output, 'An excerpt is mended by hand.').toMatch(patternOf(shown));
        return block;
      });
      await expect(fresh).toMatchFileSnapshot(`../${path}`);
    },
  );
});

/** The arguments of each `fabric-usage` command in a script, up to a pipe, a redirection or a comment. */
function commandsIn(script: string) {
  const lines = script.replaceAll('\\\n', ' ').matchAll(/(?:^|[ /])fabric-usage (.*)/gm);
  return [...lines].flatMap(([, line]) =>
    line.split(' && fabric-usage ').map((command) => {
      const words = command.match(/(?:"[^"]*"|'[^']*'|[^\s"'])+/g) ?? [];
      const end = words.findIndex((word) => /^(?:[|>#]|&&|2>)/.test(word));
      return words.slice(0, end < 0 ? undefined : end).map((it) => it.replaceAll(/["']/g, ''));
    }),
  );
}

const commandLines = pages.flatMap(({ path, text }) =>
  ['sh', 'crontab', 'yaml']
    .flatMap((language) => blocksOf(text, language))
    .concat(blocksOf(text, 'text').flatMap((help) => help.split('Examples:').slice(1)))
    .flatMap(commandsIn)
    .map((args) => ({ path, args, line: args.join(' ') })),
);

test.each(commandLines)('$path: $line is a valid command line', async ({ args }) => {
  const program = createProgram();
  const command = program.commands.find((it) => it.name() === args[0])!;
  // Nothing runs, and the configuration of whoever runs the tests is not read.
  command.action(() => {}).setOptionValueWithSource('config', false, 'cli');
  await program.parseAsync(args, { from: 'user' });

  // An audit checks its dates, keys, harnesses and codes before it looks for a path.
  const flags = { ...command.opts(), prices: undefined };
  await expect(readWith(audit, ['no-such-path'], flags)).rejects.toThrow('no-such-path');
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

test('each source file that the pages for contributors name exists', () => {
  const files = ['src', 'test'].flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((it) => `/${folder}/${it}`),
  );
  const named = (pageAt('ARCHITECTURE.md') + pageAt('CONTRIBUTING.md')).matchAll(
    /`([\w/.-]+\.ts)`/g,
  );
  const absent = [...named]
    .map(([, name]) => name)
    .filter((name) => !name.includes('acme') && !files.some((it) => it.endsWith(`/${name}`)));
  expect(absent).toEqual([]);
});

test('each gap code that a page names exists', () => {
  const prefixes = extractors.map(({ name }) => name.split('-')[0]).filter((it) => it !== 'saved');
  const looksLikeCode = new RegExp(`^(?:${prefixes.join('|')})_(?!start$|end$|reported$)\\w+$`);
  const unknown = pages
    .filter(({ path }) => path !== 'CHANGELOG.md' && !path.endsWith('report.md'))
    .flatMap(({ text }) => [
      ...[...text.matchAll(/`(\w+)`/g)]
        .map(([, name]) => name)
        .filter((name) => looksLikeCode.test(name) || RENAMED_CODES.has(name)),
      ...[...text.matchAll(/--assume ([a-z]+_[a-z_,]*[a-z])/g)].flatMap(([, it]) => it.split(',')),
    ])
    .filter((name) => !codes.has(name));
  expect(unknown).toEqual([]);
});

test("the changelog's table of renamed codes is the one that old reports are read by", () => {
  const listed = tableOf(pageAt('CHANGELOG.md'), 'Now').flatMap(([now, before]) =>
    before.split(', ').map((old) => [old.slice(1, -1), now.slice(1, -1)] as const),
  );
  expect(new Map(listed)).toEqual(RENAMED_CODES);
  expect([...RENAMED_CODES.values()].filter((code) => !codes.has(code))).toEqual([]);
});

test("each harness's page has the same headings, and a row in the index", () => {
  const index = pageAt('docs/harnesses/README.md');
  for (const { path, text } of pages.filter((it) => /harnesses\/(?!README)/.test(it.path))) {
    expect(text.match(/^## .*/gm), path).toEqual([
      '## Where its files are',
      '## The command',
      '## How to get an exact total',
      '## What no file can show',
    ]);
    expect(index).toContain(`(${path.split('/').at(-1)})`);
  }
});

test.each(['README.md', 'docs/getting-started.md'])('%s names the versions of Node', (path) => {
  const versions = manifest.engines.node.match(/\d+(?:\.\d+)*/g)!;
  const stated = /Node (.*\d\+)/.exec(pageAt(path))![1].match(/[\d.]+/g);
  expect(stated).toEqual(versions.map((it) => it.replace(/\.0$/, '')));
});
