import type { BlamedGap } from '../analysis/blame.js';
import { paragraph, type Style } from './terminal.js';
import { digits, gapTag, placeOf } from './words.js';

const MAX_EXPLAINED = 5;

/** Each code with its meaning, an example and the next step. The rarest are only named. */
export function gapsText(title: string, gaps: readonly BlamedGap[], style: Style): string {
  if (gaps.length === 0) return '';
  const explained = pickExplained(gaps);
  const rest = gaps.filter((gap) => !explained.includes(gap));
  const names = rest.map(({ code, runs }) => `${code} (${digits(runs)})`).join(', ');
  const more = paragraph(`Also: ${names}. See \`fabric-usage explain CODE\`.`, '  ');
  return [
    style.bold(title),
    ...explained.map((gap) => gapText(gap, style)),
    ...(rest.length > 0 ? [more] : []),
  ].join('\n');
}

/** The codes that touch the most runs, in the report's order. */
function pickExplained(gaps: readonly BlamedGap[]): BlamedGap[] {
  const commonest = new Set(gaps.toSorted((a, b) => b.runs - a.runs).slice(0, MAX_EXPLAINED));
  return gaps.filter((gap) => commonest.has(gap));
}

function gapText(gap: BlamedGap, style: Style): string {
  const { code, kind, summary, remedy, example } = gap;
  const colour = kind === 'loss' ? style.red : kind === 'blind_spot' ? style.yellow : style.cyan;
  return [
    colour(paragraph(`${code} (${gapTag(gap)})`, '  ')),
    paragraph(summary, '    '),
    ...(example ? [style.dim(paragraph(placeOf(example), '    at ', '       '))] : []),
    ...(example?.detail === undefined ? [] : [style.dim(paragraph(example.detail, '       '))]),
    paragraph(remedy, '    Next: ', '          '),
  ].join('\n');
}
