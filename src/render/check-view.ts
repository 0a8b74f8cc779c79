import type { RunFinding } from '../analysis/blame.js';
import type { CheckResult, Limit } from '../analysis/check.js';
import { measured, type Measured } from '../analysis/tolerance.js';
import { sumBy } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import { FEW_ITEMS, notes, present, viewOf, type Block, type View } from './blocks.js';
import { blamedCausesTable } from './causes.js';
import {
  blameBlocks,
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
import { groupTable } from './tables.js';
import { listed, runsByState } from './words.js';

const FIELDS = {
  estimated_cost: { sum: 'Estimated cost', run: 'Costliest run', noun: 'cost', show: showCost },
  total_tokens: { sum: 'Tokens', run: 'Largest run', noun: 'tokens', show: showTokens },
} satisfies Record<Limit['field'], object>;

const MAX_RUNS_OVER = { brief: 5, full: 20 };

export function checkView(result: CheckResult, detail: Detail): View {
  const groups = groupTable(result.grouped_by, result.groups);
  return viewOf('Usage check', [
    { kind: 'lead', text: checkHeadline(result), passed: result.passed },
    notes(...summaryLines(result)),
    { kind: 'table', title: `By ${result.grouped_by}`, ...groups },
    ...result.limits.map((limit) => runsOverTable(limit, detail)),
    ...whyBlocks(result, detail),
    { kind: 'list', title: skippedTitle(result), items: result.skipped.map((text) => ({ text })) },
    ...nextSteps(result).map((text): Block => ({ kind: 'next', text })),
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
    return [...(own.some(({ scope }) => scope === 'sum') ? [] : [sum]), ...own.map(limitLine)];
  });
  return present(
    ...figures,
    statesLine(result),
    result.passed && tolerated.length > 0 && toleratedLine(totals, tolerated, `up to ${percent}%`),
    ...noteLines(result.notes),
    ...caveatsOf(result),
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

function statesLine({ by_state, runs_assumed: assumed }: CheckResult): string {
  const counts = runsByState(by_state, assumed);
  const total = sumBy(counts, ({ runs }) => runs);
  const [only, second] = counts;
  return only && !second
    ? `${counted(total, 'run')}, ${total === 1 ? '' : 'all '}${only.state}`
    : `${counted(total, 'run')}: ${counts.map(({ state, runs }) => `${digits(runs)} ${state}`).join(', ')}`;
}

export function skippedTitle({ skipped }: CheckResult): string {
  return `Skipped ${counted(skipped.length, 'file')} in no known trace format`;
}

function runsOverTable(limit: Limit, detail: Detail): Block {
  const { runs_over: runs = [], runs_in_doubt: doubtful = 0, field, max } = limit;
  const { noun } = FIELDS[field];
  const show = noun === 'cost' ? moneyUpTo(limit.at_least) : showTokens;
  const rows = runs.slice(0, MAX_RUNS_OVER[detail]).map((run) => ({
    label: run.id,
    cells: [run.started_at?.slice(0, 10) ?? '', floorText(run, show), missingText(run, show)],
  }));
  const hidden = runs.length - rows.length;
  if (hidden > 0) rows.push({ label: `${digits(hidden)} more: --json lists all`, cells: [] });
  const isExact = runs.every(({ known }) => known !== null);
  const cells = [
    'Started',
    noun === 'cost' ? 'Est. cost' : 'Tokens',
    isExact ? '' : 'May be missing',
  ];
  const title = `${counted(runs.length, 'run')} over ${optionOf(limit)} ${show(max)}`;
  return {
    kind: 'table',
    title,
    head: { label: 'Run', cells },
    left: [0],
    rows,
    whole: true,
    notes: present(
      doubtful > 0 && `With what may be missing, ${digits(doubtful)} more could be over it.`,
    ),
  };
}

/**
 * Up to a few failing runs are listed with their files and lines. More are summed up in a table of
 * causes.
 */
function whyBlocks({ failed_runs, gaps, limits }: CheckResult, detail: Detail): Block[] {
  const runs = failed_runs.filter(({ unknown }) => unknown.length > 0);
  const isOver = limits.some(({ status }) => status === 'over');
  if (detail === 'full' || runs.length <= FEW_ITEMS)
    return blameBlocks('Runs that fail', runs, gaps);
  const title = `${isOver ? 'Also, a total is unknown' : 'Why it is unknown'} in ${counted(runs.length, 'run')}`;
  const unsized = runs.filter((run) => run.unsized);
  const first = (unsized.length > 0 ? unsized : runs)
    .slice(0, isOver ? 0 : 2)
    .map((run) => ({ ...run, findings: unsizedFirst(run.findings).slice(0, 1) }));
  return [
    blamedCausesTable(title, gaps),
    ...blameBlocks(unsized.length > 0 ? 'Unsized, for example' : 'For example', first, []),
  ];
}

function unsizedFirst(findings: readonly RunFinding[]): RunFinding[] {
  const isSized = ({ allowance }: RunFinding): number => Number(!allowance?.unsized_runs);
  return findings.toSorted((a, b) => isSized(a) - isSized(b));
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
