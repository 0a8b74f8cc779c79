import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { archive, audit, listCalls } from '../../src/index.js';
import { cli, inProcess } from '../support/cli.js';
import { auditFiles, auditFixture, codesOf, filesOf, fixture } from '../support/fixtures.js';
import { joinLines, linesOf } from '../support/mutations.js';
import { scratch } from '../support/scratch.js';

const FILE = 'telemetry.jsonl';
const LOGIN = 'telemetry/claude-subscription-with-log';
const SIDE_CALLS = 'telemetry/claude-side-calls-with-log';
const PREWARM = 'telemetry/codex-prewarm-with-log';

/** A fixture's files, with its telemetry changed. */
function changed(name: string, change: (text: string) => string) {
  const files = filesOf(name);
  const text = change(files[FILE]!.toString());
  expect(text).not.toBe(files[FILE]!.toString());
  return { ...files, [FILE]: text };
}

/** Drops the events and spans that match. */
const without = (pattern: RegExp) => (text: string) =>
  joinLines(
    linesOf(text).map((line) =>
      JSON.stringify(JSON.parse(line), (key, value) =>
        key === 'logRecords' || key === 'spans'
          ? value.filter((it: unknown) => !pattern.test(JSON.stringify(it)))
          : value,
      ),
    ),
  );

const alone = (name: string) => ({ [FILE]: filesOf(name)[FILE]! });

describe('beside a log', () => {
  test.each([
    ['there are no spans', SIDE_CALLS, without(/llm_request/), ['claude_side_calls']],
    ['an event is lost', SIDE_CALLS, without(/assistant_response/), ['claude_side_calls']],
    [
      'a /btw has no call',
      LOGIN,
      (text: string) => text.replace('"stringValue":"exit"', '"stringValue":"btw"'),
      ['claude_side_calls'],
    ],
    [
      'a line is torn',
      LOGIN,
      (text: string) => `${text}{"resourceLogs":[{\n`,
      ['claude_side_calls'],
    ],
    ["a call's usage is lost", PREWARM, without(/"19863"/), ['codex_prewarm']],
    ['a start is lost', PREWARM, without(/conversation_starts/), ['codex_prewarm']],
    [
      "a prewarm's usage is lost",
      PREWARM,
      without(/"14524"/),
      ['codex_prewarm', 'reply_without_usage'],
    ],
    [
      'a call is in no rollout',
      PREWARM,
      (text: string) => text.replace('"19863"', '"19000"'),
      ['codex_prewarm', 'file_out_of_date'],
    ],
  ])('nothing is proved if %s', async (_, name, change, codes) => {
    expect(codesOf(await auditFiles(changed(name, change)))).toEqual(codes);
  });

  test('a lost batch does not spoil a log that is exact alone', async () => {
    const files = changed('telemetry/claude-advisor-with-log', without(/api_request/));
    expect((await auditFiles(files)).totals.total_tokens).toBe(33_311);
  });

  test('a /model is no loss once its check is counted', async () => {
    const files: Record<string, string | Buffer> = filesOf(LOGIN);
    const log = Object.keys(files).find((it) => it !== FILE)!;
    const lines = linesOf(files[log]!);
    const prompt = JSON.parse(lines.find((it) => it.includes('"type":"user"'))!);
    const command = { role: 'user', content: '<command-name>/model</command-name>' };
    const at = lines.findIndex((it) => it.includes('"type":"cost-state"'));
    const switched = { ...prompt, uuid: 'model', parentUuid: prompt.uuid, message: command };
    files[log] = joinLines(lines.toSpliced(at, 0, JSON.stringify(switched)));
    expect(codesOf(await auditFiles(files))).toEqual(['side_call_lost']);
    files[FILE] = files[FILE]!.toString().replace('quota_check', 'model_validation');
    expect((await auditFiles(files)).totals.total_tokens).toBe(17_759);
  });

  test("the log's sum of side calls is itemised", async () => {
    const { groups } = await auditFixture(SIDE_CALLS, { by: 'purpose' });
    const requests = groups!.map((it) => [it.key, it.model_usage.observed.requests]);
    expect(Object.fromEntries(requests)).toEqual({ conversation: 7, compaction: 1, other: 2 });
  });

  test.each([LOGIN, PREWARM])('%s is exact with its log in an archive', async (name) => {
    const { [FILE]: sent, ...logs } = filesOf(name);
    const folder = join(scratch(), 'archive');
    await archive({ folder, paths: [scratch(logs)] });
    const { totals } = await audit({ paths: [folder, scratch({ [FILE]: sent! })] });
    expect(totals.total_tokens).toBe(name === LOGIN ? 17_759 : 62_060);
  });
});

