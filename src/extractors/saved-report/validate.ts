/** Refuses a report that was changed after it was written, since its nulls could be gone. */
import { COUNT_FIELDS } from '../../accounting/counts.js';
import type { Figures, ModelUsage } from '../../accounting/model-usage-schema.js';
import { fromModelUsage, toModelUsage } from '../../accounting/model-usage.js';
import { stateOf } from '../../accounting/tally.js';
import { sumUsage, type Usage } from '../../accounting/usage.js';
import { reportSchema, type RunReport } from '../../analysis/report-schema.js';
import type { JsonObject } from '../../json.js';
import { firstIssue } from '../../validation.js';
import { renameCodes } from './migrate.js';

/** The rest of a report is worked out anew from its runs. */
const savedSchema = reportSchema.pick({
  schema_version: true,
  totals: true,
  gaps: true,
  runs: true,
});

export const SCHEMA_VERSION = reportSchema.shape.schema_version.value;

export interface SavedRun {
  report: RunReport;
  usage: Usage;
  /** The next step that its report gave for each code. */
  remedies: ReadonlyMap<string, string>;
}

/** A report's runs, or one line on why they cannot be trusted. */
export function validRuns(record: JsonObject): SavedRun[] | string {
  const { data, error } = savedSchema.safeParse(record);
  if (error) return firstIssue(error);
  data.runs.forEach(renameCodes);
  const remedies = new Map(data.gaps.map(({ code, remedy }) => [code, remedy]));
  const runs = data.runs.map((report) => ({
    report,
    usage: fromModelUsage(report.model_usage),
    remedies,
  }));
  const unsound = runs.findIndex((run) => !isSound(run));
  if (unsound !== -1) return `runs[${unsound}]: its figures, gaps and state disagree`;
  if (runs.length === 0) return 'runs: there are none';
  if (new Set(data.runs.map(({ id }) => id)).size < runs.length) return 'runs: an id is repeated';
  const sum = toModelUsage(sumUsage(runs.map(({ usage }) => usage)));
  return knownFigures(sum) === knownFigures(data.totals) ? runs : 'totals: not the sum of the runs';
}

function isSound({ report, usage }: SavedRun): boolean {
  return (
    usage.priceList !== undefined &&
    report.state === stateOf(usage.causes) &&
    knownFigures(toModelUsage(usage)) === knownFigures(report.model_usage)
  );
}

function knownFigures(usage: ModelUsage): string {
  const figuresOf = (figures: Figures): unknown[] => [
    COUNT_FIELDS.map((field) => figures[field]),
    figures.total_tokens,
    figures.requests,
    figures.cost.reported.amount_nano_usd,
    figures.cost.estimated.amount_nano_usd,
  ];
  return JSON.stringify([usage, ...(usage.models ?? [])].map(figuresOf));
}
