/** The rows of `calls`, as a table, as CSV and as JSON Lines. */
import type { Call } from '../analysis/calls.js';
import { unique } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import type { CallList } from '../pipeline/calls.js';
import { notes, tableOf, viewOf, type ColumnOf, type View } from './blocks.js';
import { csvTable, type Columns } from './csv.js';
import { safeJson } from './escape.js';
import { caveatsOf, skippedLine, sourceCaveats, timeCellIn } from './source-words.js';
import { labeller, unnamedModel } from './tables.js';
import { COST_TITLE, inFull, inShort, MARKS, stateWord, tokens, type Cell } from './words.js';

const MAX_TABLE_ROWS = 1000;

interface Line extends Call {
  label: string;
  likelyModel: string | undefined;
}

export function* callsJsonl({ calls }: CallList): Iterable<string> {
  for (const call of calls) yield `${safeJson(call)}\n`;
}

export function callsCsv(list: CallList): Iterable<string> {
  return csvTable(list.calls as Iterable<object> as Iterable<Columns>, list, sourceCaveats(list));
}

/** Rows stand under the name of their file, which is too long to be a column. */
export function callsView(list: CallList): View {
  const lines: Line[] = [];
  let hidden = 0;
  for (const { calls, likely_model: likelyModel } of list.runs) {
    for (const call of calls) {
      if (lines.length === MAX_TABLE_ROWS) hidden++;
      else lines.push({ ...call, label: String(call.line).padStart(4), likelyModel });
    }
  }
  const table = tableOf({ label: 'Line', whole: true }, lines, columnsFor(lines, list.time_zone));
  const rows = table.rows.flatMap((row, at) => {
    const [{ file, run, run_state, run_assumed }, previous] = [lines[at] as Line, lines[at - 1]];
    const label = `${file} (${stateWord(run_state, run_assumed ?? '')} run)`;
    const isNewFile = file !== previous?.file || run !== previous.run;
    return isNewFile ? [{ label, cells: [], bold: true }, row] : row;
  });
  return viewOf('Calls', [
    { ...table, rows },
    notes(
      lines.length === 0 && 'No call was recorded.',
      hidden > 0 && `${digits(hidden)} more rows: use --format csv or jsonl.`,
      lines.some(({ kind }) => kind === 'remainder') &&
        '(rest): what a summary holds beyond the calls that are listed.',
      list.inexactRuns > 0 &&
        `${counted(list.inexactRuns, 'run')} may have calls that are not here; \`audit\` says why.`,
      caveatsOf(list),
      skippedLine(list.skipped),
    ),
  ]);
}

function columnsFor(lines: readonly Line[], timeZone: string | undefined): ColumnOf<Line>[] {
  const timeCell = timeCellIn(timeZone);
  const labelOf = labeller('model', lines, ({ model }) => model);
  const modelCell = (line: Line): Cell => {
    const model = line.model === null ? unnamedModel(line.likelyModel) : labelOf(line);
    const rest = line.kind === 'remainder' ? ' (rest)' : '';
    return { full: inFull(model) + rest, short: inShort(model) + rest };
  };
  const figure = (value: number | null, show: (value: number) => Cell = tokens): Cell =>
    value === null ? MARKS.incomplete : show(value);
  return [
    { title: 'Time', left: true, mayBeEmpty: true, cell: (it) => timeCell(it.time) },
    { title: 'Model', left: true, cell: modelCell },
    { title: 'Subagent', left: true, mayBeEmpty: true, cell: (it) => it.subagent },
    { title: 'Input', cell: (it) => figure(it.input_tokens) },
    { title: 'Cache read', optional: 1, cell: (it) => figure(it.cached_input_tokens) },
    { title: 'Cache write', optional: 2, cell: (it) => figure(it.cache_write_input_tokens) },
    { title: 'Output', cell: (it) => figure(it.output_tokens) },
    // Most calls cost less than a cent or two, so they always get four places.
    { title: COST_TITLE, cell: (it) => figure(it.estimated_cost_nano_usd, moneyUpTo(0)) },
    {
      title: 'Tools',
      left: true,
      optional: 3,
      mayBeEmpty: true,
      cell: (it) => unique(it.tools).join(' '),
    },
  ];
}
