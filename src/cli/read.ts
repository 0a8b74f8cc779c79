/** Reads the traces that a command names, and shows progress while that takes long. */
import { existsSync } from 'node:fs';
import { groupBy } from '../collections.js';
import { InputError, NothingFoundError } from '../errors.js';
import { audit, type Arm, type AuditOptions, type Progress } from '../index.js';
import { STDIN } from '../input/bytes.js';
import { MIB } from '../input/limits.js';
import type { InputFlags } from './options.js';

const QUIET_MS = 1000;
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\u001B[K';

/** Calls a function of the library with the options that these flags stand for. */
export function readWith<Result>(
  read: (options: AuditOptions) => Promise<Result>,
  paths: string[],
  flags: InputFlags,
): Promise<Result> {
  const { since, until, exclude, assume, prices, by } = flags;
  const renamed = { timeZone: flags.tz, projects: flags.project, harnesses: flags.harness };
  const options = { paths, since, until, exclude, assume, prices, by, ...renamed };
  return withProgress((onProgress) => read({ ...options, onProgress }));
}

/** Progress is shown on a terminal only, and once the reading has taken a second. */
export function withProgress<Result>(
  read: (onProgress: (progress: Progress) => void) => Promise<Result>,
): Promise<Result> {
  let drawAt = process.stderr.isTTY ? Date.now() + QUIET_MS : Infinity;
  let isShown = false;
  return read(({ bytesRead, bytesFound }) => {
    if (Date.now() < drawAt) return;
    drawAt = Date.now() + REDRAW_MS;
    isShown = true;
    const [done, all] = [bytesRead, bytesFound].map((bytes) => Math.round(bytes / MIB));
    process.stderr.write(`${CLEAR_LINE}Reading: ${done} of ${all} MiB`);
  }).finally(() => isShown && process.stderr.write(CLEAR_LINE));
}

/** One argument of `compare`. */
interface Source {
  name?: string;
  path: string;
}

/** A name ends at the first `=`, unless the whole argument is a path, such as `runs/lr=0.1`. */
export function sourceOf(argument: string): Source {
  const split = argument.indexOf('=');
  if (split === -1 || /^\.{0,2}\//.test(argument) || existsSync(argument))
    return { path: argument };
  const [name, path] = [argument.slice(0, split), argument.slice(split + 1)];
  if (name && path) return { name, path };
  throw new InputError(`an arm is NAME=PATH or PATH; not "${argument}"`);
}

export async function readArms(sources: readonly Source[], flags: InputFlags): Promise<Arm[]> {
  const byName = groupBy(sources, ({ name, path }) => name ?? path);
  if (byName.size < 2) {
    throw new InputError(
      'compare needs two arms: NAME=PATH NAME=PATH, or PATH --by KEY (for a Harbor job, --by agent)',
    );
  }
  if (sources.filter(({ path }) => path === STDIN).length > 1) {
    throw new InputError('only one arm can be read from stdin');
  }
  const arms: Arm[] = [];
  for (const [name, own] of byName) {
    const paths = own.map(({ path }) => path);
    const report = await readWith(audit, paths, flags).catch((error: unknown) => {
      // Any other fault, such as a bad option, is every arm's.
      const isOwn = error instanceof NothingFoundError;
      throw isOwn ? new InputError(`arm "${name}": ${error.message}`) : error;
    });
    arms.push({ name, report });
  }
  return arms;
}
