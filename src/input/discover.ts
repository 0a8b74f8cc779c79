import { lstatSync, readdirSync, realpathSync, statSync, type Stats } from 'node:fs';
import { join, normalize, resolve, sep } from 'node:path';
import { compareText, sumBy } from '../collections.js';
import { faultOf, InputError, NothingFoundError } from '../errors.js';
import { STDIN } from './bytes.js';
import { exclusionTest, expandGlob } from './globs.js';

export interface FoundFile {
  path: string;
  size: number;
  /** True if the user pointed at this file, and not at a folder that holds it. */
  named: boolean;
}

/** What one pattern of `--exclude` left out. */
export interface Excluded {
  pattern: string;
  /** The files and folders that it matched. None means that the pattern did nothing. */
  paths: string[];
  /** How many files those are or hold. */
  files: number;
}

/** Large, and never the home of a trace. They are listed as skipped. */
const UNSEARCHED_FOLDERS = new Set(['.git', 'node_modules']);

/** Collects files from paths, folders and globs. A file is found once, by however many routes. */
export class FileFinder {
  readonly #isExcluded: (path: string) => boolean;
  readonly #files = new Map<string, FoundFile>();
  readonly #folders = new Set<string>();
  #fresh: FoundFile[] = [];
  /** Folders that were not searched, and entries that are not regular files. */
  readonly passedBy: string[] = [];

  constructor(isExcluded: (path: string) => boolean) {
    this.#isExcluded = isExcluded;
  }

  async addArguments(paths: readonly string[]): Promise<void> {
    for (const path of paths.toSorted(compareText)) {
      if (path === STDIN) this.#addFile(STDIN, { path, size: 0, named: true });
      else for (const match of await pathsMeantBy(path)) this.add(normalize(match), true);
    }
  }

  add(path: string, named: boolean): void {
    if (this.#isExcluded(path)) return;
    const stats = statOrNothing(path);
    // Reading it will fail too, and the reason is then kept with the file.
    if (!stats) this.#addFile(resolve(path), { path, size: 0, named });
    else if (stats.isDirectory()) this.#addFolder(path, identity(path, stats));
    // A named pipe is read only on request: in a folder it could block for ever.
    else if (stats.isFile() || named) {
      this.#addFile(identity(path, stats), { path, size: stats.size, named });
    } else this.passedBy.push(path);
  }

  /** The files found since the last call. */
  takeNew(): FoundFile[] {
    const fresh = this.#fresh.sort((a, b) => compareText(a.path, b.path));
    this.#fresh = [];
    return fresh;
  }

  #addFile(key: string, file: FoundFile): void {
    const known = this.#files.get(key);
    if (known) known.named ||= file.named;
    else {
      this.#files.set(key, file);
      this.#fresh.push(file);
    }
  }

  #addFolder(folder: string, key: string): void {
    if (this.#folders.has(key)) return;
    this.#folders.add(key);
    const prefix = folder === '.' || folder === `.${sep}` ? '' : join(folder, sep);
    for (const name of listFolder(folder).sort(compareText)) {
      if (UNSEARCHED_FOLDERS.has(name)) this.passedBy.push(prefix + name);
      else this.add(prefix + name, false);
    }
  }
}

/** A test for `FileFinder` that remembers what each pattern matched. */
export async function exclusionsBy(
  patterns: readonly string[],
): Promise<{ isExcluded(path: string): boolean; excluded(): Excluded[] }> {
  if (patterns.includes('')) throw new InputError('--exclude needs a pattern');
  const rules = await Promise.all(
    patterns.map(async (pattern) => {
      return { pattern, matches: await exclusionTest(pattern), matched: new Set<string>() };
    }),
  );
  return {
    isExcluded(path) {
      const matching = rules.filter(({ matches }) => matches(path));
      for (const { matched } of matching) matched.add(path);
      return matching.length > 0;
    },
    excluded: () =>
      rules.map(({ pattern, matched }) => {
        const paths = [...matched].sort(compareText);
        return { pattern, paths, files: sumBy(paths, countFiles) };
      }),
  };
}

/** What went wrong, if the error came from the file system. */
export function ioFailure(error: unknown): { cause: string; isAbsent: boolean } | undefined {
  const { code = '', syscall } = error as NodeJS.ErrnoException;
  if (syscall === undefined) return undefined;
  return {
    cause: faultOf(code),
    isAbsent: ['ENOENT', 'ELOOP', 'ENOTDIR', 'ESTALE'].includes(code),
  };
}

/** The error to throw for a path that the user gave. */
export function unreadable(path: string, error: unknown): unknown {
  const failure = ioFailure(error);
  return failure ? new InputError(`cannot read ${path}: ${failure.cause}`) : error;
}

async function pathsMeantBy(argument: string): Promise<string[]> {
  try {
    lstatSync(argument);
    return [argument];
  } catch (error) {
    if (ioFailure(error)?.isAbsent === false) throw unreadable(argument, error);
  }
  const isGlob = /[*?[{(\\]/.test(argument);
  if (!isGlob) throw new NothingFoundError(`no such file or folder: ${argument}`);
  const matches = await expandGlob(argument).catch((error: unknown) => {
    throw unreadable(argument, error);
  });
  if (matches.length === 0) throw new NothingFoundError(`nothing matches ${argument}`);
  return matches;
}

/** A folder that cannot be listed may hold any number of runs, so it stops the audit. */
function listFolder(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (ioFailure(error)?.isAbsent) return [];
    throw unreadable(folder, error);
  }
}

function countFiles(path: string): number {
  try {
    return readdirSync(path, { withFileTypes: true })
      .filter(({ name }) => !UNSEARCHED_FOLDERS.has(name))
      .reduce((sum, it) => sum + (it.isDirectory() ? countFiles(join(path, it.name)) : 1), 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ENOTDIR' ? 1 : 0;
  }
}

function statOrNothing(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch {
    return undefined;
  }
}

/** Some file systems have no inode numbers, or ones too large to compare exactly. */
function identity(path: string, { dev, ino }: Stats): string {
  if (ino > 0 && Number.isSafeInteger(ino)) return `${dev}:${ino}`;
  try {
    return realpathSync(path);
  } catch {
    return resolve(path);
  }
}
