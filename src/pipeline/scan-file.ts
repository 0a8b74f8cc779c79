import type { Gap } from '../accounting/gaps.js';
import { fileGaps } from '../extractors/file-gaps.js';
import { extractors } from '../extractors/index.js';
import { readBytes, STDIN } from '../input/bytes.js';
import { unreadable } from '../input/discover.js';
import { CorruptFileError, LimitError } from '../input/limits.js';
import { withRecordReader } from '../input/records.js';
import { isDatabase, withDatabase } from '../input/sqlite.js';
import { RecordRouter } from './record-router.js';

/** All that is kept of one file. It is plain data, so that it can pass between threads. */
export interface Scan {
  /** What each extractor that recognised the file found. No facts: it was a side file. */
  found: { extractor: string; facts: unknown }[];
  damage: Gap[];
  records: number;
  content: 'empty' | 'binary' | 'text';
}

type Opening = 'database' | 'binary' | 'text';

export async function scanFile(path: string): Promise<Scan> {
  const router = new RecordRouter(path);
  const scan: Scan = { found: [], damage: [], records: 0, content: 'text' };
  let opening: Opening | undefined;
  const lastLine = await withRecordReader(router, async (reader) => {
    try {
      await readBytes(path, (chunk) => {
        opening ??= openingOf(chunk);
        if (opening === 'text') reader.push(chunk);
        return opening === 'text' && !router.hopeless;
      });
      if (opening === 'database' && path !== STDIN) scan.found = await scanDatabase(path);
      else if (opening !== 'text') scan.content = 'binary';
      else if (!router.hopeless) reader.finish();
    } catch (error) {
      scan.damage.push(gapForFailure(error, path, reader.line));
    }
    return reader.lastLine;
  });

  scan.records = router.records;
  for (const line of router.tornLines) {
    const code = line === lastLine ? 'torn_last_line' : 'torn_line';
    scan.damage.push(fileGaps.at(code, { file: path, line }));
  }
  if (router.firstTextLine !== undefined) {
    scan.damage.push(fileGaps.at('stray_text', { file: path, line: router.firstTextLine }));
  }
  for (const [{ name }, scanner] of router.scanners) {
    scan.found.push({ extractor: name, facts: scanner.finish() });
  }
  if (opening === 'text' && router.sawNothing && scan.damage.length === 0) scan.content = 'empty';
  return scan;
}

function openingOf(head: Buffer): Opening {
  if (isDatabase(head)) return 'database';
  return head.subarray(0, 16).includes(0) ? 'binary' : 'text';
}

function scanDatabase(path: string): Promise<Scan['found']> {
  return withDatabase(path, async (database) => {
    for (const extractor of extractors) {
      const facts = await extractor.scanDatabase?.(database, path);
      if (facts !== undefined) return [{ extractor: extractor.name, facts }];
    }
    return [];
  });
}

function gapForFailure(error: unknown, file: string, line: number): Gap {
  const place = { file, line };
  if (error instanceof CorruptFileError) {
    return fileGaps.at('corrupt_file', place, { detail: error.message });
  }
  if (error instanceof LimitError)
    return fileGaps.at('input_limit', place, { detail: error.message });
  // A scanner that walks a record's members can run out of stack before the nesting is measured.
  if (error instanceof RangeError) {
    return fileGaps.at('input_limit', place, { detail: 'a record is nested too deeply' });
  }
  throw unreadable(file, error);
}
