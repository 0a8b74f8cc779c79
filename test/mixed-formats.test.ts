/** One folder can hold the traces of every harness, and no reader may take another's. */
import { join, sep } from 'node:path';
import { expect, test } from 'vitest';
import { audit } from '../src/index.js';
import { extractors } from '../src/extractors/index.js';
import { cases, filesOf } from './support/fixtures.js';
import { scratch } from './support/scratch.js';

/** Different work in each. Hermes's trace export and stream imitate Claude Code's log and stream. */
const PICKED = [
  'atif/relay-subagents-steps-only',
  'atof/langchain-plain',
  'atof/two-roots',
  'attempt-log/codex-with-trace',
  'claude-code/plain-log',
  'claude-code/turns-stream',
  'claude-code/verbose-json',
  'codex/plain-log',
  'codex/subagents-stream',
  'copilot/subagent-log-and-stream',
  'copilot/resume-log-and-usage',
  'copilot/rewind-log-and-store',
  'deepagents/js-both',
  'deepagents/js-protocol-subagents',
  'deepagents/terminal-anthropic',
  'fabric/journal-both',
  'gemini/resume-log-and-results',
  'gemini/routed-stream',
  'gemini/subagent-log-and-telemetry',
  'gemini/upgrade-log',
  'harbor/two-agents',
  'hermes/compaction-db',
  'hermes/later-stream-json',
  'hermes/length-export',
  'hermes/old-session-json',
  'hermes/plain-trace-export',
  'hermes/trajectory',
  'opencode/v1-compaction-both',
  'opencode/v1.1-storage-tree',
  'opencode/v2-compaction-export',
  'opencode/v2-family-db',
  'opencode/v2-tool-loop-stream',
  'otlp/costs-full',
  'pi/cache-warm-both',
  'pi/subagent-log',
  'pi/tool-loop-stream',
  'provider/openai-batch',
  'provider/openrouter-cost',
  'telemetry/codex-prewarm-with-log',
  'telemetry/codex-subagent',
];

/** These hold the runs of other formats, under those formats' names. */
const STORED = ['saved-report', 'archive'];

const formatOf = (name: string) => name.split('/')[0]!;

/** A format that has no pick above, such as a new one, joins with its first fixture. */
const NAMES = extractors.flatMap(({ name: format }) => {
  if (STORED.includes(format)) return [];
  const isOwn = (name: string) => formatOf(name) === format;
  const picked = PICKED.filter(isOwn);
  return picked.length > 0 ? picked : (cases.map(({ name }) => name).find(isOwn) ?? []);
});

/** An attempt log takes the harness of the trace that it joins, and telemetry that of its sender. */
const harnessOf = (name: string) => formatOf(name).replace(/attempt-log|telemetry/, 'codex');

test('every format is there', () => {
  const formats = new Set(NAMES.map(formatOf));
  const absent = extractors.map(({ name }) => name).filter((name) => !formats.has(name));
  expect(absent).toEqual(STORED);
});

test('each run keeps its harness and its figures in company', async () => {
  const folder = scratch(
    Object.fromEntries(
      NAMES.flatMap((name) =>
        Object.entries(filesOf(name)).map(([path, bytes]) => [`${name}/${path}`, bytes]),
      ),
    ),
  );
  const mixed = await audit({ paths: [folder] });
  const runsUnder = (name: string) =>
    mixed.runs.filter(({ files }) =>
      files.some((path) => path.startsWith(join(folder, name, sep))),
    );
  expect(mixed.runs).toHaveLength(NAMES.flatMap(runsUnder).length);
  for (const name of NAMES) {
    const { runs } = await audit({ paths: [join(folder, name)] });
    expect([...new Set(runs.map((run) => run.harness))], name).toEqual([harnessOf(name)]);
    // Gemini CLI gives only the name of its project, and the others in company give its path.
    const expected = runs.map((run) =>
      run.labels.project === 'project' ? { ...run, project: '/home/dev/project' } : run,
    );
    expect(runsUnder(name), name).toEqual(expected);
  }
});
