import type { Command } from 'commander';
import { listCalls, type CallList } from '../index.js';
import { callsCsv, callsJsonl, callsText } from '../render/calls.js';
import {
  addExamples,
  addInputOptions,
  addOutputOptions,
  auditOptionsFrom,
  PATHS_HELP,
  type InputFlags,
  type OutputFlags,
} from './options.js';
import { emit, type Renderers } from './output.js';
import { withProgress } from './progress.js';

const renderers = {
  text: callsText,
  csv: callsCsv,
  jsonl: callsJsonl,
} satisfies Renderers<CallList>;

type Flags = InputFlags & OutputFlags<keyof typeof renderers>;

export function addCallsCommand(program: Command): void {
  const command = program
    .command('calls')
    .description('list each model call with its file and line')
    .argument('[path...]', PATHS_HELP)
    .action(run);
  addInputOptions(command);
  addOutputOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage calls traces/session.jsonl',
    'fabric-usage calls traces --format csv --output calls.csv',
  );
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const options = auditOptionsFrom(paths, flags);
  await emit(
    await withProgress((onProgress) => listCalls({ ...options, onProgress })),
    renderers,
    flags,
  );
}
