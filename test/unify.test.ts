/** However the files of a run are split, copied or saved, its calls count once or not at all. */
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NO_COUNTS } from '../src/accounting/counts.js';
import type { Entry, RunEvidence } from '../src/accounting/evidence.js';
import { archive, audit, InputError, listCalls } from '../src/index.js';
import type { AuditOptions, Report } from '../src/index.js';
import { linkRuns } from '../src/pipeline/link.js';
import { scanPaths } from '../src/pipeline/scan-paths.js';
import { callsOtlp } from '../src/render/otlp.js';
import { unify } from '../src/unify/unify.js';
import { session as hermesSession, TOTAL } from './extractors/hermes-records.js';
import { auditFiles, auditFixture, cases, codesOf, filesOf, fixture } from './support/fixtures.js';
import { joinLines, linesOf } from './support/mutations.js';
import { jsonl, scratch } from './support/scratch.js';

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

const asFirstRelease = (report: Report) =>
  JSON.stringify({ ...report, runs: report.runs.map((run) => ({ ...run, identity: undefined })) });

const exportOf = async (paths: string[]) => [...callsOtlp(await listCalls({ paths }))].join('');

/** Each stores some traces, and gives the folder. */
const STORES = {
  report: async (paths: string[]) =>
    scratch({ 'saved.json': JSON.stringify(await audit({ paths })) }),
  spans: async (paths: string[]) => scratch({ 'spans.jsonl': await exportOf(paths) }),
  async archive(paths: string[]) {
    const folder = scratch({});
    await archive({ folder, paths });
    return folder;
  },
};
/** What earlier releases wrote, which has no aliases. */
const EARLIER_STORES = {
  'first report': async (paths: string[]) =>
    scratch({ 'saved.json': asFirstRelease(await audit({ paths })) }),
  'first spans': async (paths: string[]) =>
    scratch({ 'spans.jsonl': (await exportOf(paths)).replaceAll('run.aliases', 'other') }),
};
const ALL_STORES = { ...STORES, ...EARLIER_STORES };
const ALL = { assume: ['all'] };

const billed = (name: string) => cases.find((it) => it.name === name)!.truth.billed!.total_tokens!;
const floorOf = ({ totals }: Report) => totals.total_tokens ?? totals.range?.total_tokens?.at_least;