describe('alone', () => {
  test.each([LOGIN, PREWARM])(
    '%s reads the same with empty members in its values',
    async (name) => {
      const empty = '"value":{"boolValue":null,"arrayValue":{"values":[]},"bytesValue":"",';
      const padded = changed(name, (text) => text.replaceAll('"value":{', empty));
      const [plain, report] = [
        await auditFiles(alone(name)),
        await auditFiles({ [FILE]: padded[FILE] }),
      ];
      expect(report.totals.observed.total_tokens).toBeGreaterThan(0);
      expect(report.totals).toEqual(plain.totals);
    },
  );

  test('calls have their subagent, purpose and tools', async () => {
    const { calls } = await listCalls({ paths: [scratch(alone(SIDE_CALLS))] });
    expect(
      [...calls].map((it) => [it.subagent, it.purpose, it.tools].flat().filter(Boolean).join(' ')),
    ).toEqual([
      'conversation Agent',
      'custom conversation Read',
      'custom conversation',
      'conversation WebFetch',
      'other',
      'conversation WebSearch',
      'other',
      'conversation',
      'compaction',
      'conversation',
    ]);
  });

  test.each([
    ['events, spans and cumulative metrics', SIDE_CALLS, /^/, 157_325],
    ['cumulative metrics', SIDE_CALLS, /resourceMetrics/, 157_325],
    ['spans', SIDE_CALLS, /resourceSpans/, 157_325],
    ["an advisor's metrics", 'telemetry/claude-advisor-with-log', /^/, 33_311],
  ])('%s give the total if nothing was lost', async (_, name, kept, total) => {
    const text = joinLines(linesOf(filesOf(name)[FILE]!).filter((it) => kept.test(it)));
    const { totals } = await auditFiles({ [FILE]: text }, { assume: ['telemetry_scope'] });
    expect(totals.total_tokens).toBe(total);
  });

  test('a metric may write its numbers as text', async () => {
    const metrics = linesOf(filesOf(SIDE_CALLS)[FILE]!).filter((it) =>
      it.includes('resourceMetrics'),
    );
    const text = joinLines(metrics).replaceAll(/("asDouble":|Temporality":)(\d+)/g, '$1"$2"');
    const { totals } = await auditFiles({ [FILE]: text }, { assume: ['all'] });
    expect(totals.total_tokens).toBe(157_325);
  });

  test('a web search leaves the cost unknown', async () => {
    const { totals } = await auditFiles(alone(SIDE_CALLS), { assume: ['all'] });
    expect(totals.cost.estimated.amount_nano_usd).toBeNull();
  });

  test('records with no session are only observed, and add nothing to a floor', async () => {
    const files = changed(SIDE_CALLS, (text) => text.replaceAll('"session.id"', '"other"'));
    for (const given of [files, { [FILE]: files[FILE] }]) {
      const { totals } = await auditFiles(given, { assume: ['all'] });
      expect(totals.range?.total_tokens?.at_least).toBe(157_325);
    }
  });

  test("a batch can hold another program's spans too", async () => {
    const [own, ...rest] = linesOf(filesOf('telemetry/claude-three-signals')[FILE]!);
    const others = linesOf(filesOf('otlp/costs-full')['traces.jsonl']!);
    const resourceSpans = [own!, ...others].flatMap((it) => JSON.parse(it).resourceSpans);
    const { runs } = await auditFiles({
      [FILE]: joinLines([JSON.stringify({ resourceSpans }), ...rest]),
    });
    const inputs = runs.map((it) => [it.harness, it.model_usage.observed.input_tokens]);
    expect(Object.fromEntries(inputs)).toEqual({ 'claude-code': 43_269, otlp: 16_075 });
  });
});

describe('an identity', () => {
  const IDENTITY = /dev@example\.com|00000000-0000-4000-8000-00000000000[12]|user_0111/;
  const installation = /"user\.id","value":\{"stringValue":"(\w+)/.exec(
    alone(LOGIN)[FILE].toString(),
  )![1]!;
  const expectNone = (text: string) => {
    expect(text).not.toMatch(IDENTITY);
    expect(text).not.toContain(installation);
  };
  // The torn line makes findings, whose details are part of the output.
  const paths = () => [
    fixture(SIDE_CALLS),
    scratch({ [FILE]: `${without(/assistant_response/)(alone(LOGIN)[FILE].toString())}{"res\n` }),
  ];

  test('is a group of --by user', async () => {
    const { groups } = await auditFixture(LOGIN, { by: 'user' });
    expect(groups!.map((it) => [it.key, it.model_usage.total_tokens])).toEqual([
      ['dev@example.com', 17_759],
    ]);
  });

  test.each(['audit --why', 'runs', 'show 4f286888', 'calls', 'check', 'compare --by run'])(
    'is in no format of %s',
    async (command) => {
      const [name] = command.split(' ');
      const help = (await inProcess([name!, '--help'])).stdout.replaceAll(/\s+/g, ' ');
      const formats = /--format <\w+> [^(]*\(choices: ((?:"\w+",? ?)+)/
        .exec(help)![1]!
        .match(/\w+/g)!;
      for (const format of formats) {
        const { stdout, stderr } = await inProcess([
          ...command.split(' '),
          ...paths(),
          '--format',
          format,
        ]);
        expect(stdout, `${format}: ${stderr}`).not.toBe('');
        expectNone(stdout + stderr);
      }
    },
  );

  test('is in no archive', () => {
    const folder = join(scratch(), 'archive');
    const { stdout } = cli(['archive', folder, ...paths()]);
    const files = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((it) =>
      it.endsWith('.jsonl'),
    );
    expect(files).toHaveLength(2);
    expectNone(stdout + files.map((it) => it + readFileSync(join(folder, it), 'utf8')).join());
  });
});
