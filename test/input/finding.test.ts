/** What `scanPaths` finds, and what it says of files that it cannot read as traces. */
import { chmodSync, rmSync, symlinkSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { describe, expect, test } from 'vitest';
import { scanPaths } from '../../src/pipeline/scan-paths.js';
import { scratch } from '../support/scratch.js';

const contentsOf = async (options: Parameters<typeof scanPaths>[0]) =>
  Object.fromEntries((await scanPaths(options)).files.map((it) => [basename(it.path), it.content]));

describe('what a file holds', () => {
  test.each<[string, string | Buffer]>([
    ['empty', ''],
    ['empty', '\uFEFF \r\n'],
    ['error', '{"error":"quota"}'],
    ['error', '{"type":"error","error":{"message":"overloaded"}}'],
    ['error', 'Error: not logged in\n'],
    ['unrelated', '{"name":"x","error":null}\n{"rows":[1,2]}'],
    ['unrelated', '["a","b"]'],
    ['text', '{"result":[{"total_tokens":5}]}'],
    ['text', '{"a":1}\n{"a":'],
    ['text', '# Notes'],
    ['packed', Buffer.from('fd377a585a000004', 'hex')],
    ['packed', 'BZh91AY&SY'],
    ['binary', Buffer.alloc(20)],
  ])('%s: %j', async (content, bytes) => {
    expect(await contentsOf({ paths: [scratch({ file: bytes })] })).toEqual({ file: content });
  });

  test('a link to nothing, or to itself, is absent whether it is found or named', async () => {
    const folder = scratch({});
    symlinkSync('gone', join(folder, 'a.jsonl'));
    symlinkSync('b.jsonl', join(folder, 'b.jsonl'));
    const absent = { 'a.jsonl': 'absent', 'b.jsonl': 'absent' };
    expect(await contentsOf({ paths: [folder] })).toEqual(absent);
    expect(await contentsOf({ paths: Object.keys(absent).map((it) => join(folder, it)) })).toEqual(
      absent,
    );
  });

  test('a file that vanishes during the audit is absent', async () => {
    // The larger file is read first, and progress is reported between files that take long enough.
    const folder = scratch({ large: '\n'.repeat(20_000_000), small: '{}' });
    const onProgress = () => rmSync(join(folder, 'small'), { force: true });
    expect(await contentsOf({ paths: [folder], onProgress })).toEqual({
      large: 'empty',
      small: 'absent',
    });
  });

  test.skipIf(process.getuid?.() === 0)(
    'an unreadable file stops only an audit that names it',
    async () => {
      const folder = scratch({ secret: '{}' });
      chmodSync(join(folder, 'secret'), 0);
      expect(await contentsOf({ paths: [folder] })).toEqual({ secret: 'unreadable' });
      await expect(scanPaths({ paths: [join(folder, 'secret')] })).rejects.toThrow(
        'permission denied',
      );
    },
  );
});

describe('globs', () => {
  const names = [
    'runs (old)/a.jsonl',
    'runs old/b.jsonl',
    '[id]/c.jsonl',
    'i/d (1).jsonl',
    'i/e[2].jsonl',
  ];
  const namesFound = async (paths: (folder: string) => string[], exclude: string[] = []) => {
    const folder = scratch(Object.fromEntries(names.map((name) => [name, '{}'])));
    const { files } = await scanPaths({ paths: paths(folder), exclude });
    return files
      .map(({ path }) => basename(path)[0])
      .sort()
      .join('');
  };

  test.each([
    ['runs (old)/*.jsonl', 'a'],
    ['**/runs (old)/*', 'a'],
    ['[id]/*.jsonl', 'c'],
    ['*/* (1).jsonl', 'd'],
    ['*/*(1).jsonl', 'd'],
    ['i/*[2].jsonl', 'e'],
    ['*/[ab].jsonl', 'ab'],
    ['*/@(a|c).jsonl', 'ac'],
    ['*/{a,b}.jsonl', 'ab'],
    ['runs (old)\\*.jsonl', 'a'],
    ['**\\c.jsonl', 'c'],
  ])('%s finds %s, and excludes the same', async (pattern, found) => {
    expect(await namesFound((folder) => [`${folder}/${pattern}`])).toBe(found);
    // As an exclusion, `[id]` is also the class that matches the folder `i`.
    const excluded = pattern.startsWith('[id]') ? 'cde' : found;
    const others = [...'abcde'].filter((it) => !excluded.includes(it)).join('');
    expect(await namesFound((folder) => [folder], [pattern])).toBe(others);
  });
});

test('each pattern of --exclude says what it left out', async () => {
  const folder = scratch({ 'a.jsonl': '', 'old/b.jsonl': '', 'old/deep/c.jsonl': '', 'd.bak': '' });
  const { excluded } = await scanPaths({ paths: [folder], exclude: ['old', '*.bak', 'typo'] });
  expect(
    excluded?.map((it) => [it.pattern, it.paths.map((path) => relative(folder, path)), it.files]),
  ).toEqual([
    ['old', ['old'], 2],
    ['*.bak', ['d.bak'], 1],
    ['typo', [], 0],
  ]);
});
