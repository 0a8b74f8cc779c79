/** Lays a view out as one page that needs no script and no other file. */
import { counted } from '../numbers.js';
import {
  firstItems,
  type Block,
  type Item,
  type Row,
  type ShownGap,
  type Table,
  type Tile,
  type View,
} from './blocks.js';
import { pageText } from './escape.js';
import { barsHtml, contextHtml, timelineHtml } from './html-charts.js';
import { STYLE } from './html-style.js';
import { codeSpans, gapTag, inFull, inShort, placeOf, type Cell } from './words.js';

const MAX_ITEMS = 20;
const MAX_OPEN_ROWS = 50;

export function htmlPage({ title, blocks }: View): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${pageText(title)}</title>
<style>${STYLE}</style>
</head>
<body>
<main>
<h1>${pageText(title)}</h1>
${blocks.map(blockHtml).join('\n')}
<footer>Made by fabric-usage.</footer>
</main>
</body>
</html>
`;
}

function blockHtml(block: Block): string {
  const section = (title: string, body: string): string =>
    `<section>${title && `<h2>${pageText(title)}</h2>`}\n${body}</section>`;
  switch (block.kind) {
    case 'lead': {
      const outcome = block.passed === undefined ? '' : block.passed ? ' passed' : ' failed';
      return `<p class="lead${outcome}">${pageText(block.text)}</p>${notesHtml(block.notes)}`;
    }
    case 'notes':
      return notesHtml(block.lines);
    case 'next':
      return `<p>${prose(block.text)}</p>`;
    case 'tiles':
      return `<dl class="tiles">\n${block.tiles.map(tileHtml).join('\n')}\n</dl>`;
    case 'table':
      return section(block.title, tableHtml(block) + notesHtml(block.notes));
    case 'list':
      return section(block.title, cards(firstItems(block.items, MAX_ITEMS).map(itemHtml)));
    case 'gaps':
      return section(block.title, cards(block.gaps.map(gapHtml)));
    case 'chart':
      return section(block.title, barsHtml(block.bars));
    case 'timeline':
      return section(block.title, timelineHtml(block));
    case 'context':
      return section(block.title, contextHtml(block) + notesHtml(block.notes));
  }
}

function notesHtml(lines: readonly string[] = []): string {
  return lines.length > 0 ? `<p class="notes">${lines.map(pageText).join('<br>\n')}</p>` : '';
}

function tileHtml({ label, value, aside = '' }: Tile): string {
  return `<div><dt>${pageText(label)}</dt><dd class="value">${pageText(value)}</dd><dd class="aside">${pageText(aside)}</dd></div>`;
}

function tableHtml({ head, rows, left, optional }: Table): string {
  const hasBars = rows.some(({ bar }) => bar !== undefined);
  const rowHtml = ({ label, cells, bold, nested, bar }: Row, isHead = false): string => {
    const figures = cells.map((cell, at) => {
      const classes = classesOf({
        left: left?.includes(at),
        optional: optional?.includes(at),
      });
      const text = cellHtml(cell);
      return isHead ? `<th scope="col"${classes}>${text}</th>` : `<td${classes}>${text}</td>`;
    });
    const share = bar ? `<i style="width:${(bar * 100).toFixed(1)}%"></i>` : '';
    return [
      `<tr${classesOf({ sum: bold, nested })}>`,
      `<th scope="${isHead ? 'col' : 'row'}">${cellHtml(label)}</th>`,
      ...figures,
      hasBars ? `<td class="share">${share}</td></tr>` : '</tr>',
    ].join('');
  };
  const body = rows.map((row) => rowHtml(row)).join('\n');
  const table = `<div class="scroll"><table>\n<thead>${rowHtml(head, true)}</thead>\n<tbody>\n${body}\n</tbody></table></div>`;
  if (rows.length <= MAX_OPEN_ROWS) return table;
  return `<details><summary>Show ${counted(rows.length, 'row')}</summary>${table}</details>`;
}

/** The style sheet picks the short form on a phone. */
function cellHtml(cell: Cell): string {
  const [full, short] = [pageText(inFull(cell)), pageText(inShort(cell))];
  if (full === short) return full;
  return `<span class="full">${full}</span><span class="short">${short}</span>`;
}

function classesOf(wanted: Record<string, boolean | undefined>): string {
  const names = Object.keys(wanted).filter((name) => wanted[name]);
  return names.length > 0 ? ` class="${names.join(' ')}"` : '';
}

function cards(items: readonly string[]): string {
  return `<ul class="cards">\n${items.map((item) => `<li>${item}</li>`).join('\n')}\n</ul>`;
}

function itemHtml({ text, details = [] }: Item): string {
  return `<b>${pageText(text)}</b>${details.map((it) => `<p class="aside">${pageText(it)}</p>`).join('')}`;
}

function gapHtml(gap: ShownGap): string {
  const { code, summary, remedy, example } = gap;
  const asides = example ? [`At ${placeOf(example)}`, example.detail ?? ''].filter(Boolean) : [];
  return [
    `<b>${pageText(code)}</b> <span class="aside">${pageText(gapTag(gap))}</span>`,
    `<p>${prose(summary)}</p>`,
    ...asides.map((it) => `<p class="aside">${pageText(it)}</p>`),
    `<p>Next: ${prose(remedy)}</p>`,
  ].join('');
}

function prose(text: string): string {
  return codeSpans(text, pageText, (code) => `<code>${pageText(code)}</code>`);
}
