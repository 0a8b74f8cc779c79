import { printable } from './escape.js';

export type Cell = string | number | null | undefined;

/** A spreadsheet would run text that begins like a formula. */
const FORMULA = /^\s*[=+\-@]|^[\t\r]/;
const NEEDS_QUOTES = /[",\r\n;]/;

/** One row of RFC 4180 CSV. An unknown is an empty cell. */
export function csvRow(cells: readonly Cell[]): string {
  return `${cells.map(csvCell).join(',')}\n`;
}

function csvCell(cell: Cell): string {
  if (typeof cell !== 'string') return String(cell ?? '');
  const text = printable(FORMULA.test(cell) ? `'${cell}` : cell);
  return NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}
