/** Lays a view out for a terminal, and keeps it short. */
import { maxOf } from '../collections.js';
import { digits, roughly } from '../numbers.js';
import {
  CONTEXT_EVENTS,
  FEW_ITEMS,
  firstItems,
  firstRows,
  present,
  type Block,
  type ContextChart,
  type ContextEvent,
  type Item,
  type ShownGap,
  type View,
} from './blocks.js';
import { colourMarks, page, paragraph, table, type Style } from './terminal.js';
import { gapTag, placeOf } from './words.js';

const MAX_ROWS = 20;
const MAX_EXPLAINED_GAPS = 5;
const CHART = { rows: 5, mostColumns: 110, widestCall: 4 };
const EIGHTHS = ' ▁▂▃▄▅▆▇█';

export function text({ blocks }: View, style: Style): string {
  return page(blocks.map((block) => blockText(block, style)));
}

function blockText(block: Block, style: Style): string {
  const under = (title: string, lines: string[]): string =>
    present(title && style.bold(paragraph(title, style)), ...lines).join('\n');
  switch (block.kind) {
    case 'lead': {
      const colour = block.passed === undefined ? style : block.passed ? style.green : style.red;
      const lines = [colour.bold(paragraph(block.text, style)), notesText(block.notes, style)];
      return under('', lines);
    }
    case 'notes':
      return notesText(block.lines, style);
    case 'next':
      return paragraph(block.text, style, '', '      ');
    case 'table': {
      const rows = block.whole ? block.rows : firstRows(block.rows, MAX_ROWS);
      return under(block.title, [
        table({ ...block, rows }, style),
        style.dim(notesText(block.notes, style)),
      ]);
    }
    case 'list': {
      const items = firstItems(block.items, block.title && !block.whole ? FEW_ITEMS : MAX_ROWS);
      return under(
        block.title,
        items.flatMap((item) => itemLines(item, style)),
      );
    }
    case 'gaps':
      return under(block.title, gapsLines(block.gaps, block.whole ?? false, style));
    case 'context':
      return under(block.title, [...contextLines(block, style), notesText(block.notes, style)]);
    case 'chart':
    case 'tiles':
    case 'timeline':
      return '';
  }
}

function notesText(lines: readonly string[] = [], style: Style): string {
  return colourMarks(lines.map((line) => paragraph(line, style, '', '  ')).join('\n'), style);
}

function itemLines({ text: line, details = [] }: Item, style: Style): string[] {
  return [
    paragraph(line, style, '  ', '    '),
    ...details.map((detail) => colourMarks(paragraph(detail, style, '    ', '      '), style)),
  ];
}

/** Each code with its meaning, an example and the next step. The rarest may be only named. */
function gapsLines(gaps: readonly ShownGap[], isWhole: boolean, style: Style): string[] {
  const rare = isWhole ? [] : gaps.toSorted((a, b) => b.runs - a.runs).slice(MAX_EXPLAINED_GAPS);
  const names = rare.map(({ code, runs }) => `${code} (${digits(runs)})`).join(', ');
  return present(
    ...gaps.filter((gap) => !rare.includes(gap)).map((gap) => gapText(gap, isWhole, style)),
    names && paragraph(`Also: ${names}. See \`fabric-usage explain CODE\`.`, style, '  '),
  );
}

function gapText(gap: ShownGap, hasReason: boolean, style: Style): string {
  const { code, kind, summary, remedy, example } = gap;
  const colour = kind === 'loss' ? style.red : kind === 'blind_spot' ? style.yellow : style.cyan;
  return present(
    colour(
      paragraph(
        `${code} (${gapTag(gap)}${hasReason ? `; ${gap.reason}` : ''})`,
        style,
        '  ',
        '    ',
      ),
    ),
    paragraph(summary, style, '    '),
    example && style.dim(paragraph(placeOf(example), style, '    at ', '       ')),
    example?.detail && style.dim(paragraph(example.detail, style, '       ')),
    paragraph(remedy, style, '    Next: ', '          '),
  ).join('\n');
}

/** A column for each call, or for the largest of several. Events are letters under the columns. */
function contextLines({ points, ends }: ContextChart, style: Style): string[] {
  const peak = points.reduce((most, { tokens }) => Math.max(most, tokens), 1);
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
  const kinds = Object.keys(CONTEXT_EVENTS) as ContextEvent[];
  const shown = columns.map(({ events }) => kinds.find((kind) => events.includes(kind)));
  const letters = shown.map((kind) => (kind ? CONTEXT_EVENTS[kind] : ' ')).join('');
  const key = kinds.flatMap((it) => (shown.includes(it) ? `${CONTEXT_EVENTS[it]} ${it}` : []));
  const indent = ' '.repeat(margin + 1);
  const span = `${ends[0]} ${ends[1].padStart(width - ends[0].length - 1)}`.trim();
  return present(
    ...rows,
    key.length > 0 && indent + style.yellow(letters.trimEnd()),
    span && indent + style.dim(span),
    key.length > 0 && indent + style.dim(key.join('   ')),
  );
}