describe.each(cases.filter(({ name }) => !name.startsWith('saved-report/')))(
  '$name',
  ({ name, truth }) => {
    const files = Object.entries(filesOf(name));
    /** For each file, which of the raw traces and two stores get it. Each file goes somewhere. */
    const places = fc.array(fc.integer({ min: 1, max: 7 }), {
      minLength: files.length,
      maxLength: files.length,
    });

    const store = fc.constantFrom(...Object.values(STORES));
    // That a fork's first count is its own is all that the user vouches for there, and it is false.
    const options = name === 'codex/v150-fork-without-usage-log' ? {} : ALL;

    test.skipIf(files.length === 1)(
      'split into stored parts and traces gives its total, or null and a true floor',
      async () => {
        const whole = (await auditFixture(name, options)).totals;
        const most = truth.billed?.total_tokens ?? whole.observed.total_tokens ?? 0;
        const property = fc.asyncProperty(places, store, store, async (bits, one, other) => {
          // A -wal file is part of its database, and nothing in the database shows that it is gone.
          const placeOf = (path: string) =>
            bits[files.findIndex(([it]) => it === path.replace(/-wal$/, ''))]!;
          const part = (bit: number) =>
            scratch(Object.fromEntries(files.filter(([path]) => placeOf(path) & bit)));
          // A part can hold no run, as when all of its files are side files.
          const ifEmpty = (error: unknown) =>
            error instanceof InputError ? [] : Promise.reject(error);
          const paths = [
            part(1),
            await one([part(2)]).catch(ifEmpty),
            await other([part(4)]).catch(ifEmpty),
          ];
          const report = await audit({ paths: paths.flat(), ...options });
          expect([whole.total_tokens, truth.billed?.total_tokens, null]).toContain(
            report.totals.total_tokens,
          );
          expect(report.totals.range?.total_tokens?.at_least ?? 0).toBeLessThanOrEqual(most);
        });
        await fc.assert(property, {
          seed: SEED,
          numRuns: TRIES,
          endOnFailure: true,
          includeErrorInReport: true,
        });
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
  const TITLE = 'attempt-log/claude-code-late-title-with-trace';
  const CODEX = 'attempt-log/codex-with-trace';
  const START = Date.UTC(2027, 0, 2);
  const totalsOf = ({ runs }: Report) => runs.map((it) => it.model_usage.total_tokens);

  /** A metered fixture under new ids, with its first request `delay` ms after the start. */
  function session(name: string, delay: number, isReplyLost = false) {
    const { 'meter.jsonl': log, ...traces } = filesOf(name);
    const shift = START + delay - Date.parse(JSON.parse(linesOf(log!)[1]!).time);
    const moved = (text: unknown) =>
      String(text)
        .replace(/\d{4}-[\d-]+T[\d:.]+Z/g, (it) => new Date(Date.parse(it) + shift).toISOString())
        .replace(/msg_|resp_|req_/g, `$&${delay}`)
        .replace(/[\da-f]{8}(?=-[\da-f]{4}-)/g, (it) => `${delay}${it}`.slice(0, 8));
    const attempts = linesOf(log!)
      .slice(1, -1)
      .map((line) => JSON.parse(moved(line)))
      .map((it) => ({ ...it, attempt: it.attempt + delay }));
    const lost = { ...attempts[0], attempt: delay + 9 };
    if (isReplyLost) attempts.push(lost, { ...lost, record: 'attempt_end', ending: 'broken' });
    const files = Object.entries(traces).map(([path, bytes]) => [moved(path), moved(bytes)]);
    return { attempts, files: Object.fromEntries(files) as Files };
  }

  function metered(...sessions: ReturnType<typeof session>[]): Files {
    const attempts = sessions
      .flatMap((it) => it.attempts)
      .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
    const records = [
      { ...attempts[0], record: 'start', recorder: 'meter', time: new Date(START - 3000) },
      ...attempts,
      { ...attempts.at(-1), record: 'end', outcome: 'succeeded' },
    ];
    const log = joinLines(records.map((it, seq) => JSON.stringify({ ...it, run: 'log', seq })));
    return Object.assign({ 'meter.jsonl': log }, ...sessions.map(({ files }) => files));
  }

  // The first session's title takes 14 seconds, so it arrives when the second is at work.
  test.each([TITLE, CODEX])('gives a late title to the session that sent it: %s', async (name) => {
    const report = await auditFiles(metered(session(TITLE, 0), session(name, 2000)));
    expect(totalsOf(report)).toEqual([billed(TITLE), billed(name)]);
  });

  test('a lost reply marks only the session that was at work', async () => {
    const report = await auditFiles(metered(session(TITLE, 0), session(CODEX, 2000, true)));
    expect(totalsOf(report)).toEqual([billed(TITLE), null]);
  });

  test('of two at once, neither is sure of its title, but both keep their other calls', async () => {
    const files = metered(session(TITLE, 0), session(TITLE, 40));
    const floors = (await auditFiles(files)).runs.map((it) => it.model_usage.range?.total_tokens);
    // The title is 297 + 515 tokens.
    expect(floors.map((it) => it?.at_least)).toEqual([billed(TITLE) - 812, billed(TITLE) - 812]);
    const { totals } = await auditFiles(files, { assume: ['side_call_owner_unknown'] });
    expect(totals.total_tokens).toBe(2 * billed(TITLE));
  });

  test("a gateway's log of the same calls adds nothing", async () => {
    const files = metered(session(TITLE, 0), session(TITLE, 2000));
    const bodies = linesOf(Buffer.from(files['meter.jsonl']!)).flatMap((line) => {
      const { reply } = JSON.parse(line);
      if (!reply) return [];
      const [{ cached_input_tokens, cache_write_input_tokens, input_tokens, output_tokens }] =
        reply.usage;
      const usage = {
        input_tokens,
        output_tokens,
        cache_read_input_tokens: cached_input_tokens,
        cache_creation_input_tokens: cache_write_input_tokens,
      };
      const body = { type: 'message', role: 'assistant', stop_reason: 'end_turn', content: [] };
      return JSON.stringify({ ...body, id: reply.id, model: reply.model, usage });
    });
    const report = await auditFiles({ ...files, 'gateway.jsonl': joinLines(bodies) });
    expect(totalsOf(report)).toEqual([billed(TITLE), billed(TITLE)]);
  });

  test.each(['report', 'archive'] as const)(
    'stays two runs beside a stored %s of a part',
    async (form) => {
      const first = session(TITLE, 0);
      const files = metered(first, session(CODEX, 2000));
      const log = { 'meter.jsonl': files['meter.jsonl']! };
      const stored = (traces: Files) => STORES[form]([scratch(traces)]);
      for (const part of [log, { ...log, ...first.files }]) {
        for (const [kept, raw] of [
          [part, files],
          [files, part],
        ]) {
          const report = await audit({ paths: [await stored(kept!), scratch(raw!)] });
          expect(totalsOf(report)).toEqual([billed(TITLE), billed(CODEX)]);
        }
      }
    },
  );

  test("a first release's report of the log alone is the same work", async () => {
    const files = metered(session(TITLE, 0), session(CODEX, 2000));
    const early = asFirstRelease(await auditFiles({ 'meter.jsonl': files['meter.jsonl']! }));
    const report = await auditFiles({ ...files, 'saved.json': early });
    expect(totalsOf(report)).toEqual([billed(TITLE), billed(CODEX)]);
  });
});

describe('a saved report beside other states of its files', () => {
  const [[name, bytes]] = Object.entries(filesOf('codex/plain-log')) as [[string, Buffer]];
  const unfinished = { [name]: joinLines(linesOf(bytes).slice(0, -1)) };

  test('the longer state decides, although both have the same calls', async () => {
    for (const [saved, raw] of [
      [{ [name]: bytes }, unfinished],
      [unfinished, { [name]: bytes }],
    ]) {
      const report = await auditFiles(
        { ...raw, 'saved.json': (await savedReportOf(saved!))! },
        ALL,
      );
      expect(report.totals.total_tokens).toBe(16_006);
    }
  });

  test('a higher figure from the first release does not win over the same file read anew', async () => {
    const doubled = String(bytes).replace(/(?<=_tokens":)\d+/g, (it) => String(2 * Number(it)));
    const early = asFirstRelease(await auditFiles({ [name]: doubled }));
    const { totals } = await auditFiles({ [name]: bytes, 'saved.json': early }, ALL);
    expect([totals.total_tokens, totals.range?.total_tokens?.at_least]).toEqual([null, 16_006]);
  });
});

describe("a trajectory whose totals take in its subagent's", () => {
  const trajectory = (session_id: string, prompt_tokens: number, step = {}, more = {}) =>
    JSON.stringify({
      schema_version: 'ATIF-v1.6',
      session_id,
      agent: { name: 'terminus-2', model_name: 'gpt-5' },
      steps: [
        { step_id: 1, source: 'agent', metrics: { prompt_tokens, completion_tokens: 1 }, ...step },
      ],
      ...more,
    });
  const subagent_trajectory_ref = [{ session_id: 'child', trajectory_path: 'child.json' }];
  const child = { 'child.json': trajectory('child', 20) };
  const parent = {
    'parent.json': trajectory(
      'parent',
      300,
      { observation: { results: [{ subagent_trajectory_ref }] } },
      { final_metrics: { total_prompt_tokens: 320, total_completion_tokens: 2 } },
    ),
  };

  test.each(Object.entries(ALL_STORES))('counts it once beside a %s', async (form, store) => {
    const beside = async (stored: Files, raw: Files) =>
      audit({ paths: [await store([scratch(stored)]), scratch(raw)], ...ALL });
    const both = { ...parent, ...child };
    const reports = [
      await beside(child, both),
      await beside(both, child),
      await beside(parent, child),
    ];
    for (const report of reports) {
      expect([322, null]).toContain(report.totals.total_tokens);
      expect(floorOf(report)).toBeLessThanOrEqual(322);
    }
    // With aliases, the whole is known to hold the part.
    const known = reports.slice(0, form in STORES ? 2 : 0);
    expect(known.filter(({ totals }) => totals.total_tokens !== 322)).toEqual([]);
  });
});

describe('files that only their content links, stored apart', () => {
  const NAMES = [
    'gemini/fallback-log-and-result',
    'codex/v34-both',
    'deepagents/py-anthropic-summary',
  ];
  const pairs = NAMES.flatMap((name) => Object.entries(STORES).map((it) => [name, ...it] as const));

  test.each(pairs)('%s in a %s each keeps a true floor', async (name, _, store) => {
    const paths = [];
    for (const [path, it] of Object.entries(filesOf(name))) {
      paths.push(await store([scratch({ [path]: it })]));
    }
    const report = await audit({ paths, ...ALL });
    expect([report.totals.total_tokens, floorOf(report)]).toEqual([null, billed(name)]);
  });
});

describe.each(['log', 'stream'])(
  'two sessions behind a relay that reuses one id, as a %s',
  (form) => {
    const name = `claude-code/constant-message-id-${form}`;
    const first = filesOf(name);
    /** Another day's session, with twice the fresh input. */
    const another = (text: string) =>
      text
        .replaceAll(/-[\da-f]{4}-4/g, '-0000-4')
        .replaceAll('2026-09-14', '2026-09-15')
        .replaceAll(
          /(?<="(?:input_tokens|inputTokens)": ?)\d+/g,
          (count) => `${2 * Number(count)}`,
        );
    const second = Object.fromEntries(
      Object.entries(first).map(([path, bytes]) => [another(path), another(bytes.toString())]),
    );

    test.each(Object.entries(STORES))('are not taken for one beside a %s', async (kind, store) => {
      const [one, other] = [scratch(first), scratch(second)];
      const sum = billed(name) + (await audit({ paths: [other], ...ALL })).totals.total_tokens!;
      for (const paths of [
        [await store([one]), other],
        [await store([one]), await store([other])],
      ]) {
        const { totals } = await audit({ paths, ...ALL });
        expect(kind === 'archive' ? [sum] : [sum, null]).toContain(totals.total_tokens);
      }
    });
  },
);

test("a fork that is read alone does not replace what its source's log showed of it", async () => {
  const name = 'codex/v150-fork-without-usage-log';
  const saved = JSON.stringify(await auditFixture(name));
  for (const [path, it] of Object.entries(filesOf(name))) {
    const report = await auditFiles({ [path]: it, 'saved.json': saved }, ALL);
    // Only the source's one call has usage: 10,049 + 1,788 tokens.
    expect([report.totals.total_tokens, floorOf(report)]).toEqual([null, 11_837]);
  }
});

describe("the first release's report beside a part of its traces", () => {
  test("does not add a fork's copies of its parent's calls", async () => {
    const name = 'claude-code/v2.1.294-fork-of-fork-log';
    const early = asFirstRelease(await auditFixture(name));
    for (const [path, it] of Object.entries(filesOf(name))) {
      const report = await auditFiles({ [path]: it, 'saved.json': early }, ALL);
      expect([billed(name), null]).toContain(report.totals.total_tokens);
      expect(floorOf(report)).toBeLessThanOrEqual(billed(name));
    }
  });

  test('does not add a list of messages to the events of its run', async () => {
    const name = 'deepagents/py-anthropic-summary';
    const { 'events.jsonl': events, 'state.json': state } = filesOf(name);
    const early = asFirstRelease(await auditFiles({ 'events.jsonl': events }));
    const report = await auditFiles({ 'state.json': state, 'saved.json': early }, ALL);
    expect(codesOf(report)).toContain('calls_may_overlap');
    expect(floorOf(report)).toBeLessThanOrEqual(billed(name));
  });

  test('is not replaced by fewer files of the same name, since it took namesakes for copies', async () => {
    const profile = (started_at: number) => jsonl([hermesSession({ started_at })]);
    const [first, second] = [
      { 'a/sessions.jsonl': profile(1000) },
      { 'b/sessions.jsonl': profile(9000) },
    ];
    const early = JSON.parse(asFirstRelease(await auditFiles(first)));
    early.runs[0].files = Object.keys({ ...first, ...second });
    const beside = async (raw: Files) =>
      (await auditFiles({ ...raw, 'saved.json': JSON.stringify(early) }, ALL)).totals.total_tokens;
    expect([await beside(first), await beside({ ...first, ...second })]).toEqual([null, 2 * TOTAL]);
  });
});

describe("a job whose own figures are ten times its logs'", () => {
  const NAME = 'harbor/two-agents';
  const files = Object.entries(filesOf(NAME));
  const results = Object.fromEntries(
    files
      .filter(([path]) => path.endsWith('result.json'))
      .map(([path, bytes]) => [path, String(bytes).replace(/"n_input_tokens": ?[1-9]\d*/g, '$&0')]),
  );

  test('has no floor from those figures', async () => {
    expect(floorOf(await auditFiles(results))).toBe(0);
  });

  test('keeps the floor of a report that was made from the logs', async () => {
    const saved = (await savedReportOf({ ...Object.fromEntries(files), ...results }))!;
    expect(floorOf(await auditFiles({ ...results, 'saved.json': saved }))).toBe(billed(NAME));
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
