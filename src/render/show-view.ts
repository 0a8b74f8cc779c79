/** The story of one run, for `show`. */
import type { CacheMiss, ContextSource } from '../analysis/conversation.js';
import { quotient } from '../analysis/figure.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import type { Part, RunDetail, RunGap } from '../analysis/run-detail.js';
import { maxOf, sumBy, unique } from '../collections.js';
import { counted, digits, moneyUpTo, roughly, type Money } from '../numbers.js';
import { harnessName } from '../pipeline/gap-codes.js';
import { firstFew, more, notes, tableOf, viewOf } from './blocks.js';
import type { Block, ContextEvent, Item, Row, Table, Tile, View } from './blocks.js';
import {
  caveatsOf,
  clockIn,
  disagreementLine,
  fileName,
  priceLines,
  skippedLine,
  timeCellIn,
} from './source-words.js';
import { spendingOf, wordsFor, type Spending, type Words } from './spending.js';
import { costliestLines, labeller, modelLines, type Line } from './tables.js';
import {
  capitalised,
  causeSize,
  inFull,
  inShort,
  KIND_NAMES,
  largestCausesFirst,
  listed,
  present,
  stateWord,
  tokens,
  OR_MORE,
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

/** The run, with what the parts of the view share. */
interface Story extends RunDetail {
  spending: Spending;
  words: Words;
  money: Money;
  /** The file of the main conversation. */
  mainFile: string;
  /** What its cache misses cost, in nano-USD. */
  extraCost: number;
}

export function showView(detail: RunDetail): View {
  const spending = spendingOf(detail.model_usage);
  const run: Story = {
    ...detail,
    spending,
    words: wordsFor(spending),
    money: moneyUpTo(spending.cost.least),
    mainFile: detail.context?.points[0]?.file ?? detail.files[0] ?? '',
    extraCost: sumBy(detail.cache_misses, (miss) => miss.extra_cost_nano_usd ?? 0),
  };
  const hasSteps = (run.context?.points.length ?? 0) > 1;
  const disagreements = run.disagreements.map((it) => disagreementLine(it, 'this run'));
  return viewOf('Agent run', [
    { kind: 'lead', text: headline(run), notes: [...facts(run), ...caveatsOf(run)] },
    { kind: 'tiles', items: tilesOf(run) },
    costTable(run),
    run.context
      ? hasSteps && [contextChart(run, run.context), sourcesTable(run.context.sources)]
      : notes('The files list no single calls, so they cannot show how the context grew.'),
    run.cache_misses.length > 0 ? missTable(run) : notes(hasSteps && 'No cache misses.'),
    { kind: 'list', title: 'Gaps', items: gapItems(run), whole: true },
    notes(disagreements, priceLines(run), skippedLine(run.skipped)),
  ]);
}

function headline({ short_id: id, state, assumed, words }: Story): string {
  const cost = /^(?:no price|unknown)$/.test(words.cost)
    ? 'has no known cost'
    : `cost ${words.cost}`;
  const missing = words.missingInWords.replace('unsized', 'any amount');
  const doubt = missing === 'none' ? '' : `, and ${missing} may be missing`;
  return `Run ${id} ${cost}${doubt} (${stateWord(state, assumed)})`;
}

function facts(run: Story): string[] {
  const { first_call_at: from, last_call_at: until, labels, files, spending } = run;
  const project = inShort(labeller('project', [run], (it) => it.project)(run));
  const [start = '', end = ''] = from && until ? [from, until].map(clockIn(run.time_zone)) : [];
  const span = start === end ? start : `${start} to ${end.replace(`${start.slice(0, 10)} `, '')}`;
  const amounts = present(
    spending.calls !== null && `${run.words.calls} call${spending.calls === 1 ? '' : 's'}`,
    spending.total.least > 0 &&
      `${spending.total.isExact ? '' : 'at least '}${digits(spending.total.least)} tokens`,
    labels.task !== undefined && `task ${labels.task}`,
  );
  return present(
    `${harnessName(run.harness)}${project && ` in ${project}`}${span && `, ${span} ${run.time_zone ?? 'UTC'}`}`,
    capitalised(amounts.join(', ')),
    `Id: ${run.id}`,
    `File: ${fileName(run.mainFile)}${files.length > 1 ? ` and ${digits(files.length - 1)} more` : ''}`,
    capitalised(String(labels.note ?? '')),
  );
}

function tilesOf(run: Story): Tile[] {
  const { words, peak_context_tokens: peak, cache_misses: misses } = run;
  return [
    { label: 'Estimated cost', value: words.cost, aside: 'at list prices' },
    { label: 'Model calls', value: words.calls, aside: `${inShort(words.total)} tokens` },
    { label: 'Peak context', value: inShort(tokens(peak)), aside: 'tokens in one call' },
    {
      label: 'Cache misses',
      value: run.context ? digits(misses.length) : 'n/a',
      aside: misses.length > 0 ? `${run.money(run.extraCost)} extra` : '',
    },
  ];
}

interface CostLine extends Omit<Row, 'cells'>, Partial<Pick<Words, 'calls' | 'total' | 'cost'>> {
  /** The cost that was seen, if it counts as a share of the run's. */
  nanoUsd?: number;
}

/** The same dollars, divided in up to four ways. */
function costTable(run: Story): Table {
  const divisions = [
    { by: 'model', noun: 'Model', parts: modelLines(run.model_usage, run.likely_model) },
    { by: 'subagent', noun: 'Subagents', parts: partLines(run.by_subagent) },
    { by: 'purpose', noun: 'Purpose', parts: partLines(run.by_purpose) },
  ];
  // With only one model, subagent or purpose, a sentence such as "Model: gpt-5." replaces the rows.
  const sentences = divisions.map(({ noun, parts: [only, second] }) => {
    const name =
      only && inFull(only.label).replace('(main)', 'none').replace(UNKNOWN_KEY, 'not stated');
    return only && !second && `${noun}: ${name}.`;
  });
  const whole = run.spending.cost.seen;
  const section = (by: string, lines: readonly CostLine[]): CostLine[] =>
    present<CostLine>(
      lines.length > 0 && { label: `By ${by}`, bold: true },
      lines.map((it) => ({
        ...it,
        nested: true,
        bar: quotient(it.nanoUsd ?? null, whole) ?? undefined,
      })),
    );
  const divided = divisions
    .filter(({ parts }) => parts.length > 1)
    .flatMap(({ by, parts }) =>
      section(
        by,
        costliestLines(parts, MAX_PARTS).map((it) => costLine(it, run.money)),
      ),
    );
  const heading = { title: 'Where the money went', label: '', whole: true };
  const table = tableOf(
    heading,
    [...section('token class', classLines(run)), ...divided],
    [
      { title: 'Calls', mayBeEmpty: true, cell: (it) => it.calls },
      { title: 'Tokens', cell: (it) => it.total },
      { title: 'Est. cost', cell: (it) => it.cost },
      { title: 'Share', cell: ({ bar }) => bar !== undefined && shareText(bar) },
    ],
  );
  return { ...table, notes: present(present(sentences).join(' ')) };
}

/** A gap with no known thread or purpose makes an `(unknown)` part with no tokens, which is left out. */
function partLines(parts: readonly Part[]): Line[] {
  return parts
    .map(({ key, model_usage }) => ({ label: key, spending: spendingOf(model_usage) }))
    .filter(({ label, spending }) => label !== UNKNOWN_KEY || spending.input.seen !== null);
}

function costLine({ label, spending }: Line, money: Money): CostLine {
  const words = wordsFor(spending, money);
  // Work that left no counts, such as a compaction in an old log, has only an allowance.
  return spending.input.seen === null && spending.output.least === 0
    ? { label, total: 'not logged', cost: words.missingInWords }
    : { label, ...words, nanoUsd: spending.cost.seen ?? 0 };
}

function classLines({ model_usage, spending, money }: Story): CostLine[] {
  const { by_class_nano_usd: byClass } = model_usage.cost;
  const { cacheReads: reads, cacheWrites: writes, input, output } = spending;
  const fresh = input.seen && input.seen - (reads ?? 0) - (writes ?? 0);
  return [
    { label: 'Cache reads', count: reads, amount: byClass?.cache_reads },
    { label: 'Cache writes', count: writes, amount: byClass?.cache_writes },
    { label: 'Fresh input', count: fresh, amount: byClass?.fresh_input },
    { label: 'Output', count: output.seen, amount: byClass?.output },
    { label: 'Tool fees', count: null, amount: byClass?.tools },
  ]
    .filter(({ count, amount }) => count || amount)
    .map(({ label, count, amount }) => ({
      label,
      total: count === null ? '' : tokens(count),
      cost: amount === undefined ? 'no price' : money(amount),
      nanoUsd: amount ?? 0,
    }))
    .sort((a, b) => b.nanoUsd - a.nanoUsd);
}

function contextChart(run: Story, context: NonNullable<Story['context']>): Block {
  const { points, compactions, thread } = context;
  const drawn = points.map((it) => ({ tokens: it.input_tokens, events: [] as ContextEvent[] }));
  const mark = (call: number, event: ContextEvent): unknown => drawn[call - 1]?.events.push(event);
  for (const { call, recorded } of compactions) mark(call, recorded ? 'compaction' : 'context cut');
  for (const miss of run.cache_misses) {
    const { file, line } = points[miss.call - 1] ?? {};
    const isInMain = miss.thread === thread && miss.file === file && miss.line === line;
    if (isInMain) mark(miss.call, 'cache miss');
  }
  for (const { places } of run.gaps) {
    // A gap at nearly every call, as with placeholder counts, would bury the other events.
    if (places.length > Math.max(MAX_PLACES, points.length / 10)) continue;
    for (const { call } of places) if (call !== null) mark(call, 'gap');
  }
  const ends = [points[0], points.at(-1)];
  const sizes = ends.map((it) => it?.input_tokens ?? 0);
  const peak = maxOf(points, (it) => it.input_tokens);
  const growth = `${sizes.map(roughly).join(' to ')} tokens in ${counted(points.length, 'call')}`;
  const clock = clockIn(run.time_zone);
  const [from = '', until = ''] = ends.map((it) =>
    it?.time ? clock(it.time) : `call ${it?.call}`,
  );
  const cuts = compactions.map(
    (it) =>
      `${it.recorded ? 'Compacted' : 'Cut, with no compaction on record,'} before call ${it.call}: ${roughly(it.tokens_before)} to ${roughly(it.tokens_after)}`,
  );
  const hidden = cuts.splice(MAX_PLACES);
  return {
    kind: 'context',
    title: `Context: ${growth}${peak > Math.max(...sizes) ? `, with a peak of ${roughly(peak)}` : ''}`,
    points: drawn,
    ends: [from, until],
    notes: present(cuts, hidden.length > 0 && `${more(hidden)}.`),
  };
}

function sourcesTable(sources: readonly ContextSource[]): Table {
  const sumOf = (some: readonly ContextSource[]): number => sumBy(some, (it) => it.tokens);
  const lines = firstFew(sources, MAX_SOURCES, (rest): ContextSource => {
    return { kind: 'tool', tool: `${rest.length} more`, uses: null, tokens: sumOf(rest) };
  }).map((it) => ({
    ...it,
    label: it.tool ?? SOURCE_NAMES[it.kind],
    bar: it.tokens / sumOf(sources),
  }));
  const how = ['Judged by how much the input grew after each call.'];
  return tableOf({ title: 'What filled it', label: 'Results of', notes: how, whole: true }, lines, [
    { title: 'Uses', cell: (it) => it.uses !== null && digits(it.uses) },
    { title: 'Tokens', cell: (it) => tokens(it.tokens) },
    { title: 'Share', cell: (it) => shareText(it.bar) },
  ]);
}

function missTable(run: Story): Table {
  const { cache_misses: misses, extraCost, money } = run;
  const share = quotient(extraCost, run.spending.cost.seen);
  const cost = share ? ` cost ${money(extraCost)} extra, ${shareText(share)} of the run` : '';
  const title = `${digits(misses.length)} cache miss${misses.length === 1 ? '' : 'es'}${cost}`;
  const hasSubagents = misses.some(({ thread }) => thread !== run.context?.thread);
  const timeCell = timeCellIn(run.time_zone);
  const lines = misses.map((it) => ({
    ...it,
    label: timeCell(it.time),
    extra: it.extra_cost_nano_usd,
  }));
  return tableOf({ title, label: 'Time', whole: true }, lines, [
    {
      title: 'Thread',
      left: true,
      mayBeEmpty: true,
      cell: (it) => hasSubagents && (it.subagent ?? it.thread),
    },
    { title: 'Call', cell: (it) => digits(it.call) },
    { title: { full: 'Sent again', short: 'Resent' }, cell: (it) => tokens(it.tokens) },
    { title: 'Extra', cell: ({ extra }) => (extra === null ? 'no price' : money(extra)) },
    { title: 'Likely cause', left: true, cell: causeWords },
  ]);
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

function gapItems({ gaps, mainFile, money }: Story): Item[] {
  const where = ({ places, example }: RunGap): string => {
    const calls = unique(places.flatMap(({ call }) => call ?? [])).sort((a, b) => a - b);
    const [{ file, line } = example] = places;
    const at = file === mainFile ? `line ${line}` : `${fileName(file)}:${line}`;
    if (places.length > MAX_PLACES) return `in ${digits(places.length)} places, from ${at}`;
    const near = `near call${calls.length > 1 ? 's' : ''} ${listed(calls.map(digits))}, `;
    return `${calls.length > 0 ? near : ''}${places.length > 1 ? 'from' : 'at'} ${at}`;
  };
  return largestCausesFirst(gaps).map((gap) => ({
    text: `${gap.code} (${present(KIND_NAMES[gap.kind], causeSize(gap, money, OR_MORE)).join(', ')}) ${where(gap)}`,
    details: [gap.summary],
  }));
}

function shareText(share: number): string {
  const percent = Math.round(share * 100);
  return percent === 0 && share > 0 ? '<1%' : `${percent}%`;
}

function duration(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes} min`;
  if (minutes >= 48 * 60) return `${Math.round(minutes / 1440)} days`;
  return `${Math.floor(minutes / 60)} h${minutes % 60 === 0 ? '' : ` ${minutes % 60} min`}`;
}
