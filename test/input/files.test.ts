import { symlinkSync } from 'node:fs';
import { join, relative } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { audit } from '../../src/index.js';
import { auditFiles, codesOf, filesOf } from '../support/fixtures.js';
import { joinLines, linesOf } from '../support/mutations.js';
import { scratch } from '../support/scratch.js';

const [rollout] = Object.values(filesOf('codex/plain-log'));
const ROLLOUT_TOTAL = 15_575 + 431;
const [log] = Object.values(filesOf('claude-code/plain-log'));
const LOG_TOTAL = 18_951 + 427;
const MIB = 2 ** 20;

describe('finding files', () => {
  test('a folder is searched through dot folders and links, and a loop of links ends', async () => {
    const elsewhere = scratch({ 'log.jsonl': log });
    const folder = scratch({ '.hidden/deep/trace': rollout });
    symlinkSync(elsewhere, join(folder, 'linked'));
    for (const name of ['up', 'again']) symlinkSync(folder, join(folder, '.hidden', name));
    expect((await audit({ paths: [folder] })).totals.total_tokens).toBe(ROLLOUT_TOTAL + LOG_TOTAL);
  });

  test('nothing is dropped in silence', async () => {
    const folder = scratch({
      'empty.jsonl': '\n',
      'foreign.jsonl': '{"tokens":1}\n',
      'unrelated.jsonl': '{"a":1}\n',
      'cut.json': '{\n  "steps": [\n',
      'notes.md': '# Notes\n',
      'history.jsonl': '{"display":"hello"}\n',
      'session/tool-results/copy.txt': rollout,
    });
    const { runs, skipped } = await audit({ paths: [folder] });
    expect(
      runs.map((run) => [relative(folder, run.id), run.findings.map((it) => it.code)]),
    ).toEqual([
      ['cut.json', ['torn_last_line', 'unrecognised_file']],
      ['empty.jsonl', ['empty_file']],
      ['foreign.jsonl', ['unrecognised_file']],
    ]);
    expect(skipped).toEqual([join(folder, 'notes.md'), join(folder, 'unrelated.jsonl')]);
    expect(codesOf(await audit({ paths: skipped }))).toEqual(['unrecognised_file']);
  });

  test("a dangling link or an unread compression is a run only under a trace's name", async () => {
    const packed = 'BZh91AY&SY';
    const folder = scratch({ 'good.jsonl': log, 'run.jsonl.bz2': packed, 'src.tar.bz2': packed });
    for (const name of ['lost.jsonl', 'latest']) symlinkSync('gone', join(folder, name));
    const { runs, totals, skipped } = await audit({ paths: [folder] });
    const unknown = runs.filter((run) => run.state === 'incomplete');
    expect(unknown.map((run) => relative(folder, run.id))).toEqual(['lost.jsonl', 'run.jsonl.bz2']);
    expect(skipped.map((path) => relative(folder, path))).toEqual(['latest', 'src.tar.bz2']);
    expect([totals.total_tokens, totals.observed.total_tokens]).toEqual([null, LOG_TOTAL]);
  });

  test.each(['old', 'old/', '*.bak.jsonl', '**/old/*.jsonl'])('--exclude %s', async (pattern) => {
    const files = { 'log.jsonl': log, 'old/rollout.bak.jsonl': rollout };
    expect((await auditFiles(files, { exclude: [pattern] })).totals.total_tokens).toBe(LOG_TOTAL);
  });

  test('formats that are joined in one file are each read', async () => {
    const { runs, totals } = await auditFiles({
      'all.jsonl': Buffer.concat([rollout, log, rollout]),
    });
    expect([runs.length, totals.total_tokens]).toEqual([2, ROLLOUT_TOTAL + LOG_TOTAL]);
  });
});

