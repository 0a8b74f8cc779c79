import type { RunEvidence } from '../accounting/evidence.js';
import { GROUPINGS, type Grouping } from '../analysis/group.js';
import { buildOverview, type Overview, type ReportContext } from '../analysis/overview.js';
import type { Report } from '../analysis/report-schema.js';
import { buildReport } from '../analysis/report.js';
import { settleRun, type Run } from '../analysis/run.js';
import { selectionFrom, selectRuns, type Filters } from '../analysis/select.js';
import { compareText } from '../collections.js';
import { InputError, NothingFoundError } from '../errors.js';
import { extractors } from '../extractors/index.js';
import { assumptionsFrom, definitionOf, explainGap } from './gap-codes.js';
import { linkRuns, UNKNOWN_HARNESS } from './link.js';
import { loadPriceList } from './price-file.js';
import { scanPaths, type ScanOptions } from './scan-paths.js';

export interface AuditOptions extends ScanOptions, Filters {
  /** The codes of blind spots that you vouch for, or `all`. Losses cannot be assumed. */
  assume?: readonly string[];
  by?: Grouping;
  /** Paths of NeMo Relay pricing catalogs or genai-prices' data.json. They win over bundled prices. */
  prices?: string | readonly string[];
}

export interface Audited extends Omit<ReportContext, 'by' | 'explain'> {
  runs: Run[];
}

export const HARNESSES: readonly string[] = [...extractors.map((it) => it.name), UNKNOWN_HARNESS];

/** Reads traces and totals them. Throws an `InputError` for a bad option or path, or no runs. */
export function audit(options: AuditOptions = {}): Promise<Report> {
  return auditWith(buildReport, options);
}

export function auditOverview(options: AuditOptions): Promise<Overview> {
  return auditWith(buildOverview, options);
}

async function auditWith<Result>(
  build: (runs: readonly Run[], context: ReportContext) => Result,
  options: AuditOptions,
): Promise<Result> {
  if (options.by !== undefined) requireOneOf(GROUPINGS, options.by, '--by');
  const { runs, ...context } = await auditRuns(options);
  return build(runs, { ...context, by: options.by, explain: explainGap });
}

export async function auditRuns(options: AuditOptions): Promise<Audited> {
  for (const harness of options.harnesses ?? []) requireOneOf(HARNESSES, harness, '--harness');
  const assumptions = assumptionsFrom(options.assume ?? []);
  const selection = selectionFrom(options);
  const priceList = await loadPriceList(options.prices);

  const { runs: found, skipped } = await linkRuns(await scanPaths(options));
  const selected = selection ? selectRuns(found, selection) : found;
  if (selected.length === 0) throw new NothingFoundError(whyNoRuns(found.length, skipped.length));
  const runs = selected
    .sort(byStart)
    .map((run) => settleRun(run, assumptions, priceList, definitionOf));
  const catalog = { date: priceList.date, later_runs: priceList.countLaterRuns(selected) };
  return { runs, catalog, selection, runsLeftOut: found.length - selected.length, skipped };
}

function requireOneOf(choices: readonly string[], value: string, option: string): void {
  if (choices.includes(value)) return;
  throw new InputError(`${option} takes ${choices.join(', ')}; not "${value}"`);
}

function whyNoRuns(found: number, skipped: number): string {
  if (found > 0) return `no runs found: the dates or --harness leave out all ${found}`;
  return skipped > 0
    ? `no runs found: none of the files is a trace (${skipped} skipped)`
    : 'no runs found';
}

function byStart(a: RunEvidence, b: RunEvidence): number {
  const start = (run: RunEvidence): number => run.startedAt ?? Number.MAX_SAFE_INTEGER;
  return start(a) - start(b) || compareText(a.id, b.id) || compareText(a.harness, b.harness);
}
