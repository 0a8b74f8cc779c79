import { cases, filesOf } from './fixtures.js';

export type Files = Record<string, Buffer | string>;

function isJsonLines(content: Buffer) {
  try {
    const lines = linesOf(content);
    return lines.length > 1 && lines.every((line) => typeof JSON.parse(line) === 'object');
  } catch {
    return false;
  }
}

export const linesOf = (content: Buffer | string) => content.toString().split('\n').filter(Boolean);
export const joinLines = (lines: string[]) => lines.map((line) => `${line}\n`).join('');

/** The fixtures that have files of one record to a line, with the names of those files. */
export const lineCases = cases
  .map((it) => {
    const files = filesOf(it.name);
    return { ...it, files, logs: Object.keys(files).filter((name) => isJsonLines(files[name]!)) };
  })
  .filter(({ logs }) => logs.length > 0);

export type LineCase = (typeof lineCases)[number];

export function mapLogs(
  { files, logs }: LineCase,
  change: (lines: string[]) => Buffer | string,
): Files {
  return { ...files, ...Object.fromEntries(logs.map((it) => [it, change(linesOf(files[it]!))])) };
}

export function reverseKeys(_key: string, value: unknown) {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  return isObject ? Object.fromEntries(Object.entries(value).reverse()) : value;
}
