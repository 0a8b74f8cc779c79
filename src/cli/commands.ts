/** Each command's arguments, options and examples, and the library call that it makes. */
import { METRIC_FIELDS } from '../analysis/arm.js';
import { FIELD_NAMES } from '../analysis/check.js';
import { RUN_ORDERS } from '../analysis/run-list.js';
import type { MeterOptions } from '../collect/meter/meter.js';
import * as library from '../index.js';
import { readAudit } from '../pipeline/audit.js';
import { safeJson } from '../render/escape.js';
import { codeListText, explainText } from '../render/explain-text.js';
import { ARCHIVE, AUDIT, CALLS, CHECK, COMPARE, RUNS, SHOW } from '../render/formats.js';
import { sourceCaveats } from '../render/source-words.js';
import { styleFor } from '../render/terminal.js';
import type { Cli, Flags } from './options.js';
import { emit, say, writeOutput } from './output.js';
import { readArms, readWith, sourceOf, withProgress } from './read.js';
import { fieldList, repeatable, topCount, upTo } from './values.js';

/** So many rows fit a screen of 24 lines. */
const TOP_ON_SCREEN = 15;
const MAX_PORT = 65_535;
const MAX_DRAIN_SECONDS = 3600;

/** In the order of the help. */
export const COMMANDS = [audit, runs, show, check, compare, calls, archive, explain, meter];

function audit(program: Cli): void {
  program
    .command('audit')
    .description("total each model's tokens and cost, and say how much may be missing and why")
    .paths()
    .option('--why', 'give every cause, with its file, its line and a next step')
    .by('show a subtotal for each value of one or two keys')
    .sharedOptions(AUDIT)
    .examples(
      'audit',
      'audit --by month,model',
      'audit --since 7d --by day --tz local',
      'audit traces --json --output report.json',
      'audit --format html --output usage.html',
    )
    .action(async (paths: string[], flags: Flags<keyof typeof AUDIT> & { why?: boolean }) => {
      await emit(await readWith(readAudit, paths, flags), AUDIT, { ...flags, paths });
    });
}

function runs(program: Cli): void {
  program
    .command('runs')
    .description('list the runs, the costliest first')
    .paths()
    .option(
      '--top <count>',
      `how many to list, or all (default: ${TOP_ON_SCREEN}; in JSON and CSV, all)`,
      topCount,
    )
    .choice('--sort <key>', 'the largest or latest comes first', RUN_ORDERS)
    .sharedOptions(RUNS)
    .examples(
      'runs --top 5',
      'runs --since 7d --sort context',
      'runs traces --format csv --output runs.csv',
    )
    .action(async (paths: string[], flags: Flags<keyof typeof RUNS> & library.RunListOptions) => {
      const isData = flags.format === 'json' || flags.format === 'csv';
      const { sort, top = isData ? Infinity : TOP_ON_SCREEN } = flags;
      const list = await readWith((it) => library.listRuns({ ...it, sort, top }), paths, flags);
      await emit(list, RUNS, { ...flags, paths });
    });
}

function show(program: Cli): void {
  program
    .command('show')
    .description('explain one run: where its money went, how its context grew, its cache misses')
    .argument('<id>', "the start of a run's id, as `runs` lists it, or the path of its file")
    .paths()
    .sharedOptions(SHOW)
    .examples(
      'show 0fae',
      'show traces/session.jsonl',
      'show 0fae traces --format html --output run.html',
    )
    .action(async (id: string, paths: string[], flags: Flags<keyof typeof SHOW>) => {
      await emit(await readWith((it) => library.showRun(id, it), paths, flags), SHOW, flags);
    });
}

interface CheckFlags extends Flags<keyof typeof CHECK> {
  require?: library.Field[];
  maxTokens?: number;
  maxCost?: number;
  maxRunTokens?: number;
  maxRunCost?: number;
  tolerate?: number;
}

function check(program: Cli): void {
  const fields = Object.values(FIELD_NAMES).join(', ');
  program
    .command('check')
    .description('exit with 1 if a total is unknown or over budget')
    .paths()
    .option(
      '--require <fields>',
      `what every run must know: ${fields} (default: input,output)`,
      fieldList,
    )
    .amount('--max-tokens <count>', 'the most tokens that all runs together may use')
    .amount('--max-cost <usd>', 'the most that all runs together may cost, by estimate')
    .amount('--max-run-tokens <count>', 'the most tokens that any one run may use')
    .amount('--max-run-cost <usd>', 'the most that any one run may cost, by estimate')
    .amount(
      '--tolerate <percent>',
      'accept a total that is not exact, if at most this share may be missing',
    )
    .by('show a subtotal for each')
    .sharedOptions(CHECK)
    .examples(
      'check traces/*.jsonl',
      'check traces --max-tokens 2M --max-cost 7.50',
      'check --since 7d --max-run-cost 5 --tolerate 10%',
      'check traces --require cost --assume codex_prewarm',
      'check traces --format markdown >> "$GITHUB_STEP_SUMMARY"',
    )
    .action(async (paths: string[], flags: CheckFlags) => {
      const result = library.check(await readWith(library.audit, paths, flags), {
        require: flags.require,
        maxTokens: flags.maxTokens,
        maxCostNanoUsd: flags.maxCost,
        maxRunTokens: flags.maxRunTokens,
        maxRunCostNanoUsd: flags.maxRunCost,
        toleratePercent: flags.tolerate,
      });
      await emit(result, CHECK, flags);
      process.exitCode = library.exitStatus(result);
    });
}

interface CompareFlags extends Flags<keyof typeof COMPARE> {
  metric: library.Metric;
  baseline?: string;
  maxIncrease?: number;
  tolerate?: number;
  completePairs?: boolean;
}

