import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { sep } from 'node:path';
import { compareText, sumBy, unique } from '../collections.js';
import { InputError } from '../errors.js';
import type { Extractor, ScannedFile, Surroundings } from '../extractors/extractor.js';
import { extractors } from '../extractors/index.js';
import { askChildProcess, needsChildProcess } from '../input/address-space.js';
import { STDIN } from '../input/bytes.js';
import { exclusionsBy, FileFinder, type Excluded, type FoundFile } from '../input/discover.js';
import { databaseOf } from '../input/sqlite.js';
import { helperThreadsFor, shareJobs } from '../input/threads.js';
import { scanDatabase, scanFile, type Scan } from './scan-file.js';
import { newSurroundings } from './surroundings.js';

export interface Progress {
  bytesRead: number;
  bytesFound: number;
}

export interface ScanOptions {
  /** Files, folders, globs or `-`. With none, the harnesses' default folders are read. */
  paths?: readonly string[];
  /** Globs for files and folders to leave out. */
  exclude?: readonly string[];
  onProgress?: (progress: Progress) => void;
}

type OnProgress = ScanOptions['onProgress'];

export type FileScan = FoundFile & Scan;

export interface Scans {
  files: FileScan[];
  passedBy: string[];
  /** What each pattern of `exclude` left out. */
  excluded?: Excluded[];
}

/** Reading a byte of an archive takes about as long as reading so many bytes of plain text. */
const ARCHIVE_COST = 25;
/** And opening a file, as long as this many. */
const FILE_COST = 50_000;

/** Such as `.app` or `.local/share/app`, at the start of a path in the home folder. */
const TOP_FOLDER = /^(?:\.local[\\/]share[\\/]|\.config[\\/])?[^\\/]*/;

/** Whether a file that is named brings in the other files of its run. */
type Company = 'with companions' | 'alone';

export type ScanRequest = Pick<ScanOptions, 'paths' | 'exclude'> & { company: Company };

export async function scanPaths(
  { paths, exclude, onProgress }: ScanOptions,
  company: Company = 'with companions',
): Promise<Scans> {
  const request = { paths, exclude, company };
  if (!needsChildProcess()) return scanHere(request, onProgress);
  return askChildProcess(new URL('./scan-process.cjs', import.meta.url), request, onProgress);
}

export async function scanHere(options: ScanRequest, onProgress: OnProgress): Promise<Scans> {
  const surroundings = newSurroundings();
  const { isExcluded, excluded } = await exclusionsBy(options.exclude ?? []);
  const finder = new FileFinder(isExcluded);
  if (options.paths?.length) await finder.addArguments(options.paths);
  else for (const path of defaultPaths(surroundings)) finder.add(path, false);

  let files = await scanFiles(finder.takeNew(), onProgress);
  let seekers = files.filter((file) => file.named && file.path !== STDIN);
  while (seekers.length > 0 && options.company === 'with companions') {
    for (const extractor of extractors) {
      const own = filesOf(extractor, seekers);
      const companions = own.length > 0 ? await extractor.companions?.(own, surroundings) : [];
      for (const path of companions ?? []) if (existsSync(path)) finder.add(path, false);
    }
    seekers = await scanFiles(finder.takeNew(), onProgress);
    files = files.concat(seekers);
  }
  files.sort((a, b) => compareText(a.path, b.path));
  return { files, passedBy: finder.passedBy, excluded: excluded() };
}

export function filesOf(extractor: Extractor, scans: readonly FileScan[]): ScannedFile<unknown>[] {
  const own: ScannedFile<unknown>[] = [];
  for (const { path, found, damage, records } of scans) {
    const facts = found.find((it) => it.extractor === extractor.name)?.facts;
    if (facts === undefined) continue;
    const judged = damage.map((gap) =>
      extractor.judgeDamage ? extractor.judgeDamage(gap, facts) : gap,
    );
    own.push({ path, facts, records, damage: judged.filter((gap) => gap !== undefined) });
  }
  return own;
}

export function matchesAny(key: 'sideFiles' | 'payloadFiles', path: string): boolean {
  const portable = path.replaceAll('\\', '/');
  return extractors.some((extractor) => extractor[key]?.test(portable));
}

function defaultPaths(surroundings: Surroundings): string[] {
  const paths = extractors.flatMap(
    (it) => it.defaultPaths?.(process.env, homedir(), surroundings) ?? [],
  );
  const present = paths.filter((path) => existsSync(path));
  if (present.length > 0) return present;
  // A harness has several usual places, and the folder that holds them says enough.
  const home = homedir() + sep;
  const folders = paths.map((path) =>
    path.startsWith(home) ? `~${sep}${TOP_FOLDER.exec(path.slice(home.length))?.[0]}` : path,
  );
  throw new InputError(
    `no harness has logs in its usual folder (such as ${unique(folders).join(', ')}); name a file or folder to read`,
  );
}

async function scanFiles(found: FoundFile[], onProgress: OnProgress): Promise<FileScan[]> {
  const paths = new Set(found.map(({ path }) => path));
  // Largest first, so that no thread is left with a long file at the end.
  const files = found
    .filter(({ path }) => !matchesAny('payloadFiles', path) && !paths.has(databaseOf(path) ?? ''))
    .sort((a, b) => b.size - a.size);
  const bytesFound = sumBy(files, ({ size }) => size);
  let bytesRead = 0;
  const helpers = {
    // Only the main thread can read stdin.
    count: paths.has(STDIN) ? 0 : helperThreadsFor(files.length, costOf(files)),
    script: new URL('./scan-worker.cjs', import.meta.url),
  };
  const scans: FileScan[] = [];
  const jobs = files.map(({ path }) => path);
  await shareJobs(jobs, scanFile, helpers, (index, scan) => {
    const { path, size, named } = files[index] as FoundFile;
    const { found, damage, records, content, why, opening } = scan;
    scans.push({ path, size, named, found, damage, records, content, why, opening });
    bytesRead += size;
    onProgress?.({ bytesRead, bytesFound });
  });
  for (const scan of scans) {
    if (scan.content === 'database') {
      if (scan.path === STDIN) scan.why = 'a database cannot be piped in: name its file';
      else Object.assign(scan, await scanDatabase(scan.path));
    }
    if (scan.content === 'unreadable' && scan.named)
      throw new InputError(`cannot read ${scan.path}: ${scan.why}`);
  }
  return scans;
}

function costOf(files: readonly FoundFile[]): number {
  return files.reduce(
    (sum, { path, size }) =>
      sum + FILE_COST + size * (/\.(?:gz|zst)$/.test(path) ? ARCHIVE_COST : 1),
    0,
  );
}
