/** The story of one run, for `show`. */
import type { CacheMiss, ContextSource } from '../analysis/conversation.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import type { Part, RunDetail, RunGap } from '../analysis/run-detail.js';
import { spendingOf, type Spending } from '../analysis/spending.js';
import { maxOf, sumBy, unique } from '../collections.js';
import { counted, digits, moneyUpTo, roughly, type Money } from '../numbers.js';
import { harnessName } from '../pipeline/gap-codes.js';
import {
  notes,
  present,
  viewOf,
  type Block,
  type ContextEvent,
  type Item,
  type Row,
  type Tile,
  type View,
} from './blocks.js';
import { causeSizer, largestCausesFirst } from './causes.js';
import { stateWord } from './runs-view.js';
import {
  caveatsOf,
  clockIn,
  disagreementLine,
  fileName,
  priceLines,
  skippedLine,
} from './source-words.js';
import {
  callsCell,
  costCell,
  costliestLines,
  labeller,
  missingWords,
  modelLines,
  tokensCell,
} from './tables.js';
import {
  capitalised,
  inFull,
  inShort,
  KIND_NAMES,
  listed,
  tokens,
  UNSIZED_MARK,
  type Cell,
} from './words.js';

const MAX_PARTS = 6;
const MAX_SOURCES = 8;
const MAX_PLACES = 5;

const SOURCE_NAMES: Record<ContextSource['kind'], string> = {
  start: '(there at the first call)',
  replies: "(the model's replies)",
  prompts: '(prompts)',
  tool: '',
};

/** What the parts of the view share. */
interface Story {
  run: RunDetail;
  spending: Spending;
  money: Money;
  clock: (time: string) => string;
}

export function showView(run: RunDetail): View {
  const spending = spendingOf(run.model_usage);
  const story = {
    run,
    spending,
    money: moneyUpTo(spending.cost.least),
    clock: clockIn(run.time_zone),
  };
  return viewOf('Agent run', [
    { kind: 'lead', text: headline(story), notes: [...facts(story), ...caveatsOf(run)] },
    { kind: 'tiles', tiles: tilesOf(story) },
    costTable(story),
    ...contextBlocks(story),
    missTable(story),
    { kind: 'list', title: 'Gaps', items: gapItems(story), whole: true },
    notes(
      ...run.disagreements.map((it) => disagreementLine(it, 'this run')),
      ...priceLines(run),
      skippedLine(run.skipped),
    ),
  ]);
}

function headline({ run, spending, money }: Story): string {
  const missing = missingWords(spending, money);
  const doubt =
    missing === 'none'
      ? ''
      : missing === 'unsized'
        ? ', and any amount may be missing'
        : `, and ${missing} may be missing`;
  return `Run ${run.short_id} cost ${costCell(spending, money)}${doubt} (${stateWord(run)})`.replace(
    /cost (no price|unknown)/,
    'has no known cost',
  );
}

function facts({ run, spending, clock }: Story): string[] {
  const { first_call_at: from, last_call_at: until, project, labels } = run;
  const where = project === null ? '' : ` in ${inShort(labeller('project', [project])(project))}`;
  const times = from && until ? [clock(from), clock(until)] : [];
  const [start = '', end = ''] = times;
  const span = start === end ? start : `${start} to ${end.replace(`${start.slice(0, 10)} `, '')}`;
  const amounts = present(
    spending.calls !== null && `${callsCell(spending)} call${spending.calls === 1 ? '' : 's'}`,
    spending.total.least > 0 &&
      `${spending.total.isExact ? '' : 'at least '}${digits(spending.total.least)} tokens`,
    labels.task !== undefined && `task ${labels.task}`,
  );
  return present(
    `${harnessName(run.harness)}${where}${span && `, ${span} ${run.time_zone ?? 'UTC'}`}`,
    capitalised(amounts.join(', ')),
    `Id: ${run.id}`,
    `File: ${fileName(mainFileOf(run))}${run.files.length > 1 ? ` and ${digits(run.files.length - 1)} more` : ''}`,
    labels.note !== undefined && capitalised(String(labels.note)),
  );
}

