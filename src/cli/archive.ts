import type { Command } from 'commander';
import { archive, type ArchiveResult } from '../index.js';
import { digits } from '../numbers.js';
import { printable } from '../render/escape.js';
import { renderJson } from '../render/json.js';
import { addExamples, PATHS_HELP, repeatable } from './options.js';
import { writeOutput } from './output.js';
import { readWith } from './read-report.js';

export function addArchiveCommand(program: Command): void {
  const command = program
    .command('archive')
    .description("keep each run's calls, with no text, so that they outlive the logs")
    .argument('<folder>', 'the archive: a new or empty folder at first. Every command can read it')
    .argument('[path...]', PATHS_HELP)
    .option('--exclude <glob>', 'leave out matching files and folders (repeatable)', repeatable)
    .option('--json', 'print JSON')
    .action(run);
  addExamples(
    command,
    'fabric-usage archive ~/usage-archive',
    'fabric-usage audit ~/usage-archive --by month',
  );
}

async function run(
  folder: string,
  paths: string[],
  { exclude, json }: { exclude?: string[]; json?: boolean },
): Promise<void> {
  const result = await readWith(
    ({ onProgress }) => archive({ folder, paths, exclude, onProgress }),
    paths,
    {},
  );
  await writeOutput(
    json ? renderJson(result) : linesOf(folder, result).map((it) => `${printable(it)}\n`),
  );
}

function linesOf(folder: string, result: ArchiveResult): string[] {
  const { added, updated, kept, calls, left_out, damaged } = result;

  return [
    `Runs: ${digits(added)} added, ${digits(updated)} updated, ${digits(kept)} kept. Calls in ${folder}: ${digits(calls)}.`,
    ...(left_out > 0
      ? [`Runs left out, as they come from reports or exports of this tool: ${digits(left_out)}.`]
      : []),
    ...damaged.map((path) => `Damaged, and left as it is: ${path}`),
  ];
}
