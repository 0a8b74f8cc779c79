/** What `compare` prints: its verdicts and the tables behind them, and its CSV. */
import { METRIC_FIELDS, type ArmSummary, type Means, type Metric } from '../analysis/arm.js';
import type { Interval } from '../analysis/bootstrap.js';
import type { CompareResult } from '../analysis/compare.js';
import type { Comparison } from '../analysis/comparison.js';
import { COST_CLASSES, measured, quotient, readingOf } from '../analysis/figure.js';
import { groupingsFrom, isPeriod } from '../analysis/group.js';
import type { DroppedTask } from '../analysis/tasks.js';
import { rankedBy, sortedUnique } from '../collections.js';
import { counted, digits, moneyUpTo, percent } from '../numbers.js';
import { FEW_ITEMS, notes, tableOf, viewOf } from './blocks.js';
import type { Block, ColumnOf, Item, Row, Table, View } from './blocks.js';
import { csvTable, figureColumns } from './csv.js';
import {
  blameBlocks,
  blamedCausesTable,
  floorText,
  missingText,
  noteLines,
  showCost,
  showTokens,
  toleratedLine,
  wayToPassLine,
  type Detail,
  type Show,
} from './decision-words.js';
import { caveatsOf, priceListNames } from './source-words.js';
import { capitalised, CLASS_NAMES, firstNames, present, type Some } from './words.js';

const SHOW_METRIC = { cost: showCost, tokens: showTokens };
const MAX_NAMES = 5;
const MAX_HEAD_WIDTH = 20;
const MAX_TASKS = { brief: 3, full: 10 };
/** With more candidates than this, each gets its largest factor and no tables of its own. */
const MAX_EXPLAINED = { brief: 2, full: 10 };

export function compareView(result: CompareResult, detail: Detail): View {
  const { arms, comparisons, metric, passed, dropped_tasks: dropped } = result;
  // A long list is cut short, and must not lose the arms that fail.
  const failingFirst = rankedBy(comparisons, (it) => [!it.passed]);
  const explained = comparisons.length <= MAX_EXPLAINED[detail] ? comparisons : [];
  const hasLimit = result.max_increase_percent !== null;
  return viewOf('Usage comparison', [
    { kind: 'lead', text: headline(result), passed: hasLimit ? passed : undefined },
    { kind: 'list', items: failingFirst.map((it) => verdictItem(it, result)) },
    {
      kind: 'list',
      title: `${counted(dropped.length, 'task')} left out of every figure by --complete-pairs`,
      items: dropped.map((it) => droppedItem(it, metric)),
    },
    result.same_price_list && chart('Estimated cost per run', arms, 'cost'),
    chart('Tokens per run', arms, 'tokens'),
    meansTable(result),
    explained.flatMap((it) => [factorTable(it, result), taskTable(it, MAX_TASKS[detail])]),
    detail === 'full' && totalsTable(arms),
    (metric === 'tokens' || result.same_price_list) && groupTable(result),
    whyBlocks(result, detail),
    notes(armCaveats(result)),
    nextSteps(result).map((text): Block => ({ kind: 'next', text })),
  ]);
}

/** A row for each arm. A column is shown only if some arm has something to put in it. */
function armsTable(title: string, arms: readonly ArmSummary[], all: ColumnOf<ArmSummary>[]): Table {
  const lines = arms.map((arm) => ({ ...arm, label: arm.name }));
  const columns = all.filter(({ cell }) => arms.some(cell));
  return tableOf({ title, label: 'Arm' }, lines, columns);
}

