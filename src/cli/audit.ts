import type { Command } from 'commander';
import type { Report } from '../index.js';
import { auditCsv } from '../render/audit-csv.js';
import { auditPageView, auditView } from '../render/audit-view.js';
import { renderJson } from '../render/json.js';
import { markdown } from '../render/markdown.js';
import { text } from '../render/text.js';
import {
  addByOption,
  addExamples,
  addInputOptions,
  addOutputOptions,
  PATHS_HELP,
  type OutputFlags,
} from './options.js';
import { emit, html, type Renderers } from './output.js';
import { readReport, type ReportFlags } from './read-report.js';

export const renderers = {
  text: (report, style) => text(auditView(report), style),
  json: renderJson,
  csv: auditCsv,
  markdown: (report) => markdown(auditView(report)),
  html: (report) => html(auditPageView(report)),
} satisfies Renderers<Report>;

type Flags = ReportFlags & OutputFlags<keyof typeof renderers>;

export function addAuditCommand(program: Command): void {
  const command = program
    .command('audit')
    .description('total the tokens of saved runs, for each model, and say what is unknown and why')
    .argument('[path...]', PATHS_HELP)
    .action(run);
  addByOption(command, 'show a subtotal for each value of one or two keys');
  addInputOptions(command);
  addOutputOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage audit traces/*.jsonl',
    'fabric-usage audit --by day --since 2027-01-01',
    'fabric-usage audit traces --json --output report.json',
    'fabric-usage audit traces --format html --output usage.html',
  );
}

async function run(paths: string[], flags: Flags): Promise<void> {
  await emit(await readReport(paths, flags), renderers, flags);
}
