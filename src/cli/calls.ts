import type { Command } from 'commander';
import { listCalls, type CallList } from '../index.js';
import { callsCsv, callsJsonl, callsText } from '../render/calls.js';
import { printable } from '../render/escape.js';
import { exclusionLine } from '../render/words.js';
import {
  addExamples,
  addInputOptions,
  addOutputOptions,
  PATHS_HELP,
  type InputFlags,
  type OutputFlags,
} from './options.js';
import { emit, type Renderers } from './output.js';
import { readWith } from './read-report.js';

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
  const list = await readWith(listCalls, paths, flags);
  await emit(list, renderers, flags);
  // Rows have no place for this, and whoever sums them must know it.
  for (const exclusion of list.excluded) console.error(printable(exclusionLine(exclusion)));
}
