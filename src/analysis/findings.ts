import {
  byPlace,
  GAP_KINDS,
  nullsTotal,
  type Gap,
  type GapDefinition,
} from '../accounting/gaps.js';
import { COSTS, isWithin, TOTAL } from '../accounting/measures.js';
import { exactInteger } from '../accounting/model-usage.js';
import { noSize, RANGED, ZERO, type Size } from '../accounting/range.js';
import { compareText, getOrCreate, groupBy } from '../collections.js';
import type { Finding, GapSize, GapSummary } from './report-schema.js';
import type { Run } from './run.js';

export type Explain = (gap: Gap) => Pick<GapDefinition, 'summary' | 'remedy'>;

const MAX_FINDINGS_PER_CODE = 5;
const REACH = ['total', 'detail', 'cost'] as const;

/** The first few places for each code, worst code first. A code's first finding has its size. */
export function findingsOf({ gaps, sizes }: Pick<Run, 'gaps' | 'sizes'>): Finding[] {
  const worst = gaps.toSorted(worstFirst);
  return [...groupBy(worst, (gap) => gap.code)].flatMap(([code, ofCode]) => {
    const findings = firstPlaces(ofCode);
    const size = sizes.get(code) ?? ZERO.size;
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
  return found.sort(byPlace);
}

/** Gathers each code's worst gap, and its size in each run, as the runs come. */
export class GapCensus {
  readonly #byCode = new Map<string, { example: Gap; lastRun: number; sizes: Size[] }>();
  #runs = 0;

  add({ gaps, sizes }: Pick<Run, 'gaps' | 'sizes'>): void {
    this.#runs++;
    for (const gap of gaps) {
      const seen = getOrCreate(this.#byCode, gap.code, () => ({
        example: gap,
        lastRun: 0,
        sizes: [],
      }));
      if (seen.lastRun !== this.#runs) seen.sizes.push(sizes.get(gap.code) ?? ZERO.size);
      seen.lastRun = this.#runs;
      if (severity(gap) < severity(seen.example)) seen.example = gap;
    }
  }

  summaries(explain: Explain): GapSummary[] {
    return [...this.#byCode.values()]
      .sort(
        (a, b) =>
          severity(a.example) - severity(b.example) ||
          b.sizes.length - a.sizes.length ||
          compareText(a.example.code, b.example.code),
      )
      .map(({ example, sizes }) => {
        const { code, reason, kind } = example;
        const { summary, remedy } = explain(example);
        return {
          code,
          reason,
          kind,
          affects: reachOf(example),
          runs: sizes.length,
          ...(hasRange(example) && { allowance: gapSizeOf(sizes) }),
          summary,
          remedy,
          example: exampleOf(example),
        };
      });
  }
}

export function exampleOf({ file, line, detail }: Finding): GapSummary['example'] {
  return { file, line, ...(detail !== undefined && { detail }) };
}

function reachOf(gap: Gap): GapSummary['affects'] {
  if (nullsTotal(gap) && gap.kind !== 'unreported') return 'total';
  return isWithin(gap.measures, COSTS) ? 'cost' : 'detail';
}

function severity(gap: Gap): number {
  return REACH.indexOf(reachOf(gap)) * GAP_KINDS.length + GAP_KINDS.indexOf(gap.kind);
}

function worstFirst(a: Gap, b: Gap): number {
  return severity(a) - severity(b) || compareText(a.code, b.code) || byPlace(a, b);
}
