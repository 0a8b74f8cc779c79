import { pathsOf, type RunEvidence } from '../accounting/evidence.js';
import type { Gap, GapName } from '../accounting/gaps.js';
import { compareText, groupBy, unique } from '../collections.js';
import { Copies } from '../extractors/copies.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { extractors } from '../extractors/index.js';
import { unreadableRun } from '../extractors/runs.js';
import { unify } from '../unify/unify.js';
import { filesOf, matchesAny, type FileScan, type Scans } from './scan-paths.js';
import { findTornCopies } from './torn-copies.js';

export const UNKNOWN_HARNESS = 'unknown';

export interface Linked {
  runs: RunEvidence[];
  skipped: string[];
}

const PACKING = String.raw`(?:\.(?:gz|zst|zstd|xz|bz2|lz4|lzma|br|zip|7z))?$`;
const LOG_NAME = new RegExp(String.raw`\.(?:jsonl|ndjson)${PACKING}`, 'i');
const DOCUMENT_NAME = new RegExp(String.raw`\.(?:json|db|sqlite3?)${PACKING}`, 'i');

const GAP_NAMES: Partial<Record<FileScan['content'], GapName<typeof fileGaps>>> = {
  empty: 'empty_file',
  error: 'only_an_error',
  absent: 'not_read',
  unreadable: 'not_read',
};

/** Turns scanned files into runs that share no call. */
export async function linkRuns(scans: Scans): Promise<Linked> {
  const { runs, skipped } = await linkFormats(scans);
  return { runs: unify(runs, recordCounter(scans.files)), skipped };
}

export function recordCounter(files: readonly FileScan[]): (path: string) => number {
  let counts: Map<string, number> | undefined;
  return (path) => (counts ??= new Map(files.map((it) => [it.path, it.records]))).get(path) ?? 0;
}

/** Has each format make its own runs, and accounts for each file that ends up in none. */
export async function linkFormats({ files, passedBy }: Scans): Promise<Linked> {
  const originals = await findTornCopies(files);
  const distinct = files.filter(({ path }) => !originals.has(path));
  const formats = extractors
    .map((extractor) => ({ extractor, own: filesOf(extractor, distinct) }))
    .filter(({ own }) => own.length > 0);

  const runs: RunEvidence[] = [];
  for (const { extractor, own } of formats) {
    const damage = new Map(
      own.filter((it) => it.damage.length > 0).map((it) => [it.path, it.damage]),
    );
    for (const run of await extractor.link(own, new Copies(own))) {
      tidyPaths(run);
      if (damage.size > 0)
        run.gaps = run.gaps.concat(run.files.flatMap((it) => damage.get(it) ?? []));
      runs.push(run);
    }
  }

  const copiesOf = groupBy(originals.keys(), (path) => originals.get(path));
  for (const run of originals.size > 0 ? runs : []) {
    const torn = pathsOf(run).flatMap((path) => copiesOf.get(path) ?? []);
    run.copies = torn.concat(run.copies ?? []);
  }

  const claimed = new Set(runs.flatMap(pathsOf));
  const skipped = [...passedBy];
  for (const file of files) {
    if (claimed.has(file.path) || isSideFile(file)) continue;
    if (mayBeLostRun(file)) runs.push(lostRun(file));
    else skipped.push(file.path);
  }
  return { runs, skipped: skipped.sort(compareText) };
}

/** Each path once, and among the copies only if the run does not rest on it. */
function tidyPaths(run: RunEvidence): void {
  if (run.files.length + (run.copies?.length ?? 0) < 2) return;
  const files = new Set(run.files);
  run.files = [...files];
  run.copies = unique(run.copies ?? []).filter((path) => !files.has(path));
}

/** A file that the user named is never passed over for its name alone. */
function isSideFile({ path, named, found }: FileScan): boolean {
  if (found.length === 0) return !named && matchesAny('sideFiles', path);
  return found.every(({ facts }) => facts === undefined);
}

/** A killed run can leave a file that nothing recognises, so its name has to speak for it. */
function mayBeLostRun({ path, named, found, damage, content }: FileScan): boolean {
  if (named || found.length > 0) return true;
  if (content === 'unrelated') return false;
  if (LOG_NAME.test(path)) return true;
  if (!DOCUMENT_NAME.test(path)) return false;
  // Whole JSON in an unknown shape is most likely a configuration, and a torn one a template.
  return !['text', 'binary', 'database'].includes(content) || damage.some(isCutShort);
}

function isCutShort({ code }: Gap): boolean {
  return code !== 'torn_line' && code !== 'stray_text';
}

function lostRun(file: FileScan): RunEvidence {
  const { path, found, damage, content, why } = file;
  const harness = found[0]?.extractor;
  const name = harness ? 'no_run_in_file' : (GAP_NAMES[content] ?? 'unrecognised_file');
  const gap = fileGaps.at(name, { file: path, line: 1 }, { detail: why });
  return unreadableRun(path, harness ?? UNKNOWN_HARNESS, [gap, ...damage.filter(isCutShort)]);
}