function meansTable({ arms, metric }: CompareResult): Block {
  const table = armsTable('Arms', arms, [
    { title: 'Cost/run', cell: (arm) => perRun(arm, 'cost') },
    { title: 'Tokens/run', cell: (arm) => metric === 'tokens' && perRun(arm, 'tokens') },
    { title: 'May be missing', cell: (arm) => missingText(arm[metric], SHOW_METRIC[metric]) },
    { title: 'Runs', cell: ({ runs }) => digits(runs) },
    { title: 'Exact', cell: (arm) => digits(arm.runs_known - arm.runs_assumed) },
    { title: 'Assumed', cell: ({ runs_assumed: runs }) => runs > 0 && digits(runs) },
    { title: 'No usage', cell: ({ runs_never_worked: runs }) => runs > 0 && digits(runs) },
    {
      title: 'Solved',
      cell: ({ rewards: it }) => it && `${digits(it.solved)}/${digits(it.attempts)}`,
    },
    {
      title: 'Cost/solved',
      optional: 1,
      cell: ({ rewards, cost }) => rewards?.solved && floorText(cost, showCost, rewards.solved),
    },
  ]);
  const hasIdleRuns = arms.some(({ runs_never_worked: runs }) => runs > 0);
  return { ...table, notes: present(hasIdleRuns && 'A mean leaves out the runs with no usage.') };
}

function totalsTable(arms: readonly ArmSummary[]): Block {
  const hits = ({ cache_hit_rate: { known, observed } }: ArmSummary): string | false =>
    known === null ? observed !== null && `${percent(observed)} seen` : percent(known);
  return armsTable('In all', arms, [
    { title: 'Est. cost', cell: ({ cost }) => floorText(cost, showCost) },
    { title: 'Tokens', cell: ({ tokens }) => floorText(tokens, showTokens) },
    { title: 'Tokens/run', cell: (arm) => perRun(arm, 'tokens') },
    { title: 'Cache hits', cell: hits },
    { title: 'Solve rate', cell: ({ rewards }) => rewards && percent(rewards.solve_rate) },
  ]);
}

/** The mean of the runs that did some work, so that a broken run does not pull it down. */
function perRun(arm: ArmSummary, metric: Metric): string {
  const working = arm.runs - arm.runs_never_worked;
  return working === 0 ? 'unknown' : floorText(arm[metric], SHOW_METRIC[metric], working);
}

/** One figure in both arms. */
interface Change extends Omit<Row, 'cells'> {
  baseline: number;
  candidate: number;
  show: Show;
}

/** An arm that is named by its path is too wide for a narrow terminal's column. */
function armColumns(names: Comparison): ColumnOf<Change>[] {
  const isLong = Math.max(names.baseline.length, names.candidate.length) > MAX_HEAD_WIDTH;
  return (['baseline', 'candidate'] as const).map((side) => ({
    title: isLong ? { full: names[side], short: capitalised(side) } : names[side],
    cell: (it) => it.show(it[side]),
  }));
}

/** Calls, tokens per call and price per token, whose product is the cost; and the cost by class. */
function factorTable(comparison: Comparison, result: CompareResult): Block {
  const { metric, observed, observed_means: means } = comparison;
  const line = (
    label: string,
    show: Show,
    valueOf: (arm: Means) => number | null | undefined,
    style?: Partial<Row>,
  ): Change | false => {
    const [baseline, candidate] = [valueOf(means.baseline) ?? NaN, valueOf(means.candidate) ?? NaN];
    return baseline + candidate > 0 && { label, baseline, candidate, show, ...style };
  };
  const money = moneyUpTo(Math.min(...Object.values(means).map((it) => it.cost_nano_usd ?? 0)));
  const tenths: Show = (count) => count.toFixed(1);
  const perMillion = (it: Means): number => (quotient(it.cost_nano_usd, it.tokens) ?? NaN) * 1e6;
  const perRun = observed ? 'seen per run' : 'per run';
  const lines = present<Change>(
    line('Calls per run', tenths, (it) => it.calls),
    line('Tokens per call', digits, (it) => quotient(it.tokens, it.calls)),
    metric === 'tokens' && line(`Tokens ${perRun}`, digits, (it) => it.tokens),
    result.same_price_list && [
      line('Cost per 1M tokens', money, (it) => perMillion(it)),
      line(`Cost ${perRun}`, money, (it) => it.cost_nano_usd, { bold: true }),
      ...COST_CLASSES.map((name) =>
        line(CLASS_NAMES[name], money, (it) => it.cost_by_class_nano_usd?.[name], { nested: true }),
      ),
    ],
  );
  const whose = result.comparisons.length > 1 ? ` of ${comparison.candidate}` : '';
  const title = `Where the difference${whose} comes from${observed ? ', in what was seen' : ''}`;
  return tableOf({ title, label: '' }, lines, [
    ...armColumns(comparison),
    { title: 'Ratio', cell: (it) => it.baseline > 0 && times(it.candidate / it.baseline) },
  ]);
}

