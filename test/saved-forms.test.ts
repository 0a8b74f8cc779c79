/** A file as users really save it gives the clean result. */
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import type { Report } from '../src/index.js';
import { auditFiles, totalsOf } from './support/fixtures.js';
import { joinLines, lineCases, mapLogs, reverseKeys } from './support/mutations.js';

const rewrite = (lines: string[], ...how: [typeof reverseKeys | undefined, number?]) =>
  lines.map((line) => JSON.stringify(JSON.parse(line), ...how));

const FORMS: Record<string, (lines: string[]) => Buffer | string> = {
  'as written': joinLines,
  'a byte order mark, CRLF and blank lines': (lines) => `\uFEFF${lines.join('\r\n\r\n')}\r\n \r\n`,
  'UTF-16 from PowerShell': (lines) => Buffer.from(`\uFEFF${lines.join('\r\n')}\r\n`, 'utf16le'),
  'gzip, with no final newline': (lines) => gzipSync(lines.join('\n')),
  'keys reordered': (lines) => joinLines(rewrite(lines, reverseKeys)),
  'spaces added': (lines) =>
    joinLines(rewrite(lines, undefined, 1).map((it) => it.replaceAll('\n', ''))),
  'pretty-printed records': (lines) => joinLines(rewrite(lines, undefined, 2)),
  'newlines lost': (lines) => lines.join(''),
  'an array in place of lines': (lines) => `[\n${lines.join(',\n')}\n]\n`,
};

const outcome = ({ totals, runs }: Report) => ({
  totals: totalsOf(totals),
  observed: totals.observed,
  cost: totals.cost,
  models: totals.models?.map((it) => [it.model, it.observed]),
  runs: runs.map((run) => [run.state, run.started_at, run.labels, run.model_usage.gaps]),
});

test.each(lineCases)('$name', async (it) => {
  const asWritten = await auditFiles(it.files);
  expect(asWritten.totals).toMatchObject(it.truth.provable);
  const expected = outcome(asWritten);
  for (const [form, save] of Object.entries(FORMS)) {
    expect(outcome(await auditFiles(mapLogs(it, save))), form).toEqual(expected);
  }
});
