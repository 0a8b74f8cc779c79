/**
 * A page's charts. They are laid out by CSS, with only plain shapes in SVG, because a chart that is
 * drawn at one size has unreadable labels on a phone, and the page may run no script to redraw it.
 */
import { maxOf, sumBy } from '../collections.js';
import { digits, moneyUpTo, roughly } from '../numbers.js';
import { CONTEXT_EVENTS } from './blocks.js';
import type { Bar, ContextChart, ContextEvent, Timeline } from './blocks.js';
import { pageText } from './escape.js';

const MAX_BARS = 20;
/** Leaves room for an open bar's end to reach past every other bar. */
const LONGEST_BAR_PERCENT = 88;
const MAX_PERIOD_LABELS = 12;
const MAX_PERIODS_WITH_SUMS = 16;
const MAX_CONTEXT_STEPS = 1000;
const YEAR_OF_A_DAY = /^\d{4}-(?=\d\d-)/;
const BAND_KEY = '<span><i class="band"></i>may be missing</span>';

export function barsHtml(all: readonly Bar[]): string {
  const bars = all.slice(0, MAX_BARS);
  const lengthOf = ({ parts, allowance }: Bar): number =>
    parts.reduce((sum, it) => sum + it.value, allowance ?? 0);
  const scale = LONGEST_BAR_PERCENT / (Math.max(...bars.map(lengthOf)) || 1);
  const piece = (kind: string, length: number): string =>
    `<i class="${kind}" style="width:${(length * scale).toFixed(2)}%"></i>`;
  const isOpen = ({ state, allowance }: Bar): boolean => state !== 'exact' && allowance === null;
  const rows = bars.map((bar) => {
    const pieces = bar.parts.map(({ state, value }) => piece(`bar ${state}`, value));
    if (bar.allowance) pieces.push(piece('band', bar.allowance));
    if (isOpen(bar)) pieces.push('<i class="open"></i>');
    return `<span>${pageText(bar.label)}</span><span class="track">${pieces.join('')}</span><b>${pageText(bar.text)}</b>`;
  });
  const states = new Set(bars.flatMap(({ parts }) => parts.map(({ state }) => state)));
  return `<div class="bars">\n${rows.join('\n')}\n</div>${key([
    ...[...states].map((state) => `<span><i class="bar ${state}"></i>${state}</span>`),
    bars.some(({ allowance }) => allowance) && BAND_KEY,
    bars.some(isOpen) && '<span><i class="open"></i>true length unknown</span>',
    all.length > MAX_BARS && `<span>${digits(all.length - MAX_BARS)} more are not drawn</span>`,
  ])}`;
}

export function timelineHtml({ series, periods }: Timeline): string {
  const sumOf = (costs: readonly number[]): number => sumBy(costs, (cost) => cost);
  const ticks = ticksUpTo(Math.max(...periods.map((it) => sumOf(it.costs) + it.allowance)));
  const top = ticks.at(-1) ?? 1;
  const money = moneyUpTo(top);
  const piece = (kind: string, amount: number, hint: string): string =>
    amount > 0
      ? `<i class="${kind}" style="height:${percentOf(amount, top)}" title="${pageText(hint)}"></i>`
      : '';
  const labelEvery = Math.ceil(periods.length / MAX_PERIOD_LABELS);
  const columns = periods.map(({ label, costs, isExact, allowance, unsized }, index) => {
    const sum = sumOf(costs);
    const isWritten = sum > 0 && periods.length <= MAX_PERIODS_WITH_SUMS;
    // A floor of ten dollars or more is written without cents.
    const amount =
      sum >= 10e9 && !isExact ? `≥$${digits(Math.floor(sum / 1e9))}` : money(sum, !isExact);
    const above = `${isWritten ? `<span>${pageText(amount)}</span>` : ''}${unsized ? '*' : ''}`;
    // A phone has room for every third label.
    const rank = index % labelEvery !== 0 ? undefined : (index / labelEvery) % 3 ? 'wide' : 'all';
    return [
      '<div class="column">',
      ...costs.map((cost, at) =>
        piece(`s${at}`, cost, `${label}, ${series[at]}: ${money(cost, !isExact)}`),
      ),
      piece('band', allowance, `${label}, may be missing: ${money(allowance)}`),
      above && `<b>${above}</b>`,
      rank ? `<small class="${rank}">${pageText(label.replace(YEAR_OF_A_DAY, ''))}</small>` : '',
      '</div>',
    ].join('');
  });
  const axis = (amount: number): string =>
    `$${amount >= 1e12 ? digits(amount / 1e9) : amount / 1e9}`;
  return `${plot(ticks, axis, `<div class="columns">\n${columns.join('\n')}\n</div>`)}${key([
    ...series.map((name, at) => `<span><i class="s${at}"></i>${pageText(name)}</span>`),
    periods.some(({ allowance }) => allowance > 0) && BAND_KEY,
    periods.some(({ unsized }) => unsized) && '<span>* more may be missing</span>',
  ])}`;
}

export function contextHtml({ points, ends }: ContextChart): string {
  const ticks = ticksUpTo(maxOf(points, ({ tokens }) => tokens));
  const top = ticks.at(-1) ?? 1;
  const callsPerStep = Math.ceil(points.length / MAX_CONTEXT_STEPS);
  let steps = '';
  for (let first = 0; first < points.length; first += callsPerStep) {
    const own = points.slice(first, first + callsPerStep);
    steps += `V${top - maxOf(own, ({ tokens }) => tokens)}h${own.length}`;
  }
  const marker = (kind: ContextEvent, attributes = ''): string =>
    `<i class="event e${CONTEXT_EVENTS.indexOf(kind)}"${attributes}></i>`;
  const markers = points.flatMap(({ tokens, events }, index) =>
    events.map((kind) => {
      const height = kind === 'gap' ? '0' : percentOf(tokens, top);
      const place = `left:${percentOf(index + 0.5, points.length)};bottom:${height}`;
      return marker(kind, ` style="${place}" title="Call ${index + 1}: ${kind}"`);
    }),
  );
  const shape = `<svg viewBox="0 0 ${points.length} ${top}" preserveAspectRatio="none" aria-hidden="true"><path d="M0 ${top}${steps}V${top}"/></svg>`;
  const span = `<p class="ends"><span>${pageText(ends[0])}</span><span>${pageText(ends[1])}</span></p>`;
  const used = CONTEXT_EVENTS.filter((kind) => points.some(({ events }) => events.includes(kind)));
  return (
    plot(ticks, (count) => roughly(count).replace('.0', ''), shape + markers.join('') + span) +
    key(used.map((kind) => `<span>${marker(kind)}${kind}</span>`))
  );
}

function plot(ticks: readonly number[], label: (tick: number) => string, marks: string): string {
  const top = ticks.at(-1) ?? 1;
  const lines = ticks.map(
    (tick) =>
      `<div class="tick" style="bottom:${percentOf(tick, top)}"><span>${label(tick)}</span></div>`,
  );
  return `<div class="plot">${lines.join('')}\n${marks}</div>`;
}

/** Round values from zero to just past the largest, at most six of them. */
function ticksUpTo(largest: number): number[] {
  const rough = Math.max(largest, 5) / 5;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10) * power;
  return Array.from({ length: Math.ceil(Math.max(largest, 1) / step) + 1 }, (_, at) => at * step);
}

function percentOf(part: number, whole: number): string {
  return `${((part / whole) * 100).toFixed(2)}%`;
}

function key(entries: readonly (string | false)[]): string {
  return `\n<p class="key">${entries.filter(Boolean).join('')}</p>`;
}
