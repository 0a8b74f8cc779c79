import { execFileSync } from 'node:child_process';
import * as fs from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeOutput } from '../../src/cli/output.js';
import { renderJson } from '../../src/render/json.js';
import { markdown } from '../../src/render/markdown.js';
import { scratch } from '../support/scratch.js';

const read = (...path: string[]) => fs.readFileSync(join(...path), 'utf8');

test('a write that fails half way leaves the old file, and nothing else', async () => {
  const folder = scratch({ 'report.json': 'old' });
  function* failing() {
    yield 'x'.repeat(200_000);
    throw new Error('out of memory');
  }
  await expect(writeOutput(failing(), join(folder, 'report.json'))).rejects.toThrow('memory');
  expect(fs.readdirSync(folder)).toEqual(['report.json']);
  expect(read(folder, 'report.json')).toBe('old');
});

test('a file keeps its mode, and a link stays a link, even one that led nowhere', async () => {
  const folder = scratch({ 'real/a.txt': 'old' });
  fs.chmodSync(join(folder, 'real/a.txt'), 0o640);
  for (const name of ['a.txt', 'b.txt']) {
    fs.symlinkSync(`real/${name}`, join(folder, name));
    await writeOutput('new', join(folder, name));
    expect(fs.lstatSync(join(folder, name)).isSymbolicLink()).toBe(true);
    expect(read(folder, 'real', name)).toBe('new');
  }
  expect(fs.statSync(join(folder, 'real/a.txt')).mode & 0o777).toBe(0o640);
});

test('a named pipe is written to, not replaced', async () => {
  const pipe = join(scratch(), 'pipe');
  execFileSync('mkfifo', [pipe]);
  const [text] = await Promise.all([readFile(pipe, 'utf8'), writeOutput('new', pipe)]);
  expect(text).toBe('new');
  expect(fs.statSync(pipe).isFIFO()).toBe(true);
});

test('a descriptor that leads to a log is added to', async () => {
  const log = join(scratch({ log: 'earlier\n' }), 'log');
  const descriptor = fs.openSync(log, 'a');
  await writeOutput('new', `/dev/fd/${descriptor}`);
  fs.closeSync(descriptor);
  expect(read(log)).toBe('earlier\nnew');
});

test.each(['state.db-wal', 'state.db-shm', 'state.db-journal', 'agent-a.meta.json', 'link'])(
  '%s is spared',
  async (name) => {
    const files = { 'state.db': 'x', 'state.db-wal': 'rows', 'agent-a.meta.json': '{}' };
    const folder = scratch(files);
    fs.symlinkSync('state.db-wal', join(folder, 'link'));
    await expect(writeOutput('new', join(folder, name))).rejects.toThrow('not be overwritten');
    for (const [file, text] of Object.entries(files)) expect(read(folder, file)).toBe(text);
  },
);

test('JSON holds no control character or direction mark, and parses to the same values', () => {
  const name = `${String.fromCharCode(...Array.from({ length: 0x2100 }, (_, code) => code))}###[x]`;
  const document = { [name]: name, list: [{ name }], nested: { name } };
  const json = [...renderJson(document)].join('');
  expect(json).not.toMatch(/(?!\n)[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]|##\[/u);
  expect(JSON.parse(json)).toEqual(document);
});

test('Markdown notifies nobody', () => {
  const lines = ['@org/team, (@name) and prices@1.2'];
  expect(markdown({ title: 'T', blocks: [{ kind: 'notes', notes: lines }] })).toContain(
    '@&#8203;org/team, (@&#8203;name) and prices@1.2',
  );
});
