import { existsSync } from 'node:fs';
import { Option, type Command } from 'commander';
import { METRIC_FIELDS } from '../analysis/arm.js';
import { groupBy } from '../collections.js';
import { NothingFoundError } from '../errors.js';
import {
  compare,
  compareGroups,
  exitStatus,
  InputError,
  type Arm,
  type CompareResult,
  type Metric,
} from '../index.js';
import { STDIN } from '../input/bytes.js';
import { compareCsv } from '../render/compare-csv.js';
import { compareView } from '../render/compare-view.js';
import { renderJson } from '../render/json.js';
import { markdown } from '../render/markdown.js';
import { text } from '../render/text.js';
import { addByOption, addExamples, addSharedOptions, type OutputFlags } from './options.js';
import { emit, html, type Renderers } from './output.js';
import { readReport, type ReportFlags } from './read-report.js';
import { percentFor, percentLimit } from './values.js';

export const renderers = {
  text: (result, style) => text(compareView(result, 'brief'), style),
  json: renderJson,
  csv: compareCsv,
  markdown: (result) => markdown(compareView(result, 'full')),
  html: (result) => html(compareView(result, 'full')),
} satisfies Renderers<CompareResult>;

interface Flags extends ReportFlags, OutputFlags<keyof typeof renderers> {
  metric: Metric;
  baseline?: string;
  maxIncrease?: number;
  tolerate?: number;
  completePairs?: boolean;
}

interface Source {
  name?: string;
  path: string;
}

export function addCompareCommand(program: Command): void {
  const command = program
    .command('compare')
    .description('set the tokens and cost of runs side by side, and say which are lower')
    .argument('[arm...]', 'NAME=PATH or PATH; a repeated name adds paths to its arm')
    .addOption(
      new Option('--metric <name>', 'what a verdict compares, as a mean per run')
        .choices(Object.keys(METRIC_FIELDS))
        .default('cost'),
    )
    .option('--baseline <name>', 'the arm to compare the others with (default: the first)')
    .option(
      '--max-increase <percent>',
      'exit with 1 on a larger rise or an unknown verdict',
      percentLimit,
    )
    .option(
      '--tolerate <percent>',
      'judge arms that are not exact, if at most this share of each may be missing',
      percentFor('--tolerate'),
    )
    .option('--complete-pairs', 'drop each task that is unknown in any arm')
    .action(run);
  addByOption(command, 'make an arm of each group, or set the groups of named arms side by side');
  addSharedOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage compare before=runs/old after=runs/new',
    'fabric-usage compare jobs/nightly --by agent --format html --output agents.html',
    'fabric-usage compare jobs/nightly --by agent --complete-pairs --tolerate 5%',
    'fabric-usage compare main=baseline.json pr=traces --max-increase 10%',
  );
}

async function run(args: string[], flags: Flags): Promise<void> {
  const { by, metric, baseline, completePairs } = flags;
  const percents = { maxIncreasePercent: flags.maxIncrease, toleratePercent: flags.tolerate };
  const options = { metric, baseline, completePairs, ...percents };
  const sources = args.map(sourceOf);
  const result =
    by && sources.every(({ name }) => name === undefined)
      ? compareGroups(await readReport(args, flags), by, options)
      : compare(await readArms(sources, flags), options);
  await emit(result, renderers, flags);
  process.exitCode = exitStatus(result);
}

/** A name ends at the first `=`, unless the whole argument is a path, such as `runs/lr=0.1`. */
function sourceOf(argument: string): Source {
  const split = argument.indexOf('=');
  if (split === -1 || /^\.{0,2}\//.test(argument) || existsSync(argument))
    return { path: argument };
  const [name, path] = [argument.slice(0, split), argument.slice(split + 1)];
  if (name && path) return { name, path };
  throw new InputError(`an arm is NAME=PATH or PATH; not "${argument}"`);
}

async function readArms(sources: readonly Source[], flags: Flags): Promise<Arm[]> {
  const byName = groupBy(sources, ({ name, path }) => name ?? path);
  if (byName.size < 2) {
    throw new InputError(
      'compare needs two arms: NAME=PATH NAME=PATH, or PATH --by KEY (for a Harbor job, --by agent)',
    );
  }
  if (sources.filter(({ path }) => path === STDIN).length > 1) {
    throw new InputError('only one arm can be read from stdin');
  }
  const arms: Arm[] = [];
  for (const [name, own] of byName) {
    const paths = own.map(({ path }) => path);
    const report = await readReport(paths, flags).catch((error: unknown) => {
      // Any other fault, such as a bad option, is every arm's.
      const isOwn = error instanceof NothingFoundError;
      throw isOwn ? new InputError(`arm "${name}": ${error.message}`) : error;
    });
    arms.push({ name, report });
  }
  return arms;
}
