import type { ArmSummary } from '../analysis/arm.js';
import type { CompareResult } from '../analysis/compare.js';
import { METRIC_FIELDS, type Metric } from '../analysis/comparison.js';
import { divided, isNeverStated, readingOf, shown, type Reading } from '../analysis/figure.js';
import { sortedUnique } from '../collections.js';
import { assumeStep, blameBlocks } from './blame-words.js';
import {
  legendLines,
  notes,
  viewOf,
  type Block,
  type Row,
  type Table,
  type View,
} from './blocks.js';
import { compareHeadline, verdictItem } from './verdict-words.js';
import {
  capitalised,
  caveatsOf,
  counted,
  digits,
  dollars,
  marked,
  percent,
  priceListNames,
} from './words.js';

const SHOW = { cost: dollars, tokens: digits };

export function compareView(result: CompareResult): View {
  const { arms, comparisons, passed, max_increase_percent: limit } = result;
  const [inAll, perRun] = [totalsTable(arms), perRunTable(arms)];
  // A long list is cut short, and must not lose the arms that fail.
  const failingFirst = comparisons.toSorted((a, b) => Number(a.passed) - Number(b.passed));
  return viewOf('Usage comparison', [
    { kind: 'lead', text: compareHeadline(result), ...(limit !== null && { passed }) },
    { kind: 'list', title: '', items: failingFirst.map((it) => verdictItem(it, result)) },
    notes(...caveatsOf(result), ...armCaveats(result)),
    ...(result.same_price_list ? [chart('Estimated cost per run', arms, 'cost')] : []),
    chart('Tokens per run', arms, 'tokens'),
    { kind: 'table', title: 'In all', ...inAll },
    { kind: 'table', title: 'Per run', ...perRun },
    {
      kind: 'table',
      title: `Mean ${result.metric} per run, by ${result.grouped_by}`,
      ...groupTable(result),
    },
    notes(priceLine(result), ...legendLines([...inAll.rows, ...perRun.rows])),
    ...blameBlocks('Runs to blame', result.blamed_runs, result.gaps),
    { kind: 'next', text: assumeStep(result.assume) || tokensStep(result) || lossStep(result) },
  ]);
}

function totalsTable(arms: readonly ArmSummary[]): Table {
  const hitRate = ({ model_usage, cache_hit_rate: rate }: ArmSummary): string =>
    isNeverStated(model_usage, 'cached_input_tokens') ? 'n/a' : cell(rate, percent) || 'n/a';
  return {
    head: { label: 'Arm', cells: ['Runs', 'Exact', 'Tokens', 'Cache hits', 'Est. cost'] },
    rows: arms.map((arm) => ({
      label: arm.name,
      cells: [
        digits(arm.runs),
        digits(arm.runs_known),
        cell(arm.tokens),
        hitRate(arm),
        cell(arm.cost, dollars),
      ],
    })),
  };
}

function perRunTable(arms: readonly ArmSummary[]): Table {
  const hasRewards = arms.some(({ rewards }) => rewards);
  const ifRewards = (cells: string[]): string[] => (hasRewards ? cells : []);
  return {
    head: {
      label: 'Arm',
      cells: ['Tokens', 'Est. cost', ...ifRewards(['Solved', 'Rate', 'Cost/solved'])],
    },
    rows: arms.map((arm) => ({
      label: arm.name,
      cells: [
        cell(arm.tokens_per_run),
        cell(arm.cost_per_run, dollars),
        ...ifRewards(rewardCells(arm)),
      ],
    })),
  };
}

function rewardCells({ rewards }: ArmSummary): string[] {
  if (!rewards) return ['n/a', 'n/a', 'n/a'];
  const { solved, attempts, solve_rate: rate, cost_per_solved: cost } = rewards;
  return [
    `${digits(solved)}/${digits(attempts)}`,
    percent(rate),
    cost ? cell(cost, dollars) : 'n/a',
  ];
}

/** With named arms, `--by` sets their groups side by side. */
function groupTable({ arms, metric, grouped_by: by = '', same_price_list }: CompareResult): Table {
  const head = { label: capitalised(by), cells: arms.map(({ name }) => name) };
  if (metric === 'cost' && !same_price_list) return { head, rows: [] };
  const columns = arms.map(({ groups }) => new Map(groups.map((group) => [group.key, group])));
  const keys = sortedUnique(columns.flatMap((groups) => [...groups.keys()]));
  const row = (key: string): Row => ({
    label: key,
    cells: columns.map((groups) => {
      const group = groups.get(key);
      if (!group) return 'no runs';
      const mean = divided(readingOf(group.model_usage, METRIC_FIELDS[metric]), group.runs);
      return cell(mean, SHOW[metric]);
    }),
  });
  return { head, rows: keys.map(row) };
}

function chart(title: string, arms: readonly ArmSummary[], metric: Metric): Block {
  const bars = arms.map(({ name, runs, by_state, [`${metric}_per_run` as const]: mean }) => ({
    label: name,
    text: cell(mean, SHOW[metric]),
    state: mean.state,
    parts: by_state.map((it) =>
      shown(divided(readingOf(it.model_usage, METRIC_FIELDS[metric]), runs)),
    ),
  }));
  return { kind: 'chart', title, bars };
}

function armCaveats({ arms_by: by, stray_runs: strays }: CompareResult): (string | false)[] {
  return [
    by === 'model' && 'Each run counts whole, under the model that used most of its tokens.',
    strays > 0 &&
      `No verdict is known, as ${counted(strays, 'incomplete run')} could belong to any ${by}.`,
  ];
}

function priceLine({ price_lists: lists, same_price_list: isSame }: CompareResult): string {
  return isSame
    ? `Costs are estimates (${priceListNames(lists)}).`
    : `These costs cannot be compared, as they come from different price lists: ${priceListNames(lists)}.`;
}

function tokensStep({ tokens_would_decide, same_price_list }: CompareResult): string {
  if (!tokens_would_decide) return '';
  const orPrices = same_price_list ? ', and so does --prices with the missing rates' : '';
  return `Next: tokens are known, so --metric tokens gives a verdict${orPrices}.`;
}

function lossStep({ gaps }: CompareResult): string {
  if (!gaps.some(({ kind }) => kind === 'loss')) return '';
  return 'Next: a loss cannot be assumed away. Repeat those runs, or compare on the other tasks alone: --exclude leaves files and folders out of every arm.';
}

function cell(reading: Reading, show?: (value: number) => string): string {
  return marked(shown(reading), show);
}
