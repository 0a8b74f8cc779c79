/** Lays a view out as GitHub's Markdown, small enough for a job summary or a comment. */
import type { BlamedGap } from '../analysis/blame.js';
import { firstItems, firstRows, headOf } from './blocks.js';
import type { Block, Item, Row, View } from './blocks.js';
import { printable } from './escape.js';
import { codeSpans, gapTag, inFull, placeOf, present } from './words.js';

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
  const { title, notes = [] } = block;
  const body = linesOf(block).join('\n');
  return present(body && title && `### ${literal(title)}`, body, notes.map(literal).join('\\\n'));
}

function linesOf(block: Block): string[] {
  switch (block.kind) {
    case 'lead':
      return [`**${literal(block.text)}**`];
    case 'next':
      return [prose(block.text)];
    case 'table': {
      const sides = block.columns.map(({ left }) => (left ? ':--' : '--:'));
      const rows = firstRows(block, MAX_ROWS).map(tableRow);
      return [tableRow(headOf(block)), `| :-- | ${sides.join(' | ')} |`, ...rows];
    }
    case 'list':
      return firstItems(block.items, MAX_ITEMS).flatMap(itemLines);
    case 'gaps':
      return block.items.flatMap(gapLines);
    default:
      return [];
  }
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

function gapLines(gap: BlamedGap): string[] {
  const { code, summary, remedy, example } = gap;
  return present(
    `- **${literal(code)}** (${literal(gapTag(gap))}): ${prose(summary)}`,
    example && `  - At ${literal(placeOf(example))}`,
    example?.detail && `  - ${literal(example.detail)}`,
    `  - Next: ${prose(remedy)}`,
  );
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
