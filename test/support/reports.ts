import type { RunEvidence } from '../../src/accounting/evidence.js';
import type { Gap } from '../../src/accounting/gaps.js';
import { EVERYTHING } from '../../src/accounting/measures.js';
import { buildReport, type Audit, type ReportContext } from '../../src/analysis/report.js';
import { settleRun } from '../../src/analysis/run.js';
import type { Report } from '../../src/index.js';
import { explainGap } from '../../src/pipeline/gap-codes.js';
import { bundledPrices, call, evidence } from './evidence.js';

const gap = (code: string, kind: Gap['kind'], reason: Gap['reason']): Gap => ({
  code,
  kind,
  reason,
  measures: EVERYTHING,
  file: 'trace.jsonl',
  line: 7,
});
export const KILLED = gap('killed', 'loss', 'unfinished_work');
export const PREWARM = gap('codex_prewarm', 'blind_spot', 'scope_unverified');

let serial = 0;

/** A run of one call, all input. On gpt-5 a token costs 1,250 nano-USD. */
export function run(tokens: number, more: Partial<RunEvidence> & { model?: string } = {}) {
  const { model = 'gpt-5', ...rest } = more;
  return evidence([call(model, { input_tokens: tokens })], { id: `run-${serial++}`, ...rest });
}

type Options = Partial<ReportContext> & { assume?: string[] };

export function auditOf(runs: RunEvidence[], { assume, ...context }: Options = {}): Audit {
  return {
    runs: runs.map((it) => settleRun(it, new Set(assume), bundledPrices)),
    ids: runs.map(({ id }) => id),
    context: { runsLeftOut: 0, skipped: [], explain: explainGap, ...context },
  };
}

export function reportOf(evidence: RunEvidence[], options: Options = {}) {
  return buildReport(auditOf(evidence, options));
}

/** The report as an earlier release would have priced it. */
export const onOldPrices = (report: Report): Report =>
  JSON.parse(JSON.stringify(report).replaceAll(bundledPrices.name, 'genai-prices@0.0.1'));
