/** The output formats of each command. The first of each is its default. */
import { digestOf } from '../analysis/digest.js';
import { buildReport, type Audit } from '../analysis/report.js';
import type { ArchiveResult, CallList, CheckResult, CompareResult } from '../index.js';
import type { RunDetail, RunList } from '../index.js';
import { digits } from '../numbers.js';
import { auditCsv, auditPage, auditText, auditView } from './audit-view.js';
import type { View } from './blocks.js';
import { callsCsv, callsJsonl, callsView } from './calls-view.js';
import { checkAnnotations, checkJunit } from './check-ci.js';
import { checkView } from './check-view.js';
import { compareCsv, compareView } from './compare-view.js';
import { printable } from './escape.js';
import { renderJson } from './json.js';
import { markdown } from './markdown.js';
import { callsOtlp } from './otlp.js';
import { runsCsv, runsView } from './runs-view.js';
import { showView } from './show-view.js';
import type { Style } from './terminal.js';
import { text } from './text.js';
import { present } from './words.js';

/** What the command line said, beyond the options of the result itself. */
export interface Asked {
  why?: boolean;
  paths?: readonly string[];
}

export type Renderer<Result> = (
  result: Result & { config?: string },
  style: Style,
  asked: Asked,
) => Iterable<string> | Promise<string>;

type Formats<Result> = Record<string, Renderer<Result>>;

/** Each format builds only what it shows: the figures of every single run are slow to make. */
export const AUDIT = {
  text: (audit, style, asked) => auditText(digestOf(audit), style, asked),
  json: (audit) => renderJson({ ...buildReport(audit), config: audit.config }),
  csv: (audit) => auditCsv(digestOf(audit)),
  markdown: (audit) => markdown(auditView(digestOf(audit))),
  html: (audit, _, { why }) => html(auditPage(digestOf({ ...audit, runs: [...audit.runs] }), why)),
} satisfies Formats<Audit>;

export const RUNS = {
  text: (list, style, { paths }) => text(runsView(list, paths), style),
  json: renderJson,
  csv: runsCsv,
  markdown: (list, _, { paths }) => markdown(runsView(list, paths)),
} satisfies Formats<RunList>;

export const SHOW = {
  text: (run, style) => text(showView(run), style),
  json: renderJson,
  html: (run) => html(showView(run)),
} satisfies Formats<RunDetail>;

export const CHECK = {
  text: (result, style) => text(checkView(result, 'brief'), style),
  json: renderJson,
  junit: checkJunit,
  github: checkAnnotations,
  markdown: (result) => markdown(checkView(result, 'full')),
} satisfies Formats<CheckResult>;

export const COMPARE = {
  text: (result, style) => text(compareView(result, 'brief'), style),
  json: renderJson,
  csv: compareCsv,
  markdown: (result) => markdown(compareView(result, 'full')),
  html: (result) => html(compareView(result, 'full')),
} satisfies Formats<CompareResult>;

export const CALLS = {
  text: (list, style) => text(callsView(list), style),
  csv: callsCsv,
  jsonl: callsJsonl,
  otlp: callsOtlp,
} satisfies Formats<CallList>;

export const ARCHIVE = { text: archiveText, json: renderJson };

function archiveText(result: ArchiveResult, folder: string): string[] {
  const { added, updated, kept, calls, left_out, damaged } = result;
  return present(
    `Runs: ${digits(added)} added, ${digits(updated)} updated, ${digits(kept)} kept. Calls in ${folder}: ${digits(calls)}.`,
    left_out > 0 &&
      `Runs left out, as they come from reports or exports of this tool: ${digits(left_out)}.`,
    damaged.map((path) => `Damaged, and left as it is: ${path}`),
  ).map((line) => `${printable(line)}\n`);
}

/** Few runs ask for a page, so the others do not wait for its code to load. */
async function html(view: View): Promise<string> {
  return (await import('./html.js')).htmlPage(view);
}
