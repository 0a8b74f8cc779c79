/** Writes results to disk without ever destroying a trace, or leaving half a result. */
import { randomBytes } from 'node:crypto';
import { constants, existsSync, rmSync, statSync } from 'node:fs';
import { access, copyFile, open, readlink, realpath, rename, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { extractors } from '../extractors/index.js';
import { beforeAnyExit } from '../input/signals.js';
import { databaseOf } from '../input/sqlite.js';
import { matchesAny, scanPaths } from './scan-paths.js';

/** A name for a descriptor that the shell opened, which may lead to a file that others write to. */
const DESCRIPTOR = /^\/(?:dev\/(?:stdout|stderr|fd\/\d+)|proc\/[^/]+\/fd\/\d+)$/;

/**
 * Whether a harness wrote this file, so that it cannot be made again as a report can. That includes
 * the files beside a trace: a database's latest rows, for one, may exist only in its `-wal` file.
 */
export async function belongsToHarness(path: string): Promise<boolean> {
  if (DESCRIPTOR.test(path)) return false;
  const target = await followLinks(path);
  const stats = statSync(target, { throwIfNoEntry: false });
  const database = databaseOf(target);
  if (database !== undefined && (stats || existsSync(database))) return true;
  if (!stats?.isFile() || stats.size === 0) return false;
  if (matchesAny('sideFiles', target) || matchesAny('payloadFiles', target)) return true;
  const { files } = await scanPaths({ paths: [target] }, 'alone');
  return files
    .flatMap(({ found }) => found)
    .some(({ extractor }) => !extractors.find(({ name }) => name === extractor)?.isOwnOutput);
}

/**
 * Writes a temporary file beside `path` and renames it, so that a full disk, a crash or a signal
 * leaves the old content whole. A symbolic link is written through, and a file keeps its mode.
 * A pipe or a device cannot be replaced, and is written directly.
 */
export async function writeAtomically(
  path: string,
  pieces: Iterable<string | Uint8Array>,
): Promise<void> {
  const old = statSync(path, { throwIfNoEntry: false });
  if (DESCRIPTOR.test(path) || (old && !old.isFile()))
    return writeFile(path, pieces, { flag: 'a' });
  const target = await followLinks(path);
  // A rename would replace even a file that its owner has made read-only.
  if (old) await access(target, constants.W_OK);
  // Where no file can be added, the old one can only be written in place.
  if (old && !(await isWritable(dirname(target)))) return writeFile(target, pieces);

  const temporary = join(dirname(target), `.fabric-usage-${randomBytes(6).toString('hex')}.tmp`);
  await removingAfterwards(temporary, async () => {
    const file = await open(temporary, 'wx', old ? 0o600 : 0o666);
    try {
      await writeFile(file, pieces);
      if (old) {
        // Only root may give a file away, and some file systems have neither owners nor modes.
        await file.chown(old.uid, old.gid).catch(() => {});
        await file.chmod(old.mode).catch(() => {});
      }
      await file.sync();
    } finally {
      await file.close();
    }
    await rename(temporary, target).catch((error: NodeJS.ErrnoException) => {
      // A single file that is mounted into a container cannot be renamed over.
      if (error.code !== 'EBUSY') throw error;
      return copyFile(temporary, target);
    });
  });
}

/** Unlike `realpath`, this also follows a link to a file that does not exist yet. */
async function followLinks(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
    const link = await readlink(path).catch(() => undefined);
    return link === undefined ? path : followLinks(resolve(await realpath(dirname(path)), link));
  }
}

function isWritable(folder: string): Promise<boolean> {
  return access(folder, constants.W_OK).then(
    () => true,
    () => false,
  );
}

/** Removes the file when the work ends, also if a signal ends it. */
async function removingAfterwards(path: string, work: () => Promise<void>): Promise<void> {
  const remove = (): void => rmSync(path, { force: true });
  const stopWatching = beforeAnyExit(remove);
  await work().finally(remove).finally(stopWatching);
}
