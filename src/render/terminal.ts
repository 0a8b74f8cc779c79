/** Tables and paragraphs that fit a terminal's width. All text is made printable here. */
import { Chalk, supportsColor, type ChalkInstance } from 'chalk';
import Grid from 'cli-table3';
import widthOf from 'string-width';
import { maxOf, sumBy } from '../collections.js';
import { headOf, type Row, type Table } from './blocks.js';
import { printable, withoutWorkflowCommands } from './escape.js';
import { inFull, inShort, MARKS, UNSIZED_MARK, type Cell } from './words.js';

export type Style = ChalkInstance & {
  readonly width: number;
  /** False for a file or a pipe, where nothing wraps and a long path is best left whole. */
  readonly hasEdge: boolean;
};

const DEFAULT_WIDTH = 80;
/** Longer lines of prose are hard to read, however wide the terminal is. */
const MAX_PROSE_WIDTH = 120;
const GAP = 2;
/** How far words may be cut: labels while spare columns remain, then any words, and spare ones. */
const LEAST_WIDTH = { label: 24, words: 10, spare: 7 };
const BAR_WIDTH = { least: 6, most: 20 };
/** cli-table3 takes time that grows with the square of its rows. */
const ROWS_PER_GRID = 50;
const BORDERS = ['top', 'bottom', 'left', 'right', 'mid'].flatMap((side) =>
  ['', '-mid', '-left', '-right'].map((corner) => [side + corner, '']),
);

/** Output that goes to a file has no colour, and does not depend on the terminal's size. */
export function styleFor(toStdout: boolean, width?: number): Style {
  const isColoured = toStdout && !process.env.NO_COLOR && supportsColor;
  const columns = Number(process.env.COLUMNS) || (toStdout && process.stdout.columns);
  return Object.assign(new Chalk({ level: isColoured ? 1 : 0 }), {
    width: width ?? (columns || DEFAULT_WIDTH),
    hasEdge: Boolean(width ?? columns),
  });
}

/** One column of a table, with the head first. */
interface Column {
  cells: Cell[];
  isLeft: boolean;
  /** Zero while the column is left out. */
  width: number;
  form: (cell: Cell) => string;
}

/** A row never wraps, and no digit is ever cut. */
export function table(content: Table, style: Style): string {
  const all = [headOf(content), ...content.rows];
  const rows = all.filter(({ cells }) => cells.length > 0);
  const columns = fittedColumns(content, rows, style.width);
  const lines = gridLines(columns, rows.length);
  const barWidth = Math.min(BAR_WIDTH.most, style.width - spanOf(columns) - GAP);
  let next = 0;
  return all
    .map((row, index) => {
      const paint = index === 0 ? style.dim : row.bold ? style.bold : String;
      if (row.cells.length === 0) return paint(cutFromStart(inFull(row.label), style.width));
      const line = lines[next++] ?? '';
      const bar = barWidth >= BAR_WIDTH.least ? barOf((row.bar ?? 0) * barWidth) : '';
      const figures = paint(colourMarks(bar ? line : line.trimEnd(), style));
      return bar ? figures + ' '.repeat(GAP) + style.cyan(bar) : figures;
    })
    .join('\n');
}

/**
 * Starts from the narrowest layout, and then spends what room is left: first on every digit of the
 * counts, then on whole labels, the most wanted optional column, whole words, and the other columns.
 */
function fittedColumns({ columns: given }: Table, rows: Row[], room: number): Column[] {
  const labels = newColumn(rows.map(labelOf), true);
  const others = given.map(({ left = false, optional = 0, spare = 0 }, at) => {
    const cells = withHangingMarks(rows.map((row) => row.cells[at] ?? ''));
    return { ...newColumn(cells, left), optional, spare };
  });
  const inOrderOf = (rank: 'optional' | 'spare'): Column[] =>
    others.filter((it) => it[rank] > 0).sort((a, b) => a[rank] - b[rank]);
  const columns = [labels, ...others];
  const extras = inOrderOf('optional');
  for (const column of extras) column.width = 0;
  const needed = others.filter((column) => !extras.includes(column));
  const counts = needed.filter(({ cells }) => cells.some(isCount));
  const words = needed.filter((column) => !counts.includes(column)).reverse();

  const widen = (group: readonly Column[], form = inFull): boolean => {
    const widened = group.map((column) => newColumn(column.cells, column.isLeft, form));
    const fits = spanOf(columns) - spanOf(group) + spanOf(widened) <= room;
    if (fits) group.forEach((column, at) => Object.assign(column, widened[at]));
    return fits;
  };
  widen(counts);
  for (const column of [labels, ...extras.slice(0, 1), ...words, ...extras.slice(1)]) {
    // An optional column of words is better short than left out.
    if (!widen([column]) && !column.cells.some(isCount)) widen([column], inShort);
  }
  squeeze(columns, inOrderOf('spare'), room);
  return columns.filter(({ width }) => width > 0);
}

