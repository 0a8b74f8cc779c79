import type { Call } from '../analysis/calls.js';
import { UNKNOWN_KEY } from '../analysis/group.js';
import type { CallList } from '../pipeline/calls.js';
import type { Row } from './blocks.js';
import { csvRow } from './csv.js';
import { safeJson } from './escape.js';
import { page, paragraph, table, type Style } from './terminal.js';
import { assumption, counted, digits, inFull, MARKS } from './words.js';

const MAX_TABLE_ROWS = 1000;

export function* callsJsonl({ calls }: CallList): Iterable<string> {
  for (const call of calls) yield `${safeJson(call)}\n`;
}

export function* callsCsv({ calls }: CallList): Iterable<string> {
  let isFirst = true;
  for (const call of calls) {
    if (isFirst) yield csvRow(Object.keys(call));
    isFirst = false;
    yield csvRow(Object.values(call));
  }
}

/** Rows stand under the name of their file, which is too long to be a column. */
export function callsText({ calls, assumed, inexactRuns }: CallList, style: Style): string {
  const head = { label: 'Line  Model', cells: ['Input', 'Cache read', 'Cache write', 'Output'] };
  const rows: Row[] = [];
  let previous: Call | undefined;
  let count = 0;
  for (const call of calls) {
    if (++count > MAX_TABLE_ROWS) continue;
    if (call.file !== previous?.file || call.run !== previous.run) {
      rows.push({ label: `${call.file} (${call.run_state} run)`, cells: [], bold: true });
    }
    rows.push(rowOf((previous = call)));
  }
  const notes = [
    count > MAX_TABLE_ROWS &&
      `${digits(count - MAX_TABLE_ROWS)} more rows: use --format csv or jsonl.`,
    rows.some(({ label }) => inFull(label).endsWith('(rest)')) &&
      '(rest): what a summary holds beyond the calls that are listed.',
    inexactRuns > 0 &&
      `${counted(inexactRuns, 'run')} may have calls that are not here; \`audit\` says why.`,
    assumed.length > 0 && assumption(assumed),
  ];
  return page([
    table({ head, rows }, style),
    notes.flatMap((it) => (it ? paragraph(it, style) : [])).join('\n'),
  ]);
}

function rowOf(call: Call): Row {
  const counts = [
    call.input_tokens,
    call.cached_input_tokens,
    call.cache_write_input_tokens,
    call.output_tokens,
  ];
  const model = call.model ?? UNKNOWN_KEY;
  return {
    label: `${String(call.line).padStart(4)}  ${model}${call.kind === 'remainder' ? ' (rest)' : ''}`,
    cells: counts.map((count) => (count === null ? MARKS.incomplete : digits(count))),
  };
}
