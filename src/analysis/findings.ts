import { GAP_KINDS, nullsTotal, type Gap, type GapDefinition } from '../accounting/gaps.js';
import { COSTS, isWithin, TOTAL } from '../accounting/measures.js';
import { exactInteger, EXTRAS } from '../accounting/model-usage.js';
import { noSize, RANGED, type Size } from '../accounting/range.js';
import { compareText, getOrCreate, groupBy } from '../collections.js';
import type { Finding, GapSize, GapSummary } from './report-schema.js';
import type { Run } from './run.js';

export type Explain = (gap: Gap) => Pick<GapDefinition, 'summary' | 'remedy'>;

const MAX_FINDINGS_PER_CODE = 5;
const REACH = ['total', 'detail', 'cost'] as const;

/** The first few places for each code, worst code first. A code's first finding has its size. */
export function findingsOf({ gaps, sizes }: Pick<Run, 'gaps' | 'sizes'>): Finding[] {
  const worst = gaps.filter(isReported).sort(worstFirst);
  return [...groupBy(worst, (gap) => gap.code)].flatMap(([code, ofCode]) => {
    const findings = firstPlaces(ofCode);
    const size = sizes.get(code) ?? noSize();
    if (findings[0] && ofCode.some(hasRange)) findings[0].allowance = gapSizeOf([size]);
    return findings;
  });
}

function hasRange({ code, measures }: Gap): boolean {
  return (measures & RANGED) !== 0 && code !== 'model_unknown';
}

/** Adds up what one code hides in each of some runs. */
function gapSizeOf(sizes: readonly Size[]): GapSize {
  let [tokens, cost, unsized, unpriced] = [0, 0, 0, 0];
  for (const size of sizes) {
    tokens += size.input + size.output;
    cost += size.cost;
    if (size.unsized & TOTAL) unsized++;
    else if (size.unsized !== 0) unpriced++;
  }
  const sum: GapSize = {
    total_tokens: exactInteger(tokens),
    estimated_cost_nano_usd: exactInteger(cost),
  };
  if (unsized > 0) sum.unsized_runs = unsized;
  if (unpriced > 0) sum.unpriced_runs = unpriced;
  return sum;
}

/** Reads back the sizes in a saved run's findings. They do not tell input from output. */
export function sizesIn(findings: readonly Finding[]): Map<string, Size> {
  const sizes = new Map<string, Size>();
  for (const { code, allowance } of findings) {
    if (!allowance) continue;
    const unsized = allowance.unsized_runs ? RANGED : allowance.unpriced_runs ? COSTS : 0;
    const { total_tokens: input, estimated_cost_nano_usd: cost } = allowance;
    sizes.set(code, { ...noSize(unsized), input, cost });
  }
  return sizes;
}

function firstPlaces(gaps: readonly Gap[]): Finding[] {
  const found: Finding[] = [];
  for (const { code, file, line, detail } of gaps) {
    if (found.some((it) => it.file === file && it.line === line && it.detail === detail)) continue;
    const finding = detail === undefined ? { code, file, line } : { code, file, line, detail };
    if (found.push(finding) === MAX_FINDINGS_PER_CODE) break;
  }
  return found.sort((a, b) => compareText(a.file, b.file) || a.line - b.line);
}

export function summarizeGaps(runs: readonly Run[], explain: Explain): GapSummary[] {
  const byCode = new Map<string, { example: Gap; runs: Run[] }>();
  for (const run of runs) {
    for (const gap of run.gaps) {
      if (!isReported(gap)) continue;
      const seen = getOrCreate(byCode, gap.code, () => ({ example: gap, runs: [] }));
      if (seen.runs.at(-1) !== run) seen.runs.push(run);
      if (severity(gap) < severity(seen.example)) seen.example = gap;
    }
  }
  return [...byCode.values()]
    .sort(
      (a, b) =>
        severity(a.example) - severity(b.example) ||
        b.runs.length - a.runs.length ||
        compareText(a.example.code, b.example.code),
    )
    .map(({ example, runs: withCode }) => {
      const { code, reason, kind } = example;
      const { summary, remedy } = explain(example);
      const sizes = withCode.map((run) => run.sizes.get(code) ?? noSize());
      return {
        code,
        reason,
        kind,
        affects: reachOf(example),
        runs: withCode.length,
        ...(hasRange(example) && { allowance: gapSizeOf(sizes) }),
        summary,
        remedy,
        example: exampleOf(example),
      };
    });
}

export function exampleOf({ file, line, detail }: Finding): GapSummary['example'] {
  return { file, line, ...(detail !== undefined && { detail }) };
}

/** Few sources state a cost, a reasoning count or a number of calls, so their lack is no finding. */
function isReported({ code, measures }: Gap): boolean {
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
