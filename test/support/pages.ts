/** Reads the manual's Markdown. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './cli.js';

export const pageAt = (path: string) => readFileSync(join(ROOT, path), 'utf8');

export const blocksOf = (page: string, language: string) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, code]) => code);

/** The cells of each row of the table whose first heading is this. */
export function tableOf(page: string, heading: string) {
  const block = page.split('\n\n').find((it) => it.split('|')[1]?.trim() === heading)!;
  const rows = block.trim().split('\n').slice(2);
  return rows.map((row) =>
    row
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim()),
  );
}
