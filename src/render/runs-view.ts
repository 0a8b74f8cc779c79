/** The list of `runs`, as a screen and as CSV. */
import type { RunList, RunRow } from '../analysis/run-list.js';
import { maxOf } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import { tableOf, viewOf, type Table, type View } from './blocks.js';
import { csvTable, figureColumns } from './csv.js';
import {
  caveatsOf,
  commandOn,
  dateIn,
  priceLines,
  skippedLine,
  sourceCaveats,
} from './source-words.js';
import { spendingOf, wordsFor } from './spending.js';
import { labeller } from './tables.js';
import { COST_TITLE, MISSING_TITLE, present, stateWord, tokens, type Cell } from './words.js';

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
  const all = counted(runs.length + (others?.runs ?? 0), 'run');
  const count = others ? `${digits(runs.length)} of ${all}` : all;
  const notes = present(others && othersLine(others), priceLines(list), skippedLine(list.skipped));
  return viewOf('Runs', [
    { kind: 'lead', text: `${count}, ${ORDER_WORDS[order]}`, notes: caveatsOf(list) },
    { ...runsTable(runs, list.time_zone), notes },
    { kind: 'next', text: `More on a run: ${commandOn(paths, 'show', runs[0]?.short_id)}.` },
  ]);
}

function othersLine({ runs, model_usage }: NonNullable<RunList['others']>): string {
  const { cost, unsizedRuns } = wordsFor(spendingOf(model_usage));
  const unsized = unsizedRuns > 0 ? `, with ${digits(unsizedRuns)} unsized` : '';
  return `The other ${counted(runs, 'run')} (--top lists more): ${cost}${unsized}.`;
}

export function runsTable(runs: readonly RunRow[], timeZone?: string): Table {
  const date = dateIn(timeZone);
  const projectOf = labeller('project', runs, ({ project }) => project);
  const spent = runs.map((run) => ({ run, spending: spendingOf(run.model_usage) }));
  const largest = maxOf(spent, ({ spending }) => spending.cost.least);
  const lines = spent.map(({ run, spending }) => ({
    run,
    label: run.short_id,
    bar: largest > 0 ? spending.cost.least / largest : undefined,
    ...wordsFor(spending, moneyUpTo(largest)),
  }));
  const hasTasks = runs.some(({ labels }) => labels.task !== undefined);
  const peak = { full: 'Peak context', short: 'Peak' };
  return tableOf({ label: 'Run', whole: true }, lines, [
    { title: 'Date', left: true, cell: ({ run }) => run.started_at && date(run.started_at) },
    { title: 'Harness', left: true, spare: 2, cell: ({ run }) => run.harness },
    { title: 'Project', left: true, spare: 4, cell: ({ run }) => projectOf(run) },
    hasTasks && { title: 'Task', left: true, optional: 1, cell: ({ run }) => taskCell(run) },
    { title: 'Calls', spare: 3, cell: (it) => it.calls },
    { title: 'Tokens', optional: 3, cell: (it) => it.total },
    { title: peak, spare: 1, cell: ({ run }) => tokens(run.peak_context_tokens) },
    { title: COST_TITLE, cell: (it) => it.cost },
    { title: MISSING_TITLE, optional: 2, cell: (it) => it.missingInWords },
    { title: 'State', left: true, cell: ({ run }) => stateWord(run.state, run.assumed) },
  ]);
}

function taskCell({ labels }: RunRow): Cell {
  const full = String(labels.task ?? '');
  return { full, short: full.length > SHORT_TASK ? `${full.slice(0, SHORT_TASK - 1)}…` : full };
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
    run_assumed: run.assumed,
    price_list: run.model_usage.cost.price_list,
  }));
  const cut = list.others && `--top left out ${counted(list.others.runs, 'run')}.`;
  return csvTable(rows, list, present(sourceCaveats(list), cut));
}