function taskTable(comparison: Comparison, max: number): Block {
  const { metric, observed, observed_task_changes: changes } = comparison;
  const show = metric === 'cost' ? moneyUpTo(changes[0]?.baseline ?? 0) : showTokens;
  const shown = changes.slice(0, changes.length > 1 ? max : 0);
  const lines = shown.map((it) => ({ ...it, label: it.task, show }));
  const signed = (change: number): string => `${change < 0 ? '-' : '+'}${show(Math.abs(change))}`;
  const title = `Tasks that moved most${observed ? ', in what was seen' : ''}`;
  return tableOf<Change>({ title, label: 'Task' }, lines, [
    ...armColumns(comparison),
    { title: 'Change', cell: (it) => signed(it.candidate - it.baseline) },
  ]);
}

/** With named arms, `--by` sets their groups side by side. */
function groupTable({ arms, metric, grouped_by: by = '' }: CompareResult): Block {
  const keys = sortedUnique(arms.flatMap(({ groups }) => groups.map(({ key }) => key)));
  const lines = keys.map((label) => ({ label }));
  const columns = arms.map(({ name, groups }): ColumnOf<{ label: string }> => {
    const means = new Map(
      groups.map(({ key, model_usage, runs }) => [
        key,
        floorText(measured(model_usage, METRIC_FIELDS[metric]), SHOW_METRIC[metric], runs),
      ]),
    );
    return { title: name, cell: ({ label }) => means.get(label) ?? 'no runs' };
  });
  const title = `Mean ${metric} per run, by ${by}`;
  return tableOf({ title, label: capitalised(by) }, lines, columns);
}

/** A terminal names the runs that are broken, and gives mere blind spots by their codes. */
function whyBlocks(result: CompareResult, detail: Detail): Some<Block> {
  const { blamed_runs: runs, gaps, notes: all } = result;
  if (detail === 'full')
    return [...blameBlocks('Runs to blame', runs, gaps), notes(noteLines(all))];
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
    notes(noteLines(all.filter(({ run }) => !named.has(run)))),
  ];
}

function chart(title: string, arms: readonly ArmSummary[], metric: Metric): Block {
  const bars = arms.map((arm) => ({
    label: arm.name,
    text: perRun(arm, metric),
    state: arm[`${metric}_per_run`].state,
    allowance: arm.runs_never_worked > 0 ? null : quotient(arm[metric].allowance, arm.runs),
    parts: arm.by_state.map(({ model_usage }) => {
      const { known, observed, state } = readingOf(model_usage, METRIC_FIELDS[metric]);
      return { state, value: quotient(known ?? observed, arm.runs - arm.runs_never_worked) ?? 0 };
    }),
  }));
  return { kind: 'chart', title, items: bars };
}

