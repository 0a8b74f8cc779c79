import { METRIC_FIELDS, type ArmSummary, type Metric } from '../analysis/arm.js';
import type { CompareResult } from '../analysis/compare.js';
import type { Comparison } from '../analysis/comparison.js';
import { COST_CLASSES, type Means } from '../analysis/difference.js';
import { divided, quotient, readingOf, shown } from '../analysis/figure.js';
import { measured } from '../analysis/tolerance.js';
import { sortedUnique } from '../collections.js';
import { counted, digits, moneyUpTo, percent } from '../numbers.js';
import { FEW_ITEMS, notes, present, viewOf, type Block, type Row, type View } from './blocks.js';
import { blamedCausesTable } from './causes.js';
import {
  armCaveats,
  compareHeadline,
  droppedItem,
  nextSteps,
  times,
  verdictItem,
} from './compare-words.js';
import {
  blameBlocks,
  floorText,
  missingText,
  noteLines,
  SHOW_METRIC,
  showCost,
  showTokens,
  type Detail,
  type Show,
} from './decision-words.js';
import { capitalised, CLASS_NAMES, type Cell } from './words.js';

const MAX_HEAD_WIDTH = 20;
const MAX_TASKS = { brief: 3, full: 10 };
/** With more candidates than this, each gets its largest factor and no tables of its own. */
const MAX_EXPLAINED = { brief: 2, full: 10 };

export function compareView(result: CompareResult, detail: Detail): View {
  const { arms, comparisons, passed, max_increase_percent: limit, dropped_tasks: dropped } = result;
  // A long list is cut short, and must not lose the arms that fail.
  const failingFirst = comparisons.toSorted((a, b) => Number(a.passed) - Number(b.passed));
  const explained = comparisons.length <= MAX_EXPLAINED[detail] ? comparisons : [];
  return viewOf('Usage comparison', [
    { kind: 'lead', text: compareHeadline(result), ...(limit !== null && { passed }) },
    { kind: 'list', title: '', items: failingFirst.map((it) => verdictItem(it, result)) },
    {
      kind: 'list',
      title: `${counted(dropped.length, 'task')} left out of every figure by --complete-pairs`,
      items: dropped.map((it) => droppedItem(it, result.metric)),
    },
    ...(result.same_price_list ? [chart('Estimated cost per run', arms, 'cost')] : []),
    chart('Tokens per run', arms, 'tokens'),
    armTable(result),
    ...explained.flatMap((it) => [factorTable(it, result), taskTable(it, MAX_TASKS[detail])]),
    ...(detail === 'full' ? [totalsTable(arms)] : []),
    groupTable(result),
    ...whyBlocks(result, detail),
    notes(...armCaveats(result)),
    ...nextSteps(result).map((text): Block => ({ kind: 'next', text })),
  ]);
}

/** A column is shown only if some arm has something to put in it. */
function tableOf(
  title: string,
  arms: readonly ArmSummary[],
  columns: Record<string, (arm: ArmSummary) => string | false | null | undefined>,
): Block & { kind: 'table' } {
  const used = Object.entries(columns).filter(([, cellOf]) => arms.some(cellOf));
  return {
    kind: 'table',
    title,
    head: { label: 'Arm', cells: used.map(([name]) => name) },
    optional: used.flatMap(([name], at) => (name === 'Cost/solved' ? at : [])),
    rows: arms.map((arm) => ({
      label: arm.name,
      cells: used.map(([, cellOf]) => cellOf(arm) || ''),
    })),
  };
}

function armTable({ arms, metric }: CompareResult): Block {
  const table = tableOf('Arms', arms, {
    'Cost/run': (arm) => perRun(arm, 'cost'),
    'Tokens/run': metric === 'tokens' ? (arm) => perRun(arm, 'tokens') : () => '',
    'May be missing': (arm) => missingText(arm[metric], SHOW_METRIC[metric]),
    Runs: ({ runs }) => digits(runs),
    Exact: (arm) => digits(arm.runs_known - arm.runs_assumed),
    Assumed: ({ runs_assumed: runs }) => runs > 0 && digits(runs),
    'No usage': ({ runs_never_worked: runs }) => runs > 0 && digits(runs),
    Solved: ({ rewards }) => rewards && `${digits(rewards.solved)}/${digits(rewards.attempts)}`,
    'Cost/solved': ({ rewards, cost }) =>
      rewards?.cost_per_solved && floorText(cost, showCost, rewards.solved),
  });
  const hasIdleRuns = arms.some(({ runs_never_worked: runs }) => runs > 0);
  return { ...table, notes: present(hasIdleRuns && 'A mean leaves out the runs with no usage.') };
}

function totalsTable(arms: readonly ArmSummary[]): Block {
  return tableOf('In all', arms, {
    'Est. cost': ({ cost }) => floorText(cost, showCost),
    Tokens: ({ tokens }) => floorText(tokens, showTokens),
    'Tokens/run': (arm) => perRun(arm, 'tokens'),
    'Cache hits': ({ cache_hit_rate: { known, observed } }) =>
      known === null ? observed !== null && `${percent(observed)} seen` : percent(known),
    'Solve rate': ({ rewards }) => rewards && percent(rewards.solve_rate),
  });
}

/** The mean of the runs that did some work, so that a broken run does not pull it down. */
function perRun(arm: ArmSummary, metric: Metric): string {
  const working = arm.runs - arm.runs_never_worked;
  return working === 0 ? 'unknown' : floorText(arm[metric], SHOW_METRIC[metric], working);
}

