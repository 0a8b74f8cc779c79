/** The result of `check`, for people. */
import { STATES } from '../accounting/tally.js';
import type { CheckResult, Limit } from '../analysis/check.js';
import { measured, type Measured } from '../analysis/figure.js';
import { rankedBy } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import { FEW_ITEMS, more, notes, tableOf, viewOf, type Block, type View } from './blocks.js';
import {
  blameBlocks,
  blamedCausesTable,
  fieldList,
  floorText,
  missingText,
  noteLines,
  showCost,
  showTokens,
  toleratedLine,
  wayToPassLine,
  type Detail,
} from './decision-words.js';
import { caveatsOf } from './source-words.js';
import { wordsFor } from './spending.js';
import { groupLines, spendingTable, unsizedNote } from './tables.js';
import { listed, MARKS, present, runsByState } from './words.js';

const FIELDS = {
  estimated_cost: { sum: 'Estimated cost', run: 'Costliest run', noun: 'cost', show: showCost },
  total_tokens: { sum: 'Tokens', run: 'Largest run', noun: 'tokens', show: showTokens },
} satisfies Record<Limit['field'], object>;

const MAX_RUNS_OVER = { brief: 5, full: 20 };

export function checkView(result: CheckResult, detail: Detail): View {
  return viewOf('Usage check', [
    { kind: 'lead', text: checkHeadline(result), passed: result.passed },
    notes(summaryLines(result)),
    groupTable(result),
    result.limits.map((limit) => runsOverTable(limit, detail)),
    whyBlocks(result, detail),
    { kind: 'list', title: skippedTitle(result), items: result.skipped.map((text) => ({ text })) },
    nextSteps(result).map((text): Block => ({ kind: 'next', text })),
  ]);
}

export function optionOf({ field, scope }: Limit): string {
  return `--max-${scope === 'run' ? 'run-' : ''}${FIELDS[field].noun}`;
}

export function checkHeadline(result: CheckResult): string {
  const { passed, required, unknown, tolerated, limits, failed_runs, passed_runs } = result;
  const all = counted(failed_runs.length + passed_runs.length, 'run');
  const options = (status: Limit['status']): string =>
    listed(limits.filter((it) => it.status === status).map(optionOf));
  const tolerance = `--tolerate ${result.tolerate_percent}%`;
  if (passed) {
    const kept = options('within');
    if (tolerated.length > 0)
      return `Passed: not exact, but within ${listed([tolerance, ...limits.map(optionOf)])}.`;
    const known = result.assumed.length > 0 ? 'known or assumed' : 'known';
    return `Passed: ${fieldList(required)} ${known} in ${all}${kept && `, and within ${kept}`}.`;
  }
  if (options('over')) return `Failed: over ${options('over')}.`;
  const lacking = unknown.filter((field) => !tolerated.includes(field));
  if (lacking.length === 0) return `Failed: what may be missing could break ${options('unknown')}.`;
  if (result.tolerate_percent !== null && result.unsized_runs === 0) {
    return `Failed: more may be missing than ${tolerance} accepts.`;
  }
  const failed = failed_runs.length;
  const where = failed > 0 ? `${digits(failed)} of ${all}` : `the sum of ${all}`;
  return `Failed: ${fieldList(lacking, failed > 1 ? 'or' : 'and')} unknown in ${where}.`;
}

/** The figures and all that they rest on. Every format has these lines, whether it passed or not. */
export function summaryLines(result: CheckResult): string[] {
  const { limits, totals, tolerated, tolerate_percent: percent } = result;
  const figures = (['estimated_cost', 'total_tokens'] as const).flatMap((field) => {
    const own = limits.filter((it) => it.field === field);
    const sum = `${FIELDS[field].sum}: ${figureText(measured(totals, field), field)}`;
    return present(!own.some(({ scope }) => scope === 'sum') && sum, own.map(limitLine));
  });
  return present(
    figures,
    statesLine(result),
    result.passed && tolerated.length > 0 && toleratedLine(totals, tolerated, `up to ${percent}%`),
    noteLines(result.notes),
    caveatsOf(result),
  );
}

export function limitLine(limit: Limit): string {
  const { [limit.scope]: name, show } = FIELDS[limit.field];
  const max = `the limit of ${show(limit.max)}`;
  const standing = {
    within: `within ${max}`,
    over: `over ${max}${limit.known === null ? '' : ` by ${show(limit.known - limit.max)}`}`,
    unknown: `limit: ${show(limit.max)}`,
  };
  const figure = limit.scope === 'run' ? { ...limit, unsized_runs: undefined } : limit;
  return `${name}: ${figureText(figure, limit.field)} (${standing[limit.status]})`;
}

function figureText(figure: Measured, field: Limit['field']): string {
  const { show } = FIELDS[field];
  const { known, at_least, allowance, sized_allowance: sized, unsized_runs: unsized = 0 } = figure;
  const floor = floorText(figure, show);
  if (known !== null || (at_least === 0 && allowance === null)) return floor;
  if (allowance !== null) return `${floor}, up to ${missingText(figure, show)}`;
  return sized && unsized > 0
    ? `${floor}, up to ${missingText({ ...figure, allowance: sized }, show)} and ${counted(unsized, 'run')} unsized`
    : `${floor}, unsized`;
}

