/** Lays a view out as one page that needs no script and no other file. */
import type { State } from '../accounting/tally.js';
import type { BlamedGap } from '../analysis/blame.js';
import {
  firstItems,
  type Bar,
  type Block,
  type Item,
  type Row,
  type Table,
  type View,
} from './blocks.js';
import { markup } from './escape.js';
import { STYLE } from './html-style.js';
import { codeSpans, counted, digits, gapTag, MARKS, placeOf } from './words.js';

const MAX_BARS = 20;
const MAX_ITEMS = 20;
const MAX_OPEN_ROWS = 50;
/** Leaves room for an incomplete bar's open end to reach past every other bar. */
const LONGEST_BAR_PERCENT = 88;

const KEY: Record<State, string> = {
  exact: 'exact',
  unverified: '~ unverified',
  incomplete: '? incomplete: an arrow means that the true length is unknown',
};

export function htmlPage({ title, blocks }: View): string {
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${markup(title)}</title>
<style>${STYLE}</style>
</head>
<body>
<main>
<h1>${markup(title)}</h1>
${blocks.map(blockHtml).join('\n')}
<footer>Made by fabric-usage. A figure with no mark is exact.</footer>
</main>
</body>
</html>
`;
}

function blockHtml(block: Block): string {
  const heading = 'title' in block && block.title ? `<h2>${markup(block.title)}</h2>\n` : '';
  switch (block.kind) {
    case 'lead': {
      const outcome = block.passed === undefined ? '' : block.passed ? ' passed' : ' failed';
      return `<p class="lead${outcome}">${markup(block.text)}</p>`;
    }
    case 'notes':
      return `<p>${block.lines.map(markup).join('<br>\n')}</p>`;
    case 'next':
      return `<p>${prose(block.text)}</p>`;
    case 'table':
      return heading + tableHtml(block);
    case 'list':
      return heading + cards(firstItems(block.items, MAX_ITEMS).map(itemHtml));
    case 'gaps':
      return heading + cards(block.gaps.map(gapHtml));
    case 'chart':
      return heading + chartHtml(block.bars);
  }
}

function tableHtml({ head, rows }: Table): string {
  const titles = [head.label, ...head.cells].map((it) => `<th scope="col">${markup(it)}</th>`);
  const body = rows.map(rowHtml).join('\n');
  const table = `<div class="scroll"><table>\n<thead><tr>${titles.join('')}</tr></thead>\n<tbody>\n${body}\n</tbody></table></div>`;
  if (rows.length <= MAX_OPEN_ROWS) return table;
  return `<details><summary>Show ${counted(rows.length, 'row')}</summary>${table}</details>`;
}

function rowHtml({ label, cells, bold, nested }: Row): string {
  const figures = cells.map((cell) => {
    const state = (['unverified', 'incomplete'] as const).find((it) => cell.startsWith(MARKS[it]));
    return `<td${state ? ` class="${state}"` : ''}>${markup(cell)}</td>`;
  });
  const role = bold ? ' class="sum"' : nested ? ' class="nested"' : '';
  return `<tr${role}><th scope="row">${markup(label)}</th>${figures.join('')}</tr>`;
}

function chartHtml(all: readonly Bar[]): string {
  const bars = all.slice(0, MAX_BARS);
  const lengthOf = ({ parts }: Bar): number => parts.reduce((sum, it) => sum + (it.value ?? 0), 0);
  const scale = LONGEST_BAR_PERCENT / (Math.max(...bars.map(lengthOf)) || 1);
  const rows = bars.map(({ label, text, state, parts }) => {
    const pieces = parts.map(
      (it) =>
        `<i class="bar ${it.state}" style="width:${((it.value ?? 0) * scale).toFixed(2)}%"></i>`,
    );
    if (state === 'incomplete') pieces.push('<i class="open"></i>');
    return `<span>${markup(label)}</span><span class="track">${pieces.join('')}</span><b class="${state}">${markup(text)}</b>`;
  });
  const key = Object.entries(KEY)
    .filter(([state]) => bars.some((bar) => [bar, ...bar.parts].some((it) => it.state === state)))
    .map(([state, words]) => `<span><i class="bar ${state}"></i>${words}</span>`);
  if (all.length > MAX_BARS)
    key.push(`<span>${digits(all.length - MAX_BARS)} more are not drawn</span>`);
  return `<div class="chart">\n${rows.join('\n')}\n</div>\n<p class="key">${key.join('')}</p>`;
}

function cards(items: readonly string[]): string {
  return `<ul class="cards">\n${items.map((item) => `<li>${item}</li>`).join('\n')}\n</ul>`;
}

function itemHtml({ text, details = [] }: Item): string {
  return `<b>${markup(text)}</b>${details.map((it) => `<p class="aside">${markup(it)}</p>`).join('')}`;
}

function gapHtml(gap: BlamedGap): string {
  const { code, summary, remedy, example } = gap;
  const asides = example ? [`At ${placeOf(example)}`, example.detail ?? ''].filter(Boolean) : [];
  return [
    `<b>${markup(code)}</b> <span class="aside">${gapTag(gap)}</span>`,
    `<p>${prose(summary)}</p>`,
    ...asides.map((it) => `<p class="aside">${markup(it)}</p>`),
    `<p>Next: ${prose(remedy)}</p>`,
  ].join('');
}

function prose(text: string): string {
  return codeSpans(text, markup, (code) => `<code>${markup(code)}</code>`);
}
