/** A view's content, as plain text in blocks. The terminal, Markdown and HTML each lay it out. */
import type { State } from '../accounting/tally.js';
import type { BlamedGap } from '../analysis/blame.js';
import type { Figure } from '../analysis/figure.js';
import { digits, LEGEND, MARKS } from './words.js';

export interface Row {
  label: string;
  /** Right-aligned. One that begins with a state's mark takes that state's colour. */
  cells: readonly string[];
  bold?: boolean;
  /** True for a subtotal of the row above. */
  nested?: boolean;
}

export interface Table {
  head: Row;
  rows: readonly Row[];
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
  /** The subtotals by state, so that one broken run does not hollow out the whole bar. */
  parts: readonly Figure[];
}

export type Block =
  | { kind: 'lead'; text: string; passed?: boolean }
  | { kind: 'notes'; lines: readonly string[] }
  /** Our own words alone, in which commands and options are set as code. */
  | { kind: 'next'; text: string }
  | ({ kind: 'table'; title: string } & Table)
  | { kind: 'list'; title: string; items: readonly Item[] }
  | { kind: 'gaps'; title: string; gaps: readonly BlamedGap[] }
  | { kind: 'chart'; title: string; bars: readonly Bar[] };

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
  return { kind: 'notes', lines: lines.flatMap((line) => line || []) };
}

/** Explains the marks that these rows use. */
export function legendLines(rows: readonly Pick<Row, 'cells'>[]): string[] {
  const isUsed = (mark: string): boolean =>
    rows.some(({ cells }) => cells.some((it) => it.startsWith(mark)));
  return (['unverified', 'incomplete'] as const).flatMap((state) =>
    isUsed(MARKS[state]) ? LEGEND[state] : [],
  );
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
  }
}