/** If even the short forms are too wide, spare columns give way, and then the longest words. */
function squeeze(columns: readonly Column[], spares: readonly Column[], room: number): void {
  const cut = (group: readonly Column[], least: number): void => {
    while (spanOf(columns) > room) {
      const [widest] = group.filter(({ isLeft }) => isLeft).sort((a, b) => b.width - a.width);
      if (!widest || widest.width <= least) return;
      widest.width--;
    }
  };
  const slackOf = ({ isLeft, width }: Column): number =>
    isLeft ? Math.max(0, width - LEAST_WIDTH.spare) : 0;
  if (spares.length > 0) cut(columns.slice(0, 1), LEAST_WIDTH.label);
  for (const column of spares) {
    if (spanOf(columns) - sumBy(spares, slackOf) > room) column.width = 0;
  }
  cut(spares, LEAST_WIDTH.spare);
  cut(columns, LEAST_WIDTH.words);
}

function newColumn(cells: Cell[], isLeft: boolean, form = inShort): Column {
  const width = maxOf(cells, (cell) => widthOf(printable(form(cell))));
  return { cells, isLeft, width, form };
}

/** Pads the cells that have no `*` after them, so that the digits of a column stay in line. */
function withHangingMarks(cells: Cell[]): Cell[] {
  const isMarked = (cell: Cell): boolean => inFull(cell).endsWith(UNSIZED_MARK);
  if (!cells.some(isMarked)) return cells;
  return cells.map((cell, row) => (row === 0 || isMarked(cell) ? cell : `${inFull(cell)} `));
}

function labelOf({ label, nested }: Row): Cell {
  return nested ? { full: `  ${inFull(label)}`, short: `  ${inShort(label)}` } : label;
}

function isCount(cell: Cell): boolean {
  return typeof cell !== 'string' && /^\W?\d[\d,]*$/.test(cell.full);
}

/** The width of these columns with the gaps between them. */
function spanOf(columns: readonly Column[]): number {
  return sumBy(columns, ({ width }) => width && width + GAP) - GAP;
}

function gridLines(columns: readonly Column[], rowCount: number): string[] {
  const lines: string[] = [];
  for (let first = 0; first < rowCount; first += ROWS_PER_GRID) {
    const grid = new Grid({
      chars: { ...Object.fromEntries(BORDERS), middle: ' '.repeat(GAP) },
      style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [], compact: true },
      colAligns: columns.map(({ isLeft }) => (isLeft ? 'left' : 'right')),
      colWidths: columns.map(({ width }) => width),
    });
    for (let row = first; row < Math.min(rowCount, first + ROWS_PER_GRID); row++) {
      grid.push(columns.map(({ cells, form }) => printable(form(cells[row] ?? ''))));
    }
    lines.push(...grid.toString().split('\n'));
  }
  return lines;
}

function barOf(length: number): string {
  const halves = Math.round(length * 2);
  return '━'.repeat(halves >> 1) + (halves % 2 === 1 ? '╸' : '');
}

/** The end of a path says the most. */
function cutFromStart(text: string, width: number): string {
  const whole = printable(text);
  return whole.length > width ? `…${whole.slice(1 - width)}` : whole;
}

const BREAKS = /(?<!--assume|--metric|--tolerate|`fabric-usage) (?!\(\d)/;

/** Breaks at spaces, and keeps an option or a code with what follows, so that it can be copied. */
export function paragraph(text: string, style: Style, indent = '', hanging = indent): string {
  const width = Math.min(style.width, MAX_PROSE_WIDTH);
  const longestWord = style.hasEdge ? style.width - hanging.length : Infinity;
  const lines: string[] = [];
  const margin = (): string => (lines.length === 0 ? indent : hanging);
  let line = '';
  for (const word of printable(text).split(BREAKS)) {
    for (const [at, piece] of piecesOf(word, longestWord).entries()) {
      if (line !== '' && (at > 0 || widthOf(`${margin()}${line} ${piece}`) > width)) {
        lines.push(margin() + line);
        line = piece;
      } else line = line === '' ? piece : `${line} ${piece}`;
    }
  }
  return [...lines, margin() + line].join('\n');
}

/** Divides a word that no line can hold: JSON after a comma, and a path after a slash. */
function piecesOf(word: string, width: number): string[] {
  if (widthOf(word) <= width) return [word];
  let start = '';
  for (const letter of word) {
    if (start !== '' && widthOf(start + letter) > width) break;
    start += letter;
  }
  const end = [',', '/', '\\'].map((it) => start.lastIndexOf(it) + 1).find((at) => at > 1);
  const first = start.slice(0, end);
  return first === word ? [word] : [first, ...piecesOf(word.slice(first.length), width)];
}

/** Joins the blocks that have any text, with a blank line between them. */
export function page(blocks: readonly string[]): string {
  return withoutWorkflowCommands(`${blocks.filter((block) => block !== '').join('\n\n')}\n`);
}

const MARKED = /(?<=^| )([~?])[<$\d,.%kMB]*(?= |$)/gm;

export function colourMarks(text: string, style: Style): string {
  return text.replace(MARKED, (figure, mark) =>
    mark === MARKS.unverified ? style.yellow(figure) : style.red(figure),
  );
}
