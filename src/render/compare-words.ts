/** The sentences of `compare`. */
import { METRIC_FIELDS, type Metric } from '../analysis/arm.js';
import type { CompareResult } from '../analysis/compare.js';
import type { Comparison } from '../analysis/comparison.js';
import type { DroppedTask } from '../analysis/complete-pairs.js';
import type { Interval } from '../analysis/bootstrap.js';
import { groupingsFrom, isPeriod } from '../analysis/group.js';
import { counted, digits, percent } from '../numbers.js';
import { present, type Item } from './blocks.js';
import { SHOW_METRIC, toleratedLine, wayToPassLine } from './decision-words.js';
import { caveatsOf, priceListNames } from './source-words.js';
import { firstNames } from './words.js';

const MAX_TASKS = 5;

const FACTOR_NAMES = {
  calls: 'calls',
  tokens_per_call: 'tokens per call',
  price_per_token: 'price per token',
};

export function compareHeadline(result: CompareResult): string {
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

export function verdictItem(comparison: Comparison, result: CompareResult): Item {
  const { candidate, verdict, like_for_like_ratio: likeForLike, runs_in_both: inBoth } = comparison;
  const details = [
    ...doubtLines(comparison, result),
    chanceLine(comparison),
    factorLine(comparison),
    ...(result.arms_by === 'task' ? [] : taskLines(comparison)),
    likeForLike !== null &&
      `The mix of tasks differs. On shared tasks alone the ratio is ${ratioText(likeForLike)}.`,
    inBoth > 0 && `In both arms, and counted in each: ${counted(inBoth, 'run')}.`,
    !comparison.passed && 'Fails --max-increase.',
  ];
  return {
    text: `${candidate}: ${verdict}${ratioWords(comparison)}`,
    details: present(...details),
  };
}

function ratioWords({ verdict, ratio, ratio_range: range, left_out }: Comparison): string {
  if (isBounded(range) && left_out.runs.length === 0) return `, ratio ${rangeText(range)}`;
  if (verdict === 'unknown' || verdict === 'equal') return '';
  return ratio === null ? ', from a baseline of zero' : `, ratio ${ratioText(ratio)}`;
}

/** Why there is no exact ratio, and what was seen instead. */
function doubtLines(comparison: Comparison, result: CompareResult): (string | false)[] {
  const { baseline, candidate, metric, verdict, tolerated, observed, left_out } = comparison;
  const arms = result.arms
    .filter(({ name }) => name === baseline || name === candidate)
    .map((arm) => ({
      ...arm,
      blamed: result.blamed_runs.filter((it) => it.arm === arm.name).length,
    }));
  const lacking = arms.every(({ blamed, runs }) => blamed === runs)
    ? [`No run in either arm has ${metric === 'cost' ? 'a known cost' : 'known tokens'}.`]
    : arms.map(
        ({ name, runs, blamed }) =>
          blamed > 0 &&
          `No known ${metric} in ${digits(blamed)} of ${counted(runs, 'run')} of ${name}.`,
      );
  const holds = verdict === 'unknown' ? 'No verdict holds' : 'The verdict holds';
  const [seen, range] = [observed?.ratio, comparison.ratio_range];
  const out =
    left_out.tasks.length > 0
      ? firstNames(left_out.tasks, MAX_TASKS)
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
function factorLine({
  factors,
  observed_means: { baseline, candidate },
}: Comparison): string | false {
  if (!factors) return false;
  const all = Object.entries(factors) as [keyof typeof factors, number][];
  const direction = Math.log(all.reduce((product, [, factor]) => product * factor, 1));
  const [name, factor] = all.reduce((a, b) => ((b[1] - a[1]) * direction > 0 ? b : a));
  if (times(Math.exp(direction)) === times(1)) return false;
  const calls = ({ calls: mean, runs }: typeof baseline): string => digits((mean ?? 0) * runs);
  const counts =
    name === 'calls' && baseline.runs === candidate.runs
      ? `, ${calls(candidate)} against ${calls(baseline)}`
      : '';
  return `The largest factor is ${FACTOR_NAMES[name]}: ${times(factor)} times${counts}.`;
}

function taskLines({ tasks, baseline, candidate }: Comparison): string[] {
  const lacks = (arm: string, names: readonly string[] = []): string[] => {
    if (names.length === 0) return [];
    return [`${arm} lacks ${counted(names.length, 'task')}: ${firstNames(names, MAX_TASKS)}.`];
  };
  return [
    ...lacks(candidate, tasks?.only_in_baseline),
    ...lacks(baseline, tasks?.only_in_candidate),
  ];
}

export function droppedItem(dropped: DroppedTask, metric: Metric): Item {
  const { task, causes, observed, tolerate_would_keep: tolerance } = dropped;
  const why = {
    not_run: 'has no run',
    never_worked: 'has a run with no usage',
    not_exact: 'is not exact',
  };
  const seen = observed.map(({ arm, per_run }) => `${arm} ${SHOW_METRIC[metric](per_run)}`);
  const details = present(
    ...causes.map(
      ({ arm, reason, codes }) =>
        `Arm ${arm} ${why[reason]}${codes.length > 0 ? `: ${codes.join(', ')}` : ''}.`,
    ),
    seen.length > 1 && `Seen per run: ${seen.join(', ')}.`,
    tolerance !== null && `--tolerate ${tolerance}% would keep it.`,
  );
  return { text: task, details };
}

/** What a reader must know before quoting the result, beyond the caveats of any report. */
export function armCaveats(result: CompareResult): string[] {
  const { arms_by: by, stray_runs: strays, price_lists: lists } = result;
  const keys = by ? groupingsFrom(by) : [];
  const period = keys.find(isPeriod);
  return present(
    keys.includes('model') &&
      'Each run counts whole, under the model that used most of its tokens.',
    period && `Each run counts whole, in the ${period} of its start.`,
    strays > 0 &&
      `No verdict is known, as ${counted(strays, 'incomplete run')} could belong to any ${by}.`,
    ...toleratedLines(result),
    ...caveatsOf(by ? { ...result, grouped_by: undefined } : result),
    result.same_price_list
      ? `Costs are estimates (${priceListNames(lists)}).`
      : `These costs cannot be compared, as they come from different price lists: ${priceListNames(lists)}.`,
  );
}

function toleratedLines({ arms, comparisons, metric, tolerate_percent }: CompareResult): string[] {
  const names = new Set(
    comparisons.flatMap((it) => (it.tolerated ? [it.baseline, it.candidate] : [])),
  );
  return arms
    .filter((arm) => names.has(arm.name) && arm[metric].known === null)
    .map(({ name, model_usage }) =>
      toleratedLine(model_usage, [METRIC_FIELDS[metric]], `up to ${tolerate_percent}% in ${name}`),
    );
}

/** The options that would give a verdict, or what to do if none would. */
export function nextSteps(result: CompareResult): string[] {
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
export function times(ratio: number): string {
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
