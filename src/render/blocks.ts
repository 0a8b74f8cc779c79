/** A view's content, as plain text in blocks. The terminal, Markdown and HTML each lay it out. */
import type { State } from '../accounting/tally.js';
import type { BlamedGap } from '../analysis/blame.js';
import type { Figure } from '../analysis/figure.js';
import type { GapSummary } from '../analysis/report-schema.js';
import { digits } from '../numbers.js';
import type { Cell } from './words.js';

export interface Row {
  label: Cell;
  /** In a terminal, a state's mark at the start of a cell takes that state's colour. */
  cells: readonly Cell[];
  bold?: boolean;
  /** True for a part of the row above. */
  nested?: boolean;
  /** The length of a bar beside the row, from 0 to 1. It is drawn where there is room. */
  bar?: number;
}

export interface Table {
  head: Row;
  rows: readonly Row[];
  /** The cells, by index, that hold words and so align left. The rest align right. */
  left?: readonly number[];
  /** The cells that a narrow screen leaves out, most wanted first. */
  optional?: readonly number[];
  /**
   * The cells that are cut or left out before a label is, least wanted first. The labels are what
   * tells the rows apart.
   */
  spare?: readonly number[];
  /** True if the view has chosen the rows to show, so that a terminal must not cut them short. */
  whole?: boolean;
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
  parts: readonly Figure[];
  /**
   * What may be missing, drawn as a lighter band. Null: it has no size, so the bar is left open.
   */
  allowance: number | null;
}

/** A headline figure. */
export interface Tile {
  label: string;
  value: string;
  aside?: string;
}

/** Cost over time, in nano-USD. */
export interface Timeline {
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
  points: readonly { tokens: number; events: readonly ContextEvent[] }[];
  /** What to write under the first and the last call. */
  ends: readonly [string, string];
}

export const CONTEXT_EVENTS = {
  compaction: 'C',
  'cache miss': 'M',
  'context cut': 'X',
  gap: '?',
} as const;
export type ContextEvent = keyof typeof CONTEXT_EVENTS;

/** A block's `notes` stand directly under it. */
export type Block =
  | { kind: 'lead'; text: string; passed?: boolean; notes?: readonly string[] }
  | { kind: 'notes'; lines: readonly string[] }
  /** Our own words alone, in which commands and options are set as code. */
  | { kind: 'next'; text: string }
  | ({ kind: 'table'; title: string; notes?: readonly string[] } & Table)
  | { kind: 'list'; title: string; items: readonly Item[]; whole?: boolean }
  /** A terminal explains only the commonest, unless `whole` is set. */
  | { kind: 'gaps'; title: string; gaps: readonly ShownGap[]; whole?: boolean }
  | ({ kind: 'context'; title: string; notes?: readonly string[] } & ContextChart)
  // Only a page draws the rest.
  | { kind: 'tiles'; tiles: readonly Tile[] }
  | { kind: 'chart'; title: string; bars: readonly Bar[] }
  | ({ kind: 'timeline'; title: string } & Timeline);

export type ShownGap = BlamedGap & Pick<GapSummary, 'allowance'>;

export interface View {
  title: string;
  blocks: readonly Block[];
}

/** Every format shows a list of this length in full. */
export const FEW_ITEMS = 4;

/** The blocks that have something to show. */
export function viewOf(title: string, blocks: readonly Block[]): View {
  return { title, blocks: blocks.filter((block) => sizeOf(block) > 0) };
}

export function notes(...lines: readonly (string | false | undefined)[]): Block {
  return { kind: 'notes', lines: present(...lines) };
}

/** The sentences that apply, from a list written as `condition && sentence`. */
export function present(...lines: readonly (string | false | undefined)[]): string[] {
  return lines.flatMap((line) => line || []);
}

export function firstRows(rows: readonly Row[], max: number): readonly Row[] {
  return cut(rows, max, (label) => ({ label, cells: rows[0]?.cells.map(() => '') ?? [] }));
}

export function firstItems(items: readonly Item[], max: number): readonly Item[] {
  return cut(items, max, (text) => ({ text }));
}

function cut<T>(all: readonly T[], max: number, rest: (text: string) => T): readonly T[] {
  if (all.length <= max + 1) return all;
  return [...all.slice(0, max), rest(`${digits(all.length - max)} more: --json lists all`)];
}

function sizeOf(block: Block): number {
  switch (block.kind) {
    case 'lead':
    case 'next':
      return block.text.length;
    case 'notes':
      return block.lines.length;
    case 'table':
      return block.rows.length;
    case 'list':
      return block.items.length;
    case 'gaps':
      return block.gaps.length;
    case 'chart':
      return block.bars.length;
    case 'tiles':
      return block.tiles.length;
    case 'timeline':
      return block.periods.length;
    case 'context':
      return block.points.length;
  }
}