function tilesOf({ run, spending, money }: Story): Tile[] {
  const peak = run.peak_context_tokens;
  return [
    { label: 'Estimated cost', value: costCell(spending, money), aside: 'at list prices' },
    {
      label: 'Model calls',
      value: callsCell(spending),
      aside: `${inShort(tokensCell(spending.total))} tokens`,
    },
    {
      label: 'Peak context',
      value: peak === null ? 'n/a' : roughly(peak),
      aside: 'tokens in one call',
    },
    {
      label: 'Cache misses',
      value: run.context ? digits(run.cache_misses.length) : 'n/a',
      aside: run.cache_misses.length > 0 ? `${money(extraCostOf(run))} extra` : '',
    },
  ];
}

/** The same dollars, divided in up to four ways. */
function costTable({ run, spending, money }: Story): Block {
  const { cost, observed } = run.model_usage;
  const [subagents, purposes] = [
    run.by_subagent.filter(hasContent),
    run.by_purpose.filter(hasContent),
  ];
  const whole = spending.seenCost ?? 0;
  const row = (label: Cell, calls: string, count: Cell, amount: string, nanoUsd: number): Row => ({
    label,
    cells: [calls, count, amount, whole > 0 ? shareOf(nanoUsd, whole) : ''],
    nested: true,
    bar: whole > 0 ? nanoUsd / whole : undefined,
  });
  const section = (label: string, rows: Row[]): Row[] =>
    rows.length > 0 ? [{ label, cells: ['', '', '', ''], bold: true }, ...rows] : [];
  const partRows = (parts: { label: Cell; spending: Spending }[]): Row[] =>
    costliestLines(parts.length > 1 ? parts : [], MAX_PARTS).map(({ label, spending: it }) =>
      // Work that left no counts, such as a compaction in an old log, has only an allowance.
      it.seenInput === null && it.output.least === 0
        ? { label, cells: ['', 'not logged', missingWords(it, money), ''], nested: true }
        : row(label, callsCell(it), tokensCell(it.total), costCell(it, money), it.seenCost ?? 0),
    );
  const linesOf = (parts: readonly Part[]): { label: Cell; spending: Spending }[] =>
    parts.map(({ key, model_usage }) => ({ label: key, spending: spendingOf(model_usage) }));

  const { by_class_nano_usd: byClass } = cost;
  const [reads, writes] = [observed.cached_input_tokens, observed.cache_write_input_tokens];
  const fresh = observed.input_tokens && observed.input_tokens - (reads ?? 0) - (writes ?? 0);
  const classes: [string, number | null, number | undefined][] = [
    ['Cache reads', reads, byClass?.cache_reads],
    ['Cache writes', writes, byClass?.cache_writes],
    ['Fresh input', fresh, byClass?.fresh_input],
    ['Output', observed.output_tokens, byClass?.output],
    ['Tool fees', null, byClass?.tools],
  ];
  const classRows = classes
    .filter(([, count, amount]) => count || amount)
    .sort(([, , a = 0], [, , b = 0]) => b - a)
    .map(([label, count, amount]) =>
      row(
        label,
        '',
        count === null ? '' : tokens(count),
        amount === undefined ? 'no price' : money(amount),
        amount ?? 0,
      ),
    );
  const divisions = [
    ...section('By model', partRows(modelLines(run.model_usage, run.likely_model))),
    ...section('By subagent', partRows(linesOf(subagents))),
    ...section('By purpose', partRows(linesOf(purposes))),
  ];
  return {
    kind: 'table',
    title: 'Where the money went',
    head: {
      label: '',
      cells: [divisions.length > 0 ? 'Calls' : '', 'Tokens', 'Est. cost', 'Share'],
    },
    rows: [...section('By token class', classRows), ...divisions],
    whole: true,
    notes: present(singlePartNote(run, subagents, purposes)),
  };
}

