/**
 * Globs as people type them. Folders have names such as `runs (old)` and `[id]`, and Windows parts
 * them with a backslash, all of which mean something else to a glob library.
 */
import { existsSync } from 'node:fs';
import { join, sep } from 'node:path';
import { sortedUnique, unique } from '../collections.js';

/** The paths that match, in order. */
export async function expandGlob(pattern: string): Promise<string[]> {
  const { default: glob } = await import('fast-glob');
  const matches: string[] = [];
  for (const slashed of withSlashes(pattern)) {
    const cwd = existingFolders(slashed);
    const options = { cwd, dot: true, onlyFiles: false, followSymbolicLinks: false };
    const patterns = readingsOf(slashed.slice(cwd.length)).filter((it) => it !== '');
    for (const match of await glob(patterns, options)) matches.push(join(cwd, match));
  }
  return sortedUnique(matches);
}

/** A pattern excludes a path if it matches the path, its name, or a folder above it. */
export async function exclusionTest(pattern: string): Promise<(path: string) => boolean> {
  const { default: picomatch } = await import('picomatch');
  const readings = withSlashes(pattern).flatMap((it) => readingsOf(it.replace(/(?<=.)\/+$/, '')));
  const matches = picomatch(readings, { dot: true });
  return (path) => {
    const parts = path.split(/[\\/]/);
    return parts.some((_, from) =>
      parts.some((__, to) => to >= from && matches(parts.slice(from, to + 1).join('/'))),
    );
  };
}

/** Outside Windows a backslash may be an escape, or come from a setting that was written there. */
function withSlashes(pattern: string): string[] {
  const slashed = pattern.replaceAll('\\', '/');
  if (sep === '\\') return [slashed];
  return pattern.startsWith('\\') ? [pattern] : unique([pattern, slashed]);
}

/** The leading folders of a pattern that exist under those very names, with their last slash. */
function existingFolders(pattern: string): string {
  let end = 0;
  for (let next; (next = pattern.indexOf('/', end) + 1) > 0; end = next) {
    if (!existsSync(pattern.slice(0, next))) break;
  }
  return pattern.slice(0, end);
}

/** Brackets may be a class of characters, and parentheses a choice such as `@(a|b)`, or just a name. */
function readingsOf(pattern: string): string[] {
  const hasChoice = /[@!+*?]\(|\([^()]*\|/.test(pattern);
  const literal = (marks: RegExp): string => pattern.replaceAll(marks, '\\$&');
  return unique([hasChoice ? pattern : literal(/(?<!\\)[()]/g), literal(/(?<!\\)[()[\]]/g)]);
}
