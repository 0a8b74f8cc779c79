import { pathsOf, type RunEvidence } from '../accounting/evidence.js';
import type { Gap } from '../accounting/gaps.js';
import { compareText, concatAll } from '../collections.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { extractors } from '../extractors/index.js';
import { unify } from '../unify/unify.js';
import { filesOf, matchesAny, type FileScan, type Scans } from './scan-paths.js';

export const UNKNOWN_HARNESS = 'unknown';

export interface Linked {
  runs: RunEvidence[];
  skipped: string[];
}

const TRACE_NAME = /\.(?:jsonl|ndjson)(?:\.gz|\.zst)?$/i;
const DOCUMENT_NAME = /\.(?:json|db|sqlite3?)(?:\.gz|\.zst)?$/i;

/** Turns scanned files into runs, and accounts for each file that ends up in none. */
export async function linkRuns({ files, passedBy }: Scans): Promise<Linked> {
  const formats = extractors
    .map((extractor) => ({ extractor, own: filesOf(extractor, files) }))
    .filter(({ own }) => own.length > 0);

  const runs: RunEvidence[] = [];
  for (const { extractor, own } of formats) {
    const damage = new Map(
      own.filter((it) => it.damage.length > 0).map((it) => [it.path, it.damage]),
    );
    for (const run of await extractor.link(own)) {
      const shown = damage.size > 0 ? run.files.flatMap((path) => damage.get(path) ?? []) : [];
      runs.push(shown.length > 0 ? { ...run, gaps: run.gaps.concat(shown) } : run);
    }
  }

  const claimed = new Set(concatAll(runs, pathsOf));
  const skipped = [...passedBy];
  for (const file of files) {
    if (claimed.has(file.path) || isSideFile(file)) continue;
    if (isMeantAsTrace(file)) runs.push(unknownRun(file));
    else skipped.push(file.path);
  }
  return { runs: unify(runs), skipped: skipped.sort(compareText) };
}

function isSideFile({ path, found }: FileScan): boolean {
  if (found.length === 0) return matchesAny('sideFiles', path);
  return found.every(({ facts }) => facts === undefined);
}

function isMeantAsTrace({ path, named, found, damage }: FileScan): boolean {
  if (named || found.length > 0 || TRACE_NAME.test(path)) return true;
  // A document that is cut short cannot be recognised, and may be all that a killed run left.
  const isCut = ({ code }: Gap): boolean => code !== 'torn_line' && code !== 'stray_text';
  return DOCUMENT_NAME.test(path) && damage.some(isCut);
}

function unknownRun({ path, found, damage, content }: FileScan): RunEvidence {
  const harness = found[0]?.extractor;
  const code = harness
    ? 'no_run_in_file'
    : content === 'empty'
      ? 'empty_file'
      : 'unrecognised_file';
  const detail =
    content === 'binary' ? 'it is binary, or UTF-16 with no byte order mark' : undefined;
  const named = damage.filter((gap) => gap.code !== 'stray_text' && gap.code !== 'torn_line');
  return {
    id: path,
    harness: harness ?? UNKNOWN_HARNESS,
    outcome: 'unknown',
    files: [path],
    labels: {},
    entries: [],
    gaps: [fileGaps.at(code, { file: path, line: 1 }, { detail }), ...named],
  };
}