function headline(result: CompareResult): string {
  const { metric, max_increase_percent: limit, comparisons, arms, passed } = result;
  const subject = `${metric} per run against ${arms[0]?.name}`;
  if (limit === null) return `Mean ${subject}`;
  if (passed) return `Passed: no rise above ${limit}% in ${subject}.`;
  const failures = comparisons.filter((it) => !it.passed);
  if (failures.some((it) => it.verdict !== 'unknown' && !it.tolerated)) {
    return `Failed: a rise above ${limit}% in ${subject}.`;
  }
  return failures.some((it) => it.tolerated)
    ? `Failed: a rise above ${limit}% is not ruled out in ${subject}.`
    : `Failed: an unknown verdict cannot pass the limit of ${limit}% on ${subject}.`;
}

function verdictItem(comparison: Comparison, result: CompareResult): Item {
  const { candidate, verdict, like_for_like_ratio: likeForLike, runs_in_both: inBoth } = comparison;
  const details = present(
    doubtLines(comparison, result),
    chanceLine(comparison),
    factorLine(comparison),
    result.arms_by !== 'task' && taskLines(comparison),
    likeForLike !== null &&
      `The mix of tasks differs. On shared tasks alone the ratio is ${ratioText(likeForLike)}.`,
    inBoth > 0 && `In both arms, and counted in each: ${counted(inBoth, 'run')}.`,
    !comparison.passed && 'Fails --max-increase.',
  );
  return { text: `${candidate}: ${verdict}${ratioWords(comparison)}`, details };
}

function ratioWords({ verdict, ratio, ratio_range: range, left_out }: Comparison): string {
  if (isBounded(range) && left_out.runs.length === 0) return `, ratio ${rangeText(range)}`;
  if (verdict === 'unknown' || verdict === 'equal') return '';
  return ratio === null ? ', from a baseline of zero' : `, ratio ${ratioText(ratio)}`;
}

/** Why there is no exact ratio, and what was seen instead. */
function doubtLines(comparison: Comparison, result: CompareResult): (string | false)[] {
  const { baseline, candidate, metric, verdict, tolerated, observed, left_out } = comparison;
  const arms = result.arms.filter(({ name }) => name === baseline || name === candidate);
  const blamedIn = (arm: string): number =>
    result.blamed_runs.filter((it) => it.arm === arm).length;
  const lacking = arms.every(({ name, runs }) => blamedIn(name) === runs)
    ? [`No run in either arm has ${metric === 'cost' ? 'a known cost' : 'known tokens'}.`]
    : arms.map(
        ({ name, runs }) =>
          blamedIn(name) > 0 &&
          `No known ${metric} in ${digits(blamedIn(name))} of ${counted(runs, 'run')} of ${name}.`,
      );
  const holds = verdict === 'unknown' ? 'No verdict holds' : 'The verdict holds';
  const [seen, range] = [observed?.ratio, comparison.ratio_range];
  const out =
    left_out.tasks.length > 0
      ? firstNames(left_out.tasks, MAX_NAMES)
      : counted(left_out.runs.length, 'run');
  const isWhole = left_out.runs.length === 0;
  return [
    ...lacking,
    tolerated && `${holds} at both ends of what may be missing.`,
    !isWhole && seen != null && `For lack of usage, the ratios leave out ${out}.`,
    !isWhole && isBounded(range) && `With what may be missing, the ratio is ${rangeText(range)}.`,
    seen != null &&
      `The ratio of what was seen is ${times(seen)}${verdict === 'unknown' ? ', and decides nothing' : ''}.`,
  ];
}

function chanceLine({ verdict, interval, observed_means: means }: Comparison): string | false {
  if (interval) {
    return `95% interval ${rangeText(interval)}${interval.paired ? ', paired by task' : ''}.`;
  }
  const hasSingleRun = means.baseline.runs < 2 || means.candidate.runs < 2;
  return (
    verdict !== 'unknown' && hasSingleRun && 'An arm has a single run, so chance is not ruled out.'
  );
}

