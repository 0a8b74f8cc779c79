import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import {
  appendFileSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { archiveSchema } from '../src/extractors/archive/schema.js';
import { audit, InputError, listCalls, type Report } from '../src/index.js';
import { archive } from '../src/collect/archive.js';
import { ROOT } from './support/cli.js';
import { cases, codesOf, filesOf, fixture } from './support/fixtures.js';
import { joinLines, linesOf } from './support/mutations.js';
import { scratch } from './support/scratch.js';

const SEED = Number(process.env.SEED ?? 2027);
const TRIES = Number(process.env.TRIES ?? 2);
const BIN = join(ROOT, 'bin/fabric-usage.js');

const filesIn = (folder: string) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .map((name) => join(folder, name))
    .filter((path) => statSync(path).isFile())
    .sort();
const stateOf = (folder: string) => filesIn(folder).map((it) => [it, statSync(it).mtimeMs]);
const content = ({ skipped: _skipped, ...rest }: Report) => rest;
const callsIn = async (...paths: string[]) => [...(await listCalls({ paths })).calls];

async function archived(...paths: string[]) {
  const folder = scratch({});
  await archive({ folder, paths });
  return folder;
}

describe.each(cases.filter(({ name }) => !/^(?:saved-report|archive)\//.test(name)))(
  '$name',
  ({ name }) => {
    test('gives what its traces gave, alone or beside any of them', async () => {
      const traces = scratch(filesOf(name));
      const expected = content(await audit({ paths: [traces], by: 'day' }));
      const calls = await callsIn(traces);
      const folder = await archived(traces);
      expect(await callsIn(folder)).toEqual(calls);
      const before = stateOf(folder);

      // Delete the traces one by one, in an order that the seed picks.
      const all = filesIn(traces);
      const [order] = fc.sample(fc.shuffledSubarray(all, { minLength: all.length }), {
        seed: SEED,
        numRuns: 1,
      });
      // A job's many files go several at a time.
      for (const step = Math.ceil(all.length / 4); order!.length > 0;) {
        const both = await audit({ paths: [folder, traces], by: 'day' });
        expect(content(both), order!.join()).toEqual(expected);
        expect(await archive({ folder, paths: [traces] })).toMatchObject({ added: 0, updated: 0 });
        for (const path of order!.splice(0, step)) rmSync(path);
      }
      expect(stateOf(folder)).toEqual(before);
      expect(content(await audit({ paths: [folder], by: 'day' }))).toEqual(expected);
    });
  },
);

test('every row fits the schema', async () => {
  const rows = filesIn(await archived(fixture('.')))
    .flatMap((path) => linesOf(readFileSync(path)))
    .map((line) => JSON.parse(line));
  expect(rows.map((row) => archiveSchema.parse(row))).toEqual(rows);
});

describe('a history that grows, is archived and loses files', () => {
  const NAMES = cases
    .map(({ name }) => name)
    .filter((name) => /^(?:claude-code|codex)\/.*(?:fork|subagent|resume).*-log$/.test(name));
  const step = fc.record({
    action: fc.constantFrom('grow', 'grow', 'grow', 'archive', 'delete'),
    file: fc.nat(),
    lines: fc.integer({ min: 1, max: 40 }),
  });
  const keysOf = (calls: Awaited<ReturnType<typeof callsIn>>) =>
    calls.filter(({ response_id }) => response_id !== null).map((it) => it.response_id);

  test.each(NAMES)('never loses or doubles a call: %s', (name) => {
    const files = Object.entries(filesOf(name));
    const property = fc.asyncProperty(
      fc.array(step, { minLength: 12, maxLength: 24 }),
      async (steps) => {
        const [traces, folder] = [scratch({}), scratch({})];
        const unwritten = new Map(
          files.map(([path, bytes]) => [join(traces, path), linesOf(bytes)]),
        );
        const seen = new Set<unknown>();
        const archiveAndCheck = async () => {
          const present = await callsIn(traces).catch((error) => {
            if (!(error instanceof InputError)) throw error;
          });
          if (!present) return;
          for (const key of keysOf(present)) seen.add(key);
          await archive({ folder, paths: [traces] });
          expect(keysOf(await callsIn(folder)).sort()).toEqual([...seen].sort());
        };
        for (const { action, file, lines } of steps) {
          const [path, rest] = [...unwritten][file % files.length]!;
          if (action === 'archive') await archiveAndCheck();
          else if (action === 'delete') {
            rest.length = 0;
            rmSync(path, { force: true });
          } else if (rest.length > 0) {
            mkdirSync(dirname(path), { recursive: true });
            appendFileSync(path, joinLines(rest.splice(0, lines)));
          }
        }
        await archiveAndCheck();
        if (seen.size === 0) return;
        // What is proved to be there is never more than was billed.
        const { totals } = await audit({ paths: [folder] });
        const floor = totals.total_tokens ?? totals.range?.total_tokens?.at_least;
        const billed = cases.find((it) => it.name === name)!.truth.billed?.total_tokens;
        expect(floor).toBeLessThanOrEqual(billed ?? Infinity);
      },
    );
    return fc.assert(property, {
      seed: SEED,
      numRuns: TRIES,
      endOnFailure: true,
      includeErrorInReport: true,
    });
  });

  test('a session that has grown replaces its older self, and no other file is written', async () => {
    const [[name, bytes]] = Object.entries(filesOf('claude-code/plain-log')) as [[string, Buffer]];
    const traces = scratch({
      ...filesOf('codex/plain-log'),
      [name]: joinLines(linesOf(bytes).slice(0, 6)),
    });
    const folder = await archived(traces);
    const [, codex] = stateOf(folder);
    writeFileSync(join(traces, name), bytes);
    expect(await archive({ folder, paths: [traces] })).toMatchObject({
      added: 0,
      updated: 1,
      kept: 1,
    });
    expect(stateOf(folder)).toEqual([expect.anything(), codex]);
    expect((await audit({ paths: [folder], harnesses: ['claude-code'] })).totals.total_tokens).toBe(
      19_378,
    );
  });
});

describe('the same work in other files', () => {
  const ALL = { assume: ['all'] };
  const billedIn = (name: string) =>
    cases.find((it) => it.name === name)!.truth.billed!.total_tokens;

  test.each(['claude-code/compact-auto-log', 'codex/plain-stream', 'hermes/plain-export'])(
    'a renamed copy changes nothing: %s',
    async (name) => {
      const folder = await archived(fixture(name));
      const renamed = Object.entries(filesOf(name)).map(([path, it]) => [`copy-${path}`, it]);
      const paths = [scratch(Object.fromEntries(renamed))];
      expect(await archive({ folder, paths })).toMatchObject({ added: 0, updated: 0 });
      const { totals } = await audit({ paths: [folder, ...paths], ...ALL });
      expect(totals.total_tokens).toBe(billedIn(name));
    },
  );

  test.each([
    'codex/resume-all-stream',
    'claude-code/subagents-log',
    'hermes/resumed-two-exports',
    'opencode/v1-compaction-both',
  ])('files that are archived one at a time count once: %s', async (name) => {
    const folder = scratch({});
    for (const [path, bytes] of Object.entries(filesOf(name))) {
      await archive({ folder, paths: [scratch({ [path]: bytes })] });
    }
    const { totals } = await audit({ paths: [folder], ...ALL });
    const whole = (await audit({ paths: [fixture(name)] })).totals.observed.total_tokens;
    expect(totals.observed.total_tokens).toBe(whole);
  });

  test.each(['telemetry/claude-subscription-with-log', 'copilot/subagent-log-and-stream'])(
    'files that are archived as they grow give their total: %s',
    async (name) => {
      const [traces, folder] = [scratch({}), scratch({})];
      for (const share of [0.15, 0.3, 0.5, 0.7, 1]) {
        for (const [path, bytes] of Object.entries(filesOf(name))) {
          const lines = linesOf(bytes);
          mkdirSync(dirname(join(traces, path)), { recursive: true });
          writeFileSync(
            join(traces, path),
            joinLines(lines.slice(0, Math.ceil(lines.length * share))),
          );
        }
        await archive({ folder, paths: [traces] });
      }
      expect((await audit({ paths: [folder], ...ALL })).totals.total_tokens).toBe(billedIn(name));
    },
  );

  test('a log that gains a line with no usage still outlives its subagent', async () => {
    const name = 'codex/v142-replayed-subagent-log';
    const traces = scratch(filesOf(name));
    const folder = await archived(traces);
    const [parent, child] = filesIn(traces) as [string, string];
    appendFileSync(parent, '{"type":"event_msg","payload":{"type":"shutdown_complete"}}\n');
    await archive({ folder, paths: [traces] });
    rmSync(child);
    const { totals } = await audit({ paths: [folder, traces], ...ALL });
    expect(totals.total_tokens).toBe(billedIn(name));
  });

  test('a file of many runs that gains one leaves the others unwritten', async () => {
    const [first, second] = ['codex/plain-stream', 'codex/subagents-stream'].map((name) =>
      String(Object.values(filesOf(name))[0]),
    );
    const traces = scratch({ 'all.jsonl': first! });
    const folder = await archived(traces);
    appendFileSync(join(traces, 'all.jsonl'), second!);
    expect(await archive({ folder, paths: [traces] })).toMatchObject({ added: 1, updated: 0 });
  });
});

test('the archives of two machines merge by being read together', async () => {
  const [a, b, c] = ['claude-code/plain-log', 'codex/plain-log', 'atof/two-roots'].map(fixture);
  const merged = await audit({ paths: [await archived(a!, b!), await archived(b!, c!)] });
  expect(merged.totals).toEqual((await audit({ paths: [a!, b!, c!] })).totals);
});

describe('what can go wrong', () => {
  const TRACES = [fixture('claude-code'), fixture('codex')];
  const expectWhole = async (folder: string, paths: string[]) =>
    expect((await audit({ paths: [folder] })).totals).toEqual((await audit({ paths })).totals);
  const start = (folder: string) =>
    spawn(process.execPath, [BIN, 'archive', folder, ...TRACES], { env: { HOME: scratch({}) } });

  test('a kill loses nothing, and the next run finishes the work', async () => {
    const first = fixture('atof/two-roots');
    const folder = await archived(first);
    const before = filesIn(folder).length;
    const child = start(folder);
    const ended = once(child, 'exit');
    await expect
      .poll(() => readdirSync(folder, { recursive: true }).length, { interval: 2, timeout: 30_000 })
      .toBeGreaterThan(before + 4);
    child.kill('SIGKILL');
    await ended;
    expect((await audit({ paths: [folder], harnesses: ['atof'] })).totals).toEqual(
      (await audit({ paths: [first] })).totals,
    );
    expect(await archive({ folder, paths: TRACES })).toMatchObject({ damaged: [] });
    await expectWhole(folder, [first, ...TRACES]);
  });

  test('two runs at once lose nothing', async () => {
    const folder = scratch({});
    const exits = await Promise.all([start(folder), start(folder)].map((it) => once(it, 'exit')));
    expect(exits.map(([status]) => status)).toEqual([0, 0]);
    await expectWhole(folder, TRACES);
  });

  // A limit on the size of files makes a write fail part of the way, as a full disk does.
  test.skipIf(process.platform === 'win32')(
    'a write that fails keeps the older state',
    async () => {
      const [[name, bytes]] = Object.entries(filesOf('claude-code/plain-log')) as [
        [string, Buffer],
      ];
      const traces = scratch({ [name]: joinLines(linesOf(bytes).slice(0, 6)) });
      const folder = await archived(traces);
      const before = stateOf(folder);
      writeFileSync(join(traces, name), bytes);
      const command = [
        '-c',
        'ulimit -f 1 && exec "$@"',
        'sh',
        process.execPath,
        BIN,
        'archive',
        folder,
        traces,
      ];
      const { status, stderr } = spawnSync('/bin/sh', command, {
        env: { HOME: scratch({}) },
        encoding: 'utf8',
      });
      expect([status, stderr]).toEqual([2, expect.stringContaining('cannot write')]);
      expect(stateOf(folder)).toEqual(before);
    },
  );

  test('a folder that holds other things is refused', async () => {
    const folder = scratch({ 'notes.txt': 'mine' });
    await expect(archive({ folder, paths: TRACES })).rejects.toThrow('it holds notes.txt');
    expect(readdirSync(folder)).toEqual(['notes.txt']);
  });

  test("a later version's files are refused, and give no total", async () => {
    const folder = await archived(fixture('codex/plain-log'));
    const [path] = filesIn(folder) as [string];
    writeFileSync(path, readFileSync(path, 'utf8').replace('"version":1', '"version":2'));
    await expect(archive({ folder, paths: TRACES })).rejects.toThrow('a later release wrote');
    expect(codesOf(await audit({ paths: [folder] }))).toEqual(['format_unsupported']);
  });

  test('a file that has lost rows gives no total, and is never deleted', async () => {
    const traces = fixture('codex/plain-log');
    const folder = await archived(traces);
    const [path] = filesIn(folder) as [string];
    writeFileSync(path, joinLines(linesOf(readFileSync(path)).slice(0, -1)));
    expect(codesOf(await audit({ paths: [folder] }))).toContain('records_missing');
    expect(await archive({ folder, paths: [traces] })).toMatchObject({ added: 1, damaged: [path] });
    await expectWhole(folder, [traces]);
  });
});