/**
 * A gap with no known thread or purpose makes an `(unknown)` part with no tokens, which is not
 * shown.
 */
function hasContent({ key, model_usage }: Part): boolean {
  return key !== UNKNOWN_KEY || model_usage.observed.input_tokens !== null;
}

/**
 * With only one model, subagent or purpose, a sentence such as "Model: gpt-5." replaces the rows.
 */
function singlePartNote(run: RunDetail, subagents: Part[], purposes: Part[]): string {
  const only = (noun: string, keys: readonly string[]): string | false =>
    keys.length === 1 &&
    `${noun}: ${keys[0]?.replace('(main)', 'none').replace(UNKNOWN_KEY, 'not stated')}.`;
  return present(
    only(
      'Model',
      modelLines(run.model_usage, run.likely_model).map(({ label }) => inFull(label)),
    ),
    only(
      'Subagents',
      subagents.map(({ key }) => key),
    ),
    only(
      'Purpose',
      purposes.map(({ key }) => key),
    ),
  ).join(' ');
}

function contextBlocks({ run, clock }: Story): Block[] {
  if (!run.context)
    return [notes('The files list no single calls, so they cannot show how the context grew.')];
  const { points, compactions, sources, thread } = run.context;
  const events = points.map((): ContextEvent[] => []);
  for (const { call, recorded } of compactions)
    events[call - 1]?.push(recorded ? 'compaction' : 'context cut');
  for (const miss of run.cache_misses) {
    const point = points[miss.call - 1];
    if (miss.thread === thread && point?.file === miss.file && point.line === miss.line)
      events[miss.call - 1]?.push('cache miss');
  }
  for (const { places } of run.gaps) {
    // A gap at nearly every call, as with placeholder counts, would bury the other events.
    if (places.length > Math.max(MAX_PLACES, points.length / 10)) continue;
    for (const { call } of places) if (call !== null) events[call - 1]?.push('gap');
  }
  const [first, last] = [points[0], points.at(-1)];
  const peak = maxOf(points, (it) => it.input_tokens);
  const sizes = [first?.input_tokens ?? 0, last?.input_tokens ?? 0];
  const growth = `${sizes.map(roughly).join(' to ')} tokens in ${counted(points.length, 'call')}`;
  const end = (point: typeof first): string =>
    point?.time ? clock(point.time) : `call ${point?.call}`;
  const added = sumBy(sources, (it) => it.tokens);
  const cuts = compactions.map(
    (it) =>
      `${it.recorded ? 'Compacted' : 'Cut, with no compaction on record,'} before call ${it.call}: ${roughly(it.tokens_before)} to ${roughly(it.tokens_after)}`,
  );
  return [
    {
      kind: 'context',
      title: `Context: ${growth}${peak > Math.max(...sizes) ? `, with a peak of ${roughly(peak)}` : ''}`,
      points:
        points.length > 1
          ? points.map((it, at) => ({ tokens: it.input_tokens, events: events[at] ?? [] }))
          : [],
      ends: [end(first), end(last)],
      notes: present(
        ...cuts.slice(0, MAX_PLACES),
        cuts.length > MAX_PLACES && `${digits(cuts.length - MAX_PLACES)} more: --json lists all.`,
      ),
    },
    {
      kind: 'table',
      title: 'What filled it',
      head: { label: 'Results of', cells: ['Uses', 'Tokens', 'Share'] },
      rows: (points.length > 1 ? sourceRows(sources) : []).map(({ label, uses, count }) => ({
        label,
        cells: [uses === null ? '' : digits(uses), tokens(count), shareOf(count, added)],
        bar: count / added,
      })),
      whole: true,
      notes: ['Judged by how much the input grew after each call.'],
    },
  ];
}

