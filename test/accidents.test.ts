/** What happens to files between the harness and the audit must never change a total. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { audit, type Report } from '../src/index.js';
import {
  auditFiles,
  auditFixture,
  cases,
  codesOf,
  FIELDS,
  filesOf,
  fixture,
  totalsOf,
} from './support/fixtures.js';
import { joinLines, lineCases, linesOf, type Files, type LineCase } from './support/mutations.js';

const SEED = Number(process.env.SEED ?? 2027);
const TRIES = Number(process.env.TRIES ?? 3);
const position = fc.nat(10 ** 6);

/** Each figure is the ledger's or null. */
async function expectTrueOrNull({ truth }: LineCase, files: Files) {
  const { totals } = await auditFiles(files);
  for (const field of FIELDS) {
    expect([null, truth.provable[field] ?? truth.billed?.[field]], field).toContain(totals[field]);
  }
}

function expectToSurvive(
  it: LineCase,
  damage: (lines: string[], at: number, cut: number) => string[],
) {
  return fc.assert(
    fc.asyncProperty(fc.constantFrom(...it.logs), position, position, (log, line, byte) => {
      const lines = linesOf(it.files[log]!);
      const at = line % lines.length;
      const cut = 1 + (byte % (lines[at]!.length - 1));
      return expectTrueOrNull(it, { ...it.files, [log]: joinLines(damage(lines, at, cut)) });
    }),
    { seed: SEED, numRuns: TRIES, unbiased: true, endOnFailure: true, includeErrorInReport: true },
  );
}

const figures = ({ totals }: Report) => ({
  ...totalsOf(totals),
  observed: totalsOf(totals.observed),
});

/** The copy keeps its first line whole. Without that it could be any run's, and so is a loss. */
async function expectCopyToChangeNothing(
  it: LineCase,
  copyOf: (lines: string[], at: number, cut: number) => Files[string],
) {
  const intact = await auditFixture(it.name);
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...it.logs), position, position, async (log, line, byte) => {
      const lines = linesOf(it.files[log]!);
      const at = 1 + (line % (lines.length - 1));
      const copy = copyOf(lines, at, 1 + (byte % (lines[at]!.length - 1)));
      const report = await auditFiles({ ...it.files, [`a-backup/${log}`]: copy });
      const where = `${log}:${at + 1}`;
      expect([figures(report), codesOf(report)], where).toEqual([figures(intact), codesOf(intact)]);
    }),
    { seed: SEED, numRuns: TRIES, unbiased: true, endOnFailure: true, includeErrorInReport: true },
  );
}

describe.each(lineCases)('$name', (it) => {
  test('a torn line gives the true total or null', () =>
    expectToSurvive(it, (lines, at, cut) => lines.with(at, lines[at]!.slice(0, cut))));

  test('a torn line glued to the next gives the true total or null', () =>
    expectToSurvive(it, (lines, at, cut) =>
      lines.toSpliced(at, 2, lines[at]!.slice(0, cut) + (lines[at + 1] ?? '')),
    ));

  test('a lost head gives the true total or null', () =>
    expectToSurvive(it, (lines, at, cut) => lines.with(at, lines[at]!.slice(cut)).slice(at)));

  test('a copy cut at a line end changes nothing', () =>
    expectCopyToChangeNothing(it, (lines, at) => joinLines(lines.slice(0, at))));

  test('a copy cut inside a line changes nothing', () =>
    expectCopyToChangeNothing(
      it,
      (lines, at, cut) => joinLines(lines.slice(0, at)) + lines[at]!.slice(0, cut),
    ));

  test('a copy with a torn line changes nothing', () =>
    expectCopyToChangeNothing(it, (lines, at, cut) =>
      joinLines(lines.with(at, lines[at]!.slice(0, cut))),
    ));

  test('a copy with a zeroed block changes nothing', () =>
    expectCopyToChangeNothing(it, (lines, at, cut) => {
      const start = Buffer.byteLength(joinLines(lines.slice(0, at))) + cut;
      const bytes = Buffer.from(joinLines(lines));
      return bytes.fill(0, start, Math.min(start + 512, bytes.length));
    }));
});

test.each([
  ['codex/incomplete-response-log', 17, 'a usage record, so that its stale echo looks like a call'],
  ['codex/concatenated-log', 18, "a fork's header, so that its replay looks like work"],
  ['codex/concatenated-log', 44, 'a header, so that two threads look like one'],
])('%s is the same beside a copy whose line %i is torn: %s', async (name, line) => {
  const [[log, content]] = Object.entries(filesOf(name));
  const lines = linesOf(content);
  const copy = joinLines(lines.with(line - 1, lines[line - 1]!.slice(0, 80)));
  const [report, intact] = [
    await auditFiles({ [log]: content, 'copy.jsonl': copy }),
    await auditFixture(name),
  ];
  expect([figures(report), codesOf(report)]).toEqual([figures(intact), codesOf(intact)]);
  expect(report.runs[0]!.files).toContainEqual(expect.stringContaining('copy.jsonl'));
});

