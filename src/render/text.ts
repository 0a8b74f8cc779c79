/** Lays a view out for a terminal, and keeps it short. */
import type { BlamedGap } from '../analysis/blame.js';
import { maxOf } from '../collections.js';
import { digits, roughly } from '../numbers.js';
import { CONTEXT_EVENTS, FEW_ITEMS, firstItems, firstRows } from './blocks.js';
import type { Block, ContextChart, Item, View } from './blocks.js';
import { colourMarks, page, paragraph, table, type Style } from './terminal.js';
import { gapTag, placeOf, present, type Some } from './words.js';

const MAX_ROWS = 20;
const MAX_EXPLAINED_GAPS = 5;
const CHART = { rows: 5, mostColumns: 110, widestCall: 4 };
const EIGHTHS = ' ▁▂▃▄▅▆▇█';
const EVENT_LETTERS = { compaction: 'C', 'cache miss': 'M', 'context cut': 'X', gap: '?' };
const KIND_COLOURS = { loss: 'red', blind_spot: 'yellow', unreported: 'cyan' } as const;

export function text({ blocks }: View, style: Style): string {
  return page(blocks.map((block) => blockText(block, style)));
}

function blockText(block: Block, style: Style): string {
  const { title, notes = [] } = block;
  const under = colourMarks(notes.map((it) => paragraph(it, style, '', '  ')).join('\n'), style);
  const body = bodyOf(block, style);
  const heading = body && title && style.bold(paragraph(title, style));
  return present(heading, body, block.kind === 'table' ? style.dim(under) : under).join('\n');
}

function bodyOf(block: Block, style: Style): Some<string> {
  switch (block.kind) {
    case 'lead': {
      const colour = block.passed === undefined ? style : block.passed ? style.green : style.red;
      return colour.bold(paragraph(block.text, style));
    }
    case 'next':
      return paragraph(block.text, style, '', '      ');
    case 'table':
      return table({ ...block, rows: firstRows(block, block.whole ? Infinity : MAX_ROWS) }, style);
    case 'list': {
      const items = firstItems(block.items, block.title && !block.whole ? FEW_ITEMS : MAX_ROWS);
      return items.flatMap((item) => itemLines(item, style));
    }
    case 'gaps':
      return gapsLines(block.items, block.whole ?? false, style);
    case 'context':
      return contextLines(block, style);
    default:
      return false;
  }
}

function itemLines({ text: line, details = [] }: Item, style: Style): string[] {
  return [
    paragraph(line, style, '  ', '    '),
    ...details.map((detail) => colourMarks(paragraph(detail, style, '    ', '      '), style)),
  ];
}

/** Each code with its meaning, an example and the next step. The rarest may be only named. */
function gapsLines(gaps: readonly BlamedGap[], isWhole: boolean, style: Style): string[] {
  const rare = isWhole ? [] : gaps.toSorted((a, b) => b.runs - a.runs).slice(MAX_EXPLAINED_GAPS);
  const names = rare.map(({ code, runs }) => `${code} (${digits(runs)})`).join(', ');
  return present(
    gaps.filter((gap) => !rare.includes(gap)).map((gap) => gapText(gap, isWhole, style)),
    names && paragraph(`Also: ${names}. See \`fabric-usage explain CODE\`.`, style, '  '),
  );
}

function gapText(gap: BlamedGap, hasReason: boolean, style: Style): string {
  const { code, kind, summary, remedy, example } = gap;
  const heading = `${code} (${gapTag(gap)}${hasReason ? `; ${gap.reason}` : ''})`;
  return present(
    style[KIND_COLOURS[kind]](paragraph(heading, style, '  ', '    ')),
    paragraph(summary, style, '    '),
    example && style.dim(paragraph(placeOf(example), style, '    at ', '       ')),
    example?.detail && style.dim(paragraph(example.detail, style, '       ')),
    paragraph(remedy, style, '    Next: ', '          '),
  ).join('\n');
}

/** A column for each call, or for the largest of several. Events are letters under the columns. */
function contextLines({ points, ends }: ContextChart, style: Style): string[] {
  const peak = maxOf(points, ({ tokens }) => tokens);
  const margin = roughly(peak).length + 1;
  const room = Math.min(style.width - margin - 1, CHART.mostColumns);
  const widthOfCall = Math.min(CHART.widestCall, Math.floor(room / points.length));
  const width = widthOfCall * points.length || room;
  const columns = Array.from({ length: width }, (_, column) => {
    const first = Math.floor((column * points.length) / width);
    const next = Math.floor(((column + 1) * points.length) / width);
    const own = points.slice(first, Math.max(next, first + 1));
    const largest = maxOf(own, ({ tokens }) => tokens);
    const isFirstOfCall = column % (widthOfCall || 1) === 0;
    return {
      eighths: Math.max(1, Math.round((largest / peak) * CHART.rows * 8)),
      events: isFirstOfCall ? own.flatMap(({ events }) => events) : [],
    };
  });
  const rows = Array.from({ length: CHART.rows }, (_, row) => {
    const below = (CHART.rows - 1 - row) * 8;
    const marks = columns.map(({ eighths }) => EIGHTHS[Math.max(0, Math.min(8, eighths - below))]);
    const axis = row === 0 ? roughly(peak) : below === 0 ? '0' : '';
    return style.dim(`${axis.padStart(margin - 1)} │`) + style.cyan(marks.join('').trimEnd());
  });
  // A column has room for one letter, and the order of CONTEXT_EVENTS says which.
  const shown = columns.map(({ events }) => CONTEXT_EVENTS.find((kind) => events.includes(kind)));
  const letters = shown.map((kind) => (kind ? EVENT_LETTERS[kind] : ' ')).join('');
  const key = present(
    CONTEXT_EVENTS.map((it) => shown.includes(it) && `${EVENT_LETTERS[it]} ${it}`),
  );
  const indent = ' '.repeat(margin + 1);
  const span = `${ends[0]} ${ends[1].padStart(width - ends[0].length - 1)}`.trim();
  return present(
    rows,
    key.length > 0 && indent + style.yellow(letters.trimEnd()),
    span && indent + style.dim(span),
    key.length > 0 && indent + style.dim(key.join('   ')),
  );
}
