/**
 * Tests allowances against real runs: `node bench/knock-out.mjs FOLDER...`, after a build.
 * `--half tuning` keeps to half of the runs, and `--trials FILE` saves each trial as JSON.
 * Each trial takes from a copy of a run's logs what a gap would hide, audits the copy, and
 * compares the allowance with what was taken. The method is in docs/reference/floor-and-allowance.md.
 */
import { createHash } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, parse, relative } from 'node:path';
import { parseArgs } from 'node:util';
import { audit, listCalls } from '../dist/index.js';

const CALLS_PER_RUN = 3;
const GOALS = { covered: 0.95, ratio: 2.5, sized: 0.9 };

const hashOf = (text) => createHash('sha256').update(text).digest().readUInt32LE();
/** Choose the figures in `allowance.ts` on the tuning half alone. */
const halfOf = (run) => (hashOf(run.id) % 2 === 0 ? 'tuning' : 'held out');
const sample = (calls) =>
  calls.toSorted((a, b) => hashOf(a.time) - hashOf(b.time)).slice(0, CALLS_PER_RUN);

/** Changes the lines of a Claude Code log that are parts of replies. */
function withReplies(lines, change) {
  return lines.map((line) => {
    if (!line.includes('"usage"')) return line;
    let record;
    try {
      record = JSON.parse(line);
    } catch {
      return line; // Real logs have a few lines that hold two records.
    }
    if (record.type === 'assistant') change(record.message);
    return JSON.stringify(record);
  });
}

/**
 * Each kind of trial yields the code that it should cause and the damaged logs. What it removed is
 * the fall in the floor, unless it names one `call`.
 */
const KNOCK_OUTS = {
  *'Killed during a reply'({ logs, calls }) {
    if (logs.size > 1) return;
    for (const call of sample(calls)) {
      const lines = logs.get(call.file);
      const first = call.response_id ? lines.findIndex((it) => it.includes(call.response_id)) : -1;
      const kept = lines.slice(0, first === -1 ? call.line - 1 : first);
      // Older Claude Code logs cannot prove a kill, so their blind spot has to allow for it.
      yield {
        code: 'run_unfinished',
        orElse: 'claude_no_request_records',
        call,
        changed: [[call.file, kept]],
      };
    }
  },
  *"One reply's usage lost"({ run, logs, calls }) {
    if (run.harness !== 'claude-code') return;
    for (const call of sample(calls)) {
      const lines = withReplies(logs.get(call.file), (message) => {
        if (message.id === call.response_id) message.usage = { input_tokens: 0, output_tokens: 0 };
      });
      yield { code: 'reply_without_usage', call, changed: [[call.file, lines]] };
    }
  },
  *'Final output counts lost'({ run, logs }) {
    if (run.harness !== 'claude-code') return;
    const unfinish = (message) => {
      if (message.stop_reason === null || message.model === '<synthetic>') return;
      message.stop_reason = null;
      message.usage.output_tokens = 1;
      delete message.usage.iterations;
    };
    const changed = [...logs].map(([file, lines]) => [file, withReplies(lines, unfinish)]);
    yield { code: 'output_not_final', changed };
  },
  *"A subagent's log lost"({ logs }) {
    for (const file of logs.keys()) {
      if (basename(file).startsWith('agent-'))
        yield { code: 'related_file_missing', without: file };
    }
  },
};

