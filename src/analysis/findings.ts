import { GAP_KINDS, nullsTotal, type Gap, type GapDefinition } from '../accounting/gaps.js';
import { COSTS, isWithin } from '../accounting/measures.js';
import { EXTRAS } from '../accounting/model-usage.js';
import { compareText, getOrCreate } from '../collections.js';
import type { Finding, GapSummary } from './report-schema.js';
import type { Run } from './run.js';

export type Explain = (gap: Gap) => Pick<GapDefinition, 'summary' | 'remedy'>;

const MAX_FINDINGS_PER_CODE = 5;
const REACH = ['total', 'detail', 'cost'] as const;

/** The first few places for each code, worst code first. */
export function findingsOf(gaps: readonly Gap[]): Finding[] {
  const places = new Map<string, Finding[]>();
  for (const { code, file, line, detail } of gaps.filter(isWorthTelling).sort(worstFirst)) {
    const found = getOrCreate(places, code, () => []);
    const isRepeat = found.some(
      (it) => it.file === file && it.line === line && it.detail === detail,
    );
    if (isRepeat || found.length === MAX_FINDINGS_PER_CODE) continue;
    found.push(detail === undefined ? { code, file, line } : { code, file, line, detail });
  }
  return [...places.values()].flat();
}

export function summarizeGaps(runs: readonly Run[], explain: Explain): GapSummary[] {
  const byCode = new Map<string, { example: Gap; runs: Set<Run> }>();
  for (const run of runs) {
    for (const gap of run.gaps.filter(isWorthTelling)) {
      const seen = getOrCreate(byCode, gap.code, () => ({ example: gap, runs: new Set<Run>() }));
      seen.runs.add(run);
      if (severity(gap) < severity(seen.example)) seen.example = gap;
    }
  }
  return [...byCode.values()]
    .sort(
      (a, b) =>
        severity(a.example) - severity(b.example) ||
        b.runs.size - a.runs.size ||
        compareText(a.example.code, b.example.code),
    )
    .map(({ example, runs: { size } }) => {
      const { code, reason, kind } = example;
      const { summary, remedy } = explain(example);
      return {
        code,
        reason,
        kind,
        affects: reachOf(example),
        runs: size,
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
