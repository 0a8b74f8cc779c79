/** Lays a view out as GitHub's Markdown, small enough for a job summary or a comment. */
import {
  firstItems,
  firstRows,
  type Block,
  type Item,
  type Row,
  type ShownGap,
  type View,
} from './blocks.js';
import { printable } from './escape.js';
import { codeSpans, gapTag, inFull, placeOf } from './words.js';

const MAX_ROWS = 100;
const MAX_ITEMS = 20;

/** All that can begin markup, mathematics or a link. An underscore inside a word cannot. */
const SPECIAL = /[\\`*[\]<>|~&$#]|(?<![a-z\d])_|_(?![a-z\d])|:(?=\/\/)|(?<=www)\./gi;
/** GitHub would notify the person or team. A backslash does not stop that; a zero-width space does. */
const MENTION = /(?<![a-z\d])@(?=\w)/gi;
const LIST_MARKER = /^[-+=]|(?<=^\d+)[.)](?= |$)/;

export function markdown({ title, blocks }: View): string {
  return `${[`## ${title}`, ...blocks.flatMap(blockParts)].join('\n\n')}\n`;
}

function blockParts(block: Block): string[] {
  const heading = 'title' in block && block.title ? [`### ${literal(block.title)}`] : [];
  switch (block.kind) {
    case 'lead':
      return [`**${literal(block.text)}**`, ...noteParts(block.notes)];
    case 'notes':
      return noteParts(block.lines);
    case 'next':
      return [prose(block.text)];
    case 'table': {
      const sides = block.head.cells.map((_, at) => (block.left?.includes(at) ? ':--' : '--:'));
      const rows = firstRows(block.rows, MAX_ROWS).map(tableRow);
      return [
        ...heading,
        [tableRow(block.head), `| :-- | ${sides.join(' | ')} |`, ...rows].join('\n'),
        ...noteParts(block.notes),
      ];
    }
    case 'list':
      return [...heading, firstItems(block.items, MAX_ITEMS).flatMap(itemLines).join('\n')];
    case 'gaps':
      return [...heading, block.gaps.flatMap(gapLines).join('\n')];
    case 'chart':
    case 'tiles':
    case 'timeline':
    case 'context':
      return [];
  }
}

function noteParts(lines: readonly string[] = []): string[] {
  return lines.length > 0 ? [lines.map(literal).join('\\\n')] : [];
}

function tableRow({ label, cells, bold, nested }: Row): string {
  const texts = [label, ...cells]
    .map((cell) => literal(inFull(cell)))
    .map((text) => (bold && text ? `**${text}**` : text));
  return `| ${nested ? '&emsp;' : ''}${texts.join(' | ')} |`;
}

function itemLines({ text, details = [] }: Item): string[] {
  return [`- ${literal(text)}`, ...details.map((detail) => `  - ${literal(detail)}`)];
}

function gapLines(gap: ShownGap): string[] {
  const { code, summary, remedy, example } = gap;
  return [
    `- **${literal(code)}** (${literal(gapTag(gap))}): ${prose(summary)}`,
    ...(example ? [`  - At ${literal(placeOf(example))}`] : []),
    ...(example?.detail === undefined ? [] : [`  - ${literal(example.detail)}`]),
    `  - Next: ${prose(remedy)}`,
  ];
}

function prose(text: string): string {
  return codeSpans(text, escaped, (code) => `\`${code}\``);
}

function literal(text: string): string {
  return escaped(text).trim().replace(LIST_MARKER, '\\$&');
}

function escaped(text: string): string {
  return printable(text).replace(SPECIAL, '\\$&').replace(MENTION, '@&#8203;');
}
