/**
 * Brings an archive up to date with some traces.
 *
 * No file is ever changed. A run that has changed gets a new file with a higher revision, and only
 * when that is safely on disk are the files that it replaces deleted. So a kill, a full disk or a
 * second process can at worst leave two states of one run, which every reader settles, and the
 * highest revision is never deleted.
 */
import { mkdirSync, readdirSync, rmSync, statSync, type Dirent } from 'node:fs';
import { open } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { pathsOf, type RunEvidence } from '../accounting/evidence.js';
import { isoTime } from '../analysis/calendar.js';
import { groupBy, unique } from '../collections.js';
import { InputError, requireKnownOptions, whyUnwritable } from '../errors.js';
import { archiveGaps } from '../extractors/archive/gaps.js';
import { archiveText } from '../extractors/archive/write.js';
import { digest } from '../extractors/runs.js';
import { STDIN } from '../input/bytes.js';
import { settleOverlaps } from '../unify/unify.js';
import { linkFormats, recordCounter } from '../pipeline/link.js';
import { writeAtomically } from '../pipeline/output-file.js';
import { scanPaths, type ScanOptions } from '../pipeline/scan-paths.js';

export interface ArchiveOptions extends ScanOptions {
  /** It is made if it does not exist. */
  folder: string;
}

export interface ArchiveResult {
  /** How many runs are new, have changed, or stay as they were. */
  added: number;
  updated: number;
  kept: number;
  /** How many calls the archive now has. */
  calls: number;
  /** Runs of saved reports and exported spans, which lack the evidence that an archive keeps. */
  left_out: number;
  /** Files of the archive that are damaged. They are left as they are. */
  damaged: string[];
}

const MONTH = /^(?:\d{4}-\d\d|undated)$/;
/** The harness, a hash of the run's id, the revision, and a hash of the evidence. */
const FILE_NAME = /^([\w-]+-[\da-f]{16})\.(\d+)\.([\da-f]{16})\.jsonl$/;
const TEMPORARY = /^\.fabric-usage-\w+\.tmp$/;
/** No write takes this long, so an older temporary file was left by a kill. */
const ABANDONED_AFTER_MS = 3_600_000;

export async function archive(options: ArchiveOptions): Promise<ArchiveResult> {
  requireKnownOptions(options, ['folder', 'paths', 'exclude', 'onProgress']);
  const { folder } = options;
  const root = resolve(folder);
  const { stored, damaged } = await readArchive(root);
  // An archive outlives the working directory, so it keeps whole paths.
  const paths = options.paths?.map((path) => (path === STDIN ? path : resolve(path)));
  const scans = await scanPaths({ ...options, paths });
  const files = scans.files.filter(({ path }) => dirname(dirname(path)) !== root);
  const { runs: found } = await linkFormats({ ...scans, files });
  const traced = found.filter((run) => !run.saved);
  const recordsIn = recordCounter(files);
  const runs = settleOverlaps(stored.concat(traced), recordsIn);

  const result = { added: 0, updated: 0, kept: 0, calls: 0 };
  const outdated = new Set(stored.map(({ files: [path = ''] }) => path));
  const byContent = new Map([...outdated].map((path) => [partsOf(path).content, path]));
  const known = new Set(stored.map(({ id }) => id));
  const revision = 1 + [...outdated].reduce((top, it) => Math.max(top, partsOf(it).revision), 0);
  const written = new Set<string>();
  const readers = groupBy(
    runs.flatMap((run) => unique(pathsOf(run))),
    (path) => path,
  );
  for (const run of runs) {
    const lengthOf = (trace: string): number =>
      run.archived?.records.get(trace) ?? recordsIn(trace);
    // A database grows with each new session, which is no reason to write its old ones again.
    // Where a run has several files of its own, their lengths later tell a loss from a growth.
    const hasSeveral = pathsOf(run).length > 1;
    const matters = (trace: string): boolean => hasSeveral && readers.get(trace)?.length === 1;
    const content = digest(archiveText(run, (trace) => (matters(trace) ? lengthOf(trace) : 0)));
    result.calls += run.entries.filter(({ kind }) => kind === 'call').length;
    if (outdated.delete(byContent.get(content) ?? '')) {
      result.kept++;
      continue;
    }
    const path = join(root, monthOf(run), `${stemOf(run)}.${revision}.${content}.jsonl`);
    await writing(path, () => {
      mkdirSync(dirname(path), { recursive: true });
      return writeAtomically(path, [archiveText(run, lengthOf)]);
    });
    written.add(dirname(path));
    result[known.has(run.id) ? 'updated' : 'added']++;
  }
  // The new names must be on disk before the old ones go, or a power cut could leave neither.
  if (outdated.size > 0) for (const it of [...written, root]) await syncFolder(it);
  for (const path of outdated) await writing(path, async () => rmSync(path, { force: true }));
  return { ...result, left_out: found.length - traced.length, damaged };
}

