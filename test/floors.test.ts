/** A floor is a fact, so lines that are lost or repeated must never lift it above the ledger. */
import { expect, test } from 'vitest';
import { auditFiles, cases, filesOf } from './support/fixtures.js';
import { joinLines, linesOf } from './support/mutations.js';

const ACCIDENTS = {
  'a torn line': (lines, at) => lines.with(at, lines[at]!.slice(0, lines[at]!.length / 2)),
  'a lost head': (lines, at) => lines.slice(at),
  'a lost tail': (lines, at) => lines.slice(0, at),
  'a repeated tail': (lines, at) => [...lines, ...lines.slice(at)],
} satisfies Record<string, (lines: string[], at: number) => string[]>;

const billed = (name: string) => cases.find((it) => it.name === name)!.truth.billed!.total_tokens!;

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

test('a copy that lacks a delegation does not hide the absent subagent', async () => {
  expect(await totalBesideCopy('hermes/later-stream-json', '.json', 2)).toBeNull();
});
