import type { Command } from 'commander';
import { FIELD_NAMES } from '../analysis/check.js';
import { check, exitStatus, type CheckResult, type Field } from '../index.js';
import { checkAnnotations, checkJunit } from '../render/check-ci.js';
import { checkView } from '../render/check-view.js';
import { renderJson } from '../render/json.js';
import { markdown } from '../render/markdown.js';
import { text } from '../render/text.js';
import {
  addByOption,
  addExamples,
  addSharedOptions,
  PATHS_HELP,
  type OutputFlags,
} from './options.js';
import { emit, type Renderers } from './output.js';
import { readReport, type ReportFlags } from './read-report.js';
import { costFor, costLimit, fieldList, percentFor, tokenLimit, tokensFor } from './values.js';

export const renderers = {
  text: (result, style) => text(checkView(result, 'brief'), style),
  json: renderJson,
  junit: checkJunit,
  github: checkAnnotations,
  markdown: (result) => markdown(checkView(result, 'full')),
} satisfies Renderers<CheckResult>;

interface Flags extends ReportFlags, OutputFlags<keyof typeof renderers> {
  require?: Field[];
  maxTokens?: number;
  maxCost?: number;
  maxRunTokens?: number;
  maxRunCost?: number;
  tolerate?: number;
}

export function addCheckCommand(program: Command): void {
  const fields = Object.values(FIELD_NAMES).join(', ');
  const command = program
    .command('check')
    .description('exit with 1 if a total is unknown or over budget')
    .argument('[path...]', PATHS_HELP)
    .option(
      '--require <fields>',
      `what every run must know: ${fields} (default: input,output)`,
      fieldList,
    )
    .option('--max-tokens <count>', 'the most tokens that all runs together may use', tokenLimit)
    .option('--max-cost <usd>', 'the most that all runs together may cost, by estimate', costLimit)
    .option(
      '--max-run-tokens <count>',
      'the most tokens that any one run may use',
      tokensFor('--max-run-tokens'),
    )
    .option(
      '--max-run-cost <usd>',
      'the most that any one run may cost, by estimate',
      costFor('--max-run-cost'),
    )
    .option(
      '--tolerate <percent>',
      'accept a total that is not exact, if at most this share may be missing',
      percentFor('--tolerate'),
    )
    .action(run);
  addByOption(command, 'show a subtotal for each');
  addSharedOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage check traces/*.jsonl',
    'fabric-usage check traces --max-tokens 2M --max-cost 7.50',
    'fabric-usage check --since 7d --max-run-cost 5 --tolerate 10%',
    'fabric-usage check traces --require cost --assume codex_prewarm',
    'fabric-usage check traces --format markdown >> "$GITHUB_STEP_SUMMARY"',
  );
}

async function run(paths: string[], flags: Flags): Promise<void> {
  const result = check(await readReport(paths, flags), {
    require: flags.require,
    maxTokens: flags.maxTokens,
    maxCostNanoUsd: flags.maxCost,
    maxRunTokens: flags.maxRunTokens,
    maxRunCostNanoUsd: flags.maxRunCost,
    toleratePercent: flags.tolerate,
  });
  await emit(result, renderers, flags);
  process.exitCode = exitStatus(result);
}
