import type { Command } from 'commander';
import { showRun, type RunDetail } from '../index.js';
import type { View } from '../render/blocks.js';
import { renderJson } from '../render/json.js';
import { text } from '../render/text.js';
import {
  addExamples,
  addSharedOptions,
  PATHS_HELP,
  type InputFlags,
  type OutputFlags,
} from './options.js';
import { emit, html, type Renderers } from './output.js';
import { readWith } from './read-report.js';

export const renderers = {
  text: async (detail, style) => text(await viewOf(detail), style),
  json: renderJson,
  html: async (detail) => html(await viewOf(detail)),
} satisfies Renderers<RunDetail>;

type Flags = InputFlags & OutputFlags<keyof typeof renderers>;

export function addShowCommand(program: Command): void {
  const command = program
    .command('show')
    .description('explain one run: where its money went, how its context grew, its cache misses')
    .argument('<id>', "the start of a run's id, as `runs` lists it, or the path of its file")
    .argument('[path...]', PATHS_HELP)
    .action(run);
  addSharedOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage show 0fae',
    'fabric-usage show traces/session.jsonl',
    'fabric-usage show 0fae traces --format html --output run.html',
  );
}

async function run(id: string, paths: string[], flags: Flags): Promise<void> {
  await emit(await readWith((options) => showRun(id, options), paths, flags), renderers, flags);
}

async function viewOf(detail: RunDetail): Promise<View> {
  return (await import('../render/show-view.js')).showView(detail);
}
