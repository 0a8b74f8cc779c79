/** `npm run bench [-- PART...]`. The method is in docs/performance.md. */
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { cli, node, peakMib, run, timeInTurns, WORK } from './timing.mjs';
import { buildTree } from './trees/build.mjs';
import { claudeSession } from './trees/claude-code.mjs';
import { codexSession } from './trees/codex.mjs';
import { repeatedFixture } from './trees/from-fixture.mjs';

const GIB = 2 ** 30;
const SEED = Number(process.env.BENCH_SEED ?? 1);
const CCUSAGE = `@ccusage/ccusage-${process.platform}-${process.arch}`;
const LIBRARY = new URL('../dist/index.js', import.meta.url).href;

const CLAUDE = { session: claudeSession, command: 'claude', variable: 'CLAUDE_CONFIG_DIR' };
const CODEX = { session: codexSession, command: 'codex', variable: 'CODEX_HOME' };
const NATIVE = [
  { name: 'Claude Code, 1 GiB', tree: 'claude', bytes: GIB, ...CLAUDE },
  { name: 'Codex, 1 GiB', tree: 'codex', bytes: GIB, ...CODEX },
  { name: 'Claude Code, 100 MiB', tree: 'claude-small', bytes: 100 * 2 ** 20, ...CLAUDE },
];
const OTHER_FORMATS = {
  'Claude Code streams': 'claude-code/background-stream',
  'Codex streams': 'codex/plain-stream',
  'Gemini CLI logs': 'gemini/compression-log',
  'Gemini CLI streams': 'gemini/routed-stream',
  'Copilot CLI logs': 'copilot/compaction-log',
  'Copilot CLI spans': 'copilot/subagent-otel',
  'Deep Agents events': 'deepagents/py-responses-events',
  'Deep Agents v3 events': 'deepagents/js-protocol-subagents',
  'Deep Agents graph streams': 'deepagents/py-anthropic-stream-parts',
  'LangSmith rows': 'deepagents/py-anthropic-uploads',
  'Hermes exports': 'hermes/subagents-export',
  'pi sessions': 'pi/compaction-log',
  'pi streams': 'pi/tool-loop-stream',
  'OpenCode streams': 'opencode/v2-tool-loop-stream',
  'NeMo Fabric results': 'fabric/deepagents-two-turns',
  ATOF: 'atof/subagents',
  OTLP: 'otlp/five-codecs-openinference',
  'Claude Code telemetry': 'telemetry/claude-three-signals',
  'Codex telemetry': 'telemetry/codex-subagent',
  'Provider responses': 'provider/mixed-responses',
  'Attempt logs': 'attempt-log/claude-code-subagents',
};

const PARTS = { native, commands, small, formats, scale, meter };
for (const part of process.argv.length > 2
  ? process.argv.slice(2)
  : ['native', 'commands', 'small', 'formats', 'meter']) {
  assert(part in PARTS, `the parts are ${Object.keys(PARTS).join(', ')}`);
  console.log(`\n${part}`);
  PARTS[part]();
}

function native() {
  const program = installCcusage();
  for (const { name, tree, bytes, session, command, variable } of NATIVE) {
    const { folder, files, calls } = checkedTree(tree, session, { bytes });
    const theirs = {
      program,
      args: [command, 'daily', '--json', '--offline'],
      env: { [variable]: folder },
    };
    const ours = cli('audit', folder);
    row(
      name,
      timeInTurns([ours, theirs]),
      'ccusage',
      `${files} files, ${calls} calls, peak ${peakMib(ours).toFixed(0)} MiB`,
    );
  }
}

function commands() {
  const { folder } = checkedTree('claude', claudeSession, { bytes: GIB });
  const archive = `${folder}-archive`;
  run(cli('archive', archive, folder));
  const others = {
    'audit --json': cli('audit', '--json', folder),
    check: cli('check', folder),
    compare: cli('compare', folder, '--by', 'month'),
    runs: cli('runs', folder),
    'audit --format html': cli('audit', '--format', 'html', folder),
    'calls --format csv': cli('calls', '--format', 'csv', folder),
    'archive, with no change': cli('archive', archive, folder),
    'audit of the archive': cli('audit', archive),
    'the library': node(
      '-e',
      `import('${LIBRARY}').then((it) => it.audit({ paths: process.argv.slice(1) }))`,
      folder,
    ),
  };
  const [audit, ...times] = timeInTurns([cli('audit', folder), ...Object.values(others)]);
  Object.keys(others).forEach((name, index) => row(name, [times[index], audit], 'audit'));
}

function small() {
  const { folder } = checkedTree('small', claudeSession, { bytes: 100_000, spread: 0 });
  row('One file', timeInTurns([cli('audit', folder), node('-e', '0')], 41), 'node -e 0');
}

function formats() {
  for (const [name, fixture] of Object.entries(OTHER_FORMATS)) {
    const { folder, calls } = checkedTree(fixture.replace('/', '-'), repeatedFixture(fixture), {
      bytes: GIB / 4,
    });
    const loop = node(join(import.meta.dirname, 'parse-loop.mjs'), folder);
    row(
      name,
      timeInTurns([cli('audit', folder), loop], 3),
      'the parse loop',
      `${calls} recordings`,
    );
  }
}

/** Needs about 15 GiB of disk. */
function scale() {
  const trees = {
    '10 GiB': checkedTree('10-gib', claudeSession, { bytes: 10 * GIB }),
    '100,000 files': checkedTree('many-files', codexSession, {
      bytes: 2.26 * GIB,
      medianFile: 1,
      spread: 0,
    }),
    'One 2 GiB file': checkedTree('one-file', claudeSession, {
      bytes: 2 * GIB,
      medianFile: 2 * GIB,
      spread: 0,
    }),
  };
  for (const [name, { folder, files, calls }] of Object.entries(trees)) {
    const command = cli('audit', folder);
    if (files === 1) command.args.unshift('--max-old-space-size=256');
    const [seconds] = timeInTurns([command], 1);
    console.log(
      `  ${name.padEnd(26)}${seconds.toFixed(2)} s; ${files} files, ${calls} calls, peak ${peakMib(command).toFixed(0)} MiB`,
    );
  }
}

function meter() {
  console.log(run(node(join(import.meta.dirname, 'meter.mjs'))).stdout.trimEnd());
}

/** A fast wrong answer is no result, so every tree's totals are checked against its ledger. */
function checkedTree(name, session, options) {
  const ledger = buildTree(join(WORK, `${name}-${SEED}`), session, { ...options, seed: SEED });
  const { observed } = JSON.parse(run(cli('audit', '--json', ledger.folder)).stdout).totals;
  assert.deepEqual(
    [observed.input_tokens ?? 0, observed.output_tokens],
    [ledger.input, ledger.output],
    name,
  );
  return ledger;
}

function installCcusage() {
  const program = join(WORK, 'node_modules', CCUSAGE, 'bin/ccusage');
  if (!existsSync(program)) {
    execFileSync('npm', ['install', '--prefix', WORK, '--ignore-scripts', `${CCUSAGE}@20.0.24`]);
    chmodSync(program, 0o755);
  }
  return program;
}

function row(name, [ours, theirs], rival, note) {
  const ratio = `${(ours / theirs).toFixed(2)} of ${rival} (${theirs.toFixed(3)} s)`;
  console.log(`  ${name.padEnd(26)}${ours.toFixed(3)} s, ${ratio}${note ? `; ${note}` : ''}`);
}
