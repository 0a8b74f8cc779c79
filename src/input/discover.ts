import { readdirSync, realpathSync, statSync, type Stats } from 'node:fs';
import { join, normalize } from 'node:path';
import { compareText } from '../collections.js';
import { InputError, NothingFoundError } from '../errors.js';
import { STDIN } from './bytes.js';

export interface FoundFile {
  path: string;
  size: number;
  /** True if the user pointed at this file, and not at a folder that holds it. */
  named: boolean;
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
      else if (statIfThere(path)) this.add(normalize(path), true);
      else for (const match of await expandGlob(path)) this.add(normalize(match), true);
    }
  }

  add(path: string, named: boolean): void {
    if (this.#isExcluded(path)) return;
    const stats = statIfThere(path);
    if (stats?.isDirectory()) this.#addFolder(path, identity(path, stats));
    // A named pipe is read only on request: in a folder it could block for ever.
    else if (stats?.isFile() || (stats && named)) {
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
    for (const name of listFolder(folder).sort(compareText)) {
      if (UNSEARCHED_FOLDERS.has(name)) this.passedBy.push(join(folder, name));
      else this.add(join(folder, name), false);
    }
  }
}

/** A pattern excludes a path if it matches the path, its name, or a folder above it. */
export async function exclusionTest(
  patterns: readonly string[],
): Promise<(path: string) => boolean> {
  if (patterns.length === 0) return () => false;
  const { default: picomatch } = await import('picomatch');
  const matches = picomatch(
    patterns.map((pattern) => pattern.replace(/(?<=.)\/+$/, '')),
    { dot: true },
  );
  return (path) => {
    const parts = path.split(/[\\/]/);
    return parts.some((_, from) =>
      parts.some((__, to) => to >= from && matches(parts.slice(from, to + 1).join('/'))),
    );
  };
}

export function unreadable(path: string, error: unknown): unknown {
  const { code, syscall } = error as NodeJS.ErrnoException;
  if (syscall === undefined) return error;
  return new InputError(`cannot read ${path}: ${code === 'EACCES' ? 'permission denied' : code}`);
}

async function expandGlob(pattern: string): Promise<string[]> {
  const { default: glob } = await import('fast-glob');
  if (pattern === '' || !glob.isDynamicPattern(pattern)) {
    throw new NothingFoundError(`no such file or folder: ${pattern}`);
  }
  const options = { dot: true, onlyFiles: false, followSymbolicLinks: false };
  const matches = await glob(pattern, options).catch((error: unknown) => {
    throw unreadable(pattern, error);
  });
  if (matches.length === 0) throw new NothingFoundError(`nothing matches ${pattern}`);
  return matches.sort(compareText);
}

function listFolder(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    throw unreadable(folder, error);
  }
}

function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ELOOP' || code === 'ENOTDIR') return undefined;
    throw unreadable(path, error);
  }
}

/** Some file systems have no inode numbers, or ones too large to compare exactly. */
function identity(path: string, { dev, ino }: Stats): string {
  return ino > 0 && Number.isSafeInteger(ino) ? `${dev}:${ino}` : realpathSync(path);
}
