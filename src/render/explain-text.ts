import { groupBy } from '../collections.js';
import type { GapCode } from '../pipeline/gap-codes.js';
import { page, paragraph, type Style } from './terminal.js';
import { KIND_MEANINGS, KIND_NAMES, present } from './words.js';

export function explainText(gap: GapCode, style: Style): string {
  const { code, kind, reason, summary, remedy, hides, doubts } = gap;
  const labelled = (label: string, text?: string): string | undefined =>
    text && paragraph(text, style, `${label}: `, '  ');
  return page([
    `${style.bold(code)} (${KIND_NAMES[kind]}, ${reason})`,
    paragraph(summary, style),
    paragraph(KIND_MEANINGS[kind], style),
    present(labelled('It can hide', hides), labelled('It puts in doubt', doubts)).join('\n'),
    paragraph(remedy, style, 'Next: ', '      '),
  ]);
}

export function codeListText(codes: readonly GapCode[], style: Style): string {
  const width = Math.max(...codes.map(({ code }) => code.length));
  const sections = [...groupBy(codes, ({ source }) => source)].map(([source, own]) =>
    [
      style.bold(source),
      ...own.map(({ code, kind }) => `  ${code.padEnd(width)}  ${KIND_NAMES[kind]}`),
    ].join('\n'),
  );
  const next = 'Run `fabric-usage explain CODE` for its meaning and the next step.';
  return page([...sections, paragraph(next, style)]);
}