describe('a damaged file', () => {
  const lines = linesOf(rollout);
  const at = lines.findIndex((line) => line.includes('"response_id"'));
  const invalid = Buffer.from(rollout);
  invalid[invalid.indexOf('resp_')] = 0xff;
  const [, zstd] = Object.entries(filesOf('codex/archived-and-compressed-log')).find(([name]) =>
    name.endsWith('.zst'),
  )!;
  const deep = '['.repeat(5 * MIB);

  test.each<[string, string | Buffer, string, number?]>([
    ['an invalid byte', invalid, 'torn_line', at + 1],
    ['a line of NULs', joinLines(lines.with(at, '\0'.repeat(50))), 'torn_line', at + 1],
    ['text in place of a line', joinLines(lines.with(at, 'redacted')), 'torn_line', at + 1],
    [
      'a last line still being written',
      joinLines(lines) + '{"timestamp":"20',
      'torn_last_line',
      lines.length + 1,
    ],
    ['a cut gzip', gzipSync(rollout).subarray(0, -30), 'corrupt_file'],
    ['a cut zstd', zstd.subarray(0, -30), 'corrupt_file'],
    ['nesting past the limit', `${joinLines(lines)}${deep}\n`, 'input_limit', lines.length + 1],
  ])(
    'with %s has a gap at its line, and the other runs are reported',
    async (_name, content, code, line) => {
      const { runs } = await auditFiles({ 'bad.jsonl': content, 'good.jsonl': log });
      const [good, bad] = runs.toSorted((a, b) => a.state.localeCompare(b.state));
      expect(good.model_usage.total_tokens).toBe(LOG_TOTAL);
      expect(bad.model_usage.total_tokens).toBeNull();
      expect(bad.findings).toContainEqual(
        expect.objectContaining(line ? { code, line } : { code }),
      );
    },
  );

  test.each([
    ['x', /over 500 times/],
    ['\n', /over 500 times/],
  ])('an archive of nothing but %j is refused', async (filler, why) => {
    const member = gzipSync(filler.repeat(4 * MIB));
    const { gaps } = await auditFiles({ 'bomb.jsonl.gz': Buffer.concat(Array(1000).fill(member)) });
    expect(gaps.find((gap) => gap.code === 'input_limit')?.example.detail).toMatch(why);
  });
});

describe.each(['NaN', 'Infinity', '-Infinity'])("Python's bare %s", (word) => {
  test('changes nothing beside the counts, nor inside a string', async () => {
    const text = String(rollout).replaceAll('"payload":{', `"x":${word},"payload":{`);
    const named = text.replaceAll('"model":"gpt-6.1-sol"', `"model":"\\"${word}"`);
    const { totals } = await auditFiles({ 'a.jsonl': named });
    expect([totals.total_tokens, totals.models?.[0].model]).toEqual([ROLLOUT_TOTAL, `"${word}`]);
  });

  test('is not taken for a count that Gemini omits', async () => {
    const usage = `{"promptTokenCount":100,"candidatesTokenCount":${word}}`;
    const body = `{"candidates":[{"finishReason":"STOP"}],"usageMetadata":${usage},"modelVersion":"m"}`;
    expect(codesOf(await auditFiles({ 'a.jsonl': body }, { assume: ['all'] }))).toEqual([
      'count_invalid',
    ]);
  });

  test.each(['input_tokens', 'output_tokens'])('leaves %s unknown', async (field) => {
    for (const trace of [log, rollout]) {
      const text = String(trace).replaceAll(new RegExp(`(?<="${field}":)\\d+`, 'g'), word);
      const { runs } = await auditFiles({ 'a.jsonl': text });
      expect(runs.map((run) => run.state)).toEqual(['incomplete']);
    }
  });
});

test('UTF-16 with no byte order mark is refused by name', async () => {
  const { gaps } = await auditFiles({ 'trace.jsonl': Buffer.from(rollout.toString(), 'utf16le') });
  expect(gaps.map(({ example }) => example.detail)).toEqual([expect.stringContaining('UTF-16')]);
});

test('a line of many chunks is read whole', async () => {
  const long = rollout
    .toString()
    .replace('"cwd":', `"note":"${'é"'.replace('"', '\\"').repeat(2 * MIB)}","cwd":`);
  expect((await auditFiles({ 'long.jsonl': long })).totals.total_tokens).toBe(ROLLOUT_TOTAL);
});
