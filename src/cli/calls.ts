import type { Command } from 'commander';
import { listCalls, type CallList } from '../index.js';
import { callsCsv, callsJsonl, callsView } from '../render/calls.js';
import { callsOtlp } from '../render/otlp.js';
import { sourceCaveats } from '../render/source-words.js';
import { text } from '../render/text.js';
import {
  addExamples,
  addSharedOptions,
  PATHS_HELP,
  type InputFlags,
  type OutputFlags,
} from './options.js';
import { emit, say, type Renderers } from './output.js';
import { readWith } from './read-report.js';

export const renderers = {
  text: (list, style) => text(callsView(list), style),
  csv: callsCsv,
  jsonl: callsJsonl,
  otlp: callsOtlp,
} satisfies Renderers<CallList>;

type Flags = InputFlags & OutputFlags<keyof typeof renderers>;

export function addCallsCommand(program: Command): void {
  const command = program
    .command('calls')
    .description('list each model call with its time, cost, file and line')
    .argument('[path...]', PATHS_HELP)
    .action(run);
  addSharedOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage calls traces/session.jsonl',
    'fabric-usage calls traces --format csv --output calls.csv',
    'fabric-usage calls traces --format otlp --output spans.jsonl',
  );
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const list = await readWith(listCalls, paths, flags);
  await emit(list, renderers, flags);
  if (flags.format === 'text' || flags.format === 'csv') return;
  // These rows have no place for what was left out, and whoever sums them must know it.
  const caveats = sourceCaveats({ ...list, assumed: [], config: flags.config || undefined });
  for (const caveat of caveats) say(caveat, '');
}