function sourceRows(
  sources: readonly ContextSource[],
): { label: string; uses: number | null; count: number }[] {
  const rows = sources.map(({ kind, tool, uses, tokens: count }) => ({
    label: tool ?? SOURCE_NAMES[kind],
    uses,
    count,
  }));
  if (rows.length <= MAX_SOURCES + 1) return rows;
  const rest = rows.splice(MAX_SOURCES);
  return [
    ...rows,
    {
      label: `${rest.length} more`,
      uses: null,
      count: sumBy(rest, (it) => it.count),
    },
  ];
}

function missTable({ run, spending, money, clock }: Story): Block {
  const misses = run.cache_misses;
  if (misses.length === 0)
    return notes(run.context !== null && run.context.points.length > 1 && 'No cache misses.');
  const extra = extraCostOf(run);
  const cost =
    extra > 0 && spending.seenCost
      ? ` cost ${money(extra)} extra, ${shareOf(extra, spending.seenCost)} of the run`
      : '';
  const hasSubagents = misses.some(({ thread }) => thread !== run.context?.thread);
  return {
    kind: 'table',
    title: `${digits(misses.length)} cache miss${misses.length === 1 ? '' : 'es'}${cost}`,
    head: {
      label: 'Time',
      cells: [
        hasSubagents ? 'Thread' : '',
        'Call',
        { full: 'Sent again', short: 'Resent' },
        'Extra',
        'Likely cause',
      ],
    },
    rows: misses.map((miss) => ({
      label: miss.time ? { full: clock(miss.time), short: clock(miss.time).slice(5) } : '',
      cells: [
        hasSubagents ? (miss.subagent ?? miss.thread ?? '') : '',
        digits(miss.call),
        tokens(miss.tokens),
        miss.extra_cost_nano_usd === null ? 'no price' : money(miss.extra_cost_nano_usd),
        causeWords(miss),
      ],
    })),
    left: [0, 4],
    whole: true,
  };
}

function causeWords(miss: CacheMiss): Cell {
  const idle = `idle ${duration(miss.idle_seconds ?? 0)}`;
  const words: Record<CacheMiss['likely_cause'], Cell> = {
    idle: { full: `${idle}, past the cache's ${duration(miss.cache_life_seconds)}`, short: idle },
    cold_start: { full: 'resumed with a cold cache', short: 'cold start' },
    model_switch: { full: `model switch from ${miss.previous_model}`, short: 'model switch' },
    tier_switch: { full: 'switch of speed or service tier', short: 'tier switch' },
    prompt_changed: { full: 'prompt changed, or cache lost', short: 'prompt changed' },
  };
  return words[miss.likely_cause];
}

function gapItems({ run, spending }: Story): Item[] {
  const sizeOf = causeSizer(spending.cost.least);
  const where = ({ places, example }: RunGap): string => {
    const calls = unique(places.flatMap(({ call }) => call ?? [])).sort((a, b) => a - b);
    const [{ file, line } = example] = places;
    const at = file === mainFileOf(run) ? `line ${line}` : `${fileName(file)}:${line}`;
    if (places.length > MAX_PLACES) return `in ${digits(places.length)} places, from ${at}`;
    const near = `near call${calls.length > 1 ? 's' : ''} ${listed(calls.map(digits))}, `;
    return `${calls.length > 0 ? near : ''}${places.length > 1 ? 'from' : 'at'} ${at}`;
  };
  return largestCausesFirst(run.gaps).map((gap) => ({
    text: `${gap.code} (${present(KIND_NAMES[gap.kind], sizeOf(gap).replace(UNSIZED_MARK, ' or more')).join(', ')}) ${where(gap)}`,
    details: [gap.summary],
  }));
}

function mainFileOf({ context, files }: RunDetail): string {
  return context?.points[0]?.file ?? files[0] ?? '';
}

function extraCostOf({ cache_misses: misses }: RunDetail): number {
  return sumBy(misses, (miss) => miss.extra_cost_nano_usd ?? 0);
}

function shareOf(part: number, whole: number): string {
  const percent = Math.round((part / whole) * 100);
  return percent === 0 && part > 0 ? '<1%' : `${percent}%`;
}

function duration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 === 0 ? '' : ` ${minutes % 60} min`}`;
}
