/** The sentences of `compare`. */
import type { CompareResult } from '../analysis/compare.js';
import type { Comparison } from '../analysis/comparison.js';
import type { Item } from './blocks.js';
import { counted, digits, firstNames, marked, percent } from './words.js';

const MAX_TASKS = 5;

export function compareHeadline(result: CompareResult): string {
  const { metric, max_increase_percent: limit, comparisons, arms, passed } = result;
  const subject = `${metric} per run against ${arms[0]?.name}`;
  if (limit === null) return `Mean ${subject}`;
  if (passed) return `Passed: no rise above ${limit}% in ${subject}.`;
  const isRise = comparisons.some((it) => !it.passed && it.verdict !== 'unknown');
  return isRise
    ? `Failed: a rise above ${limit}% in ${subject}.`
    : `Failed: an unknown verdict cannot pass the limit of ${limit}% on ${subject}.`;
}

export function verdictItem(comparison: Comparison, result: CompareResult): Item {
  const { candidate, verdict, interval, like_for_like_ratio: likeForLike } = comparison;
  const { passed, runs_in_both: inBoth } = comparison;
  const details = [
    interval &&
      `95% interval ${times(interval.low)} to ${interval.high === null ? 'any' : times(interval.high)}${interval.paired ? ', paired by task' : ''}.`,
    verdict !== 'unknown' &&
      comparison.ratio !== null &&
      !interval &&
      'An arm has a single run, so chance is not ruled out.',
    lackingLine(comparison, result),
    observedLine(comparison),
    ...(result.arms_by === 'task' ? [] : taskLines(comparison)),
    likeForLike !== null &&
      `The mix of tasks differs. On shared tasks alone the ratio is ${times(likeForLike)} (${change(likeForLike)}).`,
    inBoth > 0 && `In both arms, and counted in each: ${counted(inBoth, 'run')}.`,
    !passed && 'Fails --max-increase.',
  ];
  return {
    text: `${candidate}: ${verdict}${ratioWords(comparison)}`,
    details: details.flatMap((line) => line || []),
  };
}

function ratioWords({ verdict, ratio }: Comparison): string {
  if (verdict === 'unknown' || verdict === 'equal') return '';
  return ratio === null
    ? ', from a baseline of zero'
    : `, ratio ${times(ratio)} (${change(ratio)})`;
}

function lackingLine(
  { baseline, candidate, metric }: Comparison,
  { arms, blamed_runs: blamed }: CompareResult,
): string | undefined {
  const shares = arms
    .filter(({ name }) => name === baseline || name === candidate)
    .flatMap(({ name, runs }) => {
      const lacking = blamed.filter(({ arm }) => arm === name).length;
      return lacking > 0 ? `${digits(lacking)} of ${counted(runs, 'run')} of ${name}` : [];
    });
  return shares.length > 0 ? `No known ${metric} in ${shares.join(', and ')}.` : undefined;
}

function observedLine({ observed }: Comparison): string | undefined {
  if (observed?.ratio == null) return undefined;
  const ratio = marked({ value: observed.ratio, state: observed.state }, times);
  return `The ratio of what was seen is ${ratio} and decides nothing.`;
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

/** Only zero is shown as zero. */
function times(ratio: number): string {
  return ratio > 0 && ratio < 0.01 ? '<0.01' : ratio.toFixed(2);
}

function change(ratio: number): string {
  return `${ratio < 1 ? '-' : '+'}${percent(Math.abs(ratio - 1))}`;
}
