/** Lays a view out for a terminal, and keeps it short. */
import { FEW_ITEMS, firstItems, firstRows, type Block, type Item, type View } from './blocks.js';
import { gapsText } from './gaps-text.js';
import { colourMarks, page, paragraph, table, type Style } from './terminal.js';

const MAX_ROWS = 20;

export function text({ blocks }: View, style: Style): string {
  return page(blocks.map((block) => blockText(block, style)));
}

function blockText(block: Block, style: Style): string {
  switch (block.kind) {
    case 'lead': {
      const colour = block.passed === undefined ? style : block.passed ? style.green : style.red;
      return colour.bold(paragraph(block.text));
    }
    case 'notes':
      return colourMarks(block.lines.map((line) => paragraph(line, '', '  ')).join('\n'), style);
    case 'next':
      return paragraph(block.text, '', '      ');
    case 'table': {
      const { title, head, rows } = block;
      return `${style.bold(paragraph(title))}\n${table(head, firstRows(rows, MAX_ROWS), style)}`;
    }
    case 'list': {
      const items = firstItems(block.items, block.title ? FEW_ITEMS : MAX_ROWS);
      const lines = items.flatMap((item) => itemLines(item, style));
      return [...(block.title ? [style.bold(block.title)] : []), ...lines].join('\n');
    }
    case 'gaps':
      return gapsText(block.title, block.gaps, style);
    case 'chart':
      return '';
  }
}

function itemLines({ text: line, details = [] }: Item, style: Style): string[] {
  return [
    paragraph(line, '  ', '    '),
    ...details.map((detail) => colourMarks(paragraph(detail, '    ', '      '), style)),
  ];
}
