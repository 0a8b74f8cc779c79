/** The tables that say why figures are not exact, with one row for each gap code. */
import type { BlamedGap } from '../analysis/blame.js';
import type { GapSummary } from '../analysis/report-schema.js';
import { maxOf } from '../collections.js';
import { counted, digits, moneyUpTo, roughly } from '../numbers.js';
import { definitionOf } from '../pipeline/gap-codes.js';
import { present, type Block, type Row } from './blocks.js';
import { KIND_NAMES, UNSIZED_MARK } from './words.js';

const MAX_CAUSES = 6;

/** Causes that null a total come first, and among those the costliest. Unsized ones come last. */
export function largestCausesFirst<Gap extends GapSummary>(gaps: readonly Gap[]): Gap[] {
  const ranksOf = ({ affects, allowance }: Gap): number[] => [
    ['detail', 'cost', 'total'].indexOf(affects),
    allowance?.estimated_cost_nano_usd ?? 0,
    allowance?.total_tokens ?? 0,
    allowance?.unsized_runs ?? 0,
  ];
  return gaps.toSorted((a, b) => {
    const [first, second] = [ranksOf(a), ranksOf(b)];
    return second.map((rank, at) => rank - (first[at] ?? 0)).find(Boolean) ?? 0;
  });
}

/** For `audit`: the costliest causes, each with its title. */
export function causesTable(gaps: readonly GapSummary[], max: number): Block & { kind: 'table' } {
  const ranked = largestCausesFirst(gaps);
  const shown = ranked.length === max + 1 && max > 0 ? ranked : ranked.slice(0, max);
  const largest = Math.max(...gaps.map((it) => it.allowance?.estimated_cost_nano_usd ?? 0));
  const sizeOf = causeSizer(largest);
  const rows = shown.map((gap): Row => ({
    label: gapTitle(gap),
    cells: [digits(gap.runs), sizeOf(gap), gap.code, KIND_NAMES[gap.kind], gap.reason],
    bar: largest > 0 ? (gap.allowance?.estimated_cost_nano_usd ?? 0) / largest : undefined,
  }));
  const more = ranked.length - shown.length;
  const affected = ranked[0]?.affects;
  const label =
    affected === 'total'
      ? 'Why these totals are not exact'
      : `Why ${affected === 'cost' ? 'the cost' : 'a detail'} is unknown`;
  return {
    kind: 'table',
    title: '',
    head: { label, cells: ['Runs', 'Up to', 'Code', 'Kind', 'Reason'] },
    rows,
    left: [2, 3, 4],
    optional: [3, 4],
    whole: true,
    notes: present(
      more > 0 && `${digits(more)} more: --why has every cause, with its file, line and next step.`,
    ),
  };
}

/**
 * Returns a function that writes a cause's size: in dollars, or in tokens where it has no price.
 */
export function causeSizer(largestNanoUsd: number): (gap: GapSummary) => string {
  const money = moneyUpTo(largestNanoUsd);
  return ({ allowance }) => {
    if (!allowance) return '';
    const {
      estimated_cost_nano_usd: cost,
      total_tokens: count,
      unsized_runs,
      unpriced_runs,
    } = allowance;
    const mark = unsized_runs ? UNSIZED_MARK : '';
    if (cost > 0) return `+${money(cost)}${mark}`.replace('+<', '<');
    if (count > 0) return `+${roughly(count)} tokens${mark}`;
    return unsized_runs || unpriced_runs ? 'unsized' : 'nothing';
  };
}

function gapTitle({ code, summary }: GapSummary): Row['label'] {
  const full = summary.replace(/\.$/, '');
  return { full, short: definitionOf(code)?.title ?? full };
}

/**
 * For `check` and `compare`, when the runs are too many to name. Causes with no size come first.
 */
export function blamedCausesTable(title: string, gaps: readonly BlamedGap[]): Block {
  const costOf = ({ allowance }: BlamedGap): number => allowance?.estimated_cost_nano_usd ?? 0;
  const unsizedOf = ({ allowance }: BlamedGap): number => allowance?.unsized_runs ?? 0;
  const ordered = gaps.toSorted(
    (a, b) => unsizedOf(b) - unsizedOf(a) || costOf(b) - costOf(a) || b.runs - a.runs,
  );
  const shown = ordered.slice(0, gaps.length > MAX_CAUSES ? MAX_CAUSES - 1 : MAX_CAUSES);
  const money = moneyUpTo(maxOf(shown, costOf));
  const rows = shown.map((gap) => ({
    label: gap.code,
    cells: [
      KIND_NAMES[gap.kind],
      digits(gap.runs),
      costOf(gap) > 0 ? `+${money(costOf(gap))}` : '',
      unsizedOf(gap) > 0 ? counted(unsizedOf(gap), 'run') : '',
    ],
  }));
  const hidden = gaps.length - shown.length;
  if (hidden > 0) rows.push({ label: `${counted(hidden, 'more cause')}: --json`, cells: [] });
  const cells = [
    'Kind',
    'Runs',
    gaps.some(costOf) ? 'Up to' : '',
    gaps.some(unsizedOf) ? 'Unsized in' : '',
  ];
  return { kind: 'table', title, head: { label: 'Cause', cells }, left: [0], rows };
}