function statesLine({ by_state, runs_assumed, failed_runs, passed_runs }: CheckResult): string {
  const counts = runsByState(by_state, runs_assumed);
  const total = failed_runs.length + passed_runs.length;
  return counts.length === 1
    ? `${counted(total, 'run')}, ${total === 1 ? '' : 'all '}${counts[0]?.state}`
    : `${counted(total, 'run')}: ${counts.map(({ state, runs }) => `${digits(runs)} ${state}`).join(', ')}`;
}

export function skippedTitle({ skipped }: CheckResult): string {
  return `Skipped ${counted(skipped.length, 'file')} in no known trace format`;
}

function groupTable({ grouped_by: by = '', groups }: CheckResult): Block {
  const lines = groupLines(by, groups);
  const states = STATES.filter(
    (it) => it !== 'exact' && lines.some(({ spending }) => spending.state === it),
  );
  const legend = present(
    states.length > 0 &&
      `${states.map((it) => `${MARKS[it]} ${it}`).join(', ')}: shown is the least that the figures can be.`,
    lines.some(({ spending }) => wordsFor(spending).unsizedRuns > 0) && unsizedNote(),
  );
  return { ...spendingTable(by, lines), title: `By ${by}`, whole: false, notes: legend };
}

function runsOverTable(limit: Limit, detail: Detail): Block {
  const { runs_over: runs = [], runs_in_doubt: doubtful = 0, field, max } = limit;
  const isCost = field === 'estimated_cost';
  const show = isCost ? moneyUpTo(limit.at_least) : showTokens;
  const lines = runs.map((run) => ({ ...run, label: run.id }));
  const hidden = lines.splice(MAX_RUNS_OVER[detail]);
  const title = `${counted(runs.length, 'run')} over ${optionOf(limit)} ${show(max)}`;
  const rest = hidden.length > 0 && more(hidden);
  const doubt =
    doubtful > 0 && `With what may be missing, ${digits(doubtful)} more could be over it.`;
  return tableOf({ title, label: 'Run', rest, notes: present(doubt), whole: true }, lines, [
    { title: 'Started', left: true, cell: (run) => run.started_at?.slice(0, 10) },
    { title: isCost ? 'Est. cost' : 'Tokens', cell: (run) => floorText(run, show) },
    { title: 'May be missing', mayBeEmpty: true, cell: (run) => missingText(run, show) },
  ]);
}

/** A few failing runs are listed with their files and lines. More are summed up by cause. */
function whyBlocks({ failed_runs, gaps, limits }: CheckResult, detail: Detail): Block[] {
  const runs = failed_runs.filter(({ unknown }) => unknown.length > 0);
  const isOver = limits.some(({ status }) => status === 'over');
  if (detail === 'full' || runs.length <= FEW_ITEMS)
    return blameBlocks('Runs that fail', runs, gaps);
  const title = `${isOver ? 'Also, a total is unknown' : 'Why it is unknown'} in ${counted(runs.length, 'run')}`;
  const unsized = runs.filter((run) => run.unsized);
  const first = (unsized.length > 0 ? unsized : runs).slice(0, isOver ? 0 : 2).map((run) => {
    const unsizedFirst = rankedBy(run.findings, ({ allowance }) => [!!allowance?.unsized_runs]);
    return { ...run, findings: unsizedFirst.slice(0, 1) };
  });
  return [
    blamedCausesTable(title, gaps),
    ...blameBlocks(unsized.length > 0 ? 'Unsized, for example' : 'For example', first, []),
  ];
}

/** Which `--tolerate` or `--assume` would pass, or why none would. */
export function nextSteps(result: CheckResult): string[] {
  const { passed, limits, gaps, unsized_runs: unsized } = result;
  if (passed) return [];
  if (limits.some(({ status }) => status === 'over')) {
    const [run] = limits.flatMap(({ runs_over = [] }) => runs_over);
    const step = run
      ? '`fabric-usage show ID` says where a run spent it'
      : '`fabric-usage runs` lists the costliest runs';
    return [`Next: ${step}.`];
  }
  if (result.would_pass.length > 0) return result.would_pass.map(wayToPassLine);
  if (unsized === 0 && limits.length > 0 && gaps.every(({ runs }) => runs > 0)) {
    return ['No --tolerate or --assume would pass: what may be missing could break a limit.'];
  }
  if (gaps.some(({ kind }) => kind === 'loss')) {
    return [
      `No --tolerate or --assume would pass: ${counted(unsized, 'run')} cannot be sized.`,
      'Next: add the missing files, repeat the work, or drop it with --exclude.',
    ];
  }
  if (gaps.some(({ code }) => code === 'price_lists_differ')) return [];
  return gaps.some(({ code }) => code === 'not_reported' || code === 'cost_not_reported')
    ? ['Next: these traces never state a figure that --require asks for. Leave it out.']
    : ['Next: give the missing rates with --prices, or set the limit with --max-tokens.'];
}