function compare(program: Cli): void {
  const metrics = Object.keys(METRIC_FIELDS);
  program
    .command('compare')
    .description('set the tokens and cost of runs side by side, and say which are lower')
    .argument('[arm...]', 'NAME=PATH or PATH; a repeated name adds paths to its arm')
    .choice('--metric <name>', 'what a verdict compares, as a mean per run', metrics)
    .option('--baseline <name>', 'the arm to compare the others with (default: the first)')
    .amount('--max-increase <percent>', 'exit with 1 on a larger rise or an unknown verdict')
    .amount(
      '--tolerate <percent>',
      'judge arms that are not exact, if at most this share of each may be missing',
    )
    .option('--complete-pairs', 'drop each task that is unknown in any arm')
    .by('make an arm of each group, or set the groups of named arms side by side')
    .sharedOptions(COMPARE)
    .examples(
      'compare before=runs/old after=runs/new',
      'compare jobs/nightly --by agent --format html --output agents.html',
      'compare jobs/nightly --by agent --complete-pairs --tolerate 5%',
      'compare main=baseline.json pr=traces --max-increase 10%',
    )
    .action(async (args: string[], flags: CompareFlags) => {
      const { by, metric, baseline, completePairs } = flags;
      const percents = { maxIncreasePercent: flags.maxIncrease, toleratePercent: flags.tolerate };
      const options = { metric, baseline, completePairs, ...percents };
      const sources = args.map(sourceOf);
      const result =
        by && sources.every(({ name }) => name === undefined)
          ? library.compareGroups(await readWith(library.audit, args, flags), by, options)
          : library.compare(await readArms(sources, flags), options);
      await emit(result, COMPARE, flags);
      process.exitCode = library.exitStatus(result);
    });
}

function calls(program: Cli): void {
  program
    .command('calls')
    .description('list each model call with its time, cost, file and line')
    .paths()
    .sharedOptions(CALLS)
    .examples(
      'calls traces/session.jsonl',
      'calls traces --format csv --output calls.csv',
      'calls traces --format otlp --output spans.jsonl',
    )
    .action(async (paths: string[], flags: Flags<keyof typeof CALLS>) => {
      const list = await readWith(library.listCalls, paths, flags);
      await emit(list, CALLS, flags);
      if (flags.format === 'text' || flags.format === 'csv') return;
      // These rows have no place for what was left out, and whoever sums them must know it.
      const caveats = sourceCaveats({ ...list, assumed: [], config: flags.config || undefined });
      for (const caveat of caveats) say(caveat, '');
    });
}

function archive(program: Cli): void {
  program
    .command('archive')
    .description("keep each run's calls, with no text, so that they outlive the logs")
    .argument('<folder>', 'the archive: a new or empty folder at first. Every command can read it')
    .paths()
    .option('--exclude <glob>', 'leave out matching files and folders (repeatable)', repeatable)
    .option('--json', 'print JSON')
    .examples('archive ~/usage-archive', 'audit ~/usage-archive --by month')
    .action(async (folder: string, paths: string[], flags: { exclude?: string[]; json?: true }) => {
      const options = { folder, paths, exclude: flags.exclude };
      const result = await withProgress((onProgress) =>
        library.archive({ ...options, onProgress }),
      );
      await writeOutput(flags.json ? ARCHIVE.json(result) : ARCHIVE.text(result, folder));
    });
}

function explain(program: Cli): void {
  program
    .command('explain')
    .description('say what a gap code means and how to close it')
    .argument('[code]', 'a code from a report (default: list them all)')
    .option('--json', 'print JSON')
    .examples('explain', 'explain codex_prewarm')
    .action(async (code: string | undefined, flags: { json?: true }) => {
      const one = code === undefined ? undefined : library.explainCode(code);
      if (flags.json) return writeOutput(`${safeJson(one ?? library.gapCodes, 2)}\n`);
      const style = styleFor(true);
      await writeOutput(one ? explainText(one, style) : codeListText(library.gapCodes, style));
    });
}

function meter(program: Cli): void {
  program
    .command('meter')
    .description('run a harness and log each model request, for an exact total and a hard cap')
    .usage('[options] -- <command> [argument...]')
    .argument('<command>', "a harness, or any program that reads its provider's base URL variable")
    .argument('[argument...]', "in these, {meter} stands for the meter's URL")
    .amount('--max-cost <usd>', 'stop the run at this estimated cost')
    .amount('--max-tokens <count>', 'stop the run at this many tokens')
    .option('--prices <file>', 'your own rates, for --max-cost (repeatable)', repeatable)
    .option(
      '--out <file>',
      'the log to write; it must not exist (default: meter-DATE-TIME-ID.jsonl)',
    )
    .option(
      '--port <number>',
      'listen on this loopback port (default: any free one)',
      upTo(MAX_PORT),
    )
    .option('--upstream <name=url...>', 'forward {meter}/NAME to URL')
    .option(
      '--trace <path...>',
      "link the log to the runs added here (default: the harness's folder)",
    )
    .option(
      '--drain <seconds>',
      'read on this long in replies that the harness has left',
      upTo(MAX_DRAIN_SECONDS),
    )
    .passThroughOptions()
    .examples(
      'meter -- claude -p "Fix the tests"',
      'meter --max-cost 5 --out run.jsonl -- codex exec "Fix the tests"',
    )
    .action(async (program: string, args: string[], flags: MeterOptions) => {
      const recorder = await import('../collect/meter/meter.js');
      const command = { words: [program, ...args], env: process.env };
      const metered = await recorder.meter(command, { ...flags, warn: say });
      process.exitCode = metered.status;
      say(recorder.resultLine(metered, flags));
    });
}