describe.each(['atif/relay-five-codecs', 'hermes/plain-export', 'otlp/five-codecs-genai'])(
  '%s beside a file that is cut in its first record',
  (name) => {
    const [[path, content]] = Object.entries(filesOf(name));
    const beside = async (cut: string) =>
      (await auditFiles({ [path]: content, [`b/${path}`]: cut }, { assume: ['all'] })).totals;
    const start = content.toString().slice(0, 1500);

    test('is the same if that is its own start', async () => {
      const { billed } = cases.find((it) => it.name === name)!.truth;
      expect((await beside(start)).total_tokens).toBe(billed!.total_tokens);
    });

    test('is unknown if that differs, or is too short to tell', async () => {
      for (const cut of [`${start.slice(0, -1)}~`, start.slice(0, 100)]) {
        expect((await beside(cut)).total_tokens).toBeNull();
      }
    });
  },
);

test('a cut file with neither id nor time may be another trial of the same prompt', async () => {
  const whole = JSON.stringify({
    schema_version: 'ATIF-v1.6',
    agent: { name: 'agent', model_name: 'gpt-5' },
    steps: [
      { step_id: 1, source: 'user', message: 'Do the task. '.repeat(200) },
      { step_id: 2, source: 'agent', metrics: { prompt_tokens: 700, completion_tokens: 1 } },
    ],
  });
  const report = await auditFiles({ 'a.json': whole, 'b.json': whole.slice(0, 2000) });
  expect(report.runs.map(({ model_usage }) => model_usage.observed.total_tokens).sort()).toEqual([
    701,
    null,
  ]);
});

test('zeros that run past the end of the intact file may have been more work', async () => {
  const [log] = Object.values(filesOf('codex/plain-log'));
  const zeroed = Buffer.concat([log.subarray(0, -50), Buffer.alloc(4096)]);
  expect(codesOf(await auditFiles({ 'a.jsonl': log, 'b.jsonl': zeroed }))).toContain(
    'torn_last_line',
  );
});

describe('a torn line in a joined file', () => {
  const [first, second, third] = ['tool-loop-both', 'incomplete-response-log', 'plain-log']
    .map((name) => Object.entries(filesOf(`codex/${name}`)))
    .map((files) => files.find(([path]) => path.includes('rollout-'))![1].toString());
  const beside = async (torn: string) =>
    (await auditFiles({ 'a.jsonl': first + second, 'b.jsonl': torn })).totals.total_tokens;

  test('is harmless if the intact file has that very line', async () => {
    const billed = (name: string) => cases.find((it) => it.name === name)!.truth.billed!;
    expect(await beside(first + second.slice(0, 200))).toBe(
      billed('codex/tool-loop-both').total_tokens! +
        billed('codex/incomplete-response-log').total_tokens!,
    );
  });

  test("is a loss if it is another run's, however long the intact file is", async () => {
    expect(await beside(first + third.slice(0, 200))).toBeNull();
    expect(await beside(joinLines(linesOf(first).slice(0, 3)) + third.slice(0, 200))).toBeNull();
  });
});

test.each(cases)('$name counts once when it is there twice', async ({ name }) => {
  const files = filesOf(name);
  const copies = Object.entries(files).flatMap(([path, content]) => [
    [`first/${path}`, content],
    [`second/${path}`, content],
  ]);
  expect(figures(await auditFiles(Object.fromEntries(copies)))).toEqual(
    figures(await auditFixture(name)),
  );
});

test('the order of paths changes no byte of the report', async () => {
  const paths = cases.filter((_, index) => index % 7 === 0).map(({ name }) => fixture(name));
  const expected = JSON.stringify(await audit({ paths }));
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(paths, { minLength: paths.length }), async (shuffled) => {
      expect(JSON.stringify(await audit({ paths: [...shuffled, shuffled[0]!] }))).toBe(expected);
    }),
    { seed: SEED, numRuns: 3 },
  );
});

const severalLogs = lineCases.filter(({ files, logs }) => {
  const names = Object.keys(files);
  return logs.length > 1 && names.every((name) => logs.includes(name) && !name.includes('/'));
});

test.each(severalLogs)(
  '$name gives the same figures when its files sort the other way',
  async ({ name, files, logs }) => {
    const renamed = logs.toSorted().map((log, index) => [`${900 - index}-${log}`, files[log]]);
    expect(figures(await auditFiles(Object.fromEntries(renamed)))).toEqual(
      figures(await auditFixture(name)),
    );
  },
);

test.each(severalLogs)(
  '$name gives the same figures when its files are joined',
  async ({ name, files, logs }) => {
    const joined = Buffer.concat(logs.map((log) => files[log]!));
    expect(figures(await auditFiles({ 'all.jsonl': joined }))).toEqual(
      figures(await auditFixture(name)),
    );
  },
);