/** Names the factor that does most to move the ratio in its direction. */
function factorLine({ factors, observed_means: means }: Comparison): string | false {
  if (!factors) return false;
  const { baseline, candidate } = means;
  const all = Object.entries({ ...factors });
  const direction = Math.log(all.reduce((product, [, factor]) => product * factor, 1));
  const [name, factor] = all.reduce((a, b) => ((b[1] - a[1]) * direction > 0 ? b : a));
  if (times(Math.exp(direction)) === times(1)) return false;
  const calls = ({ calls: mean, runs }: Means): string => digits((mean ?? 0) * runs);
  const counts =
    name === 'calls' && baseline.runs === candidate.runs
      ? `, ${calls(candidate)} against ${calls(baseline)}`
      : '';
  return `The largest factor is ${name.replaceAll('_', ' ')}: ${times(factor)} times${counts}.`;
}

function taskLines({ tasks, baseline, candidate }: Comparison): Some<string> {
  const lacks = (arm: string, names: readonly string[]): string | false =>
    names.length > 0 &&
    `${arm} lacks ${counted(names.length, 'task')}: ${firstNames(names, MAX_NAMES)}.`;
  return (
    tasks && [lacks(candidate, tasks.only_in_baseline), lacks(baseline, tasks.only_in_candidate)]
  );
}

function droppedItem(dropped: DroppedTask, metric: Metric): Item {
  const { task, causes, observed, tolerate_would_keep: tolerance } = dropped;
  const why = {
    not_run: 'has no run',
    never_worked: 'has a run with no usage',
    not_exact: 'is not exact',
  };
  const seen = observed.map(({ arm, per_run }) => `${arm} ${SHOW_METRIC[metric](per_run)}`);
  const details = present(
    causes.map(
      ({ arm, reason, codes }) =>
        `Arm ${arm} ${why[reason]}${codes.length > 0 ? `: ${codes.join(', ')}` : ''}.`,
    ),
    seen.length > 1 && `Seen per run: ${seen.join(', ')}.`,
    tolerance !== null && `--tolerate ${tolerance}% would keep it.`,
  );
  return { text: task, details };
}

/** What a reader must know before quoting the result, beyond the caveats of any report. */
function armCaveats(result: CompareResult): string[] {
  const { arms_by: by, stray_runs: strays, price_lists: lists } = result;
  const keys = by ? groupingsFrom(by) : [];
  const period = keys.find(isPeriod);
  return present(
    keys.includes('model') &&
      'Each run counts whole, under the model that used most of its tokens.',
    period && `Each run counts whole, in the ${period} of its start.`,
    strays > 0 &&
      `No verdict is known, as ${counted(strays, 'incomplete run')} could belong to any ${by}.`,
    toleratedLines(result),
    caveatsOf(result),
    result.same_price_list
      ? `Costs are estimates (${priceListNames(lists)}).`
      : `These costs cannot be compared, as they come from different price lists: ${priceListNames(lists)}.`,
  );
}

function toleratedLines({ arms, comparisons, metric, tolerate_percent }: CompareResult): string[] {
  const names = comparisons.flatMap((it) => (it.tolerated ? [it.baseline, it.candidate] : []));
  return arms
    .filter((arm) => names.includes(arm.name) && arm[metric].known === null)
    .map(({ name, model_usage }) =>
      toleratedLine(model_usage, [METRIC_FIELDS[metric]], `up to ${tolerate_percent}% in ${name}`),
    );
}

/** The options that would give a verdict, or what to do if none would. */
function nextSteps(result: CompareResult): string[] {
  const { assume, tolerate_would_decide: tolerance, same_price_list, blamed_runs } = result;
  const orPrices = same_price_list ? ', and so does --prices with the missing rates' : '';
  const steps = present(
    result.complete_pairs_would_decide &&
      'To compare on the tasks that are known in every arm, pass --complete-pairs',
    result.tokens_would_decide &&
      `Tokens are known, so --metric tokens gives a verdict${orPrices}.`,
    tolerance !== null && wayToPassLine({ tolerate_percent: tolerance }),
    assume.length > 0 && wayToPassLine({ assume }),
  );
  if (steps.length > 0 || blamed_runs.length === 0) return steps;
  return ['Next: repeat those runs, or leave them out of every arm with --exclude.'];
}

