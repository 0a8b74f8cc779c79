/** However the files of a run are split, copied or saved, its calls count once or not at all. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NO_COUNTS } from '../src/accounting/counts.js';
import type { Entry, RunEvidence } from '../src/accounting/evidence.js';
import { audit, InputError, type AuditOptions } from '../src/index.js';
import { linkRuns } from '../src/pipeline/link.js';
import { scanPaths } from '../src/pipeline/scan-paths.js';
import { unify } from '../src/unify/unify.js';
import { auditFiles, auditFixture, cases, codesOf, filesOf, fixture } from './support/fixtures.js';
import { scratch } from './support/scratch.js';

const SEED = Number(process.env.SEED ?? 2027);
const TRIES = Number(process.env.TRIES ?? 3);

type Files = Record<string, string | Uint8Array>;

/** Undefined if the files hold no run, as when all are side files. */
async function savedReportOf(files: Files, options?: AuditOptions) {
  try {
    return JSON.stringify(await auditFiles(files, options));
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

describe.each(cases.filter(({ name }) => !name.startsWith('saved-report/')))(
  '$name',
  ({ name }) => {
    const files = Object.entries(filesOf(name));
    /** For each file, which of the raw traces and two reports get it. Each file goes somewhere. */
    const places = fc.array(fc.integer({ min: 1, max: 7 }), {
      minLength: files.length,
      maxLength: files.length,
    });

    test.skipIf(files.length === 1)(
      'split into reports and traces gives its total or null',
      async () => {
        const whole = (await auditFixture(name)).totals.total_tokens;
        const property = fc.asyncProperty(places, async (bits) => {
          // A -wal file is part of its database, and nothing in the database shows that it is gone.
          const placeOf = (path: string) =>
            bits[files.findIndex(([other]) => other === path.replace(/-wal$/, ''))]!;
          const part = (bit: number) =>
            Object.fromEntries(files.filter(([path]) => placeOf(path) & bit));
          const mix: Files = part(1);
          for (const bit of [2, 4]) {
            const report = await savedReportOf(part(bit));
            if (report) mix[`saved-${bit}.json`] = report;
          }
          expect([whole, null]).toContain((await auditFiles(mix)).totals.total_tokens);
        });
        await fc.assert(property, { seed: SEED, numRuns: TRIES, endOnFailure: true });
      },
    );

    test('beside its own report gives the same totals', async () => {
      const { totals } = await auditFixture(name, { assume: ['all'] });
      const report = scratch({ 'saved.json': JSON.stringify(await auditFixture(name)) });
      const both = await audit({ paths: [fixture(name), report], assume: ['all'] });
      expect(both.totals).toEqual(totals);
    });
  },
);

describe('a format that declares nothing', () => {
  const call = (responseId: string, input_tokens: number, output_tokens: number): Entry => {
    const counts = { ...NO_COUNTS, input_tokens, output_tokens };
    return { kind: 'call', responseId, counts, file: 'acme.jsonl', line: 1 };
  };
  const acme = (entries: Entry[]): RunEvidence => {
    const [files, labels] = [['acme.jsonl'], {}];
    return { id: 'r1', harness: 'acme', outcome: 'unknown', files, labels, entries, gaps: [] };
  };

  test('counts a call that a rollout also has once, in either order', async () => {
    const { runs } = await linkRuns(await scanPaths({ paths: [fixture('codex/plain-log')] }));
    const [{ responseId, counts }] = runs[0]!.entries as [Entry];
    const other = acme([
      call(responseId!, counts.input_tokens!, counts.output_tokens!),
      call('b', 5, 1),
    ]);
    for (const all of [
      [...runs, other],
      [other, ...runs],
    ]) {
      const ids = unify(all).flatMap(({ entries }) => entries.map((it) => it.responseId));
      expect(ids.sort()).toEqual([...runs[0]!.entries.map((it) => it.responseId), 'b'].sort());
    }
  });
});

describe('one meter log over two sessions', () => {
  const NAMES = ['attempt-log/claude-code-late-title-with-trace', 'attempt-log/codex-with-trace'];

  test('leaves them two runs, each with its own side calls', async () => {
    const [first, second] = NAMES.map((name) =>
      String(filesOf(name)['meter.jsonl'])
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).sort((a, b) => Date.parse(a[0].time) - Date.parse(b[0].time));
    const later = second!
      .slice(1)
      .map((it) => ({ ...it, attempt: it.attempt && it.attempt + 100 }));
    const joined = [...first!.slice(0, -1), ...later].map((it, seq) =>
      JSON.stringify({ ...it, run: first![0].run, seq }),
    );
    const { runs } = await auditFiles({
      ...filesOf(NAMES[0]!),
      ...filesOf(NAMES[1]!),
      'meter.jsonl': joined.join('\n'),
    });
    const billed = NAMES.map((name) => cases.find((it) => it.name === name)!.truth.billed);
    expect(Object.fromEntries(runs.map((it) => [it.harness, it.model_usage.total_tokens]))).toEqual(
      {
        'claude-code': billed[0]!.total_tokens,
        codex: billed[1]!.total_tokens,
      },
    );
  });
});

describe('a file beside a good run', () => {
  const beside = (files: Files) => auditFiles({ ...filesOf('codex/plain-log'), ...files });

  test.each<[string, string | Uint8Array, string]>([
    ['run2.json', '', 'empty_file'],
    ['run2.json', 'Error: invalid API key\n', 'run_without_usage'],
    ['run2.jsonl.xz', Buffer.from('\xfd7zXZ\0\0\x04', 'latin1'), 'unrecognised_file'],
  ])('%s may be a lost run: %j', async (name, content, code) => {
    expect(codesOf(await beside({ [name]: content }))).toContain(code);
  });

  test.each([
    ['events.jsonl', '{"event":"login","at":1}\n'],
    ['package.json', '{"name":"app"}'],
    ['notes.txt', ''],
  ])('%s is skipped, and named', async (name, content) => {
    const { runs, skipped } = await beside({ [name]: content });
    expect([runs.length, skipped]).toEqual([1, [expect.stringContaining(name)]]);
  });
});
