/**
 * A floor is a fact, so lines that are lost or repeated must never lift it above the ledger.
 * Nor may a record of an unknown kind leave a total that is too low.
 */
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { auditFiles, cases, filesOf } from './support/fixtures.js';
import { joinLines, lineCases, linesOf } from './support/mutations.js';

const ACCIDENTS = {
  'a torn line': (lines, at) => lines.with(at, lines[at]!.slice(0, lines[at]!.length / 2)),
  'a lost head': (lines, at) => lines.slice(at),
  'a lost tail': (lines, at) => lines.slice(0, at),
  'a repeated tail': (lines, at) => [...lines, ...lines.slice(at)],
} satisfies Record<string, (lines: string[], at: number) => string[]>;

const billed = (name: string) => cases.find((it) => it.name === name)!.truth.billed!.total_tokens!;

// Without its first line, this stream counts its whole session, of which the ledger has one part.
const RESUMED = 'claude-code/v2.1.294-resume-stream';
const withLedger = lineCases.filter(
  ({ name, truth }) => truth.billed?.total_tokens && name !== RESUMED,
);

test.each(withLedger)('$name keeps a true floor after any accident', ({ name, files, logs }) =>
  fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...logs),
      fc.constantFrom(...Object.values(ACCIDENTS)),
      fc.nat(10 ** 6),
      async (log, accident, line) => {
        const lines = linesOf(files[log]!);
        const changed = joinLines(accident(lines, 1 + (line % (lines.length - 1))));
        // The empty file is a run of no tokens, so there is a floor even if no trace is left.
        const { totals } = await auditFiles({ ...files, [log]: changed, 'empty.jsonl': '' });
        const floor = totals.range?.total_tokens?.at_least;
        expect(floor).toBeLessThanOrEqual(billed(name));
      },
    ),
    {
      seed: Number(process.env.SEED ?? 2027),
      numRuns: Number(process.env.TRIES ?? 4),
      unbiased: true,
      endOnFailure: true,
      includeErrorInReport: true,
    },
  ),
);

test("a lone result from a proxy that counts the cache twice has the ledger's floor", async () => {
  const name = 'claude-code/gateway-input-holds-cache-log';
  const { modelUsage } = JSON.parse(linesOf(Object.values(filesOf(name))[0]!).at(-1)!);
  const result = { type: 'result', subtype: 'success', session_id: 's', usage: {}, modelUsage };
  const { totals } = await auditFiles(
    { 'result.json': JSON.stringify(result) },
    { assume: ['claude_result_only'] },
  );
  expect([totals.total_tokens, totals.range?.total_tokens?.at_least]).toEqual([null, billed(name)]);
});

/** Changes the file whose path has `part` in it. Blind spots are assumed, so none masks a fault. */
async function totalsAfter(name: string, part: string, change: (lines: string[]) => string[]) {
  const files = filesOf(name);
  const path = Object.keys(files).find((it) => it.includes(part))!;
  const changed = { ...files, [path]: joinLines(change(linesOf(files[path]!))) };
  return (await auditFiles(changed, { assume: ['all'] })).totals;
}

test('Gemini telemetry that was appended twice counts once', async () => {
  const name = 'gemini/subagent-log-and-telemetry';
  const totals = await totalsAfter(name, 'telemetry.log', (lines) =>
    ACCIDENTS['a repeated tail'](lines, lines.indexOf('{', 1)),
  );
  expect(totals.observed.total_tokens).toBe(billed(name));
});

test.each<[string, string, keyof typeof ACCIDENTS, number]>([
  ['atof/cache-hit', 'events', 'a torn line', 6],
  ['attempt-log/claude-code-broken-compaction-with-trace', 'meter', 'a lost head', 6],
  ['claude-code/constant-message-id-stream', 'stdout', 'a repeated tail', 2],
  ['codex/v29-stream', 'stdout', 'a repeated tail', 2],
  ['claude-code/turns-stream', 'stdout', 'a repeated tail', 2],
  ['claude-code/background-stream', 'stdout', 'a repeated tail', 2],
  ['claude-code/fork-log', 'fcd727eb', 'a lost head', 21],
  ['claude-code/v2.1.294-fork-of-fork-log', '551.jsonl', 'a torn line', 11],
  ['claude-code/v2.1.294-fork-of-fork-log', '552.jsonl', 'a lost head', 13],
  ['claude-code/v2.1.294-fork-of-fork-log', '553.jsonl', 'a torn line', 16],
  ['codex/tool-loop-both', 'run-1', 'a lost head', 2],
  ['codex/v34-both', 'rollout-', 'a lost tail', 6],
  ['codex/v34-both', 'stdout', 'a torn line', 7],
  ['codex/auto-review-log', '54f6c65976e2', 'a torn line', 11],
  ['copilot/fork-log', 'f76c92f2', 'a torn line', 14],
  ['deepagents/js-protocol-subagents', 'protocol', 'a torn line', 16],
  ['deepagents/py-responses-v3', 'events', 'a lost head', 3],
  ['archive/version-1', '960c699c6f1c36c8', 'a repeated tail', 2],
])('%s: %s with %s at line %i stays within the ledger', async (name, part, accident, line) => {
  const totals = await totalsAfter(name, part, (lines) => ACCIDENTS[accident](lines, line - 1));
  expect([null, billed(name)]).toContain(totals.total_tokens);
  expect(totals.range?.total_tokens?.at_least ?? 0).toBeLessThanOrEqual(billed(name));
});

test.each([
  ['pi/branch-log', '"type":"message"'],
  ['pi/compaction-log', '"type":"compaction"'],
  ['pi/cache-warm-both', '"type":"usage"'],
  ['pi/switch-and-429-both', '"message"(?=:)'],
  ['pi/tool-usage-both', '"role":"toolResult"'],
  ['pi/tool-loop-stream', '"role":"assistant"'],
  ['pi/tool-loop-stream', '"type":"message_end"'],
  ['opencode/v1-fork-alone-export', '"role": "assistant"'],
  ['opencode/v2-compaction-export', '"type": "compaction"'],
])('%s does not look cheaper if a later release renames %s', async (name, pattern) => {
  const renamed = Object.entries(filesOf(name)).map(([path, bytes]) => [
    path,
    bytes.toString().replaceAll(new RegExp(pattern, 'g'), (it) => it.replace(/"$/, '2"')),
  ]);
  const report = await auditFiles(Object.fromEntries(renamed), { assume: ['all'] });
  expect(report.totals.total_tokens).toBeNull();
});

/** The total of a fixture that lies beside a copy of one of its files, less one line. */
async function totalBesideCopy(name: string, part: string, line: number) {
  const files = filesOf(name);
  const path = Object.keys(files).find((it) => it.includes(part))!;
  const copy = joinLines(linesOf(files[path]!).toSpliced(line - 1, 1));
  const report = await auditFiles({ ...files, [`backup/${path}`]: copy }, { assume: ['all'] });
  return report.totals.total_tokens;
}

test("a copy that lacks a process's usage record adds nothing from its sums", async () => {
  const name = 'copilot/resume-log-and-usage';
  expect(await totalBesideCopy(name, 'events.jsonl', 21)).toBe(billed(name));
});

test("a copy whose event has lost its session's id is known by its resource", async () => {
  const name = 'gemini/retries-telemetry';
  expect(await totalBesideCopy(name, 'telemetry', 196)).toBe(billed(name));
});

test('a copy that lacks a delegation does not hide the absent subagent', async () => {
  expect(await totalBesideCopy('hermes/later-stream-json', '.json', 2)).toBeNull();
});
