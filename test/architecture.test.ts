/** Data flows one way through the folders of src/. ARCHITECTURE.md has the picture. */
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { expect, test } from 'vitest';
import { ROOT } from './support/cli.js';

/** The folders that each may import from, besides itself and the helpers at the top of src/. */
const MAY_IMPORT: Record<string, string[]> = {
  accounting: [],
  input: [],
  providers: ['accounting', 'input'],
  pricing: ['accounting'],
  analysis: ['accounting', 'pricing'],
  extractors: ['accounting', 'analysis', 'input', 'providers'],
  unify: ['accounting', 'extractors'],
  pipeline: ['accounting', 'analysis', 'extractors', 'input', 'pricing', 'providers', 'unify'],
  render: ['accounting', 'analysis', 'pipeline'],
  collect: [
    'accounting',
    'analysis',
    'extractors',
    'input',
    'pipeline',
    'pricing',
    'providers',
    'unify',
  ],
  cli: ['analysis', 'collect', 'input', 'pipeline', 'render'],
};
const DOES_IO = ['input', 'pipeline', 'collect', 'cli'];
const KNOWS_NO_HARNESS = ['accounting', 'input', 'pipeline', 'analysis', 'unify'];

const sources = readdirSync(join(ROOT, 'src'), { recursive: true, encoding: 'utf8' })
  .map((path) => path.replaceAll('\\', '/'))
  .filter((path) => path.endsWith('.ts') && path.includes('/'))
  .map((path) => {
    const text = readFileSync(join(ROOT, 'src', path), 'utf8');
    const imports = [...text.matchAll(/(?:from |import\()'([^']+)'/g)].map(([, name]) =>
      name.startsWith('.') ? `src/${join(dirname(path), name)}` : name,
    );
    return { path, folder: path.split('/')[0], text, imports };
  });

/** All but the formats' own folders, and the one list of them. */
const shared = sources.filter(
  ({ path, folder }) =>
    KNOWS_NO_HARNESS.includes(folder) || /^extractors\/(?!index)[^/]+$/.test(path),
);

const offenders = (isWrong: (source: (typeof sources)[number], imported: string) => boolean) =>
  sources.flatMap((it) =>
    it.imports.filter((name) => isWrong(it, name)).map((name) => `${it.path}: ${name}`),
  );

test('each folder imports only from those before it', () => {
  const wrong = offenders(({ folder }, name) => {
    const target = /^src\/(\w+)\//.exec(name)?.[1] ?? folder;
    return target !== folder && !MAY_IMPORT[folder].includes(target);
  });
  expect(wrong).toEqual([]);
});

test('only the outer folders touch the disk or the network', () => {
  const isIo = (name: string) => /^node:(?:fs|net|http|child_process)/.test(name);
  expect(offenders(({ folder }, name) => isIo(name) && !DOES_IO.includes(folder))).toEqual([]);
});

test('the core names no harness', () => {
  const named = shared.filter(({ text }) =>
    /claude|codex|hermes|deep ?agents|gemini.cli|opencode|copilot|'(?:harbor|fabric|atof|atif|otlp)'/i.test(
      text,
    ),
  );
  expect(named.map(({ path }) => path)).toEqual([]);
});

test("shared code reaches into no format's folder", () => {
  const reaching = shared.filter(({ imports }) =>
    imports.some((name) => /^src\/extractors\/[^/]+\//.test(name)),
  );
  expect(reaching.map(({ path }) => path)).toEqual([]);
});

test('what is the same work never depends on a label', () => {
  const steering = sources.filter(
    ({ path, text }) =>
      /^(?:unify|extractors)\/[^/]+$/.test(path) &&
      /\blabels(?:\.\w|\[)/.test(text.replaceAll(/\.\.\.\S+/g, '')),
  );
  expect(steering.map(({ path }) => path)).toEqual([]);
});
