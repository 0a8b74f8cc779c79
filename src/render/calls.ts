/** The rows of `calls`, as a table, as CSV and as JSON Lines. */
import type { Call } from '../analysis/calls.js';
import { unique } from '../collections.js';
import { counted, digits, moneyUpTo } from '../numbers.js';
import type { CallList } from '../pipeline/calls.js';
import { present, viewOf, type Row, type View } from './blocks.js';
import { csvTable, type Columns } from './csv.js';
import { safeJson } from './escape.js';
import { caveatsOf, clockIn, skippedLine, sourceCaveats } from './source-words.js';
import { labeller, unnamedModel } from './tables.js';
import { inFull, inShort, MARKS, tokens, type Cell } from './words.js';

const MAX_TABLE_ROWS = 1000;
const TITLES = [
  'Time',
  'Model',
  'Subagent',
  'Input',
  'Cache read',
  'Cache write',
  'Output',
  { full: 'Est. cost', short: 'Cost' },
  'Tools',
];

export function* callsJsonl({ calls }: CallList): Iterable<string> {
  for (const call of calls) yield `${safeJson(call)}\n`;
}

export function callsCsv(list: CallList): Iterable<string> {
  return csvTable(list.calls as Iterable<object> as Iterable<Columns>, list, sourceCaveats(list));
}

/** Rows stand under the name of their file, which is too long to be a column. */
export function callsView(list: CallList): View {
  const likelyModels = new Map<Call, string | undefined>();
  let count = 0;
  for (const { calls, likely_model } of list.runs) {
    for (const call of calls) if (++count <= MAX_TABLE_ROWS) likelyModels.set(call, likely_model);
  }
  const shown = [...likelyModels.keys()];
  const clock = clockIn(list.time_zone);
  const modelOf = labeller(
    'model',
    shown.flatMap(({ model }) => model ?? []),
  );
  // Most calls cost less than a cent or two, so they always get four places.
  const money = moneyUpTo(0);
  const rows = shown.flatMap((call, at): Row[] => {
    const previous = shown[at - 1];
    const isNewFile = call.file !== previous?.file || call.run !== previous.run;
    const state = call.run_state === 'exact' && call.run_assumed ? 'assumed' : call.run_state;
    const time = call.time ? clock(call.time) : '';
    const model = call.model === null ? unnamedModel(likelyModels.get(call)) : modelOf(call.model);
    const rest = call.kind === 'remainder' ? ' (rest)' : '';
    const counts = [
      call.input_tokens,
      call.cached_input_tokens,
      call.cache_write_input_tokens,
      call.output_tokens,
    ];
    const cells = [
      { full: time, short: time.slice(5) },
      { full: inFull(model) + rest, short: inShort(model) + rest },
      call.subagent ?? '',
      ...counts.map((it): Cell => (it === null ? MARKS.incomplete : tokens(it))),
      call.estimated_cost_nano_usd === null
        ? MARKS.incomplete
        : money(call.estimated_cost_nano_usd),
      unique(call.tools).join(' '),
    ];
    const heading = { label: `${call.file} (${state} run)`, cells: [], bold: true };
    return [...(isNewFile ? [heading] : []), { label: String(call.line).padStart(4), cells }];
  });
  const isUsed = (at: number): boolean => rows.some(({ cells }) => inFull(cells[at] ?? '') !== '');
  const head = { label: 'Line', cells: TITLES.map((title, at) => (isUsed(at) ? title : '')) };
  const lines = present(
    count === 0 && 'No call was recorded.',
    count > MAX_TABLE_ROWS &&
      `${digits(count - MAX_TABLE_ROWS)} more rows: use --format csv or jsonl.`,
    shown.some(({ kind }) => kind === 'remainder') &&
      '(rest): what a summary holds beyond the calls that are listed.',
    list.inexactRuns > 0 &&
      `${counted(list.inexactRuns, 'run')} may have calls that are not here; \`audit\` says why.`,
    ...caveatsOf(list),
    skippedLine(list.skipped),
  );
  return viewOf('Calls', [
    { kind: 'table', title: '', head, rows, left: [0, 1, 2, 8], optional: [4, 5, 8], whole: true },
    { kind: 'notes', lines },
  ]);
}