/** Only zero is shown as zero. */
function times(ratio: number): string {
  return ratio > 0 && ratio < 0.01 ? '<0.01' : ratio.toFixed(2);
}

function isBounded(range: Interval | null): range is Interval {
  return range !== null && (range.low > 0 || range.high !== null);
}

function rangeText({ low, high }: Interval): string {
  if (high === null) return `${times(low)} or more`;
  if (low === 0 && high > 0) return `${times(high)} or less`;
  return times(low) === times(high) ? times(low) : `${times(low)} to ${times(high)}`;
}

function ratioText(ratio: number): string {
  return `${times(ratio)} (${ratio < 1 ? '-' : '+'}${percent(Math.abs(ratio - 1))})`;
}

/** A row for each arm. The baseline's has no verdict. */
export function compareCsv(result: CompareResult): Iterable<string> {
  const comparisons = new Map(result.comparisons.map((it) => [it.candidate, it]));
  const dropped = result.dropped_tasks.map((it) => droppedItem(it, result.metric));
  const rows = result.arms.map((arm) => {
    const comparison = comparisons.get(arm.name);
    const readings = Object.entries({
      tokens_per_run: arm.tokens_per_run,
      cost_per_run_nano_usd: arm.cost_per_run,
      cost_per_solved_nano_usd: arm.rewards?.cost_per_solved,
      cache_hit_rate: arm.cache_hit_rate,
    });
    return {
      arm: arm.name,
      baseline: comparison?.baseline,
      metric: result.metric,
      verdict: comparison?.verdict,
      ratio: comparison?.ratio,
      ratio_low: comparison?.interval?.low,
      ratio_high: comparison?.interval?.high,
      like_for_like_ratio: comparison?.like_for_like_ratio,
      observed_ratio: comparison?.observed?.ratio,
      passed: comparison?.passed.toString(),
      tasks_only_in_baseline: comparison?.tasks?.only_in_baseline.length,
      tasks_only_in_arm: comparison?.tasks?.only_in_candidate.length,
      runs_in_both: comparison?.runs_in_both,
      runs: arm.runs,
      runs_known: arm.runs_known,
      solved: arm.rewards?.solved,
      solve_rate: arm.rewards?.solve_rate,
      ...Object.fromEntries(readings.map(([name, it]) => [name, it?.known])),
      ...Object.fromEntries(readings.map(([name, it]) => [`observed_${name}`, it?.observed])),
      ...figureColumns(arm.model_usage),
      price_list: arm.model_usage.cost.price_list,
      tolerate_percent: result.tolerate_percent,
      observed_ratio_range_low: comparison?.ratio_range?.low,
      observed_ratio_range_high: comparison?.ratio_range?.high,
      observed_factor_calls: comparison?.factors?.calls,
      observed_factor_tokens_per_call: comparison?.factors?.tokens_per_call,
      observed_factor_price_per_token: comparison?.factors?.price_per_token,
      ...Object.fromEntries(
        COST_CLASSES.map((name) => [
          `observed_${name}_cost_nano_usd`,
          arm.model_usage.cost.by_class_nano_usd?.[name],
        ]),
      ),
      tasks_that_moved_most: comparison?.observed_task_changes
        .slice(0, MAX_TASKS.brief)
        .map(({ task }) => task)
        .join('; '),
      runs_assumed: arm.runs_assumed,
      runs_never_worked: arm.runs_never_worked,
      runs_left_out_of_observed: comparison?.left_out.runs.join('; '),
      dropped_tasks: dropped
        .map(({ text, details }) => `${text}: ${details?.join(' ')}`)
        .join('; '),
    };
  });
  return csvTable(rows, result);
}
