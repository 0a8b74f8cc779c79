import { InvalidArgumentError, Option, type Command } from 'commander';
import { RUN_ORDERS } from '../analysis/run-list.js';
import { listRuns, type RunList, type RunOrder } from '../index.js';
import { renderJson } from '../render/json.js';
import { markdown } from '../render/markdown.js';
import { runsCsv, runsView } from '../render/runs-view.js';
import { text } from '../render/text.js';
import {
  addExamples,
  addSharedOptions,
  PATHS_HELP,
  type InputFlags,
  type OutputFlags,
} from './options.js';
import { emit, type Renderers } from './output.js';
import { readWith } from './read-report.js';

/** So many rows fit a screen of 24 lines. */
const TOP_ON_SCREEN = 15;

export function renderersFor(paths: readonly string[]): Renderers<RunList, Format> {
  return {
    text: (list, style) => text(runsView(list, paths), style),
    json: renderJson,
    csv: runsCsv,
    markdown: (list) => markdown(runsView(list, paths)),
  };
}

type Format = 'text' | 'json' | 'csv' | 'markdown';

interface Flags extends InputFlags, OutputFlags<Format> {
  top?: number;
  sort: RunOrder;
}

export function addRunsCommand(program: Command): void {
  const command = program
    .command('runs')
    .description('list the runs, the costliest first')
    .argument('[path...]', PATHS_HELP)
    .option(
      '--top <count>',
      `how many to list, or all (default: ${TOP_ON_SCREEN}; in JSON and CSV, all)`,
      topCount,
    )
    .addOption(
      new Option('--sort <key>', 'the largest or latest comes first')
        .choices(RUN_ORDERS)
        .default('cost'),
    )
    .action(run);
  addSharedOptions(command, Object.keys(renderersFor([])));
  addExamples(
    command,
    'fabric-usage runs --top 5',
    'fabric-usage runs --since 7d --sort context',
    'fabric-usage runs traces --format csv --output runs.csv',
  );
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const {
    sort,
    format,
    top = format === 'json' || format === 'csv' ? Infinity : TOP_ON_SCREEN,
  } = flags;
  await emit(
    await readWith((options) => listRuns({ ...options, sort, top }), paths, flags),
    renderersFor(paths),
    flags,
  );
}

function topCount(value: string): number {
  if (value === 'all') return Infinity;
  if (/^[1-9]\d*$/.test(value)) return Number(value);
  throw new InvalidArgumentError('It takes a whole number from 1 up, or all.');
}