/** Audits a changed copy of a run's logs, in the same layout. */
async function auditCopy(logs, { changed = [], without }) {
  const folder = mkdtempSync(join(tmpdir(), 'knock-out-'));
  try {
    const paths = [];
    for (const [file, lines] of new Map([...logs, ...changed])) {
      if (file === without) continue;
      const path = join(folder, relative(parse(file).root, file));
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, `${lines.join('\n')}\n`);
      paths.push(path);
    }
    return await audit({ paths });
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function floorOf({ totals }) {
  return {
    tokens: totals.total_tokens ?? totals.range.total_tokens.at_least,
    cost: totals.cost.estimated.amount_nano_usd ?? totals.range.estimated_cost_nano_usd.at_least,
  };
}

function allowanceOf({ gaps }, code) {
  const size = gaps.find((gap) => gap.code === code)?.allowance;
  if (!size) return undefined;
  const isSized = size.unsized_runs === undefined;
  return { tokens: size.total_tokens, cost: size.estimated_cost_nano_usd, isSized };
}

const less = (a, b) => ({ tokens: a.tokens - (b?.tokens ?? 0), cost: a.cost - (b?.cost ?? 0) });

async function* trialsOf(run, allCalls) {
  const files = run.files.filter((file) => file.endsWith('.jsonl'));
  const logs = new Map(files.map((it) => [it, readFileSync(it, 'utf8').trimEnd().split('\n')]));
  const calls = allCalls.filter((it) => it.kind === 'call' && it.time && logs.has(it.file));
  if (calls.length === 0) return;
  const intact = await auditCopy(logs, {});
  for (const [kind, knockOut] of Object.entries(KNOCK_OUTS)) {
    for (const { code, orElse, call, ...damage } of knockOut({ run, logs, calls })) {
      const before = allowanceOf(intact, code);
      // A gap that the run had before would be mistaken for the one on trial.
      if (before && (call || !before.isSized)) continue;
      const damaged = await auditCopy(logs, damage);
      const removed = call
        ? { tokens: call.total_tokens, cost: call.estimated_cost_nano_usd ?? 0 }
        : less(floorOf(intact), floorOf(damaged));
      if (!(removed.tokens > 0)) continue;
      const after = allowanceOf(damaged, code) ?? allowanceOf(damaged, orElse);
      const outcome = !after ? 'unnoticed' : after.isSized ? 'sized' : 'unsized';
      const allowance = after && less(after, before);
      const about = { kind, half: halfOf(run), run: run.id, harness: run.harness };
      yield { ...about, outcome, removed, allowance, line: call?.line };
    }
  }
}

function scoreOf(trials) {
  const sized = trials.filter(({ outcome }) => outcome === 'sized');
  const sum = (side, unit) => sized.reduce((total, it) => total + it[side][unit], 0);
  const of = (unit) => ({
    covered: sized.filter((it) => it.allowance[unit] >= it.removed[unit]).length / sized.length,
    ratio: sum('allowance', unit) / sum('removed', unit),
  });
  return { tokens: of('tokens'), cost: of('cost') };
}

function row(name, trials) {
  const count = (outcome) => trials.filter((it) => it.outcome === outcome).length;
  const cells = Object.values(scoreOf(trials)).flatMap(({ covered, ratio }) => [
    `${(100 * covered).toFixed(1)}%`,
    ratio.toFixed(2),
  ]);
  const counts = ['sized', 'unsized', 'unnoticed'].map(count);
  return `| ${[name, ...counts, ...cells].join(' | ')} |`;
}

const { positionals: paths, values } = parseArgs({
  allowPositionals: true,
  options: { trials: { type: 'string' }, half: { type: 'string' } },
});
if (paths.length === 0) throw new Error('name a folder of Claude Code or Codex logs');

const report = await audit({ paths });
const callsByRun = new Map(report.runs.map(({ id }) => [id, []]));
for (const call of (await listCalls({ paths })).calls) callsByRun.get(call.run).push(call);
const trials = [];
for (const run of report.runs) {
  if (values.half !== undefined && halfOf(run) !== values.half) continue;
  for await (const trial of trialsOf(run, callsByRun.get(run.id))) trials.push(trial);
}
if (values.trials) writeFileSync(values.trials, JSON.stringify(trials));

console.log(
  '| Knock-out | Sized | Unsized | Unnoticed | Tokens covered | Times | Cost covered | Times |',
);
console.log('|---|--:|--:|--:|--:|--:|--:|--:|');
const show = (name, test) => trials.some(test) && console.log(row(name, trials.filter(test)));
for (const kind of Object.keys(KNOCK_OUTS)) show(kind, (it) => it.kind === kind);
for (const half of ['tuning', 'held out']) show(`All, ${half}`, (it) => it.half === half);
show('All', () => true);

const isSized = ({ model_usage: usage }) => usage.range?.total_tokens?.allowance !== null;
const sizedRuns = report.runs.filter(isSized).length;
console.log(`\n${sizedRuns} of ${report.runs.length} runs are sized.`);

const { covered, ratio } = scoreOf(trials).tokens;
const holds =
  covered >= GOALS.covered && ratio <= GOALS.ratio && sizedRuns / report.runs.length >= GOALS.sized;
console.log(holds ? 'The goals are met.' : 'The goals are NOT met.');
process.exitCode = holds ? 0 : 1;
