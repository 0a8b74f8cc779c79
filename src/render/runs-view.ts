/** The list of `runs`, as a screen and as CSV. */
import type { RunList, RunRow } from '../analysis/run-list.js';
import { spendingOf } from '../analysis/spending.js';
import { maxOf } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import { present, viewOf, type Table, type View } from './blocks.js';
import { csvTable, figureColumns } from './csv.js';
import {
  caveatsOf,
  commandOn,
  dateIn,
  priceLines,
  skippedLine,
  sourceCaveats,
} from './source-words.js';
import {
  callsCell,
  costCell,
  amountInDoubt,
  labeller,
  MISSING_TITLE,
  missingWords,
  tokensCell,
} from './tables.js';
import { inShort, tokens, type Cell } from './words.js';

const SHORT_TASK = 12;

const ORDER_WORDS: Record<RunList['sorted_by'], string> = {
  cost: 'the costliest first',
  tokens: 'the most tokens first',
  calls: 'the most calls first',
  context: 'the largest context first',
  date: 'the latest first',
};

export function runsView(list: RunList, paths: readonly string[] = []): View {
  const { runs, others, sorted_by: order } = list;
  const count = others
    ? `${digits(runs.length)} of ${counted(runs.length + others.runs, 'run')}`
    : counted(runs.length, 'run');
  const rest = others && spendingOf(others.model_usage);
  const unsized = rest ? amountInDoubt(rest).unsizedRuns : 0;
  const notes = present(
    rest !== null &&
      `The other ${counted(others?.runs ?? 0, 'run')} (--top lists more): ${costCell(rest, moneyUpTo(rest.cost.least))}` +
        (unsized > 0 ? `, with ${digits(unsized)} unsized.` : '.'),
    ...priceLines(list),
    skippedLine(list.skipped),
  );
  return viewOf('Runs', [
    { kind: 'lead', text: `${count}, ${ORDER_WORDS[order]}`, notes: caveatsOf(list) },
    { kind: 'table', title: '', ...runsTable(runs, list.time_zone), notes },
    {
      kind: 'next',
      text: `More on a run: ${commandOn(paths, 'show', runs[0]?.short_id)}.`,
    },
  ]);
}

export function runsTable(runs: readonly RunRow[], timeZone?: string): Table {
  const date = dateIn(timeZone);
  const projectOf = labeller(
    'project',
    runs.flatMap(({ project }) => project ?? []),
  );
  const rows = runs.map((run) => ({ run, spending: spendingOf(run.model_usage) }));
  const largest = maxOf(rows, ({ spending }) => spending.cost.least);
  const money = moneyUpTo(largest);
  const hasTasks = runs.some(({ labels }) => labels.task !== undefined);

  const titles: Cell[] = [
    'Date',
    'Harness',
    'Project',
    ...(hasTasks ? ['Task'] : []),
    'Calls',
    'Tokens',
    { full: 'Peak context', short: 'Peak' },
    { full: 'Est. cost', short: 'Cost' },
    MISSING_TITLE,
    'State',
  ];
  const placesOf = (...names: string[]): number[] =>
    names.map((name) => titles.map(inShort).indexOf(name)).filter((at) => at >= 0);

  return {
    head: { label: 'Run', cells: titles },
    rows: rows.map(({ run, spending }) => ({
      label: run.short_id,
      cells: [
        run.started_at ? date(run.started_at) : '',
        run.harness,
        run.project === null ? '' : projectOf(run.project),
        ...(hasTasks ? [taskCell(String(run.labels.task ?? ''))] : []),
        callsCell(spending),
        tokensCell(spending.total),
        run.peak_context_tokens === null ? 'n/a' : tokens(run.peak_context_tokens),
        costCell(spending, money),
        missingWords(spending, money),
        stateWord(run),
      ],
      bar: largest > 0 ? spending.cost.least / largest : undefined,
    })),
    left: placesOf('Date', 'Harness', 'Project', 'Task', 'State'),
    optional: placesOf('Task', 'Missing', 'Tokens'),
    spare: placesOf('Peak', 'Harness', 'Calls', 'Project'),
    whole: true,
  };
}

function taskCell(task: string): Cell {
  return {
    full: task,
    short: task.length > SHORT_TASK ? `${task.slice(0, SHORT_TASK - 1)}…` : task,
  };
}

export function stateWord({ state, assumed }: RunRow): string {
  return state === 'exact' && assumed.length > 0 ? 'assumed' : state;
}

export function runsCsv(list: RunList): Iterable<string> {
  const rows = list.runs.map((run) => ({
    id: run.id,
    short_id: run.short_id,
    started_at: run.started_at,
    harness: run.harness,
    project: run.project,
    task: run.labels.task,
    calls: run.calls,
    peak_context_tokens: run.peak_context_tokens,
    ...figureColumns(run.model_usage),
    run_assumed: run.assumed.join(' '),
    price_list: run.model_usage.cost.price_list,
  }));
  const cut = list.others && `--top left out ${counted(list.others.runs, 'run')}.`;
  return csvTable(rows, list, present(...sourceCaveats(list), cut ?? false));
}