async function readArchive(root: string): Promise<{ stored: RunEvidence[]; damaged: string[] }> {
  if (listFiles(root).length === 0) return { stored: [], damaged: [] };
  const scans = await scanPaths({ paths: [root] });
  // Another process may be replacing files, and writing its temporary ones.
  const files = scans.files.filter(
    ({ path, content }) => content !== 'absent' && FILE_NAME.test(basename(path)),
  );
  const { runs } = await linkFormats({ files, passedBy: [] });
  const isOwnGap = (run: RunEvidence): boolean =>
    run.gaps.some(({ file }) => file === run.files[0]);
  for (const run of runs) {
    if (!run.gaps.some((gap) => archiveGaps.is('too_new', gap))) continue;
    throw new InputError(`a later release wrote ${run.files[0]}: upgrade fabric-usage`);
  }
  const stored = runs.filter((run) => run.archived && !isOwnGap(run));
  const whole = new Set(stored.map(({ files: [path] }) => path));
  return { stored, damaged: files.map(({ path }) => path).filter((path) => !whole.has(path)) };
}

/** Refuses a folder that holds anything else. Hidden entries, such as `.git`, may stay. */
function listFiles(root: string): string[] {
  const refuse = (path: string): never => {
    throw new InputError(`${root} is not an archive: it holds ${path}. Name a new or empty folder`);
  };
  return entriesIn(root).flatMap((month) => {
    if (month.name.startsWith('.')) return [];
    if (!month.isDirectory() || !MONTH.test(month.name)) return refuse(month.name);
    return entriesIn(join(root, month.name)).flatMap(({ name }) => {
      const path = join(root, month.name, name);
      if (TEMPORARY.test(name)) removeIfAbandoned(path);
      if (name.startsWith('.')) return [];
      return FILE_NAME.test(name) ? path : refuse(join(month.name, name));
    });
  });
}

function entriesIn(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return [];
    throw new InputError(`cannot use ${folder}: ${code === 'ENOTDIR' ? 'it is a file' : code}`);
  }
}

function removeIfAbandoned(path: string): void {
  const written = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  if (Date.now() - written > ABANDONED_AFTER_MS) rmSync(path, { force: true });
}

function partsOf(path: string): { revision: number; content: string } {
  const [, , revision, content = ''] = FILE_NAME.exec(basename(path)) ?? [];
  return { revision: Number(revision), content };
}

function stemOf({ harness, id }: RunEvidence): string {
  return `${harness.replaceAll(/[^\w-]/g, '_')}-${digest(id)}`;
}

function monthOf({ startedAt }: RunEvidence): string {
  return isoTime(startedAt)?.slice(0, 7) ?? 'undated';
}

async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder, and makes a rename durable by itself.
  if (process.platform === 'win32') return;
  const folder = await open(path, 'r');
  await folder.sync().finally(() => folder.close());
}

async function writing(path: string, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (syscall === undefined) throw error;
    throw new InputError(
      `cannot write ${path}: ${whyUnwritable(code)}. What was archived before is whole`,
    );
  }
}
