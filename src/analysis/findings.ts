import { GAP_KINDS, nullsTotal, type Gap, type GapDefinition } from '../accounting/gaps.js';
import { COSTS, isWithin } from '../accounting/measures.js';
import { EXTRAS } from '../accounting/model-usage.js';
import { compareText, concatAll, getOrCreate, groupBy, sorted } from '../collections.js';
import type { Finding, GapSummary } from './report-schema.js';
import type { Run } from './run.js';

export type Explain = (gap: Gap) => Pick<GapDefinition, 'summary' | 'remedy'>;

const MAX_FINDINGS_PER_CODE = 5;
const REACH = ['total', 'detail', 'cost'] as const;

/** The first few places for each code, worst code first. */
export function findingsOf(gaps: readonly Gap[]): Finding[] {
  const worst = sorted(gaps.filter(isWorthTelling), worstFirst);
  return concatAll(groupBy(worst, (gap) => gap.code).values(), firstPlaces);
}

function firstPlaces(gaps: readonly Gap[]): Finding[] {
  const found: Finding[] = [];
  for (const { code, file, line, detail } of gaps) {
    if (found.some((it) => it.file === file && it.line === line && it.detail === detail)) continue;
    const finding = detail === undefined ? { code, file, line } : { code, file, line, detail };
    if (found.push(finding) === MAX_FINDINGS_PER_CODE) break;
  }
  return found;
}

export function summarizeGaps(runs: readonly Run[], explain: Explain): GapSummary[] {
  const byCode = new Map<string, { example: Gap; runs: number; lastRun: Run | undefined }>();
  for (const run of runs) {
    for (const gap of run.gaps) {
      if (!isWorthTelling(gap)) continue;
      const seen = getOrCreate(byCode, gap.code, () => ({
        example: gap,
        runs: 0,
        lastRun: undefined,
      }));
      if (seen.lastRun !== run) seen.runs++;
      seen.lastRun = run;
      if (severity(gap) < severity(seen.example)) seen.example = gap;
    }
  }
  return [...byCode.values()]
    .sort(
      (a, b) =>
        severity(a.example) - severity(b.example) ||
        b.runs - a.runs ||
        compareText(a.example.code, b.example.code),
    )
    .map(({ example, runs: count }) => {
      const { code, reason, kind } = example;
      const { summary, remedy } = explain(example);
      return {
        code,
        reason,
        kind,
        affects: reachOf(example),
        runs: count,
        summary,
        remedy,
        example: exampleOf(example),
      };
    });
}

export function exampleOf({ file, line, detail }: Finding): GapSummary['example'] {
  return { file, line, ...(detail !== undefined && { detail }) };
}

/** Hardly any source reports a cost or a count of calls; the null says enough. */
function isWorthTelling({ code, measures }: Gap): boolean {
  return code !== 'cost_not_reported' && !(code === 'not_reported' && isWithin(measures, EXTRAS));
}

function reachOf(gap: Gap): GapSummary['affects'] {
  if (nullsTotal(gap) && gap.kind !== 'unreported') return 'total';
  return isWithin(gap.measures, COSTS) ? 'cost' : 'detail';
}

function severity(gap: Gap): number {
  return REACH.indexOf(reachOf(gap)) * GAP_KINDS.length + GAP_KINDS.indexOf(gap.kind);
}

function worstFirst(a: Gap, b: Gap): number {
  return (
    severity(a) - severity(b) ||
    compareText(a.code, b.code) ||
    compareText(a.file, b.file) ||
    a.line - b.line
  );
}