/** Calls, tokens per call and price per token, whose product is the cost; and the cost by class. */
function factorTable(
  comparison: Comparison,
  { same_price_list, comparisons }: CompareResult,
): Block {
  const whose = comparisons.length > 1 ? ` of ${comparison.candidate}` : '';
  const { observed, observed_means: means } = comparison;
  const row = (
    label: string,
    valueOf: (arm: Means) => number | null | undefined,
    show: Show,
  ): Row[] => {
    const [from, to] = [valueOf(means.baseline), valueOf(means.candidate)];
    if (from == null || to == null || from + to === 0) return [];
    return [{ label, cells: [show(from), show(to), from === 0 ? '' : times(to / from)] }];
  };
  const dollars = moneyUpTo(Math.min(...Object.values(means).map((it) => it.cost_nano_usd ?? 0)));
  const costRows = [
    ...row('Cost per 1M tokens', (it) => quotient(it.cost_nano_usd, it.tokens, 1e6), dollars),
    ...row(observed ? 'Cost seen per run' : 'Cost per run', (it) => it.cost_nano_usd, dollars).map(
      (it) => ({ ...it, bold: true }),
    ),
    ...COST_CLASSES.flatMap((name) =>
      row(CLASS_NAMES[name], (it) => it.cost_by_class_nano_usd?.[name], dollars),
    ).map((it) => ({ ...it, nested: true })),
  ];
  return {
    kind: 'table',
    title: `Where the difference${whose} comes from${observed ? ', in what was seen' : ''}`,
    head: { label: '', cells: [...armHeads(comparison), 'Ratio'] },
    rows: [
      ...row(
        'Calls per run',
        (it) => it.calls,
        (calls) => calls.toFixed(1),
      ),
      ...row('Tokens per call', (it) => quotient(it.tokens, it.calls), digits),
      ...(comparison.metric === 'tokens'
        ? row(observed ? 'Tokens seen per run' : 'Tokens per run', (it) => it.tokens, digits)
        : []),
      ...(same_price_list ? costRows : []),
    ],
  };
}

/** An arm that is named by its path is too wide for a narrow terminal's column. */
function armHeads({ baseline, candidate }: Comparison): Cell[] {
  const isLong = Math.max(baseline.length, candidate.length) > MAX_HEAD_WIDTH;
  if (!isLong) return [baseline, candidate];
  return [
    { full: baseline, short: 'Baseline' },
    { full: candidate, short: 'Candidate' },
  ];
}

function taskTable(comparison: Comparison, max: number): Block {
  const { metric, observed, observed_task_changes: changes } = comparison;
  const show = metric === 'cost' ? moneyUpTo(changes[0]?.baseline ?? 0) : showTokens;
  const rows = changes.slice(0, changes.length > 1 ? max : 0).map((it) => {
    const change = it.candidate - it.baseline;
    const signed = `${change < 0 ? '-' : '+'}${show(Math.abs(change))}`;
    return { label: it.task, cells: [show(it.baseline), show(it.candidate), signed] };
  });
  return {
    kind: 'table',
    title: `Tasks that moved most${observed ? ', in what was seen' : ''}`,
    head: { label: 'Task', cells: [...armHeads(comparison), 'Change'] },
    rows,
  };
}

/** With named arms, `--by` sets their groups side by side. */
function groupTable({ arms, metric, grouped_by: by = '', same_price_list }: CompareResult): Block {
  const columns = arms.map(({ groups }) => new Map(groups.map((group) => [group.key, group])));
  const keys = sortedUnique(columns.flatMap((groups) => [...groups.keys()]));
  const row = (key: string): Row => ({
    label: key,
    cells: columns.map((groups) => {
      const group = groups.get(key);
      if (!group) return 'no runs';
      const sum = measured(group.model_usage, METRIC_FIELDS[metric]);
      return floorText(sum, SHOW_METRIC[metric], group.runs);
    }),
  });
  return {
    kind: 'table',
    title: `Mean ${metric} per run, by ${by}`,
    head: { label: capitalised(by), cells: arms.map(({ name }) => name) },
    rows: metric === 'cost' && !same_price_list ? [] : keys.map(row),
  };
}

/** A terminal names the runs that are broken, and gives mere blind spots by their codes. */
function whyBlocks(result: CompareResult, detail: Detail): Block[] {
  const { blamed_runs: runs, gaps, notes: all } = result;
  if (detail === 'full')
    return [...blameBlocks('Runs to blame', runs, gaps), notes(...noteLines(all))];
  const broken = runs.filter(({ state, never_worked }) => state === 'incomplete' || never_worked);
  const noteOn = new Map(all.map(({ run, note }) => [run, note]));
  const items = broken.map(({ id, arm, findings, never_worked }) => ({
    text: `${id} (${arm}): ${never_worked ? 'no usage' : findings[0]?.code}`,
    details: present(noteOn.get(id)),
  }));
  const named = new Set(broken.map(({ id }) => id));
  const areAllNamed = runs.length > 0 && broken.length === runs.length && runs.length <= FEW_ITEMS;
  return [
    { kind: 'list', title: 'Runs to blame', items },
    blamedCausesTable('Why it is not exact', areAllNamed ? [] : gaps),
    notes(...noteLines(all.filter(({ run }) => !named.has(run)))),
  ];
}

function chart(title: string, arms: readonly ArmSummary[], metric: Metric): Block {
  const bars = arms.map((arm) => ({
    label: arm.name,
    text: perRun(arm, metric),
    state: arm[`${metric}_per_run`].state,
    allowance: arm.runs_never_worked > 0 ? null : quotient(arm[metric].allowance, arm.runs),
    parts: arm.by_state.map((it) =>
      shown(
        divided(readingOf(it.model_usage, METRIC_FIELDS[metric]), arm.runs - arm.runs_never_worked),
      ),
    ),
  }));
  return { kind: 'chart', title, bars };
}
