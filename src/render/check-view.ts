import type { CheckResult, Limit } from '../analysis/check.js';
import { shown } from '../analysis/figure.js';
import { assumeStep, blameBlocks, fieldList } from './blame-words.js';
import { legendLines, notes, viewOf, type View } from './blocks.js';
import { groupTable } from './tables.js';
import { caveatsOf, counted, digits, dollars, marked, markedFigure, runsByState } from './words.js';

export const LIMIT_WORDS = {
  total_tokens: { option: '--max-tokens', name: 'Tokens', show: digits },
  estimated_cost: { option: '--max-cost', name: 'Estimated cost', show: dollars },
} satisfies Record<Limit['field'], object>;

export function checkView(result: CheckResult): View {
  const groups = groupTable(result.grouped_by, result.groups);
  const sums = (['total_tokens', 'estimated_cost'] as const).map((field) => {
    const limit = result.limits.find((it) => it.field === field);
    const figure = markedFigure(result.totals, field);
    return {
      cells: [figure],
      line: limit ? limitLine(limit) : `${LIMIT_WORDS[field].name}: ${figure}`,
    };
  });
  return viewOf('Usage check', [
    { kind: 'lead', text: checkHeadline(result), passed: result.passed },
    notes(runsByState(result.by_state), ...sums.map(({ line }) => line), ...caveatsOf(result)),
    { kind: 'table', title: `By ${result.grouped_by}`, ...groups },
    notes(...legendLines([...sums, ...groups.rows])),
    ...blameBlocks('Runs that fail', result.failed_runs, result.gaps),
    { kind: 'next', text: isNextStepGiven(result) ? '' : nextStep(result) },
  ]);
}

/** A lone blind spot's own remedy names the code to assume. */
function isNextStepGiven({ gaps: [gap, second], assume }: CheckResult): boolean {
  return !second && assume.length === 1 && Boolean(gap?.remedy.includes(`--assume ${assume[0]}`));
}

export function checkHeadline(result: CheckResult): string {
  const { passed, required, unknown, limits, failed_runs: failed, passed_runs: others } = result;
  const all = counted(failed.length + others.length, 'run');
  if (passed) {
    const kept = limits.map(({ field }) => LIMIT_WORDS[field].option).join(' and ');
    return `Passed: ${fieldList(required)} known in ${all}${kept && `, and within ${kept}`}.`;
  }
  const where = failed.length > 0 ? `${digits(failed.length)} of ${all}` : `the sum of ${all}`;
  const faults = [
    ...(unknown.length > 0
      ? [`${fieldList(unknown, failed.length > 1 ? 'or' : 'and')} unknown in ${where}`]
      : []),
    ...limits.flatMap(({ field, status }) =>
      status === 'over' ? `over ${LIMIT_WORDS[field].option}` : [],
    ),
  ];
  return `Failed: ${faults.join('; ')}.`;
}

export function limitLine(limit: Limit): string {
  const { name, show } = LIMIT_WORDS[limit.field];
  const max = show(limit.max);
  const standing = {
    within: `within the limit of ${max}`,
    over: `over the limit of ${max} by ${show((limit.known ?? 0) - limit.max)}`,
    unknown: `unknown, which cannot pass the limit of ${max}`,
  };
  return `${name}: ${marked(shown(limit), show)} (${standing[limit.status]})`;
}

export function nextStep({ gaps, assume }: CheckResult): string {
  if (gaps.length === 0 || assume.length > 0) return assumeStep(assume);
  if (gaps.some(({ kind }) => kind === 'loss')) {
    return 'Next: a loss cannot be assumed away. Add the files that are missing, or repeat the run.';
  }
  if (gaps.some(({ code }) => code === 'price_lists_differ')) return '';
  return gaps.some(({ code }) => code === 'not_reported' || code === 'cost_not_reported')
    ? 'Next: these traces never state a figure that --require asks for. Leave it out.'
    : 'Next: give the missing rates with --prices, or set the limit with --max-tokens.';
}
