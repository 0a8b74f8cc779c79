/** Tables and paragraphs for a terminal of 80 columns. All text is made printable here. */
import { Chalk, supportsColor, type ChalkInstance } from 'chalk';
import Table from 'cli-table3';
import type { Row } from './blocks.js';
import { printable, withoutWorkflowCommands } from './escape.js';
import { MARKS } from './words.js';

const WIDTH = 80;

export type Style = ChalkInstance;

/** Output that goes to a file has no colour. */
export function styleFor(toStdout: boolean): Style {
  const isWanted = toStdout && !process.env.NO_COLOR && supportsColor;
  return new Chalk({ level: isWanted ? 1 : 0 });
}

const BORDERS = ['top', 'bottom', 'left', 'right', 'mid'].flatMap((side) =>
  ['', '-mid', '-left', '-right'].map((corner) => [side + corner, '']),
);
const MIN_LABEL_WIDTH = 14;

/** A label that leaves no room for its figures gets a line of its own; no digit is ever cut. */
export function table(head: Row, rows: readonly Row[], style: Style): string {
  const all = [head, ...rows].map((row) => ({
    ...row,
    label: (row.nested ? '  ' : '') + printable(row.label),
  }));
  const widths = head.cells.map((_, column) => widest(all.map(({ cells }) => cells[column] ?? '')));
  const figuresWidth = (gap: number): number => widths.reduce((sum, width) => sum + width + gap, 0);
  const gap = WIDTH - figuresWidth(2) >= MIN_LABEL_WIDTH ? 2 : 1;
  const fits = (label: string): boolean => label.length <= WIDTH - figuresWidth(gap);

  const grid = new Table({
    chars: { ...Object.fromEntries(BORDERS), middle: ' '.repeat(gap) },
    style: { 'padding-left': 0, 'padding-right': 0, head: [], border: [], compact: true },
    colAligns: ['left', ...widths.map(() => 'right' as const)],
  });
  for (const { label, cells } of all)
    grid.push([
      fits(label) ? label : '',
      ...widths.map((_, column) => printable(cells[column] ?? '')),
    ]);
  const lines = grid.toString().split('\n');
  return all
    .flatMap(({ label, bold }, index) => {
      const line = colourMarks((lines[index] ?? '').trimEnd(), style);
      const paint = index === 0 ? style.dim : bold ? style.bold : String;
      return (fits(label) ? [line] : [label, line].filter(Boolean)).map((text) => paint(text));
    })
    .join('\n');
}

const BREAKS = /(?<!--assume|--metric|`fabric-usage) (?!\(\d)/;

/** Breaks at spaces only, and keeps an option or a code with what follows, so that it can be copied. */
export function paragraph(text: string, indent = '', hanging = indent): string {
  const lines: string[] = [];
  let line = '';
  for (const word of printable(text).split(BREAKS)) {
    const margin = lines.length === 0 ? indent : hanging;
    if (line !== '' && margin.length + line.length + 1 + word.length > WIDTH) {
      lines.push(margin + line);
      line = word;
    } else line = line === '' ? word : `${line} ${word}`;
  }
  return [...lines, (lines.length === 0 ? indent : hanging) + line].join('\n');
}

/** Joins the blocks that have any text, with a blank line between them. */
export function page(blocks: readonly string[]): string {
  return withoutWorkflowCommands(`${blocks.filter((block) => block !== '').join('\n\n')}\n`);
}

export function colourMarks(text: string, style: Style): string {
  return text.replace(/(?<=^| )([~?])[<$\d,.%]*(?= |$)/gm, (figure, mark) =>
    mark === MARKS.unverified ? style.yellow(figure) : style.red(figure),
  );
}

function widest(texts: readonly string[]): number {
  return texts.reduce((width, text) => Math.max(width, text.length), 0);
}
