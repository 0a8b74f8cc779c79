/** Lays a view out as one page that needs no script and no other file. */
import type { BlamedGap } from '../analysis/blame.js';
import { counted } from '../numbers.js';
import { firstItems, headOf } from './blocks.js';
import type { Block, Item, Row, Table, Tile, View } from './blocks.js';
import { pageText } from './escape.js';
import { barsHtml, contextHtml, timelineHtml } from './html-charts.js';
import { STYLE } from './html-style.js';
import { codeSpans, gapTag, inFull, inShort, placeOf, present, type Cell } from './words.js';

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
  const { title = '', notes = [] } = block;
  const under =
    notes.length > 0 ? `<p class="notes">${notes.map(pageText).join('<br>\n')}</p>` : '';
  const section = (body: string): string =>
    `<section>${title && `<h2>${pageText(title)}</h2>`}\n${body}${under}</section>`;
  switch (block.kind) {
    case 'lead': {
      const outcome = block.passed === undefined ? '' : block.passed ? ' passed' : ' failed';
      return `<p class="lead${outcome}">${pageText(block.text)}</p>${under}`;
    }
    case 'notes':
      return under;
    case 'next':
      return `<p>${prose(block.text)}</p>`;
    case 'tiles':
      return `<dl class="tiles">\n${block.items.map(tileHtml).join('\n')}\n</dl>`;
    case 'table':
      return section(tableHtml(block));
    case 'list':
      return section(cards(firstItems(block.items, MAX_ITEMS).map(itemHtml)));
    case 'gaps':
      return section(cards(block.items.map(gapHtml)));
    case 'chart':
      return section(barsHtml(block.items));
    case 'timeline':
      return section(timelineHtml(block));
    case 'context':
      return section(contextHtml(block));
  }
}

function tileHtml({ label, value, aside }: Tile): string {
  return `<div><dt>${pageText(label)}</dt><dd class="value">${pageText(value)}</dd><dd class="aside">${pageText(aside)}</dd></div>`;
}

function tableHtml(table: Table): string {
  const { rows, columns } = table;
  const hasBars = rows.some(({ bar }) => bar !== undefined);
  const rowHtml = ({ label, cells, bold, nested, bar }: Row, isHead = false): string => {
    const figures = cells.map((cell, at) => {
      const classes = classesOf({ left: columns[at]?.left, optional: !!columns[at]?.optional });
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
  const html = `<div class="scroll"><table>\n<thead>${rowHtml(headOf(table), true)}</thead>\n<tbody>\n${body}\n</tbody></table></div>`;
  if (rows.length <= MAX_OPEN_ROWS) return html;
  return `<details><summary>Show ${counted(rows.length, 'row')}</summary>${html}</details>`;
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

function gapHtml(gap: BlamedGap): string {
  const { code, summary, remedy, example } = gap;
  const asides = present(example && [`At ${placeOf(example)}`, example.detail]);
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
