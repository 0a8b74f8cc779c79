/** A view's content, as plain text in blocks. The terminal, Markdown and HTML each lay it out. */
import type { State } from '../accounting/tally.js';
import type { BlamedGap } from '../analysis/blame.js';
import { digits } from '../numbers.js';
import { present, type Absent, type Cell, type Some } from './words.js';

export interface View {
  title: string;
  blocks: readonly Block[];
}

/** The title stands directly above a block, and the notes directly under it. */
interface Captions {
  title?: string;
  notes?: readonly string[];
  /** True if the view has chosen what to show, so that a terminal must not cut it short. */
  whole?: boolean;
}

export type Block = Captions &
  (
    | { kind: 'lead'; text: string; passed?: boolean }
    | { kind: 'notes' }
    /** Our own words alone, in which commands and options are set as code. */
    | { kind: 'next'; text: string }
    | Table
    | { kind: 'list'; items: readonly Item[] }
    | { kind: 'gaps'; items: readonly BlamedGap[] }
    | ContextChart
    // Only a page draws the rest.
    | { kind: 'tiles'; items: readonly Tile[] }
    | { kind: 'chart'; items: readonly Bar[] }
    | Timeline
  );

export interface Table extends Captions {
  kind: 'table';
  /** What stands above the rows' labels. */
  label: string;
  columns: readonly Column[];
  rows: readonly Row[];
}

export interface Column {
  title: Cell;
  /** True for words. Figures align right. */
  left?: boolean;
  /** Set if a narrow screen may leave it out. It keeps 1 before 2, and so on. */
  optional?: number;
  /** Set if it is cut or left out before the labels, which tell the rows apart, are. 1 goes first. */
  spare?: number;
}

export interface Row {
  label: Cell;
  /** A row with no cells is a line of text between the rows, such as a heading. */
  cells: readonly Cell[];
  bold?: boolean;
  /** True for a part of the row above. */
  nested?: boolean;
  /** The length of a bar beside the row, from 0 to 1. It is drawn where there is room. */
  bar?: number;
}

export interface Item {
  text: string;
  details?: readonly string[];
}

export interface Bar {
  label: string;
  /** The figure in words, with its mark. */
  text: string;
  state: State;
  /** The subtotals by state, so that one broken run does not mark the whole bar. */
  parts: readonly { state: State; value: number }[];
  /** What may be missing, drawn as a lighter band. Null: it has no size, so the bar is left open. */
  allowance: number | null;
}

/** A headline figure. */
export interface Tile {
  label: string;
  value: string;
  aside: string;
}

/** Cost over time, in nano-USD. */
export interface Timeline {
  kind: 'timeline';
  series: readonly string[];
  periods: readonly {
    label: string;
    /** One for each series. */
    costs: readonly number[];
    /** False if the costs are floors. */
    isExact: boolean;
    allowance: number;
    /** True if more may be missing than the allowance. */
    unsized: boolean;
  }[];
}

/** A conversation's input tokens, call by call, with the calls at which something happened. */
export interface ContextChart {
  kind: 'context';
  points: readonly { tokens: number; events: readonly ContextEvent[] }[];
  /** What to write under the first and the last call. */
  ends: readonly [string, string];
}

export const CONTEXT_EVENTS = ['compaction', 'cache miss', 'context cut', 'gap'] as const;
export type ContextEvent = (typeof CONTEXT_EVENTS)[number];

/** Every format shows a list of this length in full. */
export const FEW_ITEMS = 4;

/** Leaves out the tables and lists that have nothing to show. */
export function viewOf(title: string, blocks: readonly Some<Block>[]): View {
  const isEmpty = (block: Block): boolean =>
    ('rows' in block && block.rows.length === 0) || ('items' in block && block.items.length === 0);
  return { title, blocks: present<Block>(...blocks).filter((block) => !isEmpty(block)) };
}

export function notes(...lines: Some<string>[]): Block | false {
  const said = present(...lines);
  return said.length > 0 && { kind: 'notes', notes: said };
}

export interface ColumnOf<Line> extends Column {
  cell(line: Line): Cell | Absent;
  /** True if it is left out when it has nothing to show. */
  mayBeEmpty?: boolean;
}

/** Makes a row of each line, and asks each column for its cell. `rest` tells of lines left out. */
export function tableOf<Line extends Omit<Row, 'cells'>>(
  { rest, ...heading }: Captions & { label: string; rest?: string | false },
  lines: readonly Line[],
  given: readonly (ColumnOf<NoInfer<Line>> | Absent)[],
): Table {
  const columns = present<ColumnOf<Line>>(given).filter(
    (it) => !it.mayBeEmpty || lines.some(it.cell),
  );
  const rows: Row[] = lines.map((line) => ({
    ...line,
    cells: columns.map((it) => it.cell(line) || ''),
  }));
  if (rest) rows.push({ label: rest, cells: [] });
  return { kind: 'table', ...heading, columns, rows };
}

export function headOf({ label, columns }: Table): Row {
  return { label, cells: columns.map(({ title }) => title) };
}

/** The first few, and one that stands for the rest. A single one that is left over is kept. */
export function firstFew<T>(all: readonly T[], max: number, rest: (others: T[]) => T): T[] {
  return all.length <= max + 1 ? [...all] : [...all.slice(0, max), rest(all.slice(max))];
}

export function firstRows({ rows, columns }: Table, max: number): Row[] {
  return firstFew(rows, max, (rest) => ({ label: more(rest), cells: columns.map(() => '') }));
}

export function firstItems(items: readonly Item[], max: number): Item[] {
  return firstFew(items, max, (rest) => ({ text: more(rest) }));
}

export function more(rest: readonly unknown[]): string {
  return `${digits(rest.length)} more: --json lists all`;
}
