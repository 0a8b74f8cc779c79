import type { Command } from 'commander';
import { digestOf, pageDigestOf } from '../analysis/digest.js';
import { buildReport, type Audit } from '../analysis/report.js';
import { readAudit } from '../pipeline/runs.js';
import { auditCsv } from '../render/csv.js';
import { auditText, auditView, type Asked } from '../render/audit-view.js';
import { renderJson } from '../render/json.js';
import { markdown } from '../render/markdown.js';
import {
  addByOption,
  addExamples,
  addSharedOptions,
  PATHS_HELP,
  type OutputFlags,
} from './options.js';
import { emit, html, type Renderers } from './output.js';
import { readWith, type ReportFlags } from './read-report.js';

/** Each format builds only what it shows: the figures of every single run are slow to make. */
export const renderers = {
  text: ({ config, ...audit }, style) => auditText({ ...digestOf(audit), config }, style, audit),
  json: ({ runs, context, config }) => renderJson({ ...buildReport(runs, context), config }),
  csv: ({ config, ...audit }) => auditCsv({ ...digestOf(audit), config }),
  markdown: ({ config, ...audit }) => markdown(auditView({ ...digestOf(audit), config })),
  html: async ({ why, config, ...audit }) => {
    const { auditPage } = await import('../render/audit-page.js');
    return html(auditPage({ ...pageDigestOf(audit), config }, why));
  },
} satisfies Renderers<Audit & Asked & { config?: string }>;

interface Flags extends ReportFlags, OutputFlags<keyof typeof renderers> {
  why?: boolean;
}

export function addAuditCommand(program: Command): void {
  const command = program
    .command('audit')
    .description("total each model's tokens and cost, and say how much may be missing and why")
    .argument('[path...]', PATHS_HELP)
    .option('--why', 'give every cause, with its file, its line and a next step')
    .action(run);
  addByOption(command, 'show a subtotal for each value of one or two keys');
  addSharedOptions(command, Object.keys(renderers));
  addExamples(
    command,
    'fabric-usage audit',
    'fabric-usage audit --by month,model',
    'fabric-usage audit --since 7d --by day --tz local',
    'fabric-usage audit traces --json --output report.json',
    'fabric-usage audit --format html --output usage.html',
  );
}

async function run(paths: string[], flags: Flags): Promise<void> {
  await emit(
    { ...(await readWith(readAudit, paths, flags)), why: flags.why, paths },
    renderers,
    flags,
  );
}
